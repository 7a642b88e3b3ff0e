"""Temporal rules in a running box, with real programs."""

import os

import pytest

from support.harness import PERMIT_ALL, wait_until
from support.live_box import live
from support.rules import forbid
from support.watcher import in_background, watching

SECRET_RULE = PERMIT_ALL + """
@id("after_secret") @description("A secret was read")
forbid(principal, action == Box::Action::"fs:write", resource)
when temporal {
    formerly within 1h Box::Action::"fs:read"::response{
        input.path: "~/project/secret", input.operation: Box::FsReadOperation::"read_content" }
};"""
DENIAL = "operation on '~/project/out' [policy: after_secret]: A secret was read."


@pytest.fixture
def guarded(box):
    box.policy = SECRET_RULE
    (box.project / "secret").write_text("key\n")
    (box.project / "plain").write_text("text\n")
    return box


def assert_writes_are_refused(box):
    result = box.shell("echo late > out")
    assert result.returncode == 1 and DENIAL in result.stderr
    assert not (box.project / "out").exists()


def test_reading_a_secret_forbids_later_writes_and_runs(guarded):
    result = guarded.shell("cat plain; ls secret; echo a > early; cat secret; echo b > out")
    assert result.stdout == "text\nsecret\nkey\n" and DENIAL in result.stderr
    assert (guarded.project / "early").read_text() == "a\n"
    assert_writes_are_refused(guarded)


def test_other_reads_forbid_nothing(guarded):
    assert guarded.shell("cat plain; stat secret").returncode == 0
    assert guarded.shell("echo a > out").returncode == 0


def test_the_history_survives_sigkill(guarded):
    with guarded.start('exec bash -c "$0"', "cat secret; sleep 60") as process:
        assert process.stdout.readline() == "key\n"
        process.kill()
    assert_writes_are_refused(guarded)


def test_a_budget_on_requests_is_exact_under_concurrent_commands(box):
    box.policy = PERMIT_ALL + """
        forbid(principal, action == Box::Action::"fs:write", resource)
        when temporal { count_within(1h, Box::Action::"fs:write"::request{}) > 100 };"""
    result = box.run("""for n in 1 2 3 4 5 6 7 8; do
        bash -c 'for i in {1..25}; do echo > $0-$i; done' $n & done; wait""")
    assert len(list(box.project.iterdir())) == 100
    assert result.stderr.count("policy denied this operation") == 100


def test_a_command_waits_for_another_to_have_succeeded(box):
    box.policy = PERMIT_ALL + """
        forbid(principal, action == Box::Action::"shell:exec", resource)
        when { context.input.program == "touch" }
        unless temporal {
            formerly within 1h Box::Action::"shell:exec"::response{
                input.program: "grep", output.status: 0 } };"""
    result = box.shell("grep -q a <<< b; touch early; grep -q a <<< a; touch late")
    assert result.returncode == 0
    assert [path.name for path in box.project.iterdir()] == ["late"]


def test_a_lost_history_stops_the_box(guarded):
    assert guarded.shell("cat secret").returncode == 0
    history = guarded.box_dir / "private" / "history.db"
    history.unlink()
    result = guarded.shell("echo a > out")
    assert result.returncode == 1 and f"the history {history} is absent" in result.stderr
    assert not history.exists() and not (guarded.project / "out").exists()


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write any file")
def test_an_unwritable_history_stops_the_box(guarded):
    assert guarded.shell("true").returncode == 0
    (guarded.box_dir / "private" / "history.db").chmod(0o400)
    result = guarded.shell("true")
    assert result.returncode == 1 and "history.db is not writable" in result.stderr


@pytest.mark.parametrize("appears", ["private", "private/history.db", "private/configured"])
def test_a_first_start_that_is_killed_leaves_a_box_that_starts(guarded, appears):
    with guarded.start('exec bash -c "sleep 60"') as process:
        wait_until((guarded.box_dir / appears).exists)
        process.kill()
    assert guarded.shell("echo a > out").returncode == 0


AFTER_ADMIN = """@id("never") forbid (action == Box::Action::"fs:delete") when temporal {
    formerly within 1h Box::Action::"http:request"::request{ input.path: "/admin" } };"""


@pytest.mark.parametrize("firm", [
    forbid("http:request", 'context.input.path == "/admin"', "never"),
    AFTER_ADMIN, "@ask " + AFTER_ADMIN,
], ids=["a forbid", "a rule on the past", "one that asks"])
def test_a_forbid_that_asks_hides_no_rule_on_another_spelling(box, network, firm):
    network.attach(box)
    box.policy = PERMIT_ALL + "@ask " + forbid("http:request", name="care") + firm
    server = network.serve()
    with live(box) as shell, watching(box) as watcher:
        refusal = in_background(shell, "curl -s -m 20 https://api.test//admin")()[1]
        assert "[policy: care]; [policy: never]." in refusal
        finish = in_background(shell, "curl -s https://api.test//other")
        watcher.answer_next("once")
        assert finish()[0] == 0
    assert (watcher.asked, len(server.seen)) == (["api.test:443//other"], 1)
