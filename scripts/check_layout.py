"""Checks that each folder of src/ says what it is, that the includes point one way, that each type
name has one meaning, and that no test file imports from another."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"
TESTS = SOURCE.parent / "tests" / "e2e"

# The folders whose headers each folder may include, beside its own.
MAY_INCLUDE = {
    "lib": [],
    "policy": ["lib"],
    "config": ["lib"],
    "launcher": ["lib"],
    "shim": ["lib"],
    "gateway": ["lib", "config"],
    "mcp": ["lib", "policy"],
    "examiner": ["lib"],
    "supervisor": ["lib", "policy", "config"],
    "cli": ["lib", "policy", "config", "supervisor"],
}

# What each folder's meson.build starts with. A line may be continued, indented.
HEADING = re.compile("".join(rf"# {label}: \S.*\n(?:#   .*\n)*"
                             for label in ("Runs in", "Holds", "Distrusts")))


def sources() -> Iterator[tuple[Path, str]]:
    for path in sorted(SOURCE.rglob("*")):
        if path.suffix in (".c", ".h", ".cpp"):
            yield path.relative_to(SOURCE), path.read_text()


def unexplained_folders() -> Iterator[str]:
    for folder in sorted(path for path in SOURCE.iterdir() if path.is_dir()):
        build = folder / "meson.build"
        if folder.name not in MAY_INCLUDE:
            yield f"src/{folder.name}: this folder is not in the layout"
        elif not build.exists() or not HEADING.match(build.read_text()):
            yield f"src/{folder.name}/meson.build must start with Runs in, Holds and Distrusts"


def wrong_includes() -> Iterator[str]:
    for path, text in sources():
        own = path.parts[0]
        for folder in re.findall(r'^#include "([^/"]+)/', text, re.MULTILINE):
            if folder not in (own, *MAY_INCLUDE.get(own, [])):
                yield f"src/{path}: {own}/ may not include a header of {folder}/"


def reused_type_names() -> Iterator[str]:
    places = defaultdict(list)
    for path, text in sources():
        for name in re.findall(r"\b(?:struct|enum|union) (\w+) \{", text):
            places[name].append(f"src/{path}")
    for name, paths in places.items():
        if len(paths) > 1:
            yield f"{name} names more than one type: {', '.join(paths)}"


def imported_tests() -> Iterator[str]:
    for path in sorted(TESTS.rglob("*.py")):
        if re.search(r"^\s*(from|import) (\w*\.)*(test_|conftest)", path.read_text(), re.MULTILINE):
            yield f"{path.relative_to(SOURCE.parent)}: shared helpers belong in tests/e2e/support"


if __name__ == "__main__":
    checks = unexplained_folders, wrong_includes, reused_type_names, imported_tests
    sys.exit("\n".join(fault for check in checks for fault in check()) or None)
