"""The text that markup stands for: web pages, Final Draft and other XML, wikitext and Markdown."""

import re
from html.parser import HTMLParser
from xml.etree import ElementTree

BLOCK_TAG = re.compile(
    r"<(?:!doctype html|html|body|p|br|div|pre|table|li|dl)(?:\s[^<>]*)?/?>", re.IGNORECASE
)
HIDDEN = {"script", "style", "title", "nav", "noscript", "template", "select"}
PARAGRAPHS = {"p", "div", "pre", "hr", "tr", "li", "dt", "blockquote", "center", "table"}
PARAGRAPHS |= {"section", "article", "h1", "h2", "h3", "h4", "h5", "h6"}
SPACE = re.compile(r"[ \t\n]+")

EMPHASIS = re.compile(r"(?<![*_])(?:\*\*|__)(?![*_])|</?(?:[biu]|strong|em)>|\[/?[biu]\]", re.IGNORECASE)
MARKDOWN_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\((?:https?:|[/#])[^()\s]{0,500}\)")
STARRED_LABEL = re.compile(r"^( {0,9})([*_]{1,3})([^*_\n]{1,70}):\2", re.MULTILINE)  # *Ann:*
WIKI_SIGN = re.compile(r"'{3}[^'\n]|\[\[[^\[\]\n]{1,200}\]\]|^\{\{[^{}\n|]{1,40}\||^[:;]", re.MULTILINE)
WIKI_LINK = re.compile(r"\[\[(?:[^\[\]|\n]{0,200}\|)?([^\[\]\n]{0,200})\]\]")
WIKI_TEMPLATE = re.compile(r"\{\{([^{}]{0,5000})\}\}")
WIKI_HEADING = re.compile(r"^={2,6}([^=\n]*)=+ *$", re.MULTILINE)
WIKI_MARKS = re.compile(r"'{2,5}|^[:;*#]+ *|</?(?:br|poem|nowiki|small|span)\b[^<>]{0,200}>", re.MULTILINE)
WIKI_TABLE_ROW = re.compile(r"^(?:\|-|\{\||\|\}).*", re.MULTILINE)
WIKI_TABLE_CELL = re.compile(r"(?:\n[|!]|\|\||!!)(?:[^|\n=]{0,40}=[^|\n]{0,200}\|(?!\|))? *")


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


def is_page(text: str, suffix: str) -> bool:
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


def xml_text(text: str) -> str | None:
    """Return the text of an XML document as a transcript, or None if it is not well-formed XML."""
    try:
        root = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, ValueError):
        return None
    if root.tag == "FinalDraft":
        return _final_draft_text(root)
    # Each element on a line of its own puts a speaker above the speech, as in a screenplay.
    return "\n".join(" ".join(part.split()) for part in root.itertext() if part.strip())


def _final_draft_text(root: ElementTree.Element) -> str:
    """Write a Final Draft script as labelled lines. Its paragraphs are typed, so action is left out."""
    parts = []
    for paragraph in root.iterfind("Content//Paragraph"):
        kind = paragraph.get("Type")
        words = " ".join("".join(run.text or "" for run in paragraph.iterfind("Text")).split())
        if kind == "Scene Heading":
            parts.append("\n[Scene]")
        elif kind == "Character":
            parts.append(f"\n{words.removesuffix(':')}:")
        elif kind in ("Parenthetical", "Dialogue", "Lyrics", "Singing"):
            parts.append(f" {words}")
    return "".join(parts)


def without_markup(text: str) -> str:
    """Remove the emphasis, links and lists of Markdown, wikitext and forum posts."""
    if len(WIKI_SIGN.findall(text)) > max(2, text.count("\n") / 20):
        text = _wikitext_text(text)
    text = STARRED_LABEL.sub(r"\1\3:", text)
    return EMPHASIS.sub("", MARKDOWN_LINK.sub(r"\1", text))


def _wikitext_text(text: str) -> str:
    text = WIKI_LINK.sub(r"\1", text)
    for _depth in range(2):
        text = WIKI_TEMPLATE.sub(_template_text, text)
    text = WIKI_TABLE_CELL.sub("\t", WIKI_TABLE_ROW.sub("", text)).replace("\n\t", "\n")
    text = WIKI_HEADING.sub(r"\n[\1]\n", text)
    return WIKI_MARKS.sub("", text)


def _template_text(template: re.Match) -> str:
    """Wikis write a speech as `{{name of the template|Ann|Hello}}`, and a linked name with one argument."""
    _, *arguments = (part.strip() for part in template[1].split("|"))
    unnamed = [argument for argument in arguments if not re.match(r"[\w -]{1,30}=", argument)]
    return f"{unnamed[0]}: {' '.join(unnamed[1:])}" if len(unnamed) > 1 else "".join(unnamed)
