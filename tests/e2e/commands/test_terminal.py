"""A terminal program behaves in a box as it does outside."""

import pytest

from support.harness import PERMIT_ALL
from support.terminal import Terminal

ECHO_LINES = "echo up=$((1+1)); while read line; do echo got-$line; done"


@pytest.fixture
def terminal(box):
    box.policy = PERMIT_ALL
    box.agent["filesystem"] = {"exec": ["/usr/bin/stty"]}
    with Terminal(box) as opened:
        yield opened


@pytest.fixture(params=["agent", "alias"])
def wrap(request):
    """Runs a script in the agent itself, or through the alias."""
    return lambda script: [script] if request.param == "agent" else ['exec bash -c "$0"', script]


def test_ctrl_c_interrupts(terminal, wrap):
    terminal.run_box(*wrap(ECHO_LINES))
    terminal.expect("up=2")
    terminal.type("\x03")
    terminal.expect_status(130)


def test_ctrl_z_stops_the_job_and_fg_resumes_it(terminal, wrap):
    terminal.run_box(*wrap(ECHO_LINES))
    terminal.expect("up=2")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.expect_status(148)
    terminal.type("fg\n")
    terminal.expect("--config")
    terminal.type("hello\n")
    terminal.expect("got-hello")
    terminal.type("\x04")
    terminal.expect_status(0)


def test_ctrl_z_stops_a_whole_pipeline(terminal):
    terminal.run_box(ECHO_LINES, after=" | cat")
    terminal.expect("up=2")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg\nhello\n")
    terminal.expect("got-hello")


def test_resize_is_signalled(terminal, wrap):
    terminal.run_box(*wrap("trap 'stty size; exit' WINCH; echo up=$((1+1)); while :; do :; done"))
    terminal.expect("up=2")
    terminal.resize(31, 97)
    terminal.expect("31 97")
    terminal.expect_status(0)


def test_background_box_waits_for_the_terminal(terminal):
    terminal.type("set -b\n")
    terminal.run_box(ECHO_LINES, after=" &")
    terminal.expect("Stopped")
    terminal.type("fg\nhello\n")
    terminal.expect("got-hello")


def test_agent_with_piped_input_can_still_ask_the_terminal(terminal):
    terminal.run_box("read a; echo up=$((1+1)); read b < /dev/tty; echo got-$a-$b",
                     before="echo piped | ")
    terminal.expect("up=2")
    terminal.type("typed\n")
    terminal.expect("got-piped-typed")
    terminal.expect_status(0)


def test_interactive_alias_has_job_control(terminal):
    terminal.run_box("PS1='in''side> ' exec bash")
    terminal.expect("inside> ")
    terminal.type("(echo up=$((1+1)); exec sleep 300)\n")
    terminal.expect("up=2")
    terminal.type("\x1a")
    terminal.expect(r"Stopped(.|\n)*inside> ")
    terminal.resize(31, 97)
    # `wait` passes over a job that bash still takes for stopped, and `exit` then refuses.
    terminal.type("job=$(jobs -p); kill -9 %1; while kill -0 $job 2>/dev/null; do :; done; "
                  "until [ \"$(stty size)\" = '31 97' ]; do :; done; exit 4\n")
    terminal.expect_status(4)


ASK = "perl -e 'open(T, q(+</dev/tty)) or die qq(no terminal\\n); print T 6*7, q(?); print uc <T>'"


@pytest.mark.parametrize("is_interactive", [True, False])
def test_a_tool_can_ask_on_the_terminal(box, terminal, is_interactive):
    box.config["tool"] = {"perl": {"command": ["perl"]}}
    line = f"{ASK} < /dev/null | cat"
    if is_interactive:
        terminal.run_box("PS1='inside> ' exec bash")
        terminal.expect(r"\ninside> |\x1b\[\?2004hinside> ")
        terminal.type(line + "\n")
    else:
        terminal.run_box('exec bash -c "$0"', line)
    terminal.expect(r"42\?")
    terminal.type("answer\n")
    terminal.expect("ANSWER")


@pytest.mark.parametrize("programs", [["perl"], "any"])
def test_a_command_can_ask_on_the_terminal_unless_it_leaves_its_session(box, terminal, programs):
    box.config["shell"] = {"programs": programs}
    detached = ASK.replace("open(T", "use POSIX; fork and wait and exit; setsid; open(T")
    terminal.run_box('exec bash -c "$0"', f"{detached}; {ASK} < /dev/null 2>&1 | cat")
    terminal.expect(r"no terminal\s+42\?")
    terminal.type("answer\n")
    terminal.expect("ANSWER")


@pytest.mark.parametrize("is_interactive", [True, False])
def test_a_command_s_terminal_has_a_name_and_is_dev_tty(box, terminal, is_interactive):
    box.config["shell"] = {"programs": "any"}
    line = "echo by=$((1+1)) >$(tty); echo by=$((1+2)) >/dev/tty; exit 4"
    if is_interactive:
        terminal.run_box("PS1='in''side> ' exec bash")
        terminal.expect("inside> ")
        terminal.type(line + "\n")
    else:
        terminal.run_box('exec bash -c "$0"', line)
    terminal.expect(r"by=2\s+by=3")
    terminal.expect_status(4)


def test_a_tool_that_is_given_no_terminal_opens_none(box, terminal):
    box.config["tool"] = {"perl": {"command": ["perl"]}}
    terminal.run_box('bash -c "$0" < /dev/null > /tmp/out 2>&1; read l < /tmp/out; echo "[$l]"',
                     ASK)
    terminal.expect(r"\[no terminal\]")


def test_a_tool_on_a_terminal_opens_only_its_grants(box, terminal):
    for name in "open", "closed":
        (box.home / name).mkdir()
        (box.home / name / "file").write_text(f"<{name}>")
    box.config["tool"] = {"perl": {"command": ["perl"], "filesystem": {
        "read": [box.home / "open"], "list": [box.home / "closed"]}}}
    terminal.run_box('exec bash -c "$0"', f"perl -pe1 {box.home}/{{closed,open}}/file")
    terminal.expect(r"closed/file: Permission denied.*\s+<open>")
