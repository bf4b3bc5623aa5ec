import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facemil._text import read_text
from facemil.errors import DialogueError, InputError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

FRAGMENTS = [
    *"\n\n\n\t ,;:.-()[]{}<>\"'&/|#\\0İß（】♪",
    *["Ann", "ANN: ", "Bo", " and ", "(V.O.)", "hello there ", "[Scene: ", "INT. ", " " * 20, "'s voice"],
    *["00:00:01,000 --> 00:00:02,000\n", "99:99:99,999", " --> ", "WEBVTT\n\n", "NOTE", "<v ", "<v Ann>"],
    *["{1}{1}", "{9}{99}", "9" * 30, "[V4+ Styles]\n", "\nDialogue: 0,0:00:01.00,0:00:02.00,,Ann,0,0,0,,"],
    *["<SAMI>", "<p>", "<pre>", "<![", "<!--", "&#x110000;", "speaker,text\n", "http://www.w3.org/ns/ttml"],
]
junk = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=25).map("".join)


def spliced(text):
    places = st.tuples(st.integers(0, len(text)), st.integers(0, len(text)))
    return st.builds(lambda place, piece: text[: place[0]] + piece + text[place[1] :], places, junk)


@seeded
@given(data=st.data(), suffix=st.sampled_from([".txt", ".csv"]))
def test_any_text_gives_dialogue_or_a_dialogue_error(data, suffix, play, read):
    subtitles = data.draw(st.just(play.subtitles) | spliced(play.subtitles) | junk | st.binary(max_size=40))
    transcript = data.draw(st.none() | spliced(play.transcript) | junk | st.binary(max_size=40))
    with contextlib.suppress(DialogueError):
        lines = read(subtitles, transcript, names=("e.srt", "e" + suffix))
        assert len(lines) and all(lines.text) and 0 <= lines.matched <= 1


ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
saving = st.tuples(st.sampled_from(ENCODINGS), st.sampled_from(["\n", "\r\n", "\r", " \n"]))


@settings(seeded, max_examples=60)
@given(saved=st.tuples(saving, saving), case=st.sampled_from([str.upper, str.lower, str.title]))
def test_saving_another_way_changes_nothing(saved, case, play, read):
    transcript = play.transcript
    for name in play.speakers:
        transcript = transcript.replace(f"{name}:", f"{case(name)}:")
    texts = zip((play.subtitles, transcript), saved, strict=True)
    lines = read(*(text.replace("\n", ending).encode(encoding) for text, (encoding, ending) in texts))
    assert (list(lines.speaker), list(lines.scene), list(lines.text)) == (
        play.speakers,
        play.scenes,
        play.texts,
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "Zoë: Hi\n",
        "person,name\n3,José\n",
        "It’s £5 – “cheap”…\n",
        "Núñez\n",
        "alias,name\rZ,Inês\r",
        "plain\n" * 50_000 + "née",
    ],
    ids=range(6),
)
def test_short_and_nearly_plain_files_decode(text, encoding, tmp_path):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a") == text.replace("\r", "\n")


def test_an_encoding_can_be_given(tmp_path):
    (tmp_path / "a").write_bytes("Ян".encode("koi8-r"))
    assert read_text(tmp_path / "a", "koi8-r") == "Ян"
    for encoding, reason in [("utf-8", "not utf-8"), ("klingon", "unknown encoding")]:
        with pytest.raises(InputError, match=reason):
            read_text(tmp_path / "a", encoding)


def test_missing_and_oversized_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        read_text(tmp_path / "a")
    with (tmp_path / "a").open("wb") as file:
        file.truncate(1 << 30)
    with pytest.raises(InputError, match="limit"):
        read_text(tmp_path / "a")


@pytest.mark.parametrize(
    ("encodings", "speakers", "texts"),
    [
        ("cp1251 koi8-r cp866", "Анна Борис", "Привет, как дела у тебя сегодня?|Хорошо, спасибо за вопрос."),
        ("gbk", "小明 小红", "你好，今天天气怎么样？|很好，我们去公园吧。"),
        ("big5", "小明 小紅", "你好，今天天氣怎麼樣？|很好，我們去公園吧。"),
        ("cp932 euc-jp", "太郎 花子", "こんにちは、元気ですか？|はい、とても元気です。"),
        ("cp949", "철수 영희", "안녕하세요, 오늘 어때요?|좋아요, 공원에 갑시다."),
        ("cp1250 iso8859-2", "Łukasz Małgorzata", "Cześć, jak się dzisiaj masz?|Będę pracować cały dzień."),
        ("cp1252", "Zoë Begoña", "It’s a naïve little café.|That costs £5, señor."),
    ],
    ids=range(7),
)
def test_dialogue_in_a_code_page_is_read_and_the_guess_is_named(
    encodings, speakers, texts, play, read, caplog
):
    caplog.set_level("INFO", "facemil")
    speakers, texts = speakers.split(), texts.split("|")
    transcript = "".join(f"{speaker}: {text}\n" for speaker, text in zip(speakers, texts, strict=True))
    for encoding in ["utf-8", *encodings.split()]:
        lines = read(play.subrip(texts).encode(encoding), transcript.encode(encoding))
        assert (lines.speaker.tolist(), lines.text.tolist()) == (speakers, texts)
        assert ("save it as UTF-8" in caplog.text) == (encoding != "utf-8")
