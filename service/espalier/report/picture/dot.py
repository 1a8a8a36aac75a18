"""Exporting a tree as Graphviz's DOT."""

import textwrap

import numpy as np

from espalier.report.picture.colours import colour, ink
from espalier.report.picture.outcome import Outcome, median_text, outcome_of
from espalier.store.version import LoadedVersion
from espalier_engine.explanation.wording import outcome_text, ways_text


def as_dot(version: LoadedVersion, label: str | None = None) -> str:
    model, tree, ids = version.model, version.model.tree, version.model.tree.ids.tolist()
    outcome = outcome_of(version, np.arange(len(tree)), label)
    lowest, *_, highest = outcome.scale.labels
    caption = f"{outcome.title}, from {lowest} (light) to {highest} (dark)."
    caption = " ".join([caption, *outcome.notes, outcome.decision])
    lines = [
        f"digraph {_text(f'{version.name}, version {version.number}')} {{",
        f'  graph [rankdir=LR, fontname="Helvetica", label={_text(*textwrap.wrap(caption, 100))}];',
        '  node [shape=box, style="rounded,filled", fontname="Helvetica"];',
        '  edge [fontname="Helvetica"];',
        *(f"  {ids[node]} [{_box(version, outcome, node)}];" for node in range(len(tree))),
    ]
    for child in range(1, len(tree)):
        first, *others = ways_text(child, tree, model.schema)
        test = _text(first, *(f"OR {each}" for each in others))
        lines.append(f"  {ids[tree.parent[child]]} -> {ids[child]} [label={test}];")
    return "\n".join([*lines, "}\n"])


def _box(version: LoadedVersion, outcome: Outcome, node: int) -> str:
    model, seen = version.model, outcome.seen[node]
    lines, share = [f"{outcome.text(seen)} ({outcome.rows(node)})"], outcome.scale.share(seen)
    if outcome.intervals is not None:
        lines.append(f"95% interval: {outcome.interval_text(node)}")
    if version.fit.follow_up is not None:
        lines.append(f"Median: {median_text(version, node)}")
    if not model.tree.is_split[node]:
        lines += [f"{p.title}: {p.text(p.values[node])}" for p in outcome.panels if p.text]
        prediction = outcome_text(model.schema, model.at_nodes.predictions[node].tolist())
        lines.append(f"Predicts {prediction}{' (pooled)' * bool(version.pooled[node])}")
    if model.tree.marks[node]:
        lines.append("Split by hand" if model.tree.is_split[node] else "Snipped by hand")
    return f'label={_text(*lines)}, fillcolor="{colour(share)}", fontcolor="{ink(share)}"'


def _text(*lines: str) -> str:
    """Join and quote lines, escaping what Graphviz would read as backslashes and entities."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'
