"""The routes that make a version."""

from espalier.api.router import Router
from espalier.api.submitting import add_job_route
from espalier.contract.training_options import PruneOptions, ReviseOptions, TrainOptions
from espalier.contract.version import Version
from espalier.jobs.orders import JobKind
from espalier.operations.training.prune import prune
from espalier.operations.training.revise import revise
from espalier.operations.training.train import train

router = Router(tags=["Training"])

add_job_route(router, "/train", JobKind("train", TrainOptions, train), Version)
add_job_route(router, "/prune", JobKind("prune", PruneOptions, prune), Version)
add_job_route(router, "/revise", JobKind("revise", ReviseOptions, revise), Version, False)
