import os
import pty
import shutil
import subprocess

from support.agents import git
from support.trees import describe

ODD_NAMES = ["a b", "é", "new\nline", '"q"\\', "\x1b[2J", "\udcff", "tab\t"]


def as_git_sees(top):
    return {path: (about[0] & 0o170100, about[1]) for path, about in describe(top).items()
            if len(about) > 1 and not path.startswith(".git/")}


def test_git_applies_the_diff_in_both_directions(project):
    for name in "gone", "becomes-link", "becomes-folder", "mode", "folder/file", *ODD_NAMES:
        project.write(f"t/{name}", "one\ntwo\n")
    project.write("t/binary", bytes(range(256)) * 9)
    project.write("t/crlf", "one\r\ntwo\r\nthree")
    project.write("t/empty-gone", "")
    (project.path / "t/link").symlink_to("mode")
    copy = project.box.root / "copy"
    shutil.copytree(project.path, copy, symlinks=True)
    before = as_git_sees(copy)
    project.run(r"""cd t; rm -r gone empty-gone becomes-* folder link
        for f in *; do [ "$f" = mode ] || echo more >> "$f"; done
        chmod +x mode; ln -s mode becomes-link; ln -s crlf link; echo file > folder
        mkdir becomes-folder; printf 'no end' > becomes-folder/x; : > empty
        printf '\0\1' > zero""")
    patch = project.box.root / "patch"
    with patch.open("wb") as file:
        project.verb("diff", stdout=file)
    git(project.box, "apply", patch, directory=copy)
    assert as_git_sees(copy) == as_git_sees(project.path) != before
    git(project.box, "apply", "--reverse", patch, directory=copy)
    assert as_git_sees(copy) == before


def test_stat_puts_what_runs_outside_first_and_sums_up_ignored_trees(project):
    project.write(".gitignore", "\ufeff/out/\r\n*.tmp\r\n!kept.tmp\r\n")
    project.write("sub/.gitignore", "**/gen\n")
    project.write("z/Makefile", "all:\n")
    project.run("""mkdir -p out/a x.tmp kept.tmp sub/gen sub/out hidden
        touch out/{1,a/2} x.tmp/1 kept.tmp/1 sub/gen/1 sub/out/1 hidden/1
        echo hidden >> .gitignore; sed -i s/all/default/ z/Makefile; git rm -q a.txt""")
    rows = [" ".join(row.split()) for row in project.verb("diff", "--stat").stdout.splitlines()]
    assert rows[0] == "modified z/Makefile [runs outside] sed -i s/all/default/ z/Makefile"
    assert rows[2] == "deleted a.txt git rm -q a.txt"
    assert [row.split()[1] for row in rows[1:6]] == [".gitignore", "a.txt", "hidden/1",
                                                     "kept.tmp/1", "sub/out/1"]
    assert rows[6:] == ["tree .git/ 0 added, 1 modified, 0 deleted",
                        "tree out/ 2 added, 0 modified, 0 deleted",
                        "tree sub/gen/ 1 added, 0 modified, 0 deleted",
                        "tree x.tmp/ 1 added, 0 modified, 0 deleted"]
    diff = project.verb("diff").stdout
    assert diff.startswith("# z/Makefile: this runs outside") and " b/out/1" not in diff
    assert "b/out/a/2" in project.verb("diff", "out").stdout


def test_a_change_that_keeps_the_size_and_the_time_is_shown(project):
    project.run("cp -p a.txt /tmp/a; echo jello > a.txt; touch -r /tmp/a a.txt; touch .gitignore")
    assert project.verb("diff").stdout == ("diff --git a/a.txt b/a.txt\n--- a/a.txt\n+++ b/a.txt\n"
                                           "@@ -1 +1 @@\n-hello\n+jello\n")


def on_terminal(project, *words):
    master, slave = pty.openpty()
    with open(master, "rb", 0) as screen:
        project.verb(*words, stdout=slave, stderr=slave)
        os.close(slave)
        return screen.read(65536).decode()


def test_a_terminal_gets_colour_and_none_of_the_workloads_controls(project):
    project.run("printf 'a\\tb\\e[2J\\n' > $'\\e[1;1H'; : '\x1b]0;title'")
    shown = on_terminal(project, "diff")
    assert "\x1b[32m+a\tb\\u{1b}[2J\x1b[m" in shown
    project.box.environment["NO_COLOR"] = "1"
    for words in ["diff"], ["diff", "--stat"], ["runs"], ["undo", "--dry-run"]:
        shown = on_terminal(project, *words)
        assert "\x1b" not in shown and "\\u{1b}" in shown


def test_it_runs_nothing_that_the_project_names(project):
    project.run("echo x > a.txt")
    mark = project.box.root / "ran"
    for key in "core.fsmonitor", "diff.external", "core.pager":
        git(project.box, "config", key, f"touch {mark}")
    assert "+x" in project.verb("diff").stdout
    assert not mark.exists()
    subprocess.run(["git", "diff"], cwd=project.path, capture_output=True)
    assert mark.exists()


def test_what_a_patch_cannot_say_is_told_in_words(project):
    project.write("dir/file", "")
    before = describe(project.path)
    project.run("chmod 666 a.txt; chmod 777 dir; mkfifo pipe; chmod 755 dir/file")
    assert project.verb("diff").stdout.splitlines() == [
        "# dir/file: this runs outside the box later, so read it first",
        "diff --git a/dir/file b/dir/file", "old mode 100644", "new mode 100755",
        "# a.txt: its mode was 644, and is 666", "# dir: its mode was 755, and is 777",
        "# pipe: it is, or was, a FIFO or a socket"]
    project.undo()
    assert describe(project.path) == before


def test_a_folder_that_the_run_closed_hides_nothing_in_silence(project):
    project.run("mkdir shut; echo x > shut/Makefile; chmod 0 shut")
    result = project.verb("diff")
    expected = "+x" if os.geteuid() == 0 else "cannot look at shut/Makefile"
    assert expected in result.stdout + result.stderr
    project.undo()
    assert not (project.path / "shut").exists()


def test_an_ignored_folder_of_an_editor_or_of_hooks_is_not_summed_up(project):
    project.write(".gitignore", ".ci\nout\n")
    project.run("mkdir -p .ci out/.ci; touch .ci/job out/.ci/job out/Makefile")
    assert [" ".join(row.split()[:4]) for row in project.verb("diff", "--stat").stdout.splitlines()
            ] == ["added .ci/job [runs outside]", "tree out/ 2 added,"]


def test_an_empty_folder_is_shown_and_one_with_changes_in_it_is_not(project):
    (project.path / "uploads").mkdir()
    before = describe(project.path)
    project.run("rmdir uploads; mkdir -p new/inner full node_modules/m; touch full/file")
    assert [row.split()[:2] for row in project.verb("diff", "--stat").stdout.splitlines()] == [
        ["added", "full/file"], ["added", "new/inner/"], ["deleted", "uploads/"],
        ["tree", "node_modules/"]]
    assert project.verb("diff", "new", "uploads").stdout == (
        "# new/inner/: this folder is new\n# uploads/: this empty folder is gone\n")
    assert project.undo("uploads").stdout == "restore  uploads/\n"
    project.undo()
    assert describe(project.path) == before


def test_a_program_is_marked_whatever_its_name(project):
    for name in "bin/deploy", "bin/disarmed":
        project.write(name, "#!/bin/sh\n").chmod(0o755)
    project.run("cd bin; echo x | tee -a deploy disarmed a-note > new; chmod +x new; chmod -x di*")
    assert [(row.split()[1], "[runs outside]" in row)
            for row in project.verb("diff", "--stat").stdout.splitlines()] == [
        ("bin/deploy", True), ("bin/disarmed", True), ("bin/new", True), ("bin/a-note", False)]
