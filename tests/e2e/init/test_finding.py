"""`box run NAME`, and how every verb finds the project's box."""

import shlex
import shutil
import subprocess

from support.agents import KEY, init, install, make_repository, shell, use_folder, written
from support.harness import REPOSITORY


def here(box, *words, cwd=None):
    return box.verb(*words, cwd=cwd or box.project)


def boxes(box):
    return sorted(path.name for path in (box.home / ".config/box").iterdir())


def test_one_command_makes_the_repositorys_box_and_runs_it_where_it_was_typed(box):
    make_repository(box)
    package = box.project / "packages/a"
    package.mkdir(parents=True)
    (box.home / "notes").write_text("private")
    first = here(box, "run", "shell", "--", "-c", "pwd; cat ../../a.txt", cwd=package)
    assert (first.returncode, first.stdout) == (0, f"{package}\nhello\n"), first.stderr
    assert "wrote this project's box" in first.stderr and len(first.stderr.splitlines()) <= 12
    assert first.stderr.count("~/project") == 1

    second = here(box, "run", "shell", "--", "-c", "pwd; cat ../notes")
    assert second.stdout == f"{box.project}\n" and "wrote" not in second.stderr
    assert boxes(box) == ["project-shell"]
    assert second.stderr.endswith("to see it: box log shell --denied\n")
    for directory in box.project, package:
        assert "~/notes" in here(box, "log", "--denied", cwd=directory).stdout
    assert "~/notes" in here(box, "policy", "suggest").stdout
    checked = here(box, "check")
    assert checked.stdout == "ok\n" and "runtime minimum" in checked.stderr
    assert here(box, "policy", "generate-schema", "--output-dir", box.root / "s").returncode == 0


def test_a_repository_that_the_agent_made_does_not_lead_to_a_fresh_policy(box):
    make_repository(box)
    init(box, "shell", "--offline")
    assert shell(box, "git init -q src").returncode == 0
    inner = box.project / "src"
    for words in ["shell"], []:
        refused = here(box, "run", *words, "--", "-c", "true", cwd=inner)
        assert refused.returncode == 1 and "`box init shell`" in refused.stderr
    assert boxes(box) == ["project-shell"]
    assert here(box, "init", "shell", "--offline", cwd=inner).returncode == 0
    assert here(box, "run", "shell", "--", "-c", "true", cwd=inner).returncode == 0


def test_the_other_verbs_find_the_outer_box_from_a_nested_repository(box):
    make_repository(box)
    init(box, "shell", "--offline")
    shell(box, "git init -q src; touch src/new")
    inner = box.project / "src"
    for words in ["diff", "--stat", "new"], ["undo", "--dry-run", "new"], ["log"], ["runs"]:
        result = here(box, *words, cwd=inner)
        assert "src/new" in result.stdout and f"that of {box.project} is used" in result.stderr
    box.environment["XDG_CONFIG_HOME"] = str(box.project / "settings")
    shutil.copytree(box.home / ".config", box.project / "settings")
    assert "has no box" in here(box, "runs", cwd=inner).stderr
    del box.environment["XDG_CONFIG_HOME"]
    init(box, "shell", "--offline", cwd=inner)
    assert "has not run" in here(box, "runs", cwd=inner).stderr


def test_a_name_gives_a_second_box_and_a_running_one_says_so(box):
    init(box, "shell", "--offline")
    with box.start_verb("run", "--", "-c", "echo up; read", cwd=box.project,
                        stdin=subprocess.PIPE) as first:
        assert first.stdout.readline() == "up\n"
        refused = here(box, "run", "shell")
        assert refused.returncode == 1
        assert "already running; `box run AGENT --name NAME`" in refused.stderr
        assert here(box, "run", "shell", "--name", "b", "--", "-c", "ls").returncode == 0
        first.communicate("\n")
    assert boxes(box) == ["project-shell", "project-shell.b"]
    here(box, "run", "--name", "b", "--", "-c", "date")
    latest = here(box, "log")
    assert " date " in latest.stdout and "`shell --name b` ran last" in latest.stderr
    assert " date " not in here(box, "log", "shell").stdout


def test_projects_of_one_name_never_share_a_box(box):
    other = box.home / "elsewhere/project"
    other.mkdir(parents=True)
    init(box, "shell", "--offline")
    assert here(box, "log", cwd=other).returncode == 2
    init(box, "shell", "--offline", cwd=other)
    for project in box.project, other:
        result = here(box, "run", "--", "-c", f"ls -d {box.project}/. {other}/.", cwd=project)
        assert result.stdout == f"{project}/.\n"


def test_a_broken_box_is_reported_in_its_own_project_and_left_alone_by_another(box):
    other = box.home / "elsewhere/project"
    other.mkdir(parents=True)
    init(box, "shell", "--offline")
    [config] = box.home.glob(".config/box/*/box.toml")
    config.write_text(broken := config.read_text() + "[mistake\n")
    assert here(box, "init", "shell", "--offline", "--renew", cwd=other).returncode == 0
    assert here(box, "run", "--", "-c", "pwd", cwd=other).stdout == f"{other}\n"
    assert config.read_text() == broken
    result = here(box, "run", "shell", "--", "-c", "pwd")
    assert result.returncode == 1 and str(config) in result.stderr


def test_what_cannot_run_leaves_no_box(box):
    install(box, "bin/claude")
    for words, status, cause in [
            (["run", "claude"], 1, "ANTHROPIC_API_KEY is not set"),
            (["run", "claude"], 1, "claude setup-token"),
            (["run", "vim"], 2, "unknown agent vim"),
            (["run", "shell", "-c", "ls"], 2, "the agent's arguments go after --"),
            (["run", "shell", "--config", "box.toml"], 2, "--config takes the place"),
            (["run"], 2, "has no box; `box run AGENT` makes one"),
            (["log", "claude"], 1, "has no such box; `box run claude` makes one")]:
        result = here(box, *words)
        assert result.returncode == status and cause in result.stderr
    assert "is not a project" in here(box, "run", "shell", cwd=box.home).stderr
    assert not (box.home / ".config").exists()


def test_renewing_keeps_the_old_files_and_the_history(box):
    program = install(box, "bin/claude")
    box.environment["ANTHROPIC_API_KEY"] = KEY
    init(box, "shell", "--offline")
    shell(box, "date")
    edited = box.policy_file.read_text() + "// mine\n"
    box.policy_file.write_text(edited)
    (box.project / "sub").mkdir()
    init(box, "--renew", "--offline", cwd=box.project / "sub")
    assert boxes(box) == ["project-shell"] and str(program) not in written(box)["agent"]["command"]
    assert (box.config_dir / "policy.dw.old").read_text() == edited
    assert "// mine" not in box.policy_file.read_text()
    assert " date " in here(box, "log").stdout


def test_a_box_of_the_earlier_init_says_once_how_to_renew_it(box):
    use_folder(box, box.home / ".config/box/project-shell")
    shutil.copytree(REPOSITORY / "tests/e2e/data/init-0.1", box.config_dir)
    for path in box.config_file, box.policy_file:
        path.write_text(path.read_text().replace("/HOME", str(box.home)))
    for name in "agent-home", "tool-home":
        (box.config_dir / name).mkdir()
    runs = [here(box, "run", "shell", "--", "-c", "echo runs") for _ in range(2)]
    assert [(run.stdout, run.stderr.count("lacks today's protections")) for run in runs] == [
        ("runs\n", 1), ("runs\n", 0)]
    command = shlex.split(here(box, "check").stderr.split("the old files: ")[1])
    assert command[:5] == ["cd", str(box.project), "&&", "box", "init"]
    assert init(box, *command[5:]).stdout.endswith("  box run shell\n")
    assert written(box)["shell"]["programs"] == "any"
    assert "protections" not in here(box, "check").stderr


def test_the_list_has_the_box_of_a_hidden_folder(box):
    names = [".dotfiles", "plain"]
    for name in names:
        make_repository(box, box.home / name)
        init(box, "shell", "--offline", cwd=box.home / name)
    (box.home / ".config/box/presets").mkdir()
    rows = [line.split() for line in here(box, "list").stdout.splitlines()]
    assert [row for row in rows if row[-1].startswith("~/")] == [
        ["stopped", f"~/{name}", f"~/.config/box/{name}-shell/box.toml"] for name in names]
