"""Runs inside new namespaces: sets them up, then sends a socket for each request on stdin."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

SIOCSIFFLAGS, SIOCSIFADDR, IFF_UP = 0x8914, 0x8916, 1

with socket.socket() as probe:
    fcntl.ioctl(probe, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    # An address for documentation (RFC 5737), which a box does not take for its own.
    fcntl.ioctl(probe, SIOCSIFADDR,
                struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton("192.0.2.1")))
Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")
for replacement in Path(sys.argv[1]).iterdir():
    if os.path.exists(target := f"/etc/{replacement.name}"):
        subprocess.run(["mount", "--bind", replacement, target], check=True)
# A name service cache would look names up in the host's network.
if os.path.isdir("/run/nscd"):
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/run/nscd"], check=True)

channel = socket.socket(fileno=0)
while request := channel.recv(4096):
    with socket.socket(*json.loads(request)) as made:
        socket.send_fds(channel, [b"."], [made.fileno()])
