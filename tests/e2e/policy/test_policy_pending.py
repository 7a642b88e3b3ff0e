"""A decision that waits for an approver."""

import pytest

from support.approver import Approver
from support.harness import PERMIT_FILES


@pytest.mark.parametrize("permit", [True, False])
def test_a_command_waits_for_its_answer_and_is_counted_once(box, permit):
    box.policy = PERMIT_FILES + """
        permit (action == Box::Action::"shell:exec") when { context.input.program != "cksum" };
        forbid (action == Box::Action::"shell:exec") when temporal {
            count_within(1h, Box::Action::"shell:exec"::request{ input.program: "cksum" }) > 1 };"""
    script = 'exec bash -c "cksum </dev/null; echo $0"'
    with Approver(box, "cksum") as approver, box.start(script, "next") as process:
        try:
            number, action, _ = approver.question()
            approver.answer(number, permit)
            stdout, stderr = process.communicate(timeout=20)
        finally:
            process.kill()
    assert action == "shell:exec"
    assert stdout == ("4294967295 0\nnext\n" if permit else "next\n"), stderr
    assert [(each["verdict"], each["rule"]) for each in box.decisions()
            if each["resource"] == "cksum"] == [
        ("permit", "<approved>") if permit else ("deny", "<default-deny>")]
