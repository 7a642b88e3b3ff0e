"""How a plain stream ends: when its permit lapses, and when its server stops listening."""

import socket
import struct

import pytest

from support.network import run_python


@pytest.fixture(autouse=True)
def attached(box, network):
    network.attach(box)
    box.policy += 'permit(principal, action == Box::Action::"tcp:connect", resource)'


@pytest.mark.parametrize("ending", ["close", "reset"])
def test_a_client_learns_that_its_server_has_gone(box, network, ending):
    def leave(connection):
        with connection:
            connection.recv(1)
            if ending == "reset":
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    box.policy += ";"
    network.serve_tcp(leave, 9)
    network.serve_tcp(lambda connection: connection.sendall(
        b"%d" % len(connection.makefile("rb").read())), 10)
    result = run_python(box, f"""
        def upload(port):
            connection = dial("api.test", port)
            connection.send(b"x")
            if port == 9 and {ending == "close"}:
                assert connection.recv(1) == b""
            connection.sendall(bytes(40_000_000))
            connection.shutdown(socket.SHUT_WR)
            return connection.recv(16).decode() or "lost"
        print(upload(10), *[result_of(lambda: upload(9)) for _ in range(10)])""")
    whole, *cut = result.stdout.split()
    assert whole == "40000001" and len(cut) == 10 and set(cut) <= {"EPIPE", "ECONNRESET"}, cut
