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
    """How far the mouth moved along its normal, beyond the motion of the head.

    Args:
        before, after: (32, 32) grey patches of one face in two frames, aligned to `TEMPLATE`.

    Returns:
        The mean absolute flow over the mouth, in eye distances.
    """
    # OpenCV's default effort is some 30 times this, for motions far larger than a lip's in one frame.
    solver = contrib("optflow").DualTVL1OpticalFlow_create(
        nscales=2, scaleStep=0.5, warps=2, innnerIterations=10, outerIterations=1, medianFiltering=1
    )
    # The solver weighs differences of brightness, so a dim face would seem to move less.
    gain = 0.2 / max(before.std(), 1)
    flow = solver.calc(np.float32(gain * before), np.float32(gain * after), None)
    downward = flow[..., 1]
    head_motion = np.median(downward[RIGID])
    return float(np.abs(downward[MOUTH] - head_motion).mean() / EYE_DISTANCE)


def lip_speed(before: Frame, after: Frame, landmarks: NDArray) -> float:
    """`mouth_flow` between two frames, in eye distances a second.

    Args:
        before, after: Two successive frames.
        landmarks: (5, 2), the face's landmarks in `before`, in display pixels.
    """
    if after.time <= before.time:
        return np.nan
    flow = mouth_flow(_aligned_patch(before, landmarks), _aligned_patch(after, landmarks))
    return flow / (after.time - before.time)


def _aligned_patch(frame: Frame, landmarks: NDArray) -> NDArray:
    # Cut at twice the size and averaged, since a large face would alias.
    to_display = np.vstack([similarity(2 * TEMPLATE + 0.5, landmarks), (0, 0, 1)])
    to_luma = frame.to_luma @ to_display
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    large = cv2.warpAffine(frame.luma, to_luma, (2 * SIDE, 2 * SIDE), None, flags, cv2.BORDER_REPLICATE)
    return cv2.resize(large, (SIDE, SIDE))
