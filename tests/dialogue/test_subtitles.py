import numpy as np
import pytest

from facemil.errors import DialogueError

ASS = """[Script Info]
ScriptType: v4.00+

[V4+ Styles]

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
"""
TTML = '<tt xmlns="http://www.w3.org/ns/ttml"><body><div>{}</div></body></tt>'

# A format's head, and one cue from its number, start, end and text.
FORMATS = {
    "subrip": ("", "{n}\n00:00:{a:02},000 --> 00:00:{b:02},500\n<i>{text}</i>\n\n"),
    "no numbers or blank lines": ("", "00:00:{a:02},000 --> 00:00:{b:02},500\n{text}\n"),
    "loose times": ("", "{n}\n0:0:{a} -> 00: 00: {b:02}.5  X1:40 X2:600\n{{\\an8}}{text}\n\n\n\n"),
    "double spaced": ("", "{n}\n\n00:00:{a:02},000 --> 00:00:{b:02},500\n\n{text}\n\n\n\n"),
    "webvtt": (
        "WEBVTT - a title\n\nSTYLE\n::cue { color: red }\n\n",
        "NOTE checked\ntwice\n\ncue-{n}\n00:{a:02}.000 --> 00:{b:02}.500 line:90%\n"
        "<00:00:{a:02}.100><c.loud>{text}</c><00:00:{a:02}.900>\n\n",
    ),
    "ass": (
        ASS,
        "Comment: 0,0:00:00.00,0:00:09.00,Default,,0,0,0,,a remark\n"
        "Dialogue: 0,0:00:00.00,0:00:09.00,Default,,0,0,0,,{{\\p1}}m 0 0 l 9 9{{\\p0}}\n"
        "Dialogue: 0,0:00:{a:02}.00,0:00:{b:02}.50,Default,,0,0,0,,{{\\i1}}{text}\n"
        "Dialogue: 1,0:00:{a:02}.00,0:00:{b:02}.50,Default,,0,0,0,,{{\\bord3}}{text}\n",
    ),
    "microdvd": ("{1}{1}10\n", "{{{a}0}}{{{b}5}}{{y:i}}{text}\n"),
    "youtube": ("", "0:00:{a:02}.000,0:00:{b:02}.500\n{text}\n\n"),
    "ttml": (None, '<p begin="00:00:{a:02}.000" end="00:00:{b:02}.500">{text}</p>\n'),
}


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize("name", FORMATS)
def test_formats_give_the_same_lines(name, order, play, read):
    head, cue = FORMATS[name]
    cues = [cue.format(n=n + 1, a=1 + 3 * n, b=3 + 3 * n, text=text) for n, text in enumerate(play.texts)]
    body = "".join(order(cues))
    lines = read(TTML.format(body) if head is None else head + body, play.transcript)
    assert list(lines.text) == play.texts
    assert list(lines.speaker) == play.speakers
    np.testing.assert_allclose([lines.start, lines.end], [1 + 3 * np.arange(10), 3.5 + 3 * np.arange(10)])
    assert (lines.matched, lines.note) == (1, "")


def test_frames_are_counted_at_the_videos_rate_or_a_stated_guess(read):
    assert read("{50}{100}ANN: Hello|there", rate=25).start[0] == 2
    guessed = read("{48}{100}ANN: Hello|there")
    assert (guessed.start[0], guessed.text[0]) == (2.002, "Hello there")
    assert "23.976" in guessed.note
    assert read("{25}{50}ANN: Hello\n{75}{}BO: Bye", rate=25).end[1] == 5


@pytest.mark.parametrize("between", ["\n- ", "\n-", " - ", "\n– ", "\n>> ", "\n", " "])
def test_two_speakers_in_a_cue_are_two_turns(between, play, read):
    lines = read(
        play.subrip([*play.texts[:3], between.join(play.texts[3:5]), *play.texts[5:]]), play.transcript
    )
    assert (list(lines.speaker), list(lines.text)) == (play.speakers, play.texts)
    assert lines.start[3] == 10 < lines.end[3] == lines.start[4] < lines.end[4] == 12.5


LABELS = [
    "{}: ",
    "{}:\n",
    "[{}] ",
    "({})\n",
    "- [{}] ",
    "<v {}>",
    "<v.loud {}>",
    "{} (whispering): ",
    ">> {}: ",
]


@pytest.mark.parametrize("case", [str, str.upper, str.lower])
@pytest.mark.parametrize("label", LABELS)
def test_named_subtitles_need_no_transcript(label, case, play, read):
    lines = read(play.subrip([label.format(case(speaker)) + text for _, speaker, text in play.lines]))
    assert (list(lines.speaker), list(lines.text)) == (play.speakers, play.texts)


def test_the_substation_name_field_is_the_speaker(read):
    rows = [
        f"Dialogue: 0,0:00:0{n}.00,0:00:0{n}.90,Default,{who},0,0,0,,Line {n}.\n"
        for n, who in enumerate(["ann", "BO", ""])
    ]
    assert list(read(ASS + "".join(rows)).speaker) == ["Ann", "Bo", ""]


@pytest.mark.parametrize("label", ["{}: ", "[{}] "])
@pytest.mark.parametrize(
    "cue",
    [
        "[door slams] Who is it?",
        "[DOOR SLAMS] Who is it?",
        "(Sighs) Fine.",
        "[GLASS BREAKS] Careful!",
        "[keys jingling] Wait.",
        "[CROWD JEERING] Wait.",
        "[grumbles] Fine.",
        "[dryly] Fine.",
        "[IN FRENCH] Good evening.",
        "MAN 1: Over here!",
        "WOMAN #2: Over here!",
        "ALL: Hooray!",
        "ANN AND BO: Hooray!",
        "one rule: run",
        "One rule: run",
        "Remember this: run",
        "Dinner is at 7:40.",
        "Three bags: red, green and blue.",
    ],
)
def test_what_names_nobody(cue, label, play, read):
    lines = read(play.subrip([label.format("ANN") + "Hello.", cue, label.format("BO") + "Bye."]))
    assert list(lines.speaker) == ["Ann", "", "Bo"]


def test_sounds_are_not_lines(play, read):
    lines = read(
        play.subrip(["[thunder]", "ANN: (laughs) Hello [coughs] there.", "♪ ♪", "[Bo] [sighs] Bye."])
    )
    assert list(zip(lines.speaker, lines.text, strict=True)) == [("Ann", "Hello there."), ("Bo", "Bye.")]


def test_a_name_lasts_to_the_end_of_its_sentence(play, read):
    cues = ["ANN: When the tide turns,", "we leave.", "Why?", "BO (V.O.): Because.\nANN: Quite."]
    lines = read(play.subrip(cues))
    assert list(lines.speaker) == ["Ann", "Ann", "", "Bo", "Ann"]
    assert list(lines.visible) == [True, True, True, False, True]


def test_subtitles_that_label_only_changes_of_speaker(play, read):
    cues = [cue for n in range(25) for cue in (f"{('ANN', 'BO')[n % 2]}: Line {n}.", f"More of {n}.")]
    assert list(read(play.subrip(cues)).speaker) == (["Ann", "Ann", "Bo", "Bo"] * 13)[:50]


def test_rolling_captions_give_each_phrase_once(play, read):
    rolled = [
        f"{before}\n{text}".strip() for before, text in zip(["", *play.texts], play.texts, strict=False)
    ]
    lines = read(play.subrip(rolled, length=5), play.transcript)
    assert (list(lines.speaker), list(lines.text)) == (play.speakers, play.texts)
    assert (lines.end[:-1] <= lines.start[1:]).all()


def test_growing_captions_give_each_word_once(play, read):
    grown = [
        " ".join(text.split()[:count]) for text in play.texts for count in range(2, len(text.split()) + 2, 2)
    ]
    lines = read(play.subrip(grown, step=0.5, length=0.5), play.transcript)
    assert " ".join(lines.text) == " ".join(play.texts)


def test_a_held_cue_is_one_line_and_a_repeated_word_two(play, read):
    held = read(play.subrip(["ANN: Wait for me."] * 3, length=3))
    assert (list(held.start), list(held.end)) == ([1], [10])
    assert len(read(play.subrip(["ANN: No."] * 3))) == 3


def test_a_cue_with_unreadable_times_is_skipped_and_reported(play, read):
    lines = read(play.subtitles.replace("00:00:04,000", "00:0o:04,000"), play.transcript)
    assert list(lines.text) == play.texts[:1] + play.texts[2:]
    assert "skipped" in lines.note


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("e.srt", "", "empty"),
        ("e.srt", "Ann: Hello", "no timed cues"),
        ("e.srt", "00:00:01,000 --> 00:00:02,000\n[rain]", "no speech"),
        ("e.srt", bytes(range(256)) * 9, "not a text file"),
        ("e.ass", ASS + "Dialogue: 0,soon,later,Default,,0,0,0,,Hi", "damaged"),
        ("e.sup", b"PG\0\0", "OCR"),
        ("e.sub", b"\0\0\1\xba" + bytes(99), "OCR"),
    ],
)
def test_unusable_subtitles_say_why(name, content, reason, read):
    with pytest.raises(DialogueError, match=reason):
        read(content, names=(name, ""))
