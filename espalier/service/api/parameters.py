"""What several routes take from a path or a query string."""

from typing import Annotated

from fastapi import Depends, Path, Query, Request
from pydantic import AfterValidator

from espalier.service.examples import MODEL
from espalier.service.options import NAME_PATTERN
from espalier.service.problems import Problem, did_you_mean, shown

AFTER = "The previous page's `next`."

Name = Annotated[str, Path(pattern=NAME_PATTERN, examples=[MODEL]), AfterValidator(str.lower)]
Reference = Annotated[str, Path(description='A number, "latest" or an alias.', examples=["latest"])]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most entries on a page.")]
After = Annotated[str, Query(description=AFTER, pattern=r"^[A-Za-z0-9._-]*$")]


async def _refuse_unknown_options(request: Request) -> None:
    known = [field.alias for field in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in known:
            hint = did_you_mean(name, known)
            raise Problem("unknown_option", f"There is no option {shown(name)}.{hint}")


NO_OTHER_OPTIONS = [Depends(_refuse_unknown_options)]
