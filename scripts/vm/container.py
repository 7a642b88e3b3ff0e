"""Usage: container.py USER default|none COMMAND...

Prints the OCI configuration of a container as `docker run --user USER` would make it, with
its default capabilities or with none.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

PROFILE = Path("/usr/share/gocode/src/github.com/docker/docker/profiles/seccomp/default.json")
ETC = Path("/run/bundle/etc")
CAPABILITIES = [f"CAP_{name}" for name in """AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD
    NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_CHROOT""".split()]
MASKED = "acpi asound kcore keys latency_stats sched_debug scsi timer_list timer_stats".split()
READ_ONLY = "bus fs irq sys sysrq-trigger".split()
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]


def applies(rule: dict[str, Any], capabilities: list[str]) -> bool:
    includes, excludes = rule.get("includes", {}), rule.get("excludes", {})
    return (ARCHITECTURE in includes.get("arches", [ARCHITECTURE])
            and ARCHITECTURE not in excludes.get("arches", [])
            and set(includes.get("caps", [])) <= set(capabilities)
            and set(excludes.get("caps", [])).isdisjoint(capabilities))


def seccomp(capabilities: list[str]) -> dict[str, Any]:
    profile = json.loads(PROFILE.read_text())
    rules = [{key: rule[key] for key in ("names", "action", "args", "errnoRet") if rule.get(key)}
             for rule in profile["syscalls"] if applies(rule, capabilities)]
    # Debian 12 has the profile of Docker 20.10. Later ones allow these wherever they allow ptrace.
    rules.append({"names": ["process_vm_readv", "process_vm_writev"], "action": "SCMP_ACT_ALLOW"})
    return {"defaultAction": profile["defaultAction"], "syscalls": rules}


def mount(destination: str, kind: str, options: str, source: str = "") -> dict[str, Any]:
    return {"destination": destination, "type": kind, "options": options.split(),
            "source": source or kind}


def configuration(user: int, capabilities: list[str], command: list[str]) -> dict[str, Any]:
    held = [] if user else capabilities
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "root"},
        "process": {
            "args": command, "cwd": os.getcwd(), "env": ["PATH=/usr/bin"],
            "user": {"uid": user, "gid": user}, "apparmorProfile": "docker-default",
            "capabilities": {"bounding": capabilities, "permitted": held, "effective": held}},
        "mounts": [
            mount("/proc", "proc", "nosuid noexec nodev"),
            mount("/sys", "sysfs", "nosuid noexec nodev ro"),
            mount("/dev", "tmpfs", "nosuid mode=755"),
            mount("/dev/pts", "devpts", "nosuid noexec newinstance ptmxmode=0666 mode=0620 gid=5"),
            mount("/dev/shm", "tmpfs", "nosuid noexec nodev mode=1777 size=64m"),
            mount("/mnt", "bind", "rbind", "/mnt"),
            *(mount(f"/etc/{file.name}", "bind", "bind", str(file)) for file in ETC.iterdir())],
        "linux": {
            "namespaces": [{"type": "network", "path": "/run/netns/job"},
                           *({"type": kind} for kind in ("mount", "uts", "pid", "ipc"))],
            "maskedPaths": [f"/proc/{name}" for name in MASKED],
            "readonlyPaths": [f"/proc/{name}" for name in READ_ONLY],
            "seccomp": seccomp(capabilities)}}


if __name__ == "__main__":
    chosen = {"default": CAPABILITIES, "none": []}[sys.argv[2]]
    json.dump(configuration(int(sys.argv[1]), chosen, sys.argv[3:]), sys.stdout)
