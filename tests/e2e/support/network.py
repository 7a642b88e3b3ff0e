"""A network of the test's own, with nothing but loopback, and servers on it that have host names.

`network.attach(box)` makes a box run there and trust those servers. `network.serve(handler)` starts
one. `workload(box)` starts the box and lets the test speak to its gateway as the agent would.
"""

import contextlib
import http.client
import http.server
import json
import os
import select
import socket
import socketserver
import ssl
import struct
import subprocess
import sys
import textwrap
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support.harness import PATIENCE, program, assert_sanitizers_are_quiet
from support.live_box import children, read_proc

PERMIT_NETWORK = """permit(principal,
    action in [Box::Action::"net:connect", Box::Action::"http:request"], resource);\n"""
SECRET = "made-up-secret-0123456789"
TIMEOUT = 60 * PATIENCE
# In a container no namespace can be made. `./dev vm --container` gives it such a network instead,
# and names the folder whose files it has mounted in /etc.
CONTAINER_ETC = os.environ.get("BOX_TEST_CONTAINER_ETC")
needs_namespaces = pytest.mark.skipif(bool(CONTAINER_ETC), reason="the test makes namespaces")
NAMES = ["api.test", "sub.api.test", "other.test", "mcp.test", "proxy.test", "localhost",
         "bedrock-runtime.us-west-2.amazonaws.com", "s3.eu-west-1.amazonaws.com",
         "my.bucket.s3.eu-west-1.amazonaws.com"]
# The servers' certificate covers NAMES, two.test and behind.test, which only a proxy can find.
HOSTS = f"""127.0.0.1 {" ".join(NAMES)} misnamed.test
127.0.0.2 two.test
127.0.0.3 two.test
::1 dual.test
127.0.0.3 dual.test
"""


class Certificates:
    """A CA, and one certificate of it for all test servers."""

    def __init__(self, folder):
        self.ca, self.chain, self.key = (folder / name for name in ("ca.pem", "leaf.pem", "key"))
        names = ",".join(f"DNS:{name}" for name in [*NAMES, "two.test", "behind.test"])
        self.issue("-subj", "/CN=Test CA", "-keyout", folder / "ca.key", "-out", self.ca)
        self.issue("-subj", "/CN=Test server", "-keyout", self.key, "-out", self.chain,
                   "-CA", self.ca, "-CAkey", folder / "ca.key",
                   "-addext", "basicConstraints=CA:FALSE",
                   "-addext", f"subjectAltName={names},IP:127.0.0.1,IP:::1")
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(self.chain, self.key)

    @staticmethod
    def issue(*arguments):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-noenc", *arguments],
                       check=True, capture_output=True)


class Exchange(http.server.BaseHTTPRequestHandler):
    """One connection to a test server. Each request's parts are its attributes."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self.dispatch

    def dispatch(self):
        self.seen = Seen(self.command, self.requestline.split(" ")[1], self.headers)
        self.server.seen.append(self.seen)
        self.server.handler(self)

    def log_message(self, *arguments):
        pass

    def read_body(self):
        self.seen.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return self.seen.body

    def send_head(self, status=200, headers=()):
        lines = "".join(f"{name}: {value}\r\n" for name, value in dict(headers).items())
        self.wfile.write(f"HTTP/1.1 {status} Fine\r\n{lines}\r\n".encode())

    def answer(self, body=b"hello", status=200, headers=()):
        self.send_head(status, {"Content-Length": len(body), **dict(headers)})
        if self.command != "HEAD":
            self.wfile.write(body)

    def send_chunk(self, content):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(content), content))


class Seen:
    """A request as a test server received it."""

    def __init__(self, method, target, headers):
        self.method, self.target, self.headers, self.body = method, target, headers, None


def say_hello(exchange):
    exchange.read_body()
    exchange.answer()


class Server(socketserver.ThreadingMixIn, socketserver.TCPServer):
    daemon_threads = True

    def __init__(self, listener, handler, context):
        socketserver.BaseServer.__init__(self, None, Exchange)
        self.socket, self.handler, self.context = listener, handler, context
        self.seen, self.connection_count = [], 0
        listener.listen(2048)
        threading.Thread(target=self.accept_all, daemon=True).start()

    def accept_all(self):
        with contextlib.suppress(OSError):
            while True:
                connection, address = self.socket.accept()
                self.connection_count += 1
                self.process_request(connection, address)

    def finish_request(self, connection, address):
        with contextlib.suppress(OSError):
            if self.context:
                connection = self.context.wrap_socket(connection, server_side=True)
            with connection:
                super().finish_request(connection, address)


class PlainServer(Server):
    def finish_request(self, connection, address):
        with contextlib.suppress(OSError):
            self.handler(connection)


def echo(connection):
    while data := connection.recv(65536):
        connection.sendall(data)


class Network:
    def __init__(self, folder, certificates):
        self.certificates = certificates
        self.sockets = []
        etc = self.etc = Path(CONTAINER_ETC or folder / "etc")
        etc.mkdir(exist_ok=True)
        (etc / "hosts").write_text(HOSTS)
        (etc / "host.conf").write_text("multi on\n")
        (etc / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        (etc / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files dns\n")
        self.holder, self.enter = None, ["env", f"--chdir={folder}"]
        if CONTAINER_ETC:
            assert socket.if_nameindex() == [(1, "lo")], "the container has a way out"
        else:
            self.make_namespaces()

    def make_namespaces(self):
        is_root = os.geteuid() == 0
        self.channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self.holder = subprocess.Popen(
                ["unshare", "--net", "--mount",
                 *([] if is_root else ["--map-current-user", "--keep-caps"]),
                 sys.executable, "-IS", Path(__file__).with_name("network_holder.py"), self.etc],
                stdin=theirs)
        # The first socket also shows that the namespaces are ready.
        self.bind(0)
        self.enter = ["nsenter", f"--target={self.holder.pid}", "--net", "--mount",
                      *([] if is_root else ["--user", "--preserve-credentials"]), *self.enter]

    def close(self):
        for bound in self.sockets:
            with contextlib.suppress(OSError), bound:
                bound.shutdown(socket.SHUT_RDWR)
        if self.holder:
            self.channel.close()
            self.holder.wait(TIMEOUT)

    def attach(self, box):
        box.launcher = self.enter
        box.environment["SSL_CERT_FILE"] = str(self.certificates.ca)

    def bind(self, port, address="127.0.0.1", kind=socket.SOCK_STREAM):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        if self.holder:
            self.channel.send(json.dumps([family, kind]).encode())
            made = socket.socket(fileno=socket.recv_fds(self.channel, 1, 1)[1][0])
        else:
            made = socket.socket(family, kind)
        self.sockets.append(made)
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.bind((address, port))
        return made

    def serve(self, handler=say_hello, port=443, tls=True, address="127.0.0.1"):
        """Calls `handler` with an Exchange for each request."""
        return Server(self.bind(port, address), handler, self.certificates.context if tls else None)

    def serve_tcp(self, handler, port, address="127.0.0.1"):
        """Calls `handler` with each connection."""
        return PlainServer(self.bind(port, address), handler, None)

    def stay_silent(self, port, address="127.0.0.1"):
        """Returns a listener whose backlog is full, so that it answers nobody until it accepts."""
        listener = self.bind(port, address)
        listener.listen(0)
        self.bind(0, address).connect((address, port))
        return listener

    def accepts(self, port):
        return self.bind(0).connect_ex(("127.0.0.1", port)) == 0


def splice(left, right):
    """Copies both ways until either side ends."""
    while True:
        for source in select.select([left, right], [], [])[0]:
            if not (data := source.recv(65536)):
                return
            (right if source is left else left).sendall(data)


class Connection:
    """A connection to the gateway, on which a test writes exactly the bytes that it means."""

    def __init__(self, stream, host=None):
        self.stream, self.host = stream, host
        self.input = stream.makefile("rb")

    def close(self):
        self.input.close()
        self.stream.close()

    def send(self, data):
        self.stream.sendall(data.encode("latin-1") if isinstance(data, str) else data)

    def send_head(self, target="/", method="GET", headers=()):
        fields = {**({"Host": self.host} if self.host else {}), **dict(headers)}
        lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        self.send(f"{method} {target} HTTP/1.1\r\n{lines}\r\n")

    def makefile(self, mode):
        """For http.client, which closes what it is given."""
        return Borrowed(self.input)

    def receive_head(self, method="GET"):
        reply = http.client.HTTPResponse(self, method=method)
        reply.begin()
        return reply

    def receive(self, method="GET"):
        reply = self.receive_head(method)
        reply.body = reply.read()
        reply.is_refusal = reply.headers["x-strands-box-egress"] == "refused"
        return reply

    def request(self, target="/", method="GET", headers=(), body=None):
        length = {} if body is None else {"Content-Length": len(body)}
        self.send_head(target, method, {**length, **dict(headers)})
        self.send(body or b"")
        return self.receive(method)

    def is_closed(self):
        return self.input.read() == b""


class Borrowed:
    def __init__(self, file):
        self.file = file

    def __getattr__(self, name):
        return (lambda: None) if name in ("close", "flush") else getattr(self.file, name)


class Workload:
    def __init__(self, box, process, channel):
        self.process, self.channel = process, channel
        self.connections = []
        header = channel.recv(8, socket.MSG_WAITALL)
        assert header, process.stderr.read()
        entries = channel.recv(struct.unpack("II", header)[1], socket.MSG_WAITALL).decode()
        self.environment = dict(entry.split("=", 1) for entry in entries.split("\0")[:-1])
        self.ca = box.box_dir / "trust" / "cert.pem"
        self.context = ssl.create_default_context(cafile=self.ca)
        self.context.verify_flags |= ssl.VERIFY_X509_STRICT

    def socket(self, port=0):
        self.channel.send(port.to_bytes(2, "big"))
        stream = socket.socket(fileno=socket.recv_fds(self.channel, 8, 1)[1][0])
        stream.settimeout(TIMEOUT)
        return stream

    def connect(self):
        stream = self.socket(urlsplit(self.environment["HTTPS_PROXY"]).port)
        self.connections.append(Connection(stream))
        return self.connections[-1]

    def tunnel(self, host="api.test", port=443, tls=True):
        outer = self.connect()
        outer.send_head(f"{host}:{port}", "CONNECT")
        assert outer.input.readline(
        ) == b"HTTP/1.1 200 Connection Established\r\n", outer.input.read()
        assert outer.input.readline() == b"\r\n"
        outer.input.close()
        stream = outer.stream
        if tls:
            stream = self.context.wrap_socket(stream, server_hostname=host.strip("[].").lower())
        self.connections.append(Connection(stream, f"{host}:{port}"))
        return self.connections[-1]

    def gateway_pid(self):
        [pid] = (pid for pid in children(self.process.pid)
                 if read_proc(pid, "cmdline").endswith("box-gateway\0"))
        return pid


def run_python(box, script, **options):
    """Runs `script` as a command that knows of no proxy."""
    start = """if True:
        import errno, os, socket, ssl
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            del os.environ[name]
        def result_of(work):
            try:
                return work()
            except OSError as error:
                return errno.errorcode.get(error.errno, type(error).__name__)
        def dial(host, port):
            connection = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
            connection.connect((host, port))
            return connection
        def exchange(connection, message=b"ping"):
            connection.sendall(message)
            return connection.recv(65536).decode()\n"""
    return box.run('exec python3 -c "$0"', start + textwrap.dedent(script), **options)


@contextlib.contextmanager
def workload(box, succeeds=True):
    """Afterwards the result has `stderr`, and the box's records are complete."""
    box.agent["command"] = [program("lend_sockets")]
    ours, theirs = socket.socketpair()
    with ours, box.start(stdin=theirs) as process:
        theirs.close()
        try:
            inside = Workload(box, process, ours)
            yield inside
            for connection in inside.connections:
                connection.close()
            ours.close()
            inside.stderr = process.communicate(timeout=TIMEOUT)[1]
        except BaseException:
            process.kill()
            print(process.stderr.read())
            raise
    assert_sanitizers_are_quiet(inside.stderr)
    assert (process.returncode == 0) == succeeds, inside.stderr
