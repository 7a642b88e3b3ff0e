"""Watches a running box from outside, and gives its agent one line of shell at a time."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

from support.harness import PATIENCE, assert_sanitizers_are_quiet, wait_until

KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
OBEY = 'echo ready; while read -r line; do eval "$line" 2>&1; echo "status $?"; done'


def read_proc(pid, name):
    """Empty once the process has gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""


def memory_holds(pid, text):
    """False once the process has gone."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError), \
            open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            # The sanitizers' shadow is far larger, and holds no data.
            if line.split()[1].startswith("rw") and end - start <= 64 << 20:
                with contextlib.suppress(OSError):  # unmapped meanwhile
                    if text.encode() in os.pread(memory.fileno(), end - start, start):
                        return True
    return False


def children(pid):
    tasks = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        tasks = list(Path(f"/proc/{pid}/task").iterdir())
    return [int(child) for task in tasks
            for child in read_proc(pid, f"task/{task.name}/children").split()]


def descendants(pid):
    direct = children(pid)
    return direct + [each for child in direct for each in descendants(child)]


def name_of(pid):
    return read_proc(pid, "comm").strip()


def is_running(pid):
    return read_proc(pid, "stat").rpartition(") ")[2][:1] not in ("", "Z")


def status_of(pid):
    """The fields of /proc/<pid>/status, each as a list of words."""
    return {name: value.split() for name, _, value in
            (line.partition(":") for line in read_proc(pid, "status").splitlines())}


class LiveBox:
    def __init__(self, process):
        self.process = process
        assert self.read_line() == "ready", process.stderr.read()

    def read_line(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return line.removesuffix("\n")

    def do(self, script, lines=0):
        """The status and output, which has at least `lines` lines: a background job's come late."""
        print(script.replace("\n", " "), file=self.process.stdin, flush=True)
        status, output = None, []
        while status is None or len(output) < lines:
            line = self.read_line()
            if line.startswith("status "):
                status = int(line.removeprefix("status "))
            else:
                output.append(line)
        return status, "\n".join(output)

    def named(self, name):
        return [pid for pid in descendants(self.process.pid) if name_of(pid) == name]

    def wait_for_count(self, name, count):
        wait_until(lambda: len(self.named(name)) == count, seconds=120)


@contextlib.contextmanager
def live(box, **options):
    """The agent must then end well. Afterwards the result has `stderr`."""
    with box.start(OBEY, stdin=subprocess.PIPE, **options) as process:
        try:
            running = LiveBox(process)
            yield running
            running.stderr = process.communicate(timeout=120 * PATIENCE)[1]
        finally:
            process.kill()
    assert_sanitizers_are_quiet(running.stderr)
    assert process.returncode == 0, running.stderr
