"""How cost grows when one thing is ten times its usual size."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from support.harness import Box
from rig import (POLICY, Sampler, key_rules, medians, new_box, output_of, report, run_words,
                 timed_by_agent, timed_outside)


def make_files(directory: Path, count: int) -> list[Path]:
    paths = [directory / f"{n // 100}" / f"{n}" for n in range(count)]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return paths


def start_time(box: Box) -> Sampler:
    box.agent["command"] = ["/bin/true"]
    return timed_outside(box, 10, run_words(box))


def start_with_rules(box: Box, count: int) -> Sampler:
    box.policy = POLICY + key_rules(count)
    return start_time(box)


def reads_with_rules(box: Box, count: int) -> Sampler:
    box.policy = POLICY + key_rules(count)
    make_files(box.project, 1000)
    return timed_by_agent(box, 3, ["bash", "-c", "cat */*"])


def start_with_grants(box: Box, count: int) -> Sampler:
    box.agent["filesystem"] = {"read_file": make_files(box.project, count)}
    return start_time(box)


def start_with_files(box: Box, count: int) -> Sampler:
    make_files(box.project, count)
    box.agent["filesystem"] = {"read": [box.project], "exec": [box.project]}
    return start_time(box)


def start_with_history(box: Box, count: int) -> Sampler:
    output_of(run_words(box, "1", "bash", "-c", f"for ((i = {count}; i--;)); do : > f; done"), box)
    return start_time(box)


def concurrent_commands(box: Box, count: int) -> Sampler:
    (box.project / "file").touch()
    box.agent["command"] = ["/usr/bin/dash", "-c"]
    script = "for i in 1 2 3 4 5; do bash -c 'cat file' || kill $$; done & " * count + "wait"
    return timed_outside(box, 1, run_words(box, script))


def boxes_at_once(box: Box, count: int) -> Sampler:
    boxes = [new_box(box.root, "/usr/bin/dash", "-c") for _ in range(count)]
    commands = [run_words(each, "bash -c true") for each in boxes]

    def sample() -> list[float]:
        start = time.monotonic()
        running = [subprocess.Popen(words, env=each.environment, stdin=subprocess.DEVNULL,
                                    stderr=subprocess.DEVNULL)
                   for each, words in zip(boxes, commands)]
        if any([process.wait() for process in running]):
            raise SystemExit("a box failed")
        return [(time.monotonic() - start) * 1000]
    return sample


CASES: list[tuple[str, Callable[[Box, int], Sampler], int]] = [
    ("start, by rules", start_with_rules, 50),
    ("reading 1,000 files, by rules", reads_with_rules, 50),
    ("start, by grants", start_with_grants, 20),
    ("start, by files in the project", start_with_files, 5000),
    ("start, by stored events", start_with_history, 10000),
    ("5 commands each, by concurrent loops", concurrent_commands, 8),
    ("one command each, by boxes at once", boxes_at_once, 10),
]


def measure_growth(scratch: Path) -> None:
    for work, prepare, usual in CASES:
        small, large = medians(*(prepare(new_box(scratch), size) for size in (usual, 10 * usual)),
                               rounds=3)
        report(work, f"{small:.1f} ms at {usual}, {large:.1f} ms at {10 * usual}", large / small)
