"""What a call gives back reaches its caller's memory, and never goes by a process id of the host,
which another process could have taken since."""

import os

from support.harness import PERMIT_ALL, program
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
