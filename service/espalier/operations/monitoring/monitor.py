"""A model's recorded decisions and their outcomes, period by period."""

from bisect import bisect_left
from collections import defaultdict

import numpy as np

from espalier.contract.monitoring import MonitorOptions, PeriodName
from espalier.contract.problems import Notice, Notices, Problem
from espalier.database.ids import id_at, just_after, time_of
from espalier.operations.context import Context
from espalier.operations.monitoring.period import Tally
from espalier.operations.recorded.contents import NO_DECISIONS, contents_of, span_of
from espalier.operations.scoring.outputs import Entry
from espalier.tables.submission import TableSource

MAX_PERIODS = 1000
# The rows by which the features' drift is measured: in all, and the least and most for a period.
_SAMPLED, _LEAST_SAMPLE, _LARGEST_SAMPLE = 120_000, 1000, 20_000
_MONDAY = np.datetime64("1969-12-29")


def monitor(options: MonitorOptions, _: TableSource, context: Context) -> Entry:
    """Decisions, drift, outcomes and alerts, for each period and version."""
    context.store.existing(options.model)
    recorded, span = context.recorded(options.model), span_of(options.since, options.until)
    periods, notices = list[Entry](), Notices()
    answer = {"model": options.model, "period": options.period, "periods": periods}
    if (ends := recorded.ends(span)) is None:
        return answer | {"warnings": [Notice(code="no_decisions", message=NO_DECISIONS)]}
    starts = _starts(*ends, options.period)
    bounds = [id_at(each) for each in starts.astype("datetime64[ns]").astype(np.int64).tolist()]
    sample = min(max(_SAMPLED // (len(starts) - 1), _LEAST_SAMPLE), _LARGEST_SAMPLE)
    tallies, place = dict[int, Tally](), 0

    def close_period() -> None:
        for _, tally in sorted(tallies.items()):
            periods.append({"start": str(starts[place]), **tally.entry(notices)})
        tallies.clear()

    with context.progress.stage("validate"):
        for page in recorded.pages(span._replace(before=just_after(ends[1]))):  # No newer one.
            contents, start = contents_of(page.contents), 0
            while start < len(contents):
                end, rows_of = bisect_left(page.ids, bounds[place + 1]), defaultdict(list)
                for row in range(start, end):
                    rows_of[page.versions[row]].append(row)
                for number, rows in rows_of.items():
                    if number not in tallies:
                        version = context.store.deciding_version(options.model, number)
                        tallies[number] = Tally(version, sample)
                    outcomes = [page.outcomes.get(page.ids[row]) for row in rows]
                    tallies[number].add([contents[row] for row in rows], outcomes, notices)
                if (start := end) < len(contents):
                    close_period()
                    place += 1
        close_period()
    return answer | {"warnings": notices}


def _starts(first: str, last: str, period: PeriodName) -> np.ndarray:
    """Return the first day of each period from one id to another, and of the period after."""
    days = np.array([time_of(first), time_of(last)], "datetime64[ns]").astype("datetime64[D]")
    if period == "month":
        months = days.astype("datetime64[M]")
        starts = np.arange(months[0], months[1] + 2).astype("datetime64[D]")
    else:
        step = 7 if period == "week" else 1
        start = days[0] - (days[0] - _MONDAY).astype(int) % step
        starts = np.arange(start, days[1] + step + 1, step)
    if len(starts) > MAX_PERIODS + 1:
        raise Problem(
            "too_many_groups",
            f"The decisions span {len(starts) - 1:,} {period}s, and the limit is {MAX_PERIODS:,}. "
            "Give since, or a longer period.",
        )
    return starts
