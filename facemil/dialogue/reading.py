"""Subtitles and a transcript in, timed and named lines out."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby
from os import PathLike
from pathlib import Path

import numpy as np

from facemil.dialogue.alignment import Break, align
from facemil.dialogue.characters import Aliases, characters, read_aliases
from facemil.dialogue.lines import WELL_MATCHED, Dialogue, join_notes
from facemil.dialogue.names import Label
from facemil.dialogue.source import spoken
from facemil.dialogue.speeches import Speech
from facemil.dialogue.subtitles import Cues, read_subtitles
from facemil.dialogue.transcript import read_transcript
from facemil.dialogue.turns import Turn, carry_names, read_turns, share_time
from facemil.errors import DialogueError

LEAST_COVERAGE = 0.25
LEAST_NAMED = 0.1  # subtitles that name fewer lines name the voices off screen, which would mislead
LEAST_PLACED = 0.25  # of a turn's text: a stray "Oh." that matches says little of the rest
SCENE_PAUSE = 10.0  # seconds of silence that part scenes where nothing else does
SENTENCE_END = re.compile(r"(?<=[.!?…] )(?<!Mr\. )(?<!Mrs\. )(?<!Dr\. )(?=\W{0,9}\w)|(?<=[。！？])(?=\w)")
NOBODY = Label("")


def read_dialogue(
    subtitles: str | PathLike | Cues,
    transcript: str | PathLike | None = None,
    *,
    encoding: str | None = None,
    aliases: str | PathLike | Aliases | None = None,
    rate: float | None = None,
) -> Dialogue:
    """Find who speaks each line of the subtitles, from the transcript or from the subtitles' own labels.

    `encoding` overrides detection for the subtitles and the transcript. `aliases` is an alias file, or a
    mapping from a label to the character's name. `rate` is the video's frames a second, for subtitles that
    count frames. Raises DialogueError if a file cannot be read, or if no speakers can be told.
    """
    cues = subtitles if isinstance(subtitles, Cues) else read_subtitles(Path(subtitles), encoding, rate)
    if not isinstance(aliases, Mapping):
        aliases = {} if aliases is None else read_aliases(aliases)
    turns = read_turns(cues)
    if not turns:
        raise DialogueError(f"{cues.source} holds no speech")
    carry_names(turns)
    named = sum(bool(turn.label and turn.label.name) for turn in turns)
    self_named, note = named >= LEAST_NAMED * len(turns), cues.note
    if transcript is not None:
        try:
            return _with_transcript(turns, cues, Path(transcript), encoding, aliases)
        except DialogueError as error:
            if not self_named:
                raise
            note = join_notes(note, str(error), "the names are the subtitles' own")
    if not self_named:
        raise DialogueError(
            f"{cues.source} names the speaker of {named} of its {len(turns)} lines: give a transcript too"
        )
    names = characters((turn.label.name for turn in turns if turn.label), aliases)
    return replace(_dialogue([_renamed(turn, turn.label, names) for turn in turns]), note=note)


def _with_transcript(
    turns: list[Turn], cues: Cues, path: Path, encoding: str | None, aliases: Aliases
) -> Dialogue:
    speeches = read_transcript(path, encoding)
    # Subtitles often put two speakers in a cue without a dash, so each sentence finds its own.
    sentences = [SENTENCE_END.split(turn.text) for turn in turns]
    breaks = []
    for turn, parts in zip(turns, sentences, strict=True):
        breaks += [Break.SPEAKER if turn.changes else Break.CUE] + [Break.SENTENCE] * (len(parts) - 1)
    texts = [" ".join(speech.lines) for speech in speeches]
    found = align([part for parts in sentences for part in parts], breaks, list(map(spoken, texts)))
    if found.coverage < LEAST_COVERAGE:
        raise DialogueError(
            f"{path} does not match {cues.source}: only {found.matched:.0%} of the subtitles' words matched, "
            "so it may be for another episode, or in another language or encoding"
        )

    for speech, text in zip(speeches, texts, strict=True):
        speech.label = speech.label.heard_as(text)
    sources = (
        speeches[number] if number >= 0 and (certain or not speeches[number].doubtful) else None
        for number, certain in zip(found.speech.tolist(), found.certain.tolist(), strict=True)
    )
    own = [turn.label.name for turn in turns if turn.label]
    names = characters([*(speech.label.name for speech in speeches if not speech.doubtful), *own], aliases)
    cast = {names[speech.label.name] for speech in speeches} - {""}
    lines, scenes = [], []
    for turn, parts in zip(turns, sentences, strict=True):
        for line, source in _split(turn, parts, [next(sources) for _ in parts]):
            lines.append(_renamed(line, _label(turn.label, source, names, cast), names))
            scenes.append(source.scene if source else 0)
    dialogue = _dialogue(lines, scenes if speeches[0].scene != speeches[-1].scene else None)
    note = cues.note
    if found.matched < WELL_MATCHED:
        note = join_notes(note, f"only {found.matched:.0%} of the subtitles' words are in the transcript")
    return replace(dialogue, matched=found.matched, note=note)


def _split(
    turn: Turn, sentences: list[str], sources: list[Speech | None]
) -> list[tuple[Turn, Speech | None]]:
    """Cut a turn where its sentences come from different speakers. An unplaced one joins its neighbour."""
    placed = [source for source in sources if source]
    known = sum(len(sentence) for sentence, source in zip(sentences, sources, strict=True) if source)
    if known < LEAST_PLACED * len(turn.text):
        return [(turn, None)]
    if len({source.label for source in placed}) < 2:
        return [(turn, placed[0])]
    filled = [placed[0]]
    for source in sources:
        filled.append(source or filled[-1])
    pairs = zip(sentences, filled[1:], strict=True)
    runs = [list(run) for _, run in groupby(pairs, key=lambda pair: pair[1].label)]
    texts = ["".join(sentence for sentence, _ in run).strip() for run in runs]
    return [
        (replace(turn, start=start, end=end, text=text), run[0][1])
        for run, text, (start, end) in zip(runs, texts, share_time(turn.start, turn.end, texts), strict=True)
    ]


def _label(own: Label | None, speech: Speech | None, names: Aliases, cast: set[str]) -> Label | None:
    """The transcript's speaker or, where it has none, the subtitles' if that is one of its characters."""
    if speech:
        return Label(speech.label.name, speech.label.visible and (own is None or own.visible))
    return own if own and names[own.name] in cast else None


def _renamed(turn: Turn, label: Label | None, names: Aliases) -> Turn:
    turn.label = label and Label(names[label.name], label.visible)
    return turn


def _dialogue(turns: list[Turn], scenes: list[int] | None = None) -> Dialogue:
    start, end = np.array([[turn.start for turn in turns], [turn.end for turn in turns]])
    if scenes is None:
        scene = np.cumsum(np.append(0, start[1:] - np.maximum.accumulate(end)[:-1] >= SCENE_PAUSE))
    else:
        # A line that the transcript lacks stays in the scene before it, or joins the first.
        reached = np.maximum.accumulate(np.maximum(scenes, next(filter(None, scenes), 0)))
        scene = np.unique(reached, return_inverse=True)[1]
    labels = [turn.label or NOBODY for turn in turns]
    speaker, visible = zip(*labels, strict=True)
    return Dialogue.from_arrays(
        start, end, speaker, scene=scene, text=[turn.text for turn in turns], visible=visible
    )
