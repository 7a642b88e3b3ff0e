"""A file operation whose decision waits for the operator."""

import contextlib

import pytest

from support.harness import PERMIT_SHELL
from support.live_box import live
from support.watcher import watching

POLICY = PERMIT_SHELL + """
    permit (action in [Box::Action::"fs:read", Box::Action::"fs:write", Box::Action::"fs:delete",
                       Box::Action::"fs:move"])
    unless { context.input.path like "*/asked*" && action == Box::Action::"fs:write" };
    @id("closed") forbid (action == Box::Action::"fs:write")
    when { context.input.path like "*/closed/*" };"""
# A second shell, in the same sandbox as whatever it starts.
INNER = 'exec bash -c "$0"'


@contextlib.contextmanager
def waiting(box, script, policy=""):
    """Starts `script` in the background of a shell, and gives the question that it raises."""
    box.policy = POLICY + policy
    box.agent["command"] = ["/usr/bin/dash", "-c", INNER]
    with live(box) as shell, watching(box) as watcher:
        shell.do(script + " &")
        yield shell, watcher, watcher.question()


def verdicts(box, name):
    return [(each["action"], each["rule"] if each["verdict"] == "deny" else "permit")
            for each in box.decisions() if each["resource"].endswith(name)]


@pytest.mark.parametrize("permit", [True, False])
def test_it_holds_up_only_its_own_caller_and_is_counted_once(box, permit):
    (box.project / "asked").write_text("old\n")
    once = """forbid (action == Box::Action::"fs:read") when temporal { count_within(1h,
        Box::Action::"fs:read"::request{ input.path: "~/project/asked" }) > 1 };"""
    with waiting(box, "echo new 1<> asked", once) as (shell, watcher, question):
        assert question["action"] == "fs:write"
        assert shell.do("echo a > one; mv one two; cat two") == (0, "a")
        assert (box.project / "asked").read_text() == "old\n"
        watcher.answer(question, "once" if permit else "deny")
        assert shell.do("wait $!")[0] == (0 if permit else 1)
    assert (box.project / "asked").read_text() == ("new\n" if permit else "old\n")
    assert verdicts(box, "/asked") == [("fs:read", "permit"),
                                       ("fs:write", "permit" if permit else "<default-deny>")]


@pytest.mark.parametrize("swap, written", [
    ("true", ["d/asked"]),
    ("mv d gone; ln -s closed d", []),
    ("mv d closed/d; mkdir d", ["d/asked"]),
    ("mv d/asked closed/moved", ["d/asked"]),
])
def test_an_approval_is_for_the_path_that_was_shown(box, swap, written):
    for folder in "d", "closed":
        (box.project / folder).mkdir()
        (box.project / folder / "asked").write_text("old\n")
    with waiting(box, "echo new > d/asked") as (shell, watcher, question):
        assert question["resource"] == "~/project/d/asked"
        assert shell.do(swap) == (0, "")
        watcher.answer(question, "once")
        assert shell.do("wait $!")[0] == (0 if written else 1)
    assert [str(path.relative_to(box.project)) for path in box.project.rglob("*")
            if path.is_file() and path.read_text() == "new\n"] == written


def test_the_question_is_withdrawn_when_its_caller_dies(box):
    with waiting(box, "echo new > asked") as (shell, _, _):
        assert shell.do("kill $!; wait $! 2>/dev/null")[0] == 143
    assert not (box.project / "asked").exists()
    assert verdicts(box, "/asked") == [("fs:write", "<default-deny>")]
