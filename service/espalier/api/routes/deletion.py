"""The routes that delete versions and models."""

import asyncio
from typing import Annotated

from fastapi import Path

from espalier.api.call import Call, ThisCall
from espalier.api.parameters import NO_OTHER_OPTIONS, Name
from espalier.api.router import Router
from espalier.contract.options import NAME_PATTERN
from espalier.contract.problems import Problem

router = Router(prefix="/models/{model}", tags=["Deleting"], dependencies=NO_OTHER_OPTIONS)


@router.delete("/versions/{version}", status_code=204)
async def delete_version(
    call: ThisCall,
    model: Name,
    version: Annotated[
        int, Path(description="Only a number will do.", ge=0, lt=2**31, examples=[1])
    ],
) -> None:
    """Delete a version that no alias or kept decision refers to. Its number is never used again."""
    await _delete(call, model, version)


@router.delete("", status_code=204)
async def delete_model(
    call: ThisCall, model: Annotated[Name, Path(pattern=NAME_PATTERN, examples=["copy"])]
) -> None:
    """Delete all of a model's versions, or none if any is in use. Their numbers never return."""
    await _delete(call, model)
    await call.services.jobs.ledger.forget(model)


async def _delete(call: Call, model: str, only: int | None = None) -> None:
    store, log = call.services.store, call.services.decisions
    history = await asyncio.to_thread(store.existing, model)
    for event in history.versions() if only is None else [history.locate(only)]:
        if await log.refers_to(model, event["version"]):
            raise Problem(
                "version_in_use",
                f"Recorded decisions rest on version {event['version']}. It can go once they have "
                "expired or been erased.",
            )
    await call.services.remove_files(model, await asyncio.to_thread(store.withdraw, model, only))
