"""Runs the containers of a pod's specification on this machine's /usr, much as a kubelet would.

Only root can give the volumes another owner. For anybody else they are the user's own.
"""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from support.harness import BUILD, NODE_MODULES

IS_ROOT = os.geteuid() == 0
IMAGE_VARIABLES = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/home/box"}


def publish_config_map(volume, files, generation):
    """Each name is a link through `..data`, which moves on to each new folder of files."""
    earlier = list(volume.glob("..20*"))
    folder = volume / f"..2027_01_01_00_00_00.{generation}"
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)
        if not earlier:
            (volume / name).symlink_to(f"..data/{name}")
    (volume / "..data_tmp").symlink_to(folder.name)
    (volume / "..data_tmp").rename(volume / "..data")
    for old in earlier:
        shutil.rmtree(old)


class Pod:
    def __init__(self, folder, specification, network):
        self.specification, self.network = specification, network
        self.root, self.volumes = folder / "image", folder / "volumes"
        self.identity = specification["securityContext"]
        for name in "usr", "etc", "dev", "proc", "local/bin", "local/box", "local/node_modules":
            (self.root / name).mkdir(parents=True)
        for name in "bin", "lib", "lib64", "sbin":
            (self.root / name).symlink_to(f"usr/{name}")
        (self.root / "local/bin/box").symlink_to("../box/box")
        (self.root / "local/bin/claude").symlink_to("../node_modules/.bin/claude")
        shutil.copytree("/etc/alternatives", self.root / "etc/alternatives", symlinks=True)
        shutil.copy("/etc/ld.so.cache", self.root / "etc")
        # The image does not know the pod's user.
        self.add_file("etc/passwd", "root:x:0:0::/root:/bin/bash\n")
        self.add_file("etc/ssl/certs/ca-certificates.crt", network.certificates.ca.read_text())
        for volume in specification["volumes"]:
            (path := self.volumes / volume["name"]).mkdir(parents=True)
            if IS_ROOT:
                os.chown(path, 0, self.identity["fsGroup"])
            path.chmod(0o2777)

    def add_file(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def mounts_of(self, container):
        yield "--bind", self.root, self.root
        for source, target in [("/usr", "usr"), ("/dev", "dev"), (BUILD, "local/box"),
                               (NODE_MODULES, "local/node_modules"),
                               (self.root / "local", "usr/local")]:
            yield "--rbind", source, self.root / target
        yield "-t", "proc", "proc", self.root / "proc"
        for mount in container["volumeMounts"]:
            target = self.root / Path(mount["mountPath"]).relative_to("/")
            target.mkdir(parents=True, exist_ok=True)
            access = "ro" if mount.get("readOnly") else "rw"
            yield "-o", f"bind,{access}", self.volumes / mount["name"], target
        yield "-o", "remount,bind,ro", self.root

    def run(self, container, values):
        """`values` has each variable that the container lists."""
        user, group = self.identity["runAsUser"], self.identity["runAsGroup"]
        become = (["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups"] if IS_ROOT
                  else ["unshare", f"--map-user={user}", f"--map-group={group}"])
        variables = {**IMAGE_VARIABLES,
                     **{entry["name"]: values[entry["name"]] for entry in container["env"]}}
        steps = [*(["mount", *words] for words in self.mounts_of(container)),
                 ["cd", self.root], ["pivot_root", ".", "."], ["umount", "--lazy", "."],
                 ["cd", container["workingDir"]],
                 ["exec", *become, "/usr/local/box/tests/programs/contained", "/usr/bin/env", "-i",
                  *(f"{name}={value}" for name, value in variables.items()),
                  *container.get("command", ["box"]), *container["args"]]]
        return subprocess.run(
            [*self.network.enter, "unshare", *([] if IS_ROOT else ["--map-root-user"]), "--mount",
             "--pid", "--fork", "--kill-child", "sh", "-ec",
             "\n".join(shlex.join(map(str, step)) for step in steps)],
            env={"PATH": "/usr/bin:/bin:/usr/sbin:/sbin"}, stdin=subprocess.DEVNULL,
            capture_output=True, text=True, timeout=170)
