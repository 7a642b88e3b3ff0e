"""The system-call table, as each kind of sandbox sees it.

The probe learns what the filter makes of a call without the kernel performing it. Calls that are
handed to Box, and those that no table names, get arguments that cannot be valid.
"""

import os
import platform
import socket
import stat
import termios

import pytest

from support.network import needs_namespaces
from support.probe import AT_FDCWD, call_table, in_every_role, in_roles, unconfined

# No address, descriptor, process or set of flags. To `kill` and its kin, -1 would mean "all".
INVALID = [0x7EAD_0000_7FFF_FFF7] * 6
# With no ids and no other process in sight, not even root can do harm.
APART = ["unshare", "--user", "--pid", "--fork", "--kill-child", "--net", "--ipc"]
NUMBERS = range(600)
X32 = 0x40000000
# The kernel keeps these two from seccomp. They work only from its own trampoline.
UNFILTERED = {"uretprobe", "uprobe"}
# Stated here a second time, so that loosening the table fails a test.
NEVER = """setns chroot fchroot pivot_root mount umount2 open_tree open_tree_attr move_mount fsopen
    fsconfig fsmount fspick mount_setattr open_by_handle_at name_to_handle_at swapon swapoff
    reboot kexec_load kexec_file_load init_module finit_module delete_module acct quotactl
    quotactl_fd settimeofday clock_settime sethostname setdomainname syslog vhangup clone3 openat2
    io_uring_setup io_uring_enter io_uring_register setxattrat getxattrat listxattrat removexattrat
    file_getattr file_setattr fanotify_init fanotify_mark add_key request_key keyctl bpf
    perf_event_open userfaultfd statmount listmount listns landlock_create_ruleset""".split()
FILE_CALLS = """open openat creat stat lstat newfstatat statx statfs access faccessat faccessat2
    readlink readlinkat chdir getxattr lgetxattr listxattr llistxattr inotify_add_watch mkdir
    mkdirat mknod mknodat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink
    symlinkat truncate chmod fchmod fchmodat fchmodat2 chown lchown fchown fchownat utime utimes
    futimesat utimensat setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr bind
    execve execveat""".split()
NAMESPACES = {"time": 0x80, "mount": 0x20000, "cgroup": 0x2000000, "uts": 0x4000000,
              "ipc": 0x8000000, "user": 0x10000000, "pid": 0x20000000, "net": 0x40000000}
HIGH = 1 << 32  # the kernel ignores this half of an int, so a filter must too


def walk(probe, verb, numbers, arguments=INVALID):
    return dict(zip(numbers, probe.results(*(probe.step(verb, number, *arguments)
                                             for number in numbers))))


@needs_namespaces
def test_every_call_of_this_kernel_is_classified():
    known = {number for number, _ in call_table().values()}
    assert len(known) == len(call_table())
    unknown = [number for number in range(1024) if number not in known]
    with unconfined(*APART, start_new_session=True) as probe:
        assert probe.close(*INVALID) == "EBADF"
        answers = walk(probe, "call", unknown)
    assert {number: answer for number, answer in answers.items() if answer != "ENOSYS"} == {}


@needs_namespaces
def test_without_box_every_call_would_pass():
    numbers = [call_table()[name][0] for name in NEVER]
    with unconfined(*APART, start_new_session=True) as probe:
        # The second would end the process with status 7, had it been performed.
        assert [probe.ask("getpid"), probe.ask("exit_group", 7)] == ["passed", "passed"]
        if b"\nSeccomp:\t0" not in probe.read_file("/proc/self/status"):
            pytest.skip("the tests themselves run under a seccomp filter")
        assert set(walk(probe, "ask", numbers).values()) == {"passed"}


@in_every_role
def test_each_call_is_treated_as_its_class_says(site):
    names = {number: name for name, (number, _) in call_table().items()}
    with site.probe() as probe:
        answers = walk(probe, "ask", [n for n in NUMBERS if names.get(n) not in UNFILTERED])
    guarded = {"clone", "unshare", "ioctl", "socket", "socketpair", "connect", "exit_group",
               "fcntl"}
    for number, answer in answers.items():
        name = names.get(number)
        treatment = call_table()[name][1] if name else "absent"
        if treatment == "trapped":
            assert answer != "passed", name
        elif treatment != "allowed":
            assert answer == {"absent": "ENOSYS", "refused": "EPERM"}[treatment], (number, name)
        elif name not in guarded and name not in FILE_CALLS:
            assert answer == "passed", name
    assert [name for name in NEVER if call_table()[name][1] in ("allowed", "trapped")] == []


@in_roles("shell", "deny", "native")
def test_no_call_on_a_file_passes_the_mediator_by(site):
    numbers = [call_table()[name][0] for name in FILE_CALLS if name in call_table()]
    with site.probe() as probe:
        answers = walk(probe, "ask", numbers, [-1, 1, 1, 0, 0, 0])
        assert probe.ask("fstat", -1, 1) == "passed"
    assert set(answers.values()) <= {"EFAULT", "EBADF", "EINVAL"}, answers


@pytest.mark.skipif(platform.machine() != "x86_64", reason="a 64-bit arm program has one ABI")
@in_every_role
def test_other_abis_are_closed(site):
    getpid_32, sample = 20, [1, 5, 11, 20, 21, 26, 54, 102, 120, 310, 425, 520]
    with unconfined() as probe:
        assert probe.ask(X32 | call_table()["getpid"][0]) == "passed"
        has_32_bit_entry = probe.results(f"ask32 {getpid_32}") != ["ended"]
        assert not has_32_bit_entry or probe.results(f"call32 {getpid_32}") == [probe.getpid()]
    with site.probe() as probe:
        assert set(walk(probe, "ask", [X32 | number for number in sample]).values()) == {"ENOSYS"}
        if has_32_bit_entry:
            assert set(walk(probe, "ask32", sample).values()) == {"ENOSYS"}


@in_every_role
def test_no_namespace_can_be_made(site):
    clone_files = 0x400
    with site.probe() as probe:
        assert probe.unshare(clone_files) == 0 and probe.ask("clone", clone_files) == "passed"
        for name, flag in NAMESPACES.items():
            for flags in flag, flag | clone_files | HIGH:
                assert probe.ask("unshare", flags) == "EPERM", name
                assert name == "time" or probe.ask("clone", flags) == "EPERM", name


@in_every_role
def test_arguments_are_guarded_whatever_their_upper_half(site):
    set_flags, set_line_discipline, console = 0x40086602, 0x5423, 0x541C
    refused = {("ioctl", -1, termios.TIOCSTI): "EPERM", ("ioctl", -1, console): "EPERM",
               ("ioctl", -1, set_line_discipline): "EPERM", ("ioctl", -1, set_flags): "ENOTTY",
               ("fcntl", -1, 1040): "EINVAL",  # F_SETDELEG
               ("mknodat", AT_FDCWD, 1, stat.S_IFCHR): "EPERM",
               ("openat", AT_FDCWD, 1, os.O_CREAT, 0o4755): "EPERM",
               ("socket", socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_SCTP):
                   "EPROTONOSUPPORT",
               ("socket", socket.AF_NETLINK, socket.SOCK_RAW, 15): "EAFNOSUPPORT"}
    with site.probe() as probe:
        assert probe.ask("ioctl", -1, termios.FIONREAD) == "passed"
        for (call, *arguments), error in refused.items():
            assert probe.ask(call, *arguments) == error, call
            assert probe.ask(call, *arguments[:-1], arguments[-1] | HIGH) == error, call
        families = [family for family in range(64)
                    if probe.ask("socket", family | HIGH, socket.SOCK_STREAM, 0) == "passed"]
    assert families == [socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK]


@in_every_role
def test_a_workload_cannot_answer_its_own_trapped_calls(site):
    set_filter, new_listener = 1, 8
    with site.probe() as probe:
        assert probe.ask("seccomp", set_filter, 0, 0) == "passed"
        assert probe.ask("seccomp", set_filter, new_listener, 0) == "EBUSY"
