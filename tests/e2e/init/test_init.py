"""What `box init` finds, writes and refuses."""

import json
import os
import shutil
import tomllib

import pytest

from support.agents import KEY, git, init, make_repository, run_as_written, scripted_model, shell
from support.harness import SYSTEM_PATH, Box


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


def refusal(box, *words, cwd=None):
    before = sorted(box.root.rglob("*"))
    result = box.verb("init", *words, cwd=cwd or box.project)
    assert (result.returncode, result.stdout) == (1, "")
    assert sorted(box.root.rglob("*")) == before
    return result.stderr


def test_the_result_runs_as_written_and_leaves_the_project_alone(box_anywhere):
    box = box_anywhere
    make_repository(box)
    (box.home / "notes").write_text("private")
    before = sorted(box.project.rglob("*"))
    assert init(box, "shell").stderr == ""
    assert box.config_dir == box.home / ".config/box/project-shell"
    assert sorted(box.project.rglob("*")) == before

    result = shell(box, "mkdir d && echo 1 >d/f && mv d e && ln -s e/f link && rm a.txt && "
                        "git add -A && git commit -qm Second && git gc -q && "
                        "mkdir -p ~/a/b && realpath -e ~/a >/dev/null && cat link")
    assert (result.returncode, result.stdout) == (0, "1\n"), result.stderr
    assert "warning" not in result.stderr and "denied" not in result.stderr
    assert git(box, "log", "-1", "--format=%an %ce %s") == "Operator operator@api.test Second\n"
    result = shell(box, f"cat {box.home}/notes {box.policy_file}")
    assert result.stdout == "" and result.stderr.count("[default-deny]") == 2


def test_the_place_follows_the_flag_or_the_xdg_variables(box):
    box.environment["XDG_CONFIG_HOME"] = str(box.root / "xdg")
    init(box, "shell")
    assert box.config_dir == box.root / "xdg/box/project-shell"
    init(box, "shell", "--dir", "../beside/it")
    assert box.config_dir == box.home / "beside/it"
    init(box, f"--dir={box.root / ('long' * 30)}", "shell")
    assert written(box)["box_dir"].startswith(f"{box.home}/.local/state/box/")
    assert shell(box, "echo runs").stdout == "runs\n"


@pytest.mark.parametrize("name", ["box.toml", "policy.dw"])
def test_no_file_is_replaced(box, name):
    (box.config_dir / name).write_text("mine")
    assert f"{name} exists already" in refusal(box, "shell", "--dir", box.config_dir)
    assert (box.config_dir / name).read_text() == "mine"
    (box.config_dir / name).unlink()
    (box.config_dir / name).symlink_to(box.root / "missing")
    assert f"{name} exists already" in refusal(box, "shell", "--dir", box.config_dir)


def test_the_agents_home_survives_a_second_init_but_is_never_a_link(box):
    install(box, "bin/claude")
    init(box)
    settings = box.config_dir / "agent-home/.claude.json"
    assert json.loads(settings.read_text())["hasCompletedOnboarding"]
    settings.write_text("{}")
    box.config_file.unlink()
    box.policy_file.unlink()
    init(box)
    assert settings.read_text() == "{}"

    (box.root / "other").mkdir()
    (box.root / "other/agent-home").symlink_to(box.home)
    assert "Not a directory" in refusal(box, "--dir", box.root / "other")


def test_what_cannot_be_a_box_is_refused_by_its_cause(box):
    assert "is not a project" in refusal(box, "shell", cwd=box.home)
    assert "is not a project" in refusal(box, "shell", cwd="/usr")
    (box.root / "link").symlink_to(box.project)
    assert "is inside the project" in refusal(box, "shell", "--dir", box.root / "link/box")
    for name, cause in [("a*b", "holds one of * ?"), (os.fsdecode(b"caf\xe9"), "is not UTF-8"),
                        ("two\nlines", "control character"), (".config", "credential store")]:
        (box.home / name).mkdir()
        assert cause in refusal(box, "shell", "--dir", box.root / "new/box", cwd=box.home / name)
    assert "npm install -g @openai/codex" in refusal(box, "codex")
    assert box.verb("init", "vim").returncode == box.verb("init", "shell", "x").returncode == 2


def test_awkward_paths_stay_text(scratch):
    box = Box(scratch / "*")
    box.project = box.home / "é \"a' \\n$x"
    make_repository(box)
    git(box, "config", "core.hooksPath", 'h*"\\')
    git(box, "config", "user.name", 'Zoë "Z" \\ B')
    (box.project / ".env").write_text("secret")
    init(box, "shell", "--dir", "~/b 'é\"")
    result = shell(box, """cat .env; mkdir 'h*"\\' 'hx"\\'; git commit -qm x --allow-empty""")
    assert result.stdout == "" and "no_secrets" in result.stderr and ": hooks]" in result.stderr
    assert [path.name for path in box.project.glob("h*")] == ['hx"\\']
    assert git(box, "log", "-1", "--format=%an") == 'Zoë "Z" \\ B\n'


def test_the_first_installed_agent_is_the_default(box):
    assert "this box runs a shell" in init(box).stderr
    for name in ("codex", "claude"):
        program = install(box, f"bin/{name}")
        init(box)
        assert written(box)["agent"]["command"][0] == str(program)


def test_a_launcher_script_gives_way_to_the_native_program(box):
    launcher = install(box, "lib/node_modules/@anthropic-ai/claude-code/claude", "#!/bin/sh\n")
    assert "is a script" in init(box, "claude", "--dir", "../first").stderr
    assert written(box)["agent"]["command"][0] == str(launcher)
    for platform in ("x64", "arm64"):
        native = launcher.parent / f"node_modules/@anthropic-ai/claude-code-linux-{platform}"
        native.mkdir(parents=True)
        shutil.copy("/usr/bin/true", native / "claude")
    assert init(box, "claude").stderr == ""
    assert written(box)["agent"]["command"][0].startswith(f"{launcher.parent}/node_modules/")


@pytest.mark.parametrize("agent, variable, host", [
    ("claude", "ANTHROPIC_API_KEY", "api.anthropic.com:443"),
    ("codex", "OPENAI_API_KEY", "api.openai.com:443/v1")])
def test_an_unset_key_is_named_and_a_set_one_is_written_nowhere(box, agent, variable, host):
    install(box, f"bin/{agent}")
    assert f"export {variable}=" in init(box, agent).stdout
    assert written(box)["egress"]["model"]["destinations"] == [host]
    assert variable in run_as_written(box).stderr.splitlines()[-1]

    box.environment[variable] = KEY
    result = init(box, agent, "--dir", box.root / "second")
    files = [path.read_text() for path in box.config_dir.rglob("*") if path.is_file()]
    assert "export" not in result.stdout and KEY not in "".join([result.stdout, *files])


@pytest.mark.parametrize("url, destination", [
    ("https://Models.Test/", "models.test:443"),
    (" HTTPS://models.test:8443/a/v1/\r\n", "models.test:8443/a/v1"),
    ("https://[fd00::1]:444", "[fd00::1]:444"),
    ("", "api.anthropic.com:443")])
def test_the_base_url_names_the_route(box, url, destination):
    install(box, "bin/claude")
    box.environment["ANTHROPIC_BASE_URL"] = url
    init(box)
    assert written(box)["egress"]["model"]["destinations"] == [destination]


def test_the_key_goes_only_beneath_the_base_urls_path(box, network):
    install(box, "bin/claude", '#!/bin/sh\nexec bash -c "$2"\n')
    box.environment.update(ANTHROPIC_BASE_URL="https://api.test/v1/mine", ANTHROPIC_API_KEY=KEY)
    init(box)
    network.attach(box)
    with scripted_model(box, network, []) as model:
        run_as_written(box, "curl -s https://api.test/v1/{mine/models,theirs,mine2}")
    assert {request["path"]: request["credentials"] for request in model.requests()} == {
        "/v1/mine/models": {"x-api-key": KEY}, "/v1/theirs": {}, "/v1/mine2": {}}


@pytest.mark.parametrize("url", ["models.test", "ftp://models.test", "https://", "https://*.test",
                                 "https://me:hunter2@models.test", "https://a.test/?key=hunter2",
                                 'https://a.test" || true || "'])
def test_a_bad_base_url_is_refused_and_not_repeated(box, url):
    install(box, "bin/claude")
    box.environment["ANTHROPIC_BASE_URL"] = url
    message = refusal(box)
    assert "ANTHROPIC_BASE_URL" in message and "hunter2" not in message


def test_only_the_models_host_is_open_and_never_at_a_metadata_address(box):
    """Decided from a trace: nothing is sent."""
    install(box, "bin/claude")
    init(box)
    model = 'host: "api.anthropic.com", port: 443'
    cases = {model: True, 'host: "example.com", port: 443': False,
             'host: "api.anthropic.com", port: 80': False,
             **{f'{model}, ip: "{ip}"': True for ip in ("192.0.2.1", "2001:db8::1")},
             **{f'{model}, ip: "{ip}"': False for ip in
                ("169.254.169.254", "fd00:ec2::254", "fe80::1", "100.100.100.200")}}
    trace = box.root / "trace"
    trace.write_text("".join(f'@{time} Box::Action::"net:connect"::request(input: {{ {case} }})\n'
                             for time, case in enumerate(cases)))
    result = box.verb("policy", "replay", box.policy_file, trace)
    assert [line.endswith("true") for line in result.stdout.splitlines()] == list(cases.values())


def test_tools_follow_the_projects_files(box):
    init(box, "shell", "--dir", "../none")
    assert "tool" not in written(box)
    box.environment["PATH"] = f"{box.project}:.:{SYSTEM_PATH}"
    planted = box.project / "git"
    planted.write_text(f"#!/bin/sh\ntouch {box.root}/ran\n")
    planted.chmod(0o755)
    (box.project / "Makefile").write_text("all:\n\t@cc -o built main.c && ./built; cat .env\n")
    (box.project / "main.c").write_text('int puts(const char *);\nint main() { puts("built"); }\n')
    (box.project / ".env").write_text("secret")
    (box.project / "uv.lock").touch()
    assert "has uv.lock, but uv is not on PATH" in init(box, "shell").stderr
    assert list(written(box)["tool"]) == ["make"] and not (box.root / "ran").exists()
    result = shell(box, "make")
    assert result.stdout == "built\n" and "no_secrets" in result.stderr


def test_common_utilities_run_in_the_shell_and_under_its_policy(box):
    (box.project / "a").write_text("hello\n")
    (box.project / ".env").write_text("secret")
    init(box, "shell")
    result = shell(box, "perl -pi -e s/h/j/ a; perl -pe1 a .env")
    assert result.stdout == "jello\n" and "no_secrets" in result.stderr


def test_a_persons_tools_know_the_terminal(box):
    """Without it, git's pager stops to warn."""
    box.environment["TERM"] = "vt220"
    (box.project / "Makefile").write_text("all:\n\t@echo $$TERM\n")
    init(box, "shell")
    assert shell(box, "make").stdout == "vt220\n"


def test_npm_runs_a_projects_scripts(box):
    box.environment["PATH"] = f"{os.path.dirname(shutil.which('npm'))}:{SYSTEM_PATH}"
    (box.project / "package.json").write_text('{"scripts": {"test": "node -p 6*7"}}')
    init(box, "shell")
    result = shell(box, "npm test --silent && node -p 1+1")
    assert result.stdout == "42\n2\n" and "denied" not in result.stderr, result.stderr


def test_toolchains_in_the_home_are_readable_but_not_their_credentials(box):
    (box.project / "Cargo.toml").touch()
    (box.project / "pyproject.toml").touch()
    rustup = install(box, ".cargo/bin/rustup", '#!/bin/sh\ncat "$RUSTUP_HOME"/toolchains/t '
                     '"$CARGO_HOME"/registry/r "$CARGO_HOME"/credentials.toml\n')
    rustup.with_name("cargo").symlink_to("rustup")
    install(box, ".local/bin/uv", f"#!/bin/sh\ncat {box.home}/.local/share/uv/python/p\n")
    for name in (".rustup/toolchains/t", ".cargo/registry/r", ".cargo/credentials.toml",
                 ".local/share/uv/python/p"):
        (box.home / name).parent.mkdir(parents=True, exist_ok=True)
        (box.home / name).write_text(name[-1])
    init(box, "shell")
    result = shell(box, f"cargo; uv; cd {box.home}/.cargo; cat credentials.toml; >bin/cargo")
    assert result.stdout == "trp" and rustup.read_text(), result.stderr


def test_cargo_can_run_what_it_builds_in_a_temporary_directory(box):
    """As rustdoc does with the examples in a crate's documentation."""
    (box.project / "Cargo.toml").touch()
    install(box, "bin/cargo", '#!/bin/sh\ncd "$(mktemp -d)" && cp /bin/echo . && ./echo ran\n')
    init(box, "shell")
    assert shell(box, "cargo").stdout == "ran\n"
