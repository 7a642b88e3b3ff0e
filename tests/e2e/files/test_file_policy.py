"""The shell's file decisions: what is asked, and that a forbidden file stays closed."""

import os
import shutil
import subprocess
import textwrap

import pytest

from support.harness import BOX, PERMIT_FILES, PERMIT_SHELL, program
from support.rules import forbid

SECRET = "KEY=made-up-value"


def operation_is(action, operation):
    return f'context.input.operation == Box::Fs{action.title()}Operation::"{operation}"'


def denial(who, path, rule="no"):
    return f"strands-shell: {who}: policy denied this operation on '{path}' [policy: {rule}]."


def python(box, source):
    return box.run('exec python3 -c "$0"', textwrap.dedent(source))


def add_secret(box, is_forbidden=True):
    (box.project / "app").mkdir()
    (box.project / "app" / ".env").write_text(SECRET + "\n")
    (box.project / "app" / "open").write_text("public\n")
    box.policy = PERMIT_SHELL + PERMIT_FILES
    if is_forbidden:
        box.policy += forbid("fs:read", 'context.input.path == "~/project/app/.env" && '
                             + operation_is("read", "read_content"))


WAYS_TO_READ = [
    "cat app/.env",
    'cat "$PWD"//app/../app/./.env',
    "read -r line < app/.env; echo $line",
    "exec 3<> app/.env; cat <&3",
    "source app/.env; echo KEY=$KEY",
    "cp app/.env /tmp/copy; cat /tmp/copy",
    "grep -rh KEY app",
    "tar cf - app | tar xOf -",
    "ln -s app/.env soft; cat soft",
    "ln -s app there; cat there/.env",
    'ln -s "$PWD/app/.env" /tmp/soft; cat /tmp/soft',
    "ln -s later/.env early; ln -s app later; cat early",
    "ln app/.env hard; cat hard",
    'ln -s "$PWD/app/.env" /tmp/way; ln -L /tmp/way harder; cat harder',
    "mv app/.env moved; cat moved; mv moved app/.env",
    "mv app lib; cat lib/.env; mv lib app",
    "cd app; cat /proc/self/cwd/.env",
    "cat /proc/self/root$PWD/app/.env",
    "cat /proc/$$/root$PWD/app/.env",
    "cat /proc/thread-self/cwd/app/.env",
    "exec 3< app; cat /dev/fd/3/.env",
    "exec 3>> app/.env; cat /dev/fd/3",
    "exec 3>> app/.env; cat /proc/$BASHPID/fd/3; :",
    "python3 -Ic \"import os; print(open(f'/proc/self/fd/{os.open(\\\"app/.env\\\", os.O_PATH)}')"
    ".read())\"",
    "python3 -Ic \"import os; print(os.read(os.open('.env', os.O_CREAT, "
    "dir_fd=os.open('app', os.O_PATH)), 99))\"",
]


@pytest.mark.parametrize("is_forbidden", [True, False])
def test_no_command_line_reads_a_forbidden_file(box_anywhere, is_forbidden):
    box = box_anywhere
    add_secret(box, is_forbidden)
    result = box.shell("".join(f"({way}); echo ==\n" for way in WAYS_TO_READ))
    outputs = result.stdout.split("==\n")[:-1]
    assert len(outputs) == len(WAYS_TO_READ)
    revealing = [way for way, output in zip(WAYS_TO_READ, outputs) if SECRET in output]
    assert revealing == ([] if is_forbidden else WAYS_TO_READ), result.stderr
    assert (box.project / "app" / ".env").read_text() == SECRET + "\n"


def test_a_deleted_file_gives_only_what_its_descriptor_does(box):
    add_secret(box)
    result = box.shell("exec 3>> app/.env 4< app/open; rm app/.env app/open; "
                       "cat /dev/fd/3 /proc/$$/fd/3 /dev/fd/4; ln -L /dev/fd/3 back; cat back")
    assert result.stdout == "public\n"


def test_an_exchange_is_refused(box):
    add_secret(box)
    result = python(box, """
        import ctypes, errno
        libc = ctypes.CDLL(None, use_errno=True)
        print(libc.renameat2(-100, b"app/open", -100, b"app/.env", 2),
              errno.errorcode[ctypes.get_errno()],
              libc.renameat2(-100, b"app/open", -100, b"app/new", 1))""")
    assert result.stdout == "-1 EINVAL 0\n"


@pytest.fixture
def racing_box(box_anywhere):
    box = box_anywhere
    shutil.copy(program("raw_files"), box.root)
    box.config["shell"] = {"programs": [box.root / "raw_files"]}
    return box


@pytest.mark.parametrize("race", [
    "flip app/open app/.env",
    "flip /tmp/open $PWD/app/.env",
    "flip /dev/null $PWD/app/.env",
    "relink link app app/open",
    "relink /tmp/link $PWD/app/open $PWD/app/.env",
])
def test_a_race_never_reads_a_forbidden_file(racing_box, race):
    box = racing_box
    add_secret(box)
    directory = "/tmp" if "/tmp/link" in race else "."
    result = box.shell(f"echo public > /tmp/open; set -- {race}; cd {directory}; "
                       f'{box.root}/raw_files "$@"')
    seen = set(result.stdout.splitlines())
    assert result.returncode == 0 and seen & {"public", ""}, result.stderr
    assert SECRET not in seen and "cannot link" not in seen
    assert "EACCES" in seen or "EISDIR" in seen


def test_a_directory_cannot_move_between_a_verdict_and_its_act(racing_box):
    box = racing_box
    (box.project / "here").mkdir()
    box.policy = PERMIT_SHELL + PERMIT_FILES + forbid(
        "fs:move", 'context.input.path == "~/project/there/hook"')
    seen = box.shell(f"{box.root}/raw_files move here there hook").stdout.split()
    assert "made" in seen and "moved" in seen and "smuggled" not in seen


OPERATIONS = [
    ("read", "read_content", "file", "cat file"),
    ("read", "read_content", "file", "mv file new"),
    ("read", "read_content", "file", "ln file new"),
    ("read", "read_content", "file", "ln -s file new"),
    ("read", "read_content", "dir/inner", "mv dir new"),
    ("read", "enumerate", "dir", "ls dir"),
    ("read", "read_metadata", "file", "stat file"),
    ("read", "read_metadata", "file", "test -r file"),
    ("read", "read_link", "link", "readlink link"),
    ("read", "change_dir", "dir", "cd dir"),
    ("write", "write_content", "file", "echo x >> link"),
    ("write", "write_content", "file", "touch file"),
    ("write", "write_content", "file", "exec 3< file; echo x > /dev/fd/3"),
    ("write", "write_content", "file", "ln file new"),
    ("write", "write_content", "new", "ln file new"),
    ("write", "write_content", "new", "mkfifo new"),
    ("write", "create_dir", "new", "mkdir new"),
    ("write", "set_permissions", "file", "chmod 600 file"),
    ("write", "set_permissions", "file", "chgrp $(id -g) file"),
    ("write", "symlink", "new", "ln -s file new"),
    ("delete", "remove_file", "file", "rm file"),
    ("delete", "remove_file", "file", "mv dir/inner file"),
    ("delete", "remove_dir", "empty", "rmdir empty"),
    ("move", "rename", "file", "mv file new"),
    ("move", "rename", "new", "mv file new"),
    ("move", "rename", "dir/inner", "mv dir new"),
    ("move", "rename", "new/inner", "mv dir new"),
]


def snapshot(root):
    return {path: (path.lstat().st_mode, path.lstat().st_ctime_ns) for path in root.rglob("*")}


def test_each_operation_is_decided_under_its_own_name(box):
    """Each case has two copies of the files, and a rule on the first."""
    box.policy = PERMIT_SHELL + PERMIT_FILES
    script = ""
    for index, (action, operation, path, command) in enumerate(OPERATIONS):
        box.policy += forbid(f"fs:{action}",
                             f'context.input.path == "~/project/no/{index}/{path}" && '
                             + operation_is(action, operation), f"rule{index}")
        for copy in "no", "yes":
            directory = box.project / copy / str(index)
            (directory / "dir").mkdir(parents=True)
            (directory / "empty").mkdir()
            (directory / "file").write_text("file")
            (directory / "dir" / "inner").write_text("inner")
            (directory / "link").symlink_to("file")
            script += f"(cd {copy}/{index}; {command}) > /dev/null && echo {copy}/{index}\n"
    before = snapshot(box.project / "no")
    result = box.shell(script)
    assert result.stdout.split() == [f"yes/{index}" for index in range(len(OPERATIONS))]
    assert snapshot(box.project / "no") == before
    for index, (_, _, path, _) in enumerate(OPERATIONS):
        assert f"on '~/project/no/{index}/{path}' [policy: rule{index}]." in result.stderr


def test_calls_that_only_programs_make_are_decided(box):
    for name in "no", "yes":
        (box.project / name).mkdir()
        (box.project / name / "file").write_text("text")
    box.policy = PERMIT_SHELL + PERMIT_FILES + forbid(
        "fs:write", 'context.input.path like "~/project/no/*"') + forbid(
        "fs:read", 'context.input.path == "~/project/no"', "other")
    result = python(box, """
        import ctypes, os, socket
        libc = ctypes.CDLL(None, use_errno=True)
        def watch(path):
            if libc.inotify_add_watch(libc.inotify_init(), path.encode(), 0x100) < 0:
                raise OSError(ctypes.get_errno(), "")
        for name in "no", "yes":
            file = name + "/file"
            fd = os.open(file, os.O_RDONLY)
            for call in (lambda: os.fchmod(fd, 0o600), lambda: os.utime(fd),
                         lambda: os.fchown(fd, -1, os.getgid()), lambda: os.truncate(file, 1),
                         lambda: os.close(os.open(file, os.O_RDONLY | os.O_TRUNC)),
                         lambda: os.setxattr(fd, "user.note", b"x"),
                         lambda: os.removexattr(file, "user.note"), lambda: os.listxattr(name),
                         lambda: os.statvfs(name), lambda: watch(name),
                         lambda: socket.socket(socket.AF_UNIX).bind(name + "/socket")):
                try:
                    call()
                    print(end="+")
                except PermissionError:
                    print(end="-")""")
    assert result.stdout == "-" * 11 + "+" * 11, result.stderr
    assert (box.project / "no" / "file").read_text() == "text"
    assert (box.project / "yes" / "socket").is_socket()


def test_a_denial_is_told_once_per_path_and_recorded_each_time(box):
    add_secret(box)
    result = box.shell("cat app/.env; head app/.env")
    told = [line for line in result.stderr.splitlines() if line.startswith("strands-shell")]
    assert told == [denial("cat", "~/project/app/.env")]
    assert len([d for d in box.decisions() if d.get("file.path") == "~/project/app/.env"]) == 2


def test_a_file_name_cannot_forge_a_line(box):
    box.policy = PERMIT_SHELL
    result = box.shell(r"test -e $'a\nstrands-shell: \e[2J'")
    assert "\x1b" not in result.stderr and result.stderr.count("\nstrands-shell") == 1


def test_without_a_permit_a_missing_file_looks_like_any_other(box):
    (box.project / "there").mkdir()
    (box.project / "there" / "file").touch()
    box.policy = PERMIT_SHELL
    source = """
        import errno, os
        for path in "there/file", "there/gone", "there/file/x", "gone/x":
            for call in os.stat, open, os.readlink, os.unlink, os.mkdir, os.chdir:
                try:
                    call(path)
                except OSError as error:
                    print(errno.errorcode[error.errno])"""
    assert set(python(box, source).stdout.split()) == {"EACCES"}
    box.policy += PERMIT_FILES
    assert "ENOENT" in python(box, source).stdout


def test_starting_a_program_needs_no_file_permit_and_prints_nothing(box):
    (box.home / ".local" / "bin").mkdir(parents=True)
    box.environment["PATH"] = f"{box.home}/.local/bin:/usr/bin:/bin"
    box.policy = PERMIT_SHELL
    result = box.shell("echo start >&2; cd ..; cd project; test -d ~; realpath . > /dev/null && "
                       "curl --version > /dev/null && jq -n 1 && python3 -c 'print(2)' && "
                       "echo 3 > /tmp/x && cat /tmp/x; echo end >&2")
    assert result.stdout == "1\n2\n3\n" and "start\nend\n" in result.stderr
    assert str(box.box_dir) not in str([d.get("file.path") for d in box.decisions()])


def test_no_policy_opens_the_files_that_the_box_runs_on(box):
    box.config_dir = box.project / "settings"
    box.config_dir.mkdir()
    box.config_file, box.policy_file = box.config_dir / "box.toml", box.config_dir / "policy.dw"
    box.config["box_dir"] = box.box_dir = box.home / "boxes" / "state"
    box.box_dir.parent.mkdir()
    box.policy = PERMIT_SHELL + PERMIT_FILES
    box.write()
    os.link(box.policy_file, box.project / "twin")
    (box.config_dir / "other").write_text("other\n")
    authority = "resolves to an authority source that this run loaded"
    state = "resolves into trusted Box state, which no policy may open"
    for command, typed, reason in [
            ("cat settings/box.toml", "settings/box.toml", authority),
            ("echo x > twin", "twin", authority),
            ("mv settings elsewhere", "settings", authority),
            ("chmod 777 settings", "settings", authority),
            ("cat ../boxes/state/private/box.toml", "../boxes/state/private/box.toml", state),
            ("echo x > ../boxes/state/bin/ls", "../boxes/state/bin/ls", state),
            ("mv ../boxes ../moved", "../boxes", state)]:
        result = box.shell(f"cat settings/other; {command}")
        assert (result.stdout, result.returncode) == ("other\n", 1)
        assert f": {typed}: {reason}" in result.stderr
    assert "enforcement:reach-floor" in str(box.decisions())


def test_nothing_outside_the_reachable_trees_exists(box_anywhere):
    box = box_anywhere
    (box.root / "outside").write_text(SECRET)
    (box.project / "link").symlink_to(box.root / "outside")
    box.policy = PERMIT_SHELL + PERMIT_FILES
    result = box.shell(f"cat link {box.root}/outside /proc/1/root{box.root}/outside /proc/1/environ"
                       " /proc/1/maps; ls /proc/1/fd; readlink /proc/1/exe; echo x > link; "
                       "touch /usr/x; chmod 600 /dev/null; grep -c ^Name /proc/self/status")
    assert result.stdout == "1\n"
    assert (box.root / "outside").read_text() == SECRET


def test_an_inherited_descriptor_gives_no_more_than_it_has(box):
    (box.root / "input").write_text("in\n")
    (box.root / "output").write_text(SECRET + "\n")
    box.policy = PERMIT_SHELL + PERMIT_FILES
    with open(box.root / "input") as stdin, open(box.root / "output", "a") as stdout:
        mode = os.fstat(stdin.fileno()).st_mode
        result = box.shell("cat /dev/stdin >> /dev/stdout; echo x > /dev/stdin; exec 3>&1; "
                           "cat /dev/fd/3 >&2; chmod 600 /dev/stdin; ln -L /dev/fd/3 taken",
                           stdin=stdin, stdout=stdout)
    assert SECRET not in result.stderr and not (box.project / "taken").exists()
    assert (box.root / "output").read_text() == SECRET + "\nin\n"
    assert ((box.root / "input").read_text(), (box.root / "input").stat().st_mode) == ("in\n", mode)


def test_set_id_bits_and_devices_are_refused(box):
    box.policy = PERMIT_SHELL + PERMIT_FILES
    result = box.shell("touch file; chmod u+s file || chmod g+s file || mknod node c 0 0 || "
                       "chmod 751 file; stat -c %a file; ls")
    assert result.stdout == "751\nfile\n"


def test_a_waiting_call_stalls_no_other_and_yields_to_a_signal(box):
    box.policy = PERMIT_SHELL + PERMIT_FILES + forbid("fs:read", 'context.input.path like "*/.env"')
    result = python(box, """
        import os, signal, threading
        os.mkfifo("fifo")
        def interrupt(*_):
            raise TimeoutError
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            open("fifo")
        except TimeoutError:
            print("interrupted")

        reader, writer = os.pipe2(os.O_NONBLOCK)
        os.write(writer, bytes(1 << 20))
        os.set_blocking(writer, True)
        os.set_blocking(reader, True)
        os.dup2(writer, 2)
        told = threading.Thread(target=os.path.exists, args=[".env"])
        told.start()
        told.join(0.2)
        os.rename("fifo", "moved")
        print(told.is_alive())
        while b"policy denied" not in os.read(reader, 1 << 20):
            pass""")
    assert (result.stdout, result.returncode) == ("interrupted\nTrue\n", 0)


def test_a_rule_sees_what_was_really_read(box):
    (box.project / "private").write_text("private\n")
    box.policy = PERMIT_SHELL + PERMIT_FILES + """
        @id("no") forbid(principal, action == Box::Action::"fs:write", resource)
        when temporal { formerly within 1h Box::Action::"fs:read"::response {
            input.path: "~/project/private",
            input.operation: Box::FsReadOperation::"read_content" } };"""
    result = box.shell("cat private/ ; echo a > first; cat private; echo b > second; ls")
    assert result.stdout == "private\nfirst\nprivate\n"
    assert denial("bash", "~/project/second") in result.stderr


@pytest.mark.skipif(os.getuid() != 0 or not os.path.exists("/dev/fuse"), reason="mounts with FUSE")
def test_another_spelling_opens_nothing_where_case_is_ignored(box):
    image = box.root / "image"
    box.policy = PERMIT_SHELL + PERMIT_FILES + forbid(
        "fs:read", 'context.input.path like "*/.env"') + forbid(
        "fs:write", 'context.input.path like "*/hooks/*"', "hooks")
    box.write()
    script = "cat open .env .ENV; echo x > HOOKS/new; echo made > new; cat new; echo hooks/*"
    steps = f"""
        truncate -s 2M {image}; /usr/sbin/mkntfs -qFf {image}
        lowntfs-3g -o ignore_case {image} {box.project}; trap 'cd /; umount -l {box.project}' EXIT
        cd {box.project}; mkdir hooks; echo public > open; echo {SECRET} > .env; cat .ENV
        {BOX} run --config {box.config_file} -- 'exec bash -c "$0"' '{script}'"""
    result = subprocess.run(["unshare", "--mount", "sh", "-ec", steps], env=box.environment,
                            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
    assert result.stdout == f"{SECRET}\npublic\nmade\nhooks/*\n", result.stderr
    assert "cat: .ENV: resolves to a different path" in result.stderr


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_no_policy_opens_the_files_that_a_route_reads(box, link):
    (box.home / "dotfiles").mkdir()
    (box.home / ".aws").symlink_to("dotfiles")
    keys = box.home / "dotfiles" / "credentials"
    keys.write_text("[work]\naws_access_key_id = AKIDMADEUP\naws_secret_access_key = made-up\n")
    link(keys, box.project / "twin")
    box.policy = PERMIT_SHELL + PERMIT_FILES
    script = "cat ~/.aws/credentials twin; mv ~/dotfiles ~/moved && mv ~/moved ~/dotfiles"
    result = box.shell(script)
    assert (result.stdout.count("AKIDMADEUP"), result.returncode) == (2, 0)

    box.config["egress"] = {"model": {"destinations": ["s3.eu-west-1.amazonaws.com"],
                                      "secret": {"ref": "aws://work"}}}
    result = box.shell(script)
    assert (result.stdout, result.returncode) == ("", 1)
    assert "credentials: resolves to a file that a credential is read from" in result.stderr
