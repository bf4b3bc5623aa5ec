import numpy as np
import pytest

from facemil import kernels
from facemil._native import core
from facemil.errors import InputError
from facemil.kernels.binning import Rows, make_bins


def gain(above, gradients):
    """The fall in each column's squared error from parting the rows."""
    centred = gradients - gradients.mean(0, dtype=float)
    return sum(centred[side].sum(0) ** 2 / max(side.sum(), 1) for side in (above, ~above))


def best_gains(features, gradients, step=1):
    """(features, classes), by trying each value of each feature, or the last in each `step` bin numbers."""
    return np.array(
        [
            np.max([gain(column > value, gradients) for value in np.unique(column)], 0)
            for column in (features // step if step > 1 else features).T
        ]
    )


def awkward_features(random, rows, width):
    features = random.normal(size=(rows, width)).astype(np.float32)
    features[:, 1::4] = random.integers(-1, 2, features[:, 1::4].shape) * 0.5
    features[:, 2::4] = 7
    return features


@pytest.mark.parametrize("classes", [1, 2, 7, 12, 19])
@pytest.mark.parametrize(("rows", "width"), [(2, 1), (37, 5), (160, 11)])
def test_finds_the_best_of_all_stumps(instruction_set, classes, rows, width):
    random = np.random.default_rng(rows)
    features, gradients = awkward_features(random, rows, width), random.normal(1, 1, (rows, classes))
    found = kernels.best_stumps(features, gradients)
    np.testing.assert_allclose(found.gains, best_gains(features, gradients).max(0), rtol=1e-4)
    for column, feature, threshold, means, expected in zip(gradients.T, *found, strict=True):
        above = features[:, feature] > threshold
        assert gain(above, column) == pytest.approx(expected, rel=1e-4)
        np.testing.assert_allclose(means, [column[~above].mean(), column[above].mean()], atol=1e-5)


@pytest.mark.parametrize("classes", [1, 3, 8, 17])
def test_the_coarse_scan_shortlists_the_best_at_every_sixteenth_cut(instruction_set, classes):
    random = np.random.default_rng(0)
    rows = 33_001 if classes == 1 else 8_300  # more than one block
    bins = make_bins(Rows([awkward_features(random, rows, 14)], "features"), 1)
    gradients = random.normal(size=(rows, classes)).astype(np.float32)
    columns = random.permutation(14)[:11]
    gains = best_gains(bins.codes.T, gradients, 16)
    chosen = core.best_stumps(bins.codes, bins.cumulative_counts, columns, gradients, 1, 0, 1)[0]
    assert np.isin(chosen, columns).all()
    # Rounding the gradients moves a gain's root by about 0.05, where the features' roots span 1 to 3.
    roots = np.sqrt(gains)
    np.testing.assert_allclose(roots[chosen, np.arange(classes)], roots[columns].max(0), atol=0.2)


@pytest.mark.parametrize("rare", [-1, 1])
def test_the_coarse_scan_sees_a_rare_value(rare):
    features = np.random.default_rng(0).normal(size=(3000, 20))
    features[:, 13] = rare * (np.arange(3000) < 5)
    bins = make_bins(Rows([features], "features"), 1)
    assert (
        core.best_stumps(
            bins.codes, bins.cumulative_counts, np.arange(20), np.float32(features[:, 13:14]), 1, 0, 1
        )[0]
        == 13
    )


@pytest.mark.parametrize("classes", [1, 2])
def test_l2_regularization_turns_the_search_from_thin_cuts(instruction_set, classes):
    features = np.zeros((1000, 5))
    features[:20, 1] = features[::2, 3] = 1
    gradients = np.tile(np.float32(5 * features[:, 1:2] + features[:, 3:4]), classes)
    bins = make_bins(Rows([features], "features"), 1)
    for shortlist in (0, 1, 5):
        for l2_regularization, feature, left, excess in [(0, 1, 980, 98), (50, 3, 500, 250)]:
            found = core.best_stumps(
                bins.codes, bins.cumulative_counts, np.arange(5), gradients, shortlist, l2_regularization, 1
            )
            assert (found[0] == feature).all()
            np.testing.assert_allclose(
                found[2], excess**2 * (1 / (left + l2_regularization) + 1 / (1000 - left + l2_regularization))
            )


def test_bins_count_the_edges_below_a_value(instruction_set):
    random = np.random.default_rng(0)
    features = awkward_features(random, 9001, 19)
    largest = np.finfo(np.float32).max
    features[:, 3] = random.choice([-largest, -1e-45, -0.0, 0.0, 1e-45, 1, 1 + 2**-23, largest], 9001)
    bins = make_bins(Rows([features[:10], features[10:]], "features"), 2)
    for column, codes, edges, cumulative_counts in zip(
        features.T, bins.codes, bins.edges, bins.cumulative_counts, strict=True
    ):
        assert (edges[1:] >= edges[:-1]).all()
        np.testing.assert_equal(codes, np.searchsorted(edges, column))
        np.testing.assert_equal(cumulative_counts, np.bincount(codes, minlength=256).cumsum())


def test_constant_features_part_nothing():
    found = kernels.best_stumps(np.ones((4, 2)), [1, 2, 3, 6])
    np.testing.assert_equal(tuple(found), ([0], [np.inf], [[3, 0]], [0]))


def test_of_equal_features_the_first_wins():
    column = np.arange(9.0)
    assert kernels.best_stumps(np.c_[np.zeros(9), column, column], column > 3).features == 1


def test_is_the_same_on_any_number_of_threads():
    random = np.random.default_rng(0)
    features, gradients = random.random((40_000, 45), np.float32), random.normal(size=(40_000, 3))
    one, *others = (tuple(kernels.best_stumps(features, gradients, n_threads=n)) for n in (1, 2, 5))
    for other in others:
        np.testing.assert_equal(other, one)


def test_takes_strided_double_and_memory_mapped_arrays(tmp_path):
    random = np.random.default_rng(0)
    features, gradients = awkward_features(random, 300, 21), random.normal(size=(300, 2))
    np.save(tmp_path / "features.npy", features)
    kinds = [
        np.load(tmp_path / "features.npy", mmap_mode="r"),
        np.asfortranarray(features),
        features[::-1, ::-1].copy()[::-1, ::-1],
        features.astype(">f8"),
    ]
    for kind in kinds:
        np.testing.assert_equal(
            tuple(kernels.best_stumps(kind, np.asfortranarray(gradients))),
            tuple(kernels.best_stumps(features, gradients)),
        )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("features", [[0], [np.nan]]),
        ("features", [[0], [1e300]]),
        ("features", [0, 1]),
        ("features", np.zeros((2, 0))),
        ("features", [["a"], ["b"]]),
        ("gradients", [0, np.nan]),
        ("gradients", [0, np.inf]),
        ("gradients", [0, 1, 2]),
        ("gradients", np.zeros((2, 0))),
    ],
)
def test_refuses_by_name(name, value):
    with pytest.raises(InputError, match=name):
        kernels.best_stumps(**{"features": [[0], [1]], "gradients": [0, 1], name: value})
