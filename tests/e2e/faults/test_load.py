"""Too many processes, commands and waiting calls, and a full /tmp. Every flood ends by itself."""

import os
import signal
from pathlib import Path

import pytest

from support.harness import IS_TRACED, PERMIT_ALL, program, wait_until
from support.live_box import KERNEL, children, descendants, is_running, live, status_of

limits_processes = pytest.mark.skipif(os.getuid() == 0 and KERNEL < (6, 14),
                                      reason="root has no limit on processes before Linux 6.14")
# Box's own processes count, and root loses the 300 ids that the kernel reserves.
SLACK = 320
MIB = 1 << 20


@pytest.fixture
def box(box):
    box.launcher = ["nice"]
    box.policy = PERMIT_ALL
    box.config["tool"] = {"crowd": {"command": [program("crowd")]},
                          "perl": {"command": ["/usr/bin/perl"]}}
    return box


def start_crowd(running, count):
    _, output = running.do(f"bash -c '{program('crowd')} processes {count}' &", lines=1)
    return int(output.split()[0]), output.split()[1]


@limits_processes
@pytest.mark.parametrize("kind, setting, limit", [("processes", "", 4096), ("threads", "600", 600)])
def test_forking_stops_at_the_limit_and_leaves_the_machine_alone(box, kind, setting, limit):
    machines_limit = Path("/proc/sys/kernel/pid_max").read_text()
    box.environment["BOX_MAX_PROCESSES"] = setting
    box.agent["command"] = [program("crowd")]
    with box.start(kind, limit + 50) as process:
        try:
            count, cause = process.stdout.readline().split()
            assert cause == "EAGAIN" and limit - SLACK < int(count) < limit
            assert box.verb("check", "--config", box.config_file).returncode == 0
            assert Path("/proc/sys/kernel/pid_max").read_text() == machines_limit
        finally:
            process.terminate()
        assert "not limited" not in process.communicate()[1]


@limits_processes
def test_the_limit_on_processes_is_the_whole_boxs_and_cannot_be_raised(box):
    box.environment["BOX_MAX_PROCESSES"] = "700"
    with live(box) as running:
        # A keeper counts by itself, whatever this says.
        assert IS_TRACED or running.do("bash -c 'ulimit -u 701'")[0] == 1
        assert running.do("bash -c 'ulimit -u 699'")[0] == 0
        assert start_crowd(running, 360) == (360, "done")
        count, cause = start_crowd(running, 360)
        assert cause == "EAGAIN" and count < 340


@limits_processes
def test_a_command_with_no_room_is_refused_and_later_ones_run(box):
    box.environment["BOX_MAX_PROCESSES"] = "512"
    with live(box) as running:
        # The aliases' processes are made first, since the agent could not fork them later.
        assert running.do("""bash -c 'mkfifo /tmp/go{0..9}'; for fifo in /tmp/go?; do
            (read -r _ < $fifo; exec bash -c 'echo up; exec sleep 170') & done""") == (0, "")
        assert start_crowd(running, 550)[1] == "EAGAIN"
        parent = next(pid for pid in running.named("crowd") if len(children(pid)) > 1)
        # The first few commands find a sandbox that was built ahead, or room for one.
        for n in range(10):
            _, output = running.do(f"echo > /tmp/go{n}", lines=1)
            if output != "up":
                break
        assert "too many processes, for the box's limit of 512" in output
        os.kill(parent, signal.SIGKILL)
        running.wait_for_count("crowd", 0)
        assert running.do("bash -c 'echo again'") == (0, "again")


@pytest.mark.skipif(os.getuid() != 0, reason="only root's limit depends on the kernel")
def test_root_is_told_when_the_kernel_is_too_old_to_limit_it(box):
    box.launcher = ["setarch", "--uname-2.6"]
    result = box.shell("echo runs")
    assert result.stdout == "runs\n"
    assert "warning: the number of processes is not limited" in result.stderr


@pytest.mark.parametrize("name, value", [
    ("BOX_MAX_PROCESSES", "511"), ("BOX_MAX_PROCESSES", "4k"), ("BOX_MAX_PROCESSES", "9" * 30),
    ("BOX_MAX_TMP_MIB", "0"), ("BOX_MAX_TMP_MIB", "-1")])
def test_a_bad_limit_stops_the_run(box, name, value):
    box.environment[name] = value
    result = box.run("echo started")
    assert (result.returncode, result.stdout) == (1, "")
    assert f'{name} is "{value}", and must be a whole number from' in result.stderr


def test_commands_past_the_limit_are_refused_at_once(box):
    box.launcher += ["prlimit", "--nofile=1024:"]
    with live(box) as running:
        _, output = running.do("""i=0; while [ $((i += 1)) -le 520 ]; do
            bash -c 'echo up; exec sleep 170' & done""", lines=520)
        refusal = "strands-box: too many commands and tools at once; the limit is 512"
        assert sorted(output.splitlines()) == [refusal] * 8 + ["up"] * 512
        assert running.do("bash -c true") == (125, refusal)
        assert running.do("kill -KILL -1; wait")[0] == 0
        running.wait_for_count("sleep", 0)
        wait_until(lambda: running.do("bash -c 'echo again'") == (0, "again"))


def test_waiting_calls_take_a_limited_number_of_boxs_threads(box):
    (box.project / "wait.py").write_text("""if True:
        import os, threading
        def wait():
            try:
                os.open("fifo", os.O_RDONLY)
            except BlockingIOError:
                os.write(1, b"refused\\n")
        for _ in range(180):
            threading.Thread(target=wait).start()""")
    os.mkfifo(box.project / "fifo")
    with live(box) as running:
        _, output = running.do("for i in 1 2 3; do python3 wait.py & done",
                               lines=3 * 180 - 512)
        assert set(output.splitlines()) == {"refused"}
        assert 512 < int(status_of(running.process.pid)["Threads"][0]) < 512 + 32
        assert running.do("bash -c 'echo others run'")[1].endswith("others run")


def free_in_tmp(running):
    """Bytes and files."""
    status, output = running.do("bash -c 'stat -f -c \"%S %f %d\" /tmp'")
    assert status == 0, output
    block, blocks, files = map(int, output.split())
    return block * blocks, files


def test_tmp_is_a_quarter_of_memory_by_default(box):
    with live(box) as running:
        quarter = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") // 4
        assert quarter - MIB <= free_in_tmp(running)[0] <= quarter


def test_every_private_tree_draws_on_one_total(box):
    def tool_writes(path, mib):
        return running.do(f"""bash -c 'perl -e "open F, q(>{path}); syswrite(F, q(x) x 2**20)
            == 2**20 or exit 9 for 1..{mib}"'""")[0]

    box.environment["BOX_MAX_TMP_MIB"] = "16"
    with live(box) as running:
        assert [tool_writes("/tmp/a", 17), tool_writes("/dev/shm/a", 17)] == [9, 9]
        wait_until(lambda: free_in_tmp(running)[0] == 16 * MIB)
        status, output = running.do("bash -c 'head -c 17M /dev/zero > /tmp/big'")
        assert status == 1 and "No space left on device" in output
        assert [tool_writes("/tmp/a", 1), tool_writes("/dev/shm/a", 1)] == [9, 9]
        assert running.do("bash -c 'echo a > /dev/shm/a'")[0] == 1
        assert running.do("bash -c 'echo kept > file; rm /tmp/big'") == (0, "")
        assert [tool_writes("/tmp/a", 7), tool_writes("/dev/shm/a", 7)] == [0, 0]
    assert (box.project / "file").read_text() == "kept\n"


def test_commands_still_start_when_tmp_has_no_file_left(box):
    box.environment["BOX_MAX_TMP_MIB"] = "1"
    with live(box) as running:
        for _ in range(4):
            _, output = running.do("""n=0; while [ $((n += 1)) -le 300 ] && true > /tmp/$n;
                do :; done""")
            assert "No space left on device" in output
            assert running.do("bash -c 'perl -e \"print qq(tool\\n)\"'") == (0, "tool")
        assert running.do("bash -c 'rm /tmp/*; echo a > /tmp/a'") == (0, "")


@pytest.mark.parametrize("ending", ["exit", "its init is killed"])
def test_a_tools_trees_go_with_it_and_take_nothing_of_the_hosts(box_anywhere, ending):
    box = box_anywhere
    box.policy = PERMIT_ALL
    box.config["tool"] = {"perl": {"command": ["/usr/bin/perl"], "filesystem": {
        "read": [box.project], "write": [box.project]}}}
    (box.project / "litter.pl").write_text("""
        for $top ("/tmp", "/dev/shm") {
            chdir $top or die;
            symlink $ARGV[0], "project" and symlink "/host$ARGV[0]", "staged" or die;
            for (1..300) {
                mkdir "$_" and mkdir "0" and open F, ">$_/file" and print F "x" and close F or die;
                chmod 0, "$_" and chdir "0" or die;
            }
        }
        $0 = "litter";
        syswrite STDOUT, "made\\n";
        sleep 170;""")
    with live(box) as running:
        space, files = free_in_tmp(running)
        assert running.do(f"bash -c 'perl litter.pl {box.project}' 2>/dev/null &",
                          lines=1) == (0, "made")
        staged = list(box.box_dir.glob("run/sandboxes/*/*/project"))
        assert len(staged) == 2 if IS_TRACED else free_in_tmp(running)[1] < files - 1800
        [tool] = running.named("litter")
        os.kill(tool if ending == "exit" else int(status_of(tool)["PPid"][0]), signal.SIGKILL)
        wait_until(lambda: not staged[0].parents[1].exists() if IS_TRACED else
                   (now := free_in_tmp(running))[0] == space and now[1] > files - 30)
    assert os.listdir(box.project) == ["litter.pl"]


def test_a_sandbox_that_died_while_it_waited_is_not_used(box):
    def new_inits():
        """The command's own init may still be ending, but has no child by then."""
        return [pid for pid in running.named("box-launcher") if pid not in before and children(pid)]

    with live(box) as running:
        before = set(descendants(running.process.pid))
        assert running.do("bash -c true") == (0, "")
        [init] = wait_until(new_inits)
        spare = [init, *children(init)]
        os.kill(init, signal.SIGKILL)
        wait_until(lambda: not any(map(is_running, spare)))
        assert running.do("bash -c 'echo runs'") == (0, "runs")
