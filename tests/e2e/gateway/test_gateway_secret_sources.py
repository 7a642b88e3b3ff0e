"""Secrets that a program prints, and `secret.refresh`."""

import itertools
import json
import os
import signal
import subprocess
import uuid

import pytest

from support.harness import PERMIT_ALL, wait_until, write_script
from support.live_box import descendants, memory_holds, read_proc
from support.mcp_support import PERMIT_MCP, HttpClient, declare_remote, serve_scripted
from support.network import SECRET, workload


@pytest.fixture(autouse=True)
def source(box, network):
    network.attach(box)
    box.policy = PERMIT_ALL
    (box.home / "vault").mkdir()
    table = {"protocol": "box.secret-source.v1", "command": [box.root / "op", "op://{ref}"]}
    box.config["secret-source"] = {"op": table}
    add_route(box)
    prints(box, f"echo {SECRET}")
    return table


def prints(box, script):
    write_script(box.root / "new", f'#!/bin/sh\necho "$1" >> ~/vault/runs\n{script}\n')
    (box.root / "new").rename(box.root / "op")


def runs(box):
    return (box.home / "vault" / "runs").read_text().splitlines()


def add_route(box, host="api.test", **secret):
    box.config.setdefault("egress", {})[host] = {
        "destinations": [host], "secret": {"ref": "op://Work/key", "env": "KEY", **secret}}


def send(inside, host="api.test", variable="KEY", body=None):
    header = {"Authorization": f"Bearer {inside.environment[variable]}"}
    return inside.tunnel(host).request("/", "POST", header, body)


def echo(exchange):
    exchange.answer(exchange.headers["Authorization"].encode())


def refusal(box):
    result = box.run("echo started")
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def test_the_value_reaches_only_the_gateway_and_the_server(box, network, source):
    server = network.serve(echo)
    source.update({"pass-env": ["OP_ACCOUNT"], "pass-secret-env": ["OP_SESSION_*"]})
    box.environment.update(OP_ACCOUNT="me", OP_SESSION_X="made-up", OTHER="1")
    box.agent["inherit_env"] = ["OP_*"]
    prints(box, "env > ~/vault/env; cat; printf '%s-secret-0123456789\\r\\n' made-up")
    with workload(box) as inside:
        assert [send(inside).body for _ in range(2)] == [b"Bearer [REDACTED]"] * 2
        assert inside.tunnel().request().status == 403
        if os.getuid() == 0:
            assert [pid for pid in [inside.process.pid, *descendants(inside.process.pid)]
                    if memory_holds(pid, SECRET)] == [inside.gateway_pid()]
    assert [seen.headers["Authorization"] for seen in server.seen] == [f"Bearer {SECRET}"] * 2
    assert runs(box) == ["op://Work/key"]
    assert [name for name in inside.environment if name.startswith("OP_")] == ["OP_ACCOUNT"]
    assert sorted((box.home / "vault" / "env").read_text().split()) == [
        f"HOME={box.home}", "OP_ACCOUNT=me", "OP_SESSION_X=made-up", "PATH=/usr/bin:/bin", "PWD=/"]
    assert f"[secret-source.op] runs {box.root}/op outside every sandbox" in inside.stderr


def test_fields_of_one_secret_share_one_run(box, network, source):
    server = network.serve()
    source["output"] = "json"
    prints(box, "cat <<'END'\n%s\nEND" % json.dumps(json.dumps({"a": "first", "b": "second"})))
    add_route(box, ref="op://both#a")
    add_route(box, "other.test", ref="op://both#b", env="OTHER")
    with workload(box) as inside:
        send(inside), send(inside, "other.test", "OTHER")
    assert [seen.headers["Authorization"] for seen in server.seen] == ["Bearer first",
                                                                       "Bearer second"]
    assert runs(box) == ["op://both"]


@pytest.mark.parametrize("script, why", [
    ("echo hidden; echo hidden >&2; exit 3", "exited with status 3"),
    ("echo hidden; kill -9 $$", "was killed by signal 9"),
    ("yes hidden", "printed more than 1 MiB"),
    ("true", "the secret is empty"),
    ("echo hidden; echo hidden", "the secret holds a control character"),
    ("printf 'hidden\\0'", "the secret is not text"),
    ("""echo '{"key": "hidden"}'""", "name one of its fields"),
    pytest.param("echo hidden; sleep 600", "did not end within 30 s", marks=pytest.mark.slow),
])
def test_a_source_that_fails_stops_the_start(box, script, why):
    prints(box, script)
    stderr = refusal(box)
    assert "`[egress.api.test]` secret from op: " in stderr and why in stderr
    assert "hidden" not in stderr and "Work" not in stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_hung_source_ends_with_the_box(box, number):
    mark = str(uuid.uuid4().int)
    prints(box, f"sleep 600.{mark} & wait")
    with box.start("echo started") as process:
        [pid] = wait_until(lambda: [pid for pid in descendants(process.pid)
                                    if mark in read_proc(pid, "cmdline")])
        process.send_signal(number)
        assert process.communicate(timeout=20)[0] == ""
    wait_until(lambda: mark not in read_proc(pid, "cmdline"))


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_daemon_that_a_source_starts_lasts_as_long_as_the_run(box, is_killed):
    vault = box.home / "vault"
    # One daemon tidies up when it is asked to. The other has a child, and both ignore the request.
    prints(box, f"""cd ~/vault; mkfifo ready
        setsid sh -c 'trap "touch tidied; exit" TERM; echo $$ > ready; sleep 600 & wait' &
        cat ready > pids
        setsid sh -c 'trap "" TERM; sleep 600 & echo $$ $! > ready; wait' &
        cat ready >> pids; echo {SECRET}""")

    def running():
        return [pid for pid in (vault / "pids").read_text().split()
                if "600" in read_proc(pid, "cmdline")]

    with box.start("echo started; read line", stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "started\n"
        wait_until(lambda: len(running()) == 3)
        if is_killed:
            process.kill()
            wait_until(lambda: not running())
        process.communicate("\n", timeout=60)
    assert running() == [] and (vault / "tidied").exists()


def test_the_program_runs_again_after_the_interval_and_a_failure_keeps_the_value(box, network):
    server = network.serve(echo)
    add_route(box, refresh="1s")
    prints(box, "echo made-up-token-$(wc -l < ~/vault/runs)")
    with workload(box) as inside:
        wait_until(lambda: send(inside).body == b"Bearer [REDACTED]" and len(runs(box)) >= 2)
        prints(box, "echo hidden; exit 7")
        good = len(runs(box))
        wait_until(lambda: send(inside).status == 200 and len(runs(box)) > good)
    assert server.seen[-1].headers["Authorization"] == f"Bearer made-up-token-{good}"
    assert "exited with status 7; the earlier value stays in use" in inside.stderr
    assert "hidden" not in inside.stderr


@pytest.mark.parametrize("keys, statuses, run_count", [({"refresh": "1d"}, [200, 401, 401], 2),
                                                       ({}, [401, 401, 401], 1)])
def test_a_401_fetches_the_secret_and_repeats_the_request(box, network, keys, statuses, run_count):
    def handler(exchange):
        exchange.read_body()
        is_good = exchange.headers["Authorization"] == "Bearer made-up-token-2" and next(first)
        exchange.answer(status=200 if is_good else 401)

    first = itertools.chain([True], itertools.repeat(False))
    server = network.serve(handler)
    add_route(box, **keys)
    prints(box, "echo made-up-token-$(wc -l < ~/vault/runs)")
    body = b"x" * 200_000
    with workload(box) as inside:
        assert [send(inside, body=body).status for _ in statuses] == statuses
    assert len(runs(box)) == run_count and {seen.body for seen in server.seen} == {body}


def test_a_remote_mcp_server_takes_one_in_a_run_and_in_generate_schema(box, network):
    server = serve_scripted(network)
    box.policy = PERMIT_MCP
    declare_remote(box, secret={"ref": "op://mcp", "inject": "always", "refresh": "1h"})
    with workload(box) as inside:
        assert "result" in HttpClient(inside).initialize().call("echo")
    result = box.verb("policy", "generate-schema", "--config", box.config_file, "--output-dir", "o")
    assert result.returncode == 0, result.stderr
    assert {seen.headers["Authorization"] for seen in server.seen} == {f"Bearer {SECRET}"}


def test_the_workload_can_neither_change_the_program_nor_reach_its_files(box, source):
    source["reads"] = ["~/vault"]
    for path in [box.home / "vault" / "key", box.home / "open"]:
        path.write_text("content\n")
    (box.root / "op").rename(box.home / "op")
    source["command"][0] = box.home / "op"
    result = box.shell("cat ~/vault/key ~/open; echo x >> ~/op; mv ~/op ~/x; echo x >> ~/open")
    assert result.stdout == "content\n" and (box.home / "open").read_text() == "content\nx\n"
    assert (box.home / "op").read_text().endswith(f"{SECRET}\n")

    write_script(box.project / "op", "#!/bin/sh\ntouch ~/ran")
    (box.home / "link").symlink_to(box.project / "op")
    for command in [[box.project / "op"], [box.home / "link"], ["/bin/sh", box.project / "op"]]:
        source["command"] = [*command, "{ref}"]
        assert f"the workload could change {box.project}/op" in refusal(box)
    source["command"] = [box.home / "op", "{ref}"]
    box.agent["filesystem"] = {"read_file": ["~/vault/key"]}
    assert f"reaches its private {box.home}/vault" in refusal(box)
    assert not (box.home / "ran").exists()


def test_a_folder_that_it_reads_cannot_be_listed_whatever_the_policy(any_box, source):
    for name in "store/bank.gpg", "notes/plain":
        (any_box.home / "work" / name).mkdir(parents=True)
    source["reads"] = ["~/work/store"]
    any_box.policy += """permit(principal, action == Box::Action::"fs:read", resource)
        when { context.input.path == "~/work" || context.input.path like "~/work/*" };"""
    result = any_box.shell("cd ../work; ls notes; ls store; stat -c %n store/bank.gpg")
    assert result.stdout == "plain\n" and "a credential is read from" in result.stderr
