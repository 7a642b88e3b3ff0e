"""The system's CPython under the mediator."""

import shlex
import subprocess

import pytest

from support.harness import PERMIT_FILES, PERMIT_SHELL
from support.network import PERMIT_NETWORK
from support.rules import forbid


@pytest.fixture
def box(box):
    box.policy = PERMIT_SHELL + PERMIT_FILES
    return box


@pytest.fixture(params=["python", "python3", "bash -c 'python \"$@\"' -",
                        "bash -c 'python3 \"$@\"' -"])
def python(box, request):
    """Runs Python as an alias, or by the same name inside the shell."""
    return lambda *words, **options: box.run(f'{request.param} "$@"', "-", *words, **options)


def test_every_form_of_invocation(box, python):
    source = "import sys; print(sys.implementation.name, sys.argv[1:])"
    (box.project / "tool.py").write_text(source)
    for words in (["-c", source], ["tool.py"], ["-m", "tool"], ["-"]):
        assert python(*words, "a b", input=source).stdout == "cpython ['a b']\n"


def test_a_virtual_environment_works_inside_and_outside(box, python):
    assert python("-m", "venv", "--without-pip", "v").returncode == 0
    words = [str(box.project / "v/bin/python"), "-c", "import sys; print(sys.executable)"]
    inside = box.shell(shlex.join(words))
    assert "denied" not in inside.stderr
    assert inside.stdout == subprocess.check_output(words, text=True) == f"{words[0]}\n"


def test_uncaught_exception_is_status_1(python):
    result = python("-c", "raise ValueError('no')")
    assert result.returncode == 1 and "ValueError: no" in result.stderr


def test_denied_file_raises_permission_error_with_the_decision_on_stderr(box, python):
    (box.project / ".env").write_text("content")
    source = "try: print(open('.env').read())\nexcept PermissionError: print('refused')"
    assert python("-c", source).stdout == "content\n"
    box.policy += forbid("fs:read", 'context.input.path like "*/.env"')
    result = python("-c", source)
    assert result.stdout == "refused\n"
    assert ("strands-shell: python3: policy denied this operation on '~/project/.env' "
            "[policy: no]") in result.stderr


def test_start_up_needs_no_permit_and_prints_nothing(box):
    box.policy = ""
    result = box.run("python3 -c 'print(1)' 2>&1")
    assert (result.returncode, result.stdout) == (0, "1\n")


def test_asyncio_multiprocessing_and_native_modules(box):
    (box.project / "work.py").write_text("""
import asyncio, multiprocessing, sqlite3, ssl, zlib

async def main():
    async def greet(reader, writer):
        writer.write(b"served")
        writer.close()
    server = await asyncio.start_server(greet, "127.0.0.1", 0)
    reader, _ = await asyncio.open_connection(*server.sockets[0].getsockname())
    child = await asyncio.create_subprocess_exec("echo", "child", stdout=-1)
    print(await reader.read(), (await child.communicate())[0])

if __name__ == "__main__":
    asyncio.run(main())
    for method in ("fork", "spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(pool.map(abs, [-1, -2]))
    with multiprocessing.Manager() as manager:
        print(manager.list([3]))
    with sqlite3.connect("data.db") as database:
        database.executescript("pragma journal_mode=wal; create table t as select 4")
        print(database.execute("select * from t").fetchall())
""")
    result = box.run("python3 work.py")
    assert result.stdout == "b'served' b'child\\n'\n" + "[1, 2]\n" * 3 + "[3]\n[(4,)]\n", (
        result.stderr)


@pytest.mark.parametrize("call, error", [
    ("fetch('ftp://files.test/')", "OSError: access denied: files.test"),
    ("fetch('http://localhost:1/')", "OSError: access denied: localhost"),
    ("fetch('http://127.0.0.1:1/')", "OSError: access denied: 127.0.0.1"),
    ("fetch('http://[::1]:1/')", "OSError: access denied: ::1"),
    ("fetch(1)", "TypeError"), ("fetch('http://a.test/', headers={'a': 1})", "TypeError")])
def test_fetch_refuses_before_sending(box, call, error):
    result = box.run('python3 -c "$0"', call)
    assert error in result.stderr and result.returncode == 1
    assert [each for each in box.decisions() if each["action"] == "net:connect"] == []


@pytest.mark.parametrize("scheme, port", [("http", 80), ("https", 443)])
def test_fetch_returns_a_refusal_as_a_403(box, scheme, port):
    result = box.run('python3 -c "$0"',
                     f"r = fetch('{scheme}://api.test/x'); print(r['status'], r['body'])")
    assert result.stdout.startswith(f"403 policy denied this operation on 'api.test:{port}'")


@pytest.mark.parametrize("scheme, port", [("http", 80), ("https", 443)])
def test_fetch_goes_through_the_gateway(box, network, scheme, port):
    def reply(exchange):
        exchange.read_body()
        exchange.wfile.write("HTTP/1.1 302 Found\r\nLocation: /\r\nX-A: 1\r\nX-A: 2\r\n"
                             "Set-Cookie: a\r\nSet-Cookie: b\r\n"
                             "Content-Length: 2\r\n\r\né".encode())
    network.attach(box)
    server = network.serve(reply, port, tls=scheme == "https")
    box.policy += PERMIT_NETWORK
    result = box.run('python3 -c "$0"', (
        f"r = fetch('{scheme}://api.test/x?q=1', 'POST', {{'X-B': 'c'}}, 'sent'); h = r['headers'];"
        "print(ascii([r['status'], h['x-a'], h['set-cookie'], r['body']]))"))
    assert result.stdout == ascii([302, "1, 2", "a\nb", "é"]) + "\n", result.stderr
    [seen] = server.seen
    assert (seen.method, seen.target, seen.headers["X-B"], seen.body) == (
        "POST", "/x?q=1", "c", b"sent")
