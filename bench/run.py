"""Runs the benchmarks named on the command line, or all, starting with those of the default box.
`./dev bench` starts it in a network namespace of its own, which has only loopback."""

import argparse
import contextlib
import ctypes
import os
import platform
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import commands
import everyday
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


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench")
    parser.add_argument("names", nargs="*", metavar="NAME", help=(
        f"in the default box: {' '.join(everyday.BENCHMARKS)}, or `default` for all of those; "
        f"in other boxes: {' '.join(BENCHMARKS)}"))
    parser.add_argument("--files", type=int, default=50000,
                        help="the size of the default box's repository (default: %(default)s)")
    options = parser.parse_args()
    names = options.names or ["default", *BENCHMARKS]
    if unknown := set(names) - {"default", *everyday.BENCHMARKS, *BENCHMARKS}:
        parser.error(f"no benchmark is called {min(unknown)}; see --help")
    options.in_default_box = [name for name in everyday.BENCHMARKS
                              if {name, "default"} & set(names)]
    options.others = [name for name in names if name in BENCHMARKS]
    return options


@contextlib.contextmanager
def scratch_directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="box-", dir="/var/tmp") as scratch:
        os.chmod(scratch, 0o755)
        yield Path(scratch)


def main() -> None:
    options = parse_options()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("This network has more than loopback. Use ./dev bench.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # This process keeps its capabilities, to read Box's memory figures. What it runs gets none.
    ctypes.CDLL(None).prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)

    print(f"Linux {platform.release()} {platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
          f"load {os.getloadavg()[0]:.1f}. Medians; Box's figure comes first.")
    if options.in_default_box:
        print(f"The default box, in a repository of {options.files:,} files.", flush=True)
        with scratch_directory() as scratch:
            box = everyday.default_box(scratch, options.files)
            for name in options.in_default_box:
                everyday.BENCHMARKS[name](box)
    for name in options.others:
        with scratch_directory() as scratch:
            BENCHMARKS[name](scratch)


if __name__ == "__main__":
    main()
