"""The plain text of a transcript's file, laid out as a reader would see it."""

import re
from html.parser import HTMLParser
from pathlib import Path

from facemil.dialogue.text import clean, read_clean_text
from facemil.errors import DialogueError

TABLE_SUFFIXES = (".csv", ".tsv")
BLOCK_TAG = re.compile(
    r"<(?:!doctype html|html|body|p|br|div|pre|table|li|dl)(?:\s[^<>]*)?/?>", re.IGNORECASE
)
HIDDEN = {"script", "style", "title", "nav", "noscript", "template", "select"}
PARAGRAPHS = {"p", "div", "pre", "hr", "tr", "li", "dt", "blockquote", "center", "table"}
PARAGRAPHS |= {"section", "article", "h1", "h2", "h3", "h4", "h5", "h6"}
SPACE = re.compile(r"[ \t\n]+")


def document_text(path: Path, encoding: str | None) -> str:
    """Return the text of a file. `encoding` overrides detection. Raises DialogueError if it has none."""
    text = read_clean_text(path, encoding)
    if text.startswith(("{\\rtf", "%PDF")):
        raise DialogueError(f"{path} is a formatted document: save it as plain text or HTML")
    suffix = path.suffix.lower()
    if suffix not in TABLE_SUFFIXES and _is_page(text, suffix):
        return clean(page_text(text))
    return text


class _Page(HTMLParser):
    """Collects the text that a browser would show."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.hidden_by = ""
        self.preformatted = False
        self.line_is_empty = True

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in HIDDEN:
            self.hidden_by = self.hidden_by or tag
        elif tag == "body":
            self.hidden_by = ""
        elif tag in PARAGRAPHS:
            self.preformatted |= tag == "pre"
            self._break("\n\n")
        elif tag in ("br", "dd"):
            self._break("\n")
        elif tag in ("td", "th") and not self.line_is_empty:
            self.parts.append("\t")

    def handle_endtag(self, tag: str) -> None:
        if tag == self.hidden_by:
            self.hidden_by = ""
        elif tag in PARAGRAPHS and tag != "dt":
            self.preformatted &= tag != "pre"
            self._break("\n\n")

    def handle_data(self, data: str) -> None:
        if not self.preformatted:
            data = SPACE.sub(" ", data).lstrip(" " if self.line_is_empty else "")
        if data and not self.hidden_by:
            self.parts.append(data)
            self.line_is_empty = False

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        # Browsers skip Word's `<![if ...]>` and its like, where the base class raises for unknown ones.
        return self.parse_bogus_comment(i)

    def _break(self, gap: str) -> None:
        self.parts.append(gap)
        self.line_is_empty = True


def _is_page(text: str, suffix: str) -> bool:
    """Plain text that only mentions a tag is not a page, and a page is one under any file name."""
    tags = len(BLOCK_TAG.findall(text))
    declared = suffix in (".html", ".htm") or text.lstrip().startswith("<")
    return tags > (0 if declared else max(2, text.count("\n") / 4))


def page_text(html: str) -> str:
    """Return a web page's text. Paragraphs end in a blank line, and tabs part the cells of a row."""
    page = _Page()
    # The parser would search to the end again for each "<" that is never closed.
    tagged, bracket, rest = html.rpartition(">")
    page.feed(tagged + bracket + rest.replace("<", "&lt;"))
    page.close()
    return "".join(page.parts)
