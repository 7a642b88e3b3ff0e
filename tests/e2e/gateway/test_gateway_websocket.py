"""WebSockets: the handshake is decided and gets the credential, and then bytes pass unread."""

import base64
import hashlib

import pytest

from support.harness import PERMIT_ALL
from support.mcp_support import controls
from support.network import PERMIT_NETWORK, SECRET, workload
from support.rules import forbid, permit

# The example of RFC 6455, section 1.3.
HANDSHAKE = {"Connection": "keep-alive, Upgrade", "Upgrade": "WebSocket",
             "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==", "Sec-WebSocket-Version": "13"}
ACCEPT = "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="


@pytest.fixture(autouse=True)
def permitted(box, network):
    network.attach(box)
    box.policy = permit("net:connect") + permit("websocket:connect")


def accept_and_echo(exchange):
    if exchange.path == "/declined":
        return exchange.answer(b"no", 401)
    key = exchange.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    proof = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
    exchange.wfile.write(
        "HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        f"X-Echo: {exchange.headers['Authorization']}\r\n"
        f"Sec-WebSocket-Accept: {'x' if exchange.path == '/wrong' else proof}\r\n\r\n"
        "first".encode())
    exchange.close_connection = True
    while data := exchange.rfile.read1(65536):
        exchange.wfile.write(data)


def test_the_handshake_gets_the_credential_and_then_bytes_pass(box, network):
    box.environment["KEY"] = SECRET
    box.config["egress"] = {"api": {"destinations": ["api.test"], "secret": {"ref": "env://KEY"}}}
    server = network.serve(accept_and_echo)
    with workload(box) as inside:
        connection = inside.tunnel()
        reply = connection.request(
            "/chat", headers={**HANDSHAKE, "Authorization": f"Bearer {inside.environment['KEY']}"})
        assert (reply.status, dict(reply.headers)) == (101, {
            "Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Accept": ACCEPT,
            "X-Echo": "Bearer [REDACTED]"})
        assert connection.input.read(5) == b"first"
        for message in [b"\x81\x00", bytes(range(256)) * 100]:
            connection.send(message)
            assert connection.input.read(len(message)) == message
    assert server.seen[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert [(record["action"], record["resource"]) for record in box.decisions()] == [
        ("net:connect", "api.test:443"), ("websocket:connect", "api.test:443/chat")]
    [closed] = controls(box, "stream_closed")
    assert (int(closed["sent"]), int(closed["received"])) == (25602, 25607)


def test_rules_on_requests_and_on_websockets_never_cover_each_other(box, network):
    box.policy += forbid("websocket:connect", 'context.input.path like "/admin/*"')
    server = network.serve(accept_and_echo)
    with workload(box) as inside:
        assert inside.tunnel().request("/chat").status == 403
        for path in ["/admin/x", "//admin%2Fx"]:
            denied = inside.tunnel().request(path, headers=HANDSHAKE)
            assert denied.status == 403 and denied.body.startswith(b"websocket:connect gate: ")
    # An agent falls back to plain requests at once on 426.
    box.policy = PERMIT_NETWORK
    with workload(box) as inside:
        unknown = inside.tunnel().request(headers=HANDSHAKE)
    assert unknown.status == 426 and b"[default-deny]" in unknown.body and not server.seen


def test_a_bad_handshake_loses_only_itself(box, network):
    box.config["mcp"] = {"remote": {"type": "http", "destinations": ["mcp.test"]}}
    server = network.serve(accept_and_echo)
    network.serve(accept_and_echo, port=80, tls=False)
    with workload(box) as inside:
        for change in [{"Sec-WebSocket-Key": "short=="}, {"Sec-WebSocket-Version": "8"},
                       {"Connection": "close"}, {"Content-Length": "1"},
                       {"Connection": "Upgrade, Sec-WebSocket-Key"}]:
            assert inside.tunnel().request(headers={**HANDSHAKE, **change}).status == 400, change
        assert inside.tunnel().request("/", "POST", HANDSHAKE).status == 400
        assert inside.tunnel("mcp.test").request(headers=HANDSHAKE).is_refusal
        assert inside.connect().request("http://api.test/", headers=HANDSHAKE).is_refusal
        assert not server.seen
        assert inside.tunnel().request("/wrong", headers=HANDSHAKE).status == 502
        connection = inside.tunnel()
        assert connection.request("/declined", headers=HANDSHAKE).body == b"no"
        assert connection.request("/now-a-plain-request").is_refusal
        assert inside.tunnel().request(headers=HANDSHAKE).status == 101


def test_a_handshake_fetches_no_page_from_a_server_that_ignores_it(box, network):
    network.serve()
    with workload(box) as inside:
        reply = inside.tunnel().request(headers=HANDSHAKE)
    assert reply.status == 502 and b"as a plain request" in reply.body
    box.policy = PERMIT_NETWORK
    with workload(box) as inside:
        assert inside.tunnel().request().body == b"hello"


@pytest.mark.parametrize("is_named", [False, True])
def test_a_permit_for_every_action_opens_no_way_round_a_forbid_on_requests(box, network, is_named):
    box.policy = PERMIT_ALL + forbid("http:request", 'context.input.path like "/admin/*"')
    box.policy += permit("websocket:connect") if is_named else ""
    server = network.serve(accept_and_echo)
    with workload(box) as inside:
        statuses = [inside.tunnel().request(path, headers=HANDSHAKE).status
                    for path in ["/chat", "/admin/x", "//admin/x"]]
    assert statuses == ([101, 101, 101] if is_named else [101, 426, 426])
    assert len(server.seen) == statuses.count(101)


@pytest.mark.parametrize("rule", ["after", "<default-deny>"])
@pytest.mark.parametrize("action, other", [("websocket:connect", "net:connect"),
                                           ("net:connect", "websocket:connect")])
def test_a_new_forbid_or_a_lapsed_permit_closes_a_websocket(box, network, action, other, rule):
    scope = f'(principal, action == Box::Action::"{action}", resource)'
    event = 'temporal { formerly within 1h Box::Action::"http:request"::request{} };'
    box.policy = permit(other) + (f'permit{scope}; @id("after") forbid{scope} when {event}'
                                  if rule == "after" else f"permit{scope} unless {event}")
    network.serve(accept_and_echo)
    with workload(box) as inside:
        connection = inside.tunnel()
        connection.request(headers=HANDSHAKE)
        connection.send("one")
        assert connection.input.read(8) == b"firstone"
        inside.tunnel().request()
        with pytest.raises(OSError):
            connection.send("two")
            connection.stream.suppress_ragged_eofs = False
            connection.input.read(3)
    assert (action, rule) in [(record["action"], record["rule"]) for record in box.decisions()
                              if record["verdict"] == "deny"]
