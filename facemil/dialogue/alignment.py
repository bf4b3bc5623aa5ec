"""Which of the transcript's speeches each sentence of the subtitles comes from."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import offsets_of, owners, ranges
from facemil.dialogue._warp import longest_chain, warp
from facemil.dialogue.source import check_limit
from facemil.dialogue.words import MAX_WORDS, words_in

MAX_CELLS = 100_000_000  # of the warping table, a byte each
MAX_PLACES = 8  # where a phrase is tried, when the transcript has it many times
LOOSE_ANCHORS = 12  # the path may leave this many anchors on either side unused
BAND_MARGIN = 40  # words
CONTEXT = 12  # words on either side of a sentence that show whether the two texts agree there


class Break(IntEnum):
    """What comes before a word of the subtitles."""

    SENTENCE = 1
    CUE = 2
    SPEAKER = 3


@dataclass(frozen=True)
class Alignment:
    speech: NDArray  # (sentences,) the speech that each comes from, or -1
    certain: NDArray  # (sentences,) bool: most of its words, and several, are in that speech
    matched: float  # the share of the subtitles' words that were found
    coverage: float  # the share of the shorter text that lies in passages which agree


def align(sentences: list[str], breaks: list[Break], speeches: list[str]) -> Alignment:
    """Align the words of the subtitles' sentences with those of the speeches."""
    numbers: dict[str, int] = {}
    heard, heard_offsets = _numbered(sentences, numbers, "the subtitles' text")
    written, written_offsets = _numbered(speeches, numbers, "the transcript")
    if not len(heard) or not len(written):
        return Alignment(np.full(len(sentences), -1), np.zeros(len(sentences), bool), 0, 0)

    # A rare word that matches says more than a common one.
    frequency = (np.bincount(written, minlength=len(numbers))[heard] + 1) / (len(written) + 200)
    worth = np.clip(-30 * np.log(frequency), 100, 220).astype(np.int32)
    marks, opens = np.zeros(len(heard) + 1, np.uint8), np.zeros(len(written) + 1, np.uint8)
    marks[heard_offsets[:-1]], opens[written_offsets] = breaks, 1
    pairs = warp(heard, written, worth, marks, opens, *_band(heard, written, len(numbers)))
    equal = (pairs >= 0) & (heard == written[pairs])

    sentence, sizes = owners(heard_offsets), np.diff(heard_offsets)
    speech_of_word = np.where(pairs >= 0, owners(written_offsets)[pairs], -1)
    speech = _vote(sentence, speech_of_word, np.where(equal, worth, 1), len(sentences))
    hits = np.bincount(sentence, equal & (speech_of_word == speech[sentence]), len(sentences))
    certain = (hits >= 3) & (hits > 0.6 * sizes)
    agrees = _in_agreeing_passage(equal, heard_offsets, hits)
    agrees |= _in_found_speech(speech, hits, sizes, agrees, np.diff(written_offsets))
    coverage = sizes[agrees].sum() / min(len(heard), len(written))
    return Alignment(np.where(agrees, speech, -1), certain, float(equal.mean()), float(coverage))


def _numbered(texts: list[str], numbers: dict[str, int], what: str) -> tuple[NDArray, NDArray]:
    words: list[int] = []
    sizes = []
    for text in texts:
        found = words_in(text)
        check_limit(len(words) + len(found), MAX_WORDS, "words", what)
        words += [numbers.setdefault(word, len(numbers)) for word in found]
        sizes.append(len(found))
    return np.array(words, np.int64), offsets_of(sizes)


def _anchors(heard: NDArray, written: NDArray, vocabulary: int) -> tuple[NDArray, NDArray]:
    """The longest run of three-word phrases that the texts share in order, as positions in each."""
    ours, theirs = ((w[:-2] * vocabulary + w[1:-1]) * vocabulary + w[2:] for w in (heard, written))
    order, our_order = np.argsort(theirs, kind="stable"), np.argsort(ours, kind="stable")
    low, high = (np.searchsorted(theirs[order], ours, side) for side in ("left", "right"))
    # Of a phrase's many places, try those as far through its uses in the one text as this is in the other.
    our_low, our_high = (np.searchsorted(ours[our_order], ours, side) for side in ("left", "right"))
    middle = low + (np.argsort(our_order) - our_low) * (high - low) // (our_high - our_low)
    low = np.maximum(low, np.minimum(middle - MAX_PLACES // 2, high - MAX_PLACES))
    high = np.minimum(high, low + MAX_PLACES)
    places, offsets = ranges(low, high)
    rows = owners(offsets)
    columns = order[(low + high - 1)[rows] - places]  # falling within a row, so that a chain takes one
    chain = longest_chain(columns)
    return rows[chain], columns[chain]


def _band(heard: NDArray, written: NDArray, vocabulary: int) -> tuple[NDArray, NDArray]:
    """The first and last column of each row of the warping table that are worth computing."""
    rows, columns = _anchors(heard, written, vocabulary)
    every_row = np.arange(len(heard) + 1)
    corners = np.concatenate([[0], columns, [len(written)]])
    passed = np.searchsorted(rows, every_row)
    first = corners[np.maximum(passed - LOOSE_ANCHORS, 0)] - BAND_MARGIN
    last = corners[np.minimum(passed + 1 + LOOSE_ANCHORS, len(corners) - 1)] + BAND_MARGIN
    if (last - first).sum() > MAX_CELLS:  # long texts with little in common
        centre = np.interp(every_row, [-1, *rows, len(heard)], corners).astype(np.int64)
        reach = MAX_CELLS // (2 * len(every_row))
        first, last = np.maximum(first, centre - reach), np.minimum(last, centre + reach)
        last[:-1] = np.maximum(last[:-1], first[1:])
    return first.clip(0, len(written)), last.clip(0, len(written))


def _vote(sentence: NDArray, speech: NDArray, weight: NDArray, count: int) -> NDArray:
    """For each sentence, the speech that its words give most weight, or -1."""
    winner, paired = np.full(count, -1), speech >= 0
    sentence, speech = sentence[paired], speech[paired]
    starts = np.flatnonzero(np.diff(sentence, prepend=-1) | np.diff(speech, prepend=-1))
    by_weight = starts[np.lexsort((np.add.reduceat(weight[paired], starts), sentence[starts]))]
    heaviest = by_weight[np.diff(sentence[by_weight], append=count) > 0]
    winner[sentence[heaviest]] = speech[heaviest]
    return winner


def _in_agreeing_passage(equal: NDArray, offsets: NDArray, hits: NDArray) -> NDArray:
    """Which sentences are matched by more than the chance that any two texts share words.

    A long sentence can show that alone. A short or reworded one needs the words around it to match.
    """
    found, sizes = offsets_of(equal), np.diff(offsets)
    low, high = np.maximum(offsets[:-1] - CONTEXT, 0), np.minimum(offsets[1:] + CONTEXT, len(equal))
    before = found[offsets[:-1]] - found[low] >= 0.5 * (offsets[:-1] - low)
    after = found[high] - found[offsets[1:]] >= 0.5 * (high - offsets[1:])
    nearby = found[high] - found[low] >= 0.55 * (high - low)
    alone = (hits >= 5) & (hits >= 0.6 * sizes)
    return (
        alone | (nearby & (hits >= 0.4 * sizes)) | (before & after & ((hits >= 0.25 * sizes) | (sizes <= 3)))
    )


def _in_found_speech(
    speech: NDArray, hits: NDArray, sizes: NDArray, agrees: NDArray, lengths: NDArray
) -> NDArray:
    """The same question from the transcript's side, for sentences beside lines that it lacks.

    These match in part within a speech that is known to be spoken, or in the main next to one.
    """
    heard = np.bincount(speech[speech >= 0], hits[speech >= 0], len(lengths))
    found = (heard >= 5) & (heard >= 0.7 * lengths)
    found[speech[agrees & (hits >= 3)]] = True
    beside = np.convolve(found, [1, 1, 1])[1:-1] > 0
    return (speech >= 0) & (
        (found[speech] & (hits >= 0.35 * sizes)) | (beside[speech] & (hits >= 0.65 * sizes))
    )
