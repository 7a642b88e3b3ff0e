"""On a file system that ignores case, another spelling gets past no rule."""

import os
import shutil
import subprocess

import pytest

from support.attempts import put, start

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root to mount")


def run_on(box, make, mount, allowed, refused):
    """With a new file system as the project. Its process, if any, ends with the namespace."""
    start(box)
    image = box.root / "image"
    put(image, "")
    os.truncate(image, 8 << 20)
    subprocess.run([*make.split(), image], check=True, capture_output=True)
    box.launcher = ["unshare", "--mount-proc", "--pid", "--kill-child", "sh", "-c",
                    f'{mount.format(image)} && "$@"', box.project]
    script = "".join(f"({command}) >/dev/null && echo '{command}'\n"
                     for command in allowed + refused)
    result = box.verb("run", "--config", box.config_file, "--", "-c", script)
    assert result.stdout.splitlines() == allowed, result.stderr
    assert ".MCP.json: is on a file system that may ignore case" in result.stderr


FILL = ' && git init -q "$0" && echo A=hunter2 >"$0/.env"'
ALLOWED = ["touch README.md", "mkdir d .vscode && touch d/settings.json", "touch New.pem",
           "touch .git/ORIG_HEAD", "mv d Docs"]
REFUSED = ["cat .ENV", "touch .MCP.json", "touch .vscode/Tasks.json", "touch .git/CommonDir",
           "touch .ENV.local", "mkdir .GIT/x", "mkdir docs/.GIT", "touch docs/head",
           "mv docs .Claude", "ln -s docs .Claude", "mv readme.md Lefthook.yml"]


@pytest.mark.skipif(not os.access("/dev/fuse", os.W_OK) or not shutil.which("mkntfs"),
                    reason="needs FUSE and ntfs-3g")
def test_a_guarded_name_cannot_be_made_or_read_in_another_case(box):
    run_on(box, "mkntfs -FQq", 'lowntfs-3g -o ignore_case {} "$0"' + FILL, ALLOWED,
           [*REFUSED, "touch .mcp.j\u017fon"])


@pytest.mark.skipif(not os.path.exists("/sys/fs/ext4/features/casefold")
                    or not os.path.exists("/dev/loop-control"),
                    reason="needs a kernel with casefold and loop devices")
@pytest.mark.parametrize("folder, fill, allowed, refused", [
    ("", FILL, ALLOWED, [*REFUSED, "touch .git/con\ufb01g.worktree", "cat .git/CONFIG"]),
    ("a", "", ["touch a/README"], ["touch a/.MCP.json", "touch a/.mcp.j\u017fon"]),
    ("a", ' && echo x >"$0/a/a.key"', ["touch a/README"],
     ["cat a/a.\u212aey", "touch a/.MCP.json"])])
def test_nor_in_a_casefold_directory(box, folder, fill, allowed, refused):
    run_on(box, "mkfs.ext4 -q -O casefold",
           f'mount {{}} "$0" && rmdir "$0/lost+found" && mkdir -p "$0/{folder}" && '
           f'chattr +F "$0/{folder}"{fill}', allowed, refused)
