"""Git's settings in the box that `box init` writes: the operator's own, and the repository's."""

import os
import shlex

from support.agents import git, make_repository, shell
from support.attempts import live_shell, put, start, successes


def config(box):
    return (box.project / ".git/config").read_text()


def test_harmless_settings_can_be_changed(box):
    make_repository(box)
    (box.project / ".git/config").chmod(0o640)
    start(box)
    result = shell(box, "set -e; git config user.name 'Zoë \"Z\"'; git config pull.rebase true; "
                        "git config --unset pull.rebase; git remote add up git@git.test:a/b.git; "
                        "git config branch.main.remote up; git branch -m trunk")
    assert result.returncode == 0 and "denied" not in result.stderr, result.stderr
    assert "a new address to push to" in result.stderr
    assert git(box, "config", "--local", "--list").splitlines()[4:] == [
        'user.name=Zoë "Z"', "remote.up.url=git@git.test:a/b.git",
        "remote.up.fetch=+refs/heads/*:refs/remotes/up/*", "branch.trunk.remote=up"]
    assert [(path.name, path.stat().st_mode & 0o777)
            for path in box.project.glob(".git/config*")] == [("config", 0o640)]
    assert "new address" not in shell(box, "git config user.name Other").stderr


def test_nothing_that_names_a_program_or_a_file_can_be_set(box):
    make_repository(box)
    git(box, "remote", "add", "origin", "https://git.test/a.git")
    git(box, "config", "core.hooksPath", "/dev/null")
    start(box)
    before = config(box)
    settings = ["core.fsmonitor x", "core.pager x", "core.sshCommand x", "core.worktree /",
                "include.path x", "includeIf.onbranch:main.path x", "alias.st '!x'",
                "filter.a.clean x", "diff.a.textconv x", "credential.helper x", "gpg.program x",
                "remote.origin.uploadpack x", "remote.origin.vcs x", "url.x.insteadOf https:",
                "extensions.worktreeConfig true", "branch.main.remote ./dir",
                "branch.main.remote dir", "remote.pushDefault dir", "--unset core.hooksPath",
                "remote.origin.url https://b.test/", "remote.origin.pushurl https://b.test/",
                "--remove-section remote.origin", "--rename-section core branch.core",
                *(f"-- remote.new.url {url}" for url in (
                    "ext::sh", "./dir", "/etc", "file:///x", "ssh://-oProxyCommand=x", "x://y",
                    "/tmp/../etc", "-x:y"))]
    texts = ["[user] name = a\\\\\n[core]fsmonitor=x", "[user]\n[core] pager = x",
             "[CORE]\nPAGER=x", '[user]\nname="a\n[core]\npager=x',
             "[user]\nname=a\0\n[core]\npager=x", "[user]\rname=a\n[core.x]\npager=x", "pager = x"]
    by_hand = [f"rm -f .git/config.lock; cat .git/config text{number} >.git/config.lock && "
               "mv .git/config.lock .git/config" for number in range(len(texts))]
    for number, text in enumerate(texts):
        put(box.project / f"text{number}", text + "\n")
    commands = [f"git config {words}" for words in settings]
    assert successes(box, [*commands, *by_hand, "rm .git/config.lock"]) == ["rm .git/config.lock"]
    assert config(box) == before
    told = shell(box, "git config core.fsmonitor x; git config core.pager x").stderr
    assert "[policy: git_config]" in told and "core.fsmonitor" in told and "core.pager" in told


def test_what_was_judged_is_a_copy(box):
    make_repository(box)
    start(box)
    result = shell(box, "exec 3>.git/config.lock; cat .git/config >&3; echo '# seen' >&3; "
                        "mv .git/config.lock .git/config && echo 'fsmonitor = x' >&3")
    assert result.returncode == 0, result.stderr
    assert config(box).endswith("# seen\n")


def test_a_lock_of_git_outside_cannot_be_touched(box):
    make_repository(box)
    start(box)
    assert successes(box, ["ln -s ../a.txt .git/config.lock", "ln a.txt .git/config.lock",
                           "cp a.txt b && mv b .git/config.lock", "mkfifo .git/config.lock"]) == []
    with live_shell(box) as running:
        assert running.do(": >.git/config.lock && rm .git/config.lock")[0] == 0
        put(box.project / ".git/config.lock", config(box))
        for command in "echo x >>", "rm ", "cat ":
            assert running.do(f"{command}.git/config.lock")[0] == 1


def test_the_operators_settings_come_along_less_credentials(box):
    make_repository(box)
    start(box)
    # Even those made after `box init`.
    put(box.home / "work.conf", "[user]\nemail = work@api.test\n")
    put(box.home / "ignored", "\ufeff*.log\n")
    odd = 'a "b" \\ \n # c '
    for key, value in [(f"includeIf.gitdir:{box.project}/.path", "~/work.conf"),
                       ("core.excludesFile", "~/ignored"), ('diff.a."b.xfuncname', odd),
                       ("credential.helper", "!echo password=hunter2"),
                       ("http.extraHeader", "X: hunter2"), ("github.oauth", "hunter2"),
                       ("url.https://me:hunter2@git.test/.insteadOf", "https://git.test/"),
                       ("filter.crypt.clean", "crypt --password=hunter2")]:
        git(box, "config", "--global", key, value)
    name = shlex.quote('diff.a."b.xfuncname')
    result = shell(box, f"git config user.email; git config {name}; git check-ignore a.log; "
                        "git config filter.crypt.required; git config --global a.b kept")
    assert result.stdout == f"work@api.test\n{odd}\na.log\ntrue\n", result.stderr
    listed = shell(box, "git config --list").stdout
    assert "a.b=kept" in listed and "hunter2" not in listed


def test_the_machines_settings_come_along_and_git_does_not_miss_their_file(box):
    make_repository(box)
    put(box.root / "gitconfig", "[pull]\nrebase = merges\n")
    box.environment["GIT_CONFIG_SYSTEM"] = str(box.root / "gitconfig")
    start(box)
    result = shell(box, "git config pull.rebase; echo $GIT_CONFIG_NOSYSTEM")
    assert result.stdout == "merges\n1\n" and "denial" not in result.stderr


def test_gc_works_beside_a_work_tree_that_it_cannot_see(box):
    make_repository(box)
    git(box, "worktree", "add", "--detach", box.home / "other")
    git(box, "commit", "--allow-empty", "-mElsewhere", directory=box.home / "other")
    for name in "index", "gitdir":
        os.utime(box.project / ".git/worktrees/other" / name, (10**9, 10**9))
    start(box)
    result = shell(box, "git gc -q --prune=now")
    assert result.returncode == 0 and "denied" not in result.stderr, result.stderr
    assert "Elsewhere" in git(box, "show", directory=box.home / "other")
    assert successes(box, ["git reflog expire --all", "touch .git/worktrees/other/HEAD.lock"]) == []


def test_renewing_the_settings_follows_no_link_in_the_boxs_home(box):
    make_repository(box)
    start(box)
    folder = box.config_dir / "agent-home/.config/git"
    put(box.home / "precious", "kept\n")
    (folder / "ignore").unlink()
    (folder / "ignore").symlink_to(box.home / "precious")
    assert shell(box, "git check-ignore a.pem").stdout == "a.pem\n"
    assert (box.home / "precious").read_text() == "kept\n"


def test_init_says_that_commits_will_be_unsigned(box):
    make_repository(box)
    git(box, "config", "commit.gpgSign", "true")
    git(box, "config", "--global", "core.hooksPath", "~/hooks")
    told = start(box).stderr
    assert "will be unsigned" in told and f"hooks in {box.home}/hooks will not run" in told
    assert successes(box, ["git commit --allow-empty -m Unsigned"])


def test_broken_settings_are_named(box):
    make_repository(box)
    start(box)
    put(box.home / ".gitconfig", "[user\n")
    result = shell(box, "git config user.name")
    assert result.stdout == "Operator\n" and "keeps your earlier settings" in result.stderr
    result = box.verb("init", "shell", "--name=second", cwd=box.project)
    assert result.returncode == 1 and "`git config --list`" in result.stderr
