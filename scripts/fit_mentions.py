"""Fit facemil/naming/mention_weights.json: who speaks each line, and whose name each mention is.

    FACEMIL_EVAL_DATA=FOLDER python -m scripts.fit_mentions OUT...        # about a minute

Each OUT is facemil's output folder for one set of real footage, and is named after it: `drama-sface`.
Those sets teach who speaks. They are too short to teach whom a mention means, so three sets of real
dialogue are also given simulated pictures. The tables judge each set by weights fitted without it.
"""

import csv
import json
import runpy
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

import facemil
from benchmarks.runs import evaluation_data, print_header, print_row, scorer
from facemil.dialogue import Dialogue
from facemil.naming import mention_vote, turns
from facemil.naming.mentions import Kind, find_mentions

DATA = evaluation_data() / "data"
SIMULATION = runpy.run_path(str(evaluation_data() / "tools/score_mentions.py"))
OTHER_SHOWS = [
    ("frasier-0201.srt", "frasier-0201.txt"),
    ("screenplay.srt", "screenplay.txt"),
    ("friends-0302.srt", "friends-0302.html"),
    ("friends-0409.sub", "friends-0409.html"),
]
FILMINGS = 2  # of each simulated episode, with different shots and lips
SIMULATED_WEIGHT = 0.03  # of a line, where a real one has 1. There are 60 times as many
PRIOR_VARIANCE = 4.0  # of each weight
WRONG_VOICES = 0.15  # the share of lines that the simulated diariser gives to another voice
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
    is_real: bool

    def part(self, first, size):
        span = slice(first, first + size)
        return replace(self, episodes=self.episodes[span], speakers=self.speakers[span])

    def batches(self, size):
        return [self.part(first, size) for first in range(0, len(self.episodes) - size + 1, size)]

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


def real_series(out):
    """A run's tracks and clusters. A cluster is whoever most of the probes in it show."""
    truth, read = DATA / "footage" / out.name.split("-")[0] / "truth", scorer()["read"]
    result = facemil.load(out)
    labels = facemil.list_cast(result.tracks).labels
    probes = [probe for probe in read(truth / "probes.csv") if probe["person"]]
    label = {(row["episode"], row["track"]): labels[n] for n, row in enumerate(read(out / "tracks.csv"))}
    shown = defaultdict(Counter)
    for probe, row in zip(probes, scorer()["match_probes"](out, probes), strict=True):
        if row:
            shown[label[row["episode"], row["track"]]][probe["name"]] += 1
    who = [max(shown[cluster], key=shown[cluster].get, default="") for cluster in range(labels.max() + 1)]
    episodes, speakers = [], []
    for name, index in result.tracks.by_episode():
        episodes.append(unnamed_episode(index, result.tracks.take(index), result.dialogues[name]))
        speakers.append(result.dialogues[name].speaker)
    return Series(episodes, speakers, labels, np.array(who, object), is_real=True)


def simulated_series(dialogues, seed):
    """Pictures drawn around real dialogue, with perfect clusters."""
    random, faces, clusters = np.random.default_rng(seed), {}, {}
    episodes, labels = [], []
    for number, dialogue in enumerate(dialogues):
        names, tracks = SIMULATION["film"](str(number), dialogue, faces, random)
        episodes.append(unnamed_episode(len(labels) + np.arange(len(tracks)), tracks, dialogue))
        labels += [clusters.setdefault(name or object(), len(clusters)) for name in names]
    who = np.array([name if isinstance(name, str) else "" for name in clusters], object)
    return Series(episodes, [each.speaker for each in dialogues], np.array(labels), who, is_real=False)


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


class Choices:
    """Examples for a conditional logit. Each is a choice among some rows of features, or none of them."""

    def __init__(self):
        self.rows, self.choice, self.is_right, self.weight = [], [], [], []

    def add(self, features, choice, is_right, weight):
        """Add one row for each value of `choice`, which numbers the choices that have these weights."""
        self.names = list(features)
        self.rows.append(np.column_stack(list(features.values())).astype(float))
        self.choice.append(choice + len(self.weight))
        self.is_right.append(is_right)
        self.weight += list(weight)

    def add_tables(self, features, is_possible, is_right, weight):
        """Add a choice for each row of these tables, which have a column for each person."""
        cells = np.nonzero(is_possible)
        rows = {name: np.broadcast_to(values, is_possible.shape)[cells] for name, values in features.items()}
        self.add(rows, cells[0], is_right[cells], weight)

    def fit(self):
        """The weights with the most likelihood, under a normal prior."""
        rows, choice, is_right = map(np.concatenate, (self.rows, self.choice, self.is_right))
        weight = np.array(self.weight)
        none_is_right = np.bincount(choice, is_right, len(weight)) == 0

        def loss(coefficients):
            odds = np.exp(np.clip(rows @ coefficients, -200, 200))
            total = 1 + np.bincount(choice, odds, len(weight))
            right = none_is_right + np.bincount(choice, odds * is_right, len(weight))
            slope = weight[choice] * odds * (1 / total[choice] - is_right / right[choice])
            value = weight @ np.log(total / right) + coefficients @ coefficients / (2 * PRIOR_VARIANCE)
            return value, slope @ rows + coefficients / PRIOR_VARIANCE

        fitted = minimize(loss, np.zeros(len(self.names)), jac=True, method="L-BFGS-B").x
        return dict(zip(self.names, fitted.round(3).tolist(), strict=True))


def diarised(dialogue, speakers, random):
    """The dialogue with the labels of a diariser that makes some mistakes."""
    voices = np.unique(speakers, return_inverse=True)[1]
    voices = np.where(random.random(len(voices)) < WRONG_VOICES, random.permutation(voices), voices)
    return replace(dialogue, speaker=np.array([f"SPEAKER_{voice}" for voice in voices], object))


def fit_speakers(all_series):
    first_pass, second_pass, examples = Choices(), Choices(), []
    random = np.random.default_rng(0)
    for series in all_series:
        for episode, true in zip(series.episodes, series.speakers, strict=True):
            people, track, features = turns.picture_features(*episode[1:], series.labels[episode.index])
            is_right = true[:, None] == series.who[people]
            weight = 1.0 if series.is_real else SIMULATED_WEIGHT
            truth = track >= 0, is_right, weight * (true != "")
            first_pass.add_tables(features, *truth)
            has_voices = random.random() < 0.25
            dialogue = diarised(episode.dialogue, true, random) if has_voices else episode.dialogue
            examples.append((features, dialogue, truth))
    picture = first_pass.fit()
    for features, dialogue, truth in examples:
        second_pass.add_tables(
            features | turns.turn_features(turns.choose(features, picture), dialogue), *truth
        )
    return {"picture": picture, "turns": second_pass.fit()}


def fit_kinds(all_series, weights):
    choices = {kind: Choices() for kind in Kind}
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
                choices[kind].add_tables(features, speakers.track[lines] >= 0, is_right, weight)
    return {kind.name: each.fit() for kind, each in choices.items()}


def is_called(name, true):
    """Whether score_mentions.py would take `name` as right."""
    return any(word in SIMULATION["words"](true) for word in SIMULATION["words"](name)[:1])


def fit_pairs(all_series, weights):
    """Maximise the pseudo-likelihood: each name chooses among the free clusters, and the reverse."""
    choices = Choices()
    for series in all_series:
        speakers = series.find_speakers(weights)
        for size in {1, 6, len(speakers)}:
            for number, batch in enumerate(series.batches(size)):
                indices = [each.index for each in batch.episodes]
                own = list(zip(indices, speakers[number * size :], strict=False))
                # Users list the cast of these episodes, or of the whole series, or give no list.
                for cast in batch.cast(), series.cast(), {}:
                    add_pairs(choices, batch, own, cast, weights)
    return {"pairs": choices.fit()}


def add_pairs(choices, batch, speakers, cast, weights):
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
        choices.add(rows, choice, is_true[is_free], np.ones(len(choosers)))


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


def main(folders):
    real = defaultdict(dict)
    for out in folders:
        real[out.name.split("-")[0]][out.name] = real_series(out)
    footage = {name: list(runs.values()) for name, runs in real.items()}
    simulated = simulated_sets()

    random = np.random.default_rng(1)
    print_header("Left out", "lines / lines_right", "With a simulated diariser")
    for left_out, runs in real.items():
        weights = fit_speakers(flat(footage, left_out) + flat(simulated))
        for name, series in runs.items():
            voiced = [
                episode._replace(dialogue=diarised(episode.dialogue, true, random))
                for episode, true in zip(series.episodes, series.speakers, strict=True)
            ]
            print_row(
                name, *(judge_speakers(each, weights) for each in (series, replace(series, episodes=voiced)))
            )

    print()
    print_header("Left out", "Episodes at a time", "named / precision", "With the cast list")
    for left_out, some in simulated.items():
        weights = fit(flat(footage), flat(simulated, left_out))
        for size in sorted({1, 6, len(some[0].episodes)}, reverse=True):
            if batches := [batch for series in some for batch in series.batches(size)]:
                print_row(left_out, size, *(judge_names(batches, cast, weights) for cast in (False, True)))

    weights = fit(flat(footage), flat(simulated))
    turns.WEIGHTS_FILE.write_text(json.dumps(weights, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main([Path(folder) for folder in sys.argv[1:]])
