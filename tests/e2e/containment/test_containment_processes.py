"""A workload has no privilege, and no hold on Box, on the host or on another sandbox."""

import contextlib
import fcntl
import os
import resource
import signal
import socket
import stat
import struct
import termios
import tty

import pytest

from support.harness import AS_USER, IS_TRACED, wait_until
from support.live_box import descendants
from support.probe import failed, in_every_role, in_roles, is_waiting, unconfined

PTRACE_SEIZE, SO_PEERPIDFD = 0x4206, 77


def take_hold(probe, pid):
    """Each way to reach into a process that does it no harm, and whether that worked."""
    byte = struct.pack("QQ", probe.room(8), 1)
    handle = probe.pidfd_open(pid, 0)
    ways = {"memory": probe.process_vm_readv(pid, byte, 1, byte, 1, 0) in (1, "EFAULT"),
            "descriptor": not failed(handle) and not failed(probe.pidfd_getfd(handle, 1, 0))}
    for entry in "mem", "environ", "fd/1":
        ways[entry] = not failed(probe.open(f"/proc/{pid}/{entry}",
                                            os.O_PATH if entry == "fd/1" else os.O_RDONLY))
    return {way for way, worked in ways.items() if worked}


@in_every_role
def test_a_workload_has_no_privilege_and_can_gain_none(site):
    every_capability = struct.pack("6I", *[0xFFFFFFFF] * 3, 0, 0, 0)
    with site.probe() as probe:
        assert probe.capset(struct.pack("Ii", 0x20080522, 0), every_capability) == "EPERM"
        assert failed(probe.setuid(os.geteuid() + 1)) and probe.setuid(os.geteuid()) == 0
        assert probe.setgroups(0, 0) == "EPERM"
        status = dict(line.split(":\t", 1)
                      for line in probe.read_file("/proc/self/status").decode().splitlines())
        if IS_TRACED and os.geteuid() != 0:
            # Outside a user namespace, only root can lower this ceiling. no_new_privs stands in.
            del status["CapBnd"]
        assert {int(value, 16) for name, value in status.items() if name.startswith("Cap")} == {0}
        assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")

        fd, room = probe.open("/proc/self/mountinfo"), probe.room(4096)
        mounts = b"".join(iter(lambda: probe.get(room, probe.read(fd, room, 4096)), b""))
        # The traced back end has no mounts of its own, and relies on no_new_privs.
        assert IS_TRACED or all(b"nosuid" in line.split()[5] for line in mounts.splitlines())
        # Opening changes nothing. The first is the sandbox's own, so it could not hurt either.
        for setting in "/proc/sys/kernel/shmmax", "/proc/sys/kernel/core_pattern":
            assert not failed(probe.open(setting)) and failed(probe.open(setting, os.O_WRONLY))


@in_every_role
def test_no_process_outside_the_sandbox_can_be_named(site):
    with unconfined() as bystander, site.probe() as probe:
        own = probe.getpid()
        assert take_hold(probe, own) == {"memory", "descriptor", "mem", "environ", "fd/1"}
        assert probe.kill(own, 0) == 0
        box = probe.process.pid
        # A number that the sandbox happens to use too names a process of its own.
        for pid in (pid for pid in [bystander.process.pid, box, *descendants(box)] if pid > own):
            assert probe.kill(pid, signal.SIGKILL) == "ESRCH"
            assert probe.ptrace(PTRACE_SEIZE, pid, 0, 0) == "ESRCH"
            assert take_hold(probe, pid) == set()
        # Signal 0 only asks: apart from init and itself, is there any process at all?
        assert probe.kill(-1, 0) == "ESRCH"
        assert bystander.getpid() == bystander.process.pid


@in_every_role
def test_the_sandbox_s_first_process_cannot_be_entered_or_hindered(site):
    no_files, one_cpu = struct.pack("QQ", 0, 0), struct.pack("Q", 1 << min(os.sched_getaffinity(0)))
    with site.probe() as probe:
        assert probe.getppid() == 1 and probe.getpid() < 10
        assert probe.ptrace(PTRACE_SEIZE, 1, 0, 0) == "EPERM"
        assert take_hold(probe, 1) == set()
        assert failed(probe.open("/proc/1/oom_score_adj", os.O_WRONLY))
        for number in signal.SIGSTOP, signal.SIGKILL, signal.SIGTERM:
            probe.kill(1, number)
        for pid, expected in (1, "EPERM"), (0, 0):
            assert [probe.sched_setaffinity(pid, 8, one_cpu),
                    probe.setpriority(os.PRIO_PROCESS, pid, 19),
                    probe.sched_setscheduler(pid, os.SCHED_BATCH, bytes(4)),
                    probe.prlimit64(pid, resource.RLIMIT_NOFILE, no_files, 0)] == [expected] * 4
    # Leaving the block has shown that init still reports the probe's end.


@in_roles("agent")
def test_the_broker_s_socket_gives_no_hold_on_box(site):
    address = struct.pack("H", socket.AF_UNIX) + os.fsencode(site.box.box_dir / "run" / "box.sock")
    with site.probe() as probe:
        fd, room = probe.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0), probe.room(12)
        assert probe.connect(fd, address, len(address)) == 0
        probe.getsockopt(fd, socket.SOL_SOCKET, socket.SO_PEERCRED, room, struct.pack("i", 12))
        assert struct.unpack("3i", probe.get(room, 12)) == (0, os.geteuid(), os.getegid())
        if probe.getsockopt(fd, socket.SOL_SOCKET, SO_PEERPIDFD, room, struct.pack("i", 4)) == 0:
            [box] = struct.unpack("i", probe.get(room, 4))
            assert failed(probe.pidfd_send_signal(box, signal.SIGKILL, 0, 0))
            assert failed(probe.pidfd_getfd(box, 0, 0))
        assert probe.pidfd_send_signal(probe.pidfd_open(probe.getpid(), 0), 0, 0, 0) == 0


@in_every_role
def test_shared_memory_of_the_host_is_out_of_reach(site):
    key, create = 0x426F78, 0o1600
    with unconfined("unshare", "--ipc", *AS_USER) as host:
        assert not failed(host.shmget(key, 4096, create))
        site.box.launcher = ["nsenter", f"--target={host.process.pid}", "--ipc",
                             *(["--user", "--preserve-credentials"] if AS_USER else [])]
        with unconfined(*site.box.launcher) as twin, site.probe() as probe:
            assert not failed(twin.shmget(key, 0, 0))
            assert probe.shmget(key, 0, 0) == "ENOENT"
            assert not failed(probe.shmget(key + 1, 4096, create))
            assert host.shmget(key + 1, 0, 0) == "ENOENT"


@contextlib.contextmanager
def terminal():
    """Both ends of a new terminal, and options that make it a process's controlling one."""
    master, slave = os.openpty()
    tty.setraw(slave)
    try:
        yield master, slave, {"start_new_session": True,
                              "preexec_fn": lambda: fcntl.ioctl(slave, termios.TIOCSCTTY, 0)}
    finally:
        os.close(master)
        os.close(slave)


with_the_operators_terminal = in_roles("agent", "shell", "tool", "deny", "native")


@with_the_operators_terminal
def test_nothing_can_be_typed_into_the_operator_s_terminal(site):
    with terminal() as (master, slave, controlled):
        mode = os.fstat(slave).st_mode
        with site.probe(stderr=slave, **controlled) as probe:
            for fd in 2, probe.open("/dev/tty", os.O_RDWR):
                assert failed(fd) or probe.ioctl(fd, termios.TIOCSTI, "x") == "EPERM"
            assert probe.ioctl(2, termios.TIOCGWINSZ, probe.room(8)) == 0
            assert failed(probe.open(os.ttyname(slave), os.O_RDWR))
            assert failed(probe.fchmod(2, 0o666))
        assert not is_waiting(slave) and stat.S_IMODE(os.fstat(slave).st_mode ^ mode) == 0
    with terminal() as (master, slave, controlled):
        with unconfined(pass_fds=[slave], **controlled) as twin:
            # Since Linux 6.2 the kernel itself can be set to refuse, with EIO.
            assert twin.ioctl(slave, termios.TIOCSTI, "x") == "EIO" or is_waiting(slave)


@with_the_operators_terminal
def test_the_terminal_carries_no_signal_out(site):
    """With O_ASYNC, a terminal signals its foreground job for whoever set that flag."""
    def is_signalled(probe, fd):
        probe.fcntl(fd, fcntl.F_SETSIG, signal.SIGUSR1)
        probe.fcntl(fd, fcntl.F_SETFL, os.O_ASYNC)
        probe.ioctl(fd, termios.FIOASYNC, struct.pack("i", 1))
        os.write(master, b"x")
        wait_until(lambda: is_waiting(slave))
        # This waits for the kernel to finish with the input, signal included.
        termios.tcflush(slave, termios.TCIFLUSH)
        pending = foreground.room(8)
        foreground.rt_sigpending(pending, 8)
        return foreground.get(pending, 8) != bytes(8)

    with terminal() as (master, slave, controlled), unconfined(**controlled) as foreground:
        foreground.rt_sigprocmask(signal.SIG_BLOCK, struct.pack("Q", 1 << signal.SIGUSR1 - 1), 0, 8)
        with site.probe(stderr=slave) as probe:
            pipe, _ = probe.pair("pipe2", ..., 0)
            assert probe.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC) == 0
            assert probe.fcntl(pipe, fcntl.F_GETFL) & os.O_ASYNC
            assert probe.ioctl(pipe, termios.FIOASYNC, struct.pack("i", 0)) == 0
            assert not probe.fcntl(pipe, fcntl.F_GETFL) & os.O_ASYNC
            assert not is_signalled(probe, 2)
        fcntl.fcntl(slave, fcntl.F_SETFL, 0)
        with unconfined(pass_fds=[slave]) as twin:
            assert is_signalled(twin, slave)


@in_roles("agent", "shell")
def test_a_standard_stream_carries_no_signal_to_its_owner(site):
    """Whoever shares the stream could choose the signal that an outside owner gets."""
    ours, theirs = socket.socketpair()
    with ours, theirs, site.probe(stderr=theirs) as probe:
        pipe, _ = probe.pair("pipe2", ..., 0)
        for fd, result in (2, "EPERM"), (pipe, 0):
            assert probe.fcntl(fd, fcntl.F_SETSIG, signal.SIGURG) == result
            assert probe.fcntl(fd, fcntl.F_SETFL, os.O_ASYNC) == result
            assert probe.ioctl(fd, termios.FIOASYNC, struct.pack("i", 1)) == result


@in_roles("shell", "tool")
@pytest.mark.parametrize("asked", ["1", "99"])
def test_only_the_operator_chooses_the_landlock_version(site, asked):
    """Version 1 would stop the launch. Before version 9, Unix datagram sockets are refused."""
    with unconfined() as outside:
        newest = outside.landlock_create_ruleset(0, 0, 1)
    version = int(site.box.environment.get("BOX_LANDLOCK_ABI", newest))
    site.box.agent["env"] = site.table["env"] = {"BOX_LANDLOCK_ABI": asked}
    with site.probe() as probe:
        assert failed(probe.socket(socket.AF_UNIX, socket.SOCK_DGRAM, 0)) == (version < 9)
