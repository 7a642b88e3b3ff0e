"""`box allow`, and the advice in a default denial that leads to it."""

import re
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.harness import PERMIT_FILES, PERMIT_SHELL
from support.live_box import live
from support.mcp_support import PERMIT_CALLS, PERMIT_MCP, declare_scripted, error_of, stdio
from support.rules import forbid
from support.watcher import SPEAK_PLAIN_TCP, steer


def follow_advice(box, denial):
    words = shlex.split(re.search(r"ask your user to run `box allow (.*?)`", denial)[1])
    result = steer(box, "allow", *words)
    assert result.returncode == 0 and "and in force\n" in result.stderr, result.stderr
    return words


def test_each_denial_names_the_command_that_lifts_it(box, network):
    network.attach(box)
    network.serve()
    network.serve(port=5432, tls=False)
    box.config["tool"] = {"perl": {"command": ["perl"]}}
    box.policy = "// Mine.\n" + PERMIT_SHELL.replace(
        ";", ' unless { context.input.program == "id" };')
    (box.home / "a b*").write_text("text\n")
    advice = []
    with live(box) as shell:
        for line in ["id", "perl -e 1", 'cat ~/a\\ b\\*', ": > new", "curl -fs https://api.test/",
                     SPEAK_PLAIN_TCP]:
            status, denial = shell.do(f"bash -c '{line}'")
            assert status != 0
            advice.append(" ".join(follow_advice(box, denial)))
            assert shell.do(f"bash -c '({line}) >/dev/null'") == (0, ""), line
    assert advice == ["--program id", "--program /usr/bin/perl", "~/a b*", "--write ~/project/new",
                      "api.test:443", "--tcp api.test:5432"]
    assert box.policy_file.read_text().startswith(box.policy)
    assert box.verb("policy", "check", box.policy_file).stderr == ""


def test_a_tool_is_allowed_by_name(box):
    box.policy = PERMIT_MCP.replace(PERMIT_CALLS, PERMIT_CALLS.replace(
        ";", " unless { context.input has tool };"))
    declare_scripted(box)
    with stdio(box) as client:
        assert follow_advice(box, error_of(client.begin().call("echo", text="a"))[1]) == [
            "--mcp", "s/echo"]
        assert "result" in client.call("echo", text="a")


def test_a_stopped_box_gets_the_latest_denial_and_no_more(box):
    box.policy = PERMIT_SHELL
    for name in "a", "b":
        (box.project / name).write_text(name)
    assert box.shell("cat a b; curl --version").stdout.startswith("curl")
    result = steer(box, "allow", "--last")
    assert "from the next run" in result.stderr and '== "~/project/b"' in result.stdout
    assert box.verb("run", "--config", box.config_file, "--", "bash -c 'cat a b'").stdout == "b"


def test_the_file_stays_as_its_user_saved_it(box):
    box.write()
    real = box.root / "real.dw"
    before = ("\ufeff" + PERMIT_SHELL + "// no line break").replace("\n", "\r\n").encode()
    real.write_bytes(before)
    real.chmod(0o440)
    box.policy_file.unlink()
    box.policy_file.symlink_to(real)
    hosts = [f"h{number}.test" for number in range(6)]
    with ThreadPoolExecutor() as pool:
        assert not any(pool.map(lambda host: steer(box, "allow", host).returncode, hosts))
    assert "already in" in steer(box, "allow", "H0.test.").stderr
    after = real.read_bytes()
    assert after.startswith(before + b"\r\n") and after.count(b"\n") == after.count(b"\r\n")
    assert sorted(re.findall(r'"(h\d.test)"', after.decode())) == hosts
    assert real.stat().st_mode & 0o777 == 0o440 and box.policy_file.is_symlink()


@pytest.mark.parametrize("words, warns", [
    (["a.test"], True), (["*.b.test:8443"], False), (["--write", "~/project"], True),
    (["~/project"], False)])
def test_it_says_if_a_forbid_still_applies(box, words, warns):
    box.policy = forbid("fs:write") + forbid("http:request", 'context.input.host == "a.test"', "a")
    box.write()
    result = steer(box, "allow", *words)
    assert result.returncode == 0 and ("still applies" in result.stderr) == warns


def test_what_it_refuses_leaves_the_file_alone(box):
    box.policy = PERMIT_FILES
    box.write()
    (box.root / "a.test").touch()
    for words, status, cause in [
            (["~/.ssh/key"], 1, "credential store"), (["~"], 1, "credential store"),
            (["169.254.169.254"], 1, "metadata"), ([box.config_file], 1, "Box's own files"),
            (["*.internal"], 1, "metadata"), (["--tcp", "*.ec2.internal:80"], 1, "metadata"),
            (["*.254"], 2, "is for names"),
            (["--tcp", "b.test"], 2, "needs a port"), (['b"; permit();'], 2, "character outside"),
            (["a.test"], 2, "a path or a host"), (["https://b.test/x"], 2, "has a path"),
            (["b.test/x"], 2, "a path or a host"), (["5432"], 2, "--tcp localhost:PORT"),
            (["--tcp", "redis://b.test:1"], 2, "is a URL"), (["--write", "https://a"], 2, "a path"),
            (["--mcp", "s"], 1, "no MCP server"), (["--last"], 1, "no run"), ([], 2, "one thing")]:
        result = steer(box, "allow", *words)
        assert result.returncode == status and cause in result.stderr, result.stderr
    assert box.policy_file.read_text() == PERMIT_FILES


def test_other_spellings_give_a_rule_that_can_apply(box):
    box.policy = PERMIT_FILES
    box.write()
    for words, text in [(["--tcp", "[::1]:1"], '"host.box.internal"'),
                        (["--tcp", "0.0.0.0:2"], '"host.box.internal"'),
                        (["wss://b.test:8443/"], "port == 8443"),
                        (["*.corp.internal"], 'like "*.corp.internal"'),
                        (["--program", "/bin/ls"], 'program == "ls"'),
                        (["~/project/*.txt"], "stands only for itself")]:
        result = steer(box, "allow", *words)
        assert result.returncode == 0 and text in result.stdout + result.stderr, words


def test_a_directory_is_not_added_while_a_command_is_in_the_way(any_box):
    (any_box.home / "notes").mkdir()
    write = f"bash -c 'mkdir {any_box.home}/notes/new'"
    with live(any_box) as shell:
        shell.do("bash -c 'sleep 100 >/dev/null 2>&1 &'")
        shell.wait_for_count("sleep", 1)
        refused = steer(any_box, "allow", "--write", "~/notes")
        assert refused.returncode == 1 and "sleep 100" in refused.stderr
        assert any_box.policy_file.read_text() == any_box.policy and shell.do(write)[0] == 1
        assert steer(any_box, "allow", "a.test").returncode == 0
        assert steer(any_box, "allow", "--write", "~/notes", "--restart").returncode == 0
        assert shell.do(write) == (0, "")


def test_a_running_box_gets_the_denial_of_a_moment_ago_and_a_program_by_its_name(any_box):
    any_box.policy = PERMIT_FILES + PERMIT_SHELL
    with live(any_box) as shell:
        assert shell.do("bash -c 'perl -v; make -v'")[0] == 126
        assert '"/usr/bin/make"' in steer(any_box, "allow", "--last").stdout
        assert shell.do("bash -c 'perl -v'")[0] == 126
        assert steer(any_box, "allow", "--program", "perl").returncode == 0
        assert shell.do("bash -c 'perl -v && make -v'")[0] == 0


def test_one_file_is_allowed_at_once_while_a_command_runs(any_box):
    notes = any_box.home / "notes"
    notes.mkdir()
    for name in "a", "b":
        (notes / name).write_text(f"{name}\n")
    with live(any_box) as shell:
        shell.do("bash -c 'sleep 100 >/dev/null 2>&1 &'")
        shell.wait_for_count("sleep", 1)
        assert "sleep 100" in steer(any_box, "allow", notes).stderr
        assert steer(any_box, "allow", notes / "a").returncode == 0
        assert shell.do(f"bash -c 'cat {notes}/a'") == (0, "a") and shell.named("sleep")
        assert "[default-deny]" in shell.do(f"bash -c 'cat {notes}/b'")[1]


def test_it_passes_on_the_boxs_new_warnings_and_not_the_policys_old_ones(box):
    box.policy = PERMIT_SHELL + ('permit (action == Box::Action::"net:connect") '
                                 'when { context.input.host == "EXAMPLE.com" };')
    with live(box):
        stored = box.box_dir / "private" / "policy.dw"
        stored.unlink()
        stored.mkdir()
        allowed = steer(box, "allow", "example.org")
        assert allowed.returncode == 0 and f"warning: cannot write {stored}" in allowed.stderr
        assert "EXAMPLE.com" not in allowed.stderr
        assert "EXAMPLE.com" in steer(box, "reload").stderr
