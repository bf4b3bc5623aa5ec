"""Fit facemil/naming/mention_weights.json: who speaks each line, and whose name each mention is.

    python -m scripts.fit_mentions WORK            # print the left-out figures
    python -m scripts.fit_mentions WORK --write    # and then fit on all sets, and write the file

FACEMIL_EVAL_DATA and WORK are as for fit_weights.py. With WORK filled, it takes about a minute.

The real footage teaches who speaks. It is too short to teach whom a mention means, so three sets of real
dialogue are also given simulated pictures.
"""

import argparse
import csv
import json
import runpy
from collections import Counter
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

import facemil
from benchmarks import footage
from benchmarks.runs import evaluation_data, print_header, print_row
from facemil._arrays import group_best
from facemil.dialogue import Dialogue
from facemil.dialogue.lines import COLUMNS
from facemil.naming import mention_vote, turns
from facemil.naming.mentions import Kind, find_mentions
from scripts.fit_weights import Choices, fit_choices

DATA = evaluation_data() / "data"
SIMULATION = runpy.run_path(str(evaluation_data() / "tools/score_mentions.py"))
OTHER_SHOWS = [
    ("frasier-0201.srt", "frasier-0201.txt"),
    ("screenplay.srt", "screenplay.txt"),
    ("friends-0302.srt", "friends-0302.html"),
    ("friends-0409.sub", "friends-0409.html"),
]
FILMINGS = 2  # of each simulated episode, with different shots and lips
REAL_WEIGHT = 0.5  # of a line of real footage, which is there for each encoding and each pair of models
SIMULATED_WEIGHT = 0.03  # of a simulated line. There are 30 times as many
RIDGE = 0.25
WRONG_VOICES = 0.15  # the share of lines that the simulated diariser gives to another voice
CLIP_SECONDS = 180
CLIP_STARTS = 100, 400, 700, 1000
CAST_LINES = 5  # that a character must speak to be on a cast list


class Episode(NamedTuple):
    """As `vote_by_mentions` takes it."""

    index: np.ndarray
    tracks: facemil.Tracks
    dialogue: Dialogue  # with no speakers


@dataclass
class Series:
    """Episodes that share their people, with the truth."""

    episodes: list[Episode]
    speakers: list[np.ndarray]  # for each episode, the true name at each line; "" if unknown
    labels: np.ndarray  # each track's cluster
    who: np.ndarray  # each cluster's true name; "" for an extra
    weight: float  # of each line

    def part(self, first, size):
        span = slice(first, first + size)
        return replace(self, episodes=self.episodes[span], speakers=self.speakers[span])

    def batches(self, size):
        return [self.part(first, size) for first in range(0, len(self.episodes) - size + 1, size)]

    def clips(self):
        """Short pieces of each episode, as users try first."""
        for episode, true in zip(self.episodes, self.speakers, strict=True):
            for start in CLIP_STARTS:
                shown = (episode.tracks.start >= start) & (episode.tracks.end < start + CLIP_SECONDS)
                said = (episode.dialogue.start >= start) & (episode.dialogue.end < start + CLIP_SECONDS)
                lines = Dialogue(**{column: getattr(episode.dialogue, column)[said] for column in COLUMNS})
                clip = Episode(episode.index[shown], episode.tracks.take(shown), lines)
                yield replace(self, episodes=[clip], speakers=[true[said]])

    def cast(self):
        lines = Counter(np.concatenate(self.speakers))
        return {name: name for name, count in lines.items() if name and count >= CAST_LINES}

    def find_speakers(self, weights):
        return [turns.find_speakers(*each[1:], self.labels[each.index], weights) for each in self.episodes]


def unnamed_episode(index, tracks, dialogue):
    blank = Dialogue.from_arrays(
        dialogue.start, dialogue.end, "", text=dialogue.text, new_speaker=dialogue.new_speaker
    )
    return Episode(index, tracks, blank)


def real_series(run):
    """A run's tracks and clusters. A cluster is whoever most of the probes in it show."""
    labels = facemil.list_cast(run.tracks).labels
    shown = [Counter({"": 0}) for _ in range(labels.max() + 2)]  # the last is for the label -1
    for label, name, probes in zip(labels, run.names, run.probe_counts, strict=True):
        shown[label][name] += probes
    who = np.array([names.most_common(1)[0][0] for names in shown[:-1]], object)
    episodes, speakers = [], []
    for name, index in run.tracks.by_episode():
        episodes.append(unnamed_episode(index, run.tracks.take(index), run.dialogues[name]))
        speakers.append(run.dialogues[name].speaker)
    return Series(episodes, speakers, labels, who, REAL_WEIGHT)


def simulated_series(dialogues, seed):
    """Pictures drawn around real dialogue, with perfect clusters."""
    random, faces, clusters = np.random.default_rng(seed), {}, {}
    episodes, labels = [], []
    for number, dialogue in enumerate(dialogues):
        names, tracks = SIMULATION["film"](str(number), dialogue, faces, random)
        episodes.append(unnamed_episode(len(labels) + np.arange(len(tracks)), tracks, dialogue))
        labels += [clusters.setdefault(name or object(), len(clusters)) for name in names]
    who = np.array([name if isinstance(name, str) else "" for name in clusters], object)
    return Series(episodes, [each.speaker for each in dialogues], np.array(labels), who, SIMULATED_WEIGHT)


def later_seasons():
    """The conversations of turns.csv after the first season, timed by their length and cut into episodes."""
    with (DATA / "dialogue/turns.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["Season"] != "1"]

    def conversation(row):
        return int(row["Season"]), int(row["Episode"]), int(row["Dialogue_ID"])

    lines, now = [], 0.0
    for _, spoken in groupby(sorted(rows, key=conversation), conversation):
        now += 8
        for row in spoken:
            seconds = 0.8 + len(row["Utterance"]) / 20
            lines.append((now, now + seconds, row["Speaker"], row["Utterance"]))
            now += seconds + 0.4
        if len(lines) > 350:
            start, end, speaker, text = zip(*lines, strict=True)
            yield Dialogue.from_arrays(start, end, speaker, text=text)
            lines, now = [], 0.0


def simulated_sets():
    season = sorted((DATA / "dialogue/friends").glob("*.srt"))
    other = DATA / "dialogue/other"
    shows = {
        "season": [[facemil.read_dialogue(path, path.with_suffix(".html")) for path in season]],
        "later seasons": [list(later_seasons())],
        "single episodes": [[facemil.read_dialogue(other / one, other / two)] for one, two in OTHER_SHOWS],
    }
    # The seeds are not those that score_mentions.py uses.
    seeds = range(1000, 1000 + FILMINGS)
    return {
        name: [simulated_series(each, seed) for each in show for seed in seeds]
        for name, show in shows.items()
    }


def with_none(features, choice, is_chosen, weight):
    """Choices among some rows and "none of them", whose features are all 0.

    `choice` numbers each row's choice from 0, and `weight` has a value for each choice.
    """
    count = len(weight)
    features = {name: np.r_[values, np.zeros(count)] for name, values in features.items()}
    none_is_chosen = np.bincount(choice, is_chosen, count) == 0
    choice = np.r_[choice, np.arange(count)]
    return Choices(features, choice, np.r_[is_chosen, none_is_chosen], weight[choice])


def choices_of_people(features, is_near, is_right, weight):
    """A choice for each row of these tables, which have a column for each person."""
    cells = np.nonzero(is_near)
    rows = {name: np.broadcast_to(values, is_near.shape)[cells] for name, values in features.items()}
    # One character may be several clusters. The one to choose is then the one that is seen most here.
    right = np.flatnonzero(is_right[cells])
    presence = rows["nearby"] + 10 * rows.get("on screen", 0)
    is_chosen = np.zeros(len(presence), bool)
    is_chosen[right[group_best(presence[right], cells[0][right])]] = True
    return with_none(rows, cells[0], is_chosen, weight)


def fitted(parts):
    weights = fit_choices((part for part in parts if len(part.group)), RIDGE)
    return {name: round(value, 3) for name, value in weights.items()}


def diarised(dialogue, speakers, random):
    """The dialogue with the labels of a diariser that makes some mistakes."""
    voices = np.unique(speakers, return_inverse=True)[1]
    voices = np.where(random.random(len(voices)) < WRONG_VOICES, random.permutation(voices), voices)
    return replace(dialogue, speaker=np.array([f"SPEAKER_{voice}" for voice in voices], object))


def fit_speakers(all_series):
    examples, random = [], np.random.default_rng(0)
    for series in all_series:
        for episode, true in zip(series.episodes, series.speakers, strict=True):
            people, track, features = turns.picture_features(*episode[1:], series.labels[episode.index])
            truth = track >= 0, true[:, None] == series.who[people], series.weight * (true != "")
            has_voices = random.random() < 0.25
            dialogue = diarised(episode.dialogue, true, random) if has_voices else episode.dialogue
            examples.append((features, dialogue, truth))
    picture = fitted(choices_of_people(features, *truth) for features, _, truth in examples)
    second_pass = []
    for features, dialogue, truth in examples:
        turn_features = turns.turn_features(turns.choose(features, picture), dialogue)
        second_pass.append(choices_of_people(features | turn_features, *truth))
    return {"picture": picture, "turns": fitted(second_pass)}


def fit_kinds(all_series, weights):
    choices = {kind: [] for kind in Kind}
    for series in all_series:
        everyone = {name: name for name in series.who if name}
        mentions = find_mentions([each.dialogue for each in series.episodes], everyone)
        meant = np.array(mentions.names, object)
        count = np.bincount(mentions.name, minlength=len(meant))
        for short, full in sorted(mentions.short_forms, key=lambda pair: count[pair[1]]):
            if mentions.is_listed[full] and " " not in mentions.names[short]:
                meant[short] = mentions.names[full]
        for episode, speakers in enumerate(series.find_speakers(weights)):
            for kind in Kind:
                own = (mentions.episode == episode) & (mentions.kind == kind)
                lines = mentions.line[own]
                is_right = meant[mentions.name[own], None] == series.who[speakers.people]
                features = mention_vote.mention_features(speakers, lines)
                weight = np.full(len(lines), 1 / FILMINGS)
                choices[kind].append(
                    choices_of_people(features, speakers.track[lines] >= 0, is_right, weight)
                )
    return {kind.name: fitted(each) for kind, each in choices.items()}


def is_called(name, true):
    """Whether score_mentions.py would take `name` as right."""
    return any(word in SIMULATION["words"](true) for word in SIMULATION["words"](name)[:1])


def fit_pairs(all_series, weights):
    """Maximise the pseudo-likelihood: each name chooses among the free clusters, and the reverse."""
    choices = []
    for series in all_series:
        sizes = {1, 6, len(series.episodes)}
        for batch in (batch for size in sizes for batch in series.batches(size)):
            indices = [each.index for each in batch.episodes]
            speakers = list(zip(indices, batch.find_speakers(weights), strict=True))
            # Users list the cast of these episodes, or of the whole series, or give no list.
            for cast in batch.cast(), series.cast(), {}:
                choices += pair_choices(batch, speakers, cast, weights)
    return {"pairs": fitted(choices)}


def pair_choices(batch, speakers, cast, weights):
    mentions = find_mentions([each.dialogue for each in batch.episodes], cast)
    pointers, spoken = mention_vote.point(mentions, speakers, len(batch.who), weights)
    mentions = mention_vote.join_short_forms(mentions, pointers)
    name, cluster, features = mention_vote.pair_features(mentions, pointers, spoken, bool(cast))
    # Where several names fit a person, or the reverse, the true pair is of the most used of each.
    count = np.bincount(mentions.name)
    fitting = [
        pair
        for pair in np.flatnonzero(batch.who[cluster] != "")
        if is_called(mentions.names[name[pair]], batch.who[cluster[pair]])
    ]
    is_true = np.zeros(len(name), bool)
    for pair in sorted(fitting, key=lambda pair: (-count[name[pair]], -spoken[cluster[pair]])):
        is_true[pair] = not is_true[(name == name[pair]) | (cluster == cluster[pair])].any()
    for chooser, chosen in (name, cluster), (cluster, name):
        is_free = is_true | ~np.isin(chosen, chosen[is_true])
        choosers, choice = np.unique(chooser[is_free], return_inverse=True)
        rows = {feature: values[is_free] for feature, values in features.items()}
        yield with_none(rows, choice, is_true[is_free], np.ones(len(choosers)))


def flat(sets, without=None):
    return [series for name, some in sets.items() if name != without for series in some]


def fit(real, simulated):
    weights = fit_speakers(real + simulated)
    weights |= fit_kinds(simulated, weights)
    return weights | fit_pairs(simulated, weights)


def judge_speakers(series, weights):
    """The share of the lines that get the right person, and the same among those that get one."""
    given, true = [], np.concatenate(series.speakers)
    for episode in series.episodes:
        labels = series.labels[episode.index]
        track = turns.speaking_tracks(*episode[1:], labels, weights)
        given += np.where(track >= 0, series.who[labels[track]], None).tolist()
    pairs = [(one, other) for one, other in zip(given, true, strict=True) if other]
    right = sum(one == other for one, other in pairs)
    return f"{right / len(pairs):.3f} / {right / sum(one is not None for one, _ in pairs):.3f}"


def judge_names(batches, with_cast, weights):
    """The share of the characters' screen time that gets the right name, and the same of the named time."""
    total = given = right = 0.0
    for batch in batches:
        seconds = np.zeros(len(batch.who))
        for episode in batch.episodes:
            np.add.at(seconds, batch.labels[episode.index], episode.tracks.seconds)
        cast = batch.cast() if with_cast else {}
        vote = mention_vote.vote_by_mentions(batch.episodes, batch.labels, cast, with_cast, weights)
        total += seconds[batch.who != ""].sum()
        for name, cluster in zip(vote.name[vote.is_given], vote.cluster[vote.is_given], strict=True):
            given += seconds[cluster]
            right += seconds[cluster] * is_called(vote.names[name], batch.who[cluster])
    return f"{right / total:.3f} / {right / max(given, 1):.3f}"


def main(work, write):
    runs = {key: real_series(run) for key, run in footage.runs(work).items() if key.is_real}
    real = {name: [series for key, series in runs.items() if key.name == name] for name in footage.REAL}
    simulated = simulated_sets()

    random = np.random.default_rng(1)
    print_header("Left out", "Models", "lines / lines_right", "With a simulated diariser")
    for left_out in real:
        weights = fit_speakers(flat(real, left_out) + flat(simulated))
        for key, series in runs.items():
            if key.title == left_out:
                voiced = [
                    episode._replace(dialogue=diarised(episode.dialogue, true, random))
                    for episode, true in zip(series.episodes, series.speakers, strict=True)
                ]
                both = series, replace(series, episodes=voiced)
                print_row(key.title, key.models, *(judge_speakers(each, weights) for each in both))

    print()
    print_header("Left out", "Episodes at a time", "named / precision", "With the cast list")
    for left_out, some in simulated.items():
        weights = fit(flat(real), flat(simulated, left_out))
        for size in sorted({1, 6, len(some[0].episodes)}, reverse=True):
            if batches := [batch for series in some for batch in series.batches(size)]:
                print_row(left_out, size, *(judge_names(batches, cast, weights) for cast in (False, True)))
        clips = [clip for series in some for clip in series.clips()]
        print_row(left_out, "a clip", *(judge_names(clips, cast, weights) for cast in (False, True)))

    if write:
        weights = fit(flat(real), flat(simulated))
        turns.WEIGHTS_FILE.write_text(json.dumps(weights, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--write", action="store_true")
    main(**vars(parser.parse_args()))
