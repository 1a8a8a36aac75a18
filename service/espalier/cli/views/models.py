"""Versions, rules, explanations and aliases."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from espalier.cli.terminal import line, say, table
from espalier.cli.views.figures import (
    chief_score,
    counted,
    label,
    named_scores,
    of_target,
    score,
    title,
)
from espalier.cli.views.nodes import nodes

if TYPE_CHECKING:
    from espalier_client import Alias, Explanations, Model, Models, Rules, Scorecard, Version

_MOST_FEATURES, _BAR = 8, 20
_KINDS = {"forest": "a forest of", "extra_trees": "extra trees,", "boosting": "boosting with"}
_STYLES = {"heading": "bold", "rule": "cyan", "reason": "yellow", "remedy": "green", "aside": "dim"}


def version(made: "Version") -> None:
    line(title(made) + (f", from version {made['parent']}" if made["parent"] else ""), "bold")
    size = f"{counted(made['leaves'], 'leaf', 'leaves')}, depth {made['depth']}"
    if made["kind"] == "scorecard":
        splits = made["leaves"] - made["trees"]
        terms = counted(made["trees"] if splits else 0, "term")
        size = f"a scorecard of {terms}, {counted(splits, 'split')}"
    elif made["kind"] != "tree":
        trees = f"{_KINDS.get(made['kind'], made['kind'])} {counted(made['trees'], 'tree')}"
        size = f"{trees}, depth up to {made['depth']}"
    source = f"from {counted(made['rows'] or 0, 'row')}"
    source = f"as {made['imported_from']} did" if made["imported_from"] else source
    line(f"Predicts {_predicted(made)} {source}: {size}")
    if pruning := made["pruning"]:
        line(f"Pruned by {pruning['chosen_by'].replace('_', ' ')}")
    for edit in made["edits"]:
        by, note = edit["caller"] and f" by {edit['caller']}", edit["note"] and f" ({edit['note']})"
        line(f"Edited{by or ''} on version {edit['version']}: {edit['text']}{note or ''}")
    if (samples := made["samples"]) and samples["holdout"]:
        line(
            f"Held out {_sample(samples['holdout'])}, and trained on {_sample(samples['training'])}"
        )
    if protected := made["options"].get("protected"):
        line(f"Protected, and so not used: {label(protected)}")
    if policy := "; ".join(_policy(made["options"])):
        line(f"Policy: {policy}")
    if parts := {name: scores for name, scores in made["metrics"].items() if scores}:
        line()
        table(["", *map(str.capitalize, parts)], _score_rows(list(parts.values())), range(1, 5))
    if parts.get("holdout", {}).get("optimistic") is True:
        line("The holdout helped to choose the tree, so it is a little optimistic.", "bold")
    elif "holdout" in parts:
        line("Expect the holdout's scores: its rows shaped nothing. Intervals are 95%.", "bold")
    if "forward" in parts and parts["forward"]["method"] == (made["scores"] or {}).get("method"):
        line("Expect the forward scores: they are on later rows than were learned from.", "bold")
    if parts.get("validation", {}).get("optimistic") is True:
        chosen = "the card's size" if made["kind"] == "scorecard" else "the tree"
        line(f"The same rows chose {chosen}, so validation is a little optimistic.", "dim")
    if parts.get("validation", {}).get("method") == "out-of-bag":
        line("Validation is out of bag: by the trees that never saw each row.", "dim")
    used = sorted((f for f in made["features"] if f["importance"]), key=lambda f: -f["importance"])
    if used:
        line()
        rows = [
            [f["name"], f"{f['importance']:.1%}", "█" * round(_BAR * f["importance"])]
            for f in used[:_MOST_FEATURES]
        ]
        table(["Feature", "Importance", ""], rows, [1])
    if len(used) > _MOST_FEATURES:
        line(f"and {len(used) - _MOST_FEATURES} more", "dim")


def _predicted(made: "Version") -> str:
    target, options = label(made["target"]), made["options"]
    if event := options.get("event"):
        column = event if isinstance(event, str) else event["column"]
        return f"relative risk (time: {target}, event: {column})"
    return f"{target} per {options['exposure']}" if options.get("exposure") else target


def edited(made: "Version") -> None:
    """Print a version, and a preview's nodes too, since no other command can show them."""
    version(made)
    if "nodes" in made:
        line()
        nodes(made)


def _score_rows(parts: list[Any]) -> Iterator[list[str]]:
    for heading, target, name in named_scores(parts[0]):
        yield [heading, *(score(of_target(part, target), name) for part in parts)]


def _sample(sample: Mapping[str, Any]) -> str:
    span = (
        "" if sample["from"] is None else f" ({label(sample['from'])} to {label(sample['until'])})"
    )
    return counted(sample["rows"], "row") + span


def _policy(options: Mapping[str, Any]) -> Iterator[str]:
    for name, cutoff in (options.get("cutoff") or {}).items():
        yield f"{name} from a probability of {cutoff}"
    if options.get("favourable") is not None:
        yield f"{label(options['favourable'])} is favourable"
    if codes := options.get("reason_codes"):
        yield counted(len(codes), "reason code")
    if fixed := options.get("fixed"):
        yield f"fixed: {label(fixed)}"
    if strict := options.get("strict"):
        yield "strict" if strict is True else f"strict: {label(strict)}"


def rules(answer: "Rules", has_sql: bool) -> None:
    from espalier.contract.text import rule_lines

    shown = [rule if has_sql else {**rule, "where": None} for rule in answer["rules"]]
    _print(answer, rule_lines({**answer, "rules": shown}))


def scorecard(card: "Scorecard") -> None:
    from espalier.contract.text import card_lines

    _print(card, card_lines(card))


def explanations(answer: "Explanations", names: Sequence[str]) -> None:
    from espalier.contract.text import explanation_lines

    outcomes = (_unit(each) + label(each["prediction"]) for each in answer["explanations"])
    headings = (f"{name}: {outcome}" for name, outcome in zip(names, outcomes, strict=True))
    _print(answer, explanation_lines(answer, headings))


def _unit(explanation: Mapping[str, Any]) -> str:
    if "events" in explanation:
        return "relative risk "
    return "rate " if "claims" in explanation or "expected" in explanation else ""


def _print(answer: Mapping[str, Any], lines: Iterable[tuple[str, str]]) -> None:
    line(title(answer), "bold")
    for text, role in lines:
        line(text, _STYLES.get(role))


def models(answer: "Models") -> None:
    rows = [
        [m["model"], str(m["latest"]), ", ".join(f"{a} = {v}" for a, v in m["aliases"].items())]
        for m in answer["models"]
    ]
    if rows:
        table(["Model", "Latest", "Aliases"], rows, [1])
    else:
        say("There are no models yet. espalier train makes one.")


def model(answer: "Model") -> None:
    rows = (
        [
            *(str(each["version"]), str(each["parent"] or "")),
            *(each["created"][:16].replace("T", " "), label(each["target"])),
            *(each["kind"], f"{each['leaves']:,}", str(each["depth"])),
            ", ".join(name for name, at in answer["aliases"].items() if at == each["version"]),
            *(_headline(each["scores"] or {}), each["description"] or ""),
        ]
        for each in answer["versions"]
    )
    header = ["Version", "Parent", "Created (UTC)", "Target", "Kind", "Leaves", "Depth", "Aliases"]
    table([*header, "Score", "Description"], rows, [0, 1, 5, 6])


def _headline(scores: Mapping[str, Any]) -> str:
    name = chief_score(scores)
    source = {"training rows": " (training)", "holdout": " (holdout)"}.get(
        scores.get("method", ""), ""
    )
    return f"{name} {scores[name]:.3f}{source}" if name else ""


def alias(answer: "Alias") -> None:
    before = answer["history"][-1]["from"]
    earlier = f" Before, it was version {before}." if before else ""
    line(f"The {answer['alias']} of {answer['model']} is version {answer['version']}.{earlier}")
