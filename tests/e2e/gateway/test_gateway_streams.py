"""Bodies of any size and duration, connections that last, and many of them."""

import http.client
import queue
import re
import resource
import socket
import threading
from pathlib import Path

import pytest

from support.harness import is_sanitized, wait_until
from support.network import PERMIT_NETWORK, TIMEOUT, workload
from support.rules import forbid
from support.watcher import watching

MIB = 1 << 20
CHUNKED = {"Transfer-Encoding": "chunked"}
ROUTE = {"api": {"destinations": ["api.test"], "secret": {"ref": "env://KEY", "inject": "always"}}}


@pytest.fixture(autouse=True)
def permitted(box, network):
    network.attach(box)
    box.policy = PERMIT_NETWORK
    box.config["egress"] = ROUTE
    box.environment["KEY"] = "made-up-secret-0123456789"


@pytest.fixture
def many_files():
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


both_kinds_of_host = pytest.mark.parametrize("host", ["other.test", "api.test"],
                                             ids=["plain", "scrubbed"])


def test_connections_are_kept_alive_and_every_request_is_decided(box, network):
    box.policy += """forbid(principal, action == Box::Action::"http:request", resource)
        when { context.input.path == "/no" };"""
    server = network.serve()
    with workload(box) as inside:
        connection = inside.tunnel()
        assert connection.request(method="HEAD").headers["Content-Length"] == "5"
        connection.send("".join(
            f"POST {path} HTTP/1.1\r\nHost: api.test\r\nContent-Length: 1\r\n\r\nx"
            for path in ["/1", "/2", "/no", "/3"]))
        assert [connection.receive().status for _ in range(3)] == [200, 200, 403]
        assert connection.is_closed()
    assert [seen.target
            for seen in server.seen] == ["/", "/1", "/2"] and server.connection_count == 1
    assert [record["action"]
            for record in box.decisions()] == ["net:connect"] + 4 * ["http:request"]


def test_a_server_that_closes_is_dialled_again(box, network):
    def handler(exchange):
        exchange.wfile.write(b"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.0 200 OK\r\n\r\nuntil the end")
        exchange.close_connection = True
        exchange.connection.unwrap()
    server = network.serve(handler)
    with workload(box) as inside:
        connection = inside.tunnel()
        assert [connection.request().body for _ in range(2)] == 2 * [b"until the end"]
        connection.send("GET / HTTP/1.0\r\nHost: api.test\r\n\r\n")
        assert connection.input.read(
        ) == b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nuntil the end"
    assert server.connection_count == 3


@pytest.mark.parametrize("earlier_requests", [0, 1])
@pytest.mark.parametrize("closes", [True, False])
def test_an_approved_request_outlasts_the_servers_patience(box, network, earlier_requests, closes):
    box.policy += "@ask " + forbid("http:request", 'context.input.path == "/asked"')
    server, accepted = network.serve(), queue.Queue()
    serve = server.process_request
    server.process_request = lambda end, address: (accepted.put(end.dup()), serve(end, address))
    with workload(box) as inside, watching(box) as watcher:
        connection = inside.tunnel()
        for _ in range(earlier_requests):
            assert connection.request().status == 200
        connection.send_head("/asked")
        question = watcher.question()
        with accepted.get(timeout=TIMEOUT) as servers_end:
            if closes:
                servers_end.shutdown(socket.SHUT_RDWR)
        watcher.answer(question, "once")
        assert connection.receive().body == b"hello"
    assert (len(server.seen), server.connection_count) == (1 + earlier_requests, 1 + closes)


def test_a_servers_surplus_bytes_never_answer_the_next_request(box, network):
    network.serve(lambda exchange: exchange.wfile.write(
        b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\na"
        b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nb"
    ))
    with workload(box) as inside:
        connection = inside.tunnel()
        assert [connection.request().body for _ in range(2)] == [b"a", b"a"]


@both_kinds_of_host
def test_each_event_is_passed_on_as_it_arrives(box, network, host):
    received, hung_up = threading.Semaphore(0), threading.Event()

    def handler(exchange):
        exchange.send_head(headers={**CHUNKED, "Content-Type": "text/event-stream"})
        for number in range(3):
            assert received.acquire(timeout=TIMEOUT)
            exchange.send_chunk(b"data: %d\n\n" % number)
        exchange.rfile.read()
        hung_up.set()
    network.serve(handler)
    with workload(box) as inside:
        connection = inside.tunnel(host)
        connection.send_head()
        reply = connection.receive_head()
        for number in range(3):
            received.release()
            assert reply.read(9) == b"data: %d\n\n" % number
        connection.close()
        assert hung_up.wait(TIMEOUT)


@both_kinds_of_host
@pytest.mark.parametrize("framing", [CHUNKED, {"Content-Length": MIB}], ids=["chunked", "length"])
def test_a_reply_that_is_cut_short_arrives_cut_short(box, network, host, framing):
    def handler(exchange):
        exchange.send_head(headers=framing)
        exchange.send_chunk(bytes(100_000))
        exchange.close_connection = True
    network.serve(handler)
    with workload(box) as inside, pytest.raises(http.client.IncompleteRead):
        inside.tunnel(host).request()


@pytest.mark.parametrize("version", ["1.1", "1.0"])
@pytest.mark.parametrize("is_whole", [False, True], ids=["cut", "whole"])
def test_a_reply_without_a_length_is_whole_only_after_close_notify(box, network, version, is_whole):
    has_begun = threading.Event()

    def handler(exchange):
        exchange.send_head()
        exchange.wfile.write(b"first\n")
        has_begun.wait(TIMEOUT)
        exchange.close_connection = True
        if is_whole:
            exchange.connection.unwrap()
    network.serve(handler)
    with workload(box) as inside:
        connection = inside.tunnel()
        connection.stream.suppress_ragged_eofs = False
        connection.send(f"GET / HTTP/{version}\r\nHost: api.test\r\n\r\n")
        reply = connection.receive_head()
        assert reply.read(6) == b"first\n"
        has_begun.set()
        if is_whole:
            assert reply.read() == b""
        else:
            with pytest.raises((http.client.IncompleteRead, OSError)):
                reply.read()


def test_trailers_are_relayed_in_a_reply_and_refused_in_a_request(box, network):
    body = b"2\r\nhi\r\n0\r\nSum: 1\r\nStatus: ok\r\n\r\n"

    def handler(exchange):
        exchange.send_head(headers=CHUNKED)
        exchange.wfile.write(body)
    server = network.serve(handler)
    with workload(box) as inside:
        connection = inside.tunnel()
        for _ in range(2):
            connection.send_head()
            connection.receive_head()
            assert connection.input.read(len(body)) == body
        connection.send_head(method="POST", headers=CHUNKED)
        connection.send(body)
        reply = connection.receive()
    assert reply.status == 403 and b"cannot have trailers" in reply.body
    assert [seen.method for seen in server.seen] == ["GET", "GET"]


def test_a_chunked_body_is_measured_before_it_is_decided(box, network):
    box.policy += """forbid(principal, action == Box::Action::"http:request", resource)
        when { context.input.body_bytes > 300000 };"""
    server, part = network.serve(), bytes(range(250)) * 40
    with workload(box) as inside:
        for extra, status in [(b"", 200), (b"1\r\nx\r\n", 403)]:
            connection = inside.tunnel()
            connection.send_head(method="POST", headers=CHUNKED)
            connection.send(30 * (b"2710;a=b\r\n" + part + b"\r\n") + extra + b"0\r\n\r\n")
            assert connection.receive().status == status
        assert inside.tunnel().request(method="POST", body=bytes(8 * MIB)).status == 403
    assert [seen.body for seen in server.seen] == [30 * part]


@pytest.mark.parametrize("framing, body", [({"Content-Length": 2}, "hi"),
                                           (CHUNKED, "2\r\nhi\r\n0\r\n\r\n")],
                         ids=["length", "chunked"])
def test_expect_continue_is_answered(box, network, framing, body):
    server = network.serve()
    with workload(box) as inside:
        connection = inside.tunnel()
        connection.send_head(method="PUT", headers={**framing, "Expect": "100-continue"})
        assert connection.input.read(25) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.send(body)
        assert connection.receive().status == 200
    assert (server.seen[0].body, server.seen[0].headers["Expect"]) == (b"hi", None)


def test_a_server_may_answer_while_the_request_is_still_being_sent(box, network):
    def echo(exchange):
        exchange.send_head(headers={"Content-Length": 10})
        for _ in range(10):
            exchange.wfile.write(exchange.rfile.read(1))
    network.serve(echo)
    network.serve(lambda exchange: exchange.answer(status=413, headers={"Connection": "close"}),
                  port=444)
    with workload(box) as inside:
        connection = inside.tunnel("other.test")
        connection.send_head(method="PUT", headers={"Content-Length": 10})
        reply = connection.receive_head()
        for digit in range(10):
            connection.send(str(digit))
            assert reply.read(1) == b"%d" % digit
        refused = inside.tunnel("other.test", 444)
        refused.send_head(method="PUT", headers={"Content-Length": 1 << 40})
        assert refused.receive().status == 413 and refused.is_closed()


@pytest.mark.parametrize("host, is_chunked", [("other.test", False), ("api.test", True)],
                         ids=["streamed", "spooled-and-scrubbed"])
def test_a_gibibyte_each_way_takes_little_memory(box, network, host, is_chunked):
    mebibytes = 32 if is_sanitized() else 1024
    block = bytes(range(256)) * (MIB // 256)

    def handler(exchange):
        is_intact = all(exchange.rfile.read(MIB) == block for _ in range(mebibytes))
        exchange.send_head(200 if is_intact else 500, {"Content-Length": mebibytes * MIB})
        for _ in range(mebibytes):
            exchange.wfile.write(block)
    network.serve(handler)
    with workload(box) as inside:
        connection = inside.tunnel(host)
        connection.send_head(method="PUT",
                             headers=CHUNKED if is_chunked else {"Content-Length": mebibytes * MIB})
        piece = b"100000\r\n" + block + b"\r\n" if is_chunked else block
        for _ in range(mebibytes):
            connection.send(piece)
        connection.send("0\r\n\r\n" if is_chunked else "")
        reply = connection.receive_head()
        assert reply.status == 200 and all(reply.read(MIB) == block for _ in range(mebibytes))
        assert reply.read() == b""
        status = Path(f"/proc/{inside.gateway_pid()}/status").read_text()
    assert is_sanitized() or int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 32 * 1024


def test_500_concurrent_streams_all_complete(box, network, many_files):
    all_have_begun = threading.Event()

    def handler(exchange):
        exchange.send_head(headers=CHUNKED)
        exchange.send_chunk(b"begun ")
        assert all_have_begun.wait(2 * TIMEOUT)
        exchange.send_chunk(exchange.path.encode())
        exchange.send_chunk(b"")
    network.serve(handler)
    with workload(box) as inside:
        connections = [inside.tunnel() for _ in range(500)]
        for number, connection in enumerate(connections):
            connection.send_head(f"/{number}")
        replies = [connection.receive_head() for connection in connections]
        assert {reply.read(6) for reply in replies} == {b"begun "}
        all_have_begun.set()
        assert [reply.read() for reply in replies] == [b"/%d" % number for number in range(500)]


def test_connections_past_the_limit_are_turned_away_at_once(box, network, many_files):
    network.serve(port=80, tls=False)
    with workload(box) as inside:
        idle = [inside.connect() for _ in range(1024)]
        assert inside.connect().receive().status == 503
        assert idle[-1].request("http://other.test/").status == 200
        idle[0].close()
        wait_until(lambda: len(list(Path(f"/proc/{inside.gateway_pid()}/task").iterdir())) <= 1024)
        assert inside.connect().request("http://other.test/").status == 200
