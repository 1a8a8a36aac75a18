"""Stored outcomes, and a monitor's periods."""

from collections import Counter
from collections.abc import Sequence

from espalier.cli.terminal import line, table
from espalier.cli.views.figures import (
    Entry,
    amount,
    brief,
    chief_score,
    counted,
    figure_name,
    of_target,
    percent,
    ranged,
    score,
    targets_of,
    totals_in,
)

_UNEVEN = "The baseline does not compare where outcomes are known mainly for one predicted class."


def outcomes(answer: Entry) -> None:
    matched, replaced = counted(answer["matched"], "outcome"), answer["replaced"]
    text = f"{matched} matched a decision, and {answer['unmatched']:,} did not."
    text += f" {replaced:,} replaced an earlier one." if replaced else ""
    line(f"Model {answer['model']}: {text}")


def monitor(answer: Entry, watched: str | None) -> None:
    """Print the periods' decisions, their outcomes and their alerts, following one class."""
    if not (periods := answer["periods"]):
        return  # A warning says so.
    length = 7 if answer["period"] == "month" else 10
    periods = [each | {"start": each["start"][:length]} for each in periods]
    watched = watched or _rarest(periods)
    line(f"Model {answer['model']}, by {answer['period']}", "bold")
    line()
    _decisions(periods, watched)
    line()
    if known := [each for each in periods if each["outcomes"]]:
        _outcomes(known, watched)
    else:
        line("No outcomes are known yet. espalier outcomes adds them.", "dim")
    line()
    alerts = [(each, alert) for each in periods for alert in each["alerts"]]
    line(counted(len(alerts), "alert") if alerts else "No alerts", "bold")
    for each, alert in alerts:
        place = f"{each['start']}, version {each['version']}"
        line(f"{place}: {alert['message']} ({alert['code']})", "yellow")


def _rarest(periods: Sequence[Entry]) -> str:
    totals = Counter[str]()
    for each in periods:
        totals.update({name: p * each["decisions"] for name, p in each["predicted"].items()})
    return min(list[str](periods[-1]["predicted"]), key=totals.__getitem__)


def _is_number(period: Entry) -> bool:
    return set(period["predicted"]) != set(period["coverage"])


def _figure(period: Entry, part: str, watched: str) -> str:
    interval = (period["intervals"] or {}).get(watched) if part == "observed" else None
    form = brief if _is_number(period) else percent
    return ranged((period[part] or {}).get(watched), interval, form)


def _named(periods: Sequence[Entry], watched: str) -> str:
    """Name the class that is followed, or say what the number is."""
    if not any("totals" in each for each in periods):
        return watched
    known = next((each["totals"] for each in periods if each.get("totals")), None)
    return figure_name(known) if known else "rate or risk"


def _decisions(periods: Sequence[Entry], watched: str) -> None:
    rows = (
        [
            *(each["start"], str(each["version"]), f"{each['decisions']:,}"),
            *(_figure(each, "predicted", watched), _coverage(each)),
            *(f"{f['feature']} {f['psi']:.2f}" for f in each["drift"]["features"][:1]),
        ]
        for each in periods
    )
    header = [
        "Period",
        "Version",
        "Decisions",
        f"Predicted {_named(periods, watched)}",
        "Outcome known",
    ]
    table([*header, "Largest PSI"], rows, [1, 2, 3])


def _coverage(period: Entry) -> str:
    known = ((name, share) for name, share in period["coverage"].items() if share is not None)
    return ", ".join(f"{share:.0%} of {name}" for name, share in known)


def _outcomes(periods: Sequence[Entry], watched: str) -> None:
    scores = [_first(each["metrics"]) for each in periods]
    name = chief_score(*scores) or "auc"
    totals = list(dict.fromkeys(n for each in periods for n in totals_in(each.get("totals"))))
    rows = (
        [
            *(each["start"], str(each["version"]), f"{each['outcomes']:,}"),
            *(amount((each.get("totals") or {}).get(total)) for total in totals),
            *(_figure(each, part, watched) for part in ("expected", "observed")),
            *(score(own, name), ranged(_first(each["baseline"]).get(name))),
        ]
        for each, own in zip(periods, scores, strict=True)
    )
    header = ["Period", "Version", "Outcomes", *map(str.capitalize, totals)]
    figure = _named(periods, watched)
    header += [
        f"Expected {figure}" if totals else "Expected",
        f"Observed {figure}",
        name,
        "Baseline",
    ]
    table(header, rows, range(1, len(header)))
    if any(len(set(each["coverage"].values()) - {None}) > 1 for each in periods):
        line(_UNEVEN, "dim")


def _first(metrics: Entry | None) -> Entry:
    return of_target(metrics, targets_of(metrics)[0]) if metrics else {}
