from numpy.typing import NDArray

def follow(
    old_luma: NDArray,
    old_affine: NDArray,
    new_luma: NDArray,
    new_affine: NDArray,
    centre: complex,
    axis: complex,
    mouth: complex,
    eyes: complex,
) -> tuple[complex, complex, float, float, float]:
    """The face's new centre and axis, how well it correlates, and the change at its mouth and its eyes.

    Each affine maps display pixels to its luma plane. `mouth` and `eyes` are points in the face's square.
    The changes are in units of the face's contrast, with the head's motion removed.
    """
