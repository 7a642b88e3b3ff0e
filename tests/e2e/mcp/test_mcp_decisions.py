"""What is decided about MCP messages. Each test runs over both transports."""

import contextlib
import json

import pytest

from support.mcp_server import STRING, tool
from support.mcp_support import (CALL, PERMIT_CALLS, PERMIT_MCP, HttpClient, controls,
                                 declare_remote, declare_scripted, error_of, mcp_decisions,
                                 serve_scripted, stdio)
from support.network import workload
from support.rules import denial, forbid
from support.watcher import steer, watching

ECHO = 's::Action::"echo"'


@pytest.fixture(params=["stdio", "json", "events"])
def connect(request, box):
    box.policy = PERMIT_MCP
    if request.param != "stdio":
        network = request.getfixturevalue("network")
        network.attach(box)
        declare_remote(box, "s")
        server = serve_scripted(network, as_events=request.param == "events")

    @contextlib.contextmanager
    def opened(**script):
        if request.param == "stdio":
            declare_scripted(box, **script)
            with stdio(box) as client:
                yield client
        else:
            server.script.update(script)
            with workload(box) as inside:
                client = HttpClient(inside)
                yield client
            client.stderr = inside.stderr

    opened.is_stdio = request.param == "stdio"
    return opened


def test_a_rule_on_an_argument_refuses_one_call_and_not_its_twin(box, connect):
    box.policy += forbid(ECHO, 'context.input has text && context.input.text like "rm *"')
    with connect() as client:
        refused = client.begin().call("echo", text="rm -rf")
        assert "result" in client.call("echo", text="ls -rf")
        heard = "".join(client.heard())
    assert "ls -rf" in heard and "rm -rf" not in heard
    assert refused["id"] == 3 and error_of(refused) == (-32001, (
        f"{denial('s/echo')} (tools/call)" if connect.is_stdio
        else f"per-tool gate ({ECHO}): {denial('s/echo')}"))
    assert mcp_decisions(box)[-3:] == [("mcp:call", "s/tools/list", "permitted"),
                                       ("echo", "s/echo", "forbidden"),
                                       ("mcp:call", "s/echo", "permitted")]
    assert [record["detail"] for record in controls(box, "schema_installed")] == ["2 tools"]
    assert ["detail" in record for record in controls(box, "discovery_complete")] == [False]


def test_a_permit_of_the_tool_does_not_open_the_first_gate(box, connect):
    box.policy += (f"permit(principal, action == {ECHO}, resource);"
                   + forbid("mcp:call", 'context.input has tool && context.input.tool == "echo"'))
    with connect() as client:
        assert error_of(client.begin().call("echo")) == (-32001, (
            f"{denial('s/echo')} (tools/call)" if connect.is_stdio
            else f'mcp:call gate (server "s" method "tools/call"): {denial("s/echo")}'))
        assert client.do("nothing")


def test_only_a_rule_that_needs_an_ill_fitting_value_refuses_it(box, connect):
    box.policy += forbid(ECHO, """context.input has text && context.input.text == "judge" &&
        (context.input has count && context.input.count > 5 ||
         context.input has note && context.input.note == "bad" ||
         context.input has either && context.input.either has typeChoice1 &&
             context.input.either.typeChoice1 == 7)""")
    odd = [{"count": 1.5}, {"count": None}, {"count": "9"}, {"count": 2 ** 70}, {"either": [7]},
           {"Count": 9}, {"count": 1, "COUNT": 9}]
    harmless = [{"count": 5}, {"count": 5.0}, {"note": None}, {"either": "7"}, {"extra": [0.1]}]
    forbidden = [{"count": 6}, {"count": 6.0}, {"note": "bad"}, {"either": 7}]
    with connect() as client:
        client.begin()
        for arguments in odd + harmless + forbidden:
            assert "result" in client.call("echo", text="other", **arguments), arguments
        for arguments in harmless:
            assert "result" in client.call("echo", text="judge", **arguments), arguments
        for arguments in odd:
            reply = client.call("echo", text="judge", **arguments)
            assert "could not be evaluated" in error_of(reply)[1]
        for arguments in forbidden:
            assert "[policy: no]" in error_of(client.call("echo", text="judge", **arguments))[1]


@pytest.mark.parametrize("form, comparison, below, above, unfit", [
    ("date-time", ' > datetime("2030-01-01")', "2030-01-01t01:59:59.999999+02:00",
     "2029-12-31T23:00:00.5-01:00", "2029-01-01T00:00:00"),
    ("duration", ' > duration("7d1h1500ms")', "P7DT1H1.5S", "P1WT61M", "P1M"),
    ("decimal", '.greaterThan(decimal("5.0"))', "5", "6", "5.00001"),
])
def test_formats_are_read_as_json_schema_spells_them(box, form, comparison, below, above, unfit):
    declare_scripted(box, pages=[[tool("echo", ["x"], x={"type": "string", "format": form})]])
    box.policy = PERMIT_MCP + forbid(ECHO, f"context.input.x{comparison}")
    with stdio(box) as client:
        assert "result" in client.begin().call("echo", x=below)
        assert "[policy: no]" in error_of(client.call("echo", x=above))[1]
        assert "could not be evaluated" in error_of(client.call("echo", x=unfit))[1]


def test_the_server_gets_the_bytes_that_were_sent(connect):
    line = ('{ "id":"\\u0061", "params":{"arguments":{"count":1.10,"big":123456789012345678901234,'
            '"far":1E+400,"text":"\\u00e9\\u0000é"},"name":"echo"},'
            '"method":"tools/call","jsonrpc":"2.0"}')
    with connect() as client:
        assert client.begin().exchange(line)["result"]["heard"][-1] == line


def test_the_server_gets_the_uri_and_arguments_that_were_judged(box, connect):
    box.policy += forbid("mcp:call",
                         'context.input has uri && context.input.uri like "file:///etc/*"')
    with connect() as client:
        for uri in ["file:/etc/x", "file:///%65tc/x", "file:///tmp/../etc/x",
                    "FILE://localhost//etc%2Fx"]:
            reply = client.request("resources/read", uri=uri)
            assert denial("s/file:///etc/x") in error_of(reply)[1]
        line = ('{"jsonrpc":"2.0","id":9.0,"method":"resources/read",'
                '"params":{"n":1.50,"\\u0075ri":"%s"}}')
        heard = client.exchange(line % "file:/etc/../%74mp/x")["result"]["heard"]
        assert heard == [line % "file:///tmp/x"]
        client.begin().request("tools/call", name="echo", arguments=[])
        assert json.loads(client.heard()[-1])["params"]["arguments"] == {}
        client.send('{"jsonrpc":"2.0","id":0,"method":"tools/call",'
                    '"params":{"name":"echo","arguments":"unseen"}}')
        assert (error_of(client.receive())[0] == -32602 if connect.is_stdio
                else client.reply.status == 403)
        assert "unseen" not in "".join(client.heard())


def test_which_messages_are_decided(box, connect):
    box.policy = box.policy.replace(PERMIT_CALLS, "")
    with connect() as client:
        for method in ["ping", "server/discover", "subscriptions/listen"]:
            assert "result" in client.request(method)
        client.send('{"jsonrpc":"2.0","method":"notifications/anything"}')
        assert ("result" in client.request("initialize")) == connect.is_stdio
        for method in ["notifications/with-id", "made/up", "Ping", "resources/list"]:
            assert "[default-deny]" in error_of(client.request(method))[1]
        assert "'s/greeting'" in error_of(client.request("prompts/get", name="greeting"))[1]
        assert len(client.heard()) == 4 + connect.is_stdio


def test_box_lists_the_tools_for_a_client_that_has_not(box, connect):
    box.policy += forbid('s::Action::"second"', "context.input has text")
    with connect(pages=[[tool("first")], [tool("second", text=STRING)]]) as client:
        assert "[policy: no]" in error_of(client.initialize().call("second", text=""))[1]
        assert "result" in client.call("first") and "result" in client.call("second")
        code, text = error_of(client.call("First"))
        assert code == (-32003 if connect.is_stdio else -32001)
        assert text.endswith("the tool is not in the accepted MCP catalog")
        assert [json.loads(line)["method"] for line in client.heard()[2:]] == [
            "tools/list", "tools/list", "tools/call", "tools/call"]
    assert mcp_decisions(box)[-6:-4] == [("mcp:call", "s/tools/list", "permitted")] * 2
    gate = "mcp-catalog" if connect.is_stdio else "mcp-refinement"
    assert f"enforcement:{gate}" in [record["rule"] for record in box.decisions()]


def test_box_lists_only_once_the_client_may(box, connect):
    box.policy += forbid("mcp:call", 'context.input.method == "tools/list"')
    with connect() as client:
        client.initialize()
        for _ in range(2):
            assert "catalog is not accepted" in error_of(client.call("echo"))[1]
        assert "tools/" not in "".join(client.heard())
        box.policy_file.write_text(PERMIT_MCP)
        assert steer(box, "reload").returncode == 0
        assert "result" in client.call("echo")
    assert client.stderr.count("discovery denied tools/list") == 1


@pytest.mark.parametrize("permit", [True, False])
def test_a_pending_decision_holds_up_only_its_own_call(box, connect, permit):
    box.policy = box.policy.replace(PERMIT_CALLS, PERMIT_CALLS.replace(
        ";", ' unless { context.input has tool && context.input.tool == "echo" };'))
    call = '{"jsonrpc":"2.0","id":"slow","method":"tools/call","params":{"name":"echo"}}'
    with connect() as client, client.begin() and watching(box) as watcher:
        receive = client.start(call)
        question = watcher.question()
        assert question["action"] == "mcp:call" and client.do("nothing")
        assert call not in client.heard()
        watcher.answer(question, "once" if permit else "deny")
        reply = receive()
        assert (reply["id"], "result" in reply, call in client.heard()) == ("slow", permit, permit)


@pytest.mark.parametrize("cancelled", [7, 8])
def test_a_call_that_is_cancelled_while_it_waits_never_runs(box, connect, cancelled):
    box.policy += "@ask " + forbid(ECHO)
    with connect() as client, client.begin() and watching(box) as watcher:
        receive = client.start(CALL % "")
        question = watcher.question()
        client.send(json.dumps({"jsonrpc": "2.0", "method": "notifications/cancelled",
                                "params": {"requestId": cancelled}}))
        assert "notifications/cancelled" in client.heard()[-1]
        watcher.answer(question, "once")
        if cancelled == 8:
            assert "result" in receive()
        elif not connect.is_stdio:
            assert error_of(receive()) == (-32001, "the MCP client cancelled the request")
        assert (CALL % "" in client.heard()) == (cancelled == 8)


def test_a_forbid_on_a_tool_can_ask_and_shows_the_arguments(box, connect):
    box.policy += "@ask " + forbid(ECHO)
    call = {"jsonrpc": "2.0", "id": "a", "method": "tools/call",
            "params": {"name": "echo", "arguments": {"text": "hello"}}}
    with connect() as client, client.begin() and watching(box) as watcher:
        receive = client.start(json.dumps(call))
        question = watcher.answer_next("once")
        assert "result" in receive()
    assert (question["resource"], question["arguments"]) == ("s/echo", '{"text": "hello"}')


def test_a_denied_listing_leaves_the_other_methods(box, connect):
    box.policy += forbid("mcp:call", 'context.input.method == "tools/list"')
    box.policy += f"permit(principal, action == {ECHO}, resource);"
    with connect() as client:
        assert error_of(client.initialize().request("tools/list"))[0] == -32001
        assert "catalog is not accepted" in error_of(client.call("echo"))[1]
        assert "result" in client.request("prompts/list")
    assert 'warning: discovery denied tools/list for ["s"]' in client.stderr
    [completion] = controls(box, "discovery_complete")
    assert completion["detail"] == 'degraded ["s"]'


@pytest.mark.parametrize("step, pages, rule", [
    ("catalog capture", [[tool("echo"), tool("echo")]], ""),
    ("schema generation", [[tool("a.b"), tool("a-b")]], ""),
    ("policy staging", [[tool("echo", ["text"], text=STRING)]],
     forbid(ECHO, "context.input.text > 1")),
])
def test_after_a_failed_discovery_no_tool_is_callable(box, connect, step, pages, rule):
    box.policy += rule
    with connect(pages=pages) as client:
        listed = client.initialize().request("tools/list")
        if connect.is_stdio:
            assert error_of(listed) == (-32002, f'MCP server "s" failed during {step}')
        else:
            assert listed["result"]["tools"] == json.loads(json.dumps(pages[0]))
            assert "catalog is not accepted" in error_of(client.call(pages[0][0]["name"]))[1]
    assert (f'warning: MCP server "s" {step} failed: ' if connect.is_stdio
            else 'warning: staging remote MCP catalog for "s" failed: ') in client.stderr
    assert [record["outcome"] for record in controls(box, "schema_installed")] == ["refused"]


def test_a_server_with_no_tools_works(box, connect):
    with connect(capabilities={"prompts": {}}, unknown=["tools/list"]) as client:
        assert error_of(client.initialize().request("tools/list"))[0] == -32601
        assert "result" in client.request("prompts/get", name="greeting")
    assert "warning" not in client.stderr
    assert len(controls(box, "discovery_complete")) == 1


def test_a_revision_with_no_handshake_works(connect):
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
    with connect() as client:
        assert "result" in client.request("server/discover", _meta=meta)
        assert "result" in client.request("tools/list", _meta=meta)
        assert "result" in client.request("tools/call", name="echo", _meta=meta)


def test_a_large_message_passes_both_ways(connect):
    text = "x" * (16 * 2 ** 20 - 1024)
    with connect() as client:
        [line] = client.begin().call("echo", text=text)["result"]["heard"]
    assert json.loads(line)["params"]["arguments"]["text"] == text


def test_a_rule_on_a_tool_keeps_its_history_across_runs(box, connect):
    box.policy += f"""@id("no") forbid(principal, action == s::Action::"do", resource)
        when temporal {{ formerly within 1h {ECHO}::request{{ input.text: "secret" }} }};"""
    with connect() as client:
        client.begin().call("echo", text="plain")
        assert client.do("nothing")
        client.call("echo", text="secret")
    with connect() as client:
        assert denial("s/do") in error_of(client.begin().call("do"))[1]


@pytest.mark.parametrize("call_id", ["9", "-0"])
def test_a_completed_call_is_a_response_event(box, connect, call_id):
    box.policy += """@id("no") forbid(principal, action == Box::Action::"mcp:call", resource)
        when { context.input.method == "resources/list" }
        unless temporal { formerly within 1h
            Box::Action::"mcp:call"::response{ input.tool: "echo" } };"""
    with connect() as client:
        client.begin().do("nothing")
        assert "error" in client.request("resources/list")
        client.exchange('{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":{"name":"echo"}}'
                        % call_id)
        assert "result" in client.request("resources/list")


def test_a_record_has_the_id_and_the_trace_but_no_argument(box, connect):
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    with connect() as client:
        client.begin().request("tools/call", name="echo", arguments={"text": "private words"},
                               _meta={"traceparent": f"00-{trace}-00f067aa0ba902b7-01"})
    assert box.decisions()[-1]["jsonrpc.request.id"] == "3"
    records = (box.box_dir / "private" / "telemetry" / "records.jsonl").read_text()
    assert trace in records and "private words" not in records
