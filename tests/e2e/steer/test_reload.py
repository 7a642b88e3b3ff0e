"""`box reload`, and log-only mode."""

import contextlib
import os
import re

import pytest

from support.harness import PERMIT_ALL, PERMIT_SHELL, wait_until
from support.live_box import live
from support.mcp_support import PERMIT_MCP, declare_scripted, error_of, stdio
from support.rules import forbid, permit
from support.watcher import in_background, steer, watching

RELOADS = int(os.environ.get("BOX_RELOADS", 40))


def budget(limit):
    return f"""@id("budget") forbid (action == Box::Action::"fs:write") when temporal {{
        count_within(1h, Box::Action::"fs:write"::request{{}}) > {limit} }};\n"""


def reload(box, policy, *options):
    """Saves the file as an editor does."""
    draft = box.policy_file.with_name("draft")
    draft.write_text(policy)
    draft.rename(box.policy_file)
    return steer(box, "reload", *options)


def test_unchanged_rules_keep_their_history_and_a_bad_policy_changes_nothing(box):
    box.policy = PERMIT_ALL + budget(2)
    with live(box) as shell:
        assert shell.do("bash -c ': > a; id'")[0] == 0
        closed = forbid("shell:exec", 'context.input.program == "id"')
        assert reload(box, closed + box.policy).returncode == 0
        refused = reload(box, "permit(")
        assert refused.returncode == 1 and "will not load" in refused.stderr
        assert [shell.do(f"bash -c '{line}'")[0] for line in ["id", ": > b", ": > c"]] == [
            126, 0, 1]
        assert "its history is reset" in reload(box, PERMIT_ALL + budget(1)).stderr
        assert [shell.do("bash -c ': > d'")[0] for _ in range(2)] == [0, 1]


def test_a_budget_stays_exact_across_reloads_under_load(any_box):
    limit = 15 * RELOADS
    any_box.policy += budget(limit)
    others = ["", forbid("fs:delete"), """forbid (action == Box::Action::"net:connect")
        when temporal { formerly within 1h Box::Action::"fs:write"::response{} };"""]
    with live(any_box) as shell:
        finishes = [in_background(shell, f"while : 2>&- > {name}$((i++)) || [ ! -e stop ]; do "
                                         "[ -e stop ] || sleep 0.02; done") for name in "abc"]
        for count in range(RELOADS):
            result = reload(any_box, others[count % 3] + any_box.policy)
            assert result.returncode == 0, result.stderr
        os.mkdir(any_box.project / "stop")
        for finish in finishes:
            finish()
    assert sum(path.is_file() for path in any_box.project.iterdir()) == limit


def test_a_view_follows_once_no_command_is_in_the_way(any_box):
    (any_box.home / "notes").mkdir()
    (any_box.home / "notes" / "a").touch()
    opened = any_box.policy + """permit (action == Box::Action::"fs:read")
        when { context.input.path == "~/notes" || context.input.path like "~/notes/*" };"""
    listing = f"bash -c 'ls {any_box.home}/notes'"
    with live(any_box) as shell:
        shell.do("bash -c 'sleep 100 >/dev/null 2>&1 &'")
        shell.wait_for_count("sleep", 1)
        refused = reload(any_box, opened)
        assert refused.returncode == 1 and "sleep 100" in refused.stderr
        assert shell.do(listing)[0] != 0 and shell.named("sleep")
        assert "1 running command was ended" in steer(any_box, "reload", "--restart").stderr
        assert shell.do(listing) == (0, "a") and not shell.named("sleep")

        shell.do("bash -c 'sleep 100 >/dev/null 2>&1 &'")
        shell.wait_for_count("sleep", 1)
        hidden = opened + forbid("fs:read", 'context.input.path == "~/project/x"')
        assert reload(any_box, opened + forbid("fs:delete")).returncode == 0
        assert reload(any_box, hidden).returncode == 1
        assert steer(any_box, "reload", "--restart").returncode == 0
        (any_box.project / "x").touch()
        assert "[policy: no]" in shell.do("bash -c 'stat x'")[1]


def test_a_rule_on_statuses_ends_a_command_whose_exits_are_not_seen(box):
    box.policy = PERMIT_ALL
    failed = PERMIT_ALL + """forbid (action == Box::Action::"fs:write") when temporal {
        formerly within 1h Box::Action::"shell:exec"::response{ output.status: 2 } };"""
    with live(box) as shell:
        finish = in_background(shell, "sleep 100")
        shell.wait_for_count("sleep", 1)
        assert reload(box, failed).returncode == 1
        assert steer(box, "reload", "--restart").returncode == 0 and finish()[0] != 0
        assert [shell.do(f"bash -c '{line}'")[0] for line in [": > a", "ls no", ": > a"]] == [
            0, 2, 1]


def test_the_new_file_is_protected_as_the_old_one_was(box):
    box.policy = PERMIT_ALL
    with live(box) as shell:
        assert reload(box, PERMIT_ALL + "// new\n").returncode == 0
        os.link(box.policy_file, box.project / "link")
        (box.project / "plain").touch()
        assert "authority source" in shell.do("bash -c 'echo x >> link'")[1]
        assert shell.do("bash -c 'echo x >> plain'")[0] == 0
        box.policy_file.unlink()
        box.policy_file.symlink_to(box.project / "plain")
        assert "takes a new run" in steer(box, "reload").stderr


def test_a_servers_tools_carry_over_and_are_checked(box):
    box.policy = PERMIT_MCP
    declare_scripted(box)
    echo = 's::Action::"echo"'
    with stdio(box) as client:
        client.begin()
        assert "pth" in reload(box, PERMIT_MCP + forbid(echo, "context.input.pth == 1")).stderr
        assert "result" in client.call("echo", text="a")
        assert reload(box, PERMIT_MCP + forbid(echo)).returncode == 0
        assert "[policy: no]" in error_of(client.call("echo", text="a"))[1]


def test_a_forbid_on_calls_wins_over_an_answer_about_a_tool(box):
    box.policy = PERMIT_MCP + "@ask " + forbid('s::Action::"echo"', name="care")
    declare_scripted(box)
    call = '{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"echo"}}'
    with stdio(box) as client, client.begin() and watching(box) as watcher:
        replies = []
        for action in "fs:delete", "mcp:call":
            receive = client.start(call)
            question = watcher.question()
            assert reload(box, box.policy + forbid(action)).returncode == 0
            watcher.answer(question, "once")
            replies.append(receive())
    assert "result" in replies[0] and "[policy: no]" in error_of(replies[1])[1]


@pytest.mark.parametrize("is_silent", [False, True])
def test_an_open_stream_follows_the_new_policy(box, network, is_silent):
    network.attach(box)
    box.policy = PERMIT_ALL + 'permit (action == Box::Action::"tcp:connect");'
    listener = network.bind(5432)
    listener.listen()
    with live(box) as shell:
        finish = in_background(shell, "exec 3<>/dev/tcp/api.test/5432; read -r a <&3; "
                                      ": > $a; read -r b <&3; : > got-$b")
        with listener.accept()[0] as server:
            assert reload(box, box.policy + forbid("fs:delete")).returncode == 0
            server.send(b"first\n")
            wait_until((box.project / "first").exists)
            assert reload(box, PERMIT_ALL).returncode == 0
            with contextlib.suppress(ConnectionError):
                server.sendall(b"" if is_silent else b"second\n")
            assert "denied this operation on 'api.test:5432'" in finish()[1]
    assert not (box.project / "got-second").exists()


@pytest.mark.parametrize("answer", ["once", "run", "always"])
def test_a_stream_that_was_always_allowed_ends_with_its_permit(box, network, answer):
    network.attach(box)
    box.policy = PERMIT_ALL + permit("tcp:connect", "!(context.input has ip)")
    listener = network.bind(5432)
    listener.listen()
    with live(box) as shell, watching(box) as watcher:
        finish = in_background(shell, "exec 3<>/dev/tcp/api.test/5432; read -r a <&3; "
                                      ": > $a; read -r b <&3; : > got-$b")
        watcher.answer_next(answer)
        with listener.accept()[0] as server:
            stored = box.box_dir / "private/policy.dw"
            wait_until(lambda: answer != "always" or "5432" in stored.read_text())
            server.send(b"first\n")
            wait_until((box.project / "first").exists)
            assert reload(box, box.policy).returncode == 0
            with contextlib.suppress(ConnectionError):
                server.sendall(b"second\n")
            finish()
    assert (box.project / "got-second").exists() == (answer != "always")


@pytest.mark.parametrize("programs", ["any", []])
def test_one_run_that_only_logs_gives_a_whole_policy(box, network, programs):
    network.attach(box)
    network.serve()
    for name in "notes/a", ".ssh/key":
        (box.home / name).parent.mkdir()
        (box.home / name).write_text("text\n")
    box.config.update(policy={"source": "policy.dw", "enforcement": "log_only"},
                      shell={"programs": programs})
    task = "cat ~/notes/a > copy && curl -s https://api.test/ && rm copy"
    logged = box.shell(f"{task} && ! cat ~/.ssh/key && ! cat {box.box_dir}/private/policy.dw")
    assert (logged.returncode, logged.stdout) == (0, "hello") and "log-only" in logged.stderr
    flips = [each for each in box.decisions() if each.get("enforced") is False]
    assert {each["verdict"] for each in flips} == {"deny"}
    assert [each.get("first_flip") for each in flips[:2]] == [True, None]
    box.policy = box.verb("policy", "suggest", "--config", box.config_file).stdout
    box.config["policy"] = {"source": "policy.dw"}
    enforced = box.shell(task)
    assert (enforced.returncode, enforced.stdout) == (0, "hello"), enforced.stderr
    assert box.shell("ls").returncode == 126


def test_only_logging_lets_a_forbid_through_and_no_fault(box):
    box.config["policy"] = {"source": "policy.dw", "enforcement": "log_only"}
    box.policy = PERMIT_SHELL + forbid("shell:exec") + forbid(
        "shell:exec", 'context.input.program == "id" && 9223372036854775807 + 1 > 0', "fault")
    assert box.shell("echo a; id").stdout == "a\n"
    box.config["policy"]["enforcement"] = "off"
    assert re.search('takes "enforce", "log_only"', box.shell("true").stderr)
    box.config["policy"] = "policy.dw"
    box.policy = '@enforcement("log_only") permit();'
    assert "@enforcement" in box.shell("true").stderr
