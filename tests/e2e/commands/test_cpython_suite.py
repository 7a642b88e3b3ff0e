"""CPython's own tests of files give the same results in a permitted workspace as outside."""

import importlib.util
import re
import subprocess

import pytest

from support.harness import PERMIT_FILES, PERMIT_SHELL, SYSTEM_PATH

# Tests that pass outside and need what a box refuses. docs/file-policy.md has each rule.
DIFFERENCES = {
    "test_os.Pep383Tests.test_listdir": "lists /",
    "test_shutil.TestArchives.test_unzip_zipfile": "runs unzip, which no table names",
    "test_shutil.TestArchives.test_zipfile_vs_zip": "runs zip, which no table names",
    "test_shutil.TestCopy.test_copy2_xattr": "as root, writes a trusted.* attribute",
    "test_shutil.TestCopy.test_copyxattr": "as root, writes a trusted.* attribute",
    "test_shutil.TestCopy.test_copyxattr_symlinks": "as root, writes a trusted.* attribute",
    "test_shutil.TestMove.test_move_dir_permission_denied": "as root, needs a capability",
}
# These give a call 50 ms, which a busy machine can exceed. The last test here stands in for them.
TIMED = {"test_os.UtimeTests.test_utime_current", "test_os.UtimeTests.test_utime_current_old"}


def with_result(report, result):
    # On a busy machine, asyncio puts its warnings of slow steps before the result.
    report = re.sub(r"Executing <.* seconds\n", "", report)
    return set(re.findall(rf"\(test\.(\S+)\)(?:\n.*)? \.\.\. {result}$", report, re.MULTILINE))


@pytest.mark.parametrize("module",
                         ["test_os", "test_shutil", "test_pathlib", "test_tempfile", "test_glob"])
def test_what_passes_outside_passes_inside(box, module):
    if not importlib.util.find_spec(f"test.{module}"):
        pytest.skip("needs CPython's test suite")
    box.policy = PERMIT_SHELL + PERMIT_FILES
    script = f"TMPDIR=$PWD python3 -m unittest -v test.{module}"
    outside = subprocess.run(["bash", "-c", script], cwd=box.project, stdin=subprocess.DEVNULL,
                             capture_output=True, text=True, errors="backslashreplace",
                             env={"PATH": SYSTEM_PATH, "HOME": str(box.home)}).stderr
    inside = box.shell(script, timeout=150).stderr

    assert len(with_result(outside, "ok")) >= 10
    lost = with_result(outside, "ok") - with_result(inside, "ok")
    broken = with_result(inside, "(?:FAIL|ERROR)") - with_result(outside, "(?:FAIL|ERROR)")
    assert (lost | broken) - TIMED <= DIFFERENCES.keys(), inside[-8000:]


def test_utime_without_times_sets_the_present(box):
    box.policy = PERMIT_SHELL + PERMIT_FILES
    result = box.run('exec python3 -c "$0"', """if True:
        import os, time
        COARSE_CLOCK = 5  # files are stamped by it
        open("file", "w").close()
        for times in [], [None]:
            os.utime("file", (1, 1))
            before = time.clock_gettime_ns(COARSE_CLOCK)
            os.utime("file", *times)
            print(before <= os.stat("file").st_mtime_ns <= time.time_ns())""")
    assert result.stdout == "True\nTrue\n", result.stderr
