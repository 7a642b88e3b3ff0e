"""A signal handler ends the calls that it would end outside a box, and no others."""

import subprocess

import pytest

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


def test_children_that_end_make_no_file_look_missing(box):
    box.policy = PERMIT_ALL
    for number in range(100):
        (box.project / f"{number}.conf").write_text("mine\n")
    box.config["tool"] = {"dash": {"command": ["/usr/bin/dash"], "filesystem": {
        "read": [box.project], "write": [box.project], "deny": [box.project / "closed"]}}}
    (box.project / "closed").write_text("mine\n")
    result = box.shell("""/usr/bin/dash -c 'for f in *.conf; do
        cksum $f > /dev/null & [ -f $f ] || echo default > $f; done; wait'""")
    assert result.returncode == 0, result.stderr
    assert {path.read_text() for path in box.project.iterdir()} == {"mine\n"}


def test_a_program_built_with_address_sanitizer_starts(box):
    box.policy = PERMIT_ALL
    built = box.root / "sanitized"
    subprocess.run(["gcc", "-fsanitize=address", "-xc", "-o", built, "-"], check=True,
                   input=b"int main(void) { return 7; }")
    box.config["tool"] = {"built": {"command": [built], "env": {"ASAN_OPTIONS": "detect_leaks=0"}}}
    result = box.shell(str(built))
    assert result.returncode == 7, result.stderr
