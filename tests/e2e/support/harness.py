"""Writes a box's files in a scratch directory and drives the real `box` program."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("BOX_BUILD", REPOSITORY / "build")).resolve()
BOX = BUILD / "box"
NODE_MODULES = REPOSITORY / "tests" / "node" / "node_modules"
CONDA = REPOSITORY / "build" / "conda"
SYSTEM_PATH = "/usr/bin:/bin"
# "traced" runs each box on that back end, as Docker would; "traced-bare" adds no filter.
BACKEND = os.environ.get("BOX_TEST_BACKEND", "namespaces")
IS_TRACED = BACKEND.startswith("traced")
# Multiplies the time after which a test gives up, for a machine as slow as an emulated one.
PATIENCE = int(os.environ.get("BOX_TEST_PATIENCE", 1))

PERMIT_SHELL = 'permit(principal, action == Box::Action::"shell:exec", resource);\n'
PERMIT_FILES = """permit(principal, action in [Box::Action::"fs:read", Box::Action::"fs:write",
    Box::Action::"fs:delete", Box::Action::"fs:move"], resource);\n"""
PERMIT_ALL = "permit(principal, action, resource);\n"


def shared(relative):
    """A path in the shared test data; skips the test where that data is absent."""
    path = Path(os.environ.get("BOX_SHARED", REPOSITORY.parent / "shared")) / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/{relative}")
    return path


def program(name):
    """One of the static programs of tests/programs."""
    return BUILD / "tests" / "programs" / name


def server_file(pattern):
    """A file of nginx or squid, beneath /usr or where `./dev` has unpacked the package."""
    for root in REPOSITORY / "build" / "unpacked" / "usr", Path("/usr"):
        for path in root.glob(pattern):
            return path
    raise FileNotFoundError(f"/usr/{pattern}; ./dev fetches it")


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds * PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out waiting"
        time.sleep(0.01)
    return result


def write_script(path, text):
    path.write_text(text)
    path.chmod(0o755)


def append(path, text):
    path.write_text(path.read_text() + text)


def is_sanitized():
    """Such a build is slower, and keeps memory that it has freed."""
    return re.search(b"__[at]san_init", BOX.read_bytes()) is not None


def assert_sanitizers_are_quiet(stderr):
    assert "Sanitizer" not in stderr and "runtime error:" not in stderr, stderr


def toml_value(value):
    if isinstance(value, dict):
        pairs = (f"{json.dumps(key)} = {toml_value(item)}" for key, item in value.items())
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)


def attribute_value(value):
    if "arrayValue" in value:
        return [attribute_value(item) for item in value["arrayValue"].get("values", [])]
    if "intValue" in value:
        return int(value["intValue"])
    return next(iter(value.values()))


class Process(subprocess.Popen):
    """A failing test does not wait for it."""

    def __exit__(self, kind, *exception):
        if kind:
            self.kill()
        return super().__exit__(kind, *exception)


class Box:
    """An operator's home that holds `project`, with the configuration and state beside it."""

    def __init__(self, root):
        self.root = root
        self.home = root / "home"
        self.project = self.home / "project"
        self.config_dir = root / "config"
        self.config_file = self.config_dir / "box.toml"
        self.policy_file = self.config_dir / "policy.dw"
        self.box_dir = root / "state"
        self.project.mkdir(parents=True)
        self.config_dir.mkdir()
        self.policy = ""
        self.started = []
        self.launcher = []  # the words of a program that executes `box` in its own place
        self.wrapper = []  # the same, inside that one
        # The agent is the real dash, in which `bash` is the alias.
        self.agent = {"command": ["/usr/bin/dash", "-c"], "workspace": self.project}
        self.config = {"name": "test", "box_dir": self.box_dir, "policy": "policy.dw",
                       "agent": self.agent}
        self.environment = {"HOME": str(self.home), "PATH": SYSTEM_PATH}
        self.environment.update((name, value) for name, value in os.environ.items()
                                if name.endswith("SAN_OPTIONS"))
        self.use_backend(BACKEND)

    def use_backend(self, name):
        self.environment["BOX_BACKEND"] = name.removesuffix("-bare")
        self.wrapper = [program("contained")] if name == "traced" else []
        if name == "namespaces":
            del self.environment["BOX_BACKEND"]

    def write(self):
        lines = (f"{key} = {toml_value(value)}\n" for key, value in self.config.items())
        self.config_file.write_text("".join(lines))
        self.policy_file.write_text(self.policy)

    def start(self, *arguments, **options):
        """Writes the files and starts `box run`, with `arguments` added to the agent's command."""
        self.write()
        return self.start_verb("run", "--config", self.config_file, "--", *arguments, **options)

    def start_verb(self, *words, **options):
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                    "stderr": subprocess.PIPE, "env": self.environment, "cwd": self.root,
                    "errors": "backslashreplace", "encoding": "utf-8"}
        # These two start no sandbox, and their tests count on root's capabilities.
        wrapper = [] if words and words[0] in ("diff", "undo") else self.wrapper
        command = [*self.launcher, *wrapper, BOX, *map(str, words)]
        self.started.append(Process(command, **{**defaults, **options}))
        return self.started[-1]

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()

    def verb(self, *words, input=None, timeout=60, **options):
        """Runs `box` with any words, on the files as they are."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        with self.start_verb(*words, **options) as process:
            try:
                stdout, stderr = process.communicate(input, timeout * PATIENCE)
            finally:
                process.kill()
        assert_sanitizers_are_quiet(stderr or "")
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def run(self, *arguments, **options):
        self.write()
        return self.verb("run", "--config", self.config_file, "--", *arguments, **options)

    def shell(self, script, **options):
        """Runs `script` through the `bash` alias."""
        return self.run('exec bash -c "$0"', script, **options)

    def decisions(self):
        """The recorded decisions' attributes, without the `strands.box.policy.` prefix."""
        path = self.box_dir / "private" / "telemetry" / "records.jsonl"
        return [{entry["key"].removeprefix("strands.box.policy."): attribute_value(entry["value"])
                 for entry in record["attributes"]}
                for line in path.read_bytes().split(b"\n")[:-1]  # the last may be half written
                for resource in json.loads(line).get("resourceLogs", [])
                for scope in resource["scopeLogs"]
                if scope["scope"]["name"] == "strands-box.policy"
                for record in scope["logRecords"]]

    def commands(self, action="shell:exec"):
        return [record["process.command_args"] for record in self.decisions()
                if record["action"] == action]


# For `unshare`: root needs no user namespace of its own.
AS_USER = [] if os.geteuid() == 0 else ["--map-current-user"]


def after(script):
    """A launcher that runs `script` first, as root of new user and mount namespaces."""
    return ["unshare", "--map-root-user", "--mount", "sh", "-ec", script + '\nexec "$@"', "sh"]
