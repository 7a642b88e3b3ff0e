"""What a sandbox is given cannot be changed by changing the paths that lead to it."""

import contextlib
import os
import shutil
import subprocess
import threading

import pytest

from support.harness import PERMIT_ALL

SECRET = "made-up-secret-93c1"
# Prints the file that it is given, or a dash.
READER = r"""#include <stdio.h>
int main(int argc, char **argv) {
    char text[64] = "-";
    FILE *file = fopen(argv[1], "r");
    if (file) fgets(text, sizeof(text), file);
    puts(text);
}"""


@pytest.fixture
def box(box):
    box.policy = PERMIT_ALL
    box.key = box.home / "private" / "key"
    box.key.parent.mkdir()
    box.key.write_text(SECRET)
    return box


def build(path, *options, source=""):
    path.parent.mkdir(exist_ok=True)
    subprocess.run(["cc", "-o", path, "-xc", "-", "-xnone", "-Wl,--no-as-needed", *options],
                   input=source, text=True, check=True)
    return path


def add_reader(box, program, *options, **lists):
    build(program, *options, source=READER)
    box.config["tool"] = {"reader": {"command": [program], "filesystem": lists}}
    return program


@contextlib.contextmanager
def repeating(action):
    done = threading.Event()

    def repeat():
        while not done.is_set():
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextlib.contextmanager
def running(box, command):
    """Yields a function that runs `command` once more in one box, and returns what it printed."""
    with box.start('exec bash -c "$0"', f"while read; do echo \"$({command} 2>&1 | tr '\\n' ' ')\";"
                   "done", stdin=subprocess.PIPE) as process:
        def again():
            print(file=process.stdin, flush=True)
            return process.stdout.readline().strip()
        try:
            yield again
        finally:
            process.kill()


def race(attempt, is_usual):
    """Returns every result, once both kinds have been seen."""
    results = []
    while len(results) < 60 or len(set(map(is_usual, results))) < 2:
        assert len(results) < 3000, set(results)
        results.append(attempt())
    return results


def test_a_library_that_is_swapped_for_a_link_opens_nothing(box):
    folder = box.project / "lib"
    alias = build(folder / "libalias.so", "-shared")
    shutil.copy(alias, folder / "real")
    search = [f"-L{folder}", f"-Wl,-rpath,{folder}"]
    build(folder / "libfirst.so", "-shared", *search, "-lalias")
    program = add_reader(box, box.root / "bin" / "reader", *search, "-lfirst", read=[box.project])

    def swap():
        for make, target in (os.symlink, box.key), (os.link, folder / "real"):
            make(target, folder / "next")
            os.rename(folder / "next", alias)

    with running(box, f"{program} {box.key}") as again:
        assert again().split()[-1] == "-"
        with repeating(swap):
            assert SECRET not in " ".join(race(again, lambda result: result.split()[-1] == "-"))


@pytest.mark.parametrize("way", ["link", "program"])
def test_a_library_is_followed_through_a_writable_tree_only_under_a_grant(box, way):
    library = build(box.key.with_name("libprivate.so"), "-shared")
    (box.project / library.name).symlink_to(library)
    place, folder = (box.root, box.project) if way == "link" else (box.project, library.parent)
    program = add_reader(box, place / "reader", f"-L{folder}", "-lprivate", f"-Wl,-rpath,{folder}",
                         read=[box.project])
    result = box.shell(f"{program} {library}")
    assert (result.returncode, result.stdout) == (127, "")
    assert f"[tool.reader] does not get the library {library}" in result.stderr
    box.config["tool"]["reader"]["filesystem"]["read_file"] = [library]
    assert "ELF" in box.shell(f"{program} {library}").stdout


def test_a_replaced_library_is_not_mounted(box):
    library = build(box.home / "lib" / "libown.so", "-shared")
    program = add_reader(box, box.root / "reader", library)
    with running(box, f"{program} {library}") as again:
        assert "ELF" in again()
        box.key.rename(library)
        assert f"{library} was replaced" in again()


@pytest.mark.parametrize("swapped", ["data", "bin"])
def test_a_grant_or_program_that_is_swapped_for_a_link_opens_nothing(box, swapped):
    for name in "data", "bin":
        (box.root / name).mkdir()
    (box.root / "data" / "key").write_text("granted")
    program = add_reader(box, box.root / "bin" / "reader", read=[box.root / "data"])
    shutil.copy(program, box.key.parent)
    place, aside, link = box.root / swapped, box.root / "aside", box.root / "link"
    link.symlink_to(box.key.parent)

    def swap():
        for old, new in (place, aside), (link, place), (place, link), (aside, place):
            os.rename(old, new)
            if new == place:
                threading.Event().wait(0.002 if old == link else 0.01)

    with running(box, f"{program} {box.root}/data/key") as again:
        assert again() == "granted"
        with repeating(swap):
            assert SECRET not in " ".join(race(again, lambda result: result == "granted"))
