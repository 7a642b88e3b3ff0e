"""Files that have another name, by a link or by a move, and what the user does to them."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.agents import git, make_repository
from support.trees import describe

MIB = 1 << 20


def rows(project):
    return [row.split()[:2] for row in project.verb("diff", "--stat").stdout.splitlines()]


@pytest.mark.parametrize("other", ["~/other", "node_modules/other"])
def test_a_write_through_a_link_that_an_earlier_run_made_is_shown_and_undone(project, other):
    project.run(f"mkdir node_modules; ln a.txt {other}; echo 1 > ~/own; ln ~/own ~/twin")
    before = describe(project.path)
    project.run(f"echo changed > {other}")
    assert rows(project)[0] == ["modified", "a.txt"]
    project.undo()
    assert describe(project.path) == before
    assert "changed" not in project.run("echo 2 > ~/twin").stderr


def test_a_removed_file_is_not_spoilt_through_its_name_outside(project):
    project.run("ln a.txt ~/other")
    project.run("rm a.txt; echo changed > ~/other")
    project.undo()
    assert (project.path / "a.txt").read_text() == "hello\n"


def test_what_was_moved_into_a_tree_survives_when_that_is_given_up(project):
    project.configure("max_mib = 1")
    project.write("src/main.c", "int main;\n")
    project.write("node_modules/big", bytes(2 * MIB))
    project.run("mv src node_modules; rm node_modules/big; mv node_modules/src ~/gone")
    project.undo()
    assert (project.path / "src/main.c").read_text() == "int main;\n"


def edit(project, name, way):
    if way == "in place":
        project.write(name, "mine")
    else:
        project.write("draft", "mine").rename(project.path / name)


@pytest.mark.parametrize("way", ["in place", "by replacing"])
@pytest.mark.parametrize("when", ["during", "after"])
def test_a_moved_file_that_the_user_has_edited_is_never_removed(project, when, way):
    for name in "src/edited", "src/plain":
        project.write(name, name)
    with project.start("mv src lib; echo; read _", stdin=subprocess.PIPE) as run:
        run.stdout.readline()
        if when == "during":
            edit(project, "lib/edited", way)
        run.communicate("\n")
    if when == "after":
        edit(project, "lib/edited", way)
    for words in [], ["--force"]:
        assert "lib/edited: it may be all that is left" in project.undo(*words, status=1).stderr
        assert (project.path / "lib/edited").read_text() == "mine"
    assert [os.listdir(project.path / name) for name in ("src", "lib")] == [["plain"], ["edited"]]
    project.undo("--force", "lib")
    assert not (project.path / "lib").exists()


@pytest.mark.parametrize("ending, place", [("sed -i s/x/y/ lib/*", "lib"), ("mv lib last", "last"),
                                           ("echo; read _", "lib")],
                         ids=["edits", "moves", "is killed"])
def test_a_moved_file_that_the_user_saves_stays_whatever_the_run_does_next(project, ending, place):
    for name in "src/edited", "src/plain":
        project.write(name, name)
    with project.start(f"mv src lib; echo; read _; {ending}", stdin=subprocess.PIPE) as run:
        run.stdout.readline()
        edit(project, "lib/edited", "by replacing")
        print(file=run.stdin, flush=True)
        if run.stdout.readline():
            run.kill()
        run.communicate()
    assert f"{place}/edited: it may be all that is left" in project.undo("--force", status=1).stderr
    assert (project.path / place / "edited").read_text() == "mine"
    assert [os.listdir(project.path / name) for name in ("src", place)] == [["plain"], ["edited"]]


COMMIT = "echo new > b.txt; git add b.txt; git commit -qm Second"


@pytest.mark.parametrize("words", [[], ["--force"]])
@pytest.mark.parametrize("use", [["commit", "--allow-empty", "-mMine"], ["branch", "mine"],
                                 ["update-index", "--force-write-index"]], ids=lambda use: use[0])
def test_a_repository_that_was_used_since_keeps_the_objects_that_it_needs(project, use, words):
    project.run(COMMIT)
    git(project.box, *use)
    result = project.box.verb("undo", "--yes", *words, cwd=project.path)
    assert not (project.path / "b.txt").exists()
    git(project.box, "fsck")
    is_all_undone = bool(words) and use[0] != "branch"
    assert ("has been used outside the run" in result.stderr) != is_all_undone


def test_a_branch_that_the_user_has_moved_and_packed_keeps_their_commit(project):
    git(project.box, "branch", "deleted")
    project.run("git gc -q; git branch -D deleted")
    git(project.box, "commit", "--allow-empty", "-mMine")
    git(project.box, "gc")
    assert "left alone: .git/refs/heads/main:" in project.undo(status=1).stderr
    assert git(project.box, "log", "--format=%s") == "Mine\nFirst\n"
    assert git(project.box, "log", "--format=%s", "deleted") == "First\n"
    git(project.box, "fsck")


def test_a_repository_that_nobody_else_has_used_is_wholly_undone(project):
    before = describe(project.path)
    project.run(f"{COMMIT}; git init -q sub; cd sub; {COMMIT}")
    project.undo()
    assert describe(project.path) == before


def test_a_repository_that_the_run_made_stays_whole_once_the_user_commits(project):
    project.run(f"git init -q sub; cd sub; {COMMIT}")
    git(project.box, "-C", "sub", "commit", "--allow-empty", "-mMine")
    project.undo(status=1)
    assert git(project.box, "-C", "sub", "log", "--format=%s") == "Mine\nSecond\n"


def test_a_sparse_file_stays_sparse(project):
    path = project.write("image", "start")
    with path.open("r+b") as file:
        file.seek(32 * MIB)
        file.write(b"middle")
        file.truncate(64 * MIB)
    before = describe(project.path)
    project.run("echo x > image")
    project.undo()
    assert describe(project.path) == before
    assert path.stat().st_blocks * 512 < MIB


def test_each_name_gets_its_own_file_back_through_an_undo_of_the_undo(project):
    scripts = ["mv a c; echo 1 > a; echo 2 >> c", "cp -p a c; ln -f c b",
               "cp -p a c; ln -f a d; mv c b", "mv b d; echo 3 >> a", "ln a ~/a; chmod 700 ~/a"]
    for number in range(len(scripts)):
        first = project.write(f"{number}/a", "shared")
        os.link(first, first.with_name("b"))
    subprocess.run("cp -p a d", shell=True, cwd=project.path / "2", check=True)
    states = [describe(project.path)]
    project.run("".join(f"(cd {number}; {script})\n" for number, script in enumerate(scripts)))
    states.append(describe(project.path))
    for number in range(3):
        project.undo("--run", str(number + 1))
        assert describe(project.path) == states[number % 2]


def test_a_change_of_mode_through_a_name_outside_is_undone(project):
    project.run("ln a.txt ~/other")
    before = describe(project.path)
    project.run("chmod 777 ~/other")
    assert rows(project) == [["modified", "a.txt"]]
    project.undo()
    assert describe(project.path) == before


@pytest.mark.parametrize("commits_later", [False, True])
def test_the_main_repository_of_a_linked_worktree_is_undone_too(project, commits_later):
    box, main = project.box, project.path
    git(box, "branch", "spare")
    project.path = box.home / "linked"
    git(box, "worktree", "add", project.path)
    project.verb("init", "shell", "--offline")
    before = describe(main), describe(project.path)
    project.run("echo new > a.txt && git commit -qam New && git branch -D spare")
    assert rows(project) == [["modified", "a.txt"], ["tree", f"{main}/.git/"]]
    if commits_later:
        git(box, "merge", "linked")
    project.undo()
    assert describe(project.path) == before[1]
    assert (describe(main) == before[0]) != commits_later
    assert git(box, "rev-parse", "linked") == git(box, "rev-parse", "spare")
    git(box, "fsck")


def test_a_repository_outside_the_home_is_used_guarded_and_undone(project):
    main = project.box.home.parent / "srv/main"
    make_repository(project.box, main)
    project.path = main.with_name("linked")
    git(project.box, "worktree", "add", project.path, directory=main)
    project.verb("init", "shell", "--offline")
    before = describe(main), describe(project.path)
    project.run(f"echo new >a.txt && git commit -qam New && ! cat {main}/a.txt && "
                f"! touch {main}/.git/hooks/pre-commit && ! echo >>{main}/.git/config")
    assert git(project.box, "show", "linked:a.txt", directory=main) == "new\n"
    project.undo()
    assert (describe(main), describe(project.path)) == before


def test_a_path_in_the_private_tmp_is_not_taken_for_the_hosts(project):
    with tempfile.TemporaryDirectory(dir="/tmp") as main:
        make_repository(project.box, Path(main))
        project.path = project.box.home / "linked"
        project.path.mkdir()
        project.verb("init", "shell", "--offline")
        git(project.box, "worktree", "add", project.path, directory=main)
        before = describe(Path(main)), describe(project.path)
        project.run(f"echo new >a.txt && mkdir -p /tmp/own/.git && touch /tmp/own/.git/HEAD && "
                    f"mv /tmp/own {main} && rm {main}/.git/HEAD && ln -s x {main}/.git/config")
        assert rows(project) == [["modified", "a.txt"]]
        project.undo()
        assert (describe(Path(main)), describe(project.path)) == before


@pytest.mark.skipif(not os.path.ismount("/dev/shm"), reason="needs a second file system")
def test_a_hard_link_comes_back_from_a_journal_on_another_file_system(project):
    os.link(project.path / "a.txt", project.path / "twin")
    before = describe(project.path)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        config = project.box.config_file
        config.write_text(re.sub(r"(?m)^box_dir = .*", f'box_dir = "{folder}/box"',
                                 config.read_text()))
        project.run("rm twin")
        assert os.path.isdir(f"{folder}/box/private/journal/1")
        project.undo()
    assert describe(project.path) == before
