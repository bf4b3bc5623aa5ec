"""Put subtitles that are out of time in time with the lips.

1. Subtitles that start at a broadcast time code, such as 10:00:00, lose those hours.
2. One shift, and perhaps a change of frame rate, is sought for the whole episode. Speech and lip motion are
   cross-correlated, which gives the evidence for every shift at once. There are two kinds. Lips move while
   anyone speaks. More tellingly, each speaker's lines fall on the moving lips of one and the same face,
   whoever that is, so no cast list is needed.
3. Advert breaks give each part of an episode a shift of its own. The Viterbi algorithm finds the best shift
   for every line, at a cost for each change of shift.

A correction by the lips is made only if it stands well above chance, above every other shift, and above the
times as given.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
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
    min_overlap: float = 0.5  # share of the subtitles or the video, whichever is shorter, that they share
    min_evidence: float = 6.5  # the best of all shifts reaches 5 or 6 by chance
    min_lead: float = 1.5  # evidence above that for any other shift
    min_rate_gain: float = 1.1  # times the evidence without a change of frame rate
    as_given_share: float = 0.7  # of the best evidence, at which the times as given are good enough

    # Time codes.
    pre_roll: float = 120.0  # seconds before the full hour at which a programme may start
    stray_share: float = 0.05  # of the lines, which may come before that: a title at 00:00:00, for one
    min_rescued_share: float = 0.25  # of the lines, that must move from after the video's end into it

    # Advert breaks. Costs are in nats, as the lines' log likelihood ratios are.
    max_total_breaks: float = 1200.0  # seconds either way: an hour of television has up to 20 minutes
    break_stride: int = 3  # steps between the shifts that are tried
    max_break_lines: int = 5000  # about four hours; memory grows by 32 kB a line
    break_cost: float = 20.0  # of a change of shift
    min_silent_break: float = 8.0  # seconds: a pause in the subtitles this long may be a break,
    pause_around_break: float = 6.0  # with up to this much of it in the programme,
    silent_break_cost: float = 3.0  # and cutting it out costs only this, as there are few ways to do so
    max_line_seconds: float = 10.0  # subtitlers' guides allow a cue 7 s
    held_out: float = 10.0  # seconds around a line that are left out when its speaker's face is learned
    prior_speech: float = 10.0  # seconds: a face that is learned from this much speech is trusted by half
    max_passes: int = 3


PARAMS = TimingParams()

# The frame rate that the subtitles were made for, and the one that the video has.
SAME_RATE = (1.0, 1.0)
RATE_PAIRS = [(25, FILM_RATE), (FILM_RATE, 25), (25, 24), (24, 25), (24, FILM_RATE), (FILM_RATE, 24)]
HOUR = 3600.0
ROUNDING_ERROR = 1e-4  # the length of what is left of an embedding that does not differ from the mean


class _Fit(NamedTuple):
    evidence: float
    lead: float  # over any other shift
    shift: float  # seconds
    rates: tuple[float, float]

    @property
    def is_clear(self) -> bool:
        return self.evidence >= PARAMS.min_evidence and self.lead >= PARAMS.min_lead


def retime(dialogue: Dialogue, tracks: Tracks) -> Dialogue:
    """Correct the times of one episode's dialogue, if the episode's tracks show clearly that they are wrong.

    The lines need no speakers, though the evidence is weaker without them. Returns a new Dialogue whose note
    says what was changed, or else the same object.
    """
    if not len(dialogue) or not len(tracks):
        return dialogue
    moved = _retime_by_lips(_without_time_code(dialogue, tracks.end.max()), tracks)
    if moved is dialogue:
        return dialogue
    return replace(moved, start=moved.start.clip(0), end=moved.end.clip(0))


def _retime_by_lips(dialogue: Dialogue, tracks: Tracks) -> Dialogue:
    motion = tracks.lips[np.isfinite(tracks.lips)]
    if len(dialogue) < PARAMS.min_lines or not len(motion) or not np.ptp(motion):
        return dialogue

    lips = _LipMotion(tracks)
    evidence = lips.evidence(dialogue)
    best = _best_shift(evidence, SAME_RATE)
    converted = max(_best_shift(lips.evidence(_moved(dialogue, 0, rates)), rates) for rates in RATE_PAIRS)
    if converted.evidence > max(best.evidence + PARAMS.min_lead, PARAMS.min_rate_gain * best.evidence):
        best = converted

    if in_parts := _retime_in_parts(dialogue, lips, best):
        return in_parts
    if not best.is_clear or _is_in_time(evidence, best.evidence):
        return dialogue
    moved = _moved(dialogue, best.shift, best.rates)
    change = f"shifted {_describe_shift(best.shift)}" if best.shift else ""
    return _with_note(moved, best.rates, change) if lips.overlaps(moved) else dialogue


def _without_time_code(dialogue: Dialogue, video_end: float) -> Dialogue:
    """Take off the whole hours that the subtitles start at, if that brings their lines into the video."""
    first = np.quantile(dialogue.start, PARAMS.stray_share, method="higher")
    hours = int((first + PARAMS.pre_roll) // HOUR)
    is_rescued = (dialogue.start > video_end) & (dialogue.start - hours * HOUR <= video_end)
    if is_rescued.mean() < PARAMS.min_rescued_share:
        return dialogue
    note = f"subtitles shifted {hours} h earlier, since they start at the time code {hours:02}:00:00"
    return replace(_moved(dialogue, -hours * HOUR), note=join_notes(dialogue.note, note))


def _moved(dialogue: Dialogue, shift: float | NDArray, rates: tuple[float, float] = SAME_RATE) -> Dialogue:
    """Convert the frame rate, then add a shift in seconds: one for all lines, or one for each."""
    stretch = rates[0] / rates[1]
    start = np.maximum.accumulate(dialogue.start * stretch + shift)  # the lines stay in order
    return replace(dialogue, start=start, end=np.maximum(dialogue.end * stretch + shift, start))


def _with_note(dialogue: Dialogue, rates: tuple[float, float], change: str) -> Dialogue:
    conversion = (
        "" if rates == SAME_RATE else "converted from {:.5g} to {:.5g} frames a second".format(*rates)
    )
    changes = " and ".join(filter(None, [conversion, change]))
    return replace(dialogue, note=join_notes(dialogue.note, f"subtitles {changes} to match the lips"))


def _describe_shift(shift: float) -> str:
    return f"{abs(shift):.1f} s {'later' if shift > 0 else 'earlier'}"


def _is_in_time(evidence: NDArray, best: float) -> bool:
    """Many subtitles are only good to a second, and fit about as well anywhere within it.

    Exact ones that are out by less than that fit far worse as they stand, and are worth moving.
    """
    no_shift, tolerance = len(evidence) // 2, round(PARAMS.tolerance / PARAMS.step)
    best_nearby = evidence[no_shift - tolerance : no_shift + tolerance + 1].max()
    good_enough = min(PARAMS.as_given_share * best, best - PARAMS.min_evidence)
    return best - best_nearby < PARAMS.min_lead and evidence[no_shift] > good_enough


def _away_from_peak(scores: NDArray, tolerances: int) -> NDArray:
    distance = abs(np.arange(len(scores)) - scores.argmax())
    return scores[distance > tolerances * PARAMS.tolerance / PARAMS.step]


def _best_shift(evidence: NDArray, rates: tuple[float, float]) -> _Fit:
    """`evidence` has a value for each step, with no shift in the middle."""
    peak = evidence.argmax()
    runner_up = _away_from_peak(evidence, 3).max()
    shift = (peak - len(evidence) // 2) * PARAMS.step
    return _Fit(evidence[peak], evidence[peak] - runner_up, shift, rates)


class _LipMotion:
    """An episode's lip motion over time: of all faces, and along each main way that faces differ."""

    def __init__(self, tracks: Tracks) -> None:
        measured = np.isfinite(tracks.lips)
        times, motion = tracks.times[measured], tracks.lips[measured]
        self.start, self.end = times.min(), times.max()
        self.origin = self.start - PARAMS.max_shift
        steps = ((times - self.origin) / PARAMS.step).astype(np.int64)
        self.size = _fast_length(steps.max() + 2 * round(PARAMS.max_shift / PARAMS.step) + 1)

        # Ranks, so that no measure's units or outliers matter.
        rank = np.searchsorted(np.sort(motion), motion) / len(motion)
        directions = _face_directions(tracks)[owners(tracks.face_offsets)[measured]]
        any_face = rank - rank.mean()
        by_direction = (rank - PARAMS.face_centring * rank.mean()) * directions.T
        series = [np.bincount(steps, weights, self.size) for weights in (any_face, *by_direction)]

        frequency = np.fft.rfftfreq(self.size, PARAMS.step)
        high_pass = frequency**2 / (frequency**2 + PARAMS.high_pass**2)
        # Row 0 is of all faces, and the others are by direction.
        self.spectra = np.fft.rfft(np.array(series, np.float32)) * high_pass.astype(np.float32)

    def overlaps(self, dialogue: Dialogue) -> bool:
        """Whether the lines cover enough of the video. With less, chance looks like evidence."""
        first, last = dialogue.start[0], dialogue.end.max()
        overlap = min(last, self.end) - max(first, self.start)
        return overlap >= PARAMS.min_overlap * min(last - first, self.end - self.start)

    def spans(self, dialogue: Dialogue) -> NDArray:
        """(2, lines): the steps at which the lines start and end. They may lie outside the video."""
        times = np.stack([dialogue.start, dialogue.end]) - self.origin
        return np.rint(times / PARAMS.step).clip(-1e9, 1e9).astype(np.int64)

    def evidence(self, dialogue: Dialogue, max_shift: float = PARAMS.max_shift) -> NDArray:
        """How well the lines fit the lips, at each step from `-max_shift` to `max_shift` seconds."""
        max_steps = round(max_shift / PARAMS.step)
        shifts = np.arange(-max_steps, max_steps + 1)
        spans = self.spans(dialogue).clip(0, self.size)
        anyone = self._correlate(spans[:, dialogue.visible], self.spectra[:1])[0, shifts]

        names, speaker = np.unique(np.where(dialogue.visible, dialogue.speaker, ""), return_inverse=True)
        talk = np.bincount(speaker, spans[1] - spans[0]) * (names != "")
        main_speakers = np.argsort(-talk, kind="stable")[: min(PARAMS.max_speakers, np.count_nonzero(talk))]
        energy = np.zeros(len(shifts))
        for main in main_speakers:
            correlations = self._correlate(spans[:, speaker == main], self.spectra[1:])[:, shifts]
            energy += (correlations**2).sum(axis=0)
        same_face = np.sqrt(energy)
        return _standardised(_standardised(anyone) + PARAMS.same_face_weight * _standardised(same_face))

    def _correlate(self, spans: NDArray, spectra: NDArray) -> NDArray:
        """(spectra, size): the lip motion within the spans at each shift, which wraps around."""
        starts, stops = (np.bincount(edges, minlength=self.size + 1)[:-1] for edges in spans)
        speaking = (np.cumsum(starts - stops) > 0).astype(np.float32)
        return np.fft.irfft(spectra * np.fft.rfft(speaking).conj(), self.size)


def _retime_in_parts(dialogue: Dialogue, lips: _LipMotion, whole: _Fit) -> Dialogue | None:
    """Give each part between advert breaks its own shift. Returns None unless that clearly beats `whole`."""
    if len(dialogue) > PARAMS.max_break_lines:
        return None
    rates = whole.rates if whole.evidence >= PARAMS.min_evidence else SAME_RATE
    shortened = _without_held_cues(dialogue)
    converted = _moved(shortened, 0, rates)
    half_video = (lips.end - lips.start) / 2
    overrun = converted.end.max() - lips.end
    max_shift = min(max(half_video, overrun, 0) + PARAMS.max_shift, PARAMS.max_total_breaks)

    # Faces are learned from the lines that are in time, so where the search starts matters. Try the times as
    # given, and the shift of the part that fits best.
    best_part = whole
    if not whole.is_clear:
        widest = min(max_shift, half_video + PARAMS.max_shift)  # more would wrap around
        best_part = _best_shift(lips.evidence(converted, widest), rates)
    starts = [0.0]
    if best_part.evidence >= PARAMS.min_evidence and abs(best_part.shift) > PARAMS.tolerance:
        starts.append(best_part.shift)

    tried = []
    for start in starts:
        shifts = _shift_of_each_line(converted, lips, start, max_shift)
        if np.ptp(shifts) or abs(shifts[0]) > PARAMS.max_shift:  # otherwise `whole` has tried it
            tried.append((_best_shift(lips.evidence(_moved(converted, shifts)), rates), shifts))
    if not tried:
        return None
    fit, shifts = max(tried, key=lambda pair: pair[0].evidence)
    is_better = fit.evidence >= whole.evidence + PARAMS.min_lead
    if not fit.is_clear or not is_better or abs(fit.shift) > PARAMS.tolerance:
        return None
    shifts = shifts + fit.shift
    is_before_break = np.append(np.diff(shifts) < 0, False)
    end = np.where(is_before_break, shortened.end, dialogue.end)
    moved = _moved(replace(dialogue, end=end), shifts, rates)
    if not lips.overlaps(moved):
        return None
    parts = [_describe_shift(shifts[0])]
    for line in np.flatnonzero(np.diff(shifts)) + 1:
        minutes, seconds = divmod(max(int(moved.start[line]), 0), 60)
        parts.append(f"{_describe_shift(shifts[line])} from {minutes}:{seconds:02}")
    return _with_note(moved, rates, f"shifted {', then '.join(parts)}")


def _without_held_cues(dialogue: Dialogue) -> Dialogue:
    """A cue may stay on screen through a break. Give it the usual length, and the break its pause."""
    seconds = dialogue.end - dialogue.start
    is_held = seconds > PARAMS.max_line_seconds
    return replace(dialogue, end=np.where(is_held, dialogue.start + np.median(seconds), dialogue.end))


def _shift_of_each_line(dialogue: Dialogue, lips: _LipMotion, start: float, max_shift: float) -> NDArray:
    """Return the seconds by which to shift each line. The shift `start` should be right for some of them.

    Each pass learns the speakers' faces from the previous pass's shifts.
    """
    stride = PARAMS.break_stride * PARAMS.step
    n_either_way = int(max_shift / stride)
    pauses = np.append(0, dialogue.start[1:] - np.maximum.accumulate(dialogue.end)[:-1]).clip(0)
    shifts = np.full(len(dialogue), start)
    for _ in range(PARAMS.max_passes):
        scores = _line_scores(dialogue, lips, shifts, n_either_way)
        if not scores.any():
            break
        previous, shifts = shifts, (_best_path(scores, pauses, stride) - n_either_way) * stride
        if abs(shifts - previous).max() <= PARAMS.tolerance:
            break
    return shifts


def _line_scores(dialogue: Dialogue, lips: _LipMotion, guesses: NDArray, n_either_way: int) -> NDArray:
    """(lines, shifts): the log likelihood ratio that a line is spoken at each shift, but for a constant."""
    series = np.fft.irfft(lips.spectra, lips.size)
    series /= np.maximum([series[:1].std()] + [series[1:].std()] * (len(series) - 1), 1e-9)[:, None]
    motion_so_far = np.cumsum(series, axis=1, dtype=np.float32)  # so that a span's motion is a difference

    guessed_starts, guessed_ends = lips.spans(_moved(dialogue, guesses)).clip(0, lips.size - 1)
    guessed_motion = (motion_so_far[:, guessed_ends] - motion_so_far[:, guessed_starts]).T
    expected = _expected_motion(dialogue, guessed_motion).astype(np.float32)

    reach = n_either_way * PARAMS.break_stride
    padded = np.pad(motion_so_far, [(0, 0), (2 * reach, 2 * reach)], "edge")
    # at_each_shift[:, step] is motion_so_far at each shift of `step - reach`.
    at_each_shift = sliding_window_view(padded, 2 * reach + 1, axis=1)[:, :, :: PARAMS.break_stride]
    spans = (lips.spans(dialogue) + reach).clip(0, at_each_shift.shape[1] - 1)
    scores = np.empty((len(dialogue), at_each_shift.shape[2]), np.float32)
    for line, (start, end) in enumerate(spans.T):
        scores[line] = expected[line] @ (at_each_shift[:, end] - at_each_shift[:, start])

    # For normal scores, the log likelihood ratio is the score times its mean when right, over its variance.
    mean_when_right = max((expected * guessed_motion).sum(axis=1).mean(), 0)
    scores *= mean_when_right / max(scores.var(), 1e-12)
    return scores


def _expected_motion(dialogue: Dialogue, motion: NDArray) -> NDArray:
    """(lines, rows): the lip motion per second that other lines show for anyone, and for this speaker's face.

    `motion` is each line's own. Lines near a line are left out, or its present shift would confirm itself.
    """
    seconds = (dialogue.end - dialogue.start) * dialogue.visible
    motion = motion * dialogue.visible[:, None]
    near_first = np.searchsorted(dialogue.start, dialogue.start - PARAMS.held_out)
    near_stop = np.searchsorted(dialogue.start, dialogue.start + PARAMS.held_out, "right")

    def mean_of_far_lines(chosen: NDArray) -> NDArray:
        so_far = np.cumsum(np.column_stack([seconds, motion]) * chosen[:, None], axis=0)
        so_far = np.pad(so_far, [(1, 0), (0, 0)])
        far = so_far[-1] - (so_far[near_stop] - so_far[near_first])
        return far[:, 1:] / (far[:, :1] + PARAMS.prior_speech)

    expected = np.zeros_like(motion)
    for speaker in set(dialogue.speaker) - {""}:
        is_theirs = dialogue.speaker == speaker
        expected[is_theirs] = mean_of_far_lines(is_theirs)[is_theirs]
    expected[:, 0] = mean_of_far_lines(dialogue.visible)[:, 0].clip(0)
    return expected * dialogue.visible[:, None]


def _best_path(scores: NDArray, pauses: NDArray, stride: float) -> NDArray:
    """Return the column of `scores` for each line, by the Viterbi algorithm. `scores` is overwritten.

    `pauses` are the seconds before each line, and `stride` those between columns. A line may move later than
    the one before by any amount, as when the video has adverts. It may move earlier only within its pause.
    """
    n_lines, n_columns = scores.shape

    def jumps(line: int) -> list[tuple[int, int, float]]:
        """The ways to reach a line: from how many to how many columns higher, and at what cost."""
        pause = pauses[line]
        most = min(int((pause + PARAMS.tolerance) / stride), n_columns)
        ways = [(-n_columns, most, PARAMS.break_cost - np.log1p(pause))]  # breaks are likelier in pauses
        least = int((pause - PARAMS.pause_around_break) / stride)
        if pause >= PARAMS.min_silent_break and least <= most:
            ways.append((least, most, PARAMS.silent_break_cost))
        return ways

    for line in range(1, n_lines):
        best = scores[line - 1]
        for least, most, cost in jumps(line):
            best = np.maximum(best, _window_max(scores[line - 1], least, most) - cost)
        scores[line] += best

    path = np.full(n_lines, scores[-1].argmax())
    for line in range(n_lines - 1, 0, -1):
        column, before = path[line], scores[line - 1]
        path[line - 1], best_score = column, before[column]
        for least, most, cost in jumps(line):
            first = max(column + least, 0)
            window = before[first : column + most + 1]
            if len(window) and window.max() - cost > best_score:
                path[line - 1], best_score = first + window.argmax(), window.max() - cost
    return path


def _window_max(values: NDArray, least: int, most: int) -> NDArray:
    """For each i, the highest value from i + least to i + most. `least` is positive or -len(values)."""
    if least < 0:
        highest_so_far = np.maximum.accumulate(values)
        return np.append(highest_so_far[most:], np.full(most, highest_so_far[-1]))
    padded = np.append(values, np.full(most, -np.inf, values.dtype))
    return sliding_window_view(padded[least:], most - least + 1).max(axis=1)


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
