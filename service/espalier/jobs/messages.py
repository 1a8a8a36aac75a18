"""What a server and its job processes say to each other."""

from collections.abc import Callable
from typing import Any, NamedTuple

import orjson

from espalier.contract.options import Options
from espalier.contract.version import Version
from espalier.operations.context import Context
from espalier.store.store import Author

STORING = "store"  # The stage that no cancel can stop.


class JobKind(NamedTuple):
    """An operation that runs as a job. Its route declares it, and it travels with each order."""

    name: str
    options: type[Options]
    run: Callable[[Any, Any, Context], Version | dict[str, Any]]
    takes_model_file: bool = False  # In place of a table. Then the query has every option.


class Order(NamedTuple):
    """A job to carry out. Its body follows, as an open file."""

    author: Author
    request_id: str
    kind: JobKind
    content_type: str
    query: str


class Report(NamedTuple):
    stage: str
    progress: float


class Commit(NamedTuple):
    """A request for leave to store, which the process waits for."""

    model: str | None


class Result(NamedTuple):
    location: str | None  # Of what was made, if anything was.
    answer: bytes


def result_of(answer: Version | dict[str, Any]) -> Result:
    if isinstance(answer, Version):  # A preview has no number, and is nowhere.
        location = f"/models/{answer.model}/versions/{answer.version}" if answer.version else None
        answer = answer.as_answer()
    else:
        location = f"/datasets/{answer['dataset']}" if answer.get("dataset") else None
    return Result(location, orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY))
