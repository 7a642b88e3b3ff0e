"""How a plain stream ends: when its permit lapses, and when its server stops listening."""

import contextlib
import socket
import struct

import pytest

from support.harness import wait_until
from support.mcp_support import controls
from support.network import echo, run_python, workload
from support.rules import forbid, permit

PERMIT_TCP = 'permit(principal, action == Box::Action::"tcp:connect", resource)'

pytestmark = pytest.mark.usefixtures("attached")


@pytest.mark.parametrize("ending", ["close", "reset"])
def test_a_client_learns_that_its_server_has_gone(box, network, ending):
    def leave(connection):
        with connection:
            connection.recv(1)
            if ending == "reset":
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    box.policy += permit("tcp:connect")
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


def test_a_permit_that_lapses_while_the_stream_is_being_opened_closes_it(box, network):
    def read(name):
        return f'Box::Action::"fs:read"::request{{ input.path: "~/project/{name}" }}'
    box.policy += permit("fs:read") + f"""{PERMIT_TCP}
        unless temporal {{ !{read("pardon")} since within 1h {read("secret")} }};"""
    # An event that must reach the disk makes each decision last longer.
    box.policy += """forbid(principal, action == Box::Action::"http:request", resource)
        when temporal { formerly within 1h Box::Action::"tcp:connect"::request{} };"""
    for name in ["pardon", "secret"]:
        (box.project / name).touch()
    network.serve_tcp(echo, 7)
    result = run_python(box, r"""
        import threading, time
        def read_secret(delay):
            time.sleep(delay)
            open("secret").close()
        print(exchange(dial("api.test", 7)))
        for turn in range(150):
            open("pardon").close()
            reader = threading.Thread(target=read_secret, args=[turn % 50 * 0.00005])
            reader.start()
            connection = result_of(lambda: dial("api.test", 7))
            reader.join()
            if not isinstance(connection, str):
                print(result_of(lambda: exchange(connection, b"\0leaked")))""")
    assert result.stdout.startswith("ping\n") and "leaked" not in result.stdout, result.stdout
    assert "ECONNRESET" in result.stdout, result.stderr


def test_a_slow_address_keeps_its_own_permit_when_the_next_is_forbidden(box, network):
    box.policy = f"""{PERMIT_TCP} unless temporal {{
        formerly within 1h Box::Action::"net:connect"::request{{}} }};"""
    box.policy += forbid("tcp:connect", 'context.input has ip && context.input.ip == "127.0.0.3"')
    slow = network.stay_silent(7, "::1")
    with workload(box) as inside:
        connection = inside.connect()
        connection.send_head("dual.test:7", "CONNECT")
        wait_until(lambda: any(record["verdict"] == "deny" for record in box.decisions()))
        slow.accept()[0].close()
        assert connection.receive_head().status == 200
        with slow.accept()[0] as server:
            connection.send("one")
            assert server.recv(3) == b"one"
            inside.connect().request("http://api.test/")
            with contextlib.suppress(ConnectionError):
                connection.send("two")
            with pytest.raises(ConnectionResetError):
                server.recv(3)


@pytest.mark.parametrize("is_stalled", [False, True])
def test_a_stream_that_is_open_when_the_run_ends_has_its_record(box, network, is_stalled):
    box.policy += permit("tcp:connect")
    network.bind(9).listen()
    result = run_python(box, f"""
        connection = dial("api.test", 9)
        connection.sendall(b"four")
        connection.settimeout(0.5)
        while {is_stalled} and result_of(lambda: connection.send(bytes(1 << 20))) != "TimeoutError":
            pass""")
    [closed] = controls(box, "stream_closed")
    assert int(closed["sent"]) > 4 if is_stalled else int(closed["sent"]) == 4, result.stderr
