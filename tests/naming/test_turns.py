"""Who speaks each line."""

from dataclasses import replace

import numpy as np
import pytest
from conversations import conversation

from facemil.naming.turns import find_speakers, fitted_weights, speaking_tracks

BOTH = [0, 1]
CHAT = [("So.", number % 2, BOTH) for number in range(8)]


def speakers(lines, **options):
    tracks, dialogue, labels = conversation(lines, **options)
    return [labels[track] if track >= 0 else None for track in speaking_tracks(tracks, dialogue, labels)]


def test_the_speaker_is_the_one_whose_lips_move():
    tracks, dialogue, labels = conversation(CHAT)
    found = speaking_tracks(tracks, dialogue, labels)
    assert labels[found].tolist() == [0, 1] * 4
    assert (tracks.start[found] == dialogue.start).all()


@pytest.mark.parametrize("unit", [0.01, 100])
def test_lips_may_be_in_any_unit(unit):
    tracks, dialogue, labels = conversation(CHAT)
    scaled = replace(tracks, lips=tracks.lips * unit)
    assert (speaking_tracks(scaled, dialogue, labels) == speaking_tracks(tracks, dialogue, labels)).all()


def test_without_lips_a_lone_face_speaks_and_a_crowd_is_in_doubt():
    assert speakers([("So.", 0, [0]), ("So.", 1, [1])], lips=False) == [0, 1]
    assert speakers([("So.", 0, [0, 1, 2])], lips=False) == [None]


def test_a_sentence_keeps_its_speaker_when_the_camera_leaves():
    def goes_on(*texts):
        lines = [*CHAT, (texts[0], 0, BOTH), (texts[1], 0, [])]
        found = find_speakers(*conversation(lines), fitted_weights())
        return found.speaks[-1, found.people == 0]

    assert goes_on("I was going", "to tell you.") > 0.75 > goes_on("I was going.", "Tell me.")


def test_a_dash_changes_the_speaker():
    lines = [*CHAT, ("I was going.", 0, BOTH), ("Where?", 1, [])]
    assert speakers(lines, new_speaker=np.arange(len(lines)) == len(lines) - 1)[-1] == 1


@pytest.mark.parametrize("person", BOTH)
def test_a_diarisers_label_finds_a_speaker_off_screen(person):
    lines = [*CHAT, ("So.", person, []), *CHAT]
    assert speakers(lines, speaker=[f"SPEAKER_{speaker}" for _, speaker, _ in lines])[len(CHAT)] == person


def test_nobody_speaks_where_no_person_is_near():
    assert speakers([("So.", 0, [0]), *[("So.", 0, [])] * 15])[-1] is None
    assert speakers([("So.", -1, [-1])]) == [None]
    assert speakers([("So.", 0, [])]) == [None]
    assert speakers([]) == []
