"""A web page as the plain text that a browser would show."""

import re
from html.parser import HTMLParser

BLOCK_TAG = re.compile(
    r"<(?:!doctype html|html|body|p|br|div|pre|table|li|dl)(?:\s[^<>]*)?/?>", re.IGNORECASE
)
HIDDEN = {"script", "style", "title", "nav", "noscript", "template", "select"}
PARAGRAPHS = {"p", "div", "pre", "hr", "tr", "li", "dt", "blockquote", "center", "table"}
PARAGRAPHS |= {"section", "article", "h1", "h2", "h3", "h4", "h5", "h6"}
SPACE = re.compile(r"[ \t\n]+")


class _Page(HTMLParser):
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


def is_page(text: str, suffix: str) -> bool:
    """Plain text that only mentions a tag is not a page, and a page is one under any file name."""
    tags = len(BLOCK_TAG.findall(text))
    declared = suffix.lower() in (".html", ".htm") or text.lstrip().startswith("<")
    return tags > (0 if declared else max(2, text.count("\n") / 4))


def page_text(html: str) -> str:
    """Paragraphs end in a blank line, and the cells of a table's row are parted by tabs."""
    page = _Page()
    # The parser would search to the end again for each "<" that is never closed.
    tagged, bracket, rest = html.rpartition(">")
    page.feed(tagged + bracket + rest.replace("<", "&lt;"))
    page.close()
    return "".join(page.parts)
