"""Everyday work in the box that `box init` writes: beside the same work outside, and in peers."""

import contextlib
import functools
import os
import re
import shlex
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support.agents import init_dash, make_repository
from support.harness import BOX, Box
import project
from rig import Sampler, Words, family, judged, medians, output_of, peers, report, timed_outside

CORES = len(os.sched_getaffinity(0))
RECORDS_TARGET_MB = 50


@dataclass(frozen=True)
class Work:
    title: str
    command: str
    at_most: float
    count: int = 1  # in one sample, which must be long beside the kernel's 10 ms of CPU time
    rounds: int = 5
    makes: str = ""  # a folder, which is removed before each sample
    judges_cpu: bool = False
    traced_at_most: float | None = None


WORK = {
    "status": Work("git status", "git status", 2, count=4),
    "find": Work("find, with a test on size", "find . -type f -size +1M", 2, count=3),
    "rg": Work("rg over every file", f"rg {project.NEEDLE} .", 3, count=2),
    "make": Work("a C build", f"make -sB -j{CORES}", 1.2, rounds=3, traced_at_most=1.6),
    "npm": Work("npm ci, offline", shlex.join(["npm", "ci", *project.NPM_OPTIONS]), 1.2, rounds=3,
                makes="node_modules", judges_cpu=True),
    "cp": Work("cp -r node_modules", "cp -r node_modules copy", 2, rounds=3, makes="copy",
               judges_cpu=True),
    "version": Work("git --version in a running shell", "git --version", 1.5, count=400),
}


def cpu_seconds(pid: int) -> float:
    """Of a process and all beneath it, with the children that they have reaped."""
    stats = (Path(f"/proc/{member}/stat").read_text() for member in family(pid))
    ticks = sum(int(field) for stat in stats for field in stat.rpartition(")")[2].split()[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


class Shell:
    """A running bash, in some sandbox or in none. The sandbox's own CPU time counts."""

    def __init__(self, box: Box, name: str, words: Words) -> None:
        self.errors = box.root / f"{name}.stderr"
        with self.errors.open("w") as errors:
            self.process = subprocess.Popen(words, cwd=box.project, env=box.environment, text=True,
                                            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                            stderr=errors, bufsize=1)

    def wait_until_ready(self) -> None:
        """Until then its processes come and go, and their CPU time cannot be read."""
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write("cat notes.md >/dev/null; echo\n")
        self.process.stdout.readline()

    def close(self) -> None:
        self.process.communicate()

    def time(self, work: Work) -> tuple[float, float]:
        """The milliseconds of wall and CPU time for doing it once."""
        assert self.process.stdin and self.process.stdout
        cpu_before, start = cpu_seconds(self.process.pid), time.monotonic()
        self.process.stdin.write(f"for ((n = {work.count}; n > 0; n--)); do {work.command} || "
                                 "break; done </dev/null >/dev/null; echo $n\n")
        if self.process.stdout.readline() != "0\n":
            raise SystemExit(f"`{work.command}` failed:\n{self.errors.read_text()}")
        wall, cpu = time.monotonic() - start, cpu_seconds(self.process.pid) - cpu_before
        return wall * 1000 / work.count, cpu * 1000 / work.count


def run_words(box: Box, script: str) -> Words:
    return [BOX, "run", "--config", box.config_file, "--", "-c", script]


def traced_words(box: Box, script: str) -> Words:
    """The same box with a directory of its own, so that both back ends can run at once."""
    config = box.config_file.with_name("traced.toml")
    config.write_text(re.sub(r"(?m)^box_dir *=.*", f'box_dir = "{box.root / "traced"}"',
                             box.config_file.read_text()))
    return ["env", "BOX_BACKEND=traced", BOX, "run", "--config", config, "--", "-c", script]


def measure_work(work: Work, box: Box) -> None:
    others = peers(box)
    starts = {"outside": ["bash"], "Box": run_words(box, "exec bash"),
              "Box, traced": traced_words(box, "exec bash"),
              **{name: [*others[name], "bash"] for name in ("bubblewrap", "sandbox-runtime")}}
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in starts}
    with contextlib.ExitStack() as stack:
        shells = {name: stack.enter_context(contextlib.closing(Shell(box, name, words)))
                  for name, words in starts.items()}
        for shell in shells.values():
            shell.wait_until_ready()
        shells["outside"].time(work)
        for _ in range(work.rounds):
            for name, shell in shells.items():
                if work.makes:
                    shutil.rmtree(box.project / work.makes)
                samples[name].append(shell.time(work))
    figures = {name: [statistics.median(kind) for kind in zip(*kept)]
               for name, kept in samples.items()}
    bare = figures.pop("outside")
    print(f"{work.title:<38}outside {bare[0]:.1f} ms, CPU {bare[1]:.1f} ms")
    for name, (wall, cpu) in figures.items():
        ratios = wall / bare[0], cpu / bare[1] if bare[1] else float("nan")
        target = {"Box": work.at_most, "Box, traced": work.traced_at_most}.get(name)
        verdict = judged(ratios[work.judges_cpu], target) if target else ""
        print(f"  {name:<36}wall {ratios[0]:.2f}, CPU {ratios[1]:.2f}  "
              f"{'CPU ' * (work.judges_cpu and bool(verdict))}{verdict}".rstrip(), flush=True)
    shutil.rmtree(box.project / "copy", ignore_errors=True)


def measure_records(box: Box) -> None:
    folder = box.box_dir / "private/telemetry"
    shutil.rmtree(folder, ignore_errors=True)
    counts = {"status": 20, "rg": 30, "find": 5, "npm": 1, "make": 10}
    output_of(run_words(box, " && ".join(f"bash -c {shlex.quote(WORK[name].command)}"
                                         for name, count in counts.items() for _ in range(count))),
              box)
    megabytes = sum(path.stat().st_blocks for path in folder.iterdir()) * 512 / 1e6
    listed = ", ".join(f"{count} {name}" for name, count in counts.items())
    report("records on disk",
           f"{megabytes:.1f} MB for {listed}  {judged(megabytes, RECORDS_TARGET_MB)}")


def measure_first_command(box: Box) -> None:
    others = peers(box)
    words = ["bash", "-c", "true"]
    own, bubblewrap, runtime = medians(
        timed_outside(box, 5, run_words(box, shlex.join(words))),
        timed_outside(box, 5, [*others["bubblewrap"], *words]),
        timed_outside(box, 1, [*others["sandbox-runtime"], *words]), rounds=3)
    report("start, one command, exit",
           f"{own:.1f} ms; bubblewrap {bubblewrap:.1f}, sandbox-runtime {runtime:.1f}",
           own / bubblewrap)


def measure_journal(box: Box) -> None:
    """Whole runs, so that what the journal does at a run's end counts too."""
    written = box.config_file.read_text()
    spare = box.root / "node_modules"
    shutil.copytree(box.project / "node_modules", spare, symlinks=True)

    def sampler(command: str, is_kept: bool) -> Sampler:
        def sample() -> list[float]:
            if not (box.project / "node_modules").exists():
                shutil.copytree(spare, box.project / "node_modules", symlinks=True)
            box.config_file.write_text(written if is_kept else written.replace(
                "journal.enabled = true", "journal.enabled = false"))
            os.sync()
            return timed_outside(box, 1, run_words(box, shlex.join(["bash", "-c", command])))()
        return sample

    for title, command, at_most in (("journal: a C build", WORK["make"].command, 1.05),
                                    ("journal: rm -rf node_modules", "rm -rf node_modules", 1.5)):
        kept, unkept = medians(sampler(command, True), sampler(command, False), rounds=5)
        report(title, f"{kept:.0f} ms; without it {unkept:.0f}", kept / unkept, at_most)
    box.config_file.write_text(written)
    spare.rename(box.project / "node_modules")


def measure_start_by_size(box: Box) -> None:
    small = Box(box.root / "small")
    make_repository(small)
    init_dash(small)
    large, empty = medians(*(timed_outside(each, 5, run_words(each, "bash -c true"))
                             for each in (box, small)), rounds=5)
    report("start, by the project's size", f"{large:.1f} ms; with two files {empty:.1f}",
           large / empty)


BENCHMARKS: dict[str, Callable[[Box], None]] = {
    **{name: functools.partial(measure_work, work) for name, work in WORK.items()},
    "records": measure_records,
    "first": measure_first_command,
    "size": measure_start_by_size,
    "journal": measure_journal,
}


def default_box(scratch: Path, file_count: int) -> Box:
    """Its agent is dash, whose every `bash` is a command, as an agent's is."""
    box = Box(scratch)
    project.fill(box, file_count)
    init_dash(box)
    os.sync()
    return box
