"""What a call gives back reaches its caller's memory, and never goes by a process id of the host,
which another process could have taken since."""

import os
import subprocess

import pytest

from support.harness import PERMIT_ALL, program, wait_until
from support.live_box import children, descendants, name_of, status_of
from support.probe import AT_FDCWD, in_roles

PR_SET_DUMPABLE = 4


def link_text(probe, site):
    (site.open / "link").unlink(missing_ok=True)
    os.symlink("the text", site.open / "link")
    room = probe.room(64)
    size = probe.readlinkat(probe.open(site.open), "link", room, 64)
    return probe.get(room, size)


@in_roles("shell", "native")
def test_a_result_is_not_written_by_process_id(site):
    site.box.launcher = [program("withhold"), "process_vm_writev"]
    with site.probe() as probe:
        assert link_text(probe, site) == b"the text"
        assert probe.readlinkat(AT_FDCWD, site.open / "link", 8, 64) == "EFAULT"


# Each child has `room` at the same address. It shows it after a readlink, or after a line of input.
FORKS = """if 1:
    import ctypes, os, signal, sys
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    room, readlink = ctypes.create_string_buffer(b"intact"), ctypes.CDLL(None).readlink
    ctypes.CDLL(None).prctl(15, b"forks")  # PR_SET_NAME
    idle, wake = os.pipe()
    print("ready", flush=True)
    for order in sys.stdin:
        if order == "wake\\n":
            os.rename("link", "moved")  # waits for the calls that Box is in the middle of
            os.rename("moved", "link")
            os.write(wake, b".")
        elif os.fork() == 0:
            readlink(b"link", room, 6) if order == "ask\\n" else os.read(idle, 1)
            os.write(1, room.value + b"\\n")
            os._exit(0)"""


@pytest.mark.parametrize("step", ["open", "write"])
def test_a_result_does_not_reach_the_next_process_with_its_callers_id(box, step):
    """Box is held at that step while its caller dies and another process is given the id."""
    is_root = os.geteuid() == 0
    box.launcher = ["unshare", *([] if is_root else ["--map-root-user"]), "--pid", "--fork",
                    "--kill-child", "--mount-proc", "sh", "-c", 'LD_PRELOAD=$0 "$@"',
                    program("held_result.so")]
    held = box.environment["HOLD_FILE"] = box.root / "held"
    box.policy = PERMIT_ALL
    (box.project / "link").symlink_to("result")

    def tell(order):
        print(order, file=process.stdin, flush=True)

    def fork(order, number):
        """Returns the child's id outside, or None if a thread of Box's has taken the number."""
        known = descendants(process.pid)
        subprocess.run(["nsenter", f"--target={first}", "--pid",
                        *([] if is_root else ["--user", "--preserve-credentials"]), "sh", "-c",
                        f"echo {number - 1} > /proc/sys/kernel/ns_last_pid"], check=True)
        tell(order)
        [child] = wait_until(lambda: [pid for pid in children(python) if pid not in known])
        return child if status_of(child)["NSpid"][depth] == str(number) else None

    def result_after(number, is_reused):
        held.with_suffix(f".{step}").touch()
        caller = fork("ask", number)
        wait_until(held.exists)
        successor = None
        if caller and is_reused:
            os.kill(caller, 9)
            wait_until(lambda: not os.path.exists(f"/proc/{caller}"))
            successor = fork("idle", number)
        held.unlink()
        if caller and is_reused:
            tell("wake")
        shown = process.stdout.readline().strip()
        has_id = successor if is_reused else caller
        return shown if has_id else result_after(number + 100, is_reused)

    with box.start('exec python3 -Ic "$0"', FORKS, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n", process.stderr.read()
        [first] = children(process.pid)
        depth = len(status_of(first)["NSpid"]) - 1
        [python] = (pid for pid in descendants(first) if name_of(pid) == "forks")
        assert result_after(10000, is_reused=False) == "result"
        assert result_after(20000, is_reused=True) == "intact"
        process.communicate(timeout=60)


@in_roles("shell", "native")
def test_a_caller_that_turns_off_core_dumps_gets_its_results(site):
    with site.probe() as probe:
        assert probe.prctl(PR_SET_DUMPABLE, 0) == 0
        assert link_text(probe, site) == b"the text"
        assert probe.readlinkat(AT_FDCWD, site.open / "link", 8, 64) == "EFAULT"


def test_each_process_of_an_environment_gets_its_own_results(box):
    box.policy = PERMIT_ALL
    box.config["shell"] = {"programs": "any"}
    result = box.run('exec python3 -Ic "$0"', f"""if 1:
        import ctypes, os, subprocess
        os.mkdir("d")
        for dumpable in 1, 0:
            ctypes.CDLL(None).prctl({PR_SET_DUMPABLE}, dumpable, 0, 0, 0)
            print(os.statvfs("d").f_namemax, flush=True)
            subprocess.run(["stat", "-fc", "%l", "."], cwd="d")""")
    assert result.stdout == "255\n" * 4, result.stderr
