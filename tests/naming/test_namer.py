from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from facemil import Cast, Hints, Space, SSMILBoost, Tracks, list_cast, make_bags, name_tracks
from facemil.dialogue import Dialogue
from facemil.errors import InputError
from facemil.naming import namer
from facemil.naming.speaking import speakers

NAMES = np.array(["Ann", "Bo", "Cy", "Di", ""], object)  # the last face is an extra's
FACES = np.random.default_rng(0).normal(size=(6, 64))


def play(seed=0, lines=60, faces=FACES, episode="e1", lips=True):
    """Each line has a shot of its speaker and a listener. A fifth of the speakers barely move their lips."""
    random = np.random.default_rng(seed)
    speaker = random.integers(4, size=lines)
    people = np.column_stack([speaker, (speaker + random.integers(1, 5, lines)) % 5]).ravel()
    start = np.repeat(3.0 * np.arange(lines), 2)
    moving = np.column_stack([random.random(lines) > 0.2, np.zeros(lines)]).ravel()
    motion = np.repeat(0.02 + 0.2 * moving, 5) * random.uniform(0.5, 1.5, 10 * lines)
    tracks = Tracks.from_arrays(
        faces[people] + 0.4 * random.normal(size=(2 * lines, 64)),
        np.arange(2 * lines + 1),
        start=start,
        end=start + 3,
        episode=episode,
        space=Space("test", 0.6, 1.0),
        face_offsets=5 * np.arange(2 * lines + 1),
        times=(start[:, None] + np.linspace(0.3, 2.7, 5)).ravel(),
        lips=motion if lips else motion * np.nan,
    )
    said = start[::2]
    return (
        tracks,
        Dialogue.from_arrays(said, said + 2.8, NAMES[speaker], scene=np.arange(lines) // 10),
        people,
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("lips", [True, False])
def test_speakers_are_named_and_the_extra_is_not(seed, lips):
    tracks, dialogue, people = play(seed, lips=lips)
    cast = name_tracks(tracks, dialogue)
    assert cast.names.tolist() == NAMES[people].tolist()
    assert ((cast.confidence > 0.2) & (cast.confidence <= 1)).all()


def test_the_face_seen_to_speak_is_the_one_whose_lips_move():
    tracks, dialogue, _ = play()
    moving = tracks.lips.reshape(-1, 10)[:, :5].mean(axis=1) > 0.08
    assert speakers(tracks, dialogue).tolist() == np.where(moving, 2 * np.arange(60), -1).tolist()


def test_a_voice_over_names_nobody():
    tracks, lines, _ = play()
    unseen = Dialogue.from_arrays(lines.start, lines.end, lines.speaker, visible=False)
    assert set(name_tracks(tracks, unseen).names) == {""}


def test_names_carry_to_an_episode_without_dialogue():
    (first, dialogue, _), (second, _, people) = play(), play(1, episode="e2")
    cast = name_tracks(Tracks.concatenate([first, second]), {"e1": dialogue})
    assert cast.names[len(first) :].tolist() == NAMES[people].tolist()


def test_two_faces_with_one_role_in_different_episodes_stay_two_people():
    (first, one, people), (second, two, others) = play(), play(1, faces=FACES[[5, 1, 2, 3, 4]], episode="e2")
    cast = name_tracks(Tracks.concatenate([first, second]), {"e1": one, "e2": two})
    ann = np.r_[people, others] == 0
    assert set(cast.names[ann]) == {"Ann"} and len(set(cast.labels[ann])) == 2


def test_a_name_joins_a_persons_two_looks():
    (first, dialogue, people), (second, *_) = play(lines=120), play(lines=120, faces=FACES[[5, 1, 2, 3, 4]])
    tracks = Tracks.concatenate([first.take(np.arange(120)), second.take(np.arange(120, 240))])
    assert len(set(list_cast(tracks).labels[people == 0])) == 2
    assert len(set(name_tracks(tracks, dialogue).labels[people == 0])) == 1


def test_names_part_look_alikes():
    faces = FACES.copy()
    faces[1] = 0.6 * faces[0] + 0.8 * faces[1]
    tracks, dialogue, people = play(lines=120, faces=faces)
    apart = np.repeat(people.reshape(-1, 2).sum(axis=1) != 1, 2)  # they never share a shot
    tracks, people = tracks.take(apart), people[apart]
    cast = list_cast(tracks, threshold=0.7)
    assert len(set(cast.labels[people < 2])) == 1
    assert name_tracks(tracks, dialogue, cast=cast).names.tolist() == NAMES[people].tolist()


def vote(tracks, dialogue, labels):
    """The baseline: each cluster takes the name whose lines it is seen to speak most."""
    speaker = speakers(tracks, dialogue)
    lines = [dialogue.speaker[(speaker >= 0) & (labels[speaker] == label)] for label in labels]
    return [Counter(own).most_common(1)[0][0] if len(own) else "" for own in lines]


def test_a_bad_merge_costs_the_vote_a_lead_but_not_the_namer():
    tracks, dialogue, people = play(lines=120)
    merged = Cast(np.maximum(people, 1), np.full(len(people), "", object), np.ones(len(people), "f"))
    assert np.mean(vote(tracks, dialogue, merged.labels) == NAMES[people]) < 0.85
    assert name_tracks(tracks, dialogue, cast=merged).names.tolist() == NAMES[people].tolist()


def test_poor_faces_that_no_cluster_takes_reach_their_names():
    tracks, dialogue, people = play(lines=120)
    is_poor = (np.arange(240) % 14 == 1) & (people < 4)  # listeners, so their own lines say nothing
    blur = 3 * np.random.default_rng(1).normal(size=tracks.features.shape) * is_poor[:, None]
    quality = np.where(is_poor, 0.3, 1).astype("f")
    tracks = replace(tracks, features=(tracks.features + blur).astype("f"), quality=quality)
    truth = NAMES[people][is_poor]
    voted = np.array(vote(tracks, dialogue, list_cast(tracks).labels), object)[is_poor]
    named = name_tracks(tracks, dialogue).names[is_poor]
    assert np.mean(named == truth) > np.mean(voted == truth) + 0.25
    assert ((named == truth) | (named == "")).all()


def test_the_names_come_from_the_boosting(monkeypatch):
    tracks, dialogue, _ = play()
    boost = namer.boost

    def contrary(bags, **options):
        bags.targets[:] = 0
        return boost(bags, **options)

    monkeypatch.setattr(namer, "boost", contrary)
    assert set(name_tracks(tracks, dialogue).names) == {""}


@pytest.mark.parametrize("lips", [True, False])
def test_another_episodes_dialogue_names_nobody_and_says_so(lips):
    (tracks, own, _), (_, other, _) = play(lips=lips), play(7)
    cast = name_tracks(tracks, other)
    assert set(cast.names) == {""} and "no better than chance" in cast.notes["e1"]
    assert not name_tracks(tracks, own).notes


@pytest.mark.parametrize("lines", [2, 6, 40])
def test_two_people_who_take_strict_turns_are_named_however_short_the_episode(lines):
    people, start = np.arange(lines) % 2, 3.0 * np.arange(lines)
    faces = FACES[people] + 0.4 * np.random.default_rng(0).normal(size=(lines, 64))
    tracks = Tracks.from_arrays(faces, np.arange(lines + 1), start=start, end=start + 3)
    cast = name_tracks(tracks, Dialogue.from_arrays(start, start + 3, NAMES[people]))
    assert cast.names.tolist() == NAMES[people].tolist()


def test_the_unit_of_lips_does_not_matter():
    tracks, dialogue, _ = play()
    cast, scaled = (name_tracks(replace(tracks, lips=unit * tracks.lips), dialogue) for unit in (1, 0.01))
    assert cast.names.tolist() == scaled.names.tolist()
    np.testing.assert_allclose(cast.confidence, scaled.confidence, atol=1e-3)


def test_an_ignored_track_gets_no_name():
    tracks, dialogue, people = play()
    hints = Hints(ignored=[0])
    for cast in (
        name_tracks(tracks, dialogue, hints=hints),
        name_tracks(tracks, dialogue, cast=list_cast(tracks, hints=hints)),
    ):
        assert cast.labels[0] == -1 and cast.names.tolist() == ["", *NAMES[people][1:]]


def test_hints_that_two_tracks_differ_outrank_the_dialogue():
    tracks, dialogue, people = play()
    one, other = np.flatnonzero(people == 0)[:2]
    cast = name_tracks(tracks, dialogue, hints=Hints(different=[(one, other)]))
    assert cast.labels[one] != cast.labels[other] and cast.names[one] != cast.names[other]


def test_a_hint_about_doubtful_tracks_costs_no_other_doubtful_track_its_name():
    tracks, dialogue, people = play()
    one, other = np.flatnonzero(people == 0)[:2]
    third = np.flatnonzero(people == 1)[0]
    cast = list_cast(tracks)
    cast.labels[[one, other, third]] = -1
    quality = tracks.quality.copy()
    quality[[one, other, third]] = 0.1
    named = name_tracks(
        replace(tracks, quality=quality), dialogue, cast=cast, hints=Hints(different=[(one, other)])
    )
    assert sorted(named.names[[one, other]]) == ["", "Ann"] and named.names[third] == "Bo"


def test_no_tracks_get_no_names():
    tracks, dialogue, _ = play()
    assert name_tracks(tracks.take([]), dialogue).names.tolist() == []


def test_a_given_name_stands_against_the_dialogue():
    tracks, dialogue, people = play()
    cast = name_tracks(tracks, dialogue, hints=Hints({int(np.argmax(people == 0)): "Annie"}))
    assert set(cast.names[people == 0]) == {"Annie"} and set(cast.names[people == 1]) == {"Bo"}


def test_the_bags_teach_the_estimator_the_faces():
    (tracks, dialogue, _), (unseen, _, people) = play(), play(1)
    bags = make_bags(tracks, dialogue)
    assert bags.classes == ("Ann", "Bo", "Cy", "Di") and bags.priors.sum() == 6
    assert not make_bags(tracks, dialogue, scenes=False).priors.any()
    given = SSMILBoost(random_state=0).fit(bags).predict(list(unseen.features[people < 4, None]))
    assert np.mean(given == NAMES[people[people < 4]]) > 0.95


def test_dialogue_must_say_which_episode_it_is_of():
    tracks, dialogue, _ = play()
    with pytest.raises(InputError, match="a Dialogue for each"):
        name_tracks(Tracks.concatenate([tracks, play(episode="e2")[0]]), dialogue)
    with pytest.raises(InputError, match="other"):
        name_tracks(tracks, {"other": dialogue})


@pytest.mark.parametrize("dialogue", ["e1.srt", None, {"e1": "e1.srt"}])
def test_what_is_no_dialogue_is_refused(dialogue):
    with pytest.raises(InputError, match="what read_dialogue returns"):
        name_tracks(play()[0], dialogue)


def test_episodes_may_be_numbers():
    tracks, dialogue, people = play(episode=3)
    assert name_tracks(tracks, {3: dialogue}).names.tolist() == NAMES[people].tolist()


def test_a_vector_of_zeros_is_nobody():
    tracks, dialogue, people = play()
    blank = np.arange(len(tracks)) % 20 == 0
    cast = name_tracks(replace(tracks, features=tracks.features * ~blank[:, None]), dialogue)
    assert (cast.labels[blank] == -1).all()
    assert cast.names.tolist() == np.where(blank, "", NAMES[people]).tolist()
