"""Box's own records, and the targets that they go to."""

import base64
import os
import re
import select
import socket
import ssl
import subprocess
import time

import pytest

from support import otlp
from support.attempts import start
from support.harness import PERMIT_ALL, wait_until
from support.otlp import Collector, Reply, default_file, items, read_requests

POLICY = '@id("everything")\n' + PERMIT_ALL + """
@id("no_env") @description("Keys stay out of the model")
forbid(principal, action == Box::Action::"fs:read", resource)
when { context.input.path like "*/.env" };
"""
TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
P = "strands.box.policy."


@pytest.fixture(autouse=True)
def project(box):
    box.policy = POLICY
    (box.project / ".env").write_text("KEY=1\n")
    (box.project / "notes").write_text("text\n")


def about(records, resource):
    return [item for item in records if item.attributes.get(P + "resource") == resource]


def operations(requests):
    return [(item.attributes["strands.box.control.operation"], item.fields["severityText"])
            for item in items(requests, "logs", "box") if item.scope == "strands-box.control"]


def use_collector(box, url, **more):
    box.config["telemetry"] = {"remote": {"kind": "otlp", "destination": url, **more}}


def test_a_denial_is_a_log_record_and_a_span(box):
    box.shell("read line <.env")
    requests = read_requests(default_file(box))
    (log,), (span,) = (about(items(requests, signal, "box"), "~/project/.env")
                       for signal in ("logs", "traces"))
    assert log.scope == span.scope == "strands-box.policy"
    assert re.fullmatch("[0-9a-f]{32}", log.resource.pop("strands.box.run.id"))
    assert log.resource == {"service.name": "strands-box", "strands.box.name": "test",
                            "strands.box.source": "box"}
    assert log.attributes == span.attributes == {
        P + "principal": "agent:self", P + "action": "fs:read", P + "category": "fs",
        P + "operation": "read_content", P + "resource": "~/project/.env", P + "verdict": "deny",
        P + "cause": "forbidden", P + "reason": "a forbid rule matched", P + "rule": "no_env",
        P + "description": "Keys stay out of the model", P + "determining.ids": ["no_env"],
        P + "sequence": 1, "file.path": "~/project/.env"}
    assert log.fields.items() >= {"severityNumber": 13, "severityText": "deny", "flags": 3,
                                  "eventName": "strands.box.policy.decision"}.items()
    assert (span.fields["name"], span.fields["kind"]) == ("policy fs:read", 1)
    assert span.fields["startTimeUnixNano"] == span.fields["endTimeUnixNano"]
    assert all(span.fields[key] == log.fields[key] for key in ("traceId", "spanId"))
    assert not {"status", "parentSpanId"} & set(span.fields)


@pytest.mark.parametrize("traceparent, parents", [(f"00-{TRACE}-{PARENT}-00", [PARENT]), ("x", [])])
def test_a_permitted_read_has_a_span_only_under_a_parent(box, traceparent, parents):
    box.run(f"TRACEPARENT={traceparent} bash -c 'read line <notes'")
    requests = read_requests(default_file(box))
    (log,) = about(items(requests, "logs", "box"), "~/project/notes")
    assert (log.fields["traceId"] == TRACE) == bool(parents)
    spans = about(items(requests, "traces", "box"), "~/project/notes")
    assert [span.fields["parentSpanId"] for span in spans] == parents


def test_control_records_frame_the_run_in_one_trace(box):
    box.run("exit 3")
    requests = read_requests(default_file(box))
    assert operations(requests) == [("box_started", "ok"), ("policy_installed", "ok"),
                                    ("discovery_complete", "ok"), ("box_stopped", "ok")]
    root, *rest = (item.fields for item in items(requests, "traces", "box"))
    assert root["name"] == "control box_started" and "parentSpanId" not in root
    assert [(span["traceId"], span["parentSpanId"]) for span in rest] == [
        (root["traceId"], root["spanId"])] * 3


def test_a_failed_start_still_exports_box_stopped(box):
    box.config["egress"] = {"api": {"destinations": ["api.test"], "secret": {"ref": "env://UNSET"}}}
    with Collector() as collector:
        use_collector(box, collector.url)
        assert box.run("true").returncode == 1
    requests = collector.requests()
    assert operations(requests)[-1] == ("box_stopped", "refused")
    assert items(requests, "traces", "box")[-1].fields["status"]["code"] == 2


def test_an_expanded_argument_is_redacted(box):
    (box.project / "token").write_text("hunter2\n")
    box.shell('read word <token; echo typed "$word" "--key=$word"')
    (echo,) = (decision for decision in box.decisions() if decision["resource"] == "echo")
    assert echo["process.command_args"] == ["echo", "typed", "<redacted>", "--key=<redacted>"]
    assert "hunter2" not in default_file(box).read_text()


def test_a_request_joins_its_trace_and_leaves_out_its_query(box):
    with Collector() as server:
        box.shell(f"curl -q -s --noproxy '' -H traceparent:00-{TRACE}-{PARENT}-01 "
                  f"-d body$((6 * 7)) {server.url}/path?query$((6 * 7))")
    assert [post.path for post in server.posts] == ["/path?query42"]
    spans = items(read_requests(default_file(box)), "traces", "box")
    (connect,), (request,) = (about(spans, f"127.0.0.1:{server.server_port}{path}")
                              for path in ("", "/path"))
    assert (request.fields["traceId"], request.fields["parentSpanId"]) == (TRACE, PARENT)
    assert request.attributes.items() >= {
        "server.address": "127.0.0.1", "server.port": server.server_port,
        "http.request.method": "POST",
        "strands.box.request.id": connect.attributes["strands.box.request.id"]}.items()
    assert not re.search("query42|body42", default_file(box).read_text())


def test_the_official_definitions_accept_what_both_kinds_of_target_emit(box):
    path = box.home / "new folder" / "é" / "records.jsonl"
    with Collector() as collector:
        use_collector(box, collector.url.removeprefix("http://") + "/base/")
        box.config["telemetry"]["local"] = {"kind": "file",
                                            "destination": f"~/{path.relative_to(box.home)}"}
        box.shell(r"cat .env notes; echo >$'\xff\n\e\"'")
    in_file = read_requests(path)
    signals = list(map(otlp.signal_of, in_file))
    encoded = otlp.reference(zip(["encode"] * len(signals), signals, in_file))
    assert otlp.reference(zip(["decode"] * len(signals), signals, encoded)) == in_file

    at_collector = collector.requests()
    for signal in ("logs", "traces"):
        assert items(at_collector, signal, "box") == items(in_file, signal, "box")
    assert about(items(in_file, "logs", "box"), '~/project/\\xff\n\x1b"')
    assert {(post.path, post.headers["Content-Type"]) for post in collector.posts} == {
        ("/base/v1/logs", "application/x-protobuf"), ("/base/v1/traces", "application/x-protobuf")}
    assert path.stat().st_mode & 0o777 == 0o600 and not default_file(box).exists()


def test_include_selects_records_with_their_spans(box):
    expected = {"deny": {"deny"}, "permit": {"permit"}, "trace": {None}}
    box.config["telemetry"] = {
        word: {"kind": "file", "destination": box.root / word, "include": [word]}
        for word in expected}
    box.shell("cat .env")
    for signal in ("logs", "traces"):
        assert expected == {word: {item.attributes.get(P + "verdict")
                                   for item in items(read_requests(box.root / word), signal, "box")}
                            for word in expected}


@pytest.mark.parametrize("kind, message", [
    ("link", "symbolic link"), ("folder", "Is a directory"), ("fifo", "not a regular file"),
    ("way into the box", "outside its private tree")])
def test_a_file_that_cannot_be_used_stops_the_run(box, kind, message):
    path = box.root / "records"
    if kind == "link":
        path.symlink_to(box.project / "notes")
    elif kind == "folder":
        path.mkdir()
    elif kind == "fifo":
        os.mkfifo(path)
    else:
        path.symlink_to(box.box_dir)
        path /= "run/records"
    box.config["telemetry"] = {"local": {"kind": "file", "destination": path}}
    result = box.run("echo started")
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr and "[telemetry.local]" in result.stderr
    assert (box.project / "notes").read_text() == "text\n"


def test_a_torn_line_does_not_spoil_the_next_run(box):
    box.run("true")
    torn = default_file(box).read_bytes()[:100]
    default_file(box).write_bytes(torn)
    box.run("true")
    first, rest = default_file(box).read_bytes().split(b"\n", 1)
    default_file(box).write_bytes(rest)
    assert first == torn and operations(read_requests(default_file(box)))[0][0] == "box_started"


def test_a_full_disk_loses_records_and_says_so(box):
    box.config["telemetry"] = {"local": {"kind": "file", "destination": "/dev/full"}}
    result = box.shell("echo works")
    assert (result.returncode, result.stdout) == (0, "works\n")
    assert re.search(r"local\] lost \d+ records, \d+ spans: .*No space left", result.stderr)


@pytest.mark.parametrize("status, cause", [
    (204, None), (500, "status 500"), (307, "status 307"), (None, "had not answered")])
def test_what_a_collector_does_not_take_is_counted(box, status, cause):
    with Collector(status, stalls_on=None if status else b"box") as collector:
        use_collector(box, collector.url)
        result = box.run("exit 7")
    assert result.returncode == 7
    losses = re.findall(r"\[telemetry.remote\] lost 4 records, 4 spans: (.*)", result.stderr)
    assert [cause in loss for loss in losses] == ([True] if cause else []), result.stderr
    assert "/elsewhere" not in {post.path for post in collector.posts}


@pytest.mark.parametrize("refusals, least_wait", [
    ([Reply(429), Reply(502), Reply(503), Reply(504)], 1.5),
    ([Reply(503, {"Retry-After": "1"})], 1), ([None], 0.1)])
def test_a_busy_collector_gets_the_same_batch_later(box, refusals, least_wait):
    def log_posts():
        return [post for post in collector.posts if post.path == "/v1/logs"]

    with Collector(replies={"/v1/logs": list(refusals)}) as collector:
        use_collector(box, collector.url)
        with box.start("read line", stdin=subprocess.PIPE) as process:
            wait_until(lambda: len(log_posts()) > len(refusals))
            assert "lost" not in process.communicate("\n")[1]
    tries = log_posts()[:len(refusals) + 1]
    assert len({post.body for post in tries}) == 1 and tries[-1].time - tries[0].time >= least_wait
    del collector.posts[:collector.posts.index(tries[-1])]
    assert len(operations(collector.requests())) == 4


@pytest.mark.parametrize("refusal, is_lost", [
    (Reply(429), False), (Reply(429, {"Retry-After": "60"}), True), (Reply(500), True)])
def test_the_last_flush_resends_only_what_it_may_and_has_time_for(box, refusal, is_lost):
    with Collector(replies={"/v1/logs": [refusal]}) as collector:
        use_collector(box, collector.url)
        result = box.run("true")
    assert time.monotonic() - collector.posts[0].time < 30
    assert (f"status {refusal.status}" in result.stderr) == ("lost" in result.stderr) == is_lost


def test_what_a_partial_success_rejects_is_counted_and_not_sent_again(box):
    logs, traces, warning = map(base64.b64decode, otlp.reference([
        ("respond", "logs", {"partialSuccess": {"rejectedLogRecords": 1, "errorMessage": "OWN"}}),
        ("respond", "traces", {"partialSuccess": {"rejectedSpans": 1}}),
        ("respond", "logs", {"partialSuccess": {"errorMessage": "OWN"}})]))
    with Collector(replies={"/v1/logs": [Reply(200, body=logs)],
                            "/v1/traces": [Reply(200, body=traces)]}) as collector:
        use_collector(box, collector.url)
        stderr = box.run("true").stderr
        assert re.search("lost 1 record, 1 span: .* rejected 1 ", stderr) and "OWN" not in stderr
        assert len(operations(collector.requests())) == 4
        collector.replies["/v1/logs"] = [Reply(200, body=warning)]
        assert "lost" not in box.run("true").stderr


def test_a_dead_collector_costs_the_other_targets_nothing(box):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        use_collector(box, f"127.0.0.1:{closed.getsockname()[1]}")
        box.config["telemetry"]["local"] = {"kind": "file", "destination": default_file(box)}
        result = box.shell("cat notes")
    assert (result.returncode, result.stdout) == (0, "text\n")
    count = len(items(read_requests(default_file(box)), "logs", "box"))
    assert re.search(rf"remote\] lost {count} records.*refused", result.stderr)
    assert "[telemetry.local]" not in result.stderr


@pytest.fixture
def certificate(scratch):
    path = scratch / "collector.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes",
                    "-subj", "/CN=collector", "-addext", "subjectAltName=IP:127.0.0.1",
                    "-keyout", scratch / "collector.key", "-out", path],
                   check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path, scratch / "collector.key")
    return path, context


@pytest.mark.parametrize("secret, header, value", [
    ({"ref": "env://COLLECTOR_KEY"}, "Authorization", "Bearer made-up"),
    ({"ref": "secret://COLLECTOR_KEY", "header": "X-Team"}, "X-Team", "made-up")])
def test_a_secret_goes_to_the_collector_alone(box, certificate, secret, header, value):
    box.environment.update(COLLECTOR_KEY="made-up", SSL_CERT_FILE=str(certificate[0]))
    with Collector(tls=certificate[1]) as collector:
        use_collector(box, collector.url, secret=secret)
        result = box.run("export -p; bash -c env")
    assert "OTEL_EXPORTER" in result.stdout and "made-up" not in result.stdout + result.stderr
    assert {post.headers[header] for post in collector.posts} == {value}
    assert not any(b"made-up" in post.body for post in collector.posts)


def test_an_untrusted_collector_gets_nothing(box, certificate):
    with Collector(tls=certificate[1]) as collector:
        use_collector(box, collector.url)
        result = box.run("true")
    assert collector.posts == [] and re.search("lost 4 records.*certificate", result.stderr)


@pytest.mark.parametrize("value, fault", [
    (None, "is not set"), (" ", "is empty"), ("made-up\r\nX: 1", "holds a control character"),
    ("made-up\u2028", "holds a control character"), ("made-up\u202e", "holds a control character")])
def test_an_unusable_secret_stops_the_run(box, value, fault):
    if value:
        box.environment["COLLECTOR_KEY"] = value
    with Collector() as collector:
        use_collector(box, collector.url, secret={"ref": "env://COLLECTOR_KEY"})
        result = box.run("echo started")
    assert (result.returncode, result.stdout) == (1, "") and "made-up" not in result.stderr
    assert "telemetry setup failed: [telemetry.remote]: " in result.stderr
    assert f"COLLECTOR_KEY {fault}" in result.stderr


def test_the_exporter_ends_when_box_is_killed(box):
    with Collector(stalls_on=b"box") as collector:
        use_collector(box, collector.url)
        with box.start("read line", stdin=subprocess.PIPE) as process:
            wait_until(lambda: collector.posts)
            children = subprocess.run(["pgrep", "-P", str(process.pid), "-f", "gateway --export"],
                                      capture_output=True, text=True, check=True)
            exporter = os.pidfd_open(int(children.stdout))
            process.kill()
        assert select.select([exporter], [], [], 20)[0]
        os.close(exporter)


@pytest.mark.parametrize("last, action, verdict", [
    ("cat key.pem", "fs:read", "deny"), ("/bin/true", "shell:exec", "permit"),
    ("curl -s https://closed.test", "net:connect", "deny")])
def test_sigkill_loses_no_denial_or_command_and_nothing_before_it(box, last, action, verdict):
    (box.project / "key.pem").write_text("made-up\n")
    start(box)
    with box.start_verb("run", "--config", box.config_file, "--", "-c",
                        f": > made; {last} >&2; echo done; read", stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "done\n"
        process.kill()
    seen = [(each["action"], each["verdict"]) for each in box.decisions()]
    assert (action, verdict) in seen[seen.index(("fs:write", "permit")):]
