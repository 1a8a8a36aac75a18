"""The routes that make a version."""

from fastapi import APIRouter, Request, Response

from espalier.service.api import answers
from espalier.service.api.openapi import body_of
from espalier.service.api.wire import json_response, submission_of
from espalier.service.jobs.pool import TrainingPool
from espalier.service.jobs.worker import Operation
from espalier.service.options import PruneOptions, ReviseOptions, TrainOptions

router = APIRouter(tags=["Training"])


@router.post(
    "/train", status_code=201, response_model=answers.Version, openapi_extra=body_of(TrainOptions)
)
async def train(request: Request) -> Response:
    """Grow a tree from a table, and publish it as the model's next version."""
    return await _publish("train", request)


@router.post(
    "/prune", status_code=201, response_model=answers.Version, openapi_extra=body_of(PruneOptions)
)
async def prune(request: Request) -> Response:
    """Publish a smaller tree. By default, 10-fold cross-validation chooses it."""
    return await _publish("prune", request)


@router.post(
    "/revise",
    status_code=201,
    response_model=answers.Version,
    openapi_extra=body_of(ReviseOptions, takes_table=False),
)
async def revise(request: Request) -> Response:
    """Publish the same tree under another policy."""
    return await _publish("revise", request)


async def _publish(operation: Operation, request: Request) -> Response:
    pool: TrainingPool = request.state.pool
    version = await pool.run(operation, await submission_of(request))
    location = (
        f"models/{version['model']}/versions/{version['version']}"  # Right behind any prefix.
    )
    return json_response(version, 201, {"Location": location})
