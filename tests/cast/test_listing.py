from dataclasses import replace

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score as agreement

from facemil import Hints, Space, Tracks, list_cast
from facemil.cast import clustering, similarity
from facemil.cast.constraints import components, overlaps
from facemil.errors import InputError

SPACE = Space("test", threshold=0.6, apart=1.0)


def tracks_of(people, noise=0.4, seed=0, centres=None, start=None, faces=2, **columns):
    """A track for each entry of `people`, one after another unless `start` is given."""
    random, people = np.random.default_rng(seed), np.asarray(people)
    centres = random.normal(size=(people.max() + 1, 64)) if centres is None else centres
    features = np.repeat(centres[people], faces, axis=0) + noise * random.normal(
        size=(faces * len(people), 64)
    )
    start = 2.0 * np.arange(len(people)) if start is None else np.asarray(start, float)
    return Tracks.from_arrays(
        features, faces * np.arange(len(people) + 1), start=start, end=start + 1, **columns
    )


@pytest.mark.parametrize("seed", range(5))
def test_overlaps_are_those_of_the_definition(seed):
    random = np.random.default_rng(seed)
    a, b = random.integers(0, 20, (2, 30))
    a_end, b_end = a + random.integers(1, 5, 30), b + random.integers(1, 5, 30)
    expected = np.nonzero((a[:, None] < b_end) & (b < a_end[:, None]))
    np.testing.assert_array_equal(overlaps(a, a_end, b, b_end), expected)


def test_components_follow_chains():
    assert components(7, np.array([[5, 6], [4, 5], [1, 4], [2, 3]])).tolist() == [0, 1, 2, 2, 1, 1, 1]


@pytest.mark.parametrize("threshold", [0.3, 0.7, 0.95])
def test_a_threshold_gives_average_linkage_at_that_cosine_distance(threshold):
    tracks = tracks_of(np.arange(120) % 9, noise=1.0, faces=1)
    expected = fcluster(linkage(tracks.features, "average", "cosine"), threshold, "distance")
    assert agreement(expected, list_cast(tracks, threshold=threshold).labels) == 1


@pytest.mark.parametrize("count", [1, 2, 7, 40])
@pytest.mark.parametrize("noise", [0, 0.1, 0.7])
@pytest.mark.parametrize("space", [None, SPACE])
def test_the_number_of_people_is_found(count, noise, space):
    people = np.arange(6 * count) % count
    assert agreement(people, list_cast(tracks_of(people, noise, space=space)).labels) == 1


def test_a_crowd_seen_once_or_twice_each_is_not_merged():
    people = np.random.default_rng(2).integers(3000, size=1500)
    assert agreement(people, list_cast(tracks_of(people, noise=0.3)).labels) > 0.99


@pytest.mark.parametrize(("dimensions", "noise"), [(512, 1.5), (512, 0.5), (128, 1.0)])
@pytest.mark.parametrize("seed", range(3))
def test_an_unknown_descriptor_needs_no_threshold(dimensions, noise, seed):
    random, people = np.random.default_rng(seed), np.arange(96) % 12
    features = random.normal(size=(12, dimensions))[people] + noise * random.normal(size=(96, dimensions))
    tracks = Tracks.from_arrays(features, np.arange(97), start=np.arange(96), end=np.arange(96) + 1)
    assert agreement(people, list_cast(tracks).labels) == 1


def test_a_photograph_is_nobody_and_the_unit_of_lips_does_not_matter():
    people = np.arange(30) % 3
    motion = np.repeat(np.where(people == 2, 0.001, 0.5), 4)
    tracks = tracks_of(
        people,
        space=Space("sface-2021dec", 0.685, 0.88),
        score=np.full(30, 0.9),
        face_offsets=4 * np.arange(31),
        times=np.arange(120) // 4 * 2 + np.arange(120) % 4 / 4,
        boxes=np.full((120, 4), 80),
        lips=motion,
    )
    for unit in 1, 0.01, 100:
        labels = list_cast(replace(tracks, lips=unit * tracks.lips)).labels
        assert labels.tolist() == [0, 1, -1] * 10


def test_leaving_an_episode_out_moves_nobody_else():
    people = np.random.default_rng(4).integers(8, size=240)
    tracks = tracks_of(people, noise=0.9, space=SPACE, episode=np.arange(240) // 80)
    whole = list_cast(tracks).labels
    assert agreement(whole[80:], list_cast(tracks.take(np.arange(80, 240))).labels) == 1


def test_a_face_that_is_picked_up_just_before_it_is_let_go_is_one_person():
    assert list_cast(tracks_of([0, 0], start=[0, 0.85], space=SPACE)).labels.tolist() == [0, 0]


def test_people_are_numbered_by_screen_time():
    assert list_cast(tracks_of([0, 1, 1, 1, 2, 2], space=SPACE)).labels.tolist() == [2, 0, 0, 0, 1, 1]


def test_twins_on_screen_together_are_two_people():
    labels = list_cast(tracks_of([0] * 8, start=np.repeat([0, 5, 10, 15], 2), space=SPACE)).labels
    assert (labels[::2] != labels[1::2]).sum() >= 3
    assert len(set(list_cast(tracks_of([0, 0], start=[0, 0], space=SPACE)).labels)) == 2


def test_a_mirror_does_not_split_a_lead():
    people, start = np.arange(60) % 3, 2.0 * np.arange(60)
    start[3] = start[0]
    assert agreement(people, list_cast(tracks_of(people, start=start, space=SPACE)).labels) == 1


def test_one_cast_across_episodes_blocks_and_batches(monkeypatch):
    monkeypatch.setattr(similarity, "PARAMS", replace(similarity.PARAMS, block_tracks=25))
    monkeypatch.setattr(clustering, "PARAMS", replace(clustering.PARAMS, batch_subclusters=8))
    people = np.r_[np.random.default_rng(1).integers(30, size=397), 30, 30, 30]  # the last is a guest
    assert agreement(people, list_cast(tracks_of(people, episode=np.arange(400) // 70)).labels) == 1


def test_clothing_places_faces_that_say_nothing_but_uniforms_do_not():
    people, poor = np.arange(60) % 2, np.arange(60) >= 56
    tracks = tracks_of(
        people, faces=1, space=SPACE, start=np.where(poor, np.arange(60), np.arange(60) // 2 * 2)
    )
    features = np.where(poor[:, None], np.random.default_rng(5).normal(size=(60, 64)), tracks.features)
    tracks = replace(tracks, features=features.astype("f"), quality=np.where(poor, 0.2, 1).astype("f"))
    dressed = replace(tracks, clothing=np.array([[0.98, 0.2], [0.2, 0.98]], "f")[people])
    assert agreement(people, list_cast(dressed).labels) == 1
    uniform = replace(tracks, clothing=np.full((60, 2), 0.5**0.5, "f"))
    np.testing.assert_array_equal(list_cast(uniform).labels, list_cast(tracks).labels)
    assert (list_cast(uniform).labels[poor] == -1).any()


def test_a_change_of_clothes_does_not_split_a_clear_face():
    people, changed = np.arange(60) % 2, np.arange(60) == 58
    tracks = tracks_of(people, noise=0.9, faces=1, space=SPACE, start=np.arange(60) // 2 * 2)
    dressed = replace(tracks, clothing=np.array([[0.98, 0.2], [0.2, 0.98]], "f")[people ^ changed])
    assert agreement(people, list_cast(dressed).labels) == 1


def test_a_prop_is_nobody():
    tracks = tracks_of([0, 0, 1, 1], space=SPACE, score=[0.9, 0.9, 0.72, 0.7], quality=[1] * 4 + [0.4] * 4)
    assert list_cast(tracks).labels.tolist() == [0, 0, -1, -1]


@pytest.mark.parametrize("episode", [None, np.arange(20) // 5])
def test_hints_outrank_looks_and_spread(episode):
    people = np.arange(20) % 4
    tracks = tracks_of(people, space=SPACE, episode=episode)
    cast = list_cast(tracks, hints=Hints({0: "Ann", 17: "Ann", 2: "Bo"}, different=[(3, 19)], ignored=[6]))
    assert cast.names.tolist() == [["Ann", "Ann", "Bo", ""][p] * (n != 6) for n, p in enumerate(people)]
    assert len(set(cast.labels[people < 2])) == 1
    assert cast.labels[3] != cast.labels[19] and cast.labels[6] == -1


def test_a_gallery_names_those_whom_it_shows():
    centres, people = np.random.default_rng(3).normal(size=(3, 64)), np.arange(10) % 2
    hints = Hints(gallery={"Ann": centres[1], "Absent": centres[2]})
    cast = list_cast(tracks_of(people, centres=centres, space=SPACE), hints=hints)
    assert cast.names.tolist() == ["", "Ann"] * 5


def test_no_track_and_one_track():
    tracks = tracks_of([0])
    assert list_cast(tracks).labels.tolist() == [0]
    assert list_cast(tracks.take([])).labels.tolist() == []


def test_refusals_name_their_cause():
    tracks = tracks_of([0, 1])
    with pytest.raises(InputError, match="threshold"):
        list_cast(tracks, threshold=float("nan"))
    with pytest.raises(InputError, match="tracks must be Tracks"):
        list_cast(tracks.features)
    with pytest.raises(InputError, match="same descriptor"):
        list_cast(tracks, hints=Hints(gallery={"Ann": np.ones(3)}))
    with pytest.raises(InputError, match="track 2"):
        list_cast(tracks, hints=Hints(ignored=[2]))
    with pytest.raises(InputError, match="both the same"):
        list_cast(tracks, hints=Hints(same=[(0, 1)], different=[(0, 1)]))
    with pytest.raises(InputError, match="give each track its episode"):
        list_cast(tracks_of(np.zeros(5000, int), start=np.zeros(5000), faces=1))
