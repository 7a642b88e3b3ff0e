"""A call that Box performs does no more than the kernel would, and holds up nobody else."""

import fcntl
import os
import signal
import struct

import pytest

from support.harness import PERMIT_FILES, PERMIT_SHELL, wait_until
from support.live_box import live
from support.probe import PUBLIC, in_roles

RLIMIT_NOFILE = 7


@in_roles("shell", "native", "deny")
def test_an_open_with_no_room_for_its_descriptor_changes_nothing(site):
    file, new = site.open / "file", site.open / "new"
    cases = [(file, os.O_WRONLY | os.O_TRUNC), (file, os.O_RDONLY | os.O_TRUNC),
             (new, os.O_WRONLY | os.O_CREAT), (new, os.O_RDWR | os.O_CREAT | os.O_EXCL)]
    with site.probe() as probe:
        assert probe.setrlimit(RLIMIT_NOFILE, struct.pack("QQ", 3, 64)) == 0
        assert [probe.open(*case) for case in cases] == ["EMFILE"] * len(cases)
        assert (file.read_bytes(), new.exists()) == (PUBLIC, False)

        assert probe.setrlimit(RLIMIT_NOFILE, struct.pack("QQ", 64, 64)) == 0
        for path, flags in cases:
            file.write_bytes(PUBLIC)
            new.unlink(missing_ok=True)
            assert probe.close(probe.open(path, flags)) == 0
            assert path.read_bytes() == b""


def test_the_history_has_an_error_for_an_open_with_no_room(box):
    (box.project / "file").write_text("text\n")
    box.policy = PERMIT_SHELL + PERMIT_FILES + """
        forbid (action == Box::Action::"fs:write") when temporal { count_within(1h,
            Box::Action::"fs:read"::response{ input.path: "~/project/file" }) > 0 };"""
    result = box.shell("(ulimit -n 3; : < file); : > early && echo early; "
                       "read -r _ < file; : > late && echo late")
    assert result.stdout == "early\n", result.stderr


@pytest.mark.parametrize("command", ["mkdir d", ": > d", "mkfifo d"])
def test_the_caller_s_umask_is_for_its_own_files_alone(box, command):
    box.policy = PERMIT_SHELL + PERMIT_FILES + """
        forbid (action == Box::Action::"fs:delete") when temporal {
            count_within(1h, Box::Action::"fs:write"::response{}) > 100 };"""
    assert box.shell(f"umask 777; {command}").returncode == 0
    assert (box.project / "d").stat().st_mode & 0o777 == 0
    assert [path for path in box.box_dir.rglob("*") if not path.lstat().st_mode & 0o400] == []
    assert box.shell("true").returncode == 0


@pytest.mark.parametrize("command, content", [
    ("cat leased > copy", "old"), ("echo -n new > leased", "new"),
    ("python3 -Ic 'import os; os.truncate(\"leased\", 1)'", "o")])
def test_a_wait_for_a_lease_stalls_nobody_else(box, command, content):
    leased = box.project / "leased"
    leased.write_text("old")
    box.policy = PERMIT_SHELL + PERMIT_FILES
    box.agent["command"] = ["/usr/bin/dash", "-c", 'exec bash -c "$0"']
    with live(box) as shell:
        with open(leased, "r+") as holder:
            fcntl.fcntl(holder, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(holder, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            shell.do(command + " &")
            wait_until(lambda: fcntl.fcntl(holder, fcntl.F_GETLEASE) != fcntl.F_WRLCK)
            assert shell.do("echo a > one; mv one two; cat two; kill -0 $!") == (0, "a")
            assert holder.read() == "old"
        assert shell.do("wait $!") == (0, "")
    assert leased.read_text() == content
