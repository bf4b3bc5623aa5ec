import struct

import numpy as np
import pytest

from facemil.errors import DialogueError

START = 1 + 3 * np.arange(10)
FRENCH = ["Le bateau part demain matin", "Tu disais cela hier", "Quelle belle journée"]
CHINESE = ["船明天早上开", "你去年也这么说", "今天天气很好"]


def check(lines, play):
    assert (list(lines.speaker), list(lines.text)) == (play.speakers, play.texts)
    np.testing.assert_allclose([lines.start, lines.end], [START, START + 2], atol=0.05)


def ttml(body, attributes="", head="", namespace="http://www.w3.org/ns/ttml"):
    prefixes = {"ttp": "parameter", "ttm": "metadata", "tts": "styling"}
    declared = " ".join(f'xmlns:{prefix}="{namespace}#{name}"' for prefix, name in prefixes.items())
    return f'<tt xmlns="{namespace}" {declared} {attributes}><head>{head}</head><body>{body}</body></tt>'


@pytest.mark.parametrize("namespace", ["http://www.w3.org/ns/ttml", "http://www.w3.org/2006/04/ttaf1"])
@pytest.mark.parametrize(
    ("attributes", "paragraph"),
    [
        ('ttp:tickRate="10000000"', '<p begin="{a}0000000t" end="{b}0000000t">{text}</p>'),
        ('ttp:frameRate="10"', '<p begin="{a}0f" dur="20f">{text}</p>'),
        (
            'ttp:frameRate="25" ttp:timeBase="smpte"',
            '<p begin="00:00:{a:02}:01" end="00:00:{b:02}:01">{text}</p>',
        ),
        ("", '<p begin="0:00:{a:02},0" end="00:{b:02}.000">{text}</p>'),
        ("", '<p begin="{a}" dur="2">\n  <span tts:color="nonsense">{text}</span>\n</p>'),
        ("", '<div begin="{a}s"><div><p end="2000ms">{text}</p></div></div>'),
        ("", '<p begin="{a}s"><span end="2s">{text}</span></p>'),
        ("", '<p>\n<span begin="{a}s" end="{b}s">{text}</span>\n</p>'),
        ("", '<p begin="{a}s" end="{b}s">{text}<span tts:ruby="text">kana</span></p>'),
        ("", '<p begin="{a}s">{text}</p><p begin="{b}s">[waves]</p>'),
    ],
    ids=range(10),
)
def test_ttml_times(attributes, paragraph, namespace, play, read):
    body = "".join(
        paragraph.format(a=a, b=a + 2, text=text) for a, text in zip(START, play.texts, strict=True)
    )
    check(read(ttml(f"<div>{body}</div>", attributes, namespace=namespace), play.transcript), play)


def test_ttml_agents_name_paragraphs_spans_and_divisions(read):
    head = (
        '<metadata><ttm:agent xml:id="a" type="character">'
        '<ttm:name type="full">Ann Lee</ttm:name></ttm:agent>'
        '<ttm:agent xml:id="bo" type="character"/></metadata>'
    )
    body = (
        '<div ttm:agent="a"><p begin="1s" end="2s">One.</p>'
        '<p begin="3s" end="4s" ttm:agent="a bo">Two.</p></div>'
        '<div><p begin="5s" end="7s"><span ttm:agent="bo">Three.</span><br/>'
        '<span ttm:agent="a">Four.</span></p>'
        "</div>"
    )
    assert list(read(ttml(body, head=head)).speaker) == ["Ann Lee", "", "Bo", "Ann Lee"]


def test_a_ttml_paragraph_with_unreadable_times_is_skipped(read):
    lines = read(ttml('<div><p begin="soon" end="9s">One.</p><p begin="10s" end="12s">Two.</p></div>'))
    assert (list(lines.text), lines.note) == (["Two."], "cues skipped for unreadable times: 1")


def test_ttml_in_two_languages(play, read):
    divisions = ""
    for language, texts in [("fr", FRENCH * 4), ("en", play.texts)]:
        cues = (f'<p begin="{a}s" dur="2s">{text}</p>' for a, text in zip(START, texts, strict=False))
        divisions += f'<div xml:lang="{language}">{"".join(cues)}</div>'
    check(read(ttml(divisions), play.transcript), play)


@pytest.mark.parametrize(
    "cue",
    [
        "<sync start={a}000><p class=ENCC>{text}\n<sync start={b}000><p class=ENCC>&nbsp;\n",
        '<SYNC Start="{a}000"><P Class="ENCC">{text}</P></SYNC><SYNC Start="{b}000">&nbsp;</SYNC>',
        "<Sync Start={a}000 End={b}000>{text}<!-- a > b -->\n",
        "<SYNC Start={a}000><P Class=FRCC>{other}<P Class=ENCC>{text}<SYNC Start={b}000><P>&nbsp;",
        "<SYNC Start={a}000><P Class=ENCC>{text}<SYNC Start={a}500><P Class=FRCC>{other}"
        "<SYNC Start={b}000><P Class=ENCC>&nbsp;<P Class=FRCC>&nbsp;",
    ],
    ids=range(5),
)
def test_sami_cues_end_where_they_are_cleared(cue, play, read):
    cues = (cue.format(a=a, b=a + 2, text=play.texts[n], other=FRENCH[n % 3]) for n, a in enumerate(START))
    check(read(f"<!-- made by hand -->\n<sami><body>{''.join(cues)}</body></sami>", play.transcript), play)


def test_sami_names_its_speakers(read):
    cues = "<SYNC Start=1000><P Class=EN ID=Source>Ann<P Class=EN>One.<SYNC Start=3000><P Class=EN>Two."
    assert list(read(f"<SAMI><BODY>{cues}").speaker) == ["Ann", "Ann"]


@pytest.mark.parametrize("gap", ["\t", "  "])
def test_scc(gap, read):
    def codes(text):
        data = bytes(code | (0 if code.bit_count() % 2 else 128) for code in text.encode())  # odd parity
        return f"9420 94ae 9470 {data.hex(' ', 2)} 942f"

    rows = [(1, codes("ANN: Hello")), (3, "942c"), (5, codes("BO: Goodbye.")), (7, "942c")]
    lines = read("Scenarist_SCC V1.0\n\n" + "".join(f"00:00:0{at}:00{gap}{row}\n\n" for at, row in rows))
    assert (list(lines.speaker), list(lines.text)) == (["Ann", "Bo"], ["Hello", "Goodbye."])
    np.testing.assert_allclose([lines.start, lines.end], [[1.3, 5.3], [3, 7]], atol=0.1)


def test_ebu_stl(read):
    header = b"850STL25.0100009".ljust(238) + b"0000200002001402310000000000000000" + b"11"
    blocks = b""
    for number, text in enumerate([b"ANN: Hello\x8athere.", b"BO: Caf\xc2e."]):
        times = (0, 0, 1 + 4 * number, 0, 0, 0, 3 + 4 * number, 10)
        blocks += struct.pack("<BHBB8BBBB", 0, number, 255, 0, *times, 20, 2, 0) + text.ljust(112, b"\x8f")
    lines = read(header.ljust(1024) + blocks, names=("e.stl", ""))
    assert list(zip(lines.start, lines.end, lines.speaker, lines.text, strict=True)) == [
        (1, 3.4, "Ann", "Hello there."),
        (5, 7.4, "Bo", "Café."),
    ]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (ttml("<div><p>"), "damaged as TTML"),
        (b"850STL25.01", "damaged as EBU STL"),
        ("<movie/>", "no timed cues"),
    ],
)
def test_damaged_captions_say_why(content, reason, read):
    with pytest.raises(DialogueError, match=reason):
        read(content)


def substation(rows):
    head = "[Script Info]\n\n[V4+ Styles]\n\n[Events]\n"
    return head + "".join(
        f"Dialogue: 0,0:00:{a:02}.00,0:00:{a + 2:02}.00,{style},{name},0,0,0,,{text}\n"
        for a, style, name, text in rows
    )


@pytest.mark.parametrize(
    "sign",
    [
        ("Signs", "", "Ferry"),
        ("Default", "SIGN", "Ferry"),
        ("Arial 2", "Board", "{\\pos(9,9)}Ferry"),
        ("OP-Romaji", "Choir", "Fune ga deru"),
        ("Theme", "", "{\\k20}Fu{\\k20}ne"),
    ],
)
def test_signs_and_songs_are_no_lines(sign, play, read):
    rows = [(a, "Default", name, text) for a, (_, name, text) in zip(START, play.lines, strict=True)]
    check(read(substation([*rows, (1, *sign), (7, *sign)])), play)


@pytest.mark.parametrize("names", [["Anybody"], ["Default", "Top", "italics"], ["NTP", ""]])
def test_a_template_in_the_name_field_is_nobody(names, play, read):
    rows = [(a, "Main", names[n % len(names)], play.texts[n]) for n, a in enumerate(START)]
    assert read(substation(rows)).names == []


@pytest.mark.parametrize("others", [FRENCH, CHINESE])
@pytest.mark.parametrize("layout", ["{other}\n{text}", "{text}\n{other}", "apart"])
def test_two_languages_at_once_give_the_transcripts(layout, others, play, read):
    pairs = [{"text": text, "other": others[n % 3]} for n, text in enumerate(play.texts)]
    if layout == "apart":
        subtitles = substation(
            (a, key, "", pair[key]) for a, pair in zip(START, pairs, strict=True) for key in pair
        )
    else:
        subtitles = play.subrip([layout.format(**pair) for pair in pairs], length=2)
    check(read(subtitles, play.transcript), play)
    if others is CHINESE:
        assert list(read(subtitles).text) == play.texts


def test_latin_labels_above_other_letters_are_not_a_second_language(play, read):
    lines = read(play.subrip([f"{name}:\nПривет, {n}." for n, name in enumerate(play.speakers)]))
    assert list(lines.speaker) == play.speakers


def test_webvtt_with_tabs_and_with_times_in_its_text(read):
    text = "Open from 09:00:00.000 to 17:00:00.000"
    lines = read(f"WEBVTT\n\n00:01.000\t-->\t00:03.000\tline:0\n{text}\n\n00:04.000 --> 00:05.000\n1984\n")
    assert list(zip(lines.start, lines.end, lines.text, strict=True)) == [(1, 3, text), (4, 5, "1984")]


def test_sami_with_no_cues_holds_no_speech(read):
    with pytest.raises(DialogueError, match="no speech"):
        read("<SAMI><BODY></BODY></SAMI>")
