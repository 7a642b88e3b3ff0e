"""Start-up time and idle memory, beside bubblewrap, Codex's sandbox and sandbox-runtime."""

import subprocess
import time
from pathlib import Path

from support.harness import Box
from rig import Words, family, judged, medians, new_box, peers, report, run_words, timed_outside

MEMORY_TARGET_MIB = 12


def own_mebibytes(pid: int) -> float:
    """The proportional set size of every process but the workload, `cat`."""
    return sum(int(line.split()[1]) for member in family(pid)
               if Path(f"/proc/{member}/comm").read_text() != "cat\n"
               for line in Path(f"/proc/{member}/smaps_rollup").read_text().splitlines()
               if line.startswith("Pss:")) / 1024


def idle_mebibytes(box: Box, words: Words) -> float:
    with subprocess.Popen(words, cwd=box.project, env=box.environment, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0) as process:
        assert process.stdin and process.stdout
        process.stdin.write(b"up\n")
        if process.stdout.readline() != b"up\n":
            raise SystemExit(f"{words} did not start")
        time.sleep(0.5)
        return own_mebibytes(process.pid)


def measure_start(scratch: Path) -> None:
    box = new_box(scratch, "/bin/true")
    others = peers(box)
    counts = {"bubblewrap": 20, "Codex": 3, "sandbox-runtime": 1}
    own, *times = medians(timed_outside(box, 20, run_words(box)),
                          *(timed_outside(box, counts[name], [*words, "/bin/true"])
                            for name, words in others.items()))
    listed = ", ".join(f"{name} {each:.1f}" for name, each in zip(others, times))
    report("start, /bin/true, exit", f"{own:.1f} ms; {listed}", own / times[0], at_most=2)


def measure_memory(scratch: Path) -> None:
    box = new_box(scratch, "/usr/bin/dash", "-c")
    box.agent["filesystem"] = {"exec": ["/usr/bin/cat"]}
    own = idle_mebibytes(box, run_words(box, "bash -c true; exec cat"))
    listed = ", ".join(f"{name} {idle_mebibytes(box, [*words, '/usr/bin/cat']):.1f}"
                       for name, words in peers(box).items())
    report("idle memory, after one command",
           f"{own:.1f} MiB; {listed}  {judged(own, MEMORY_TARGET_MIB)}")
