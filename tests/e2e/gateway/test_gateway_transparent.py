"""HTTP clients that know of no proxy: names, connections and what is refused."""

import pytest

from support.network import PERMIT_NETWORK, SECRET, run_python
from support.rules import DENIED, forbid


@pytest.fixture(autouse=True)
def permitted(any_box, network):
    network.attach(any_box)
    any_box.policy += PERMIT_NETWORK


def denials(box):
    return [(record["action"], record["resource"], record["rule"]) for record in box.decisions()
            if record["verdict"] == "deny" and record["category"] in ("net", "http")]


def test_a_direct_connection_gets_the_same_decisions_and_credentials(box, network):
    box.environment["KEY"] = SECRET
    box.config["egress"] = {"api": {"destinations": ["api.test"], "secret": {"ref": "env://KEY"}}}
    box.policy += forbid("http:request", 'context.input.path == "/admin"', "admin")
    box.policy += forbid("net:connect", 'context.input.host == "sub.api.test"', "sub")
    secure, plain = network.serve(), network.serve(port=8080, tls=False)
    literal = network.serve(port=80, tls=False, address="192.0.2.1")
    result = box.shell("""
        get() { curl -s --noproxy '*' -o /dev/null -w '%{http_code} ' "$@"; }
        get -H "Authorization: Bearer $KEY" https://API.test./ http://other.test:8080/ -o /dev/null
        get http://192.0.2.1/; get 'http://[::ffff:192.0.2.1]/'
        get https://other.test/admin; get https://sub.api.test/""")
    assert result.stdout == "200 200 200 200 403 403 ", result.stderr
    assert [seen.headers["Authorization"] for seen in secure.seen] == [f"Bearer {SECRET}"]
    assert SECRET not in plain.seen[0].headers["Authorization"] and len(literal.seen) == 2
    assert denials(box) == [("http:request", "other.test:443/admin", "admin"),
                            ("net:connect", "sub.api.test:443", "sub")]
    assert f"{DENIED}'sub.api.test:443' [policy: sub]" in result.stderr


def test_tls_and_host_must_name_what_was_decided(box, network):
    server = network.serve()
    result = run_python(box, r"""
        context = ssl.create_default_context()
        context.check_hostname = False
        def status(in_tls, in_host):
            secure = context.wrap_socket(dial("api.test", 443), server_hostname=in_tls)
            return exchange(secure, b"GET / HTTP/1.1\r\nHost: %s\r\n\r\n" % in_host)[9:12]
        print(status("api.test", b"api.test"), status(None, b"api.test"),
              status("api.test", b"other.test"))
        print(result_of(lambda: status("other.test", b"api.test")) == "200")""")
    assert result.stdout == "200 200 403\nFalse\n", result.stderr
    assert len(server.seen) == 2 and "it names another host, other.test" in result.stderr
    assert [rule for _, _, rule in denials(box)] == 2 * ["enforcement:egress"]


def test_a_client_that_distrusts_the_gateway_is_told_and_recorded(box, network):
    network.serve()
    result = run_python(box, """
        lone = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        connection = dial("api.test", 443)
        kept = connection.dup()
        result_of(lambda: lone.wrap_socket(connection, server_hostname="api.test"))
        while kept.recv(65536):
            pass""")
    assert "api.test:443 failed in TLS with the gateway: tlsv1 alert unknown ca" in result.stderr
    assert denials(box) == [("net:connect", "api.test:443", "enforcement:egress")]


def test_names_get_lasting_made_up_addresses(box):
    result = run_python(box, """
        names = ["api.test", "API.test.", "no-such.example", "app.localhost", "localhost"]
        print(*map(socket.gethostbyname, names))
        print(socket.getaddrinfo("api.test", 1, socket.AF_INET, socket.SOCK_STREAM, 0,
                                 socket.AI_ADDRCONFIG)[0][4][0],
              *(result_of(lambda: socket.gethostbyname(name))
                for name in ["a.invalid", "1.2.3.999"]))""")
    assert result.stdout.split() == ["198.18.0.1", "198.18.0.1", "198.18.0.2", "127.0.0.1",
                                     "127.0.0.1", "198.18.0.1", "gaierror", "gaierror"]
    assert not denials(box)


def test_the_agent_needs_no_proxy_even_if_it_is_granted_the_hosts_resolver(box, network):
    network.serve()
    del box.config["shell"]
    box.agent.update(command=["curl", "-sS", "--noproxy", "*"],
                     filesystem={"read_file": ["/etc/resolv.conf"]})
    (network.etc / "resolv.conf").write_text("nameserver 192.0.2.1\n")
    assert box.run("https://api.test/").stdout == "hello"


def test_a_malformed_query_or_greeting_loses_only_itself(box, network):
    network.serve()
    result = run_python(box, r"""
        import urllib.request
        resolver = socket.socket(type=socket.SOCK_DGRAM)
        resolver.connect(("127.0.0.1", 53))
        header = b"\0\1\1\0\0\1\0\0\0\0\0\0"
        for unanswered in [b"", header[:5], b"\0\1\x81" + header[3:]]:
            resolver.send(unanswered)
        for name in [b"", b"\xc0\x0c\0\1\0\1", b"\x05ab", 9 * (b"\x3f" + 63 * b"a"),
                     b"\x03a.b\0\0\1\0\1", b"\x01a\0\0\1\0\1", b"\x01a\0\0\x21\0\1"]:
            resolver.send(header + name)
            print(resolver.recv(512)[3] & 15, end=" ")
        for greeting in [b"\x16\3\1\0\4\1\0\0\0", b"\x16\xff\xff\xff\xff", b"GET / HTTP/1.1\n\n"]:
            connection = dial("api.test", 443)
            connection.sendall(greeting)
            while connection.recv(65536):
                pass
        print(urllib.request.urlopen("https://api.test/").read().decode())""")
    assert result.stdout == "1 1 1 1 3 0 5 hello\n", result.stderr


def test_http_reaches_the_hosts_loopback_by_its_name(box, network):
    box.environment["KEY"] = SECRET
    box.config["egress"] = {"local": {
        "destinations": ["host.box.internal:8080", "*.internal:8081"],
        "secret": {"ref": "env://KEY", "inject": "always"}}}
    named, covered = (network.serve(port=port, tls=False) for port in (8080, 8081))
    result = box.shell("""curl -s http://host.box.internal:8080/; echo
        curl -s --noproxy '*' http://host.box.internal:8080/; echo
        curl -s http://host.box.internal:8081/""")
    assert result.stdout == "hello\nhello\ncredential not permitted on a plaintext request"
    assert [seen.headers["Authorization"] for seen in named.seen] == 2 * [f"Bearer {SECRET}"]
    assert not covered.seen
    assert {record["network.peer.address"] for record in box.decisions()
            if record["action"] == "net:connect"} == {"127.0.0.1"}
