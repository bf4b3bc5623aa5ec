"""How a run uses the recogniser. tests/dialogue/test_speech.py tests what it hears."""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np

from facemil.dialogue import Cues


def test_speech_is_recognised_once_and_only_where_there_are_no_subtitles(series, no_workers, monkeypatch):
    heard = []

    def recognise(sound, model, *, source, **_):
        heard.append(source)
        return Cues(np.array([4.0]), np.array([8.0]), ("Good morning to you all, my friends.",), source)

    def open_sound(video, language):
        return nullcontext(None if video.stem == "silent" else SimpleNamespace(seconds=40))

    monkeypatch.setattr("facemil.dialogue.speech.prepare_speech_model", lambda *_: None)
    monkeypatch.setattr("facemil.dialogue.speech.recognise_speech", recognise)
    monkeypatch.setattr("facemil.video.sound.open_sound", open_sound)
    series.add("e1", "silent")
    series.add("e2").with_suffix(".srt").write_text("1\n00:00:04,000 --> 00:00:08,000\nANN: Written.\n")
    series.run()
    result = series.run(transcribe=True)
    assert [row["text"] for row in result.rows("lines")] == [
        "Good morning to you all, my friends.",
        "Written.",
    ]
    assert "no sound" in result.episodes[2].message

    (series.folder / "e1.txt").write_text("Bo: Good morning to you all, my friends.\nCy: Hello.\n")
    assert series.run().episodes[0].dialogue.names == ["Bo"]
    assert heard == ["the speech in e1.mp4"]
    assert series.method.analysed() == ["e1", "e2", "silent"]
    assert series.run(transcribe=False).episodes[0].dialogue is None
