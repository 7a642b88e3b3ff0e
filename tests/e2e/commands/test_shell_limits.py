"""`[limits.shell]`."""

import pytest

from support.harness import PERMIT_ALL


@pytest.fixture(autouse=True, params=[[], "any"], ids=["listed", "any"])
def permitted(request, box):
    box.policy = PERMIT_ALL
    box.config["shell"] = {"programs": request.param}


def test_a_command_that_takes_too_long_is_stopped_whole(box):
    # On a slow machine, the time can run out before the command has begun.
    for seconds in 2, 8, 32:
        box.config["limits"] = {"shell": {"timeout": seconds}}
        result = box.run("""bash -c 'trap "" TERM; echo begun; sleep 600 | cat'; echo $?""")
        if result.stdout != "124\n":
            break
    assert result.stdout == "begun\n124\n"
    assert f"it passed `[limits.shell] timeout`, {seconds} seconds" in result.stderr


def test_each_size_holds_up_to_its_limit_and_no_further(box):
    box.config["limits"] = {"shell": {"timeout": 600, "max_input": 40, "max_output": 10,
                                      "max_stdin": 5}}
    result = box.run(f"""
        bash -c '{"echo fits #".ljust(40)}'; bash -c '{"echo long #".ljust(41)}'; echo $?
        bash -c 'echo 123456789'; bash -c 'echo 1234567890'; echo " $?"; bash -c yes; echo $?
        bash -c 'yes >&2' 2>/dev/null; echo $?
        echo 1234 | bash -c 'wc -c'; echo 12345 | bash -c 'wc -c'; echo $?
        echo 12345 | bash -c 'exit 3'; echo $?
        bash -c 'echo a; echo b >&2; echo c' 2>&1""")
    assert result.stdout == ("fits\n125\n123456789\n1234567890 125\n" + "y\n" * 5 + "125\n125\n"
                             "5\n125\n3\na\nb\nc\n"), result.stderr
    for key in ["max_input`, 40", "max_output`, 10", "max_stdin`, 5"]:
        assert f"`[limits.shell] {key} bytes" in result.stderr


def test_there_is_no_limit_unless_one_is_set(box):
    box.config["limits"] = {"shell": {"timeout": False, "max_output": 0}}
    assert box.run("bash -c 'head -c 3000000 /dev/zero' | bash -c 'wc -c'").stdout == "3000000\n"
