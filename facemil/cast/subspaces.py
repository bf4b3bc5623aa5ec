"""Comparing tracks by the constraint mutual subspace method (Arandjelović and Cipolla 2006, 2.2).

A basis is an array of orthonormal rows. A constraint subspace is nearly the whole space, so it is held as
the basis of what it leaves out: the paper's B_R, not its B_C.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from facemil import kernels
from facemil.errors import InputError

GENERIC = Path(__file__).with_name("generic.npz")


@dataclass(frozen=True)
class SubspaceParams:
    """The paper gives the first of these, and leaves the others open."""

    correlations: int = 3  # how many canonical correlations are averaged
    max_rounds: int = 5  # of adaptation to the data
    false_accepts: float = 0.001  # their share at the high-precision point
    recall: float = 0.9  # at the high-recall point


PARAMS = SubspaceParams()


@dataclass(frozen=True, eq=False)
class Discriminant:
    """A constraint subspace, and the two points on its ROC curve as distances."""

    removed: NDArray  # (k, dim): B_R
    rank: int  # of a track's subspace
    high_precision: float  # nearer tracks are almost surely one person
    high_recall: float  # farther tracks are almost surely two

    def save(self, path: str | PathLike[str]) -> None:
        """As an .npz file. Half precision is ample for a basis that is orthonormalised again."""
        np.savez_compressed(
            path,
            removed=self.removed.astype(np.float16),
            rank=self.rank,
            high_precision=self.high_precision,
            high_recall=self.high_recall,
        )

    @classmethod
    def load(cls, path: str | PathLike[str] = GENERIC) -> "Discriminant":
        """By default the shipped one, for self-quotient images."""
        with np.load(path) as file:
            removed = principal(file["removed"].astype(np.float32))[1]
            return cls(removed, int(file["rank"]), float(file["high_precision"]), float(file["high_recall"]))


def principal(rows: NDArray) -> tuple[NDArray, NDArray]:
    """The eigenvalues, falling, and the eigenvectors as rows, of `rows.T @ rows`, without its null space."""
    if len(rows) > rows.shape[1]:
        _, lengths, vectors = np.linalg.svd(rows, full_matrices=False)
        values = lengths**2
    else:  # the Gram matrix is much the smaller problem
        values, mixtures = (part[..., ::-1] for part in np.linalg.eigh((rows @ rows.T).astype(np.float64)))
        vectors = mixtures.T.astype(rows.dtype) @ rows
    real = values > 1e-5 * values.max(initial=0)
    return values[real], vectors[real] / np.linalg.norm(vectors[real], axis=1, keepdims=True)


def track_subspace(faces: NDArray, rank: int) -> NDArray:
    """(rank, dim): the PPCA subspace of one track's faces, with rows of zeros if they span less.

    It passes through the origin and not the mean, which is most of what tells people apart.
    """
    basis = np.zeros((rank, faces.shape[1]), np.float32)
    vectors = principal(faces)[1][:rank]
    basis[: len(vectors)] = vectors
    return basis


def constraint_subspace(bases: Sequence[NDArray], counts: NDArray) -> NDArray:
    """Eq. 8: B_R for classes with these bases, made from `counts` faces. With equal counts it is Eq. 7."""
    weights = len(bases) * counts / counts.sum()
    values, vectors = principal(
        np.vstack([w**0.5 * basis for w, basis in zip(weights.tolist(), bases, strict=True)])
    )
    return vectors[values >= 1]


def subspace_distances(bases: NDArray, removed: NDArray, n_threads: int | None = None) -> NDArray:
    """Eq. 11, (n, n): 1 less the mean of the first three canonical correlations within the constraint."""
    rows = bases.reshape(-1, bases.shape[2])
    projected = (rows - rows @ removed.T @ removed).reshape(bases.shape)
    bases = np.array([track_subspace(basis, len(basis)) for basis in projected])
    top = min(PARAMS.correlations, bases.shape[1])
    distances = np.maximum(1 - kernels.canonical_similarities(bases, top=top, n_threads=n_threads), 0)
    np.fill_diagonal(distances, 0)
    return distances


def isotropic_classes(distances: NDArray, threshold: float) -> NDArray:
    """A label for each track: two are one class if a chain of distances under `threshold` joins them."""
    from scipy.sparse.csgraph import connected_components

    return connected_components(distances < threshold, directed=False)[1].astype(np.int64)


def provisional_classes(distances: NDArray, counts: NDArray, generic: Discriminant) -> NDArray:
    """Algorithm 2, step 2: classes that are surely pure and surely distinct, and -1 for the other tracks.

    The paper starts from an arbitrary track; here the longest go first.
    """
    pure = isotropic_classes(distances, generic.high_precision)
    seeds: list[int] = []
    for track in np.argsort(-counts, kind="stable"):
        if (distances[track, seeds] >= generic.high_recall).all():
            seeds.append(track)
    return np.where(np.isin(pure, pure[seeds]), pure, -1)


def confidence(distances: NDArray, generic: Discriminant) -> float:
    """Eq. 10: alpha, which is 1 when the two ROC points find as many classes as each other."""
    most, fewest = (
        isotropic_classes(distances, t).max() for t in (generic.high_precision, generic.high_recall)
    )
    return float(1 - (most - fewest) / max(len(distances) - 1, 1))


def mix(alpha: float, specific: NDArray, generic: NDArray) -> NDArray:
    """Eq. 9: the subspace nearest to the two projection matrices mixed, with their sizes mixed likewise."""
    size = round(alpha * len(specific) + (1 - alpha) * len(generic))
    return principal(np.vstack([alpha**0.5 * specific, (1 - alpha) ** 0.5 * generic]))[1][:size]


def class_constraint(bases: NDArray, counts: NDArray, labels: NDArray) -> NDArray:
    """B_R for tracks sorted into classes, leaving out those labelled -1."""
    weighted = bases * np.sqrt(counts, dtype=np.float32)[:, None, None]
    members = [labels == label for label in np.unique(labels[labels >= 0])]
    classes = [track_subspace(np.vstack(weighted[mine]), bases.shape[1]) for mine in members]
    return constraint_subspace(classes, np.array([counts[mine].sum() for mine in members]))


def adapted_distances(
    bases: NDArray, counts: NDArray, generic: Discriminant, n_threads: int | None = None
) -> NDArray:
    """Algorithm 2: distances in the generic subspace mixed with the data's own, until the classes settle."""
    distances = subspace_distances(bases, generic.removed, n_threads)
    classes = None
    for _ in range(PARAMS.max_rounds):
        previous, classes = classes, provisional_classes(distances, counts, generic)
        settled = previous is not None and (classes == previous).all()
        if settled or len(np.unique(classes[classes >= 0])) < 2:  # one class has nothing to be told from
            break
        specific = class_constraint(bases, counts, classes)
        removed = mix(confidence(distances, generic), specific, generic.removed)
        distances = subspace_distances(bases, removed, n_threads)
    return distances


def fit_discriminant(bases: NDArray, counts: NDArray, people: NDArray) -> Discriminant:
    """The generic subspace of tracks whose `people` are known, and its two ROC points.

    The points are measured on each half of the people with a subspace fitted to the other half, since the
    subspace will be used on strangers.
    """
    names, labels, tracks = np.unique(people, return_inverse=True, return_counts=True)
    if len(names) < 4 or tracks.min() < 2:
        raise InputError("people must label four or more people, each with two or more tracks")
    same, different = [], []
    for half in (labels % 2 == 0, labels % 2 == 1):
        distances = subspace_distances(
            bases[half], class_constraint(bases, counts, np.where(half, -1, labels))
        )
        first, second = np.triu_indices(len(distances), 1)
        alike = labels[half][first] == labels[half][second]
        same.append(distances[first, second][alike])
        different.append(distances[first, second][~alike])
    precise = float(np.quantile(np.hstack(different), PARAMS.false_accepts))
    complete = float(np.quantile(np.hstack(same), PARAMS.recall))
    removed = class_constraint(bases, counts, labels)
    return Discriminant(removed, bases.shape[1], min(precise, complete), max(precise, complete))
