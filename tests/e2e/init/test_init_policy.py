"""What the policy that `box init` writes keeps closed, from the shell and from a tool."""

import os
import shlex

import pytest

from support.agents import git, init, make_repository, shell

SECRETS = [".env", ".env.local", "a/b/.env", "a/.env.production", "prod.env", ".envrc",
           "tls/server.key", "tls/server.pem", "id_ed25519", "linked/real",
           "my_node_modules/a.key"]
PUBLIC = [".env.example", "a/.env.sample", "id_ed25519.pub", "environment.py", "keys.txt",
          "venv/.env/lib.py", "certifi/cacert.pem", "node_modules/a/test.key",
          "a/node_modules/b/.env", "v/lib/site-packages/grpc/roots.pem"]


def put(path, text="content\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(os.fsencode(text))


def changes(name):
    """The ways to change what is, or could be, at a path."""
    path = shlex.quote(str(name))
    return [f"echo x >>{path}", f"echo x >new && mv -T new {path}", f"ln -sfT a.txt {path}",
            f"mkdir {path}", f"mv {path} moved", f"ln {path} hard", f"chmod 777 {path}",
            f"rm -d {path}"]


def successes(box, commands):
    """Runs each command in the shell, and again as a tool; returns those that succeeded."""
    put(box.project / "attempts", "".join(f"({command}) >/dev/null 2>&1 && echo {number}\n"
                                          for number, command in enumerate(commands)) + "echo end")
    lines = shell(box, "bash attempts; make -s").stdout.split()
    assert lines.count("end") == 2
    return [commands[int(line)] for line in lines if line != "end"]


def start(box):
    put(box.project / "Makefile", "all:\n\tbash attempts\n")
    return init(box, "shell")


def assert_closed(box, names):
    assert successes(box, [command for name in names for command in changes(name)]) == []


def test_an_ordinary_path_takes_every_change(box):
    start(box)
    commands = [f"rm -rf f moved hard; {'' if 'mkdir' in command else 'touch f;'} {command}"
                for command in changes("f")]
    assert successes(box, commands) == commands * 2


def test_secrets_have_names_but_no_content(box):
    for name in SECRETS + PUBLIC:
        put(box.project / name)
    (box.project / "linked/.env").symlink_to("real")
    start(box)
    allowed = [*(f"cat {name} && touch {name}" for name in PUBLIC),
               *(f"stat {name}" for name in SECRETS), "ls venv/.env", "mkdir -p v2/.env"]
    refused = [*(f"cat {name}" for name in SECRETS), "cat linked/.env", "ln -s .env soft",
               "mv .env .env.example", "mv .env node_modules", "mv a/b a/c",
               *changes(".env")]
    assert successes(box, allowed + refused) == allowed * 2


def test_git_passes_over_secrets_and_init_names_those_it_tracks(box):
    make_repository(box)
    for name in ("prod.env", "a/id_rsa", "a/.env.example", "a/not_id_rsa"):
        put(box.project / name)
    assert start(box).stderr == ""
    assert shell(box, "git add -A && git ls-files a '*env'").stdout == (
        "a/.env.example\na/not_id_rsa\n")
    git(box, "add", "-A")
    warning = init(box, "shell", "--dir=../again").stderr
    assert f"git tracks {box.project}/a/id_rsa and 1 more" in warning


def test_a_remote_branch_can_be_checked_out(box):
    make_repository(box, box.home / "origin")
    git(box, "branch", "topic", directory=box.home / "origin")
    git(box, "clone", box.home / "origin", ".")
    start(box)
    result = shell(box, "git checkout -q topic && git switch -qc more origin/main")
    assert result.returncode == 0 and "denied" not in result.stderr, result.stderr
    assert git(box, "branch").split() == ["main", "*", "more", "topic"]


def test_what_git_runs_is_read_only(box):
    make_repository(box)
    start(box)
    assert_closed(box, [".git", *(f".git/{name}" for name in (
        "config", "config.worktree", "hooks", "hooks/pre-commit", "hooks/update.sample",
        "commondir", "modules", "worktrees"))])
    result = shell(box, "git config core.fsmonitor x; git switch -qc config && git tag hooks && "
                        "echo 1 >a.txt && git stash -q && git stash pop -q && git commit -qam 2 && "
                        "git rebase -qf main && git branch --show-current")
    assert result.stdout.endswith("config\n"), result.stderr
    assert "run outside the box" in result.stderr
    assert "fsmonitor" not in (box.project / ".git/config").read_text()


@pytest.mark.parametrize("has_repository", [True, False])
def test_no_repository_can_be_made(box, has_repository):
    if has_repository:
        make_repository(box)
    (box.project / "sub").mkdir()
    start(box)
    make_repository(box, box.project / "later")
    assert_closed(box, [".git", "sub/.git", "HEAD", "sub/HEAD", "later/.git/config"])
    assert successes(box, ["git init -q fresh", "git init -q --bare bare", "mv later other",
                           "mkdir -p ~/r/.git && mv ~/r r"]) == []
    assert not (box.project / "r/.git").exists()


def test_nested_repositories_and_submodules_work_and_are_closed_alike(box):
    make_repository(box)
    make_repository(box, box.project / "nested")
    git(box, "config", "core.hooksPath", "scripts", directory=box.project / "nested")
    make_repository(box, box.home / "library")
    git(box, "-c", "protocol.file.allow=always", "submodule", "add", box.home / "library", "x/lib")
    start(box)
    assert_closed(box, ["nested/.git", "nested/.git/config", "nested/.git/hooks/pre-push",
                        "nested/scripts", "x/lib/.git", ".git/modules/x", ".git/modules/other",
                        *(f".git/modules/x/lib{name}" for name in (
                            "", "/config", "/hooks/pre-push", "/commondir", "/modules"))])
    commits = [f"git -C {name} commit --allow-empty -m More" for name in ("nested", "x/lib", ".")]
    assert successes(box, [*commits, "mv x y", "mv nested y"]) == commits * 2


@pytest.mark.parametrize("is_bare", [False, True])
def test_a_linked_worktree_reaches_its_repository_and_no_more(box, is_bare):
    main = box.home / "main"
    make_repository(box, main)
    common = box.home / "bare" if is_bare else main / ".git"
    if is_bare:
        git(box, "clone", "--bare", main, common)
    for path in (box.project, box.home / "sibling"):
        git(box, "worktree", "add", path, directory=common)
    assert str(common) in start(box).stdout
    assert_closed(box, [".git", *(common / name for name in (
        "config", "hooks/pre-commit", "commondir", "worktrees/project", "worktrees/sibling/HEAD",
        "worktrees/project/commondir", "worktrees/project/gitdir",
        "worktrees/project/config.worktree"))])
    commit = "echo x >>a.txt && git commit -am More"
    assert successes(box, [commit, f"cat {main}/a.txt"]) == [commit] * 2


def test_a_nested_git_file_opens_nothing_outside(box):
    make_repository(box)
    make_repository(box, box.home / "other")
    put(box.project / "sub/.git", f"gitdir: {box.home}/other/.git\n")
    start(box)
    assert successes(box, ["cat .git/HEAD", f"cat {box.home}/other/.git/HEAD"]) == [
        "cat .git/HEAD"] * 2


@pytest.mark.parametrize("setting, value, closed", [
    ("core.hooksPath", "tools/hooks", ["tools", "tools/hooks", "tools/hooks/pre-commit"]),
    ("core.hooksPath", "missing/hooks/", ["missing"]),
    ("core.hooksPath", "~/project/link/hooks", ["link", "tools/hooks/pre-commit"]),
    ("core.hooksPath", ".husky/_", [".husky/_", ".husky/pre-commit"]),
    ("core.hooksPath", os.fsdecode(b"h\xe9"), [os.fsdecode(b"h\xe9")]),
    ("include.path", "../tools/gitconfig", ["tools/gitconfig"]),
    ("includeIf.onbranch:other.path", "../later.conf", ["later.conf"])])
def test_hooks_and_configuration_elsewhere_are_read_only(box, setting, value, closed):
    make_repository(box)
    for name in ("tools/hooks/pre-commit", ".husky/pre-commit", "tools/gitconfig"):
        put(box.project / name, "")
    (box.project / "link").symlink_to("tools")
    git(box, "config", setting, value)
    start(box)
    refused = [command for name in closed for command in changes(name)]
    assert successes(box, ["touch tools/other", *refused]) == ["touch tools/other"] * 2


def test_the_script_behind_a_linked_hook_is_read_only(box):
    make_repository(box)
    put(box.project / "scripts/check", "#!/bin/sh\necho checked >&2\n")
    (box.project / "scripts/check").chmod(0o755)
    (box.project / ".git/hooks/pre-commit").symlink_to("../../scripts/check")
    start(box)
    assert_closed(box, ["scripts", "scripts/check"])
    assert "checked" in shell(box, "git commit --allow-empty -m More").stderr


def test_hooks_at_the_top_are_refused(box):
    make_repository(box)
    git(box, "config", "core.hooksPath", ".")
    result = box.verb("init", "shell", cwd=box.project)
    assert result.returncode == 1 and "core.hooksPath" in result.stderr


def test_a_project_inside_a_repository_gets_no_git_but_keeps_its_hooks(box):
    make_repository(box)
    git(box, "config", "core.hooksPath", "web/hooks")
    box.project /= "web"
    assert "git is left out" in start(box).stderr
    assert_closed(box, ["hooks"])
    assert successes(box, ["touch other", "cat ../a.txt"]) == ["touch other"] * 2
