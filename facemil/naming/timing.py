"""Put subtitles that run early, late or at another frame rate in time with the lips.

Speech and lip motion are cross-correlated, which gives the evidence for every shift at once. There are two
kinds. Lips move while anyone speaks. More tellingly, each speaker's lines fall on the moving lips of one and
the same face, whoever that is, so no cast list is needed. The best shift is used only if it stands well above
chance, above every other shift, and above the times as given.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners, unit
from facemil.dialogue.lines import Dialogue, join_notes
from facemil.dialogue.subtitles import FILM_RATE
from facemil.tracks import Tracks


@dataclass(frozen=True)
class TimingParams:
    """The numbers of retiming. All were set by hand, and `benchmarks/dialogue.py --run` checks them.

    Evidence is counted in standard deviations of its value at wrong shifts.
    """

    step: float = 0.1  # seconds between the shifts that are tried
    max_shift: float = 66.0  # seconds either way
    tolerance: float = 1.0  # seconds: many subtitles are no more exact than this
    high_pass: float = 0.1  # hertz: who is in a scene changes more slowly, and says little about timing
    max_speakers: int = 8  # those who speak most are correlated
    face_dimensions: int = 12  # principal components of the embeddings
    face_centring: float = 0.6  # share of the mean lip motion that is taken off; the rest rewards being seen
    same_face_weight: float = 2.0  # of that kind of evidence, against 1 for anyone's lips
    min_lines: int = 10
    min_evidence: float = 6.5  # the best of all shifts reaches 5 or 6 by chance
    min_lead: float = 1.5  # evidence above that for any other shift
    min_rate_gain: float = 1.1  # times the evidence without a change of frame rate
    as_given_share: float = 0.7  # of the best evidence, at which the times as given are good enough


PARAMS = TimingParams()

# The frame rate that the subtitles were made for, and the one that the video has.
SAME_RATE = (1.0, 1.0)
RATE_PAIRS = [(25, FILM_RATE), (FILM_RATE, 25), (25, 24), (24, 25), (24, FILM_RATE), (FILM_RATE, 24)]
MAX_STEPS = round(PARAMS.max_shift / PARAMS.step)
SHIFTS = np.arange(-MAX_STEPS, MAX_STEPS + 1)  # in steps
ROUNDING_ERROR = 1e-4  # the length of what is left of an embedding that does not differ from the mean


class _Fit(NamedTuple):
    evidence: float
    lead: float  # over any other shift
    shift: float  # seconds
    rates: tuple[float, float]


def retime(dialogue: Dialogue, tracks: Tracks) -> Dialogue:
    """Correct the times of one episode's dialogue, if the episode's tracks show clearly that they are wrong.

    Returns a new Dialogue whose note says what was changed, or else the same object.
    """
    measured = np.isfinite(tracks.lips)
    if len(dialogue) < PARAMS.min_lines or not measured.any() or not np.ptp(tracks.lips[measured]):
        return dialogue
    lips = _LipMotion(tracks, measured)
    evidence = lips.evidence(dialogue, 1.0)
    best = _best_shift(evidence, SAME_RATE)
    converted = max(_best_shift(lips.evidence(dialogue, rates[0] / rates[1]), rates) for rates in RATE_PAIRS)
    if converted.evidence > max(best.evidence + PARAMS.min_lead, PARAMS.min_rate_gain * best.evidence):
        best = converted

    is_clear = best.evidence >= PARAMS.min_evidence and best.lead >= PARAMS.min_lead
    if not is_clear or _is_in_time(evidence, best.evidence):
        return dialogue
    stretch = best.rates[0] / best.rates[1]
    return replace(
        dialogue,
        start=np.maximum(dialogue.start * stretch + best.shift, 0),
        end=np.maximum(dialogue.end * stretch + best.shift, 0),
        note=join_notes(dialogue.note, _describe(best)),
    )


def _is_in_time(evidence: NDArray, best: float) -> bool:
    """Many subtitles are only good to a second, and fit about as well anywhere within it.

    Exact ones that are out by less than that fit far worse as they stand, and are worth moving.
    """
    best_nearby = evidence[abs(SHIFTS) <= PARAMS.tolerance / PARAMS.step].max()
    as_given = evidence[MAX_STEPS]
    good_enough = min(PARAMS.as_given_share * best, best - PARAMS.min_evidence)
    return best - best_nearby < PARAMS.min_lead and as_given > good_enough


def _away_from_peak(scores: NDArray, tolerances: int) -> NDArray:
    distance = abs(SHIFTS - SHIFTS[scores.argmax()])
    return scores[distance > tolerances * PARAMS.tolerance / PARAMS.step]


def _best_shift(evidence: NDArray, rates: tuple[float, float]) -> _Fit:
    peak = evidence.argmax()
    runner_up = _away_from_peak(evidence, 3).max()
    return _Fit(evidence[peak], evidence[peak] - runner_up, SHIFTS[peak] * PARAMS.step, rates)


def _describe(fit: _Fit) -> str:
    changes = []
    if fit.rates != SAME_RATE:
        changes.append("converted from {:.5g} to {:.5g} frames a second".format(*fit.rates))
    if fit.shift:
        changes.append(f"shifted {abs(fit.shift):.1f} s {'later' if fit.shift > 0 else 'earlier'}")
    return f"subtitles {' and '.join(changes)} to match the lips"


class _LipMotion:
    """The spectra of an episode's lip motion: of all faces, and along each main way that faces differ."""

    def __init__(self, tracks: Tracks, measured: NDArray) -> None:
        times, motion = tracks.times[measured], tracks.lips[measured]
        self.origin = times.min() - PARAMS.max_shift
        steps = ((times - self.origin) / PARAMS.step).astype(np.int64)
        self.size = _fast_length(steps.max() + len(SHIFTS))

        # Ranks, so that no measure's units or outliers matter.
        rank = np.searchsorted(np.sort(motion), motion) / len(motion)
        directions = _face_directions(tracks)[owners(tracks.face_offsets)[measured]]
        any_face = rank - rank.mean()
        by_direction = (rank - PARAMS.face_centring * rank.mean()) * directions.T
        series = [np.bincount(steps, weights, self.size) for weights in (any_face, *by_direction)]

        frequency = np.fft.rfftfreq(self.size, PARAMS.step)
        high_pass = frequency**2 / (frequency**2 + PARAMS.high_pass**2)
        self.spectra = np.fft.rfft(np.array(series, np.float32)) * high_pass.astype(np.float32)

    def evidence(self, dialogue: Dialogue, stretch: float) -> NDArray:
        """How well the lines fit the lips at each of SHIFTS, once their times are multiplied by `stretch`."""
        times = np.stack([dialogue.start, dialogue.end]) * stretch - self.origin
        spans = np.rint(times / PARAMS.step).clip(0, self.size).astype(np.int64)
        anyone = self._correlate(spans[:, dialogue.visible], self.spectra[:1])[0]

        names, speaker = np.unique(np.where(dialogue.visible, dialogue.speaker, ""), return_inverse=True)
        talk = np.bincount(speaker, spans[1] - spans[0]) * (names != "")
        main_speakers = np.argsort(-talk, kind="stable")[: min(PARAMS.max_speakers, np.count_nonzero(talk))]
        energy = np.zeros(len(SHIFTS))
        for main in main_speakers:
            energy += (self._correlate(spans[:, speaker == main], self.spectra[1:]) ** 2).sum(axis=0)
        same_face = np.sqrt(energy)
        return _standardised(_standardised(anyone) + PARAMS.same_face_weight * _standardised(same_face))

    def _correlate(self, spans: NDArray, spectra: NDArray) -> NDArray:
        """(spectra, SHIFTS): the lip motion within the (2, lines) spans of steps, at each shift."""
        starts, stops = (np.bincount(edges, minlength=self.size + 1)[:-1] for edges in spans)
        speaking = (np.cumsum(starts - stops) > 0).astype(np.float32)
        return np.fft.irfft(spectra * np.fft.rfft(speaking).conj(), self.size)[:, SHIFTS]


def _face_directions(tracks: Tracks) -> NDArray:
    """(tracks, face_dimensions): which way each face differs from the mean, scaled by its quality."""
    embeddings = unit(np.add.reduceat(tracks.features, tracks.offsets[:-1]), ROUNDING_ERROR)
    embeddings = unit(embeddings - embeddings.mean(axis=0), ROUNDING_ERROR)
    quality = np.maximum.reduceat(tracks.quality, tracks.offsets[:-1])[:, None]
    weighted = embeddings * quality * np.sqrt(tracks.seconds[:, None])
    components = np.linalg.svd(weighted, full_matrices=False).Vh[: PARAMS.face_dimensions]
    return unit(embeddings @ components.T, ROUNDING_ERROR) * quality


def _standardised(scores: NDArray) -> NDArray:
    """Measure scores against those away from the peak, which would otherwise hide itself."""
    others = _away_from_peak(scores, 2)
    return (scores - others.mean()) / max(others.std(), 1e-6)


def _fast_length(least: int) -> int:
    """A length with small factors only. SciPy's `next_fast_len` takes longer to import than all this runs."""
    power = 1 << (int(least).bit_length() - 3)
    return -(-least // power) * power
