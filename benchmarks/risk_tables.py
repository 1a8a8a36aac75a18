"""Tables of claims and of survival, and fitting them here and in rpart."""

import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from benchmarks.public_tables import as_file
from espalier.contract.training_options import TrainOptions
from espalier.operations.context import Context
from espalier.operations.training.train import train
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier_engine.runtime.threads import Threads

# Of R's insuranceData and survival: time at risk, claims or events, and columns to leave out.
_CLAIMS = {
    "dataCar": ("exposure", "numclaims", "clm claimcst0 X_OBSTAT_"),
    "dataOhlsson": ("duration", "antskad", "skadkost"),
    "SingaporeAuto": ("Exp_weights", "Clm_Count", "LNWEIGHT"),
}
_SURVIVAL = {
    "veteran": ("time", "status", ""),
    "lung": ("time", "status", "inst"),
    "pbc": ("time", "status", "id"),
    "gbsg": ("rfstime", "status", "pid"),
    "rotterdam": ("dtime", "death", "pid rtime recur"),
    "flchain": ("futime", "death", "chapter"),
}


@dataclass(frozen=True)
class RiskTable:
    name: str
    is_survival: bool
    frame: pd.DataFrame  # `.time`, `.events` and the features.

    def split(self, seed: int) -> tuple[Self, Self]:
        """Three quarters to train on, and one to test on."""
        is_test = np.random.RandomState(seed).permutation(len(self.frame)) < len(self.frame) // 4
        return replace(self, frame=self.frame[~is_test]), replace(self, frame=self.frame[is_test])

    def options(self, **others: Any) -> TrainOptions:
        claims = {"target": ".events", "exposure": ".time"}
        roles = {"target": ".time", "event": ".events"} if self.is_survival else claims
        return TrainOptions(model="m", **roles | others)

    def trained(self, **options: Any) -> LoadedVersion:
        with tempfile.TemporaryDirectory() as root, Threads(1) as pool:
            store = Store(root).prepared()
            train(self.options(**options), as_file(self.frame), Context(store, pool))
            return store.version("m", 1)

    def in_rpart(self, job: str, number: int) -> list[float]:
        """What `risks.R` prints."""
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            self.frame.to_csv(file.name, index=False)
            script, method = (
                Path(__file__).with_name("risks.R"),
                "exp" if self.is_survival else "poisson",
            )
            printed = subprocess.check_output(
                ["Rscript", script, file.name, method, job, str(number)]
            )
        return [*map(float, printed.split())]


def load_risk_tables(folder: Path) -> list[RiskTable]:
    """Those that the folder has, as R's `write.csv` writes them without row names."""
    found = []
    for name, (time, events, others) in (_CLAIMS | _SURVIVAL).items():
        if (path := folder / f"{name}.csv").exists():
            frame = pd.read_csv(path).drop(columns=others.split(), errors="ignore")
            frame = frame.rename(columns={time: ".time", events: ".events"})
            if name in _SURVIVAL:  # Death has the highest code.
                frame[".events"] = (frame[".events"] == frame[".events"].max()).astype(int)
            # rpart refuses a time of 0.
            found.append(RiskTable(name, name in _SURVIVAL, frame[frame[".time"] > 0]))
    return found


def generated(rows: int, is_survival: bool) -> RiskTable:
    """Eight numbers and two categories, of which half bear on the risk."""
    random = np.random.RandomState(0)
    frame = pd.DataFrame(random.normal(size=(rows, 8)).round(3)).add_prefix("x")
    region, use = random.randint(10, size=rows), random.randint(4, size=rows)
    risk = np.exp(0.4 * frame.x0 - 0.3 * frame.x1.abs() + 0.5 * (frame.x2 > frame.x3) + region / 15)
    frame = frame.assign(region=[f"r{each}" for each in region], use=[f"u{each}" for each in use])
    time = random.uniform(0.05, 1, rows)
    if is_survival:
        lived = random.exponential(1 / risk)
        time, events = np.ceil(3650 * np.minimum(lived, time)), (lived <= time).astype(int)
    else:
        events = random.poisson(0.12 * risk * time)
    name = "Survival" if is_survival else "Claims"
    return RiskTable(name, is_survival, frame.assign(**{".time": time, ".events": events}))
