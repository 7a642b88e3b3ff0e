"""Unix sockets in the project: the box's own work as outside, and the host's stay closed."""

import socket
import subprocess

import pytest

from support.attempts import shell, start

SERVER = """import os, socket
from multiprocessing.connection import Client, Listener
os.umask(0o027)
os.makedirs("run/deep", exist_ok=True)
for name in ["a", "./b", "run/c", "./run/deep/d", os.path.abspath("run/e")]:
    with Listener(name) as server, Client(server.address) as client:
        peer = socket.socket(fileno=os.dup(client.fileno())).getpeername()
        print(server.address, peer, oct(os.stat(name).st_mode))
"""


@pytest.fixture(autouse=True, params=["newest", "6.1"])
def landlock(box, request):
    if request.param == "6.1":
        box.environment["BOX_LANDLOCK_ABI"] = "2"


def test_a_server_can_tell_its_clients_where_it_listens(box):
    (box.project / "server.py").write_text(SERVER)
    outside = subprocess.run(["/usr/bin/python3", "server.py"], cwd=box.project, text=True,
                             capture_output=True, check=True)
    start(box)
    inside = shell(box, "python3 server.py")
    assert inside.stdout == outside.stdout and "run/c run/c" in inside.stdout, inside.stderr


def test_a_socket_of_the_hosts_stays_closed_under_the_name_of_one_of_the_boxs(box):
    (box.project / "client.py").write_text("""if 1:
        import errno, os, socket
        def reach(name):
            print(errno.errorcode.get(socket.socket(socket.AF_UNIX).connect_ex(name), "connected"))
        own = socket.create_server("own", family=socket.AF_UNIX)
        for name in "own", "host", "stale", "missing":
            reach(name)
        os.rename("own", "moved")
        os.rename("host", "own")
        reach("moved")
        reach("own")""")
    start(box)
    socket.create_server(str(box.project / "stale"), family=socket.AF_UNIX).close()
    with socket.create_server(str(box.project / "host"), family=socket.AF_UNIX) as host:
        result = shell(box, "python3 client.py")
        host.setblocking(False)
        with pytest.raises(BlockingIOError):
            host.accept()
    assert result.stdout.split() == ["connected", "EACCES", "ECONNREFUSED", "ENOENT", "connected",
                                     "EACCES"], result.stderr
    assert "host is not a socket that Box knows to be the box's own" in result.stderr


def test_a_pair_of_datagram_sockets_keeps_its_messages_apart(box):
    start(box)
    result = shell(box, """python3 -c 'if 1:
        import socket
        left, right = socket.socketpair(type=socket.SOCK_DGRAM)
        left.send(b"one"), left.send(b"two")
        print(right.recv(9), right.recv(9))'""")
    assert result.stdout == "b'one' b'two'\n", result.stderr
