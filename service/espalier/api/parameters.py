"""What several routes take from a path or a query string."""

from typing import Annotated

from fastapi import Depends, Path, Query, Request
from pydantic import AfterValidator

from espalier.api.access import only_trainer
from espalier.api.call import Call, ThisCall
from espalier.contract.examples import CARD, MODEL
from espalier.contract.options import NAME_PATTERN
from espalier.contract.problems import Problem, did_you_mean, shown
from espalier.operations.training.publishing import require_trainer

AFTER = "The previous page's `next`."

Name = Annotated[str, Path(pattern=NAME_PATTERN, examples=[MODEL]), AfterValidator(str.lower)]
CardName = Annotated[str, Path(pattern=NAME_PATTERN, examples=[CARD]), AfterValidator(str.lower)]
Reference = Annotated[str, Path(description='A number, "latest" or an alias.', examples=["latest"])]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most entries on a page.")]
After = Annotated[str, Query(description=AFTER, pattern=r"^[A-Za-z0-9._-]*$")]


def readable(call: Call, model: str, reference: str) -> str:
    """Return a reference that the caller may read: for a trainer a number, as aliases move."""
    if (trainer := only_trainer(call)) is None:
        return reference
    require_trainer(published := call.services.store.existing(model).locate(reference), trainer)
    return str(published["version"])


def _readable(call: ThisCall, model: Name, version: Reference) -> str:
    return readable(call, model, version)


Readable = Annotated[str, Depends(_readable)]


async def _refuse_unknown_options(request: Request) -> None:
    known = [field.alias for field in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in known:
            hint = did_you_mean(name, known)
            raise Problem("unknown_option", f"There is no option {shown(name)}.{hint}")


NO_OTHER_OPTIONS = [Depends(_refuse_unknown_options)]
