"""The application factory."""

from importlib.metadata import version

from fastapi import FastAPI

from espalier.api.gate import Gate
from espalier.api.openapi import PROBLEMS, serve_docs
from espalier.api.replies import answer_problems
from espalier.api.routes import (
    aliases,
    audit,
    console,
    datasets,
    decisions,
    deletion,
    exchange,
    health,
    inference,
    jobs,
    models,
    scoring,
    training,
)
from espalier.api.services import Services

_DESCRIPTION = """Trains decision trees, prunes them, serves them and explains every decision.

The examples work as they stand, from the top of the page down."""


def create_app(services: Services) -> Gate:
    app = FastAPI(
        title="Espalier",
        version=version("espalier-server"),
        description=_DESCRIPTION,
        lifespan=lambda _: services.running(),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    # In the order in which their examples run.
    for routes in (
        *(training, scoring, aliases, models, audit, exchange),
        *(decisions, deletion, datasets, jobs),
    ):
        app.include_router(routes.router, responses=PROBLEMS)
    app.include_router(inference.router)
    app.include_router(health.router, responses=PROBLEMS)
    console.serve_console(app)
    answer_problems(app)
    serve_docs(app, inference.SCHEMAS, has_keys=bool(services.settings.key_list))
    return Gate(app, {"/predict": scoring.predict, "/explain": scoring.explain}, services)
