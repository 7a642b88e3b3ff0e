"""With `programs = "any"`, the commands of a run share one process table."""

import json

from support.harness import write_script
from support.live_box import is_running, live
from support.rules import forbid

TRACE = "00-{}-00f067aa0ba902b7-01"


def test_a_later_command_sees_and_signals_a_background_process(any_box):
    with live(any_box) as running:
        # The substitution ends only if Box has let go of the command's stderr.
        running.do("pid=$(bash -c 'sleep 600 >/dev/null 2>&1 & echo $!' 2>&1)")
        running.wait_for_count("sleep", 1)
        assert running.do('bash -c "ps -o args= -p $pid; readlink /proc/$pid/cwd"') == (
            0, f"sleep 600\n{any_box.project}")
        assert running.do("bash -c 'pkill -x sleep'")[0] == 0
        running.wait_for_count("sleep", 0)


def test_background_processes_end_with_the_run(any_box):
    write_script(any_box.project / "server", """#!/bin/bash
        trap 'echo told >stopped; exit' TERM; echo >/tmp/up; while :; do sleep 600 & wait; done""")
    with live(any_box) as running:
        running.do("bash -c './server >/dev/null & (trap \"\" TERM; exec sleep 600) >/dev/null &'")
        running.wait_for_count("sleep", 2)
        left = running.named("sleep")
    assert (any_box.project / "stopped").read_text() == "told\n"
    assert not any(map(is_running, left))


def test_killing_an_alias_ends_its_work_and_no_other_command_s(any_box):
    with live(any_box) as running:
        running.do("bash -c 'tail -f /dev/null &'")
        running.do("bash -c 'timeout 600 sleep 600; :' & alias=$!")
        running.wait_for_count("tail", 1)
        running.wait_for_count("sleep", 1)
        running.do("kill -9 $alias")
        running.wait_for_count("sleep", 0)
        running.wait_for_count("timeout", 0)
        assert len(running.named("tail")) == 1


def test_no_command_can_end_the_others_sandbox(any_box):
    result = any_box.run("bash -c 'kill -9 -1; kill -9 1; kill -STOP 1'; bash -c 'echo alive'")
    assert result.stdout == "alive\n", result.stderr


def test_a_background_process_s_denials_stay_its_own_command_s(any_box, network):
    network.attach(any_box)
    network.serve()
    (any_box.project / "secret").write_text("made up\n")
    any_box.policy += forbid("fs:read", 'context.input.path like "*/secret"')
    any_box.policy += """permit(principal, action in [Box::Action::"net:connect",
        Box::Action::"http:request"], resource);"""
    result = any_box.run(f"""TRACEPARENT={TRACE.format("a" * 32)} bash -c 'mkfifo /tmp/go /tmp/done
            (read </tmp/go; cat secret; curl -s https://api.test/; echo >/tmp/done) >log 2>&1 &'
        TRACEPARENT={TRACE.format("b" * 32)} bash -c 'echo >/tmp/go; read </tmp/done'""")
    log = (any_box.project / "log").read_text()
    assert "policy denied" in log and log.endswith("hello") and "policy denied" not in result.stderr
    records = (any_box.box_dir / "private/telemetry/records.jsonl").read_text()
    for text in "project/secret", "api.test":
        assert {record["traceId"] for record in logs(records) if text in str(record)} == {"a" * 32}


def logs(records):
    return [record for line in records.splitlines()
            for resource in json.loads(line).get("resourceLogs", [])
            for scope in resource["scopeLogs"] for record in scope["logRecords"]]
