"""The state directory: where it may be, the lock, the record and the aliases."""

import json
import os
import re
import subprocess

import pytest


def refusal(box, **options):
    result = box.run("echo started", **options)
    checked = box.verb("check", "--config", box.config_file, **options)
    assert (result.returncode, result.stdout, checked.returncode) == (1, "", 1), result.stderr
    assert result.stderr.endswith(checked.stderr)
    return result.stderr


def announcement(box):
    result = box.run("true")
    assert result.returncode == 0, result.stderr
    found = re.match(r"strands-box: box (box-[0-9a-f]{16}) (\w+) · config (.*)\n", result.stderr)
    return found and found.groups()


def test_is_created_private_whatever_the_umask(box):
    box.agent["env"] = {"KEY": "typed-secret"}
    assert box.run("true", umask=0).returncode == 0
    modes = {".": 0o700, "bin": 0o700, "run": 0o700, "trust": 0o700, "private": 0o700,
             "bin/bash": 0o500, "trust/cert.pem": 0o400, "private/box.toml": 0o600,
             "private/policy.dw": 0o400, "private/configured": 0o600}
    assert {name: (box.box_dir / name).stat().st_mode & 0o7777 for name in modes} == modes
    assert not any(b"typed-secret" in path.read_bytes()
                   for path in box.box_dir.rglob("*") if path.is_file())


def test_the_record_notices_each_change_and_keeps_its_id(box):
    box_id, change, file = announcement(box)
    assert (change, file) == ("created", str(box.config_file))
    kept = [box.box_dir / name for name in ("private/box.toml", "private/policy.dw", "bin/sh")]
    stamps = [path.stat().st_ctime_ns for path in kept]
    assert announcement(box) is None
    assert [path.stat().st_ctime_ns for path in kept] == stamps
    box.policy = "// edited\n"
    assert announcement(box)[:2] == (box_id, "updated")
    assert (box.box_dir / "private/policy.dw").read_text() == box.policy
    box.agent["env"] = {"A": "b"}
    assert announcement(box)[:2] == (box_id, "updated")


def test_a_bad_place_is_refused_with_nothing_created(box):
    deep = box.root.joinpath(*["x" * 200] * 2)
    deep.mkdir(parents=True)
    longest = deep / ("x" * (479 - len(str(deep))))
    (box.root / "link").symlink_to(box.project)
    box.write()
    before = sorted(box.root.rglob("*"))
    for path, message in [
        (box.root / "absent" / "state", "the box directory's parent does not exist; create it, "
         "because Box creates no directory above the one `box_dir` names"),
        (f"{longest}x", "is longer than 480 bytes"),
        (box.root / "a:b", "cannot go on PATH"),
        (box.root / "link" / "state",
         f"`box_dir` {box.project}/state is equal to or below the agent's workspace {box.project}"),
        (box.config_dir, f"configuration source {box.config_file} is inside `box_dir`"),
        (box.root / "link", f"box path is not a directory: {box.root}/link"),
        (box.policy_file, f"policy source {box.policy_file} is inside `box_dir`"),
    ]:
        box.config["box_dir"] = path
        assert message in refusal(box)
        assert sorted(box.root.rglob("*")) == before
    box.config["box_dir"] = longest
    assert announcement(box)[1] == "created"


def test_an_existing_directory_must_be_private_and_empty(box):
    box.box_dir.touch()
    assert "box path is not a directory" in refusal(box)
    box.box_dir.unlink()
    box.box_dir.mkdir()
    box.box_dir.chmod(0o750)
    assert f"unsafe box directory {box.box_dir}: its mode is not 0700" in refusal(box)
    box.box_dir.chmod(0o700)
    (box.box_dir / "mine").touch()
    assert "it is not empty and contains no valid private record" in refusal(box)
    assert os.listdir(box.box_dir) == ["mine"]
    (box.box_dir / "mine").unlink()
    assert announcement(box)[1] == "created"


def test_a_directory_of_another_user_is_refused(box):
    if os.geteuid() == 0:
        box.box_dir.mkdir(0o700)
        os.chown(box.box_dir, 65534, 65534)
    else:
        box.config["box_dir"] = "/usr/share"
    assert "it is not owned by the current user" in refusal(box)


@pytest.mark.parametrize("name", ["bin", "run", "trust", "private", "private/.lock", "bin/sh",
                                  "private/box.toml", "private/telemetry", "trust/cert.pem"])
def test_a_link_inside_is_never_followed(box, name):
    announcement(box)
    (box.box_dir / name).rename(box.root / "moved")
    (box.box_dir / name).symlink_to(box.root / "moved")
    assert re.search("is not a directory|is a symbolic link", refusal(box))


@pytest.mark.parametrize("edit, message", [
    (lambda text: text.replace("version = 1", "version = 2"),
     "box record is version 2, but this build understands 1; select an empty `box_dir`, or remove "
     "the stale box state before the next run"),
    (lambda text: 'version = 1\nname = "x"\n', "box record is version 1 of another program"),
    (lambda text: text[:45], "contains no valid private record"),
], ids=["newer", "foreign", "cut"])
def test_a_strange_record_is_refused_and_kept(box, edit, message):
    announcement(box)
    record = box.box_dir / "private/box.toml"
    text = edit(record.read_text())
    record.write_text(text)
    assert message in refusal(box)
    assert record.read_text() == text


def test_a_lost_history_is_refused(box):
    announcement(box)
    history = box.box_dir / "private/history.db"
    history.write_text("")
    assert f"the box record is committed, but the history {history} is empty" in refusal(box)
    history.unlink()
    assert "is absent" in refusal(box)


def test_one_run_owns_it_until_killed(box):
    live = box.box_dir / "private/live.json"
    with box.start("echo up; read line", stdin=subprocess.PIPE) as first:
        try:
            assert first.stdout.readline() == "up\n"
            assert json.loads(live.read_text())["owner_pid"] == first.pid
            second = box.run("echo started")
            assert (second.returncode, second.stdout) == (1, "")
            assert re.search("box box-[0-9a-f]{16} is already running", second.stderr)
            assert live.exists()
            assert box.verb("check", "--config", box.config_file).returncode == 0
            live.rename(box.root / "live.json")
            assert "another strands-box operation is in progress" in box.run("true").stderr
            (box.root / "live.json").rename(live)
        finally:
            first.kill()
    assert announcement(box) is None
    assert not live.exists()


def test_starts_from_whatever_a_killed_first_run_left(box):
    announcement(box)
    record = (box.box_dir / "private/box.toml").read_text()
    steps = ["", "private/", "private/.lock", "private/box.toml.0123456789ab.new",
             "private/box.toml", "private/policy.dw.0123456789ab.new", "bin/",
             "bin/zsh.0123456789ab.new"]
    for count in range(1, len(steps) + 1):
        root = box.config["box_dir"] = box.root / f"state-{count}"
        for name in steps[:count]:
            if name[-1:] in "/":
                (root / name).mkdir(0o700)
            else:
                (root / name).write_text(record if name.endswith(".toml") else "")
        announcement(box)
        assert not list(root.rglob("*.new"))


def test_the_aliases_follow_the_configuration(box):
    folder = box.box_dir / "bin"
    shells = ["bash", "python", "python3", "sh", "zsh"]
    box.config["mcp"] = {"s": {"type": "stdio", "command": ["cat"]}}
    announcement(box)
    assert sorted(os.listdir(folder)) == sorted(shells + ["cat"])
    content = (folder / "sh").read_bytes()

    del box.config["mcp"]
    (folder / "sh").chmod(0o700)
    (folder / "sh").write_bytes(bytes(len(content)))
    (folder / "sh").chmod(0o500)
    announcement(box)
    assert sorted(os.listdir(folder)) == shells
    assert len({path.stat().st_ino for path in folder.iterdir()}) == 1
    assert (folder / "sh").read_bytes() == content
