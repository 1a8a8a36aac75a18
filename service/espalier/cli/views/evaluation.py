"""An evaluation: scores beside another version's, swaps, groups and drift."""

from espalier.cli.terminal import line, table
from espalier.cli.views.figures import (
    Entry,
    amount,
    brief,
    counted,
    figure_name,
    label,
    named_scores,
    of_target,
    percent,
    ranged,
    score,
    signed,
    title,
    totals_in,
)

_MOST_DRIFTS = 3


def evaluation(answer: Entry, by: str | None) -> None:
    comparison = answer.get("comparison")
    against = f", against version {comparison['against']}" if comparison else ""
    line(f"{title(answer)}{against}: {counted(answer['rows'], 'row')}", "bold")
    if answer["metrics"]:
        line(f"Outcomes are known for {_coverage(answer)}. Intervals are 95%.")
        _scores(answer, comparison)
    if comparison:
        _swaps(answer, comparison)
    if answer["groups"]:
        _groups(answer, by)
    if features := answer["drift"]["features"][:_MOST_DRIFTS]:
        moved = (f"{f['feature']} {f['psi']:.2f}{' (drifted)' * f['drifted']}" for f in features)
        line()
        line(f"Largest PSI against training: {', '.join(moved)}", "dim")


def _coverage(answer: Entry) -> str:
    who = f"version {answer['version']} predicts" if answer["comparison"] else "predicted"
    whom = f"those {who} {{}}" if answer.get("classes") else "the rows"
    known = ((name, share) for name, share in answer["coverage"].items() if share is not None)
    return ", ".join(f"{share:.0%} of {whom.format(name)}" for name, share in known)


def _scores(answer: Entry, comparison: Entry | None) -> None:
    header, rows = ["", f"Version {answer['version']}"], []
    for heading, target, name in named_scores(answer["metrics"]):
        rows.append([heading, score(of_target(answer["metrics"], target), name)])
        if comparison:
            gap = of_target(comparison["differences"], target).get(name) or {}
            rows[-1].append(score(of_target(comparison["metrics"], target), name))
            rows[-1].append(ranged(gap.get("difference"), gap.get("interval"), signed))
    if comparison:
        header += [f"Version {comparison['against']}", "Difference"]
    line()
    table(header, rows, [1, 2, 3])


def _swaps(answer: Entry, comparison: Entry) -> None:
    line()
    line(f"{counted(comparison['changed'], 'row is', 'rows are')} decided differently", "bold")
    if not (swaps := comparison["swaps"]):
        return
    labels = list(next((each["observed"] for each in swaps if each["observed"]), ()))
    labels = labels[:1] if len(labels) == 2 else labels  # The other is the rest.
    form, heading = (percent, "Were {}") if "classes" in answer else (brief, "Mean outcome")
    if with_totals := next(filter(totals_in, swaps), None):
        heading = f"Observed {figure_name(with_totals)}"
    rows = (
        [
            *(label(each["from"]), label(each["to"])),
            *(f"{each['rows']:,}", percent(each["share"]), f"{each['outcomes']:,}"),
            *(
                ranged(each["observed"][name], each["interval"][name], form)
                if each["observed"]
                else "-"
                for name in labels
            ),
        ]
        for each in swaps
    )
    header = [f"Version {comparison['against']}", f"Version {answer['version']}", "Rows", "Share"]
    header += ["Outcomes", *map(heading.format, labels)]
    table(header, rows, range(2, len(header)))


def _groups(answer: Entry, by: str | None) -> None:
    """Print a table for each class of the first target, or one of its means."""
    groups, classes = answer["groups"], answer.get("classes")
    has_several = isinstance(groups[0]["ratios"]["predicted"], list)
    classes = classes[0] if classes and has_several else classes
    parts = [part for part in ("predicted", "observed") if part in groups[0]]

    def cells(group: Entry, part: str, place: int) -> tuple[str, str]:
        value, ratio = group[part], group["ratios"][part]
        value, ratio = (value[0], ratio[0]) if has_several else (value, ratio)
        value, ratio = (value[place], [*ratio.values()][place]) if classes else (value, ratio)
        interval = None if group["group"] == answer["reference"] else ratio["interval"]
        figure = ranged(value, None, percent if classes else brief)
        return figure, ranged(ratio["ratio"], interval, "{:.2f}".format)

    line()
    line(f"Groups by {by}, with ratios to {_name(answer['reference'])}", "bold")
    totals = totals_in(groups[0])
    for place, name in enumerate(map(label, classes) if classes else [figure_name(groups[0])]):
        rows = (
            [_name(group["group"]), f"{group['rows']:,}", *(amount(group.get(n)) for n in totals)]
            + [cell for part in parts for cell in cells(group, part, place)]
            for group in groups
        )
        headings = (each for part in parts for each in (f"{part.capitalize()} {name}", "Ratio"))
        if place:
            line()
        header = ["", "Rows", *map(str.capitalize, totals), *headings]
        table(header, rows, range(1, len(header)))


def _name(group: str | None) -> str:
    return "(missing)" if group is None else group
