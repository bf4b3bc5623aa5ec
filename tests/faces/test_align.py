import cv2
import numpy as np

from facemil.faces.align import box_matrix, crop, non_maximum_suppression, similarity


def test_similarity_recovers_a_known_motion():
    points = np.random.default_rng(0).uniform(0, 100, (5, 2))
    matrix = cv2.getRotationMatrix2D((10, 20), 25, 1.7)
    np.testing.assert_allclose(similarity(points, points @ matrix[:, :2].T + matrix[:, 2]), matrix)


def test_a_box_is_cropped_as_resize_would(group):
    expected = cv2.resize(group[0][100:200, 110:210], (50, 50))
    cropped = crop(group[0], box_matrix(np.array([110, 100, 100, 100]), 50), 50)
    assert np.abs(cropped - expected.astype(int)).max() <= 1


def test_suppression_keeps_the_best_of_each_group():
    boxes = np.array([[0, 0, 10, 10], [1, 0, 10, 10], [30, 0, 10, 10], [3, 3, 3, 3]], float)
    scores = np.array([0.8, 0.9, 0.5, 0.6])
    assert non_maximum_suppression(boxes, scores, 0.5).tolist() == [1, 3, 2]
    assert non_maximum_suppression(boxes[:0], scores[:0], 0.5).tolist() == []
