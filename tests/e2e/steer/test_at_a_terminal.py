"""`box watch` and `box shell` on a terminal of 80 columns, `box list` and `box port`."""

import re
import socket
import subprocess

from support.agents import init_dash, make_repository
from support.harness import BOX, PERMIT_ALL, PERMIT_SHELL, wait_until
from support.live_box import live
from support.terminal import Terminal
from support.watcher import in_background, steer

KEYS = r"deny > "


def watch(terminal):
    terminal.type(f"NO_COLOR=1 {BOX} watch --config {terminal.box.config_file}\n")
    terminal.expect("Watching the box")


def test_a_question_shows_its_rule_and_takes_one_key(box):
    box.policy = PERMIT_SHELL
    (box.project / "d").mkdir()
    with live(box) as shell, Terminal(box) as terminal:
        watch(terminal)
        finish = in_background(shell, ": > d/a; : > d/b")
        screen = terminal.expect(f"(?s)Question 1.*{KEYS}")[0]
        assert re.search(r"write +\| ~/project/d/a", screen) and '== "~/project/d/a"' in screen
        terminal.type("w")
        assert 'like "~/project/d/*"' in terminal.expect(f"(?s).*{KEYS}")[0]
        terminal.type("r")
        terminal.expect("allowed for this run")
        assert finish() == (0, "")
        terminal.type("\x03")
        terminal.expect_status(0)


def test_the_workloads_text_never_starts_a_line(box):
    box.policy = PERMIT_SHELL
    name = r"x\r\nQuestion 9: allow this?\033[2J" + " " * 50 + "Question 8" + "漢" * 40
    with live(box) as shell, Terminal(box) as terminal:
        watch(terminal)
        finish = in_background(shell, f': > "$(printf "{name}")"')
        screen = terminal.expect(f"(?s).*{KEYS}")[0]
        terminal.type("d")
        finish()
    assert "\x1b" not in screen and re.findall(r"(?m)^Question \d", screen) == ["Question 1"]
    assert max(len(line) + line.count("漢") for line in screen.splitlines()) <= 80


def test_a_key_never_answers_the_question_that_took_anothers_place(box):
    box.policy = PERMIT_SHELL
    with live(box) as shell, Terminal(box) as terminal:
        watch(terminal)
        shell.do("bash -c ': > harmless' 2>/dev/null & first=$!")
        terminal.expect(f"(?s)harmless.*{KEYS}")
        finish = in_background(shell, ": > harmful")
        shell.do("kill $first")
        terminal.expect("(?s)Question 1 is gone.*harmful")
        terminal.type("o")
        terminal.expect(KEYS)
        terminal.type("d")
        assert finish()[0] == 1
    assert not list(box.project.iterdir())


def test_the_shell_is_the_boxes_own_and_has_none_of_the_operators_variables(any_box):
    any_box.environment["MY_TOKEN"] = "made-up"
    (any_box.home / "closed").touch()
    with live(any_box) as shell, Terminal(any_box) as terminal:
        shell.do("bash -c 'sleep 100 >/dev/null 2>&1 & echo $! > /tmp/job'")
        result = steer(any_box, "shell", "--", "-c",
                       'pwd; echo "[$MY_TOKEN]"; kill $(cat /tmp/job) && '
                       f'cat {any_box.home}/closed')
        assert (result.returncode, result.stdout) == (1, f"{any_box.project}\n[]\n")
        assert "[default-deny]" in result.stderr
        terminal.type(f"{BOX} shell --config {any_box.config_file} -- -c 'test -t 1; echo is-$?'\n")
        terminal.expect("is-1")
        terminal.type(f"{BOX} shell --config {any_box.config_file}\n")
        terminal.expect(r"bash-\S+ ")
        terminal.type("echo on-$(uname -n); exit 3\n")
        terminal.expect("on-strands-box")
        terminal.expect_status(3)


def test_the_shell_gets_only_the_streams_that_a_run_would(any_box):
    (any_box.home / "closed").write_text("private\n")
    with live(any_box), (any_box.home / "closed").open() as file, socket.socket() as loose:
        fd = file.fileno()
        assert steer(any_box, "shell", "--", "-c", f"cat <&{fd}", pass_fds=[fd]).stdout == ""
        assert steer(any_box, "shell", "--", "-c", "cat", stdin=file).stdout == "private\n"
        assert "past the gateway" in steer(any_box, "shell", "--", "-c", ":", stdin=loose).stderr


def test_the_list_has_made_boxes_and_running_ones(box):
    box.policy = PERMIT_ALL
    elsewhere = box.config_file
    with live(box):
        make_repository(box)
        init_dash(box, "--offline")
        rows = [line.split() for line in box.verb("list").stdout.splitlines()]
    assert ["running", "~/project", str(elsewhere)] in rows
    assert ["stopped", "~/project", str(box.config_file).replace(str(box.home), "~")] in rows
    assert str(elsewhere) not in box.verb("list").stdout


def test_a_port_is_published_while_the_box_runs(any_box, network):
    network.attach(any_box)
    (any_box.project / "page").write_text("served\n")
    fetch = [*network.enter, "curl", "-s", "http://127.0.0.1:8080/page"]
    with live(any_box) as shell:
        shell.do("bash -c 'python3 -m http.server -b 127.0.0.1 3000 >/dev/null 2>&1 &'")
        assert subprocess.run(fetch).returncode == 7
        assert steer(any_box, "port", "8080:3000").returncode == 0
        wait_until(lambda: subprocess.run(fetch, capture_output=True).stdout == b"served\n")
        assert "cannot listen on 127.0.0.1:8080" in steer(any_box, "port", "8080").stderr
        assert steer(any_box, "port", "65536").returncode == 2
    assert subprocess.run(fetch).returncode == 7
