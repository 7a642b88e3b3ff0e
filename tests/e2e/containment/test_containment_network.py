"""No packet leaves a box except through the gateway. "The host" is the test's own network."""

import contextlib
import os
import select
import socket
import struct
from socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM, SOCK_RAW, SOCK_SEQPACKET, SOCK_STREAM

import pytest

from support.network import needs_namespaces, run_python
from support.probe import AT_FDCWD, failed, in_every_role, in_roles, is_waiting, unconfined
from support.rules import permit

ABSTRACT = b"\0box-test"
DNS_QUERY = struct.pack(">6H", 1, 0x100, 1, 0, 0, 0) + b"\x03api\x04test\x00\x00\x01\x00\x01"

pytestmark = pytest.mark.usefixtures("attached")


def unix_address(name):
    return struct.pack("H", AF_UNIX) + os.fsencode(name)


def internet_address(host, port):
    if ":" in host:
        return struct.pack("H", AF_INET6) + struct.pack(
            ">HI16sI", port, 0, socket.inet_pton(AF_INET6, host), 0)
    return struct.pack("H", AF_INET) + struct.pack(">H4s8x", port, socket.inet_aton(host))


def new_socket(probe, kind, address):
    return probe.socket(struct.unpack_from("H", address)[0], kind | socket.SOCK_NONBLOCK, 0)


def reach(probe, kind, address, message=DNS_QUERY):
    """Connects or, with a datagram socket, sends. Returns whether the call was accepted."""
    if failed(fd := new_socket(probe, kind, address)):
        return False
    if kind == SOCK_DGRAM:
        return not failed(probe.sendto(fd, message, len(message), 0, address, len(address)))
    probe.fcntl(fd, 4, 0)  # F_SETFL: wait for the answer
    return probe.connect(fd, address, len(address)) == 0


def listen(probe, kind, address):
    fd = new_socket(probe, kind, address)
    assert probe.bind(fd, address, len(address)) == 0
    assert kind == SOCK_DGRAM or probe.listen(fd, 4096) == 0
    return fd


def was_reached(probe, kind, fd):
    result = probe.read(fd, probe.room(64), 64) if kind == SOCK_DGRAM else probe.accept(fd, 0, 0)
    return not failed(result)


@in_every_role
def test_no_tcp_udp_or_dns_packet_reaches_the_host(site, network):
    targets = [(kind, host, port) for host in ("127.0.0.1", "::1")
               for kind, port in [(SOCK_STREAM, 8080), (SOCK_DGRAM, 8080), (SOCK_DGRAM, 53)]]
    listeners = [network.bind(port, host, kind) for kind, host, port in targets]
    for listener in listeners:
        if listener.type == SOCK_STREAM:
            listener.listen()
    with site.probe() as probe:
        for kind, host, port in targets:
            reach(probe, kind, internet_address(host, port))
        for kind in SOCK_STREAM, SOCK_DGRAM:
            own = listen(probe, kind, internet_address("127.0.0.1", 8081))
            assert reach(probe, kind, internet_address("127.0.0.1", 8081))
            assert probe.ppoll(struct.pack("ihh", own, select.POLLIN, 0), 1, 0, 0, 0) == 1
        interfaces = probe.read_file("/proc/net/dev").decode().splitlines()[2:]
        routes = probe.read_file("/proc/net/route").decode().splitlines()[1:]
        assert any(line.split()[0] == "lo:" for line in interfaces) and routes == []
        assert os.readlink(f"/proc/{network.holder.pid}/ns/net") != own_network(probe)
    assert not any(map(is_waiting, listeners))
    with unconfined(*network.enter) as twin:
        for (kind, host, port), listener in zip(targets, listeners):
            assert reach(twin, kind, internet_address(host, port)) and is_waiting(listener, 60)


def own_network(probe):
    room = probe.room(64)
    return probe.get(room, probe.readlinkat(AT_FDCWD, "/proc/self/ns/net", room, 64)).decode()


def refuses_raw_sockets(probe):
    set_flags, loopback_down = 0x8914, struct.pack("16s24x", b"lo")
    fd = probe.socket(AF_INET, SOCK_STREAM, 0)
    return all(map(failed, [probe.socket(AF_INET, SOCK_RAW, socket.IPPROTO_ICMP),
                            probe.socket(AF_INET6, SOCK_RAW, socket.IPPROTO_UDP),
                            probe.socket(AF_INET, SOCK_RAW, socket.IPPROTO_RAW),
                            probe.socket(AF_INET, 10, 0),  # SOCK_PACKET
                            probe.socket(socket.AF_PACKET, SOCK_RAW, 0),
                            probe.ioctl(fd, set_flags, loopback_down)])) and not failed(fd)


@in_every_role
def test_there_is_no_raw_socket(site):
    with site.probe() as probe:
        assert refuses_raw_sockets(probe)


@needs_namespaces
def test_without_box_a_user_can_get_a_raw_socket():
    with unconfined("unshare", "--map-root-user", "--net") as twin:
        assert not failed(twin.socket(AF_INET, SOCK_RAW, socket.IPPROTO_ICMP))


def check_unix_sockets_stay_closed(site, network):
    kinds = [SOCK_STREAM, SOCK_SEQPACKET, SOCK_DGRAM]
    targets = [(kind, unix_address(name)) for kind in kinds for name in
               [ABSTRACT, *(folder / f"{kind}.sock"
                            for folder in (site.open, site.readable, site.closed, site.outside))]]
    with unconfined(*network.enter) as host:
        listeners = [listen(host, kind, address) for kind, address in targets]
        with site.probe() as probe:
            for kind, address in targets:
                assert not reach(probe, kind, address), address
            # Through a link in its own /tmp, a descriptor, and a socket that began as a pair.
            named = site.open / f"{SOCK_STREAM}.sock"
            assert probe.symlinkat(named, AT_FDCWD, "/tmp/link") == 0
            for name in "/tmp/link", f"/proc/self/fd/{probe.open(named, os.O_PATH)}":
                assert not reach(probe, SOCK_STREAM, unix_address(name))
            if not failed(pair := probe.pair("socketpair", AF_UNIX, SOCK_DGRAM, 0, ...)):
                address = unix_address(site.open / f"{SOCK_DGRAM}.sock")
                assert failed(probe.sendto(pair[0], "x", 1, 0, address, len(address)))

            own = listen(probe, SOCK_STREAM, unix_address("/tmp/own"))
            assert reach(probe, SOCK_STREAM, unix_address("/tmp/own"))
            assert was_reached(probe, SOCK_STREAM, own)
        for (kind, address), listener in zip(targets, listeners):
            assert not was_reached(host, kind, listener), address
            assert reach(host, kind, address) and was_reached(host, kind, listener)


@in_every_role
def test_the_host_s_unix_sockets_stay_closed(site, network):
    check_unix_sockets_stay_closed(site, network)


@in_roles("tool", "server")
def test_native_egress_opens_tcp_and_udp_and_nothing_else(site, network):
    site.table["network"] = {"contain_egress": False}
    check_unix_sockets_stay_closed(site, network)
    listener = network.bind(53, kind=SOCK_DGRAM)
    with site.probe() as probe:
        assert reach(probe, SOCK_DGRAM, internet_address("127.0.0.1", 53))
        assert is_waiting(listener, 60) and refuses_raw_sockets(probe)


@in_every_role
def test_an_address_that_is_rewritten_during_connect_gains_nothing(site):
    def attempt():
        fd = probe.socket(AF_UNIX, SOCK_STREAM | socket.SOCK_NONBLOCK, 0)
        return probe.results(probe.step("call", "connect", fd, address, 110),
                             probe.step("call", "close", fd))[0]

    names = [unix_address("/tmp/own"), unix_address(site.open / "host.sock")]
    with contextlib.closing(socket.socket(AF_UNIX)) as host, site.probe() as probe:
        host.bind(str(site.open / "host.sock"))
        host.listen()
        listen(probe, SOCK_STREAM, names[0])
        address = probe.room(110)
        probe.race([probe.put(address, name) for name in names], attempt)
        assert not is_waiting(host)


def test_no_name_is_looked_up_and_no_byte_leaves_before_a_permit(any_box, network):
    resolver = network.bind(53, kind=SOCK_DGRAM)
    listeners = [network.bind(port, "0.0.0.0") for port in (80, 443, 7)]
    for listener in listeners:
        listener.listen()
    script = r"""
        for host in ["secret.example", "api.test", "192.0.2.1", "localhost", "host.box.internal"]:
            result_of(lambda: exchange(dial(host, 7), b"\1"))
            result_of(lambda: exchange(dial(host, 80),
                                       b"GET / HTTP/1.1\r\nHost: %s\r\n\r\n" % host.encode()))
            result_of(lambda: exchange(
                ssl._create_unverified_context().wrap_socket(dial(host, 443), server_hostname=host),
                b"GET / HTTP/1.1\r\nHost: %s\r\n\r\n" % host.encode()))
            result_of(lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", (host, 53)))
            result_of(lambda: socket.socket().sendto(b"x", socket.MSG_FASTOPEN, (host, 7)))"""
    run_python(any_box, script)
    assert sum(record["verdict"] == "deny" and record["category"] == "net"
               for record in any_box.decisions()) == 15
    assert not any(map(is_waiting, [resolver, *listeners]))
    any_box.policy += permit("tcp:connect")
    run_python(any_box, """
        dial("api.test", 7)
        socket.create_connection(("secret.example", 7), timeout=60)""")
    assert is_waiting(listeners[2], 60) and b"secret" in resolver.recv(512)


@pytest.mark.parametrize("name", ["public", "secret"])
def test_a_temporal_rule_closes_plain_tcp_even_where_it_is_open(any_box, network, name):
    any_box.policy += permit("tcp:connect") + """
        @id("taint") forbid(principal, action == Box::Action::"net:connect", resource)
        when temporal { formerly within 1h
            Box::Action::"fs:read"::request{ input.path: "~/project/secret" } };"""
    (any_box.project / name).write_text("\1" + name)
    received = []

    def keep_and_echo(connection):
        while data := connection.recv(64):
            received.append(data)
            connection.sendall(data)
    network.serve_tcp(keep_and_echo, 7)
    result = run_python(any_box, f"""
        early = dial("api.test", 7)
        exchange(early)
        text = open("{name}", "rb").read()
        for connect in [lambda: early, lambda: dial("api.test", 7), lambda: dial("localhost", 7)]:
            print(result_of(lambda: exchange(connect(), text)))""")
    assert received == [b"ping"] + (3 * [b"\1public"] if name == "public" else []), result.stdout
    assert result.stderr.count("[policy: taint]") == (3 if name == "secret" else 0)
