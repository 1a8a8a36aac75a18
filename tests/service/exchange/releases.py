"""Saves a small model of the installed XGBoost, with rows and its own predictions for them.

To keep one from another release, run this file where that release is installed.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost

SAVED = Path(__file__).with_name("saved")
GRADES = [3, 1, 2, 4]


def save():
    """It has all that has moved between releases: DART, a best round, `missing` and a category."""
    random = np.random.default_rng(0)
    size, grade = random.normal(size=200).round(2), random.choice(GRADES, 200)
    outcome = size + grade % 2 * 2 + random.normal(size=200)
    size[::7] = -999
    table = pd.DataFrame({"size": size, "grade": pd.Categorical(grade, GRADES)})
    model = xgboost.XGBRegressor(
        booster="dart",
        rate_drop=0.5,
        one_drop=True,
        n_estimators=40,
        learning_rate=2,
        max_depth=2,
        early_stopping_rounds=1,
        missing=-999,
        enable_categorical=True,
        tree_method="hist",
    )
    model.fit(table[:100], outcome[:100], eval_set=[(table[100:], outcome[100:])], verbose=False)
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(path := Path(folder, "model.json"))
        kept = {"file": json.loads(path.read_text()), "rows": table[:30].to_dict("records")}
    kept["predictions"] = model.predict(table[:30]).tolist()
    text = json.dumps(kept, separators=(",", ":"))
    (SAVED / f"xgboost-{xgboost.__version__}.json").write_text(text + "\n")


if __name__ == "__main__":
    save()
