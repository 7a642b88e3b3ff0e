"""Servers that read a request in their own way, or give back what only the gateway should hold."""

import base64
import re
import threading
from urllib.parse import quote

import pytest

from support.harness import REPOSITORY
from support.network import PERMIT_NETWORK, TIMEOUT, workload

SECRET = "made-up-secret-0123456789"
TOKEN = "made/up+session+token=="


@pytest.fixture(autouse=True)
def permitted(box, network):
    network.attach(box)
    box.policy = PERMIT_NETWORK


def add_route(box, host, **secret):
    box.config["egress"] = {"route": {"destinations": [host], "secret": secret}}


@pytest.mark.parametrize("method", ["GET", "HEAD", "DELETE"])
def test_a_body_that_the_server_ignores_is_never_its_next_request(box, network, method):
    ended = threading.Event()

    def ignore_the_body(exchange):
        exchange.answer()
        if exchange.close_connection or exchange.path == "/undecided":
            ended.set()
    server = network.serve(ignore_the_body)
    with workload(box) as inside:
        connection = inside.tunnel()
        assert connection.request("/empty", method, body=b"").status == 200
        reply = connection.request("/decided", method, body=b"PUT /undecided HTTP/1.1\r\n\r\n")
        assert reply.status == 200 and ended.wait(TIMEOUT)
        assert connection.request("/next").status == 200
    assert [seen.target for seen in server.seen] == ["/empty", "/decided", "/next"]
    assert server.connection_count == 2


def test_where_a_paused_reply_is_cut_does_not_confirm_a_guess(box, network):
    may_end = threading.Event()

    def pause_after_the_guess(exchange):
        exchange.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
                             b"5\r\n<%s\r\n" % exchange.path[1:].encode())
        may_end.wait(TIMEOUT)
    add_route(box, "api.test", ref="env://KEY", inject="always")
    box.environment["KEY"] = SECRET
    network.serve(pause_after_the_guess)
    with workload(box) as inside:
        arrived = []
        for guess in ["made", "mada"]:
            connection = inside.tunnel()
            connection.send_head("/" + guess)
            arrived.append(connection.receive_head().read1())
        may_end.set()
    assert arrived == [b"<", b"<"]


def quoting(header):
    def handler(exchange):
        value = exchange.headers[header]
        exchange.answer(f"{value} {quote(value, safe='')}".encode(), int(exchange.path[-3:]))
    return handler


def test_an_error_does_not_give_back_the_session_token(box, network):
    host = "s3.eu-west-1.amazonaws.com"
    add_route(box, host, ref="aws://work")
    (box.home / ".aws").mkdir()
    (box.home / ".aws" / "credentials").write_text(
        f"[work]\naws_access_key_id=ID\naws_secret_access_key=key\naws_session_token={TOKEN}\n")
    network.serve(quoting("X-Amz-Security-Token"))
    with workload(box) as inside:
        for method, path in [("GET", "/403"), ("TRACE", "/200")]:
            assert inside.tunnel(host).request(path, method).body == b"[REDACTED] [REDACTED]"
        assert inside.tunnel(host).request("/200").body.startswith(TOKEN.encode())


def test_the_operators_proxy_does_not_give_back_its_password(box, network):
    box.environment["HTTP_PROXY"] = "http://me:made-up-pass%3F%3F%3F@proxy.test:3128"
    proxy = network.serve(quoting("Proxy-Authorization"), port=3128, tls=False)
    with workload(box) as inside:
        for method, path in [("GET", "/503"), ("TRACE", "/200")]:
            reply = inside.connect().request(f"http://behind.test{path}", method)
            assert reply.body == b"Basic [REDACTED] Basic%20[REDACTED]"
    sent = base64.b64encode(b"me:made-up-pass???").decode()
    assert proxy.seen[0].headers["Proxy-Authorization"] == f"Basic {sent}"


def test_the_documented_rule_refuses_each_hidden_parent(box, network):
    [rule] = re.findall(r'```cedar\n(@id\("hidden_parents"\).*?)```',
                        (REPOSITORY / "docs" / "gateway.md").read_text(), re.DOTALL)
    box.policy += rule
    network.serve()
    hidden = ["/a/..%2fb", "/a/%2e%2e%5Cb", "/a/..\\b", "/a/..;/b", "/a/b%2F../c", "/a/b%2f.."]
    with workload(box) as inside:
        for path in [*hidden, "/a/b%2Fc", "/a/../b", "/compare/main...topic"]:
            assert inside.tunnel().request(path).is_refusal == (path in hidden), path
