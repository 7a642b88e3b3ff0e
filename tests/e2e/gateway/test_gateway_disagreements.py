"""Servers that read a request in their own way, or give back what only the gateway should hold."""

import base64
import threading
from urllib.parse import quote

import pytest

from support.harness import wait_until
from support.network import SECRET, TIMEOUT, workload
from support.nginx import nginx
from support.rules import forbid

TOKEN = "made/up+session+token=="

pytestmark = pytest.mark.usefixtures("online")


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


@pytest.fixture
def site(box, network):
    with nginx(network, box.root / "site") as folder:
        for name in ["admin/x", "public/x", "@scope/name", "jobs/1:cancel"]:
            (folder / name).parent.mkdir()
            (folder / name).write_text(name)
        yield folder


def test_a_permit_on_a_prefix_holds_against_nginx(box, site):
    box.policy = """permit(principal, action == Box::Action::"net:connect", resource);
        permit(principal, action == Box::Action::"http:request", resource)
        when { context.input.path like "/public/*" || context.input.path like "/@scope*" };"""
    hidden = ["..%2Fadmin/x", "%2e%2e%2fadmin/x", "%2e%2e%5Cadmin", "..\\admin", "..;/admin",
              "..;a=b/admin", "a%2F..%2F../admin/x", "a%2f..", "a;b%2F..%2F..%2Fadmin/x", ".%2Fx"]
    with workload(box) as inside:
        for rest in hidden:
            reply = inside.tunnel().request("/public/" + rest)
            assert reply.is_refusal and b"hides a `.` or `..` segment" in reply.body, rest
        for rest in ["main...topic", "a..%2F..b", "x;..", ".well-known%2F...", "%252E%252E%2F"]:
            assert inside.tunnel().request("/public/" + rest).status == 404, rest
        assert inside.tunnel().request("/public/a/../x").body == b"public/x"
        assert inside.tunnel().request("/@scope%2Fname").body == b"@scope/name"
    # nginx logs a request after it has answered.
    wait_until(lambda: "GET /@scope%2Fname " in (site / "access.log").read_text())
    assert sum(record["verdict"] == "deny" for record in box.decisions()) == len(hidden)


def test_a_forbid_on_a_path_holds_against_nginx(box, site):
    box.policy += forbid("http:request", """context.input.path like "/admin/*" ||
                                            context.input.path like "*:cancel\"""")
    with workload(box) as inside:
        for path in ["/admin/x", "//admin/x", "/admin%2Fx", "/%2fadmin//x", "/admin\\x",
                     "/admin;a=b/x", "/jobs/1%3Acancel"]:
            assert inside.tunnel().request(path).is_refusal, path
        assert inside.connect().request("http://api.test//admin/x").is_refusal
        assert inside.connect().request("http://api.test//public/x").body == b"public/x"
        for path in ["/public/x", "//public/x", "/public%2Fx", "/%2fpublic//x"]:
            assert inside.tunnel().request(path).body == b"public/x", path
    log = (site / "access.log").read_text()
    assert "GET //public/x " in log and "admin" not in log


def test_no_spelling_of_a_path_slips_past_a_rule_on_the_past(box, site):
    box.policy += """@id("seen") forbid(action == Box::Action::"http:request")
        when { context.input.method == "HEAD" } when temporal { formerly within 1h
            Box::Action::"http:request"::request{ input.path: "/admin/x" } };"""
    with workload(box) as inside:
        for path in ["//admin/x", "/admin%2Fx", "/admin;a=b/x"]:
            assert b"[policy: seen]" in inside.tunnel().request(path).body, path
        assert inside.tunnel().request("//public/x", "HEAD").status == 200
        assert inside.tunnel().request("/admin/x").status == 200
        assert inside.tunnel().request("/public/x", "HEAD").is_refusal


@pytest.mark.parametrize("exception", [
    'unless { context.input.path like "/admin/*" }', 'when { context.input.path != "/admin/x" }',
    'when { !(context.input.method == "GET" && ["/admin/x"].contains(context.input.path)) }'])
def test_what_a_permit_leaves_out_holds_against_nginx(box, site, exception):
    box.policy = f"""permit(principal, action == Box::Action::"net:connect", resource);
        permit(principal, action == Box::Action::"http:request", resource)
        when {{ context.input.path like "*x" || !(context.input.path != "/@scope%2Fname") }}
        {exception};"""
    with workload(box) as inside:
        for path in ["/admin/x", "//admin/x", "/admin%2Fx", "/admin;a=b/x"]:
            assert inside.tunnel().request(path).is_refusal, path
        for path in ["/public/x", "//public/x", "/public%2Fx", "/@scope%2Fname"]:
            assert inside.tunnel().request(path).status == 200, path


@pytest.mark.parametrize("head, status", [
    ("X-A : b\r\nContent-Length\t: 5", 200),
    ("X-A: b\r\nContent-Length: 5\r\nContent-Length: 5", 200),
    ("X-A: b\r\nContent-Length: 5, 5", 200),
    ("Content-Length: 5\r\nContent-Length: 4", 502),
    ("Content-Length: 5\r\nTransfer-Encoding : chunked", 502)])
def test_a_careless_reply_is_tidied_unless_it_is_ambiguous(box, network, head, status):
    network.serve(lambda exchange: exchange.wfile.write(
        f"HTTP/1.1 200 OK\r\n{head}\r\n\r\nhello".encode()))
    with workload(box) as inside:
        reply = inside.tunnel().request()
    assert reply.status == status
    if status == 200:
        assert (reply.body, reply.headers.items()) == (
            b"hello", [("X-A", "b"), ("Content-Length", "5")])


def test_a_dot_segment_never_turns_into_another_object_of_s3(box, network):
    host = "my.bucket.s3.eu-west-1.amazonaws.com"
    add_route(box, host, ref="aws://work")
    (box.home / ".aws").mkdir()
    (box.home / ".aws" / "credentials").write_text(
        "[work]\naws_access_key_id=ID\naws_secret_access_key=key\n")
    server = network.serve()
    with workload(box) as inside:
        for path in ["/tmp/../prod.db", "/./prod.db", "/tmp/%2E%2E/prod.db", "/tmp/."]:
            assert inside.tunnel(host).request(path, "DELETE").is_refusal, path
        assert inside.tunnel(host).request("/tmp//..prod.db", "DELETE").status == 200
    assert [seen.target for seen in server.seen] == ["/tmp//..prod.db"]


@pytest.mark.parametrize("key, is_a_word", [
    ("EMPTY", True), ("sk-1234", True), ("not-needed", True), ("Placeholder", True),
    ("hunter2hunter2", False), ("correct-horse-battery", False),
    ("qwhzkvmxplrtbnds", False), ("xKqPzLmNvBtR", False)])
def test_a_stand_in_for_a_key_is_left_in_the_models_answer(box, network, key, is_a_word):
    add_route(box, "api.test", ref="env://KEY", inject="always")
    box.environment["KEY"] = key
    network.serve(lambda exchange: exchange.answer(f"return {key};".encode(),
                                                   int(exchange.path[1:])))
    with workload(box) as inside:
        answer, error = (inside.tunnel().request(path).body.decode() for path in ["/200", "/401"])
    assert error == "return [REDACTED];"
    assert answer == (f"return {key};" if is_a_word else error)
    assert ("$KEY looks like a stand-in for a key" in inside.stderr) == is_a_word
