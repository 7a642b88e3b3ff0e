"""The examples in the policy pages load, and print what the pages say."""

import re

import pytest

from support.harness import REPOSITORY


def examples(page):
    text = (REPOSITORY / "docs" / page).read_text()
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", ["policy.md", "policy-language.md"])
def test_every_policy_loads_without_a_warning(box, page):
    policies = [text for kind, text in examples(page) if kind == "cedar"]
    assert policies
    for policy in policies:
        box.policy_file.write_text(policy)
        result = box.verb("policy", "check", "--mcp-server", "issue-tracker", box.policy_file)
        assert (result.returncode, result.stderr) == (0, "")


def test_the_trace_replays_as_shown(box):
    blocks = examples("policy.md")
    at = [kind for kind, _ in blocks].index("trace")
    policy, trace, output = (text for _, text in blocks[at - 1:at + 2])
    box.policy_file.write_text(policy)
    (box.root / "trace").write_text(trace)
    assert box.verb("policy", "replay", "--explain", box.policy_file, "trace").stdout == output


def test_the_refusal_reads_as_shown(box):
    blocks = [text for _, text in examples("policy.md")]
    (box.root / "policy.dw").write_text(blocks[0].replace('path like "*/', 'pth like "*/'))
    shown = next(text for text in blocks if "will not load" in text)
    assert box.verb("policy", "check", "policy.dw").stderr == shown.replace("\n", " ", 1)
