"""The application factory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from espalier.engine.warm_up import warm_up_scoring
from espalier.service.api import health, models, scoring, training
from espalier.service.api.errors import answer_problems
from espalier.service.api.openapi import PROBLEMS, serve_docs
from espalier.service.jobs.pool import TrainingPool
from espalier.service.settings import Settings
from espalier.service.store.store import Store

_DESCRIPTION = """Trains decision trees, prunes them, serves them and explains every decision.

The examples work as they stand, from the top of the page down."""


def create_app() -> FastAPI:
    settings = Settings()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        store = Store(settings.store)
        warm_up_scoring()
        with closing(TrainingPool(settings.store, settings.threads)) as pool:
            yield {"store": store, "pool": pool}

    app = FastAPI(
        title="Espalier",
        version=version("espalier-server"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        responses=PROBLEMS,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    for routes in (training, scoring, models, health):
        app.include_router(routes.router)
    answer_problems(app)
    serve_docs(app)
    return app
