import json
import os
import re

import pytest

from support.harness import PERMIT_SHELL
from support.mcp_support import declare_scripted, stdio

LITERAL = r'"(?:[^"\\\n]|\\.)*"'


def suggest(box):
    before = box.policy_file.read_bytes(), box.config_file.read_bytes()
    result = box.verb("policy", "suggest", "--config", box.config_file)
    assert result.returncode == 0, result.stderr
    assert (box.policy_file.read_bytes(), box.config_file.read_bytes()) == before
    return result


def apply_until_it_passes(box, script):
    """Returns how many times the script was refused."""
    for rounds in range(10):
        if box.shell(script).returncode == 0:
            return rounds
        rules = suggest(box).stdout
        assert rules
        box.policy += rules
    pytest.fail(f"still refused under:\n{box.policy}")


def assert_refused(box, script):
    result = box.shell(script)
    assert result.returncode != 0 and "[default-deny]" in result.stderr, (script, result.stderr)


def record_denials(box, *denials):
    """Writes a run's records directly, for requests that no test should really make."""
    def attributes(pairs):
        return [{"key": key, "value": {"stringValue": value}} for key, value in pairs.items()]

    def record(action, resource, others):
        own = {"verdict": "deny", "cause": "no_match", "action": action, "resource": resource}
        return {"attributes": attributes(
            {**{f"strands.box.policy.{key}": value for key, value in own.items()}, **others})}

    box.write()
    origin = {"strands.box.source": "box", "strands.box.name": "test",
              "strands.box.run.id": "0" * 32}
    path = box.box_dir / "private" / "telemetry" / "records.jsonl"
    path.parent.mkdir(parents=True)
    path.write_text("".join(json.dumps({"resourceLogs": [{
        "resource": {"attributes": attributes(origin)},
        "scopeLogs": [{"scope": {"name": "strands-box.policy"}, "logRecords": [record(*denial)]}],
    }]}) + "\n" for denial in denials))


def test_a_refused_task_passes_and_nothing_beside_it(box):
    for name in "a", "b", "beside":
        (box.project / name).write_text(f"{name}\n")
    for step in "mkdir -p out", "cat a b > out/both", "mv out/both out/moved", "cat out/moved":
        assert apply_until_it_passes(box, step) > 0
    assert (box.project / "out" / "moved").read_text() == "a\nb\n"
    assert apply_until_it_passes(box, "rm out/moved") > 0
    assert "*" not in box.policy and " like " not in box.policy
    for script in ["cat beside", "cat a > b", "rm a", "mv a out/moved", "cat a > out/other",
                   "mkdir other", "head a", "for f in *; do cat $f; done"]:
        assert_refused(box, script)


def test_files_of_a_directory_share_one_rule(box):
    box.policy = PERMIT_SHELL + "// no line feed at the end"
    (box.project / "docs").mkdir()
    for name in "docs/b", "docs/a", "top":
        (box.project / name).write_text("x")
    assert apply_until_it_passes(box, "cat docs/b top docs/a docs/b") == 1
    assert re.findall(r"// Files in (.*)\.", box.policy) == ['"~/project"', '"~/project/docs"']
    assert re.search(r'\[\s+"~/project/docs/a",\s+"~/project/docs/b"\s+\]', box.policy)


def test_only_the_latest_run_counts_and_applied_rules_are_not_repeated(box):
    box.policy = PERMIT_SHELL
    box.shell("cat earlier")
    box.shell("cat later")
    rules = suggest(box).stdout
    assert "later" in rules and "earlier" not in rules
    box.policy_file.write_text(box.policy + rules)
    assert suggest(box).stdout == ""


def test_a_tool_is_permitted_by_its_first_argument(box):
    box.config["tool"] = {"git": {"command": ["git"]}}
    assert apply_until_it_passes(box, "git version") == 1
    assert_refused(box, "git help")
    assert_refused(box, "git")
    box.shell("git $HOME")
    result = suggest(box)
    assert result.stdout == "" and "does not tell exactly" in result.stderr


def test_a_stdio_server_is_permitted_by_its_program_and_then_by_its_tool(box):
    declare_scripted(box)
    declare_scripted(box, "beside")
    plain = declare_scripted(box, "keeper")
    box.config["mcp"]["twin"] = {**plain, "command": [*plain["command"], "more"],
                                 "filesystem": {"read": ["~/.ssh"]}}
    (box.home / ".ssh").mkdir()
    assert box.run("s-mcp; echo $?; keeper-mcp {} more; echo $?").stdout == "125\n125\n"
    box.policy += suggest(box).stdout
    script = "for name in s beside keeper; do $name-mcp {} more; echo $?; done"
    assert box.run(script).stdout.split() == ["0", "125", "125"]

    with stdio(box) as client:
        assert "error" in client.initialize().request("tools/list")
    box.policy += suggest(box).stdout
    with stdio(box) as client:
        assert "error" in client.begin().call("echo")
    box.policy += suggest(box).stdout
    with stdio(box) as client:
        assert "result" in client.begin().call("echo")
        assert "error" in client.call("do", what="nothing")


def test_a_request_is_permitted_by_host_method_and_path(box, network):
    network.attach(box)
    server = network.serve()
    box.policy = PERMIT_SHELL
    assert apply_until_it_passes(box, "curl -sf 'https://api.test/v1/a?key=1'") == 2
    assert "curlrc" not in box.policy and "key=1" not in box.policy
    for arguments in ["https://api.test/v1/b", "-X POST https://api.test/v1/a",
                      "https://other.test/v1/a", "https://api.test:8443/v1/a"]:
        assert_refused(box, f"curl -sf {arguments}")
    assert [seen.target for seen in server.seen] == ["/v1/a?key=1"]


@pytest.mark.parametrize("name", [
    '"); permit(principal, action, resource); ("', "x\npermit(principal, action, resource);\n",
    "x\rpermit();", "*", "back\\", "\\u{22}", "\x1b[2J\u202e\u2028", "é 日本",
])
def test_the_workloads_text_stays_in_literals(box, name):
    box.policy = PERMIT_SHELL
    (box.project / name).mkdir()
    (box.project / name / name).write_text("x")
    (box.project / name / "beside").write_text("x")
    box.agent["env"] = {"NAME": name}
    assert apply_until_it_passes(box, 'cat "$NAME/$NAME"') == 1
    assert_refused(box, 'cat "$NAME/beside"')
    rules = box.policy.removeprefix(PERMIT_SHELL)
    assert all(line.isprintable() for line in rules.split("\n"))
    assert re.sub(LITERAL, "", rules).count("permit") == 1


def test_a_name_that_no_literal_can_spell_is_left_out(box):
    box.policy = PERMIT_SHELL
    (box.project / os.fsdecode(b"caf\xe9")).write_text("x")
    box.shell(r"cat $'caf\xe9'")
    result = suggest(box)
    assert result.stdout == "" and "does not tell exactly" in result.stderr


def test_no_rule_goes_against_a_forbid(box):
    forbid = 'forbid(action == Box::Action::"fs:read") when { context.input.path like "*/%s" };\n'
    box.policy = PERMIT_SHELL + forbid % "before"
    box.shell("cat before after free")
    box.policy_file.write_text(box.policy + forbid % "after")
    rules = suggest(box).stdout
    assert "free" in rules and "before" not in rules and "after" not in rules


def test_no_rule_lifts_a_limit_that_a_permit_sets(box):
    box.policy = """permit(action == Box::Action::"shell:exec") when temporal {
        count_within(1h, Box::Action::"shell:exec"::request{}) <= 1 };"""
    assert_refused(box, "true; pwd; echo")
    result = suggest(box)
    assert result.stdout == "" and result.stderr.count("the policy has a permit for it") == 2


def test_no_rule_opens_a_credential_store(box):
    box.policy = PERMIT_SHELL
    for folder in ".ssh", "dotfiles/aws", ".config/gcloud", ".sshd":
        (box.home / folder).mkdir(parents=True)
        (box.home / folder / "key").write_text("made up")
    (box.home / ".aws").symlink_to("dotfiles/aws")
    box.config["tool"] = {"perl": {"command": ["perl"], "filesystem": {"read": ["~/.ssh"]}}}
    box.shell(f"cd {box.project}; cat ../.ssh/key ../.aws/key ../.sshd/key; ls ../.ssh;"
              "echo >> ../.ssh/authorized_keys; rmdir ../.config; perl -v")
    result = suggest(box)
    assert re.findall(r'"~[^"]*"', result.stdout) == ['"~/.sshd"', '"~/.sshd/key"']
    assert "perl" not in result.stdout
    assert result.stderr.count("credential store") == 6


def test_no_rule_opens_a_metadata_service(box):
    hosts = ["169.254.169.254", "0xa9fea9fe", "metadata.google.internal", "fd00:ec2::254",
             "::ffff:a9fe:a9fe", "64:ff9b::a9fe:a9fe", "fe80::a9fe:a9fe", "168.63.129.16",
             "192.0.2.1"]
    record_denials(box, *(("net:connect", f"{host}:80",
                           {"server.address": host, "server.port": "80"}) for host in hosts))
    assert re.findall(r'host == "(.*)"', suggest(box).stdout) == ["192.0.2.1"]


def test_mcp_rules_name_the_server_and_the_tool(box):
    record_denials(box, ("mcp:call", "files/read", {"mcp.method.name": "tools/call"}),
                   ("mcp:call", "files/tools/list", {"mcp.method.name": "tools/list"}),
                   ("shell:exec", "files/shell:exec",
                    {"mcp.method.name": "tools/call", "process.command": "rm"}))
    box.policy_file.write_text(rules := suggest(box).stdout)
    assert "shell:exec" not in rules
    inputs = ['server: "files", method: "tools/call", tool: "read"',
              'server: "files", method: "tools/list"',
              'server: "files", method: "tools/call", tool: "write"',
              'server: "other", method: "tools/call", tool: "read"']
    (box.root / "trace").write_text("".join(
        f'@0 Box::Action::"mcp:call"::request(input: {{{fields}}})\n' for fields in inputs))
    verdicts = box.verb("policy", "replay", box.policy_file, box.root / "trace").stdout
    assert re.findall("true|false", verdicts) == ["true", "true", "false", "false"]


def test_a_flood_of_denials_gives_a_policy_that_loads(box):
    operation = {"strands.box.policy.operation": "read_content"}
    record_denials(box, *(("fs:read", f"~/{i % 50}/{i}", operation) for i in range(12000)))
    result = suggest(box)
    assert "too many denials" in result.stderr and '"~/0/0"' in result.stdout
    box.policy_file.write_text(result.stdout)
    assert box.verb("policy", "check", box.policy_file).returncode == 0


def test_says_when_there_is_nothing_to_go_on(box):
    box.write()
    result = box.verb("policy", "suggest", "--config", box.config_file)
    assert result.returncode == 1 and "no run has been recorded" in result.stderr
    box.run("true")
    result = suggest(box)
    assert result.stdout == "" and "nothing to suggest" in result.stderr
    assert box.verb("policy", "suggest").returncode == 2
