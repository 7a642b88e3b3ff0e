"""The rule for a denied start, when commands and MCP servers share a program."""

import re

import pytest

from support.harness import PERMIT_SHELL


@pytest.mark.parametrize("servers, script, arguments", [
    (["daemon"], "git daemon", ["daemon"]),
    (["daemon"], "bash -c 'git status'", ["status"]),
    (["daemon"], "bash -c 'git $0$0 b' a", []),
    (["daemon", "serve now"], "git serve now", ["serve"]),
    (["daemon", "serve"], "git serve", []),
    (["*"], "git serve", []),
])
def test_no_rule_names_another_starts_argument(box, servers, script, arguments):
    box.policy = PERMIT_SHELL
    box.config["mcp"] = {
        f"s{number}": {"type": "stdio", "command": ["git", *words.split()],
                       "argument_wildcards": words == "*"} for number, words in enumerate(servers)}
    assert "[default-deny]" in box.run(script).stderr
    result = box.verb("policy", "suggest", "--config", box.config_file)
    assert re.findall('arg1 == "(.*)"', result.stdout) == arguments
    assert ("does not tell exactly" in result.stderr) == (not arguments)
