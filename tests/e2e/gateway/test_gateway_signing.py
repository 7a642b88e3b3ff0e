"""aws:// and credsd:// routes, checked against botocore's signer."""

import base64
import hashlib
import json
import re
import socket
import threading
import zlib

import pytest
from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from support.harness import PERMIT_ALL
from support.network import PERMIT_NETWORK, workload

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


def test_an_sdks_chunked_upload_is_signed_as_its_content(box, network):
    server = network.serve()
    checksum = base64.b64encode(zlib.crc32(b"abcde").to_bytes(4, "big")).decode()
    wrapped = f"3\r\nabc\r\n2\r\nde\r\n0\r\nx-amz-checksum-crc32:{checksum}\r\n\r\n".encode()
    headers = {
        "Content-Encoding": "gzip,aws-chunked", "X-Amz-Trailer": "x-amz-checksum-crc32",
        "X-Amz-Decoded-Content-Length": 5, "X-Amz-Content-SHA256":
        "STREAMING-UNSIGNED-PAYLOAD-TRAILER"}
    with workload(box) as inside:
        assert inside.tunnel(BUCKET).request("/key", "PUT", headers, wrapped).status == 200
        assert inside.tunnel(BUCKET).request("/key", "PUT", headers, wrapped[:8]).status == 400
    [seen] = server.seen
    assert (seen.body, seen.headers["x-amz-checksum-crc32"]) == (b"abcde", checksum)
    assert (seen.headers["Content-Encoding"], seen.headers["X-Amz-Trailer"]) == ("gzip", None)
    assert_signed(seen, KEYS, "s3", "eu-west-1")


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


class Daemon:
    def __init__(self, listener):
        self.listener, self.calls = listener, []
        self.lines = {"system/health": result_line({"protocol": 1, "version": "1"}),
                      "credential/list": result_line({"credentials": [{"status": "expired"}]}),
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


def test_credsd_is_asked_for_every_request(box, network, credsd):
    server = network.serve()
    failures = [error_line("REAUTH_REQUIRED"), material_line(type="hidden"),
                material_line(session_token="hidden\r\nX: y")]
    with workload(box) as inside:
        assert inside.tunnel(BEDROCK).request(method="POST", body=b"{}").status == 200
        for credsd.lines["credential/get"] in failures:
            assert inside.tunnel(BEDROCK).request().body == BLOCKED
    [seen] = server.seen
    assert_signed(seen, KEYS, "bedrock", "us-west-2")
    prod = {"environment": "prod"}
    assert credsd.calls == [("system/health", {}),
                            ("credential/list", prod)] + 4 * [("credential/get", prod)]
    records = json.dumps(box.decisions())
    assert "needs re-authentication" in records and not re.search("hidden|made", records)


@pytest.mark.parametrize("method, line, message", [
    ("system/health", result_line({"protocol": 2}), "credsd speaks protocol version 2"),
    ("system/health", result_line({"protocol": 1}, id=2), "credsd gave a malformed answer"),
    ("system/health", result_line({"protocol": 1}).strip(), "credsd gave no whole answer"),
    ("credential/list", error_line("ENVIRONMENT_NOT_FOUND"), 'credsd has no environment "prod"'),
    ("credential/list", error_line("hidden"), 'credsd failed for environment "prod"'),
    ("credential/list", result_line({"credentials": []}), 'no credential for environment "prod"')])
def test_a_credsd_failure_at_start_up_stops_the_run(box, credsd, method, line, message):
    credsd.lines[method] = line
    result = box.run("echo started")
    assert result.returncode != 0 and not result.stdout
    assert message in result.stderr and "hidden" not in result.stderr


def test_credsd_is_needed_only_by_its_routes(box, credsd):
    add_route(box, "aws://work")
    assert box.run("true").returncode == 0 and not credsd.calls
    add_route(box, "credsd://prod")
    box.environment["CREDSD_SOCKET"] += ".missing"
    assert f"cannot reach the credsd socket {box.environment['CREDSD_SOCKET']}" in box.run(
        "true").stderr
