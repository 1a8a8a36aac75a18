"""Rows that try a model where two programs are likeliest to disagree."""

import numpy as np

ROWS = 2000


def beside(thresholds):
    """Each threshold with its neighbours in float64 and in float32, and where float32 rounds."""
    exact = np.array([*thresholds, 0.0, 1e-35, -1e-35])
    exact = exact[np.abs(exact) < 1e30]
    single = exact.astype(np.float32)
    others = [np.nextafter(single, np.float32(way)).astype(float) for way in (-np.inf, np.inf)]
    points = np.concatenate([exact, single, *others, *((single + each) / 2 for each in others)])
    return np.concatenate([points, np.nextafter(points, -np.inf), np.nextafter(points, np.inf)])


def drawn(random, usual, edges=(), gaps=0.1):
    """A column of usual cells, cells from `edges`, and None."""
    cells = np.array(random.choice(np.array(usual, object), ROWS))
    if len(edges):
        at = random.random(ROWS) < 0.6
        cells[at] = random.choice(np.array(list(edges), object), at.sum())
    cells[random.random(ROWS) < gaps] = None
    return [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
