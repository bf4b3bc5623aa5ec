from itertools import combinations

import pytest
from hand_made import ODD_TEXT, make_result
from hypothesis import given, settings
from hypothesis import strategies as st

from facemil.errors import InputError


def moments(rows):
    return [(row["episode"], row["start"], row["end"]) for row in rows]


def test_one_person_by_name_by_id_or_by_label(season):
    expected = [("s1/e01", 0, 9), ("s1/e01", 10, 12), ("e03", 12, 13)]
    assert moments(season.find(" ann ")) == moments(season.find(7)) == moments(season.find("7")) == expected
    assert moments(season.find("Person 4")) == [("e03", 2, 5)]


def test_people_together_and_a_speaker(season):
    assert moments(season.find("Ann", ODD_TEXT)) == [("s1/e01", 1, 3)]
    assert moments(season.find(speaking="Ann")) == [("s1/e01", 0, 2), ("s1/e01", 7, 8)]
    assert moments(season.find("Ann", ODD_TEXT, speaking="Ann")) == [("s1/e01", 1, 2)]
    assert season.find("Ann", 4) == []


def test_a_gap_joins_moments_within_an_episode(season):
    assert moments(season.find("Ann", max_gap=100)) == [("s1/e01", 0, 12), ("e03", 12, 13)]


def test_a_speaker_with_no_face_can_be_found():
    result = make_result({"e": [(0, 9, 0, "Ann")]}, lines={"e": [(5, 6, "Bo", "Hello?")]})
    assert moments(result.find("Ann", speaking="bo")) == [("e", 5, 6)]


@pytest.mark.parametrize(
    ("people", "options", "message"),
    [
        ((), {}, "--with"),
        (("Zed",), {}, "'Zed' is no name"),
        ((-1,), {}, "-1 is no name"),
        ((), {"speaking": ""}, "no speaker"),
        ((["Ann"],), {}, "a name or a number"),
        (("Ann",), {"max_gap": float("nan")}, "gap"),
    ],
)
def test_a_wrong_question_is_named(season, people, options, message):
    with pytest.raises(InputError, match=message):
        season.find(*people, **options)


TRACKS = st.lists(st.tuples(st.integers(0, 14), st.integers(0, 5), st.integers(-1, 2)), max_size=8)


@settings(deadline=None, derandomize=True, max_examples=60)
@given(TRACKS, TRACKS)
def test_find_and_the_together_table_agree_with_counting_each_second(first, second):
    episodes = {"a": first, "b": second}
    result = make_result(
        {id: [(at, at + n, who, "") for at, n, who in rows] for id, rows in episodes.items()}
    )

    def seconds_of(id, person):
        return {at + step for at, n, who in episodes[id] if who == person for step in range(n)}

    together = {
        (row["episode"], row["person"], row["other"]): row["seconds"] for row in result.rows("together")
    }
    for pair in combinations(sorted(result.people.ids.tolist()), 2):
        found = moments(result.find(*pair))
        for id in episodes:
            shared = sorted(seconds_of(id, pair[0]) & seconds_of(id, pair[1]))
            assert [
                at for each, start, end in found if each == id for at in range(int(start), int(end))
            ] == shared
            assert together.pop((id, *pair), None) == (len(shared) or None)
    assert not together
