"""The plain text of a transcript's file, laid out as a reader would see it.

Word and PDF files need the extra `documents`. Their margins become spaces, which tell a screenplay's parts.
"""

import io
import re
import zipfile
from functools import cache
from itertools import pairwise
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from facemil._text import MAX_BYTES, read_bytes
from facemil.dialogue.text import (
    MAX_LINES,
    MAX_WORDS,
    check_limit,
    clean,
    read_clean_text,
    reading_as,
    starts_with,
)
from facemil.dialogue.transcripts.markup import is_page, page_text, xml_text
from facemil.errors import DialogueError

TABLE_SUFFIXES = (".csv", ".tsv")
# The first bytes of the binary formats. A .docx file is a zip archive.
PDF = re.compile(rb"\s*%PDF-")
ZIP = re.compile(rb"PK\x03\x04")

POINTS_PER_COLUMN = 7.2  # screenplays are typed at ten characters an inch
MAX_COLUMN = 200
CENTRED_COLUMN = 25  # where a centred paragraph is taken to start
MAX_PAGES = 2000
PARAGRAPH_GAP = 1.4  # times the usual distance between lines, above which a blank line is put between two


def document_text(path: Path, encoding: str | None) -> str:
    """Return the text of a file. `encoding` overrides detection. Raises DialogueError if it has none."""
    try:
        if starts_with(path, PDF):
            with reading_as("a PDF file", path):
                return clean(_pdf_text(path))
        if starts_with(path, ZIP):
            with reading_as("a Word file", path):
                return clean(_word_text(path))
    except ImportError:
        raise DialogueError(f"reading {path} needs an extra: pip install 'facemil[documents]'") from None

    text = read_clean_text(path, encoding)
    if text.startswith("{\\rtf"):
        raise DialogueError(f"{path} is an RTF document: save it as .docx or plain text")
    suffix = path.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        return text
    is_xml = text.lstrip().startswith("<") and not re.search(r"<html\b", text, re.IGNORECASE)
    if is_xml and (text.lstrip().startswith("<?xml") or not is_page(text, suffix)):
        if (from_xml := xml_text(text)) is not None:
            return clean(from_xml)
        if suffix == ".fdx" or text.lstrip().startswith("<?xml"):
            raise DialogueError(f"{path} is damaged as XML or Final Draft: export it as plain text or PDF")
    return clean(page_text(text)) if is_page(text, suffix) else text


def _spaces(points: float) -> str:
    return " " * min(max(round(points / POINTS_PER_COLUMN), 0), MAX_COLUMN)


def _word_text(path: Path) -> str:
    """A line for each paragraph and for each row of a table, whose cells are parted by tabs."""
    data = io.BytesIO(read_bytes(path))
    with zipfile.ZipFile(data) as archive:
        members = archive.infolist()
    if not any(member.filename.startswith("word/") for member in members):
        raise DialogueError(f"{path} is an archive, but no Word file: save it as .docx, CSV or plain text")
    unpacked_megabytes = sum(member.file_size for member in members) >> 20
    check_limit(unpacked_megabytes, 2 * MAX_BYTES >> 20, "MB when unpacked", path)

    from docx import Document
    from docx.enum.style import WD_STYLE_TYPE
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.text.parfmt import ParagraphFormat

    document = Document(data)

    @cache
    def style_formats(style_id: str | None) -> list[Any]:
        """The formats of a style and of those that it is based on, nearest first."""
        style: Any = document.styles.get_by_id(style_id, WD_STYLE_TYPE.PARAGRAPH)
        styles = []
        while style is not None and style not in styles:
            styles.append(style)
            style = style.base_style
        return [style.paragraph_format for style in styles]

    def setting(paragraph: Any, name: str) -> Any:
        formats = [ParagraphFormat(paragraph), *style_formats(paragraph.style)]
        return next((value for each in formats if (value := getattr(each, name)) is not None), None)

    def words(element: Any) -> str:
        # Unlike Paragraph.text, this takes in the insertions of tracked changes.
        return "".join(
            run.text for run in element.xpath(".//w:r[not(ancestor::w:del or ancestor::w:moveFrom)]")
        )

    lines = []
    for block in document.element.body.xpath(".//w:p[not(ancestor::w:tbl)] | .//w:tr"):
        if block.tag.endswith("}tr"):
            cells = (" ".join(map(words, cell.p_lst)) for cell in block.tc_lst)
            lines.append("\t".join(" ".join(cell.split()) for cell in cells))
            continue
        indents = (setting(block, name) for name in ("left_indent", "first_line_indent"))
        margin = _spaces(sum(indent.pt for indent in indents if indent))
        if setting(block, "alignment") == WD_ALIGN_PARAGRAPH.CENTER:
            margin = " " * CENTRED_COLUMN
        lines += [margin + line for line in words(block).split("\n")]
        check_limit(len(lines), MAX_LINES, "lines", path)
    return "\n".join(lines)


class _Word(NamedTuple):
    """A word on a page. Its place is in points, from the bottom left."""

    left: float
    right: float
    baseline: float
    height: float
    text: str


def _pdf_text(path: Path) -> str:
    import pypdfium2

    pages, n_words = [], 0
    with pypdfium2.PdfDocument(read_bytes(path)) as document:
        check_limit(len(document), MAX_PAGES, "pages", path)
        for page in document:
            words = _pdf_words(page.get_textpage())
            n_words += len(words)
            check_limit(n_words, MAX_WORDS, "words", path)
            pages.append(_lay_out(words))
            page.close()
    if not n_words:
        raise DialogueError(f"{path} holds only pictures of its pages, which need OCR to become text first")
    return "\n\n".join(pages)


def _pdf_words(text_page: Any) -> list[_Word]:
    from pypdfium2.raw import FPDFText_GetCharAngle, FPDFText_GetUnicode

    codes = (FPDFText_GetUnicode(text_page, index) for index in range(text_page.count_chars()))
    characters = "".join("-" if code == 2 else chr(code) for code in codes)  # 2 is a hyphen that ends a line
    words = []
    for word in re.finditer(r"[^\s-]+-*|-+", characters):
        is_slanted = 0.5 < FPDFText_GetCharAngle(text_page, word.start()) < 5.8  # radians; a watermark
        if not is_slanted:
            left, bottom, _, top = text_page.get_charbox(word.start(), loose=True)
            right = text_page.get_charbox(word.end() - 1, loose=True)[2]
            words.append(_Word(left, right, bottom, top - bottom, word[0]))
    return words


def _lay_out(words: list[_Word]) -> str:
    """Type a page's words where they stand, with blank lines between its paragraphs."""
    rows: list[list[_Word]] = []
    for word in sorted(words, key=lambda word: -word.baseline):
        if rows and rows[-1][0].baseline - word.baseline < word.height / 2:
            rows[-1].append(word)
        else:
            rows.append([word])
    steps = [above[0].baseline - below[0].baseline for above, below in pairwise(rows)]
    usual_step = sorted(steps)[len(steps) // 4] if steps else 0

    lines = []
    for row, step in zip(rows, [0, *steps], strict=False):
        if step > PARAGRAPH_GAP * usual_step:
            lines.append("")
        line, right = "", -inf
        for word in sorted(row):
            gap = word.left - right
            if gap > 1.5 * word.height:  # a margin, or another column
                line = (line and line + "  ").ljust(len(_spaces(word.left)))
            elif gap > 0.1 * word.height:
                line += " "
            line += word.text
            right = word.right
        lines.append(line)
    return "\n".join(lines)
