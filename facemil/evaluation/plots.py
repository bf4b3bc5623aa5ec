"""The papers' four plots, as matplotlib figures. None touches pyplot's global state or needs a display."""

import io
import logging
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from facemil import metrics
from facemil.cast import anisotropic, manifold
from facemil.evaluation.scores import Evaluation
from facemil.result import Result
from facemil.video.shots import change_ratios

log = logging.getLogger(__name__)

SECONDS = 60  # of edge change ratios: over more, peaks run together
MOST_COLOURS = 9
MOST_NAMES = 30


def edge_change_ratio(times: NDArray, ratios: NDArray, cuts: NDArray) -> Figure:
    """Figure 2 of the 2006 paper, with the times at which shots were found to start."""
    figure = Figure((10, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(times, ratios, linewidth=0.8)
    axes.plot(cuts, np.full(len(cuts), 1.04), "v", color="tab:red", label="a shot starts")
    axes.set(xlabel="Seconds", ylabel="Edge change ratio", ylim=(0, 1.1))
    figure.legend(loc="outside upper right", frameon=False)
    return figure


def manifold_space(points: NDArray, names: NDArray) -> Figure:
    """Figure 8 of the 2006 paper: tracks along the space's first three axes, coloured by their true names."""
    figure = Figure((10, 4.5), layout="constrained")
    leads = [name for name, _ in Counter(names[names != ""]).most_common(MOST_COLOURS)]
    for axes, upward in zip(figure.subplots(1, 2), (1, 2), strict=True):
        marks = [axes.scatter(*points[names == name][:, [0, upward]].T, s=18) for name in leads]
        marks.append(
            axes.scatter(*points[~np.isin(names, leads)][:, [0, upward]].T, s=14, c="silver", marker="x")
        )
        axes.set(xlabel="Axis 1", ylabel=f"Axis {upward + 1}")
    figure.legend(marks, [*map(_plain, leads), "others"], loc="outside right upper", frameon=False)
    return figure


def precision_recall(curves: Mapping[str, metrics.Curve]) -> Figure:
    """Figure 4a of the 2011 paper."""
    figure = Figure((6, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(*curve, ".-", markersize=3, label=_plain(name))
    axes.set(xlabel="Recall: the share given a name", ylabel="Precision", xlim=(0, 1.01), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    return figure


def confusion_matrix(confusion: metrics.Confusion) -> Figure:
    """Figure 4b of the 2011 paper, in percent of each true name, for the commonest names."""
    names, counts = confusion
    shown = np.sort(np.argsort(-counts.sum(axis=1) - counts.sum(axis=0), kind="stable")[:MOST_NAMES])
    percent = (100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-12))[np.ix_(shown, shown)]
    figure = Figure((3 + 0.32 * len(shown),) * 2, layout="constrained")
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
    """Each plot's name and PNG. Those of the 2006 paper show the episode with the most labelled tracks."""
    yield "precision_recall", _png(precision_recall({"facemil": evaluation.curve}))
    yield "confusion_matrix", _png(confusion_matrix(evaluation.confusion))
    truth = evaluation.labels.of_tracks()
    if not len(truth.track):
        return
    number = np.searchsorted(result.offsets, truth.track, "right") - 1
    chosen = int(np.bincount(number).argmax())
    rows = np.flatnonzero(number == chosen)[: anisotropic.MAX_TRACKS]
    # The threshold has no bearing on the distances, but a descriptor without one would be refused.
    distances = anisotropic.compare(result.tracks.take(truth.track[rows]), threshold=1).distances
    yield "manifold_space", _png(manifold_space(manifold.manifold_space(distances), truth.name[rows]))
    episode = result.episodes[chosen]
    if episode.footage and episode.video and episode.video.is_file():
        cuts, (times, ratios) = episode.footage.shots[1:, 0], change_ratios(episode.video, SECONDS)
        yield "edge_change_ratio", _png(edge_change_ratio(times, ratios, cuts[cuts < SECONDS]))
    else:
        log.warning("%s has moved, so its edge change ratio is not plotted", episode.video)


def _plain(text: str) -> str:
    """matplotlib would read what lies between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=110)
    return file.getvalue()
