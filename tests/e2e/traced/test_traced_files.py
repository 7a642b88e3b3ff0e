"""With no mounts, a view gives the same answers as with them."""

import re
import shutil
import subprocess

import pytest

from support.differences import DIFFERENCES
from support.harness import PERMIT_ALL, REPOSITORY, after, program, write_script
from support.live_box import KERNEL
from support.network import needs_namespaces

LOADER = re.search(r"/\S*/ld-\S*", subprocess.check_output(["ldd", "/usr/bin/true"], text=True))[0]
# Paths that cross every kind of region. Only what lies in the tests' own trees can be changed.
RANDOM_CALLS = """
import errno, os, random, stat, sys
random.seed(int(sys.argv[1]))
project = os.getcwd()
os.umask(0o027)
TOPS = ["", "", "/tmp/", "/dev/shm/", "/proc/self/cwd/", "/proc/self/root/tmp/", "/dev/fd/3/",
        *(f"{project}/{name}/" for name in ["open", "open", "readable", "open/closed", "hidden",
                                            "../../outside", "../../state/private"])]
LEAVES = ["/", "/etc", "/etc/passwd", "/etc/passwd/", "/etc/shadow", "/dev/null/", "/dev/fd",
          "/dev/stdin/..", "/dev/pts/999", "/proc/self/cwd", "/proc/sys/..", "/usr/../tmp", "/var"]

def text():
    names = random.choices(["a", "b", "file", "a", ".", "..", ""], k=random.choice([1, 1, 2, 3]))
    return "/".join([names[0] or "a", *names[1:]])
def path(): return random.choice(TOPS) + text()
def seen(): return random.choice(LEAVES) if random.random() < 0.3 else path()
def open_file(name, flags):
    fd = os.open(name, flags, 0o666)
    found = os.fstat(fd).st_mode, os.readlink(f"/proc/self/fd/{fd}")
    os.close(fd)
    return fd, *found
def mode(name): return os.stat(name).st_mode
def own_mode(name): return os.lstat(name).st_mode
def listing(name): return sorted(os.listdir(name)) if "proc" not in os.path.realpath(name) else 0
def enter(name):
    os.chdir(name)
    found = os.getcwd()
    os.chdir(f"{project}/open")
    return found
READS = [os.O_RDONLY, os.O_NOFOLLOW, os.O_DIRECTORY, os.O_PATH, os.O_PATH | os.O_NOFOLLOW,
         os.O_PATH | os.O_DIRECTORY]
WRITES = [os.O_WRONLY, os.O_CREAT, os.O_CREAT | os.O_EXCL | os.O_RDWR, os.O_TRUNC | os.O_RDWR]
CALLS = [(open_file, seen, lambda: random.choice(READS)), (mode, seen), (own_mode, seen),
         (open_file, path, lambda: random.choice(WRITES)), (os.readlink, seen), (listing, seen),
         (enter, seen), (os.mkdir, path), (os.mkdir, path), (os.rmdir, path), (os.unlink, path),
         (os.symlink, lambda: random.choice([text, path])(), path), (os.rename, path, path),
         (os.link, path, path), (os.truncate, path, int), (os.utime, path),
         (os.chmod, path, lambda: 0o750),
         (os.access, seen, lambda: random.choice([os.F_OK, os.R_OK, os.W_OK]))]

os.chdir("open")
assert os.open(".", os.O_RDONLY) == 3
for _ in range(1500):
    call, *makers = random.choice(CALLS)
    arguments = [make() for make in makers]
    try:
        result = call(*arguments)
    except OSError as error:
        result = errno.errorcode[error.errno]
    print(call.__name__, arguments, str(result).replace(f"/proc/{os.getpid()}/", "/proc/PID/"))
"""


def fill(box):
    for folder in box.home, box.root / "outside":
        shutil.rmtree(folder, ignore_errors=True)
    for name in "open", "open/closed", "readable", "hidden", "../../outside":
        (box.project / name).mkdir(parents=True)
        (box.project / name / "file").write_text(name)


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("role", ["tool", "shell", "environment"])
@needs_namespaces
def test_both_back_ends_give_the_same_answers(box, role, seed):
    box.policy = PERMIT_ALL + """forbid(principal, action, resource) when {
        context has input && context.input has path && context.input.path like "*/closed*" };"""
    box.config["shell"] = {"programs": "any" if role == "environment" else []}
    if role == "tool":
        box.config["tool"] = {"python": {"command": ["/usr/bin/python3"], "filesystem": {
            "read": [box.project / "open", box.project / "readable"],
            "write": [box.project / "open"], "deny": [box.project / "open" / "closed"]}}}
    answers = []
    for backend in "namespaces", "traced":
        fill(box)
        box.use_backend(backend)
        result = box.run(f"exec bash -c '/usr/bin/python3 -Sc \"$0\" {seed}' \"$0\"", RANDOM_CALLS)
        assert result.returncode == 0, result.stderr
        answers.append(result.stdout.splitlines())
    assert len({line.split()[-1] for line in answers[0]}) > 15
    assert [pair for pair in zip(*answers, strict=True) if pair[0] != pair[1]] == []


def test_programs_run_where_the_host_has_other_files(any_box):
    write_script(any_box.project / "outer", '#!/tmp/inner first word\n')
    result = any_box.shell("""cp /usr/bin/echo /tmp; printf '#!/tmp/echo\\n' >/tmp/inner
        chmod +x /tmp/inner; /tmp/echo binary; /tmp/inner script
        ./outer "$(seq -s, 200)" | cut -c-40
        cp /usr/bin/readlink /tmp; cd /tmp; ./readlink /proc/self/exe /proc/self/cwd""")
    assert result.stdout.splitlines() == [
        "binary", "/tmp/inner script", "/tmp/inner first word ./outer 1,2,3,4,5,", "/tmp/readlink",
        "/tmp"], result.stderr


@pytest.mark.skipif(KERNEL < (6, 7), reason="no user namespace has formats of its own")
@needs_namespaces
def test_no_program_starts_with_a_file_that_the_kernel_has_opened_for_it(any_box):
    """QEMU is registered so. By a race, that file could be one that the policy closes."""
    formats = any_box.root / "formats"
    formats.mkdir()
    any_box.launcher = [*after(f"""mount -t binfmt_misc none {formats}
        echo :a:E::opened::/usr/bin/true:O >{formats}/register
        echo :b:E::named::/usr/bin/true: >{formats}/register"""),
                        *(word for word in any_box.launcher if word != "--map-current-user")]
    for name in "opened", "named":
        (any_box.project / f"true.{name}").symlink_to("/usr/bin/true")
    result = any_box.shell("./true.opened; echo $?; ./true.named; echo $?")
    assert result.stdout == "137\n0\n", result.stderr


def test_realpath_gives_what_it_gives_outside(any_box):
    script = """if True:
        import ctypes
        realpath = ctypes.CDLL(None, use_errno=True).realpath
        realpath.restype = ctypes.c_char_p
        for path in [b"/usr/bin/env", b"/usr/bin/sh", b"/bin/env", b"/usr/lib/none/at/all", b"/usr",
                     b"/usr/bin/env/x", b"/usr/bin/../lib/", b"/usr/none", b"", None]:
            room = ctypes.create_string_buffer(4096)
            found = realpath(path, room)
            print(found or ctypes.get_errno(), room.value, realpath(path, None))"""
    outside = subprocess.check_output(["/usr/bin/python3", "-c", script], text=True)
    assert any_box.run('exec python3 -c "$0"', script).stdout == outside


def test_a_new_file_has_the_caller_s_umask_or_its_directory_s_acl(any_box):
    script = """umask 026; touch file; mkdir dir; mkfifo fifo; chmod g+s dir; mkdir dir/inner
        python3 -c 'import os, socket, struct
socket.socket(socket.AF_UNIX).bind("socket")
acl = struct.pack("<I" + 3 * "HHi", 2, 1, 7, -1, 4, 7, -1, 32, 0, -1)
os.setxattr("dir", "system.posix_acl_default", acl)'
        touch dir/file; stat -c '%n %a' * dir/*"""
    (any_box.root / "outside").mkdir()
    outside = subprocess.check_output(["bash", "-c", script], cwd=any_box.root / "outside",
                                      env=any_box.environment, text=True)
    assert any_box.shell(script).stdout == outside and "dir/file 660" in outside


def test_the_start_and_the_doctor_say_which_back_end_is_in_use(box):
    assert "using the traced back end, because BOX_BACKEND" in box.run("true").stderr
    report = box.verb("doctor")
    assert report.returncode == 0 and "traced, because BOX_BACKEND" in report.stdout, report.stdout

    box.environment["BOX_BACKEND"] = "namespaces"
    assert box.run("echo ran").stdout == ""
    assert "set BOX_BACKEND=traced" in box.verb("doctor").stdout
    box.environment["BOX_BACKEND"] = "tracing"
    assert "BOX_BACKEND must be" in box.run("true").stderr and box.verb("doctor").returncode == 1


@pytest.mark.parametrize("wrapper, cause, remedy", [
    ([program("contained")], "cannot create a user namespace", "seccomp=unconfined"),
    # As on Ubuntu, where the namespace is made and nothing can be done in it.
    ([program("withhold"), "fsopen"], "cannot open a proc", "seccomp=unconfined"),
    ([program("withhold"), "mount"], "cannot mount in a user namespace", "apparmor=unconfined"),
    ([program("withhold"), "--kill", "unshare"], "a filter killed the attempt", "seccomp"),
    ([program("withhold"), "--kill", "fsopen"], "a filter killed the attempt", "seccomp"),
    (after("mount --bind /dev/null /proc/uptime"), "cannot mount a proc", "To use namespaces:"),
    (after("echo 0 >/proc/sys/user/max_user_namespaces"), "cannot create a user namespace",
     "sysctl user.max_user_namespaces="),
], ids=["container", "no capabilities", "no mounts", "killed at once", "killed later",
        "covered proc", "switched off"])
@needs_namespaces
def test_it_is_chosen_where_namespaces_are_refused(box, wrapper, cause, remedy):
    del box.environment["BOX_BACKEND"]
    box.wrapper = wrapper
    reason = f"because namespaces are refused here ({cause}: "
    result = box.run("echo ran")
    assert result.stdout == "ran\n" and f"traced back end, {reason}" in result.stderr, result.stderr
    report = box.verb("doctor")
    assert report.returncode == 0 and f"traced, {reason}" in report.stdout, report.stdout
    assert remedy in report.stdout


@needs_namespaces
def test_it_is_not_chosen_where_namespaces_are_only_used_up(box):
    del box.environment["BOX_BACKEND"]
    box.wrapper = [*after("echo 1 >/proc/sys/user/max_pid_namespaces"),
                   "unshare", "--pid", "--fork", "--mount-proc"]
    result = box.run("echo ran")
    assert result.stdout == "" and "No space left on device" in result.stderr, result.stderr
    assert "traced" not in result.stderr


@needs_namespaces
def test_it_is_not_chosen_because_something_else_killed_the_attempt(box):
    del box.environment["BOX_BACKEND"]
    box.environment["ASAN_OPTIONS"] = "detect_leaks=0"  # which cannot be traced
    box.wrapper = ["strace", "-fqq", "-o/dev/null", "--inject=unshare:signal=KILL"]
    result = box.run("echo ran")
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    assert "strands-box: error: " in result.stderr and "traced" not in result.stderr


@needs_namespaces
def test_it_is_not_chosen_where_namespaces_work(box):
    box.environment["BOX_BACKEND"], box.wrapper = "auto", []
    result = box.run("echo $PPID")
    assert result.stdout == "1\n" and "back end" not in result.stderr


@pytest.mark.parametrize("call, cause", [
    ("ptrace", "cannot trace"), ("process_vm_readv", "process_vm_readv"),
    ("landlock_create_ruleset", "Landlock"), ("seccomp", "seccomp")])
def test_it_does_not_start_without_what_it_needs(box, call, cause):
    del box.environment["BOX_BACKEND"]
    box.wrapper += [program("withhold"), call]
    if call == "ptrace":
        box.environment["ASAN_OPTIONS"] = "detect_leaks=0"  # which needs that call too
    result = box.run("echo ran")
    assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr, result.stderr
    assert call != "ptrace" or "namespaces are refused" in result.stderr


def test_it_does_not_start_with_a_limit_that_it_cannot_enforce(box):
    box.environment["BOX_MAX_TMP_MIB"] = "100"
    result = box.run("echo ran")
    assert result.stdout == "" and "cannot enforce BOX_MAX_TMP_MIB" in result.stderr


@needs_namespaces
def test_programs_run_from_a_layered_file_system_as_in_a_container(any_box):
    for name in "upper", "work":
        (any_box.root / name).mkdir()
    layers = f"lowerdir={any_box.home},upperdir={any_box.root}/upper,workdir={any_box.root}/work"
    any_box.launcher = ["unshare", "--map-root-user", "--mount", "sh", "-ec",
                        f'mount -t overlay -o userxattr,{layers} overlay {any_box.home}; exec "$@"',
                        "sh", *(word for word in any_box.launcher if word != "--map-current-user")]
    shutil.copy(LOADER, any_box.project / "loader")
    subprocess.run(["cc", "-xc", "-", f"-Wl,--dynamic-linker={any_box.project}/loader", "-olower"],
                   input=b"int main(void) { return 7; }", cwd=any_box.project, check=True)
    result = any_box.shell("""./lower; echo $?; cp -p lower upper; ./upper; echo $?
        python3 -c 'import os; os.fchmod(0, 0o700)' <lower; ./lower; stat -c "$? %a" lower""")
    assert result.stdout == "7\n7\n7 700\n", result.stderr


@needs_namespaces
def test_it_does_not_start_with_another_namespace_s_proc(box):
    box.launcher = [word for word in box.launcher if word != "--mount-proc"]
    result = box.run("echo ran")
    assert result.stdout == "" and "another PID namespace" in result.stderr, result.stderr


def test_each_skipped_test_follows_from_a_documented_difference():
    rows = re.findall(r"^\| (.*?) \|", (REPOSITORY / "docs" / "back-ends.md").read_text(), re.M)
    assert set(DIFFERENCES) <= set(rows)
    files = list((REPOSITORY / "tests" / "e2e").rglob("test_*.py"))
    known = {name for path in files
             for name in [path.name, *re.findall(r"^def (test_\w+)", path.read_text(), re.M)]}
    assert set(" ".join(DIFFERENCES.values()).split()) <= known
