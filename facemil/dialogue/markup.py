"""A web page as the plain text that a browser would show."""

import re
from html.parser import HTMLParser

IS_HTML = re.compile(r"<(?:!doctype html|html|body|p|br|div|pre|table|li|dl)(?:\s[^<>]*)?/?>", re.IGNORECASE)
HIDDEN = {"script", "style", "title", "nav", "noscript", "template", "select"}
PARAGRAPHS = {
    "p",
    "div",
    "pre",
    "hr",
    "tr",
    "li",
    "dt",
    "blockquote",
    "center",
    "table",
    "section",
    "article",
}
PARAGRAPHS |= {f"h{level}" for level in range(1, 7)}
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


def page_text(html: str) -> str:
    """Paragraphs end in a blank line, and the cells of a table's row are parted by tabs."""
    page = _Page()
    page.feed(html[: html.rfind(">") + 1] + html[html.rfind(">") + 1 :].replace("<", "&lt;"))
    page.close()
    return "".join(page.parts)
