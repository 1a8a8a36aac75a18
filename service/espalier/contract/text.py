"""Rules and explanations as lines of text, for the API and for the command line alike."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from espalier.contract.problems import counted
from espalier_engine.data.schema import label_text
from espalier_engine.explanation.numbers import exact_text, rounded_text
from espalier_engine.explanation.wording import quoted

Entry = Mapping[str, Any]


class Line(NamedTuple):
    text: str = ""
    role: Literal["plain", "heading", "rule", "reason", "remedy", "aside"] = "plain"


def title(answer: Entry) -> str:
    return f"Model {answer['model']}, version {answer['version']}"


def forecast_in(entry: Entry | None) -> dict[str, Any]:
    """Pick a row's own `expected` or `survival`. Beside `events`, `expected` is the leaf's."""
    names = ("survival",) if "events" in (entry := entry or {}) else ("expected", "survival")
    return {name: entry[name] for name in names if name in entry}


def rule_lines(answer: Entry) -> Iterator[Line]:
    samples = [name for name in ("training", "holdout") if answer.get(name)]
    if samples:
        subject = quoted(label_text(answer["class" if "classes" in answer else "target"]))
        rates = (f"{_rate(answer, answer[name]['rate'])} in {name}" for name in samples)
        noun = _counted_in(answer["rules"][0])
        figure = f"the {'rate' if 'classes' in answer or noun else 'mean'} of {subject}"
        figure = "observed over expected events" if noun == "events" else figure
        yield Line(f"Ranked by {figure}: {', '.join(rates)}", "heading")
    for rule in answer["rules"]:
        yield from (Line(), Line(rule["rule"]), *_support(rule, answer.get("classes")))
        if samples:
            yield Line(f"  Training: {_ranked(answer, rule)}")
        if later := rule.get("holdout"):
            yield Line(f"  Holdout, {counted(later['rows'], 'row')}: {_ranked(answer, later)}")
        if rule.get("where"):
            yield Line(f"  WHERE {rule['where']}", "aside")


def _counted_in(leaf: Entry) -> str | None:
    return next((noun for noun in ("claims", "events") if noun in leaf), None)


def _rate(answer: Entry, rate: float) -> str:
    return f"{rate:.1%}" if "classes" in answer else rounded_text(rate)


def _ranked(answer: Entry, figures: Entry) -> str:
    text = "no rate" if figures["rate"] is None else _rate(answer, figures["rate"])
    if figures["interval"]:
        text += f" ({' to '.join(_rate(answer, end) for end in figures['interval'])})"
    if figures["lift"] is not None:
        text += f", lift {figures['lift']:.2f}"
    text += f". So far {figures['cumulative_rows']:.1%} of the rows"
    noun = _counted_in(answer["rules"][0])
    if noun == "claims" and (share := figures.get("cumulative_exposure")) is not None:
        text += f", {share:.1%} of the exposure"
    if figures["cumulative_class"] is not None:
        whole = "class" if "classes" in answer else noun or "total"
        text += f" and {figures['cumulative_class']:.1%} of the {whole}"
    return text


def card_lines(card: Entry) -> Iterator[Line]:
    scale, terms = card["scale"], card["terms"]
    form = f".{max(scale['decimals'], 0)}f"
    figures = [card["base"], *(line["points"] for term in terms for line in term["lines"])]
    form = f">{2 + max(len(format(each, form)) for each in figures)}{form}"
    yield Line("A row's score is the base plus the points of the one line in each term that holds.")
    yield Line("A gap, or a level that training never saw, meets only a test that says missing.")
    yield from (Line(), Line(f"{card['base']:{form}}  Base", "rule"))
    for place, term in enumerate(terms, 1):
        yield Line()
        yield Line(f"Term {place}: {', '.join(map(quoted, term['features']))}", "heading")
        yield from (Line(f"{line['points']:{form}}  {line['text']}") for line in term["lines"])
    yield from (Line(), Line(scale["text"], "rule"))
    for each in scale["table"]:
        share = f"{_chance(each['probability'])} {quoted(label_text(scale['class']))}"
        yield Line(f"{each['score']:{form}}  {share}", "aside")


def explanation_lines(answer: Entry, headings: Iterable[str]) -> Iterator[Line]:
    for row, (heading, each) in enumerate(zip(headings, answer["explanations"], strict=True)):
        yield from (Line(), Line(heading, "heading"))
        yield from _paths(each, answer.get("classes"))
        yield from _forecast(forecast_in(each), answer.get("times") or [])
        yield from _inclusions(each)
        if "decisions" in answer:
            yield Line(f"  Decision: {answer['decisions'][row]}", "aside")


def _paths(explanation: Entry, classes: list[Any] | None) -> Iterator[Line]:
    if "path" in explanation:
        yield from (Line(f"  {step['text']}") for step in explanation["path"])
        yield from (Line(f"  Rule: {explanation['rule']}", "rule"), *_support(explanation, classes))
        return
    if classes:
        shares = _by_class(explanation["probabilities"], classes, ".1%")
        text = _weighted(explanation, classes) if "observed" in explanation else shares
        yield Line(f"  {text}", "aside")
    if "lines" in explanation:
        yield from _points(explanation)
        return
    yield Line(f"  {explanation['note']}", "rule")
    for part in explanation["trees"]:
        yield Line(f"  Tree {part['tree']}, {_signed(part['effect'])}:")
        yield from (Line(f"    {step['text']}") for step in part["path"])


def _points(explanation: Entry) -> Iterator[Line]:
    score, base = exact_text(explanation["score"]), exact_text(explanation["base"])
    yield Line(f"  Score {score}, from a base of {base}:", "rule")
    for line in explanation["lines"]:
        cells = line["observed"] | line.get("unseen", {})
        facts = [
            f"{quoted(name)} is {'missing' if cell is None else _observed(cell)}"
            + ", which training never saw" * (name in line.get("unseen", ()))
            for name, cell in cells.items()
        ]
        if line["points_lost"]:
            facts.append(f"{exact_text(line['points_lost'])} lost")
        points = f"{'+' * (line['points'] >= 0)}{exact_text(line['points'])}"
        yield Line(f"    {points} {line['text']} [{'; '.join(facts)}]")


def _observed(cell: str | float) -> str:
    return quoted(cell) if isinstance(cell, str) else exact_text(cell)


def _forecast(forecast: Entry, times: list[float]) -> Iterator[Line]:
    if "expected" in forecast:
        claims = forecast["expected"]
        figure = "unknown, since it has none" if claims is None else rounded_text(claims)
        yield Line(f"  Expected in this row's exposure: {figure}")
    for time, share in zip(times, forecast.get("survival", ()), strict=True):
        figure = "unknown, past the leaf's last follow-up" if share is None else _chance(share)
        yield Line(f"  Survival at {exact_text(time, is_grouped=True)}: {figure}")


def _chance(share: float) -> str:
    """A percentage that reads as certain only if it is."""
    text = f"{share:.1%}"
    return {"0.0%": "under 0.1%", "100.0%": "over 99.9%"}.get(text, text) if share % 1 else text


def _inclusions(explanation: Entry) -> Iterator[Line]:
    parts = explanation.get("contributions", [])
    for part in parts if isinstance(parts, list) else [parts]:
        about = "" if part["class"] is None else f" to {quoted(label_text(part['class']))}"
        about += f", as {part['scale'].replace('_', ' ')}"
        base, output = rounded_text(part["base"]), rounded_text(part["output"])
        yield Line(f"  Contributions{about}, from {base} to {output}:")
        strongest = sorted(part["values"].items(), key=lambda each: -abs(each[1]))
        yield from (Line(f"    {_signed(own)} {quoted(name)}") for name, own in strongest if own)
    for place, reason in enumerate(explanation.get("reasons", ()), 1):
        code = f" ({quoted(reason['code'])})" if reason["code"] else ""
        text = reason["text"] if reason["text"].isprintable() else quoted(reason["text"])
        if "points_lost" in reason:
            text += f" [{exact_text(reason['points_lost'])} lost]"
        yield Line(f"  Reason {place}{code}: {text}", "reason")
    for counterfactual in explanation.get("counterfactuals", ()):
        doubt = "" if counterfactual.get("exact", True) else " (a smaller change may exist)"
        yield Line(f"  {counterfactual['text']}{doubt}", "remedy")


def _signed(change: float) -> str:
    return f"{'+' * (change > 0)}{rounded_text(change, 2 if abs(change) < 0.01 else 3)}"


def _support(leaf: Entry, classes: list[Any] | None) -> Iterator[Line]:
    text = f"  Leaf {leaf['leaf']} holds {counted(leaf['support'], 'training row')}"
    yield Line(f"{text}: {_by_class(leaf['counts'], classes, ',')}" if classes else text, "aside")
    if _counted_in(leaf):
        yield Line(f"  {_risk(leaf)}", "aside")
    if classes and "observed" in leaf:
        yield Line(f"  {_weighted(leaf, classes)}", "aside")
    if leaf.get("pooled"):
        yield Line("  Its value is pooled with other leaves', to keep the constraints", "aside")


def _risk(leaf: Entry) -> str:
    """Word what a leaf's own rows show, which shrinkage may have moved its prediction from."""
    noun, against = ("event", "expected") if "events" in leaf else ("claim", "exposure")
    count, whole = leaf[f"{noun}s"], leaf[against]
    text = f"{rounded_text(count)} {noun}{'s' * (count != 1)} "
    if noun == "event":
        text += f"where {rounded_text(whole)} were expected: a ratio of "
    else:
        text += f"in an exposure of {rounded_text(whole)}: a rate of "
    text += rounded_text(count / whole)
    if leaf["interval"]:
        text += f" (95% interval {' to '.join(map(rounded_text, leaf['interval']))})"
    if "median" in leaf:
        median = "not reached" if leaf["median"] is None else rounded_text(leaf["median"], 6)
        text += f". Median survival {median}"
    return text


def _weighted(answer: Entry, classes: list[Any]) -> str:
    weighted = _by_class(answer["probabilities"], classes, ".1%")
    observed = _by_class(answer["observed"], classes, ".1%")
    return f"With class weights: {weighted}. Observed: {observed}"


def _by_class(figures: list[Any], classes: list[Any], form: str) -> str:
    pairs = zip(figures, classes, strict=True)
    if isinstance(classes[0], list):  # There are several targets.
        return "; ".join(_by_class(own, labels, form) for own, labels in pairs)
    # A class named 0 or true would read as a part of the figure before it.
    are_words = all(isinstance(each, str) and each[:1].isalpha() for each in classes)
    joint = " " if are_words else " in class "
    return ", ".join(f"{each:{form}}{joint}{quoted(label_text(label))}" for each, label in pairs)
