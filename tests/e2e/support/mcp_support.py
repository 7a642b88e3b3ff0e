"""Declares MCP servers in a box, and speaks to them as the agent, in exactly the bytes meant."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path

from support import mcp_server
from support.harness import (NODE_MODULES, PATIENCE, SYSTEM_PATH, wait_until,
                             assert_sanitizers_are_quiet)
from support.network import PERMIT_NETWORK

PERMIT_SPAWN = 'permit(principal, action == Box::Action::"shell:spawn", resource);\n'
PERMIT_CALLS = 'permit(principal, action == Box::Action::"mcp:call", resource);\n'
CALL = '{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"echo"%s}}'
PERMIT_MCP = PERMIT_SPAWN + PERMIT_CALLS + PERMIT_NETWORK
NODE = Path(shutil.which("node") or "/usr/bin/node").resolve()
NODE_TESTS = NODE_MODULES.parent


def declare_program(box, name, program, *arguments, **table):
    """The server's program, and so its alias, is called <name>-mcp."""
    folder = box.root / "programs"
    folder.mkdir(exist_ok=True)
    (folder / f"{name}-mcp").unlink(missing_ok=True)
    (folder / f"{name}-mcp").symlink_to(program)
    declared = {"type": "stdio", "command": [f"{name}-mcp", *arguments],
                "env": {"PATH": f"{folder}:{SYSTEM_PATH}"}, **table}
    box.config.setdefault("mcp", {})[name] = declared
    return declared


def declare_scripted(box, name="s", table=(), **script):
    return declare_program(box, name, mcp_server.__file__, json.dumps(script), **dict(table))


def real_server(package):
    return NODE_MODULES.resolve() / "@modelcontextprotocol" / f"server-{package}/dist/index.js"


def declare_real(box, name, package, *arguments, **lists):
    lists["read"] = [NODE_MODULES.resolve(), *lists.get("read", [])]
    return declare_program(box, name, NODE, real_server(package), *arguments, filesystem=lists)


def declare_remote(box, name="r", destination="mcp.test", **table):
    declared = {"type": "http", "destinations": [destination], **table}
    box.config.setdefault("mcp", {})[name] = declared


def serve_scripted(network, as_events=False, port=443, **changes):
    """The scripted server over HTTP. The result's `script` can be changed while it runs."""
    script, heard = {**mcp_server.SCRIPT, **changes}, []

    def handler(exchange):
        heard.append(exchange.read_body().decode())
        message = json.loads(heard[-1] or "{}")
        if "id" not in message or "method" not in message:
            return exchange.answer(b"", status=202)
        reply = json.dumps({"jsonrpc": "2.0", "id": message["id"],
                            **mcp_server.answer(script, message, heard)})
        exchange.answer((f": hi\n\ndata: {reply}\n\n" if as_events else reply).encode(), headers={
            "Content-Type": "text/event-stream" if as_events else "application/json",
            "Mcp-Session-Id": "one"})

    server = network.serve(handler, port=port, tls=port == 443)
    server.script, server.heard = script, heard
    return server


@contextlib.contextmanager
def remote_node(network, *arguments, port=3001):
    with subprocess.Popen([*network.enter, NODE, *arguments],
                          env={"PATH": SYSTEM_PATH, "PORT": str(port)},
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: network.accepts(port), 60)
            yield f"http://mcp.test:{port}/mcp"
        finally:
            process.kill()


def remote_everything(network):
    return remote_node(network, real_server("everything"), "streamableHttp")


class Client:
    """Subclasses have send(text), and start(text), which returns what gives the reply."""

    sent = 0

    def exchange(self, text):
        return self.start(text)()

    def request(self, method, **params):
        self.sent += 1
        return self.exchange(json.dumps({"jsonrpc": "2.0", "id": self.sent, "method": method,
                                         "params": params}))

    def call(self, name, **arguments):
        return self.request("tools/call", name=name, arguments=arguments)

    def do(self, what, detail=None):
        return self.call("do", what=what, detail=detail)["result"]["did"]

    def initialize(self):
        assert "result" in self.request("initialize")
        self.send('{"jsonrpc":"2.0","method":"notifications/initialized"}')
        return self

    def begin(self):
        assert "tools" in self.initialize().request("tools/list")["result"]
        return self

    def heard(self):
        """The lines that have reached the server."""
        return self.request("ping")["result"]["heard"][:-1]


class StdioClient(Client):
    def __init__(self, process):
        self.process = process

    def send(self, text):
        self.process.stdin.write(text + "\n")
        self.process.stdin.flush()

    def receive(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return json.loads(line)

    def start(self, text):
        self.send(text)
        return self.receive


class HttpClient(Client):
    def __init__(self, inside, host="mcp.test"):
        self.inside, self.host = inside, host

    def post(self, text, **headers):
        connection = self.inside.tunnel(self.host)
        connection.send_head("/mcp", "POST", {
            "Content-Type": "application/json", "Mcp-Session-Id": "one",
            "Content-Length": len(text.encode()), **headers})
        connection.send(text.encode())
        return connection

    def send(self, text, **headers):
        self.reply = self.post(text, **headers).receive()
        return self.reply

    def start(self, text):
        connection = self.post(text)
        return lambda: json.loads(connection.receive().body.split(b"data: ")[-1])


@contextlib.contextmanager
def stdio(box, script="exec s-mcp"):
    """The agent runs `script` on the test's pipes. Afterwards there are `status` and `stderr`."""
    with box.start(script, stdin=subprocess.PIPE) as process:
        client = StdioClient(process)
        try:
            yield client
            client.rest, client.stderr = process.communicate(timeout=60 * PATIENCE)
            client.status = process.returncode
        finally:
            process.kill()
    assert_sanitizers_are_quiet(client.stderr)


def error_of(reply):
    return reply["error"]["code"], reply["error"]["message"]


def mcp_decisions(box):
    return [(record["action"], record["resource"], record["cause"]) for record in box.decisions()
            if "mcp.method.name" in record]


def controls(box, operation):
    """The values of each control record of that operation."""
    lines = (box.box_dir / "private" / "telemetry" / "records.jsonl").read_text().splitlines()
    records = [{entry["key"].rsplit(".", 1)[-1]: next(iter(entry["value"].values()))
                for entry in record["attributes"]}
               for line in lines for resource in json.loads(line).get("resourceLogs", [])
               for scope in resource["scopeLogs"] for record in scope["logRecords"]]
    return [record for record in records if record.get("operation") == operation]
