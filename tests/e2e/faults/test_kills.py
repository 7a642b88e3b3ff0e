"""SIGKILL of each of Box's processes, 200 times in all, while the box starts and while it works."""

import contextlib
import ctypes
import itertools
import os
import random
import re
import select
import signal
import subprocess
import time

import pytest

from support.harness import IS_TRACED, PATIENCE, wait_until, assert_sanitizers_are_quiet
from support.live_box import KERNEL, children, descendants, name_of, read_proc, status_of
from support.otlp import Collector
from support.history import REMEMBERS_WRITES, assert_writes_are_remembered

SEEDS, KILLS_PER_SEED = range(4), 50
PR_SET_CHILD_SUBREAPER = 36
WORK = """exec 3<&0; cat <&3 &
while [ $((n += 1)) -le 1000 ]; do
    bash -c ': > $0-a; getconf PAGESIZE > $0-b; : > $0-c' $0-$n; echo $n
done"""
LAUNCHER_HAS_A_PID_NAMESPACE = os.getuid() == 0 and KERNEL >= (6, 14)
STOPS_THE_BOX = {"supervisor", "launcher", "gateway"}
WAIT_SECONDS = 60 * PATIENCE
ROLES = [*sorted(STOPS_THE_BOX), "exporter", "init", "any"]
# The search for leaks runs in a child of the process that is exiting, which a kill can hit too.
LEAK_SEARCH_WAS_KILLED = re.compile(
    "LeakSanitizer (has encountered a fatal error|does not work under ptrace)")


def role_of(pid, supervisor):
    name, status = name_of(pid), status_of(pid)
    if pid == supervisor:
        return "supervisor"
    if name == "box-gateway":
        return "gateway" if read_proc(pid, "cmdline").count("\0") == 1 else "exporter"
    if name != "box-launcher" or "NSpid" not in status:
        return None
    is_grandchild = status_of(status["PPid"][0]).get("PPid") == [str(supervisor)]
    if IS_TRACED and is_grandchild:
        return "init"
    if status["NSpid"][-1] != "1":
        return "launcher" if status["PPid"] == [str(supervisor)] else None
    # The launcher's trial of namespaces has a process 1 too, a generation further down.
    return "launcher" if is_grandchild and LAUNCHER_HAS_A_PID_NAMESPACE else "init"


def kill_one(supervisor, role, chance):
    """Through a pidfd, so that an id which has passed to a stranger is never signalled."""
    pids = [pid for pid in [supervisor, *descendants(supervisor)]
            if role_of(pid, supervisor) == role or (role == "any" and pid != supervisor)]
    with contextlib.suppress(ProcessLookupError, IndexError):
        handle = os.pidfd_open(victim := pids[int(chance * len(pids))])
        try:
            if victim == supervisor or victim in descendants(supervisor):
                signal.pidfd_send_signal(handle, signal.SIGKILL)
                return True
        finally:
            os.close(handle)
    return False


@pytest.fixture
def orphans():
    """Whatever outlives a box becomes this process's child. The result reaps and lists those."""
    def remaining():
        for pid in set(children(os.getpid())) - earlier:
            os.waitpid(pid, os.WNOHANG)
        return set(children(os.getpid())) - earlier

    earlier = set(children(os.getpid()))
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    yield remaining
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


def next_line(process):
    assert select.select([process.stdout], [], [], WAIT_SECONDS)[0], "it neither works nor stops"
    return process.stdout.readline()


def measure_pace(box):
    """The seconds until each of an unharmed run's first three commands has ended, from the last."""
    times = [time.monotonic()]
    with box.start(WORK, "unharmed", stdin=subprocess.PIPE) as process:
        for _ in range(3):
            assert next_line(process), process.stderr.read()
            times.append(time.monotonic())
        process.terminate()
        process.communicate(timeout=WAIT_SECONDS)
    return [later - earlier for earlier, later in itertools.pairwise(times)]


def run_and_kill(box, label, role, dice, pace):
    """Kills at a random point of the start or of a command. Returns the status and stderr."""
    commands = dice.choice([0, 1, 1, 2])
    delay, chance = dice.uniform(0, pace[commands]), dice.random()
    with box.start(WORK, label, stdin=subprocess.PIPE) as process:
        try:
            for _ in range(commands):
                assert next_line(process), process.stderr.read()
            time.sleep(delay)
            wait_until(lambda: kill_one(process.pid, role, chance) or process.poll() is not None)
            if role not in STOPS_THE_BOX and next_line(process) and next_line(process):
                process.terminate()
            process.wait(WAIT_SECONDS)
            return process.returncode, process.communicate(timeout=WAIT_SECONDS)[1]
        finally:
            process.kill()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_kill_at_any_point_loses_no_event_and_leaves_nothing_running(box, orphans, seed):
    dice = random.Random(seed)
    box.policy = REMEMBERS_WRITES
    box.config["tool"] = {"getconf": {"command": ["getconf"]}}
    box.config["mcp"] = {"s": {"type": "stdio", "command": ["cat"]}}
    with Collector() as collector:
        box.config["telemetry"] = {
            "local": {"kind": "file", "destination": box.root / "records.jsonl"},
            "remote": {"kind": "otlp", "destination": collector.url, "include": ["deny"]}}
        pace = measure_pace(box)
        for kill in range(KILLS_PER_SEED):
            role = ROLES[(seed + kill) % len(ROLES)]
            status, stderr = run_and_kill(box, f"kill{kill}", role, dice, pace)
            story = f"kill {kill}, of {role}: status {status}\n{stderr}"
            assert_sanitizers_are_quiet(LEAK_SEARCH_WAS_KILLED.sub("", stderr))
            if role == "supervisor":
                assert status == -signal.SIGKILL, story
            elif role in STOPS_THE_BOX or status == 1:
                assert status == 1 and "strands-box: error: " in stderr, story
                assert "history" not in stderr and "box directory" not in stderr, story
            else:
                assert status in (128 + signal.SIGTERM, 128 + signal.SIGKILL), story
            wait_until(lambda: not orphans())

        assert len(os.listdir(box.project)) > KILLS_PER_SEED
        assert_writes_are_remembered(box)
    assert box.verb("log", "--config", box.config_file, "--all").returncode == 0


@pytest.mark.skipif(IS_TRACED or not LAUNCHER_HAS_A_PID_NAMESPACE,
                    reason="only root's launcher is two processes, from Linux 6.14")
def test_a_launcher_does_not_outlive_a_parent_that_dies_before_they_are_tied(box):
    def launchers():
        return [pid for pid in descendants(process.pid) if role_of(pid, process.pid) == "launcher"]

    box.environment["ASAN_OPTIONS"] = "detect_leaks=0"  # which cannot be traced
    box.wrapper = ["strace", "-Dfqq", "-o/dev/null", "--inject=prctl:delay_enter=300000:when=1"]
    assert box.run("echo ran").stdout == "ran\n"
    with box.start("read line", stdin=subprocess.PIPE) as process:
        wait_until(lambda: len(launchers()) == 2)
        assert kill_one(process.pid, "launcher", 0)
        process.wait(WAIT_SECONDS)
        stderr = process.communicate(timeout=WAIT_SECONDS)[1]
    assert process.returncode == 1 and "strands-box: error: " in stderr, stderr
