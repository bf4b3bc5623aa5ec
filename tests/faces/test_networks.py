import pickle

import cv2
import numpy as np
import pytest

from facemil._arrays import unit
from facemil.errors import InputError
from facemil.faces import mtcnn, sface, yunet
from facemil.faces.align import crop, crop_matrix, describe_photo
from facemil.faces.models import choose_models
from facemil.faces.resnet import ResNet29


@pytest.fixture(params=["builtin", "folder"])
def models(request):
    choice = "builtin" if request.param == "builtin" else request.getfixturevalue("model_folder")
    return pickle.loads(pickle.dumps(choose_models(choice)))


def test_each_face_is_found_once_with_landmarks_in_order(models, group):
    picture, centres = group
    boxes, landmarks, scores = models.detector.detect(picture)
    order = np.argsort(boxes[:, 0])
    assert (np.abs((boxes[:, :2] + boxes[:, 2:] / 2)[order] - centres) < 0.15 * boxes[order, 3:]).all()
    assert ((scores > 0.8) & (scores <= 1)).all()
    for box, points in zip(boxes, landmarks, strict=True):
        aligned = cv2.transform(
            points[None], cv2.invertAffineTransform(crop_matrix(models.descriptor, box, points))
        )
        assert np.abs(aligned[0] - models.descriptor.template).max() < 0.08 * models.descriptor.size


@pytest.mark.parametrize("shape", [(1, 1), (7, 300), (90, 121)])
def test_a_blank_picture_has_no_faces(models, shape):
    faces = models.detector.detect(np.zeros((*shape, 3), np.uint8))
    assert [column.shape for column in faces] == [(0, 4), (0, 5, 2), (0,)]
    size = models.descriptor.size
    assert models.descriptor.describe(np.zeros((0, size, size, 3), np.uint8)).shape == (0, 128)


def test_photographs_of_any_size_are_nearest_to_their_own_person(models, photograph):
    embeddings = np.array(
        [
            describe_photo(picture, models.detector, models.descriptor)
            for person in (22, 26, 35)
            for picture in (photograph(person, 1), cv2.resize(photograph(person, 8), None, fx=9, fy=9))
        ]
    )
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    distances = 1 - embeddings @ embeddings.T + np.eye(6)
    assert distances.argmin(axis=1).tolist() == [1, 0, 3, 2, 5, 4]
    assert distances.min(axis=1).max() < models.descriptor.space.threshold
    assert describe_photo(np.zeros((50, 40, 3), np.uint8), models.detector, models.descriptor) is None
    with pytest.raises(InputError, match="uint8"):
        describe_photo(np.zeros((50, 40)), models.detector, models.descriptor)


def test_refine_gives_a_row_for_every_box_even_off_the_picture(group):
    picture, centres = group
    boxes = np.array([[120, 118, 84, 84], [-30, 200, 70, 70], [900, 900, 20, 20], [5, 5, 0, 0]])
    faces = mtcnn.MTCNN().refine(picture, boxes)
    assert faces.scores[0] > 0.9 and faces.scores[1:].max() < 0.3
    assert np.abs(faces.boxes[0, :2] + faces.boxes[0, 2:] / 2 - centres[1]).max() < 8


def test_min_size_leaves_out_small_faces(group):
    assert len(mtcnn.MTCNN(min_size=110).detect(group[0]).scores) < 3


def test_resnet_gives_what_dlib_gives():
    picture = (np.indices((150, 150, 3)) ** 2).sum(axis=0).astype(np.uint8)
    from_dlib = [-0.059204, -0.105772, -0.208046, 0.134063, 0.20325, -0.11411, -0.126086, 0.19343]
    np.testing.assert_allclose(ResNet29().describe(picture[None])[0, ::16], from_dlib, atol=1e-5)


def test_the_8_bit_sface_stays_close_on_poor_faces(model_folder, photograph):
    """Blurred and dark faces have short embeddings, which rounding turns the most."""
    faces = [cv2.resize(photograph(person, 3), (12, 12)) for person in (5, 6, 10, 11, 12, 16, 18, 22)]
    crops = [cv2.resize(face // dimming, (112, 112)) for face in faces for dimming in (1, 4)]
    quick, exact = (unit(sface.SFace(model_folder, exact=exact).describe(crops)) for exact in (False, True))
    assert np.vecdot(quick, exact).min() > 0.99


def test_yunet_and_sface_give_what_opencv_gives(model_folder, group):
    picture = (group[0] * [1, 0.8, 0.6]).astype(np.uint8)
    oracle = cv2.FaceDetectorYN.create(str(model_folder / yunet.FILE.name), "", picture.shape[1::-1], 0.5)
    faces = yunet.YuNet(model_folder).detect(picture)
    ours = np.column_stack([faces.boxes, faces.landmarks.reshape(-1, 10), faces.scores])
    np.testing.assert_allclose(ours, oracle.detect(picture[..., ::-1].copy())[1], atol=0.01)

    descriptor = sface.SFace(model_folder, exact=True)
    face = crop(picture, crop_matrix(descriptor, faces.boxes[0], faces.landmarks[0]), descriptor.size)
    oracle = cv2.FaceRecognizerSF.create(str(model_folder / sface.FILE.name), "")
    np.testing.assert_allclose(
        descriptor.describe(face[None]), oracle.feature(face[..., ::-1].copy()), atol=1e-4
    )
    quick, exact = sface.SFace(model_folder).describe(face[None])[0], descriptor.describe(face[None])[0]
    assert 0.99 < quick @ exact / np.linalg.norm(quick) / np.linalg.norm(exact) < 0.99999
