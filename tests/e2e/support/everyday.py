"""Runs command lines in a small project twice: outside, and in the box that `box init` writes."""

import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.git import git
from support.harness import CONDA, REPOSITORY, SYSTEM_PATH

SLOW_NODE_MODULES = REPOSITORY / "tests" / "node" / "slow" / "node_modules"
DURATION_OR_CLOCK = re.compile(r" *\d+(\.\d+)? ?(ms|s|sec)\b|\d\d:\d\d:\d\d")
# Outside too, /tmp starts empty and nothing outlives the command.
PRIVATE = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc",
           *([] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]), "sh", "-c",
           'mount -t tmpfs tmpfs /tmp && setpriv --inh-caps=-all --ambient-caps=-all "$@"', "sh"]


def needs(*names):
    for name in names:
        if not shutil.which(name, path=SYSTEM_PATH):
            pytest.skip(f"needs {name}")


def conda(relative=""):
    if not (CONDA / ".installed").exists():
        pytest.skip("needs micromamba, with which ./dev installs this toolchain")
    return CONDA / relative


def copy_tree(source, target):
    """By hard links where the user may make them, since toolchains are large."""
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    if subprocess.run(["cp", "-alT", source, target], capture_output=True).returncode:
        shutil.rmtree(target, ignore_errors=True)
        subprocess.run(["cp", "-RPT", source, target], check=True)


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        if text.startswith("#!"):
            (folder / name).chmod(0o755)


def describe_tree(root, unstable, skipped):
    """Each entry's mode and content. The content of `unstable` ones differs from run to run."""
    entries = {}
    for folder, directories, files in os.walk(root):
        for path in (Path(folder, name) for name in directories + files):
            name = str(path.relative_to(root))
            if re.search(skipped, name):
                continue
            content = None
            if path.is_symlink():
                content = os.readlink(path)
            elif path.is_file() and not re.search(unstable, name):
                content = hashlib.sha256(path.read_bytes()).hexdigest()
            entries[name] = oct(path.lstat().st_mode), content
    return entries


class Everyday:
    def __init__(self, box, network):
        self.box, self.network = box, network
        self.home, self.project, self.directory = box.home, box.project, box.project
        self.environment = box.environment
        network.attach(box)
        self.environment.update(LANG="C.UTF-8", TERM="xterm", NO_COLOR="1")
        write_files(box.home, {".gitconfig": "[user]\nname = Operator\nemail = me@api.test\n"})

    def write(self, files):
        write_files(self.project, files)

    def commit(self):
        for words in ["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "First"]:
            git(self.project, *words)

    def put_on_path(self, folder):
        self.environment["PATH"] = f"{folder}:{self.environment['PATH']}"

    def enter(self):
        return [*self.network.enter, "env", f"--chdir={self.directory}"]

    def outside(self, script):
        return subprocess.run([*self.enter(), *PRIVATE, "bash", "--norc", "-c", script],
                              env=self.environment, stdin=subprocess.DEVNULL, capture_output=True,
                              text=True, timeout=170)

    def prepare(self, script):
        result = self.outside(script)
        assert result.returncode == 0, result.stdout + result.stderr

    def verb(self, *words):
        self.box.launcher = self.enter()
        return self.box.verb(*words, timeout=170)

    def inside(self, script):
        return self.verb("run", "shell", "--", "-c", script)

    def same(self, *lines, unstable="^$", skipped="^$"):
        """Every line succeeds, with the same output, and they leave the same files in the project.
        Box's denials are part of the output. Returns that."""
        script = "exec 2>&1\n" + "".join(f'{line}\necho "status $?"\n' for line in lines)
        before = self.box.root / "before"
        subprocess.run(["cp", "-aT", self.project, before], check=True)
        results = []
        for run in self.outside, self.inside:
            result = run(script)
            assert result.returncode == 0, result.stdout + result.stderr
            results.append((DURATION_OR_CLOCK.sub("", result.stdout),
                            describe_tree(self.project, unstable, rf"(^|/)\.git/|{skipped}")))
            if before.exists():
                statuses = re.findall(r"status (\d+)", result.stdout)
                assert statuses == ["0"] * len(lines), result.stdout
                shutil.rmtree(self.project)
                before.rename(self.project)
        assert results[1][0] == results[0][0]
        assert results[1][1] == results[0][1]
        return re.sub(r"status 0\n", "", results[1][0])


def install_rustup(everyday):
    """Gives the scratch home the rustup and the default toolchain of whoever runs the tests."""
    rustup = shutil.which("rustup") or pytest.skip("needs rustup")
    found = subprocess.run([rustup, "which", "rustc"], capture_output=True, text=True)
    if found.returncode:
        pytest.skip("needs a default toolchain in rustup")
    toolchain = Path(found.stdout.strip()).parents[1]
    for part in "bin", "lib":
        copy_tree(toolchain / part, everyday.home / ".rustup/toolchains" / toolchain.name / part)
    write_files(everyday.home, {
        ".rustup/settings.toml": f'version = "12"\ndefault_toolchain = "{toolchain.name}"\n',
        ".cargo/credentials.toml": '[registry]\ntoken = "made-up-token"\n'})
    programs = everyday.home / ".cargo/bin"
    programs.mkdir()
    shutil.copy(rustup, programs)
    for name in "cargo", "rustc":
        (programs / name).symlink_to("rustup")
    everyday.put_on_path(programs)


def install_nvm_node(everyday):
    """Lays out Node 22, pnpm and Yarn in the scratch home as nvm does."""
    prefix = everyday.home / ".nvm/versions/node/v22.0.0"
    copy_tree(conda("lib"), prefix / "lib")
    (prefix / "bin").mkdir()
    shutil.copy(conda("bin/node"), prefix / "bin")
    for name in "pnpm", "yarn":
        copy_tree(SLOW_NODE_MODULES / name, prefix / "lib/node_modules" / name)
    for name, script in {"npm": "npm/bin/npm-cli.js", "npx": "npm/bin/npx-cli.js",
                         "pnpm": "pnpm/bin/pnpm.cjs", "yarn": "yarn/bin/yarn.js"}.items():
        (prefix / "bin" / name).symlink_to(f"../lib/node_modules/{script}")
    everyday.put_on_path(prefix / "bin")
