"""Plain TCP under tcp:connect, to other hosts and to the host's own loopback."""

import hashlib
import socket
import subprocess

import pytest

from support.harness import PERMIT_ALL, wait_until
from support.mcp_support import controls
from support.network import PERMIT_NETWORK, echo, run_python, workload
from support.nginx import nginx
from support.rules import DENIED, forbid, permit, permit_tcp

pytestmark = pytest.mark.usefixtures("any_box", "attached")


def streams(box):
    return [(record["resource"], record["verdict"]) for record in box.decisions()
            if record["action"] == "tcp:connect"]


def test_a_permitted_stream_is_carried_whoever_speaks_first(box, network):
    def greet_and_sum_up(connection):
        connection.sendall(b"hello")
        connection.sendall(hashlib.sha256(connection.makefile("rb").read()).hexdigest().encode())
    box.policy += permit_tcp("api.test", 7) + permit_tcp("api.test", 25)
    network.serve_tcp(echo, 7)
    network.serve_tcp(greet_and_sum_up, 25)
    result = run_python(box, """
        print(exchange(socket.create_connection(("api.test", 7), timeout=60)))
        connection = dial("api.test", 25)
        print(connection.recv(5).decode())
        connection.sendall(bytes(range(256)) * 40000)
        connection.shutdown(socket.SHUT_WR)
        print(connection.makefile().read())""")
    digest = hashlib.sha256(bytes(range(256)) * 40000).hexdigest()
    assert result.stdout.split() == ["ping", "hello", digest], result.stderr
    assert streams(box) == [("api.test:7", "permit"), ("api.test:25", "permit")]
    assert sorted((record["subject"], int(record["sent"]), int(record["received"]))
                  for record in controls(box, "stream_closed")) == [
                      ("api.test:25", 10240000, 69), ("api.test:7", 4, 4)]


def test_what_the_last_command_sent_still_arrives(box, network):
    received = []
    box.policy += permit_tcp("api.test", 9)
    network.serve_tcp(lambda connection: received.append(len(connection.makefile("rb").read())), 9)
    box.shell("head -c 3000000 /dev/zero >/dev/tcp/api.test/9")
    assert wait_until(lambda: received) == [3000000]


@pytest.mark.parametrize("rules", [PERMIT_NETWORK, PERMIT_ALL, permit_tcp("api.test", 8)],
                         ids=["http", "everything", "another port"])
def test_only_a_permit_that_names_the_action_opens_it(box, network, rules):
    box.policy += rules
    server = network.serve_tcp(echo, 7)
    result = run_python(box, r"""
        for message in [b"\0\0\0\x08", b"GET key\r\n", b"SSH-2.0-x y\r\n", b"PRI * HTTP/2.0\r\n"]:
            print(result_of(lambda: exchange(dial("api.test", 7), message)))""")
    assert result.stdout == 4 * "ECONNRESET\n", result.stderr
    assert server.connection_count == 0 and streams(box) == 4 * [("api.test:7", "deny")]
    assert result.stderr.count(f"{DENIED}'api.test:7' [default-deny]") == 4


def test_a_client_that_waits_for_a_greeting_is_refused_too(box, network):
    result = run_python(box, 'print(result_of(lambda: dial("api.test", 13).recv(1)))')
    assert result.stdout == "ECONNRESET\n" and streams(box) == [("api.test:13", "deny")]


def test_a_probe_gets_the_truth_from_connect_and_an_http_client_its_403(box, network):
    box.policy += permit("net:connect", 'context.input.host == "api.test"') + permit("http:request")
    for port in 80, 3000, 5432:
        network.serve(port=port, tls=False)
    result = box.shell("""
        for place in {api,other}.test/{80,3000} api.test/{81,3001}; do
            (: <> /dev/tcp/$place) && echo $place
        done
        exec 3<> /dev/tcp/api.test/80; printf 'GET / HTTP/1.0\\r\\nHost: api.test\\r\\n\\r\\n' >&3
        tail -c 5 <&3; echo; curl -s --noproxy '*' http://other.test:3000/ | grep -o default-deny
        python3 -c 'import socket
for place in ("api.test", 5432), ("api.test", 6379), ("other.test", 5432):
    print(socket.socket().connect_ex(place) == 0)'""")
    assert result.stdout.split() == ["api.test/80", "api.test/3000", "hello", "default-deny",
                                     "True", "False", "False"], result.stderr
    assert streams(box) == [(f"other.test:{port}", "deny") for port in (3000, 5432)]
    assert "`box allow other.test:80`" in result.stderr and "api.test:3001 failed" in result.stderr


def test_a_client_that_leaves_a_closed_web_port_without_a_word_is_told(box):
    box.policy += permit("net:connect", 'context.input.host == "api.test"')
    with box.start('exec python3 -c "$0"', """if 1:
            import socket
            for host in "api.test", "other.test":
                socket.create_connection((host, 443)).close()
            input()""", stdin=subprocess.PIPE) as process:
        assert "'other.test:443'" in next(line for line in process.stderr if DENIED in line)
        assert DENIED not in process.communicate("\n", timeout=60)[1]


def test_a_sockets_peer_is_the_one_that_it_asked_for(box, network):
    box.policy += permit("tcp:connect")
    network.serve_tcp(echo, 7, "0.0.0.0")
    result = run_python(box, """
        own = socket.create_server(("127.0.0.1", 0))
        places = [(socket.gethostbyname("api.test"), 7), ("192.0.2.1", 7), ("::ffff:192.0.2.2", 7),
                  ("127.0.0.1", 7), own.getsockname()]
        connections = [dial(*place) for place in places]
        print([each.getpeername()[:2] for each in connections] == places,
              repr(socket.socketpair()[0].getpeername()),
              result_of(socket.socket().getpeername))""")
    assert result.stdout == "True '' ENOTCONN\n", result.stderr


def test_a_forbid_on_the_connection_or_its_address_holds(box, network):
    box.policy += permit("tcp:connect")
    box.policy += forbid("net:connect", 'context.input.host == "other.test"', "name")
    box.policy += forbid("tcp:connect", 'context.input has ip4 && context.input.ip4 == "192.0.2.1"')
    network.serve_tcp(echo, 7, "0.0.0.0")
    result = run_python(box, r"""
        for host, port in [("api.test", 7), ("192.0.2.2", 7), ("other.test", 7), ("192.0.2.1", 7),
                           ("api.test", 8), ("missing.test", 7)]:
            print(result_of(lambda: exchange(dial(host, port), b"\1")))""")
    assert result.stdout.split() == ["\1", "\1", "ECONNRESET", "ECONNREFUSED", "ECONNREFUSED",
                                     "EHOSTUNREACH"], result.stderr
    assert "[policy: name]" in result.stderr and "api.test:8 failed" in result.stderr


def test_a_stream_is_opaque_and_never_carries_a_credential(box, network):
    box.policy += PERMIT_NETWORK + permit_tcp("api.test", 443)
    box.environment["KEY"] = "made-up-secret-0123456789"
    box.config["egress"] = {"api": {"destinations": ["api.test"],
                                    "secret": {"ref": "env://KEY", "inject": "always"}}}
    server = network.serve()
    result = box.shell("curl -sS https://api.test/; curl -sS --noproxy '*' https://api.test/")
    assert result.stdout == "hellohello", result.stderr
    assert [seen.headers["Authorization"] for seen in server.seen] == [None, None]
    assert "permits plain TCP to api.test:443, which gets no credential" in result.stderr


def test_http_2_passes_as_it_does_for_grpc(box, network):
    box.policy += PERMIT_NETWORK + permit_tcp("api.test", 443)
    with nginx(network, box.root / "site", "return 200 $server_protocol;"):
        result = box.shell("curl -sS --http2 https://api.test/ https://other.test/")
    assert result.stdout == "HTTP/2.0HTTP/1.1", result.stderr


@pytest.mark.parametrize("rule, warns", [
    (forbid("http:request", 'context.input.host == "api.test" && context.input.path == "/"'), 1),
    (forbid("http:request", 'context.input.method == "PUT"'), 1),
    (permit("http:request", 'context.input.host like "*.test"'), 1),
    (permit("http:request", 'context.input.host == "api.test" && context.input.port == 8080'), 0),
    (permit("http:request", '["github.com", "other.test"].contains(context.input.host)'), 0),
], ids=["same host", "any host", "pattern", "another port", "other hosts"])
def test_a_permit_that_bypasses_http_rules_is_named_at_load(box, rule, warns):
    box.policy += permit_tcp("api.test", 443) + permit_tcp("github.com", 22) + rule
    box.write()
    result = box.verb("check", "--config", box.config_file)
    assert result.returncode == 0 and result.stderr.count("permits plain TCP to") == warns
    assert result.stderr.count("plain TCP to api.test:443, which bypasses") == warns


def test_a_budget_counts_a_streams_bytes(box, network):
    box.policy += permit("tcp:connect") + """
        forbid(principal, action == Box::Action::"tcp:connect", resource) when temporal {
            formerly within 1h Box::Action::"tcp:connect"::response{ output.bytes_sent: 5 } };"""
    network.serve_tcp(echo, 7)
    result = run_python(box, r"""
        print(exchange(dial("api.test", 7)), exchange(dial("api.test", 7), b"spent"))
        while result_of(lambda: exchange(dial("api.test", 7), b"\1")) == "\1":
            pass
        print("closed")""")
    assert result.stdout == "ping spent\nclosed\n", result.stderr


def test_a_tunnel_through_the_proxy_is_plain_tcp_too(box, network):
    box.policy = permit_tcp("api.test", 7)
    network.serve_tcp(echo, 7)
    with workload(box) as inside:
        connection = inside.tunnel(port=7, tls=False)
        connection.send("\0raw")
        assert connection.input.read(4) == b"\0raw"
        assert inside.connect().request("api.test:8", "CONNECT").status == 403


@pytest.mark.parametrize("is_permitted", [False, True])
def test_localhost_reaches_the_host_where_the_box_does_not_listen(box, network, is_permitted):
    box.policy += permit_tcp("host.box.internal", 5432) if is_permitted else ""
    servers = [network.serve_tcp(echo, 5432, address) for address in ("127.0.0.1", "::1")]
    result = run_python(box, """
        for host in ["127.0.0.1", "::1", "0.0.0.0"]:
            print(result_of(lambda: exchange(dial(host, 5432))),
                  result_of(lambda: exchange(socket.create_connection((host, 5432), timeout=60))))
        print(result_of(lambda: dial("127.0.0.2", 5432)))""")
    expected = 6 * ["ping" if is_permitted else "ECONNREFUSED"]
    assert result.stdout.split() == [*expected, "ECONNREFUSED"], result.stderr
    assert streams(box) == 6 * [("host.box.internal:5432", "permit" if is_permitted else "deny")]
    assert [server.connection_count for server in servers] == [4 * is_permitted, 2 * is_permitted]
    assert (f"{DENIED}'host.box.internal:5432'" in result.stderr) != is_permitted


def test_the_boxs_own_server_comes_first_and_polling_makes_no_noise(box, network):
    box.policy += permit("tcp:connect")
    host = [network.serve_tcp(echo, 3000, address) for address in ("127.0.0.1", "::1")]
    network.bind(3001, kind=socket.SOCK_DGRAM)
    result = run_python(box, """
        own = socket.create_server(("127.0.0.1", 3000))
        print(result_of(lambda: dial("::1", 3000)),
              dial("127.0.0.1", 3000).getsockname() == own.accept()[1])
        print(*{result_of(lambda: socket.create_connection(("localhost", 3001), timeout))
                for timeout in 20 * [None, 60]})""")
    assert result.stdout == "ECONNREFUSED True\nECONNREFUSED\n", result.stderr
    assert not streams(box) and "strands-shell" not in result.stderr
    assert not any(server.connection_count for server in host)


def test_a_silent_server_holds_up_no_event_loop_and_a_signal_ends_the_wait(box, network):
    box.policy += permit("tcp:connect")
    network.stay_silent(9)
    network.serve_tcp(echo, 7)
    result = run_python(box, """
        import signal, time
        start = time.monotonic()
        eager = socket.socket()
        eager.setblocking(False)
        print(errno.errorcode[eager.connect_ex(("api.test", 9))])
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            dial("api.test", 9)
        except KeyboardInterrupt:
            print(exchange(dial("api.test", 7)), time.monotonic() - start < 14)""")
    assert result.stdout == "EINPROGRESS\nping True\n", result.stderr


def test_a_connection_past_the_limit_is_refused_and_later_ones_work(box, network):
    box.policy += permit_tcp("api.test", 7)
    network.serve_tcp(echo, 7)
    result = run_python(box, """
        import resource
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        address = socket.gethostbyname("api.test")
        idle = [dial(address, 443) for _ in range(1024)]
        print(result_of(lambda: dial(address, 7)))
        idle.clear()
        while result_of(lambda: exchange(dial(address, 7))) != "ping":
            pass""")
    assert (result.returncode, result.stdout) == (0, "ECONNREFUSED\n"), result.stderr
    assert "the gateway has no room for another connection" in result.stderr
    assert streams(box)[0][1] == "deny"


def test_the_suggested_rule_opens_what_was_denied(box, network):
    network.serve_tcp(echo, 5432)
    script = 'print(result_of(lambda: exchange(dial("localhost", 5432))))'
    assert run_python(box, script).stdout == "ECONNREFUSED\n"
    box.policy += box.verb("policy", "suggest", "--config", box.config_file).stdout
    assert run_python(box, script).stdout == "ping\n"
