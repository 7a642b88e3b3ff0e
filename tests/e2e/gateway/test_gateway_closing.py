"""A rule that closes the network also stops what was prepared before it applied."""

import queue
import textwrap

import pytest

from support.network import PERMIT_NETWORK, TIMEOUT
from support.rules import permit

SEEN = """temporal { formerly within 1h
    Box::Action::"fs:read"::request{ input.path: "~/project/secret" } }"""
CONNECT, REQUEST = 'Box::Action::"net:connect"', 'Box::Action::"http:request"'
CLOSINGS = {
    "forbid connect": PERMIT_NETWORK + f'@id("shut") forbid(action == {CONNECT}) when {SEEN};',
    "forbid request": PERMIT_NETWORK + f'@id("shut") forbid(action == {REQUEST}) when {SEEN};',
    "permit lapses": f"permit(action == {REQUEST}); permit(action == {CONNECT}) unless {SEEN};",
}
CLOSINGS["permit lapses beside another host's budget"] = CLOSINGS["permit lapses"] + f"""
    permit(action == {CONNECT}) when {{ context.input.host == "other.test" }}
    when temporal {{ count_within(1h, {CONNECT}::request{{}}) < 100 }};"""
CLIENT = """
    import http.client, os, urllib.parse
    proxy = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"])
    def tunnel():
        connection = http.client.HTTPSConnection(proxy.hostname, proxy.port)
        connection.set_tunnel("api.test")
        connection.connect()
        return connection
    def upload(meanwhile):
        connection = tunnel()
        connection.request("PUT", "/", headers={"Content-Length": "4"})
        while not os.path.exists("begun"):
            pass
        os.remove("begun")
        meanwhile()
        connection.send(b"data")
        return connection.getresponse()
"""


@pytest.fixture
def bodies(box, network):
    network.attach(box)
    for name in "secret", "plain":
        (box.project / name).touch()
    bodies = queue.Queue()

    def take(exchange):
        if exchange.command == "PUT":
            (box.project / "begun").touch()
            bodies.put(exchange.rfile.read(4))
        exchange.answer()
    network.serve(take)
    return bodies


def run(box, rules, script):
    box.policy += permit("fs:read") + permit("fs:delete") + rules
    return box.run('exec python3 -c "$0"', textwrap.dedent(CLIENT + script))


@pytest.mark.parametrize("closing", CLOSINGS)
def test_an_upload_and_an_idle_tunnel_end_with_the_network(box, bodies, closing):
    result = run(box, CLOSINGS[closing], """
    idle = tunnel()
    print(upload(lambda: open("plain").close()).status)
    cut = upload(lambda: open("secret").close())
    print(cut.status, cut.read().decode())
    idle.request("GET", "/")
    print(idle.getresponse().status)
    """)
    whole, cut, idle = result.stdout.splitlines()
    assert (whole, idle) == ("200", "403") and cut.startswith("403"), result.stderr
    assert ("[default-deny]" if "lapses" in closing else "[policy: shut]") in cut
    assert [bodies.get(timeout=TIMEOUT) for _ in range(2)] == [b"data", b""]


@pytest.mark.parametrize("form", ["forbid", "permit"])
def test_a_budget_does_not_stop_a_request_that_it_has_counted(box, bodies, form):
    spent = f"temporal {{ count_within(1h, {REQUEST}::request{{}}) > 1 }};"
    rules = (PERMIT_NETWORK + f"forbid(action == {REQUEST}) when {spent}" if form == "forbid" else
             f"permit(action == {CONNECT}); permit(action == {REQUEST}) unless {spent}")
    result = run(box, rules, """
    def spend():
        other = tunnel()
        other.request("GET", "/")
        print(other.getresponse().status)
    print(upload(spend).status)
    """)
    assert result.stdout == "403\n200\n", result.stderr
    assert bodies.get(timeout=TIMEOUT) == b"data"
