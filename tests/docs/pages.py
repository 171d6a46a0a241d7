"""The manual's pages, and their fenced blocks."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    language: str  # empty for a picture or a program's output
    text: str
    line: int

    @property
    def file_name(self):
        """A block that starts with a comment like `# scale.py` is that file."""
        found = re.match(r"(?:#|/\*) (\w+(?:\.\w+)+)(?: \*/)?\n", self.text)
        return found and found[1]


def blocks_of(page):
    text = page.read_text()
    blocks = [Block(x[1], x[2], text.count("\n", 0, x.start()) + 1) for x in _FENCE.finditer(text)]
    assert text.count("```") == 2 * len(blocks), f"{page.name} has a fence that was not understood"
    return blocks


def prose_of(page):
    return _FENCE.sub("", page.read_text())
