"""The routes that promote a version and roll it back."""

from typing import Annotated, Any

from fastapi import Depends, Path, Response
from pydantic import AfterValidator

from espalier.api.bodies import options_in
from espalier.api.call import ThisCall
from espalier.api.openapi import body_of
from espalier.api.parameters import NO_OTHER_OPTIONS, Name
from espalier.api.replies import json_reply
from espalier.api.router import Router
from espalier.contract import answers
from espalier.contract.options import ALIAS_PATTERN, AliasOptions, MoveOptions, Options
from espalier.operations.registry import aliases

router = Router(prefix="/models/{model}/aliases/{alias}", tags=["Aliases"])

Alias = Annotated[
    str, Path(pattern=ALIAS_PATTERN, examples=["champion"]), AfterValidator(str.lower)
]


def _options(kind: type[Options]) -> Any:
    async def read(call: ThisCall) -> Options:
        return await options_in(call, kind)

    return Depends(read)


Move = Annotated[MoveOptions, _options(MoveOptions)]
Guard = Annotated[AliasOptions, _options(AliasOptions)]


@router.put("", response_model=answers.MovedAlias, openapi_extra=body_of(MoveOptions, False))
def move_alias(call: ThisCall, model: Name, alias: Alias, options: Move) -> Response:
    """Point an alias at a version, once that has been loaded and checked."""
    return json_reply(aliases.move(call.services.store, model, alias, options, call.caller))


@router.get("", response_model=answers.Alias, dependencies=NO_OTHER_OPTIONS)
def get_alias(call: ThisCall, model: Name, alias: Alias) -> Response:
    """Where an alias stands, and every move that took it there."""
    return json_reply(aliases.describe(call.services.store, model, alias))


@router.delete("", status_code=204, tags=["Deleting"], openapi_extra=body_of(AliasOptions, False))
def remove_alias(call: ThisCall, model: Name, alias: Alias, options: Guard) -> None:
    """Remove an alias. Its history stays."""
    aliases.remove(call.services.store, model, alias, options, call.caller)


@router.post(
    "/rollback", response_model=answers.MovedAlias, openapi_extra=body_of(AliasOptions, False)
)
def roll_back_alias(call: ThisCall, model: Name, alias: Alias, options: Guard) -> Response:
    """Undo the last move that has not been undone."""
    return json_reply(aliases.roll_back(call.services.store, model, alias, options, call.caller))
