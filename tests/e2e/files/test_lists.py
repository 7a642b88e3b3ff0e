"""Each filesystem list against each operation, and what else the agent is given."""

import re
import shutil

import pytest

PROGRAMS = [f"/usr/bin/{name}" for name in "cat ls stat chmod mv rm mkdir ln".split()]
# Each succeeds only if it had its effect on `tree`, which holds `file` and `program`.
OPERATIONS = {
    "read": 'test "$(cat tree/file)" = content',
    "list": "case $(ls tree) in *file*) ;; *) false ;; esac",
    "stat": 'test "$(stat -c %s tree/file)" = 7',
    "run": "tree/program",
    "write": "printf + >> tree/file",
    "chmod": "chmod 600 tree/file",
    "create": "printf new > tree/new",
}
READ, WRITE = {"read", "list", "stat"}, {"stat", "write", "chmod", "create"}


def prepare(box, **lists):
    tree = box.project / "tree"
    tree.mkdir()
    (tree / "file").write_text("content")
    (tree / "file").chmod(0o644)
    shutil.copy("/usr/bin/true", tree / "program")
    filesystem = {name: [box.project / path for path in paths.split()]
                  for name, paths in lists.items()}
    box.agent["filesystem"] = {**filesystem, "exec": filesystem.get("exec", []) + PROGRAMS}
    return tree


def succeeding(box, commands):
    result = box.run("".join(f"if ({command}) >&2; then echo {name}; fi\n"
                             for name, command in commands.items()))
    assert result.returncode == 0, result.stderr
    return set(result.stdout.split())


CASES = [
    ({}, set()),
    ({"read": "tree"}, READ),
    ({"read": "tree/file"}, {"read", "stat"}),
    ({"read_file": "tree/file"}, {"read", "stat"}),
    ({"write": "tree"}, WRITE),
    ({"write": "tree/file"}, WRITE - {"create"}),
    ({"write_file": "tree/file"}, WRITE - {"create"}),
    ({"list": "tree"}, {"list", "stat"}),
    ({"metadata": "tree"}, {"stat"}),
    ({"exec": "tree"}, {"read", "stat", "run"}),
    ({"exec": "tree/program"}, {"run"}),
    ({"read": "tree", "write": "tree"}, READ | WRITE),
    ({"read": ".", "write": "tree"}, READ | WRITE),
    ({"write": ".", "read": "tree"}, READ | WRITE),
    ({"list": ".", "write_file": "tree/file"}, {"list", "stat", "write", "chmod"}),
    ({"metadata": ".", "read_file": "tree/file"}, {"read", "stat"}),
    ({"read": ".", "write": ".", "exec": "."}, set(OPERATIONS)),
    ({"read": ".", "write": ".", "exec": ".", "deny": "tree"}, set()),
    ({"read": ".", "write": ".", "exec": ".", "deny": "tree/file"}, {"list", "run", "create"}),
]


@pytest.mark.parametrize("lists, expected", CASES, ids=[
    ",".join(f"{name}={path}" for name, path in lists.items()) for lists, _ in CASES])
def test_the_lists_allow_exactly_their_operations(box_anywhere, lists, expected):
    tree = prepare(box_anywhere, **lists)
    assert succeeding(box_anywhere, OPERATIONS) == expected
    assert (tree / "file").read_text() == ("content+" if "write" in expected else "content")
    assert (tree / "file").stat().st_mode & 0o777 == (0o600 if "chmod" in expected else 0o644)
    assert (tree / "new").exists() == ("create" in expected)


def test_a_write_grant_can_be_rearranged_but_not_read(box_anywhere):
    tree = prepare(box_anywhere, write="tree")
    assert succeeding(box_anywhere, {
        "mkdir": "mkdir tree/a", "rename": "mv tree/file tree/a/moved",
        "link": "ln tree/a/moved tree/linked", "remove": "rm tree/program",
        "read": "cat tree/linked", "carry": "mv tree/linked /tmp/out && cat /tmp/out",
    }) == {"mkdir", "rename", "link", "remove"}
    assert (tree / "a" / "moved").read_text() == "content"


def test_a_denied_file_cannot_be_uncovered(box_anywhere):
    tree = prepare(box_anywhere, read=".", write=".", deny="tree/file")
    assert succeeding(box_anywhere, {
        "symlink": "ln -s tree/file soft && cat soft", "link": "ln tree/file hard && cat hard",
        "rename": "mv tree/file moved", "remove": "rm -f tree/file", "parent": "mv tree other",
        "neighbour": "mv tree/program moved-program",
    }) == {"neighbour"}
    assert (tree / "file").read_text() == "content"


def move_configuration(box, directory):
    directory.mkdir(parents=True, exist_ok=True)
    box.config_file, box.policy_file = directory / "box.toml", directory / "policy.dw"


def test_an_enclosing_grant_leaves_out_the_configuration(box_anywhere):
    box = box_anywhere
    prepare(box, read=".", write=".")
    move_configuration(box, box.project / "outer" / "box")
    assert succeeding(box, {
        "config": "cat outer/box/box.toml", "policy": "echo >> outer/box/policy.dw",
        "create": "echo > outer/box/new", "rename": "mv outer/box b", "parent": "mv outer o",
        "beside": "echo > outer/new && cat outer/new",
    }) == {"beside"}


def test_a_grant_of_the_configuration_directory_leaves_out_its_two_files(box):
    prepare(box, read=".")
    move_configuration(box, box.project)
    assert succeeding(box, {"config": "cat box.toml", "policy": "cat policy.dw",
                            "beside": "cat tree/file"}) == {"beside"}


def test_box_toml_stays_unwritable_apart_from_its_policy(box_anywhere):
    box = box_anywhere
    tree = prepare(box, write=".")
    box.config["policy"] = box.policy_file
    box.config_file = tree / "box.toml"
    assert succeeding(box, {
        "write": "echo >> tree/box.toml", "remove": "rm -f tree/box.toml",
        "replace": "mv tree/file tree/box.toml", "parent": "mv tree other",
        "chmod": "chmod 0 tree/box.toml", "beside": "echo > tree/new",
    }) == {"beside"}


def test_the_command_runs_even_beneath_a_deny(box):
    tree = prepare(box, read=".", deny="tree")
    box.agent["command"] = [tree / "program"]
    assert box.run().returncode == 0


def test_the_environment_is_built_from_nothing(box):
    box.environment.update(TERM="xterm", STRAY="x", TOKEN="made-up")
    box.config["egress"] = {"r": {"destinations": ["a.test"], "secret": {"ref": "env://TOKEN"}}}
    box.agent.update(command=["env"], env={"MINE": "a=b c"})
    found = dict(line.split("=", 1) for line in box.run().stdout.splitlines())
    proxy, receiver = found["HTTP_PROXY"], found["OTEL_EXPORTER_OTLP_ENDPOINT"]
    assert all(re.fullmatch(r"http://127\.0\.0\.1:\d+", url) for url in (proxy, receiver))
    assert re.fullmatch("strands_box_[0-9a-f]{64}", found.pop("TOKEN"))
    assert found == {
        "HOME": str(box.home), "PATH": f"{box.box_dir}/bin:/usr/bin:/bin", "MINE": "a=b c",
        "PWD": str(box.project), "USER": "strands-box", "SHELL": f"{box.box_dir}/bin/bash",
        **dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1,localhost,::1,0.0.0.0,strands-box"),
        "NODE_USE_ENV_PROXY": "1", "OTEL_EXPORTER_OTLP_ENDPOINT": receiver,
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{receiver}/v1/traces",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        **dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], proxy),
        **dict.fromkeys("SSL_CERT_FILE NODE_EXTRA_CA_CERTS CODEX_CA_CERTIFICATE AWS_CA_BUNDLE "
                        "REQUESTS_CA_BUNDLE GIT_SSL_CAINFO".split(),
                        f"{box.box_dir}/trust/cert.pem")}


def test_the_table_overrides_home_and_path(box):
    box.agent["env"] = {"HOME": box.project, "PATH": "/opt/bin"}
    assert box.run("echo $HOME $PATH").stdout == f"{box.project} {box.box_dir}/bin:/opt/bin\n"


def test_only_declared_arguments_are_expanded(box):
    reference = "${OTEL_EXPORTER_OTLP_TRACES_ENDPOINT}"
    box.agent["command"] = ["echo", f"a={reference},${{OTEL_EXPORTER_OTLP_PROTOCOL}}"]
    assert re.fullmatch(rf"a=http://127.0.0.1:\d+/v1/traces,http/protobuf {re.escape(reference)}\n",
                        box.run(reference).stdout)


def test_the_disclosure_lists_every_grant_in_order(box):
    tree = prepare(box, deny="tree/program", list=".", write_file="tree/file", read="tree")
    box.agent["filesystem"]["exec"] = []
    box.config["tool"] = {"t": {"command": ["/usr/bin/true"]}}
    disclosure = box.run("true").stderr
    assert disclosure.index("[tool.t] runs") < disclosure.index("[agent] runs")
    assert "these paths:\n  (no filesystem entry)\n" in disclosure
    assert (f"strands-box: [agent] runs /usr/bin/dash with no policy decision over these paths:\n"
            f"  read        {tree}\n  write_file  {tree}/file\n  list        {box.project}\n"
            f"  exec        /usr/bin/dash  (command, implicit)\n"
            f"strands-box: [agent] runtime minimum, added by Core:\n") in disclosure
    assert disclosure.endswith(
        f"  enter       {box.project}  (workspace, entry only)\n"
        f"strands-box: [agent] HOME={box.home} PATH={box.box_dir}/bin:/usr/bin:/bin\n")

    box.agent["filesystem"]["exec"] = ["/usr/bin/dash"]
    box.config["experimental-features"] = {"native-filesystem-policy": True}
    box.config["tool"]["t"]["native-filesystem-policy"] = False
    disclosure = box.run("true").stderr
    assert "  exec        /usr/bin/dash\n" in disclosure and "dash  (command" not in disclosure
    assert "[agent] runs /usr/bin/dash under policy" in disclosure
    assert "[tool.t] runs /usr/bin/true with no policy decision" in disclosure
