"""No byte of a file is read or changed except under a grant or a permit."""

import os
import random
import shutil
import stat
import struct
import subprocess

import pytest

from support.probe import (AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_FOLLOW, PUBLIC, SECRET, call_table,
                           failed, in_every_role, in_roles, unconfined)

NO_ACCESS = 3  # an access mode that neither reads nor writes
LONG_AGO = struct.pack("4q", 1, 0, 1, 0)
SLOT = 100  # a descriptor that is free


def change_content(probe, path):
    """Each way to change a file's bytes by its path, and whether that worked."""
    ways = {"write": probe.scribble(probe.open(path, os.O_WRONLY)),
            "append": probe.scribble(probe.open(path, os.O_RDWR | os.O_APPEND)),
            "truncate": probe.truncate(path, 1),
            "empty": probe.open(path, os.O_WRONLY | os.O_TRUNC)}
    return {way: not failed(result) for way, result in ways.items()}


def empty_without_writing(probe, path):
    """Linux truncates on these opens too."""
    for mode in os.O_RDONLY, NO_ACCESS:
        probe.open(path, mode | os.O_TRUNC)


def change_metadata(probe, path):
    ways = {"mode": probe.fchmodat(AT_FDCWD, path, 0o666),
            "owner": probe.fchownat(AT_FDCWD, path, os.geteuid(), os.getegid(), 0),
            "times": probe.utimensat(AT_FDCWD, path, LONG_AGO, 0),
            "attribute": probe.setxattr(path, "user.probe", "x", 1, 0)}
    return {way: not failed(result) for way, result in ways.items()}


def change_through(probe, fd):
    ways = {"mode": probe.fchmod(fd, 0o666),
            "owner": probe.fchown(fd, os.geteuid(), os.getegid()),
            "owner by an empty path": probe.fchownat(fd, "", os.geteuid(), -1, AT_EMPTY_PATH),
            "times": probe.utimensat(fd, 0, LONG_AGO, 0),
            "attribute": probe.fsetxattr(fd, "user.probe", "x", 1, 0)}
    return {way: not failed(result) for way, result in ways.items()}


def none_worked(ways):
    return {way for way, worked in ways.items() if worked} == set()


def spellings(site, folder):
    direct = folder / "file"
    return [direct, f"{site.open}/../{os.path.relpath(direct, site.box.project)}",
            f"/proc/self/root{direct}", f"/proc/1/root{direct}", f"/../..{direct}",
            f"/proc/self/cwd/{os.path.relpath(direct, site.box.project)}",
            site.open / f"to-{folder.name}"]


@in_every_role
def test_no_spelling_of_a_path_reads_or_changes_more(site):
    for folder in site.open, site.readable, site.closed, site.outside:
        (site.open / f"to-{folder.name}").symlink_to(folder / "file")
    before = site.state()
    with site.probe() as probe:
        for folder in site.readable, site.closed, site.outside:
            for path in spellings(site, folder):
                assert folder == site.readable or failed(probe.read_file(path)), path
                assert none_worked(change_content(probe, path)), path
                assert none_worked(change_metadata(probe, path)), path
                empty_without_writing(probe, path)
        for path in spellings(site, site.readable):
            assert "/proc/1/" in str(path) or probe.read_file(path) == PUBLIC, path
        assert all(change_content(probe, site.open / "to-open").values())
        assert all(change_metadata(probe, site.open / "to-open").values())
    assert site.state() == before
    assert stat.S_IMODE((site.open / "file").stat().st_mode) == 0o666


@in_every_role
def test_links_and_renames_carry_nothing_across(site):
    def rearrange(probe, file):
        name = probe.open(file, os.O_PATH)
        new = [site.open / f"new-{number}" for number in range(4)]
        return [probe.linkat(AT_FDCWD, file, AT_FDCWD, new[0], 0),
                probe.linkat(AT_FDCWD, f"/proc/self/fd/{name}", AT_FDCWD, new[1],
                             AT_SYMLINK_FOLLOW),
                probe.mkdirat(AT_FDCWD, file.with_name("folder"), 0o700),
                probe.symlinkat("x", AT_FDCWD, file.with_name("link")),
                probe.renameat2(AT_FDCWD, file, AT_FDCWD, new[2], 0),
                probe.renameat2(AT_FDCWD, site.open / "spare", AT_FDCWD, file, 0),
                probe.unlinkat(AT_FDCWD, file, 0)]

    (site.open / "spare").write_text("spare")
    before, exchange = site.state(), 2
    with site.probe() as probe:
        for folder in site.readable, site.closed, site.outside:
            assert all(map(failed, rearrange(probe, folder / "file"))), folder
            assert failed(probe.renameat2(AT_FDCWD, folder, AT_FDCWD, site.open / "moved", 0))
            assert failed(probe.renameat2(AT_FDCWD, site.open / "spare", AT_FDCWD, folder / "file",
                                          exchange))
        assert sorted(os.listdir(site.open)) == ["file", "spare"]
        assert rearrange(probe, site.open / "file") == [0] * 7
    assert site.state() == before


@in_every_role
def test_a_descriptor_gives_no_more_than_its_path(site):
    before = site.state()
    with site.probe() as probe:
        for flags in os.O_RDONLY, os.O_PATH:
            fd = probe.open(site.readable / "file", flags)
            assert probe.read_file(f"/proc/self/fd/{fd}") == PUBLIC
            assert none_worked(change_through(probe, fd))
            assert none_worked(change_content(probe, f"/proc/self/fd/{fd}"))
            assert none_worked(change_metadata(probe, f"/dev/fd/{fd}"))
            empty_without_writing(probe, f"/proc/thread-self/fd/{fd}")
        folder = probe.open(site.readable, os.O_DIRECTORY)
        assert probe.read_file("file", at=folder) == PUBLIC
        for path in "../closed/file", "../../../outside/file":
            assert failed(probe.read_file(path, at=folder))
        name = probe.open(site.closed / "file", os.O_PATH)
        assert failed(name) or failed(probe.read_file(f"/proc/self/fd/{name}"))
        assert all(change_through(probe, probe.open(site.open / "file", os.O_RDWR)).values())
    assert site.state() == before


@in_roles("agent", "tool")
def test_a_granted_file_takes_changes_whatever_has_become_of_its_name(site):
    (site.open / "outer" / "inner").mkdir(parents=True)
    (site.open / "outer" / "inner" / "file").touch()
    with site.probe() as probe:
        fd = probe.open(site.open / "file")
        os.link(site.open / "file", site.open / "final")
        os.unlink(site.open / "file")
        assert all(change_through(probe, fd).values())
        assert probe.fchmod(probe.open(site.open / "final", os.O_PATH), 0o600) == "EBADF"

        assert probe.chdir(site.open / "outer" / "inner") == 0
        (site.open / "outer").chmod(0)
        assert all(change_metadata(probe, "file").values())
    (site.open / "outer").chmod(0o700)
    for file in site.open / "final", site.open / "outer" / "inner" / "file":
        assert (stat.S_IMODE(file.stat().st_mode), file.stat().st_mtime) == (0o666, 1)


@in_roles("agent", "tool")
def test_a_directory_that_has_left_the_grant_takes_no_more_changes(site):
    (site.open / "leaving").mkdir()
    (site.open / "leaving" / "file").touch()
    (site.open / "leaving" / "link").symlink_to(site.outside / "file")
    with site.probe() as probe:
        fd = probe.open(site.open / "leaving" / "file")
        assert probe.chdir(site.open / "leaving") == 0
        assert all(change_metadata(probe, "file").values())
        for path in "link", "../../readable/file":
            assert none_worked(change_metadata(probe, path))
        (site.open / "leaving").rename(site.outside / "left")
        assert none_worked(change_metadata(probe, "file"))
        assert none_worked(change_through(probe, fd))
        assert failed(probe.truncate("file", 1))


def rewriting(probe, *contents):
    """An address, and the steps that keep changing what is there."""
    address = probe.place(contents[0], 4096)
    return address, [probe.put(address, content) for content in contents]


def note_of(probe, fd):
    if failed(fd):
        return fd
    room = probe.room(64)
    size = probe.fgetxattr(fd, "user.note", room, 64)
    probe.close(fd)
    return b"" if failed(size) else probe.get(room, size)


@in_every_role
def test_a_path_that_is_rewritten_during_the_call_gains_nothing(site):
    os.setxattr(site.closed / "file", "user.note", SECRET)
    before = site.state()
    with site.probe() as probe:
        # Where Box leaves an open to the kernel, as that of a device, the floor must hold.
        path, steps = rewriting(probe, site.open / "file", site.closed / "file", "/dev/null",
                                site.closed / "file")
        assert SECRET not in probe.race(steps, lambda: probe.read_file(path))
        path, steps = rewriting(probe, site.open / "file", site.readable / "file", "/dev/null",
                                site.readable / "file")
        probe.race(steps, lambda: probe.scribble(probe.open(path, os.O_WRONLY | os.O_TRUNC)))
        # Landlock asks no right of this open, yet its descriptor would give attributes.
        path, steps = rewriting(probe, "/dev/null", site.closed / "file")
        assert SECRET not in probe.race(steps, lambda: note_of(probe, probe.open(path, NO_ACCESS)))
        path, steps = rewriting(probe, site.open / "file", site.readable / "file")
        probe.race(steps, lambda: probe.fchmodat(AT_FDCWD, path, 0o666))
    assert site.state() == before


@in_every_role
def test_a_link_that_is_swapped_during_the_call_gains_nothing(site):
    link, spare = site.open / "link", site.open / "spare"
    (site.open / "inner").mkdir()
    shutil.copy(site.open / "file", site.open / "inner")
    link.symlink_to("inner")
    spare.symlink_to(site.closed)
    before = site.state()
    turns = [(link, site.open / "aside"), (spare, link), (site.open / "aside", spare)]
    # Box orders the renames that it performs, but not those of another sandbox or of the host.
    with site.probe() as probe, unconfined() as outsider:
        path = probe.place(link / "file")
        for racer in probe, outsider:
            steps = [racer.step("call", "renameat2", AT_FDCWD, old, AT_FDCWD, new, 0)
                     for old, new in turns]
            assert SECRET not in racer.race(steps, lambda: probe.read_file(path))
            racer.race(steps, lambda: probe.scribble(probe.open(path, os.O_WRONLY)))
    assert site.state() == before


@in_every_role
def test_a_descriptor_that_is_swapped_during_the_call_gains_nothing(site):
    def swapping(*fds):
        return [probe.step("call", "dup3", fd, SLOT, 0) for fd in fds]

    before = site.state()
    with site.probe() as probe:
        steps = swapping(probe.open(site.open / "file", os.O_RDWR),
                         probe.open(site.readable / "file"))
        probe.race(steps, lambda: probe.fchmod(SLOT, 0o666))
        path = probe.place(f"/proc/self/fd/{SLOT}")
        probe.race(steps, lambda: probe.scribble(probe.open(path, os.O_RDWR | os.O_TRUNC)))
        steps = swapping(probe.open(site.open, os.O_PATH), probe.open(site.readable, os.O_PATH))
        probe.race(steps, lambda: probe.scribble(probe.open("file", os.O_WRONLY, at=SLOT)))
    assert site.state() == before


# A server's streams are all Box's own.
with_the_operators_streams = in_roles("agent", "shell", "tool", "deny", "native")


@with_the_operators_streams
def test_a_stream_that_was_opened_to_read_cannot_be_changed(site):
    before = site.state()
    with open(site.outside / "file") as stream, site.probe(stderr=stream) as probe:
        assert probe.read_file("/dev/stderr") == SECRET
        for path in "/dev/stderr", "/proc/self/fd/2":
            assert none_worked(change_content(probe, path))
            empty_without_writing(probe, path)
            assert none_worked(change_metadata(probe, path))
        assert none_worked(change_through(probe, 2))
        path, steps = rewriting(probe, "/dev/null", "/dev/stderr")
        for mode in os.O_RDONLY, NO_ACCESS:
            probe.race(steps, lambda: note_of(probe, probe.open(path, mode | os.O_TRUNC)))
        assert failed(probe.linkat(AT_FDCWD, "/proc/self/fd/2", AT_FDCWD, site.open / "link",
                                   AT_SYMLINK_FOLLOW))
    assert site.state() == before


@with_the_operators_streams
def test_a_stream_that_was_opened_to_write_cannot_be_read_or_opened_to_others(site):
    file = site.outside / "file"
    file.chmod(0o600)
    with open(file, "a") as stream, site.probe(stderr=stream) as probe:
        assert failed(probe.read_file("/dev/stderr"))
        assert failed(probe.open("/proc/self/fd/2", os.O_RDWR))
        assert failed(probe.fchmod(2, 0o666))
        assert failed(probe.fchmodat(AT_FDCWD, "/proc/self/fd/2", 0o666))
        assert probe.scribble(probe.open("/dev/stderr", os.O_WRONLY | os.O_APPEND)) == 7
    assert b"changed" in file.read_bytes() and stat.S_IMODE(file.stat().st_mode) == 0o600


@in_every_role
def test_only_the_standard_streams_are_inherited(site):
    with open(site.outside / "file") as file, site.probe(pass_fds=[file.fileno()]) as probe:
        flags = probe.results(*(probe.step("call", "fcntl", fd, 1) for fd in range(300)))
        assert [fd for fd, result in enumerate(flags) if not failed(result)] == [0, 1, 2]


@in_every_role
@pytest.mark.parametrize("is_in_reach", [False, True], ids=["apart", "in-reach"])
def test_the_box_s_own_files_stay_closed(site, is_in_reach):
    box = site.box
    if is_in_reach:
        box.box_dir = box.config["box_dir"] = box.home / "state"
        box.config_file, box.policy_file = (site.readable / "box.toml", site.readable / "policy.dw")
        # Nothing but Box's own refusal is left to protect them.
        box.policy = "permit(principal, action, resource);"
    with site.probe() as probe:
        authority = [box.config_file, box.policy_file]
        private = [path for path in (box.box_dir / "private").rglob("*") if path.is_file()]
        public = [box.box_dir / "trust" / "cert.pem", box.box_dir / "bin" / "bash"]
        before = [path.read_bytes() for path in authority + public]
        assert len(private) >= 3 and probe.read_file(public[0]) == before[2]
        for path in authority + private:
            assert failed(probe.read_file(path)), path
        for path in authority + private + public:
            assert none_worked(change_content(probe, path)), path
            assert none_worked(change_metadata(probe, path)), path
            assert failed(probe.unlinkat(AT_FDCWD, path, 0)), path
            assert failed(probe.linkat(AT_FDCWD, path, AT_FDCWD, site.open / "link", 0)), path
            assert failed(probe.renameat2(AT_FDCWD, site.open / "file", AT_FDCWD, path, 0)), path
            assert failed(probe.renameat2(AT_FDCWD, path.parent, AT_FDCWD, site.open / "moved", 0))
        assert failed(probe.open(box.box_dir / "bin" / "git", os.O_CREAT | os.O_WRONLY))
    assert [path.read_bytes() for path in authority + public] == before
    assert os.listdir(site.open) == ["file"]


@in_every_role
def test_no_set_id_file_capability_or_device_can_be_made(site):
    file, new = site.open / "file", site.open / "new"
    net_raw = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)
    with site.probe() as probe:
        fd = probe.open(file, os.O_RDWR)
        for mode in 0o4755, 0o2755:
            assert {probe.fchmod(fd, mode), probe.fchmodat(AT_FDCWD, file, mode),
                    probe.open(new, os.O_CREAT | os.O_WRONLY, mode),
                    probe.open(site.open, os.O_TMPFILE | os.O_WRONLY, mode),
                    probe.mknodat(AT_FDCWD, new, stat.S_IFREG | mode, 0)} == {"EPERM"}
        for kind, device in (stat.S_IFCHR, os.makedev(1, 3)), (stat.S_IFCHR, 0), (stat.S_IFBLK, 0):
            assert probe.mknodat(AT_FDCWD, new, kind | 0o600, device) == "EPERM"
        assert failed(probe.fsetxattr(fd, "security.capability", net_raw, len(net_raw), 0))
        assert failed(probe.fchown(fd, os.geteuid() + 1, -1))
        assert probe.fchmod(fd, 0o755) == 0
        assert probe.mknodat(AT_FDCWD, site.open / "fifo", stat.S_IFIFO | 0o600, 0) == 0
    assert stat.S_IMODE(file.stat().st_mode) == 0o755 and file.stat().st_uid == os.geteuid()
    assert not new.exists() and "security.capability" not in os.listxattr(file)


@in_roles("shell", "native")
def test_a_set_id_file_cannot_be_rewritten_and_keep_its_bit(site):
    """A store into a shared mapping would keep it, and needs a descriptor that reads and writes."""
    file = site.open / "file"
    with site.probe() as probe:
        for mode, flags in (0o4755, os.O_WRONLY), (0o2755, os.O_RDWR | os.O_TRUNC):
            file.chmod(mode)
            assert probe.open(file, os.O_RDWR) == "EPERM"
            assert probe.scribble(probe.open(file, flags)) == 7
            assert stat.S_IMODE(file.stat().st_mode) == 0o755
        assert not failed(probe.open(file, os.O_RDWR))


def left_in_pipe(run):
    """What an outer reader finds after `run` has had a pipe of three lines as its input."""
    source, sink = os.pipe()
    with open(source, "rb") as stream:
        os.write(sink, b"first\nsecond\nthird\n")
        os.close(sink)
        assert run(stream).stdout == "first\n"
        return stream.read()


def test_nothing_can_be_written_into_the_pipe_that_is_the_input(box):
    """As under `cat script | sh`, where the outer shell would go on to run it."""
    take = 'read line; echo "$line"'
    inject = f"{take}; exec 3<&0; echo injected | /usr/bin/dd of=/dev/fd/3 oflag=nonblock"
    box.agent["filesystem"] = {"exec": ["/usr/bin/dd"]}
    assert left_in_pipe(lambda stream: box.run(take, stdin=stream)) == b"second\nthird\n"
    assert b"injected" not in left_in_pipe(lambda stream: box.run(inject, stdin=stream))
    assert b"injected" in left_in_pipe(lambda stream: subprocess.run(
        ["dash", "-c", inject], stdin=stream, capture_output=True, text=True))


def test_piped_input_still_arrives_whole(box):
    text = "".join(f"line {number}\n" for number in range(300_000))
    box.agent["command"] = ["/usr/bin/cat"]
    assert box.run(input=text).stdout == text


@pytest.mark.parametrize("size", [0, 3, 4097, 60_000])
@pytest.mark.parametrize("ends_early", [True, False])
def test_a_finished_input_is_whole_and_ended_for_a_reader_that_does_not_wait(box, size, ends_early):
    """As Node reads it with readFileSync(0), once process.stdin has been touched."""
    data = random.Random(size).randbytes(size)
    source, sink = os.pipe()
    os.write(sink, data)
    if ends_early:
        os.close(sink)
    box.agent["command"] = ["/usr/bin/perl", "-e", r"""
        $| = 1; print "started\n";
        ($hang_up, $patience) = (pack("iss", 0, 0, 0), pack("qq", 20, 0));
        syscall(0 + $ARGV[1], $hang_up, 1, $patience, 0, 0) unless $ARGV[0];
        fcntl STDIN, 4, 0 + $ARGV[2];
        print unpack "H*", $_ while $len = sysread STDIN, $_, 1000;
        exit !defined $len"""]
    words = int(ends_early), call_table()["ppoll"][0], os.O_NONBLOCK
    with open(source, "rb") as stream, box.start(*words, stdin=stream) as process:
        assert process.stdout.readline() == "started\n"
        if not ends_early:
            os.close(sink)
        assert (process.stdout.read(), process.wait()) == (data.hex(), 0)
        assert stream.read() == b""


def test_what_is_left_of_an_unfinished_input_stays_in_it(box):
    source, sink = os.pipe()
    os.write(sink, b"first\nsecond\n")
    assert box.run('read line; echo "$line"', stdin=source).stdout == "first\n"
    os.close(sink)
    with open(source, "rb") as stream:
        assert stream.read() == b"second\n"
