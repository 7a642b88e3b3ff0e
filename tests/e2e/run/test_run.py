"""The life of `box run`: statuses, signals, the network, and what is left afterwards."""

import os
import signal
import socket
import time

import pytest

from support.harness import PERMIT_ALL, wait_until
from support.live_box import descendants, is_running, name_of


def start_and_wait_for_line(box, script, **options):
    process = box.start(script, **options)
    assert process.stdout.readline() == "ready\n", process.communicate()
    return process


def test_streams_and_arguments_reach_the_agent(box):
    result = box.run('read line; echo "$line $0 $1"; echo oops >&2', "a b", "é", input="in\n")
    assert (result.returncode, result.stdout) == (0, "in a b é\n")
    assert result.stderr.endswith("oops\n")


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -9 $$", 137),
                                            ("kill -TERM $$", 143)])
def test_status_is_the_agents(box, script, status):
    assert box.run(script).returncode == status


def test_run_needs_a_configuration(box):
    result = box.verb("run")
    assert result.returncode == 2 and "--config" in result.stderr


def test_argument_that_is_not_utf8_is_bad_usage(box):
    result = box.run(os.fsdecode(b"echo \xff"))
    assert (result.returncode, result.stdout) == (2, "")
    assert "UTF-8" in result.stderr


def test_failed_exec_is_boxs_error(box):
    program = box.root / "broken"
    program.write_bytes(b"\0not a program")
    program.chmod(0o755)
    box.agent["command"] = [program]
    result = box.run()
    assert result.returncode == 1
    assert "strands-box: error: containment setup failed during target exec" in result.stderr


def test_kernel_without_landlock_is_refused(box):
    box.environment["BOX_LANDLOCK_ABI"] = "1"
    result = box.run("echo started")
    assert (result.returncode, result.stdout) == (1, "")
    assert "Landlock" in result.stderr
    box.environment["BOX_LANDLOCK_ABI"] = "2"
    assert box.run("echo started").stdout == "started\n"


def test_script_runs_with_its_interpreter_chain(box):
    script = box.root / "agent.sh"
    script.write_text("#!/bin/sh\necho from script $1\n")
    script.chmod(0o755)
    box.agent["command"] = [script]
    assert box.run("x").stdout == "from script x\n"


def test_standard_streams_can_be_reopened(box):
    output = box.root / "output"
    with output.open("w") as stdout:
        box.run("echo again > /dev/stdout; read line < /dev/stdout || echo unreadable >&2",
                stdout=stdout)
    assert output.read_text() == "again\n"


def test_other_descriptors_are_not_inherited(box):
    (box.root / "secret").write_text("secret\n")
    with (box.root / "secret").open() as secret:
        result = box.run(f"read line < /dev/fd/{secret.fileno()}; echo [$line]",
                         pass_fds=[secret.fileno()])
    assert result.stdout == "[]\n"


def test_agent_has_no_capability_and_sees_only_its_own_processes(box):
    result = box.run("while read key value; do case $key in Cap*|NoNew*|Seccomp:) echo $key$value;;"
                     " esac; done < /proc/self/status; echo /proc/[0-9]*")
    assert result.stdout.split() == [
        *(f"Cap{name}:{'0' * 16}" for name in ("Inh", "Prm", "Eff", "Bnd", "Amb")),
        "NoNewPrivs:1", "Seccomp:2", "/proc/1", "/proc/2"]


def test_hosts_loopback_is_out_of_reach(box):
    box.agent["command"] = ["/usr/bin/bash", "--norc", "-c"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        result = box.run(f"echo > /dev/tcp/127.0.0.1/{port} || echo refused;"
                         "echo > /dev/tcp/127.0.0.1/${HTTP_PROXY##*:} && echo gateway")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert result.stdout == "refused\ngateway\n"


def test_interrupt_is_forwarded_and_box_keeps_waiting(box):
    process = start_and_wait_for_line(box, "trap 'echo caught; exit 5' INT; echo ready;"
                                           "while :; do :; done")
    process.send_signal(signal.SIGINT)
    assert process.communicate()[0] == "caught\n"
    assert process.returncode == 5


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("trap, status", [("", 143), ("trap '' TERM;", 137)])
def test_termination_escalates(box, number, trap, status):
    process = start_and_wait_for_line(box, trap + "echo ready; while :; do :; done")
    process.send_signal(number)
    process.communicate()
    assert process.returncode == status


def test_ignored_hangup_stays_ignored(box):
    process = start_and_wait_for_line(
        box, "echo ready; read line; kill -HUP $$; echo $line", stdin=-1,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    process.send_signal(signal.SIGHUP)
    time.sleep(0.1)
    assert process.communicate("alive\n")[0] == "alive\n"


def test_survivors_are_asked_to_end_first(box):
    result = box.run("(trap 'echo asked; exit' TERM; : > /tmp/up; while :; do :; done) &"
                     "while [ ! -e /tmp/up ]; do :; done; exit 3")
    assert (result.returncode, result.stdout) == (3, "asked\n")


def test_nothing_outlives_sigkill_and_the_next_run_starts(box):
    box.policy = PERMIT_ALL
    box.config["tool"] = {"perl": {"command": ["/usr/bin/perl"]}}
    process = start_and_wait_for_line(
        box, "bash -c 'trap \"\" TERM HUP; sleep 300 & perl -e \"\\$|=1; print qq(ready\\n);"
             " sleep 300\"' & while :; do :; done")
    family = descendants(process.pid)
    assert set(map(name_of, family)) >= {"dash", "bash", "perl", "box-launcher", "box-gateway"}
    process.kill()
    process.communicate()
    wait_until(lambda: not any(map(is_running, family)))
    assert box.shell("echo again").stdout == "again\n"


def test_box_stops_when_its_launcher_dies(box):
    process = start_and_wait_for_line(box, "echo ready; while :; do :; done")
    family = descendants(process.pid)
    os.kill(next(pid for pid in family if name_of(pid) == "box-launcher"), signal.SIGKILL)
    assert "strands-box: error:" in process.communicate()[1]
    assert process.returncode == 1
    wait_until(lambda: not any(map(is_running, family)))


def test_nothing_is_created_in_the_project_or_the_home(box):
    box.policy = PERMIT_ALL
    assert box.shell("echo x > /tmp/x; python3 -c pass").returncode == 0
    assert list(box.home.rglob("*")) == [box.project]
