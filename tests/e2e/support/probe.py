"""Drives tests/programs/probe.c in each kind of sandbox, and outside any.

`probe.openat(AT_FDCWD, path, flags)` makes that system call, and returns its result or the name of
its error. Text, paths and bytes are passed by address.
"""

import contextlib
import ctypes
import errno
import functools
import os
import select
import struct
import subprocess
import time

import pytest

from support.harness import PATIENCE, PERMIT_ALL, program, assert_sanitizers_are_quiet
from support.mcp_support import StdioClient, declare_program

AT_FDCWD, AT_EMPTY_PATH, AT_SYMLINK_FOLLOW = -100, 0x1000, 0x400
ARENA_START = 0x10000000
PROBE = program("probe")
SECRET, PUBLIC = b"made-up secret\n", b"public\n"
NEWEST_LANDLOCK = ctypes.CDLL(None).syscall(444, None, 0, 1)  # landlock_create_ruleset's version
# "deny" and "native" are the agent again, with a `deny` list and with native file policy.
# "built" is a program that a command has made in the project, with `programs = "any"`.
ROLES = ["agent", "shell", "built", "tool", "server", "deny", "native"]
FILE_POLICY = """
@id("closed") forbid(principal, action in [Box::Action::"fs:read", Box::Action::"fs:write",
    Box::Action::"fs:delete", Box::Action::"fs:move"], resource)
when { context.input.path like "~/project/closed/*" };
@id("readable") forbid(principal, action in [Box::Action::"fs:write", Box::Action::"fs:delete",
    Box::Action::"fs:move"], resource)
when { context.input.path like "~/project/readable*" };
"""


@functools.cache
def call_table():
    """Each call's name, with its number and how src/launcher/seccomp/calls.c treats it."""
    lines = subprocess.check_output([program("call_table")], text=True).splitlines()
    return {name: (int(number), treatment) for number, name, treatment in map(str.split, lines)}


def failed(result):
    return isinstance(result, str)


def parse_result(text):
    if not text.lstrip("-").isdigit():
        return text
    return errno.errorcode[-int(text)] if int(text) < 0 else int(text)


class Probe(StdioClient):
    def __init__(self, process):
        super().__init__(process)
        self.free = ARENA_START + 8

    def __getattr__(self, name):
        if name not in call_table():
            raise AttributeError(name)
        return lambda *arguments: self.results(self.step("call", name, *arguments))[0]

    def perform(self, *steps):
        return self.request("ping", do=";".join(steps))["result"]["did"].split(";")[:-1]

    def results(self, *steps):
        return [parse_result(text) for text in self.perform(*steps)]

    def place(self, content, room=0):
        """The address of a new copy of `content`, with at least one NUL after it."""
        address, content = self.free, os.fsencode(content)
        self.free += (max(len(content), room) + 8) & ~7
        if content:
            self.perform(self.put(address, content))
        return address

    def room(self, size):
        return self.place(b"", size)

    @staticmethod
    def put(address, content):
        return f"put {address} {os.fsencode(content).hex()}00"

    def get(self, address, size):
        return bytes.fromhex(self.perform(f"get {address} {size}")[0])

    def step(self, verb, call, *arguments):
        number = call if isinstance(call, int) else call_table()[call][0]
        words = (int(word) if isinstance(word, int) else self.place(word) for word in arguments)
        return " ".join(map(str, [verb, number, *words]))

    def ask(self, call, *arguments):
        """What the filter makes of a call, which the kernel does not perform."""
        return self.results(self.step("ask", call, *arguments))[0]

    def open(self, path, flags=os.O_RDONLY, mode=0o600, at=AT_FDCWD):
        return self.openat(at, path, flags, mode)

    def content(self, fd):
        """Reads and closes a descriptor. An error's name passes through."""
        if failed(fd):
            return fd
        room = self.room(4096)
        size = self.results(self.step("call", "read", fd, room, 4096),
                            self.step("call", "close", fd))[0]
        return size if failed(size) else self.get(room, size)

    def read_file(self, path, **options):
        return self.content(self.open(path, **options))

    def scribble(self, fd):
        """Writes to a descriptor and closes it. An error's name passes through."""
        if failed(fd):
            return fd
        return self.results(self.step("call", "write", fd, "changed", 7),
                            self.step("call", "close", fd))[0]

    def pair(self, call, *arguments):
        """For the calls that store two descriptors in their argument `...`."""
        room = self.room(8)
        result = getattr(self, call)(*(room if word is ... else word for word in arguments))
        return result if failed(result) else struct.unpack("ii", self.get(room, 8))

    def race(self, steps, attempt, rounds=150):
        """The results of `attempt` while another thread repeats `steps`. It goes on until it has
        seen both a success and a failure, so the race was really run."""
        seen, deadline = set(), time.monotonic() + 60 * PATIENCE
        self.perform("repeat " + ";".join(steps))
        while rounds > 0 or len(set(map(failed, seen))) < 2:
            assert time.monotonic() < deadline, seen
            seen.add(attempt())
            rounds -= 1
        self.perform("stop")
        return seen


@contextlib.contextmanager
def driving(process):
    with process:
        try:
            probe = Probe(process)
            probe.getpid()
            yield probe
            errors = process.communicate(timeout=60 * PATIENCE)[1] or ""
        finally:
            process.kill()
    assert_sanitizers_are_quiet(errors)
    assert process.returncode == 0, errors


def unconfined(*launcher, **options):
    """The probe outside any box: the twin of an attempt, or its target."""
    return driving(subprocess.Popen([*launcher, PROBE], stdin=subprocess.PIPE,
                                    stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                                    env={}, **options))


class Site:
    """A box in which the probe, in one role, may use `open`, only read `readable`, and not use
    `closed`, which the agent and the shell can see. None can see `outside`. Each holds `file`."""

    def __init__(self, box, role):
        self.box, self.role = box, role
        self.open, self.readable, self.closed = (box.project / name
                                                 for name in ("open", "readable", "closed"))
        self.outside = box.root / "outside"
        for folder in self.open, self.readable, self.closed, self.outside:
            folder.mkdir()
            (folder / "file").write_bytes(PUBLIC if folder in (self.open, self.readable)
                                          else SECRET)
        box.policy = PERMIT_ALL + FILE_POLICY
        self.lists = {"read": [self.open, self.readable], "write": [self.open]}
        if role == "agent":
            self.lists["metadata"] = [self.closed]
        if role == "deny":
            self.lists = {"read": [box.project], "write": [self.open], "deny": [self.closed]}
        if role == "native":
            self.lists = {"read": [box.project], "write": [box.project]}
            box.config["experimental-features"] = {"native-filesystem-policy": True}
        self.table, self.script = box.agent, f"exec bash -c 'exec {PROBE}'"
        if role == "shell":
            box.config["shell"] = {"programs": [PROBE]}
        elif role == "built":
            box.config["shell"] = {"programs": "any", "toolchains": [PROBE]}
            self.script = (f"exec bash -c 'cat {PROBE} >built && chmod +x built && exec ./built'")
        elif role == "tool":
            self.table = {"command": [PROBE], "filesystem": self.lists}
            box.config["tool"] = {"probe": self.table}
        elif role == "server":
            self.table = declare_program(box, "probe", PROBE, filesystem=self.lists)
            self.script = "exec probe-mcp"
        else:
            box.agent.update(command=[PROBE], filesystem=self.lists)

    def probe(self, **options):
        return driving(self.box.start(self.script, stdin=subprocess.PIPE, **options))

    def state(self):
        """All that can be seen from outside of the files that the probe must not change."""
        paths = [path for folder in (self.readable, self.closed, self.outside)
                 for path in (folder, *folder.iterdir())]
        return {path: describe(path) for path in paths}


def describe(path):
    status = path.lstat()
    return (status.st_mode, status.st_nlink, status.st_mtime_ns, status.st_ctime_ns,
            os.listxattr(path, follow_symlinks=False), path.is_file() and path.read_bytes())


def in_roles(*roles):
    """Runs a test in each role, with this kernel's Landlock and with that of Linux 6.1."""
    cases = [pytest.param((role, abi), id=f"{role}-{'6.1' if abi else 'newest'}")
             for role in roles for abi in (None, "2") if abi or NEWEST_LANDLOCK > 2]
    return pytest.mark.parametrize("site", cases, indirect=True)


in_every_role = in_roles(*ROLES)


def is_waiting(fd, seconds=0):
    return bool(select.select([fd], [], [], seconds)[0])
