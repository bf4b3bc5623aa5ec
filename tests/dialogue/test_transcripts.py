import textwrap
from itertools import zip_longest

import pytest

from facemil.errors import DialogueError

FRONT = """THE FERRY

Written by: Nobody Much
Production Code: 1.1
Cast:

ANN LEE.........A Player
Bo: Another Player

"""


def wrap(text, first="", rest="", width=44):
    return textwrap.fill(text, width, initial_indent=first, subsequent_indent=rest)


def screenplay(name, text, gap="\n"):
    return f"{'':24}{name.upper()}{gap}{'':18}(quietly){gap}{wrap(text, ' ' * 12, ' ' * 12)}\n\n"


ACTION = "Ann looks at the ferry, then at Bo.\n\n"
SLUG = "  12   EXT. THE QUAY - DAWN   12\n\n       THE LANTERN\n\n       " + ACTION
# The head of a layout, its scene heading, and a speech.
LAYOUTS = {
    "plain": (FRONT, "[Scene: A quay.]\n", lambda name, text: f"{name}: {text}\n"),
    "directions": (
        "",
        "(Scene 2: A quay.)\n\n",
        lambda name, text: f"{name} (sadly): [sits] {text} (Exit Bo: slowly.)\n\n{ACTION}",
    ),
    "wrapped": (FRONT, "SCENE TWO\n\n", lambda name, text: wrap(f"{name}: {text}", width=57) + "\n\n"),
    "wrapped tight": (
        FRONT,
        "Scene 2 - A quay\n",
        lambda name, text: wrap(f"{name}: {text}", width=57) + "\n",
    ),
    "hanging": (
        FRONT,
        "Scene One - A quay\n",
        lambda name, text: wrap(text, f"{name:>10}: ", " " * 12) + "\n",
    ),
    "label above": ("", "INT. QUAY\n\n", lambda name, text: f"{name}:\n{text}\n\n"),
    "run together": ("", "\n[Scene: A quay.]\n", lambda name, text: f"{name}: {text} "),
    "dashes": ("", "---\n", lambda name, text: f"{name} - {text}\n"),
    "brackets": ("", "CUT TO:\n", lambda name, text: f"[{name}] {text}\n"),
    "play": ("", "SCENE II.\n\n", lambda name, text: f"{name.upper()}. {text}\n\n"),
    "timed": ("", "[Scene]\n", lambda name, text: f"[00:01:02] {name}: {text}\n"),
    "markdown": ("# The Ferry\n", "## Scene 2\n", lambda name, text: f"- **{name}:** {text}\n"),
    "screenplay": (FRONT, SLUG, screenplay),
    "screenplay, double spaced": ("", SLUG, lambda name, text: screenplay(name, text, "\n\n")),
    "screenplay, tabs": (
        "",
        "INT. QUAY\n\n" + ACTION,
        lambda name, text: f"\t\t\t{name} (CONT'D)\n\t{text}\n\n",
    ),
    "screenplay, flush": (
        "Title: The Ferry\n\n",
        "INT. QUAY\n\n" + ACTION,
        lambda name, text: f"{name.upper()}\n{wrap(text)}\n\n",
    ),
    "screenplay, revised": (
        "",
        SLUG,
        lambda name, text: "".join(f"{line:66}*\n" for line in screenplay(name, text).split("\n")),
    ),
    "screenplay, marks on the left": ("", SLUG, lambda name, text: "*" + screenplay(name, text)[1:]),
    "screenplay, numbered": ("", SLUG, lambda name, text: "12" + screenplay(name, text)[2:]),
    "name in brackets above": ("", "Scene 2\n\n", lambda name, text: f"[{name}]\n{text}\n\n"),
    "bars": ("", "Scene 2\n", lambda name, text: f"| {name} | {text} |\n"),
    "forum": ("", "Scene 2\n", lambda name, text: f"[b]{name}:[/b] {text}\n"),
    "wikitext, list": ("", "== Scene 2 ==\n", lambda name, text: f";{name}\n:{text}\n"),
    "screenplay, paged": ("", SLUG, lambda name, text: screenplay(name, text) + "\f  12.\nCONTINUED:\n\n"),
    "fountain": ("", "INT. QUAY\n\n", lambda name, text: f"@{name.upper()} ^\n{text}\n\n"),
    "time before the name": ("", "Scene 2\n\n", lambda name, text: f"00:01:02 {name}\n{text}\n\n"),
    "time after the name": ("", "Scene 2\n\n", lambda name, text: f"{name} 1:02\n{text}\n\n"),
    "time in brackets": ("", "Scene 2\n\n", lambda name, text: f"{name} (01:02):\n{text}\n\n"),
    "times above": ("", "Scene 2\n", lambda name, text: f"01:00:02:12 - 01:00:05:00\n{name}\n{text}\n\n"),
    "times in columns": ("", "Scene 2\n", lambda name, text: f"00:01.5 --> 00:03.0 | {name}: {text}\n"),
    "markdown, italic": ("", "## Scene 2\n", lambda name, text: f"> *{name}:* {text}\n\n"),
    "markdown, italic alone": ("", "## Scene 2\n", lambda name, text: f"_{name}:_ {text}\n"),
    "markdown, links": ("", "## Scene 2\n", lambda name, text: f"[{name}](https://a.example/b): {text}\n"),
    "markdown, headings": ("", "## Scene 2\n\n", lambda name, text: f"### {name}\n{text}\n\n"),
    "wikitext": (
        "{{Infobox\n|title=The Ferry\n}}\n",
        "== Scene 2 ==\n",
        lambda name, text: f":'''[[A page|{name}]]:''' ''{text}''\n",
    ),
    "wikitext, templates": ("", "==Scene 2==\n", lambda name, text: f"{{{{Line|{name}|{text}|x=1}}}}\n"),
    "wikitext, table": (
        '{| class="wikitable"\n',
        "|-\n| Scene 2\n",
        lambda name, text: f'|-\n! scope="row" | [[{name}]]\n| {text}\n',
    ),
    "html": (
        "<title>Bo: a page</title><script>x = {\nAnn: 1}</script><![if x]><![odd]><p>Written by: X<br>",
        "<p>[Scene: A\nquay.]",
        lambda name, text: f"<b>\n<P>{name}</b>:&nbsp;{wrap(text, width=20)}".replace("é", "&eacute;"),
    ),
    "html, breaks": ("<body>", "[Scene: A quay]<br>", lambda name, text: f"<b>{name}:</b> {text}<br/>"),
    "html, table": (
        "<table>",
        "<tr><td>Scene 2</td>",
        lambda name, text: f"<tr>\n<td><p>{name}</p></td>\n<td>{text}</td></tr>",
    ),
    "html, screenplay": ("<html><pre>", SLUG, lambda name, text: f"<b>{screenplay(name, text)}</b>"),
    "html, list": ("<dl>", "<h2>Scene 2</h2>", lambda name, text: f"<dt>{name}</dt>\n<dd>{text}</dd>\n"),
}


def laid_out(play, layout, case=str):
    head, heading, speech = LAYOUTS[layout]
    return head + "".join(
        heading * (not number or scene != play.scenes[number - 1]) + speech(case(name), text)
        for number, (scene, name, text) in enumerate(play.lines)
    )


@pytest.mark.parametrize("case", [str, str.upper, str.lower])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_the_same_speakers_and_scenes(layout, case, play, read):
    lines = read(play.subtitles, laid_out(play, layout, case))
    assert (list(lines.speaker), list(lines.scene)) == (play.speakers, play.scenes)
    assert lines.matched == 1


@pytest.mark.parametrize("case", [str.title, str.lower])
@pytest.mark.parametrize("layout", ["screenplay", "screenplay, flush", "play"])
def test_scripts_need_not_have_names_in_capitals(layout, case, play, read):
    text = laid_out(play, layout)
    for name in play.speakers:
        text = text.replace(name.upper(), case(name))
    assert list(read(play.subtitles, text).speaker) == play.speakers


@pytest.mark.parametrize(
    ("name", "head", "row"),
    [
        ("e.csv", "speaker,text,scene\n", '{name},"{text}",{scene}\n'),
        ("e.csv", "The Ferry;;\n\nScene; Line No; Character; Dialogue\n", "S{scene};7;{name};{text}\n;;;\n"),
        ("e.txt", "Utterance\tScene\tSpeaker\n", "{text}\t{scene}\t{name}\n"),
        ("e.csv", "scene,line,name,line_text\n", "{scene},7,{name},{text}\n"),
        ("e.csv", "", '7,{name},"{text}"\n'),
        ("e.csv", "Personnage;Réplique\n", "{name};{text}\n"),
    ],
)
def test_tables(name, head, row, play, read):
    table = head + "".join(row.format(scene=scene, name=who, text=text) for scene, who, text in play.lines)
    lines = read(play.subtitles, table, names=("e.srt", name))
    assert list(lines.speaker) == play.speakers
    assert list(lines.scene) == (play.scenes if "{scene}" in row else [0] * 10)


def relabelled(play, read, labels, **options):
    """The play's lines, with the given labels on the first of them."""
    labels = [*labels, *play.speakers[len(labels) :]]
    return read(play.subtitles, "\n".join(map("{}: {}".format, labels, play.texts)), **options)


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["ANN LEE", "ann", "ANN (CONT’D)", "ANN CONT'D"], ["Ann"] * 4),
        (["Ann Lee", "Ann Roe", "Ann"], ["Ann Lee", "Ann Roe", "Ann"]),
        (
            ["Edwin Pike", "Pike", "Ann", "Fake Ann", "Young Bo"],
            ["Pike", "Pike", "Ann", "Fake Ann", "Young Bo"],
        ),
        (["Ann's Date", "Bo Jr.", "Mr. Lee", "Mrs. Lee"], ["Ann's Date", "Bo Jr.", "Mr. Lee", "Mrs. Lee"]),
        (
            ["O'HARA", "mcneil", "MARY-JO VAN DAM", "ZOE", "DR MARSH"],
            ["O'Hara", "McNeil", "Mary-Jo van Dam", "Zoe", "Dr. Marsh"],
        ),
        (["Ann and Bo", "All", "Ann, Bo & Zoë", "ANN/BO", "The Guys"], [""] * 5),
    ],
)
def test_one_name_for_each_character(labels, names, play, read):
    assert list(relabelled(play, read, labels).speaker[: len(names)]) == names


@pytest.mark.parametrize(
    "label",
    ["ANN (V.O.)", "ANN (O.S.) (CONT'D)", "ANN VO", "Ann [on phone]", "Ann on the phone", "Ann's voice"],
)
def test_voices_from_outside_the_picture(label, play, read):
    lines = relabelled(play, read, [label, "Bo (into phone)"])
    assert (lines.speaker[0], list(lines.visible)) == ("Ann", [False] + [True] * 9)


def test_a_direction_at_the_start_of_a_speech_can_put_it_off_screen(play, read):
    lines = read(play.subtitles, play.transcript.replace("You said", "(on phone) You said"))
    assert list(lines.visible) == [True, False] + [True] * 8


def test_aliases(play, read, tmp_path):
    path = tmp_path / "aliases.csv"
    path.write_text(
        "Name;Alias\nAnn deLisle;ANNIE\nAnn deLisle;ann\n;Radio\nBo Peep;Bo Peep\nBo;Bo\n", encoding="utf-16"
    )
    lines = relabelled(play, read, ["Annie", "Radio", "Ann", "Bo Peep"], aliases=path)
    assert list(lines.speaker[:5]) == ["Ann deLisle", "", "Ann deLisle", "Bo Peep", "Bo"]
    assert relabelled(play, read, [], aliases={"dr marsh": "Iris"}).speaker[5] == "Iris"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a,b\n", "header"),
        ("alias,called\nA,Ann\n", "header"),
        ("alias,name\nA,Ann\na,Amy\n", "two names"),
        ("alias,name\nJunior,Bo Lee, Jr.\n", "line 2 has more cells"),
        ('alias,name\nA,"Ann\nB,Bo\n', "quotation mark"),
    ],
)
def test_a_bad_alias_file_says_why(text, reason, play, read, tmp_path):
    (tmp_path / "aliases.csv").write_text(text)
    with pytest.raises(DialogueError, match=reason):
        relabelled(play, read, [], aliases=tmp_path / "aliases.csv")


def test_a_paragraph_without_a_label_is_speech_only_if_it_is_spoken(play, read):
    transcript = play.transcript.replace("froze. ", "froze.\n\nShe shrugs.\n\n").replace("rule:", "rule,")
    texts = [
        *play.texts[:2],
        "Last winter the harbour froze.",
        "This year I have only one rule.",
        *play.texts[3:],
    ]
    assert list(read(play.subrip(texts), transcript).speaker[1:5]) == ["Bo", "Ann", "Ann", "Zoë"]


def test_a_transcript_without_names_is_refused(play, read):
    with pytest.raises(DialogueError, match="names no speakers"):
        read(play.subtitles, FRONT.replace("Bo:", "") + "\n\n".join(play.texts))


def test_an_odd_label_that_comes_back_is_a_speaker(play, read):
    labels = ["007", "Bo", "007", "???", "???", "007", "???", "007", "???"]
    assert list(relabelled(play, read, labels).speaker[:9]) == [label.strip("?") for label in labels]


def test_speech_that_looks_like_a_heading_or_a_tag(play, read):
    transcript = play.transcript.replace("harbour froze.", "harbour\nscene, <br> froze.")
    lines = read(play.subtitles, transcript)
    assert (list(lines.speaker), list(lines.scene)) == (play.speakers, play.scenes)


def test_a_japanese_script_puts_speech_in_corner_brackets(play, read):
    speakers, texts = (
        ["太郎", "花子"] * 2,
        ["元気ですか？", "はい、元気です。", "映画に行こう。", "いいですね。"],
    )
    transcript = "".join(f"{speaker}「{text}」\n" for speaker, text in zip(speakers, texts, strict=True))
    assert read(play.subrip(texts), transcript).speaker.tolist() == speakers


@pytest.mark.parametrize(("left", "right", "name_indent"), [(6, 40, 8), (0, 34, 0), (10, 38, 4)])
def test_two_speeches_side_by_side(left, right, name_indent, play, read):
    speeches = [screenplay(name, text) for _, name, text in play.lines]
    columns = [
        [" " * name_indent + name.upper(), *textwrap.wrap(text, 25)] for _, name, text in play.lines[1:3]
    ]
    rows = (" " * left + a.ljust(right - left) + b for a, b in zip_longest(*columns, fillvalue=""))
    speeches[1:3] = ["\n".join(rows) + "\n\n"]
    lines = read(play.subtitles, "".join(speeches))
    assert (list(lines.speaker), lines.matched) == (play.speakers, 1)
