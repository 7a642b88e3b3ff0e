"""What a view leaves out looks missing, and never without a trace."""

import tempfile

import pytest

from support.rules import forbid


def denials(box):
    return [(each["resource"], each["rule"]) for each in box.decisions()
            if each["verdict"] == "deny"]


@pytest.fixture(params=["untrapped", "trapped"])
def home_box(any_box, request):
    """Whether stat is trapped changes no answer."""
    any_box.config["records"] = {"every_decision": request.param == "trapped"}
    (any_box.home / "other").mkdir()
    (any_box.home / "other/notes").write_text("made up\n")
    (any_box.home / "pytest.ini").touch()
    return any_box


def test_what_is_missing_gives_enoent_and_no_denial(home_box):
    home_box.policy += forbid("fs:read", 'context.input.path like "*/.env" && '
                              'context.input.operation == Box::FsReadOperation::"read_content"')
    result = home_box.shell(f"exec 2>&1; cat .env ../tox.ini ../a/b; ls {home_box.home}/setup.cfg")
    assert result.stdout.count("No such file") == len(result.stdout.splitlines()) == 4
    assert denials(home_box) == []


def test_a_program_that_looks_around_finds_nothing_and_leaves_one_record(home_box):
    peek = "import os; print(*map(os.path.exists, ['../pytest.ini', '..']))"
    result = home_box.shell(f'for i in 1 2; do python3 -c "{peek}"; done 2>&1')
    assert result.stdout == "False True\n" * 2 and "denial" not in result.stderr
    assert denials(home_box) == [("~/pytest.ini", "enforcement:not-in-view")]


def test_a_search_for_settings_above_the_project_is_not_refused(home_box):
    (home_box.home / ".yarnrc").write_text("made up\n")
    result = home_box.shell("exec 2>&1; read <../.yarnrc; echo; cat ../.yarnrc")
    searched, named = result.stdout.split("\n\n")
    assert searched.endswith("No such file or directory") and "policy denied" in named
    assert denials(home_box) == [("~/.yarnrc", "enforcement:not-in-view"),
                                 ("~/.yarnrc", "<default-deny>")]


@pytest.mark.parametrize("line", ["cat ../other/notes", "ls ../other", "read <../other/notes",
                                  "cd ../other", "echo >../new", "mkdir ../new"])
def test_what_exists_in_the_home_is_denied_in_words(home_box, line):
    result = home_box.shell(line)
    assert result.returncode != 0 and "Permission denied" in result.stderr
    assert "policy denied" in result.stderr and "<default-deny>" in dict(denials(home_box)).values()


def test_a_made_up_directory_lists_what_the_view_has_and_says_so(home_box):
    result = home_box.shell(f"ls {home_box.home}; python3 -c 'import os; os.listdir(\"/\")'")
    assert (result.returncode, result.stdout) == (0, "agent\nproject\n")
    assert result.stderr.count("holds more on this machine") == 1


def test_a_permit_brings_its_tree_into_the_view(home_box):
    home_box.policy += """permit(principal, action == Box::Action::"fs:read", resource)
        when { context.input.path like "~/other/*" };"""
    assert home_box.shell("cat ../other/notes; test -e ../pytest.ini || echo no").stdout == (
        "made up\nno\n")


def test_a_permit_for_one_file_leaves_its_neighbours_as_they_were(home_box):
    for name in ".yarnrc", "allowed", "deep/er/file":
        (home_box.home / name).parent.mkdir(parents=True, exist_ok=True)
        (home_box.home / name).write_text("made up\n")
    home_box.policy += """permit(principal, action == Box::Action::"fs:read", resource)
        when { context.input.path == "~/allowed" || context.input.path like "~/deep/er/*" };"""
    result = home_box.shell("""exec 2>&1; test -e ../allowed && cat ../allowed
        test -e ../pytest.ini || echo absent; (cd ../deep && cat er/file); read <../.yarnrc""")
    assert result.stdout.startswith("made up\nabsent\nmade up\n") and "No such" in result.stdout
    assert dict(denials(home_box)) == dict.fromkeys(["~/pytest.ini", "~/.yarnrc"],
                                                    "enforcement:not-in-view")
    assert "policy denied" in home_box.shell("ls ../other").stderr


def test_a_rule_still_observes_the_search_for_what_is_missing(any_box):
    any_box.policy += """@id("bait") forbid(principal, action == Box::Action::"shell:spawn",
        resource) when temporal {
        formerly within 1h Box::Action::"fs:read"::request{ input.path: "~/bait" } };"""
    result = any_box.shell("git --version; test -e ../bait; git --version")
    assert result.stdout.count("git version") == result.stderr.count("policy: bait") == 1


def test_metadata_is_trapped_only_where_the_policy_can_tell_files_apart(any_box):
    (any_box.project / "hidden").touch()
    traps = "python3 -c 'import ctypes; print(ctypes.CDLL(None).prctl(0x426f7821, 4) == 0)'"
    script = f"{traps}; stat -c %s hidden"
    assert any_box.shell(script).stdout == "False\n0\n"
    any_box.policy += forbid("fs:read", 'context.input.path like "*/hidden"')
    assert any_box.shell(script).stdout == "True\n"


@pytest.mark.parametrize("role, remedy", [("environment", "`toolchains`"),
                                          ("shell", '`programs = "any"`'),
                                          ("tool", "`filesystem.read`"),
                                          ("agent", "`filesystem.read`")])
def test_any_sandbox_leaves_a_trace_of_a_file_outside_its_view(any_box, role, remedy):
    outside = any_box.root / "data"
    outside.write_text("made up\n")
    program = f'BEGIN {{ print getline <"{outside}"; print getline <"{outside}-missing" }}'
    if role != "environment":
        del any_box.config["shell"]
    if role == "tool":
        any_box.config["tool"] = {"awk": {"command": ["awk"]}}
    if role == "agent":
        any_box.agent["command"] = ["awk"]
    result = any_box.run(program) if role == "agent" else any_box.shell(f"awk '{program}'")
    assert result.stdout == "-1\n-1\n", result.stderr
    assert denials(any_box) == [(str(outside), "enforcement:not-in-view")]
    log = any_box.verb("log", "--config", any_box.config_file, "--denied").stdout
    assert str(outside) in log and remedy in log


def test_a_named_file_outside_the_view_is_explained_at_once(any_box):
    (any_box.root / "data").touch()
    result = any_box.shell(f"cat {any_box.root}/data; ls {any_box.root}/data-missing")
    assert result.stderr.count("exists outside the sandbox") == 1
    assert result.stderr.count("No such file") == 2


def test_a_file_in_the_machine_s_tmp_is_explained_when_it_is_read(any_box):
    with tempfile.NamedTemporaryFile(dir="/tmp") as file:
        result = any_box.shell(f"cat {file.name}; cp /dev/null {file.name} && cat {file.name}")
    assert result.returncode == 0 and result.stderr.count("its own temporary files") == 1
    assert denials(any_box) == [(file.name, "enforcement:not-in-view")]
