"""Every link in the manual leads somewhere, and the README leads to every page."""

from support.harness import REPOSITORY
from support.manual import broken_links, links, pages


def test_every_link_and_anchor_resolves():
    assert broken_links(REPOSITORY) == []


def test_a_missing_page_and_a_missing_anchor_are_found(scratch):
    (scratch / "docs").mkdir()
    (scratch / "docs/a.md").write_text("## A `box.toml`, twice\n```sh\n# comment\n```\n")
    (scratch / "README.md").write_text("[a](docs/a.md#a-boxtoml-twice) [b](docs/b.md) `[c](c)`\n"
                                       "[two\nlines](docs/a.md#comment) [web](https://a.test)\n")
    assert broken_links(scratch) == ["README.md: docs/b.md", "README.md: docs/a.md#comment"]


def test_the_readme_lists_every_page():
    listed = {link.partition("#")[0] for link in links(REPOSITORY / "README.md")}
    assert set(map(str, pages(REPOSITORY))) - listed == {"README.md"}
