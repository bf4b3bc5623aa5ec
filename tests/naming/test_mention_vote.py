"""Which face each mentioned name belongs to."""

import itertools

import numpy as np
import pytest
from conversations import conversation

import facemil
from facemil.naming.mention_vote import match, vote_by_mentions

CAST = ["Ann", "Michael", "Zoe"]
SMALL_TALK = "I know that you have it."


def scene(one, other, remark):
    """Two people take turns, and the first makes one remark. Then nobody is seen for a while."""
    texts = [SMALL_TALK] * 4 + [remark] + [SMALL_TALK] * 3
    turns = [(text, (one, other)[number % 2], [one, other]) for number, text in enumerate(texts)]
    return turns + [(SMALL_TALK, -1, [])] * 11


def episode(names=CAST):
    """Each person addresses each of the others once."""
    pairs = itertools.permutations(range(len(names)), 2)
    return [line for one, other in pairs for line in scene(one, other, f"Is it for you, {names[other]}?")]


def vote(episodes, characters=None, only_listed=False):
    parts, labels = [], []
    for lines in episodes:
        tracks, dialogue, people = conversation(lines)
        parts.append((len(labels) + np.arange(len(tracks)), tracks, dialogue))
        labels += people.tolist()
    return vote_by_mentions(parts, np.array(labels, int), characters, only_listed), np.array(labels)


def given(episodes, **options):
    result, _ = vote(episodes, **options)
    rows = zip(result.cluster[result.is_given], result.name[result.is_given], strict=True)
    return {cluster: result.names[name] for cluster, name in rows}


@pytest.mark.parametrize("episodes", [2, 100])
def test_a_name_goes_to_the_one_who_is_addressed(episodes):
    assert given([episode()] * episodes) == dict(enumerate(CAST))


def test_evidence_adds_up_and_a_few_mentions_are_never_sure():
    best = [vote([episode()] * count)[0].probability.max() for count in (1, 3, 10)]
    assert best[0] < 0.9 < best[1] < best[2] < 1


def test_a_name_goes_to_the_one_who_says_it_of_themselves():
    assert given([scene(0, 1, "I'm Ann.")] * 3) == {0: "Ann"}


def test_thin_evidence_gives_a_candidate_and_no_name():
    result, _ = vote([[(SMALL_TALK, 0, [0, 1, 2]), ("Wait, Ann.", 0, [0, 1, 2]), (SMALL_TALK, 1, [0, 1, 2])]])
    assert not result.is_given.any()
    assert [(each.cluster, each.name, each.examples) for each in result.candidates([])] == [
        (1, "Ann", [(0, 1)])
    ]
    assert result.candidates(["Ann"]) == []
    assert result.bags == []


def test_a_clip_needs_clearer_evidence_than_an_episode():
    clip = scene(0, 1, "Is it for you, Ann?")
    elsewhere = [(SMALL_TALK, -1, [])] * 100
    options = {"characters": {"Ann": "Ann"}}
    assert given([clip], **options) == {}
    assert given([clip + elsewhere], **options) == {1: "Ann"}


def test_name_tracks_names_people_and_their_lines_from_subtitles_alone():
    tracks, dialogue, people = conversation(episode() * 3)
    cast = facemil.name_tracks(tracks, dialogue)
    assert cast.names.tolist() == [CAST[person] for person in people]
    (speakers,) = cast.speakers.values()
    assert cast.names[speakers[:4]].tolist() == ["Ann", "Michael"] * 2
    assert set(facemil.name_tracks(tracks, dialogue, characters=["Zoe Park"]).names) == {"", "Zoe Park"}


def test_somebody_who_is_only_talked_about_gets_no_face():
    gossip = scene(0, 1, "I saw Ruth there.") + scene(1, 0, "I saw Ruth there.")
    assert given([scene(0, 1, "Hello, Ruth!")] + [gossip] * 100) == {}


def test_a_nickname_joins_its_full_name():
    assert given([episode(["Ann", "Mike", "Zoe"])] * 2 + [episode()]) == dict(enumerate(CAST))


def test_a_nickname_of_another_face_stays_apart():
    assert given([episode(["Ann", "Michael", "Mike"])] * 3) == {0: "Ann", 1: "Michael", 2: "Mike"}


def test_a_second_name_does_not_go_to_somebody_else():
    unnamed = ["Ann", "honey", "honey"]
    assert given([episode(unnamed)] * 20 + [episode(["Dr. Lee", *unnamed[1:]])] * 8) == {0: "Ann"}


def test_a_cast_list_spells_the_names_and_allows_no_other():
    characters = {name: name for name in ("Ann Lee", "Michael Okafor", "Ruth")}
    episodes = [episode(["Ann", "Mike", "Zoe"])] * 2
    assert given(episodes, characters=characters, only_listed=True) == {0: "Ann Lee", 1: "Michael Okafor"}
    assert given(episodes, characters=characters)[2] == "Zoe"


def test_bags_hold_the_addressed_and_rule_out_the_speaker():
    result, labels = vote([episode()] * 2)
    holds = [
        (CAST.index(result.names[bag.name]) in labels[bag.tracks], bag.probability > 0.5)
        for bag in result.bags
    ]
    assert sorted(holds) == [(False, False)] * 12 + [(True, True)] * 12


@pytest.mark.parametrize(
    "episodes", [[], [[]], [[("Hi, Ann, it is you.", 0, [])]], [scene(0, 1, SMALL_TALK)]]
)
@pytest.mark.parametrize("characters", [None, {"Ann": "Ann"}])
def test_no_evidence_gives_nothing(episodes, characters):
    result, _ = vote(episodes, characters, only_listed=bool(characters))
    assert (len(result.name), result.bags, result.candidates([])) == (0, [], [])


def test_matching_is_exact_on_a_tree():
    name, cluster, log_odds = np.array([0, 0, 1, 1]), np.array([0, 1, 1, 2]), np.array([0.5, 1.0, 2.0, -1.0])
    subsets = np.array(list(itertools.product([False, True], repeat=4)))
    is_matching = [len(set(name[rows])) == len(set(cluster[rows])) == rows.sum() for rows in subsets]
    odds = np.exp(subsets @ log_odds) * is_matching
    assert match(name, cluster, log_odds, np.full(2, 1000)) == pytest.approx(
        odds @ subsets / odds.sum(), abs=1e-4
    )
