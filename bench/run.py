"""Runs the benchmarks named on the command line, or all. `./dev bench` starts it in a network
namespace of its own, which has only loopback."""

import ctypes
import os
import platform
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import commands
import gateway
import growth
import policy
import starting
from support.harness import BUILD

PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL = 47, 4

BENCHMARKS: dict[str, Callable[[Path], None]] = {
    "start": starting.measure_start,
    "memory": starting.measure_memory,
    "alias": commands.measure_alias,
    "tool": commands.measure_tool,
    "grep": commands.measure_grep,
    "build": commands.measure_build,
    "gateway": gateway.measure_gateway,
    "growth": growth.measure_growth,
    "policy": lambda scratch: policy.report(BUILD / "bench" / "policy-bench", scratch),
}


def main() -> None:
    names = sys.argv[1:] or list(BENCHMARKS)
    if not set(names) <= set(BENCHMARKS):
        sys.exit(f"The benchmarks are: {' '.join(BENCHMARKS)}")
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("This network has more than loopback. Use ./dev bench.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # This process keeps its capabilities, to read Box's memory figures. What it runs gets none.
    ctypes.CDLL(None).prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)

    print(f"Linux {platform.release()} {platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
          f"load {os.getloadavg()[0]:.1f}. Medians; Box's figure comes first.")
    for name in names:
        with tempfile.TemporaryDirectory(prefix="box-", dir="/var/tmp") as scratch:
            os.chmod(scratch, 0o755)
            BENCHMARKS[name](Path(scratch))


if __name__ == "__main__":
    main()
