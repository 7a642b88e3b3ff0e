"""Shell commands and tools, beside the same commands outside a box."""

import contextlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from support.harness import REPOSITORY, Box
from rig import (REPEAT, ROUNDS, Sampler, medians, milliseconds, new_box, output_of, report,
                 run_words, timed_by_agent, timed_outside)

SPIN_SECONDS_MAX = 300
MAKEFILE = """all: $(patsubst %.c,%.o,$(wildcard src/lib/base/*.c src/lib/wire/*.c src/shim/*.c))
CFLAGS = -O2 -D_GNU_SOURCE -Isrc
"""


def timed_by_shell(box: Box, count: int, words: list[str]) -> Sampler:
    script = shlex.join([str(REPEAT), str(count), *words])
    return lambda: milliseconds(output_of(run_words(box, f"bash -c {shlex.quote(script)}"), box))


def compare(work: str, inside: Sampler, outside: Sampler, at_most: float,
            rounds: int = ROUNDS) -> None:
    boxed, bare = medians(inside, outside, rounds=rounds)
    report(work, f"{boxed:.2f} ms; outside {bare:.2f}", boxed / bare, at_most)


@contextlib.contextmanager
def busy_machine() -> Iterator[None]:
    spin = ["timeout", str(SPIN_SECONDS_MAX), "sh", "-c", "while :; do :; done"]
    spinners = [subprocess.Popen(spin) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.terminate()
            spinner.wait()


def measure_alias(scratch: Path) -> None:
    box = new_box(scratch)
    (box.project / "file").write_text("content\n")
    words = ["bash", "-c", "cat file"]
    compare("bash -c 'cat FILE'", timed_by_agent(box, 100, words),
            timed_outside(box, 100, words), 3)


def measure_tool(scratch: Path) -> None:
    box = new_box(scratch, "/usr/bin/dash", "-c")
    lists = {"read": [box.project], "write": [box.project]}
    box.config["tool"] = {"git": {"command": ["git"], "filesystem": lists}}
    words = ["git", "--version"]
    compare("git --version", timed_by_shell(box, 100, words), timed_outside(box, 100, words), 4)


def measure_grep(scratch: Path) -> None:
    box = new_box(scratch)
    shutil.copytree("/usr/include", box.project / "include", symlinks=True)
    files = sum(len(names) for _, _, names in os.walk(box.project))
    words = ["bash", "-c", "grep -r seccomp_notif include"]
    samplers = timed_by_agent(box, 2, words), timed_outside(box, 2, words)
    compare(f"grep -r, {files} files, idle", *samplers, 8, rounds=5)
    with busy_machine():
        compare(f"grep -r, {files} files, busy", *samplers, 8, rounds=5)


def measure_build(scratch: Path) -> None:
    box = new_box(scratch)
    shutil.copytree(REPOSITORY / "src", box.project / "src")
    (box.project / "Makefile").write_text(MAKEFILE)
    lists = {"read": [box.project], "write": [box.project]}
    box.config["tool"] = {"make": {"command": ["make"], "filesystem": lists}}
    words = ["bash", "-c", f"make -sB -j{len(os.sched_getaffinity(0))}"]
    compare("a C build as a tool", timed_by_agent(box, 1, words),
            timed_outside(box, 1, words), 1.05)
