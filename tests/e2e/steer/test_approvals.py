"""`box watch --json`: what is asked, what each answer covers, and what is never asked."""

import json
import time

import pytest

from support.agents import run_as_written
from support.harness import PERMIT_ALL, PERMIT_FILES, PERMIT_SHELL, wait_until
from support.live_box import live
from support.rules import forbid
from support.watcher import SPEAK_PLAIN_TCP, in_background, steer, watching

HTTP = 'Box::Action::"http:request"'
PERMIT_HOST = f"""permit (action in [Box::Action::"net:connect", {HTTP}])
    when {{ context.input.host == "other.test" }};"""


@pytest.fixture
def notes(any_box):
    """A folder that the policy does not open, and that is therefore not in the commands' view."""
    folder = any_box.home / "notes"
    folder.mkdir()
    for name in "a", "b":
        (folder / name).write_text(f"note {name}\n")
    return folder


def approvals(box, resource):
    return [(each["verdict"], each.get("approval")) for each in box.decisions()
            if each.get("resource") == resource]


def test_once_is_once_and_run_lasts_and_neither_changes_the_file(any_box, notes):
    with live(any_box) as shell, watching(any_box) as watcher:
        for answer, expected in ("once", 0), ("deny", 1), ("run", 0):
            finish = in_background(shell, f"cat {notes}/a")
            question = watcher.answer_next(answer)
            status, output = finish()
            assert status == expected and ("said no" if status else "note a") in output
        assert shell.do(f"bash -c 'cat {notes}/a'") == (0, "note a")
        finish = in_background(shell, f"cat {notes}/b")
        watcher.answer_next("deny")
        assert finish()[0] == 1
    assert (question["action"], question["command"]) == ("fs:read", f"cat {notes}/a")
    assert watcher.asked == ["~/notes/a"] * 3 + ["~/notes/b"]
    assert approvals(any_box, "~/notes/a") == [
        ("permit", "once"), ("deny", "deny"), ("permit", "run"), ("permit", "run")]
    assert any_box.policy_file.read_text() == any_box.policy


def test_one_answer_covers_a_look_and_the_read_that_follows(any_box, notes):
    with live(any_box) as shell, watching(any_box) as watcher:
        finish = in_background(shell, f"cp {notes}/a copy && echo new > {notes}/c")
        watcher.answer_next("once")
        assert watcher.answer_next("once")["action"] == "fs:write"
        assert finish() == (0, "")
    assert ((any_box.project / "copy").read_text(), (notes / "c").read_text()) == (
        "note a\n", "new\n")
    assert watcher.asked == ["~/notes/a", "~/notes/c"]


def test_always_adds_the_rule_that_was_shown_and_the_view_follows(any_box, notes):
    with live(any_box) as shell, watching(any_box) as watcher:
        finish = in_background(shell, f"cat {notes}/a {notes}/b")
        question = watcher.answer_next("always wider")
        assert finish() == (0, "note a\nnote b")
        wait_until(lambda: "~/notes" in (any_box.box_dir / "private/policy.dw").read_text())
        wait_until(lambda: shell.do(f"bash -c 'ls {notes}'") == (0, "a\nb"))
    assert question["wider"] == "everything in ~/notes" and watcher.asked == ["~/notes/a"]
    assert any_box.policy_file.read_text().startswith(any_box.policy)
    assert any_box.policy_file.read_text().endswith(question["always_wider"] + "\n")


def test_always_for_a_file_holds_up_no_later_permit_while_a_server_runs(any_box, notes):
    (any_box.home / "other").mkdir()
    with live(any_box) as shell, watching(any_box) as watcher:
        shell.do("bash -c 'sleep 100 >/dev/null 2>&1 & echo $! > /tmp/server'")
        finish = in_background(shell, f"cat {notes}/a")
        watcher.answer_next("always wider")
        assert finish() == (0, "note a")
        wait_until(lambda: "~/notes" in (any_box.box_dir / "private/policy.dw").read_text())
        allowed = steer(any_box, "allow", "api.test")
        assert allowed.returncode == 0 and "cannot list" in allowed.stderr
        assert shell.do(f"bash -c 'cat {notes}/b'") == (0, "note b") and shell.named("sleep")
        assert "sleep 100" in steer(any_box, "allow", any_box.home / "other").stderr
        shell.do("bash -c 'kill $(cat /tmp/server)'")
        wait_until(lambda: "cannot list" not in steer(any_box, "reload").stderr)
        assert shell.do(f"bash -c 'ls {notes}'") == (0, "a\nb")
    assert watcher.asked == ["~/notes/a"]


def test_a_watcher_that_only_looks_is_not_asked(any_box, notes):
    with live(any_box) as shell, watching(any_box) as one, watching(any_box, "--no-ask") as other:
        finish = in_background(shell, f"cat {notes}/a")
        one.answer_next("once")
        finish()
        other.next("decision", approval="once")
    assert (one.asked, other.asked) == (["~/notes/a"], [])


def test_a_swap_outside_the_view_gains_nothing(any_box, notes):
    (any_box.home / "private").write_text("private\n")
    with live(any_box) as shell, watching(any_box) as watcher:
        finish = in_background(shell, f"cat {notes}/a")
        question = watcher.question()
        (notes / "a").unlink()
        (notes / "a").symlink_to("../private")
        watcher.answer(question, "once")
        assert "private" not in finish()[1]


@pytest.mark.parametrize("programs", ["any", []])
def test_a_program_waits_and_is_counted_once(box, programs):
    box.config.update(shell={"programs": programs}, tool={"perl": {"command": ["perl"]}})
    box.policy = PERMIT_FILES + PERMIT_SHELL + """
        forbid (action == Box::Action::"shell:spawn") when temporal {
            count_within(1h, Box::Action::"shell:spawn"::request{}) > 2 };"""
    with live(box) as shell, watching(box) as watcher:
        for answer, expected in ("deny", 126), ("once", 7):
            finish = in_background(shell, 'perl -e "exit 7"')
            question = watcher.question()
            assert shell.do("bash -c 'echo others go on'") == (0, "others go on")
            watcher.answer(question, answer)
            assert finish()[0] == expected
        assert "[policy: policy_2]" in shell.do("bash -c 'perl -e 1'")[1]
    assert (question["action"], question["command"]) == ("shell:spawn", "perl -e exit 7")
    assert watcher.asked == ["/usr/bin/perl"] * 2


def test_a_program_that_is_killed_withdraws_its_question(box):
    box.config["tool"] = {"perl": {"command": ["perl"]}}
    box.policy = PERMIT_FILES + PERMIT_SHELL
    with live(box) as shell, watching(box) as watcher:
        finish = in_background(shell, "perl -e 1")
        watcher.question()
        shell.do("kill $!")
        assert watcher.next("settled")["approval"] == "withdrawn" and finish()[0] == 143


def test_one_answer_covers_a_connection_and_its_request_and_only_it_waits(box, network):
    network.attach(box)
    box.policy = PERMIT_SHELL + PERMIT_FILES + PERMIT_HOST
    server = network.serve()
    with live(box) as shell, watching(box) as watcher:
        finish = in_background(shell, "curl -s https://api.test/1 https://api.test/2")
        question = watcher.question()
        assert shell.do("bash -c 'curl -s https://other.test/0; echo'") == (0, "hello")
        watcher.answer(question, "once")
        watcher.answer_next("deny")
        assert "hello" in finish()[1]
        finish = in_background(shell, "curl -s https://api.test/3 https://api.test/4")
        watcher.answer_next("always")
        assert finish() == (0, "hellohello")
    assert [seen.target for seen in server.seen] == ["/0", "/1", "/3", "/4"]
    assert (question["action"], watcher.asked) == ("net:connect", ["api.test:443"] * 3)
    assert "curl -s https://api.test/1" in question["command"]
    assert run_as_written(box, "bash -c 'curl -s https://api.test/5'").stdout == "hello"


def test_equal_questions_are_merged(box, network):
    network.attach(box)
    box.policy = PERMIT_SHELL + PERMIT_FILES + """forbid (action == Box::Action::"fs:write")
        when temporal { count_within(1h, Box::Action::"net:connect"::request{}) >= 3 };"""
    network.serve()
    with live(box) as shell, watching(box) as watcher:
        finishes = [in_background(shell, "curl -s https://api.test/") for _ in range(3)]
        question = watcher.question()
        wait_until(lambda: shell.do("bash -c ': > probe'")[0])
        watcher.answer(question, "run")
        assert [finish() for finish in finishes] == [(0, "hello")] * 3
    assert watcher.asked == ["api.test:443"]


def test_plain_tcp_is_asked_about(box, network):
    network.attach(box)
    box.policy = PERMIT_ALL
    network.serve(port=5432, tls=False)
    with live(box) as shell, watching(box) as watcher:
        finish = in_background(shell, SPEAK_PLAIN_TCP)
        watcher.answer_next("deny")
        assert finish()[0] != 0
        finish = in_background(shell, SPEAK_PLAIN_TCP)
        question = watcher.answer_next("once")
        assert finish() == (0, "")
    assert (question["action"], watcher.asked) == ("tcp:connect", ["api.test:5432"] * 2)
    assert [each for each in approvals(box, "api.test:5432") if each[1]] == [("deny", "deny"),
                                                                             ("permit", "once")]


def test_a_forbid_asks_only_if_it_is_marked_and_always_answers_it(box):
    is_named = 'context.input.program == "%s"'
    box.policy = (PERMIT_ALL + "@ask " + forbid("shell:exec", is_named % "id", "care", "Careful.")
                  + forbid("shell:exec", is_named % "uname", "never"))
    with live(box) as shell:
        assert "[policy: care]" in shell.do("bash -c id")[1]
        with watching(box) as watcher:
            assert "[policy: never]" in shell.do("bash -c uname")[1]
            finish = in_background(shell, "id")
            question = watcher.answer_next("always")
            assert finish()[0] == 0
    assert (question["rule"], question["description"]) == ("care", "Careful.")
    assert watcher.asked == ["id"] and run_as_written(box, "bash -c id").returncode == 0


def test_a_forbid_that_comes_to_apply_during_the_wait_wins(box, network):
    network.attach(box)
    (box.project / "secret").touch()
    box.policy = PERMIT_SHELL + PERMIT_FILES + f"""permit (action == Box::Action::"net:connect");
        @id("tainted") forbid (action == {HTTP}) when temporal {{ formerly within 1h
            Box::Action::"fs:read"::response{{ input.path: "~/project/secret" }} }};"""
    server = network.serve()
    with live(box) as shell, watching(box) as watcher:
        finish = in_background(shell, "curl -s https://api.test/")
        question = watcher.question()
        shell.do("bash -c 'cat secret'")
        watcher.answer(question, "once")
        assert "[policy: tainted]" in finish()[1]
    assert question["action"] == "http:request" and server.seen == []


def test_stores_probes_and_boxes_own_files_are_never_asked_about(box):
    box.policy = PERMIT_SHELL
    for name in ".ssh/key", ".curlrc", "plain":
        (box.home / name).parent.mkdir(exist_ok=True)
        (box.home / name).write_text("\n")
    with live(box) as shell, watching(box) as watcher:
        finish = in_background(shell, "cat ~/plain")
        question = watcher.question()
        watcher.answer(question, "run wider")
        assert "no wider choice" in watcher.next("notice")["text"]
        watcher.answer(question, "run")
        assert finish()[0] == 0
        status, output = shell.do("bash -c 'cat ~/.ssh/key'")
        assert status == 1 and "[default-deny]" in output and "box allow" not in output
        assert shell.do(f"bash -c 'cat {box.box_dir}/private/policy.dw'")[0] == 1
        assert shell.do("bash -c 'curl --version'")[0] == 0
    assert watcher.asked == ["~/plain"]


@pytest.mark.parametrize("leave", ["kill", "close"])
def test_without_a_watcher_the_answer_is_deny(any_box, notes, leave):
    with live(any_box) as shell:
        with watching(any_box) as watcher:
            finish = in_background(shell, f"cat {notes}/a")
            watcher.question()
            watcher.process.kill() if leave == "kill" else watcher.process.stdin.close()
            assert finish()[0] == 1
        with watching(any_box, "--no-ask") as watcher:
            assert shell.do(f"bash -c 'cat {notes}/a'")[0] == 1
            assert watcher.next("decision", verdict="deny")["resource"] == "~/notes/a"
    assert approvals(any_box, "~/notes/a") == [("deny", "unwatched"), ("deny", None)]


@pytest.mark.slow
def test_a_question_that_nobody_answers_is_denied_after_two_minutes(any_box, notes):
    with live(any_box) as shell, watching(any_box) as watcher:
        finish = in_background(shell, f"cat {notes}/a")
        watcher.question()
        start = time.monotonic()
        assert watcher.next("settled", seconds=150)["approval"] == "timeout" and finish()[0] == 1
    assert time.monotonic() - start > 110


def test_a_flood_is_bounded_and_bad_answers_change_nothing(box):
    box.policy = PERMIT_SHELL
    with live(box) as shell, watching(box) as watcher:
        finish = in_background(shell, "for i in {1..70}; do : > f$i & done; wait")
        wait_until(lambda: watcher.next("decision", verdict="deny"))
        for line in "1", "x once", "1 yes", "1 once more", "9999 once", "1 once" + " " * 300 + "x":
            watcher.say(line)
            watcher.next("notice")
        assert not list(box.project.iterdir())
        watcher.process.stdin.close()
        finish()
    assert len(watcher.asked) == 64


def test_commands_changes_and_denials_are_shown_and_text_stays_text(any_box):
    with live(any_box) as shell, watching(any_box, "--no-ask") as watcher:
        shell.do(r"""bash -c 'touch "$(printf "a\n{\"id\":1}\377")"; cat a*; rm a*'""")
        assert "touch a\n" in watcher.next("decision", resource="touch")["command"]
        assert watcher.next("decision", action="fs:delete")["resource"] == (
            '~/project/a\n{"id":1}\\xff')
    assert "fs:read" not in json.dumps(watcher.seen) and watcher.asked == []


def test_a_stopped_box_cannot_be_watched(box):
    box.write()
    for verb in "watch", "reload", "shell":
        result = steer(box, verb)
        assert result.returncode == 1 and "is not running" in result.stderr
