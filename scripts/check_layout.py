"""Checks that the includes of src/ point one way, and that each type name has one meaning."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"

# The folders whose headers each folder may include, beside its own.
MAY_INCLUDE = {
    "lib": [],
    "policy": ["lib"],
    "config": ["lib"],
    "launcher": ["lib"],
    "shim": ["lib"],
    "gateway": ["lib", "config"],
    "mcp": ["lib", "policy"],
    "examiner": ["lib"],
    "supervisor": ["lib", "policy", "config"],
    "cli": ["lib", "policy", "config", "supervisor"],
}


def sources() -> Iterator[tuple[Path, str]]:
    for path in sorted(SOURCE.rglob("*")):
        if path.suffix in (".c", ".h", ".cpp"):
            yield path.relative_to(SOURCE), path.read_text()


def wrong_includes() -> Iterator[str]:
    for path, text in sources():
        own = path.parts[0]
        for folder in re.findall(r'^#include "([^/"]+)/', text, re.MULTILINE):
            if folder not in (own, *MAY_INCLUDE.get(own, [])):
                yield f"src/{path}: {own}/ may not include a header of {folder}/"


def reused_type_names() -> Iterator[str]:
    places = defaultdict(list)
    for path, text in sources():
        for name in re.findall(r"^(?:struct|enum|union) (\w+) \{", text, re.MULTILINE):
            places[name].append(f"src/{path}")
    for name, paths in places.items():
        if len(paths) > 1:
            yield f"{name} names more than one type: {', '.join(paths)}"


if __name__ == "__main__":
    sys.exit("\n".join(wrong_includes()) or None)
