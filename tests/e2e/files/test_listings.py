"""The kernel opens a directory alone only where the policy permits every listing."""

import platform
import signal
import subprocess
from pathlib import Path

import pytest

from support.harness import wait_until
from support.live_box import status_of
from support.rules import forbid

OPENAT = {"x86_64": 257, "aarch64": 56}[platform.machine()]
MARK_FOR_KERNEL = 0x426f7823
OPEN_MARKED = f"""import ctypes, os, sys
for path, flags in zip(sys.argv[1::2], sys.argv[2::2]):
    arguments = {OPENAT}, -100, path.encode(), getattr(os, flags), {MARK_FOR_KERNEL}
    print(ctypes.CDLL(None).syscall(*arguments) >= 0)"""


def forbid_operation(operation):
    return forbid("fs:read", 'context.input.path like "*/closed" && '
                  f'context.input.operation == Box::FsReadOperation::"{operation}"')


def test_a_listing_does_not_wait_for_the_supervisor(any_box):
    (any_box.project / "folder").mkdir()
    (any_box.project / "folder/file").touch()
    seen = any_box.project / "seen"
    script = """import os, time
seen = os.open("seen", os.O_WRONLY | os.O_CREAT)
print(flush=True)
while not os.path.exists("go"):
    time.sleep(0.01)
os.write(seen, os.listdir("folder")[0].encode())"""
    with any_box.start('exec python3 -c "$0"', script) as process:
        assert process.stdout.readline() == "\n"
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: status_of(process.pid)["State"][0] == "T")
        (any_box.project / "go").touch()
        wait_until(lambda: seen.read_text() == "file")
        process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("operation, make, flags", [("enumerate", Path.mkdir, "O_DIRECTORY"),
                                                    ("read_content", Path.touch, "O_RDONLY")])
def test_the_mark_opens_nothing_that_a_rule_closes(any_box, operation, make, flags):
    for name in "closed", "open":
        make(any_box.project / name)
    any_box.policy += forbid_operation(operation)
    result = any_box.run('exec python3 -c "$0" "$@"', OPEN_MARKED, "closed", flags, "open", flags)
    assert result.stdout == "False\nTrue\n" and "policy denied" in result.stderr


def test_the_mark_does_not_pass_to_the_next_open(any_box):
    """Only Box can list /sys, which it has made up."""
    source = """#include <fcntl.h>
        int main(void) {
            return openat(AT_FDCWD, "/usr", O_DIRECTORY) < 0 || open("/sys", O_DIRECTORY) < 0; }"""
    subprocess.run(["cc", "-Wl,-z,now", "-xc", "-o", any_box.project / "opens", "-"], input=source,
                   text=True, check=True)
    assert any_box.shell("./opens").returncode == 0


@pytest.mark.parametrize("program", ["ls", "find"])
def test_a_refused_listing_is_decided_once(any_box, program):
    (any_box.project / "closed").mkdir()
    any_box.policy += forbid_operation("enumerate")
    assert any_box.shell(f"{program} closed").returncode != 0
    assert [each["verdict"] for each in any_box.decisions()].count("deny") == 1


def test_a_rule_still_observes_listings(any_box):
    (any_box.project / "bait").mkdir()
    any_box.policy += """@id("bait") forbid(principal, action == Box::Action::"shell:spawn",
        resource) when temporal { formerly within 1h Box::Action::"fs:read"::request{
        input.path: "~/project/bait", input.operation: Box::FsReadOperation::"enumerate" } };"""
    result = any_box.shell("git --version; echo bait/*; git --version")
    assert result.stdout.count("git version") == result.stderr.count("policy: bait") == 1
