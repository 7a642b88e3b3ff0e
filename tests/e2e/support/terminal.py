"""An operator at a terminal: an interactive bash on a pty, from which `box run` is typed."""

import contextlib
import fcntl
import os
import re
import select
import shlex
import signal
import struct
import subprocess
import termios
import time

from support.harness import BOX, PATIENCE, wait_until
from support.live_box import is_running


class Terminal:
    def __init__(self, box):
        self.box = box
        self.master, slave = os.openpty()
        self.resize(24, 80)
        self.unread = ""
        self.shell = subprocess.Popen(
            ["/usr/bin/bash", "--norc", "--noediting", "-i"], stdin=slave, stdout=slave,
            stderr=slave, env={**box.environment, "PS1": "outside> ", "HISTFILE": "/dev/null"},
            start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(slave)
        self.expect("outside> ")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.shell.send_signal(signal.SIGHUP)
        os.close(self.master)
        self.shell.wait()
        try:
            wait_until(lambda: not self.jobs())
        finally:
            for pid in self.jobs():
                os.kill(pid, signal.SIGKILL)

    def jobs(self):
        """The processes of the terminal's session. A box takes a moment to follow the hang-up."""
        found = []
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with contextlib.suppress(ProcessLookupError):
                if os.getsid(pid) == self.shell.pid and is_running(pid):
                    found.append(pid)
        return found

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.master, text.encode())

    def run_box(self, *arguments, before="", after=""):
        self.box.write()
        words = [*self.box.wrapper, BOX, "run", "--config", self.box.config_file, "--", *arguments]
        self.type(before + shlex.join(map(str, words)) + after + "\n")

    def expect(self, pattern, seconds=30):
        deadline = time.monotonic() + seconds * PATIENCE
        while not (found := re.search(pattern, self.unread)):
            left = deadline - time.monotonic()
            assert left > 0 and select.select([self.master], [], [], left)[0], self.unread
            self.unread += os.read(self.master, 4096).decode(errors="replace")
        self.unread = self.unread[found.end():]
        return found

    def expect_status(self, status):
        self.expect("outside> ")
        self.type("echo status=$?\n")
        assert int(self.expect(r"status=(\d+)")[1]) == status
