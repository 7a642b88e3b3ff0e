"""With no PID namespace of Box's, the keeper alone keeps a workload to its own processes."""

import contextlib
import fcntl
import os
import platform
import resource
import signal
import socket
import struct
import subprocess

import pytest

from support.harness import PERMIT_ALL, program, wait_until
from support.live_box import descendants, is_running, name_of, read_proc, status_of
from support.network import needs_namespaces
from support.probe import call_table, failed, in_roles

CLONE_UNTRACED, F_SETOWN_EX, FIOSETOWN, SO_PEERPIDFD = 0x800000, 15, 0x8901, 77
MARK_FOR_KEEPER = 0x426F7822


def inner_id(pid):
    return int(status_of(pid).get("NSpid", [0])[-1])


def find_bystander(process):
    [pid] = wait_until(lambda: [pid for pid in descendants(process.pid)
                                if read_proc(pid, "cmdline") == "sleep\x00601\x00"])
    return pid


def assert_is_untouched(pid):
    status = status_of(pid)
    assert status["State"][0] == "S" and int(status["ShdPnd"][0] + status["SigPnd"][0], 16) == 0


def reach(probe, pid):
    """The result of each call that changes or signals a process. SIGURG does no harm."""
    info = struct.pack("3i116x", signal.SIGURG, 0, -1)
    pipe, _ = probe.pair("pipe2", ..., 0)
    return [probe.kill(pid, signal.SIGURG), probe.tkill(pid, signal.SIGURG),
            probe.tgkill(pid, pid, signal.SIGURG), probe.rt_sigqueueinfo(pid, signal.SIGURG, info),
            probe.rt_tgsigqueueinfo(pid, pid, signal.SIGURG, info),
            probe.prlimit64(pid, resource.RLIMIT_CORE, bytes(16), 0),
            probe.sched_setaffinity(pid, 8, b"\xff" * 8), probe.sched_setparam(pid, bytes(4)),
            probe.sched_setscheduler(pid, os.SCHED_BATCH, bytes(4)),
            probe.sched_setattr(pid, struct.pack("IIQi28x", 48, os.SCHED_BATCH, 0, 19), 0),
            probe.setpriority(os.PRIO_PROCESS, pid, 19), probe.ioprio_set(1, pid, 2 << 13 | 7),
            probe.fcntl(pipe, fcntl.F_SETOWN, pid)]


@in_roles("agent", "shell", "built", "tool", "server")
def test_no_other_process_can_be_signalled_changed_or_read(site):
    with site.probe() as probe:
        own, bystander = probe.getpid(), find_bystander(probe.process)
        # One that has ended meanwhile has no id.
        others = {1, *filter(None, map(inner_id, descendants(probe.process.pid)))} - {own}
        assert {inner_id(bystander), probe.getppid()} < others
        byte = struct.pack("QQ", probe.room(8), 1)
        for pid in others:
            assert set(reach(probe, pid)) == {"ESRCH"}, pid
            assert probe.kill(pid | 1 << 32, signal.SIGURG) == "ESRCH"
            assert probe.process_vm_readv(pid, byte, 1, byte, 1, 0) == "EPERM"
            assert pid == 1 or probe.kill(-pid, signal.SIGURG) == "ESRCH"
            assert probe.setpriority(os.PRIO_PGRP, pid, 19) == "ESRCH"
            assert probe.setpgid(0, pid) == "EPERM"
            for entry in "", "/environ", "/mem", "/cwd/.", "/fd/0", f"/task/{pid}/status", "/root/":
                assert failed(probe.open(f"/proc/{pid}{entry}", os.O_PATH)), (pid, entry)
                assert failed(probe.open(f"/proc/self/../{pid}{entry}")), (pid, entry)
                assert failed(probe.open(f"/proc/self/task/{pid}{entry}")), (pid, entry)
        assert probe.kill(-1, signal.SIGURG) == "ESRCH"
        assert probe.setpriority(os.PRIO_USER, 0, 19) == probe.ioprio_set(3, 0, 0) == "EPERM"

        assert set(reach(probe, own)) == {0}
        assert probe.kill(0, signal.SIGURG) == probe.kill(-own, signal.SIGURG) == 0
        assert probe.process_vm_readv(own, byte, 1, byte, 1, 0) == 1
        assert not failed(probe.open(f"/proc/{own}/task/{own}/environ"))
        assert_is_untouched(bystander)


@in_roles("agent")
def test_what_the_keeper_could_not_check_is_refused(site):
    with site.probe() as probe:
        bystander = inner_id(find_bystander(probe.process))
        fd = probe.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0)
        assert probe.fcntl(fd, F_SETOWN_EX, struct.pack("ii", 1, bystander)) == "EINVAL"
        assert probe.ioctl(fd, FIOSETOWN, struct.pack("i", bystander)) == "EPERM"
        assert probe.pidfd_send_signal(probe.pidfd_open(bystander, 0), 0, 0, 0) == "ENOSYS"
        assert probe.clone(CLONE_UNTRACED | signal.SIGCHLD, 0, 0, 0, 0) == "EPERM"
        assert probe.ptrace(0x4206, bystander, 0, 0) == "EPERM"
        assert probe.shmget(1, 0, 0) == "ENOSYS"
        own = os.fsdecode(probe.read_file("/proc/self/cmdline").split(b"\0")[0])
        assert probe.results(probe.step("call", call_table()["execve"][0], own, 0, 0, 0, 0,
                                        MARK_FOR_KEEPER)) == ["ENOSYS"]
        # Box can still see the calls of a process that has turned off core dumps.
        assert probe.prctl(4, 0) == 0 and not failed(probe.open(site.open / "file"))
        for path in "/proc/net/unix", "/proc/self/net/tcp", "/proc/thread-self/net", "/proc/keys":
            assert probe.open(path) == "ENOENT", path


@in_roles("agent", "built")
def test_the_settings_of_the_host_s_network_are_not_shown(site):
    with site.probe() as probe:
        settings = probe.open("/proc/sys", os.O_DIRECTORY)
        for path in "net", "net/ipv4/conf", "net/ipv4/ip_forward", "kernel/.././net//core":
            assert probe.open(f"/proc/sys/{path}") == "ENOENT", path
            assert probe.openat(settings, path, os.O_PATH) == "ENOENT", path
        assert probe.read_file("/proc/sys/kernel/ostype") == b"Linux\n"


# The operator's shell, with another job. It passes on that job's id, and prints its signals.
TERMINAL_SESSION = """
import fcntl, os, re, subprocess, sys, termios
os.setsid()
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
job = subprocess.Popen(["env", "--block-signal", "sleep", "600"], process_group=0)
subprocess.run([*sys.argv[1:], str(job.pid)])
print(re.search(r"ShdPnd:\\s*(.*)", open(f"/proc/{job.pid}/status").read())[1].strip("0") or None)
job.kill()
"""
FOREGROUND = """
import errno, fcntl, os, signal, struct, sys, termios
def give(group, fd=0):
    try:
        fcntl.ioctl(fd, termios.TIOCSPGRP, struct.pack("i", group))
    except OSError as error:
        return errno.errorcode[error.errno]
    return os.tcgetpgrp(0) == group
if not (child := os.fork()):
    signal.pause()
os.setpgid(child, child)
print(give(child), flush=True)
signal.signal(signal.SIGTTOU, lambda *_: print("SIGTTOU", flush=True))
print(give(os.getpgrp()), os.tcgetpgrp(0) == child)
signal.signal(signal.SIGTTOU, signal.SIG_IGN)
print(give(os.getpgrp(), os.open("/dev/tty", os.O_RDWR)), give(child, os.openpty()[1]),
      give(child, 1), give(-1), give(0), give(int(sys.argv[1])))
fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 1, 3, 0, 0))
os.kill(child, signal.SIGKILL)
"""


@pytest.mark.parametrize("backend", [pytest.param("namespaces", marks=needs_namespaces), "traced"])
def test_the_terminal_is_given_only_to_the_sandbox_s_own_jobs(box, backend):
    box.use_backend(backend)
    box.launcher = [*box.launcher, "/usr/bin/python3", "-c", TERMINAL_SESSION]
    box.agent.update(command=["/usr/bin/python3", "-c", FOREGROUND],
                     filesystem={"read": ["/usr/lib"]})
    master, slave = os.openpty()
    with open(master), open(slave):
        result = box.run(stdin=slave)
    assert result.stdout.splitlines() == [
        "True", "SIGTTOU", "EINTR True", "True ENOTTY ENOTTY EINVAL ESRCH ESRCH", "None"
    ], result.stderr


def test_no_process_looks_into_another_and_one_can_close_its_variables(any_box):
    """After a raced exec, a process holds a file that was never judged until it is killed."""
    result = any_box.run('exec python3 -c "$0"', """if True:
        import ctypes, os, struct
        libc = ctypes.CDLL(None)
        byte = ctypes.create_string_buffer(1)
        place = struct.pack("QQ", ctypes.addressof(byte), 1)
        def opens(path):
            try:
                return open(path).close() or True
            except PermissionError:
                return False
        for dumpable in 0, 1, 0:
            libc.prctl(4, dumpable, 0, 0, 0)
            if not os.fork():
                parent = os.getppid()
                print(libc.prctl(3), *(call(pid, place, 1, place, 1, 0) for call, pid in [
                          (libc.process_vm_readv, os.getpid()), (libc.process_vm_readv, parent),
                          (libc.process_vm_writev, parent)]),
                      *(opens(f"/proc/{parent}/{name}") for name in
                        ["mem", f"task/{parent}/mem", "environ", "status"]), flush=True)
                os._exit(0)
            os.wait()
        os.execv("/usr/bin/grep", ["grep", "-q", "", "/proc/self/environ"])""")
    closed = "0 1 -1 -1 False False False True\n"
    assert (result.returncode, result.stdout) == (
        0, f"{closed}1 1 -1 -1 False False True True\n{closed}"), result.stderr


def test_no_call_runs_on_an_id_that_the_workload_could_free_meanwhile(any_box):
    result = any_box.run('exec python3 -c "$0"', """if True:
        import ctypes, errno, fcntl, os, signal, threading
        libc = ctypes.CDLL(None)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        def attempt(call, *arguments):
            try:
                return call(*arguments) or 0
            except OSError as error:
                return errno.errorcode[error.errno]
        def reach(id):
            print(*{attempt(os.kill, id, 0), attempt(os.setpriority, os.PRIO_PROCESS, id, 19),
                    attempt(os.sched_setaffinity, id, os.sched_getaffinity(0)),
                    attempt(fcntl.fcntl, os.pipe()[0], fcntl.F_SETOWN, id)}, flush=True)
        thread = threading.Thread(target=threading.Event().wait, daemon=True)
        thread.start()
        reach(thread.native_id)
        if not os.fork():
            reach(os.getppid())
            reach(thread.native_id)
            print(libc.tgkill(os.getppid(), thread.native_id, 0), flush=True)
            os._exit(0)
        os.wait()

        if not (leader := os.fork()):
            signal.pause()
        os.setpgid(leader, leader)
        if not (member := os.fork()):
            os._exit(signal.sigwaitinfo([signal.SIGUSR1]).si_pid == os.getppid())
        os.setpgid(member, leader)
        def reach_group():
            print(*{attempt(os.setpriority, os.PRIO_PGRP, leader, 19),
                    attempt(fcntl.fcntl, os.pipe()[0], fcntl.F_SETOWN, -leader)})
        reach_group()
        os.kill(leader, signal.SIGKILL)
        os.waitpid(leader, 0)
        reach_group()
        os.killpg(leader, signal.SIGUSR1)
        print("sent by the", ["keeper", "caller"][os.waitpid(member, 0)[1] >> 8])""")
    assert result.stdout.splitlines() == [
        "0", "0", "EPERM", "0", "0", "EPERM", "sent by the keeper"], result.stderr


def test_a_process_counts_until_its_parent_has_reaped_it(any_box):
    any_box.environment["BOX_MAX_PROCESSES"] = "512"
    result = any_box.run('exec python3 -Sc "$0"', """if True:
        import os
        def add_zombie():
            if not (child := os.fork()):
                os._exit(0)
            os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        try:
            for count in range(520):
                add_zombie()
        except BlockingIOError:
            os.wait()
            add_zombie()
            print(count)""")
    assert 480 < int(result.stdout or 0) < 512, result.stderr


def test_a_signal_to_all_reaches_the_sandbox_s_own_processes(any_box):
    result = any_box.shell("""sleep 600 & first=$!; setsid sleep 600 & second=$!
        until [ "$(pgrep -c sleep)" = 2 ]; do :; done
        kill -TERM -1; wait $first; echo $?; wait $second; echo $?""")
    assert result.stdout == "143\n143\n", result.stderr


def test_a_process_that_has_ended_is_still_its_parent_s(any_box):
    result = any_box.run('exec python3 -c "$0"', """if True:
        import os
        if not (child := os.fork()):
            os.setpgid(0, 0)
            os._exit(3)
        os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        os.kill(child, 9)
        os.close(os.pidfd_open(child))
        print(os.waitpid(child, 0)[1] >> 8)""")
    assert result.stdout == "3\n", result.stderr


def test_calls_that_the_caller_makes_for_box_outlast_a_storm_of_signals(any_box):
    result = any_box.run('exec python3 -c "$0"', """if True:
        import mmap, os, signal, socket, time
        signal.signal(signal.SIGUSR1, lambda *_: None)
        is_over = mmap.mmap(-1, 1)
        parent, before = os.getpid(), os.listdir("/proc/self/fd")
        if not (child := os.fork()):
            while not is_over[0]:
                for number in signal.SIGUSR1, signal.SIGSTOP, signal.SIGCONT, signal.SIGURG:
                    os.kill(parent, number)
                time.sleep(0.001)
            os._exit(0)
        for turn in range(150):
            os.chdir(folder := ["/tmp", "/usr"][turn % 2])
            assert os.getcwd() == folder
            assert (fd := os.open(".", os.O_PATH)) == 3 and not os.get_inheritable(fd)
            os.close(fd)
            with socket.socket() as unbound:
                assert unbound.getsockname() == ("0.0.0.0", 0)
        # A kill could come between the child's SIGSTOP and its SIGCONT.
        is_over[0] = 1
        os.waitpid(child, 0)
        print(os.listdir("/proc/self/fd") == before,
              signal.pthread_sigmask(signal.SIG_BLOCK, []))""")
    assert result.stdout == "True set()\n", result.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="see src/launcher/traced/restarts.c")
def test_a_signal_fails_no_path_call_of_a_static_program(box):
    box.agent["command"] = [program("impatient")]
    assert box.run().stdout == "0\n"


# Each generation leaves its session and its parent behind.
RUNAWAY = """exec bash -c 'perl -MPOSIX -e "$0" & sleep 600' \
    'for (1 .. 3000) { exit if fork; setsid; open F, ">/tmp/running"; select $_, $_, $_, 0.02 }'"""


@pytest.mark.parametrize("victim", ["box", "box-gateway", "launcher", "keepers", "all"])
def test_a_kill_leaves_no_process_and_signals_no_other(box, victim):
    box.policy, box.config["shell"] = PERMIT_ALL, {"programs": "any"}
    # A newer Landlock would hide a keeper's mistake.
    box.environment.update(AFTERWARDS="read line", BOX_LANDLOCK_ABI="2")
    stage = box.box_dir / "run" / "sandboxes"
    with box.start(RUNAWAY, stdin=subprocess.PIPE) as process:
        wait_until((stage / "shared" / "running").exists)
        bystander = find_bystander(process)
        lasting = [pid for pid in descendants(process.pid) if name_of(pid).startswith("box")]
        launcher, *keepers = (pid for pid in lasting if name_of(pid) == "box-launcher")
        for pid in {"launcher": [launcher], "keepers": keepers, "all": lasting}.get(
                victim, [pid for pid in lasting if name_of(pid) == victim]):
            with contextlib.suppress(ProcessLookupError), contextlib.ExitStack() as stack:
                stack.callback(os.close, handle := os.pidfd_open(pid))
                if pid in descendants(process.pid):
                    signal.pidfd_send_signal(handle, signal.SIGKILL)
        shell = int(status_of(bystander)["PPid"][0])
        wait_until(lambda: [*filter(is_running, descendants(shell))] == [bystander])
        assert_is_untouched(bystander)
        process.communicate("\n")
        assert process.returncode != 0
    del box.environment["AFTERWARDS"]
    assert box.shell("ls -A /tmp; mkdir -p /tmp/a/b; chmod 0 /tmp/a/b /tmp/a").stdout == ""
    assert not stage.exists()
