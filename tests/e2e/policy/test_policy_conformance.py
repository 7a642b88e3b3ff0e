"""The language's published cases, and published policies, through the two policy verbs."""

import re

from support.harness import shared

FOREIGN_ACTION = re.compile(r'Drupe::Action::"(\w+)"')
# The cases that fail in validation, moved to Box's schema.
BOX_ACTIONS = {"Read": "fs:read", "Login": "net:connect", "Charge": "http:request"}


def test_every_verdict_case(box):
    traces = sorted(shared("conformance/dogwood/verdict").glob("*/*/trace_*.log"))
    assert len({trace.parent for trace in traces}) >= 28
    for trace in traces:
        parts = sorted(trace.parent.glob("policy_*.dw"))
        box.policy_file.write_text("\n".join(part.read_text() for part in parts))
        expected = trace.with_name(trace.stem.replace("trace", "expected") + ".out").read_text()
        result = box.verb("policy", "replay", "--no-validate", box.policy_file, trace)
        assert (result.returncode, result.stderr) == (0, ""), trace
        assert result.stdout.splitlines() == expected.splitlines(), trace


def in_box_terms(text):
    text = FOREIGN_ACTION.sub(lambda name: f'Box::Action::"{BOX_ACTIONS[name[1]]}"', text)
    return text.replace("`Login`", "`net:connect`")


def test_every_refusal_case(box):
    cases = sorted(shared("conformance/dogwood/reject").glob("*/policy_1.dw"))
    assert len(cases) >= 10
    for policy in cases:
        assert box.verb("policy", "check", policy).returncode == 1, policy
        box.policy_file.write_text(in_box_terms(policy.read_text()))
        result = box.verb("policy", "check", box.policy_file)
        message = in_box_terms(policy.with_name("expected_error.txt").read_text().strip())
        # What follows depends on the other implementation's parser or schema.
        specified = re.split(r"\(declared fields|\. Timepoints|`\)`, expected", message)[0]
        assert result.returncode == 1 and specified in result.stderr, (policy, result.stderr)


def test_every_example_policy_loads(box):
    policies = sorted(shared("conformance/box-examples").rglob("*.dw"))
    assert policies
    for policy in policies:
        result = box.verb("policy", "check", policy)
        assert result.returncode == 0, result.stderr
