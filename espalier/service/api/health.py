"""The routes that an orchestrator polls."""

from fastapi import APIRouter, Request

from espalier.service.api.answers import Health
from espalier.service.api.wire import store_of
from espalier.service.problems import Problem

router = APIRouter(prefix="/health", tags=["Health"])


@router.get("/live")
async def live() -> Health:
    """The process answers."""
    return {"status": "live"}


@router.get("/ready")
def ready(request: Request) -> Health:
    """The kernels are loaded and the store answers."""
    if not store_of(request).answers():
        raise Problem("store_unavailable", "The store's folder is gone. Check its mount.")
    return {"status": "ready"}
