"""A new link is judged by where it would take a program outside the box."""

import pytest

from support.harness import PERMIT_FILES, PERMIT_SHELL
from support.rules import FORBID_ENV

WAYS = ["{name}", "/proc/self/root{project}/{name}", "/proc/thread-self/root/..{project}/{name}",
        "/proc/4000000/root{project}/{name}", "/proc/net/../root{project}/{name}",
        "/dev/fd/../root{project}/{name}", "/sys/..{project}/{name}", "later/../{name}",
        "{root}/unseen/{name}"]


def links_made(box, texts):
    box.policy = PERMIT_SHELL + PERMIT_FILES + FORBID_ENV
    result = box.shell("".join(f"ln -s {text} link{number}\n" for number, text in enumerate(texts)))
    return [text for number, text in enumerate(texts)
            if (box.project / f"link{number}").is_symlink()], result.stderr


@pytest.mark.parametrize("name", [".env", "open"])
def test_no_spelling_makes_a_link_to_a_forbidden_file(box, name):
    (box.project / name).write_text("text")
    (box.root / "unseen").symlink_to(box.project)
    texts = [way.format(name=name, project=box.project, root=box.root) for way in WAYS]
    made, errors = links_made(box, texts)
    assert made == ([] if name == ".env" else texts), errors
    assert ("'~/project/.env' [policy: env]" in errors) == (name == ".env")


def test_a_link_cannot_go_on_from_whatever_its_follower_has_open(box):
    plain = ["/dev/stdout", "/proc/self/fd/2", "/proc/mounts", "/proc/self/exe", "/usr/bin/env"]
    made, errors = links_made(box, ["/proc/self/cwd/.env", "/dev/fd/3/.env", "/dev/stdin/.env",
                                    *plain])
    assert made == plain
    assert errors.count("a link cannot lead through a process's directory or descriptor") == 3


def test_a_refused_link_is_explained_under_a_name_that_programs_probe(box):
    box.policy = PERMIT_SHELL + PERMIT_FILES + FORBID_ENV
    errors = box.shell("ln -s /proc/self/cwd/x .terminfo").stderr
    assert "a link cannot lead through a process's directory or descriptor" in errors
    assert str(2**64 - 1) not in errors
