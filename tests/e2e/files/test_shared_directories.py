"""A directory may have the set-group-ID bit, which gives no program any privilege."""

import stat

import pytest

from support.harness import PERMIT_ALL
from support.probe import AT_FDCWD, in_every_role


@in_every_role
def test_a_directory_takes_and_keeps_the_bit(site):
    folder = site.open / "shared"
    folder.mkdir()
    with site.probe() as probe:
        assert probe.fchmodat(AT_FDCWD, folder, 0o2775) == 0
        assert probe.fchmod(probe.open(folder), 0o2770) == 0
        assert probe.fchmodat(AT_FDCWD, site.open / "file", 0o2775) == "EPERM"
        assert probe.fchmodat(AT_FDCWD, site.readable, 0o2775) in ("EACCES", "EROFS")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o2770


@pytest.mark.parametrize("is_tool", [False, True])
def test_a_shared_repository_works(box, is_tool):
    box.policy = PERMIT_ALL
    if is_tool:
        box.config["tool"] = {"git": {"command": ["git"], "filesystem": {
            "read": [box.project], "write": [box.project]}}}
    else:
        box.config["shell"] = {"programs": "any"}
    result = box.shell("git init -q --shared repo && cd repo && echo a > a && git add a && "
                       "chmod o-rx .git/objects && cp -a . ../copy")
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    for name in "repo", "copy":
        assert stat.S_IMODE((box.project / name / ".git/objects").stat().st_mode) == 0o2770
