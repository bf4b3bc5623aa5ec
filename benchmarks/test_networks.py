"""The rebuilt YuNet and SFace against the same files as OpenCV and onnxruntime run them."""

import av
import cv2
import numpy as np
import onnxruntime
import pytest

from benchmarks.runs import DATA, NO_DATA
from facemil._arrays import unit
from facemil.demo import photo_folder
from facemil.faces import sface, yunet
from facemil.faces.align import crop, crop_matrix
from facemil.faces.runtime import channels_first

pytestmark = pytest.mark.skipif(bool(NO_DATA), reason=NO_DATA)


MODELS = DATA / "data/models"


@pytest.fixture
def face():
    return cv2.resize(cv2.imread(photo_folder() / "s22" / "1.pgm"), (112, 112))


@pytest.mark.parametrize("contender", ["facemil", "OpenCV"])
def test_yunet(race, face, contender):
    picture = np.pad(face, [(100, 148), (200, 328), (0, 0)])
    ours = yunet.YuNet(MODELS)
    theirs = cv2.FaceDetectorYN.create(str(MODELS / yunet.FILE.name), "", (640, 360), 0.5)
    runs = {"facemil": lambda: ours.detect(picture).boxes, "OpenCV": lambda: theirs.detect(picture)[1]}
    run = runs[contender]
    run()
    assert len(race("YuNet, 640x360", contender, run)) == 1


@pytest.mark.parametrize("contender", ["facemil", "OpenCV", "onnxruntime, the file as it is"])
def test_sface(race, face, contender):
    path, options = str(MODELS / sface.FILE.name), onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session, opencv = onnxruntime.InferenceSession(path, options), cv2.FaceRecognizerSF.create(path, "")
    run = {
        "facemil": lambda: sface.SFace(MODELS).describe(face[None]),
        "OpenCV": lambda: opencv.feature(face),
    }.get(contender, lambda: session.run(None, {"data": channels_first(face[None])})[0])
    run()
    found, expected = race("SFace, one face", contender, run)[0], opencv.feature(face)[0]
    assert found @ expected > 0.99 * np.linalg.norm(found) * np.linalg.norm(expected)


def test_the_8_bit_sface_on_real_faces():
    """Prints the lowest cosine with the exact network, over the faces in the footage's key frames."""
    detector, quick, exact = yunet.YuNet(MODELS), sface.SFace(MODELS), sface.SFace(MODELS, exact=True)
    crops = []
    for video in sorted(DATA.glob("data/footage/*/*.mp4")):
        with av.open(video) as container:
            container.streams.video[0].codec_context.skip_frame = "NONKEY"
            for frame in container.decode(video=0):
                picture = frame.to_ndarray(format="rgb24")
                for box, landmarks, _ in zip(*detector.detect(picture), strict=True):
                    crops.append(crop(picture, crop_matrix(quick, box, landmarks), quick.size))
    cosines = np.vecdot(unit(quick.describe(crops)), unit(exact.describe(crops)))
    print(f"{len(crops)} faces: lowest cosine {cosines.min():.4f}, median {np.median(cosines):.4f}")
    assert cosines.min() > 0.99
