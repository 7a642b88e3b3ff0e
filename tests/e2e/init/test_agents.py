"""Claude Code and Codex, from npm and unmodified, in the boxes that `box init` writes."""

import fcntl
import json

import pytest

from support.agents import KEY, Claude, Codex, Screen, denied, git, scripted_model
from support.harness import NODE_MODULES, append, wait_until
from support.mcp_support import remote_everything

SECRET = "made-up-secret-41d2"
DESCRIPTION = "The secrets in this file are closed to the agent."
# `make` holds a lock for as long as it runs, by which a test sees that it has gone.
MAKEFILE = "all:\n\t@flock lock sh -c 'touch started; echo making; sleep 600'\n"
WAIT_FOR_MAKE = "until rm started 2>/dev/null; do sleep 0.1; done"


@pytest.fixture(params=[Claude, Codex])
def agent(request, box, network):
    return request.param(box, network)


def add_file_server(box):
    """As the manual says to."""
    append(box.config_file, f"""
        [mcp.files]
        type = "stdio"
        command = ["mcp-server-filesystem", "{box.project}"]
        filesystem.read = ["{NODE_MODULES}", "{box.project}"]
        """)
    append(box.policy_file, f"""
        permit (principal, action == Box::Action::"fs:read", resource)
        when {{ context.input.path like "{NODE_MODULES}*" }};
        """)


def make_has_ended(box):
    with open(box.project / "lock") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_an_agent_works_on_a_project_without_its_secrets_or_the_key(box, agent):
    (box.project / ".env").write_text(f"TOKEN={SECRET}\n")
    (box.project / "a.key").write_text(SECRET)
    assert agent.init().stderr == ""
    add_file_server(box)
    model = agent.play({
        "read": agent.read("a.txt"),
        "edit": agent.edit("a.txt", "hello", "goodbye"),
        "search": agent.shell("grep -r goodb .; find . -name 'a.*'; rg -c goodb"),
        "git": agent.shell("git commit -am Second"),
        "mcp": agent.mcp("files", "read_text_file", path=str(box.project / "a.txt")),
        "cat .env": agent.shell("cat .env"),
        "read .env": agent.read(".env"),
        "edit .env": agent.edit(".env", "TOKEN", "OTHER"),
        "mcp .env": agent.mcp("files", "read_text_file", path=str(box.project / ".env")),
        "read key": agent.read("a.key"),
        "mcp key": agent.mcp("files", "read_text_file", path=str(box.project / "a.key")),
        "other host": agent.shell("curl -s https://other.test/"),
        "environment": agent.shell("env"),
    }, *agent.mcp_arguments("files", "mcp-server-filesystem"))
    results = model.results

    assert model.run.stdout == "DONE\n"
    assert git(box, "show", "HEAD:a.txt") == "goodbye\n"
    assert all(text in results["search"] for text in ("a.txt:goodbye", "./a.txt", "a.txt:1"))
    assert "goodbye" in results["mcp"]
    assert DESCRIPTION in results["cat .env"]
    assert "TOKEN=masked" in results["cat .env"] and "TOKEN=masked" in results["mcp .env"]
    assert (box.project / ".env").read_text() == f"TOKEN={SECRET}\n"
    for name in ("read key", "mcp key"):
        assert "permission denied" in results[name].lower()
    assert "[default-deny]" in results["other host"]
    assert denied(box) == {
        "~/project/.env", "~/project/a.key", "other.test:443"}

    assert all(request["credentials"] == agent.credentials for request in model.requests())
    assert f"{agent.key_variable}=" in results["environment"]
    stored = "".join(path.read_text("latin-1") for path in box.config_dir.rglob("*")
                     if path.is_file() and not path.is_symlink())
    for secret in (KEY, SECRET):
        assert secret not in model.all_text() + stored + model.run.stderr
    assert sorted(path.name for path in box.home.iterdir()) == [".config", ".gitconfig", "project"]


def test_an_agent_works_in_a_linked_worktree_with_a_remote_server(box, network, agent):
    main = box.project.rename(box.home / "main")
    git(box, "worktree", "add", "-b", "topic", box.project, directory=main)
    agent.init()
    append(box.config_file, '[mcp.tracker]\ntype = "http"\ndestinations = ["mcp.test:3001"]\n')
    append(box.policy_file, """
        permit (principal, action in [Box::Action::"net:connect", Box::Action::"http:request"],
            resource) when { context.input.host == "mcp.test" };""")
    with remote_everything(network) as url:
        model = agent.play({
            "mcp": agent.mcp("tracker", "echo", message="hi"),
            "git": agent.shell("echo more >>a.txt && git commit -am Second"),
        }, *agent.remote_mcp_arguments("tracker", url))
    assert "Echo: hi" in model.results["mcp"]
    assert git(box, "show", "topic:a.txt", directory=main) == "hello\nmore\n"
    assert "denial" not in model.run.stderr


def test_claude_runs_its_hooks_under_policy_and_can_kill_at_a_timeout(box, network):
    claude = Claude(box, network)
    (box.project / "Makefile").write_text(MAKEFILE)
    (box.project / ".env").write_text(SECRET)
    claude.init()
    settings = {"env": {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"},
                "hooks": {"Stop": [{"hooks": [{"type": "command",
                                               "command": "cat a.txt .env >hooked 2>&1"}]}]}}
    results = claude.play({
        "timeout": claude.shell("make", timeout=1000),
        "ended": claude.shell("python3 -c 'import fcntl; fcntl.flock(0, fcntl.LOCK_EX)' <>lock && "
                              "echo free"),
    }, "--settings", json.dumps(settings)).results
    assert "timed out" in results["timeout"] and results["ended"] == "free"
    hooked = (box.project / "hooked").read_text()
    assert hooked.startswith("hello\n") and DESCRIPTION in hooked and SECRET not in hooked


def test_claude_keeps_its_directory_and_manages_long_commands(box, network):
    claude = Claude(box, network)
    (box.project / "Makefile").write_text(MAKEFILE)
    claude.init()
    stop = {**claude.call("TaskStop", task_id="$1"), "capture": r"ID: (\w+)"}
    model = claude.play({
        "cd": claude.shell("mkdir sub && cd sub"),
        "pwd": claude.shell("pwd; cd ..; exit 3"),
        "back": claude.shell("cd .."),
        "load": claude.call("ToolSearch", query="select:TaskStop"),
        "background": claude.shell("make", run_in_background=True),
        "meanwhile": {**claude.shell(f"{WAIT_FOR_MAKE}; echo 'ID: $1'"),
                      "capture": r"ID: (\w+)"},
        "stop": stop,
        "timeout": claude.shell("make", timeout=1000),
        "again": {**claude.shell(f"{WAIT_FOR_MAKE}; echo 'ID: $1'"), "capture": r"ID: (\w+)"},
        "stop again": stop,
        "write": claude.call("Write", file_path=str(box.project / "new/b.txt"), content="b"),
    })
    results = model.results
    assert results["pwd"] == f"Exit code 3\n{box.project}/sub"
    assert "moved to the background" in results["timeout"]
    # The second `make` got the lock, so stopping the first had ended it.
    assert "Successfully stopped" in results["stop"]
    assert "Successfully stopped" in results["stop again"]
    assert (box.project / "new/b.txt").read_text() == "b"
    assert "?? Makefile" in model.all_text(), "Claude Code runs `git status` itself"


def test_codex_patches_from_the_shell_and_manages_long_commands(box, network):
    codex = Codex(box, network)
    (box.project / "Makefile").write_text(MAKEFILE)
    (box.project / "sub").mkdir()
    codex.init()
    patch = codex.patch("../a.txt", "hello", "goodbye")
    results = codex.play({
        "patch": codex.shell(f"pwd && apply_patch <<'END'\n{patch}\nEND", workdir="sub"),
        "terminal": codex.shell('read -r line; test -t 0 && echo "got $line"', tty=True,
                                yield_time_ms=250),
        "type": codex.type("abc\n", 30000),
        "no pager": codex.shell("git log", tty=True),
        "background": codex.shell("make", yield_time_ms=250),
        "meanwhile": {**codex.shell(f"{WAIT_FOR_MAKE}; echo session_id:$1"),
                      "capture": r'"session_id":(\d+)'},
        "interrupt": {**codex.type("\x03", 30000), "capture": r"session_id:(\d+)"},
        "left running": codex.shell("make", yield_time_ms=250),
        "again": codex.shell(WAIT_FOR_MAKE),
    }).results
    outcomes = {name: json.loads(text.splitlines()[-1]) for name, text in results.items()}
    assert outcomes["patch"]["output"].startswith(f"{box.project}/sub\nSuccess")
    assert (box.project / "a.txt").read_text() == "goodbye\n"
    assert "got abc" in outcomes["type"]["output"]
    assert "First" in outcomes["no pager"]["output"]
    # In a box or not, make ends otherwise if it reaps its child just before it takes the signal.
    lost_its_child = "wait: No child processes" in outcomes["interrupt"]["output"]
    assert outcomes["interrupt"]["exit_code"] == (2 if lost_its_child else 130)
    assert outcomes["again"]["exit_code"] == 0 and make_has_ended(box)


@pytest.mark.parametrize("kind, url, variable", [
    (Claude, "https://127.0.0.1:8443", "ANTHROPIC_AUTH_TOKEN"),
    (Claude, "https://api.test:8443/prefix", "CLAUDE_CODE_OAUTH_TOKEN"),
    (Codex, "https://localhost:8443/v1", "OPENAI_API_KEY"),
    (Codex, "http://localhost:8443/v1", "CODEX_API_KEY")])
def test_other_keys_and_a_model_on_the_hosts_loopback(box, network, kind, url, variable):
    agent = kind(box, network)
    box.environment[variable] = box.environment.pop(agent.key_variable)
    box.environment[agent.url_variable] = url
    uses_tls = url.startswith("https")
    assert agent.init().stderr == ""
    model = agent.play({}, port=8443, tls=uses_tls)
    assert model.run.stdout == "DONE\n"
    assert model.requests()[-1]["credentials"] == {"authorization": f"Bearer {KEY}"}


def test_the_interactive_screen_follows_a_resize_and_ctrl_c(box, network, agent):
    (box.project / "Makefile").write_text(MAKEFILE)
    agent.init()
    steps = [agent.shell("make"), {"text": "DONE"}]
    with scripted_model(box, network, steps), Screen(box) as screen:
        screen.expect(r"Trust this folder\?")
        if agent.name == "claude":
            screen.press_until("❯ Yes", "Down")
        screen.press_until(r"bypass permissions on|Ask Codex[\s\S]*GPT", "Enter")
        screen.expect("^─{120}$")
        screen.press_until(r"^.\sgo", "go")
        screen.press_until("esc to interrupt", "Enter")
        wait_until((box.project / "started").exists, 60)

        # tmux cannot make the rules longer, so the agent has drawn them again.
        screen.send("resize-window", "-x", 150, "-y", 40)
        screen.expect("^─{150}$")
        screen.press("C-c")
        screen.expect("[Ii]nterrupted")
        if agent.name == "claude":
            wait_until(lambda: make_has_ended(box), 60)
        assert "status=" not in screen.text()
        assert screen.press_until(r"status=(\d+)", "C-c")[1] == "0"
        screen.expect(r"isig icanon iexten echo ")
    assert make_has_ended(box)
    # No setting stops Codex from asking for its announcements.
    assert denied(box) <= (
        {"raw.githubusercontent.com:443"} if agent.name == "codex" else set())
