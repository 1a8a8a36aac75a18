"""The routes that take outcomes, and follow a model over time."""

from typing import Annotated

from fastapi import Query, Response

from espalier.api.call import ThisCall
from espalier.api.parameters import NO_OTHER_OPTIONS, Name
from espalier.api.replies import Reply
from espalier.api.router import Router
from espalier.api.submitting import add_job_route
from espalier.contract import monitoring
from espalier.jobs.orders import JobKind
from espalier.jobs.watch import MONITOR
from espalier.operations.monitoring.outcomes import outcomes
from espalier.tables.submission import JSON

router = Router(tags=["Monitoring"])

_OUTCOMES = JobKind("outcomes", monitoring.OutcomeOptions, outcomes)

add_job_route(router, "/outcomes", _OUTCOMES, monitoring.Outcomes)


@router.get(
    "/models/{model}/monitor", response_model=monitoring.Monitor, dependencies=NO_OTHER_OPTIONS
)
async def get_monitor(
    call: ThisCall,
    model: Name,
    period: monitoring.PeriodName = "month",
    since: Annotated[str | None, Query(description="From this date or time, in ISO 8601.")] = None,
    until: Annotated[str | None, Query(description="Up to this time, or this date's end.")] = None,
) -> Response:
    """Decisions, drift, outcomes and alerts, for each period and version."""
    options = {"model": model, "period": period, "since": since, "until": until}
    return Reply(await call.services.jobs.run(MONITOR, options, call.id, call.caller), JSON)
