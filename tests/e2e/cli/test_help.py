"""Holds the man page, both completions and docs/commands.md to what `box --help` says."""

import functools
import re
import subprocess

import pytest

from support.harness import BOX, BUILD, REPOSITORY

COMPLETION = REPOSITORY / "packaging" / "completion"
OPTION = r"--[a-z][a-z-]*"


def output(*words):
    result = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@functools.cache
def usages():
    """Each verb, with the first line of its --help."""
    verbs = re.findall(r"^  (\S+(?: \S+)?)  ", output(BOX, "--help"), re.MULTILINE)
    assert {"run", "policy suggest"} <= set(verbs)
    return {verb: output(BOX, *verb.split(), "--help").split("\n")[0].removeprefix("Usage: ")
            for verb in verbs}


def complete_in_bash(*words):
    script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        compopt() { echo FILES; }
        _box "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    return set(output("bash", "-c", script, COMPLETION / "box.bash", BOX, *words).split())


def complete_in_zsh(*words):
    script = """words=("$@") CURRENT=$# PREFIX=$@[-1]
        _files() { echo FILES }
        _describe() { print -rl -- ${(M)${${(P)4}%%:*}:#$PREFIX*} }
        _box() { source $ZSH_ARGZERO }
        _box"""
    return set(output("zsh", "-fc", script, COMPLETION / "box.zsh", BOX, *words).split())


def test_help_explains_exactly_the_options_of_the_usage():
    for verb, usage in usages().items():
        assert usage.startswith(f"box {verb}")
        explained = re.findall(f"^  ({OPTION})", output(BOX, *verb.split(), "-h"), re.MULTILINE)
        assert set(explained) == set(re.findall(OPTION, usage))


def test_every_verb_refuses_an_unknown_option(box):
    for verb, usage in usages().items():
        result = box.verb(*verb.split(), "--no-such-option")
        assert (result.returncode, result.stdout) == (2, "")
        assert result.stderr.endswith(f"Usage: {usage}\n")


def test_commands_page_has_every_verbs_usage():
    page = (REPOSITORY / "docs" / "commands.md").read_text()
    assert sorted(re.findall(r"^    (box .*)", page, re.MULTILINE)) == sorted(usages().values())


def test_man_page_has_all_of_every_verbs_help():
    page = output("groff", "-man", "-Tascii", "-P-cbou", "-ww", "-rHY=0", "-rLL=2000n",
                  BUILD / "packaging" / "box.1")
    for verb in usages():
        text = output(BOX, *verb.split(), "--help").removeprefix("Usage: ").replace("`", "")
        for paragraph in text.split("\n\n"):
            assert "".join(paragraph.split()) in "".join(page.split())


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_zsh])
def test_completion_offers_every_verb_and_option(complete):
    assert complete("") == {verb.split()[0] for verb in usages()} | {"--help", "--version"}
    assert complete("policy", "") == {"--help"} | {
        verb.split()[1] for verb in usages() if verb.startswith("policy ")}
    for verb, usage in usages().items():
        assert complete(*verb.split(), "--") == {"--help", *re.findall(OPTION, usage)}
    assert complete("do") == {"doctor"}
    assert complete("log", "--denied", "--f") == {"--follow"}
    for words in ["run", "--config", ""], ["run", "--", "-"], ["policy", "check", ""]:
        assert complete(*words) == {"FILES"}
