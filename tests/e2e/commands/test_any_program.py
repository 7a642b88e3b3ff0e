"""`[shell] programs = "any"`: every program runs in place, and each exec is decided."""

import shutil

import pytest

from support.harness import write_script
from support.rules import DENIED, forbid

HELLO = '#include <stdio.h>\nint main() { puts("hello"); return 3; }\n'


def test_a_program_runs_wherever_it_was_built(any_box):
    (any_box.project / "main.c").write_text(HELLO)
    result = any_box.shell("""gcc -o app main.c; ./app; echo $?; test -x app -a -w app && echo ok
        for to in ~ /tmp; do cp app $to; $to/app; done
        sed -i s/hello/again/ main.c; gcc -o app main.c; ./app; mv app moved; ./moved; rm moved""")
    assert result.stdout == "hello\n3\nok\nhello\nhello\nagain\nagain\n", result.stderr
    assert result.returncode == 0 and "denied" not in result.stderr


def test_native_code_is_loaded_from_the_project_and_made_in_memory(any_box):
    (any_box.project / "answer.c").write_text("int answer() { return 42; }\n")
    result = any_box.shell("""gcc -shared -o answer.so answer.c && python3 -c '
import ctypes, mmap
print(ctypes.CDLL("./answer.so").answer())
mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)'""")
    assert (result.returncode, result.stdout) == (0, "42\n"), result.stderr


def test_a_script_and_its_interpreter_are_both_decided(any_box):
    shutil.copy("/usr/bin/dash", any_box.project / "own-shell")
    write_script(any_box.project / "script", f"#!{any_box.project}/own-shell -e\necho $0 $1\n")
    write_script(any_box.project / "sneak", "#!/usr/bin/git push\n")
    any_box.policy += forbid("shell:spawn", 'context.input.command like "git push*"')
    result = any_box.shell("./script one; ./sneak; echo $?")
    assert result.stdout == "./script one\n126\n" and DENIED in result.stderr
    assert [words[0] for words in any_box.commands("shell:spawn")] == [
        "script", "own-shell", "sneak", "git"]


@pytest.mark.parametrize("line", ["make -s push", "npm run --silent push", "ln -s /usr/bin/git g; "
                                  "exec -a ls ./g push"])
def test_a_forbid_holds_whoever_starts_the_program(any_box, line):
    (any_box.project / "Makefile").write_text("push:\n\tgit --version\n\tgit push\n")
    (any_box.project / "package.json").write_text('{"scripts": {"push": "git push"}}')
    any_box.policy += forbid("shell:spawn", 'context.input.command like "git push*"', "no-push")
    result = any_box.shell(line)
    assert result.returncode != 0 and "[policy: no-push]" in result.stderr
    assert "not a git repository" not in result.stderr
    assert ("git version" in result.stdout) == line.startswith("make")


def test_a_program_s_status_reaches_the_history(any_box):
    write_script(any_box.project / "check", "#!/bin/sh\nexit $1\n")
    any_box.policy += """@id("test-first") forbid(principal, action == Box::Action::"shell:spawn",
        resource) when { context.input.program == "git" } unless temporal {
        formerly within 1h Box::Action::"shell:spawn"::response{
            input.program: "check", output.status: 0 } };"""
    result = any_box.run("bash -c './check 1; git --version'; bash -c './check 0';"
                         "bash -c 'git --version'")
    assert result.stdout.count("git version") == result.stderr.count("test-first") == 1


def test_a_command_has_its_caller_s_variables(any_box):
    result = any_box.run("""NODE_OPTIONS=a PYTHONPATH=b HTTPS_PROXY=c bash -c '
        echo $NODE_OPTIONS $PYTHONPATH $PATH ${HTTPS_PROXY##*@}'""")
    assert result.stdout.startswith("a b /usr/bin:/bin 127.0.0.1:"), result.stderr


def test_a_command_has_its_caller_s_descriptors_and_start_up_files(any_box):
    (any_box.home / "agent/.bash_profile").write_text("greeting=hello\n")
    result = any_box.run("bash -lc 'echo $greeting >&5' 5>&1 >/dev/null;"
                         "echo fed | cat /dev/fd/7 7<&0")
    assert result.stdout == "hello\nfed\n", result.stderr


def test_an_alias_can_be_the_interpreter_of_a_script_that_the_agent_runs(any_box):
    write_script(any_box.project / "script", '#!/usr/bin/perl -l\nprint "@ARGV";\n')
    any_box.agent["filesystem"] = {"exec": [any_box.project / "script"]}
    result = any_box.run("./script one two")
    assert result.stdout == "one two\n", result.stderr


def test_a_toolchain_runs_with_no_file_decision_and_never_changes(any_box):
    tools = any_box.home / ".tools/1.0/bin"
    tools.mkdir(parents=True)
    (any_box.home / ".tools/current").symlink_to("1.0")
    write_script(tools / "python3", "#!/bin/sh\necho managed $1\n")
    any_box.config["shell"]["toolchains"] = ["~/.tools/current", "~/.tools/missing"]
    any_box.agent["env"]["PATH"] = f"{any_box.home}/.tools/current/bin:/usr/bin"
    script = f"""python3 alias; bash -c 'python3 inner; exec 2>&-; t={any_box.home}/.tools
        echo >>$t/1.0/bin/python3; touch $t/1.0/new; mv $t/1.0 $t/2.0; rm $t/current
        mkdir $t/missing; mv $t $t-moved'"""
    for policy in any_box.policy, "permit(principal, action, resource);":
        any_box.policy = policy
        assert any_box.run(script).stdout == "managed alias\nmanaged inner\n"
        assert sorted(path.name for path in (any_box.home / ".tools").rglob("*")) == [
            "1.0", "bin", "current", "python3"]
    assert (tools / "python3").read_text().endswith("$1\n")
    assert not [each["resource"] for each in any_box.decisions()
                if each["action"] == "fs:read" and "1.0" in each["resource"]]


def test_an_alias_with_no_program_behind_it_is_not_found(any_box):
    if shutil.which("python", path="/usr/bin"):
        pytest.skip("needs a system without /usr/bin/python")
    result = any_box.run("python -V")
    assert result.returncode == 127 and "python: command not found" in result.stderr


def test_a_table_takes_only_the_commands_that_it_names(any_box):
    (any_box.root / "only-for-tool").write_text("[user]\nname = Tool\n")
    write_script(any_box.project / "run", f"#!/bin/sh\ncat {any_box.root}/only-for-tool; echo $1\n")
    lists = {"read": [any_box.project], "read_file": [any_box.root / "only-for-tool"]}
    any_box.config["tool"] = {
        "config": {"command": ["git", "config"], "filesystem": lists},
        "run": {"command": [any_box.project / "run", "tool"], "filesystem": lists}}
    result = any_box.run(f"""for round in 1 2; do bash -c 'git --version | cut -c-3
        git config -f {any_box.root}/only-for-tool user.name; ./run here; ./run tool | wc -l'
        done""")
    assert result.stdout == "git\nTool\nhere\n3\n" * 2, result.stderr
    assert [words[0] for words in any_box.commands("shell:spawn")] == [
        "git", "git", "run", "run"] * 2


def test_the_agent_starts_any_program_on_its_path_as_a_command(any_box):
    (any_box.project / "file").write_text("needle\n")
    any_box.policy += forbid("shell:spawn", 'context.input.command like "git push*"')
    result = any_box.run("grep -c needle file; /usr/bin/git init -q; git push; echo $?; "
                         "ps -o comm= -p $$")
    assert result.stdout == "1\n126\ndash\n", result.stderr
    assert (any_box.project / ".git").is_dir() and DENIED in result.stderr
    assert any_box.commands()[0][0] == "grep"


def test_etc_holds_what_programs_need_and_nothing_private(any_box):
    result = any_box.shell("""ss -ltn | head -c5; tput -T xterm cols
        find /etc ! -type l ! -type d ! -perm -004 2>&-; cat /etc/shadow /etc/environment""")
    assert result.stdout == "State80\n", result.stderr


@pytest.mark.slow
def test_a_program_that_is_replaced_as_it_starts_runs_as_one_or_the_other(any_box):
    for number in range(1000):
        shutil.copy(f"/usr/bin/{'false' if number % 2 else 'true'}", any_box.project / str(number))
    (any_box.project / "race.py").write_text("""
import os, subprocess, threading, time
ways = [lambda: subprocess.call("./0"), lambda: os.system("exec ./0") >> 8,
        lambda: os.waitpid(os.posix_spawn("./0", ["0"], {}), 0)[1] >> 8]
def replace():
    for number in range(1, 1000):
        os.rename(str(number), "0")
        time.sleep(0.001)
seen = [ways[0]()]
(replacer := threading.Thread(target=replace)).start()
while replacer.is_alive():
    seen.append(ways[len(seen) % 3]())
print(sorted({*seen, ways[0]()}))
""")
    result = any_box.shell("python3 race.py")
    assert result.stdout == "[0, 1]\n", result.stderr
