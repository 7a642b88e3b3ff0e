"""Temporal rules over the gateway's events, and the documented rules about metadata addresses."""

import re

import pytest

from support.harness import PERMIT_ALL, REPOSITORY
from support.network import workload

CONNECT, REQUEST = 'Box::Action::"net:connect"', 'Box::Action::"http:request"'


def forbid_after(action, event):
    return (f'@id("after") forbid(principal, action == {action}, resource) '
            f"when temporal {{ formerly within 1h {event} }};\n")


@pytest.fixture(autouse=True)
def permitted(box, network):
    network.attach(box)
    box.policy = PERMIT_ALL


def test_reading_a_secret_file_closes_the_network(box, network):
    box.policy += forbid_after(REQUEST,
                               'Box::Action::"fs:read"::response{ input.path: "~/project/.env" }')
    for name in ["notes", ".env"]:
        (box.project / name).write_text("text\n")
    server = network.serve()
    result = box.shell(
        "cat notes; curl -s https://api.test/1; cat .env; curl -s https://api.test/2")
    assert [seen.target for seen in server.seen] == ["/1"]
    assert "denied this operation on 'api.test:443/2' [policy: after]" in result.stderr


def test_a_rule_on_connections_holds_for_one_that_was_kept_alive(box, network):
    box.policy += forbid_after(CONNECT, REQUEST + "::response{ output.status: 418 }")
    server = network.serve(lambda exchange: exchange.answer(status=int(exchange.path[1:])))
    with workload(box) as inside:
        connection = inside.tunnel()
        statuses = [connection.request(f"/{status}").status for status in [200, 200, 418, 200]]
    assert statuses == [200, 200, 418, 403] and len(server.seen) == 3


@pytest.mark.parametrize("event, host, port", [
    (CONNECT + "::response{ input.port: 444 }", "api.test", 444),
    (CONNECT + "::error{ input.port: 445 }", "api.test", 445),
    (REQUEST + '::error{ input.host: "misnamed.test" }', "misnamed.test", 443),
    (REQUEST + "::response{ input.port: 446, input.body_bytes: 4 }", "api.test", 446)],
    ids=["dialled", "not-dialled", "not-delivered", "not-answered"])
def test_outcomes_are_events(box, network, event, host, port):
    def hang_up(exchange):
        exchange.read_body()
        exchange.close_connection = True
    box.policy += forbid_after(REQUEST, event)
    network.serve(), network.serve(port=444), network.serve(hang_up, port=446)
    with workload(box) as inside:
        assert [inside.tunnel().request().status for _ in range(2)] == [200, 200]
        if port == 445:
            inside.connect().request(f"{host}:{port}", "CONNECT")
        else:
            inside.tunnel(host, port).request(method="POST", body=b"body")
        assert inside.tunnel().request().status == 403


def test_the_documented_metadata_rules_match_only_metadata(box):
    [rules] = re.findall(r'```cedar\n(@id\("no_metadata"\).*?)```',
                         (REPOSITORY / "docs" / "gateway.md").read_text(), re.DOTALL)
    cases = {'host: "metadata.google.internal"': "false", 'host: "api.test"': "true"}
    cases.update((f'host: "api.test", ip: "{ip}"', verdict) for ip, verdict in [
        ("169.254.169.254", "false"), ("fd00:ec2::254", "false"), ("fe80::1", "false"),
        ("febf::1", "false"), ("192.0.2.1", "true"), ("2001:db8::1", "true")])
    box.policy_file.write_text(PERMIT_ALL + rules)
    trace = box.root / "trace"
    trace.write_text("".join(
        f"@0 request_context(input: {{ {fields}, port: 80 }}) "
        f"{CONNECT}::request(input: {{ {fields}, port: 80 }})\n" for fields in cases))
    result = box.verb("policy", "replay", box.policy_file, trace)
    assert re.findall(r"\w+$", result.stdout, re.MULTILINE) == list(cases.values()), result.stderr
