"""`box policy generate-schema`."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.harness import wait_until
from support.mcp_server import STRING, tool
from support.mcp_support import (NODE, NODE_TESTS, declare_real, declare_remote, declare_scripted,
                                 remote_everything, serve_scripted)
from support.network import PERMIT_NETWORK
from support.rules import forbid


def words(box):
    box.write()
    return ["policy", "generate-schema", "--config", box.config_file, "--output-dir", "out/new"]


def generate(box):
    result = box.verb(*words(box), timeout=120)
    assert result.returncode == 0, result.stderr
    folder = box.root / "out" / "new"
    assert result.stdout == (f"Generated {folder}/actions.cedarschema\n"
                             f"Generated {folder}/events.dwschema\n")
    assert not box.box_dir.exists()
    return (folder / "actions.cedarschema").read_text()


def refusal(box):
    result = box.verb(*words(box))
    assert (result.returncode, result.stdout) == (1, "") and not (box.root / "out").exists()
    return result.stderr


def rule(action, condition):
    return f"forbid(principal, action == {action}, resource) when {{ {condition} }};"


def test_with_no_server_it_writes_the_fixed_schemas(box):
    del box.config["agent"]
    box.config["policy"] = "not-written-yet.dw"
    assert re.findall(r"^namespace (\w+)", generate(box), re.M) == ["Box"]
    events = (box.root / "out" / "new" / "events.dwschema").read_text()
    assert re.findall(r"^(.*)<A>::(\w+)", events, re.M) == [
        ("decision event ", "request"), ("event ", "response"), ("event ", "error")]


def test_cedar_accepts_the_schema_of_real_and_odd_servers(box, network):
    network.attach(box)
    declare_real(box, "files", "filesystem", box.project)
    declare_scripted(box, "no-tools", capabilities={})
    declare_scripted(box, "9.odd", pages=[
        [tool('say "é"\n', ["if"], **{"if": STRING, "a b\\": {}})],
        [tool("Action", at={"type": "string", "format": "date-time"},
              x={"type": ["string", "array"]})]])
    with remote_everything(network):
        declare_remote(box, "a-remote", "mcp.test:3001")
        schema = generate(box)
    spaces = re.findall(r"^namespace (\w+)", schema, re.M)
    assert (spaces[0], set(spaces[1:4]), spaces[4:]) == (
        "Box", {"files", "no_tools", "_9_odd"}, ["a_remote"])
    valid = [rule('files::Action::"write_file"', 'context.input.path like "*.env"'),
             rule('a_remote::Action::"get-sum"', "context.input.a > 5"),
             rule('_9_odd::Action::"say \\"é\\"\\n"', 'context.input["if"] == ""'),
             rule('Box::Action::"mcp:call"', 'context.input.server == "files"')]
    invalid = [rule('a_remote::Action::"get-sum"', 'context.input.a like "5"'),
               rule('files::Action::"read_text_file"', "context.input.head > 1")]
    errors = json.loads(subprocess.run(
        [NODE, NODE_TESTS / "mcp" / "validate.mjs", box.root / "out/new/actions.cedarschema",
         *valid, *invalid], check=True, stdout=subprocess.PIPE).stdout)
    assert errors[:4] == [[]] * 4 and all(errors[4:])


def test_a_stdio_server_runs_in_its_sandbox(box):
    for name in ["granted", "other"]:
        (box.project / name).write_text(name)
        declare_scripted(box, name, table={"filesystem": {"read_file": [box.project / "granted"]}},
                         named_after=["read", str(box.project / name)])
    box.policy = "this does not load"
    box.config["egress"] = {"model": {"destinations": ["api.test"],
                                      "secret": {"ref": "env://UNSET"}}}
    assert sorted(re.findall(r'action "(\w+)"', generate(box))) == ["FileNotFoundError", "granted"]


def test_a_stdio_server_reaches_what_the_policy_permits(box, network):
    network.attach(box)
    network.serve()
    box.policy = PERMIT_NETWORK + forbid("net:connect", 'context.input.host == "other.test"')
    for name in ["api", "other"]:
        declare_scripted(box, name, named_after=["fetch", f"https://{name}.test/"])
    assert sorted(re.findall(r'action "(\w+)"', generate(box))) == ["URLError", "hello"]


@pytest.mark.parametrize("as_events", [False, True])
def test_a_remote_server_gets_its_secret_and_session(box, network, as_events):
    network.attach(box)
    server = serve_scripted(network, as_events, pages=[[tool("first")], [tool("second")]])
    declare_remote(box, destination="mcp.test/v1/rpc", secret={"ref": "env://TOKEN"})
    box.environment["TOKEN"] = "made-up-secret"
    assert re.findall(r'action "(\w+)"', generate(box)) == ["first", "second"]
    assert {(seen.target, seen.headers["Authorization"]) for seen in server.seen} == {
        ("/v1/rpc", "Bearer made-up-secret")}
    assert [(seen.headers["Mcp-Session-Id"], seen.headers["MCP-Protocol-Version"])
            for seen in server.seen] == [(None, None)] + [("one", "2031-01-01")] * 3


def test_a_secret_is_never_sent_in_the_clear(box, network):
    network.attach(box)
    server = serve_scripted(network, port=8080)
    declare_remote(box, destination="mcp.test:8080", secret={"ref": "env://TOKEN"})
    box.environment["TOKEN"] = "made-up-secret"
    assert 'cannot discover MCP server "r": ' in refusal(box) and not server.seen


def test_a_server_with_no_handshake_is_asked_without_one(box):
    declare_scripted(box, unknown=["initialize"])
    assert 'action "echo"' in generate(box)


def test_a_failure_writes_nothing_and_shows_the_stderr(box):
    declare_scripted(box, "good")
    declare_scripted(box, first="crash")
    assert refusal(box).endswith('cannot discover MCP server "s": it exited with status 3 before '
                                 "it answered initialize; its stderr ends:\nlast \\u{1b}[2Jwords\n")


def test_an_interruption_leaves_nothing_behind(box):
    def own_directory():
        logs = Path("/tmp").glob(f"box-schema-*/private/mcp/{name}.log")
        return [path.parents[2] for path in logs]
    name = box.root.name
    declare_scripted(box, name, first="hang")
    with box.start_verb(*words(box)) as process:
        [directory] = wait_until(own_directory)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 1 and "interrupted" in process.stderr.read()
    assert not directory.exists()
