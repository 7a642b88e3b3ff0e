"""The real git, outside any box."""

import subprocess

from support.harness import SYSTEM_PATH

GIT_ENV = {"PATH": SYSTEM_PATH, "GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1",
           "GIT_AUTHOR_NAME": "Test", "GIT_AUTHOR_EMAIL": "test@example.test",
           "GIT_COMMITTER_NAME": "Test", "GIT_COMMITTER_EMAIL": "test@example.test"}


def git(directory, *arguments):
    return subprocess.run(["git", *map(str, arguments)], cwd=directory, env=GIT_ENV, check=True,
                          capture_output=True, text=True).stdout
