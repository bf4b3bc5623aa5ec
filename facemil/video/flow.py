"""The 2011 paper's sign of speech: TV-L1 optical flow along the mouth's normal, less the head's motion."""

import cv2
import numpy as np
from numpy.typing import NDArray

from facemil.faces.align import similarity
from facemil.faces.viola_jones import contrib
from facemil.video.frame import Frame

SIDE = 32
# The landmarks' places in the patch. It is upright, so the mouth's normal is its y axis.
TEMPLATE = np.array([(8.5, 5), (22.5, 5), (15.5, 13), (10, 20.5), (21, 20.5)])
RIGID = np.s_[1:16, 4:28]  # eyes and nose
MOUTH = np.s_[18:29, 10:22]
EYE_DISTANCE = TEMPLATE[1, 0] - TEMPLATE[0, 0]


def mouth_flow(before: NDArray, after: NDArray) -> float:
    """How far the mouth moved along its normal between two (32, 32) patches of a face, in eye distances."""
    # OpenCV's default effort is some 30 times this, for motions far larger than a lip's in one frame.
    solver = contrib("optflow").DualTVL1OpticalFlow_create(
        nscales=2, scaleStep=0.5, warps=2, innnerIterations=10, outerIterations=1, medianFiltering=1
    )
    # The solver weighs differences of brightness, so a dim face would seem to move less.
    gain = 0.2 / max(before.std(), 1)
    normal = solver.calc(*(np.float32(gain * patch) for patch in (before, after)), None)[..., 1]
    return float(np.abs(normal[MOUTH] - np.median(normal[RIGID])).mean() / EYE_DISTANCE)


def lip_speed(before: Frame, after: Frame, landmarks: NDArray) -> float:
    """`mouth_flow` a second, for the face that has these landmarks in the first frame."""
    # Cut at twice the size and averaged, since a large face would alias.
    to_display = np.vstack([similarity(2 * TEMPLATE + 0.5, landmarks), (0, 0, 1)])
    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    patches = (
        cv2.warpAffine(frame.luma, frame.to_luma @ to_display, (2 * SIDE, 2 * SIDE), None, flags, border)
        for frame in (before, after)
    )
    flow = mouth_flow(*(cv2.resize(patch, (SIDE, SIDE)) for patch in patches))
    return flow / (after.time - before.time) if after.time > before.time else np.nan
