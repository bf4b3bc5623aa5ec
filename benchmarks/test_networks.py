"""The rebuilt YuNet and SFace against the same files as OpenCV and onnxruntime run them."""

import os
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest

from facemil.demo import photo_folder
from facemil.faces import sface, yunet
from facemil.faces.network import planes

pytestmark = pytest.mark.skipif("FACEMIL_EVAL_DATA" not in os.environ, reason="needs FACEMIL_EVAL_DATA")


@pytest.fixture
def folder():
    return Path(os.environ["FACEMIL_EVAL_DATA"]) / "data" / "models"


@pytest.fixture
def face():
    return cv2.resize(cv2.imread(photo_folder() / "s22" / "1.pgm"), (112, 112))


@pytest.mark.parametrize("contender", ["facemil", "OpenCV"])
def test_yunet(race, folder, face, contender):
    picture = np.pad(face, [(100, 148), (200, 328), (0, 0)])
    ours, theirs = (
        yunet.YuNet(folder),
        cv2.FaceDetectorYN.create(str(folder / yunet.FILE.name), "", (640, 360), 0.5),
    )
    run = {"facemil": lambda: ours.detect(picture).boxes, "OpenCV": lambda: theirs.detect(picture)[1]}[
        contender
    ]
    run()
    assert len(race("YuNet, 640x360", contender, run)) == 1


@pytest.mark.parametrize("contender", ["facemil", "OpenCV", "onnxruntime, the file as it is"])
def test_sface(race, folder, face, contender):
    path, options = str(folder / sface.FILE.name), onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session, opencv = onnxruntime.InferenceSession(path, options), cv2.FaceRecognizerSF.create(path, "")
    run = {
        "facemil": lambda: sface.SFace(folder).describe(face[None]),
        "OpenCV": lambda: opencv.feature(face),
    }.get(contender, lambda: session.run(None, {"data": planes(face[None])})[0])
    run()
    found, expected = race("SFace, one face", contender, run)[0], opencv.feature(face)[0]
    assert found @ expected > 0.99 * np.linalg.norm(found) * np.linalg.norm(expected)
