"""What clothing adds to the odds that two tracks show one person, as far as this video shows it to."""

import numpy as np
from numpy.typing import NDArray

from facemil.tracks import Tracks

LAGS = 0, 60, 600  # seconds between tracks: each band is weighed alone, for clothes change between scenes
LEAST_PAIRS = 6
MOST_ODDS = 5.0


def clothing_odds(tracks: Tracks, groups: NDArray, conflicts: NDArray) -> NDArray:
    """(n, n) log odds for the tracks of one episode. About zero for uniforms, or with no bodies in view.

    Provisional `groups` give pairs of one person, and with the tracks' `conflicts`, pairs of two.
    """
    odds = np.zeros((len(tracks), len(tracks)), np.float32)
    if not tracks.clothing.any():
        return odds
    likeness = tracks.clothing @ tracks.clothing.T
    band = np.digitize(np.abs(tracks.start[:, None] - tracks.start), LAGS)
    same, clash = groups[:, None] == groups, np.zeros(odds.shape, bool)
    clash[tuple(groups[index] for index in np.nonzero(conflicts))] = True
    different = clash[np.ix_(groups, groups)] & ~same
    # Within a shot, the light and the set make everyone's colours alike.
    fair = (tracks.shot[:, None] != tracks.shot) | (tracks.shot < 0)
    np.fill_diagonal(fair, False)
    for number in range(1, len(LAGS)):
        pairs = (band == number) & (likeness > 0)
        one, two = likeness[pairs & fair & same], likeness[pairs & fair & different]
        if min(len(one), len(two)) >= LEAST_PAIRS:
            slope = max(0, one.mean() - two.mean()) / ((one.var() + two.var()) / 2 + 0.005)
            odds[pairs] = np.clip(
                slope * (likeness[pairs] - (one.mean() + two.mean()) / 2), -MOST_ODDS, MOST_ODDS
            )
    return odds
