"""A cast stays as the user left it, whatever the method proposes in later runs."""

import copy
import logging
import shutil
import zlib
from dataclasses import replace

import numpy as np
import pytest

import facemil
from facemil.corpus import Editor
from facemil.corpus.gallery import recognise
from facemil.errors import InputError

pytestmark = pytest.mark.usefixtures("no_workers")


def propose(series, regroup):
    """Let the method give `regroup(true people, tracks)` as its groups, or those and a name for each."""

    def identify(tracks, dialogues, **_):
        truth = tracks.features[tracks.offsets[:-1]].argmax(axis=1)
        answer = regroup(truth, tracks)
        groups, names = answer if isinstance(answer, tuple) else (answer, {})
        names = np.array([names.get(group, "") for group in groups], object)
        return facemil.Cast.ranked(groups, names, np.ones(len(groups)), tracks.seconds)

    series.method.identify = identify


def who(result):
    return {(row["episode"], row["track"]): (row["person"], row["name"]) for row in result.rows("tracks")}


def called(result, name):
    return {track for track, (_, its_name) in who(result).items() if its_name == name}


def video(series, *names):
    return [series.folder / f"{name}.mp4" for name in names]


def test_a_correction_never_asks_the_method_again(series):
    series.add("e1", "e2")
    before = who(series.run())
    series.method.identify = None
    for words in (("split", "e1:2"), ("ignore", "e2:3"), ("name", "e1:2", "Zed")):
        after = who(series.correct(*words))
        assert {
            f"{episode}:{track}"
            for episode, track in after
            if after[episode, track] != before[episode, track]
        } == {words[1]}
        before = after


def test_an_ignored_stray_does_not_take_a_lead_with_it(series):
    series.add("e1", shots=[[0]] * 9 + [[5]])
    series.add("e2", "e3", shots=[[0], [1]] * 5)
    propose(series, lambda truth, _: truth)
    series.correct("ignore", series.run().cast.labels[9])
    series.add("e4", shots=[[6]] * 10)
    for joined_with in (0, 6):  # the lead, then a newcomer
        propose(series, lambda truth, _, other=joined_with: np.where(truth == 5, other, truth))
        result = series.run(video(series, "e1", "e3", *["e4"] * (joined_with == 6)))
        assert result.ignored.tolist() == [9]


def test_an_ignored_poster_is_ignored_in_new_episodes(series):
    series.add("e1")
    series.run()
    series.correct("ignore", 2)
    assert series.run(series.add("e2"), add=True).ignored.tolist() == [5, 8, 11, 18, 21, 24]


@pytest.mark.parametrize("typed", [False, True])
def test_a_name_stays_with_its_video_when_another_takes_its_id(series, typed):
    series.run(series.add("s1/e01"))
    if typed:
        (series.out / "corrections.csv").write_text("action,episode,time,name\nname,e01,5,Ann\n")
    else:
        series.correct("name", 0, "Ann")
    result = series.run(series.add("s2/e01", shots=[[7, 8], [7], [8], [7]]))
    assert not called(result, "Ann")
    assert "Ann" in result.notes[0]
    assert called(series.run(), "Ann") == {("s1/e01", track) for track in (0, 2, 4, 6, 9, 12)}


def test_a_row_whose_episode_is_retyped_means_that_episode(series):
    series.add("e1", "e2")
    series.run()
    series.correct("ignore", "e1:2")
    file = series.out / "corrections.csv"
    file.write_text(file.read_text("utf-8").replace("track,e1,", "track,e2,"), "utf-8")
    assert series.correct().ignored.tolist() == [13 + 2]


def test_a_later_season_gets_the_people_and_names_of_an_earlier(series):
    series.run(series.add("s1/e01"))
    ann = series.correct("name", "e01:1", "Ann").cast.labels[1]
    season = series.add("s2/e01", shots=[[4], [1], [4], [1], [1]])
    for result in (series.run(season), series.run(season)):
        assert [*who(result).values()] == [(3, ""), (ann, "Ann"), (3, ""), (ann, "Ann"), (ann, "Ann")]


def test_names_outlast_the_episode_that_they_came_from(series, caplog):
    cues = series.add("e1").with_suffix(".srt")
    cues.write_text("1\n00:00:04,000 --> 00:00:08,000\nANN: Good morning.\n")
    series.add("e2")
    propose(series, lambda truth, _: (truth, {0: "Ann"}))
    series.run()
    whole = who(series.correct("name", "e1:1", "Bo"))
    for names in ({}, {2: "Ann"}):  # with less to go by, it finds no name, or a wrong one
        propose(series, lambda truth, _, names=names: (truth, names))
        assert who(series.run(video(series, "e2"))).items() <= whole.items()
    propose(series, lambda truth, _: truth)
    with caplog.at_level(logging.WARNING):
        assert set(series.run().cast.names) == {"", "Bo"}
    assert "no longer finds these names: Ann" in caplog.text


def test_a_confirmed_person_keeps_their_tracks_and_their_name(series):
    series.add("e1")
    propose(series, lambda truth, _: (truth, {0: "Ann"}))
    hers = called(series.run(), "Ann")
    series.correct("confirm", "Ann")
    # Now the method takes half of her tracks for person 1, and gives her name to a newcomer.
    propose(
        series, lambda truth, tracks: (np.where((truth == 0) & (tracks.start > 12), 1, truth), {9: "Ann"})
    )
    result = series.run(series.add("e2", shots=[[9]] * 20), add=True)
    assert called(result, "Ann") == hers
    assert len({who(result)[track] for track in hers}) == 1
    assert not called(series.correct("name", "Ann", "Anne"), "Ann")
    series.correct("undo")
    series.correct("undo")
    assert len(called(series.run(), "Ann")) == 20


def test_people_whom_the_user_parted_stay_apart_in_new_episodes(series):
    propose(series, lambda truth, _: np.minimum(truth, 1))  # it cannot tell 1 from 2
    series.run(series.add("e1"))
    series.correct("split", "e1:1", "e1:5")
    series.correct("name", "e1:5", "Cy")
    result = series.run(series.add("e2"), add=True)
    assert called(result, "Cy") == {(episode, track) for episode in ("e1", "e2") for track in (5, 8, 11)}


def test_adding_needs_no_earlier_video_and_gives_what_one_run_gives(series, tmp_path):
    series.add("s1/e1", "s1/e2", "s2/e3")
    series.run(out=tmp_path / "whole")
    series.run(series.folder / "s1")
    shutil.rmtree(series.folder / "s1")
    series.method.key = "a later version"
    series.method.calls()
    series.run(series.folder / "s2", add=True)
    assert series.method.analysed() == ["e3"]
    assert series.tables() == series.tables(tmp_path / "whole")
    (series.folder / "s2/e3.mp4").rename(series.folder / "s2/moved.mp4")
    series.run(series.folder / "s2", add=True)
    assert series.tables() == series.tables(tmp_path / "whole")
    assert [each.id for each in series.run(series.add("s3/e1"), add=True).episodes] == [
        "e1",
        "e2",
        "e3",
        "s3/e1",
    ]


def test_options_are_remembered_until_they_are_cleared(series, tmp_path):
    series.add("e1").with_suffix(".srt").write_text("1\n00:00:04,000 --> 00:00:08,000\nEVE: Hello.\n")
    (series.folder / "e1.fr.srt").write_text("1\n00:00:04,000 --> 00:00:08,000\nEVE: Bonjour.\n")
    (aliases := tmp_path / "aliases.csv").write_text("alias,name\nEve,Eve Lee")
    (extra := tmp_path / "extra.csv").write_text("action,episode,time,name\nname,e1,9,Bo")
    series.run(aliases=aliases, language="fr", corrections=extra)
    aliases.unlink()

    def seen(result):
        (line,) = result.rows("lines")
        return line["speaker"], line["text"], "Bo" in result.cast.names

    assert seen(series.run()) == ("Eve Lee", "Bonjour.", True)
    assert seen(series.run(aliases=False)) == ("Eve", "Bonjour.", True)
    series.run(language=False, corrections=False)
    assert seen(series.run()) == ("Eve", "Hello.", False)


def test_another_run_is_a_gallery_that_the_folder_remembers(series, tmp_path):
    series.run(series.add("first/e1"))
    series.correct("name", "e1:1", "Ann")
    film, out = series.add("film", shots=[[4], [1], [4], [1], [1]]), tmp_path / "film"
    assert series.run(film, out, gallery=series.out).cast.names.tolist() == ["", "Ann", "", "Ann", "Ann"]
    with pytest.raises(InputError, match="its own people"):
        series.run(film, out, gallery=out)
    series.correct("name", "Ann", "Anne")
    assert "Anne" in series.run(film, out).cast.names
    shutil.rmtree(series.out)
    assert "Anne" in series.run(film, out).cast.names
    assert set(series.run(film, out, gallery=False).cast.names) == {""}
    assert set(series.run(film, out).cast.names) == {""}


def test_a_name_outlasts_the_loss_of_the_track_that_it_points_at(series):
    series.add("e1")
    series.run()
    series.correct("name", 0, "Ann")
    assert len(called(series.correct("skip", "e1", 0, 4), "Ann")) == 5
    assert len(called(series.correct("undo"), "Ann")) == 6


def test_a_time_that_is_rounded_down_finds_its_own_track(series):
    analyse = series.method.analyse

    def one_face_a_track(*arguments, **options):
        footage = analyse(*arguments, **options)
        tracks, first = footage.tracks, footage.tracks.face_offsets[:-1]
        late = {name: getattr(tracks, name) + 0.0004 for name in ("start", "end")}
        faces = {"times": late["start"], "boxes": tracks.boxes[first], "lips": tracks.lips[first]}
        return replace(
            footage, tracks=replace(tracks, face_offsets=np.arange(len(tracks) + 1), **late, **faces)
        )

    series.method.analyse = one_face_a_track
    series.add("e1")
    series.run()
    series.correct("ignore", "e1:3")
    (fresh := series.out.with_name("fresh")).mkdir()
    shutil.copy(series.out / "corrections.csv", fresh)
    assert series.run(out=fresh).ignored.tolist() == [3]


def fickle(truth, tracks):
    """Mistakes and names that differ wholly from one set of episodes to the next."""
    random = np.random.default_rng(zlib.crc32(tracks.features.tobytes()))
    groups = np.where(truth == random.integers(6), random.integers(6), truth)
    groups = np.where(random.random(len(truth)) < 0.15, random.integers(-1, 9, len(truth)), groups)
    return groups, dict(zip(random.permutation(6).tolist(), ("Ann", "Bo", "Cy"), strict=False))


class Promises:
    """What the user's edits have settled. A track is (episode, number)."""

    def __init__(self):
        self.person, self.name, self.ignored = {}, {}, set()

    def check(self, result):
        now = who(result)
        ignored = {track for index, track in enumerate(now) if index in result.ignored}
        assert self.ignored & now.keys() <= ignored
        for track in (self.person.keys() & now.keys()) - self.ignored:
            assert now[track][0] == self.person[track]
        for person, name in now.values():
            assert name == self.name.get(person, name)
            assert name not in self.name.values() or self.name.get(person) == name

    def correct(self, series, random, before, fresh_name):
        """Make a random correction, check that it keeps to its scope, and note what it settles."""
        counted = [track for track, (person, _) in before.items() if person is not None]
        track, other = (counted[index] for index in random.choice(len(counted), 2, replace=False))
        (person, name), other_person = before[track], before[other][0]
        theirs = {each for each in counted if before[each][0] == person}
        both = theirs | {each for each in counted if before[each][0] == other_person}
        word = "{}:{}".format(*track)
        choices = [
            (("name", person, fresh_name), theirs),
            (("name", word, fresh_name), {track} if name else theirs),
            (("confirm", person), theirs),
            (("split", word), {track}),
            (("ignore", word), {track}),
            (("ignore", person), theirs),
            (("merge", person, other_person), both)
            if person != other_person
            else (("split", word, "{}:{}".format(*other)), theirs),
        ]
        words, scope = choices[random.integers(len(choices))]
        after = who(series.correct(*words))
        assert {each for each in before if before[each] != after[each]} <= scope

        new_person, new_name = after[track]
        if words[0] == "ignore":
            assert {after[each] for each in scope} == {(None, "")}
            self.ignored |= scope
            if words[1] == person:
                self.ignored |= {each for each, its in self.person.items() if its == person}
                self.name.pop(person, None)
            return
        if words[0] == "merge":
            assert len({after[each] for each in scope}) == 1
            self.person = {each: new_person if its in words else its for each, its in self.person.items()}
            self.name = {its: name for its, name in self.name.items() if its not in words}
        if words[0] == "name":
            assert {after[each] for each in scope} == {(new_person, fresh_name)}
        if words[0] == "split" and len(theirs) == 1:
            return
        self.person |= {each: after[each][0] for each in scope}
        if new_name and words[0] != "split":
            self.name[new_person] = new_name


@pytest.mark.parametrize("seed", range(18, 23))
def test_no_edit_is_lost_or_lands_on_another_face(series, killed_at_each_step, seed):
    random = np.random.default_rng(seed)
    episodes = [f"e{number}" for number in range(5)]
    for episode in episodes:
        series.add(episode, shots=[random.permutation(6)[:2].tolist() for _ in range(10)])
    propose(series, fickle)
    result, promises, history = series.run(video(series, "e0", "e1")), Promises(), []

    for step in range(25):
        before, earlier = who(result), copy.deepcopy(promises)
        some = video(series, *random.permutation(episodes)[: random.integers(1, 4)])
        kind = random.choice(["correct", "correct", "correct", "undo", "run", "add", "subset"])
        if kind == "correct" and sum(person is not None for person, _ in before.values()) < 2:
            continue
        if kind == "undo" and not history:
            continue
        commands = {
            "correct": lambda: promises.correct(series, random, before, f"Name {step}"),  # noqa: B023
            "undo": lambda: series.correct("undo"),
            "run": series.run,
            "add": lambda: series.run(some, add=True),  # noqa: B023
            "subset": lambda: series.run(some),  # noqa: B023
        }
        old_tables, is_made = series.tables(), True
        if random.random() < 0.2:
            states = killed_at_each_step(series.out, commands[kind])
            new_tables = series.tables()
            shutil.rmtree(series.out)
            states[random.integers(len(states))].rename(series.out)
            facemil.load(series.out)
            assert series.tables() in (old_tables, new_tables)
            is_made = series.tables() == new_tables
        else:
            commands[kind]()

        if not is_made:
            promises = earlier
        elif kind == "correct":
            history.append(earlier)
        elif kind == "undo":
            promises = history.pop()
        result = facemil.load(series.out)
        promises.check(result)
        now = who(result)
        if kind in ("run", "add", "subset"):
            # A person whom the user has named takes no track that was somebody else's.
            for track in before.keys() & now.keys():
                if now[track][0] in promises.name or list(now).index(track) in result.ignored:
                    assert before[track][0] in (None, now[track][0])
    promises.check(series.run())


def test_an_editor_takes_in_what_others_do(series):
    series.add("e1", "e2")
    series.run()
    editor = Editor(series.out, series.method)
    tracks = editor.result.tracks
    assert not editor.can_undo and not editor.refresh()
    assert editor.apply("move", [0, 2, 5], "Zed") == (
        "2 tracks of person 0 -> person 3 (Zed); 1 track of person 2 -> person 3 (Zed)"
    )
    series.correct("name", 1, "Bo")
    editor.apply("ignore track", [4, 6])
    assert editor.result.tracks is tracks
    assert (len(called(editor.result, "Zed")), len(called(editor.result, "Bo"))) == (3, 8)
    editor.undo()
    editor.write_tables()
    assert who(facemil.load(series.out)) == who(editor.result)
    assert not len(editor.result.ignored)

    with (series.out / "corrections.csv").open("a") as file:
        file.write("ignore track,e2,5\n")
    assert editor.refresh() and editor.result.ignored.tolist() == [15]
    series.run(video(series, "e2"))
    with pytest.raises(InputError, match="look again"):
        editor.apply("confirm", [0])


def test_a_stranger_is_not_taken_for_the_nearest_of_the_folders_people():
    ann, bo, nuisance = np.eye(3)
    known = {7: np.array([ann]), 9: np.array([bo])}
    faces = np.repeat(
        [ann + 0.2 * nuisance, 1.1 * bo + ann], 3, axis=0
    )  # the second is only a little nearer Bo
    tracks = facemil.Tracks.from_arrays(faces, np.arange(7), start=np.arange(6), end=np.arange(6) + 1)
    proposal = facemil.Cast(np.repeat([0, 1], 3), np.full(6, "", object), np.ones(6))
    assert recognise(proposal, tracks, known) == {0: 7}


@pytest.fixture
def ann_found_later(series):
    """The user called a stray Ann and then ignored it. A later run gives the name to person 0."""
    series.add("e1", shots=[[0], [1]] * 4 + [[5]])
    propose(series, lambda truth, _: truth)
    series.run()
    series.correct("name", "e1:8", "Ann")
    series.correct("ignore", "e1:8")
    propose(series, lambda truth, _: (truth, {0: "Ann"}))
    assert called(series.run(), "Ann") == {("e1", track) for track in (0, 2, 4, 6)}
    return series


def test_a_name_whose_person_has_no_track_left_is_free(ann_found_later):
    assert called(ann_found_later.correct("name", "e1:2", "Bo"), "Bo") == {("e1", 2)}
    assert len(called(ann_found_later.correct("name", "e1:1", "Ann"), "Ann")) == 7


def test_a_name_that_was_free_again_can_be_confirmed(ann_found_later):
    hers = called(ann_found_later.correct("confirm", "Ann"), "Ann")
    propose(ann_found_later, lambda truth, _: (truth, {1: "Ann"}))
    assert called(ann_found_later.run(), "Ann") == hers
    assert called(ann_found_later.correct("confirm", "e1:8"), "Ann") == hers


def test_merging_by_two_unnamed_tracks_keeps_the_persons_name(series):
    def identify(tracks, dialogues, **_):
        names = np.array(["", "", "Ann", "", "Ann", ""], object)
        return facemil.Cast(np.array([0, 1] * 3), names, np.ones(6))

    series.method.identify = identify
    series.run(series.add("e1", shots=[[0], [1]] * 3))
    assert series.correct("merge", "e1:1", "e1:0").cast.names.tolist() == ["Ann"] * 6


def test_adding_a_video_again_keeps_its_lines_and_reports_unreadable_subtitles(series, caplog):
    cues = series.add("e1").with_suffix(".srt")
    cues.write_text("1\n00:00:04,000 --> 00:00:08,000\nANN: Good morning.\n")
    first = series.run()
    cues.unlink()
    assert series.run(add=True).rows("episodes") == first.rows("episodes")
    cues.write_text("These are no subtitles.")
    result = series.run(add=True)
    assert result.rows("lines") == first.rows("lines")
    assert "e1.srt" in result.episodes[0].message and "e1.srt" in caplog.text


def test_a_row_whose_track_is_gone_is_not_said_to_be_unapplied(series):
    series.run(series.add("e1"))
    series.correct("name", "e1:0", "Ann")  # her whole person
    series.correct("ignore", "e1:1")
    result = series.correct("skip", "e1", 0, 4)
    assert len(called(result, "Ann")) == 5
    (note,) = result.notes
    assert "line 3 (ignore track) still holds, but e1 no longer has that track" in note


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_a_name_that_is_retyped_keeps_its_person_while_its_episode_is_away(series, is_forgotten):
    series.add("e1", "e2")
    series.run()
    before = who(series.correct("name", "e1:1", "Anne"))
    facemil.forget(series.out, "e1") if is_forgotten else series.run(video(series, "e2"))
    file = series.out / "corrections.csv"
    file.write_text(file.read_text("utf-8").replace("Anne", "Ann"), "utf-8")
    result = series.correct()
    assert who(result)["e2", 1] == (before["e2", 1][0], "Ann")
    assert not result.notes


def test_a_name_that_is_retyped_keeps_the_tracks_that_its_person_has_gained(series):
    propose(series, lambda truth, _: (np.minimum(truth, 1), {1: "Bo"}))
    series.run(series.add("e1", shots=[[1], [1], [2]]))
    series.correct("name", "e1:2", "Si")
    propose(series, lambda truth, _: (truth, {1: "Bo"}))
    theirs = called(series.run(series.add("e2", shots=[[2], [2]]), add=True), "Si")
    file = series.out / "corrections.csv"
    file.write_text(file.read_text("utf-8").replace("Si", "Cy"), "utf-8")
    assert called(series.correct(), "Cy") == theirs == {("e1", 2), ("e2", 0), ("e2", 1)}
