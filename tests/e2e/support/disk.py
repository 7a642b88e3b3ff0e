"""A disk that a test can fill."""

import os
import subprocess
from pathlib import Path

from support.harness import IS_TRACED, wait_until

PAGE = os.sysconf("SC_PAGESIZE")
FILES = 8192 if IS_TRACED else 64  # that back end lays each view out in `box_dir`


class Disk:
    """A small tmpfs for `box_dir`, in a mount namespace that only the test's boxes enter."""

    def __init__(self, box):
        folder = box.root / "disk"
        folder.mkdir()
        is_root = os.geteuid() == 0
        self.holder = subprocess.Popen(
            [*box.launcher, "unshare", "--mount",
             *([] if is_root else ["--map-current-user", "--keep-caps"]), "sh", "-c",
             f'mount -t tmpfs -o size=8m,nr_inodes={FILES} tmpfs "$0" && echo up && read _',
             folder],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline() == b"up\n"
        self.path = Path(f"/proc/{self.holder.pid}/root{folder}")
        box.box_dir = box.config["box_dir"] = folder / "state"
        box.launcher = [*box.launcher, "nsenter", f"--target={self.holder.pid}", "--mount",
                        *([] if is_root else ["--user", "--preserve-credentials"])]

    def wipe(self):
        """A file that a sandbox had mounted is freed a moment after the sandbox."""
        subprocess.run(["find", self.path, "-mindepth", "1", "-delete"], check=True)
        wait_until(lambda: (now := os.statvfs(self.path)).f_ffree == now.f_files - 1)

    def leave(self, pages=None, files=None):
        for filler in self.path.glob("filler*"):
            filler.unlink()
        free = os.statvfs(self.path)
        if pages is not None:
            (self.path / "filler").write_bytes(bytes((free.f_bfree - pages) * PAGE))
        for number in range(0 if files is None else free.f_ffree - files):
            (self.path / f"filler{number}").touch()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.holder.communicate()
