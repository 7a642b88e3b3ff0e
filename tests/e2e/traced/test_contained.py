"""tests/programs/contained.c answers as the profile in Docker's own source does."""

import errno
import json
import operator
import platform
import socket

import pytest

from support.harness import program, server_file
from support.probe import call_table, unconfined

PROFILE = "share/gocode/src/github.com/docker/docker/profiles/seccomp/default.json"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
COMPARISONS = {"SCMP_CMP_EQ": operator.eq, "SCMP_CMP_NE": operator.ne, "SCMP_CMP_LT": operator.lt,
               "SCMP_CMP_GT": operator.gt,
               "SCMP_CMP_MASKED_EQ": lambda value, mask: not value & mask}
# Distributions carry a profile as old as Docker 20.10's. These are the changes since, from
# seccomp/default.json in moby/profiles at 02e898b137ae.
NOW_ALLOWED = """cachestat fchmodat2 futex_requeue futex_wait futex_wake getxattrat listmount
    listxattrat map_shadow_stack mseal name_to_handle_at pkey_alloc pkey_free pkey_mprotect
    process_vm_readv process_vm_writev removexattrat setxattrat statmount""".split()
NOW_REFUSED = ["io_uring_enter", "io_uring_register", "io_uring_setup"]
NOW_REFUSED_FAMILIES = {12, 19, 20, 23, 25, 34, 37, socket.AF_ALG, socket.AF_VSOCK, *range(46, 64)}


def rules_without_capabilities():
    try:
        profile = json.loads(server_file(PROFILE).read_text())
    except FileNotFoundError:
        pytest.skip("needs Docker's source, which ./dev fetches on Debian and Ubuntu")
    assert profile["defaultAction"] == "SCMP_ACT_ERRNO"
    return [rule for rule in profile["syscalls"]
            if not rule.get("includes", {}).get("caps")
            and ARCHITECTURE in rule.get("includes", {}).get("arches", [ARCHITECTURE])
            and ARCHITECTURE not in rule.get("excludes", {}).get("arches", [])]


def answer_of(rules, name, argument):
    if name in NOW_ALLOWED:
        return "passed"
    if name in NOW_REFUSED or name == "socket" and argument in NOW_REFUSED_FAMILIES:
        return "EPERM"
    for rule in rules:
        if name in rule["names"] and all(COMPARISONS[test["op"]](argument, test["value"])
                                         for test in rule.get("args") or []):
            is_allowed = rule["action"] == "SCMP_ACT_ALLOW"
            return "passed" if is_allowed else errno.errorcode[rule["errnoRet"]]
    # runc's answer to a call that is newer than the profile.
    return "ENOSYS" if call_table()[name][0] > call_table()["removexattrat"][0] else "EPERM"


def answers(cases, *launcher):
    with unconfined(*launcher) as probe:
        return dict(zip(cases, probe.results(*(probe.step("ask", *case) for case in cases))))


def test_the_suite_s_filter_is_docker_s_default():
    rules, bits = rules_without_capabilities(), [1 << bit for bit in range(33)]
    # The kernel keeps these two from seccomp.
    cases = [*((name, 0) for name in call_table() if name not in ("uretprobe", "uprobe")),
             *(("socket", family) for family in range(1, 64)), *(("clone", bit) for bit in bits),
             *(("personality", persona) for persona in [*bits, 0x20008, 0xFFFFFFFF])]
    if set(answers(cases).values()) != {"passed"}:
        pytest.skip("the tests themselves run under a seccomp filter")
    assert answers(cases, program("contained")) == {case: answer_of(rules, *case) for case in cases}
