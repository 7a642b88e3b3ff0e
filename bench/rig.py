"""What the benchmarks share: boxes with a realistic policy, a stopwatch, and the table."""

import json
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from support.harness import BOX, BUILD, NODE_MODULES, REPOSITORY, SYSTEM_PATH, Box

REPEAT = BUILD / "bench" / "repeat"
ROUNDS = 7

Words = Sequence[str | Path]
Sampler = Callable[[], list[float]]

POLICY = """
@id("commands") permit (principal, action in [Box::Action::"shell:exec", Box::Action::"shell:spawn",
    Box::Action::"net:connect", Box::Action::"http:request"], resource);
@id("project") permit (principal, action in [Box::Action::"fs:read", Box::Action::"fs:write",
    Box::Action::"fs:delete", Box::Action::"fs:move"], resource)
when { context.input.path == "~/project" || context.input.path like "~/project/*" };
@id("no_network_after_a_secret") forbid (principal, action == Box::Action::"http:request", resource)
when temporal { formerly within 1h Box::Action::"fs:read"::response{input.path: "~/project/.env"} };
@id("write_budget") forbid (principal, action == Box::Action::"fs:write", resource)
when temporal { count_within(1h, Box::Action::"fs:write"::request{}) > 10000000 };
"""


def key_rules(count: int) -> str:
    return "".join('forbid (principal, action == Box::Action::"fs:read", resource) '
                   f'when {{ context.input.path like "*.key{n}" }};\n' for n in range(count))


def new_box(scratch: Path, *command: str | Path) -> Box:
    """A box with 20 rules, two of them temporal, and the default records."""
    box = Box(Path(tempfile.mkdtemp(dir=scratch)))
    box.policy = POLICY + key_rules(16)
    box.agent["command"] = list(command or [REPEAT])
    box.config["shell"] = {"programs": [REPEAT]}
    return box


def run_words(box: Box, *arguments: str | Path) -> list[str | Path]:
    box.write()
    return [BOX, "run", "--config", box.config_file, "--", *arguments]


def output_of(words: Words, box: Box, **variables: str) -> str:
    """Runs anything as the operator of `box` would, in its project."""
    result = subprocess.run(words, cwd=box.project, env={**box.environment, **variables},
                            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
    if result.returncode != 0:
        raise SystemExit(f"{words} failed:\n{result.stderr}")
    return result.stdout


def milliseconds(output: str) -> list[float]:
    return [int(line) / 1000 for line in output.split()]


def timed_outside(box: Box, count: int, words: Words) -> Sampler:
    return lambda: milliseconds(output_of([REPEAT, str(count), *words], box))


def timed_by_agent(box: Box, count: int, words: Words) -> Sampler:
    return lambda: milliseconds(output_of(run_words(box, str(count), *words), box))


def medians(*samplers: Sampler, rounds: int = ROUNDS) -> list[float]:
    """The samplers take turns, so that a change in the machine's load touches each alike."""
    samples: list[list[float]] = [[] for _ in samplers]
    for _ in range(rounds):
        for kept, sampler in zip(samples, samplers):
            kept += sampler()
    return [statistics.median(kept) for kept in samples]


def installed(name: str) -> str:
    return shutil.which(name, path=f"{SYSTEM_PATH}:/usr/sbin") or name


def peers(box: Box) -> dict[str, Words]:
    """The words that put a command in each peer's sandbox."""
    settings = box.root / "srt.json"
    settings.write_text(json.dumps({
        "network": {"allowedDomains": ["api.test"], "deniedDomains": [], "tlsTerminate": {}},
        "filesystem": {"denyRead": [], "allowWrite": [str(box.project), "/tmp"], "denyWrite": []}}))
    return {
        "bubblewrap": [installed("bwrap"), "--unshare-all", "--ro-bind", "/", "/", "--proc",
                       "/proc", "--dev", "/dev", "--tmpfs", "/tmp",
                       "--bind", box.project, box.project],
        "Codex": [next(NODE_MODULES.glob("@openai/*/vendor/*/bin/codex")), "sandbox", "--"],
        "sandbox-runtime": [REPOSITORY / "bench/node/node_modules/.bin/srt", "-s", settings],
    }


def family(pid: int) -> list[int]:
    return [pid, *(member for children in Path(f"/proc/{pid}/task").glob("*/children")
                   for child in children.read_text().split() for member in family(int(child)))]


def judged(figure: float, at_most: float) -> str:
    return f"(at most {at_most}: {'met' if figure <= at_most else 'MISSED'})"


def report(work: str, figures: str, ratio: float | None = None, at_most: float | None = None,
           at_least: float | None = None) -> None:
    verdict = "" if ratio is None else f"  ratio {ratio:.2f}"
    if ratio is not None and at_most is not None:
        verdict += f" {judged(ratio, at_most)}"
    if ratio is not None and at_least is not None:
        verdict += f" (at least {at_least}: {'met' if ratio >= at_least else 'MISSED'})"
    print(f"{work:<38}{figures}{verdict}", flush=True)
