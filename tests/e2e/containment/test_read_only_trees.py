"""`deny_write`, and a link in a read list."""

import pytest

from support.harness import PERMIT_ALL, write_script

CHANGES = ["echo x > a/kept/new", "echo x >> a/kept/file", "rm a/kept/file", "mkdir a/kept/d",
           "mv a/kept/file a/out", "mv a/free a/kept/in", "chmod 600 a/kept/file", "mv a/kept a/b",
           "mv a b", "rm -r a/kept", "ln a/kept/file a/hard && echo x >> a/hard",
           "ln -s kept/file a/soft && echo x >> a/soft"]


@pytest.mark.parametrize("who", ["agent", "tool", "native"])
def test_deny_write_keeps_a_tree_as_it_is(box, who):
    kept = box.project / "a" / "kept"
    kept.mkdir(parents=True)
    for path in [kept / "file", kept.parent / "free"]:
        path.write_text("old\n")
    write_script(kept / "program", "#!/usr/bin/dash\necho ran\n")
    box.policy = PERMIT_ALL
    lists = {"read": [box.project], "write": [box.project], "deny_write": [kept]}
    script = "".join(f"({change}) 2>/dev/null && echo '{change}'; " for change in CHANGES)
    script += "cat a/kept/file; a/kept/program; echo x > a/new && mv a/new a/newer && echo twin"
    if who == "tool":
        box.config["tool"] = {"t": {"command": ["/usr/bin/dash"], "filesystem": lists}}
        result = box.run('exec bash -c \'/usr/bin/dash -c "$0"\' "$0"', script)
    else:
        box.config["experimental-features"] = {"native-filesystem-policy": who == "native"}
        box.agent["filesystem"] = {**lists, "exec": [kept, *(
            f"/usr/bin/{name}" for name in "rm mkdir mv chmod ln cat".split())]}
        result = box.run(script)
    assert result.stdout == "old\nran\ntwin\n", result.stderr
    assert sorted(path.name for path in kept.iterdir()) == ["file", "program"]
    assert f"deny_write  {kept}  (read-only)" in result.stderr


def test_a_read_list_may_name_a_link_to_a_file(box):
    for name in ["target", "other"]:
        (box.home / name).write_text(f"{name}\n")
    for name in ["one", "two", "project/inside"]:
        (box.home / name).symlink_to(box.home / "target")
    box.agent["filesystem"] = {"read": ["~/one"], "read_file": ["~/two"]}
    result = box.run("for name in one two target other; do read x < ~/$name && echo $x; done")
    assert result.stdout == "target\n" * 3
    assert f"{box.home}/one -> {box.home}/target" in result.stderr

    (box.home / ".ssh").mkdir()
    (box.home / ".ssh" / "id").write_text("made up")
    (box.home / "key").symlink_to(".ssh/id")
    for lists, reason in [({"read": ["~/project/inside"]}, "the workload could point"),
                          ({"read": ["~/key"]}, "is a symbolic link"),
                          ({"write_file": ["~/one"]}, "is a symbolic link")]:
        box.agent["filesystem"] = lists
        result = box.run("true")
        assert result.returncode == 1 and reason in result.stderr
