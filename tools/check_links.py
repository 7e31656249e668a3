"""Checks that each link in the Markdown files, and each page that the code names, exists.

usage: check_links.py [ROOT]
"""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

CODE_BLOCK = re.compile(r"^ *```.*?^ *```", re.DOTALL | re.MULTILINE)
CODE_SPAN = re.compile(r"`[^`\n]*`")
HEADING = re.compile(r"^#+ +(.*)", re.MULTILINE)
LINK = re.compile(r"\]\((?![a-z]+:)([^)\s]+)\)")
PAGE = re.compile(r"\bdocs/[\w/-]+\.md")


def sources(root: Path, *patterns: str) -> list[Path]:
    """The project's files, without build folders and hidden ones."""
    folders = [p for p in root.iterdir() if p.is_dir() and not p.name.startswith(("build", "."))]
    found = [path for pattern in patterns for path in root.glob(pattern)]
    found += [path for pattern in patterns for folder in folders for path in folder.rglob(pattern)]
    return sorted(found)


def blanked(pattern: re.Pattern[str], text: str) -> str:
    """Without what matches, but with each line where it was."""
    return pattern.sub(lambda match: "\n" * match[0].count("\n"), text)


def anchors(page: Path) -> set[str]:
    """As GitHub makes them. A repeated heading gets a number."""
    headings = HEADING.findall(blanked(CODE_BLOCK, page.read_text("utf-8")))
    slugs = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def matches(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.splitlines(), 1):
        for found in pattern.findall(line):
            yield number, found


def broken_links(root: Path) -> Iterator[str]:
    for page in sources(root, "*.md"):
        prose = blanked(CODE_SPAN, blanked(CODE_BLOCK, page.read_text("utf-8")))
        for line, link in matches(LINK, prose):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists():
                yield f"{page.relative_to(root)}:{line}: error: there is no {path}"
            elif anchor and target.suffix == ".md" and anchor not in anchors(target):
                yield f"{page.relative_to(root)}:{line}: error: no heading is {link}"
    for source in sources(root, "*.[ch]"):
        for line, path in matches(PAGE, source.read_text("utf-8")):
            if not (root / path).exists():
                yield f"{source.relative_to(root)}:{line}: error: there is no {path}"


if __name__ == "__main__":
    sys.exit("\n".join(broken_links(Path(*sys.argv[1:2]))) or None)
