import os
import re
import struct
import subprocess

import pytest

from support.agents import git
from support.harness import wait_until
from support.trees import describe


def test_a_wrecked_repository_comes_back_and_the_users_own_work_stays(project):
    project.write("src/main.c", "int main;\n")
    git(project.box, "add", "src")
    git(project.box, "commit", "-mSecond")
    for name in "a.txt", "notes/todo", ".env.example", "node_modules/m/index.js":
        project.write(name, f"my {name}\n")
    before = describe(project.path)

    script = "git reset --hard; git clean -fdx; rm -rf .git/refs src; echo done; read _"
    with project.start(script, stdin=subprocess.PIPE) as run:
        while run.stdout.readline() != "done\n":
            assert run.poll() is None
        assert not (project.path / "notes").exists()
        project.write("saved", "meanwhile")
        closing = run.communicate("\n")[1].splitlines()[-1]
    assert closing == ("strands-box: 5 files and .git changed; see `box diff --agent shell` or "
                       "`box undo --agent shell`")

    project.undo()
    after = describe(project.path)
    assert b"meanwhile" in after.pop("saved")
    assert after == before
    git(project.box, "fsck")


def test_it_shows_its_plan_and_asks(project):
    project.run("rm a.txt; echo x > new; mkdir -p node_modules/m; touch node_modules/m/{1,2}")
    changed = describe(project.path)
    plan = "restore  a.txt\nremove   new\nremove   node_modules/ (0 to restore, 2 to remove)\n"
    assert project.verb("undo", "--dry-run").stdout == plan
    for answer in "n\n", "":
        assert project.verb("undo", input=answer, status=1).stdout == plan
    assert describe(project.path) == changed
    project.verb("undo", input=" Y\r\n")
    assert sorted(os.listdir(project.path)) == [".git", ".gitignore", "a.txt"]
    assert "nothing differs" in project.verb("undo").stderr


def test_a_file_that_was_changed_since_is_left_alone_unless_forced(project):
    project.write("b.txt", "b")
    project.run("echo box > a.txt; rm b.txt; mkdir made; touch made/1")
    project.write("a.txt", "mine")
    project.write("made/mine", "mine")
    result = project.undo(status=1)
    assert re.findall("left alone: (.*?):", result.stderr) == ["a.txt", "made"]
    assert [(project.path / name).read_text() for name in ("a.txt", "b.txt")] == ["mine", "b"]
    assert os.listdir(project.path / "made") == ["mine"]

    result = project.undo("--force", "a.txt")
    assert (project.path / "a.txt").read_text() == "hello\n"
    project.undo(*result.stderr.split("box undo ")[-1].split())
    assert (project.path / "a.txt").read_text() == "mine"


def test_what_the_user_saves_over_the_runs_change_is_left_alone(project):
    with project.start("echo box | tee a.txt > made; echo; read _", stdin=subprocess.PIPE) as run:
        run.stdout.readline()
        project.write("draft", "mine").rename(project.path / "a.txt")
        assert "is running" in project.undo(status=1).stderr
        assert "running" in project.verb("runs").stdout
        assert "+box" in project.verb("diff").stdout
        run.communicate("\n")
    assert "left alone: a.txt" in project.undo(status=1).stderr
    assert (project.path / "a.txt").read_text() == "mine"
    assert not (project.path / "made").exists()


def test_a_file_that_the_run_only_opened_is_the_users_to_change(project):
    project.run(": >> a.txt; touch brief; rm brief")
    project.write("a.txt", "mine")
    project.write("brief", "mine")
    assert "nothing differs" in project.undo("--force").stderr


def test_paths_choose_a_part_and_its_folders(project):
    for name in "src/deep/one", "src/deep/two", "sub/kept":
        project.write(name, name)
    project.run("rm -r src; mv a.txt moved")
    project.undo("../src/deep/one", "../a.txt", cwd=project.path / "sub")
    assert os.listdir(project.path / "src/deep") == ["one"]
    assert [(project.path / name).stat().st_nlink for name in ("a.txt", "moved")] == [1, 1]
    assert "did not change sub" in project.undo("sub", status=1).stderr
    assert "outside the workspace" in project.undo("..", status=1).stderr
    project.undo()
    assert not (project.path / "moved").exists()
    assert sorted(os.listdir(project.path / "src/deep")) == ["one", "two"]


def test_a_file_comes_back_into_a_folder_that_the_user_has_removed(project):
    for name in "gone/deep/file", "kept/file":
        project.write(name, name)
    before = describe(project.path)
    project.run("rm gone/deep/file kept/file")
    os.removedirs(project.path / "gone/deep")
    after = describe(project.path)
    project.undo()
    assert describe(project.path) == before
    project.undo("--run", "2")
    assert describe(project.path) == after


@pytest.mark.parametrize("change", ["mv made other", "rm -r made"])
def test_the_users_file_in_a_folder_that_the_run_made_comes_back(project, change):
    script = f"mkdir made; touch made/boxs; echo; read _; {change}"
    with project.start(script, stdin=subprocess.PIPE) as run:
        run.stdout.readline()
        project.write("made/mine", "mine")
        run.communicate("\n")
    project.undo()
    assert [path.read_text() for path in project.path.glob("[mo]*/*")] == ["mine"]
    assert os.listdir(project.path / "made") == ["mine"]


def test_runs_are_listed_and_undone_in_turn(project):
    project.write(".env", "KEY=1\n")
    states = [describe(project.path)]
    for script in "mv a.txt b.txt", "echo more >> b.txt", "rm b.txt; cat .env || :":
        project.run(script)
        states.append(describe(project.path))
    rows = [row.split(None, 4) for row in project.verb("runs").stdout.splitlines()[1:]]
    assert [(row[0], row[3]) for row in rows] == [("1", "2"), ("2", "1"), ("3", "1")]
    assert rows[0][4].endswith("-c mv a.txt b.txt")
    assert ".env" in project.verb("log", "--run", "3", "--denied").stdout
    log = project.verb("log", "--run", "1").stdout
    assert "a.txt" in log and ".env" not in log

    for number in 3, 2, 1:
        project.undo("--run", number)
        assert describe(project.path) == states[number - 1]
    assert "not kept" in project.undo("--run", "99", status=1).stderr
    assert "takes a number" in project.undo("--run", "x", status=1).stderr


def test_a_tree_moves_back_without_a_copy(project):
    inode = project.write("data/big", bytes(3 << 20)).stat().st_ino
    project.configure("max_mib = 1")
    project.run("mv data elsewhere")
    project.undo()
    status = (project.path / "data/big").stat()
    assert (status.st_ino, status.st_nlink) == (inode, 1)
    project.undo("--run", "2")
    assert (project.path / "elsewhere/big").stat().st_ino == inode
    project.undo()
    assert (project.path / "data/big").stat().st_ino == inode


def test_a_file_that_is_moved_or_linked_out_of_the_workspace_comes_back(project):
    project.write("b.txt", "b")
    before = describe(project.path)
    project.run('mv a.txt ~/a; ln b.txt ~/b; echo x | tee ~/a ~/b')
    project.undo()
    assert describe(project.path) == before
    assert project.run("cat ~/a ~/b").stdout == "x\nx\n"


def test_no_link_leads_undo_outside_the_workspace(project):
    outside = project.box.root / "outside"
    outside.mkdir()
    (outside / "file").write_text("theirs")
    before = describe(outside)
    project.write("dir/file", "ours")
    project.write("plain", "ours")
    project.run("rm -r dir plain; mkdir made; touch made/file")
    (project.path / "dir").symlink_to(outside)
    (project.path / "plain").symlink_to(outside / "file")
    (project.path / "made/file").unlink()
    (project.path / "made").rmdir()
    (project.path / "made").symlink_to(outside)
    assert "theirs" not in project.verb("diff").stdout
    project.undo(status=1)
    assert describe(outside) == before
    project.undo("--force")
    assert describe(outside) == before
    assert (project.path / "dir/file").read_text() == "ours"


@pytest.mark.parametrize("path", ["../victim", "{root}/home/victim", "a/../../victim", ""])
def test_an_entry_that_names_a_path_outside_is_refused(project, path):
    victim = project.box.home / "victim"
    victim.touch()
    project.run("touch made")
    entries = project.box.box_dir / "private/journal/1/entries"
    forged = path.format(root=project.box.root).encode()
    entries.write_bytes(entries.read_bytes().replace(b"0 made\0", b"0 " + forged + b"\0"))
    assert "damaged" in project.undo("--force", status=1).stderr
    assert victim.exists()


def test_an_undo_that_is_killed_can_be_run_again(project):
    for number in range(400):
        project.write(f"tree/{number % 20}/{number}", str(number))
    before = describe(project.path)
    project.run("mv tree moved; rm -r moved/1*; for f in moved/2/*; do echo x >> $f; done")
    for sign in "moved/9", "tree/0":
        was_there = (project.path / sign).exists()
        with project.box.start_verb("undo", "--yes", cwd=project.path,
                                    stdout=subprocess.DEVNULL) as undo:
            while (project.path / sign).exists() == was_there and undo.poll() is None:
                pass
            undo.kill()
    project.undo()
    assert describe(project.path) == before


def kill_a_run(project):
    """Returns once a change is surely later than the run."""
    with project.start("echo box | tee a.txt > made; echo; read _", stdin=subprocess.PIPE) as run:
        run.stdout.readline()
        run.kill()
    entries = project.box.box_dir / "private/journal/1/entries"
    wait_until(lambda: project.write("clock", "x").stat().st_mtime > entries.stat().st_ctime + 1.1)


def test_a_later_change_is_told_from_those_of_a_killed_run(project):
    kill_a_run(project)
    project.write("a.txt", "mine")
    assert "killed" in project.verb("runs").stdout
    assert "left alone: a.txt" in project.undo(status=1).stderr
    assert not (project.path / "made").exists()

    project.undo("--force")
    project.undo("--run", "3")
    project.undo("--run", "2")
    assert "left alone: a.txt" in project.undo(status=1).stderr
    assert (project.path / "a.txt").read_text() == "mine"
    assert not (project.path / "made").exists()


def test_a_killed_run_is_undone_after_the_run_that_followed_it(project):
    kill_a_run(project)
    project.run("echo later > a.txt; mv made moved")
    project.undo()
    project.undo("--run", "1")
    assert (project.path / "a.txt").read_text() == "hello\n"
    assert not (project.path / "made").exists()


def test_a_change_of_group_is_shown_and_undone(project):
    other = min(set(os.getgroups() if os.geteuid() else [1]) - {os.getegid()}, default=None)
    if other is None:
        pytest.skip("this user has one group")
    os.chown(project.path / "a.txt", -1, other)
    project.run(f"chgrp {os.getegid()} a.txt")
    assert "# a.txt: its group was" in project.verb("diff").stdout
    project.undo()
    assert (project.path / "a.txt").stat().st_gid == other


def test_attributes_acls_and_owners_come_back(project):
    paths = [project.write(name, "old") for name in ("gone/file", "tagged", "opened", "written")]
    for path in *paths, paths[0].parent:
        os.setxattr(path, "user.tag", b"\0mine")
    if os.geteuid() == 0:
        paths[0].parent.chmod(0o777)
        os.chown(paths[0].parent, 1, 1)
    before, owner = describe(project.path), paths[0].parent.stat().st_uid
    # The entries are the owner's, one for this user, the group's, the mask and everyone's.
    acl = struct.pack("<I" + "HHI" * 5, 2, 1, 6, 0, 2, 6, os.geteuid(), 4, 4, 0, 16, 4, 0, 32, 4, 0)
    project.run(f"""rm -r gone; echo new > written; python3 -c 'import os
os.removexattr("tagged", "user.tag")
os.setxattr("opened", "system.posix_acl_access", bytes.fromhex("{acl.hex()}"))'""")
    diff = project.verb("diff").stdout
    assert "# tagged: its extended" in diff and "# opened: its extended" in diff
    os.setxattr(paths[3], "user.later", b"mine")
    project.undo()
    os.removexattr(paths[3], "user.later")
    assert (describe(project.path), paths[0].parent.stat().st_uid) == (before, owner)


def test_the_attributes_of_what_cannot_be_read_come_back(project):
    for name, mode in ("closed", 0o300), ("open", 0o700):
        (project.path / name).mkdir()
        os.setxattr(project.path / name, "user.tag", b"mine")
        (project.path / name).chmod(mode)
    before = describe(project.path)
    project.run("rmdir closed open")
    project.undo()
    assert describe(project.path) == before


def test_a_path_may_reach_the_workspace_through_a_link_but_follows_none_in_it(project):
    link = project.box.root / "link"
    link.symlink_to(project.path)
    project.run("echo box > a.txt; ln -s a.txt alias")
    assert project.undo(link / "alias").stdout == "remove   alias\n"
    assert project.undo(link / "a.txt").stdout == "restore  a.txt\n"
    assert "outside the workspace" in project.undo(link / "../other", status=1).stderr
    assert "use --agent" in project.verb("diff", "shell", status=1).stderr


def test_with_nothing_to_undo_it_asks_nothing_and_keeps_no_run(project):
    project.run("mkdir made; echo box | tee a.txt > made/file")
    for name in "a.txt", "made/file":
        project.write(name, "mine")
    for words in [], ["--yes"]:
        result = project.verb("undo", *words, input="y\n", status=1)
        assert re.findall("left alone: (.*?):", result.stderr) == ["a.txt", "made/file"]
        assert "Undo run" not in result.stderr
    assert "box undo" not in project.verb("runs").stdout


def test_a_run_that_changes_only_the_repository_says_so(project):
    assert "box: only .git changed; see" in project.run("git branch other").stderr
    assert "changed" not in project.run("git status").stderr


@pytest.mark.parametrize("later", ["ln -sf a link", "touch -h link", "touch fifo"])
def test_a_later_run_that_was_undone_does_not_pass_for_the_user(project, later):
    project.run("ln -s a link; mkfifo fifo; touch -hd 2001-01-01 link fifo")
    project.run(f"{later}; echo > file")
    project.undo()
    project.undo("--run", "1")
    assert not {"link", "fifo", "file"} & set(os.listdir(project.path))


def test_a_link_that_the_user_has_replaced_is_left_alone(project):
    project.run("ln -s a link; touch -hd 2001-01-01 link")
    (project.path / "link").unlink()
    (project.path / "link").symlink_to("b")
    assert "left alone: link: it was changed outside the run" in project.undo(status=1).stderr
    assert os.readlink(project.path / "link") == "b"
