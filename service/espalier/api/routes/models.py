"""The routes that read models and their versions."""

import asyncio
from typing import Annotated

from fastapi import Query, Response

from espalier.api.access import only_trainer
from espalier.api.call import ThisCall
from espalier.api.openapi import also_as
from espalier.api.parameters import (
    AFTER,
    NO_OTHER_OPTIONS,
    After,
    CardName,
    Limit,
    Name,
    Readable,
    Reference,
    readable,
)
from espalier.api.replies import TEXT, Reply, json_reply, preferred
from espalier.api.router import Router
from espalier.api.rules import measured, rules_reply
from espalier.api.spreadsheets import csv_reply
from espalier.api.text import card_text
from espalier.contract import answers
from espalier.contract.problems import Problem
from espalier.contract.version import Version
from espalier.exchange.sql import DialectName
from espalier.operations.audit.ranking import ranking_of
from espalier.operations.registry import models
from espalier.operations.scoring.card import card_columns, card_of
from espalier.operations.scoring.rules import nodes
from espalier_engine.pruning.path import CostName

router = Router(prefix="/models", tags=["Models"], dependencies=NO_OTHER_OPTIONS)

_VERSION = "/{model}/versions/{version}"


@router.get("", response_model=answers.Models)
def list_models(call: ThisCall, after: After = "", limit: Limit = 100) -> Response:
    """The models, by name."""
    return json_reply(models.list_models(call.services.store, after, limit, only_trainer(call)))


@router.get("/{model}", response_model=answers.Model)
def get_model(
    call: ThisCall,
    model: Name,
    after: Annotated[int, Query(description=AFTER)] = 0,
    limit: Limit = 100,
) -> Response:
    """A model's versions, oldest first."""
    store, trainer = call.services.store, only_trainer(call)
    return json_reply(models.list_versions(store, model, after, limit, trainer))


@router.get(_VERSION, response_model=Version)
def get_version(call: ThisCall, model: Name, version: Readable) -> Response:
    """A version, as it was answered when it was made."""
    return json_reply(call.services.store.version(model, version).facts.as_answer())


@router.get(f"{_VERSION}/tree", response_model=answers.Nodes)
def get_tree(
    call: ThisCall,
    model: Name,
    version: Readable,
    alpha: Annotated[
        float | None, Query(ge=0, le=1e300, description="Show the grown tree pruned at this price.")
    ] = None,
    cost: CostName | None = None,
) -> Response:
    """Every node, root first. With `alpha`, those of a pruning that is not published."""
    if alpha is not None:
        found = models.pruned_at(call.services.store.with_grown_tree(model, version), alpha, cost)
    elif cost is not None:
        raise Problem("conflicting_options", "cost has no effect without alpha. Leave it out.")
    else:
        found = call.services.store.version(model, version)
    return json_reply(found.heading | {"nodes": nodes(found)})


@router.get(
    f"{_VERSION}/rules", response_model=answers.Rules, responses=also_as("text/plain", "text/csv")
)
async def get_rules(
    call: ThisCall,
    model: Name,
    version: Readable,
    label: Annotated[
        str | None,
        Query(alias="class", description='Rank by its rate. For a number, "high" or "low".'),
    ] = None,
    target: Annotated[str | None, Query(description="Of several, the one to rank by.")] = None,
    dialect: Annotated[DialectName | None, Query(description="Of each rule's where.")] = None,
) -> Response:
    """One rule for each leaf. Exactly one holds for any row."""
    if label is None and target is not None:
        raise Problem("conflicting_options", "target has no effect without class. Leave it out.")
    store, ranking, rates = call.services.store, None, None
    read = store.version if label is None else store.with_grown_tree
    found = await asyncio.to_thread(read, model, version)
    if label is not None:
        rates = await measured(call, found, ranking := ranking_of(found, label, target))
    return await asyncio.to_thread(rules_reply, call, found, ranking, rates, dialect)


@router.get(
    f"{_VERSION}/scorecard",
    response_model=answers.Scorecard,
    responses=also_as("text/plain", "text/csv"),
)
def get_scorecard(call: ThisCall, model: CardName, version: Reference) -> Response:
    """A scorecard's base and terms. Exactly one line of each term holds for any row."""
    card = card_of(call.services.store.version(model, readable(call, model, version)))
    if (form := preferred(call, "text/plain", "text/csv")) == "text/plain":
        return Reply(card_text(card).encode(), TEXT)
    return csv_reply(card, card_columns(card)) if form == "text/csv" else json_reply(card)


@router.get(f"{_VERSION}/pruning", response_model=answers.PruningPath)
def get_pruning(
    call: ThisCall, model: Name, version: Readable, cost: CostName | None = None
) -> Response:
    """The grown tree's weakest-link path, by default for the cost that pruned this version."""
    return json_reply(
        models.pruning_path(call.services.store.with_grown_tree(model, version), cost)
    )
