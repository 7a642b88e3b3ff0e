"""A tool gets the variables that its command line sets, or does not run."""

import pytest

from support.harness import PERMIT_ALL, SYSTEM_PATH
from support.mcp_support import declare_program

SHOW = "perl -e 'print join q(|), @ENV{qw(DRY_RUN APP_MODE OWN)}'"


@pytest.fixture
def table(box):
    box.policy = PERMIT_ALL
    box.config["tool"] = {"perl": {"command": ["perl"], "env": {"OWN": "table"}}}
    return box.config["tool"]["perl"]


@pytest.mark.parametrize("line", [
    "DRY_RUN=1 {}", "export DRY_RUN=1; {}", "env DRY_RUN=1 {}", 'DRY_RUN=1 sh -c "{}"',
    'python3 -c "import os, sys; os.environ.update(DRY_RUN=str(1)); os.execvp(sys.argv[1], '
    'sys.argv[1:])" {}'])
def test_variable_of_the_command_line_is_passed_on_or_refuses_the_tool(box, table, line):
    box.agent["env"] = {"DRY_RUN": "0"}
    result = box.shell(line.format(SHOW))
    assert (result.returncode, result.stdout) == (126, "")
    assert "add \"DRY_RUN\" to that table's `inherit_env`" in result.stderr
    table["inherit_env"] = ["DRY_RUN"]
    assert box.shell(line.format(SHOW)).stdout == "1||table"


def test_variables_that_the_command_line_did_not_choose_refuse_nothing(box, table):
    box.agent["env"] = {"DRY_RUN": "declared"}
    script = f"cd /; cd ~-; local=1; export DRY_RUN=declared OWN=table PATH=/bin; sh -c \"{SHOW}\""
    assert box.run('APP_MODE=agent DRY_RUN=other bash -c "$0"', script).stdout == "||table"


@pytest.mark.parametrize("entries, assignments, expected", [
    ([], "DRY_RUN=1 OWN=line LD_BIND_NOW=1", "||table"),
    (["APP_*"], "DRY_RUN=1 APP_MODE=line", "|line|table"),
    (["*_MODE"], "", "|agent|table"),
    (["OWN"], "OWN=line", "||line"),
    (["*"], "OWN=line", None),
    (["*"], "PERL5OPT=-w", None),
    (["*"], "GCONV_PATH=.", None),
    (["*"], "https_proxy=", None),
])
def test_inherit_env_chooses_what_passes(box, table, entries, assignments, expected):
    box.agent["env"] = {"APP_MODE": "agent"}
    table["inherit_env"] = entries
    result = box.shell(f"{assignments} {SHOW}")
    assert (result.returncode, result.stdout) == ((0, expected) if expected else (126, ""))
    assert expected or f"the command sets {assignments.split('=')[0]}," in result.stderr


def test_a_pattern_leaves_the_tools_home_and_boxs_names_alone(box, table):
    table.update(inherit_env=["*"], env={"HOME": "/own"})
    result = box.shell("perl -e 'print join q(|), @ENV{qw(HOME PATH PYTHONPATH)}'")
    assert result.stdout == f"/own|{SYSTEM_PATH}|"


def test_program_under_exec_gets_what_the_command_line_sets(box):
    box.policy = PERMIT_ALL
    box.agent.update(env={"OWN": "agent"}, filesystem={"exec": ["/usr/bin/perl"]})
    assert box.shell(f"DRY_RUN=1 {SHOW}; OWN=line {SHOW}").stdout == "1||agent||line"
    assert box.shell(f"PERL5OPT=-w {SHOW}").returncode == 126


def test_server_inherits_only_what_its_table_names(box):
    box.policy = PERMIT_ALL
    declare_program(box, "s", "/usr/bin/dash", "-c", 'echo "$DRY_RUN|$APP_MODE" > seen',
                    inherit_env=["DRY_RUN"], filesystem={"write": [box.project]})
    box.run("DRY_RUN=1 APP_MODE=agent s-mcp")
    assert (box.project / "seen").read_text() == "1|\n"
