"""A file of records that keeps to a total size, and reading it back."""

import base64
import gzip
import json
import os
import random
import subprocess

import pytest

from support import otlp
from support.disk import Disk
from support.harness import PERMIT_ALL, PERMIT_SHELL, wait_until
from support.otlp import default_file

MIB = 1 << 20


@pytest.fixture(autouse=True)
def small_total(box):
    box.policy = PERMIT_ALL
    box.config["records"] = {"max_mib": 4}


def writes(prefix, count):
    """Each is a record of about 1 KB."""
    return f"for ((i = 0; i < {count}; i++)); do : >{prefix}$((i % 7)); done"


def written(prefix, count):
    return [f"~/project/{prefix}{i % 7}" for i in range(count)]


def bulky_commands(count):
    """Each leaves 64 KB of records, in which only the copy for the span is easy to compress."""
    words = " ".join(random.Random(n).randbytes(2000).hex() for n in range(8))
    return f"for ((i = 0; i < {count}; i++)); do true {words} {words[::-1]}; done"


def log(box, *flags):
    result = box.verb("log", "--config", box.config_file, "--json", *flags)
    assert result.returncode == 0, result.stderr
    return [json.loads(line)["resource"] for line in result.stdout.splitlines()], result.stderr


def parts_of(path):
    return sorted(path.parent.glob(path.name + ".part-*"))


def size_of(path):
    return sum(each.stat().st_size for each in [path, *parts_of(path)])


def test_the_log_reads_a_run_across_compressed_parts(box):
    box.shell(writes("a", 700))
    box.shell(writes("b", 1500))
    parts = parts_of(default_file(box))
    assert len(parts) >= 3 and all(part.stat().st_mode & 0o777 == 0o600 for part in parts)
    assert [part.name for part in parts] == [
        f"records.jsonl.part-{number + 1:06}.gz" for number in range(len(parts))]
    assert all(json.loads(line) for part in parts for line in gzip.open(part))
    assert log(box) == (written("b", 1500), "")
    assert log(box, "--all") == (written("a", 700) + written("b", 1500), "")
    assert len(box.verb("log", "--config", box.config_file).stdout.splitlines()) == 1500


def test_the_oldest_parts_go_and_the_log_says_so(box):
    box.shell(": >first")
    assert "lost" not in box.shell(bulky_commands(100) + "; : >last").stderr
    assert 2 * MIB < size_of(default_file(box)) <= 4 * MIB
    for flags in [], ["--all"]:
        resources, warnings = log(box, *flags)
        assert resources[-1] == "~/project/last" and "~/project/first" not in resources
        assert "are gone" in warnings and f"records 1 to {101 - len(resources)} of" in warnings
    box.shell(": >next")
    assert log(box) == (["~/project/next"], "")


def test_follow_misses_nothing_across_rotations(box):
    box.shell(": >start")
    output = box.root / "followed"
    with output.open("w") as sink:
        box.start_verb("log", "--config", box.config_file, "--follow", "--json", stdout=sink)
    wait_until(lambda: "project/start" in output.read_text())
    box.shell(writes("a", 2000) + "; : >end")
    wait_until(lambda: "project/end" in output.read_text())
    assert [json.loads(line)["resource"] for line in output.read_text().splitlines()] == [
        "~/project/start", *written("a", 2000), "~/project/end"]


def test_suggestions_come_from_every_part(box):
    box.policy = PERMIT_SHELL
    box.shell(f": >early; {bulky_commands(20)}; : >late")
    assert parts_of(default_file(box))
    box.policy += box.verb("policy", "suggest", "--config", box.config_file).stdout
    assert box.shell(": >early && : >late").returncode == 0


@pytest.mark.parametrize("moment", ["renamed", "compressing", "compressed"])
def test_a_rotation_that_was_cut_short_loses_and_repeats_nothing(box, moment):
    box.shell(": >one")
    path = default_file(box)
    plain = path.rename(f"{path}.part-000001")
    if moment != "renamed":
        name = "part-new" if moment == "compressing" else "part-000001.gz"
        path.with_suffix(f".jsonl.{name}").write_bytes(gzip.compress(plain.read_bytes()))
    assert log(box) == (["~/project/one"], "")
    box.shell(": >two")
    assert log(box, "--all") == (["~/project/one", "~/project/two"], "")
    assert [part.name for part in parts_of(path)] == ["records.jsonl.part-000001.gz"]


def test_a_damaged_part_costs_only_its_own_records(box):
    box.shell(writes("a", 1000) + "; : >last")
    first = parts_of(default_file(box))[0]
    os.truncate(first, first.stat().st_size // 2)
    resources, warnings = log(box)
    assert resources[-1] == "~/project/last" and f"{first}, which is damaged" in warnings


@pytest.mark.slow
def test_a_file_that_grew_with_no_bound_is_kept_whole(box):
    box.config["records"] = {"max_mib": 64}
    box.shell(writes("a", 1000))
    content = default_file(box).read_bytes()
    copies = 130 * MIB // len(content)
    default_file(box).write_bytes(content * copies)
    assert "compressing the" in box.shell(": >new").stderr
    assert size_of(default_file(box)) < 32 * MIB
    assert log(box, "--all") == (written("a", 1000) * copies + ["~/project/new"], "")


@pytest.mark.parametrize("bound", [{}, {"max_mib": 4}])
def test_a_declared_file_rotates_and_stands_alone_only_if_asked(box, bound):
    path = box.root / "declared"
    del box.config["records"]
    box.config["telemetry"] = {"local": {"kind": "file", "destination": path, **bound}}
    box.shell(writes("a", 1000))
    assert bool(parts_of(path)) == bool(bound) and log(box) == (written("a", 1000), "")
    with box.start("echo up; read _", stdin=subprocess.PIPE) as first:
        first.stdout.readline()
        box.config.update(name="other", box_dir=box.root / "other")
        box.config["telemetry"]["local"].pop("max_mib", None)
        second = box.run("true")
    assert ("cannot be shared" in second.stderr) == (second.returncode != 0) == bool(bound)


def test_the_agents_exports_cannot_push_a_decision_out(box):
    noise = base64.b64encode(random.Random(1).randbytes(300_000)).decode()
    export = {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": {"stringValue": noise}}]}]}]}
    result = otlp.run_sender(box, [otlp.post("/v1/logs", export)],
                             "bash -c ': >early'; for n in {1..20}; do send request-0; done")
    assert "lost 18 agent exports" in result.stderr and "max_mib" in result.stderr
    assert log(box) == (["~/project/early"], "")


def test_records_leave_a_small_disk_free_and_survive_its_filling(box):
    del box.config["records"]
    with Disk(box) as disk:
        path = disk.path / "state/private/telemetry/records.jsonl"
        assert "lost" not in box.shell(bulky_commands(200)).stderr
        free = os.statvfs(disk.path)
        assert free.f_bavail >= free.f_blocks // 11 and "are gone" in log(box)[1]
        before = size_of(path)
        disk.leave(pages=free.f_blocks // 20)
        assert "lost" not in box.shell(writes("a", 100)).stderr
        assert before * 3 // 4 < size_of(path) <= before


@pytest.mark.parametrize("tables, message", [
    ({"records": {"max_mib": 3}}, "must be from 4 to"),
    ({"records": {"max_mib": "1 GiB"}}, "must be a whole number"),
    ({"telemetry": {"a": {"kind": "file", "destination": "~/a"}}}, "bounds the default file"),
    ({"telemetry": {"a": {"kind": "otlp", "destination": "a.test", "max_mib": 9}}}, "only a file")])
def test_a_total_that_cannot_apply_is_refused(box, tables, message):
    box.config.update(tables)
    result = box.run("echo started")
    assert (result.returncode, result.stdout) == (1, "") and message in result.stderr
