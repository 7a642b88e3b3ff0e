"""What one sandbox hands to another, or inherits from the system, gives it nothing more."""

import os
import socket
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

from support.harness import PERMIT_ALL
from support.rules import FORBID_ENV

SECRET = "KEY=made-up-value"


@pytest.fixture
def box(box):
    box.policy = PERMIT_ALL + FORBID_ENV
    return box


def directory_in(parent):
    if not os.access(parent, os.W_OK):
        pytest.skip(f"cannot write {parent}")
    with tempfile.TemporaryDirectory(prefix="box-", dir=parent) as path:
        yield Path(path)


@pytest.fixture
def in_tmp():
    yield from directory_in("/tmp")


@pytest.fixture
def in_usr():
    yield from directory_in("/usr/src")


def add_perl(box, **lists):
    box.config["tool"] = {"perl": {"command": ["perl"], "filesystem": lists}}


def run_python_agent(box, source):
    box.agent["command"] = [sys.executable, "-Sc"]
    box.agent.setdefault("filesystem", {}).setdefault("read", []).append(Path(os.__file__).parent)
    return box.run(textwrap.dedent(source))


def test_a_program_that_has_run_is_still_read_from_a_read_only_mount(box):
    script = box.project / "script"
    script.write_text("#!/bin/sh\necho ran\n")
    script.chmod(0o755)
    box.environment["BOX_LANDLOCK_ABI"] = "2"
    add_perl(box)
    result = box.shell("""./script
        python3 -c 'import os; print(os.fstatvfs(0).f_flag & os.ST_RDONLY)' < script
        perl -e 'print scalar <STDIN>; chmod 0777, STDIN; truncate "/dev/stdin", 0' < script""")
    assert result.stdout == "ran\n1\n#!/bin/sh\n", result.stderr
    assert (script.stat().st_mode & 0o777, script.read_text()) == (0o755, "#!/bin/sh\necho ran\n")


def test_the_shells_directory_opens_nothing_for_the_agent(box, in_tmp):
    for name in ".env", "open":
        (in_tmp / name).write_text(SECRET if name == ".env" else "public")
    box.agent["workspace"] = in_tmp
    result = run_python_agent(box, """
        import os, socket, subprocess
        ours, theirs = socket.socketpair()
        subprocess.run(["python3", "-c", '''if True:
            import os, socket
            fds = [os.open(name, os.O_RDONLY) for name in (".", "open")]
            socket.send_fds(socket.socket(fileno=0), [b"x"], fds)'''], stdin=theirs, check=True)
        directory, permitted = socket.recv_fds(ours, 1, 2)[1]
        print(os.read(permitted, 99).decode())
        print(os.read(os.open(".env", os.O_RDONLY, dir_fd=directory), 99).decode())""")
    assert result.stdout == "public\n" and result.returncode == 1, result.stderr


def readable_by_perl(box, *paths):
    names = " ".join(map(str, paths))
    result = box.shell(f"perl -e 'print open(F, $_) ? 1 : 0 for @ARGV' {names}")
    assert result.returncode == 0, result.stderr
    return [digit == "1" for digit in result.stdout]


@pytest.mark.parametrize("tree", ["workspace", "home", "agent's home"])
def test_a_tool_reads_only_its_grants_in_a_tree_beneath_usr(box, in_usr, tree):
    (in_usr / "granted").mkdir()
    files = [in_usr / "granted" / "file", in_usr / "other"]
    for file in files:
        file.write_text("text")
    if tree == "workspace":
        box.agent["workspace"] = in_usr
    elif tree == "home":
        box.environment["HOME"] = str(in_usr)
    else:
        box.agent["env"] = {"HOME": in_usr}
    add_perl(box, read=[in_usr / "granted"])
    assert readable_by_perl(box, *files, "/usr/bin/env") == [True, False, True]
    add_perl(box)
    assert readable_by_perl(box, *files) == [False, False]


def test_boxs_own_files_stay_closed_beneath_usr(box, in_usr):
    box.config_file, box.policy_file = in_usr / "box.toml", in_usr / "policy.dw"
    box.config["box_dir"] = in_usr / "state"
    (in_usr / "keys").write_text("[p]\naws_access_key_id = A\naws_secret_access_key = made-up\n")
    (in_usr / "open").write_text("public\n")
    box.environment["AWS_SHARED_CREDENTIALS_FILE"] = str(in_usr / "keys")
    box.config["egress"] = {"aws": {"destinations": ["sts.us-east-1.amazonaws.com"],
                                    "secret": {"ref": "aws://p"}}}
    add_perl(box)
    files = [in_usr / name
             for name in ("open", "box.toml", "policy.dw", "keys", "state/private/policy.dw")]
    assert readable_by_perl(box, *files) == [True, False, False, False, False]
    assert box.shell("cat " + " ".join(map(str, files))).stdout == "public\n"


def test_a_built_program_cannot_ask_for_a_library_outside_its_grants(box):
    library = box.root / "private" / "library.so"
    library.parent.mkdir()
    subprocess.run(["cc", "-shared", "-xc", "-o", library, "-"], check=True,
                   input=b"int answer(void) { return 42; }")
    subprocess.run(["cc", "-xc", "-o", box.project / "built", "-", "-xnone", library], check=True,
                   input=b"int answer(void); int main(void) { return answer(); }")
    box.agent["filesystem"] = {"exec": [box.project]}
    assert box.shell("./built").returncode == 127
    box.agent["filesystem"]["read_file"] = [library]
    assert box.shell("./built").returncode == 42


@pytest.mark.parametrize("family, kind, is_taken", [
    (socket.AF_UNIX, socket.SOCK_STREAM, True), (socket.AF_UNIX, socket.SOCK_DGRAM, False),
    (socket.AF_INET, socket.SOCK_STREAM, False), (socket.AF_INET, socket.SOCK_DGRAM, False)])
def test_a_socket_that_can_choose_its_peer_is_no_standard_stream(box, family, kind, is_taken):
    with socket.socket(family, kind) as unconnected:
        refused = box.run("echo ran", stdin=unconnected)
    assert refused.returncode == 1 and "a standard stream is a socket" in refused.stderr
    if is_taken:
        ours, theirs = socket.socketpair(family, kind)
        with ours, theirs:
            assert box.run("echo ran", stdin=theirs).stdout == "ran\n"
