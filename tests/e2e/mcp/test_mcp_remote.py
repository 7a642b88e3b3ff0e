"""What is particular to MCP servers behind the gateway."""

import contextlib
import http.client
import json
import os
import re
import threading
from pathlib import Path

import pytest

from support.harness import is_sanitized, wait_until
from support.mcp_server import tool
from support.mcp_support import (CALL, PERMIT_MCP, HttpClient, declare_remote, error_of,
                                 serve_scripted)
from support.network import TIMEOUT, workload
from support.rules import denial, forbid


@pytest.fixture(autouse=True)
def permitted(box, network):
    network.attach(box)
    box.policy = PERMIT_MCP
    declare_remote(box)


def send_event(exchange, **message):
    exchange.send_chunk(f"data: {json.dumps({'jsonrpc': '2.0', **message})}\n\n".encode())


def start_events(exchange):
    exchange.send_head(headers={"Content-Type": "text/event-stream",
                                "Transfer-Encoding": "chunked"})


def test_a_bad_message_is_refused_and_never_forwarded(box, network):
    server = serve_scripted(network)
    bad = [CALL % "" + "}", f"[{CALL % ''}]", CALL % ',"name":"do"', CALL % ',"NAME":"do"', "7",
           CALL % (',"arguments":' + "[" * 300 + "]" * 300), '{"jsonrpc":"2.0","id":0,"result":{}}']
    with workload(box) as inside:
        client = HttpClient(inside).begin()
        replies = [client.send(text) for text in bad]
        replies.append(client.send(CALL % "", **{"Content-Type": "text/json; CharSet=utf-7"}))
        for reply in replies:
            assert (reply.status, reply.is_refusal, reply.body) == (403, True, b"MCP frame refused")
        assert len(server.heard) == 3
        twin = client.send(CALL % "", **{"Content-Type": 'application/json; charset="UTF-8"'})
        assert twin.status == 200
    rules = [record["rule"] for record in box.decisions()]
    assert rules.count("enforcement:egress") == len(replies)


def test_http_request_comes_first_and_each_message_has_one_record(box, network):
    server = serve_scripted(network)
    box.policy += forbid("http:request", 'context.input.path == "/closed"')
    with workload(box) as inside:
        client = HttpClient(inside).begin()
        assert inside.tunnel("mcp.test").request("/mcp", "DELETE").status == 202
        as_json = inside.tunnel("mcp.test").request("/closed", "POST", body=(CALL % "").encode())
        as_text = inside.tunnel("mcp.test").request("/closed")
        assert "result" in client.request("prompts/list")
    message = f"http:request gate: {denial('mcp.test:443/closed')}"
    assert (as_json.status, as_json.headers["Content-Type"]) == (403, "application/json")
    assert error_of(json.loads(as_json.body)) == (-32001, message)
    assert as_text.body.decode() == message and len(server.heard) == 5
    actions = [record["action"] for record in box.decisions() if record["action"] != "net:connect"]
    assert actions == ["mcp:call", "http:request", "mcp:call", *["http:request"] * 3, "mcp:call"]


@pytest.mark.parametrize("status", [401, 404])
def test_a_client_learns_why_boxs_own_listing_failed(box, network, status):
    server = serve_scripted(network)
    scripted = server.handler
    server.handler = lambda exchange: (exchange.read_body(), exchange.answer(
        b'{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"sign in"}}', status=status))
    with workload(box) as inside:
        client = HttpClient(inside)
        reply = client.send(CALL % "")
        assert (reply.status, error_of(json.loads(reply.body))) == (status, (1, "sign in"))
        server.handler = scripted
        assert client.exchange(CALL % "")["result"]["heard"][-1] == CALL % ""


def test_a_wildcard_selects_the_server_on_any_port_and_the_secret_follows(box, network):
    declare_remote(box, destination="*.api.test", secret={"ref": "env://TOKEN"})
    box.environment["TOKEN"] = "made-up-secret"
    box.policy += forbid("mcp:call", 'context.input.method == "closed"')
    secure, plain = serve_scripted(network), serve_scripted(network, port=8080)
    with workload(box) as inside:
        header = {"Authorization": f"Bearer {inside.environment['TOKEN']}"}
        HttpClient(inside, "sub.api.test").send('{"id":1,"method":"open"}', **header)
        reply = inside.tunnel("sub.api.test", 8080, tls=False).request(
            "/any", "POST", body=b'{"id":1,"method":"closed"}')
    assert secure.seen[0].headers["Authorization"] == "Bearer made-up-secret"
    assert reply.body.startswith(b'mcp:call gate (server "r" method "closed")') and not plain.seen


def test_a_failed_list_withdraws_the_catalog_until_a_good_one(box, network):
    server = serve_scripted(network)
    with workload(box) as inside:
        client = HttpClient(inside).begin()
        for pages, is_callable in [([[tool("echo")] * 2], False), ([[tool("echo")]], True)]:
            server.script["pages"] = pages
            assert "result" in client.request("tools/list")
            assert ("result" in client.call("echo")) == is_callable


def test_events_pass_as_they_arrive_and_replies_are_decided(box, network):
    box.policy += forbid("mcp:call", 'context.input.method == "sampling/createMessage"')
    replies, may_end = [], threading.Event()

    def handler(exchange):
        if exchange.command == "POST":
            replies.append(json.loads(exchange.read_body()))
            return exchange.answer(b"", status=202)
        start_events(exchange)
        for number, method in enumerate(["roots/list", "ping", "sampling/createMessage"]):
            send_event(exchange, id=number, method=method)
        may_end.wait(TIMEOUT)

    network.serve(handler)
    with workload(box) as inside:
        stream, client = inside.tunnel("mcp.test"), HttpClient(inside)
        stream.send_head("/mcp", headers={"Mcp-Session-Id": "one"})
        events = stream.receive_head()
        for number in range(3):
            assert b"method" in events.readline() and events.readline() == b"\n"
            reply = '{"jsonrpc":"2.0","id":%d,"result":{"a":1}}' % number
            assert client.send(reply, **{"Mcp-Session-Id": "another"}).status == 403
            assert [client.send(reply).status for _ in range(2)] == [202, 403]
        may_end.set()
    assert [reply.get("result") for reply in replies] == [{"a": 1}, {}, None]
    assert denial("r/sampling/createMessage") in error_of(replies[2])[1]


def test_a_list_that_comes_on_a_resumed_stream_is_captured(box, network):
    def handler(exchange):
        if exchange.read_body():
            return exchange.answer(b"id: 1\ndata:\n\n",
                                   headers={"Content-Type": "text/event-stream"})
        start_events(exchange)
        send_event(exchange, id=1, result={"tools": [tool("echo")]})
        exchange.send_chunk(b"")

    network.serve(handler)
    with workload(box) as inside:
        client = HttpClient(inside)
        client.send('{"jsonrpc":"2.0","id":1,"method":"tools/list"}')
        assert client.send(CALL % "").status == 403
        inside.tunnel("mcp.test").request("/mcp", headers={"Mcp-Session-Id": "one"})
        assert client.send(CALL % "").status == 200


AFTER_ECHO = """@id("no") forbid(principal, action == Box::Action::"mcp:call", resource)
    when { context.input.method == "closed" } when temporal { formerly within 1h
        Box::Action::"mcp:call"::response{ input.tool: "echo" } };"""


def serve_late_answers(network):
    """Calls are only accepted. A GET delivers the result for the id that is its path."""
    server = serve_scripted(network)
    scripted = server.handler

    def handler(exchange):
        if exchange.command == "GET":
            exchange.answer(b'{"jsonrpc":"2.0","id":%s,"result":{}}' % exchange.path[1:].encode())
        elif exchange.headers["X-Late"]:
            exchange.read_body()
            exchange.answer(b"", status=202)
        else:
            scripted(exchange)
    server.handler = handler


@pytest.mark.parametrize("spelling", ['"id":null,', '"id":"\\u0000",', ""])
def test_a_result_is_an_event_even_for_a_call_without_a_usable_id(box, network, spelling):
    box.policy += AFTER_ECHO
    server = serve_scripted(network)
    with workload(box) as inside:
        client = HttpClient(inside).begin()
        assert "result" in client.request("closed")
        server.handler = lambda exchange: (exchange.read_body(),
                                           exchange.answer(b'{"id":null,"result":{}}'))
        assert client.send((CALL % "").replace('"id":7,', spelling)).status == 200
        assert "error" in client.request("closed")


ODD_RESULTS = [b'{"id":7,"result":{},"result":{}}', b'{"id":1,"id":7,"result":{}}',
               b'[{"method":"notifications/x"},{"id":7,"result":{}}]',
               b'\xef\xbb\xbf{"id":7,"result":{}}', b'{"id":7,"result":{"a":NaN}}',
               b'{"id":7,"Result":{}}', b'{"id":7,"method":"x","result":{}}',
               '{"id":7,"result":{}}'.encode("utf-16"), b'data: {"id":7,"r\\u0065sult":{}}\n\n']


def test_a_result_is_an_event_however_it_is_written(box, network):
    names = [f"t{index}" for index in range(len(ODD_RESULTS))]
    for name in names:
        box.policy += AFTER_ECHO.replace("echo", name).replace("closed", name).replace(
            '@id("no")', "")
    server = serve_scripted(network, pages=[[tool(name) for name in names]])
    scripted = server.handler

    def is_open_after(name, body):
        number = str(int(name[1]) + 1)  # an id of its own, so that each case stands alone
        body = body.replace(b"7", number.encode())
        server.handler = lambda exchange: (exchange.read_body(), exchange.answer(body))
        assert client.send((CALL % "").replace("7", number).replace("echo", name)).body == body
        server.handler = scripted
        return "result" in client.request(name)

    with workload(box) as inside:
        client = HttpClient(inside).begin()
        client.sent = 100
        assert is_open_after("t0", b"<html>Bad gateway</html>")  # and is then sent again
        assert [body for name, body in zip(names, ODD_RESULTS) if is_open_after(name, body)] == []


@pytest.mark.parametrize("kind, form", [("application/json", b"%s"),
                                        ("text/event-stream", b"data: %s\n\n")])
def test_a_replys_trailers_are_relayed(box, network, kind, form):
    content = form % b'{"jsonrpc":"2.0","id":7,"result":{}}'
    body = b"%x\r\n%s\r\n0\r\nSum: 1\r\n\r\n" % (len(content), content)

    def handler(exchange):
        exchange.read_body()
        exchange.send_head(headers={"Content-Type": kind, "Transfer-Encoding": "chunked"})
        exchange.wfile.write(body)
    network.serve(handler)
    request = '{"jsonrpc":"2.0","id":7,"method":"prompts/get","params":{"name":"a"}}'
    with workload(box) as inside:
        connection = inside.tunnel("mcp.test")
        connection.send_head("/mcp", "POST", {"Content-Length": len(request)})
        connection.send(request)
        assert connection.receive_head().chunked
        assert connection.input.read(len(body)) == body


def test_an_odd_result_on_another_stream_is_blocked_while_a_call_is_open(box, network):
    serve_late_answers(network)
    with workload(box) as inside:
        def fetch():
            return inside.tunnel("mcp.test").request('/7,"result":1',
                                                     headers={"Mcp-Session-Id": "one"})

        client = HttpClient(inside).begin()
        assert fetch().status == 200
        client.send(CALL % "", **{"X-Late": 1})
        assert fetch().status == 403


def test_a_late_result_cannot_arrive_as_anything_but_its_calls(box, network):
    box.policy += AFTER_ECHO
    serve_late_answers(network)
    late = {"X-Late": 1}
    with workload(box) as inside:
        def fetch(session):
            return inside.tunnel("mcp.test").request("/7", headers={"Mcp-Session-Id": session})

        client = HttpClient(inside).begin()
        assert fetch("another").status == 200
        assert client.send(CALL % "", **late).status == 202
        assert client.send('{"jsonrpc":"2.0","id":7,"method":"ping"}', **late).status == 403
        assert fetch("another").status == 403
        assert client.send(CALL % "", **late).status == 202
        assert "result" in client.request("closed")
        assert fetch("one").status == 200
        assert "error" in client.request("closed")


def test_a_forgotten_calls_result_is_not_delivered(box, network):
    serve_late_answers(network)
    with workload(box) as inside:
        HttpClient(inside).begin()
        connection, session = inside.tunnel("mcp.test"), {"Mcp-Session-Id": "one"}
        for text in [CALL % "", *('{"id":"%d","method":"ping"}' % n for n in range(1024))]:
            connection.request("/mcp", "POST", {**session, "X-Late": 1}, text.encode())
        assert connection.request('/"0"', headers=session).status == 200
        assert connection.request("/7", headers=session).status == 403


def test_a_reply_that_is_too_deep_to_read_is_not_delivered(box, network):
    network.serve(lambda exchange: exchange.answer(
        b'{"id":1,"result":%s%s}' % (b"[" * int(exchange.path[1:]), b"]" * int(exchange.path[1:]))))
    with workload(box) as inside:
        assert [inside.tunnel("mcp.test").request(f"/{depth}").status
                for depth in [255, 256]] == [200, 403]


def test_unfinished_replies_share_one_limit(box, network):
    may_end, size = threading.Event(), 15 << 20

    def handler(exchange):
        start_events(exchange)
        exchange.send_chunk(b":" + b"." * size + b"\n\n")
        may_end.wait(TIMEOUT)

    def arrives_whole(connection):
        connection.send_head("/mcp")
        reply = connection.receive_head()
        with contextlib.suppress(http.client.IncompleteRead):
            return len(reply.read(size)) == size

    network.serve(handler)
    with workload(box) as inside:
        connections = [inside.tunnel("mcp.test") for _ in range(9)]
        assert [bool(arrives_whole(each)) for each in connections] == [True] * 8 + [False]
        for connection in connections:
            connection.close()
        wait_until(lambda: len(os.listdir(f"/proc/{inside.gateway_pid()}/task")) == 1)
        assert arrives_whole(inside.tunnel("mcp.test"))
        may_end.set()


def test_a_rewritten_message_waits_on_disk(box, network):
    if is_sanitized():
        pytest.skip("the sanitizer keeps freed memory")
    may_end = threading.Event()
    server = network.serve(lambda exchange: (exchange.read_body(), may_end.wait(TIMEOUT)))
    text = (CALL % "").replace("tools/call", "resources/read").replace(
        '"name":"echo"', '"uri":"file:/a","padding":"%s"' % ("." * (4 << 20)))
    with workload(box) as inside:
        for count in range(1, 13):
            connection = inside.tunnel("mcp.test")
            connection.send_head("/mcp", "POST", {"Content-Length": len(text)})
            connection.send(text)
            wait_until(lambda: len(server.seen) == count and server.seen[-1].body)
        status = Path(f"/proc/{inside.gateway_pid()}/status").read_text()
        may_end.set()
    assert b'"file:///a"' in server.seen[0].body
    assert int(re.search(r"RssAnon:\s*(\d+)", status)[1]) < 40 * 1024


def test_boxs_own_listings_in_one_session_have_different_ids(box, network):
    server = serve_scripted(network)
    scripted, both_have_come = server.handler, threading.Barrier(2, timeout=TIMEOUT)
    with workload(box) as inside:
        client = HttpClient(inside).initialize()
        server.handler = lambda exchange: (both_have_come.wait(), scripted(exchange))
        waiting = [client.start((CALL % "").replace("7", number)) for number in "78"]
        assert all("result" in receive() for receive in waiting)
    messages = [json.loads(text) for text in server.heard[2:]]
    assert [message["method"] for message in messages] == ["tools/list"] * 2 + ["tools/call"] * 2
    assert len({message["id"] for message in messages}) == 4
