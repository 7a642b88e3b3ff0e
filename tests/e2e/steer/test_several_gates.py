"""A request that passes several decisions, of which a later one waits for the user."""

import pytest

from support.harness import PERMIT_ALL, PERMIT_SHELL
from support.live_box import live
from support.mcp_support import (PERMIT_MCP, HttpClient, declare_remote, declare_scripted, error_of,
                                 serve_scripted, stdio)
from support.network import workload
from support.rules import forbid, permit
from support.watcher import in_background, steer, watching

CALL = '{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"echo"}}'
ASK_OF_CALLS = "@ask " + forbid("mcp:call", "context.input has tool", name="calls")
UNRELATED = "fs:delete"


def forbid_and_approve(box, watcher, action):
    question = watcher.question()
    box.policy_file.write_text(box.policy + forbid(action))
    assert steer(box, "reload").returncode == 0
    watcher.answer(question, "once")


@pytest.mark.parametrize("action", [UNRELATED, "net:connect"])
def test_a_forbid_on_connecting_wins_over_an_answer_about_a_request(box, network, action):
    network.attach(box)
    server = network.serve()
    box.policy = PERMIT_ALL + "@ask " + forbid("http:request", name="requests")
    with live(box) as shell, watching(box) as watcher:
        finish = in_background(shell, "curl -s https://api.test/")
        forbid_and_approve(box, watcher, action)
        output = finish()[1]
    assert (len(server.seen), "[policy: no]" in output) == (
        (1, False) if action == UNRELATED else (0, True))


@pytest.mark.parametrize("action", [UNRELATED, "net:connect", "http:request"])
def test_a_forbid_on_the_network_wins_over_an_answer_about_a_remote_call(box, network, action):
    network.attach(box)
    declare_remote(box, "s")
    serve_scripted(network)
    box.policy = PERMIT_MCP + ASK_OF_CALLS
    with workload(box) as inside, watching(box) as watcher:
        client = HttpClient(inside).begin()
        receive = client.start(CALL)
        forbid_and_approve(box, watcher, action)
        reply = receive()
    assert "result" in reply if action == UNRELATED else "[policy: no]" in error_of(reply)[1]


@pytest.mark.parametrize("action", [UNRELATED, "fs:read"])
def test_a_forbid_on_reading_wins_over_an_answer_about_writing(box, action):
    (box.project / "notes").write_text("text\n")
    box.policy = PERMIT_SHELL + permit("fs:read")
    with live(box) as shell, watching(box) as watcher:
        finish = in_background(shell, "read line <> notes && echo $line")
        forbid_and_approve(box, watcher, action)
        output = finish()[1]
    assert output == "text" if action == UNRELATED else "[policy: no]" in output


@pytest.mark.parametrize("second", ["once", "deny"])
def test_a_call_and_its_tool_each_get_their_question(box, second):
    box.policy = PERMIT_MCP + ASK_OF_CALLS + "@ask " + forbid('s::Action::"echo"', name="care")
    declare_scripted(box)
    with stdio(box) as client, client.begin() and watching(box) as watcher:
        for _ in range(2):
            receive = client.start(CALL)
            assert [watcher.answer_next(answer)["rule"] for answer in ("once", second)] == [
                "calls", "care"]
            reply = receive()
            assert "result" in reply if second == "once" else "said no" in error_of(reply)[1]
