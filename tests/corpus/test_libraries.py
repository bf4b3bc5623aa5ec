"""Folders as Plex, Jellyfin, a NAS and release groups leave them."""

import os
import shutil
from pathlib import Path

import av
import numpy as np
import pytest

from facemil.corpus.file_names import parse_name
from facemil.corpus.inputs import find_episodes
from facemil.errors import InputError


@pytest.fixture(autouse=True)
def in_a_library(tmp_path, monkeypatch):
    (tmp_path / "library").mkdir()
    monkeypatch.chdir(tmp_path / "library")


def make(*names):
    """Files that all differ in their bytes."""
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(name, encoding="utf-8")


def make_video(name, frames=10):
    make(name)
    with av.open(name, "w") as container:
        container.metadata["title"] = name
        stream = container.add_stream("mpeg4", rate=5, width=32, height=32)
        for _ in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
        container.mux(stream.encode())


def found(*inputs, **options):
    """Each video's sidecars, and the notes as one text."""
    episodes, notes = find_episodes(inputs or ["."], **options)
    files = {os.path.relpath(each.video): each.subtitles + each.transcripts for each in episodes}
    return {video: [*map(os.path.relpath, paths)] for video, paths in files.items()}, "\n".join(notes)


@pytest.mark.parametrize(
    ("stem", "title", "season", "episodes"),
    [
        ("The Goat's Tale (2020) - s01e02 - The Key [1080p]", "goats tale", 1, (2,)),
        ("Goat.S01E01-E03.720p", "goat", 1, (1, 2, 3)),
        ("Goat S01E01E02", "goat", 1, (1, 2)),
        ("Goat S01E01-02", "goat", 1, (1, 2)),
        ("Goat.S01E01.S01E02", "goat", 1, (1, 2)),
        ("Goat 1x01-1x02", "goat", 1, (1, 2)),
        ("Goat 1x01x02", "goat", 1, (1, 2)),
        ("Goat S01E01-720p", "goat", 1, (1,)),
        ("Goat S01E01 - 2 Ladders", "goat", 1, (1,)),
        ("Goat_Season_2_Episode_11", "goat", 2, (11,)),
        ("[Group] Goat 2 - 07v2 [ABCD1234]", "goat 2", None, (7,)),
        ("[Group] Goat S2 - 07 (1080p)", "goat", 2, (7,)),
        ("Goat - 2020-03-14 - Guest", "goat", 2020, (314,)),
        ("Goat.2020.1920x1080.DD5.1x264", "", None, ()),
    ],
)
def test_what_a_name_says(stem, title, season, episodes):
    name = parse_name(stem)
    assert (name.title, name.season, name.episodes) == (title, season, episodes)


@pytest.mark.parametrize(
    ("video", "sidecar"),
    [
        ("a.mkv", "a.ja[cc].srt"),
        ("a.mkv", "a.Swedish.srt"),
        ("a.mkv", "a_track3_[eng].srt"),
        ("a.mkv", "a (English) [SDH].srt"),
        ("a.mkv", "a.zh-Hans.default.ass"),
        ("a.mkv", "a.Brazilian Portuguese.srt"),
        ("a.mkv", "a.eng.2.srt"),
        ("a.mkv", "a_3_eng.srt"),
        ("a.mkv", "a-en.srt"),
        ("a.mkv", "a.chs&eng.ass"),
        ("a.mkv", "a - Final Shooting Script.txt"),
        ("a [x].mkv", "a [x].Polish.srt"),
        ("[Group] Goat - 01 [1080p].mkv", "Goat - 01.srt"),
        ("[Group] Goat - 01 [1080p].mkv", "[Other] Goat - 1 (720p).en.ass"),
        ("Goat.S01E04.mkv", "transcripts/0104.html"),
        ("Goat/Goat.S01E04.mkv", "wiki/1x04.html"),
        ("Goat/Goat.S01E04.mkv", "English subs/1x04.srt"),
        ("rips/s1/e04.mkv", "annotations/s1/e04.srt"),
        ("goat.204.hdtv.mkv", "Goat 2x04.srt"),
        ("Goat/Season 02/Goat - S02E04.mkv", "Goat/Season 02/Episode 4.txt"),
        ("Goat/Season 02/04 - The Key.mkv", "transcripts/Goat 2x04.txt"),
        ("Goat - S01E04 - The Key.mkv", "The Key.html"),
        ("Goat - 2020-03-14 - Guest.mkv", "Goat.14.03.2020.srt"),
        ("The.Big.Goat.Show.US.S01E01.mkv", "Big Goat Show (US) 1x01.srt"),
        ("The.Big.Goat.Show.S01E01.mkv", "tbgs transcript 1x01.txt"),
        ("Goat.S01E01.720p/f00d.mkv", "Goat 1x01.srt"),
        ("Goat/grp-gt.s01e01.mkv", "Goat/Goat 1x01.srt"),
        ("Goat.S01/Goat.S01E02.mkv", "Goat.S01/Subs/Goat.S01E02.720p/3_English.srt"),
        ("Goat (2020)/Goat.2020.1080p.mp4", "Goat (2020)/Subs/2_English.srt"),
        ("Goat (2020)/Goat.2020.1080p.mp4", "Goat (2020)/script.html"),
        ("Goat (2020)/Goat (2020).mp4", "Goat (2020)/Goat (2020).Fan edit.en.srt"),
        ("Goat 13 (1995) {imdb-tt1}.mkv", "scripts/Goat 13 screenplay.txt"),
        ("Am\u00e9lie.&.Bo.2001.BluRay.mkv", "Amelie and Bo (2001).en.srt"),
    ],
)
def test_a_sidecar_finds_its_video(video, sidecar):
    make(video, sidecar, "Sheep.S01E03.mkv", "Sheep.S02E05.mkv")
    assert found() == ({video: [sidecar], "Sheep.S01E03.mkv": [], "Sheep.S02E05.mkv": []}, "")


@pytest.mark.parametrize(
    ("videos", "sidecar"),
    [
        (["Goat.S01E02.mkv"], "Sheep 1x02.srt"),
        (["Goat.S01E02.mkv"], "Goat Tales 1x02.srt"),
        (["Goat Tales S01E02.mkv", "Goat S01E01.mkv"], "Goat 1x02.srt"),
        (["Goat (1963)/Season 1/Goat S01E02.mkv"], "subs/Goat (2005) 1x02.srt"),
        (["Goat (UK)/Goat S01E02.mkv"], "subs/Goat.US.S01E02.srt"),
        (["Goat/S01E02.mkv", "Sheep/S01E01.mkv"], "Sheep/Subs/1x02.srt"),
        (["Goat/S01E02.mkv", "Sheep/S01E01.mkv"], "subs/Sheep/1x02.srt"),
        (["Goat/Season 1/S01E02.mkv", "Hen/Season 1/S01E01.mkv"], "subs/Sheep 1x02.srt"),
        (["Goat.S01E02.mkv", "Sheep.S01E02.mkv"], "1x02.srt"),
        (["Goat/Season 1/Goat S01E02.mkv"], "Sheep/Season 1/1x02.srt"),
        (["Season 1/e01.mkv"], "subs/Season 2/e01.srt"),
        (["Goat.S01E01.mkv", "Goat.S01E02.mkv"], "Subs/2_English.srt"),
        (["Goat (2020)/Goat.mkv"], "Sheep (2019)/Subs/English.srt"),
        (["Goat (2020).mkv"], "Goat (1984).srt"),
        (["Goat.mkv"], "Goat.II.srt"),
        (["Goat.mkv"], "Goat.2.en.srt"),
        (["Goat.mkv"], "readme.txt"),
        (["01 - Intro.mkv"], "01 - Budget.txt"),
        (["Goat S01E01-E02.mkv"], "Goat S01E02.srt"),
        (["Goat (2020) cd1.avi", "Goat (2020) cd2.avi"], "Goat (2020).srt"),
    ],
)
def test_a_sidecar_of_something_else_is_listed_and_not_paired(videos, sidecar):
    make(*videos, sidecar)
    files, notes = found()
    assert files == {video: [] for video in videos}
    assert notes.startswith("paired with no video") and sidecar in notes


def test_each_show_gets_only_its_own():
    make("Goat.S01E01.mkv", "Sheep.S01E01.mkv", "Goat 1x01.srt", "Sheep 1x01.srt")
    make("texts/Goat/1x01.txt", "texts/Hen/1x01.txt")
    assert found()[0] == {
        "Goat.S01E01.mkv": ["Goat 1x01.srt", "texts/Goat/1x01.txt"],
        "Sheep.S01E01.mkv": ["Sheep 1x01.srt"],
    }


def test_a_video_that_names_no_show_takes_neither_of_two():
    make("S01E01.mkv", "Goat 1x01.srt", "Sheep 1x01.srt", "1x01.txt")
    assert found()[0] == {"S01E01.mkv": ["1x01.txt"]}


def test_a_double_episode_gets_both_transcripts_in_order():
    make("Goat - S01E09-E10.mkv", "1x10 The Key.html", "1x9 The Ladder.html", "1x11.html")
    (episode,), _ = find_episodes(["."])
    assert [path.name for path in episode.transcript_choices[0]] == [
        "1x9 The Ladder.html",
        "1x10 The Key.html",
    ]


def test_parts_share_a_transcript_but_not_subtitles():
    make("Goat (2020) - pt1.avi", "Goat (2020) - pt2.avi", "Goat.cd1.srt", "Goat.cd2.srt", "script.txt")
    assert list(found()[0].values()) == [["Goat.cd1.srt", "script.txt"], ["Goat.cd2.srt", "script.txt"]]


def test_a_language_is_known_by_its_name_or_any_code():
    make("Goat.mkv", "Subs/2_Estonian.srt", "Subs/3_English.srt", "Subs/4_spa.srt", "Subs/5_German.srt")
    firsts = [found("Goat.mkv", language=code)[0]["Goat.mkv"][0] for code in (None, "es", "deu")]
    assert firsts == ["Subs/3_English.srt", "Subs/4_spa.srt", "Subs/5_German.srt"]


@pytest.mark.parametrize(
    "other",
    [
        "Season 1/Goat.S01E01.720p.sample.mkv",
        "Season 1/sample-goat.s01e01.mkv",
        "Season 1/Goat.S01E01.720p - Sample.mkv",
        "Season 1/Goat.S01E01-The Ladder-deleted.mkv",
        "Season 1/Sample/goat.s01e01.mkv",
        "Goat-trailer.mp4",
        "Making Of-behindthescenes.mp4",
        "Behind The Scenes/Disc 1/Goat S01E01.mkv",
        "Interviews/Ann.mkv",
        "#recycle/Goat.S01E01.mkv",
        "$RECYCLE.BIN/S-1/$R1.mkv",
        ".Trash-1000/files/Goat.S01E01.mkv",
        "Season 1/@eaDir/Goat.S01E01.720p.mkv/SYNOPHOTO_FILM_M.mp4",
        "Season 1/Plex Versions/Optimized for TV/S01E01.mp4",
    ],
)
@pytest.mark.parametrize("typed", [".", "**/*.*"])
def test_what_is_no_episode_is_skipped_and_listed_unless_it_is_named(other, typed):
    episode = "Season 1/Goat.S01E01.720p.mkv"
    make(episode, "Season 1/1x01.html", other)
    files, notes = found(typed)
    assert files == {episode: ["Season 1/1x01.html"]}
    if typed == "." or not other.startswith("."):  # a pattern does not match hidden names
        assert notes.startswith("skipped") and other.removeprefix("Season 1/").split("/")[0] in notes
    assert set(found(typed, other)[0]) == {episode, other}


@pytest.mark.parametrize(
    "videos",
    [
        ["Trailer Park Goats S01E01.mkv", "Goat - S01E02 - Sample.mkv", "Goat.S01E03.The.Trailer.mkv"],
        ["Extras/Season 1/Extras S01E01.mkv", "Goat S01E01.mkv"],
        ["Goat (2020)/Goat (2020).mkv", "Shorts/Hen (2001).mkv"],
        ["trailers/a-trailer.mp4", "trailers/b-trailer.mp4"],
        ["intro.mp4", "ann-interview.mp4", "clips/1.mp4", "holiday (1).mp4", "holiday (2).mp4"],
        ["Goat/Specials/Goat S00E01.mkv", "Goat/Season 1/Goat S01E01.mkv"],
        ["day 1/cam 01.mp4", "day 2/cam 01.mp4", "S01E01 left.mp4", "S01E01 right.mp4"],
        ["Goat (UK)/Goat S01E01.mkv", "Goat (US)/Goat S01E01.mkv", "Hen 2020 cd1.avi", "Hen 2020 cd2.avi"],
    ],
)
def test_episodes_that_only_look_like_extras_or_copies_are_kept(videos):
    for video in videos:
        make_video(video)
    assert found() == ({video: [] for video in videos}, "")


def test_an_everyday_word_marks_an_extra_of_the_video_that_it_is_named_after():
    make("goat.mkv", "goat-interview.mkv", "ann-interview.mkv")
    assert set(found()[0]) == {"goat.mkv", "ann-interview.mkv"}


def test_the_ignore_files_of_media_servers_are_followed():
    make("a.mkv", "old/b.mkv", "raw/c.mkv", "new/d [x].mkv", "new/e.mkv")
    Path("old/.ignore").touch()
    Path(".plexignore").write_text("# not wanted\nraw/*\n*[x].mkv\n")
    files, notes = found()
    assert set(files) == {"a.mkv", "new/e.mkv"}
    assert all(name in notes for name in ("old", "raw/c.mkv", "new/d [x].mkv"))


def test_identical_files_are_one_episode_with_the_sidecars_of_all():
    make("e.mp4", "e.srt", "backup/other.txt")
    shutil.copy("e.mp4", "e (1).mp4")
    os.link("e.mp4", "backup/other.mkv")
    files, notes = found()
    assert files == {"e.mp4": ["e.srt", "backup/other.txt"]}
    assert "e (1).mp4 (kept e.mp4)" in notes and "backup/other.mkv (kept e.mp4)" in notes
    assert list(found("e.mp4", "e (1).mp4")[0]) == ["e.mp4", "e (1).mp4"]


@pytest.mark.parametrize(
    ("kept", "version"),
    [
        ("Goat (2020)/Goat (2020) - 720p.mp4", "Goat (2020)/Goat (2020) - 2160p.mp4"),
        ("a/Goat - S01E01 - The Ladder.mkv", "b/Goat.S01E01.720p.HDTV.x264-GROUP.mkv"),
        ("e.mkv", "e.mp4"),
    ],
)
def test_versions_are_one_episode_if_their_lengths_agree(kept, version):
    make_video(kept)
    make_video(version)
    files, notes = found()
    assert list(files) == [kept] and Path(version).name in notes
    make_video(version, frames=20)
    assert set(found()[0]) == {kept, version}


def test_formats_that_cannot_be_read_are_named_with_how_to_convert_them():
    make("e.mp4", "e.rtf", "e.pac", "e.xml", "e.nfo")
    files, notes = found("e.mp4", "e.nfo")
    assert files == {"e.mp4": []}
    assert ".docx or .txt, or a table as .csv): e.rtf" in notes and "e.pac, e.xml" in notes
    Path("e.xml").write_text('<?xml version="1.0"?><tt xmlns="http://www.w3.org/ns/ttml"/>', "utf-16")
    assert found()[0] == {"e.mp4": ["e.xml"]}


def test_an_error_says_why_no_video_was_found():
    make("#recycle/e.mp4")
    with pytest.raises(InputError, match=r"found no video.*bin.*#recycle"):
        found()
    assert list(found("#recycle")[0]) == ["#recycle/e.mp4"]


def test_added_episodes_avoid_the_known_ones():
    make("s1/e01.mp4", "s2/e01.mp4", "s2/e02.mp4")
    shutil.copy("s1/e01.mp4", "s2/again.mp4")
    known = {Path("s1/e01.mp4").absolute(): "e01", Path("gone/e02.mp4").absolute(): "E02"}
    assert [each.id for each in find_episodes(["."], known_ids=known)[0]] == ["e01", "s2/e01", "s2/e02"]
    assert find_episodes([], known_ids=known) == ([], [])
