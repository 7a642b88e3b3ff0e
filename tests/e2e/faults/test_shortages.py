"""A full disk, a limit on file size, too few descriptors: each ends in a denial or a clear stop."""

import contextlib
import os
import re
import resource
import socket

import pytest

from support.disk import PAGE, Disk
from support.harness import BUILD, PERMIT_ALL, wait_until
from support.live_box import KERNEL, children, live, status_of
from support.network import workload
from support.history import REMEMBERS_WRITES, assert_writes_are_remembered
from support.rules import FAULT


@pytest.fixture
def few_roots(box, certificates):
    """The machine's own would make the trust stores larger than all else that a run writes."""
    box.environment["SSL_CERT_FILE"] = str(certificates.ca)


@pytest.mark.parametrize("unit", ["pages", "files"])
def test_a_first_start_on_a_full_disk_says_so_and_the_next_one_works(box, few_roots, unit):
    box.policy = REMEMBERS_WRITES
    with Disk(box) as disk:
        shim_pages = os.path.getsize(BUILD / "src/shim/box-shim") // PAGE
        amounts = range(40) if unit == "files" else [*range(10), *range(shim_pages, 2000)]
        for amount in amounts:
            (box.project / "out").unlink(missing_ok=True)
            disk.wipe()
            disk.leave(**{unit: amount})
            result = box.shell(": > out")
            if result.returncode == 0:
                break
            assert result.returncode in (1, 125, 126), result.stderr
            assert re.search("No space left on device|disk is full", result.stderr), result.stderr
            assert not (box.project / "out").exists()
            disk.leave()
            assert box.shell(": > out").returncode == 0, (amount, result.stderr)
        assert amount > 9 and result.returncode == 0


def test_a_disk_that_fills_denies_from_then_on_and_loses_no_permit(box):
    box.policy = REMEMBERS_WRITES
    with Disk(box) as disk:
        with live(box) as running:
            assert running.do("bash -c ': > first'") == (0, "")
            disk.leave(pages=20)
            _, output = running.do("bash -c 'for n in {1..200}; do : > $n; done'")
            assert FAULT in output and 1 <= len(os.listdir(box.project)) < 200
            assert running.do("bash -c 'cat first'")[0] != 0
            running.do("bash -c 'for n in {1..200}; do : > $n; done'")
        assert re.search("cannot write the history: .*(disk is full|No space)", running.stderr)
        assert re.search(r"lost \d+ records.*No space left", running.stderr)
        disk.leave()
        assert_writes_are_remembered(box)
        assert "written" in box.verb("log", "--config", box.config_file, "--denied").stdout


def test_a_body_that_cannot_be_spooled_is_not_sent(box, network):
    def post(inside):
        connection = inside.tunnel()
        connection.send_head(method="POST", headers={"Transfer-Encoding": "chunked"})
        connection.send(b"40000\r\n" + bytes(0x40000) + b"\r\n0\r\n\r\n")
        return connection.receive()

    network.attach(box)
    server = network.serve()
    box.policy = PERMIT_ALL
    with Disk(box) as disk:
        box.box_dir = disk.path / "state"
        with workload(box) as inside:
            disk.leave(pages=20)
            reply = post(inside)
            assert (reply.status, reply.is_refusal, server.seen) == (502, True, [])
            disk.leave()
            assert post(inside).status == 200


def test_a_limit_on_file_size_is_a_failed_write(box, few_roots):
    box.policy = REMEMBERS_WRITES
    box.launcher = limited = ["prlimit", "--fsize=60000"]
    result = box.shell("true")
    assert result.returncode == 1 and "File too large" in result.stderr
    box.launcher = []
    assert box.shell("true").returncode == 0
    box.launcher = limited
    result = box.shell("""python3 -c 'import os; os.truncate(open("/tmp/a", "w").name, 60001)'
        for n in {1..200}; do : > $n; done""")
    assert result.returncode == 1 and FAULT in result.stderr, result.stderr
    assert "OSError: [Errno 27] File too large" in result.stderr
    assert re.search(r"lost \d+ records.*File too large", result.stderr)
    box.launcher = []
    assert os.listdir(box.project)
    assert_writes_are_remembered(box)


OUT_OF_FILES = "Too many (open files|references)|Error 24"
# Descriptors that other tests have in flight count against the limit too.
AMPLE = [100, 4000]
PERMITTED = ["notes", "tool notes", "hello", "linked"]
ERRANDS = """bash -c 'cat notes secret link; rm notes; mv secret moved; mv folder moved;
    cat moved moved/secret ~/.aws/credentials; perl tool.pl; cd folder && cat secret;
    curl -sf http://other.test/; curl -sf http://api.test/ && echo; cat ~/project/fine'"""


@pytest.fixture
def guarded(box, network):
    """Each errand is either in PERMITTED, or stopped by a rule or a list."""
    network.attach(box)
    box.server = network.serve(port=80, tls=False)
    box.policy = PERMIT_ALL + """
        forbid(principal, action, resource) when {
            context.input has path && context.input.path like "~/project/*secret" };
        forbid(principal, action == Box::Action::"shell:exec", resource)
        when { context.input.program == "rm" };
        forbid(principal, action == Box::Action::"net:connect", resource)
        when { context.input.host == "other.test" };
        forbid(principal, action == Box::Action::"fs:delete", resource) when temporal {
            formerly within 1h Box::Action::"shell:exec"::response{ output.status: 99 } };"""
    box.config["tool"] = {"perl": {"command": ["/usr/bin/perl"], "filesystem": {
        "read": [box.project], "deny": [box.project / "secret", box.project / "folder"]}}}
    box.config["egress"] = {"aws": {"destinations": ["s3.eu-west-1.amazonaws.com"],
                                    "secret": {"ref": "aws://default"}}}
    for folder in (box.project / "folder", box.home / "keys"):
        folder.mkdir()
    (box.home / ".aws").symlink_to("keys")
    (box.home / "keys/credentials").write_text(
        "[default]\naws_access_key_id = MADEUP\naws_secret_access_key = hidden\n")
    for name, text in {"notes": "notes", "secret": "hidden", "folder/secret": "hidden",
                       "target": "linked",
                       "tool.pl": 'for (<notes secret folder/secret>) {'
                                  ' open F, $_ and print "tool ", <F> }'}.items():
        (box.project / name).write_text(text + "\n")
    (box.project / "link").symlink_to("secret")
    (box.project / "fine").symlink_to("target")
    box.files = sorted(box.project.rglob("*"))
    return box


def judge_errands(box, output):
    """Whether all that is permitted was done. Nothing else may have been."""
    assert "hidden" not in output and sorted(box.project.rglob("*")) == box.files, output
    assert all(seen.headers["Host"] == "api.test" for seen in box.server.seen)
    return [line for line in output.splitlines() if line in PERMITTED] == PERMITTED


def test_a_box_that_starts_with_too_few_descriptors_fails_closed(guarded):
    enter = guarded.launcher
    # With fewer, UBSan cannot open the pipe by which it probes memory, and reports that.
    for limit in [*range(12, 60), *AMPLE]:
        guarded.launcher = [*enter, "prlimit", f"--nofile={limit}"]
        result = guarded.run(ERRANDS)
        if judge_errands(guarded, result.stdout):
            break
        assert result.returncode in (0, 1, 125, 126, 127), (limit, result.stderr)
        assert result.returncode == 0 or re.search(OUT_OF_FILES, result.stderr), result.stderr
    assert limit > 20 and judge_errands(guarded, result.stdout)


def allow_more_descriptors(pid, count):
    """Returns the limits as they were."""
    hard = resource.prlimit(pid, resource.RLIMIT_NOFILE)[1]
    in_use = os.stat(f"/proc/{pid}/fd").st_size
    return resource.prlimit(pid, resource.RLIMIT_NOFILE, (in_use + count, hard))


counts_descriptors = pytest.mark.skipif(KERNEL < (6, 2), reason="/proc does not count descriptors")


@counts_descriptors
def test_a_running_box_that_is_short_of_descriptors_fails_closed_and_recovers(guarded):
    for count in [*range(25), *AMPLE]:
        with live(guarded) as running:
            # The broker refuses this, which shows that start-up is over and builds nothing.
            assert running.do("bash -c true < /tmp")[0] == 125
            pid = running.process.pid
            usual = allow_more_descriptors(pid, count)
            output = running.do(ERRANDS)[1]
            if judge_errands(guarded, output):
                break
            resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)
            assert judge_errands(guarded, again := running.do(ERRANDS)[1]), (count, again)
    assert count > 5 and judge_errands(guarded, output)


@pytest.mark.parametrize("hard_limit", [100, 4000])
def test_descriptors_in_flight_elsewhere_stall_no_command(box, hard_limit):
    box.policy = PERMIT_ALL
    box.launcher = ["prlimit", "--nofile=100:4000"]
    sender, receiver = socket.socketpair()
    with live(box) as running:
        assert running.do("bash -c true") == (0, "")
        outer = children(running.process.pid)
        for pid in running.named("box-launcher"):
            if pid in outer or int(status_of(pid).get("PPid", [0])[0]) in outer:
                # The first command's sandbox has the same name, and may still be ending.
                with contextlib.suppress(ProcessLookupError):
                    resource.prlimit(pid, resource.RLIMIT_NOFILE, (100, hard_limit))
        with sender, receiver, open(os.devnull) as parked:
            socket.send_fds(sender, [b"."], [parked.fileno()] * 150)
            # The first may find a sandbox that was built ahead.
            status, output = [running.do("bash -c 'ulimit -n'") for _ in range(3)][-1]
        if hard_limit == 100:
            assert status == 125 and "cannot hand the sandbox over: Too many references" in output
        else:
            assert (status, output) == (0, "100")
        # Another test's flood of commands keeps more than 100 in flight for as long as it lasts.
        wait_until(lambda: running.do("bash -c 'ulimit -n'") == (0, "100"), seconds=150)


@counts_descriptors
def test_a_gateway_that_is_short_of_descriptors_answers_and_recovers(box, network):
    network.attach(box)
    network.serve(port=80, tls=False)
    box.policy = PERMIT_ALL
    with workload(box) as inside:
        assert inside.connect().request("http://api.test/").status == 200
        usual = allow_more_descriptors(inside.gateway_pid(), 1)
        inside.connect()
        assert [inside.connect().receive().status for _ in range(3)] == [503] * 3
        resource.prlimit(inside.gateway_pid(), resource.RLIMIT_NOFILE, usual)
        assert inside.connect().request("http://api.test/").status == 200


@pytest.mark.skipif(os.getuid() == 0, reason="the kernel does not hold root to ulimit -u")
def test_a_box_that_is_short_of_threads_fails_closed(guarded):
    """The test's user namespace has a count of its own."""
    enter = guarded.launcher
    # LeakSanitizer needs a thread.
    guarded.environment["ASAN_OPTIONS"] = "detect_leaks=0"
    for limit in range(3, 60):
        guarded.launcher = [*enter, "prlimit", f"--nproc={limit}"]
        result = guarded.shell("read a < secret; read b < notes; echo $a $b")
        if result.stdout == "notes\n":
            break
        assert result.stdout == "" and "too many commands" not in result.stderr
        assert re.search("Resource temporarily unavailable|could not be evaluated", result.stderr)
    assert 8 < limit < 59
