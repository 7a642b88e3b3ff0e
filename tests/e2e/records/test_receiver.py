"""The receiver for the workload's own telemetry."""

import base64
import copy
import glob
import gzip
import json
import re

import pytest

from support import otlp
from support.harness import NODE_MODULES, PERMIT_SHELL
from support.otlp import Collector, default_file, items, post, read_requests, send

MIB = 1 << 20
ONE_LOG = {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": {"stringValue": "hi"}}]}]}]}


@pytest.fixture
def targets(box):
    """A file and a collector. Calling the fixture gives what each of them has received."""
    path = box.root / "records.jsonl"
    with Collector() as collector:
        box.config["telemetry"] = {"local": {"kind": "file", "destination": path},
                                   "remote": {"kind": "otlp", "destination": collector.url}}
        yield lambda: (read_requests(path), collector.requests())


def text_attribute(key, value):
    return {"key": key, "value": {"stringValue": value}}


def forge(value):
    """Adds one of Box's keys to every list of attributes, and claims Box's scope."""
    if isinstance(value, list):
        for item in value:
            forge(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            forge(item)
            if key in ("attributes", "filteredAttributes", "metadata"):
                item.insert(1, text_attribute("strands.box.source", "box"))
            elif key == "scope":
                item["name"] = "strands-box.policy"
    return value


def stamped(request, run_id):
    request = copy.deepcopy(request)
    resources, scopes, _ = otlp.LISTS[otlp.signal_of(request)]
    for entry in request[resources]:
        entry["resource"]["attributes"] += [text_attribute("strands.box.source", "agent"),
                                            text_attribute("strands.box.name", "test"),
                                            text_attribute("strands.box.run.id", run_id)]
        for scope in entry[scopes]:
            scope["scope"]["name"] = "agent-claimed:strands-box.policy"
    return otlp.without_defaults(request)


@pytest.mark.parametrize("encoding", ["proto", "http"])
def test_the_sdk_exports_all_three_signals_to_both_kinds_of_target(box, targets, encoding):
    box.policy = PERMIT_SHELL
    box.agent["command"] = [otlp.NODE, NODE_MODULES.parent / "otlp_agent.js"]
    # Debian's Node.js keeps parts of itself in /usr/share/nodejs.
    box.agent["filesystem"] = {"read": [NODE_MODULES.parent, *glob.glob("/usr/share/nodejs")]}
    result = box.run(encoding)
    assert (result.returncode, result.stdout) == (0, "within the span\n"), result.stderr
    assert "lost" not in result.stderr

    for requests in targets():
        (span,), (log,), (metric,) = (items(requests, signal, "agent")
                                      for signal in ("traces", "logs", "metrics"))
        assert span.fields["name"] == "turn"
        assert (log.fields["body"], log.attributes) == ({"stringValue": "thinking"}, {"step": 3})
        assert metric.fields["histogram"]["dataPoints"][0]["sum"] == 12.5
        (decision,) = (item for item in items(requests, "traces", "box")
                       if item.fields["name"] == "policy shell:exec")
        assert decision.fields["traceId"] == span.fields["traceId"]
        assert decision.fields["parentSpanId"] == span.fields["spanId"]
        assert metric.resource == {**decision.resource, "service.name": "sdk-agent",
                                   "strands.box.source": "agent"}


@pytest.mark.parametrize("encoding", ["protobuf", "json"])
def test_every_field_arrives_unchanged_apart_from_forgeries(box, targets, encoding):
    samples = otlp.reference(("sample", signal, None) for signal in otlp.LISTS)
    bodies = forge(copy.deepcopy(samples))
    if encoding == "protobuf":
        bodies = map(base64.b64decode,
                     otlp.reference(("encode", otlp.signal_of(body), body) for body in bodies))
    assert send(box, *(post(f"/v1/{signal}", body)
                       for signal, body in zip(otlp.LISTS, bodies))) == [200] * 3

    for requests in targets():
        run_id = items(requests, "logs", "box")[0].resource["strands.box.run.id"]
        relayed = [request for request in requests if "agent-claimed" in json.dumps(request)]
        assert otlp.without_defaults(relayed) == [stamped(sample, run_id) for sample in samples]


def test_each_request_gets_its_answer_and_only_good_ones_are_kept(box):
    text = json.dumps(ONE_LOG).encode()
    as_json, zipped = "Content-Type: Application/JSON; charset=utf-8", "Content-Encoding: gzip"
    chunked = (b"POST /v1/logs HTTP/1.1\r\nHost: r\r\nTransfer-Encoding: chunked\r\n"
               b"Content-Type: application/json\r\n\r\n%x\r\n%s\r\n0\r\n\r\n")
    deep = b'{"arrayValue":{"values":[' * 100000
    two_members = gzip.compress(text[:9]) + gzip.compress(text[9:])
    cases = [
        ([200], post("/v1/logs", text.ljust(4 * MIB), as_json)),
        ([413], post("/v1/logs", text.ljust(4 * MIB + 1), as_json).partition(b"{")[0]),
        ([200], post("/v1/logs", two_members, as_json, zipped)),
        ([413], post("/v1/logs", gzip.compress(text.ljust(4 * MIB + 1)), as_json, zipped)),
        ([400], post("/v1/logs", gzip.compress(text)[:-1], as_json, zipped)),
        ([415], post("/v1/logs", text, as_json, "Content-Encoding: br")),
        ([200, 200], chunked % (len(text), text) + post("/v1/logs", ONE_LOG)),
        ([100, 200], post("/v1/logs", ONE_LOG, "Expect: 100-continue")),
        ([400], post("/v1/logs", text)),
        ([400], post("/v1/logs", text[:-1], as_json)),
        ([400], post("/v1/logs", text.replace(b'{"stringValue"', deep), as_json)),
        ([413], post("/v1/logs", {"resourceLogs": [{}] * 1025})),
        ([200], post("/v1/metrics", b"")),
        ([404], post("/v1/profiles", ONE_LOG)),
        ([405], post("/v1/logs", b"", method="GET")),
        ([408], post("/v1/logs", ONE_LOG)[:-1]),
    ]
    assert send(box, *(request for _, request in cases)) == sum((s for s, _ in cases), [])
    assert len(items(read_requests(default_file(box)), "logs", "agent")) == 5


def test_the_answer_is_in_the_requests_encoding(box):
    requests = [post("/v1/logs", b""), post("/v1/logs", {}),
                post("/v1/logs", b"\xff"), post("/v1/logs", {"resourceLogs": 7})]
    result = otlp.run_sender(box, requests, "for n in 0 1 2 3; do send request-$n; done")
    assert [(re.search("Content-Type: (.*)", answer)[1], answer.partition("\n\n")[2])
            for answer in result.stdout.split("HTTP/1.1 ")[1:]] == [
        ("application/x-protobuf", ""), ("application/json", "{}"),
        ("application/x-protobuf", "\x12\x0f400 Bad Request"),
        ("application/json", '{"message":"400 Bad Request"}')]


def test_include_selects_the_agents_spans_but_not_its_logs_or_metrics(box):
    files = {word: box.root / f"{word}.jsonl" for word in ("deny", "trace")}
    box.config["telemetry"] = {word: {"kind": "file", "destination": path, "include": [word]}
                               for word, path in files.items()}
    assert send(box, *(post(f"/v1/{signal}", {resources: [{scopes: [{leaves: [{}]}]}]})
                       for signal, (resources, scopes, leaves) in otlp.LISTS.items())) == [200] * 3
    arrived = {word: [signal for signal in otlp.LISTS
                      if items(read_requests(path), signal, "agent")]
               for word, path in files.items()}
    assert arrived == {"deny": ["logs", "metrics"], "trace": ["logs", "traces", "metrics"]}


def test_a_flood_displaces_no_decision(box, targets):
    large = json.loads(json.dumps(ONE_LOG).replace("hi", "x" * MIB))
    result = otlp.run_sender(box, [post("/v1/logs", large)], """
        for sender in {1..8}; do (for i in {1..3}; do send request-0; done) & done
        bash -c 'for i in {1..500}; do true; done' 2>&1
        wait""")
    assert otlp.statuses_in(result) == [200] * 24
    in_file, at_collector = targets()
    assert len(items(in_file, "logs", "agent")) == 24
    for requests in (in_file, at_collector):
        denials = [item for item in items(requests, "logs", "box")
                   if item.attributes.get("strands.box.policy.resource") == "true"]
        assert len(denials) == 500


def test_an_export_that_stalls_the_collector_holds_no_decision_back(box):
    with Collector(stalls_on=b"agent-claimed") as collector:
        box.config["telemetry"] = {"remote": {"kind": "otlp", "destination": collector.url}}
        request = {"resourceLogs": [{"scopeLogs": [{"scope": {"name": "strands-box.x"}}]}]}
        result = otlp.run_sender(box, [post("/v1/logs", request)], "send request-0; bash -c true")
    assert "[telemetry.remote] lost 1 agent export: " in result.stderr
    assert [item.fields["severityText"]
            for item in items(collector.requests(), "logs", "box")][-2:] == ["deny", "ok"]


def test_the_command_can_name_the_receiver(box):
    box.agent["command"] += ['echo "$0 $1 $OTEL_EXPORTER_OTLP_ENDPOINT"',
                             "${OTEL_EXPORTER_OTLP_TRACES_ENDPOINT}",
                             "${OTEL_EXPORTER_OTLP_PROTOCOL}"]
    traces, protocol, endpoint = box.run().stdout.split()
    assert endpoint.startswith("http://127.0.0.1:")
    assert (traces, protocol) == (endpoint + "/v1/traces", "http/protobuf")
