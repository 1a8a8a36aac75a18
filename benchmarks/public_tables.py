"""A folder of CSV files with a datasets.json that gives each one's target, task and categories."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from espalier.tables.cells.labelled import Roles, learn_dataset
from espalier.tables.cells.table import Table
from espalier.tables.formats.files import FORMATS, File
from espalier.tables.formats.source import Need
from espalier_engine.data.dataset import Dataset


@dataclass(frozen=True)
class PublicTable:
    name: str
    target: str
    task: str
    categorical: list[str]
    frame: pd.DataFrame

    def split(self, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Three quarters to train on, and one to test on."""
        rows = np.random.RandomState(seed).permutation(len(self.frame))
        cut = len(rows) // 4
        return self.frame.iloc[np.sort(rows[cut:])], self.frame.iloc[np.sort(rows[:cut])]

    def dataset(self, part: pd.DataFrame) -> Dataset:
        roles = Roles([self.target], features=[name for name in part if name != self.target])
        return learn_dataset(as_table(part), roles, self.task).dataset

    def one_hot(self, part: pd.DataFrame) -> np.ndarray:
        features = self.frame.drop(columns=self.target)
        encoded = pd.get_dummies(features, columns=self.categorical, dummy_na=True)
        return encoded.loc[part.index].to_numpy(np.float64)


def as_file(frame: pd.DataFrame) -> File:
    return File(frame.to_csv(index=False).encode(), FORMATS["text/csv"])


def as_table(frame: pd.DataFrame) -> Table:
    return as_file(frame).read(Need(list(frame)))


def load_tables(folder: Path, min_rows: int = 500) -> list[PublicTable]:
    return [
        PublicTable(
            entry["name"],
            entry["target"],
            entry["task"],
            entry["categorical"],
            pd.read_csv(folder / entry["file"], keep_default_na=False, na_values=[""]),
        )
        for entry in json.loads((folder / "datasets.json").read_text())
        if entry["rows"] >= min_rows
    ]
