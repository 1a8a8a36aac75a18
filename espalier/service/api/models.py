"""The routes that read and delete what is stored."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import AfterValidator

from espalier.engine.pruning.path import CostName
from espalier.service.api import answers
from espalier.service.api.openapi import also_as
from espalier.service.api.text import rules_text
from espalier.service.api.wire import json_response, prefers, store_of
from espalier.service.examples import MODEL
from espalier.service.operations import describe
from espalier.service.options import NAME_PATTERN
from espalier.service.problems import Problem, did_you_mean, shown


async def _refuse_unknown_options(request: Request) -> None:
    known = [field.name for field in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in known:
            hint = did_you_mean(name, known)
            raise Problem("unknown_option", f"There is no option {shown(name)}.{hint}")


router = APIRouter(
    prefix="/models", tags=["Models"], dependencies=[Depends(_refuse_unknown_options)]
)

Name = Annotated[str, Path(pattern=NAME_PATTERN, examples=[MODEL]), AfterValidator(str.lower)]
Reference = Annotated[str, Path(description='A number, or "latest".', examples=["latest"])]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most entries on a page.")]
_AFTER = "The previous page's `next`."
_VERSION = "/{model}/versions/{version}"


@router.get("", response_model=answers.Models)
def list_models(
    request: Request, after: Annotated[str, Query(description=_AFTER)] = "", limit: Limit = 100
) -> Response:
    """The models, by name."""
    return json_response(describe.list_models(store_of(request), after, limit))


@router.get("/{model}", response_model=answers.Model)
def get_model(
    request: Request,
    model: Name,
    after: Annotated[int, Query(description=_AFTER)] = 0,
    limit: Limit = 100,
) -> Response:
    """A model's versions, oldest first."""
    return json_response(describe.list_versions(store_of(request), model, after, limit))


@router.get(_VERSION, response_model=answers.Version)
def get_version(request: Request, model: Name, version: Reference) -> Response:
    """A version, as it was answered when it was made."""
    return json_response(store_of(request).version(model, version).described())


@router.get(f"{_VERSION}/tree", response_model=answers.Nodes)
def get_tree(request: Request, model: Name, version: Reference) -> Response:
    """Every node, root first."""
    found = store_of(request).version(model, version)
    return json_response(describe.heading(found) | {"nodes": describe.nodes(found.model)})


@router.get(f"{_VERSION}/rules", response_model=answers.Rules, responses=also_as("text/plain"))
def get_rules(request: Request, model: Name, version: Reference) -> Response:
    """One rule for each leaf. Exactly one holds for any row."""
    found = store_of(request).version(model, version)
    answer = describe.heading(found) | {"rules": describe.rules(found.model)}
    if prefers(request, "text/plain"):
        return PlainTextResponse(rules_text(answer, found.model.schema))
    return json_response(answer)


@router.get(f"{_VERSION}/pruning", response_model=answers.PruningPath)
def get_pruning(
    request: Request, model: Name, version: Reference, cost: CostName | None = None
) -> Response:
    """The grown tree's weakest-link path, by default for the cost that pruned this version."""
    found, grown = store_of(request).version_and_grown_tree(model, version)
    return json_response(describe.pruning_path(found, grown, cost))


@router.delete(_VERSION, status_code=204)
def delete_version(
    request: Request,
    model: Name,
    version: Annotated[int, Path(description="Only a number will do.", examples=[1])],
) -> None:
    """Delete a version. Its number is never used again."""
    store_of(request).delete(model, version)
