"""Tests that no request can pass: refused where they would fail open, and otherwise warned of."""

import pytest

from support.attempts import put, shell, start
from support.harness import PERMIT_ALL, PERMIT_FILES, PERMIT_SHELL
from support.policy_driver import Driver
from support.rules import forbid

READ, DELETE, EXEC, SPAWN, CONNECT, HTTP, CALL = (f'Box::Action::"{name}"' for name in [
    "fs:read", "fs:delete", "shell:exec", "shell:spawn", "net:connect", "http:request", "mcp:call"])

# The action, a test that never holds, what the author is told, and the test that was meant.
INERT = [
    (READ, '$path like "secrets/*"', 'write "*/secrets/*"', '$path like "*/secrets/*"'),
    (READ, '$path like "./secrets/*"', 'write "*/secrets/*"', '$path like "*secrets/*"'),
    (READ, '$path == ".env"', 'write like "*/.env"', '$path == ".env" || $path like "*/.env"'),
    (READ, '$path like "$HOME/a/*"', 'write "~/a/*"', '$path like "~*"'),
    (READ, '$path like "ROOT/*/.ssh/*"', 'write "~/.ssh/*"', '$path like "~/.ssh/*"'),
    (READ, '$path == "~/a/*"', 'write like "~/a/*"', r'$path like "~/a/\*"'),
    (READ, '$path == "~/st*rs/a"', 'write like "~/st*rs/a"', '$path == "~/st*r/a"'),
    (READ, '["~/a", "~/b//./c"].contains($path)', 'write "~/b/c"', '["~/b/c"].contains($path)'),
    (READ, '$path == "~/a/../b"', "`.` or `..`", '$path == "~/a/..b"'),
    (READ, '$path like "*.{pem,key}"', "no braces", '$path like "*/{{name}}/*"'),
    (READ, '$path like "~/link/new/*"', 'write "~/project/new/*"', '$path like "~/link*"'),
    (READ, '$path == "~/link"', 'write "~/project"', '["~/link", "~/project"].contains($path)'),
    (DELETE, '$path == "~/link/a"', 'write "~/project/a"', '$path == "~/link"'),
    (READ, '$path like "~/a/*" && $path like "~/b/*"', "write `||`",
     '$path like "~/a/*" && $path like "*.c"'),
    (READ, '$operation == Box::FsWriteOperation::"symlink"', "none of its actions has",
     '$operation == Box::FsReadOperation::"exec"'),
    (READ, "context.input has host", "none of its actions has", "false"),
    (READ, "context has output", "only context.input", "context has input.path"),
    (CONNECT, '(context.input has ipv4 && $ipv4 == "a") || $port == 1', "write `ip4`",
     'context.input has ip4 && $ip4 == "10.0.0.1"'),
    (CONNECT, '$host == "LocalHost"', 'write "localhost"', '$host == "localhost"'),
    (CONNECT, '$host == "*.a.test"', 'write like "*.a.test"', '$host like "*.a.test"'),
    (CONNECT, '$host == ".a.test."', 'write like "*.a.test"', '$host like "a.*"'),
    (CONNECT, '$host == "a.test:443"', 'write "a.test"', '$host == "::1"'),
    (CONNECT, '$host like "https://*.A.test/*"', 'write "*.a.test"', '$host like "fe80:*"'),
    (CONNECT, '$host == "[0:0::1]:80"', 'write "::1"', '$host == "10.0.0.1"'),
    (CONNECT, '$host == "bücher.test"', "xn--", '$host == "xn--bcher-kva.test"'),
    (CONNECT, "$port == 80 && $port == 443", "write `||`", "$port == 80 || $port == 443"),
    (CONNECT, 'context.input has ip && $ip == "10.1.0.0/16"', 'write like "10.1.*"',
     'context.input has ip && ($ip == "0.0.0.0" || $ip like "127.*")'),
    (CONNECT, 'context.input has ip6 && $ip6 == "FD00:0::1"', 'write "fd00::1"',
     'context.input has ip6 && $ip6 == "::ffff:10.0.0.1"'),
    (HTTP, '$method == "get"', 'write "GET"', '$method == "GET"'),
    (HTTP, '$path like "admin/*"', 'write "/admin/*"', '$path == "/admin/"'),
    (HTTP, '$path == "/a b/%7e?x=1"', 'write "/a%20b/~"', '$path like "/a%2*"'),
    (EXEC, '$program == "rm -rf"', "first word alone", '$command == "rm -rf *"'),
    (EXEC, '$cwd like "project/*"', 'write "*/project/*"', '$cwd like "~/project/*"'),
    (SPAWN, '$program_path == "~/link/tool"', 'write "~/project/tool"', '$program_path == "~/t"'),
    (CALL, '$server == "issue_tracker"', 'write "issue-tracker"', '$server == "another"'),
    (CALL, 'context.input has tool && $tool == "delete_*"', 'write like "delete_*"',
     '$method == "tools/call"'),
    (HTTP, f'temporal {{ formerly within 1h {READ}::response{{ input.path: "~/keys/*" }} }}',
     "only whole, exact values",
     f'temporal {{ formerly within 1h {READ}::response{{ input.path: "~/keys/a" }} }}'),
    (HTTP, f'temporal {{ formerly within 1h {CONNECT}::response{{ input.ip: "10.0.0.1" }} }}',
     "which no `response` event has",
     f'temporal {{ formerly within 1h {CONNECT}::request{{ input.ip: "10.0.0.1" }} }}'),
    (HTTP, f"temporal {{ formerly within 1h {EXEC}::error{{}} }}", "write `response`",
     f"temporal {{ formerly within 1h {READ}::error{{}} }}"),
]


def check(box, effect, action, test, clause="when"):
    test = test.replace("$HOME", "\0").replace("$", "context.input.").replace("\0", "$HOME")
    box.policy_file.write_text(f"{effect} (action == {action})\n"
                               f"{clause} {{ {test.replace('ROOT', str(box.root))} }};")
    return box.verb("policy", "check", "--mcp-server", "issue-tracker", box.policy_file)


def test_an_inert_forbid_is_refused_and_an_inert_permit_is_warned_of(box):
    (box.home / "link").symlink_to("project")
    (box.home / "st*r").mkdir()
    for action, inert, advice, meant in INERT:
        refused = check(box, "forbid", action, inert)
        assert refused.returncode == 1 and advice in refused.stderr, (inert, refused.stderr)
        assert f"{box.policy_file}:2:" in refused.stderr and "^" in refused.stderr
        warned = check(box, "permit", action, inert)
        assert warned.returncode == 0 and advice in warned.stderr, (inert, warned.stderr)
        twin = check(box, "forbid", action, meant)
        assert (twin.returncode, twin.stderr) == (0, ""), meant


@pytest.mark.parametrize("clause, test", [("unless", '$host == "A.test"'),
                                          ("when", '$host != "A.test"')])
def test_an_inert_exception_is_refused_in_a_permit(box, clause, test):
    assert check(box, "permit", CONNECT, test, clause).returncode == 1
    warned = check(box, "forbid", CONNECT, test, clause)
    assert warned.returncode == 0 and 'write "a.test"' in warned.stderr


def test_a_run_does_not_start_with_a_forbid_through_a_link(box):
    (box.home / "link").symlink_to("project")
    rule = f'forbid (action == {READ}) when {{ context.input.path like "~/link/*" }};'
    box.policy = rule
    assert 'write "~/project/*"' in box.run("echo started").stderr
    box.policy = rule.replace("link", "project")
    assert box.run("echo started").stdout == "started\n"


def test_cwd_may_be_spelled_either_way(box):
    for name in "abc":
        (box.project / name).mkdir()
    box.policy = PERMIT_SHELL + PERMIT_FILES + f"""forbid (action == {EXEC}) when {{
        context.input.program == "ls" &&
        (context.input.cwd like "~/project/a*" || context.input.cwd == "{box.project}/b") }};"""
    assert box.shell("for d in a b c; do (cd $d; ls; echo $?); done").stdout == "126\n126\n0\n"


def test_an_address_is_in_the_field_of_its_version(scratch):
    policy = f"""permit (action == {CONNECT}); forbid (action == {CONNECT}) when {{
        (context.input has ip4 && context.input.ip4 like "127.*") ||
        (context.input has ip6 && context.input.ip6 like "*1") }};"""
    with Driver(scratch / "log") as driver:
        driver.ask("load", policy=policy)
        verdicts = [driver.ask("request", action="net:connect",
                               input={"host": "a.test", "port": 1, **address}) == "permit"
                    for address in [{"ip": "127.0.0.2"}, {"ip": "::1"}, {"ip": "10.0.0.1"}, {}]]
    assert verdicts == [False, False, True, True]


def test_a_forbid_on_shell_exec_cannot_name_a_program_that_is_spawned(box):
    def starts(policy):
        box.policy = policy
        result = box.run("echo started")
        assert result.stdout or "write shell:spawn" in result.stderr
        return bool(result.stdout)

    git = 'context.input.program == "git"'
    assert not starts(PERMIT_ALL + forbid("shell:exec", git))
    assert starts(PERMIT_ALL + forbid("shell:exec", git) + forbid("shell:spawn", git, "too"))
    assert starts(PERMIT_ALL + forbid("shell:exec", git.replace("git", "rm")))
    assert starts(PERMIT_SHELL + forbid("shell:exec", git))
    box.config["shell"] = {"programs": ["git"]}
    assert starts(PERMIT_ALL + forbid("shell:exec", git))


def test_a_forbid_on_a_path_that_is_never_decided_is_warned_of(box):
    put(box.project.parent / "kit/file")
    tests = {"etc": '$path == "/etc/passwd"', "usr": 'false || $path like "/usr/share/*"',
             "tmp": '$path like "/tmp/nothing-here/*"', "kit": '$path like "~/kit/*"',
             "home": '$path like "~/project/a/*"', "beside": '$path like "~/kit*"',
             "anywhere": '$path like "*/etc/nothing"',
             "exception": '$path like "*.x" && !($path like "/etc/*")'}
    box.config["shell"] = {"programs": "any", "toolchains": ["~/kit"]}
    box.policy = PERMIT_ALL + "".join(
        forbid("fs:read", test.replace("$", "context.input."), f"of_{name}")
        for name, test in tests.items())

    def warned(result):
        assert result.returncode == 0, result.stderr
        return [name for name in tests for line in result.stderr.splitlines()
                if f"of_{name}" in line and "does not close that path" in line]

    assert warned(box.run("true")) == ["etc", "usr", "tmp", "kit"]
    assert warned(box.verb("check", "--config", box.config_file)) == ["etc", "usr", "tmp", "kit"]
    box.config["experimental-features"] = {"native-filesystem-policy": True}
    box.agent["filesystem"] = {"read": ["~/kit"]}
    assert warned(box.run("true")) == ["etc", "usr", "tmp"]


def test_the_default_box_forbids_nothing_that_is_never_decided(box):
    start(box)
    result = shell(box, "echo started")
    assert result.stdout == "started\n" and "does not close" not in result.stderr
    with open(box.config_file.with_name("policy.dw"), "a") as policy:
        policy.write(forbid("fs:read", 'context.input.path == "/etc/passwd"'))
    assert "forbids a path in /etc" in shell(box, "true").stderr
