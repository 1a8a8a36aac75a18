"""What a server and its training processes say to each other."""

from typing import Any, Literal, NamedTuple

import orjson

from espalier.service.audit_options import (
    CutoffOptions,
    DiagnoseOptions,
    DiffOptions,
    EvaluateOptions,
)
from espalier.service.options import (
    DatasetOptions,
    ImportOptions,
    Options,
    PruneOptions,
    ReviseOptions,
    TrainOptions,
)
from espalier.service.store.store import Author

Operation = Literal[
    "train", "prune", "revise", "dataset", "evaluate", "diagnose", "cutoffs", "diff", "import"
]

OPTIONS: dict[Operation, type[Options]] = {
    "train": TrainOptions,
    "prune": PruneOptions,
    "revise": ReviseOptions,
    "dataset": DatasetOptions,
    "evaluate": EvaluateOptions,
    "diagnose": DiagnoseOptions,
    "cutoffs": CutoffOptions,
    "diff": DiffOptions,
    "import": ImportOptions,
}
STORING = "store"  # The stage that no cancel can stop.


class Order(NamedTuple):
    """The body follows, as an open file."""

    author: Author
    request_id: str
    operation: Operation
    content_type: str
    query: str


class Report(NamedTuple):
    stage: str
    progress: float


class Commit(NamedTuple):
    """The process waits for an answer before it stores anything."""

    model: str | None


class Result(NamedTuple):
    location: str | None  # Of what was made, if anything was.
    answer: bytes


def result_of(answer: dict[str, Any]) -> Result:
    location = None
    if "digest" in answer:  # A preview has no number, and is nowhere.
        location = answer["version"] and f"/models/{answer['model']}/versions/{answer['version']}"
    elif answer.get("dataset"):
        location = f"/datasets/{answer['dataset']}"
    return Result(location, orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY))
