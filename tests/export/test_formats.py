import io
import json
import logging
import sys
from fractions import Fraction

import av
import numpy as np
import pyarrow.parquet
import pytest
import webvtt
from hand_made import ODD_TEXT, frame_number, make_result, write_counting_video
from PIL import ImageFont

from facemil.errors import FacemilError, InputError, VideoError
from facemil.export import export_files
from facemil.export.video import render_label


def exported(result, format, **options):
    files = {}
    for name, content in export_files(result, format, **options):
        if callable(content):
            content(file := io.BytesIO())
            content = file.getvalue()
        files[name] = content
    return files


def read_parquet(result):
    files = exported(result, "parquet")
    return {
        name.removesuffix(".parquet"): pyarrow.parquet.read_table(io.BytesIO(files[name])) for name in files
    }


def test_parquet_holds_the_tables_with_their_text_unchanged(season):
    tables = read_parquet(season)
    for name in season.tables:
        assert tables[name].to_pylist() == season.rows(name)
    last = {"episode": "e03", "track": 1, "time": 13, "x": 100, "y": 120, "width": 60, "height": 80}
    assert tables["faces"].to_pylist()[-1] == last


def test_parquet_schemas_do_not_depend_on_what_was_found(season):
    full, empty = read_parquet(season), read_parquet(make_result({"e": "unreadable"}))
    assert {name: empty[name].schema for name in empty} == {name: full[name].schema for name in full}


def test_json_nests_faces_in_tracks_and_tracks_in_episodes(season):
    document = json.loads(exported(season, "json")["result.json"])
    assert document["cast"] == season.rows("cast")
    first, failed, *_ = document["episodes"]
    assert (first["rate"], first["lines"][1]["speaker"]) == ([24000, 1001], ODD_TEXT)
    assert first["tracks"][2]["faces"] == [[1, 100, 120, 60, 80], [3, 100, 120, 60, 80]]
    assert (failed["status"], failed["width"], failed["tracks"]) == ("failed", None, [])


def test_webvtt_gives_each_line_its_speaker(season):
    ((name, content),) = exported(season, "vtt").items()
    cues = webvtt.from_string(content.decode())
    assert name == "s1/e01.vtt"
    assert [(cue.start, cue.end, cue.voice or "", cue.text) for cue in cues] == [
        ("00:00:00.000", "00:00:02.000", "Ann", "Hello."),
        ("00:00:02.000", "00:00:03.000", ODD_TEXT, f"{ODD_TEXT} more"),
        ("00:00:05.000", "00:00:05.001", "", "- Who?"),
        ("00:00:07.000", "00:00:08.000", "ANN", "Me."),
    ]


def test_the_on_screen_track_names_everyone_in_the_picture(season):
    files = exported(season, "on-screen")
    assert list(files) == ["s1/e01.on-screen.vtt", "e03.on-screen.vtt", "e04.on-screen.vtt"]
    first, third, empty = (webvtt.from_string(content.decode()) for content in files.values())
    assert [(cue.start_in_seconds, cue.end_in_seconds, cue.text) for cue in first] == [
        (0, 1, "Ann"),
        (1, 3, f"Ann, {ODD_TEXT}"),
        (3, 9, "Ann"),
        (10, 12, "Ann"),
    ]
    assert ([cue.text for cue in third], list(empty)) == (["Person 4", "Ann"], [])


def read_timelines(result):
    otio = pytest.importorskip("opentimelineio", reason="it has no wheel for this Python")
    files = exported(result, "otio")
    return {name: otio.adapters.read_from_string(content.decode()) for name, content in files.items()}


def test_a_timeline_has_a_track_for_each_person(season):
    timelines = read_timelines(season)
    names = {name: [track.name for track in timeline.tracks] for name, timeline in timelines.items()}
    assert names == {"s1/e01.otio": ["Ann", ODD_TEXT], "e03.otio": ["Ann", "Person 4"], "e04.otio": []}


def test_a_timeline_does_not_drift_in_an_hour(tmp_path):
    rate, video = Fraction(24000, 1001), tmp_path / "a #1 100%.mp4"
    faces = [
        (float(first / rate), float(stop / rate), 0, "Ann")
        for first, stop in [(0, 5), (3, 9), (86400, 86424)]
    ]
    result = make_result({"e": faces}, cuts=(0, 3700), rate=(24000, 1001), video=video)
    timeline = read_timelines(result)["e.otio"]
    clips = list(timeline.find_clips())
    assert [clip.range_in_parent() for clip in clips] == [clip.source_range for clip in clips]
    spans = [(clip.source_range.start_time, clip.source_range.end_time_exclusive()) for clip in clips]
    assert [(first.value, stop.value, first.rate) for first, stop in spans] == [
        (0, 9, 24000 / 1001),
        (86400, 86424, 24000 / 1001),
    ]
    assert clips[0].media_reference.target_url.endswith("/a%20%231%20100%25.mp4")


@pytest.mark.parametrize(
    ("rate", "time_code", "first_frame"),
    [
        (Fraction(25), "10:00:00:00", 900_000),
        (Fraction(24000, 1001), "01:00:00:00", 86_400),
        (Fraction(30000, 1001), "01:00:00;00", 107_892),  # drop-frame counting leaves out 108 an hour
        (Fraction(25), None, 0),
    ],
)
def test_a_timeline_starts_at_the_time_code(rate, time_code, first_frame, tmp_path, caplog):
    video = write_counting_video(tmp_path / "a.mov", sound=None, rate=rate, time_code=time_code)
    faces = {"e": [(float(10 / rate), float(30 / rate), 0, "Ann")]}
    result = make_result(faces, cuts=(0, float(100 / rate)), rate=rate.as_integer_ratio(), video=video)
    timeline = read_timelines(result)["e.otio"]
    (clip,) = timeline.find_clips()
    assert timeline.global_start_time.value == clip.available_range().start_time.value == first_frame
    assert (clip.source_range.start_time.value, clip.duration().value) == (first_frame + 10, 20)
    assert (clip.range_in_parent().start_time.value, clip.available_range().duration.value) == (10, 100)
    assert not caplog.text

    video.unlink()
    assert read_timelines(result)["e.otio"].global_start_time.value == 0
    assert "time code cannot be read" in caplog.text


def test_there_is_a_clip_for_each_moment_that_is_found(tmp_path):
    faces = {"s1/e": [(0.4, 0.6, 0, "../Ann Lee"), (2, 2.2, 0, "../Ann Lee"), (0, 4, 1, "Bo")]}
    lines = {"s1/e": [(-1, 0.08, "Bo", ""), (5, 6, "Bo", "after the end")]}
    result = make_result(faces, lines=lines, cuts=(0, 4), video=write_counting_video(tmp_path / "a.mp4"))

    def frames_by_clip(**query):
        clips = {
            name: av.open(io.BytesIO(content)) for name, content in exported(result, "clips", **query).items()
        }
        return {
            name: [frame_number(frame.to_ndarray(format="rgb24")) for frame in clip.decode(video=0)]
            for name, clip in clips.items()
        }

    assert frames_by_clip(people=["../Ann Lee", 1]) == {
        "clips/with-_Ann_Lee-with-1/s1/e_00000.400.mp4": [10, 11, 12, 13, 14],
        "clips/with-_Ann_Lee-with-1/s1/e_00002.000.mp4": [50, 51, 52, 53, 54],
    }
    assert frames_by_clip(speaking="Bo") == {"clips/speaking-Bo/s1/e_00000.000.mp4": [0, 1]}
    with pytest.raises(InputError, match="no moment"):
        exported(result, "clips", people=0, speaking="Bo")
    with pytest.raises(InputError, match="--with"):
        exported(result, "clips")


def write_clip(path, times, sound):
    """Black pictures at these times, over silence that starts with the first."""
    with av.open(path, "w") as container:
        video = container.add_stream("libx264", 25, width=320, height=240, time_base=Fraction(1, 1000))
        audio = container.add_stream(sound, 48000, layout="mono")
        for time in times:
            picture = av.VideoFrame.from_ndarray(np.zeros((240, 320, 3), np.uint8), "rgb24")
            picture.pts, picture.time_base = round(1000 * time), Fraction(1, 1000)
            container.mux(video.encode(picture))
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 48000), np.int16), "s16", "mono")
        silence.sample_rate, silence.pts, silence.time_base = (
            48000,
            round(48000 * times[0]),
            Fraction(1, 48000),
        )
        container.mux([*audio.encode(silence), *audio.encode(), *video.encode()])
    return path


@pytest.mark.parametrize("name", ["clip.mkv", "clip.ts"])
def test_the_annotated_video_keeps_timing_and_sound_and_marks_the_faces(name, tmp_path):
    times = np.array([0, 0.04, 0.2, 0.24, 0.52, 0.56, 0.8, 0.96])
    source = write_clip(tmp_path / name, times + 5, "aac")
    result = make_result({"e": [(0.1, 0.7, 0, "Ann"), (0, 1, -1, "")]}, video=source, ignored=[1])
    content = exported(result, "video")["e.mp4"]
    with av.open(io.BytesIO(content)) as copy:
        frames = [(frame.time, frame.to_ndarray(format="rgb24")) for frame in copy.decode(video=0)]
    with av.open(io.BytesIO(content)) as copy:
        sound = list(copy.decode(audio=0))
    with av.open(source) as original:
        delay = next(original.decode(video=0)).time - original.start_time / av.time_base
    assert [time for time, _ in frames] == pytest.approx(times + delay, abs=0.002)
    assert sound[0].time == pytest.approx(0, abs=0.03)
    assert sum(frame.samples for frame in sound) == pytest.approx(48000, abs=2048)
    marked = [False, False, True, True, True, True, False, False]
    assert [picture[160, 100].max() > 100 for _, picture in frames] == marked
    assert [picture[104:116, 100:125].mean() > 60 for _, picture in frames] == marked
    assert all(picture[130:190, 110:150].max() < 30 for _, picture in frames)


def test_sound_that_mp4_cannot_hold_is_left_out_with_a_warning(tmp_path, caplog):
    result = make_result({"e": []}, video=write_clip(tmp_path / "clip.mkv", [0, 0.04], "pcm_s16le"))
    with av.open(io.BytesIO(exported(result, "video")["e.mp4"])) as copy:
        assert [stream.type for stream in copy.streams] == ["video"]
    assert "silent" in caplog.text


def test_a_font_may_be_given_as_a_path(tmp_path):
    (font := tmp_path / "own.ttf").write_bytes(ImageFont.load_default(20).font_bytes)
    assert render_label("Ann", 20, font).max() > 200


def test_letters_that_no_font_has_are_reported(caplog):
    with caplog.at_level(logging.WARNING):
        assert render_label("Ann Lee", 20).max() > 200
        assert not caplog.text
        render_label("\U0010fffe", 20)
    assert "--font" in caplog.text


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("csv", {}, "parquet, json"),
        ("vtt", {"episodes": ["e9"]}, "no episode 'e9'"),
        ("json", {"episodes": ["e03"]}, "json does not take a choice of episodes"),
        ("vtt", {"font": "a.ttf"}, "that is for video"),
        ("vtt", {"speaking": 0}, "that is for clips"),
        ("video", {"font": 12}, "font must be"),
        ("vtt", {"episodes": [["e03"]]}, "no episode"),
        (["vtt"], {}, "format must be"),
    ],
)
def test_wrong_options_are_named(season, format, options, message):
    with pytest.raises(InputError, match=message):
        exported(season, format, **options)


def test_a_missing_video_or_font_is_named(tmp_path):
    result = make_result({"e": [(0, 1, 0, "Ann")]}, video=tmp_path / "clip.mkv")
    with pytest.raises(VideoError, match=r"clip\.mkv has gone"):
        exported(result, "video")
    write_clip(tmp_path / "clip.mkv", [0, 0.04], "aac")
    with pytest.raises(InputError, match=r"none\.ttf"):
        exported(result, "video", font=tmp_path / "none.ttf")


def test_a_missing_library_says_what_to_install(season, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "facemil.export.parquet", raising=False)
    with pytest.raises(FacemilError, match=r"pip install 'facemil\[parquet\]'"):
        exported(season, "parquet")
