"""Every `box_dir` in data/box-dirs was written by a released format, and must open whole.

Never rewrite one. When a format changes, add another:

    BOX_BUILD=build PYTHONPATH=tests/e2e python3 tests/e2e/run/test_compatibility.py NAME
"""

import json
import re
import shutil
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import pytest

from support.harness import Box, program

FIXTURES = Path(__file__).parents[1] / "data" / "box-dirs"
# Each kind of stored thing: requests and outcomes, strings, numbers, entities, repeats.
POLICY = """permit(principal, action, resource);

@id("three_writes") forbid(principal, action == Box::Action::"fs:write", resource)
when temporal { count_within(1d, Box::Action::"fs:write"::request{}) > 3 };

@id("was_read") forbid(principal, action == Box::Action::"fs:delete", resource)
when temporal {
    formerly within 1d Box::Action::"fs:read"::response{
        input.path: context.input.path, input.operation: Box::FsReadOperation::"read_content" } };

@id("failures") forbid(principal, action == Box::Action::"shell:exec", resource)
when { context.input.program == "true" }
when temporal {
    sum_within(status, 1d, Box::Action::"shell:exec"::response{
        input.program: "grep", output.status: status }) >= 3 };
"""
# The first run ends well. The second is killed, so its events are in the WAL alone.
FIRST_RUN = "bash -c ': > one; : < café; : < café; rm café; grep -qs a absent'"
SECOND_RUN = "bash -c ': > two; : < notes; grep -q a /dev/null'; echo done; read _"


def set_up(box):
    box.policy = POLICY
    for name in ("café", "notes", "unread"):
        (box.project / name).touch()


def write_fixture(name):
    with tempfile.TemporaryDirectory(prefix="box-", dir="/var/tmp") as root:
        set_up(box := Box(Path(root)))
        box.run(FIRST_RUN)
        with box.start(SECOND_RUN, stdin=-1) as process:
            process.stdout.readline()
            time.sleep(2)
            process.kill()
        # The other folders are filled anew by each run.
        shutil.copytree(box.box_dir / "private", FIXTURES / name / "private")
        listing = box.verb("log", "--config", box.config_file, "--all", "--json").stdout
        (FIXTURES / name / "decisions.jsonl").write_text(listing)


@pytest.fixture(params=sorted(path.name for path in FIXTURES.glob("*")))
def restored(box, request):
    """The box, on a clock that reads an hour after the fixture was written."""
    fixture = FIXTURES / request.param
    set_up(box)
    shutil.copytree(fixture / "private", box.box_dir / "private", copy_function=shutil.copyfile)
    for folder in (box.box_dir, box.box_dir / "private", box.box_dir / "private/telemetry"):
        folder.chmod(0o700)
    box.policy = (fixture / "private/policy.dw").read_text()
    box.recorded = list(map(json.loads, (fixture / "decisions.jsonl").read_text().splitlines()))
    written = datetime.fromisoformat(box.recorded[-1]["time"][:19] + "+00:00").timestamp()
    (box.root / "shift").write_text(str(int(written + 3600 - time.time())))
    box.environment.update(LD_PRELOAD=str(program("shifted_clock.so")),
                           CLOCK_SHIFT_FILE=str(box.root / "shift"))
    box.write()
    return box


def test_it_opens_with_its_id_and_its_records(restored):
    box_id = re.search("box-[0-9a-f]{16}", (restored.box_dir / "private/box.toml").read_text())[0]
    assert restored.verb("check", "--config", restored.config_file).returncode == 0
    result = restored.shell("echo later")
    assert result.stdout == "later\n" and f"box {box_id} updated" in result.stderr
    assert "reset" not in result.stderr

    listing = restored.verb("log", "--config", restored.config_file, "--all", "--json")
    *earlier, latest = map(json.loads, listing.stdout.splitlines())
    assert (listing.stderr, latest["resource"]) == ("", "echo")
    assert [{key: now[key] for key in then}
            for now, then in zip(earlier, restored.recorded, strict=True)] == restored.recorded
    assert [each["rule"] for each in earlier if each["verdict"] == "deny"] == ["was_read"]


def test_its_history_still_decides(restored):
    result = restored.shell(": > three; : > four; rm café notes unread; true")
    assert sorted(path.name for path in restored.project.iterdir()) == ["café", "notes", "three"]
    assert re.findall(r"\[policy: (\w+)\]", result.stderr) == [
        "three_writes", "was_read", "was_read", "failures"]


def test_its_history_still_expires(restored):
    shift = restored.root / "shift"
    shift.write_text(str(int(shift.read_text()) + 24 * 3600))
    assert restored.shell(": > three && : > four && rm café notes && true").returncode == 0


if __name__ == "__main__":
    write_fixture(sys.argv[1])
