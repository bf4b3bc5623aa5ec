"""In the scripted episode, people 0, 1 and 2 have these tracks, and a lone face is at (100, 100)."""

import math

import numpy as np
import pytest

from facemil.corpus import load
from facemil.corpus.corrections.file import COLUMNS, CorrectionsFile
from facemil.errors import InputError
from facemil.result.anchors import anchors

TRACKS = [[0, 2, 4, 6, 9, 12], [1, 3, 7, 10], [5, 8, 11]]
HEADER = "action,episode,time,x,y,name,until\n"


@pytest.fixture
def series(series, no_workers):
    series.add("e1", "e2")
    series.run()
    series.method.calls()
    return series


def named(result, name):
    return [(row["episode"], row["track"]) for row in result.rows("tracks") if row["name"] == name]


def everywhere(*people, episodes=("e1", "e2")):
    return sorted((episode, track) for episode in episodes for person in people for track in TRACKS[person])


def test_a_name_spreads_and_outlives_new_episodes_ids_and_models(series):
    assert named(series.correct("name", 1, "=Ann"), "=Ann") == everywhere(1)
    assert series.method.analysed() == []
    series.add("later/e1")  # so the first e1 gets a longer id
    series.method.key = "another model"
    result = series.run()
    assert sorted(named(result, "=Ann")) == everywhere(1, episodes=("series/e1", "e2", "later/e1"))
    assert not result.notes


def test_renaming_does_not_split_a_person(series):
    (series.out / "corrections.csv").write_text("action;episode;time;name;why\nname;e2;29,5;Ann;I looked")
    result = series.correct()
    assert named(result, "Ann") == everywhere(1)
    result = series.correct("name", "Ann", "Zo\u00eb, Jr")
    assert named(result, "Zo\u00eb, Jr") == everywhere(1)
    assert not result.notes
    assert "I looked" in (series.out / "corrections.csv").read_text("utf-8")


def test_naming_a_track_moves_it_alone(series):
    series.correct("name", 0, "Ann")
    series.correct("name", "e1:3", "Bo")  # nobody had named this track's person
    result = series.correct("name", "e2:2", "Bo")
    assert named(result, "Bo") == sorted([*everywhere(1), ("e2", 2)])
    assert named(result, "Ann") == [each for each in everywhere(0) if each != ("e2", 2)]


def test_a_person_keeps_their_name_when_the_track_that_it_points_at_leaves(series):
    others = [each for each in everywhere(0) if each != ("e1", 0)]
    assert series.correct("name", 0, "Ann").corrections[0]["time"] == "1.5"
    for who, name in (("e1:0", "Cy"), ("Cy", "Cyd")):
        result = series.correct("name", who, name)
        assert (named(result, "Ann"), named(result, name)) == (others, [("e1", 0)])
    assert named(series.correct("name", "e1:0", "Ann"), "Ann") == everywhere(0)
    result = series.correct("ignore", "e1:0")
    assert named(result, "Ann") == others
    assert not result.notes


def test_the_later_of_two_contradicting_rows_holds(series):
    series.correct("merge", "e1:0", "e1:2")
    series.correct("merge", "e1:2", "e1:4")
    result = series.correct("split", "e1:0", "e1:4")
    assert result.cast.labels[0] != result.cast.labels[4]
    assert not result.notes


@pytest.mark.parametrize("joining", [("merge", 0, 1), ("name", 1, "Ann")])
def test_people_who_share_a_shot_join_whole(series, joining):
    series.correct("name", 0, "Ann")
    series.correct("name", 1, "Her reflection")
    result = series.correct(*joining)
    assert named(result, "Ann") == everywhere(0, 1)
    assert [row["tracks"] for row in result.rows("cast")] == [20, 6]
    assert len(series.correct("ignore", "Ann").ignored) == 20


def test_any_corrections_give_a_cast_in_which_the_last_holds(series):
    random, tracks = np.random.default_rng(0), load(series.out).tracks
    lines = [",".join(COLUMNS)]
    for _ in range(40):
        first, second = random.choice(13, 2, replace=False)
        action = random.choice(["name", "name track", "merge", "split"])
        name = random.choice(["Ann", "Bo", "Cy"]) if "name" in action else ""
        other = ("e1", *anchors(tracks)[second]) if action == "merge" or random.random() < 0.5 else ()
        lines.append(",".join(map(str, (action, "e1", *anchors(tracks)[first], name, "", *other))))
        (series.out / "corrections.csv").write_text("\n".join(lines))
        cast = series.correct().cast
        if name:
            assert cast.names[first] == name
        elif other:
            assert (cast.labels[first] == cast.labels[second]) == (action == "merge")


def test_merge_and_split(series):
    series.add("e3", shots=[[3]] * 4)
    series.run()
    series.correct("name", 1, "Ann")
    series.correct("name", 3, "Bo")
    result = series.correct("merge", 1, 3)
    assert named(result, "Ann") == everywhere(1) + [("e3", track) for track in range(4)]
    assert {row["person"] for row in result.rows("tracks") if row["name"]} == {1}
    labels = series.correct("split", "e1:2", "e2:2").cast.labels
    assert labels[2] != labels[13 + 2]
    result = series.correct("split", "e1:11")
    assert [track for track in range(26) if result.cast.labels[track] == 2] == [5, 8, 18, 21, 24]
    assert not result.notes


def test_ignored_faces_count_nowhere(series):
    series.correct("ignore", 2, "e1:0")
    result = load(series.out)
    assert result.ignored.tolist() == [0, 5, 8, 11, 18, 21, 24]
    assert {row["person"]: row["seconds"] for row in result.rows("cast")} == {0: 44, 1: 32}
    assert sum(row["face_seconds"] for row in result.rows("screen_time")) == 76
    (series.out / "corrections.csv").unlink()
    assert {row["person"]: row["seconds"] for row in series.correct().rows("cast")} == {0: 48, 1: 32, 2: 24}


def test_skipped_time_counts_nowhere(series):
    cues = (
        "1\n00:00:04,000 --> 00:00:05,000\nANN: Previously.\n\n2\n00:00:16,000 --> 00:00:19,000\nANN: Now.\n"
    )
    (series.folder / "e1.srt").write_text(cues)
    (series.out / "corrections.csv").write_text(HEADER + "skip,*,0,,,,0:06\nskip,e1,9,,,,11\nskip,e2,0")
    for result in (series.run(), load(series.out)):
        times = {
            row["person"]: (row["face_seconds"], row["shot_seconds"]) for row in result.rows("screen_time")
        }
        assert times == {0: (18, 18), 1: (10, 10), 2: (12, 12), None: (0, 0)}
        assert [row["text"] for row in result.rows("lines")] == ["Now."]
        assert result.faces("e1")["time"][:8].tolist() == [6, 6.5, 7, 7.5, 8, 8.5, 11, 11.5]
        assert [result.episodes[0].footage.portrait(track) for track in range(3)] == [b"\2", b"\3", b"\3"]


def test_corrections_that_match_nothing_are_reported_and_kept(series, tmp_path):
    rows = [
        "name,e9,5,100,100,Ann",
        "name,e1,5,500,300,Ann",
        "name,e1,1,,,Ann",
        "ignore,e1,99",
        "skip,e1,50,,,,60",
        "skip,e1,0,,,,01:30:00",
    ]
    (file := tmp_path / "mine.csv").write_text(HEADER + "\n".join(rows))
    result = series.run(corrections=file)
    reasons = [
        "no episode e9",
        "no face at (500, 300)",
        "not exactly one",
        "99 s",
        "ends before",
        "give seconds",
    ]
    for line, reason in enumerate(reasons, 2):
        assert sum(f"line {line} " in note and reason in note for note in result.notes) == 1
    assert len(result.corrections) == len(rows)
    assert series.correct().notes == result.notes


def test_a_wrong_command_changes_nothing(series):
    tables = series.tables()
    for words, message in [
        (("name", 9, "Ann"), "no person"),
        (("name", "e1:13", "Ann"), "no track 13"),
        (("name", 0, " "), "needs a value under name"),
        (("merge", 0), "merge WHO WHO"),
        (("split", 0), "takes tracks"),
        (("skip", "e3", 0), "no episode e3"),
        (("skip", "e1", 9, 3), "later than"),
        (("rename",), "name WHO NAME"),
    ]:
        with pytest.raises(InputError, match=message):
            series.correct(*words)
    assert series.tables() == tables


@pytest.mark.parametrize(
    "content",
    [
        b"action,episode,time,x,y,name\nname track,e1,1230.5,10,20,Zo\xc3\xab\n",
        b"My fixes\r\n\r\nName;Action;Episode;Time;X;Y\r\n# sure\r\n"
        b"Zo\xeb;Name Track;e1;1.230,5;10,0;2E+01\r\n;;;;;\r\n",
        b'action,episode,time,x,y,name\nname_track, e1, "1,230.50", 10, 20, Zo\xc3\xab \n',
        "action\tepisode\ttime\tx\ty\tname\nname track\te1\t0:20:30.5\t10\t20\tZo\u00eb".encode("utf-16"),
    ],
)
def test_the_file_as_people_save_it(tmp_path, content):
    (tmp_path / "corrections.csv").write_bytes(content)
    (each,) = CorrectionsFile.read(tmp_path / "corrections.csv").corrections
    assert (each.action, each.spots, each.name) == ("name track", (("e1", 1230.5, 10, 20, ""),), "Zo\u00eb")
    assert each.until == math.inf


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("rename,e1,1", "action must be"),
        ('ignore,e1,"1,230"', "write 1230 or 1.230"),
        ("ignore,e1,nan", "write a number"),
        ("ignore,e1,1,5", "under y"),
        ("merge,e1,1", "under other_time"),
        ("skip,e1,0,90", "under"),
        ("skip,e1,0,,,90", "under until"),
    ],
)
def test_a_wrong_row_is_named(tmp_path, row, message):
    (tmp_path / "corrections.csv").write_text(HEADER + row)
    with pytest.raises(InputError, match=f"line 2.*{message}"):
        CorrectionsFile.read(tmp_path / "corrections.csv")


def test_a_name_is_found_in_any_letter_case(series):
    series.add("e01")
    series.run()
    series.correct("name", 1, "Ann Lee")
    assert set(series.correct("name", "ann lee", "Bo").cast.names) == {"", "Bo"}


def test_a_file_in_a_code_page_is_not_saved_again_as_a_guess(series):
    series.add("e01")
    series.run()
    typed = "action,episode,time,name\nname,e01,5,Анна\n".encode("cp1251")
    (series.out / "corrections.csv").write_bytes(typed)
    series.correct("name", 1, "Bo")
    assert (series.out / "corrections.csv").read_bytes().startswith(typed)
    with pytest.raises(InputError, match="save it as UTF-8"):
        series.correct("name", 2, "Борис")


def test_renaming_a_person_of_the_gallery_renames_all_their_tracks(series, monkeypatch):
    series.add("e01", "e02")
    first = series.run()
    theirs = first.cast.labels == 0
    faces = first.tracks.take(theirs).features  # closer to each track than any other track is
    monkeypatch.setattr("facemil.corpus.options.read_photographs", lambda *_: ({"Ann": faces[3:]}, []))
    assert series.run(gallery="photos").cast.names[theirs].tolist() == ["Ann"] * theirs.sum()
    assert series.correct("name", "Ann", "Bo").cast.names[theirs].tolist() == ["Bo"] * theirs.sum()


def test_a_file_with_semicolons_gets_decimal_commas(series):
    (file := series.out / "corrections.csv").write_text(";".join(COLUMNS) + "\n")
    result = series.correct("name", 0, "A. Lee")
    assert "name;e1;1,5;100;100;A. Lee;" in file.read_text("utf-8")
    assert series.correct().corrections == result.corrections


def test_a_name_is_the_same_however_its_accents_are_typed(series):
    series.correct("name", 1, "Zo\u00eb")
    assert named(series.correct("name", 2, "Zoe\u0308"), "Zo\u00eb") == everywhere(1, 2)
    assert named(series.correct("name", "Zoe\u0308", "Bo"), "Bo") == everywhere(1, 2)


def test_pixels_may_have_a_thousands_separator(tmp_path):
    (tmp_path / "corrections.csv").write_text("action;episode;time;x;y\nignore;e1;1,809;1.809;1,020")
    (each,) = CorrectionsFile.read(tmp_path / "corrections.csv").corrections
    assert each.spots == (("e1", 1.809, 1809, 1020, ""),)
