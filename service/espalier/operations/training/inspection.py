"""What a training would make of a table's columns, found by its own steps and without growing."""

from dataclasses import replace

import numpy as np

from espalier.contract.answers import InspectedColumn, Inspection, Role
from espalier.contract.problems import Notice, Problem, one_of_each
from espalier.contract.training_options import InspectOptions
from espalier.operations.context import Context
from espalier.operations.training.notices import table_notices
from espalier.operations.training.roles import column_roles, implied_task, with_exact_names
from espalier.operations.training.splitting import split_table
from espalier.operations.training.train import read_whole, training_part
from espalier.tables.cells.cells import cell_text
from espalier.tables.cells.labelled import Roles, learn_dataset, learn_features
from espalier.tables.cells.table import Table
from espalier.tables.submission import TableSource
from espalier_engine.data.schema import Feature, Schema

_FIRST_ROWS, _CELLS, _LONGEST_CELL = 200, 5, 60
_EVENT_CELLS = 50  # Of the whole column, since a rare value may be the event.


def inspect(options: InspectOptions, source: TableSource, context: Context) -> Inspection:
    """Say how /train would read each column, and what it would warn of or refuse.

    It stores nothing, and always answers directly: no job's record holds the cells.
    """
    with context.progress.stage("read"):
        whole = read_whole(context.store, options, source)
        options, refused = with_exact_names(whole, options), dict[str, Problem]()
        roles = replace(column_roles(whole, options), refused=refused)
        schema, problems = None, []
        try:
            if roles.targets:
                schema, notices = _as_trained(whole, options, roles)
        except Problem as problem:
            problems.append(_as_notice(problem))
        if schema is None:  # The other columns can still be described.
            features, notices = learn_features(whole, roles)
        else:
            features = schema.features
        by_name = {each.name: each for each in features}
        head, role_of = whole.take(np.arange(min(len(whole), _FIRST_ROWS))), _roles(options, roles)
        return {
            "rows": len(whole),
            "task": schema.task if schema else None,
            "columns": [
                _column(rows, name, role_of.get(name, "ignored"), by_name.get(name), schema)
                for name in whole.names
                for rows in [whole if name == roles.event else head]
            ],
            "problems": [*(_as_notice(each, name) for name, each in refused.items()), *problems],
            "warnings": one_of_each(notices),
        }


def _as_trained(whole: Table, options: InspectOptions, roles: Roles) -> tuple[Schema, list[Notice]]:
    split = split_table(whole, options, roles)
    table, roles = training_part(whole, split, roles)
    dataset, _, notices, _ = learn_dataset(table, roles, implied_task(options, roles))
    return dataset.schema, [*notices, *table_notices(dataset), *split.notices]


def _roles(options: InspectOptions, roles: Roles) -> dict[str, Role]:
    """Of two roles, a column is given the later."""
    by = options.holdout["column"] if isinstance(options.holdout, dict) else None
    named: dict[Role, list[str | None]] = {
        "feature": [*roles.features],
        "holdout": [by],
        "protected": [*options.protected],
        "time": [options.time],
        "group": [options.group],
        "weight": [roles.weight],
        "exposure": [roles.exposure],
        "event": [roles.event],
        "target": [*roles.targets],
    }
    role_of = {name: role for role, names in named.items() for name in names if name is not None}
    return role_of | dict.fromkeys(roles.refused or (), "refused")


def _column(
    head: Table, name: str, role: Role, feature: Feature | None, schema: Schema | None
) -> InspectedColumn:
    cells = dict.fromkeys(cell_text(each)[:_LONGEST_CELL] for each in head.column(name).distinct[0])
    column: InspectedColumn = {
        "name": name,
        "role": "left_out" if role == "feature" and feature is None else role,
        "type": None,
        "levels": None,
        "cells": [cell for cell in cells if cell][: _EVENT_CELLS if role == "event" else _CELLS],
    }
    if role == "feature" and feature is not None:
        column["type"], column["levels"] = feature.type, len(feature.levels) or None
    elif role == "target" and schema is not None:
        classes = next(each.classes for each in schema.targets if each.name == name)
        column["type"], column["levels"] = "category" if classes else "number", len(classes) or None
    return column


def _as_notice(problem: Problem, column: str | None = None) -> Notice:
    notice = Notice(code=problem.code, message=problem.detail)
    if column := column or next((each.get("column") for each in problem.errors), None):
        notice["column"] = column
    return notice
