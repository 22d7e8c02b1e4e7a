"""The manual's pages, and the examples, links and anchors in them."""

import dataclasses
import doctest
import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
INDEX = ROOT / "docs/index.md"
REFERENCE = ROOT / "docs/reference.md"

_NOT_RUN = re.compile(r"<!-- not run: \S.* -->")
_COMMAND = r"(?:.*\\\n)*.*\n"  # a backslash continues a line


@dataclasses.dataclass(frozen=True)
class Example:
    line: int
    language: str
    source: str
    output: str | None
    """What the page shows after it, or None in a kind of block that shows no output."""
    runs: bool


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def examples(page):
    """Each statement of a `pycon` block, each command and each whole `python` block."""
    before = ""
    for token in tokens(page):
        if token.type in ("fence", "code_block"):
            start, runs = token.map[0] + 2, not _NOT_RUN.match(before)
            for line, source, output in _split(token.info, token.content, f"{page}:{start}"):
                yield Example(start + line, token.info, source, output, runs)
        before = token.content


def _split(language, text, place):
    match language:
        case "python":
            return [(0, text, None)]
        case "pycon":
            found = doctest.DocTestParser().get_examples(text)
            assert found, f"{place}: no >>> prompt"
            return [(each.lineno, each.source, each.want) for each in found]
        case "sh":
            found = re.finditer(_COMMAND, text)
            return [(text.count("\n", 0, each.start()), each[0], None) for each in found]
        case "console":
            assert text.startswith("$ "), f"{place}: no $ prompt"
            found = re.finditer(rf"\$ ({_COMMAND})((?:(?!\$ ).*\n)*)", text)
            return [(text.count("\n", 0, each.start()), *each.groups()) for each in found]
        case "mermaid" | "text":
            return []
    raise AssertionError(f"{place}: fence this as python, pycon, sh, console, mermaid or text")


def links(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    return [each.attrs[name] for each in inline for name in ("href", "src") if name in each.attrs]


def anchors(page):
    """The names that GitHub gives the page's headings."""
    found = tokens(page)
    titles = [found[at + 1].content for at, each in enumerate(found) if each.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
