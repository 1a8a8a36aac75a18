"""The routes that an orchestrator and a monitor poll."""

from fastapi import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import PlainTextResponse

from espalier.api.call import ThisCall
from espalier.api.replies import Reply
from espalier.api.router import Router
from espalier.contract.answers import Health
from espalier.contract.problems import Problem
from espalier.telemetry.metrics import exposition

router = Router(tags=["Health"])

OPEN: dict[str, list[str]] = {"security": []}


@router.get("/health/live", openapi_extra=OPEN)
async def live() -> Health:
    """The process answers."""
    return {"status": "live"}


@router.get("/health/ready", openapi_extra=OPEN)
async def ready(call: ThisCall) -> Health:
    """The kernels are loaded, the store answers, and the server has not been told to stop."""
    if call.services.is_stopping:
        raise Problem("stopping", "The server is stopping. Send requests to another.")
    await call.services.serving.require_store()
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics() -> Response:
    """Prometheus metrics, summed over this server's workers."""
    return Reply(exposition(), CONTENT_TYPE_PLAIN_0_0_4)
