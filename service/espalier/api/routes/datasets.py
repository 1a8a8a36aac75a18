"""The routes for stored tables."""

from typing import Annotated

from fastapi import Path, Response

from espalier.api.call import ThisCall
from espalier.api.parameters import NO_OTHER_OPTIONS, After, Limit
from espalier.api.replies import json_reply
from espalier.api.router import Router
from espalier.api.submitting import add_job_route
from espalier.contract import answers
from espalier.contract.training_options import DatasetOptions
from espalier.jobs.orders import JobKind
from espalier.operations.registry import datasets

router = Router(prefix="/datasets", tags=["Datasets"])

Id = Annotated[str, Path(alias="id")]

_STORE = JobKind("dataset", DatasetOptions, datasets.store_dataset)
add_job_route(router, "", _STORE, answers.Dataset)


@router.get("", response_model=answers.Datasets, dependencies=NO_OTHER_OPTIONS)
def list_datasets(call: ThisCall, after: After = "", limit: Limit = 100) -> Response:
    """The ids of the stored tables, those that training kept among them."""
    return json_reply(datasets.list_datasets(call.services.store, after, limit))


@router.get("/{id}", response_model=answers.Dataset, dependencies=NO_OTHER_OPTIONS)
def get_dataset(call: ThisCall, dataset: Id) -> Response:
    """A table's size, and the type that training would infer for each column."""
    return json_reply(datasets.describe(call.services.store, dataset))


@router.delete("/{id}", status_code=204, dependencies=NO_OTHER_OPTIONS)
def delete_dataset(call: ThisCall, dataset: Id) -> None:
    """Erase a table. Versions that were trained on it still serve."""
    call.services.store.delete_table(dataset)
