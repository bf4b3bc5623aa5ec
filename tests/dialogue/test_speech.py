"""Tests that need the model run only if HF_HOME names a cache that holds it, as it does in .ci/run."""

import shutil
import subprocess
import tracemalloc
from importlib.util import find_spec

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache

from facemil.dialogue import speech, whisper
from facemil.dialogue.speech import SAMPLE_RATE, prepare_speech_model, recognise_speech
from facemil.errors import Cancelled, InputError, ModelError
from facemil.video.sound import open_sound


@pytest.fixture(scope="module")
def model():
    files = [
        try_to_load_from_cache("openai/whisper-base", name, revision=whisper.REVISION)
        for name in whisper.CHECKSUMS
    ]
    if not find_spec("faster_whisper") or not all(isinstance(file, str) for file in files):
        pytest.skip("needs the extra `speech` and its model")
    return prepare_speech_model()


@pytest.fixture
def say(tmp_path):
    if not shutil.which("espeak-ng"):
        pytest.skip("needs espeak-ng")

    def speak(text, voice="en-us"):
        subprocess.run(["espeak-ng", "-v", voice, "-s", "150", "-w", tmp_path / "said.wav", text], check=True)
        with open_sound(tmp_path / "said.wav") as sound:
            return np.concatenate(list(sound))

    return speak


def silence(seconds):
    return np.zeros(round(seconds * SAMPLE_RATE), np.float32)


def music(seconds):
    """Plucked chords over a drum."""
    random = np.random.default_rng(0)
    time = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    beats = []
    for _ in range(2 * seconds):
        pitches = 220 * 2 ** (random.choice([0, 3, 5, 7, 10, 12], 3) / 12)
        chord = sum(np.sin(2 * np.pi * pitch * k * time) / k for pitch in pitches for k in (1, 2, 3))
        beats.append(0.06 * chord * np.exp(-4 * time) + random.normal(0, 0.1, len(time)) * np.exp(-40 * time))
    return np.concatenate(beats, dtype=np.float32)


def test_sentences_get_their_times_among_music_and_silence(model, say):
    first, second = say("Good morning, how are you today?"), say("I will see you at the station.")
    parts = [silence(2), first, silence(70), music(30), silence(3), second, silence(1)]
    starts = np.cumsum([0, *map(len, parts)]) / SAMPLE_RATE
    reported = []
    cues = recognise_speech(parts, model, n_threads=1, progress=reported.append)
    spoken = [" ".join(np.array(cues.text)[chosen]).lower() for chosen in (cues.start < 10, cues.start > 100)]
    assert "good morning" in spoken[0] and "station" in spoken[1]
    assert not ((cues.start >= 10) & (cues.start <= 100)).any()
    np.testing.assert_allclose([cues.start[0], cues.end[-1]], [starts[1], starts[6]], atol=0.7)
    assert np.diff([0, *reported]).max() <= 30 and reported[-1] == pytest.approx(starts[-1])


@pytest.mark.parametrize("language", [None, "de"])
def test_music_and_noise_give_no_lines(model, language):
    noise = np.random.default_rng(0).normal(0, 0.02, 20 * SAMPLE_RATE)
    assert not recognise_speech([music(25), noise], model, language=language, n_threads=1).text


def test_the_language_is_detected_unless_it_is_given(model, say):
    sound = [say("Guten Morgen, wie geht es dir? Ich habe heute leider keine Zeit für dich.", "de")]
    detected = recognise_speech(sound, model, n_threads=1)
    assert "guten morgen" in detected.text[0].lower() and "(de," in detected.note
    assert "(nl," in recognise_speech(sound, model, language="dut", n_threads=1).note


def test_an_unknown_language_is_refused_at_the_start(model):
    with pytest.raises(InputError, match="'xx'"):
        prepare_speech_model(language="xx")


def test_progress_can_cancel(model):
    def cancel(_seconds):
        raise Cancelled

    with pytest.raises(Cancelled):
        recognise_speech([silence(100)], model, progress=cancel)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(whisper, "find_spec", lambda name: None)
    with pytest.raises(ModelError, match=r"facemil\[speech\]"):
        prepare_speech_model()


def test_a_users_own_weights_are_checked(tmp_path):
    (tmp_path / "whisper-base").mkdir()
    for name in whisper.CHECKSUMS:
        (tmp_path / "whisper-base" / name).write_bytes(b"something else")
    with pytest.raises(ModelError, match="SHA-256"):
        whisper.find_weights(tmp_path)


def test_windows_cover_the_sound_and_end_in_pauses():
    sound = np.random.default_rng(0).normal(size=70 * SAMPLE_RATE).astype(np.float32)
    for pause in (10, 25, 53):
        sound[pause * SAMPLE_RATE :][:4800] = 0
    windows = list(speech._cut_into_windows(np.array_split(sound, 333)))
    assert [window.start for window in windows] == pytest.approx([0, 25.15, 53.15])
    np.testing.assert_equal(np.concatenate([window.samples for window in windows]), sound)


def test_an_hour_of_sound_is_never_held_at_once():
    tracemalloc.start()
    seconds = sum(window.seconds for window in speech._cut_into_windows(silence(1) for _ in range(3600)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert seconds == pytest.approx(3600) and peak < 20e6


@pytest.mark.parametrize(
    ("written", "cues"),
    [
        (" Ask| Dr|.| Lee|.| It| costs| 3|.|5| now|!", ["Ask Dr. Lee.", "It costs 3.5 now!"]),
        (" [laughter|]| Hi|,| (door| shuts|)| Ann|.", ["Hi, Ann."]),
        (" ♪| By| working| hard| ♪", []),
        (" *Musique|*", []),
        (" -| No| -| Yes| well|-|known", ["No", "Yes well-known"]),
        ("(|音楽|)|はい|。|どうぞ", ["はい。", "どうぞ"]),
    ],
)
def test_cues_are_sentences_with_no_descriptions(written, cues):
    words = [speech._Word(text, n / 10, (n + 1) / 10) for n, text in enumerate(written.split("|"))]
    assert [speech._text(cue) for cue in speech._split(speech._spoken(words))] == cues


@pytest.mark.parametrize(
    ("tokens", "rest"), [([7, 2000, 2010], [(120, 8)]), ([7, 2000], []), ([2390] * 2, [])]
)
def test_a_window_that_whisper_leaves_early_is_taken_up_again(tokens, rest):
    found = speech._unfinished_rest(speech._Window(100, silence(28)), tokens, first_timestamp=1000)
    assert [(window.start, window.seconds) for window in found] == rest
