import re


def test_version_names_the_program(box):
    result = box.verb("--version")
    assert result.returncode == 0
    assert re.fullmatch(r"strands-box \d+\.\d+\.\d+\n", result.stdout)


def test_unknown_verb_is_bad_usage(box):
    result = box.verb("launch")
    assert (result.returncode, result.stdout) == (2, "")
    assert 'unknown verb "launch"' in result.stderr
