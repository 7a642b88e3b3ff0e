"""`box log`, and the line about denials that points to it."""

import json
import os
import pty
import re
import shlex
import subprocess
from datetime import datetime, timezone

import pytest

from support import otlp
from support.harness import BOX, PERMIT_ALL, wait_until
from support.otlp import default_file
from support.rules import forbid

POLICY = '@id("everything")\n' + PERMIT_ALL + """
@id("no_env") forbid(principal, action, resource)
when { context.input has path && context.input.path like "*.env" };
"""


@pytest.fixture(autouse=True)
def policy(box):
    box.policy = POLICY


def log(box, *flags, **options):
    return box.verb("log", "--config", box.config_file, *flags, **options)


def resources(box, *flags):
    result = log(box, "--json", *flags)
    assert result.returncode == 0, result.stderr
    return [json.loads(line)["resource"] for line in result.stdout.splitlines()]


def test_the_latest_run_is_listed_in_columns(box):
    box.shell(": >earlier")
    box.shell(": >a-rather-long-name; : >.env; true; : >日本")
    result = log(box)
    assert (result.returncode, result.stderr) == (0, "")
    assert re.sub(r"(?m)^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}  ", "", result.stdout) == """\
permit  fs:write write_content  ~/project/a-rather-long-name  everything
deny    fs:write write_content  ~/project/.env                no_env
permit  shell:exec              true                          everything
permit  fs:write write_content  ~/project/日本                everything
"""


def test_a_command_is_listed_with_its_arguments(box):
    box.shell("/bin/true -n 'two words' '' '\x1b[2J'")
    line = log(box).stdout
    assert "  true -n 'two words' '' " in line and "\x1b" not in line
    assert json.loads(log(box, "--json").stdout)["arguments"] == ["-n", "two words", "", "\x1b[2J"]


def test_flags_choose_runs_and_verdicts(box):
    box.shell(": >1; : >1.env")
    box.shell(": >2; : >2.env")
    assert resources(box) == ["~/project/2", "~/project/2.env"]
    assert resources(box, "--denied") == ["~/project/2.env"]
    assert resources(box, "--all", "--denied") == ["~/project/1.env", "~/project/2.env"]
    box.run("true")
    assert resources(box) == []


def test_json_is_flat_and_in_utc(box):
    before = datetime.now(timezone.utc)
    box.shell(": >.env")
    box.environment["TZ"] = "JST-9"
    decision = json.loads(log(box, "--json").stdout)
    time = datetime.strptime(decision.pop("time"), "%Y-%m-%dT%H:%M:%S.%f%z")
    assert before <= time <= datetime.now(timezone.utc)
    assert decision == {"verdict": "deny", "action": "fs:write", "resource": "~/project/.env",
                        "rule": "no_env"}


def test_a_run_that_wrote_nothing_is_still_the_latest(box):
    box.config["telemetry"] = {
        "local": {"kind": "file", "destination": "~/denials.jsonl", "include": ["deny"]}}
    box.shell(": >.env")
    assert resources(box) == ["~/project/.env"]
    assert "leaves permits out" in log(box).stderr and log(box, "--denied").stderr == ""
    box.shell(": >permitted")
    assert (resources(box), resources(box, "--all")) == ([], ["~/project/.env"])


def test_another_box_in_the_same_file_is_left_out(box):
    box.config["telemetry"] = {"local": {"kind": "file", "destination": "~/shared.jsonl"}}
    box.shell(": >mine")
    mine = dict(box.config)
    box.config.update(name="other", box_dir=box.root / "other")
    box.shell(": >theirs")
    box.config = mine
    box.write()
    assert resources(box) == resources(box, "--all") == ["~/project/mine"]


@pytest.mark.parametrize("flags", [[], ["--summary"], ["--json"]])
def test_the_workloads_text_cannot_drive_the_terminal(box, flags):
    box.shell(r": >$'a\e[2J\n\xe2\x80\xae\xc2\x9b\xffz'")
    output = log(box, *flags).stdout
    assert "[2J" in output and "xffz" in output
    assert all(line.isascii() and line.isprintable() for line in output.split("\n"))
    assert len([line for line in output.split("\n") if "[2J" in line and "xffz" in line]) == 1


@pytest.mark.parametrize("environment, is_coloured", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_it_is_declined(box, environment, is_coloured):
    box.shell(": >.env")
    box.environment.update(environment)
    terminal, device = pty.openpty()
    log(box, stdout=device)
    output = os.read(terminal, 4096)
    os.close(terminal)
    os.close(device)
    assert b"no_env" in output and (b"\x1b[" in output) == is_coloured


def test_a_torn_line_is_skipped_with_one_warning(box):
    box.shell(": >1")
    with default_file(box).open("ab") as records:
        records.write(default_file(box).read_bytes()[:700])
    assert log(box).stderr.count("skipped a torn line") == 1
    box.shell(": >2")
    assert log(box, "--all").stderr.count("skipped a torn line") == 1
    assert resources(box, "--all") == ["~/project/1", "~/project/2"] and log(box).stderr == ""


def test_follow_sees_a_live_run_and_outlasts_the_file(box):
    box.write()
    output = box.root / "followed"
    with output.open("w") as sink, box.start_verb("log", "--config", box.config_file, "--follow",
                                                  stdout=sink) as follower:
        try:
            with box.start("bash -c ': >live; read line'", stdin=subprocess.PIPE):
                wait_until(lambda: "project/live" in output.read_text())
            default_file(box).unlink()
            box.shell(": >later")
            wait_until(lambda: "project/later" in output.read_text())
        finally:
            follower.kill()
    assert len(output.read_text().splitlines()) == 2


def test_follow_ends_when_nobody_reads(box):
    box.run("true")
    with box.start_verb("log", "--config", box.config_file, "--follow") as follower:
        follower.stdout.close()
        assert follower.wait(20) == 0


def test_the_summary_counts_and_names(box):
    (box.project / "old").write_text("")
    with otlp.Collector() as server:
        box.shell(f": >new; : >>new; : >.env; unlink old; "
                  f"curl -q -s --noproxy '' -x \"$HTTP_PROXY\" -d 1 {server.url}/path")
    words = [line.split() for line in log(box, "--summary").stdout.splitlines()]
    for row in (["2", "1", "fs:write"], ["0", "1", "no_env"], ["2", "0", "~/project/new"],
                ["0", "1", "~/project/old"], ["1", "1", f"127.0.0.1:{server.server_port}"]):
        assert row in words
    assert "writes deletes file permitted to change".split() in words
    assert "~/project/.env" not in sum(words, [])


@pytest.mark.parametrize("enforcement", ["log_only", "enforce"])
def test_a_denial_that_went_ahead_is_told_from_one_that_held(box, enforcement):
    went_ahead = enforcement == "log_only"
    box.config["policy"] = {"source": "policy.dw", "enforcement": enforcement}
    box.policy += forbid("http:request")
    (box.home / ".ssh").mkdir()
    with otlp.Collector() as server:
        box.shell(f": >.env; : >{box.home}/.ssh/a.env; "
                  f"curl -q -s --noproxy '' -x \"$HTTP_PROXY\" -d 1 {server.url}/path")
    assert (box.project / ".env").exists() == went_ahead
    assert not (box.home / ".ssh/a.env").exists()
    word, flag = ("logged", False) if went_ahead else ("deny", None)
    lines = log(box, "--denied").stdout.splitlines()
    assert [line.split()[2] for line in lines] == [word, "deny", word]
    lines = log(box, "--denied", "--json").stdout.splitlines()
    assert [json.loads(line).get("enforced") for line in lines] == [flag, None, flag]
    rows = [line.split() for line in log(box, "--summary").stdout.splitlines()]
    assert (["1", "0", "~/project/.env"] in rows) == went_ahead
    assert ["1", str(int(went_ahead)), f"127.0.0.1:{server.server_port}"] in rows
    assert "~/.ssh/a.env" not in sum(rows, [])


def test_the_summary_names_10000_files_and_adds_up_the_rest(box):
    box.shell(": >NAME")
    (line,) = (line for line in default_file(box).read_text().splitlines() if "NAME" in line)
    request = json.loads(line)
    scopes = request["resourceLogs"][0]["scopeLogs"]
    scopes[:] = (scope for scope in scopes if scope["scope"]["name"] == "strands-box.policy")
    line = json.dumps(request) + "\n"
    default_file(box).write_text("".join(line.replace("NAME", str(n)) for n in range(10003)))
    summary = log(box, "--summary").stdout
    assert summary.count("~/project/") == 10000
    assert summary.splitlines()[-1].split() == ["3", "0", "(all", "others)"]


def peak_memory_kib(box):
    """Measured by `time`: a direct child would start with the memory of this process."""
    result = subprocess.run(["/usr/bin/time", "-f", "%M", BOX, "log", "--config", box.config_file,
                             "--summary"], capture_output=True, text=True, check=True,
                            env={**box.environment, "ASAN_OPTIONS": "quarantine_size_mb=0"})
    return int(result.stderr), result.stdout


def test_100000_concurrent_decisions_are_all_recorded_and_read_in_constant_memory(box):
    box.config["records"] = {"every_decision": True}

    def run(count_each):
        result = box.run(f"""for job in 1 2 3 4; do
            bash -c 'for ((i = 0; i < {count_each}; i++)); do [[ -e $0-$i ]]; done' $job &
            done; wait""", timeout=100)
        assert result.returncode == 0 and "lost" not in result.stderr, result.stderr
        return peak_memory_kib(box)

    small, _ = run(1000)
    large, summary = run(25000)
    assert summary.startswith("100000 decisions: 100000 permitted, 0 denied\n")
    assert len(set(resources(box))) == 100000
    assert large < small + 4096


def test_a_run_with_denials_ends_with_the_command_that_shows_them(box):
    assert "box log" not in box.shell(": >permitted").stderr
    last_line = box.shell(": >.env; : >2.env").stderr.splitlines()[-1]
    assert re.match(r"strands-box: 2 ", last_line)
    words = shlex.split(re.search(r"box (log [^`]*)", last_line)[1])
    assert box.verb(*words).stdout.count("no_env") == 2


def test_the_closing_line_leaves_out_start_up_probes(box):
    box.policy += """forbid(principal, action, resource)
        when { context.input has path && context.input.path like "*curlrc" };"""
    assert "box log" not in box.shell("curl --version").stderr
    assert "~/.curlrc" in resources(box, "--denied")
    assert "strands-box: 1 denial;" in box.shell("curl --version; : >.env").stderr
    assert "strands-box: 1 denial;" in box.shell(": <~/.curlrc").stderr


def test_what_cannot_be_shown_is_explained(box):
    box.write()
    result = log(box)
    assert result.returncode == 1 and "no run has been recorded yet" in result.stderr
    assert not box.box_dir.exists()
    assert log(box, "--summary", "--follow").returncode == box.verb("log").returncode == 2
    box.config["telemetry"] = {"remote": {"kind": "otlp", "destination": "collector.test"}}
    box.write()
    result = log(box)
    assert result.returncode == 1 and "keeps no decisions in a file" in result.stderr
