import ctypes
import io
import sys
import textwrap
import zipfile

import pytest

from facemil.errors import DialogueError


def script(play):
    """The kind and the text of each paragraph of the play as a screenplay."""
    for number, (scene, name, text) in enumerate(play.lines):
        if not number or scene != play.scenes[number - 1]:
            yield "Scene Heading", "EXT. THE QUAY - DAWN"
            yield "Action", "Gulls wheel over THE FERRY."
        yield "Character", name.upper()
        yield "Parenthetical", "(quietly)"
        yield "Dialogue", text


INCHES = {"Scene Heading": 0, "Action": 0, "Character": 2.2, "Parenthetical": 1.6, "Dialogue": 1}


def check(content, name, play, read):
    lines = read(play.subtitles, content, names=("e.srt", name))
    assert (list(lines.speaker), list(lines.scene), lines.matched) == (play.speakers, play.scenes, 1)


def saved(document):
    data = io.BytesIO()
    document.save(data)
    return data.getvalue()


@pytest.mark.parametrize("layout", ["styles", "indents", "centred", "flush", "labels", "table", "tracked"])
def test_word_files(layout, play, read):
    docx = pytest.importorskip("docx")
    document = docx.Document()
    for kind, inches in INCHES.items():
        document.styles.add_style(kind, 1).paragraph_format.left_indent = docx.shared.Inches(inches)
    if layout == "labels":
        for line in play.transcript.split("\n\n"):
            document.add_paragraph(line)
    elif layout == "table":
        table = document.add_table(0, 3)
        for row in [("Scene", "Character", "Dialogue"), *play.lines]:
            for cell, text in zip(table.add_row().cells, row, strict=True):
                cell.text = str(text)
    else:
        for kind, text in script(play):
            paragraph = document.add_paragraph(text, kind if layout in ("styles", "tracked") else None)
            if layout == "indents":
                paragraph.paragraph_format.left_indent = docx.shared.Inches(INCHES[kind])
            if layout == "centred" and kind == "Character":
                paragraph.alignment = 1
            if layout == "tracked":
                insertion = docx.oxml.OxmlElement("w:ins")
                insertion.append(paragraph.runs[0].element)
                paragraph._p.append(insertion)
    check(saved(document), "e.docx", play, read)


def pdf(rows, font):
    """A PDF file with 20 rows to a page. A row is a list of (inches from the margin, text)."""
    pdfium = pytest.importorskip("pypdfium2")
    document = pdfium.PdfDocument.new()
    for first in range(0, len(rows), 20):
        page = document.new_page(612, 792)
        for number, row in enumerate(rows[first : first + 20]):
            for inches, text in row:
                drawn = pdfium.raw.FPDFPageObj_NewTextObj(document, font, 12)
                letters = (ctypes.c_ushort * (len(text) + 1))(*map(ord, text))
                pdfium.raw.FPDFText_SetText(drawn, letters)
                pdfium.raw.FPDFPageObj_Transform(drawn, 1, 0, 0, 1, 108 + 72 * inches, 720 - 12 * number)
                pdfium.raw.FPDFPage_InsertObject(page, drawn)
        page.gen_content()
    return saved(document)


@pytest.mark.parametrize("font", [b"Courier", b"Times-Roman"])
def test_a_screenplay_in_a_pdf_file(font, play, read):
    rows = []
    for kind, text in script(play):
        rows += [[]] * (kind not in ("Parenthetical", "Dialogue"))
        rows += [[(INCHES[kind], line), (6.3, "*")] for line in textwrap.wrap(text, 35)]
    check(pdf(rows, font), "e.pdf", play, read)


@pytest.mark.parametrize("font", [b"Courier", b"Helvetica"])
def test_labelled_lines_in_a_pdf_file(font, play, read):
    rows = [[(0, line)] for text in play.transcript.split("\n\n") for line in textwrap.wrap(text, 60)]
    check(pdf(rows, font), "e.pdf", play, read)


def test_a_scanned_pdf_file_needs_ocr(play, read):
    with pytest.raises(DialogueError, match="OCR"):
        read(play.subtitles, pdf([[]], b"Courier"))


def archive(name, size=1):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(name, bytes(size))
    return data.getvalue()


@pytest.mark.parametrize(("module", "content"), [("docx", archive("word/a")), ("pypdfium2", b"%PDF-1.7")])
def test_a_missing_extra_is_named(module, content, play, read, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(DialogueError, match=r"facemil\[documents\]"):
        read(play.subtitles, content)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (lambda: archive("content.xml"), "no Word file"),
        (lambda: archive("word/document.xml", 70 << 20), "limit of 64 MB"),
        (lambda: b"PK\3\4 and no more", "damaged as a Word file"),
        (lambda: "{\\rtf1 Ann: Hello}", "RTF"),
        (lambda: '<?xml version="1.0"?><FinalDraft><Content>', "Final Draft"),
    ],
)
def test_unusable_documents_say_why(content, reason, play, read):
    with pytest.raises(DialogueError, match=reason):
        read(play.subtitles, content())


def test_final_draft(play, read):
    paragraphs = [
        f'<Paragraph Type="{kind}"><Text>{text[:2]}</Text><Text Style="Bold">{text[2:]}</Text></Paragraph>'
        for kind, text in script(play)
    ]
    paragraphs[2:8] = ["<Paragraph><DualDialogue>", *paragraphs[2:8], "</DualDialogue></Paragraph>"]
    title = (
        '<TitlePage><Content><Paragraph Type="Character"><Text>BY</Text></Paragraph></Content></TitlePage>'
    )
    check(f"<FinalDraft><Content>{''.join(paragraphs)}</Content>{title}</FinalDraft>", "e.fdx", play, read)


def test_the_tags_of_other_xml_are_no_speakers(play, read):
    speeches = (f"<sp>\n<speaker>{name}</speaker>\n<l>{text}</l>\n</sp>\n" for _, name, text in play.lines)
    assert list(read(play.subtitles, f"<play>\n{''.join(speeches)}</play>").speaker) == play.speakers
