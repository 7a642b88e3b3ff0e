"""Scripted model server: Anthropic Messages, OpenAI Responses and Chat Completions, and Gemini.

Usage:
    mock_model.py STEPS.json [--host 127.0.0.N] [--port N] [--cert PEM [--key PEM]] [--log FILE]
                  [--bodies DIR] [--require-key KEY]

Listens on loopback (default: 127.0.0.1, a free port), prints the port as one line on
stdout once it is ready, and serves until terminated. HTTP/1.1 only.

STEPS.json is a list with one step per model turn:
    {"tool": "Bash", "input": {"command": "echo hi"}}     call a tool
    {"tool": "apply_patch", "input": "*** Begin Patch..."}
                               string input: a Responses free-form (custom) tool
    {"tool": "read_text_file", "namespace": "mcp__fs", "input": {...}}
                               a Responses tool inside a namespace
    {"text": "DONE"}           answer and end the turn
Optional in any step:
    "pause": SECONDS           wait before each SSE event (tests streaming)
    "capture": REGEX           search the previous tool result; group 1 replaces
                               "$1" in this step's input ("$#1" as a JSON number)

The server keeps no state. Step N's call has the id "call_mock_N", and a request
gets the step after the highest id it answers, so retries and repeated runs work.
A request offering no tools (titles, summaries), or one past the last step, gets
the text "ok".

Routes, under any prefix: POST /messages, /messages/count_tokens, /responses,
/chat/completions, Bedrock's /invoke and /invoke-with-response-stream, and Gemini's
:generateContent and :streamGenerateContent.
A WebSocket upgrade gets 426, anything else 404. With --require-key, a request
whose x-api-key, x-goog-api-key or Bearer token is not KEY gets 401.

The log (default stderr) has one JSON object per request: time, method, path,
status, bytes, credentials (the credential headers, verbatim: use made-up keys),
headers (the others), and for model turns step, tools (names offered) and result
(the previous step's tool result). --bodies saves each request body as NNN.json.
"""
import argparse
import base64
import gzip
import itertools
import json
import os
import re
import ssl
import struct
import sys
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CREDENTIAL_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key",
                      "proxy-authorization")
BEDROCK_STREAM = "/invoke-with-response-stream"
GEMINI_STREAM = ":streamGenerateContent"
CALL_ID = re.compile(r"call_mock_(\d+)$")


def as_text(content):
    """Flatten a string or a list of content blocks."""
    if isinstance(content, list):
        return "\n".join(block.get("text") or json.dumps(block) for block in content)
    return content if isinstance(content, str) else json.dumps(content)


def progress(request):
    """Return (index of the next step, text of the latest tool result or None)."""
    answers = []
    for item in request.get("messages") or request.get("input") or request.get("contents") or []:
        if not isinstance(item, dict):
            continue
        answers += [(part["functionResponse"].get("id"), part["functionResponse"]["response"])
                    for part in item.get("parts", []) if "functionResponse" in part]
        if item.get("role") == "tool":
            answers.append((item.get("tool_call_id"), item.get("content")))
        elif item.get("type", "").endswith("_output"):
            answers.append((item.get("call_id"), item.get("output")))
        elif isinstance(item.get("content"), list):
            answers += [(block.get("tool_use_id"), block.get("content"))
                        for block in item["content"] if block.get("type") == "tool_result"]
    index, result = 0, None
    for call_id, content in answers:
        match = CALL_ID.search(call_id or "")
        if match and int(match[1]) >= index:
            index, result = int(match[1]) + 1, as_text(content)
    return index, result


def tool_names(request):
    """Name the tools on offer, as NAMESPACE.NAME where they have a namespace."""
    tools = list(request.get("tools") or [])
    for item in request.get("input") or []:
        if isinstance(item, dict):
            tools += item.get("tools") or []
    names = []
    for tool in tools:
        if "functionDeclarations" in tool:
            names += [function["name"] for function in tool["functionDeclarations"]]
            continue
        name = tool.get("function", tool).get("name") or tool.get("type")
        names += [f"{name}.{inner['name']}" for inner in tool.get("tools", [])] or [name]
    return names


def with_capture(step, result):
    match = "capture" in step and re.search(step["capture"], result or "")
    if not match:
        return step
    text = json.dumps(step["input"]).replace('"$#1"', match[1])
    return {**step, "input": json.loads(text.replace("$1", json.dumps(match[1])[1:-1]))}


def messages_reply(step, index, model):
    """Return (whole message, SSE events) in the Anthropic Messages format."""
    if "tool" in step:
        block = {"type": "tool_use", "id": f"call_mock_{index}", "name": step["tool"],
                 "input": step.get("input", {})}
        empty, stop = {**block, "input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        block = {"type": "text", "text": step["text"]}
        empty, stop = {**block, "text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": step["text"]}
    whole = {"id": f"msg_mock_{index}", "type": "message", "role": "assistant", "model": model,
             "content": [block], "stop_reason": stop, "stop_sequence": None,
             "usage": {"input_tokens": 1, "output_tokens": 1}}
    return whole, [
        {"type": "message_start", "message": {**whole, "content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop, "stop_sequence": None},
         "usage": {"output_tokens": 1}},
        {"type": "message_stop"},
    ]


def responses_reply(step, index, model):
    """Return (whole response, SSE events) in the OpenAI Responses format."""
    if "tool" in step:
        item = {"id": f"fc_mock_{index}", "call_id": f"call_mock_{index}", "name": step["tool"],
                "status": "completed"}
        if isinstance(step.get("input"), str):
            item.update(type="custom_tool_call", input=step["input"])
        else:
            item.update(type="function_call", arguments=json.dumps(step.get("input", {})))
        if "namespace" in step:
            item["namespace"] = step["namespace"]
    else:
        item = {"type": "message", "id": f"msg_mock_{index}", "role": "assistant",
                "content": [{"type": "output_text", "text": step["text"], "annotations": []}]}
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    text_events = [] if "tool" in step else [
        {"type": "response.content_part.added", **place,
         "part": {"type": "output_text", "text": ""}},
        {"type": "response.output_text.delta", **place, "delta": step["text"]}]
    whole = {"id": f"resp_mock_{index}", "object": "response", "model": model, "created_at": 1,
             "status": "completed", "output": [item],
             "usage": {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}}
    return whole, [
        {"type": "response.created", "response": {**whole, "status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0,
         "item": item if "tool" in step else {**item, "content": []}},
        *text_events,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]


def chat_reply(step, index, model):
    """Return (whole completion, SSE events) in the OpenAI Chat Completions format."""
    message, finish = {"role": "assistant", "content": step.get("text")}, "stop"
    if "tool" in step:
        function = {"name": step["tool"], "arguments": json.dumps(step.get("input", {}))}
        message["tool_calls"] = [{"index": 0, "id": f"call_mock_{index}", "type": "function",
                                  "function": function}]
        finish = "tool_calls"
    head = {"id": f"chat_mock_{index}", "created": 1, "model": model,
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}}
    chunks = [{**head, "object": "chat.completion.chunk",
               "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
              for delta, reason in [(message, None), ({}, finish)]]
    return {**head, "object": "chat.completion",
            "choices": [{"index": 0, "message": message, "finish_reason": finish}]
            }, [*chunks, "[DONE]"]


def gemini_reply(step, index, model):
    """Return (whole response, SSE events) in the Gemini format."""
    part = {"text": step["text"]} if "text" in step else {"functionCall": {
        "id": f"call_mock_{index}", "name": step["tool"], "args": step.get("input", {})}}
    whole = {"candidates": [{"content": {"role": "model", "parts": [part]}, "index": 0,
                             "finishReason": "STOP"}],
             "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1,
                               "totalTokenCount": 2}}
    return whole, [whole]


REPLIES = {"/messages": messages_reply, "/invoke": messages_reply, BEDROCK_STREAM: messages_reply,
           "/responses": responses_reply, "/chat/completions": chat_reply,
           ":generateContent": gemini_reply, GEMINI_STREAM: gemini_reply}
ROUTES = ("/count_tokens", *REPLIES)


def sse_frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def bedrock_frame(event):
    """One message of an AWS event stream: lengths, headers and payload, with two checksums."""
    def checked(data):
        return data + struct.pack(">I", zlib.crc32(data))

    headers = b"".join(bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
                       for name, value in [(b":message-type", b"event"),
                                           (b":event-type", b"chunk")])
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    prelude = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    return checked(checked(prelude) + headers + payload)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def read_body(self):
        if "chunked" not in self.headers.get("transfer-encoding", "").lower():
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline().split(b";")[0], 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        while self.rfile.readline().strip():  # trailers
            pass
        return body

    def record(self, status, **fields):
        headers = {name.lower(): value for name, value in self.headers.items()}
        credentials = {name: headers.pop(name) for name in CREDENTIAL_HEADERS if name in headers}
        line = json.dumps({"time": round(time.time(), 3), "method": self.command,
                           "path": self.path, "status": status, "bytes": self.body_size,
                           "credentials": credentials, **fields, "headers": headers})
        with self.server.lock:
            print(line, file=self.server.log, flush=True)

    def send_json(self, status, value):
        data = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def refuse(self, status, kind, message):
        self.record(status)
        self.send_json(status, {"type": "error", "error": {"type": kind, "message": message}})

    def send_frames(self, content_type, frames, pause):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for data in frames:
            time.sleep(pause)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def serve(self):
        options, path = self.server.options, self.path.split("?")[0]
        body = self.read_body()
        self.body_size = len(body)
        key = options.require_key
        has_key = (key in (self.headers["x-api-key"], self.headers["x-goog-api-key"])
                   or self.headers["authorization"] == f"Bearer {key}")
        if key and not has_key:
            return self.refuse(401, "authentication_error", "wrong key")
        if self.headers.get("upgrade", "").lower() == "websocket":
            return self.refuse(426, "invalid_request_error", "no WebSocket here")
        if self.command != "POST" or not path.endswith(ROUTES):
            return self.refuse(404, "not_found_error", "no such route")
        try:
            if self.headers["content-encoding"] == "gzip":
                body = gzip.decompress(body)
            request = json.loads(body)
            tools = tool_names(request)
            index, result = progress(request)
        except (ValueError, OSError, EOFError, AttributeError, TypeError, KeyError) as error:
            return self.refuse(400, "invalid_request_error", f"unreadable body: {error}")
        if options.bodies:
            name = f"{next(self.server.serial):03}.json"
            with open(os.path.join(options.bodies, name), "wb") as out:
                out.write(body)
        if path.endswith("/count_tokens"):
            self.record(200)
            return self.send_json(200, {"input_tokens": len(body) // 4})

        scripted = bool(tools) and index < len(self.server.steps)
        step = with_capture(self.server.steps[index], result) if scripted else {"text": "ok"}
        self.record(200, step=index if scripted else None, tools=tools, result=result)
        reply = next(reply for route, reply in REPLIES.items() if path.endswith(route))
        whole, events = reply(step, index, request.get("model", "mock"))
        pause = step.get("pause", 0)
        if path.endswith(BEDROCK_STREAM):
            self.send_frames("application/vnd.amazon.eventstream", map(bedrock_frame, events),
                             pause)
        elif request.get("stream") or path.endswith(GEMINI_STREAM):
            self.send_frames("text/event-stream", map(sse_frame, events), pause)
        else:
            self.send_json(200, whole)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve


class Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], OSError):  # hang-ups and TLS refusals are normal
            super().handle_error(request, client_address)


def main():
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("steps")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=0)
    for flag in ("--cert", "--key", "--log", "--bodies", "--require-key"):
        parser.add_argument(flag)
    options = parser.parse_args()
    with open(options.steps) as source:
        steps = json.load(source)
    if not isinstance(steps, list) or not all(
            isinstance(step, dict) and ("tool" in step or "text" in step) for step in steps):
        parser.error('STEPS must be a list of objects, each with "tool" or "text"')
    if options.bodies:
        os.makedirs(options.bodies, exist_ok=True)

    server = Server((options.host, options.port), Handler)
    server.options, server.steps = options, steps
    server.log = open(options.log, "a") if options.log else sys.stderr
    server.lock, server.serial = threading.Lock(), itertools.count()
    if options.cert:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(options.cert, options.key)
        context.set_alpn_protocols(["http/1.1"])
        # Handshake in the connection's thread, so a silent client blocks nobody.
        server.socket = context.wrap_socket(server.socket, server_side=True,
                                            do_handshake_on_connect=False)
    print(server.server_address[1], flush=True)
    try:
        server.serve_forever()
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
