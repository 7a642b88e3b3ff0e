"""A grant on one file follows its name when an editor outside saves by rename."""

import contextlib
import os
import subprocess

import pytest

from support.harness import PERMIT_ALL

# For each line, runs it and prints the outcome.
PERL = ["/usr/bin/perl", "-e", '$| = 1; while (<STDIN>) { print eval() // $!, "\\n" }']


@contextlib.contextmanager
def agent(box, **lists):
    box.agent.update(command=PERL, filesystem=lists)
    with box.start(stdin=subprocess.PIPE) as process:
        def ask(expression):
            print(expression, file=process.stdin, flush=True)
            return process.stdout.readline().rstrip("\n")
        try:
            yield ask
        finally:
            process.kill()


def save(path, text):
    path.with_name("swap").write_text(text)
    os.rename(path.with_name("swap"), path)


READ = 'open(F, "notes") ? <F> : undef'


@pytest.fixture(params=["alone", "in a listed tree", "under native policy"])
def around(request, box_anywhere):
    """The lists that the agent has beside the file's."""
    box = box_anywhere
    (box.project / "notes").write_text("old")
    if request.param == "under native policy":
        box.config["experimental-features"] = {"native-filesystem-policy": True}
        box.policy = PERMIT_ALL
    return {"list": [box.project]} if request.param == "in a listed tree" else {}


def test_reading_gives_the_new_content_and_nothing_more(box_anywhere, around):
    box, notes = box_anywhere, box_anywhere.project / "notes"
    (box.project / "other").write_text("not granted")
    with agent(box, read_file=[notes], **around) as ask:
        assert ask(READ) == "old"
        for text in "newer", "the newest":
            save(notes, text)
            assert (ask(READ), ask('-s "notes"')) == (text, str(len(text)))
        ask('open(F, ">notes"); open(F, "notes"); chmod 0, *F;'
            'open(G, ">/proc/self/fd/" . fileno F)')
        assert notes.read_text() == "the newest" and notes.stat().st_mode & 0o400
        notes.unlink()
        assert ask(READ) == "No such file or directory"
        notes.symlink_to("other")
        assert ask(READ) == "Permission denied"
        notes.unlink()
        notes.mkdir()
        (notes / "inner").write_text("not granted")
        assert ask(READ) == "Permission denied"
        assert ask(READ.replace("notes", "notes/inner")) == "Not a directory"


def test_writing_reaches_the_new_file(box_anywhere, around):
    notes = box_anywhere.project / "notes"
    with agent(box_anywhere, write_file=[notes], **around) as ask:
        assert ask("1") == "1"
        save(notes, "new")
        assert ask('open(F, ">>notes") && syswrite(F, "+")') == "1"
        assert (notes.read_text(), ask(READ)) == ("new+", "Permission denied")
        notes.unlink()
        assert ask('open(F, ">notes") && syswrite(F, "again")') == "5"
        assert notes.read_text() == "again"
        notes.unlink()
        notes.mkdir()
        ask('open(F, ">notes/file"); mkdir "notes/folder"; open(F, ">beside")')
        assert os.listdir(notes) == [] and os.listdir(notes.parent) == ["notes"]
