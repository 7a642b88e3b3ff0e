"""The history has 128 plus the signal for a program that a signal ended, on every kernel."""

import pytest

from support.harness import PERMIT_ALL, program

# `env` becomes a bash that signals itself. Each of these is the parent that waits for it.
PARENTS = {
    "the sandbox's init": "exec env bash die $0",
    "bash": "env bash die $0; :",
    "a pipeline": "env bash die $0 | cat",
    "timeout": "timeout 60 env bash die $0",
    "Python": "python3 -c 'import subprocess, sys; subprocess.run(sys.argv[1:])' env bash die $0",
    "waitid": "python3 -c 'import os, sys; os.waitid(os.P_PID, os.posix_spawnp(sys.argv[1], "
              "sys.argv[1:], os.environ), os.WEXITED)' env bash die $0",
}


@pytest.mark.parametrize("programs", ["any", []])
@pytest.mark.parametrize("kernel", ["this one", "before 6.15"])
def test_a_rule_sees_the_signal(box, programs, kernel):
    if kernel == "before 6.15":
        box.launcher = [program("withhold"), "PIDFD_GET_INFO"]
    box.config["shell"] = {"programs": programs}
    (box.project / "die").write_text("kill -$1 $$")
    signals = dict(zip(PARENTS, (9, 15, 10, 12, 14, 26)))
    box.policy = PERMIT_ALL
    for status in (-1, 129, *(128 + number for number in signals.values())):
        box.policy += f"""
        forbid (principal, action == Box::Action::"fs:write", resource)
        when {{ context.input.path == "~/project/{status}" }}
        when temporal {{ formerly within 1h Box::Action::"shell:exec"::response{{
            input.program: "env", output.status: {status} }} }};"""
    box.agent["command"] = ["/usr/bin/dash", "-c", """
        while [ $# -gt 0 ]; do bash -c "$1" $2; bash -c ': >$0' $((128 + $2)); shift 2; done
        bash -c ': >129; : >-1'""", "agent"]
    result = box.run(*(word for name in PARENTS for word in (PARENTS[name], signals[name])))
    assert {path.name for path in box.project.iterdir()} == {"die", "129", "-1"}, result.stderr
