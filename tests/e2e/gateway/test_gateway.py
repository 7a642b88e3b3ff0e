"""What the proxy decides, what it refuses, and how it says so."""

import os
import signal
import socket
import ssl
import subprocess
import threading
from pathlib import Path

import pytest

from support.harness import PERMIT_ALL, wait_until
from support.network import splice, workload
from support.rules import denial, forbid

pytestmark = pytest.mark.usefixtures("online")


def verdicts(box):
    return [(record["action"], record["resource"], record["cause"]) for record in box.decisions()]


def test_tls_agrees_only_on_http_1_1(box, network):
    network.serve()
    with workload(box) as inside:
        for offered, chosen in [(["h2", "http/1.1"], "http/1.1"), (["h2"], None)]:
            inside.context.set_alpn_protocols(offered)
            assert inside.tunnel().stream.selected_alpn_protocol() == chosen


def test_a_request_is_relayed_without_its_hop_by_hop_headers(box, network):
    def handler(exchange):
        exchange.read_body()
        exchange.answer(status=403, headers={"X-Strands-Box-Egress": "refused", "Keep-Alive": "1",
                                             "Connection": "x-inner", "X-Inner": 1, "X-Kept": 1})
    server = network.serve(handler)
    with workload(box) as inside:
        reply = inside.tunnel().request("/a?b=%2e/../", "PUT", body=b"body", headers={
            "z-FIRST": 1, "Connection": "X-Private, Content-Length, Host", "X-Private": 1,
            "TE": "trailers", "Proxy-Authorization": "x", "Upgrade": "h2c", "a-second": 2})
    [seen] = server.seen
    assert (seen.method, seen.target, seen.body) == ("PUT", "/a?b=%2e/../", b"body")
    assert seen.headers.items() == [("z-FIRST", "1"), ("a-second", "2"), ("Host", "api.test"),
                                    ("Content-Length", "4")]
    assert (reply.status, reply.body) == (403, b"hello")
    assert reply.headers.items() == [("Content-Length", "5"), ("X-Kept", "1")]
    assert verdicts(box) == [("net:connect", "api.test:443", "permitted"),
                             ("http:request", "api.test:443/a", "permitted")]


def test_a_download_cannot_name_another_method(box, network):
    server = network.serve()
    names = ["X-HTTP-Method-Override", "x-http-method", "X-Method-Override", "X_HTTP_Method"]
    overrides = [("/", {name: "PUT"}) for name in names]
    overrides += [("/?a=1&_method=PUT", {}), ("/?%5Fmethod=PUT", {})]
    with workload(box) as inside:
        for target, headers in overrides:
            reply = inside.tunnel().request(target, "GET", headers=headers)
            assert reply.status == 403 and b"may not override its method" in reply.body, target
        assert inside.tunnel().request("/?_method=PUT", "HEAD").status == 403
        assert not server.seen
        assert inside.tunnel().request("/?payment_method=PUT").status == 200
        assert inside.tunnel().request("/", "POST", {names[0]: "GET"}, b"a").status == 200
    assert server.seen[-1].headers[names[0]] == "GET"


@pytest.mark.parametrize("host, name", [("API.test.", "api.test"), ("127.0.0.1", "127.0.0.1")])
def test_the_certificates_pass_strict_verification(box, network, host, name):
    network.serve()
    with workload(box) as inside:
        connection = inside.tunnel(host)
        assert connection.request().status == 200
        leaf = ssl.DER_cert_to_PEM_cert(connection.stream.getpeercert(True))
        authority = inside.ca.read_text()
        for certificate, checks in [(authority, ["-check_ss_sig"]), (leaf, ["-purpose=sslserver"])]:
            subprocess.run(["openssl", "verify", "-x509_strict", "-CAfile", inside.ca, *checks],
                           input=certificate, text=True, check=True)
    assert authority.count("-----BEGIN") == 1
    assert verdicts(box)[0][1] == f"{name}:443"


def test_no_name_is_looked_up_before_it_is_permitted(box, network):
    box.policy += forbid("net:connect", 'context.input.host == "denied.test"')
    resolver, queries = network.bind(53, kind=socket.SOCK_DGRAM), []

    def answer_that_no_name_exists():
        while (received := resolver.recvfrom(512))[0]:
            query, asker = received
            queries.append(query)
            resolver.sendto(query[:2] + b"\x81\x83" + query[4:], asker)
    threading.Thread(target=answer_that_no_name_exists, daemon=True).start()

    with workload(box) as inside:
        denied = inside.connect().request("Denied.Test..:443", "CONNECT")
        assert not queries
        missing = inside.connect().request("missing.test:443", "CONNECT")
    assert (denied.status, denied.is_refusal) == (403, True)
    assert denied.body == denial("denied.test:443").encode()
    assert (denied.headers["Connection"], denied.headers["Content-Type"]) == ("close", None)
    assert (missing.status, missing.is_refusal) == (502, False)
    assert missing.body.startswith(b"DNS lookup of missing.test failed")
    assert b"missing" in queries[0]
    assert [record["rule"] for record in box.decisions()] == ["no", "enforcement:egress"]


def test_the_address_that_is_decided_is_the_one_dialled(box, network):
    box.policy += forbid("net:connect", 'context.input has ip && context.input.ip == "127.0.0.1"')
    forbidden, permitted = network.serve(), network.serve(address="127.0.0.3")
    with workload(box) as inside:
        for host in ["api.test", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "0.0.0.0"]:
            assert inside.connect().request(f"{host}:443", "CONNECT").status == 403
        assert inside.tunnel("two.test").request().status == 200
    assert (forbidden.connection_count, permitted.connection_count) == (0, 1)


def test_policy_and_server_see_the_same_canonical_path(box, network):
    box.policy += forbid("http:request", 'context.input.path == "/admin"')
    server = network.serve()
    with workload(box) as inside:
        for path in ["/x/../admin", "/x/%2e%2E/%61dmin?a", "/admin#a"]:
            reply = inside.tunnel().request(path)
            assert (reply.status, reply.is_refusal) == (403, True)
            assert reply.body == b"http:request gate: " + denial("api.test:443/admin").encode()
        head = inside.tunnel()
        assert head.request("/admin", "HEAD").status == 403 and head.is_closed()
        assert inside.tunnel().request("/x/../%%361dmin").status == 400
        for path in ["/x/../%61", "/x/a%2fb"]:
            assert inside.tunnel().request(path).status == 200
        assert inside.tunnel().request("*", "OPTIONS").status == 200
    assert [seen.target for seen in server.seen] == ["/a", "/x/a%2Fb", "*"]


def test_a_request_may_leave_out_what_its_tunnel_says(box, network):
    server = network.serve(port=8443)
    with workload(box) as inside:
        for head in ["GET / HTTP/1.0", "GET / HTTP/1.1\r\nHost: api.test"]:
            connection = inside.tunnel(port=8443)
            connection.send(head + "\r\n\r\n")
            assert connection.receive().status == 200
    assert [seen.headers["Host"] for seen in server.seen] == ["api.test:8443"] * 2


def test_a_tunnel_reaches_only_its_own_authority(box, network):
    server = network.serve()
    heads = ["GET / HTTP/1.1\r\nHost: other.test", "GET / HTTP/1.1\r\nHost: api.test:444",
             "GET / HTTP/1.1", "GET / HTTP/1.1\r\nHost: api.test\r\nHost: api.test",
             "GET https://other.test/ HTTP/1.1\r\nHost: api.test",
             "GET * HTTP/1.1\r\nHost: api.test", "GET / HTTP/1.0\r\nHost: other.test",
             "GET / HTTP/1.0\r\nHost: other.test\r\nHost: other.test"]
    with workload(box) as inside:
        for head in heads:
            connection = inside.tunnel()
            connection.send(head + "\r\n\r\n")
            reply = connection.receive()
            assert (reply.status, reply.is_refusal, reply.body) == (
                403, True, b"request authority rejected"), head
        assert not server.seen
        assert inside.tunnel().request(headers={"Host": "API.test."}).status == 200
    assert sum(record["rule"] == "enforcement:egress" for record in box.decisions()) == len(heads)


SMUGGLED = "GET /smuggled HTTP/1.1\r\nHost: api.test\r\n\r\n"
AMBIGUOUS = [
    "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "Content-Length: 0\r\nContent-Length: 45\r\n\r\n",
    "Transfer-Encoding : chunked\r\n\r\n0\r\n\r\n",
    "Transfer-Encoding: chunked, identity\r\n\r\n0\r\n\r\n",
    "A: b\nContent-Length: 45\r\n\r\n",
    "A: b\r\n Content-Length: 45\r\n\r\n",
    "Transfer-Encoding: chunked\r\n\r\n1;\nx\r\n0\r\n\r\n",
    "Transfer-Encoding: chunked\r\n\r\n1\r\nxy\r\n0\r\n\r\n",
    "A: b\r\n" * 256 + "\r\n",
    "A: " + "b" * 65536 + "\r\n\r\n",
]


def test_an_ambiguous_request_loses_only_its_own_connection(box, network):
    secure, plain = network.serve(), network.serve(port=80, tls=False)
    with workload(box) as inside:
        bystander = inside.tunnel()
        for rest in AMBIGUOUS:
            for connection, target in [(inside.tunnel(), "/"),
                                       (inside.connect(), "http://api.test")]:
                connection.send(f"POST {target} HTTP/1.1\r\nHost: api.test\r\n{rest}{SMUGGLED}")
                reply = connection.receive()
                assert (reply.status, reply.is_refusal, reply.body) == (400, False, b""), rest
                assert connection.is_closed()
        assert inside.tunnel().request("other.test:443", "CONNECT").status == 400
        assert not secure.seen and not plain.seen
        assert bystander.request().status == 200


def test_only_connect_and_http_urls_are_accepted(box, network):
    server = network.serve(port=80, tls=False)
    with workload(box) as inside:
        for method, target in [("GET", "/"), ("GET", "https://api.test/"), ("CONNECT", "api.test"),
                               ("CONNECT", "api.test\0.other.test:80"), ("CONNECT", "api.test:0"),
                               ("GET", "http://other.test@api.test/"),
                               ("GET", "http://api%2etest/")]:
            assert inside.connect().request(target, method).status == 400, target
        other_protocol = inside.tunnel(port=80, tls=False)
        other_protocol.send("SSH-2.0-client\r\n\r\n")
        assert other_protocol.receive().status == 400
    assert not server.seen


def test_plain_http_is_decided_for_each_url(box, network):
    box.policy += forbid("http:request", 'context.input.intercepted || context.input.path == "/no"')
    usual, other = network.serve(port=80, tls=False), network.serve(port=81, tls=False)
    with workload(box) as inside:
        connection = inside.connect()
        for url in ["http://API.test:80?a#b", "http://api.test/b", "http://other.test:81/c"]:
            assert connection.request(url, headers={"Host": "forged.test"}).status == 200
        assert connection.request("http://other.test:81/no").status == 403
        tunnelled = inside.tunnel(port=80, tls=False)
        assert [tunnelled.request(path).status for path in ["/d", "/no"]] == [200, 403]
    assert [(seen.headers["Host"], seen.target) for seen in usual.seen + other.seen] == [
        ("api.test", "/?a"), ("api.test", "/b"), ("api.test", "/d"), ("other.test:81", "/c")]


def test_an_upstream_failure_says_which(box, network):
    def handler(exchange):
        exchange.wfile.write({
            "/garbage":
            b"200 OK\r\n\r\n", "/silent":
            b"", "/both":
            (b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n")
        }[exchange.path])
        exchange.close_connection = True
    server = network.serve(handler)
    with workload(box) as inside:
        replies = {
            b"connection to api.test:444 failed: Connection refused":
                inside.connect().request("api.test:444", "CONNECT"),
            b"TLS with misnamed.test:443 failed: certificate not trusted: hostname mismatch":
                inside.tunnel("misnamed.test").request(),
            b"the status line is malformed": inside.tunnel().request("/garbage"),
            b"Content-Length comes with Transfer-Encoding": inside.tunnel().request("/both"),
            b"ended without a reply": inside.tunnel().request("/silent"),
        }
    for text, reply in replies.items():
        assert (reply.status, reply.is_refusal) == (502, False) and text in reply.body, reply.body
    assert len(server.seen) == 3


@pytest.mark.parametrize("roots", ["system", "SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_a_private_ca_is_trusted_only_when_the_operator_names_it(box, network, roots):
    server = network.serve()
    del box.environment["SSL_CERT_FILE"]
    folder = box.root / "roots"
    folder.mkdir()
    (folder / "ca.pem").symlink_to(network.certificates.ca)
    subprocess.run(["openssl", "rehash", folder], check=True)
    if roots != "system":
        box.environment[roots] = str(folder if roots == "SSL_CERT_DIR" else folder / "ca.pem")
    with workload(box) as inside:
        reply = inside.tunnel().request()
    if roots == "system":
        assert reply.status == 502 and b"certificate not trusted" in reply.body and not server.seen
        assert "trusts" not in inside.stderr
    else:
        assert reply.status == 200 and f"trusts {roots}={folder}" in inside.stderr


def test_the_operators_proxy_is_used_after_deciding(box, network):
    def proxy_handler(exchange):
        if exchange.command != "CONNECT" or exchange.path.startswith("other.test"):
            return exchange.answer(b"proxied", status=407 if exchange.command == "CONNECT" else 200)
        onward = network.bind(0)
        onward.connect(("127.0.0.1", 443))
        exchange.send_head()
        splice(exchange.connection, onward)
    server, proxy = network.serve(), network.serve(proxy_handler, port=3128, tls=False)
    url = "http://me:pass%20word@proxy.test:3128"
    box.environment.update(HTTPS_PROXY=url, http_proxy=url, NO_PROXY="x.test, .api.test")
    box.policy += forbid(
        "net:connect", 'context.input.host == "denied.test" || context.input has ip'
        ' && context.input.ip == "127.0.0.9"')
    with workload(box) as inside:
        assert inside.tunnel("behind.test").request().body == b"hello"
        assert inside.connect().request("http://behind.test/a").body == b"proxied"
        assert inside.tunnel("sub.api.test").request().body == b"hello"
        for host in ["denied.test", "127.9"]:
            assert inside.connect().request(f"{host}:443", "CONNECT").status == 403
        failed = inside.connect().request("other.test:443", "CONNECT")
        assert failed.status == 502 and b"proxy failed: it answered CONNECT with 407" in failed.body
    assert [seen.target for seen in proxy.seen] == [
        "behind.test:443", "http://behind.test/a", "other.test:443"]
    assert {seen.headers["Proxy-Authorization"]
            for seen in proxy.seen} == {"Basic bWU6cGFzcyB3b3Jk"}
    assert [seen.headers["Proxy-Authorization"] for seen in server.seen] == [None, None]
    assert "HTTPS_PROXY=http://proxy.test:3128" in inside.stderr and "pass" not in inside.stderr


@pytest.mark.parametrize("name, value, message", [
    ("HTTPS_PROXY", "socks5://me:hidden@proxy.test", "cannot use $HTTPS_PROXY: only an http://"),
    ("SSL_CERT_FILE", "/missing.pem", "cannot read SSL_CERT_FILE=/missing.pem")])
def test_an_unusable_network_setting_stops_the_run(box, name, value, message):
    box.environment[name] = value
    result = box.run("echo started")
    assert result.returncode != 0 and not result.stdout
    assert message in result.stderr and "hidden" not in result.stderr


def test_a_private_key_in_the_trust_directory_stops_the_run(box):
    assert box.run("true").returncode == 0
    (box.box_dir / "trust" / "extra.pem").write_text("-----BEGIN EC PRIVATE KEY-----\n")
    result = box.run("echo started")
    assert result.returncode != 0 and not result.stdout and "PRIVATE KEY" in result.stderr


def test_a_client_that_ignores_the_proxy_fails_at_once(box, network):
    server = network.serve()
    with workload(box) as inside, inside.socket() as direct, pytest.raises(ConnectionRefusedError):
        direct.connect(("127.0.0.1", 443))
    assert server.connection_count == 0


def test_the_box_stops_when_its_gateway_dies(box):
    with workload(box, succeeds=False) as inside:
        os.kill(inside.gateway_pid(), signal.SIGKILL)
        inside.process.wait(60)
    assert "the gateway died (signal 9)" in inside.stderr


def test_the_gateway_is_confined_and_dies_with_the_supervisor(box):
    def status():
        try:
            return Path(f"/proc/{pid}/status").read_text()
        except OSError:
            return "State:\tZ"

    with workload(box, succeeds=False) as inside:
        pid = inside.gateway_pid()
        assert all(line in status()
                   for line in ["NoNewPrivs:\t1", "Seccomp:\t2", "CapPrm:\t" + "0" * 16])
        assert os.getsid(pid) == pid
        os.kill(pid, signal.SIGSTOP)
        inside.process.kill()
        wait_until(lambda: "State:\tZ" in status())


def test_a_refusal_is_printed_for_the_command_that_hit_it(box, network):
    box.policy = PERMIT_ALL + forbid("net:connect", 'context.input.host == "other.test"')
    box.policy += forbid("http:request", 'context.input.path == "/no"').replace('"no"', '"path"')
    network.serve()
    result = box.run("""bash -c 'curl -s https://api.test/yes' 2>&1; echo
        bash -c 'curl -s https://other.test/' 2>&1; echo
        bash -c 'python3 -c "$0" 2>/dev/null' "$0" 2>&1""",
                     "import urllib.request as web; web.urlopen('https://api.test/no')"
                     )
    assert result.stdout.splitlines() == [
        "hello", f"strands-shell: effect denied: {denial('other.test:443')}", "",
        "strands-shell: effect denied: policy denied this operation on 'api.test:443/no' "
        "[policy: path]."
    ]
    assert "policy denied" not in result.stderr


def full_pipe(box):
    """Its two ends, and how many bytes it holds. An input pipe with no name would be replaced."""
    os.mkfifo(box.root / "pipe")
    unread, stalled = (os.open(box.root / "pipe", mode | os.O_NONBLOCK)
                       for mode in (os.O_RDONLY, os.O_WRONLY))
    size = 0
    with pytest.raises(BlockingIOError):
        while True:
            size += os.write(stalled, bytes(4096))
    os.set_blocking(stalled, True)
    return unread, stalled, size


def test_a_stalled_stderr_holds_up_no_decision(box, network):
    box.policy = PERMIT_ALL + forbid("http:request", 'context.input.path == "/no"')
    network.serve()
    unread, stalled, _ = full_pipe(box)
    with open(unread), open(stalled) as full:
        result = box.run(
            "bash -c 'curl -so /dev/null https://api.test/no; curl -s https://api.test/' 2>&0",
            stdin=full)
    assert result.stdout == "hello"


def test_a_refusal_that_met_a_full_stderr_is_printed_once_there_is_room(box, network):
    box.policy = PERMIT_ALL + forbid("http:request", 'context.input.path == "/no"')
    network.serve()
    unread, stalled, size = full_pipe(box)
    with open(unread) as reader:
        with open(stalled) as full:
            box.run(f"bash -c 'curl -so /dev/null https://api.test/no; "
                    f"head -c {size} <&1 >/dev/null' 2>&0", stdin=full, stdout=reader)
        assert reader.read() == f"strands-shell: effect denied: {denial('api.test:443/no')}\n"


def test_a_shell_commands_trace_context_is_passed_on(box, network):
    box.policy = PERMIT_ALL
    server = network.serve()
    inherited, own = (f"00-{digit * 32}-{digit * 16}-01" for digit in "ab")
    box.run(f"""TRACEPARENT={inherited} bash -c 'curl -s https://api.test/;
        curl -s -H "traceparent: {own}" https://api.test/'; bash -c 'curl -s https://api.test/'""")
    assert [seen.headers.get_all("traceparent") for seen in server.seen] == [[inherited], [own],
                                                                             None]
