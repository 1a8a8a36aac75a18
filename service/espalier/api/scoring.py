"""What every route that scores rows does: find the version, route, record and count."""

import asyncio
from collections.abc import Callable, Iterator

from fastapi import Response

from espalier.api.call import Call
from espalier.api.recording import Recording, settle_recording
from espalier.contract.options import OfScoring
from espalier.decisions.records import decision_ids, records_of
from espalier.operations.scoring.batches import Scoring, is_brief
from espalier.operations.scoring.score import Routed
from espalier.store.version import LoadedVersion
from espalier.tables.formats.source import Body
from espalier.telemetry.metrics import count_scored

SMALL_BODY = 1 << 20  # Reading it takes a few milliseconds, which a thread would only add to.


async def score(
    call: Call,
    options: OfScoring,
    body: Body,
    is_small: bool,
    begin: Callable[[LoadedVersion, OfScoring], Scoring],
    render: Callable[[Iterator[Routed], OfScoring], Response],
) -> Response:
    """Read, route and render a request's rows, on a thread if that is slow, and record them."""
    options = settle_recording(options, call.services.records_all)
    recording = await Recording(call, options).start(body) if options.record else None
    reference = recording.reference if recording else options.version
    version, notices = await call.services.serving.find(options.model, reference)
    if is_small:
        scoring = begin(version, options)
    else:
        scoring = await asyncio.to_thread(begin, version, options)

    def batches() -> Iterator[Routed]:
        for routed in scoring:
            if recording:
                numbers = routed.table.numbers.tolist()
                routed.additions["decisions"] = decision_ids(recording.batch, numbers)
            yield routed
            if recording:  # Only now does it hold its explanations.
                recording.add(records_of(routed, options, recording.origin()))
        scoring.run.notices.extend(notices)

    whole = scoring.whole
    if (
        whole is not None
        and len(whole) <= scoring.rows_at_once
        and is_brief(version, len(whole), options)
    ):
        reply = render(batches(), options)
    else:
        reply = await asyncio.to_thread(render, batches(), options)
    count_scored(version.name, version.number, scoring.run.rows, scoring.run.notices)
    if recording and not await recording.commit(version):
        return await score(call, options, body, is_small, begin, render)
    return reply
