import io
import os

import pytest

from facemil.corpus.inputs import find_episodes
from facemil.errors import InputError


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()

    return make


def found(*inputs, **options):
    """Each episode's sidecars by its id, and the files that the notes list."""
    episodes, notes = find_episodes(inputs, **options)
    files = {each.id: [*map(os.path.relpath, each.subtitles + each.transcripts)] for each in episodes}
    return files, [file for note in notes for file in note.partition("): ")[2].split(", ")]


@pytest.mark.parametrize(
    ("video", "sidecar"),
    [
        ("e01.mp4", "e01.srt"),
        ("E01.MKV", "e01.SRT"),
        ("e01.mp4", "e01.mp4.vtt"),
        ("e01.mp4", "e01.en.srt"),
        ("e01.mp4", "e01.pt-BR.sdh.srt"),
        ("e01.mp4", "e01 - transcript.html"),
        ("e01.mp4", "subs/e01.ass"),
        ("e01.mp4", "Subs/e01/2_English.srt"),
        ("Show.S01E02.1080p.x264.mkv", "show - 1x02 - Title.srt"),
        ("Show 01x02 1920x1080.mkv", "texts/Season 1 Episode 2.txt"),
        ("caf\u00e9 [1].mp4", "cafe\u0301 [1].srt"),
    ],
)
def test_sidecars_pair(tree, video, sidecar):
    tree(video, sidecar, "other.S01E03.mp4")
    files, unpaired = found(".")
    assert files == {video.rpartition(".")[0]: [sidecar], "other.S01E03": []}
    assert not unpaired


def test_a_sidecar_never_goes_to_a_namesake(tree):
    tree(
        "s1/e01.mp4",
        "s1/e01.srt",
        "s1/e02.srt",
        "s2/e01.mp4",
        "s2/e02.mp4",
        "subs/e01.txt",
        "subs/s2/e01.txt",
    )
    files, unpaired = found(".")
    assert files == {"s1/e01": ["s1/e01.srt"], "s2/e01": ["subs/s2/e01.txt"], "e02": []}
    assert unpaired == ["s1/e02.srt", "subs/e01.txt"]


def test_a_sidecar_goes_to_the_nearest_video(tree):
    tree("e.mp4", "e.srt", "more/e.mp4")
    assert list(found(".")[0].values()) == [["e.srt"], []]


def test_a_video_that_was_not_asked_for_keeps_its_sidecar(tree):
    tree("a.S01E01.mp4", "b.S01E01.mp4", "b.S01E01.srt")
    assert found("a.S01E01.mp4") == ({"a.S01E01": []}, [])


def test_subtitles_are_tried_in_order_of_language(tree):
    tree("e.mp4", "e.de.srt", "e.en.forced.srt", "e.en.srt", "e.fr.srt")
    assert found("e.mp4")[0]["e"] == ["e.en.srt", "e.de.srt", "e.fr.srt", "e.en.forced.srt"]
    assert found("e.mp4", language="fr")[0]["e"][0] == "e.fr.srt"


def test_folders_patterns_and_a_shells_expansion_agree(tree):
    names = ["a/e2.mp4", "a/e10.mp4", "a/e2.srt", "a/e2.csv", "a/._e2.mp4"]
    tree(*names)
    os.symlink("..", "a/loop")  # noqa: PTH211
    for inputs in (["a"], ["a/*.mp4"], ["a/e*"], names[:4], ["a", "a/e2.mp4"]):
        files, _ = found(*inputs)
        assert list(files.items()) == [("e2", ["a/e2.srt", "a/e2.csv"]), ("e10", [])]


def test_ids_are_unique_on_any_file_system(tree):
    tree("x/a/e.mp4", "y/a/E.mp4", "b/e.mp4", "c/f.mp4", "c/f.mkv")
    assert set(found(".")[0]) == {"x/a/e", "y/a/E", "b/e", "f.mp4", "f.mkv"}
    tree(*("long/" + "\u00e9" * 125 + f"{number}.ts" for number in range(2)))
    assert [len(id.encode()) <= 230 for id in found("long")[0]] == [True, True]


@pytest.mark.parametrize(
    "content",
    [
        b"video,subtitles,transcript\nv/a b.mp4,one.srt,one.txt\nv/c.mp4,,\n",
        b"\xef\xbb\xbfSeason one;;\r\n;;\r\nTranscript;Video;Subtitles\r\n"
        b"one.txt; v\\a b.mp4 ;one.srt\r\n;v/c.mp4\r\n",
        "video\tsubtitles\ttranscript\tnote\nv/a b.mp4\tone.srt\tone.txt\tx\n\nv/c.mp4\n".encode("utf-16"),
    ],
)
def test_a_manifest_as_spreadsheets_save_it(tree, tmp_path, content):
    tree("lists/all.csv")
    (tmp_path / "lists/all.csv").write_bytes(content)
    assert found("lists/all.csv")[0] == {"a b": ["lists/one.srt", "lists/one.txt"], "c": []}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file\na.mp4", "no header row"),
        ("video,subtitle\na.mp4,a.srt", "name it 'subtitles'"),
        ("video,subtitles\n,a.srt", "line 2 names no video"),
        ("video\nOne, Two.mp4", "line 2 has more cells"),
        ("video,episode\na.mp4,../a", "cannot be a file's name"),
        ("video,episode\na.mp4,x\nb.mp4,X", "both be the episode"),
        ("video", "found no video"),
    ],
)
def test_a_bad_manifest_says_what_is_wrong(tmp_path, text, message):
    (tmp_path / "all.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        find_episodes([tmp_path / "all.csv"])


def test_wrong_inputs(tree):
    tree("a.mp4", "b.mp4", "words.srt")
    assert found("a.mp4", subtitles="words.srt")[0] == {"a": ["words.srt"]}
    for inputs, options, message in [
        (["c.mp4"], {}, "no such file"),
        (["a.mp4"], {"transcript": "none.txt"}, "none.txt: no such file"),
        (["."], {"subtitles": "words.srt"}, "one video, not 2"),
        ([""], {}, "a path is empty"),
        ([io.BytesIO()], {}, "extract_tracks"),
    ]:
        with pytest.raises(InputError, match=message):
            find_episodes(inputs, **options)


def test_a_no_break_space_in_an_episodes_id_is_a_space(tmp_path):
    (tmp_path / "all.csv").write_text("video,episode\na.mp4,Part\xa0One", encoding="utf-8")
    assert find_episodes([tmp_path / "all.csv"])[0][0].id == "Part One"
