import shutil
from pathlib import Path

import pytest

from support.disk import Disk
from support.harness import PERMIT_ALL

MIB = 1 << 20
RELEASED = Path(__file__).parents[1] / "data" / "journals"


def kept_runs(project):
    return [int(row.split()[0]) for row in project.verb("runs").stdout.splitlines()[1:]]


def test_the_oldest_runs_go_first(project):
    project.configure("max_runs = 3")
    project.configure("max_mib = 3")
    for name in "abc":
        project.write(name, bytes(MIB + 1))
    for script in "true", "true", "rm a", "rm b":
        project.run(script)
    assert kept_runs(project) == [2, 3, 4]
    project.run("rm c")
    assert kept_runs(project) == [4, 5]


def test_a_run_that_fills_the_journal_gives_up_what_can_be_rebuilt_and_is_then_refused(project):
    project.configure("max_mib = 3")
    project.configure('rebuildable = ["./out/"]')
    project.write("rust/Cargo.toml", "")
    trees = ["node_modules", "rust/target", "out"]
    for name in *(f"{tree}/big" for tree in trees), "one", "two", "target/source":
        project.write(name, bytes(MIB + 1))
    result = project.run("rm -r node_modules one two rust/target out; rm target/source; "
                         "echo x > target/source; echo small > a.txt")
    assert "target/source: this change could not be undone" in result.stderr
    assert "`max_mib`" in result.stderr and "No space left" in result.stderr
    assert (project.path / "target/source").stat().st_size == MIB + 1

    undone = project.undo()
    for tree in trees:
        assert f"no room for {tree}/" in result.stderr and f"{tree}/ was given up" in undone.stderr
        assert not (project.path / tree / "big").exists()
    assert [(project.path / name).stat().st_size for name in ("one", "two", "a.txt")] == [
        MIB + 1, MIB + 1, len("hello\n")]


def test_a_full_disk_refuses_what_cannot_be_rebuilt(any_box):
    box = any_box
    box.config["journal"] = {"enabled": True}
    (box.project / "node_modules").mkdir()
    for name, size in ("small", 10), ("big", 9 * MIB), ("node_modules/big", 9 * MIB):
        (box.project / name).write_bytes(bytes(size))
    with Disk(box):
        assert "is full" in box.shell("rm -r small big node_modules").stderr
        assert [path.name for path in box.project.iterdir()] == ["big"]
        assert box.verb("undo", "--yes", "--config", box.config_file).returncode == 0
    assert (box.project / "small").read_bytes() == bytes(10)


@pytest.mark.parametrize("is_seen", [True, False])
def test_the_start_says_when_a_process_can_write_unseen(box, is_seen):
    box.policy = PERMIT_ALL
    box.agent["filesystem"] = {"write": [box.project]}
    box.config["journal"] = {"enabled": True}
    box.config["experimental-features"] = {"native-filesystem-policy": is_seen}
    result = box.run("echo x > made")
    assert ("undo is partial: [agent]" in result.stderr) != is_seen
    result = box.verb("undo", "--yes", "--config", box.config_file)
    assert ("what [agent] changed is not in the journal" in result.stderr) != is_seen
    assert (box.project / "made").exists() != is_seen


def test_a_box_without_a_journal_says_how_to_get_one(box):
    box.policy = PERMIT_ALL
    assert "changed" not in box.shell("touch made").stderr
    for verb in "diff", "undo", "runs":
        result = box.verb(verb, "--config", box.config_file)
        assert result.returncode == 1 and "journal.enabled = true" in result.stderr


@pytest.mark.parametrize("table, cause", [
    ({"max_mib": 1}, "enabled"),
    ({"enabled": True, "max_mib": 0}, "from 1 to"),
    ({"enabled": True, "max_runs": 501}, "from 1 to 500"),
    *(({"enabled": True, "rebuildable": [tree]}, "relative to the workspace")
      for tree in ("/out", "../out", "~/out", "", "*.o")),
])
def test_a_bad_table_is_refused(box, table, cause):
    box.config["journal"] = table
    result = box.run("true")
    assert result.returncode == 1 and cause in result.stderr


@pytest.mark.parametrize("fixture", sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def test_a_journal_of_a_released_format_is_undone(box, fixture):
    """Never rewrite one. Each holds a run of `rm -r docs link; echo new > notes; touch made`."""
    box.write()
    run = box.box_dir / "private/journal/1"
    shutil.copytree(fixture, run)
    records = (run / "entries").read_bytes().split(b"\0")
    records[1] = b"workspace " + bytes(box.project)
    (run / "entries").write_bytes(b"\0".join(records))
    (box.project / "notes").write_text("new\n")
    (box.project / "made").touch()
    assert box.verb("undo", "--yes", "--force", "--config", box.config_file).returncode == 0
    assert sorted(path.name for path in box.project.iterdir()) == ["docs", "link", "notes"]
    assert (box.project / "notes").read_text() == "old\n"
    assert (box.project / "link").read_text() == "guide\n"
    assert (box.project / "docs/guide").stat().st_mode == 0o100640
