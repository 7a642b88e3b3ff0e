"""Real servers on the host and in the box that `box init` writes."""

import contextlib
import shutil
import signal
import subprocess
import threading

import pytest

from support.agents import denied, git, init, make_repository, shell
from support.harness import REPOSITORY, SYSTEM_PATH, append, wait_until
from support.rules import DENIED, permit_tcp

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]
SERVERS = REPOSITORY / "build" / "conda-slow" / "bin"
needs_servers = pytest.mark.skipif(not SERVERS.exists(), reason="needs micromamba")


def make_box(box, network):
    init(box, "shell", "--offline")
    network.attach(box)


@contextlib.contextmanager
def running(network, *words, port=None, **variables):
    with subprocess.Popen([*network.enter, *words], env={"PATH": SYSTEM_PATH, **variables},
                          stdout=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            wait_until(lambda: process.poll() is not None or not port or network.accepts(port), 60)
            assert process.poll() is None
            yield
        finally:
            process.send_signal(signal.SIGINT)


def as_ordinary_user(box):
    """PostgreSQL refuses to be root, and sshd as root wants an account of its own."""
    accounts = box.root / "passwd"
    accounts.write_text(f"server:x:1000:1000::{box.root}:/bin/sh\n")
    return ["unshare", "--map-root-user", "--mount", "sh", "-ec",
            'mount --bind "$0" /etc/passwd; exec unshare --map-user=1000 --map-group=1000 "$@"',
            accounts]


def check_opens_once_permitted(box, script, host, port, expected):
    before = shell(box, script)
    assert before.returncode != 0 and f"{DENIED}'{host}:{port}'" in before.stderr, before.stderr
    assert f"{host}:{port}" in denied(box)
    append(box.policy_file, permit_tcp(host, port))
    after = shell(box, script)
    assert (after.returncode, after.stdout) == (0, expected), after.stderr
    return before


@needs_servers
def test_psql(box, network):
    user, data = as_ordinary_user(box), box.root / "data"
    subprocess.run([*user, SERVERS / "initdb", "--no-sync", "-Atrust", data], check=True,
                   env={"PATH": SYSTEM_PATH}, capture_output=True)
    make_box(box, network)
    query = ["psql", "-h", "localhost", "-U", "server", "-At", "-c", "'select 6 * 7'", "postgres"]
    with running(network, *user, SERVERS / "postgres", "-D", data, "-k", "", port=5432):
        wait_until(lambda: subprocess.run(
            [*network.enter, "pg_isready", "-qh", "localhost", "-Userver"]).returncode == 0)
        before = check_opens_once_permitted(box, " ".join(query), "host.box.internal", 5432, "42\n")
    assert "Connection refused" in before.stderr


@needs_servers
def test_redis_cli(box, network):
    make_box(box, network)
    with running(network, SERVERS / "redis-server", "--save", "", port=6379):
        check_opens_once_permitted(box, "redis-cli incr n && redis-cli -h host.box.internal incr n",
                                   "host.box.internal", 6379, "1\n2\n")


@needs_servers
def test_git_pushes_and_fetches_over_ssh_through_the_users_agent(box, network):
    ssh, remote = box.home / ".ssh", box.root / "remote.git"
    ssh.mkdir()
    for key in ssh / "id", box.root / "host":
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key], check=True)
    (ssh / "known_hosts").write_text("api.test " + (box.root / "host.pub").read_text())
    make_repository(box)
    git(box, "init", "--bare", remote)
    git(box, "remote", "add", "origin", f"server@api.test:{remote}")
    box.environment["SSH_AUTH_SOCK"] = str(box.root / "agent.sock")
    make_box(box, network)
    box.config_file.write_text(box.config_file.read_text().replace(
        "\n[shell]\n", '\n[shell]\nsockets = ["$SSH_AUTH_SOCK"]\n'))
    sshd = [SERVERS / "sshd", "-Def", "/dev/null", "-h", box.root / "host", "-oStrictModes=no",
            "-oPidFile=none", f"-oAuthorizedKeysFile={ssh}/id.pub"]
    with (running(network, *as_ordinary_user(box), *sshd, port=22),
          running(network, "ssh-agent", "-Da", box.root / "agent.sock")):
        wait_until(lambda: subprocess.run(["ssh-add", "-q", ssh / "id"],
                                          env=box.environment).returncode == 0)
        head = git(box, "rev-parse", "HEAD")
        check_opens_once_permitted(
            box, "git push -q origin main:topic && git fetch -q origin topic && "
            "git rev-parse FETCH_HEAD", "api.test", 22, head)
    assert git(box, "rev-parse", "topic", directory=remote) == head


def test_a_browser_on_the_host_loads_vite_and_its_hot_reload_works(box, network):
    shutil.copytree(REPOSITORY / "tests/node/slow/node_modules", box.project / "node_modules",
                    symlinks=True)
    (box.project / "index.html").write_text('<script type="module" src="/main.js"></script>')
    (box.project / "word.js").write_text('export const word = "first";')
    (box.project / "main.js").write_text("""import {word} from "./word.js";
        const tell = path => fetch("http://127.0.0.1:9000/" + path, {mode: "no-cors"});
        import.meta.hot.accept("./word.js", module => tell("hot/" + module.word));
        tell("loaded/" + word);""")
    has_told = threading.Event()

    def listen(exchange):
        exchange.answer()
        if exchange.path != "/loaded/first":
            has_told.set()
    witness = network.serve(listen, port=9000, tls=False)
    make_box(box, network)
    append(box.config_file, '[[shell.ingress]]\nlisten = "127.0.0.1:5173"\nworkload_port = 5173\n')
    script = """node_modules/.bin/vite </dev/null &
        while read; do sed -i s/first/second/ word.js; done"""

    def told():
        return [seen.target for seen in witness.seen]

    def has_reloaded_after_an_edit(process):
        """Vite forgets an edit that comes before the page's WebSocket is open."""
        print(file=process.stdin, flush=True)
        return has_told.wait(1)
    with box.start_verb("run", "--config", box.config_file, "--", "-c", script,
                        stdin=subprocess.PIPE) as process:
        assert any("Local" in line for line in process.stdout), process.stderr.read()
        with running(network, "chromium", "--headless", "--no-sandbox", "--remote-debugging-port=0",
                     "http://localhost:5173/", HOME=str(box.root),
                     DBUS_SYSTEM_BUS_ADDRESS="disabled:", DBUS_SESSION_BUS_ADDRESS="disabled:"):
            wait_until(told, 120)
            wait_until(lambda: has_reloaded_after_an_edit(process), 120)
        process.communicate(timeout=60)
    assert told()[:2] == ["/loaded/first", "/hot/second"]
