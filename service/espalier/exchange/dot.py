"""Exporting a tree as Graphviz's DOT."""

from espalier.contract.problems import counted
from espalier.store.version import LoadedVersion
from espalier_engine.explanation.wording import outcome_text, quoted, ways_text


def as_dot(version: LoadedVersion) -> str:
    model, tree, ids = version.model, version.model.tree, version.model.tree.ids.tolist()
    lines = [f"digraph {_text(f'{version.name}, version {version.number}')} {{"]
    lines += ["  rankdir=LR;", '  node [shape=box, style=rounded, fontname="Helvetica"];']
    for node in (~tree.is_split).nonzero()[0].tolist():
        outcome = outcome_text(model.schema, model.at_nodes.predictions[node].tolist())
        label = _text(outcome, counted(model.support[node], "row"))
        lines.append(f'  {ids[node]} [label={label}, style="rounded,filled", fillcolor="#f3f6f8"];')
    for split, node in enumerate(tree.split_nodes.tolist()):
        feature = model.schema.features[tree.splits.feature[split]]
        label = _text(quoted(feature.name), counted(model.support[node], "row"))
        lines.append(f"  {ids[node]} [label={label}];")
        for child in (2 * split + 1, 2 * split + 2):
            first, *others = ways_text(child, tree, model.schema)
            label = _text(first, *(f"OR {each}" for each in others))
            lines.append(f"  {ids[node]} -> {ids[child]} [label={label}];")
    return "\n".join([*lines, "}\n"])


def _text(*lines: str) -> str:
    """Lines as a quoted string, in which Graphviz would still read backslashes and entities."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'
