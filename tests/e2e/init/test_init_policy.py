"""In the box that `box init` writes, nothing can be planted that runs outside unasked."""

import json
import os

import pytest

from support.agents import git, make_repository, shell
from support.attempts import assert_closed, changes, live_shell, put, start, successes


def test_an_ordinary_path_takes_every_change(box):
    start(box)
    commands = [f"rm -rf f moved hard; touch f; {command}" for command in changes("f")]
    assert successes(box, commands) == commands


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
        "commondir", "modules", "worktrees", "info", "info/exclude", "info/attributes",
        "remotes/origin", "x/HEAD"))])
    # Git outside would write its next message or log through such a link.
    assert successes(box, ["ln -sf ../a.txt .git/COMMIT_EDITMSG", "mkdir .git/modules",
                           "ln -s ../a.txt l && mv l .git/MERGE_MSG",
                           "mkdir d && ln -s ../../a.txt d/l && mv d .git/d"]) == []
    result = shell(box, "git config core.fsmonitor x; git switch -qc config && git tag hooks && "
                        "echo 1 >a.txt && git stash -q && git stash pop -q && git commit -qam 2 && "
                        "git rebase -qf main && git gc -q && git branch --show-current")
    assert result.stdout.endswith("config\n"), result.stderr
    assert "run outside the box" in result.stderr
    assert "fsmonitor" not in (box.project / ".git/config").read_text()


@pytest.mark.parametrize("has_repository", [True, False])
def test_no_repository_can_be_made_with_settings_of_its_own(box, has_repository):
    if has_repository:
        make_repository(box)
    (box.project / "sub").mkdir()
    start(box)
    make_repository(box, box.project / "later")
    assert_closed(box, [".git", "sub/.git", "HEAD", "sub/HEAD", "later/.git/config"])
    assert successes(box, ["git init -q --bare bare", "mv later other", "mkdir later/.git/.git",
                           "mkdir -p ~/r/.git && mv ~/r r", "git init -q node_modules/a"]) == []
    assert not (box.project / "r/.git").exists()


@pytest.mark.parametrize("top", [".", "a/b"])
def test_git_init_works_and_its_repository_is_guarded_at_once(box, top):
    if top != ".":
        make_repository(box)
    start(box)
    git(box, "init", box.home / "outside")
    allowed = [f"git init -q {top} 2>&1 | grep denied; cp {top}/.git/config first",
               f"cd {top} && echo 1 >a && git add a && git -c user.name=A -c user.email=a@a.test "
               "commit -m First", f"cd {top} && git config user.name Agent"]
    refused = [f"cd {top}/.git && {command}" for name in (
        "config", "config.worktree", "hooks", "hooks/pre-commit", "commondir", "info/attributes",
        "modules") for command in changes(name)[:5]]
    refused += [f"git -C {top} config {setting}" for setting in (
        "core.fsmonitor x", "core.worktree ..", "extensions.worktreeConfig true")]
    refused += [f"cd {top}/.git && rm config && echo '[core]' >config", f"mv {top}/.git moved"]
    last = f"test ! -s {top}/.git/config && rm -r {top}/.git"
    assert successes(box, [*allowed, *refused, last]) == [*allowed, last]
    assert (box.project / "first").read_text() == (box.home / "outside/.git/config").read_text()


def test_git_clone_works_and_the_other_ways_name_their_remedy(box):
    make_repository(box)
    start(box)
    result = shell(box, "git clone -q --bare . /tmp/only-in-the-box.git && "
                        "git clone -q /tmp/only-in-the-box.git copy && git -C copy pull -q && "
                        "cat copy/a.txt")
    assert result.stdout == "hello\n" and "denied" not in result.stderr, result.stderr
    assert "Add worktrees and submodules outside" in shell(box, "git worktree add w").stderr
    assert "HUSKY=0 npm install" in shell(box, "mkdir -p .husky/_; : >.husky/_/h").stderr
    assert_closed(box, ["copy/.git/config", "copy/.git/hooks/update.sample"])


def test_a_new_repository_gives_the_users_settings_nothing_to_run(box):
    start(box)
    git(box, "config", "--global", "core.hooksPath", "hooks")
    git(box, "config", "--global", "filter.x.clean", "sh tools/clean.sh")
    allowed = ["mkdir -p a/hooks b/tools c/tools && touch a/hooks/pre-commit b/tools/clean.sh",
               "git init -q c && touch c/tools/other.sh"]
    refused = ["git init -q a", "git init -q b", "mkdir c/hooks", "touch c/tools/clean.sh"]
    assert successes(box, allowed + refused) == allowed


def test_no_link_leads_to_a_repository_that_is_not_guarded(box):
    make_repository(box)
    start(box)
    allowed = ["git init -q ~/r && git -C ~/r config core.fsmonitor x", "ln -s a.txt plain",
               'ln -s "$PWD" ~/back', "ln -s ~/r ~/l && mkdir ~/d && ln -s ~/r ~/d/l",
               "mkdir ~/e && ln -s ../a.txt ~/e/l && mv ~/e e",
               "git update-ref refs/remotes/o/main @ && git remote add o https://git.test/a && "
               "git remote set-head o main && git branch objects"]
    refused = ["ln -s ~/r l", "ln -sr ~/r l", 'ln -s "later/$(basename ~)/r" l', "mv ~/l l",
               "ln -P ~/l l", "mv ~/d d", "mkdir .git/refs/x && touch .git/refs/x/HEAD",
               "touch .git/refs/remotes/o/commondir", "mkdir .git/refs/remotes/o/refs",
               "touch .git/logs/commondir", "mkdir .git/logs/objects",
               "mkdir .git/info/refs_x && touch .git/info/refs_x/HEAD"]
    assert successes(box, allowed + refused) == allowed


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
    assert successes(box, [*commits, "mv x y", "mv nested y"]) == commits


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
    allowed = [commit, "git config user.name Other", f"rm {common}/HEAD"]
    assert successes(box, [*allowed, f"cat {main}/a.txt", f"chmod 0 {common}"]) == allowed
    # It stays closed while git would not take it for a repository.
    assert_closed(box, [common / "hooks/pre-commit", common / "config"])


def test_a_repository_outside_the_workspace_is_read_only(box):
    make_repository(box, box.project / "a")
    make_repository(box, box.project / "b")
    put(box.project / "b/.npmrc", "_auth=hunter2\n")
    start(box)
    box.config_file.write_text(box.config_file.read_text().replace(
        f'workspace = "{box.project}"', f'workspace = "{box.project}/a"'))
    box.project /= "a"
    assert_closed(box, ["../b/.git/hooks/pre-commit", "../b/.git/config", "../b/.npmrc"],
                  ["../b/a.txt"])


def test_a_nested_git_file_opens_nothing_outside(box):
    make_repository(box)
    make_repository(box, box.home / "other")
    put(box.project / "sub/.git", f"gitdir: {box.home}/other/.git\n")
    start(box)
    assert successes(box, ["cat .git/HEAD", f"cat {box.home}/other/.git/HEAD"]) == [
        "cat .git/HEAD"]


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
    assert successes(box, ["touch tools/other", *refused]) == ["touch tools/other"]


def test_the_script_behind_a_linked_hook_is_read_only(box):
    make_repository(box)
    put(box.project / "scripts/check", "#!/bin/sh\necho checked >&2\n")
    (box.project / "scripts/check").chmod(0o755)
    (box.project / ".git/hooks/pre-commit").symlink_to("../../scripts/check")
    start(box)
    assert_closed(box, ["scripts", "scripts/check"])
    assert "checked" in shell(box, "git commit --allow-empty -m More").stderr


def test_hooks_at_the_top_leave_the_rest_writable(box):
    make_repository(box)
    git(box, "config", "core.hooksPath", ".")
    start(box)
    assert_closed(box, ["pre-commit", "post-checkout"], ["main.c"])


SETTINGS = [".claude/settings.local.json", ".claude/settings.json", ".claude/hooks/a.sh",
            ".claude/skills/a/SKILL.md", ".mcp.json", ".codex/config.toml", ".gemini/settings.json",
            "opencode.json", ".opencode/plugin/a.js", ".pi/extensions/a.ts", ".cursor/mcp.json",
            ".github/hooks/a.json", ".vscode/tasks.json", ".vscode/settings.json", ".envrc",
            ".husky/pre-commit", ".pre-commit-config.yaml", "lefthook.yml", "mise.toml",
            "packages/a/.claude/settings.json", ".config/mise/config.toml", ".mise/conf.d/a.toml",
            "mise.local.toml", ".aider.conf.yml", "a/.hg/hgrc", ".jj/repo/config.toml"]


@pytest.mark.parametrize("exist", [True, False])
def test_the_settings_of_agents_editors_and_hook_managers_are_read_only(box, exist):
    make_repository(box)
    for name in SETTINGS:
        put(box.project / name, "{}\n")
        if not exist:
            (box.project / name).unlink()
    if exist:
        git(box, "add", "-f", ".")
    start(box)
    assert_closed(box, [*SETTINGS, ".claude"],
                  ["CLAUDE.md", ".github/workflows/ci.yml", ".vscode/extensions.json"])
    assert successes(box, ["mkdir -p d/e && echo {} >d/e/settings.json && mv d/e d/.claude",
                           "ln -s e d/.claude", "mkdir -p node_modules/x/.claude && echo {} "
                           ">node_modules/x/.claude/settings.json && mv node_modules/x x"]) == []


def test_what_gits_settings_and_hooks_name_is_read_only(box):
    make_repository(box)
    for name in ("tools/clean.py", "monitor", "my tools/conv.sh", "lint.sh", "lib/common.sh",
                 "global.sh", "checks.d/one"):
        put(box.project / name, "#!/bin/sh\n", 0o755)
    put(box.project / "lint.sh", '#!/bin/sh\n. "$(dirname "$0")/lib/common.sh"\nwc a.txt\n')
    put(box.project / ".git/hooks/pre-push",
        '#!/bin/sh\n# See notes.txt\n"$(git rev-parse --show-toplevel)"/lint.sh\n'
        "run-parts ./checks.d\n", 0o755)
    put(box.project / "notes.txt")
    start(box)
    # They count also if they were set after `box init`.
    git(box, "config", "filter.x.clean", "python3 tools/clean.py %f")
    git(box, "config", "core.fsmonitor", "./monitor")
    git(box, "config", "diff.x.textconv", "'./my tools/conv.sh'")
    git(box, "config", "merge.x.driver", "bin/not-built-yet %A")
    git(box, "config", "--global", "alias.go", "!sh global.sh")
    assert_closed(box, ["tools/clean.py", "tools", "monitor", "my tools/conv.sh", "lint.sh",
                        "lib/common.sh", "global.sh", "checks.d/one", "checks.d/two",
                        "bin/not-built-yet"], ["tools/other.py", "a.txt", "notes.txt", "bin/app"])


def test_what_an_agents_settings_run_is_read_only(box):
    hook = {"command": '"$CLAUDE_PROJECT_DIR"/scripts/format.sh'}
    put(box.project / ".claude/settings.json", json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}}))
    put(box.project / ".mcp.json",
        json.dumps({"mcpServers": {"a": {"command": "node", "args": ["mcp/server.js"]}}}, indent=1))
    put(box.project / "shared/tasks.json", "{}")
    (box.project / ".vscode").symlink_to("shared")
    for name in "scripts/format.sh", "mcp/server.js", "venv/bin/activate", "versions":
        put(box.project / name)
    put(box.project / ".envrc", "source venv/bin/activate\nwatch_file versions\n")
    start(box)
    assert_closed(box, ["scripts/format.sh", "mcp/server.js", "shared/tasks.json",
                        "venv/bin/activate"], ["scripts/other.sh", "versions", "venv/bin/pytest"])


def test_an_earlier_run_cannot_hide_a_hook_by_closing_its_directory(box):
    make_repository(box)
    make_repository(box, box.project / "outer/nested")
    git(box, "config", "core.fsmonitor", "./monitor", directory=box.project / "outer/nested")
    start(box)
    (box.project / "outer").chmod(0o300)
    assert_closed(box, ["outer/nested/monitor"], ["a.txt"])
    (box.project / "outer").chmod(0o700)


def test_a_project_that_cannot_be_searched_whole_is_read_only(box):
    make_repository(box)
    git(box, "config", "include.path", "../large")
    put(box.project / "large", "#\n" * (1 << 20))
    start(box)
    result = shell(box, "cat a.txt; touch b.txt")
    assert result.stdout == "hello\n" and not (box.project / "b.txt").exists()
    assert "is read-only, because it could not be searched" in result.stderr


def test_a_repository_made_outside_during_a_run_is_read_only_until_the_next(box):
    start(box)
    with live_shell(box) as running:
        assert running.do("touch first")[0] == 0
        make_repository(box)
        assert running.do("echo x >.git/hooks/pre-commit")[0] == 1
    assert successes(box, ["git commit --allow-empty -m More"])


@pytest.mark.parametrize("line, is_told", [("exec ./planted", True), ("x ./planted", True),
                                           ("# exec nothing", False)])
def test_a_run_that_leaves_commands_in_a_rebase_says_so(box, line, is_told):
    make_repository(box)
    git(box, "commit", "--allow-empty", "-m", "Second")
    start(box)
    result = shell(box, "git -c sequence.editor='sed -i 1ibreak' rebase -i HEAD~ && "
                        f"echo '{line}' >>.git/rebase-merge/git-rebase-todo")
    assert result.returncode == 0, result.stderr
    assert ("git-rebase-todo holds commands" in result.stderr) == is_told
