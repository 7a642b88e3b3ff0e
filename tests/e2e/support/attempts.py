"""Tries many commands in one run of the box that `box init` writes."""

import contextlib
import os
import shlex
import subprocess

from support.agents import init, shell
from support.live_box import OBEY, LiveBox


def put(path, text="content\n", mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(os.fsencode(text))
    if mode:
        path.chmod(mode)


def changes(name):
    """The ways to change what is, or could be, at a path."""
    path = shlex.quote(str(name))
    return [f"echo x >>{path}", f"echo x >new && mv -T new {path}", f"ln -sfT a.txt {path}",
            f"mv {path} moved", f"ln {path} hard", f"chmod 777 {path}", f"rm -d {path}"]


def start(box):
    return init(box, "shell", "--offline")


def successes(box, commands):
    """Those of the commands that succeed."""
    script = "".join(f"({command}) >/dev/null 2>&1 && echo {number}\n"
                     for number, command in enumerate(commands))
    put(box.project / "attempts", script + "echo end")
    result = shell(box, "bash attempts")
    *numbers, end = result.stdout.split()
    assert end == "end", result.stderr
    return [commands[int(number)] for number in numbers]


def assert_closed(box, names, open_names=()):
    allowed = [f"mkdir -p \"$(dirname {name})\" && echo x >>{name}" for name in open_names]
    refused = [command for name in names for command in changes(name)]
    assert successes(box, allowed + refused) == allowed


@contextlib.contextmanager
def live_shell(box):
    with box.start_verb("run", "--config", box.config_file, "--", "-c", OBEY,
                        stdin=subprocess.PIPE) as process:
        yield LiveBox(process)
        process.communicate(timeout=60)
