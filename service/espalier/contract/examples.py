"""A body for each operation. Sent in this order to an empty server, they all work."""

from typing import Any
from urllib.parse import urlencode

import orjson

from espalier.contract.editing import EditOptions
from espalier.contract.monitoring import OutcomeOptions
from espalier.contract.options import (
    AliasOptions,
    DiagnoseOptions,
    EraseOptions,
    EvaluateOptions,
    ExplainOptions,
    Inclusions,
    MoveOptions,
    Options,
    RegionOptions,
    ScoreOptions,
    SearchOptions,
    WhatIfOptions,
)
from espalier.contract.training_options import (
    DatasetOptions,
    ImportOptions,
    InspectOptions,
    PruneOptions,
    ReviseOptions,
    TrainOptions,
)

MODEL, CARD = "example", "card"

EXAMPLES: dict[type[Options], dict[str, Any]] = {
    TrainOptions: {
        "model": MODEL,
        "target": "status",
        "columns": ["income", "home", "status"],
        "rows": [
            [60, "rent", "bad"],
            [75, "owner", "good"],
            [80, "rent", "bad"],
            [None, "rent", "bad"],
            [90, "owner", "good"],
            [95, "rent", "bad"],
            [120, "rent", "good"],
            [130, "owner", "good"],
            [150, "rent", "good"],
            [200, "owner", "good"],
        ],
    },
    PruneOptions: {"model": MODEL},
    ReviseOptions: {"model": MODEL, "cutoff": {"bad": 0.3}, "favourable": "good"},
    EditOptions: {
        "model": MODEL,
        "edits": [{"node": 0, "split": {"feature": "income", "threshold": 100}, "below": "grow"}],
    },
    ScoreOptions: {"model": MODEL, "version": "latest", "rows": [{"income": 85, "home": "rent"}]},
    ExplainOptions: {
        "model": MODEL,
        "version": "latest",
        "include": ["contributions", "reasons", "counterfactuals"],
        "record": True,
        "subject": "case",
        "rows": [{"case": "A-17", "income": 85, "home": "rent"}],
    },
    EvaluateOptions: {
        "model": MODEL,
        "version": "latest",
        "by": "home",
        "columns": ["income", "home", "status"],
        "rows": [[70, "rent", "bad"], [125, "rent", "bad"], [160, "owner", "good"]],
    },
    DiagnoseOptions: {"model": MODEL, "version": "latest"},
    WhatIfOptions: {"model": MODEL, "version": "latest", "row": {"income": 85, "home": "rent"}},
    RegionOptions: {"model": MODEL, "version": "latest", "across": "income", "up": "home"},
    OutcomeOptions: {"model": MODEL, "rows": [{"subject": "A-17", "status": "bad"}]},
    SearchOptions: {"model": MODEL, "subject": "A-17"},
    EraseOptions: {"subject": "A-17"},
    DatasetOptions: {"columns": ["income", "home"], "rows": [[85, "rent"], [140, "owner"]]},
    InspectOptions: {
        "target": "status",
        "columns": ["income", "home", "status"],
        "rows": [[60, "rent", "bad"], [75, "owner", "good"], [95, "rent", "bad"]],
    },
    Inclusions: {"include": ["contributions"]},
    ImportOptions: {"model": "copy", "format": "lightgbm"},
    MoveOptions: {"version": 2, "note": "Pruned, and reviewed"},
    AliasOptions: {"note": "More declines than expected"},
}
# What must be sent to the same operation first, for a later one to work.
EARLIER_EXAMPLES: dict[type[Options], dict[str, Any]] = {
    TrainOptions: EXAMPLES[TrainOptions] | {"model": CARD, "kind": "scorecard"},
    MoveOptions: {"version": 1},
}

# A model of one split, in LightGBM's format.
MODEL_FILE = """tree
version=v4
num_tree_per_iteration=1
objective=binary
feature_names=income
feature_infos=[60:200]

Tree=0
split_feature=0
split_gain=4
threshold=100
decision_type=2
left_child=-1
right_child=-2
leaf_value=-0.7 1.4
leaf_count=6 4

end of trees

pandas_categorical:null
"""


def example_of(kind: type[Options]) -> str:
    """Return a sentence for an error message, with a request that works."""
    if kind in (ImportOptions, Inclusions):  # Their routes take no JSON.
        return f"A query that works: {urlencode(EXAMPLES[kind], doseq=True)}"
    return f"A body that works: {orjson.dumps(EXAMPLES[kind]).decode()}"
