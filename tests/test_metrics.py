import numpy as np
import pytest
from sklearn.metrics import normalized_mutual_info_score

from facemil import metrics
from facemil.errors import InputError


def test_precision_and_recall_take_ties_together_and_stop_where_names_do():
    truth, names = ["a", "a", "b", "", "b"], ["a", "b", "b", "a", ""]
    curve = metrics.precision_recall(truth, names, [0.9, 0.5, 0.5, 0.1, 1.0])
    np.testing.assert_allclose(curve, [[0.2, 0.6, 0.8], [1, 2 / 3, 0.5]])
    np.testing.assert_allclose(curve.at([0.1, 0.6, 0.7, 1]), [1, 2 / 3, 0.5, np.nan])
    assert np.isnan(metrics.precision_recall(["a"], [""], [1]).at(0.5))


def test_the_confusion_matrix_is_weighted_with_no_name_last():
    names, counts = metrics.confusion_matrix(["b", "a", "", "a"], ["b", "b", "c", ""], [1, 2, 3, 4])
    assert names.tolist() == ["a", "b", "c", ""]
    assert counts.tolist() == [[0, 2, 0, 4], [0, 1, 0, 0], [0, 0, 0, 0], [0, 0, 3, 0]]


def test_the_cue_table_gives_a_column_of_the_papers_table_1():
    truth = ["Buffy"] * 110 + ["Giles"] * 4
    cues = ["Buffy"] * 39 + [""] * 71 + ["Buffy"] * 4
    table = metrics.cue_table(truth, cues, np.arange(114) < 61)
    assert [round(float(column[0]), 2) for column in table[1:]] == [110, 39, 4, 0.91, 0.64, 0.35]
    assert np.isnan(table.precision[1])


@pytest.mark.parametrize("seed", range(3))
def test_clustering_follows_the_definitions(seed):
    random = np.random.default_rng(seed)
    truth, groups, weights = random.integers(0, 4, 40), random.integers(-1, 5, 40), random.integers(0, 4, 40)
    scores = metrics.clustering(truth, groups, weights)
    truth, split = truth.repeat(weights), np.where(groups < 0, 10 + np.arange(40), groups).repeat(weights)
    same, together = truth[:, None] == truth, split[:, None] == split
    precision, recall = (((same & together).sum(1) / whole.sum(1)).mean() for whole in (together, same))
    purity = sum(np.bincount(truth[split == group]).max() for group in set(split)) / len(truth)
    nmi, f = normalized_mutual_info_score(truth, split), 2 / (1 / precision + 1 / recall)
    assert scores == pytest.approx((purity, nmi, precision, recall, f, len(set(split[split < 10])), 4))


def test_one_person_in_one_group_is_perfect():
    assert metrics.clustering(["a"] * 3, [7] * 3) == pytest.approx((1,) * 7)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([], []), "empty"),
        (([1, 2], [1]), "groups"),
        (([1], [0.5]), "integers"),
        (([1], [1], [-1]), "weights"),
        (([1], [1], "heavy"), "weights"),
        ((["a", None], [1, 2]), "truth"),
        (([[1], [1, 2]], [1, 2]), "truth"),
    ],
)
def test_bad_columns_are_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        metrics.clustering(*arguments)
