"""The official SDK's client, inside a box, with the official servers."""

import json
import subprocess

import pytest

from support.harness import SYSTEM_PATH
from support.mcp_support import (NODE, NODE_TESTS, PERMIT_MCP, declare_real, declare_remote,
                                 real_server, remote_everything)
from support.rules import denial, forbid

CLIENT = NODE_TESTS / "mcp" / "client.mjs"
CAPABILITIES = {"sampling": {}, "elicitation": {}, "roots": {}}
LIST = ["tools/list", {}]


def call(name, **arguments):
    return ["tools/call", {"name": name, "arguments": arguments}]


TOUR = [
    LIST,
    call("echo", message="h\u00e9llo\n"),
    call("get-sum", a=1.5, b=2),
    call("get-tiny-image"),
    call("get-structured-content", location="Chicago"),
    call("get-sum", a="one", undeclared=None),
    ["resources/list", {}],
    ["resources/templates/list", {}],
    ["resources/read", {"uri": "demo://resource/static/document/features.md"}],
    ["prompts/list", {}],
    ["prompts/get", {"name": "args-prompt", "arguments": {"city": "Oslo"}}],
    ["logging/setLevel", {"level": "error"}],
    ["ping", {}],
    call("trigger-sampling-request", prompt="say it"),
    call("trigger-elicitation-request"),
    call("get-roots-list"),
    call("trigger-long-running-operation", duration=0.3, steps=3),
]


@pytest.fixture(autouse=True)
def sdk_agent(box):
    box.policy = PERMIT_MCP
    box.agent.update(command=[NODE, CLIENT], filesystem={"read": [NODE_TESTS]})


def inside(box, *sessions):
    result = box.run(json.dumps(sessions), timeout=120)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def outside(box, network, *sessions):
    return json.loads(subprocess.run(
        [*network.enter, NODE, CLIENT, json.dumps(sessions)], check=True, timeout=120,
        env={"PATH": SYSTEM_PATH, "HOME": box.home}, stdout=subprocess.PIPE).stdout)


def without_last_progress(results):
    """The SDK drops a notification that it reads together with the reply, in a box or not."""
    return [{**step, "progress": step["progress"][:2]} for step in results]


def test_server_everything_gives_what_it_gives_outside(box, network):
    network.attach(box)
    declare_real(box, "local", "everything")
    tour = {"steps": TOUR, "capabilities": CAPABILITIES}
    with remote_everything(network) as url:
        declare_remote(box, "remote", "mcp.test:3001")
        found = inside(box, {"command": "local-mcp", **tour}, {"url": url, **tour})
        expected = outside(box, network, {"url": url, **tour},
                           {"command": str(NODE), "args": [str(real_server("everything"))], **tour})
    for results, direct in zip(found, reversed(expected)):
        assert [step for step in results if "error" in step] == []
        assert without_last_progress(results) == without_last_progress(direct)
        assert "sampled text" in str(results[-4]) and "file:///some/root" in str(results[-2])
        assert results[-1]["progress"][0] == 1
    decided = {record["resource"] for record in box.decisions()}
    assert {"local/sampling/createMessage", "remote/sampling/createMessage"} <= decided


def test_server_filesystem_is_held_by_rules_and_by_its_lists(box, network):
    shared, hidden = box.project / "shared", box.project / "hidden"
    shared.mkdir()
    for path in [shared / "note", hidden]:
        path.write_text("one\ntwo\n")
    declare_real(box, "files", "filesystem", box.project, read=[shared], write=[shared],
                 list=[box.project])
    box.policy += forbid('files::Action::"write_file"', 'context.input.path like "*.env"')
    reading = [LIST, call("read_text_file", path=str(shared / "note"), head=1),
               call("list_directory", path=str(shared)),
               call("edit_file", path=str(shared / "note"), dryRun=True,
                    edits=[{"oldText": "one", "newText": "1"}]),
               call("read_text_file", path=str(hidden))]
    [expected] = outside(box, network, {
        "command": str(NODE), "args": [str(real_server("filesystem")), str(box.project)],
        "steps": reading})
    writing = [call("write_file", path=str(shared / name), content="x") for name in ["a", "a.env"]]
    [found] = inside(box, {"command": "files-mcp", "steps": reading + writing})
    assert found[:4] == expected[:4] and "one" in str(found[1])
    assert "two" in str(expected[4]) and found[4]["result"]["isError"]
    assert found[6] == {"error": f"MCP error -32001: {denial('files/write_file')} (tools/call)"}
    assert sorted(path.name for path in shared.iterdir()) == ["a", "note"]


def test_one_temporal_rule_limits_calls_over_both_transports(box, network):
    network.attach(box)
    declare_real(box, "local", "everything")
    box.policy += """@id("no") forbid(principal, action == Box::Action::"mcp:call", resource)
        when { context.input.method == "tools/call" }
        when temporal { exists (n: Long). (count for (t: Timepoint). where (formerly within 1h (
            Box::Action::"mcp:call"::request{ input.method: "tools/call" } && tp(t)))) == n
            && n > 3 };"""
    steps = [LIST, call("echo", message="a"), call("echo", message="b")]
    with remote_everything(network) as url:
        declare_remote(box, "remote", "mcp.test:3001")
        local, remote = inside(box, {"command": "local-mcp", "steps": steps},
                               {"url": url, "steps": steps})
    assert ["result" in step for step in local + remote] == [True] * 5 + [False]
    assert denial("remote/echo") in remote[2]["error"]
