"""The manual's links lead somewhere."""

from urllib.parse import unquote, urlsplit

import pytest
from manual import PAGES, ROOT, anchors, links


def broken(page):
    for link in links(page):
        parts = urlsplit(link)
        if not parts.scheme:
            target = (ROOT / page).parent / unquote(parts.path) if parts.path else ROOT / page
            if not target.exists() or (parts.fragment and unquote(parts.fragment) not in anchors(target)):
                yield link


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_and_anchors(page):
    assert list(broken(page)) == []


def test_a_wrong_file_or_anchor_is_found(tmp_path):
    page = tmp_path / "page.md"
    good = "[a](#the-run-command-again) [b](page.md#same-1) [c](https://example.org/none#none)"
    bad = "| ![d](gone.png) |\n|---|\n| [e](#same-2) [f](page.md#comment) |"
    page.write_text(f"# The `run` command, again\n## Same\n## Same\n```\n# comment\n```\n{good}\n\n{bad}")
    assert list(broken(page)) == ["gone.png", "#same-2", "page.md#comment"]
