"""A signal handler ends the calls that it would end outside a box, and no others."""

import subprocess

import pytest

from support.attempts import shell, start
from support.harness import PERMIT_ALL, program

WAITS = ["read", "open", "accept", "sem_wait", "connect", "flock", "wait"]


@pytest.mark.parametrize("role, installer", [
    ("shell", "sigaction"), ("shell", "siginterrupt"), ("shell", "sigset"), ("agent", "sigaction"),
    ("tool", "sigaction"), ("native", "sigaction")])
def test_only_a_real_wait_is_interrupted(box, role, installer):
    box.policy = PERMIT_ALL
    command = program("interrupted")
    table = {"command": [command], "filesystem": {"read": [box.project], "write": [box.project]}}
    if role == "shell":
        box.config["shell"] = {"programs": [command]}
    elif role == "tool":
        box.config["tool"] = {"interrupted": table}
    else:
        box.agent.update(table)
        box.config["experimental-features"] = {"native-filesystem-policy": role == "native"}
    is_agent = role in ("agent", "native")
    result = box.run(installer) if is_agent else box.shell(f"{command} {installer}")
    assert result.stdout.splitlines() == [f"{call}: EINTR" for call in WAITS], result.stderr


# Each writes over the files that it cannot find, while its children end or a timer rings.
CARELESS = """\
all: shell perl python
shell:
\tfor f in *.conf; do cksum $$f > /dev/null & \\
\tcd . && [ -f $$f ] && set -- $${f}* && [ $$1 = $$f ] || echo $@ > $$f; done; wait
perl:
\tperl -MTime::HiRes=ualarm -e '$$SIG{ALRM} = sub {}; ualarm(200, 200); \\
\tfor (map { "$$_.conf" } (0..99) x 10) { open F, $$_ or open F, ">", $$_ } ualarm 0'
python:
\t/usr/bin/python3 -Ic 'import os, signal as s; s.signal(s.SIGALRM, lambda *_: 0); \\
\ts.setitimer(0, 2e-4, 2e-4); [os.path.exists(f"{n % 100}.conf") or open(f"{n % 100}.conf", "w") \\
\tfor n in range(1000)]; s.setitimer(0, 0)'
""".replace("\\\n\t", "")


@pytest.mark.parametrize("is_tool", [False, True], ids=["default", "tool"])
def test_no_signal_makes_a_file_look_missing(box, is_tool):
    files = [box.project / f"{number}.conf" for number in range(100)]
    for path in [*files, box.project / "closed"]:
        path.write_text("mine\n")
    (box.project / "Makefile").write_text(CARELESS)
    if is_tool:
        box.policy = PERMIT_ALL
        box.config["tool"] = {"make": {"command": ["make"], "filesystem": {
            "read": [box.project], "write": [box.project], "deny": [box.project / "closed"]}}}
    else:
        start(box)

    def make():
        result = box.shell("make") if is_tool else shell(box, "make")
        assert result.returncode == 0, result.stderr
        return {path.read_text() for path in files}

    assert make() == {"mine\n"}
    files[7].unlink()
    assert make() == {"mine\n", ""}


def test_a_program_built_with_address_sanitizer_starts(box):
    box.policy = PERMIT_ALL
    built = box.root / "sanitized"
    subprocess.run(["gcc", "-fsanitize=address", "-xc", "-o", built, "-"], check=True,
                   input=b"int main(void) { return 7; }")
    box.config["tool"] = {"built": {"command": [built], "env": {"ASAN_OPTIONS": "detect_leaks=0"}}}
    result = box.shell(str(built))
    assert result.returncode == 7, result.stderr
