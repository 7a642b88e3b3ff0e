"""box-examiner parses what the workload can write, so it confines itself first."""

import os
import subprocess

from support.git import git
from support.harness import BUILD, wait_until
from support.live_box import status_of

EXAMINER = BUILD / "src/examiner/box-examiner"
YES, NO = 10, 11


def examine(*words, **options):
    return subprocess.Popen(["sh", "-c", 'exec "$@" 3<&0', "sh", EXAMINER, *words],
                            stdout=subprocess.PIPE, **options)


def test_it_is_confined_before_it_reads():
    with examine("mask", "values", stdin=subprocess.PIPE) as process:
        inherited = int(status_of(os.getpid())["Seccomp_filters"][0])
        wait_until(lambda: int(status_of(process.pid)["Seccomp_filters"][0]) > inherited)
        assert int(status_of(process.pid)["CapEff"][0], 16) == 0
        assert process.communicate(b"A=1\n")[0].endswith(b"\nA=masked\n")


def test_it_reads_an_index_only_inside_the_project(box):
    path = box.project / ".env"
    path.write_text("A=1\n")
    git(box.project, "init")
    git(box.project, "add", ".env")
    for root, answer in (box.project, YES), (box.config_dir, NO):
        with path.open() as file, examine("tracked", root, "", path, stdin=file) as process:
            assert process.wait() == answer
