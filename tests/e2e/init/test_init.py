"""What `box init` finds, writes and refuses."""

import json
import os
import shutil

import pytest

from support.agents import (KEY, git, init, init_dash, install, make_repository, run_as_written,
                            scripted_model, shell, written)
from support.agents import init_refusal as refusal
from support.harness import Box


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


def test_a_long_home_works(scratch):
    box = Box(scratch / ("long" * 50) / ("er" * 100))
    init_dash(box)
    assert run_as_written(box, "-c", "bash -c 'echo runs'").stdout == "runs\n"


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
    for name, cause in [(os.fsdecode(b"caf\xe9"), "is not UTF-8"),
                        ("two\nlines", "control character"), (".config", "credential store")]:
        (box.home / name).mkdir()
        assert cause in refusal(box, "shell", "--dir", box.root / "new/box", cwd=box.home / name)
    assert "npm install -g @openai/codex" in refusal(box, "codex")
    assert "absent is not on PATH" in refusal(box, "--", "absent")
    for words in ["vim"], ["shell", "x"], ["shell", "--", "sh"], ["shell", "--name", "a/b"]:
        assert box.verb("init", *words, cwd=box.project).returncode == 2


def test_awkward_paths_stay_text(scratch):
    box = Box(scratch / "*")
    box.project = box.home / "é \"a' \\n$x[1]?{*}"
    make_repository(box)
    git(box, "config", "core.hooksPath", 'h?"\\')
    git(box, "config", "user.name", 'Zoë "Z" \\ B')
    (box.project / ".env").write_text("secret")
    init(box, "shell", "--dir", "~/b 'é\"")
    result = shell(box, """cat .env; mkdir 'h?"\\' 'hx"\\'; git commit -qm x --allow-empty""")
    assert result.stdout == "" and "no_secrets" in result.stderr and ": hooks]" in result.stderr
    assert [path.name for path in box.project.glob("h*")] == ['hx"\\']
    assert git(box, "log", "-1", "--format=%an") == 'Zoë "Z" \\ B\n'


def test_a_star_in_the_projects_name_matches_only_itself(box):
    (box.project / "a").write_text("beside")
    box.project = box.home / "p*"
    box.project.mkdir()
    init(box, "shell", "--offline")
    assert shell(box, "echo 1 >a; ls; cat ../project/a").stdout == "a\n"


def test_the_first_installed_agent_is_the_default(box):
    assert "this box runs a shell" in init(box).stderr
    for name in ("codex", "claude"):
        program = install(box, f"bin/{name}")
        init(box, "--offline")
        assert written(box)["agent"]["command"][0] == str(program)


def test_a_launcher_script_gives_way_to_the_native_program(box):
    launcher = install(box, "lib/node_modules/@anthropic-ai/claude-code/claude", "#!/bin/sh\n")
    init(box, "claude", "--dir", "../first")
    assert str(launcher) in written(box)["agent"]["command"][1:]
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
    assert f"`box init {agent} --renew`" in box.verb("run", cwd=box.project).stderr

    box.environment[variable] = KEY
    result = init(box, agent, "--dir", box.root / "second")
    files = [path.read_text() for path in box.config_dir.rglob("*") if path.is_file()]
    assert "export" not in result.stdout and KEY not in "".join([result.stdout, *files])


def test_renewing_is_advised_for_a_moved_agent_and_not_for_a_slip_in_the_policy(box):
    box.environment["ANTHROPIC_API_KEY"] = KEY
    program = install(box, "bin/claude")
    init(box, "claude")
    program.unlink()
    assert "--renew" in box.verb("run", cwd=box.project).stderr
    (box.config_dir / "policy.dw").write_text("permit")
    refused = box.verb("run", cwd=box.project)
    assert refused.returncode == 1 and "--renew" not in refused.stderr


@pytest.mark.parametrize("url, destination", [
    ("https://Models.Test/", "models.test:443"),
    (" HTTPS://models.test:8443/a/v1/\r\n", "models.test:8443/a/v1"),
    ("https://[fd00::1]:444", "[fd00::1]:444"),
    ("", "api.anthropic.com:443")])
def test_the_base_url_names_the_route(box, url, destination):
    install(box, "bin/claude")
    box.environment["ANTHROPIC_BASE_URL"] = url
    init(box, "--offline")
    assert written(box)["egress"]["model"]["destinations"] == [destination]


def test_the_models_host_is_open_only_beneath_the_base_urls_path(box, network):
    install(box, "bin/claude", '#!/bin/sh\nexec bash -c "$2"\n')
    box.environment.update(ANTHROPIC_BASE_URL="https://api.test/v1/mine", ANTHROPIC_API_KEY=KEY)
    init(box)
    network.attach(box)
    with scripted_model(box, network, []) as model:
        result = run_as_written(box, "curl -s https://api.test/v1/{theirs,mine2,mine,mine/models}")
    assert {request["path"]: request["credentials"] for request in model.requests()} == {
        "/v1/mine/models": {"x-api-key": KEY}, "/v1/mine": {"x-api-key": KEY}}
    assert "default-deny" in result.stdout + result.stderr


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
    init(box, "--offline")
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


@pytest.mark.parametrize("url, has_key", [("http://api.test", True), ("http://localhost:1", False)])
def test_plain_http_needs_no_key_and_gets_none_beyond_this_machine(box, url, has_key):
    install(box, "bin/claude")
    box.environment.update(ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY=KEY if has_key else "")
    result = init(box, "--offline")
    assert ("Box sends no key" in result.stderr) == has_key and "export" not in result.stdout
    assert "egress" not in written(box)


def test_both_anthropic_variables_are_sent_and_neither_enters_the_box(box, network):
    install(box, "bin/claude", '#!/bin/sh\nexec bash -c "$2"\n')
    box.environment.update(ANTHROPIC_BASE_URL="https://api.test", ANTHROPIC_API_KEY=KEY,
                           ANTHROPIC_AUTH_TOKEN="made-up-token-55aa")
    init(box, "--offline")
    network.attach(box)
    server = network.serve(lambda exchange: exchange.answer(str(exchange.headers).encode()))
    result = run_as_written(box, "curl -s https://api.test/; env")
    assert server.seen[0].headers["x-api-key"] == KEY
    assert server.seen[0].headers["authorization"] == "Bearer made-up-token-55aa"
    assert "x-api-key" in result.stdout and "made-up" not in result.stdout


def test_a_provider_is_chosen_by_its_variables_or_said_to_be_unsupported(box):
    install(box, "bin/claude")
    box.environment.update(CLAUDE_CODE_USE_BEDROCK="1", AWS_REGION="eu-west-1", AWS_PROFILE="work")
    init(box, "--offline")
    assert written(box)["egress"]["model"] == {
        "destinations": ["bedrock-runtime.eu-west-1.amazonaws.com:443"],
        "secret": {"ref": "aws://work"}}
    box.environment["AWS_BEARER_TOKEN_BEDROCK"] = KEY
    init(box, "--offline", "--renew")
    assert written(box)["egress"]["model"]["secret"]["ref"] == "env://AWS_BEARER_TOKEN_BEDROCK"
    assert written(box)["agent"]["env"]["AWS_REGION"] == "eu-west-1"
    box.environment["CLAUDE_CODE_USE_VERTEX"] = "1"
    assert "CLAUDE_CODE_USE_VERTEX is set, but" in refusal(box, "--name", "other")


def test_instructions_come_along_and_logins_do_not(box):
    install(box, "bin/claude")
    (box.home / ".claude").mkdir()
    (box.home / ".claude/CLAUDE.md").write_text("Be brief.\n")
    (box.home / ".claude/.credentials.json").write_text(KEY)
    assert "claude setup-token" in init(box, "--offline").stdout
    folder = box.config_dir / "agent-home/.claude"
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        "CLAUDE.md": "Be brief.\n"}


def test_any_command_can_be_the_agent(box):
    box.environment.update(OPENAI_API_KEY=KEY)
    (box.project / ".env").write_text("A=hunter2\n")
    (box.project / "agent.py").write_text(
        "import os, sys; print(sys.argv[1:], os.environ['OPENAI_API_KEY'], flush=True)\n"
        "os.system('cat .env')")
    assert init(box, "--", "python3", "agent.py").stdout.endswith("  box run python3\n")
    result = box.verb("run", "python3", "--", "a b", cwd=box.project)
    assert result.stdout.startswith("['a b'] strands_box_") and "no_secrets" in result.stderr
    assert KEY not in result.stdout and "hunter2" not in result.stdout


def test_each_command_of_such_an_agent_is_told_of_a_denial(box):
    (box.project / "a.key").write_text("private")
    init(box, "--offline", "--", "sh", "-c", "cat a.key 2>first; cat a.key a.key 2>second")
    run_as_written(box)
    for name in "first", "second":
        assert (box.project / name).read_text().count("[policy: no_keys]") == 1


def test_the_locale_and_the_terminal_are_those_of_each_run(box):
    box.environment.update(TERM="vt100", OTHER="private")
    init(box, "shell", "--offline")
    box.environment.update(TERM="vt220", TZ="JST-9", LC_TIME="C")
    assert shell(box, "echo $TERM $LC_TIME $OTHER; date +%Z").stdout == "vt220 C\nJST\n"


def test_an_agent_that_inherits_everything_gets_no_secret(box):
    box.environment.update(TOKEN=KEY, OTHER="mine", NODE_OPTIONS="--hook")
    box.agent["inherit_env"] = ["*"]
    box.config["egress"] = {"a": {"destinations": ["api.test"], "secret": {"ref": "env://TOKEN"}}}
    assert box.run("echo $OTHER $NODE_OPTIONS $TOKEN").stdout.startswith("mine strands_box_")
