"""The tests that docs/testing.md names exist, and it names the whole containment suite."""

import re

from support.harness import REPOSITORY

PAGE = (REPOSITORY / "docs" / "testing.md").read_text()
TESTS = REPOSITORY / "tests" / "e2e"


def named(text):
    """Each test, with the file that was named last before it."""
    pairs, file = set(), None
    for name in re.findall(r"`(test_\w+(?:\.py)?)`", text):
        if name.endswith(".py"):
            file = name
        else:
            pairs.add((file, name))
    return pairs


def defined(pattern):
    return {(path.name, name) for path in TESTS.rglob(pattern)
            for name in re.findall(r"^def (test_\w+)", path.read_text(), re.MULTILINE)}


def test_each_promise_names_tests_that_exist():
    promises = re.findall(r"^### (\d)\. (.*?)(?=^##|\Z)", PAGE, re.MULTILINE | re.DOTALL)
    assert [int(number) for number, text in promises if named(text)] == list(range(1, 10))
    assert named(PAGE) - defined("test_*.py") == set()


def test_every_containment_test_is_named():
    twins = {("test_containment_calls.py", "test_without_box_every_call_would_pass"),
             ("test_containment_network.py", "test_without_box_a_user_can_get_a_raw_socket")}
    assert defined("test_containment_*.py") - named(PAGE) == twins
