"""File policy for a program's own system calls, and lists that only the mediator can keep."""

import errno
import os
import pty
import shutil
import socket
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

from support.harness import IS_TRACED, PERMIT_ALL, Box, program, wait_until
from support.rules import FORBID_ENV

SECRET = "KEY=made-up-value"
DENIAL = "policy denied this operation on '~/project/.env' [policy: env]."


def use_raw_files(box, role, **lists):
    """Returns a function that runs raw_files as the agent or as a tool."""
    (box.project / ".env").write_text(SECRET + "\n")
    (box.project / "open").write_text("public\n")
    command = shutil.copy(program("raw_files"), box.root)
    box.policy = PERMIT_ALL + FORBID_ENV
    filesystem = {"read": [box.project], **lists}
    if role == "agent":
        box.agent.update(command=[command], filesystem=filesystem)
        return lambda words, **options: box.run(*words.split(), **options)
    box.config["tool"] = {"raw": {"command": [command], "filesystem": filesystem}}
    return lambda words, **options: box.shell(f"{command} {words}", **options)


def turn_on_native_policy(box):
    box.config["experimental-features"] = {"native-filesystem-policy": True}


@pytest.mark.parametrize("role", ["agent", "tool"])
def test_raw_system_calls_are_decided(box_anywhere, role):
    box = box_anywhere
    raw_files = use_raw_files(box, role, write=[box.project])
    assert raw_files("read .env").stdout == SECRET + "\n"

    turn_on_native_policy(box)
    result = raw_files("read .env")
    assert result.stdout == "EACCES\n"
    assert result.stderr.count(f"strands-box: raw_files: {DENIAL}") == 1
    for race in "flip open .env", "flip /dev/null .env":
        seen = raw_files(race).stdout.splitlines()
        assert SECRET not in seen and "EACCES" in seen and {"public", ""} & set(seen)


@pytest.mark.parametrize("role", ["agent", "tool"])
def test_permitted_reads_are_in_the_history(box, role):
    raw_files = use_raw_files(box, role)
    turn_on_native_policy(box)
    (box.project / "other").write_text("other\n")
    box.policy += """forbid(principal, action == Box::Action::"fs:read", resource)
        when { context.input.path == "~/project/other" }
        when temporal { formerly within 1h Box::Action::"fs:read"::response {
            input.path: "~/project/open" } };"""
    outputs = [raw_files(f"read {name}").stdout for name in ("other", "open", "other")]
    assert outputs == ["other\n", "public\n", "EACCES\n"]
    assert "~/project/open" in [decision.get("file.path") for decision in box.decisions()]


def test_a_full_screen_program_is_told_when_it_ends(box):
    (box.project / ".env").write_text(SECRET)
    box.agent["filesystem"] = {"read": [box.project], "exec": ["/usr/bin/stty"]}
    box.policy = PERMIT_ALL + FORBID_ENV
    turn_on_native_policy(box)
    master, terminal = pty.openpty()
    with open(master, "rb", buffering=0) as screen:
        box.run("/usr/bin/stty raw <&2; read -r line < .env; echo last >&2", stderr=terminal)
        os.close(terminal)
        shown = b""
        while DENIAL.encode() not in shown:
            shown += screen.read(4096)
    assert shown.index(b"last") < shown.index(DENIAL.encode())


def python_tool(box, **lists):
    box.config["tool"] = {"python": {"command": ["/usr/bin/python3"], "filesystem": lists}}
    box.policy = PERMIT_ALL
    return lambda source: box.shell(f"/usr/bin/python3 - <<'END'\n{textwrap.dedent(source)}\nEND")


TRY_EVERYTHING = """
    import os
    def succeeds(call):
        try:
            call()
            return True
        except OSError:
            return False
    for name in NAMES:
        file = name + "/file"
        calls = {"stat": lambda: os.stat(file), "list": lambda: os.listdir(name),
                 "read": lambda: open(file), "write": lambda: open(file, "a"),
                 "chmod": lambda: os.chmod(file, 0o644), "make": lambda: os.mkdir(name + "/d"),
                 "link": lambda: os.link(file, "both/" + name.replace("/", "-")),
                 "move": lambda: os.rename(file, name + "/moved"),
                 "take": lambda: os.rename(name + "/moved", "both/taken"),
                 "uproot": lambda: os.rename(name, name + "2")}
        print(name + ":", *(label for label, call in calls.items() if succeeds(call)))
"""


@pytest.fixture(params=["/var/tmp", "/tmp", "/usr/src"])
def box_in_system_tree(request):
    if not os.access(request.param, os.W_OK):
        pytest.skip(f"cannot write {request.param}")
    with tempfile.TemporaryDirectory(prefix="box-", dir=request.param) as root:
        yield Box(Path(root))


@pytest.mark.parametrize("role", ["agent", "tool"])
@pytest.mark.parametrize("is_native", [False, True])
def test_the_lists_mean_the_same_everywhere_and_no_permit_widens_them(box_in_system_tree, role,
                                                                      is_native):
    box = box_in_system_tree
    expected = {"read": "stat list read", "write": "stat write chmod make move",
                "both": "stat list read write chmod make link move take", "both/denied": "",
                "read/out": "stat list read write chmod make move"}
    lists = {"read": ["read", "both"], "write": ["write", "both", "read/out"],
             "deny": ["both/denied"]}
    if role == "agent":
        expected.update(list="stat list", metadata="stat")
        lists.update(list=["list"], metadata=["metadata"])
    for name in expected:
        (box.project / name).mkdir()
        (box.project / name / "file").write_text("text")
    lists = {key: [box.project / name for name in names] for key, names in lists.items()}
    if is_native:
        turn_on_native_policy(box)
    if is_native or IS_TRACED:
        # The kernel alone moves nothing between two grants, even of equal access.
        expected["read/out"] = expected["both"]
    source = textwrap.dedent(TRY_EVERYTHING).replace("NAMES", repr(list(expected)))
    if role == "agent":
        lists["read"].append(Path(os.__file__).parent)
        box.agent.update(command=[sys.executable, "-Sc"], filesystem=lists)
        box.policy = PERMIT_ALL
        result = box.run(source)
    else:
        result = python_tool(box, **lists)(source)
    assert result.stdout.splitlines() == [
        f"{name}: {verbs}".strip() for name, verbs in expected.items()], result.stderr


def save_by_rename(path, text):
    path.with_name("draft").write_text(text)
    path.with_name("draft").rename(path)


def test_a_denied_file_stays_closed_after_an_editor_saves_it(box_anywhere):
    box = box_anywhere
    (box.project / "app").mkdir()
    denied, permitted = box.project / "app" / ".env", box.project / "app" / "open"
    denied.write_text("old\n")
    permitted.write_text("old\n")
    raw_files = shutil.copy(program("raw_files"), box.root)
    box.agent["filesystem"] = {"read": [box.project], "write": [box.project], "deny": [denied],
                               "exec": [raw_files, "/usr/bin/mv", "/usr/bin/ln"]}
    script = f"""echo > started; read -r go; PATH=/usr/bin; cd app
        ln .env hard; ln -s .env soft; mv .env moved; echo x > .env; cd ..; mv app lib
        for name in app/.env app/hard app/soft app/moved lib/.env app/open; do
            read -r line < $name && echo $line
        done
        {raw_files} flip app/open app/.env"""
    reader, writer = os.pipe()
    with box.start(script, stdin=reader) as process:
        os.close(reader)
        try:
            wait_until((box.project / "started").exists)
            save_by_rename(denied, SECRET + "\n")
            save_by_rename(permitted, "new\n")
        finally:
            os.close(writer)
        stdout, stderr = process.communicate(timeout=60)
    assert stdout.startswith("new\n") and "EACCES" in stdout and SECRET not in stdout, stderr
    assert denied.read_text() == SECRET + "\n"


def test_the_shell_cannot_uncover_a_denied_path_for_later(box):
    for name in "app", "other":
        (box.project / name).mkdir()
        (box.project / name / ".env").write_text(SECRET)
    box.agent["filesystem"] = {"read": [box.project], "deny": [box.project / "app" / ".env"]}
    box.policy = PERMIT_ALL
    result = box.shell("mv app lib; mv app/.env app/plain; mv other moved; echo * app/.e*")
    assert result.stdout == "app moved app/.env\n"
    assert "app: holds a path that a `deny` list names" in result.stderr


@pytest.mark.parametrize("is_native", [False, True])
def test_a_granted_tree_s_sockets_stay_closed_and_the_sandbox_s_own_work(box_anywhere, is_native):
    box = box_anywhere
    python = python_tool(box, read=[box.project], write=[box.project])
    if is_native:
        turn_on_native_policy(box)
    with socket.socket(socket.AF_UNIX) as outside:
        outside.bind(str(box.project / "outside"))
        outside.listen()
        result = python("""
            import errno, os, socket
            os.symlink(os.path.abspath("outside"), "/tmp/link")
            own = socket.create_server("/tmp/own", family=socket.AF_UNIX)
            tcp = socket.create_server(("127.0.0.1", 0))
            for family, address in ((socket.AF_UNIX, "outside"), (socket.AF_UNIX, "/tmp/link"),
                                    (socket.AF_UNIX, own.getsockname()),
                                    (socket.AF_INET, tcp.getsockname())):
                print(errno.errorcode.get(socket.socket(family).connect_ex(address), "connected"))
            """)
    assert result.stdout.split() == ["EACCES", "EACCES", "connected", "connected"], result.stderr


def test_terminals_work_where_every_open_is_performed(box):
    python = python_tool(box, read=[box.project])
    turn_on_native_policy(box)
    result = python("""
        import errno, os, pty
        try:
            open("/dev/tty")
        except OSError as error:
            print(errno.errorcode[error.errno], flush=True)
        child, master = pty.fork()
        if child == 0:
            os.write(os.open("/dev/tty", os.O_WRONLY), b"own terminal")
            os._exit(0)
        print(os.read(master, 99).decode())
        print(open("/proc/self/stat").read().split()[0] == str(os.getpid()))""")
    assert result.stdout == "ENXIO\nown terminal\nTrue\n", result.stderr


def test_native_egress_reaches_no_abstract_socket_of_the_host(box_anywhere):
    box = box_anywhere
    python = python_tool(box, read=[box.project])
    box.config["tool"]["python"]["network"] = {"contain_egress": False}
    name = f"\0{box.root}"
    with socket.create_server(name, family=socket.AF_UNIX), \
            socket.create_server(("127.0.0.1", 0)) as tcp:
        result = python(f"""
            import socket
            print(socket.socket(socket.AF_UNIX).connect_ex({name!r}),
                  socket.socket().connect_ex({tcp.getsockname()!r}))""")
    assert result.stdout == f"{errno.EPERM} 0\n", result.stderr


def test_the_sandbox_s_first_process_stays_closed_where_every_open_is_performed(box):
    python = python_tool(box, read=[box.project])
    turn_on_native_policy(box)
    result = python("""
        import os
        for process in "1", "1/task/1", str(os.getpid()):
            for name in "environ", "maps", "mem", "exe", "fd", "root/etc/passwd":
                try:
                    os.close(os.open(f"/proc/{process}/{name}", os.O_RDONLY))
                    print(end="+")
                except PermissionError:
                    print(end="-")""")
    assert result.stdout == "-" * 12 + ("++-+++" if IS_TRACED else "++++++"), result.stderr
