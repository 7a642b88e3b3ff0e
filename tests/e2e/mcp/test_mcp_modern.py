"""The official SDK's client and server in the revision 2026-07-28, over both transports."""

import json

import pytest

from support.mcp_support import (NODE, NODE_MODULES, NODE_TESTS, PERMIT_MCP, declare_program,
                                 declare_remote, mcp_decisions, remote_node)
from support.rules import denial, forbid

SERVER = NODE_TESTS / "mcp" / "modern_server.mjs"
READABLE = {"read": [NODE_TESTS / "mcp", NODE_MODULES.resolve()]}


def call(name, **arguments):
    return ["callTool", {"name": name, "arguments": arguments}]


def text_of(result):
    return result.get("error") or (result.get("content") or result["contents"])[0]["text"]


@pytest.fixture(params=["stdio", "http"])
def converse(request, box, network):
    def run(*steps, **changes):
        result = box.run(json.dumps({**target, "steps": steps, **changes}), timeout=120)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    box.policy = PERMIT_MCP
    box.agent.update(command=[NODE, NODE_TESTS / "mcp" / "modern_client.mjs"], filesystem=READABLE)
    if request.param == "stdio":
        declare_program(box, "s", NODE, SERVER, filesystem=READABLE)
        target = {"command": "s-mcp"}
        yield run
    else:
        network.attach(box)
        declare_remote(box, "s", "mcp.test:3001")
        with remote_node(network, SERVER, network.certificates.chain, network.certificates.key):
            target = {"url": "https://mcp.test:3001/mcp"}
            yield run


def test_each_listed_resource_is_found(box, converse):
    box.policy += forbid("mcp:call",
                         'context.input has uri && context.input.uri == "file:///app/[no].tsx"')
    uris = ["file:///app/%5Bid%5D.tsx", "file:///app/%40types.txt", "file:///app/x.txt#L1",
            "file:///app/caf\u00e9.txt"]
    others = ["file:/app/x/../%40types.txt", "file:///app/%5Bno%5D.tsx"]
    listed, *read, forbidden = converse(
        ["listResources"], *(["readResource", {"uri": uri}] for uri in uris + others))
    assert [resource["uri"] for resource in listed["resources"]] == uris
    # Over HTTP the server refuses a rewritten URI unless Mcp-Name was rewritten with it.
    assert list(map(text_of, read)) == ["found"] * 5
    assert denial("s/file:///app/[no].tsx") in forbidden["error"]


@pytest.mark.parametrize("steps", [[], [["listTools"]]], ids=["cached", "listed"])
def test_a_tool_behind_an_empty_cursor_is_under_its_rules(box, converse, steps):
    box.policy += forbid('s::Action::"confirm"', "context.input has text")
    *_, refused, done = converse(*steps, call("confirm", text=""), call("confirm"))
    assert denial("s/confirm") in text_of(refused) and text_of(done) == "confirmed"


@pytest.mark.parametrize("event", [("request", 2), ("response", 1)], ids=["request", "response"])
def test_a_call_that_needs_input_counts_once(box, converse, event):
    box.policy += """@id("no") forbid(principal, action == Box::Action::"mcp:call", resource)
        when { context.input.method == "tools/call" } when temporal {
            count_within(1h, Box::Action::"mcp:call"::%s{ input.tool: "confirm" }) > %d };"""
    box.policy %= event
    first, second, third = map(text_of, converse(*[call("confirm")] * 3))
    assert first == second == "confirmed" and denial("s/confirm") in third
    assert [resource for _, resource, _ in mcp_decisions(box) if resource != "s/tools/list"] == [
        "s/confirm", "s/elicitation/create"] * 2 + ["s/confirm"]


def test_a_message_that_cannot_pass_fails_alone(converse):
    sent, huge, received, after = map(text_of, converse(
        call("echo", text="\ud83d"), call("huge"), call("broken"), call("echo", text="fine")))
    assert "MCP frame refused" in sent
    assert "larger than 16 MiB" in huge or "response blocked" in huge
    assert (received, after) == ("\ud83d", "fine")


@pytest.mark.parametrize("converse", ["http"], indirect=True)
def test_oauth_works_on_the_servers_own_host(box, converse):
    [echoed] = converse(call("echo", text="in"), url="https://mcp.test:3001/guarded")
    assert text_of(echoed) == "in"
    assert {"mcp.test:3001/register", "mcp.test:3001/token"} <= {
        record["resource"] for record in box.decisions() if record["action"] == "http:request"}
