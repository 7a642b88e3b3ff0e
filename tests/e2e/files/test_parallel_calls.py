"""Calls from several processes of one command are answered side by side."""

import os

from support.harness import PERMIT_FILES, PERMIT_SHELL
from support.live_box import live, status_of

WORK = """for mask in 022 027 077 002; do (umask $mask; mkdir $mask; for n in {1..300}; do
    echo $mask/$n > $mask/$n; read -r line < $mask/$n; [ $line = $mask/$n ] || echo wrong;
    done) & done; wait"""


def test_each_caller_gets_its_own_file_and_umask_from_a_bounded_number_of_threads(box):
    box.policy = PERMIT_SHELL + PERMIT_FILES
    box.agent["command"] = ["/usr/bin/dash", "-c", 'exec bash -c "$0"']
    with live(box) as shell:
        def threads():
            return int(status_of(shell.process.pid)["Threads"][0])

        assert shell.do("echo a > first; cat first") == (0, "a")
        before = threads()
        assert shell.do(WORK) == (0, "")
        assert threads() - before <= len(os.sched_getaffinity(0))
    for mask in "022", "027", "077", "002":
        modes = [path.stat().st_mode & 0o777 for path in (box.project / mask).iterdir()]
        assert modes == [0o666 & ~int(mask, 8)] * 300
