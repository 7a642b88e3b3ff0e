"""With no network namespace, no IP socket exists in a sandbox, and TCP still looks like TCP."""

import socket
import struct
import subprocess

import pytest

from support.network import needs_namespaces, run_python
from support.probe import failed, in_roles, is_waiting
from support.rules import permit_tcp


@pytest.fixture(autouse=True)
def attached(box, network):
    apart = box.launcher
    network.attach(box)
    box.launcher = [*box.launcher, *apart]


@in_roles("agent", "shell", "built", "tool", "server")
def test_nothing_reaches_the_host_s_loopback_and_the_host_reaches_nothing(site, network):
    host = network.bind(8080)
    host.listen()
    address = struct.pack("H", socket.AF_INET) + struct.pack(">H4B8x", 8080, 127, 0, 0, 1)
    site.box.policy = site.box.policy + """
        forbid(principal, action == Box::Action::"net:connect", resource);"""
    with site.probe() as probe:
        for family in socket.AF_INET, socket.AF_INET6:
            for kind in socket.SOCK_DGRAM, socket.SOCK_RAW, socket.SOCK_SEQPACKET:
                assert probe.socket(family, kind, 0) == "EPROTONOSUPPORT"
        client, server = (probe.socket(socket.AF_INET, socket.SOCK_STREAM, 0) for _ in range(2))
        assert failed(probe.sendto(client, "x", 1, socket.MSG_FASTOPEN, address, 16))
        assert probe.connect(client, address, 16) == "ECONNREFUSED"
        # It now has an abstract name, at which the host could reach it.
        assert probe.listen(client, 1) == "EINVAL"
        assert probe.bind(server, address, 16) == probe.listen(server, 1) == 0
        assert probe.connect(client, address, 16) == 0 and not failed(probe.accept(server, 0, 0))

        named = probe.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0)
        probe.setsockopt(named, socket.SOL_SOCKET, socket.SO_PASSCRED, struct.pack("i", 1), 4)
        abstract = struct.pack("H", socket.AF_UNIX) + b"\0made-up"
        assert probe.connect(named, abstract, len(abstract)) == "ECONNREFUSED"
        assert failed(probe.bind(named, abstract, 2)) and probe.listen(named, 1) == "EINVAL"
        own = probe.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0)
        assert probe.bind(own, abstract, len(abstract)) == probe.listen(own, 1) == 0
        assert "made-up" not in subprocess.check_output([*network.enter, "cat", "/proc/net/unix"],
                                                        text=True)
        assert probe.connect(named, abstract, len(abstract)) == 0
    assert not is_waiting(host)


def test_a_cut_stream_is_reset_and_what_allows_that_stalls_no_upload(any_box, network):
    def count_and_end(connection):
        data = connection.makefile("rb").read()
        connection.sendall(b"%d" % len(data))
        if data == b"cut":
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            connection.close()
    any_box.policy += permit_tcp("api.test", 7)
    network.serve_tcp(count_and_end, 7)
    (any_box.project / "big").write_bytes(bytes(1 << 20))
    result = run_python(any_box, """
        def upload(send, room=None):
            connection = socket.create_connection(("api.test", 7), timeout=60)
            if room:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, room)
            send(connection)
            connection.shutdown(socket.SHUT_WR)
            print(result_of(connection.makefile().read))
        upload(lambda connection: connection.sendall(b"cut"))
        upload(lambda connection: None)
        upload(lambda connection: connection.sendall(bytes(1 << 20)), room=1)
        upload(lambda connection: connection.sendfile(open("big", "rb")))""")
    assert result.stdout.split() == ["ECONNRESET", "0", "1048576", "1048576"], result.stderr


SERVERS_AND_CLIENTS = """
import errno, multiprocessing.connection, os, socket
def attempt(call, *arguments):
    try:
        return call(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
for family, host, peer in [(socket.AF_INET, "127.0.0.1", "127.0.0.1"),
                           (socket.AF_INET, "", "127.0.0.1"),
                           (socket.AF_INET6, "::1", "::1"), (socket.AF_INET6, "::", "127.0.0.1")]:
    server = socket.create_server((host, 0), family=family, dualstack_ipv6=host == "::")
    port = server.getsockname()[1]
    client = socket.create_connection((peer, port))
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    served, address = server.accept()
    client.sendall(b"hello")
    print(served.recv(9), server.getsockname()[0], served.getsockname()[0], address[0],
          address[1] == client.getsockname()[1], client.getpeername()[0],
          client.getpeername()[1] == port, socket.socket(fileno=served.detach()).family,
          attempt(socket.socket(family).bind, (host, port)), attempt(server.getpeername),
          attempt(client.connect, client.getpeername()))
    server.close()
    print(attempt(socket.create_connection, (peer, port)))
print(attempt(socket.socket().bind, ("192.0.2.1", 0)))
os.chdir("/tmp")
for name in "/tmp/named", "relative", "\\0abstract":
    with multiprocessing.connection.Listener(name, "AF_UNIX") as listener:
        multiprocessing.connection.Client(listener.address, "AF_UNIX").send(listener.address)
        print(repr(listener.accept().recv()))
print(socket.gethostname(), socket.gethostbyname("api.test"))
"""


@needs_namespaces
def test_both_back_ends_give_the_same_addresses(any_box):
    outputs = []
    for backend in "namespaces", "traced":
        any_box.use_backend(backend)
        result = any_box.run('exec python3 -c "$0"', SERVERS_AND_CLIENTS)
        assert result.returncode == 0, result.stderr
        outputs.append(result.stdout)
    assert outputs[1] == outputs[0]
