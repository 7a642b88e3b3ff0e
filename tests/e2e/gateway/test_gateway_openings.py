"""The two openings that box.toml declares: ports into the box, and Unix sockets of the host."""

import socket
import subprocess
import threading

import pytest

from support.harness import PERMIT_ALL
from support.network import TIMEOUT, run_python
from support.rules import permit

SERVER = """if True:
    import socket, sys
    family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
    server = socket.create_server((sys.argv[1], 3000), family=family)
    print("ready", flush=True)
    with server.accept()[0] as client:
        client.sendall(b"hello ")
        client.sendall(b"%d" % len(client.makefile("rb").read()) + bytes(2000000))"""
GREETED = """if True:
    import errno, os, socket, sys
    for path in sys.argv[1:]:
        with socket.socket(socket.AF_UNIX) as client:
            code = client.connect_ex(os.path.expandvars(path))
            print("closed" if code else client.recv(64).decode())"""

pytestmark = pytest.mark.usefixtures("any_box", "attached")


def ingress(listen="127.0.0.1:8000", port=3000):
    return [{"listen": listen, "workload_port": port}]


def connect(network, port, address="127.0.0.1"):
    client = network.bind(0, address)
    client.settimeout(TIMEOUT)
    client.connect((address, port))
    return client


@pytest.mark.parametrize("table, inner, outer", [
    ("shell", "127.0.0.1", "127.0.0.1"), ("shell", "::1", "::1"),
    ("agent", "0.0.0.0", "127.0.0.1")])
def test_the_host_reaches_a_server_in_the_box(box, network, table, inner, outer):
    listen = f"[{outer}]:8000" if ":" in outer else f"{outer}:8000"
    box.config[table]["ingress"] = ingress(listen) + ingress("127.0.0.1:8001", 3001)
    if table == "agent":
        box.config["experimental-features"] = {"ingress": True}
        del box.config["shell"]
        box.agent.update(command=["/usr/bin/python3", "-c"], filesystem={"read": ["/usr/lib"]})
    words = [SERVER, inner] if table == "agent" else ['exec python3 -c "$0" "$1"', SERVER, inner]
    with box.start(*words) as process:
        assert process.stdout.readline() == "ready\n", process.stderr.read()
        with pytest.raises(ConnectionResetError):
            connect(network, 8001).recv(1)
        with connect(network, 8000, outer) as client:
            assert client.recv(6) == b"hello "
            client.sendall(bytes(1000000))
            client.shutdown(socket.SHUT_WR)
            assert client.makefile("rb").read() == b"1000000" + bytes(2000000)
        stderr = process.communicate(timeout=TIMEOUT)[1]
    assert f"[{table}] ingress: {listen} leads to its port 3000" in stderr
    assert "not on loopback" not in stderr and not network.accepts(8001)


def test_an_ingress_is_never_reached_from_inside(box, network):
    box.config["shell"]["ingress"] = ingress("0.0.0.0:3000")
    box.policy += permit("tcp:connect")
    result = run_python(box, """
        for host in ["127.0.0.1", "host.box.internal", "192.0.2.1"]:
            print(result_of(lambda: dial(host, 3000)))""")
    assert result.stdout == 3 * "ECONNREFUSED\n", result.stderr
    assert "0.0.0.0:3000 is not on loopback" in result.stderr
    assert [(record["resource"], record["rule"]) for record in box.decisions()
            if record["action"] == "tcp:connect"] == [
        ("host.box.internal:3000", "enforcement:egress"), ("192.0.2.1:3000", "enforcement:egress")]


@pytest.mark.parametrize("value, message", [
    (ingress("localhost:80"), "must be an address and a port"),
    (ingress("127.0.0.1:0"), "must be an address and a port"),
    (ingress("8000"), "must be an address and a port"),
    (ingress(port=65536), "`workload_port` must be from 1 to 65535"),
    (ingress(port="80"), "must be"),
    ([{"listen": "127.0.0.1:80"}], "missing key"),
    (ingress()[0], "write [[shell.ingress]]"),
    (ingress() + ingress(port=1), "another ingress has"),
    (ingress("127.0.0.1:8443"), "cannot listen on 127.0.0.1:8443: Address already in use"),
])
def test_a_bad_ingress_stops_the_start(box, network, value, message):
    network.serve(port=8443)
    box.config["shell"]["ingress"] = value
    result = box.run("echo ran")
    assert result.stdout == "" and message in result.stderr, result.stderr


@pytest.fixture
def greeters():
    listeners = []

    def start(path):
        def greet():
            while True:
                try:
                    with listener.accept()[0] as client:
                        client.sendall(path.name.encode())
                except OSError:
                    return
        path.parent.mkdir(exist_ok=True)
        listener = socket.create_server(str(path), family=socket.AF_UNIX)
        listeners.append(listener)
        threading.Thread(target=greet, daemon=True).start()
        return path
    yield start
    for listener in listeners:
        listener.shutdown(socket.SHUT_RDWR)
        listener.close()


@pytest.mark.parametrize("abi", ["2", "99"], ids=["mediated", "newest Landlock"])
@pytest.mark.parametrize("role", ["shell", "listed shell", "tool", "agent"])
def test_only_the_listed_sockets_are_open_and_only_to_their_table(box, greeters, role, abi):
    box.environment["BOX_LANDLOCK_ABI"] = abi
    listed, other = greeters(box.root / "run/listed"), greeters(box.root / "run/other")
    in_project = greeters(box.project / "in-project")
    box.environment["SERVICE"] = str(greeters(box.root / "run/named"))
    sockets = [listed, in_project, "$SERVICE", "$UNSET", "~/missing"]
    paths = [listed, other, in_project, "$SERVICE"]
    if role != "shell":
        box.policy = PERMIT_ALL
        box.config["shell"] = {}
    start = ['exec python3 -c "$0" "$@"', GREETED]
    if role == "tool":
        table = {"command": ["perl"], "inherit_env": []}
        box.config["tool"] = {"perl": table}
        start = ['exec bash -c \'perl -MIO::Socket::UNIX -e "$0" "$@"\' "$0" "$@"', r"""
            for (@ARGV) { s/^\$(\w+)/$ENV{$1}/; $peer = $_ && IO::Socket::UNIX->new($_);
                          print $peer ? <$peer> : "closed", "\n" }"""]
    elif role == "agent":
        table, start = box.agent, [GREETED]
        table.update(command=["/usr/bin/python3", "-c"], filesystem={"read": ["/usr/lib"]})
    else:
        table = box.config["shell"]
    others = box.config["shell"] if role in ("tool", "agent") else box.agent
    others["sockets"] = sockets
    assert box.run(*start, *paths).stdout == 4 * "closed\n"
    table["sockets"] = others.pop("sockets")
    result = box.run(*start, *paths)
    assert result.stdout.split() == ["listed", "closed", "in-project", "named"], result.stderr
    assert f"exposes {listed} (socket" in result.stderr
    assert "the socket $UNSET is not there" in result.stderr


def test_a_socket_that_a_sandbox_could_choose_or_that_is_boxes_own_is_refused(box, greeters):
    box.run("true")
    (box.project / "link").symlink_to(greeters(box.root / "run/real"))
    (box.project / "file").touch()
    for entry, message in [(box.project / "link", "a sandbox can change the link"),
                           (greeters(box.box_dir / "run/own"), "in the box's own directory"),
                           (box.project / "file", "is no socket"),
                           ("relative", "must be an absolute path"),
                           ("$LD_PRELOAD", "must be an absolute path")]:
        box.config["shell"]["sockets"] = [entry]
        result = box.run("echo ran")
        assert result.stdout == "" and message in result.stderr, result.stderr


def test_the_ssh_agent_signs_and_its_keys_stay_outside(box):
    key = box.home / ".ssh/id_ed25519"
    key.parent.mkdir()
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key], check=True)
    public = key.with_suffix(".pub").read_text()
    (key.parent / "known_hosts").write_text(f"api.test {public}")
    (box.project / "signers").write_text(f"me {public}")
    box.environment["SSH_AUTH_SOCK"] = str(box.root / "agent.sock")
    box.config["shell"]["sockets"] = ["$SSH_AUTH_SOCK"]
    with subprocess.Popen(["ssh-agent", "-Da", box.root / "agent.sock"], env={},
                          stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            subprocess.run(["ssh-add", "-q", key], env=box.environment, check=True)
            result = box.shell(f"""git init -q
                git -c user.name=Me -c user.email=me@api.test -c gpg.format=ssh \\
                    -c user.signingkey="key::$(ssh-add -L)" commit -qS -m Signed --allow-empty
                git -c gpg.ssh.allowedSignersFile=signers log --format=%G?
                cat /etc/ssh/ssh_known_hosts {key}""")
        finally:
            agent.kill()
    assert result.stdout == f"G\napi.test {public}", result.stderr
    assert "[shell]: exposes" in result.stderr and "of the ssh agent" in result.stderr
