"""Python projects, in the default box as outside."""

import shutil

import pytest

from support.everyday import conda, copy_tree, needs, write_files

TEST = "import answer\n\n\ndef test_answer():\n    assert answer.get() == 42\n"
# Against the stable ABI, so that Python's headers are not needed.
MODULE = """
typedef struct { long count; void *type, *init; long index; void *copy; const char *name, *doc;
                 long size; void *methods, *rest[4]; } definition;
void *PyLong_FromLong(long), *PyModule_Create2(definition *, int);
static void *get(void) { return PyLong_FromLong(42); }
static struct { const char *name; void *function; long flags; void *doc; }
    methods[2] = { { "get", get, 4 } };
static definition module = { 1, .name = "answer", .size = -1, .methods = methods };
void *PyInit_answer(void) { return PyModule_Create2(&module, 3); }
"""
COMPILED = r"\.pyc$"


def test_a_virtual_environment_with_a_compiled_module(everyday):
    needs("gcc")
    everyday.write({"test_answer.py": TEST, "answer.c": MODULE})
    output = everyday.same(
        "python3 -m venv --without-pip --system-site-packages .venv",
        "gcc -shared -fPIC -o $(echo .venv/lib/*/site-packages)/answer.abi3.so answer.c",
        "PYTHONPATH=$(echo .venv/lib/*/site-packages) python3 -m pytest -q",
        r"printf '#!%s/.venv/bin/python\nimport pytest\nexit(pytest.main())\n' $PWD "
        ">.venv/bin/pytest; chmod +x .venv/bin/pytest", ". .venv/bin/activate && pytest -q",
        "python -c 'import answer, sys; print(answer.get(), sys.prefix)'", unstable=COMPILED)
    assert output.count("1 passed") == 2 and output.endswith(f"42 {everyday.project}/.venv\n")


@pytest.mark.slow
def test_a_virtual_environment_with_pip_and_ruff(everyday):
    everyday.write({"app.py": "import os\n"})
    shutil.copy(conda("bin/ruff"), everyday.project)
    output = everyday.same("python3 -m venv .venv", "mv ruff .venv/bin/", ".venv/bin/pip check",
                           "! .venv/bin/ruff check .", unstable=COMPILED, skipped="^.ruff_cache/")
    assert "F401" in output


@pytest.mark.slow
@pytest.mark.parametrize("prefix", ["miniconda3", ".pyenv/versions/3.12.0"])
def test_python_from_a_version_manager(everyday, prefix):
    copy_tree(conda(), everyday.home / prefix)
    if prefix.startswith(".pyenv"):
        shim = '#!/usr/bin/env bash\nexec "{0}/versions/$(cat "{0}/version")/bin/${{0##*/}}" "$@"\n'
        write_files(everyday.home / ".pyenv", {
            "version": "3.12.0\n", **{f"shims/{name}": shim.format(everyday.home / ".pyenv")
                                      for name in ("python", "python3", "uv")}})
        everyday.put_on_path(everyday.home / ".pyenv/shims")
    else:
        everyday.put_on_path(everyday.home / prefix / "bin")
    everyday.write({"pyproject.toml": '[project]\nname = "app"\nversion = "1"\n'
                                      'requires-python = ">=3.12"\n'})
    everyday.prepare("uv sync --offline && touch .venv/kept")
    output = everyday.same("python --version", "python3 --version",
                           "uv run --offline python --version", "ls .venv/kept", unstable=COMPILED)
    assert output.count("Python 3.12") == 3
