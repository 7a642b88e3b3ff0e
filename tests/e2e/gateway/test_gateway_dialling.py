"""A host with several addresses, of which some refuse, stay silent or are forbidden."""

import pytest

from support.harness import wait_until
from support.network import workload
from support.rules import forbid

pytestmark = pytest.mark.usefixtures("online")


def dialled(box):
    return [(record["network.peer.address"], record["verdict"]) for record in box.decisions()
            if record["action"] == "net:connect"]


def test_a_silent_address_is_overtaken_while_it_is_still_being_tried(box, network):
    network.stay_silent(443, "::1")
    network.serve(address="127.0.0.3")
    with workload(box) as inside:
        connection = inside.connect()
        # The first attempt alone would take 15 s.
        connection.stream.settimeout(10)
        connection.send_head("dual.test:443", "CONNECT")
        assert connection.receive_head().status == 200
    assert dialled(box) == [("::1", "permit"), ("127.0.0.3", "permit")]


def test_a_forbidden_address_does_not_end_a_slow_attempt(box, network):
    box.policy += forbid("net:connect", 'context.input has ip && context.input.ip == "127.0.0.3"')
    slow = network.stay_silent(443, "::1")
    forbidden = network.serve(address="127.0.0.3")
    with workload(box) as inside:
        connection = inside.connect()
        connection.send_head("dual.test:443", "CONNECT")
        wait_until(lambda: ("127.0.0.3", "deny") in dialled(box))
        slow.accept()[0].close()
        assert connection.receive_head().status == 200
    assert forbidden.connection_count == 0
