"""The manifold space, in which each track is a point (Arandjelović and Cipolla 2006, 2.3)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facemil import kernels


@dataclass(frozen=True)
class ManifoldParams:
    """The paper gives the last of these. The others were chosen on rendered episodes."""

    dimensions: int = 8  # of the manifold space
    axes: int = 1  # of a class's Gaussian, beyond its isotropic noise
    merge_bits: float = -20.0  # the change of description length below which two classes merge


PARAMS = ManifoldParams()


def manifold_space(distances: NDArray) -> NDArray:
    """(n, dimensions): classical MDS of the shortest paths through (n, n) distances (Eq. 12)."""
    from scipy.linalg import eigh

    count = len(distances)
    squares = kernels.floyd_warshall(distances).astype(np.float64) ** 2
    products = (squares.mean(axis=0) + squares.mean(axis=1)[:, None] - squares - squares.mean()) / 2
    first_kept = max(count - PARAMS.dimensions, 0)
    values, vectors = eigh(products, subset_by_index=(first_kept, count - 1))
    points = (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1]
    return np.pad(points, [(0, 0), (0, PARAMS.dimensions - points.shape[1])])


@dataclass(frozen=True)
class Gaussians:
    """PPCA models of classes of points. No variance falls below `floor`: one or two points show none.

    Classes are given by their moments, which add when classes merge: for each, the number of tracks C, and
    the sum over them of n(j) [1, m] [1, m]^T, where track j is the point m and has n(j) faces.
    """

    floor: float
    axes: int = PARAMS.axes

    def variances(self, spread: NDArray) -> NDArray:
        """The model's variance along each eigenvector of a covariance, from its rising eigenvalues."""
        noise = max(spread.shape[-1] - self.axes, 1)
        variances = spread.copy()
        variances[..., :noise] = spread[..., :noise].mean(axis=-1, keepdims=True)
        return np.maximum(variances, self.floor)

    def log_likelihood(self, tracks: NDArray, moments: NDArray) -> NDArray:
        """Eq. 13, in bits, under each class's own model."""
        spread = np.linalg.eigvalsh(_mean_and_covariance(moments)[1])
        variances = self.variances(spread)
        cost_by_axis = np.log(2 * np.pi * variances) + spread / variances
        return -tracks / 2 * cost_by_axis.sum(axis=-1) / np.log(2)

    def description_length(self, tracks: NDArray, moments: NDArray) -> NDArray:
        """Eq. 14, in bits: half the parameters times log2 of the faces, less Eq. 13."""
        dimensions = moments.shape[-1] - 1
        parameters = dimensions + 1 + dimensions * self.axes - self.axes * (self.axes - 1) / 2
        return parameters / 2 * np.log2(moments[..., 0, 0]) - self.log_likelihood(tracks, moments)


def class_moments(points: NDArray, counts: NDArray, labels: NDArray) -> tuple[NDArray, NDArray]:
    """The tracks and moments, as `Gaussians` takes them, of classes labelled from 0."""
    rows = np.column_stack([np.ones(len(points)), points])
    moments = np.zeros((labels.max() + 1, rows.shape[1], rows.shape[1]))
    np.add.at(moments, labels, counts[:, None, None] * rows[:, :, None] * rows[:, None])
    return np.bincount(labels), moments


def merge_classes(
    points: NDArray, counts: NDArray, seeds: NDArray, model: Gaussians, threshold: float = PARAMS.merge_bits
) -> NDArray:
    """Algorithm 1, steps 6 to 9: merge the best pair while the length changes by under `threshold` bits.

    `points` is (n, dimensions). `counts`, `seeds` and the labels that it returns are (n,).
    """
    labels = np.unique(seeds, return_inverse=True)[1]
    tracks, moments = class_moments(points, counts, labels)
    lengths = model.description_length(tracks, moments)
    changes = np.full((len(tracks), len(tracks)), np.inf)

    def compare(one: int, others: NDArray) -> None:
        merged = model.description_length(tracks[one] + tracks[others], moments[one] + moments[others])
        changes[one, others] = changes[others, one] = merged - lengths[one] - lengths[others]

    for one in range(len(tracks)):
        compare(one, np.arange(one))
    while True:
        kept, gone = divmod(int(changes.argmin()), len(changes))
        if not changes[kept, gone] < threshold:
            return np.unique(labels, return_inverse=True)[1]
        labels[labels == gone] = kept
        tracks[kept] += tracks[gone]
        moments[kept] += moments[gone]
        lengths[kept] += lengths[gone] + changes[kept, gone]
        changes[gone] = changes[:, gone] = np.inf
        compare(kept, np.setdiff1d(labels, kept))


def squared_mahalanobis(points: NDArray, counts: NDArray, labels: NDArray, model: Gaussians) -> NDArray:
    """Each track's squared Mahalanobis distance from its class: the least is the most likely."""
    means, covariances = _mean_and_covariance(class_moments(points, counts, labels)[1])
    spread, directions = np.linalg.eigh(covariances)
    along = np.einsum("ni,nij->nj", points - means[labels], directions[labels])
    return (along**2 / model.variances(spread)[labels]).sum(axis=1)


def _mean_and_covariance(moments: NDArray) -> tuple[NDArray, NDArray]:
    expected = moments / moments[..., :1, :1]
    mean = expected[..., 0, 1:]
    return mean, expected[..., 1:, 1:] - mean[..., :, None] * mean[..., None, :]
