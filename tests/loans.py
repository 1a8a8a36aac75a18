"""Made-up loans whose causes are known: low income and a record are bad, and `ticket` is noise."""

import numpy as np

from tests.server import rows_of


def loans(rows, seed=0, raise_=0):
    random = np.random.default_rng(seed)
    income, has_record = random.integers(20, 200, rows) + raise_, random.random(rows) < 0.3
    risk = 0.05 + 0.55 * (income < 90) + 0.35 * has_record
    return rows_of(
        income=[None if random.random() < 0.05 else int(each) for each in income],
        record=np.where(has_record, "yes", "no").tolist(),
        ticket=random.random(rows).tolist(),
        region=random.choice(["north", "south"], rows).tolist(),
        y=np.where(random.random(rows) < risk, "bad", "good").tolist(),
    )
