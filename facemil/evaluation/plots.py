"""The papers' four plots, as matplotlib figures. None touches pyplot's global state or needs a display."""

import io
import logging
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from facemil import metrics
from facemil._arrays import numbers
from facemil.cast import anisotropic, manifold
from facemil.errors import InputError
from facemil.evaluation.scores import Evaluation
from facemil.result import Result
from facemil.video.shots import change_ratios

log = logging.getLogger(__name__)

EDGE_SECONDS = 60  # the length of the edge change plot: over more, its peaks run together
MAX_COLOURS = 9  # the names that get a colour of their own in the manifold space
MAX_NAMES = 30  # in the confusion matrix


def edge_change_ratio(times: NDArray, ratios: NDArray, cuts: NDArray) -> Figure:
    """Return Figure 2 of the 2006 paper: the edge change ratio over time.

    `times` and `ratios` have one value for each frame. `cuts` holds the times at which shots start.
    """
    times, ratios, cuts = numbers(times, "times", 1), numbers(ratios, "ratios", 1), numbers(cuts, "cuts", 1)
    if len(times) != len(ratios):
        raise InputError(f"there are {len(times)} times, but {len(ratios)} ratios")
    figure = Figure((10, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(times, ratios, linewidth=0.8)
    axes.plot(cuts, np.full(len(cuts), 1.04), "v", color="tab:red", label="a shot starts")
    axes.set(xlabel="Seconds", ylabel="Edge change ratio", ylim=(0, 1.1))
    figure.legend(loc="outside upper right", frameon=False)
    return figure


def manifold_space(points: NDArray, names: NDArray) -> Figure:
    """Return Figure 8 of the 2006 paper: tracks along the first three axes of the manifold space.

    `points` is (tracks, 3 or more). `names` is (tracks,): the true names, which give the colours.
    """
    points, names = numbers(points, "points", 2), np.asarray(names, object)
    if points.shape[1] < 3 or names.shape != points.shape[:1]:
        raise InputError(f"points must be (tracks, 3 or more), with a name for each, not {points.shape}")
    figure = Figure((10, 4.5), layout="constrained")
    leads = [name for name, _ in Counter(names[names != ""]).most_common(MAX_COLOURS)]
    is_other = ~np.isin(names, leads)
    for axes, y_axis in zip(figure.subplots(1, 2), (1, 2), strict=True):
        x, y = points[:, 0], points[:, y_axis]
        marks = [axes.scatter(x[names == name], y[names == name], s=18) for name in leads]
        marks.append(axes.scatter(x[is_other], y[is_other], s=14, c="silver", marker="x"))
        axes.set(xlabel="Axis 1", ylabel=f"Axis {y_axis + 1}")
    figure.legend(marks, [*map(_plain, leads), "others"], loc="outside right upper", frameon=False)
    return figure


def precision_recall(curves: Mapping[str, metrics.Curve]) -> Figure:
    """Return Figure 4a of the 2011 paper. `curves` maps a label for the legend to its curve."""
    if not isinstance(curves, Mapping) or not all(
        isinstance(each, metrics.Curve) for each in curves.values()
    ):
        raise InputError("curves must map each label to what metrics.precision_recall returns")
    figure = Figure((6, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(*curve, ".-", markersize=3, label=_plain(name))
    axes.set(xlabel="Recall: the share given a name", ylabel="Precision", xlim=(0, 1.01), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    return figure


def confusion_matrix(confusion: metrics.Confusion) -> Figure:
    """Return Figure 4b of the 2011 paper: the commonest names of `confusion`, in percent of each row."""
    if not isinstance(confusion, metrics.Confusion):
        raise InputError("confusion must be what metrics.confusion_matrix returns")
    names, counts = confusion
    true_totals, given_totals = counts.sum(axis=1), counts.sum(axis=0)
    commonest = np.argsort(-(true_totals + given_totals), kind="stable")[:MAX_NAMES]
    shown = np.sort(commonest)
    percent = 100 * counts[np.ix_(shown, shown)] / np.maximum(true_totals[shown, None], 1e-12)
    inches = 3 + 0.32 * len(shown)
    figure = Figure((inches, inches), layout="constrained")
    axes = figure.subplots()
    axes.imshow(percent, cmap="Blues", vmin=0, vmax=100)
    for row, column in np.argwhere(percent > 0.5):
        colour = "white" if percent[row, column] > 60 else "black"
        axes.text(column, row, f"{percent[row, column]:.0f}", ha="center", va="center", size=8, color=colour)
    ticks = [_plain(name) or "(no name)" for name in names[shown]]
    axes.set_xticks(range(len(shown)), ticks, rotation=60, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(shown)), ticks)
    axes.set(xlabel="Name given", ylabel="True name")
    return figure


def plot_all(result: Result, evaluation: Evaluation) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the PNG file of each plot, for a `result` and its `evaluation`.

    The plots of the 2006 paper show the episode with the most labelled tracks.
    """
    yield "precision_recall", _png(precision_recall({"facemil": evaluation.curve}))
    yield "confusion_matrix", _png(confusion_matrix(evaluation.confusion))
    truth = evaluation.labels.of_tracks()
    if not len(truth.track):
        return
    episode_of_label = np.searchsorted(result.offsets, truth.track, "right") - 1
    chosen = int(np.bincount(episode_of_label).argmax())
    rows = np.flatnonzero(episode_of_label == chosen)[: anisotropic.MAX_TRACKS]
    # The threshold has no bearing on the distances, but a descriptor without one would be refused.
    distances = anisotropic.compare(result.tracks.take(truth.track[rows]), threshold=1).distances
    yield "manifold_space", _png(manifold_space(manifold.manifold_space(distances), truth.name[rows]))
    episode = result.episodes[chosen]
    if episode.footage and episode.video and episode.video.is_file():
        cuts = episode.footage.shots[1:, 0]
        times, ratios = change_ratios(episode.video, EDGE_SECONDS)
        yield "edge_change_ratio", _png(edge_change_ratio(times, ratios, cuts[cuts < EDGE_SECONDS]))
    else:
        log.warning("%s has moved, so its edge change ratio is not plotted", episode.video)


def _plain(text: object) -> str:
    """matplotlib would read what lies between dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=110)
    return file.getvalue()
