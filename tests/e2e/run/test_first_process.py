"""Box as a container's first process, here in a PID namespace of the test's."""

import os
import signal
import subprocess

import pytest

from support import otlp
from support.harness import AS_USER, PERMIT_ALL, wait_until
from support.live_box import children, descendants, live, memory_holds, name_of, status_of
from support.otlp import Collector

CONTAINER = ["unshare", *AS_USER, "--pid", "--fork", "--kill-child", "--mount-proc"]


@pytest.fixture(autouse=True)
def contained(box):
    box.launcher = CONTAINER
    box.policy = PERMIT_ALL


def first_process(process):
    (pid,) = wait_until(lambda: children(process.pid))
    assert status_of(pid)["NSpid"][-1] == "1"
    return pid


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -KILL $$", 137)])
def test_the_status_is_the_agent_s(box, script, status):
    assert box.run(script).returncode == status


def test_orphans_are_reaped(box):
    with live(box) as running:
        pid = first_process(running.process)
        own = children(pid)
        as_user = ["--user", "--preserve-credentials"] if AS_USER else []
        # As `kubectl exec` leaves them.
        subprocess.run(["nsenter", f"--target={running.process.pid}", *as_user,
                        f"--pid=/proc/{running.process.pid}/ns/pid_for_children",
                        "sh", "-c", "sleep 600 & sleep 600 &"], check=True)
        orphans = set(children(pid)) - set(own)
        assert len(orphans) == 2
        for orphan in orphans:
            os.kill(orphan, signal.SIGKILL)
        wait_until(lambda: children(pid) == own)
        assert running.do("bash -c 'echo still'") == (0, "still")


def test_sigterm_reaches_the_agent_and_the_records_reach_the_collector(box):
    with Collector() as collector:
        box.config["telemetry"] = {"fleet": {"kind": "otlp", "destination": collector.url}}
        with box.start("trap 'bash -c \"echo last words\"; exit 3' TERM; echo ready; read line",
                       stdin=subprocess.PIPE) as process:
            assert process.stdout.readline() == "ready\n"
            os.kill(first_process(process), signal.SIGTERM)
            assert (process.stdout.read(), process.wait()) == ("last words\n", 3)
    records = [item.attributes for item in otlp.items(collector.requests(), "logs", "box")]
    assert ["echo", "last", "words"] in [record.get("process.command_args") for record in records]
    assert records[-1]["strands.box.control.operation"] == "box_stopped"


def test_sigterm_ends_a_verb_that_has_no_handler_for_it(box):
    os.mkfifo(pipe := box.root / "trace")
    box.write()
    with box.start_verb("policy", "replay", box.policy_file, pipe) as process, pipe.open("w"):
        os.kill(first_process(process), signal.SIGTERM)
        assert process.wait(20) == 128 + signal.SIGTERM


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can read its memory")
def test_it_keeps_no_secret_and_no_capability(box):
    box.environment["KEY"] = secret = "made-up-5d1c9e07"
    box.config["egress"] = {"api": {"destinations": ["api.test"], "secret": {"ref": "env://KEY"}}}
    with live(box) as running:
        pid = first_process(running.process)
        assert not memory_holds(pid, secret) and int(status_of(pid)["CapPrm"][0], 16) == 0
        assert any(memory_holds(each, secret) for each in descendants(pid)
                   if name_of(each) == "box-gateway")


def test_the_agent_has_the_container_s_terminal_and_ctrl_z_does_not_strand_it(box):
    def type_until(keys, answer):
        os.write(keyboard, keys)
        while answer not in process.stdout.readline():
            assert process.poll() is None, process.stderr.read()

    keyboard, terminal = os.openpty()
    box.launcher = [*CONTAINER, "setsid", "--ctty"]
    with box.start("trap 'echo caught' INT; trap 'echo resumed' CONT; echo ready;"
                   "until read line; do :; done; echo got $line", stdin=terminal) as process:
        type_until(b"", "ready")
        type_until(b"\x03", "caught")
        type_until(b"\x1a", "resumed")
        type_until(b"more\n", "got more")
    os.close(keyboard)
    os.close(terminal)
    assert process.returncode == 0
