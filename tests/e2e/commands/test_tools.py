"""shell:spawn and the sandboxes of [tool.<label>]."""

import shutil
import signal
import socket
import subprocess

import pytest

from support.harness import PERMIT_ALL, SYSTEM_PATH, program, wait_until, write_script
from support.live_box import descendants, name_of, status_of
from support.git import GIT_ENV, git
from support.rules import DENIED, forbid


@pytest.fixture
def box(box):
    box.policy = PERMIT_ALL
    box.config["tool"] = {}
    return box


def add_tool(box, label, *command, **keys):
    box.config["tool"][label] = {"command": list(command or [label]), **keys}


@pytest.fixture
def repository(box):
    git(box.project, "init", "-q", "-b", "main")
    (box.project / "tracked").write_text("one\n")
    git(box.project, "add", ".")
    git(box.project, "commit", "-qm", "first")
    add_tool(box, "git", env=GIT_ENV,
             filesystem={"read": [box.project], "write": [box.project / ".git"]})
    return box.project


def test_tool_reaches_only_its_own_lists(box_anywhere):
    box = box_anywhere
    box.policy = PERMIT_ALL
    for name in ("granted", "other"):
        (box.project / name).write_text(name)
    box.config["tool"] = {"perl": {"command": ["perl"],
                                   "filesystem": {"read_file": [box.project / "granted"]}}}
    result = box.shell("perl -pe1 granted other; perl -e 'open F, \">granted\" or print qq(!)'")
    assert result.stdout == "granted!"


def test_tool_has_its_tables_environment_and_its_own_tmp(box):
    add_tool(box, "perl", env={"OWN": "yes"}, inherit_env=[])
    result = box.shell("export SHELLS=yes; touch /tmp/shells;"
                       "perl -e 'print qq($ENV{OWN}|$ENV{SHELLS}|$ENV{PATH}|@{[</tmp/*>]})'")
    assert result.stdout == f"yes||{SYSTEM_PATH}|"


@pytest.mark.parametrize("line, output", [
    ("echo b a | perl -pe 's/b/c/' | tr a d", "c d\n"),
    ("echo 'print 1' | xargs -d '\\n' perl -e", "1"),
    ("find /tmp -maxdepth 0 -exec perl -e 'print @ARGV' {} +", "/tmp"),
    ("env -i /usr/bin/perl -e 'print 2'", "2"),
    ("python3 -c 'import subprocess; subprocess.run([\"perl\", \"-e\", \"print 3\"])'", "3"),
    ("perl -pe1 <(echo 4)", "4\n"),
    ("perl -e 'print STDERR 5' 2> out; cat out", "5"),
    ("perl -e 'exit 6'; echo $?", "6\n"),
    ("perl -e 'kill 9, $$' 2> /dev/null; echo $?", "137\n"),
    ("yes | perl -pe1 | head -n 1", "y\n"),
    ("timeout 0.2 perl -e 'sleep 300'; echo $?", "124\n"),
    ("perl -e1; cmp /usr/bin/perl <(cat /usr/bin/perl) && stat -L -c %s /usr/bin/perl", None),
])
def test_tool_behaves_like_any_command(box, line, output):
    add_tool(box, "perl")
    outside = subprocess.run(["bash", "-c", line], cwd=box.root, env={"PATH": SYSTEM_PATH},
                             capture_output=True, text=True).stdout
    assert box.shell(line).stdout == outside == (output or outside) != ""


def test_tool_streams_and_gets_signals(box):
    add_tool(box, "perl")
    result = box.shell(
        "coproc { exec perl -e '$|=1; $SIG{TERM}=sub{print qq(term\\n); exit 3}; print while <>'; }"
        "\npid=$COPROC_PID; exec 5<&${COPROC[0]}; echo ping >&${COPROC[1]}; read a <&5; kill $pid;"
        "read b <&5; wait $pid; echo $a $b $?")
    assert result.stdout == "ping term 3\n"


def test_tool_stops_and_continues_with_its_command(box):
    add_tool(box, "perl")
    script = """exec bash -c "perl -e '\\$0 = q(waiter); sleep 60'; true" """
    with box.start(script, start_new_session=True) as process:
        try:
            tool, = wait_until(lambda: [pid for pid in descendants(process.pid)
                                        if name_of(pid) == "waiter"])
            for number, state in (signal.SIGTSTP, "T"), (signal.SIGCONT, "S"):
                process.send_signal(number)
                wait_until(lambda: status_of(tool)["State"][0].upper() == state)
        finally:
            process.kill()


def test_longest_prefix_selects_the_table(box):
    show = "print $ENV{TABLE}"
    add_tool(box, "short", "perl", "-l", env={"TABLE": "short"})
    add_tool(box, "long", "/usr/bin/perl", "-l", "-w", env={"TABLE": "long"})
    result = box.shell(f"perl -l -e '{show}'; perl -l -w -e '{show}'; perl -e '{show}'")
    assert (result.returncode, result.stdout) == (126, "short\nlong\n")
    assert "no tool runs /usr/bin/perl" in result.stderr


def test_unmatched_arguments_never_fall_back_to_exec(box):
    box.agent["filesystem"] = {"exec": ["/usr/bin/perl"]}
    assert box.shell("perl -e 'print 1'").stdout == "1"
    add_tool(box, "perl", "perl", "-v")
    assert box.shell("perl -e 'print 1'").returncode == 126


def test_refusal_prints_a_table_that_works(box):
    result = box.shell("git --version")
    assert result.returncode == 126
    table = result.stderr[result.stderr.index("[tool.git]"):]
    del box.config["tool"]
    box.write()
    box.config_file.write_text(box.config_file.read_text() + table)
    result = box.verb("run", "--config", box.config_file, "--", "bash -c 'git --version'")
    assert result.stdout.startswith("git version")


def test_each_name_of_one_file_needs_its_own_table(box):
    directory = box.root / "toolchain"
    directory.mkdir()
    shutil.copy("/usr/bin/dash", directory / "multi")
    for name in ("first", "second"):
        (directory / name).symlink_to("multi")
    box.agent["env"] = {"PATH": f"{directory}:{SYSTEM_PATH}"}
    add_tool(box, "first", directory / "first")
    add_tool(box, "multi", directory / "multi", "-e")
    result = box.shell("first -c 'echo $0'; multi -c 'echo $0'")
    assert (result.returncode, result.stdout) == (126, f"{directory}/first\n")
    add_tool(box, "second", directory / "second")
    assert box.shell("second -c 'echo $0'").stdout == f"{directory}/second\n"


def test_tool_runs_where_it_was_started_or_where_its_table_says(box):
    for directory in (box.project / "sub", box.home / "granted", box.home / "fixed"):
        directory.mkdir()
    add_tool(box, "perl", filesystem={"read": [box.home / "granted"]})
    add_tool(box, "fixed", "perl", "-w", workspace=box.home / "fixed")
    where = "-l -MCwd -e 'print getcwd'"
    places = [f"{box.project}/sub", f"{box.home}/granted", str(box.home), "/", "/usr/share"]
    result = box.shell(f"for d in {' '.join(places)}; do cd $d; perl {where}; done;"
                       f"cd /tmp; perl -w {where}")
    assert result.stdout.split() == [*places, f"{box.home}/fixed"]
    box.policy += forbid("shell:spawn", 'context.input.cwd like "*/fixed"')
    assert box.shell("perl -e1 && perl -w -e1; echo $?").stdout == "126\n"


@pytest.mark.parametrize("copy", ["/tmp/copy", "~/copy"])
def test_tool_started_in_a_copy_leaves_the_project_alone(box, repository, copy):
    box.config["tool"]["git"]["filesystem"]["write"] = [box.project]
    (box.project / "tracked").write_text("uncommitted\n")
    result = box.shell(f"cp -r . {copy} && cd {copy} && git reset --hard")
    assert (box.project / "tracked").read_text() == "uncommitted\n"
    assert result.returncode == 126 and "`[tool.git]` cannot run in /" in result.stderr
    assert box.shell("git reset --hard").returncode == 0
    assert (box.project / "tracked").read_text() == "one\n"


def test_credential_reads_reach_the_policy(box):
    (box.home / ".ssh").mkdir()
    box.policy += forbid(
        "shell:spawn",
        'context.input has credential_reads && '
        'context.input.credential_reads.contains("~/.ssh")')
    add_tool(box, "perl")
    assert box.shell("perl -e1").returncode == 0
    add_tool(box, "perl", filesystem={"read": ["~/.ssh"]})
    assert box.shell("perl -e1").returncode == 126


def test_grant_that_became_a_link_refuses_the_launch(box):
    (box.project / "data").mkdir()
    add_tool(box, "perl", filesystem={"read": [box.project / "data"]})
    result = box.shell("perl -e 'print 1'; rmdir data; ln -s .. data; perl -e 'print 2'")
    assert (result.returncode, result.stdout) == (126, "1")
    assert "since the run judged it" in result.stderr


def test_tool_cannot_reach_the_broker(box):
    add_tool(box, "perl")
    result = box.shell(f"perl -le 'print -e $_ ? 1 : 0 for @ARGV' {box.box_dir}/run/box.sock "
                       f"{box.box_dir}/bin/bash /.box/shim {box.box_dir}/trust/cert.pem;"
                       "perl -e 'system q(bash -c \"echo real\")'")
    assert result.stdout == "0\n0\n0\n1\nreal\n"
    assert box.commands() == []


def test_exec_entry_runs_a_program_built_during_the_run(box):
    (box.project / "out").mkdir()
    (box.project / "main.c").write_text(
        '#include <stdio.h>\n#include <stdlib.h>\nint main(void) { puts(getenv("WHO")); }')
    add_tool(box, "cc", filesystem={"read": [box.project], "write": [box.project]})
    box.agent["env"] = {"WHO": "agent"}
    script = "cc -o out/main main.c && ./out/main && cc -o out/main main.c && ./out/main"
    assert box.shell(script).returncode == 126
    box.agent["filesystem"] = {"exec": [box.project / "out"]}
    assert box.shell(script).stdout == "agent\n" * 2
    assert box.commands("shell:spawn")[-1] == ["./out/main"]
    box.agent["filesystem"]["deny"] = [box.project / "out" / "main"]
    assert box.shell("./out/main").returncode == 126


def test_script_under_exec_needs_its_interpreter_there_too(box):
    write_script(box.project / "script", "#!/usr/bin/perl\nprint 'ran';\n")
    box.agent["filesystem"] = {"exec": [box.project]}
    result = box.shell("./script")
    assert result.returncode == 126 and "interpreter" in result.stderr
    box.agent["filesystem"]["exec"].append("/usr/bin/perl")
    assert box.shell("./script").stdout == "ran"


def test_git_status_is_the_same_and_the_work_tree_is_read_only(box, repository):
    (repository / "tracked").write_text("two\n")
    (repository / "new").touch()
    assert box.shell("git status").stdout == git(repository, "status")
    assert box.shell("git checkout tracked").returncode != 0
    assert (repository / "tracked").read_text() == "two\n"
    assert box.shell("git commit -qam second").returncode == 0
    assert git(repository, "log", "--format=%s") == "second\nfirst\n"


def test_linked_worktree_works_once_its_repository_is_granted(box, repository):
    linked = box.home / "linked"
    git(repository, "worktree", "add", "-q", linked)
    box.agent["workspace"] = linked
    lists = box.config["tool"]["git"]["filesystem"] = {"read": [linked], "write": [linked]}
    script = "echo two > tracked; git commit -qam second"
    assert box.shell(script).returncode != 0
    for paths in lists.values():
        paths.append(repository / ".git")
    assert box.shell(script).returncode == 0
    assert git(linked, "log", "--format=%s") == "second\nfirst\n"


@pytest.fixture
def remote(box, repository):
    remote = box.home / "remote.git"
    git(box.home, "init", "-q", "--bare", remote)
    git(repository, "remote", "add", "origin", remote)
    git(repository, "config", "push.default", "current")
    for paths in box.config["tool"]["git"]["filesystem"].values():
        paths.append(remote)
    return remote


FORBID_PUSH = forbid(
    "shell:spawn",
    'context.input.program == "git" && context.input has arg1 && '
    'context.input.arg1 == "push"')


@pytest.mark.parametrize("line", ["git push", "/usr/bin/git push", "exec -a ls git push",
                                  "ln -sf /usr/bin/git link; ./link push"])
def test_forbidden_push_holds_under_any_name(box, remote, line):
    box.policy += FORBID_PUSH
    result = box.shell(line)
    assert result.returncode == 126 and DENIED + "'/usr/bin/git' [policy: no]" in result.stderr
    assert git(remote, "branch") == ""
    box.policy = PERMIT_ALL
    assert box.shell(line).returncode == 0
    assert "main" in git(remote, "branch")


def test_made_up_argv0_does_not_reach_the_tool(box, remote):
    result = box.shell("exec -a git-push git")
    assert "usage: git [" in result.stdout and git(remote, "branch") == ""


def test_arguments_rewritten_during_the_decision_do_not_reach_the_tool(box, remote):
    box.config["shell"] = {"programs": [program("rewrite_arguments")]}
    script = f"{program('rewrite_arguments')} /usr/bin/git help push > /dev/null 2>&1"
    box.policy += FORBID_PUSH
    box.shell(script)
    assert {"help", "push"} <= {words[1] for words in box.commands("shell:spawn")}
    assert git(remote, "branch") == ""
    box.policy = PERMIT_ALL
    box.shell(script)
    assert "main" in git(remote, "branch")


SERVE_ONCE = ("perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalAddr => "
              "q(127.0.0.1:3000), Listen => 1); $|=1; print qq(up\\n); $c = $s->accept;"
              "1 while <$c> =~ /\\S/; print $c qq(HTTP/1.0 200 OK\\r\\n\\r\\nfrom tool)'")


def test_shell_reaches_a_tools_server_and_none_of_the_hosts(box):
    add_tool(box, "perl")
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = box.shell(f"read < <({SERVE_ONCE}); curl -s localhost:3000;"
                           f"curl -sm 20 localhost:{server.getsockname()[1]}; echo \" $?\"")
    assert result.stdout == "from tool 7\n"


@pytest.mark.parametrize("is_contained", [True, False])
def test_native_egress_shares_the_hosts_network(box, is_contained):
    add_tool(box, "perl", network={"contain_egress": is_contained})
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = box.shell("perl -MIO::Socket::INET -e 'print IO::Socket::INET->new(q(127.0.0.1:"
                           f"{server.getsockname()[1]})) ? 1 : 0, "
                           "map {exists $ENV{$_} ? 1 : 0} qw(HTTPS_PROXY SSL_CERT_FILE)'")
    assert result.stdout == ("011" if is_contained else "100")
    assert ("[tool.perl] native egress" in result.stderr) != is_contained
    assert [record["resource"] for record in box.decisions()
            if record["action"] == "egress:native"] == ([] if is_contained else ["perl"])


def test_npm_test_runs_as_a_tool(box):
    npm = shutil.which("npm", path=SYSTEM_PATH)
    (box.project / "package.json").write_text('{"scripts": {"test": "node -p 6*7"}}')
    add_tool(box, "npm", npm, env={"npm_config_cache": "/tmp/npm",
                                   "npm_config_update_notifier": "false"},
             filesystem={"read": [box.project]})
    result = box.shell("npm test --silent")
    assert (result.returncode, result.stdout) == (0, "42\n"), result.stderr


def test_each_launch_sees_the_grants_as_they_are_then(box):
    (box.project / "data").mkdir()
    (box.project / "one").write_text("a")
    add_tool(box, "perl", filesystem={"read": [box.project / "data", box.project / "one"]})
    show = "perl -pe1 data/* one; sleep 0.2"
    result = box.shell(f"printf 1 > data/f; {show}; rm -r data; mkdir data; printf 2 > data/f;"
                       f"{show}; printf b > new; mv new one; {show}")
    assert result.stdout == "1a2a2b"


def test_tool_takes_the_shells_spelling_of_a_home_behind_a_link(box):
    (box.root / "link").symlink_to("home")
    box.environment["HOME"] = str(box.root / "link")
    (box.project / "file").write_text("found")
    (box.home / "other").write_text("not granted")
    add_tool(box, "perl", env={"HOME": box.project}, filesystem={"read": [box.project]})
    box.agent["filesystem"] = {"read": [box.project]}
    assert box.shell("perl -pe1 ~/project/file ~/other").stdout == "found"
    assert box.run('read -r line < ~/project/file; echo "$line"').stdout == "found\n"


def test_every_name_of_the_loopback_reaches_a_server_in_the_box(box, network):
    network.attach(box)
    box.policy += forbid("net:connect", "context.input.port == 3000")
    result = box.shell(
        "read < <(exec python3 -um http.server --bind :: 3000 2> /dev/null);"
        "for host in localhost '[::1]' 0.0.0.0 $(uname -n) elsewhere.test; do"
        "  curl -so /dev/null -w '%{http_code} ' $host:3000; done")
    assert result.stdout == "200 200 200 200 403 "
