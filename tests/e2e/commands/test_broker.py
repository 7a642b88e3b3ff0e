"""The broker, given requests that no shim would make."""

import os
import select
import signal
import socket
import sys
import textwrap
from pathlib import Path

import pytest

from support.harness import PERMIT_ALL, PERMIT_SHELL

SHELL_CALLS = """
import ctypes, os, socket, struct
def shell_call(verb, argument=None):
    return ctypes.CDLL(None).prctl(0x426f7821, ctypes.c_long(verb), argument, None, None)
"""


def python(box, source):
    return box.run('exec python3 -Ic "$0"', SHELL_CALLS + textwrap.dedent(source))


def test_a_stand_in_learns_nothing_of_a_file_that_is_no_program(box):
    (box.project / "file").write_text("text")
    (box.project / "directory").mkdir()
    (box.project / "program").touch(0o755)
    box.policy = PERMIT_SHELL
    result = python(box, r"""
        def status_of(path, directory):
            broker = socket.socket(fileno=shell_call(3))
            word = os.path.abspath(path).encode() + b"\0"
            body = (word * 2 + struct.pack("q", 1) + word + struct.pack("q", 0) +
                    os.path.abspath(directory).encode() + b"\0" + bytes(24))
            broker.sendall(struct.pack("II", 2, len(body)) + body)
            return struct.unpack("8xq", broker.recv(16, socket.MSG_WAITALL))[0]
        print(*(status_of(name, ".") for name in ("program", "missing", "file", "directory")),
              *(status_of("program", name) for name in ("directory", "missing", "file")))""")
    assert result.stdout == "126 127 127 127 126 127 127\n", result.stderr


@pytest.mark.parametrize("count, output", [(64, "waiting\n"), (65, "")])
def test_one_process_can_leave_only_so_many_outcomes_open(box, count, output):
    box.policy = PERMIT_ALL + """
        forbid (principal, action == Box::Action::"shell:exec", resource)
        when temporal { formerly within 1h Box::Action::"shell:exec"::response{
            input.program: "true", output.status: -1} };"""
    result = python(box, f"""
        for _ in range({count}):
            shell_call(1, (ctypes.c_char_p * 2)(b"true", None))
        os.system("/bin/echo waiting")""")
    assert (result.returncode, result.stdout) == (0, output), result.stderr


# The last close of such a socket waits for its peer to read (socket(7), SO_LINGER).
SEND_LINGERING_SOCKETS = """
import os, resource, signal, socket, struct, sys
# Descriptors that other tests have in flight count against this limit too.
resource.setrlimit(resource.RLIMIT_NOFILE, 2 * [resource.getrlimit(resource.RLIMIT_NOFILE)[1]])
def connect():
    broker = socket.socket(socket.AF_UNIX)
    broker.connect(sys.argv[1])
    return broker
server = socket.create_server(("127.0.0.1", 0))
held = [connect() for _ in range(int(sys.argv[2]))]
lingering = socket.create_connection(server.getsockname())
lingering.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 60))
lingering.send(bytes(1 << 24), socket.MSG_DONTWAIT)
print(flush=True)
lender = socket.socket(fileno=0)  # if it were dropped, Python would ask Box for its peer
broker = socket.socket(fileno=socket.recv_fds(lender, 1, 1)[1][0])
broker.send(struct.pack("II", 1, 0))
socket.send_fds(broker, [b"x"], [lingering.fileno()])
lingering.close()
print(flush=True)
broker.recv(1)
later = connect()
later.shutdown(socket.SHUT_WR)
later.recv(1)
print(flush=True)
signal.pause()
"""


@pytest.mark.parametrize("held", [0, 512], ids=["served", "refused"])
def test_a_descriptor_that_is_slow_to_close_does_not_make_box_deaf(box, held):
    box.agent.update(command=[sys.executable, "-Sc", SEND_LINGERING_SOCKETS],
                     filesystem={"read": [Path(signal.__file__).parent]})
    # Unlike a pipe, a socket reaches the agent while Box is stopped.
    ours, theirs = socket.socketpair()
    with ours, theirs, box.start(box.box_dir / "run" / "box.sock", held, stdin=theirs) as process:
        try:
            # Stopped, Box reads nothing before the agent has let go of its own copy.
            process.stdout.readline()
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED)
            # Nor can it perform the agent's connect().
            with socket.socket(socket.AF_UNIX) as broker:
                broker.connect(str(box.box_dir / "run" / "box.sock"))
                socket.send_fds(ours, [b"x"], [broker.fileno()])
            process.stdout.readline()
            process.send_signal(signal.SIGCONT)
            assert select.select([process.stdout], [], [], 20)[0]
            process.terminate()
            assert process.wait(20) == 128 + signal.SIGTERM
        finally:
            process.kill()
