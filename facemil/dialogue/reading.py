"""`read_dialogue`: from subtitles and a transcript to timed lines with their speakers.

The cues are cut into turns, and the turns into sentences. alignment.py finds each sentence in the transcript.
A turn then takes the speaker and the scene of the speech that its sentences were found in, and is split if
they were found in the speeches of several people. With no transcript, the subtitles' own labels are used.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from numbers import Real
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from facemil._text import as_path, check_encoding
from facemil.dialogue.alignment import Alignment, Break, align
from facemil.dialogue.characters import Aliases, as_aliases, character_names
from facemil.dialogue.languages import one_language
from facemil.dialogue.lines import WELL_MATCHED, Dialogue, join_notes
from facemil.dialogue.speakers import Label, is_voice_label
from facemil.dialogue.subtitles import Cues, read_subtitles
from facemil.dialogue.text import without_brackets
from facemil.dialogue.transcripts import read_transcripts
from facemil.dialogue.transcripts.speeches import Speech
from facemil.dialogue.turns import Turn, read_turns, share_time
from facemil.errors import DialogueError, InputError

SENTENCE_BREAK = re.compile(
    r"(?<=[.!?…] )(?<!Mr\. )(?<!Mrs\. )(?<!Dr\. )(?=\W{0,9}\w)"
    r"|(?<=[。！？])(?=\w)"  # in scripts without spaces
)


@dataclass(frozen=True)
class ReadingParams:
    """When a source of names is trusted. All were set by hand, on real subtitles and fan transcripts."""

    min_coverage: float = 0.25  # share of the shorter text that agrees, or the transcript is refused
    min_named: float = 0.1  # share of turns; subtitles that label fewer label only the voices off screen
    min_found: float = 0.25  # share of a turn's text: a stray "Oh." that matches says little of the rest
    scene_pause: float = 10.0  # seconds of silence that start a scene, where no transcript says


PARAMS = ReadingParams()


def read_dialogue(
    subtitles: str | PathLike | Cues,
    transcript: str | PathLike | Sequence[str | PathLike] | None = None,
    *,
    encoding: str | None = None,
    aliases: str | PathLike | Aliases | None = None,
    rate: float | None = None,
) -> Dialogue:
    """Find who speaks each line of the subtitles, from the transcript or from the subtitles' own labels.

    Args:
        subtitles: a subtitle file, or cues from elsewhere.
        transcript: a transcript or script file, or several that follow each other, as for a double episode.
        encoding: overrides detection for these files.
        aliases: an alias file, or a mapping from a label to the character's name.
        rate: the video's frames a second, for subtitles that count frames.

    Returns:
        A Dialogue with a line for each speaker's part of each cue. If there is no transcript and the
        subtitles name nobody, all its speakers are empty.

    Raises:
        InputError: if an argument has the wrong type.
        DialogueError: if a file cannot be read, or the transcript does not match. Subtitles that name their
            own speakers outlive a bad transcript, and the note gives the cause.
    """
    several = transcript if isinstance(transcript, list | tuple) else [transcript]
    transcripts = [] if transcript is None else [as_path(path, "transcript") for path in several]
    if rate is not None and not (isinstance(rate, Real) and 0 < rate < math.inf):
        raise InputError(f"rate must be a positive number of frames a second, not {rate!r}")
    check_encoding(encoding)
    aliases = as_aliases(aliases)
    if isinstance(subtitles, Cues):
        versions = [subtitles]
    else:
        versions = read_subtitles(as_path(subtitles, "subtitles"), encoding, rate and float(rate))

    if not transcripts:
        return _named_by_labels(versions, aliases)
    try:
        return _named_by_transcript(versions, transcripts, encoding, aliases)
    except DialogueError as error:
        dialogue = _named_by_labels(versions, aliases)
        if not dialogue.names:
            raise
        return replace(
            dialogue, note=join_notes(dialogue.note, str(error), "the names are the subtitles' own")
        )


def _turns(cues: Cues) -> list[Turn]:
    turns = read_turns(cues)
    if not turns:
        raise DialogueError(f"{cues.source} holds no speech")
    return turns


def _named_by_labels(versions: list[Cues], aliases: Aliases) -> Dialogue:
    cues = one_language(versions, None)
    turns = _turns(cues)
    names = character_names((turn.name for turn in turns), aliases, in_subtitles=True)
    n_named = sum(bool(names[turn.name]) for turn in turns)
    if n_named < PARAMS.min_named * len(turns):
        names = dict.fromkeys(names, "")
    return replace(_as_dialogue(turns, names, _scenes_by_pauses(turns)), note=cues.note)


def _named_by_transcript(
    versions: list[Cues], paths: list[Path], encoding: str | None, aliases: Aliases
) -> Dialogue:
    speeches = read_transcripts(paths, encoding)
    cues = one_language(versions, " ".join(speech.text for speech in speeches))
    turns = _turns(cues)
    # Subtitles often put two speakers in a cue without a dash, so each sentence finds its own.
    sentences = [SENTENCE_BREAK.split(turn.text) for turn in turns]
    alignment = _align_sentences(turns, sentences, speeches)
    matched = f"only {alignment.matched:.0%} of the subtitles' words"
    if alignment.coverage < PARAMS.min_coverage:
        raise DialogueError(
            f"{' with '.join(map(str, paths))} does not match {cues.source}: {matched} matched, "
            "so it may be for another episode, or in another language or encoding"
        )

    transcript_names = [speech.label.name for speech in speeches if not speech.unlabelled]
    names = character_names([*transcript_names, *(turn.name for turn in turns)], aliases, in_subtitles=False)
    cast = {names[name] for name in transcript_names} - {""}
    cast |= {name for name in names.values() if is_voice_label(name)}

    lines, scenes = [], []
    found_in = iter(_speech_of_each_sentence(alignment, speeches))
    for turn, own_sentences in zip(turns, sentences, strict=True):
        own_speeches = list(islice(found_in, len(own_sentences)))
        for part, speech in _split_by_speaker(turn, own_sentences, own_speeches):
            label = _choose_label(turn.label, speech, is_in_cast=names[turn.name] in cast)
            lines.append(replace(part, label=label))
            scenes.append(speech.scene if speech else 0)

    has_scenes = len({speech.scene for speech in speeches}) > len(paths)
    dialogue = _as_dialogue(lines, names, _fill_scenes(scenes) if has_scenes else _scenes_by_pauses(lines))
    warning = f"{matched} are in the transcript" if alignment.matched < WELL_MATCHED else ""
    return replace(dialogue, matched=alignment.matched, note=join_notes(cues.note, warning))


def _align_sentences(turns: list[Turn], sentences: list[list[str]], speeches: list[Speech]) -> Alignment:
    """`sentences` holds a list for each turn."""
    texts, breaks = [], []
    for turn, own_sentences in zip(turns, sentences, strict=True):
        texts += own_sentences
        breaks.append(Break.SPEAKER if turn.new_speaker else Break.CUE)
        breaks += [Break.SENTENCE] * (len(own_sentences) - 1)
    return align(texts, breaks, [without_brackets(speech.text) for speech in speeches])


def _speech_of_each_sentence(alignment: Alignment, speeches: list[Speech]) -> list[Speech | None]:
    """A paragraph with no label may be a stage direction, so it counts only where the match is certain."""
    found: list[Speech | None] = []
    for number, certain in zip(alignment.speech.tolist(), alignment.certain.tolist(), strict=True):
        is_believed = number >= 0 and (certain or not speeches[number].unlabelled)
        found.append(speeches[number] if is_believed else None)
    return found


def _split_by_speaker(
    turn: Turn, sentences: list[str], speeches: list[Speech | None]
) -> list[tuple[Turn, Speech | None]]:
    """Cut a turn where its sentences come from different speakers, and return each part with its speech."""
    found = [speech for speech in speeches if speech]
    found_length = sum(len(sentence) for sentence, speech in zip(sentences, speeches, strict=True) if speech)
    if found_length < PARAMS.min_found * len(turn.text):
        return [(turn, None)]
    if len({speech.label for speech in found}) == 1:
        return [(turn, found[0])]

    # A sentence that was not found goes with the one before it.
    pairs = []
    latest = found[0]
    for sentence, speech in zip(sentences, speeches, strict=True):
        latest = speech or latest
        pairs.append((sentence, latest))
    runs = [list(run) for _, run in groupby(pairs, key=lambda pair: pair[1].label)]
    texts = ["".join(sentence for sentence, _ in run).strip() for run in runs]
    parts: list[tuple[Turn, Speech | None]] = []
    for run, text, (start, end) in zip(runs, texts, share_time(turn.start, turn.end, texts), strict=True):
        _, first_speech = run[0]
        new_speaker = turn.new_speaker or bool(parts)
        parts.append((Turn(start, end, text, turn.label, new_speaker), first_speech))
    return parts


def _choose_label(subtitle_label: Label | None, speech: Speech | None, *, is_in_cast: bool) -> Label | None:
    """The transcript's speaker or, where it has none, the subtitles' character or diariser's label."""
    if speech is None:
        return subtitle_label if is_in_cast else None
    label = speech.label.with_direction(speech.text)
    if subtitle_label and not subtitle_label.visible:
        return label._replace(visible=False)
    return label


def _fill_scenes(scenes: list[int]) -> NDArray:
    """Number the lines' scenes from 0. A line with none (0) stays in the scene before, or joins the first."""
    first_scene = next(filter(None, scenes), 0)
    filled = np.maximum.accumulate(np.maximum(scenes, first_scene))
    return np.unique(filled, return_inverse=True)[1]


def _scenes_by_pauses(turns: list[Turn]) -> NDArray:
    start = np.array([turn.start for turn in turns])
    latest_end = np.maximum.accumulate([turn.end for turn in turns])
    starts_scene = start[1:] - latest_end[:-1] >= PARAMS.scene_pause
    return np.cumsum(np.append(0, starts_scene))


def _as_dialogue(turns: list[Turn], names: Mapping[str, str], scenes: NDArray) -> Dialogue:
    """`names` gives the character's name for each name as it is written."""
    return Dialogue.from_arrays(
        start=[turn.start for turn in turns],
        end=[turn.end for turn in turns],
        speaker=[names[turn.name] for turn in turns],
        scene=scenes,
        text=[turn.text for turn in turns],
        visible=[turn.label is None or turn.label.visible for turn in turns],
        new_speaker=[turn.new_speaker for turn in turns],
    )
