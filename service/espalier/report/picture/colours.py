"""The one colour scale. It darkens steadily, so it reads in grey and to the colour-blind."""

import numpy as np

_STOPS = np.array([(255, 250, 240), (250, 206, 148), (232, 133, 74), (179, 62, 42), (102, 22, 30)])
_DARK_FROM = 0.675  # Where white text begins to stand out more than black.


def colour(share: float) -> str:
    places = np.linspace(0, 1, len(_STOPS))
    return "#" + "".join(f"{round(np.interp(share, places, each)):02x}" for each in _STOPS.T)


def ink(share: float) -> str:
    """Return the colour of text on `colour(share)`."""
    return "#ffffff" if share >= _DARK_FROM else "#000000"


GRADIENT = [(share, colour(share)) for share in np.linspace(0, 1, len(_STOPS)).tolist()]
