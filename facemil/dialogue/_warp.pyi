from numpy.typing import NDArray

def longest_chain(columns: NDArray) -> NDArray: ...
def warp(
    subtitle_words: NDArray,
    transcript_words: NDArray,
    match_scores: NDArray,
    breaks: NDArray,
    starts_speech: NDArray,
    first_column: NDArray,
    last_column: NDArray,
    params: object,
) -> NDArray: ...
