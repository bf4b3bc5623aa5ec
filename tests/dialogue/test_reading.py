import pytest

from facemil import Dialogue, read_dialogue
from facemil.dialogue import is_voice_label, read_characters
from facemil.errors import DialogueError, InputError


def test_subtitles_that_name_nobody_keep_every_line(play, read):
    lines = read(play.subtitles)
    assert (list(lines.text), set(lines.speaker), lines.names) == (play.texts, {""}, [])


def test_a_few_labels_are_voices_off_screen_and_name_nobody(play, read):
    lines = read(play.subrip([*play.texts, *play.texts, "ANN: Over here."]))
    assert (len(lines), set(lines.speaker)) == (21, {""})


def test_dashes_and_chevrons_mark_a_new_speaker(play, read):
    lines = read(play.subrip(["- Coming?\n- No.", "Why not?", ">> It is raining."]))
    assert list(lines.new_speaker) == [False, True, False, True]


@pytest.mark.parametrize("style", ["[{}]: ", "{}: ", "<v {}>", "({}) "])
@pytest.mark.parametrize("label", ["SPEAKER_0{}", "Speaker {}", "spk_{}", "S{}"])
def test_a_diarisers_labels_are_kept_but_are_no_names(label, style, play, read):
    labels = [label.format(number % 3) for number in range(10)]
    lines = read(play.subrip([style.format(x) + text for x, text in zip(labels, play.texts, strict=True)]))
    assert (list(lines.speaker), list(lines.text), lines.names) == (labels, play.texts, [])


def test_an_alias_names_a_diarisers_label(play, read):
    lines = read(play.subrip(["SPEAKER_00: Hello.", "SPEAKER_01: Bye."]), aliases={"speaker_00": "Ann"})
    assert (list(lines.speaker), list(lines.is_named)) == (["Ann", "SPEAKER_01"], [True, False])


def test_labels_from_arrays_are_no_names():
    assert Dialogue.from_arrays([1, 2, 3], 4, ["Speaker B", "Ann", ""]).names == ["Ann"]
    assert not any(map(is_voice_label, ["Speaker", "Speakers", "Mr. Speaker", "Agent 47", "Sam"]))


def test_two_transcripts_are_read_in_order(play, tmp_path):
    (tmp_path / "e.srt").write_text(play.subtitles, encoding="utf-8")
    first, second = play.transcript.split("Dr. Marsh: Sit")
    (tmp_path / "1.txt").write_text(first, encoding="utf-8")
    (tmp_path / "2.txt").write_text(f"Dr. Marsh: Sit{second}".replace(": ", " - "), encoding="utf-8")
    lines = read_dialogue(tmp_path / "e.srt", [tmp_path / "1.txt", tmp_path / "2.txt"])
    assert (list(lines.speaker), list(lines.scene)) == (play.speakers, play.scenes)


@pytest.mark.parametrize(
    "wrong",
    [
        {"subtitles": None},
        {"subtitles": b"e.srt"},
        {"transcript": 3},
        {"transcript": ["e.txt", None]},
        {"encoding": 8},
        {"aliases": ["Ann"]},
        {"aliases": {"Ann": None}},
        {"rate": "25"},
        {"rate": 0},
    ],
)
def test_an_argument_of_the_wrong_type_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        read_dialogue(**{"subtitles": "e.srt"} | wrong)


@pytest.mark.parametrize(
    "text",
    [
        "Ann Lee\n\nBo Lee, Jr.\n",
        "# the leads\n- Ann  Lee\n- Bo Lee, Jr.",
        'Name\nAnn Lee\n"Bo Lee, Jr."\n',
        "Actor;Character\nA Player;Ann Lee\nAnother;Bo Lee, Jr.\n",
        'alias,name\nAnnie,Ann Lee\nJunior,"Bo Lee, Jr."\nRadio,\n',
    ],
)
def test_lists_of_characters(text, tmp_path):
    (tmp_path / "cast").write_text(text)
    characters = read_characters(tmp_path / "cast")
    assert set(characters.values()) - {""} == {"Ann Lee", "Bo Lee, Jr."}
    assert characters["ann lee"] == characters.get("annie", "Ann Lee") == "Ann Lee"


def test_a_list_of_no_characters_is_refused(tmp_path):
    (tmp_path / "cast").write_text("name\n")
    with pytest.raises(DialogueError, match="no characters"):
        read_characters(tmp_path / "cast")
