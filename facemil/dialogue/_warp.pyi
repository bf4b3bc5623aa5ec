from numpy.typing import NDArray

def longest_chain(columns: NDArray) -> NDArray: ...
def warp(
    heard: NDArray,
    written: NDArray,
    worth: NDArray,
    breaks: NDArray,
    opens: NDArray,
    first: NDArray,
    last: NDArray,
) -> NDArray: ...
