import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from facemil import metrics
from facemil.cast import anisotropic, manifold, subspaces
from facemil.errors import InputError
from facemil.tracks import Space, Tracks


def projector(basis):
    return basis.T @ basis


def random_bases(count, rank, dimensions, seed=0):
    rows = np.random.default_rng(seed).normal(size=(count, dimensions, rank))
    return np.linalg.qr(rows)[0].transpose(0, 2, 1).astype(np.float32)


@pytest.fixture(scope="module")
def people_under_shared_light():
    """Tracks' bases and labels. Three strong directions are everyone's, and three are the person's."""
    random = np.random.default_rng(0)
    light, own = 4 * random.normal(size=(3, 300)), random.normal(size=(8, 3, 300))
    labels = np.arange(8).repeat(5)
    tracks = [
        random.normal(size=(20, 6)) @ np.r_[light, own[label]] + random.normal(size=(20, 300))
        for label in labels
    ]
    return np.array([subspaces.track_subspace(faces, 6) for faces in tracks]), labels


@pytest.mark.parametrize("shape", [(7, 30), (30, 7)])
def test_a_track_subspace_is_the_leading_singular_vectors(shape):
    faces = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    expected = projector(np.linalg.svd(faces)[2][:3])
    np.testing.assert_allclose(projector(subspaces.track_subspace(faces, 3)), expected, atol=1e-4)
    assert np.linalg.norm(subspaces.track_subspace(faces[[0, 0]], 3), axis=1) == pytest.approx([1, 0, 0])
    assert not subspaces.track_subspace(0 * faces, 3).any()


def test_equations_8_and_9_match_the_full_matrices():
    bases, counts = random_bases(4, 3, 20), np.array([50, 10, 10, 30])
    values, vectors = np.linalg.eigh(
        sum(4 * n / 100 * projector(b) for n, b in zip(counts, bases, strict=True))
    )
    removed = subspaces.constraint_subspace(bases, counts)
    np.testing.assert_allclose(projector(removed), projector(vectors.T[values >= 1]), atol=1e-4)

    mixed = subspaces.mix(0.7, bases[0], bases[1])
    kept = np.linalg.eigh(np.eye(20) - 0.7 * projector(bases[0]) - 0.3 * projector(bases[1]))[1].T[-17:]
    np.testing.assert_allclose(np.eye(20) - projector(mixed), projector(kept), atol=1e-4)


def test_the_distance_is_from_principal_angles_inside_the_constraint():
    first, second, removed = bases = random_bases(3, 5, 16)
    inside = np.eye(16) - projector(removed)
    cosines = np.sort(np.cos(subspace_angles(inside @ first.T, inside @ second.T)))
    assert subspaces.subspace_distances(bases[:2], removed)[0, 1] == pytest.approx(
        1 - cosines[-3:].mean(), abs=1e-4
    )


def test_a_fitted_subspace_separates_strangers_and_survives_saving(people_under_shared_light, tmp_path):
    bases, labels = people_under_shared_light
    subspaces.fit_discriminant(bases[:30], np.full(30, 20), labels[:30]).save(tmp_path / "generic.npz")
    generic = subspaces.Discriminant.load(tmp_path / "generic.npz")
    assert subspaces.subspace_distances(bases[30:], generic.removed[:0])[:5, 5:].max() < 0.05
    distances = subspaces.subspace_distances(bases[30:], generic.removed)
    assert distances[:5, :5].max() < 0.3 < distances[:5, 5:].min()
    with pytest.raises(InputError, match="four or more"):
        subspaces.fit_discriminant(bases[:10], np.full(10, 20), labels[:10])


def test_adaptation_learns_what_the_generic_subspace_does_not_know():
    random = np.random.default_rng(0)
    shared, own = random.normal(size=(2, 200)), random.normal(size=(6, 2, 200))
    labels = np.arange(6).repeat(4)
    bases = np.array(
        [subspaces.track_subspace(np.r_[shared, own[k]] + random.normal(0, 0.1, (4, 200)), 4) for k in labels]
    )
    generic = subspaces.Discriminant(bases[0, :0], 4, 0.1, 0.2)
    before = subspaces.subspace_distances(bases, generic.removed)
    assert subspaces.confidence(before, generic) == 1
    assert subspaces.provisional_classes(before, np.ones(24), generic).tolist() == labels.tolist()
    after, strangers = subspaces.adapted_distances(bases, np.ones(24), generic), labels[:, None] != labels
    assert after[strangers].mean() > 1.5 * before[strangers].mean()


def test_the_manifold_space_mends_the_triangle_inequality():
    points = manifold.manifold_space(np.array([[0, 1, 9], [1, 0, 2], [9, 2, 0.0]]))
    np.testing.assert_allclose(cdist(points, points), [[0, 1, 3], [1, 0, 2], [3, 2, 0]], atol=1e-6)


def test_equations_13_and_14_match_a_weighted_gaussian():
    random = np.random.default_rng(0)
    points, counts = random.normal(size=(30, 3)) * [1, 2, 5], random.integers(10, 50, 30)
    gaussian = multivariate_normal(
        np.average(points, 0, counts), np.cov(points.T, aweights=counts, bias=True)
    )
    bits = 30 * np.average(gaussian.logpdf(points), weights=counts) / np.log(2)
    model, summary = (
        manifold.Gaussians(1e-9, axes=2),
        manifold.class_moments(points, counts, np.zeros(30, int)),
    )
    assert model.log_likelihood(*summary) == pytest.approx(bits)
    assert model.description_length(*summary) == pytest.approx(9 / 2 * np.log2(counts.sum()) - bits)


def test_anisotropic_merging_finds_long_classes_that_no_threshold_can():
    random = np.random.default_rng(0)
    # Two people side by side, each in three pieces that are farther apart than the people are.
    along = np.tile(np.r_[0:0.1:4j, 0.4:0.5:4j, 0.8:0.9:4j], 2)
    people = np.arange(2).repeat(12)
    points = np.column_stack([along, 0.25 * people]) + random.normal(0, 0.003, (24, 2))
    comparison = anisotropic.Comparison(cdist(points, points), np.full(24, 20), 0.1, 0.35)
    labels = anisotropic.anisotropic(comparison)
    assert metrics.clustering(people, labels).bcubed_f == pytest.approx(1)
    assert (
        anisotropic.high_precision(comparison).max() == 5 and anisotropic.high_recall(comparison).max() == 0
    )
    assert np.abs(along[anisotropic.representatives(comparison, labels)] - 0.45).max() < 0.06


def test_learned_descriptors_need_a_threshold_and_episodes_have_a_limit():
    def tracks(count, space=None):
        features = np.eye(3)[np.arange(count) % 3] + np.random.default_rng(0).normal(0, 0.05, (count, 3))
        times = np.arange(count)
        return Tracks.from_arrays(features, np.arange(count + 1), start=times, end=times + 1, space=space)

    labels = anisotropic.anisotropic(anisotropic.compare(tracks(30, Space("mine", 0.3))))
    assert labels.tolist() == [0, 1, 2] * 10
    assert anisotropic.anisotropic(anisotropic.compare(tracks(1), threshold=0.1)).tolist() == [0]
    with pytest.raises(InputError, match="threshold"):
        anisotropic.compare(tracks(3))
    with pytest.raises(InputError, match="2000"):
        anisotropic.compare(tracks(2001))
