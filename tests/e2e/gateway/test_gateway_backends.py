"""`backends` and `upgrade_http`, with which a request goes elsewhere than its client meant."""

import pytest

from support.harness import PERMIT_ALL
from support.mcp_support import HttpClient, declare_remote, serve_scripted
from support.network import workload
from support.rules import forbid


@pytest.fixture(autouse=True)
def permitted(box, network):
    network.attach(box)
    box.policy = PERMIT_ALL + forbid("net:connect", 'context.input.host == "other.test"', "other")
    box.environment["BACKEND_KEY"] = "made-up-secret"


def reroute(box, host="unknown.test", **backend):
    box.config["egress"] = {"r": {"destinations": [host], "backends": [backend],
                                  "secret": {"ref": "env://UNSET", "header": "X-Api-Key"}}}


def test_the_backend_gets_its_own_secret_and_never_the_placeholder(box, network):
    server = network.serve(lambda exchange: exchange.answer(b"made-up-secret"), port=8443)
    reroute(box, url="https://other.test:8443/llm/", auth={"ref": "env://BACKEND_KEY"})
    box.policy += forbid("http:request", 'context.input.path == "/closed"')
    with workload(box) as inside:
        connection = inside.tunnel("unknown.test")
        header = {"X-Api-Key": inside.environment["UNSET"]}
        for _ in range(2):
            assert connection.request("/v1/x?a=1", headers=header).body == b"[REDACTED]"
        assert connection.request("/closed").status == 403
        assert inside.connect().request("other.test:8443", "CONNECT").status == 403
    assert "BACKEND_KEY" not in inside.environment and server.connection_count == 1
    assert [(seen.target, *map(seen.headers.get, ["Host", "Authorization", "X-Api-Key"]))
            for seen in server.seen] == [
        ("/llm/v1/x?a=1", "other.test:8443", "Bearer made-up-secret", None)] * 2
    assert [record["resource"] for record in box.decisions() if record["action"] == "http:request"
            ] == ["unknown.test:443/v1/x"] * 2 + ["unknown.test:443/closed"]


def test_a_plain_backend_serves_both_schemes_and_no_other_port(box, network):
    backend, original = network.serve(port=4000, tls=False), network.serve(port=444)
    reroute(box, "api.test", url="http://127.0.0.1:4000")
    with workload(box) as inside:
        assert inside.tunnel().request("/a").body == b"hello"
        assert inside.connect().request("http://api.test/b").body == b"hello"
        assert inside.tunnel(port=444).request("/c").body == b"hello"
    assert [[seen.target for seen in each.seen] for each in [backend, original]] == [
        ["/a", "/b"], ["/c"]]


def test_the_backends_certificate_is_checked_for_its_own_name(box, network):
    server = network.serve()
    reroute(box, "api.test", url="https://misnamed.test", auth={"ref": "env://BACKEND_KEY"})
    with workload(box) as inside:
        assert inside.tunnel().request().status == 502
    assert not server.seen


def test_a_remote_mcp_server_can_have_one(box, network):
    server = serve_scripted(network, port=8080)
    declare_remote(box, backends=[{"url": "http://other.test:8080/behind"}])
    box.policy += forbid('r::Action::"do"')
    with workload(box) as inside:
        client = HttpClient(inside).initialize()
        assert "result" in client.call("echo") and "error" in client.call("do")
    assert {seen.target for seen in server.seen} == {"/behind/mcp"}


def test_plain_http_to_a_listed_host_leaves_as_https_with_no_credential(box, network):
    secure, plain = network.serve(), network.serve(port=80, tls=False)
    box.config["gateway"] = {"upgrade_http": ["API.test"]}
    box.config["egress"] = {"r": {"destinations": ["api.test"],
                                  "secret": {"ref": "env://BACKEND_KEY", "inject": "always"}}}
    box.policy += forbid("net:connect", 'context.input.host == "api.test" && '
                                        "context.input.port == 80", "plain")
    box.policy += forbid("http:request", 'context.input.path != "/own" && '
                                         "context.input.intercepted")
    with workload(box) as inside:
        direct, tunnel = inside.connect(), inside.tunnel(port=80, tls=False)
        for connection, target in [(direct, "http://api.test/a"), (direct, "http://mcp.test/b"),
                                   (tunnel, "/c"), (tunnel, "/d"), (inside.tunnel(), "/own")]:
            assert connection.request(target).status == 200
        assert direct.request("http://api.test/e").status == 200
        direct.send_head("mcp.test:80", "CONNECT")
        assert direct.receive_head().status == 200
        assert direct.request("/f", headers={"Host": "mcp.test"}).status == 200
    assert [seen.target for seen in plain.seen] == ["/b", "/f"]
    assert [(seen.target, seen.headers["Host"], seen.headers["Authorization"])
            for seen in secure.seen] == [
        *((path, "api.test", None) for path in ["/a", "/c", "/d"]),
        ("/own", "api.test", "Bearer made-up-secret"), ("/e", "api.test", None)]
