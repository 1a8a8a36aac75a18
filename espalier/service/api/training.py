"""The routes that make a version."""

from fastapi import APIRouter, Response

from espalier.service.api import answers
from espalier.service.api.call import ThisCall
from espalier.service.api.submitting import as_job, run_job
from espalier.service.options import PruneOptions, ReviseOptions, TrainOptions

router = APIRouter(tags=["Training"])


@router.post("/train", **as_job(TrainOptions, answers.Version))
async def train(call: ThisCall) -> Response:
    """Grow a tree from a table, and publish it as the model's next version."""
    return await run_job("train", call)


@router.post("/prune", **as_job(PruneOptions, answers.Version))
async def prune(call: ThisCall) -> Response:
    """Publish a smaller tree. By default, 10-fold cross-validation chooses it."""
    return await run_job("prune", call)


@router.post("/revise", **as_job(ReviseOptions, answers.Version, takes_table=False))
async def revise(call: ThisCall) -> Response:
    """Publish the same tree under another policy."""
    return await run_job("revise", call)
