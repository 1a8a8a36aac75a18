"""A tree's nodes, and the splits that one could have."""

from collections.abc import Callable, Sequence
from typing import Any

from espalier.cli.terminal import line, table
from espalier.cli.views.figures import (
    Entry,
    amount,
    counted,
    figure_name,
    label,
    percent,
    title,
    totals_in,
)

_MOST_INDENTS = 40


def tree(answer: Entry) -> None:
    line(title(answer), "bold")
    line()
    nodes(answer)


def nodes(answer: Entry) -> None:
    """Print each node beneath its parent."""
    by_id = {node["id"]: node for node in answer["nodes"]}
    heading, figure = _followed(answer.get("classes"), [root := answer["nodes"][0]])
    risks = totals_in(root) + ["median"] * ("median" in root)
    rows, waiting = [], [(root, 0, "All rows")]
    while waiting:
        node, depth, test = waiting.pop()
        is_leaf = node["left"] is None
        rows.append(
            [
                *(str(node["id"]), "  " * min(depth, _MOST_INDENTS) + test),
                f"{node['samples']:,}",
                *(amount(node[name]) for name in risks),
                *(figure(node), label(node["prediction"]) * is_leaf),
                ("snipped by hand" if is_leaf else "split by hand") * node["by_hand"],
            ]
        )
        for side in () if is_leaf else ("right", "left"):
            child = by_id[node[side]]
            takes_gaps = node["missing"] == side and not node["surrogates"]
            waiting.append((child, depth + 1, _test(node["feature"], child, takes_gaps)))
    header = ["Node", "Test", "Rows", *map(str.capitalize, risks), heading]
    table([*header, "Predicts", ""], rows, [0, *range(2, len(header))])
    _note_weights(answer, answer["nodes"])


def candidates(answer: Entry) -> None:
    line(f"{title(answer)}: node {answer['node']}, {counted(answer['samples'], 'row')}", "bold")
    if not (splits := answer["cuts"] or answer["candidates"]):
        line("No split of it leaves enough rows on both sides.")
        return
    heading, figure = _followed(answer.get("classes"), [splits[0]["left"], splits[0]["right"]])
    rows = (
        [
            _test(each["feature"], each["left"], each["split"].get("missing") == "left"),
            label(each["gain"]),
            *(f"{each['left']['samples']:,}", figure(each["left"])),
            *(f"{each['right']['samples']:,}", figure(each["right"])),
        ]
        for each in splits
    )
    line()
    table(["Goes left", "Gain", "Left rows", heading, "Right rows", heading], rows, range(1, 6))
    measure = answer["criterion"].replace("_", " ").replace("poisson", "Poisson deviance")
    line(f"Gain is the fall in {measure}.", "dim")
    _note_weights(answer, [each[side] for each in splits for side in ("left", "right")])


def _note_weights(answer: Entry, parts: Sequence[Entry]) -> None:
    if answer.get("classes") and any(each["weight"] != each["samples"] for each in parts):
        line("These rates count each row once, but the model counts rows by their weights.", "dim")


def _test(feature: str, side: Entry, takes_gaps: bool) -> str:
    branch = side["branch"]
    if not takes_gaps or branch == "is missing":
        return f"{feature} {branch}"
    return f"{feature} {branch} (or {'is ' * branch.startswith('is not ')}missing)"


def _followed(classes: Any, parts: Sequence[Entry]) -> tuple[str, Callable[[Entry], str]]:
    """Return a heading, and how to write a node's rate, value or share of the rarest class."""
    if totals_in(parts[0]):
        over, under = ("claims", "exposure") if "claims" in parts[0] else ("events", "expected")
        return (
            figure_name(parts[0]).capitalize(),
            lambda node: label(node[over] / node[under]) if node[under] else "-",
        )
    if not classes:
        return "Value", lambda node: label(node["value"])

    def of_first(entries: Any) -> Any:
        return entries[0] if isinstance(classes[0], list) else entries

    totals = list(map(sum, zip(*(of_first(each["counts"]) for each in parts), strict=True)))
    rarest = min(range(len(totals)), key=lambda at: (not totals[at], totals[at]))
    return (
        f"Rate of {label(of_first(classes)[rarest])}",
        lambda node: percent(of_first(node["counts"])[rarest] / max(node["samples"], 1)),
    )
