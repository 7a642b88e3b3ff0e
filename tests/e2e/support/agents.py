"""Runs a real agent, in the box that `box init` writes for it, against a scripted model."""

import contextlib
import json
import re
import shlex
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest

from support.harness import BOX, CONDA, NODE_MODULES, PATIENCE, SYSTEM_PATH, wait_until

KEY = "made-up-key-7c1f0b9e"


def git(box, *words, directory=None):
    """Runs git outside the box, as the operator."""
    return subprocess.run(["git", *map(str, words)], cwd=directory or box.project, check=True,
                          env=box.environment, capture_output=True, text=True).stdout


def make_repository(box, directory=None):
    directory = directory or box.project
    directory.mkdir(parents=True, exist_ok=True)
    (box.home / ".gitconfig").write_text("[user]\nname = Operator\nemail = operator@api.test\n")
    (directory / "a.txt").write_text("hello\n")
    (directory / ".gitignore").write_text(".env\n")
    for words in (["init", "-b", "main"], ["add", "a.txt", ".gitignore"], ["commit", "-mFirst"]):
        git(box, *words, directory=directory)


def use_folder(box, folder):
    """Points `box` at the files that `box init` wrote."""
    box.config_dir, box.box_dir = folder, folder / "state"
    box.config_file, box.policy_file = folder / "box.toml", folder / "policy.dw"


def init(box, *words, cwd=None):
    """Runs `box init` in the project, and points `box` at the files that it wrote."""
    result = box.verb("init", *words, cwd=cwd or box.project)
    assert result.returncode == 0, result.stderr
    command = shlex.split(result.stdout.splitlines()[-1])
    assert command[:2] == ["box", "run"]
    use_folder(box, Path(command[3]).parent if command[2] == "--config" else
               Path(re.search("^  in +(.*)", result.stdout, re.MULTILINE)[1]))
    return result


def add_preset(box, name, text):
    """One of the user's own. `name` is like agents/mine."""
    path = box.home / f".config/box/presets/{name}.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def init_dash(box, *words):
    """A box whose agent is the real dash. As for Claude Code, the policy decides the files that
    it opens itself, and each `bash -c` that it starts is a command of its own."""
    add_preset(box, "agents/dash", 'summary = "dash"\nprogram = "/usr/bin/dash"\n')
    return init(box, "dash", *words)


def install(box, relative, text=None):
    """Puts a stand-in for a program in the home, and its directory on PATH."""
    path = box.home / relative
    path.parent.mkdir(parents=True, exist_ok=True)
    if text is None:
        shutil.copy("/usr/bin/printenv", path)
    else:
        path.write_text(text)
    path.chmod(0o755)
    box.environment["PATH"] = f"{path.parent}:{box.environment['PATH']}"
    return path


def written(box):
    return tomllib.loads(box.config_file.read_text())


def init_refusal(box, *words, cwd=None):
    before = sorted(box.root.rglob("*"))
    # A package manager that is asked for its registry may leave files of its own.
    result = box.verb("init", "--offline", *words, cwd=cwd or box.project)
    assert (result.returncode, result.stdout) == (1, "")
    assert sorted(box.root.rglob("*")) == before
    return result.stderr


def run_as_written(box, *arguments, **options):
    return box.verb("run", "--config", box.config_file, "--", *arguments, **options)


def shell(box, script):
    """For a box from `box init shell`."""
    return run_as_written(box, "-c", script)


def denied(box):
    """What the policy refused. An agent also looks for files that its sandbox does not have."""
    return {record["resource"] for record in box.decisions()
            if record["verdict"] == "deny" and record["rule"] != "enforcement:not-in-view"}


class Model:
    """What the scripted server has seen."""

    def __init__(self, folder):
        self.log, self.bodies = folder / "model.jsonl", folder / "bodies"

    def requests(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]

    def all_text(self):
        return "".join(path.read_text() for path in self.bodies.iterdir())


@contextlib.contextmanager
def scripted_model(box, network, steps, port=443, tls=True):
    model = Model(box.root)
    script = box.root / "steps.json"
    script.write_text(json.dumps(steps))
    secure = ["--cert", network.certificates.chain, "--key", network.certificates.key,
              "--require-key", KEY]
    with subprocess.Popen(
            [*network.enter, sys.executable, "-IS", Path(__file__).with_name("mock_model.py"),
             script, f"--port={port}", "--log", model.log, "--bodies", model.bodies,
             *(secure if tls else [])], stdout=subprocess.PIPE) as server:
        try:
            assert int(server.stdout.readline()) == port
            yield model
        finally:
            server.kill()


class Agent:
    """A subclass spells the steps of a script as its agent's tools want them."""

    search_path = f"{NODE_MODULES / '.bin'}:{SYSTEM_PATH}"
    variables = {}

    def __init__(self, box, network):
        self.box, self.network = box, network
        network.attach(box)
        box.launcher = [*network.enter, "env", f"--chdir={box.project}"]
        box.environment.update({"PATH": self.search_path, **self.variables,
                                self.url_variable: "https://api.test" + self.url_path,
                                self.key_variable: KEY})
        make_repository(box)

    def init(self):
        return init(self.box, self.name)

    def call(self, tool, **arguments):
        return {"tool": tool, "input": arguments}

    def play(self, steps, *arguments, choice=None, **server):
        """`steps` maps names to steps. Returns the Model, whose `results` has the same names."""
        script = [*steps.values(), {"text": "DONE"}]
        with scripted_model(self.box, self.network, script, **server) as model:
            model.run = self.box.verb("run", *(choice or [self.name]), "--", *self.batch_arguments,
                                      *arguments, timeout=170)
        assert model.run.returncode == 0, model.run.stdout + model.run.stderr
        by_step = {request.get("step"): request.get("result") for request in model.requests()}
        assert len(steps) in by_step, model.run.stdout + model.run.stderr
        model.results = {name: by_step[number] for number, name in enumerate(steps, 1)}
        return model


class Claude(Agent):
    name = "claude"
    url_variable, url_path, key_variable = "ANTHROPIC_BASE_URL", "", "ANTHROPIC_API_KEY"
    credentials = {"x-api-key": KEY}
    batch_arguments = ["-p", "go"]

    def shell(self, command, **options):
        return self.call("Bash", command=command, **options)

    def read(self, name):
        return self.call("Read", file_path=str(self.box.project / name))

    def edit(self, name, old, new):
        return self.call("Edit", file_path=str(self.box.project / name), old_string=old,
                         new_string=new)

    def mcp(self, server, tool, **arguments):
        return self.call(f"mcp__{server}__{tool}", **arguments)

    def mcp_arguments(self, server, program):
        return ["--mcp-config", json.dumps({"mcpServers": {server: {"command": program}}})]

    def remote_mcp_arguments(self, server, url):
        return ["--mcp-config", json.dumps({"mcpServers": {server: {"type": "http", "url": url}}})]


class Codex(Agent):
    name = "codex"
    url_variable, url_path, key_variable = "OPENAI_BASE_URL", "/v1", "OPENAI_API_KEY"
    credentials = {"authorization": f"Bearer {KEY}"}
    batch_arguments = ["exec", "go"]

    def call(self, tool, argument):
        source = json.dumps(argument).replace('"$1"', "$1")
        return {"tool": "exec", "input": f"text(await tools.{tool}({source}))"}

    def shell(self, command, **options):
        return self.call("exec_command", {"cmd": command, "yield_time_ms": 30000, **options})

    def type(self, text, wait_ms):
        """Into the command that the step before left running."""
        step = self.call("write_stdin",
                         {"session_id": "$1", "chars": text, "yield_time_ms": wait_ms})
        return {**step, "capture": r'"session_id":(\d+)'}

    def patch(self, name, old, new):
        return f"*** Begin Patch\n*** Update File: {name}\n@@\n-{old}\n+{new}\n*** End Patch"

    def read(self, name):
        """Its only tool that reads a file without the shell."""
        return self.call("view_image", {"path": name})

    def edit(self, name, old, new):
        return self.call("apply_patch", self.patch(name, old, new))

    def mcp(self, server, tool, **arguments):
        return self.call(f"mcp__{server}__{tool}", arguments)

    def mcp_arguments(self, server, program):
        return ["-c", f'mcp_servers.{server}={{command="{program}",required=true}}']

    def remote_mcp_arguments(self, server, url):
        return ["-c", f'mcp_servers.{server}={{url="{url}",required=true}}']


class OtherAgent(Agent):
    """One of those that `./dev test agents` installs, with the newer Node that they need."""

    search_path = f"{NODE_MODULES.parent}/agents/node_modules/.bin:{CONDA}/bin:{SYSTEM_PATH}"
    url_variable, url_path, key_variable = Claude.url_variable, "", Claude.key_variable
    credentials = Claude.credentials
    batch_arguments = ["-p", "go"]

    def __init__(self, box, network):
        if not (CONDA / "bin/node").exists():
            pytest.skip("needs Node 22, which ./dev test agents installs with micromamba")
        super().__init__(box, network)


class WithOpenAI:
    url_variable, url_path, key_variable = Codex.url_variable, Codex.url_path, Codex.key_variable
    credentials = Codex.credentials


class Opencode(OtherAgent):
    name = "opencode"
    batch_arguments = ["run", "go"]

    def shell(self, command):
        return self.call("bash", command=command, description="Run it")

    def read(self, name):
        return self.call("read", filePath=str(self.box.project / name))

    def edit(self, name, old, new):
        return self.call("edit", filePath=str(self.box.project / name), oldString=old,
                         newString=new)


class OpencodeWithOpenAI(WithOpenAI, Opencode):
    def edit(self, name, old, new):
        return self.call("apply_patch", patchText=Codex.patch(self, name, old, new))


class Pi(OtherAgent):
    name = "pi"

    def shell(self, command):
        return self.call("bash", command=command)

    def read(self, name):
        return self.call("read", path=name)

    def edit(self, name, old, new):
        return self.call("edit", path=name, edits=[{"oldText": old, "newText": new}])


class PiWithOpenAI(WithOpenAI, Pi):
    pass


class Gemini(OtherAgent):
    name = "gemini"
    url_variable, key_variable = "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"
    credentials = {"x-goog-api-key": KEY}
    # Otherwise it first asks a model which model to use.
    variables = {"GEMINI_MODEL": "gemini-2.5-pro"}

    def shell(self, command):
        return self.call("run_shell_command", command=command)

    def read(self, name):
        return self.call("read_file", file_path=name)

    def edit(self, name, old, new):
        return self.call("replace", file_path=name, old_string=old, new_string=new,
                         instruction="Change it")


class Copilot(OtherAgent):
    name = "copilot"
    url_variable, url_path = "COPILOT_PROVIDER_BASE_URL", "/v1"
    key_variable, credentials = "COPILOT_PROVIDER_API_KEY", Codex.credentials
    variables = {"COPILOT_MODEL": "scripted"}

    def shell(self, command):
        return self.call("bash", command=command, description="Run it")

    def read(self, name):
        return self.call("view", path=str(self.box.project / name))

    def edit(self, name, old, new):
        return self.call("edit", path=str(self.box.project / name), old_str=old, new_str=new)


class Screen:
    """`box run` in a tmux of the test's own, which also reports the exit status."""

    def __init__(self, box):
        self.box = box
        self.tmux = ["tmux", "-u", "-f", "/dev/null", "-S", box.root / "tmux"]
        command = shlex.join(map(str, [*box.launcher, *box.wrapper, BOX, "run", "--config",
                                       box.config_file]))
        self.send("new-session", "-d", "-x", 120, "-y", 40,
                  f"trap : INT; {command}; echo status=$?; stty -a; while :; do sleep 1; done")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.send("kill-server")

    def send(self, *words):
        return subprocess.run([*self.tmux, *map(str, words)], check=True, capture_output=True,
                              encoding="utf-8",
                              env={**self.box.environment, "SHELL": "/bin/sh"}).stdout

    def text(self):
        return self.send("capture-pane", "-p")

    def expect(self, pattern, seconds=60):
        deadline = time.monotonic() + seconds * PATIENCE
        while not (found := re.search(pattern, text := self.text(), re.MULTILINE)):
            assert time.monotonic() < deadline, f"no {pattern!r} in:\n{text}"
            time.sleep(0.1)
        return found

    def press(self, *keys):
        self.send("send-keys", *keys)

    def press_until(self, pattern, *keys):
        """A screen that has just appeared may drop keys."""
        def has_appeared():
            if not (found := re.search(pattern, self.text(), re.MULTILINE)):
                self.press(*keys)
                time.sleep(0.5)
            return found
        return wait_until(has_appeared, 60)
