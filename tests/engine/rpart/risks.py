"""Trees of claims and of survival beside R's. Running this module writes `risks.json` afresh."""

import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tests.server import ROOT

REFERENCES = Path(__file__).with_name("risks.json")


class Case(NamedTuple):
    frame: pd.DataFrame  # `.time`, `.events`, `.weight` and the features.
    is_survival: bool
    depth: int = 3
    fewest: int = 7

    def in_r(self):
        """What `risks.R` prints."""
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            self.frame.to_csv(file.name, index=False)
            how = "exp" if self.is_survival else "poisson", str(self.depth), str(self.fewest)
            script = Path(__file__).with_suffix(".R")
            return subprocess.check_output(["Rscript", script, file.name, *how], text=True)

    def train(self, api):
        claims = {"target": ".events", "exposure": ".time"}
        return api.train(
            self.frame.to_csv(index=False),
            **{"target": ".time", "event": ".events"} if self.is_survival else claims,
            weight=".weight",
            missing="surrogate",
            category_penalty=0,
            max_depth=self.depth,
            min_samples_leaf=self.fewest,
        )


def cases():
    def example(name, time, events):
        frame = pd.read_csv(ROOT / "examples" / f"{name}.csv")
        return frame.rename(columns={time: ".time", events: ".events"}).assign(**{".weight": 1})

    def weighted(frame):
        return frame.assign(**{".weight": 1 + np.arange(len(frame)) % 3})

    policies, patients = (
        example("policies", "years", "claims"),
        example("patients", "months", "died"),
    )
    many = pd.concat([patients] * 6, ignore_index=True)
    many[".time"] += np.arange(len(many)) / 4096
    return {
        "claims": Case(policies.dropna(), False, depth=4),
        # Our surrogates weigh rows by their exposure, and rpart's do not.
        "claims with gaps": Case(policies.assign(**{".time": 1}), False, depth=4),
        "claims with weights": Case(weighted(policies.dropna()), False),
        "survival": Case(patients.dropna(), True, depth=4),
        # R is given copies, so no limit may count rows.
        "survival with weights": Case(weighted(patients.dropna()), True, fewest=1),
        "nothing censored": Case(patients.assign(**{".events": 1}), True, depth=2),
        "over 1,000 event times": Case(many, True, depth=2),
    }


def compare(api, case, reference):
    """Count the splits, figures, paths and concordances that are the same, and that are not."""
    version = case.train(api)
    ours, theirs = (
        {node["id"]: node for node in each} for each in (api.nodes(), reference["nodes"])
    )
    tally, waiting = Counter(), [(ours[0], theirs[1])]
    while waiting:
        node, other = waiting.pop()
        tally["same nodes" if _has_figures(node, other) else "other nodes"] += 1
        if node["left"] is None and "feature" not in other:
            continue
        mine = [ours[node[side]] for side in ("left", "right") if node["left"] is not None]
        its = [theirs[2 * other["id"] + side] for side in (0, 1) if "feature" in other]
        mine.sort(key=lambda each: _deviance(each))
        its.sort(key=lambda each: each["deviance"])
        if not _close(sum(map(_deviance, mine)), sum(each["deviance"] for each in its)):
            tally["other splits"] += 1
        elif node["feature"] != other["feature"] or not _close(
            node.get("threshold"), other["threshold"]
        ):
            tally["tied splits"] += 1
        else:
            tally["same splits"] += 1
            waiting += zip(mine, its, strict=True)
    if set(tally) <= {"same nodes", "same splits"}:
        steps, weight = api.get("pruning")["path"], ours[0]["weight"]
        path = [[each["leaves"], 2 * weight * each["alpha"]] for each in steps]
        is_same = _close(path, list(zip(reference["leaves"], reference["prices"], strict=True)))
        tally["same path" if is_same else "other path"] += 1
        if case.is_survival:
            is_same = _close(
                version["metrics"]["training"]["concordance"], reference["concordance"]
            )
            tally["same concordance" if is_same else "other concordance"] += 1
    return tally


def _deviance(node):
    return 2 * node["weight"] * node["impurity"]


def _has_figures(node, other):
    pairs = [
        (node["samples"], other["rows"]),
        (node.get("claims", node.get("events")), other["events"]),
        (node["prediction"], other["rate"]),
        (_deviance(node), other["deviance"]),
    ]
    if "interval" in other:
        pairs.append((node["interval"], other["interval"]))
    else:
        steps = np.isin(
            [float(f"{each:.12g}") for each in node["curve"]["times"]], other["curve"]["times"]
        )
        pairs += [
            (np.array(node["curve"][n], float)[steps], each) for n, each in other["curve"].items()
        ]
        pairs.append((node["median"], other["median"]))
    return all(_close(*each) for each in pairs)


def _close(ours, theirs):
    ours, theirs = np.array(ours, float), np.array(theirs, float)
    return ours.shape == theirs.shape and np.allclose(ours, theirs, 1e-8, 1e-10, equal_nan=True)


if __name__ == "__main__":
    entries = (f"{json.dumps(name)}: {case.in_r()}" for name, case in cases().items())
    REFERENCES.write_text("{\n" + ",\n".join(entries) + "\n}\n")
