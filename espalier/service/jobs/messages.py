"""What a server and its training processes say to each other."""

from typing import Any, Literal, NamedTuple

import orjson

from espalier.service.options import (
    DatasetOptions,
    Options,
    PruneOptions,
    ReviseOptions,
    TrainOptions,
)

Operation = Literal["train", "prune", "revise", "dataset"]

OPTIONS: dict[Operation, type[Options]] = {
    "train": TrainOptions,
    "prune": PruneOptions,
    "revise": ReviseOptions,
    "dataset": DatasetOptions,
}
STORING = "store"  # The stage that no cancel can stop.


class Order(NamedTuple):
    """The body follows, as an open file."""

    job: str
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
    location: str
    answer: bytes


def result_of(answer: dict[str, Any]) -> Result:
    if "version" in answer:
        location = f"/models/{answer['model']}/versions/{answer['version']}"
    else:
        location = f"/datasets/{answer['dataset']}"
    return Result(location, orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY))
