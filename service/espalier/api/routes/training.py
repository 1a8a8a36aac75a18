"""The routes that make a version, and the one that looks at its table first."""

from espalier.api.router import Router
from espalier.api.submitting import add_job_route
from espalier.contract.answers import Inspection
from espalier.contract.training_options import (
    InspectOptions,
    PruneOptions,
    ReviseOptions,
    TrainOptions,
)
from espalier.contract.version import Version
from espalier.jobs.orders import JobKind
from espalier.operations.training.inspection import inspect
from espalier.operations.training.prune import prune
from espalier.operations.training.revise import revise
from espalier.operations.training.train import train

router = Router(tags=["Training"])

_INSPECT = JobKind("inspect", InspectOptions, inspect, is_private=True)
add_job_route(router, "/inspect", _INSPECT, Inspection)

add_job_route(router, "/train", JobKind("train", TrainOptions, train), Version)
add_job_route(router, "/prune", JobKind("prune", PruneOptions, prune), Version)
add_job_route(router, "/revise", JobKind("revise", ReviseOptions, revise), Version, False)
