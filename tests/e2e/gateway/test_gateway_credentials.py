"""env:// secrets: the server gets them, and the box never does."""

import base64
import gzip
import re
import threading
from urllib.parse import quote

import pytest

from support.harness import PERMIT_ALL
from support.live_box import descendants, memory_holds
from support.network import PERMIT_NETWORK, TIMEOUT, workload

SECRET = "made/up+secret=0123456789"
BLOCKED = (403, True, b"blocked by egress control")


def outcome(reply):
    return reply.status, reply.is_refusal, reply.body


def basic(text):
    return "Basic " + base64.b64encode(text.encode()).decode()


def add_route(box, destinations=("api.test",), **secret):
    box.config["egress"] = {
        "api": {"destinations": destinations, "secret": {"ref": "env://KEY", **secret}}}


@pytest.fixture(autouse=True)
def permitted(box, network):
    network.attach(box)
    box.policy = PERMIT_NETWORK
    box.environment["KEY"] = SECRET


@pytest.mark.parametrize("secret, header, prefix", [
    ({}, "authorization", "Bearer "),
    ({"header": "X-Api-Key", "phantom_prefix": "sk-ant-"}, "x-api-key", ""),
    ({"prefix": "{token} "}, "Authorization", "{token} ")])
def test_the_placeholder_is_swapped_only_where_it_belongs(box, network, secret, header, prefix):
    add_route(box, **secret)
    server = network.serve()
    with workload(box) as inside:
        placeholder = inside.environment["KEY"]
        for wrong in [{}, {header: prefix + placeholder + "0"}, {"X-Other": prefix + placeholder},
                      {header: prefix + placeholder, "Connection": header}]:
            assert outcome(inside.tunnel().request(headers=wrong)) == BLOCKED
        for host in ["api.test", "other.test"]:
            inside.tunnel(host).request(headers={
                header: prefix + placeholder, "X-Other": placeholder, "Accept-Encoding": "gzip"})
    assert re.fullmatch(secret.get("phantom_prefix", "strands_box_") + "[0-9a-f]{64}", placeholder)
    assert [[seen.headers[name] for name in (header, "X-Other", "Accept-Encoding")]
            for seen in server.seen] == [[prefix + SECRET, placeholder, "identity"],
                                         [prefix + placeholder, placeholder, "gzip"]]
    assert [record["rule"] for record in box.decisions()].count("enforcement:egress") == 4


def test_always_replaces_whatever_was_there(box, network):
    add_route(box, inject="always")
    server = network.serve()
    with workload(box) as inside:
        inside.tunnel().request()
        inside.tunnel().request(headers={"Authorization": "a", "authorization": "b"})
    assert [seen.headers.get_all("Authorization")
            for seen in server.seen] == 2 * [[f"Bearer {SECRET}"]]


def test_basic_authentication(box, network):
    add_route(box, placement="basic_auth")
    box.environment["KEY"] = f"me:{SECRET}"
    server = network.serve(lambda exchange: exchange.answer(
        f"{exchange.headers['Authorization']} me:{SECRET} {SECRET} me".encode()))
    with workload(box) as inside:
        placeholder = inside.environment["KEY"]
        assert outcome(
            inside.tunnel().request(headers={"Authorization": basic(f"{placeholder}:")})) == BLOCKED
        for user in ["", "a", "ab"]:
            reply = inside.tunnel().request(
                headers={"Authorization": basic(f"{user}:{placeholder}")})
            assert reply.body == b"Basic [REDACTED] [REDACTED] [REDACTED] me"
    assert server.seen[0].headers["Authorization"] == basic(f"me:{SECRET}")


def test_a_query_parameter(box, network):
    add_route(box, placement="query_param", param="key")
    server = network.serve(
        lambda exchange: exchange.answer(status=302, headers={"Location": exchange.path}))
    with workload(box) as inside:
        placeholder = inside.environment["KEY"]
        assert outcome(inside.tunnel().request(f"/?key=wrong&monkey={placeholder}")) == BLOCKED
        reply = inside.tunnel().request(f"/?a=%2f&key={placeholder}&b&%6bey=second")
    assert [seen.target for seen in server.seen] == [f"/?a=%2f&b&key={quote(SECRET, safe='')}"]
    assert (reply.status, reply.headers["Location"]) == (302, "/?a=%2f&b&key=[REDACTED]")


def test_each_kind_of_destination_pattern(box, network):
    add_route(box, ["*.api.test", "other.test:444", "api.test/v1/chat", "localhost/*.git"],
              inject="always")
    servers = {443: network.serve(), 444: network.serve(port=444)}
    cases = [("sub.api.test", 443, "/", True), ("sub.api.test", 444, "/", False),
             ("api.test", 443, "/", False), ("other.test", 444, "/", True),
             ("other.test", 443, "/", False), ("api.test", 443, "/v1/%63hat/x", True),
             ("api.test", 443, "/v1/chatbot", False), ("api.test", 443, "/v1/chat/../admin", False),
             ("localhost", 443, "/a/b.git?c", True), ("localhost", 443, "/a?b.git", False)]
    with workload(box) as inside:
        for host, port, path, is_attached in cases:
            assert inside.tunnel(host, port).request(path).status == 200
            assert ("Authorization"
                    in servers[port].seen[-1].headers) == is_attached, (host, port, path)


def test_a_secret_never_travels_in_clear_or_to_an_unverified_server(box, network):
    add_route(box, ["api.test", "misnamed.test"], inject="always")
    plain, secure = network.serve(port=80, tls=False), network.serve()
    with workload(box) as inside:
        for reply in [
                inside.connect().request("http://api.test/"),
                inside.tunnel(port=80, tls=False).request()]:
            assert outcome(reply) == (403, True, b"credential not permitted on a plaintext request")
        assert inside.tunnel("misnamed.test").request().status == 502
    assert not plain.seen and not secure.seen


def test_replies_are_scrubbed(box, network):
    def handler(exchange):
        body = (b"." * int(exchange.path[1:]) + SECRET.encode()) * 50
        exchange.wfile.write(f"HTTP/1.1 401 Bad {SECRET}\r\nX-Echo: <{SECRET}>\r\n"
                             f"Content-Length: {len(body)}\r\n\r\n".encode() + body)
    add_route(box, inject="always")
    network.serve(handler)
    with workload(box) as inside:
        connection = inside.tunnel()
        for gap, length in [(1, "550"), (16370, None)]:
            reply = connection.request(f"/{gap}")
            assert (reply.reason, reply.headers["X-Echo"]) == ("Bad [REDACTED]", "<[REDACTED]>")
            assert reply.body == (b"." * gap + b"[REDACTED]") * 50
            assert reply.headers["Content-Length"] == length


def test_a_secret_that_is_split_across_reads_is_scrubbed(box, network):
    received = threading.Semaphore(0)

    def handler(exchange):
        exchange.send_head(headers={"Transfer-Encoding": "chunked"})
        for cut in range(1, len(SECRET)):
            exchange.send_chunk(f"<{SECRET[:cut]}".encode())
            assert received.acquire(timeout=TIMEOUT)
            exchange.send_chunk(f"{SECRET[cut:]}>".encode())
        exchange.send_chunk(SECRET[:4].encode())
        exchange.wfile.write(f"0\r\nX-Echo: {SECRET}\r\n\r\n".encode())
    add_route(box, inject="always")
    network.serve(handler)
    with workload(box) as inside:
        connection = inside.tunnel()
        connection.send_head(headers={"Connection": "close"})
        reply = connection.receive_head()
        for _ in range(1, len(SECRET)):
            assert reply.read(1) == b"<"
            received.release()
            assert reply.read(11) == b"[REDACTED]>"
        assert connection.input.read().endswith(b"made\r\n0\r\nX-Echo: [REDACTED]\r\n\r\n")


def test_a_compressed_reply_is_refused_on_a_route_only(box, network):
    packed = gzip.compress(SECRET.encode())
    add_route(box, inject="always")
    network.serve(lambda exchange: exchange.answer(
        b"" if exchange.path == "/empty" else packed, headers={
            "Content-Encoding": "identity, gzip", "Connection": "Content-Encoding"}))
    with workload(box) as inside:
        assert outcome(inside.tunnel().request()) == (403, True,
                                                      b"response blocked by egress control")
        assert inside.tunnel().request("/empty").status == 200
        assert inside.tunnel("other.test").request().body == packed


def test_the_secret_is_nowhere_in_the_box(box, network):
    box.policy = PERMIT_ALL
    add_route(box)
    server = network.serve(
        lambda exchange: exchange.answer(exchange.headers["Authorization"].encode()))
    look_around = "cat /proc/[0-9]*/{environ,cmdline}; grep -rs . /tmp ~ $SSL_CERT_FILE; env"
    result = box.run(f"""echo "$KEY"; bash -c 'echo "$KEY"; {look_around}
        curl -sv -H "Authorization: Bearer $KEY" https://api.test/'""")
    assert server.seen[0].headers["Authorization"] == f"Bearer {SECRET}"
    in_agent, in_shell = result.stdout.splitlines()[:2]
    assert in_agent == in_shell and result.stdout.endswith("Bearer [REDACTED]")
    assert SECRET not in result.stdout + result.stderr
    files = [path for path in box.root.rglob("*") if path.is_file()]
    assert any(path.name == "records.jsonl" for path in files)
    assert not [path for path in files if SECRET.encode() in path.read_bytes()]


def test_only_the_gateway_keeps_the_secret_in_memory(box):
    add_route(box)
    box.environment["NO_SECRET"] = "an ordinary value"
    with workload(box) as inside:
        others = {inside.process.pid, *descendants(inside.process.pid)} - {inside.gateway_pid()}
        try:
            assert memory_holds(inside.process.pid, "an ordinary value")
            assert not [pid for pid in others if memory_holds(pid, SECRET)]
        except PermissionError:
            pytest.skip("only root may read the supervisor's memory")


@pytest.mark.parametrize("length", [40, 3000])
def test_the_supervisor_keeps_no_part_of_a_collectors_secret(box, length):
    box.environment.update(KEY=(SECRET * 200)[:length], NO_SECRET="an ordinary value")
    box.config["telemetry"] = {"remote": {"kind": "otlp", "destination": "127.0.0.1:4318",
                                          "secret": {"ref": "env://KEY"}}}
    with workload(box) as inside:
        try:
            assert memory_holds(inside.process.pid, "an ordinary value")
            assert not memory_holds(inside.process.pid, SECRET)
        except PermissionError:
            pytest.skip("only root may read the supervisor's memory")


@pytest.mark.parametrize("value, flaw", [
    (None, "is not set"), (" \t", "is empty or only whitespace"),
    ("hidden\r", "holds a control character"), ("hidden\udcff", "is not UTF-8")])
def test_an_unusable_secret_stops_the_run(box, value, flaw):
    add_route(box)
    del box.environment["KEY"]
    box.environment.update({} if value is None else {"KEY": value})
    result = box.run("echo started")
    assert result.returncode != 0 and not result.stdout
    assert f"the variable KEY {flaw}" in result.stderr and "hidden" not in result.stderr


@pytest.mark.parametrize("values", [("EMPTY", SECRET), (SECRET, "EMPTY")])
def test_a_stand_in_for_one_key_does_not_change_how_the_other_is_scrubbed(box, network, values):
    box.environment["KEY"], box.environment["OTHER"] = values
    add_route(box, inject="always")
    box.config["egress"]["api"]["second_secret"] = {
        "ref": "env://OTHER", "header": "X-Other", "inject": "always"}
    network.serve(lambda exchange: exchange.answer(f"EMPTY {SECRET}".encode(),
                                                   int(exchange.path[1:])))
    with workload(box) as inside:
        assert inside.tunnel().request("/200").body == b"EMPTY [REDACTED]"
        assert inside.tunnel().request("/400").body == b"[REDACTED] [REDACTED]"


@pytest.mark.parametrize("values", [("key-id-1", "key-id-1.more"), ("more.key-id-1", "key-id-1")])
def test_a_secret_that_holds_the_other_is_scrubbed_whole(box, network, values):
    box.environment["KEY"], box.environment["OTHER"] = values
    add_route(box, inject="always")
    box.config["egress"]["api"]["second_secret"] = {
        "ref": "env://OTHER", "header": "X-Other", "inject": "always"}
    network.serve(lambda exchange: exchange.answer(" and ".join(values).encode()))
    with workload(box) as inside:
        assert inside.tunnel().request().body == b"[REDACTED] and [REDACTED]"
