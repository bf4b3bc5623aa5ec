"""Subtitles that run early, late or at another frame rate, put in time with the lips.

Two things are correlated at every shift. Lips move while anyone speaks. More tellingly, each speaker's lines
fall on moving lips of one and the same face, whoever that is, which needs no cast list.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners, unit
from facemil.dialogue.lines import Dialogue, join_notes
from facemil.dialogue.subtitles import FILM_RATE
from facemil.tracks import Tracks

STEP = 0.1  # seconds
REACH = 66.0  # seconds either way
IN_TIME = 1.0  # seconds
SLOWEST_CHANGE = 0.1  # hertz: who is in a scene changes more slowly, and says little about timing
SPEAKERS, FACE_DIMENSIONS = 8, 12
ROUNDING = 1e-4  # the length of what is left of a face that does not differ from the mean
LEAST_LINES = 10
# In standard deviations of the evidence at wrong shifts. The best of all shifts reaches 5 or 6 by chance.
LEAST_EVIDENCE, LEAST_LEAD = 6.5, 1.5

# The frame rates that the subtitles were made for, and that the video has.
RATES = [(25, FILM_RATE), (FILM_RATE, 25), (25, 24), (24, 25), (24, FILM_RATE), (FILM_RATE, 24)]
SHIFTS = np.arange(-round(REACH / STEP), round(REACH / STEP) + 1)


class _Fit(NamedTuple):
    evidence: float
    lead: float  # over any other shift
    shift: float
    rates: tuple[float, float]


def retime(dialogue: Dialogue, tracks: Tracks) -> Dialogue:
    """One episode's dialogue, moved if its tracks show clearly that it is out of time. The note says how."""
    measured = np.isfinite(tracks.lips)
    if len(dialogue) < LEAST_LINES or not measured.any() or not np.ptp(tracks.lips[measured]):
        return dialogue
    lips = _Lips(tracks, measured)
    evidence = lips.evidence(dialogue, 1.0)
    best = _fit(evidence, (1, 1))
    stretched = max(_fit(lips.evidence(dialogue, rates[0] / rates[1]), rates) for rates in RATES)
    if stretched.evidence > max(best.evidence + LEAST_LEAD, 1.1 * best.evidence):
        best = stretched
    if best.evidence < LEAST_EVIDENCE or best.lead < LEAST_LEAD or _in_time(evidence, best.evidence):
        return dialogue
    stretch = best.rates[0] / best.rates[1]
    start, end = (np.maximum(times * stretch + best.shift, 0) for times in (dialogue.start, dialogue.end))
    return replace(dialogue, start=start, end=end, note=join_notes(dialogue.note, _report(best)))


def _in_time(evidence: NDArray, best: float) -> bool:
    """Many subtitles are only good to a second, and fit about as well anywhere within it.

    Exact ones that are out by less than that fit far worse as they stand, and are worth moving.
    """
    nearby, as_given = evidence[abs(SHIFTS) <= IN_TIME / STEP].max(), evidence[SHIFTS == 0][0]
    return best - nearby < LEAST_LEAD and as_given > min(0.7 * best, best - LEAST_EVIDENCE)


def _fit(evidence: NDArray, rates: tuple[float, float]) -> _Fit:
    peak = evidence.argmax()
    rival = evidence[abs(SHIFTS - SHIFTS[peak]) > 3 * IN_TIME / STEP].max()
    return _Fit(evidence[peak], evidence[peak] - rival, SHIFTS[peak] * STEP, rates)


def _report(fit: _Fit) -> str:
    changes = []
    if fit.rates != (1, 1):
        changes.append("converted from {:.5g} to {:.5g} frames a second".format(*fit.rates))
    if fit.shift:
        changes.append(f"shifted {abs(fit.shift):.1f} s {'later' if fit.shift > 0 else 'earlier'}")
    return f"subtitles {' and '.join(changes)} to match the lips"


class _Lips:
    """Spectra of an episode's lip motion: of all faces, and along each main way that faces differ."""

    def __init__(self, tracks: Tracks, measured: NDArray) -> None:
        times, motion = tracks.times[measured], tracks.lips[measured]
        self.origin = times.min() - REACH
        steps = ((times - self.origin) / STEP).astype(np.int64)
        self.size = _quick_size(steps.max() + len(SHIFTS))
        # Ranks, so that no measure's units or outliers matter.
        rank = np.searchsorted(np.sort(motion), motion) / len(motion)
        faces = _face_directions(tracks)[owners(tracks.face_offsets)[measured]]
        weights = [rank - rank.mean(), *(rank - 0.6 * rank.mean()) * faces.T]
        frequency = np.fft.rfftfreq(self.size, STEP)
        high_pass = frequency**2 / (frequency**2 + SLOWEST_CHANGE**2)
        series = np.array([np.bincount(steps, weight, self.size) for weight in weights], np.float32)
        self.spectra = np.fft.rfft(series) * high_pass.astype(np.float32)

    def evidence(self, dialogue: Dialogue, stretch: float) -> NDArray:
        """How well the stretched lines fit the lips at each of SHIFTS, in standard deviations."""
        times = np.stack([dialogue.start, dialogue.end]) * stretch - self.origin
        spans = np.rint(times / STEP).clip(0, self.size).astype(np.int64)
        anyone = self._correlate(spans[:, dialogue.visible], self.spectra[:1])[0]
        names, speaker = np.unique(np.where(dialogue.visible, dialogue.speaker, ""), return_inverse=True)
        talk = np.bincount(speaker, spans[1] - spans[0]) * (names != "")
        same_face = np.zeros(len(SHIFTS))
        for main in np.argsort(-talk, kind="stable")[: min(SPEAKERS, np.count_nonzero(talk))]:
            same_face += (self._correlate(spans[:, speaker == main], self.spectra[1:]) ** 2).sum(axis=0)
        return _standardised(_standardised(anyone) + 2 * _standardised(np.sqrt(same_face)))

    def _correlate(self, spans: NDArray, spectra: NDArray) -> NDArray:
        begin, stop = (np.bincount(edge, minlength=self.size + 1)[:-1] for edge in spans)
        speaking = (np.cumsum(begin - stop) > 0).astype(np.float32)
        return np.fft.irfft(spectra * np.fft.rfft(speaking).conj(), self.size)[:, SHIFTS]


def _face_directions(tracks: Tracks) -> NDArray:
    """(tracks, FACE_DIMENSIONS): which way each face differs from the mean, scaled by how clear it is."""
    faces = unit(np.add.reduceat(tracks.features, tracks.offsets[:-1]), ROUNDING)
    faces = unit(faces - faces.mean(axis=0), ROUNDING)
    quality = np.maximum.reduceat(tracks.quality, tracks.offsets[:-1])[:, None]
    axes = np.linalg.svd(faces * quality * np.sqrt(tracks.seconds[:, None]), full_matrices=False)[2]
    return unit(faces @ axes[:FACE_DIMENSIONS].T, ROUNDING) * quality


def _standardised(scores: NDArray) -> NDArray:
    """Measured against the scores away from the peak, which would otherwise hide itself."""
    others = scores[abs(SHIFTS - SHIFTS[scores.argmax()]) > 2 * IN_TIME / STEP]
    return (scores - others.mean()) / max(others.std(), 1e-6)


def _quick_size(least: int) -> int:
    """A length with small factors only, which the Fourier transform is quick on."""
    power = 1 << (int(least).bit_length() - 3)
    return -(-least // power) * power
