"""Reads the links and headings of the manual's Markdown pages."""

import re


def pages(root):
    return sorted(page.relative_to(root) for page in [*root.glob("*.md"), *root.glob("docs/*.md")])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """The relative ones."""
    return re.findall(r"\]\(([^):\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))


def anchors(page):
    """As GitHub makes them from the headings."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)}


def broken_links(root):
    broken = []
    for page in (root / name for name in pages(root)):
        for link in links(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or anchor and anchor not in anchors(target):
                broken.append(f"{page.relative_to(root)}: {link}")
    return broken
