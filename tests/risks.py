"""Made-up policies and patients whose risks are known. `noise` has no effect."""

import numpy as np

from tests.server import rows_of

CLAIMS = {"target": "claims", "exposure": "years"}
SURVIVAL = {"target": "days", "task": "survival", "event": "died"}


def policies(rows, seed=0):
    """Young drivers claim three times as often, and those in town twice."""
    random = np.random.default_rng(seed)
    age, in_town = random.integers(18, 80, rows), random.random(rows) < 0.4
    years = random.integers(1, 21, rows) / 20
    return rows_of(
        age=age.tolist(),
        area=np.where(in_town, "town", "country").tolist(),
        noise=random.random(rows).round(3).tolist(),
        years=years.tolist(),
        claims=random.poisson(0.2 * years * (1 + 2 * (age < 30)) * (1 + in_town)).tolist(),
    )


def patients(rows, seed=0):
    """The hazard is three times as high over 65, and twice in the late stage."""
    random = np.random.default_rng(seed)
    age, is_late = random.integers(40, 90, rows), random.random(rows) < 0.5
    lived = random.exponential(1000 / ((1 + 2 * (age > 65)) * (1 + is_late)))
    followed = random.uniform(100, 1200, rows)
    return rows_of(
        age=age.tolist(),
        stage=np.where(is_late, "late", "early").tolist(),
        noise=random.random(rows).round(3).tolist(),
        days=np.ceil(np.minimum(lived, followed)).astype(int).tolist(),
        died=(lived <= followed).astype(int).tolist(),
    )
