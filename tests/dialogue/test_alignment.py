from dataclasses import replace

import numpy as np
import pytest

from facemil.dialogue import Dialogue, _warp, alignment, subtitles
from facemil.dialogue import text as text_module
from facemil.errors import DialogueError, InputError


def babble(seed, count):
    """Speakers and lines, whose words are about as unevenly common as those of real speech."""
    rng = np.random.default_rng(seed)
    texts = [
        " ".join(f"w{word}" for word in rng.zipf(1.15, rng.integers(3, 14)) % 5000) + "."
        for _ in range(count)
    ]
    return [("Ann", "Bo", "Cy", "Di")[step % 4] for step in np.cumsum(rng.integers(1, 4, count))], texts


def script(speakers, texts):
    return "\n".join(map("{}: {}".format, speakers, texts))


def test_a_clip_is_found_in_a_whole_transcript(play, read):
    speakers, texts = babble(0, 900)
    assert list(read(play.subrip(texts[500:506]), script(speakers, texts)).speaker) == speakers[500:506]


def test_a_part_of_a_transcript_names_that_part(play, read):
    speakers, texts = babble(0, 300)
    lines = read(play.subrip(texts), script(speakers[100:130], texts[100:130]))
    assert list(lines.speaker) == [""] * 100 + speakers[100:130] + [""] * 170
    assert "% of the subtitles' words" in lines.note


def test_lines_cut_and_added(play, read):
    speakers, texts = babble(1, 600)
    heard = [n for n in range(600) if n % 9 and not 200 <= n < 350]
    written = [n for n in range(600) if n % 13 and not 400 <= n < 450]
    lines = read(
        play.subrip([texts[n] for n in heard]), script(*([x[n] for n in written] for x in (speakers, texts)))
    )
    given = dict(zip(heard, lines.speaker, strict=True))
    assert all(given[n] == speakers[n] for n in heard if n in written)
    assert np.mean([given[n] == "" for n in heard if n not in written]) > 0.9


def test_a_text_that_repeats_itself_stays_in_step(play, read):
    speakers, texts = babble(2, 41)
    speakers = speakers * 30
    speakers[41 * 15 : 41 * 16] = ["Ed"] * 41
    lines = read(play.subrip(texts * 30), script(speakers, texts * 30))
    assert list(lines.speaker) == speakers


def test_a_narrowed_band_still_aligns(play, read, monkeypatch):
    monkeypatch.setattr(alignment, "PARAMS", replace(alignment.PARAMS, max_cells=100_000))
    speakers, texts = babble(3, 500)
    lines = read(play.subrip(texts[:100] + texts[400:]), script(speakers, texts))
    assert list(lines.speaker) == speakers[:100] + speakers[400:]


@pytest.mark.parametrize("count", [6, 300])
def test_the_wrong_episode_is_refused_with_the_share_that_matched(count, play, read):
    with pytest.raises(DialogueError, match=r"only [12]?\d% of the subtitles' words matched"):
        read(play.subrip(babble(4, count)[1]), script(*babble(5, 300)))


def test_named_subtitles_outlive_a_wrong_transcript(play, read):
    lines = read(play.subrip(script(play.speakers, play.texts).split("\n")), script(*babble(5, 50)))
    assert list(lines.speaker) == play.speakers
    assert "does not match" in lines.note


def test_scanning_errors_and_other_spellings_match(play, read):
    heard = ["l' m going to be all right.", "ls it okay? Come on.", "Nothing doing."]
    lines = read(play.subrip(heard), "Ann: I’m gonna be alright.\nBo: Is it OK? C'mon.\nAnn: Nothin' doin'.")
    assert (list(lines.speaker), lines.matched) == (["Ann", "Bo", "Ann"], 1)


@pytest.mark.parametrize(
    ("names", "texts"),
    [
        (["小明", "小红"], ["今天的船几点开？", "天一亮就开。", "那我们现在就走吧。", "我还没有收拾行李。"]),
        (
            ["ハナ", "ケン"],
            ["ふねはいつでますか。", "よあけにでます。", "ではいきましょう。", "まだにもつがあります。"],
        ),
        (["มะลิ", "สมชาย"], ["เรือออกกี่โมง", "ออกตอนเช้ามืด", "งั้นเราไปกันเถอะ", "ยังไม่ได้เก็บของเลย"]),
        (["राम", "रीमा"], ["नाव कब जाएगी?", "सुबह जल्दी जाएगी।", "तो अब चलते हैं।", "सामान अभी बाकी है।"]),
    ],
)
def test_other_scripts(names, texts, play, read):
    heard = [text[:1] + text[2:] for text in texts]
    lines = read(play.subrip(heard), script(names * 2, texts).replace(": ", "："))
    assert list(lines.speaker) == names * 2


@pytest.mark.parametrize("seed", range(5))
def test_longest_chain_against_the_quadratic_recurrence(seed):
    values = np.random.default_rng(seed).integers(0, 30, 20 * seed)
    lengths = []
    for value in values:
        lengths.append(
            1 + max((n for n, other in zip(lengths, values, strict=False) if other < value), default=0)
        )
    chain = _warp.longest_chain(values)
    assert len(chain) == max(lengths, default=0)
    assert (np.diff(chain) > 0).all() and (np.diff(values[chain]) > 0).all()


def test_the_band_holds_the_path_of_the_whole_table(play, read, monkeypatch):
    speakers, texts = babble(6, 200)
    rng = np.random.default_rng(0)
    heard = [" ".join(word for word in text.split() if rng.random() > 0.3) or "w1" for text in texts[::2]]
    banded = read(play.subrip(heard), script(speakers, texts))
    monkeypatch.setattr(alignment, "PARAMS", replace(alignment.PARAMS, band_margin=10_000))
    whole = read(play.subrip(heard), script(speakers, texts))
    assert (list(banded.speaker), banded.matched) == (list(whole.speaker), whole.matched)


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (text_module, "MAX_LINES"),
        (subtitles, "MAX_CUES"),
        (subtitles, "MAX_CUE_CHARACTERS"),
        (alignment, "MAX_WORDS"),
    ],
)
def test_limits_are_stated(module, limit, play, read, monkeypatch):
    monkeypatch.setattr(module, limit, 9)
    with pytest.raises(DialogueError, match="limit of 9 "):
        read(play.subtitles, play.transcript)


def test_dialogue_from_arrays_is_sorted_and_checked():
    lines = Dialogue.from_arrays([5, 1], [6, 2], ["Bo", "Ann"], visible=[False, True])
    assert (lines.names, list(lines.speaker), list(lines.visible)) == (
        ["Ann", "Bo"],
        ["Ann", "Bo"],
        [True, False],
    )
    for start, end in [([1, 2, 3], [2, 3]), ([2, 3], [1, 4]), ([np.nan, 1], [2, 3])]:
        with pytest.raises(InputError):
            Dialogue.from_arrays(start, end, "Ann")


def test_dialogue_from_arrays_takes_missing_and_numbered_speakers():
    lines = Dialogue.from_arrays([1, 2, 3, 4], 5, ["Ann", None, np.nan, 0], text=[np.nan, "Hi", None, 7])
    assert (lines.names, list(lines.speaker)) == (["0", "Ann"], ["Ann", "", "", "0"])
    assert list(lines.text) == ["", "Hi", "", "7"]


def test_one_short_line_is_not_found_in_an_unrelated_transcript(play, read):
    with pytest.raises(DialogueError, match="does not match"):
        read(play.subrip(["Hello there."]), play.transcript)
