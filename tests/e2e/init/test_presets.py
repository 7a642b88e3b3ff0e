"""Presets: the user's own, toolchains, and the registries of package managers."""

import os
import re
import shutil

import pytest

from support.agents import (add_preset, init, init_refusal, install, make_repository, shell,
                            written)
from support.harness import REPOSITORY, SYSTEM_PATH

TOKEN = "made-up-token-90e1"


def put(box, relative, text="content\n"):
    path = box.home / relative
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def open_hosts(box):
    return set(re.findall(r'host == "(.*?)" && context.input.port == (\d+)',
                          box.policy_file.read_text()))


def test_the_users_presets_add_to_boxs_and_replace_them(box):
    install(box, "bin/mine")
    put(box, "kit/data/fact", "42\n")
    put(box, "kit/private")
    box.environment["MINE_MODE"] = "fast"
    add_preset(box, "agents/mine", '\ufeffsummary = "Mine"\r\nprogram = "mine"\r\n'
               'arguments = ["MODE"]\r\nenv.MODE = ["${UNSET}", "${MINE_MODE} in ${project}"]\r\n')
    add_preset(box, "agents/shell", 'summary = "sh"\nprogram = "/usr/bin/env"\narguments = ["sh"]')
    add_preset(box, "toolchains/kit", 'roots = ["~/kit"]\nfolders = ["data"]\nenv.KIT = "${root}"')
    assert box.verb("run", "mine", cwd=box.project).stdout == f"fast in {box.project}\n"
    init(box, "shell", "--offline")
    assert shell(box, "echo $0; cat $KIT/data/fact $KIT/private").stdout == "sh\n42\n"


@pytest.mark.parametrize("name, text, cause", [
    ("agents/shell", "summary = ", "cannot parse"),
    ("agents/shell", 'summary = "a"\nprogramm = "b"', "unknown key `programm`"),
    ("agents/shell", 'summary = "a"\nenv.LD_PRELOAD = "b"', "cannot set the variable"),
    ("agents/shell", 'summary = "a"\nfiles."../x" = "b"', "plain path inside"),
    ("agents/shell", 'summary = "a"\n[provider.p]', "needs `url`"),
    ("toolchains/kit", 'roots = ["${oops}"]', "${oops}"),
    ("toolchains/kit", 'folders = "bin"', "`folders`")])
def test_a_broken_preset_is_named_with_its_cause(box, name, text, cause):
    path = add_preset(box, name, text)
    message = init_refusal(box, "shell")
    assert str(path) in message and cause in message and len(message.splitlines()) == 1


def test_no_preset_is_taken_from_the_project(box):
    path = add_preset(box, "toolchains/kit", "")
    path.rename(box.project / "kit.toml")
    path.symlink_to(box.project / "kit.toml")
    assert f"{path} is in the project" in init_refusal(box, "shell")


def test_a_toolchain_that_is_not_safe_is_left_out_with_its_cause(box):
    put(box, "kit/.npmrc", TOKEN)
    box.project = box.home / "work/project"
    box.project.mkdir(parents=True)
    path = add_preset(box, "toolchains/kit", 'folders = ["~/kit", "~/work"]')
    lines = init(box, "shell", "--offline").stderr.splitlines()
    assert len(lines) == 2 and all(str(path) in line for line in lines)
    assert "holds a credential store" in lines[0] and "the agent can write" in lines[1]
    assert "toolchains" not in written(box)["shell"]


MANAGERS = {
    ".nvm/versions/node/v22.0.0/bin/node": ".nvm/versions/node/v22.0.0/lib/node_modules/a",
    ".pyenv/shims/pyenv-python": ".pyenv/versions/3.13.0/lib/a",
    "miniconda3/bin/conda": "miniconda3/lib/a",
    ".local/bin/uv": ".local/share/uv/python/cpython/lib/a",
    ".cargo/bin/rustup": ".rustup/toolchains/stable/a",
    "sdk/go/bin/go": "sdk/go/src/runtime/a",
    ".sdkman/candidates/java/current/bin/jshell": ".sdkman/candidates/maven/3/lib/a",
    ".local/bin/mise": ".local/share/mise/installs/node/22/a",
    ".asdf/bin/asdf": ".asdf/installs/ruby/3/a",
    ".linuxbrew/bin/brew": ".linuxbrew/Cellar/jq/1/a",
}
PRIVATE = [".nvm/versions/node/v22.0.0/etc/npmrc", "miniconda3/.condarc", ".cargo/credentials.toml",
           ".local/share/uv/credentials/credentials.toml", ".local/share/keyrings/login",
           ".linuxbrew/etc/my.cnf", ".sdkman/etc/config"]


def test_version_managers_work_from_the_home_without_their_credentials(box):
    for program, needed in MANAGERS.items():
        install(box, program, f"#!/bin/sh\ncat {put(box, needed, program + ' ')}\n")
    paths = " ".join(str(put(box, name, TOKEN)) for name in PRIVATE)
    make_repository(box)
    assert init(box, "shell", "--offline").stderr == ""
    programs = "; ".join(map(os.path.basename, MANAGERS))
    result = shell(box, f"{programs}; cat {paths} 2>&-; echo 2>&- >{box.home}/.local/bin/uv")
    assert result.stdout.split() == list(MANAGERS), result.stderr
    assert result.returncode == 1 and len(shell(box, "true").stderr.splitlines()) <= 12

    install(box, "bin/claude")
    init(box, "claude")
    assert len((box.config_file.read_text() + box.policy_file.read_text()).splitlines()) <= 120


def test_a_managers_variables_come_along_without_secrets_and_caches(box):
    box.environment.update(PIP_INDEX_URL=f"https://me:{TOKEN}@api.test/simple", PIP_TIMEOUT="5",
                           PIP_CACHE_DIR=f"{box.home}/cache", PIP_PASSWORD=TOKEN)
    init(box, "shell", "--offline")
    assert {name: value for name, value in written(box)["agent"]["env"].items()
            if name.startswith("PIP_")} == {
        "PIP_INDEX_URL": "https://api.test/simple", "PIP_TIMEOUT": "5"}


def test_an_agent_behind_a_version_managers_shim_runs_as_a_command(box):
    shim = install(box, ".local/share/mise/shims/claude")
    init(box, "claude", "--offline")
    assert str(shim) in written(box)["agent"]["command"][1:]


def test_a_virtual_environment_brings_its_interpreter_and_nothing_else(box):
    python = put(box, "pythons/3.13/bin/python3.13", "#!/bin/sh\necho managed\n")
    python.chmod(0o755)
    put(box, "pythons/3.13/lib/python3.13/os.py")
    private = put(box, "private/bin/python", TOKEN)
    private.chmod(0o755)
    for name, target in (".venv", python), ("venv", private):
        put(box, f"project/{name}/pyvenv.cfg")
        (box.project / name / "bin").mkdir()
        (box.project / name / "bin/python").symlink_to(target)
    init(box, "shell", "--offline")
    assert shell(box, ".venv/bin/python; cat venv/bin/python").stdout == "managed\n"


def test_a_registry_is_open_to_fetch_from_and_its_token_stays_outside(box, network):
    box.environment["PATH"] = f"{os.path.dirname(shutil.which('npm'))}:{SYSTEM_PATH}"
    put(box, ".npmrc", f"registry=https://me:{TOKEN}@api.test/npm/\r\nsave-exact=true\r\n"
                       f"//api.test/npm/:_authToken={TOKEN}\r\n")
    put(box, "project/.npmrc", "@mine:registry=https://other.test/\n")
    put(box, ".config/pip/pip.conf", "[global]\nindex-url = https://sub.api.test:8443/simple\n")
    assert "without its credentials" in init(box, "shell").stderr
    assert {("api.test", "443"), ("sub.api.test", "8443")} <= open_hosts(box)
    assert not any(TOKEN in path.read_text() for path in box.config_dir.rglob("*")
                   if path.is_file())
    network.attach(box)
    server = network.serve()
    result = shell(box, "cat ~/.npmrc; curl -sf https://api.test/a; curl -I https://api.test/b >a;"
                        "curl -sf -X PUT https://api.test/c; curl -sf https://other.test/d")
    assert result.stdout == "registry=https://api.test/npm/\nsave-exact=true\nhello"
    assert [(seen.method, seen.target) for seen in server.seen] == [("GET", "/a"), ("HEAD", "/b")]
    box.launcher = []
    init(box, "shell", "--offline", "--renew")
    assert open_hosts(box) == set()


def test_asking_for_registries_runs_nothing_that_the_agent_can_write(box):
    planted = f"#!/bin/sh\ntouch {box.root}/ran\n"
    for name in "npm", "node", "git", "go", "python3", "grep", "sed":
        install(box, f"project/bin/{name}", planted)
    install(box, "bin/yarn", planted).rename(box.project / "yarn")
    (box.home / "bin/yarn").symlink_to(box.project / "yarn")
    box.environment["PATH"] = f".:{box.environment['PATH']}"
    (box.home / ".npmrc").symlink_to(put(box, "project/npmrc", "registry=https://other.test/\n"))
    init(box, "shell")
    assert not (box.root / "ran").exists() and ("other.test", "443") not in open_hosts(box)


def test_every_preset_is_installed():
    for folder in (REPOSITORY / "presets").glob("*/"):
        if folder.is_dir():
            listed = re.findall(r"'([\w-]+)',", (folder / "meson.build").read_text().split("]")[0])
            assert sorted(listed) == sorted(path.stem for path in folder.glob("*.toml"))
