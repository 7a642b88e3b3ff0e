"""A wrong clock, a damaged `box_dir`, and servers that stall or cut off."""

import contextlib
import os
import random
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from support.harness import PERMIT_ALL, program, wait_until
from support.live_box import live
from support.mcp_support import HttpClient, declare_remote, serve_scripted
from support.network import TIMEOUT, workload
from support.policy_driver import Driver, Refused
from support.history import Store
from support.rules import FAULT

FLIPS = 1000
TWO_WRITES = PERMIT_ALL + """
@id("budget") forbid(principal, action == Box::Action::"fs:write", resource)
when temporal { count_within(1h, Box::Action::"fs:write"::request{}) > 2 };"""


def test_a_clock_that_is_set_back_frees_no_budget(box):
    def shift_clock(seconds):
        (box.root / "next").write_text(str(seconds))
        (box.root / "next").replace(box.root / "shift")

    box.policy = TWO_WRITES
    box.environment.update(LD_PRELOAD=str(program("shifted_clock.so")),
                           CLOCK_SHIFT_FILE=str(box.root / "shift"))
    with live(box) as running:
        assert running.do("bash -c ': > a; : > b'") == (0, "")
        shift_clock(-100)
        assert "[policy: budget]" in running.do("bash -c ': > c'")[1]
        shift_clock(-7200)
        status, output = running.do("bash -c ': > c; cat a'")
        assert status != 0 and FAULT in output
        shift_clock(0)
        assert running.do("bash -c 'cat a'") == (0, "")
        assert "[policy: budget]" in running.do("bash -c ': > c'")[1]
        shift_clock(-7200)
    assert "the clock is more than 5 minutes behind" in running.stderr
    result = box.shell(": > c")
    assert result.returncode == 1 and "ahead of the clock. Correct the clock" in result.stderr
    assert sorted(os.listdir(box.project)) == ["a", "b"]
    shift_clock(3700)
    assert box.shell(": > c").returncode == 0


def replace(path, make):
    path.unlink()
    make(path)


def rewrite(change):
    def damage(path):
        content, mode = path.read_bytes(), path.stat().st_mode
        replace(path, lambda _: path.write_bytes(change(content)))
        path.chmod(mode)
    return damage


@pytest.mark.parametrize("damage", [
    os.unlink, rewrite(lambda content: b""), rewrite(lambda content: content[:len(content) // 2]),
    rewrite(lambda content: bytes(len(content))),
    rewrite(lambda content: random.Random(1).randbytes(len(content))),
    lambda path: replace(path, os.mkfifo), lambda path: replace(path, os.mkdir),
], ids=["deleted", "emptied", "halved", "zeroed", "scrambled", "a FIFO", "a directory"])
def test_damage_to_any_file_that_a_killed_run_left_frees_no_budget(box, damage):
    box.policy = TWO_WRITES
    with box.start("bash -c ': > a; : > b'; echo spent; read _", stdin=-1) as process:
        assert process.stdout.readline() == "spent\n"
        process.kill()
    sound = box.root / "sound"
    # A killed traced run leaves its views, which are read-only.
    subprocess.run(["chmod", "-Rf", "u+rwX", box.box_dir / "run" / "sandboxes"])
    shutil.copytree(box.box_dir, sound, ignore=shutil.ignore_patterns("*.sock", "sandboxes"))
    names = [path.relative_to(sound) for path in sound.rglob("*")
             if path.is_file() and (path.parent.name != "bin" or path.name == "bash")]
    assert {"history.db", "history.db-wal", "box.toml"} < {name.name for name in names}
    for name in [None, *names]:
        shutil.rmtree(box.box_dir)
        shutil.copytree(sound, box.box_dir)
        if name:
            damage(box.box_dir / name)
        result = box.shell(": > c", timeout=30)
        # The trust stores are written for the first command, which fails in the run's place.
        fails_late = f"strands-box: cannot write {name} " in result.stderr
        is_refused = ("strands-box: error: " in result.stderr or fails_late) and name is not None
        assert result.returncode == (125 if fails_late else 1), (name, result.stderr)
        assert not (box.project / "c").exists()
        assert is_refused or "[policy: budget]" in result.stderr, (name, result.stderr)


def test_a_trust_store_that_could_not_be_written_is_written_for_the_next_command(box):
    box.policy = TWO_WRITES
    box.run("true")
    in_the_way = box.box_dir / "run/trust.pem"
    in_the_way.unlink(missing_ok=True)
    in_the_way.mkdir()
    script = "bash -c true; echo $?; read _; bash -c true; echo $?"
    with box.start(script, stdin=-1) as process:
        assert process.stdout.readline() == "125\n"
        in_the_way.rmdir()
        assert process.communicate("\n")[0] == "0\n"


@pytest.fixture
def in_memory():
    """Where a sync costs nothing."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


def test_no_flipped_bit_in_the_history_frees_a_budget(in_memory):
    with Driver(in_memory / "log") as driver:
        store = Store(driver, in_memory)
        store.spend_budget()
        sound = {path: path.read_bytes() for path in in_memory.glob("history.db*")}
        flips = [(offset, 1 << bit) for offset, byte in enumerate(sound[store.path]) if byte
                 for bit in range(8)]
        refusals = 0
        for offset, bit in random.Random(1).sample(flips, FLIPS):
            for path, content in sound.items():
                path.write_bytes(content)
            damaged = bytearray(sound[store.path])
            damaged[offset] ^= bit
            store.path.write_bytes(damaged)
            try:
                store.load()
                assert store.connect() != "permit", (offset, bit)
            except Refused:
                refusals += 1
            driver.ask("close")
            (in_memory / "history.db-wal").unlink(missing_ok=True)
        assert FLIPS // 2 < refusals < FLIPS


PARTIAL_REPLIES = {
    "nothing": b"",
    "half a head": b"HTTP/1.1 200 OK\r\nContent-Le",
    "an interim reply": b"HTTP/1.1 103 Early Hints\r\n\r\n",
    "half a body": b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nab",
    "half a chunk": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nab",
    "no last chunk": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n",
    "a body of no stated length": b"HTTP/1.1 200 OK\r\n\r\nab",
}


@pytest.fixture(params=["other.test", "api.test"], ids=["plain", "scrubbed"])
def host(request, box, network):
    network.attach(box)
    box.policy = PERMIT_ALL
    box.config["egress"] = {"api": {"destinations": ["api.test"],
                                    "secret": {"ref": "env://KEY", "inject": "always"}}}
    box.environment["KEY"] = "made-up-secret-0123456789"
    return request.param


def serve_partial_replies(network, then):
    def handler(exchange):
        if exchange.path == "/whole":
            return exchange.answer()
        exchange.wfile.write(list(PARTIAL_REPLIES.values())[int(exchange.path[1:])])
        exchange.close_connection = True
        then(exchange.connection)
    return network.serve(handler)


def test_a_reply_that_is_cut_off_never_looks_whole(box, network, host):
    def reset(connection):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")

    serve_partial_replies(network, reset)
    with live(box) as running:
        for number, name in enumerate(PARTIAL_REPLIES):
            status, output = running.do(f"bash -c 'curl -sSf -o /dev/null https://{host}/{number}'")
            assert status in (18, 22, 56), (name, status, output)
        assert running.do(f"bash -c 'curl -sSf -o /dev/null https://{host}/whole'") == (0, "")


def test_a_server_that_stalls_holds_up_nothing_else_and_is_dropped_with_its_client(box, network,
                                                                                   host):
    def stall(connection):
        with contextlib.suppress(OSError):
            connection.recv(1)
        dropped.release()

    dropped = threading.Semaphore(0)
    server = serve_partial_replies(network, stall)
    with workload(box) as inside:
        clients = [inside.tunnel(host) for _ in PARTIAL_REPLIES]
        for number, client in enumerate(clients):
            client.send_head(f"/{number}")
        wait_until(lambda: len(server.seen) == len(clients))
        assert inside.tunnel(host).request("/whole").body == b"hello"
        assert not dropped.acquire(blocking=False)
        for client in clients:
            client.close()
        assert all(dropped.acquire(timeout=20) for _ in clients)


def test_the_box_ends_while_servers_stall(box, network, host):
    release = threading.Event()
    server = serve_partial_replies(network, lambda _: release.wait(2 * TIMEOUT))
    silent = network.bind(444)
    silent.listen()
    with live(box) as running:
        for url in [f"{host}:444", f"{host}/0", f"{host}/3"]:
            running.do(f"bash -c 'curl -s -o /dev/null https://{url}' &")
        wait_until(lambda: len(server.seen) == 2)
        unanswered, _ = silent.accept()
    unanswered.close()
    release.set()


@pytest.mark.parametrize("kind, prefix", [("application/json", ""),
                                          ("text/event-stream", "data: ")])
def test_no_part_of_an_mcp_result_that_is_cut_off_is_delivered(box, network, kind, prefix):
    def cut_off(exchange):
        exchange.read_body()
        exchange.send_head(headers={"Content-Type": kind, "Transfer-Encoding": "chunked"})
        exchange.send_chunk(f'{prefix}{{"jsonrpc":"2.0","id":7,"result":{{"unjudged":'.encode())
        exchange.close_connection = True

    network.attach(box)
    box.policy = PERMIT_ALL
    declare_remote(box)
    server = serve_scripted(network)
    with workload(box) as inside:
        client = HttpClient(inside).begin()
        sound, server.handler = server.handler, cut_off
        call = '{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"echo"}}'
        connection = inside.tunnel("mcp.test")
        connection.send_head("/mcp", "POST", {"Content-Length": len(call), "Mcp-Session-Id": "one"})
        connection.send(call)
        received = b""
        with contextlib.suppress(OSError):
            while part := connection.input.read1():
                received += part
        assert server.seen[-1].body == call.encode()
        assert b"unjudged" not in received and not received.endswith(b"0\r\n\r\n"), received
        server.handler = sound
        assert "result" in client.request("tools/call", name="echo")
