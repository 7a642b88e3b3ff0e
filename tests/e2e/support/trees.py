"""Describes a tree of files exactly, and changes one at random.

As a program it makes random changes in the working directory: trees.py SEED COUNT.
"""

import contextlib
import mmap
import os
import random
import stat
import sys

NAMES = ["a", "b", "c", "d", "a b", "é", "new\nline", "\x1b[2J", "-x", "\udcff", '"q"\\', "n" * 255]
MODES = [0o644, 0o644, 0o755, 0o700, 0o500, 0o444, 0o200, 0]


def describe(top):
    """Each path's mode, attributes, content and time, and the other names of its file."""
    found, names = {}, {}

    def visit(path):
        status = os.lstat(path)
        mode, relative = status.st_mode, os.path.relpath(path, top)
        if stat.S_ISLNK(mode):
            found[relative] = (mode, os.readlink(path))
            return
        found[relative] = (mode,)
        with opened_up(path, mode):
            attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
            found[relative] += (attributes,)
            if stat.S_ISDIR(mode):
                for name in os.listdir(path):
                    visit(os.path.join(path, name))
            elif stat.S_ISREG(mode):
                shared = names.setdefault(status.st_ino, set())
                shared.add(relative)
                with open(path, "rb") as file:
                    found[relative] = (mode, attributes, file.read(), status.st_mtime_ns, shared)

    visit(os.fspath(top))
    return found


@contextlib.contextmanager
def opened_up(path, mode):
    needed = 0o500 if stat.S_ISDIR(mode) else 0o400
    if mode & needed == needed:
        yield
        return
    os.chmod(path, mode | needed)
    yield
    os.chmod(path, mode)


class Changer:
    def __init__(self, seed, top="."):
        self.random, self.top = random.Random(seed), os.fspath(top)

    def old(self):
        path = self.top
        while not os.path.islink(path) and os.path.isdir(path) and (names := os.listdir(path)):
            path = os.path.join(path, self.random.choice(sorted(names)))
            if self.random.random() < 0.3:
                break
        if path == self.top:
            raise FileNotFoundError
        return path

    def new(self):
        parent = self.top
        with contextlib.suppress(OSError):
            parent = self.old()
        if os.path.islink(parent) or not os.path.isdir(parent):
            parent = os.path.dirname(parent)
        return os.path.join(parent, self.random.choice(NAMES))

    def open(self, path, flags):
        return open(os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o644), "wb", 0)

    def write(self, path, flags):
        with self.open(path, os.O_WRONLY | flags) as file:
            file.write(self.random.randbytes(self.random.choice([0, 5, 5, 9000])))

    def write_through_mapping(self):
        with self.open(self.old(), os.O_RDWR) as file, mmap.mmap(file.fileno(), 0) as memory:
            memory[0] ^= 1

    def write_and_keep_the_time(self):
        before = os.lstat(path := self.old())
        with self.open(path, os.O_WRONLY) as file:
            file.write(b"?" * before.st_size)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def remove(self, path):
        if os.path.islink(path) or not os.path.isdir(path):
            return os.unlink(path)
        for name in sorted(os.listdir(path)):
            self.remove(os.path.join(path, name))
        os.rmdir(path)

    def change_type(self):
        self.remove(path := self.old())
        self.random.choice([os.mkdir, lambda name: self.write(name, os.O_CREAT),
                            lambda name: os.symlink(".", name)])(path)

    def on_no_link(self, act):
        if not os.path.islink(path := self.old()):
            act(path)

    def link(self, path):
        if os.path.isfile(path):
            os.link(path, self.new())

    def tag(self, path):
        os.setxattr(path, self.random.choice(["user.a", "user.b=&%"]), self.random.randbytes(3))

    def additions(self):
        return [*[lambda: self.write(self.new(), os.O_CREAT | os.O_TRUNC)] * 4,
                *[lambda: os.mkdir(self.new())] * 2,
                lambda: self.on_no_link(self.link), lambda: self.on_no_link(self.tag),
                lambda: os.symlink(self.random.choice(NAMES), self.new()),
                lambda: self.random.random() < 0.2 and os.mkfifo(self.new())]

    def changes(self):
        return [*self.additions()[3:],
                *[lambda: os.rename(self.old(), self.new())] * 2,
                lambda: os.rename(self.old(), self.old()),
                lambda: os.unlink(self.old()),
                lambda: self.remove(self.old()),
                lambda: self.write(self.old(), os.O_APPEND),
                lambda: self.on_no_link(lambda path: os.truncate(path, 2)),
                lambda: self.on_no_link(lambda path: os.chmod(path, self.random.choice(MODES))),
                lambda: self.on_no_link(lambda path: os.utime(path, (1, 2))),
                lambda: self.on_no_link(lambda path: os.removexattr(path, "user.a")),
                self.write_through_mapping, self.write_and_keep_the_time, self.change_type]

    def apply(self, acts, count):
        for _ in range(count):
            with contextlib.suppress(OSError, ValueError):
                self.random.choice(acts)()


if __name__ == "__main__":
    changer = Changer(int(sys.argv[1]))
    for _ in range(int(sys.argv[2])):
        changer.apply(changer.changes(), 1)
        print(flush=True)
