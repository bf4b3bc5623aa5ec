from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from facemil import Dialogue, Hints, Space, Tracks, list_cast, name_tracks
from facemil.cast.anisotropic import ManifoldGrouping
from facemil.errors import InputError, ModelError
from facemil.naming import baselines
from facemil.naming.appearance import NameModel, Scores, ssmil
from facemil.naming.by_track import TrackNamer, score_tracks

NAMES = np.array(["Felix", "Nora", "Otto"], object)


def episode(name, seed):
    """Tracks, dialogue and true names. Each line shows its speaker, but every fourth shows a listener."""
    random, number = np.random.default_rng(seed), np.arange(36)
    speaker, listening, start = number % 3, number % 4 == 3, 3.0 * number
    shown = (speaker + listening) % 3
    tracks = Tracks.from_arrays(
        np.eye(3).repeat(4, axis=1)[shown.repeat(3)] + random.normal(0, 0.1, (108, 12)),
        3 * np.arange(37),
        start=start,
        end=start + 3,
        episode=name,
        space=Space("made up", 0.5),
        face_offsets=3 * np.arange(37),
        times=np.arange(108) + 0.5,
        lips=np.where(listening, 0.01, 1).repeat(3),
    )
    return tracks, Dialogue.from_arrays(start, start + 3, NAMES[speaker], scene=number // 12), NAMES[shown]


def test_the_cue_labels_speakers_alone_and_the_subtitles_mistake_listeners():
    tracks, dialogue, truth = episode("e1", 0)
    speaks = truth == dialogue.speaker
    assert (baselines.cue_names(tracks, dialogue) == np.where(speaks, truth, "")).all()
    assert (baselines.subtitles_only(tracks, dialogue).best()[0] == dialogue.speaker).all()
    wordy = replace(dialogue, speaker=np.where(np.arange(36) < 5, "Otto", dialogue.speaker))
    assert set(baselines.most_frequent(tracks, wordy).best()[0]) == {"Otto"}


@pytest.mark.parametrize(
    "scorer",
    [
        baselines.nearest_track,
        partial(ssmil, prior_weight=0),
        *(partial(ssmil, posterior=posterior) for posterior in ("mean", "geometric", "noisy_or", "max")),
    ],
)
def test_learners_name_listeners_and_an_episode_without_dialogue(scorer):
    (first, dialogue, truth), (second, _, more) = episode("e1", 0), episode("e2", 1)
    names, _ = score_tracks(scorer, Tracks.concatenate([first, second]), {"e1": dialogue}, 1).best()
    assert names.tolist() == [*truth, *more]


def test_a_saved_model_names_new_tracks_by_appearance(tmp_path):
    (first, dialogue, _), (second, _, truth) = episode("e1", 0), episode("e2", 1)
    NameModel.fit(first, dialogue).save(tmp_path / "model")
    model = NameModel.load(tmp_path / "model")
    cast = name_tracks(second, {}, namer=TrackNamer(model))
    assert (cast.names == truth).all() and len(set(cast.labels)) == 3 and cast.confidence.min() > 0.5
    with pytest.raises(InputError, match="trained on made up"):
        model.scores(replace(second, space=Space("other")))
    (tmp_path / "model").write_text("not one")
    with pytest.raises(ModelError, match="not a model"):
        NameModel.load(tmp_path / "model")


def test_a_narrow_lead_is_refused_and_no_dialogue_gives_no_names():
    scores = Scores(["a", "b"], np.array([[2, -1], [0, 0.25], [-np.inf, -np.inf]]))
    assert [column.tolist() for column in scores.best(0.5)] == [["a", "", ""], [3, 0.25, 0]]
    assert Scores(["a"], np.array([[1.0], [-1.0]])).best()[0].tolist() == ["a", ""]
    tracks = episode("e1", 0)[0]
    listed = list_cast(tracks, grouping=ManifoldGrouping())
    named = name_tracks(tracks, {}, cast=listed, namer=TrackNamer())
    assert set(named.names) == {""} and (named.labels == listed.labels).all() and named.labels.max() == 2


def test_hints_outrank_the_papers_methods():
    tracks, dialogue, truth = episode("e1", 0)
    assert truth[0] == truth[6] and truth[1] != truth[2]
    hints = Hints(same=[(1, 2)], different=[(0, 6)], ignored=[4])
    listed = list_cast(tracks, hints=hints, grouping=ManifoldGrouping())
    for cast in (listed, name_tracks(tracks, dialogue, cast=listed, hints=hints, namer=TrackNamer())):
        assert cast.labels[1] == cast.labels[2] and cast.labels[0] != cast.labels[6] and cast.labels[4] == -1
    hints = Hints(names={0: "Ivo"})
    listed = list_cast(tracks, hints=hints, grouping=ManifoldGrouping())
    named = name_tracks(tracks, dialogue, cast=listed, hints=hints, namer=TrackNamer())
    assert (named.names == np.where(truth == truth[0], "Ivo", truth)).all()


def test_a_model_saved_by_the_first_release_gives_the_same_scores():
    model = NameModel.load(Path(__file__).with_name("name-model-1.npz"))
    scores = model.scores(episode("e2", 1)[0])
    assert scores.names == ["Felix", "Nora", "Otto"]
    expected = [[9.444261, -10.175691, -115.468414], [-11.546710, 8.615349, -116.376343]]
    np.testing.assert_allclose(scores.values[:2], expected, rtol=1e-5)
