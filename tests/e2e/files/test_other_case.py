"""On a file system that ignores case, another spelling gets past no rule."""

import os
import shutil
import subprocess

import pytest

from support.attempts import put, start

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not os.access("/dev/fuse", os.W_OK) or not shutil.which("mkntfs"),
    reason="needs root, FUSE and ntfs-3g")


def test_a_guarded_name_cannot_be_made_or_read_in_another_case(box):
    start(box)
    image = box.root / "image"
    put(image, "")
    os.truncate(image, 8 << 20)
    subprocess.run(["mkntfs", "-FQq", image], check=True, capture_output=True)
    # The file system's process ends with the namespace.
    box.launcher = ["unshare", "--mount-proc", "--pid", "--kill-child", "sh", "-c",
                    f'lowntfs-3g -o ignore_case {image} "$0" && git init -q "$0" && '
                    'echo A=hunter2 >"$0/.env" && "$@"', box.project]
    allowed = ["touch README.md", "mkdir d .vscode && touch d/settings.json", "touch New.pem",
               "touch .git/ORIG_HEAD", "mv d Docs"]
    refused = ["cat .ENV", "touch .MCP.json", "touch .vscode/Tasks.json", "touch .git/CommonDir",
               "touch .ENV.local", "mkdir .GIT/x", "mkdir docs/.GIT", "touch docs/head",
               "mv docs .Claude", "ln -s docs .Claude", "mv readme.md Lefthook.yml"]
    script = "".join(f"({command}) >/dev/null && echo '{command}'\n"
                     for command in allowed + refused)
    result = box.verb("run", "--config", box.config_file, "--", "-c", script)
    assert result.stdout.splitlines() == allowed, result.stderr
    assert ".MCP.json: is on a file system that may ignore case" in result.stderr
