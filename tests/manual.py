"""The pages of the manual, read as GitHub reads them."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = sorted(path.relative_to(ROOT).as_posix() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


class Block(NamedTuple):
    place: str
    language: str
    code: str

    def commands(self):
        lines = map(str.strip, self.code.replace("\\\n", "").splitlines())
        return [re.sub(r"\s+# .*", "", line) for line in lines if line and not line.startswith("#")]


@cache
def _tokens(path):
    return MarkdownIt("commonmark").enable("table").parse(path.read_text(encoding="utf-8"))


def _inline(page):
    return [child for token in _tokens(ROOT / page) for child in token.children or ()]


def blocks(page):
    return [
        Block(f"{page}:{token.map[0] + 1}", token.info.strip(), token.content)
        for token in _tokens(ROOT / page)
        if token.type in ("fence", "code_block")
    ]


def code_spans(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    return [
        target for token in _inline(page) if (target := token.attrs.get("href") or token.attrs.get("src"))
    ]


def anchors(path):
    tokens, seen = _tokens(path), Counter()
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            seen[re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")] += 1
    return {f"{name}-{n}" if n else name for name, count in seen.items() for n in range(count)}
