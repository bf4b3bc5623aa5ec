"""Align subtitles with a transcript: find the speech that each sentence of the subtitles comes from.

1. Both texts become sequences of numbered words.
2. Three-word phrases that the texts share, in the same order, are anchors. They mark a narrow band of the
   table of subtitle words (rows) against transcript words (columns).
3. Dynamic time warping finds the best path through the band (_warp.pyx). Rare words score more, and a new
   speech is expected where the subtitles have a break.
4. The words of each sentence vote for a speech.
5. The path pairs up any two texts, so a sentence keeps its speech only if it matches better than by chance.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_best, offsets_of, owners, ranges
from facemil.dialogue._warp import longest_chain, warp
from facemil.dialogue.text import MAX_WORDS, check_limit, comparable_words


class Break(IntEnum):
    """What comes before a word of the subtitles."""

    NONE = 0
    SENTENCE = 1
    CUE = 2
    SPEAKER = 3  # a dash or a label within a cue


@dataclass(frozen=True)
class AlignmentParams:
    """The numbers of the alignment. All were set by hand, on real subtitles and fan transcripts."""

    # The band.
    max_places: int = 8  # tried for a phrase that the transcript has many times
    loose_anchors: int = 12  # the path may leave this many anchors on either side unused
    band_margin: int = 40  # words
    max_cells: int = 100_000_000  # of the band, a byte each

    # The path. Scores are integers, so that every machine finds the same one.
    common_word_score: int = 100  # for pairing two equal words; at least this
    rare_word_score: int = 220  # and at most this
    score_per_nat: int = 30  # of the word's information, -log(frequency in the transcript)
    frequency_prior: int = 200  # words added to the transcript's length, so that a short one has rare words
    mismatch_cost: int = 40  # for pairing two words that differ
    skip_subtitle_cost: int = 40  # for a word that the transcript lacks
    # These three have a value for each Break. Subtitles drop speeches between cues more readily than words
    # within a sentence, and the speaker seldom changes within a sentence.
    skip_transcript_cost: tuple[int, ...] = (15, 6, 3, 4)  # for a word that the subtitles lack
    skip_into_speech_cost: tuple[int, ...] = (220, 110, 0, 0)  # added if that word starts a speech
    speech_start_score: tuple[int, ...] = (-220, -90, 35, 70)  # for pairing the first word of a speech

    # Which sentences to believe. A hit is a word that is paired with an equal one in the sentence's speech.
    few_hits: int = 3  # words: fewer come by chance, and a sentence this short may have none
    many_hits: int = 5  # words: this many need no support from their context
    certain_share: float = 0.6  # of a sentence's words that are hits, for it to stand alone
    context: int = 12  # words on either side of a sentence
    nearby_share: float = 0.55  # of the words in and around a sentence that match, for it to be in a passage
    in_passage_share: float = 0.4  # of hits that such a sentence needs
    side_share: float = 0.5  # of the words on each side that match, for it to be between two passages
    between_passages_share: float = 0.25  # of hits that such a sentence needs
    found_speech_share: float = 0.7  # of a speech's words that are hits, for it to count as found
    in_found_speech_share: float = 0.35  # of hits that a sentence in a found speech needs
    beside_found_speech_share: float = 0.65  # and one in the speech before or after that


PARAMS = AlignmentParams()


@dataclass(frozen=True)
class Alignment:
    """Where the sentences of the subtitles are in the transcript."""

    speech: NDArray  # (sentences,) the speech that each comes from, or -1
    certain: NDArray  # (sentences,) bool: most of its words, and several, are in that speech
    matched: float  # the share of the subtitles' words that were found
    coverage: float  # the words of the sentences that have a speech, as a share of the shorter text


def align(sentences: list[str], breaks: list[Break], speeches: list[str]) -> Alignment:
    """Find the speech that each sentence comes from.

    `sentences` are those of the subtitles in time order, and `breaks` says what comes before each of them.
    `speeches` are the texts of the transcript's speeches, in order. Raises DialogueError if either text is
    over the limit of words.
    """
    vocabulary: dict[str, int] = {}
    subtitle_words, sentence_offsets = _number_words(sentences, vocabulary, "the subtitles' text")
    transcript_words, speech_offsets = _number_words(speeches, vocabulary, "the transcript")
    if not len(subtitle_words) or not len(transcript_words):
        return Alignment(np.full(len(sentences), -1), np.zeros(len(sentences), bool), 0, 0)

    break_before_word = np.zeros(len(subtitle_words) + 1, np.uint8)
    # A sentence with no words shares its place with the next, and the stronger break counts.
    np.maximum.at(break_before_word, sentence_offsets[:-1], np.array(breaks, np.uint8))
    starts_speech = np.zeros(len(transcript_words) + 1, np.uint8)
    starts_speech[speech_offsets] = 1
    scores = _match_scores(subtitle_words, transcript_words, len(vocabulary))
    band = _band(subtitle_words, transcript_words, len(vocabulary))
    pairs = warp(subtitle_words, transcript_words, scores, break_before_word, starts_speech, *band, PARAMS)

    is_paired = pairs >= 0
    is_match = is_paired & (subtitle_words == transcript_words[pairs])
    sentence_of_word = owners(sentence_offsets)
    speech_of_word = np.where(is_paired, owners(speech_offsets)[pairs], -1)
    speech = _vote(sentence_of_word, speech_of_word, np.where(is_match, scores, 1), len(sentences))

    is_hit = is_match & (speech_of_word == speech[sentence_of_word])
    hits = np.bincount(sentence_of_word, is_hit, len(sentences))
    lengths = np.diff(sentence_offsets)
    believed = _in_matching_passage(is_match, sentence_offsets, hits)
    believed |= _in_found_speech(speech, hits, lengths, believed, np.diff(speech_offsets))
    return Alignment(
        speech=np.where(believed, speech, -1),
        certain=(hits >= PARAMS.few_hits) & (hits > PARAMS.certain_share * lengths),
        matched=float(is_match.mean()),
        coverage=float(lengths[believed].sum() / min(len(subtitle_words), len(transcript_words))),
    )


def _number_words(texts: list[str], vocabulary: dict[str, int], source: str) -> tuple[NDArray, NDArray]:
    """Return the numbers of all the words, and each text's offset. New words are added to `vocabulary`."""
    numbers: list[int] = []
    lengths = []
    for text in texts:
        words = comparable_words(text)
        check_limit(len(numbers) + len(words), MAX_WORDS, "words", source)
        numbers += [vocabulary.setdefault(word, len(vocabulary)) for word in words]
        lengths.append(len(words))
    return np.array(numbers, np.int64), offsets_of(lengths)


def _match_scores(subtitle_words: NDArray, transcript_words: NDArray, n_words: int) -> NDArray:
    """What each subtitle word gains by matching. A rare word says more than a common one."""
    counts = np.bincount(transcript_words, minlength=n_words)[subtitle_words]
    frequency = (counts + 1) / (len(transcript_words) + PARAMS.frequency_prior)
    scores = -PARAMS.score_per_nat * np.log(frequency)
    return np.clip(scores, PARAMS.common_word_score, PARAMS.rare_word_score).astype(np.int32)


def _phrases(words: NDArray, n_words: int) -> NDArray:
    """One number for each three words in a row."""
    return (words[:-2] * n_words + words[1:-1]) * n_words + words[2:]


def _anchors(subtitle_phrases: NDArray, transcript_phrases: NDArray) -> tuple[NDArray, NDArray]:
    """Return the rows and columns of the longest chain of phrases that the texts share in order."""
    # order[first:stop] are the places in the transcript of each subtitle phrase.
    order = np.argsort(transcript_phrases, kind="stable")
    first = np.searchsorted(transcript_phrases[order], subtitle_phrases, "left")
    stop = np.searchsorted(transcript_phrases[order], subtitle_phrases, "right")

    # Of many places, keep those that are about as far through the phrase's uses as this use is.
    own_order = np.argsort(subtitle_phrases, kind="stable")
    own_first = np.searchsorted(subtitle_phrases[own_order], subtitle_phrases, "left")
    own_uses = np.searchsorted(subtitle_phrases[own_order], subtitle_phrases, "right") - own_first
    earlier_uses = np.argsort(own_order) - own_first
    expected = first + earlier_uses * (stop - first) // own_uses
    first = np.maximum(first, np.minimum(expected - PARAMS.max_places // 2, stop - PARAMS.max_places))
    stop = np.minimum(stop, first + PARAMS.max_places)

    # Each row's places are listed backwards, so that a rising chain takes at most one of them.
    places, offsets = ranges(first, stop)
    rows = owners(offsets)
    columns = order[(first + stop - 1)[rows] - places]
    chain = longest_chain(columns)
    return rows[chain], columns[chain]


def _band(subtitle_words: NDArray, transcript_words: NDArray, n_words: int) -> tuple[NDArray, NDArray]:
    """Return the first and last column that are worth computing, for each row of the table."""
    n_rows, n_columns = len(subtitle_words), len(transcript_words)
    anchor_rows, anchor_columns = _anchors(
        _phrases(subtitle_words, n_words), _phrases(transcript_words, n_words)
    )
    columns = np.concatenate([[0], anchor_columns, [n_columns]])  # with the table's two corners
    rows = np.arange(n_rows + 1)
    anchors_passed = np.searchsorted(anchor_rows, rows)
    earlier_anchor = np.maximum(anchors_passed - PARAMS.loose_anchors, 0)
    later_anchor = np.minimum(anchors_passed + 1 + PARAMS.loose_anchors, len(columns) - 1)
    first = columns[earlier_anchor] - PARAMS.band_margin
    last = columns[later_anchor] + PARAMS.band_margin

    if (last - first).sum() > PARAMS.max_cells:  # long texts with little in common
        centre = np.interp(rows, [-1, *anchor_rows, n_rows], columns).astype(np.int64)
        half_width = PARAMS.max_cells // (2 * len(rows))
        first = np.maximum(first, centre - half_width)
        last = np.minimum(last, centre + half_width)
        last[:-1] = np.maximum(last[:-1], first[1:])  # each row must reach the next
    return first.clip(0, n_columns), last.clip(0, n_columns)


def _vote(sentence_of_word: NDArray, speech_of_word: NDArray, weights: NDArray, n_sentences: int) -> NDArray:
    """Return the speech that each sentence's words give most weight, or -1. The later one wins a tie."""
    is_paired = speech_of_word >= 0
    sentence, speech = sentence_of_word[is_paired], speech_of_word[is_paired]
    # The path never goes back, so a sentence's words in one speech stand together.
    run_starts = np.flatnonzero(np.diff(sentence, prepend=-1) | np.diff(speech, prepend=-1))
    run_weights = np.add.reduceat(weights[is_paired], run_starts)
    run_starts, run_weights = run_starts[::-1], run_weights[::-1]
    winners = run_starts[group_best(run_weights, sentence[run_starts])]
    speech_of_sentence = np.full(n_sentences, -1)
    speech_of_sentence[sentence[winners]] = speech[winners]
    return speech_of_sentence


def _in_matching_passage(is_match: NDArray, sentence_offsets: NDArray, hits: NDArray) -> NDArray:
    """Which sentences match by more than the chance that any two texts share words.

    A long sentence can show that alone. A short or reworded one needs the words around it to match.
    """
    matches_so_far = offsets_of(is_match)

    def matches(first: NDArray, stop: NDArray, share: float) -> NDArray:
        return matches_so_far[stop] - matches_so_far[first] >= share * (stop - first)

    first, stop = sentence_offsets[:-1], sentence_offsets[1:]
    lengths = stop - first
    context_first = np.maximum(first - PARAMS.context, 0)
    context_stop = np.minimum(stop + PARAMS.context, len(is_match))

    stands_alone = (hits >= PARAMS.many_hits) & (hits >= PARAMS.certain_share * lengths)

    in_passage = matches(context_first, context_stop, PARAMS.nearby_share)
    in_passage &= hits >= PARAMS.in_passage_share * lengths

    between_passages = context_stop - context_first > lengths  # one side may be empty, but not both
    between_passages &= matches(context_first, first, PARAMS.side_share)
    between_passages &= matches(stop, context_stop, PARAMS.side_share)
    between_passages &= (hits >= PARAMS.between_passages_share * lengths) | (lengths <= PARAMS.few_hits)
    return stands_alone | in_passage | between_passages


def _in_found_speech(
    speech: NDArray, hits: NDArray, lengths: NDArray, believed: NDArray, speech_lengths: NDArray
) -> NDArray:
    """Which sentences lie in or beside a speech that is known to be spoken, and match it well enough.

    This keeps the sentences whose neighbours in the subtitles are missing from the transcript.
    """
    has_speech = speech >= 0
    speech_hits = np.bincount(speech[has_speech], hits[has_speech], len(speech_lengths))
    is_found = (speech_hits >= PARAMS.many_hits) & (speech_hits >= PARAMS.found_speech_share * speech_lengths)
    is_found[speech[believed & (hits >= PARAMS.few_hits)]] = True
    is_beside_found = np.convolve(is_found, [1, 1, 1])[1:-1] > 0

    in_found = is_found[speech] & (hits >= PARAMS.in_found_speech_share * lengths)
    beside_found = is_beside_found[speech] & (hits >= PARAMS.beside_found_speech_share * lengths)
    return has_speech & (in_found | beside_found)
