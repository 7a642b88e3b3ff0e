"""A large repository that has a C program and an npm package, as an agent might find it."""

import io
import json
import random
import shutil
import tarfile
from pathlib import Path

from support.agents import git, make_repository
from support.harness import REPOSITORY, Box
from rig import output_of

FILES_PER_FOLDER = 25
FILES_PER_PACKAGE = 50
NEEDLE = "needle_in_one_file"
NPM_OPTIONS = ["--offline", "--no-audit", "--no-fund", "--cache", ".npm"]
MAKEFILE = """all: $(patsubst %.c,%.o,$(wildcard c/lib/base/*.c c/lib/wire/*.c))
CFLAGS = -O2 -D_GNU_SOURCE -Ic
"""


def source_texts() -> list[bytes]:
    """From 20 to 200 lines each."""
    choices = random.Random(1)
    return [b"".join(b"export const value%d = %d;\n" % (line, choices.getrandbits(32))
                     for line in range(choices.randint(20, 200))) for _ in range(100)]


def write_sources(project: Path, count: int) -> None:
    texts = source_texts()
    for number in range(count):
        folder_number = number // FILES_PER_FOLDER
        folder = project / f"packages/p{folder_number // 40}/src/m{folder_number % 40}"
        if number % FILES_PER_FOLDER == 0:
            folder.mkdir(parents=True)
        (folder / f"f{number}.ts").write_bytes(texts[number % len(texts)] + b"// %d\n" % number)
    (project / "notes.md").write_text(NEEDLE + "\n")


def write_package(path: Path, texts: list[bytes]) -> None:
    files = {f"lib/d{number // 10}/f{number}.js": texts[number]
             for number in range(FILES_PER_PACKAGE - 1)}
    files["package.json"] = json.dumps({"name": path.stem, "version": "1.0.0"}).encode()
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


def write_dependencies(box: Box, file_count: int) -> None:
    """They are tarballs in the project, so that `npm ci` needs no registry."""
    names = [f"dependency{number}" for number in range(max(1, file_count // FILES_PER_PACKAGE))]
    (box.project / "tarballs").mkdir()
    texts = source_texts()
    for name in names:
        write_package(box.project / "tarballs" / f"{name}.tgz", texts)
    (box.project / "package.json").write_text(json.dumps(
        {"name": "project", "dependencies": {name: f"file:tarballs/{name}.tgz" for name in names}}))
    output_of(["npm", "install", *NPM_OPTIONS], box)


def fill(box: Box, file_count: int) -> None:
    """`node_modules` gets a fifth as many files again."""
    make_repository(box)
    (box.project / ".gitignore").write_text("node_modules\ncopy\n.npm\n*.o\n")
    write_sources(box.project, file_count)
    write_dependencies(box, file_count // 5)
    shutil.copytree(REPOSITORY / "src/lib", box.project / "c/lib")
    (box.project / "Makefile").write_text(MAKEFILE)
    git(box, "add", ".")
    # Packing now keeps git from doing so in the background, during a measurement.
    git(box, "-c", "gc.autoDetach=false", "commit", "-qm", "Sources")
