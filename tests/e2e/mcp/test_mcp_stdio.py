"""A stdio server's start, sandbox and end, and what the broker does with bad input."""

import json
import os
import signal
import uuid
from pathlib import Path

import pytest

from support import mcp_server
from support.harness import wait_until
from support.live_box import children, read_proc
from support.mcp_server import SCRIPT, tool
from support.mcp_support import CALL, PERMIT_MCP, declare_scripted, error_of, mcp_decisions, stdio
from support.rules import denial, forbid


@pytest.fixture(autouse=True)
def permitted(box):
    box.policy = PERMIT_MCP


def log_of(box, name="s"):
    return box.box_dir / "private" / "mcp" / f"{name}.log"


def is_running(mark):
    return any(mark in read_proc(pid, "cmdline") for pid in os.listdir("/proc") if pid.isdigit())


def test_the_table_alone_says_how_the_server_runs(box):
    declare_scripted(box)["env"]["OWN"] = "1"
    with stdio(box, "cd /; ALIEN=1 exec s-mcp --unsafe") as client:
        seen = client.begin().do("nothing")
    assert (seen["argv"], seen["cwd"], seen["env"]["OWN"]) == (["{}"], str(box.project), "1")
    assert "ALIEN" not in seen["env"] and "HTTPS_PROXY" in seen["env"]
    assert client.status == 0


def test_arguments_choose_among_servers_that_share_a_program(box):
    def declare(name, argument, **table):
        box.config["mcp"][name] = {"type": "stdio", "env": {"WHICH": name}, **table,
                                   "command": [mcp_server.__file__, "{}", argument]}
    box.config["mcp"] = {}
    declare("any", "*", argument_wildcards=True)
    declare("one", "1")
    declare("star", "*")
    box.policy += forbid("shell:spawn", 'context.input has arg2 && context.input.arg2 == "closed"')
    script = "for word in closed 'a b'; do mcp_server.py {} $word; echo $?; done; "
    script += "for word in 1 '*' '${HOME} x'; do (read line; echo $line) | "
    script += 'mcp_server.py {} "$word"; done'
    with stdio(box, script) as client:
        assert [client.receive(), client.receive()] == [125, 125]
        seen = [client.request("prompts/get", name="do", arguments={"what": ""})["result"]["did"]
                for _ in range(3)]
    assert [(each["env"]["WHICH"], each["argv"][1]) for each in seen] == [
        ("one", "1"), ("star", "*"), ("any", "${HOME} x")]
    assert 'MCP server "any" may not start' in client.stderr
    assert "fit no `command` of `[mcp.any]`, `[mcp.one]`, `[mcp.star]`" in client.stderr


def test_arguments_that_a_lone_server_does_not_get_are_warned_of(box):
    declare_scripted(box)
    assert [box.run(line).stderr.count("`[mcp.s]` starts with the arguments in box.toml")
            for line in ["s-mcp; s-mcp {}", "s-mcp other"]] == [0, 1]


def test_a_server_starts_only_under_a_permit(box):
    declare_scripted(box)
    declare_scripted(box, "t")
    box.policy += forbid("shell:spawn", 'context.input.command == "s-mcp {}"')
    result = box.run("s-mcp; echo $?; t-mcp; echo $?")
    assert result.stdout == "125\n0\n"
    assert 'strands-box: MCP server "s" may not start: policy denied' in result.stderr
    assert not log_of(box).exists() and log_of(box, "t").exists()


def test_a_server_reaches_only_its_lists_and_not_the_broker(box):
    for name in ["granted", "other"]:
        (box.project / name).write_text("content")
    declare_scripted(box, table={"filesystem": {"read_file": [box.project / "granted"]}})
    with stdio(box) as client:
        assert client.begin().do("read", str(box.project / "granted")) == "content"
        for path in [box.project / "other", box.policy_file, log_of(box),
                     box.box_dir / "bin" / "bash"]:
            assert client.do("read", str(path)) in ("FileNotFoundError", "PermissionError")
        assert (box.box_dir / "run" / "box.sock").is_socket()
        assert client.do("connect", str(box.box_dir / "run" / "box.sock")) == "FileNotFoundError"


def test_a_server_reaches_the_network_through_the_gateway(box, network):
    network.attach(box)
    network.serve()
    declare_scripted(box)
    box.policy += forbid("net:connect", 'context.input.host == "other.test"')
    with stdio(box) as client:
        assert client.begin().do("fetch", "https://api.test/") == "hello"
        assert client.do("fetch", "https://other.test/") == "URLError"
        wait_until(lambda: denial("other.test:443") in log_of(box).read_text())


def test_native_egress_is_recorded_and_has_no_proxy(box, network):
    network.attach(box)
    network.serve(port=80, tls=False)
    declare_scripted(box, table={"network": {"contain_egress": False}})
    box.policy += forbid("net:connect")
    with stdio(box) as client:
        assert client.begin().do("fetch", "http://api.test/") == "hello"
    assert [record["resource"] for record in box.decisions()
            if record["action"] == "egress:native"] == ["s"]


@pytest.mark.parametrize("ending", ["input", "alias", "box"])
def test_a_server_does_not_outlive_its_client(box, ending):
    mark = uuid.uuid4().hex
    declare_scripted(box, mark=mark, first="ignore the end")
    ping = """'{"jsonrpc":"2.0","id":1,"method":"ping"}'"""
    script = {"input": f"(echo {ping}; read go) | s-mcp; read stay",
              "alias": "trap 'kill -9 $!' USR1; exec 3<&0; "
                       f"(echo {ping}; read go <&3; read stay <&3) | s-mcp & wait; wait",
              "box": f"(echo {ping}; read stay) | s-mcp"}[ending]
    with stdio(box, script) as client:
        assert "result" in client.receive() and is_running(mark)
        if ending == "input":
            client.send("go")
        else:
            client.process.send_signal(signal.SIGUSR1 if ending == "alias" else signal.SIGKILL)
        wait_until(lambda: not is_running(mark))
        assert ending == "box" or client.process.poll() is None


def test_a_signal_reaches_the_server(box):
    declare_scripted(box)
    with stdio(box) as client:
        client.begin()
        client.process.terminate()
        client.process.wait(60)
    assert client.status == 128 + signal.SIGTERM and "warning" not in client.stderr


@pytest.mark.parametrize("line, why", [
    (CALL % "" + "}", "not valid JSON"),
    ("\ufeff" + CALL % "", "not valid JSON"),
    (f"[{CALL % ''}]", "it is a batch"),
    (CALL % ',"name":"do"', "duplicate key"),
    (CALL % ',"arguments":{"a":{"text":1,"t\\u0065xt":2}}', "duplicate key"),
    (CALL % ',"Name":"do"', "`name` spelled in another case"),
    ('{"id":7,"method":"ping"}', 'lacks "jsonrpc":"2.0"'),
    ('{"jsonrpc":"2.0","id":7,"result":{}}', "answers no request"),
], ids=lambda value: value[:24])
def test_a_bad_message_ends_the_connection_unforwarded(box, line, why):
    declare_scripted(box)
    with stdio(box, "s-mcp; echo $?") as client:
        client.begin().send(line)
    assert client.rest.splitlines()[-1] == "125" and '"result"' not in client.rest
    assert "strands-box: MCP frame refused" in client.stderr and why in client.stderr
    assert mcp_decisions(box) == [("mcp:call", "s/tools/list", "permitted")]


def test_a_message_that_an_honest_peer_can_send_fails_alone(box):
    declare_scripted(box)
    with stdio(box) as client:
        client.begin()
        for arguments, why in [('{"text":"\\ud83d"}', "surrogate"),
                               ("[" * 300 + "]" * 300, "nested more than 256 deep"),
                               ('"' + "x" * 2 ** 24 + '"', "larger than 16 MiB")]:
            reply = client.exchange(CALL % f',"arguments":{arguments}')
            assert (reply["id"], reply["error"]["code"]) == (7, -32600)
            assert why in reply["error"]["message"]
        assert len(client.heard()) == 3
        assert error_of(client.call("do", what="repeat", detail=["x", 2 ** 24])) == (
            -32603, 'a message of MCP server "s" was refused: it is larger than 16 MiB')
        assert client.do("repeat", ["x", 2]) == "xx"
    assert client.status == 0


def reader_pids(client):
    return {words[2]: pid for pid in children(client.process.pid)
            for words in [read_proc(pid, "cmdline").split("\0")] if words[0].endswith("/box-mcp")}


def test_only_a_declared_server_has_a_reader_and_it_is_confined(box):
    with stdio(box, "echo 1; read stay") as client:
        assert client.receive() == 1 and reader_pids(client) == {}
        client.send("")
    declare_scripted(box)
    with stdio(box) as client:
        client.begin()
        status = Path(f"/proc/{reader_pids(client)['s']}/status").read_text()
    for line in ["NoNewPrivs:\t1", "Seccomp:\t2", "CapEff:\t" + "0" * 16]:
        assert line in status


def test_a_reader_that_dies_closes_its_server_alone(box):
    declare_scripted(box)
    declare_scripted(box, "t")
    with stdio(box, "s-mcp; echo $?; exec t-mcp") as client:
        client.begin()
        os.kill(reader_pids(client)["s"], signal.SIGKILL)
        assert client.call("echo") == 125
        assert "result" in client.begin().call("echo")
    assert 'MCP server "s" is closed, because the process that reads' in client.stderr


def test_a_carriage_return_cannot_hide_a_second_message(box):
    declare_scripted(box)
    with stdio(box) as client:
        outer = '{"jsonrpc":"2.0","method":"notifications/x","params":\r%s\r}\r\n'
        client.begin().send(outer % (CALL % ""))
        assert json.loads(client.heard()[-1])["method"] == "notifications/x"


def test_misuse_gets_an_error_and_the_connection_survives(box):
    declare_scripted(box)
    with stdio(box) as client:
        assert error_of(client.request("tools/list")) == (
            -32600, "tools/list requires an initialized MCP connection")
        assert error_of(client.begin().request("initialize")) == (
            -32600, "initialize is not valid in this connection phase")
        assert error_of(client.request("tools/list", cursor=1)) == (
            -32602, "tools/list cursor must be a string or null")
        assert "result" in client.call("echo")


def test_a_reply_to_the_server_is_decided_under_its_method(box):
    declare_scripted(box)
    box.policy += forbid("mcp:call", 'context.input.method == "sampling/createMessage"')
    with stdio(box) as client:
        def server_gets(method):
            assert client.call("do", what="ask", detail=method)["method"] == method
            return client.exchange('{"jsonrpc":"2.0","id":0,"result":{"a":1}}')["result"]["did"]
        client.begin()
        assert server_gets("roots/list")["result"] == {"a": 1}
        assert server_gets("ping")["result"] == {}
        assert error_of(server_gets("sampling/createMessage")) == (
            -32001, denial("s/sampling/createMessage") + " (sampling/createMessage)")


def test_a_new_list_replaces_the_catalog_and_a_bad_one_does_not(box):
    declare_scripted(box)
    do = SCRIPT["pages"][0][1]
    with stdio(box) as client:
        client.begin()
        for tools in [[do, tool("new")], [do, do]]:
            client.do("relist", [tools])
            assert "result" in client.request("tools/list")
            assert "result" in client.call("new")
            assert error_of(client.call("echo"))[0] == -32003


def test_a_failed_server_stays_closed_and_the_other_works(box):
    declare_scripted(box, pages=[[{"name": ""}]])
    declare_scripted(box, "t")
    with stdio(box, "s-mcp; s-mcp; echo $?; exec t-mcp") as client:
        assert error_of(client.initialize().request("tools/list"))[0] == -32002
        assert client.receive() == 125
        assert "result" in client.begin().call("echo")
    assert client.stderr.count('strands-box: MCP server "s" failed during catalog capture') == 2


def test_a_crash_answers_the_client_and_names_the_log(box):
    declare_scripted(box)
    with stdio(box, "s-mcp; echo $?; exec s-mcp") as client:
        assert error_of(client.begin().call("do", what="crash")) == (
            -32000, f'MCP server "s" exited with status 3; its stderr is in {log_of(box)}')
        assert client.receive() == 3
        assert "result" in client.begin().call("echo")
    assert log_of(box).read_text() == "last \\u{1b}[2Jwords\n"
    assert str(log_of(box)) in client.stderr and "words" not in client.stderr


def test_a_hung_server_holds_up_no_other(box):
    declare_scripted(box, first="hang")
    declare_scripted(box, "t")
    box.agent["filesystem"] = {"exec": ["/usr/bin/yes"]}
    flood = """yes '{"jsonrpc":"2.0","method":"notifications/x"}'"""
    with stdio(box, f"{flood} | s-mcp & t-mcp") as client:
        wait_until(log_of(box).exists)
        assert "result" in client.begin().call("echo")
    assert client.status == 0


def test_floods_are_bounded(box):
    declare_scripted(box)
    with stdio(box) as client:
        client.begin().do("print", ["noise\n", 10 ** 6, "stderr"])
        client.do("print", ["not JSON", 1, "stdout"])
        client.do("print", ["x", 2 ** 24 + 1, "stdout"])
    assert "a line was dropped: it is larger than 16 MiB" in log_of(box).read_text()
    assert 2 ** 18 < log_of(box).stat().st_size <= 2 ** 20
    assert "dropped: not JSON" in log_of(box).read_text()


def test_a_result_that_answers_no_request_is_only_logged(box):
    declare_scripted(box)
    unmatched = ['{"jsonrpc":"2.0","id":99,"result":"late"}', '{"id":null,"result":"unasked"}']
    with stdio(box) as client:
        client.begin()
        for line in unmatched:
            assert "argv" in client.do("print", [line, 1, "stdout"])
        complaint = '{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"what?"}}'
        reply = client.call("do", what="print", detail=[complaint, 1, "stdout"])
        assert error_of(reply) == (-32700, "what?")
    log = log_of(box).read_text()
    assert "late" in log and "unasked" in log
