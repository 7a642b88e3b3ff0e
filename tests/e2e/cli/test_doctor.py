"""Each feature is withheld from Box alone: by a seccomp filter, or in namespaces of the test's."""

import os
import re
import shutil
import subprocess

import pytest

from support.harness import BOX, BUILD, after, assert_sanitizers_are_quiet, program

DOCKER_OPTIONS = "--security-opt seccomp=unconfined"


@pytest.fixture
def box(box):
    """Box would otherwise make do without namespaces."""
    box.environment["BOX_BACKEND"], box.wrapper = "namespaces", []
    return box


def without_call(call):
    return [program("withhold"), call]


def launch(box, prefix, *words, executable=BOX):
    result = subprocess.run([*prefix, executable, *words], env=box.environment, cwd=box.root,
                            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
    assert_sanitizers_are_quiet(result.stderr)
    return result


def examine(box, prefix=(), **options):
    """The status, and for each need its state and the text that goes with it."""
    result = launch(box, prefix, "doctor", **options)
    rows = re.findall(r"^(ok|FAILED|warning|skipped) +(\S.*?)  +(.*(?:\n {9}.*)*)", result.stdout,
                      re.MULTILINE)
    assert rows, result.stderr
    return result.returncode, {name: (state, text) for state, name, text in rows}


def failures(needs):
    return {name: text for name, (state, text) in needs.items() if state == "FAILED"}


def assert_run_points_to_doctor(box, prefix=(), **options):
    box.write()
    result = launch(box, prefix, "run", "--config", box.config_file, "--", "echo started",
                    **options)
    assert (result.returncode, result.stdout) == (1, "")
    assert "`box doctor`" in result.stderr


@pytest.mark.parametrize("prefix", [[], without_call("acct"), after("true")],
                         ids=["plain", "filtered", "nested"])
def test_a_sound_machine_passes_and_nothing_is_left(box, prefix):
    temporary = box.root / 'té "mp'
    temporary.mkdir()
    box.environment["TMPDIR"] = str(temporary)
    status, needs = examine(box, prefix)
    assert (status, failures(needs)) == (0, {})
    assert needs["a trial box"][0] == "ok"
    assert list(temporary.iterdir()) == []


WITHHELD = {
    "no user namespaces": (after("echo 0 >/proc/sys/user/max_user_namespaces"),
                           "user namespaces", "sysctl user.max_user_namespaces="),
    "no network namespaces": (after("echo 0 >/proc/sys/user/max_net_namespaces"),
                              "network namespaces", "sysctl user.max_net_namespaces="),
    "no pid namespaces": (after("echo 0 >/proc/sys/user/max_pid_namespaces"),
                          "mounts", "sysctl user.max_pid_namespaces="),
    "used-up namespaces": ([*after("echo 1 >/proc/sys/user/max_net_namespaces"), "unshare", "-n"],
                           "network namespaces", "are all in use"),
    "covered /proc": (after("mount --bind /dev/null /proc/uptime"),
                      "mounts", "systempaths=unconfined"),
    "unshare": (without_call("unshare"), "user namespaces", DOCKER_OPTIONS),
    "pivot_root": (without_call("pivot_root"), "user namespaces", DOCKER_OPTIONS),
    "landlock": (without_call("landlock_create_ruleset"), "Landlock", "lsm="),
    "seccomp": (without_call("seccomp"), "seccomp", "CONFIG_SECCOMP_FILTER"),
    "setns": (without_call("setns"), "a trial box", DOCKER_OPTIONS),
}


@pytest.mark.parametrize("case", WITHHELD)
def test_names_the_missing_feature_and_run_points_here(box, case):
    prefix, need, remedy = WITHHELD[case]
    status, needs = examine(box, prefix)
    assert (status, list(failures(needs))) == (1, [need])
    assert remedy in failures(needs)[need]
    assert_run_points_to_doctor(box, prefix)


def test_run_points_here_if_it_cannot_read_its_sandboxes(box):
    """The setting is a stand-in file. A second, whole /proc lets sandboxes mount theirs."""
    box.write()
    for scope in 3, 2:
        prefix = after("mkdir -p whole; mount --rbind /proc whole\n"
                       "mount -t tmpfs none /proc/sys/kernel; mkdir /proc/sys/kernel/yama\n"
                       f"echo {scope} >/proc/sys/kernel/yama/ptrace_scope")
        result = launch(box, prefix, "run", "--config", box.config_file, "--", "echo started")
        assert ("`box doctor`" in result.stderr) == (result.stdout == "") == (scope == 3)
    box.config["experimental-features"] = {"native-filesystem-policy": True}
    box.agent["filesystem"] = {"read": [box.project]}
    assert_run_points_to_doctor(box, without_call("process_vm_readv"))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change how /proc is mounted")
@pytest.mark.parametrize("option", ["noatime", "strictatime", "nodiratime"])
def test_box_starts_however_proc_keeps_access_times(box, option):
    box.launcher = ["unshare", "--mount", "sh", "-ec",
                    f'mount -o remount,bind,{option} /proc; exec "$@"', "sh"]
    del box.environment["BOX_BACKEND"]
    assert box.run("test -e /proc/self/status && echo $PPID").stdout == "1\n"


def test_run_does_not_blame_the_machine_for_a_bad_file(box):
    box.agent["workspace"] = box.root / "absent"
    result = box.run("true")
    assert result.returncode == 1 and "doctor" not in result.stderr


@pytest.mark.parametrize("call", ["pidfd_getfd", "process_vm_readv"])
def test_names_a_refused_system_call(box, call):
    status, needs = examine(box, without_call(call))
    assert (status, list(failures(needs))) == (1, ["system calls"])
    assert call in needs["system calls"][1] and DOCKER_OPTIONS in needs["system calls"][1]
    assert needs["a trial box"][0] == "skipped"


@pytest.mark.parametrize("setting, value, remedy", [
    ("apparmor_restrict_unprivileged_userns", 1,
     f'profile box-launcher "{BUILD}/src/launcher/box-launcher" flags=(unconfined) {{ userns, }}'),
    ("unprivileged_userns_clone", 0, "sysctl kernel.unprivileged_userns_clone=1"),
])
def test_remedy_follows_the_distributions_setting(box, setting, value, remedy):
    """The setting is a stand-in file; the filter does the refusing."""
    for shown in value, 1 - value:
        prefix = after("mount -t tmpfs none /proc/sys/kernel\n"
                       f"echo {shown} >/proc/sys/kernel/{setting}") + without_call("unshare")
        _, needs = examine(box, prefix)
        assert (remedy in failures(needs)["user namespaces"]) == (shown == value)


@pytest.mark.parametrize("name, state, status", [("bash", "FAILED", 1), ("python3", "warning", 0)])
def test_names_a_missing_program(box, name, state, status):
    result, needs = examine(box, after(f"mount --bind /dev/null /usr/bin/{name}"))
    assert (result, needs[name][0]) == (status, state)
    assert f"Install the `{name}` package" in needs[name][1]


def test_names_missing_helpers(box):
    alone = shutil.copy(BOX, box.root)
    assert_run_points_to_doctor(box, executable=alone)
    status, needs = examine(box, executable=alone)
    assert (status, list(failures(needs))) == (1, ["helper programs"])
    assert needs["user namespaces"] == ("skipped", "needs helper programs")
