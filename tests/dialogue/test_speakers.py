import pytest

TURNS = [0, 1, 0, 2, 1, 2, 0, 1, 2, 0]


def labelled(play, style, labels):
    return [style.format(label) + text for label, text in zip(labels, play.texts, strict=True)]


@pytest.mark.parametrize("case", [str, str.upper])
@pytest.mark.parametrize("style", ["{}: ", "[{}] ", "({}) ", "<v {}>", "transcript"])
@pytest.mark.parametrize(
    "names",
    [
        ("He Wei", "Oh Mi-Ran", "Young-Hee"),
        ("Song Yi", "You Lin", "Do Min-Joon"),
        ("James", "Emily", "Sterling"),
        ("Kelly", "Charles", "Alfred"),
        ("Agent 47", "Number 2", "Player 456"),
        ("Dr. Burns", "Mrs. Day", "Captain Story"),
        ("Will", "Hope", "Miles"),
        ("Kate Bell", "Iron Man", "Seven of Nine"),
    ],
    ids=lambda names: names[0],
)
def test_names_that_look_like_other_things(names, style, case, play, read):
    expected = [names[turn] for turn in TURNS]
    if style == "transcript":
        lines = read(play.subtitles, "\n".join(labelled(play, "{}: ", map(case, expected))))
    else:
        lines = read(play.subrip(labelled(play, style, map(case, expected))))
    assert (list(lines.speaker), list(lines.text)) == (expected, play.texts)


@pytest.mark.parametrize("case", [str, str.upper, str.capitalize])
@pytest.mark.parametrize(
    "sounds",
    [
        "sternly|hesitates|stammering|tearfully|exasperated|grumbles|irritable",
        "door creaks|church bell|upbeat jazz music|tires skid|dog barking|sotto voce|over radio",
        "risas|suspira|música triste|en voz baja|rires|il soupire|bruits de pas|en anglais",
        "lacht|Türklingel|spannende Musik|ridacchia|risos|lentamente|zucht|auf Englisch",
        "смех|вздыхает|звонок в дверь|ドアが開く音|ため息|笑い声|电话铃声|叹气|한숨|문 열리는 소리",
    ],
    ids=range(5),
)
def test_sounds_and_manners_name_nobody_even_if_they_come_back(sounds, case, play, read):
    for sound in sounds.split("|"):
        labels = [case(sound) if number in (1, 4) else "ANN" if number % 2 else "BO" for number in range(10)]
        lines = read(play.subrip(labelled(play, "({}) ", labels)))
        assert (lines.names, list(lines.text)) == (["Ann", "Bo"], play.texts), sound


def test_a_file_with_names_before_colons_keeps_its_brackets_for_sounds(play, read):
    cues = labelled(play, "{}: ", play.speakers) + ["(Nevet) Hello."] * 2
    assert read(play.subrip(cues)).names == sorted(set(play.speakers))


def test_a_sound_is_a_name_if_people_are_called_by_it(play, read):
    lines = read(play.subrip(["[Ann] Come in, Bell.", "[Bell] Thank you."]))
    assert list(lines.speaker) == ["Ann", "Bell"]


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("[Ann sighs] ", "Ann"),
        ("[Ann, whispering] ", "Ann"),
        ("[Ann in French] ", "Ann"),
        ("[ANN GRUMBLES] ", "Ann"),
        ("(ANN, STERNLY) ", "Ann"),
        ("[Ann murmure] ", "Ann"),
        ("[Ann to Bo] ", "Ann"),
        ("[Ann (crying)] ", "Ann"),
        ("Ann, whispering: ", "Ann"),
        ("[Ingrid laughs] ", "Ingrid"),
        ("[Ingrid, nervous] ", "Ingrid"),
        ("[Dr. Marsh softly] ", "Dr. Marsh"),
        ("INGRID WHISPERS: ", "Ingrid"),
        ("[sighs] [Ann] ", "Ann"),
        ("[Ann, Bo] ", ""),
        ("[Ann and Bo laugh] ", ""),
        ("[Ann's phone rings] ", ""),
        ("[Cellphone rings] ", ""),
        ("[Jazzy music] ", ""),
        ("[TV playing] ", ""),
        ("[Door opens] ", ""),
    ],
)
def test_a_name_with_its_manner(label, name, play, read):
    lines = read(play.subrip(["[Ann] Hello.", label + "Well now.", "[Bo] Bye."]))
    assert list(lines.speaker) == ["Ann", name, "Bo"]


@pytest.mark.parametrize("style", ["<v {}>", "{}: ", "transcript"])
def test_a_surname_before_a_comma(style, play, read):
    labels = [("Lee, Ann", "Bo Pike", "van Dam, Zoë (Guest)")[turn] for turn in TURNS]
    if style == "transcript":
        lines = read(play.subtitles, "\n".join(labelled(play, "{}: ", labels)))
    else:
        lines = read(play.subrip(labelled(play, style, labels)))
    assert list(lines.speaker) == [("Ann Lee", "Bo Pike", "Zoë van Dam")[turn] for turn in TURNS]


def test_japanese_names_with_their_readings_and_groups(play, read):
    cues = ["（森(もり)）船は いつ出るの", "（波の音）\n夜明けに出る", "（子供たち）行こう", "（森）まだ早い"]
    assert list(read(play.subrip(cues)).speaker) == ["森", "", "", "森"]


@pytest.mark.parametrize("label", ["Person", "PERSON 2", "Speaker", "Female voice"])
def test_a_placeholder_in_a_transcript_is_nobody(label, play, read):
    lines = read(play.subtitles, play.transcript.replace("Bo:", f"{label}:"))
    assert list(lines.speaker) == [name.replace("Bo", "") for name in play.speakers]


def test_an_alias_can_name_an_extra(play, read):
    lines = read(play.subrip(["ANN: Hello.", "COP 1: Stop.", "COP 2: Go."]), aliases={"cop 1": "Bo"})
    assert list(lines.speaker) == ["Ann", "Bo", ""]


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize("label", ["Reset to", "PAN TO", "Meanwhile", "SFX", "Close on", "Back at the quay"])
def test_a_direction_before_a_colon_is_no_character(label, gap, play, read):
    lines = labelled(play, "{}: ", play.speakers)
    for place in (8, 3):
        lines.insert(place, f"{label}: Ann says, '{play.texts[place]}'")
        del lines[place + 1]
    assert read(play.subtitles, gap.join(lines)).names == ["Ann", "Bo", "Dr. Marsh"]


@pytest.mark.parametrize("opening", ["Listen", "One rule", "Okay, look", "Guess what?"])
def test_words_that_people_often_say_before_a_colon_stay_in_their_line(opening, play, read):
    cues = [f"{opening}: {text}" for text in play.texts]
    assert list(read(play.subrip([*cues, *labelled(play, "{}: ", play.speakers)])).text[:10]) == cues
