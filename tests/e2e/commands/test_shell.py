"""The aliases, and what the broker decides about the commands that they run."""

import shutil
import signal

import pytest

from support.harness import PERMIT_ALL, PERMIT_FILES, PERMIT_SHELL, wait_until, write_script
from support.rules import DENIED, forbid


@pytest.fixture
def box(box):
    box.policy = PERMIT_SHELL + PERMIT_FILES
    return box


@pytest.mark.parametrize("alias", ["bash", "sh", "zsh", "/bin/sh", "/bin/bash", "$SHELL"])
def test_every_alias_runs_bash_under_policy(box, alias):
    script = f"{alias} -c 'echo ${{BASH_VERSION:+bash}} $0 $1' zero one"
    assert box.run(script).stdout == "bash zero one\n"
    box.policy = ""
    result = box.run(script)
    assert (result.returncode, result.stdout) == (126, "")
    assert (DENIED + "'echo' [default-deny]: No permit policy matched this request. "
            "To allow it, ask your user to run `box allow --program echo`.\n"
            in result.stderr)


def test_the_aliass_own_interpreter_is_not_decided(box):
    box.policy = ""
    assert box.shell("x=3; exit $x").returncode == 3
    assert box.decisions() == []


def test_nested_shell_is_decided_by_any_path(box):
    nested = f"{box.box_dir}/bin/bash -c 'exit 3'; a=$?; /bin/bash -c 'exit 4'; exit $((a + $?))"
    assert box.shell(nested).returncode == 7
    box.policy += forbid("shell:exec", 'context.input.program == "bash"')
    assert box.shell(nested).returncode == 252


@pytest.mark.parametrize("line", [
    "rm victim", "/bin/rm victim", "/usr/bin/../bin/rm victim", "exec -a ls rm victim",
    "ln -s /bin/rm ls; ./ls victim", "env rm victim", "echo victim | xargs rm",
    "eval 'r''m victim'", "command rm victim", "sh -c 'rm victim'",
    "env -i /bin/sh -c '/bin/rm victim'"])
def test_program_is_never_a_made_up_name(box, line):
    victim = box.project / "victim"
    victim.touch()
    permitted = box.policy
    box.policy += forbid(
        "shell:exec",
        'context.input.program == "rm" && context.input.command == "rm victim"',
        description="Not that")
    result = box.shell(line)
    assert result.returncode == 126 and victim.exists()
    assert result.stderr.count(DENIED + "'rm' [policy: no]: Not that.\n") == 1

    (box.project / "ls").unlink(missing_ok=True)
    box.policy = permitted
    assert box.shell(line).returncode == 0 and not victim.exists()


def test_refusal_is_the_only_message(box):
    box.policy += forbid("shell:exec", 'context.input.program == "ls"', description="Not that")
    result = box.shell("ls 2>&1; echo $?")
    assert result.stdout == DENIED + "'ls' [policy: no]: Not that.\n126\n"


@pytest.mark.parametrize("line", [
    "cd .", "echo", "false", "kill -l", "popd", "printf x", "pushd .", "pwd", "test 1", "[ 1 ]",
    "true", "type ls", "ulimit", "umask", "builtin echo", "env -i bash -c echo"])
def test_builtins_are_decided(box, line):
    name = "echo" if "echo" in line else line.split()[0]
    assert box.shell(line).returncode in (0, 1)
    box.policy += forbid("shell:exec", f'context.input.program == "{name}"')
    result = box.shell(line)
    assert (result.returncode, result.stdout) == (126, "")
    assert DENIED + f"'{name}' [policy: no]" in result.stderr


def test_policy_sees_expanded_words_and_the_directory(box):
    (box.project / "sub").mkdir()
    box.policy += forbid(
        "shell:exec",
        f'context.input.command == "echo a b c" && context.input.cwd == "{box.project}/sub" && '
        'context.input has arg1 && context.input.arg1 == "a b" && context.input.arg_count == 2 && '
        'context.input has arg2 && context.input.arg2 == "c"')
    result = box.shell('x="a b"; echo "$x" c; cd sub; echo "$x" c; echo $x c')
    assert result.stdout == "a b c\n" * 2
    assert result.stderr.count(DENIED) == 1


def test_expanded_arguments_are_redacted_in_records(box):
    box.agent["env"] = {"TOKEN": "hunter2"}
    box.shell("echo plain $TOKEN")
    assert box.commands() == [["echo", "plain", "<redacted>"]]


def test_unknown_command_is_127(box):
    assert box.shell("no-such-program").returncode == 127


def test_other_programs_need_a_spawn_permit_and_a_table(box):
    result = box.shell("git --version")
    assert result.returncode == 126
    assert DENIED + "'/usr/bin/git' [default-deny]" in result.stderr
    box.policy = PERMIT_ALL
    result = box.shell("git --version")
    assert (result.returncode, result.stdout) == (126, "")
    assert "no tool runs /usr/bin/git" in result.stderr


def test_more_shell_programs_can_be_named(box):
    assert box.shell("perl -e 'print 6*7'").returncode == 126
    box.config["shell"] = {"programs": ["perl"]}
    assert box.shell("perl -e 'print 6*7'").stdout == "42"
    assert box.commands()[-1][0] == "perl"


@pytest.mark.parametrize("place", [".", "/tmp"])
@pytest.mark.parametrize("head", ["#!/bin/bash", "#!/usr/bin/env bash", "#! /bin/sh -e ", ""])
def test_script_runs_in_the_shell(box, place, head):
    result = box.shell(f"printf '%s\\n' '{head}' 'echo $0 $1' > {place}/s; chmod +x {place}/s;"
                       f"{place}/s one; {place}/s two; head -n 1 {place}/s; rm {place}/s")
    assert result.stdout == f"{place}/s one\n{place}/s two\n{head}\n", result.stderr
    assert box.commands("shell:spawn") == []


def test_script_is_decided_as_its_interpreter(box):
    write_script(box.project / "s", "#!/usr/bin/python3\nprint('ran')\n")
    assert box.shell("./s").stdout == "ran\n"
    box.policy += forbid("shell:exec", 'context.input.program == "python3"')
    result = box.shell("./s")
    assert (result.returncode, result.stdout) == (126, "")


def test_forbidden_scripts_first_line_stays_unread(box):
    write_script(box.project / "s", "#!/bin/echo first-line\n")
    assert box.shell("./s").stdout == "first-line ./s\n"
    box.policy += forbid(
        "fs:read",
        'context.input.path == "~/project/s" && context.input.operation == '
        'Box::FsReadOperation::"read_content"')
    result = box.shell("./s")
    assert result.returncode == 126 and "first-line" not in result.stdout + result.stderr


def test_copied_program_is_no_shell_program(box):
    result = box.shell("cp /bin/echo /tmp/echo; cp /bin/echo .; /tmp/echo a; ./echo b")
    assert (result.returncode, result.stdout) == (126, "")
    assert len(box.commands("shell:spawn")) == 2


def test_agents_own_program_runs_under_another_name(box):
    agent = box.root / "harness"
    shutil.copy("/usr/bin/dash", agent)
    box.agent["command"] = [agent, "-c"]
    assert box.shell(f"exec -a ugrep {agent} -c 'echo $0'").stdout == "ugrep\n"
    assert box.commands()[-1][0] == "harness"
    assert box.shell(f"{agent} -c 'echo ran'").returncode == 126


def test_start_up_files_are_not_read(box):
    for name in (".bashrc", ".bash_profile", ".profile"):
        (box.home / name).write_text("echo sourced\n")
    result = box.run("bash -lc 'echo a'; bash -c -l 'echo b'; bash -ic 'echo c' 2>/dev/null;"
                     f"BASH_ENV={box.home}/.bashrc bash -c 'echo d'")
    assert result.stdout == "a\nb\nc\nd\n"


def test_environment_passes_less_hooks_and_boxs_own_names(box):
    result = box.run("MINE=1 NODE_OPTIONS=x LD_LIBRARY_PATH=/x USER=me SSL_CERT_FILE=/x bash -c "
                     "'echo $MINE [$NODE_OPTIONS$LD_LIBRARY_PATH] $USER $SSL_CERT_FILE'")
    assert result.stdout == f"1 [] strands-box {box.box_dir}/trust/cert.pem\n"


def test_directory_and_umask_pass_to_the_command(box):
    (box.project / "sub").mkdir()
    box.agent["filesystem"] = {"list": [box.project]}
    script = "cd sub; umask 027; bash -c 'pwd; umask'"
    assert box.run(script).stdout == f"{box.project}/sub\n0027\n"
    box.policy += forbid("fs:read", 'context.input.path == "~/project/sub"')
    result = box.run(script)
    assert (result.returncode, result.stdout) == (125, "")
    assert "[policy: no]" in result.stderr


def test_directory_descriptor_is_refused(box):
    box.agent["filesystem"] = {"list": [box.project]}
    result = box.run("bash -c 'echo ran' < .")
    assert (result.returncode, result.stdout) == (125, "")
    assert box.run("bash -c 'echo ran' < /dev/null").stdout == "ran\n"


def test_tmp_is_shared_with_the_agent_and_lasts_one_run(box):
    result = box.run("echo a > /tmp/f; bash -c 'echo b >> /tmp/f'; bash -c 'cat /tmp/f'")
    assert result.stdout == "a\nb\n"
    assert box.shell("ls /tmp").stdout == ""


def test_neither_side_can_move_the_others_mounts_in_tmp(box_anywhere):
    box = box_anywhere
    box.policy = PERMIT_ALL
    box.agent["filesystem"] = {"exec": ["/usr/bin/mv"]}
    (box.project / "file").write_text("content\n")
    move = "for name in /tmp/*; do mv $name /tmp/moved; done 2>/dev/null"
    result = box.run(f"{move}; bash -c '{move}; ls /tmp/moved; cat file'")
    assert result.stdout == "content\n"


def test_signals_reach_the_command(box):
    result = box.run("bash -c 'trap \"echo caught; exit 9\" TERM; : > /tmp/up; sleep 300 & wait' &"
                     "while [ ! -e /tmp/up ]; do :; done; kill $!; wait $!; echo $?")
    assert result.stdout == "caught\n9\n"


def test_death_by_signal_is_reported(box):
    assert box.shell("kill -USR1 $$").returncode == 128 + signal.SIGUSR1


@pytest.mark.parametrize("ending", ["kill -9 $!", ": > /tmp/go"])
def test_every_process_goes_with_the_alias(box, ending):
    """The pipe closes only once the background sleep is gone."""
    result = box.run("{ bash -c 'trap \"\" TERM HUP; sleep 300 & : > /tmp/up;"
                     " until [[ -e /tmp/go ]]; do :; done' &"
                     f"while [ ! -e /tmp/up ]; do :; done; {ending}; }} | read line; echo closed")
    assert result.stdout == "closed\n"


def test_commands_run_concurrently(box):
    result = box.run("for i in 1 2 3 4 5 6 7 8; do bash -c \": > /tmp/$i; until set -- /tmp/?;"
                     " ((\\$# == 8)); do sleep 0.05; done; echo $i\" & done; wait")
    assert sorted(result.stdout.split()) == list("12345678")


def test_output_streams_while_the_command_runs(box):
    process = box.start("exec bash -c 'echo first; read line; echo $line'", stdin=-1)
    assert process.stdout.readline() == "first\n"
    assert process.communicate("second\n")[0] == "second\n"


def test_long_command_line_is_carried_whole(box):
    result = box.run("bash -c 'echo $# ${#1}' zero \"$@\"", "zero", *["x" * 100_000] * 10)
    assert result.stdout == "10 100000\n"


def test_records_appear_while_the_box_runs(box):
    process = box.start("exec bash -c 'echo up; read line'", stdin=-1)
    assert process.stdout.readline() == "up\n"
    wait_until(lambda: box.commands() == [["echo", "up"]])
    process.communicate("\n")
