"""The splits that a node could have."""

import numpy as np

from espalier.contract.editing import CandidateOptions
from espalier.contract.problems import Notice, Problem
from espalier.operations.context import Context
from espalier.operations.editing.rounds import carry_out
from espalier.operations.editing.splits import stated
from espalier.operations.editing.tables import require_editable, require_rows
from espalier.operations.scoring.outputs import Entry, as_entries
from espalier.operations.scoring.policy import find_feature
from espalier.operations.scoring.rules import branches_of, node_figures
from espalier.store.version import LoadedVersion
from espalier.tables.submission import TableSource
from espalier_engine.editing.candidates import gain_of
from espalier_engine.editing.editor import Editor
from espalier_engine.model.model import TreeModel
from espalier_engine.trees.splits import take_splits
from espalier_engine.trees.tree import Tree

_MOST_FEATURES = 100


def candidates(options: CandidateOptions, _: TableSource, context: Context) -> Entry:
    with context.progress.stage("read"):
        version = require_editable(context.store, options.model, options.version)
        study = require_rows(context.store, version).study(context, holds_rows_out=False)
    with context.progress.stage("fit"):
        editor, notices = Editor(version.model.tree, version.grown, study), list[Notice]()
        carry_out(options.rounds, editor, version)
        if options.node not in editor.tree.ids or (place := editor.at(options.node)) is None:
            raise Problem("unknown_node", f"The tree has no node {options.node}.")
        splits, cuts = place.candidates.best_splits(), None
        chosen = np.arange(len(splits.feature))
        if options.feature is not None:
            feature = find_feature(options.feature, version.model.schema, "feature")
            chosen = chosen[splits.feature == feature]
            cuts = [_entry(version, each) for each in place.candidates.along(feature)]
        if len(chosen) > _MOST_FEATURES:
            message = f"Of {len(chosen):,} features, the best {_MOST_FEATURES} are listed."
            notices.append(Notice(code="truncated", message=message, count=len(chosen)))
        best = [take_splits(splits, each) for each in chosen[:_MOST_FEATURES, None]]
        stumps = sorted(map(place.candidates.stump, best), key=gain_of, reverse=True)
    return version.heading | {
        "node": options.node,
        "samples": len(place.rows),
        "criterion": version.options.criterion,
        "candidates": [_entry(version, each) for each in stumps],
        "cuts": cuts,
        "warnings": notices,
    }


def _entry(version: LoadedVersion, stump: Tree) -> Entry:
    model = TreeModel(version.model.schema, (stump,), version.model.decision)
    split, (_, *sides) = stated(model, 0), as_entries(node_figures(version, model))
    left, right = (
        {"branch": branch} | side for branch, side in zip(branches_of(model, 0), sides, strict=True)
    )
    entry = {"feature": split["feature"], "gain": gain_of(stump), "split": split}
    return entry | {"left": left, "right": right}
