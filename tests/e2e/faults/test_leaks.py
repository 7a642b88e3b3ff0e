"""Many commands in one run leave nothing behind. BOX_TEST_COMMANDS says how many."""

import os

import pytest

from support.harness import IS_TRACED, PERMIT_ALL, is_sanitized, wait_until
from support.live_box import children, descendants, live, name_of, read_proc, status_of

COMMANDS = int(os.environ.get("BOX_TEST_COMMANDS", 1000))
WARM_UP = 200
GROWTH_MAX_KIB = 2048
POLICY = PERMIT_ALL + """
forbid(principal, action == Box::Action::"fs:read", resource)
when { context.input.path == "~/project/secret" };
forbid(principal, action == Box::Action::"shell:exec", resource)
when { context.input.program == "rm" };
forbid(principal, action == Box::Action::"net:connect", resource)
when { context.input.host == "other.test" };
forbid(principal, action == Box::Action::"fs:delete", resource)
when temporal { formerly within 1s Box::Action::"shell:exec"::response{ output.status: 99 } };"""
# Each with its status: files, denials, a tool, requests, and commands that end badly.
ROUND = [("true", 0), ("cat notes", 0), ("echo a > out", 0), ("echo a > /dev/shm/a", 0),
         ("cat secret", 1), ("rm notes", 126), ("getconf PAGESIZE", 0), ("absent", 127),
         ("kill -KILL $$", 137), ("sleep 60 & exit 3", 3)]
RARE = [("curl -sf http://api.test/", 0), ("curl -sf http://other.test/", 22)]


def run_commands(running, count):
    def script(commands):
        return " ".join(f"bash -c '{text}' >/dev/null 2>&1; [ $? = {status} ] || echo '{text}';"
                        for text, status in commands)

    assert running.do(f"""round=0; while [ $((round += 1)) -le {count // len(ROUND)} ]; do
        {script(ROUND)} if [ $((round % 10)) = 0 ]; then {script(RARE)} fi; done""") == (0, "")


def holdings(running):
    """The size of a closed /proc/<pid>/fd is its count, from Linux 6.2."""
    family = [running.process.pid, *descendants(running.process.pid)]
    try:
        return sorted((name_of(pid), os.stat(f"/proc/{pid}/fd").st_size, status_of(pid)["Threads"],
                       read_proc(pid, "mountinfo").count("\n"))
                      for pid in family)
    except (OSError, KeyError):
        return None


def is_at_rest(running):
    """A sandbox that is half built or half gone looks settled while it waits for a processor."""
    try:
        return all(status_of(thread)["State"][0] == "S"
                   for pid in [running.process.pid, *descendants(running.process.pid)]
                   for thread in os.listdir(f"/proc/{pid}/task"))
    except (OSError, KeyError):
        return False


def settled_holdings(running):
    def has_settled():
        seen.append(holdings(running))
        return seen[-1] and seen[-20:] == seen[-1:] * 20

    seen = []
    wait_until(lambda: is_at_rest(running) and has_settled(), seconds=60)
    return seen[-1]


def holds_no_more(now, before):
    """A traced agent is mediated. Its mediator adds a worker whenever calls happen to overlap, and
    keeps it, with up to three descriptors of its last caller's."""
    if not IS_TRACED or not now:
        return now == before
    (_, fds, [threads], _), (_, fds_before, [threads_before], _) = now[0], before[0]
    workers = int(threads) - int(threads_before)
    return now[1:] == before[1:] and workers <= 3 and fds - fds_before <= 3 * (workers + 1)


def memory_kib(running):
    top = [running.process.pid, *children(running.process.pid)]
    own = top + [pid for parent in top[1:] for pid in children(parent)]
    return sum(int(status_of(pid).get("RssAnon", [0])[0]) for pid in own)


def files_in_tmp(box, running):
    if IS_TRACED:
        # A sandbox's directory 0 holds what its view makes up.
        return len(list(box.box_dir.glob("run/sandboxes/*"))) + len(
            list(box.box_dir.glob("run/sandboxes/*/[1-9]/*")))
    total, free = running.do("bash -c 'stat -f -c \"%c %d\" /tmp'")[1].split()
    return int(total) - int(free)


@pytest.mark.timeout(180 + COMMANDS // 10)
def test_commands_leak_no_descriptor_thread_process_mount_or_memory(box, network):
    network.attach(box)
    network.serve(port=80, tls=False)
    box.policy = POLICY
    box.config["tool"] = {"getconf": {"command": ["getconf"]}}
    box.config["telemetry"] = {"none": {"kind": "file", "destination": "/dev/null"}}
    for name in ("notes", "secret"):
        (box.project / name).write_text("text\n")
    with live(box) as running:
        run_commands(running, WARM_UP)
        held, memory = settled_holdings(running), memory_kib(running)
        run_commands(running, COMMANDS)
        try:
            wait_until(lambda: holds_no_more(holdings(running), held))
        finally:
            print(f"held before: {held}\nheld after: {holdings(running)}")
        print(f"memory: {memory} KiB before, {memory_kib(running)} KiB after {COMMANDS} commands")
        # ASan keeps freed memory aside, and looks for leaks itself at exit.
        if not is_sanitized():
            assert memory_kib(running) - memory < GROWTH_MAX_KIB
        assert files_in_tmp(box, running) < 30
