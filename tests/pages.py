"""Every Markdown file of the repository, parsed."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from tests.tracing import ROOT

_NOT_OURS = ("build", "dist", "node_modules", "__pycache__")


def files_of_the_repository(*suffixes):
    for folder, folders, names in os.walk(ROOT):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _NOT_OURS)
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(suffixes))


@dataclass(frozen=True)
class Snippet:
    page: str
    line: int
    language: str
    """Empty for a block that is only indented, or whose fence names no language."""
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


class Page:
    def __init__(self, path):
        self.path, self.name = path, path.relative_to(ROOT).as_posix()
        self.text = path.read_text(encoding="utf-8")
        blocks = MarkdownIt().enable("table").parse(self.text)
        inline = [token for block in blocks for token in block.children or ()]
        self.snippets = [
            Snippet(self.name, block.map[0] + 1, block.info, block.content)
            for block in blocks
            if block.type in ("fence", "code_block")
        ]
        self.inline_code = [token.content for token in inline if token.type == "code_inline"]
        self.links = [
            t.attrs.get("href") or t.attrs["src"] for t in inline if t.type in ("link_open", "image")
        ]
        headings = [blocks[at + 1].content for at, block in enumerate(blocks) if block.type == "heading_open"]
        self.anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


PAGES = {page.name: page for page in map(Page, files_of_the_repository(".md"))}
MANUAL = [page for name, page in PAGES.items() if name == "README.md" or name.startswith("docs/")]
SNIPPETS = [snippet for page in PAGES.values() for snippet in page.snippets]
