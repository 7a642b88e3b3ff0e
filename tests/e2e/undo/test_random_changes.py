"""Whatever a run does, and wherever it is killed, `box undo` gives the first tree back."""

import os
import random
import shlex
from pathlib import Path

import pytest

from support import trees

SEEDS = range(int(os.environ.get("BOX_UNDO_SEEDS", 8)))
CHANGES = 150


def start_changes(project, seed):
    work = project.path / "work"
    work.mkdir()
    changer = trees.Changer(seed, work)
    changer.apply(changer.additions(), 120)
    before = trees.describe(work)
    source = shlex.quote(Path(trees.__file__).read_text())
    return work, before, project.start(f"cd work; python3 -c {source} {seed} {CHANGES}")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_run_is_undone_and_so_is_the_undo(project, seed):
    work, before, run = start_changes(project, seed)
    stdout, stderr = run.communicate()
    assert (run.returncode, len(stdout)) == (0, CHANGES), stderr
    after = trees.describe(work)
    assert after != before
    project.undo()
    assert trees.describe(work) == before
    project.undo("--run", "2")
    assert trees.describe(work) == after
    project.undo("--run", "3")
    assert trees.describe(work) == before


@pytest.mark.parametrize("seed", SEEDS)
def test_a_killed_run_is_undone(project, seed):
    work, before, run = start_changes(project, 1000 + seed)
    with run:
        for _ in range(random.Random(seed).randrange(5, CHANGES // 2)):
            assert run.stdout.readline()
        run.kill()
        run.communicate()
    assert project.verb("diff", "--stat").stdout
    project.undo()
    assert trees.describe(work) == before
