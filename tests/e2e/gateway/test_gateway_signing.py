"""aws:// and credsd:// routes, checked against botocore's signer."""

import base64
import gzip
import hashlib
import json
import re
import socket
import struct
import threading
import time
import zlib

import pytest
from botocore.auth import HmacV1QueryAuth, S3SigV4Auth, S3SigV4QueryAuth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.eventstream import EventStreamBuffer

from support.harness import PERMIT_ALL
from support.network import PERMIT_NETWORK, TIMEOUT, workload

BEDROCK = "bedrock-runtime.us-west-2.amazonaws.com"
S3 = "s3.eu-west-1.amazonaws.com"
BUCKET = "my.bucket." + S3
KEYS = Credentials("MADEUPID", "made/up+key", "made-up-token")
BLOCKED = b"blocked by egress control"


def assert_signed(seen, keys, service, region):
    request = AWSRequest(seen.method, f"https://{seen.headers['Host']}{seen.target}",
                         data=seen.body)
    for name, value in seen.headers.items():
        if name.lower() != "authorization":
            request.headers[name] = value
    timestamp = request.context["timestamp"] = seen.headers["X-Amz-Date"]
    signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(keys, service, region)
    signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)),
                                 request)
    names = ";".join(sorted({name.lower() for name in request.headers}))
    assert seen.headers.get_all("Authorization") == [
        f"AWS4-HMAC-SHA256 Credential={keys.access_key}/{timestamp[:8]}/{region}/{service}/"
        f"aws4_request, SignedHeaders={names}, Signature={signature}"]
    assert seen.headers["X-Amz-Security-Token"] == keys.token
    assert seen.headers["X-Amz-Content-Sha256"] == (
        hashlib.sha256(seen.body).hexdigest() if service == "s3" else None)


def add_route(box, reference):
    box.config["egress"] = {
        "aws": {"destinations": ["*.amazonaws.com", "api.test"], "secret": {"ref": reference}}}


def write_profile(box, keys):
    """Saves it as editors and the AWS CLI do, by renaming."""
    folder = box.home / ".aws"
    folder.mkdir(exist_ok=True)
    token = f"aws_session_token = {keys.token}\n" if keys.token else ""
    (folder / "new").write_text(f"[work]\naws_access_key_id = {keys.access_key}\n"
                                f"aws_secret_access_key = {keys.secret_key}\n{token}")
    (folder / "new").rename(folder / "credentials")


@pytest.fixture(autouse=True)
def permitted(box, network):
    network.attach(box)
    box.policy = PERMIT_NETWORK
    add_route(box, "aws://work")
    write_profile(box, KEYS)


def test_botocore_agrees_with_the_signature(box, network):
    server = network.serve()
    paths = ["/", "/model/anthropic.claude-v2:1/invoke", "/model/arn%3Aaws%3Ax%2Fy/converse",
             "/a%20b//c%2B/caf%C3%A9/?b=2&a-b=%20&a=%2F&a=&c"]
    stale = {"Authorization": "stale", "X-Amz-Date": "stale", "X-Amz-Security-Token": "stale",
             "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "X-Twice": "b   c", "x-twice": "a"}
    with workload(box) as inside:
        for host, service, region in [(BEDROCK, "bedrock", "us-west-2"), (S3, "s3", "eu-west-1"),
                                      (BUCKET, "s3", "eu-west-1")]:
            connection = inside.tunnel(host)
            for path, body in zip(paths, [None, b"", b"{}", bytes(range(256)) * 1000]):
                assert connection.request(path, "PUT" if body else "GET", stale, body).status == 200
                assert server.seen[-1].body == (body or b"")
                assert server.seen[-1].target == (path.replace(":", "%3A")
                                                  if service == "s3" else path)
                assert_signed(server.seen[-1], KEYS, service, region)
        assert inside.tunnel("api.test").request().body == BLOCKED
    assert inside.environment["AWS_ACCESS_KEY_ID"] == "AKIAIOSFODNN7EXAMPLE"
    assert "AWS_SESSION_TOKEN" not in inside.environment


@pytest.mark.parametrize("codings", [
    {"Content-Encoding": "gzip,aws-chunked"},
    {"Content-Encoding": "gzip", "content-encoding": "aws-chunked"}], ids=["list", "two headers"])
def test_an_sdks_chunked_upload_is_signed_as_its_content(box, network, codings):
    server = network.serve()
    checksum = base64.b64encode(zlib.crc32(b"abcde").to_bytes(4, "big")).decode()
    wrapped = f"3\r\nabc\r\n2\r\nde\r\n0\r\nx-amz-checksum-crc32:{checksum}\r\n\r\n".encode()
    headers = {
        **codings, "X-Amz-Trailer": "x-amz-checksum-crc32",
        "X-Amz-Decoded-Content-Length": 5, "X-Amz-Content-SHA256":
        "STREAMING-UNSIGNED-PAYLOAD-TRAILER"}
    with workload(box) as inside:
        assert inside.tunnel(BUCKET).request("/key", "PUT", headers, wrapped).status == 200
        assert inside.tunnel(BUCKET).request("/key", "PUT", headers, wrapped[:8]).status == 400
    [seen] = server.seen
    assert (seen.body, seen.headers["x-amz-checksum-crc32"]) == (b"abcde", checksum)
    assert (seen.headers["Content-Encoding"], seen.headers["X-Amz-Trailer"]) == ("gzip", None)
    assert_signed(seen, KEYS, "s3", "eu-west-1")


def test_a_compressed_object_arrives_and_a_compressed_error_does_not(box, network):
    packed = gzip.compress(b"content")
    network.serve(lambda exchange: exchange.answer(packed, int(exchange.path[1:]),
                                                   {"Content-Encoding": "gzip"}))
    with workload(box) as inside:
        assert inside.tunnel(BUCKET).request("/200").body == packed
        assert inside.tunnel(BUCKET).request("/400").is_refusal


@pytest.mark.parametrize("signer", [S3SigV4QueryAuth, HmacV1QueryAuth])
def test_a_presigned_url_has_one_signature(box, network, signer):
    def presign(keys):
        request = AWSRequest("GET", f"https://{BUCKET}/key?versionId=1")
        signer(keys, *(["s3", "eu-west-1"] if signer is S3SigV4QueryAuth else [])).add_auth(request)
        return request.url.removeprefix(f"https://{BUCKET}")

    server = network.serve()
    foreign = presign(Credentials("ANOTHERID", "another-key"))
    with workload(box) as inside:
        own = presign(Credentials(inside.environment["AWS_ACCESS_KEY_ID"], "example"))
        for target in [foreign, own]:
            assert inside.tunnel(BUCKET).request(target).status == 200
    first, second = server.seen
    assert (first.target, first.headers["Authorization"]) == (foreign, None)
    assert second.target == "/key?versionId=1"
    assert_signed(second, KEYS, "s3", "eu-west-1")


def event_frame(payload):
    prelude = struct.pack(">II", len(payload) + 16, 0)
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def test_bedrocks_events_arrive_one_by_one_on_a_scrubbed_route(box, network):
    payloads = [b'{"delta":"word %d"}' % number for number in range(200)]
    assert any(event_frame(payload)[-1:].isalnum() for payload in payloads)
    has_arrived = threading.Semaphore(0)

    def handler(exchange):
        exchange.send_head(headers={"Content-Type": "application/vnd.amazon.eventstream",
                                    "Transfer-Encoding": "chunked"})
        for frame in map(event_frame, payloads):
            for part in [frame[:2], frame[2:-1], frame[-1:]]:
                exchange.send_chunk(part)
            has_arrived.acquire(timeout=TIMEOUT)
        exchange.send_chunk(event_frame(b"made-up-bearer-token"))
        exchange.send_chunk(b"")

    network.serve(handler)
    box.environment["TOKEN"] = "made-up-bearer-token"
    box.config["egress"]["aws"]["secret"] = {"ref": "env://TOKEN", "inject": "always"}
    with workload(box) as inside:
        connection, events = inside.tunnel(BEDROCK), EventStreamBuffer()
        connection.stream.settimeout(20)
        connection.send_head("/model/m/converse-stream")
        reply = connection.receive_head()
        for payload in payloads:
            events.add_data(reply.read(len(payload) + 16))
            assert next(events).payload == payload
            has_arrived.release()
        assert b"[REDACTED]" in reply.read()


def test_a_backend_is_signed_for_its_own_host_and_scope(box, network):
    server = network.serve()
    box.config["egress"] = {"r": {"destinations": ["other.test"], "backends": [{
        "url": "https://api.test/stage",
        "auth": {"ref": "aws://work", "aws": {"service": "execute-api", "region": "eu-west-1"}}}]}}
    with workload(box) as inside:
        assert inside.tunnel("other.test").request("/v1", "POST", body=b"{}").status == 200
    [seen] = server.seen
    assert (seen.headers["Host"], seen.target) == ("api.test", "/stage/v1")
    assert_signed(seen, KEYS, "execute-api", "eu-west-1")


def test_a_profile_is_read_afresh_and_never_replaced_by_ambient_keys(box, network):
    box.environment.update(AWS_ACCESS_KEY_ID="AMBIENT", AWS_SECRET_ACCESS_KEY="ambient")
    server, rotated = network.serve(), Credentials("ROTATED", "rotated-key")
    with workload(box) as inside:
        connection = inside.tunnel(BEDROCK)
        write_profile(box, rotated)
        assert connection.request().status == 200
        (box.home / ".aws" / "credentials").unlink()
        assert connection.request().body == BLOCKED
    [seen] = server.seen
    assert_signed(seen, rotated, "bedrock", "us-west-2")


def test_a_profile_without_static_keys_stops_the_run(box):
    box.environment["AWS_CONFIG_FILE"] = "elsewhere"
    (box.root / "elsewhere").write_text("[profile work]\ncredential_process = /bin/hidden\n")
    result = box.run("echo started")
    assert result.returncode != 0 and not result.stdout
    assert 'AWS profile "work" uses credential_process' in result.stderr
    assert "hidden" not in result.stderr


def test_no_policy_lets_the_shell_read_a_routes_profile(box):
    box.policy = PERMIT_ALL
    (box.home / ".aws" / "credentials").rename(box.project / "keys")
    box.environment["AWS_SHARED_CREDENTIALS_FILE"] = str(box.project / "keys")
    assert KEYS.secret_key not in box.shell("cat keys").stdout
    del box.config["egress"]
    assert KEYS.secret_key in box.shell("cat keys").stdout


def result_line(result, id=1):
    return json.dumps({"jsonrpc": "2.0", "id": id, "result": result}) + "\n"


def error_line(code):
    return json.dumps({"jsonrpc": "2.0", "id": 1,
                       "error": {"code": -1, "message": "hidden", "data": {"code": code}}}) + "\n"


def material_line(**changes):
    return result_line({
        "material": {
            "type": "session_credentials", "access_key_id": KEYS.access_key, "secret_access_key":
            KEYS.secret_key, "session_token": KEYS.token, "expiry": 0, **changes}})


def list_line(**entry):
    return result_line({"credentials": [{"status": "expired", **entry}]})


class Daemon:
    def __init__(self, listener):
        self.listener, self.calls = listener, []
        self.lines = {"system/health": result_line({"protocol": 1, "version": "1"}),
                      "credential/list": list_line(credential="prod", kind="session_credentials"),
                      "credential/get": material_line()}

    def serve(self):
        while True:
            try:
                connection = self.listener.accept()[0]
            except OSError:
                return
            with connection, connection.makefile() as lines:
                call = json.loads(lines.readline())
                assert (call["jsonrpc"], call["id"]) == ("2.0", 1)
                self.calls.append((call["method"], call["params"]))
                connection.sendall(self.lines[call["method"]].encode())


@pytest.fixture
def credsd(box):
    add_route(box, "credsd://prod")
    box.environment["CREDSD_SOCKET"] = str(box.root / "credsd.sock")
    with socket.create_server(box.environment["CREDSD_SOCKET"], family=socket.AF_UNIX) as listener:
        daemon = Daemon(listener)
        threading.Thread(target=daemon.serve, daemon=True).start()
        yield daemon
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("key", ["credential", "environment"])
def test_credsd_is_asked_for_every_request(box, network, credsd, key):
    credsd.lines["credential/list"] = list_line(kind="session_credentials", **{key: "prod"})
    server = network.serve()
    failures = [error_line("REAUTH_REQUIRED"), material_line(type="hidden"),
                material_line(session_token="hidden\r\nX: y")]
    with workload(box) as inside:
        assert inside.tunnel(BEDROCK).request(method="POST", body=b"{}").status == 200
        for credsd.lines["credential/get"] in failures:
            assert inside.tunnel(BEDROCK).request().body == BLOCKED
    [seen] = server.seen
    assert_signed(seen, KEYS, "bedrock", "us-west-2")
    prod = {key: "prod"}
    assert credsd.calls == [("system/health", {}),
                            ("credential/list", {})] + 4 * [("credential/get", prod)]
    records = json.dumps(box.decisions())
    assert "needs re-authentication" in records and not re.search("hidden|made", records)


@pytest.mark.parametrize("method, line, message", [
    ("system/health", result_line({"protocol": 2}), "credsd speaks protocol version 2"),
    ("system/health", result_line({"protocol": 1}, id=2), "credsd gave a malformed answer"),
    ("system/health", result_line({"protocol": 1}).strip(), "credsd gave no whole answer"),
    ("credential/list", error_line("hidden"), "credsd refused credential/list"),
    ("credential/list", list_line(environment="dev"), 'credsd has no environment "prod"'),
    ("credential/list", list_line(credential="prod", kind="access_token"),
     'needs `secret.type = "token"`'),
    ("credential/list", result_line({"credentials": []}), 'credsd has no credential "prod"')])
def test_a_credsd_failure_at_start_up_stops_the_run(box, credsd, method, line, message):
    credsd.lines[method] = line
    result = box.run("echo started")
    assert result.returncode != 0 and not result.stdout
    assert message in result.stderr and "hidden" not in result.stderr


def test_a_credsd_token_is_kept_until_it_nears_its_expiry(box, network, credsd):
    def offer(token, seconds):
        expiry = time.strftime("%FT%T.5+01:00", time.gmtime(time.time() + 3600 + seconds))
        credsd.lines["credential/get"] = result_line({
            "material": {"type": "access_token", "token": token}, "expires_at": expiry})

    server = network.serve()
    credsd.lines["credential/list"] = list_line(credential="prod", kind="access_token")
    box.config["egress"]["aws"]["secret"].update(type="token", env="TOKEN", header="X-Key")
    offer("made-up-old", -5)
    with workload(box) as inside:
        for token, seconds in [("made-up-new", 600), ("made-up-unasked", 600)]:
            offer(token, seconds)
            reply = inside.tunnel().request(headers={"X-Key": inside.environment["TOKEN"]})
            assert reply.status == 200
    assert [seen.headers["X-Key"] for seen in server.seen] == ["made-up-new"] * 2


def test_credsd_is_needed_only_by_its_routes(box, credsd):
    add_route(box, "aws://work")
    assert box.run("true").returncode == 0 and not credsd.calls
    add_route(box, "credsd://prod")
    box.environment["CREDSD_SOCKET"] += ".missing"
    assert f"cannot reach the credsd socket {box.environment['CREDSD_SOCKET']}" in box.run(
        "true").stderr
