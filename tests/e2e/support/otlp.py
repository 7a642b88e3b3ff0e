"""Reads OTLP, stands in for a collector, and has an agent talk to the receiver."""

import base64
import http.server
import json
import re
import shutil
import subprocess
import threading
import time
from collections import namedtuple

from support.harness import NODE_MODULES, attribute_value

NODE = shutil.which("node")
LISTS = {"logs": ("resourceLogs", "scopeLogs", "logRecords"),
         "traces": ("resourceSpans", "scopeSpans", "spans"),
         "metrics": ("resourceMetrics", "scopeMetrics", "metrics")}

Item = namedtuple("Item", "resource scope fields attributes")
Post = namedtuple("Post", "path headers body time")
Reply = namedtuple("Reply", "status headers body", defaults=({}, b""))


def reference(calls):
    """Applies the official protobuf definitions to each (operation, signal, value)."""
    return json.loads(subprocess.run([NODE, NODE_MODULES.parent / "otlp_reference.js"], check=True,
                                     input=json.dumps(list(calls)).encode(),
                                     stdout=subprocess.PIPE).stdout)


def signal_of(request):
    (key,) = request
    return next(signal for signal, lists in LISTS.items() if lists[0] == key)


def without_defaults(value):
    if isinstance(value, list):
        return [without_defaults(item) for item in value]
    if isinstance(value, dict):
        pairs = ((key, without_defaults(item)) for key, item in value.items())
        return {key: item for key, item in pairs if item not in ("", [], {})}
    return value


def attributes_of(holder):
    return {entry["key"]: attribute_value(entry["value"]) for entry in holder.get("attributes", [])}


def items(requests, signal, source):
    """The log records, spans or metrics that came from `source`: "box" or "agent"."""
    resources, scopes, leaves = LISTS[signal]
    return [Item(resource, scope["scope"]["name"], leaf, attributes_of(leaf))
            for request in requests for entry in request.get(resources, [])
            if (resource := attributes_of(entry["resource"]))["strands.box.source"] == source
            for scope in entry[scopes] for leaf in scope[leaves]]


def default_file(box):
    return box.box_dir / "private" / "telemetry" / "records.jsonl"


def read_requests(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


class Collector(http.server.ThreadingHTTPServer):
    """Keeps what is posted to it. It never answers a post whose body holds `stalls_on`.
    `replies` lists, by path, what the first posts get."""

    def __init__(self, status=200, tls=None, stalls_on=None, replies=None):
        super().__init__(("127.0.0.1", 0), CollectorHandler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.status = status
        self.stalls_on = stalls_on
        self.replies = replies or {}
        self.posts = []
        self.stopping = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *failure):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def requests(self):
        return reference(("decode", post.path.rpartition("/")[2],
                          base64.b64encode(post.body).decode()) for post in self.posts)


class CollectorHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append(Post(self.path, self.headers, body, time.monotonic()))
        if self.server.stalls_on and self.server.stalls_on in body:
            self.server.stopping.wait()
            return
        scripted = self.server.replies.get(self.path)
        reply = scripted.pop(0) if scripted else Reply(self.server.status)
        if reply is None:
            self.close_connection = True
            return
        self.send_response(reply.status)
        for header in {"Location": "/elsewhere", "Content-Length": len(reply.body),
                       **reply.headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *arguments):
        pass


def post(path, body, *headers, method="POST"):
    """The bytes of a request. A dictionary is sent as JSON."""
    if isinstance(body, dict):
        body, headers = json.dumps(body).encode(), (*headers, "Content-Type: application/json")
    lines = [f"{method} {path} HTTP/1.1", "Host: receiver", f"Content-Length: {len(body)}",
             "Connection: close", *headers, "", ""]
    return "\r\n".join(lines).encode() + body


SEND = """send() {
    exec 3<>"/dev/tcp/127.0.0.1/${OTEL_EXPORTER_OTLP_ENDPOINT##*:}"
    /usr/bin/cat "$1" >&3; /usr/bin/cat <&3
}
"""


def run_sender(box, requests, script):
    """Runs the real bash as the agent, in which `send request-N` prints the receiver's answer."""
    for number, request in enumerate(requests):
        (box.project / f"request-{number}").write_bytes(request)
    box.agent["command"] = ["/usr/bin/bash", "-c"]
    box.agent["filesystem"] = {"read": [box.project], "exec": ["/usr/bin/cat"]}
    return box.run(SEND + script)


def statuses_in(result):
    return [int(status) for status in re.findall(r"HTTP/1\.1 (\d+)", result.stdout)]


def send(box, *requests):
    """Has the agent send each request on a connection of its own, and returns the statuses."""
    result = run_sender(box, requests, "; ".join(f"send request-{n}" for n in range(len(requests))))
    assert result.returncode == 0, result.stderr
    return statuses_in(result)
