"""Names in the text of subtitles."""

import pytest

from facemil import Dialogue
from facemil.naming.mentions import Kind, find_mentions

ENGLISH = [
    "I know that you have it, and this is what we want.",
    "Well, it was just for you, but they know.",
] * 3


def mentions_in(lines, characters=(), filler=ENGLISH):
    lines = [*lines, *filler]
    times = list(range(len(lines)))
    characters = characters if isinstance(characters, dict) else {name: name for name in characters}
    return find_mentions([Dialogue.from_arrays(times, times, "", text=lines)], characters)


def said(lines, characters=(), filler=ENGLISH):
    found = mentions_in(lines, characters, filler)
    return [(found.names[name], Kind(kind)) for name, kind in zip(found.name, found.kind, strict=True)]


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("Ann, wait.", Kind.OPENING),
        ("Look, Ann, it is late.", Kind.OPENING),
        ("Wait, Ann.", Kind.CLOSING),
        ("Hi Ann!", Kind.CLOSING),
        ("Ann! Ann!", Kind.CALL),
        ("I’m Ann.", Kind.ONESELF),  # noqa: RUF001
        ("My name is Ann and I live here.", Kind.ONESELF),
        ("Her name is Ann.", Kind.INTRODUCTION),
        ("This is Ann.", Kind.INTRODUCTION),
        ("You know my sister, Ann.", Kind.INTRODUCTION),
        ("Ann left.", Kind.THIRD_PERSON),
        ("I'm Ann's brother.", Kind.THIRD_PERSON),
        ('He said, "Go home, Ann."', Kind.THIRD_PERSON),
    ],
)
def test_how_a_name_is_said(line, kind):
    assert said([line]) == [("Ann", kind)]


def test_words_that_are_said_like_names_are_none():
    lines = ["Hi, Dad.", "Yes, sir.", "Oh, God!", "Thanks, honey.", "Listen, it is late.", "Well, Doctor?"]
    assert said(lines) == []


def test_an_alias_makes_a_word_a_name_or_a_name_nobody():
    assert said(["Hi, Dad.", "Sit, Rex."], {"Dad": "Bo Lee", "Rex": ""}) == [("Bo Lee", Kind.CLOSING)]


def test_an_unknown_name_is_learnt_from_a_capital_inside_a_sentence():
    assert said(["Zorvan, wait."]) == []
    assert said(["Zorvan, wait.", "I saw Zorvan."]) == [
        ("Zorvan", Kind.OPENING),
        ("Zorvan", Kind.THIRD_PERSON),
    ]


def test_a_name_may_have_two_capitals():
    assert said(["Wait, McAvoy.", "Wait, O'Dowd."]) == [("McAvoy", Kind.CLOSING), ("O'Dowd", Kind.CLOSING)]


def test_a_name_may_also_be_a_common_word():
    assert said(["Will you come?", "I will.", "Thanks, Will."]) == [("Will", Kind.CLOSING)]


def test_the_fullest_form_is_shown_if_it_is_said_in_earnest():
    assert {name for name, _ in said(["Hi, Ann.", "I'm Dr. Ann Lee."])} == {"Ann Lee"}
    assert {name for name, _ in said(["Hi, Ann.", "I read of Ann Boleyn."])} == {"Ann"}


def test_a_title_keeps_people_with_one_surname_apart():
    found = mentions_in(["Hello, Mr. Lee.", "Hello, Mrs. Lee.", "Bye, Mister Lee."])
    assert (len(found.names), found.short_forms) == (2, [])


def test_any_word_of_a_listed_name_means_it_unless_it_is_shared():
    names = [
        name for name, _ in said(["Hi, Ann.", "Hi, Lee.", "Hi, Okafor."], ["Ann Lee", "Bo Lee", "Cy Okafor"])
    ]
    assert names == ["Ann Lee", "Cy Okafor"]


@pytest.mark.parametrize(
    ("short", "full"),
    [
        ("Mike", "Michael"),
        ("Gwen", "Gwendolyn"),
        ("Steefs", "Stefa"),
        ("Dr. Lee", "Ann Lee"),
        ("Lee", "Ann Lee"),
    ],
)
def test_short_forms(short, full):
    found = mentions_in([f"Hi, {short}.", f"I'm {full}."])
    assert [(found.names[one], found.names[other]) for one, other in found.short_forms] == [(short, full)]


def test_names_that_only_begin_alike_are_no_short_forms():
    assert mentions_in(["Hi, Mary.", "Hi, Martin.", "Hi, Dr. Marsh."]).short_forms == []


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_subtitles_without_letter_case(case):
    lines = [case(line) for line in ["Wait for me, Ann.", "Will you come?", "Go, team.", *ENGLISH]]
    assert said(lines, filler=[]) == [("Ann", Kind.CLOSING)]


def test_captions_in_capitals_may_hold_a_small_letter():
    lines = ["ANN, WAIT HERE.", "YES, MR. McCOY.", *map(str.upper, ENGLISH)]
    assert [kind for _, kind in said(lines, filler=[])] == [Kind.OPENING, Kind.CLOSING]


def test_slips_of_ocr():
    assert said(["Wait, DanieI. . .", "I' m AIice."]) == [("Daniel", Kind.OPENING), ("Alice", Kind.ONESELF)]


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        (["Komm her, Schatz.", "Guten Morgen, Jürgen.", "Was ist das, Mama?"], "Jurgen Roth"),
        (["¿Qué haces, Inés?", "Gracias, Señor.", "Ay, Dios."], "Inés"),
        (["Привет, Анна.", "Спасибо, Доктор."], "Анна"),
        (["你好，小明。", "谢谢，老师。"], "小明"),  # noqa: RUF001
    ],
)
def test_other_languages_give_only_listed_names(lines, name):
    assert said(lines, filler=[]) == []
    assert said(lines, [name], filler=[]) == [(name, Kind.CLOSING)]
