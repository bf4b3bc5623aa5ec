import csv
import io
import sys

import numpy as np
import pytest
from hand_made import ODD_TEXT, make_result, outputs
from hypothesis import given, settings
from hypothesis import strategies as st

from facemil._spreadsheet import csv_bytes, guarded, unguarded
from facemil.errors import FacemilError, InputError
from facemil.export import OUTPUT_FILES
from facemil.result.intervals import merge_intervals


def read(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


def test_every_file_of_the_contract_is_written_with_its_columns(season):
    files = outputs(season)
    assert set(files) == {*OUTPUT_FILES, "faces/s1/e01.csv", "faces/e03.csv", "faces/e04.csv"}
    for name, columns in {
        "tracks.csv": "episode,track,shot,start,end,person,name,confidence",
        "faces/e04.csv": "track,time,x,y,width,height",
        "shots.csv": "episode,shot,start,end",
        "cast.csv": "person,name,seconds,tracks,episodes",
        "screen_time.csv": "episode,person,name,face_seconds,shot_seconds,lines,speaking_seconds",
        "together.csv": "episode,person,other,seconds",
        "lines.csv": "episode,start,end,speaker,scene,text,person",
        "episodes.csv": "episode,status,seconds,message",
    }.items():
        assert files[name].startswith(columns.encode())
    assert read(files["episodes.csv"])[2] == ["e02", "failed", "0.0", "e02.mp4 is empty"]
    assert read(files["tracks.csv"])[5:7] == [
        ["s1/e01", "4", "1", "11.0", "15.0", "", "", "0.0"],
        ["e03", "0", "0", "2.0", "5.0", "4", "", "0.9"],
    ]
    assert read(files["faces/e03.csv"])[3] == ["1", "12.0", "100", "120", "60", "80"]


def test_screen_time_counts_overlapping_tracks_once_and_lists_the_unidentified(season):
    assert [tuple(row.values()) for row in season.rows("screen_time")] == [
        ("s1/e01", 7, "Ann", 11, 20, 2, 3),
        ("s1/e01", 2, ODD_TEXT, 2, 10, 1, 1),
        ("s1/e01", None, "", 4, 10, 1, 0),
        ("e03", 4, "", 3, 10, 0, 0),
        ("e03", 7, "Ann", 1, 10, 0, 0),
        ("e03", None, "", 0, 0, 0, 0),
        ("e04", None, "", 0, 0, 0, 0),
    ]


def test_the_cast_is_ranked_by_screen_time(season):
    assert [tuple(row.values()) for row in season.rows("cast")] == [
        (7, "Ann", 12, 4, 2, 2, 0.9),
        (4, "", 3, 1, 1, 0, 0.9),
        (2, ODD_TEXT, 2, 1, 1, 1, 0.9),
    ]


def test_a_person_has_the_name_carried_longest_and_a_name_alone_has_a_row():
    result = make_result(
        {"e": [(0, 1, 0, "Ann"), (1, 2, 0, "Ann"), (2, 5, 0, "Bo"), (5, 9, 0, ""), (0, 2, -1, "Cy")]}
    )
    assert [(row["person"], row["name"]) for row in result.rows("cast")] == [(0, "Bo"), (None, "Cy")]


def test_lines_are_counted_once_and_also_for_a_person_out_of_sight():
    faces = {"a": [(0, 1, 0, "Ann"), (2, 5, 1, "Ann")], "b": []}
    result = make_result(faces, lines={"a": [(0, 1, "Ann", "")], "b": [(0, 1, "Ann", "")]})
    spoken = [(row["episode"], row["person"]) for row in result.rows("screen_time") if row["lines"]]
    assert spoken == [("a", 1), ("b", 1)]


def test_each_line_has_its_person_and_overlapping_lines_count_once():
    lines = [(0, 3, "Ann", ""), (2, 4, "ann", ""), (5, 6, "Cy", ""), (7, 9, "", "")]
    result = make_result({"e": [(0, 1, 3, "Ann")]}, lines={"e": lines})
    assert result.tables["lines"]["person"].tolist() == [3, 3, None, None]
    assert result.tables["screen_time"]["speaking_seconds"].tolist() == [4, 3]


def test_a_line_with_no_name_goes_to_the_person_seen_and_a_diarisers_label_is_no_name():
    faces = {"a": [(0, 1, 5, "")], "b": [(0, 9, 3, "Ann"), (0, 9, 5, ""), (0, 9, -1, "")]}
    lines = [
        (0, 1, "", ""),
        (1, 2, "SPEAKER_01", ""),
        (2, 3, "SPEAKER_01", ""),
        (3, 4, "", ""),
        (4, 5, "Ann", ""),
    ]
    result = make_result(faces, lines={"b": lines}, speakers={"b": np.array([1, 0, -1, 2, 1])})
    assert result.tables["lines"]["person"].tolist() == [5, 3, None, None, 3]
    assert result.tables["lines"]["speaker"][1] == "SPEAKER_01"


def test_pandas_gets_whole_numbers_for_people_and_text_unchanged(season):
    frame = season.to_pandas("screen_time")
    assert frame["person"].dtype == "Int64"
    assert frame["person"].isna().tolist() == [row["person"] is None for row in season.rows("screen_time")]
    assert frame.groupby("name")["face_seconds"].sum()[["Ann", ODD_TEXT]].tolist() == [12, 2]
    for table in season.tables:
        assert list(season.to_pandas(table)) == list(season.tables[table])


def test_pandas_is_asked_for_when_it_is_missing(season, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(FacemilError, match=r"facemil\[pandas\]"):
        season.to_pandas("cast")


def test_ignored_faces_are_not_unidentified_time():
    result = make_result({"e": [(0, 9, -1, ""), (11, 12, -1, "")]}, ignored=[0])
    assert result.tables["screen_time"]["face_seconds"].tolist() == [1]


@pytest.mark.parametrize("faces", [{}, {"e": "unreadable"}, {"e": []}, {"e": [(0, 1, -1, "")]}])
def test_a_run_that_found_nobody_still_has_every_file(faces):
    files = outputs(make_result(faces))
    assert set(OUTPUT_FILES) <= set(files)
    assert len(read(files["cast.csv"])) == 1


def test_asking_for_what_is_not_there_says_what_is(season):
    assert season.faces("e03")["time"].tolist() == [2, 5, 12, 13]
    with pytest.raises(InputError, match="screen_time"):
        season.rows("screentime")
    with pytest.raises(InputError, match="'e02'"):
        season.faces("e02")


@settings(deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 30), st.integers(0, 8)), min_size=1))
def test_merged_spans_cover_what_the_spans_cover(spans):
    group, start, length = np.array(spans).T
    merged = zip(*merge_intervals(group * 10**9, start / 10, (start + length) / 10), strict=True)
    covered = [
        (who // 10**9, at) for who, first, stop in merged for at in range(round(first * 10), round(stop * 10))
    ]
    assert covered == sorted({(who, first + step) for who, first, steps in spans for step in range(steps)})


@pytest.mark.parametrize("text", ["=A1", "+1", "- Who?", "@x", "\t=1", "  =1", "'=1"])
def test_a_formula_becomes_text_and_can_be_read_back(text):
    assert read(csv_bytes({"name": [text]}))[1] == [f"'{text}"]
    assert unguarded(guarded(text)) == text


def test_other_cells_are_left_as_they_are():
    texts = ["'Tis", 'a, "b"', "two\nlines", "Zoë"]
    table = {"text": texts, "number": np.array([-1.5, -1e-9, 0.1, 1 / 3], np.float32)}
    assert read(csv_bytes(table))[1:] == [
        list(row) for row in zip(texts, ["-1.5", "0.0", "0.1", "0.333"], strict=True)
    ]
    assert [unguarded(text) for text in texts] == texts


def test_a_carriage_return_cannot_start_a_row():
    assert read(csv_bytes({"text": ["a\r=1"]})) == [["text"], ["a\n=1"]]
