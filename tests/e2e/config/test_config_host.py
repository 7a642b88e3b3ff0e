"""What is refused once the configuration is compared with the host. `run` and `check` agree."""

import os
import shutil

import pytest

LISTS = ["read", "write", "read_file", "write_file", "list", "metadata", "exec"]


def refusal(box):
    box.write()
    checked = box.verb("check", "--config", box.config_file)
    result = box.run("echo started")
    assert (result.returncode, result.stdout, checked.returncode) == (1, "", 1), result.stderr
    assert (box.box_dir / "private").is_dir()
    message = result.stderr.splitlines()[-1]
    assert message == checked.stderr.splitlines()[-1]
    return message.removeprefix("strands-box: error: ")


def assert_starts(box):
    result = box.run("echo started")
    assert (result.returncode, result.stdout) == (0, "started\n"), result.stderr
    return result.stderr


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.fixture
def box(box):
    (box.project / "dir" / "inner").mkdir(parents=True)
    (box.project / "dir-2").mkdir()
    (box.project / "file").touch()
    (box.project / "link").symlink_to("dir")
    (box.project / "dangling").symlink_to("absent")
    script(box.project / "program", "")
    script(box.project / "setuid", "").chmod(0o4755)
    return box


@pytest.mark.parametrize("bad, good, reason", [
    ("read=absent", "read=file", "@/absent is not there: No such file or directory (os error 2)"),
    ("deny=absent", "deny=file", "@/absent is not there"),
    ("read=link", "read=dir", "@/link is a symbolic link to @/dir"),
    ("deny=dangling", "deny=dir", "@/dangling is a symbolic link"),
    ("write=link/inner", "write=dir/inner",
     "@/link/inner is not the path the kernel checks, which is @/dir/inner"),
    ("read_file=dir", "read_file=file",
     "@/dir is a directory; `read_file` names one file, and a tree belongs in `read`"),
    ("write_file=dir", "write_file=file", "@/dir is a directory; `write_file` names one file"),
    ("list=file", "list=dir", "@/file is a file, and `list` enumerates a directory tree"),
    ("metadata=file", "metadata=dir", "@/file is a file"),
    ("exec=file", "exec=program", "@/file is not an executable regular file"),
    ("exec=setuid", "exec=.", "@/setuid carries set-user-ID or set-group-ID"),
    ("read=dir/inner read=dir-2 read=dir", "write=dir/inner read=dir-2 read=dir",
     "@/dir/inner lies inside @/dir, granted by `read`"),
    ("write_file=file write=.", "read_file=file write=.",
     "@/file lies inside @, granted by `write`"),
    ("deny_write=dir", "deny_write=dir write=.", "@/dir lies inside no `write` entry"),
    ("deny_write=file write=.", "deny_write=dir/inner write=dir", "@/file is a file"),
    ("deny_write=link write=.", "deny_write=dir write=.", "@/link is a symbolic link"),
    ("read=dir deny=dir", "read=dir deny=dir/inner", "@/dir is covered entirely by @/dir"),
    ("list=dir/inner deny=dir", "list=. deny=dir deny=dir/inner", "@/dir/inner is covered"),
])
def test_an_entry_must_be_what_its_list_takes(box, bad, good, reason):
    def grant(words):
        lists = box.agent["filesystem"] = {}
        for name, path in (word.split("=") for word in words.split()):
            lists.setdefault(name, []).append(f"~/project/{path}")

    grant(bad)
    entry = bad.split()[0].split("=")[1]
    assert refusal(box).startswith(f'`[agent]` filesystem entry "~/project/{entry}" is refused: '
                                   + reason.replace("@", str(box.project)))
    grant(good)
    assert_starts(box)


@pytest.mark.parametrize("paths, reason", [
    ("/", "the whole filesystem is never a grantable tree"),
    ("/home /Users", "the home namespace is never a grantable tree"),
    ("/bin /boot /dev /etc/ /opt /proc /root /run /sbin /srv /sys /tmp /usr //usr/./bin /usr/local "
     "/usr/sbin /usr/share /var /Library /System /opt/homebrew /private /private/etc /private/tmp "
     "/private/var", "a system root is never a grantable tree"),
    ("/lib /lib64 /usr/lib /usr/lib64", "the loader's library directory"),
    ("/etc/shadow /etc/gshadow /etc/master.passwd /var/db /var/db/dslocal/x", "password hashes"),
    ("/etc/sudoers /etc/sudoers.d/x /private/etc/sudoers", "hold privilege"),
    ("/Library/Keychains/x /private/var/db/SystemKey", "the machine's own credentials"),
    ("~ ~/.config ~/Library", "contains a credential store"),
], ids=range(8))
def test_protected_paths_are_never_granted(box, paths, reason):
    for path in paths.split():
        box.agent["filesystem"] = {"list": [path]}
        assert reason in refusal(box), path


def test_what_is_near_a_protected_path_can_be_granted(box):
    (box.home / ".config" / "app").mkdir(parents=True)
    box.agent["filesystem"] = {"read": ["/usr/lib", "/etc/passwd", "~/.config/app"],
                               "metadata": ["/tmp"]}
    assert_starts(box)


def test_a_credential_store_is_announced_or_refused(box):
    (box.home / ".ssh").mkdir()
    for name in ("list", "metadata", "exec"):
        box.agent["filesystem"] = {name: ["~/.ssh"]}
        assert f"is in a credential store, which `{name}` cannot name" in refusal(box)
    box.agent["filesystem"] = {"write": ["~/.ssh"]}
    box.config["tool"] = {"t": {"command": ["true"], "filesystem": {"read": ["~/.ssh"]}}}
    disclosure = assert_starts(box)
    assert "strands-box: [agent]: exposes ~/.ssh (write)\n" in disclosure
    assert "strands-box: [tool.t]: exposes ~/.ssh (read)\n" in disclosure
    assert f"  read        {box.home}/.ssh  (credential store)\n" in disclosure


def test_a_linked_credential_store_is_protected_where_it_lies(box):
    box.agent["filesystem"] = {"read": [box.project]}
    assert_starts(box)
    (box.home / ".aws").symlink_to(box.project / "dir")
    assert f"contains a credential store, {box.project}/dir" in refusal(box)


def test_no_grant_reaches_box_dir(box):
    outer = box.root / "boxes"
    outer.mkdir()
    box.box_dir = box.config["box_dir"] = outer / "state"
    for name in LISTS:
        box.agent["filesystem"] = {name: [box.box_dir]}
        assert "the grant would expose the Box's own directory" in refusal(box)
        box.agent["filesystem"] = {name: [box.box_dir / "private"]}
        assert "private Box state" in refusal(box)
    box.agent["filesystem"] = {"read": [outer]}
    assert "the Box's own directory" in refusal(box)

    (outer / "sibling").touch()
    box.agent["filesystem"] = {"metadata": [outer]}
    result = box.run(f"cd {outer}; test -e sibling && ! test -e state/private/box.toml")
    assert result.returncode == 0, result.stderr


def test_no_grant_writes_the_policy(box):
    box.write()
    os.link(box.policy_file, box.project / "same")
    for name, path in [("write", box.config_dir), ("write_file", box.policy_file),
                       ("write_file", box.project / "same")]:
        box.agent["filesystem"] = {name: [path]}
        assert f"`{name}` reaches this box's policy file, {box.policy_file}" in refusal(box)

    box.agent["filesystem"] = {"write": [box.project / "dir"]}
    assert_starts(box)
    (box.project / "dir" / "policy.dw").symlink_to(box.policy_file)
    box.config["policy"] = box.project / "dir" / "policy.dw"
    assert "reaches this box's policy file" in refusal(box)


def test_no_grant_writes_where_a_server_is_looked_up(box):
    box.environment["PATH"] += f":{box.project}/link/bin"
    box.agent["filesystem"] = {"write": [box.project / "dir"]}
    assert_starts(box)
    box.config["mcp"] = {"s": {"type": "stdio", "command": ["cat"]}}
    assert "which is on your PATH" in refusal(box)


def test_the_workspace_is_a_directory_other_than_home(box):
    for path, reason in [(box.project / "absent", "is not there"), (box.home, "your home"),
                         (box.project / "file", "is not a directory")]:
        box.agent["workspace"] = path
        assert reason in refusal(box)
    del box.agent["workspace"]
    result = box.run("echo $PWD", cwd=box.project / "link")
    assert result.stdout == f"{box.project}/dir\n"


def test_a_declared_home_stays_apart_from_box_dir(box):
    for path, reason in [(box.box_dir / "home", "is inside `box_dir`"), (box.root, "encloses")]:
        box.agent["env"] = {"HOME": path}
        assert reason in refusal(box)
    del box.agent["env"]
    box.config["box_dir"] = box.home / "state"
    assert_starts(box)


def test_records_go_nowhere_in_box_dir_but_private(box):
    box.config["telemetry"] = {"t": {"kind": "file", "destination": box.box_dir / "run" / "r"}}
    assert (f"inside the box directory {box.box_dir} but outside its private tree, where a process "
            "could truncate it") in refusal(box)
    box.config["telemetry"]["t"]["destination"] = box.box_dir / "private" / "r"
    assert_starts(box)


@pytest.mark.parametrize("family, keys", [("tool", {}), ("mcp", {"type": "stdio"})])
def test_tools_and_servers_are_judged_before_the_agent_starts(box, family, keys):
    table = {**keys, "command": ["program"]}
    box.config[family] = {"t": table}
    if family == "tool":
        assert "[tool.t] left out: program not found" in assert_starts(box)
    else:
        assert refusal(box).startswith("cannot resolve bare executable program on the declared")
    table.update(command=["file"], env={"PATH": box.project})
    assert refusal(box).startswith("cannot resolve bare executable file on the declared PATH")
    table["command"] = ["program"]
    table.update(env={"PATH": box.project}, filesystem={"read": ["~/absent"]})
    assert refusal(box).startswith(f'`[{family}.t]` filesystem entry "~/absent" is refused')
    del table["filesystem"]
    assert f"[{family}.t] runs {box.project}/program with" in assert_starts(box)


def test_the_command_must_be_runnable(box):
    for name in ("absent", "file", "dir"):
        box.agent["command"] = [box.project / name]
        assert refusal(box).startswith(
            f"executable is not an executable regular file: {box.project / name}")
    box.agent["command"] = [box.project / "setuid"]
    assert "carries set-user-ID" in refusal(box)
    path = box.project / "program"
    box.agent["command"] = [script(path, "#!/usr/bin/dash\r\n")]
    assert "ends in CRLF" in refusal(box)
    script(path, f"#!{path}\n")
    assert "more than 5 interpreters" in refusal(box)


@pytest.mark.parametrize("line", ["/usr/bin/dash", " /bin/dash -e ", "/usr/bin/env dash",
                                  "/usr/bin/env -S dash -e"])
def test_a_script_gets_its_interpreter(box, line):
    box.agent["command"] = [script(box.project / "program", f'#!{line}\neval "$1"\n')]
    assert "  exec        /usr/bin/dash  (interpreter)\n" in assert_starts(box)


def test_a_replaceable_command_is_warned_about(box):
    shell = shutil.copy("/usr/bin/dash", box.project / "dir")
    box.agent["command"] = [script(box.project / "program", f'#!{shell}\neval "$1"\n')]
    assert "warning" not in assert_starts(box)
    box.agent["filesystem"] = {"write": [box.project]}
    disclosure = assert_starts(box)
    for role, path in [("command", box.project / "program"), ("interpreter", shell)]:
        assert (f"strands-box: warning: [agent] {role} {path} lies inside the writable grant "
                f"{box.project}, so the process can replace the program it runs\n") in disclosure


def test_check_discloses_what_run_does_and_creates_nothing(box):
    box.agent["filesystem"] = {"read": [box.project]}
    box.config["tool"] = {"t": {"command": ["true"], "network": {"contain_egress": False}}}
    box.config["telemetry"] = {"t": {"kind": "file", "destination": "~/new/records"}}
    box.write()
    before = sorted(box.root.rglob("*"))
    checked = box.verb("check", "--config", box.config_file)
    assert checked.returncode == 0 and sorted(box.root.rglob("*")) == before
    assert "[tool.t] native egress: " in checked.stderr
    assert assert_starts(box).endswith("starting workload\n" + checked.stderr)


def test_check_refuses_a_bad_policy_or_credential(box):
    box.config["egress"] = {"r": {"destinations": ["a.test"], "secret": {"ref": "env://TOKEN"}}}
    assert "credential setup failed" in refusal(box)
    box.policy = "permit("
    box.write()
    result = box.verb("check", "--config", box.config_file)
    assert result.returncode == 1 and "will not load" in result.stderr


def test_ten_thousand_grants_are_judged(box):
    paths = [box.project / f"f{n}" for n in range(10_000)]
    for path in paths:
        path.touch()
    box.agent["filesystem"] = {"read_file": paths}
    box.write()
    result = box.verb("check", "--config", box.config_file)
    assert (result.returncode, result.stderr.count("  read_file   ")) == (0, 10_000)
