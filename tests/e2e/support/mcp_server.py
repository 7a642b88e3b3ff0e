#!/usr/bin/python3 -IS
"""A scripted MCP server on stdio. Its argument, if any, is JSON that replaces parts of SCRIPT."""

import json
import os
import signal
import socket
import sys
import time


def tool(name, required=(), **properties):
    return {"name": name,
            "inputSchema": {"type": "object", "properties": properties, "required": required}}


STRING = {"type": "string"}
SCRIPT = {
    "capabilities": {"tools": {}},
    "pages": [[tool("echo", text=STRING, count={"type": "number"},
                    note={"type": ["string", "null"]},
                    either={"anyOf": [STRING, {"type": "integer"}]}),
               tool("do", what=STRING)]],
}


def say(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def attempt(action):
    try:
        return action()
    except OSError as error:
        return type(error).__name__


def connect(path):
    with socket.socket(socket.AF_UNIX) as stream:
        stream.connect(path)
    return "connected"


def fetch(url):
    import urllib.request
    with urllib.request.urlopen(url) as reply:
        return reply.read().decode()


def perform(what, detail=None):
    if what == "crash":
        print("last \x1b[2Jwords", file=sys.stderr, flush=True)
        os._exit(3)
    if what == "hang":
        time.sleep(600)
    if what == "ignore the end":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if os.fork() == 0:
            os.setsid()
            time.sleep(600)
        SCRIPT["linger"] = True
    if what == "print":
        print(detail[0] * detail[1], file=getattr(sys, detail[2]), flush=True)
    if what == "repeat":
        return detail[0] * detail[1]
    if what == "ask":
        say(id=0, method=detail)
        return json.loads(sys.stdin.readline())
    if what == "relist":
        SCRIPT["pages"] = detail
    if what == "read":
        return attempt(lambda: open(detail).read())
    if what == "fetch":
        return attempt(lambda: fetch(detail))
    if what == "connect":
        return attempt(lambda: connect(detail))
    return {"argv": sys.argv[1:], "env": dict(os.environ), "cwd": os.getcwd()}


def list_tools(script, params):
    index = int(params.get("cursor") or 0)
    more = {"nextCursor": str(index + 1)} if index + 1 < len(script["pages"]) else {}
    return {"tools": script["pages"][index], **more}


def answer(script, message, heard):
    """The members of the reply. Unless it has a purpose, it lists every line heard so far."""
    method, params = message["method"], message.get("params") or {}
    if method in script.get("unknown", ()):
        return {"error": {"code": -32601, "message": "Method not found"}}
    if method == "initialize":
        return {"result": {"protocolVersion": "2031-01-01", "capabilities": script["capabilities"],
                           "serverInfo": {"name": "scripted", "version": "1"}}}
    if method == "tools/list":
        return {"result": list_tools(script, params)}
    if params.get("name") == "do":
        return {"result": {"did": perform(**params["arguments"])}}
    return {"result": {"heard": heard[-1:] if len(heard[-1]) > 100000 else heard}}


def main():
    SCRIPT.update(json.loads(sys.argv[1]) if sys.argv[1:] else {})
    perform(SCRIPT.get("first"))
    if "named_after" in SCRIPT:
        SCRIPT["pages"] = [[tool(perform(*SCRIPT["named_after"]))]]
    heard = []
    # As Python's servers do, this takes a carriage return for the end of a line.
    sys.stdin.reconfigure(newline=None, encoding="utf-8")
    for line in sys.stdin:
        heard.append(line.rstrip("\n"))
        message = json.loads(line)
        if "id" in message:
            say(id=message["id"], **answer(SCRIPT, message, heard))
    time.sleep(600 if SCRIPT.get("linger") else 0)


if __name__ == "__main__":
    main()
