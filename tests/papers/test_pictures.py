import cv2
import numpy as np
import pytest

from facemil.demo import photo_folder
from facemil.errors import ModelError
from facemil.faces import pixels
from facemil.faces.align import describe_photo
from facemil.faces.viola_jones import ViolaJones, contrib
from facemil.video.flow import EYE_DISTANCE, mouth_flow


def photograph(person, number=1):
    return cv2.imread(photo_folder() / f"s{person}" / f"{number}.pgm")


def face(side):
    return cv2.resize(photograph(22)[36:106, 11:81, 0], (side, side), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("describe", [pixels.masked_quotient, pixels.pixel_patches])
def test_descriptors_ignore_the_lighting(describe):
    lit = face(50) * np.linspace(0.4, 0.8, 50)
    assert np.corrcoef(describe(face(50)), describe(lit))[0, 1] > 0.95
    assert not describe(np.zeros((50, 50), np.uint8)).any()


def test_the_mask_keeps_the_face_and_fades_to_nothing():
    row = pixels.feathered_mask()[25]
    assert row[25] == pytest.approx(1, abs=1e-3) and row[0] < 0.01 and ((row > 0.1) & (row < 0.9)).sum() >= 12


def test_repopulation_adds_near_copies():
    original = pixels.masked_quotient(face(50))[None]
    faces = pixels.repopulate(original, 40, np.random.default_rng(0))
    likeness = np.corrcoef(faces)[0]
    assert len(faces) == 41 and (faces[0] == original).all()
    assert likeness[1:].max() < 0.9999 and np.median(likeness) > 0.4


def test_viola_jones_and_pixels_tell_people_apart():
    vectors = [
        describe_photo(photograph(*which), ViolaJones(), pixels.Pixels())
        for which in [(22, 1), (22, 8), (26, 1), (26, 9)]
    ]
    for part in (pixels.quotients, pixels.patches):
        assert (np.corrcoef(part(np.array(vectors))) - np.eye(4)).argmax(axis=1).tolist() == [1, 0, 3, 2]
    assert ViolaJones().detect(np.zeros((9, 9, 3), np.uint8)).landmarks.shape == (0, 5, 2)


def test_a_plain_opencv_is_told_what_to_install(monkeypatch):
    monkeypatch.delattr(cv2, "optflow")
    with pytest.raises(ModelError, match="opencv-contrib-python-headless"):
        contrib("optflow")


def test_mouth_flow_sees_the_jaw_drop_and_not_the_head_nod():
    still = face(32)
    y, x = np.indices((32, 32), np.float32)
    nod, jaw, sideways = (
        mouth_flow(
            still, cv2.remap(still, x - across, y - down, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        )
        for across, down in [(0, 0.6), (0, np.float32(0.6) * (y > 16)), (np.float32(0.6) * (y > 16), 0)]
    )
    assert jaw * EYE_DISTANCE == pytest.approx(0.6, abs=0.2) and max(nod, sideways) < jaw / 3
