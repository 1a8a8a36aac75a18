"""Choosing the rows that `holdout` sets aside, before anything is learned from the others."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from espalier.contract.problems import Notice, Notices, Problem, counted, listed, shown
from espalier.contract.training_options import VersionOptions
from espalier.contract.version import Sample
from espalier.operations.training.roles import implied_task
from espalier.tables.cells.arrays import array_of
from espalier.tables.cells.cells import DATES, GAPS, NUMBERS, Kind, cell_text, level_key, read_cell
from espalier.tables.cells.conventions import in_training, needs_of, require_one_century
from espalier.tables.cells.labelled import Roles, learn_dataset
from espalier.tables.cells.parsing import Parsed
from espalier.tables.cells.table import Column, Names, Table
from espalier.tables.cells.targets import read_groups
from espalier_engine.data.schema import Label, date_text
from espalier_engine.runtime.arrays import Flags, Floats, Ints
from espalier_engine.training.holdout import draw_share, latest_cut

_YEAR_OR_MONTH = re.compile(r"\d{4}(-\d\d)?", re.ASCII).fullmatch
_FAR_FROM_SHARE = 0.25  # Of the rows that were asked for.


class Timeline(NamedTuple):
    """A column of dates or numbers, by which rows are put in order."""

    parsed: Parsed
    conventions: set[str]
    times: Floats  # NaN for a gap.
    is_dates: bool

    def decode(self, time: float) -> str | float:
        return date_text(time) if self.is_dates else float(time)


def timeline_of(table: Table, name: str, roles: Roles) -> Timeline:
    """Read a column of times. The features settle a spelling that it leaves open."""
    parsed, needs = roles.parse(table.column(name)), set[str]()
    if parsed.is_doubtful and not parsed.needs:
        needs = needs_of(roles.parse(table.column(each)) for each in roles.features)
    parsed = parsed.settled(conventions := in_training(parsed, needs))
    is_dates = parsed.count(*DATES) > parsed.count(*NUMBERS)
    remedy = "Rows are put in order by dates, or by numbers such as years."
    times = parsed.dates() if is_dates else parsed.numbers(Notices(), remedy, Kind.CLOCK)
    require_one_century(parsed)
    return Timeline(parsed, conventions, times, is_dates)


def sample_of(rows: Ints, timeline: Timeline | None) -> Sample:
    """Count these rows of the whole table, and give their first and last time."""
    sample: Sample = {"rows": len(rows), "from": None, "until": None}
    if timeline and not np.isnan(times := timeline.times[rows]).all():
        sample["from"] = timeline.decode(np.nanmin(times))
        sample["until"] = timeline.decode(np.nanmax(times))
    return sample


class Split(NamedTuple):
    is_held_out: Flags | None
    timeline: Timeline | None  # Of the holdout's column, or else of `time`.
    notices: list[Notice]


def split_table(table: Table, options: VersionOptions, roles: Roles) -> Split:
    """Flag the held-out rows. The options must name their columns exactly."""
    asked, notices, flags, timeline = options.holdout, list[Notice](), None, None
    if isinstance(asked, float) and options.time is None:
        flags = _drawn(table, asked, options, roles, notices)
    elif isinstance(asked, float) and options.time is not None:
        timeline = timeline_of(table, options.time, roles)
        flags = _latest(table, timeline, asked, roles, notices)
    elif isinstance(asked, dict):
        stated: dict[str, Any] = dict(asked)
        if "from" in stated:
            timeline = timeline_of(table, stated["column"], roles)
            flags = _from_on(timeline, _start(timeline, stated["from"]), notices)
        else:
            parsed = roles.parse(table.column(stated["column"]))
            flags = _at_levels(parsed, stated["levels"], notices)
    if timeline is None and options.time is not None:
        with suppress(Problem):  # Folds refuse such a column, and without them it is not used.
            timeline = timeline_of(table, options.time, roles)
    return Split(flags, timeline, notices)


def _start(timeline: Timeline, start: str | float) -> float:
    """Read `from` as a cell of its column. Among dates, a year or a month is its first day."""
    column, text = timeline.parsed.column, cell_text(start)
    if timeline.is_dates and _YEAR_OR_MONTH(text):
        start = f"{text}-01-01"[:10]
    cell = Parsed(Column(column.name, array_of([start]), np.arange(1), column.table))
    cell = cell.settled(timeline.conventions or {"."})
    if not cell.count(*DATES if timeline.is_dates else (*NUMBERS, Kind.CLOCK)):
        wanted = "dates, so give one as 2025-04-03" if timeline.is_dates else "numbers, so give one"
        detail = f"holdout: from is {shown(start)}. {shown(column.name)} holds {wanted}."
        raise Problem("invalid_option", detail)
    if cell.count(Kind.DATE) and timeline.parsed.count(Kind.ZONED):
        raise Problem(
            "invalid_option",
            f"holdout: from is {shown(start)}, but the times in {shown(column.name)} have an "
            "offset. Give it one too, as in 2025-04-03T00:00:00+02:00, or Z for UTC.",
        )
    return float(cell.values[0])


def _from_on(timeline: Timeline, start: float, notices: list[Notice]) -> Flags:
    column, times = timeline.parsed.column, timeline.times
    flags, gaps = times >= start, np.isnan(times)
    if gaps.all():
        raise Problem("invalid_option", f"holdout: {shown(column.name)} is empty. Name another.")
    if not flags.any() or (flags | gaps).all():
        first, last = (shown(timeline.decode(end(times))) for end in (np.nanmin, np.nanmax))
        raise Problem(
            "too_few_rows",
            f"holdout: no row is {'before' if flags.any() else 'at or after'} "
            f"{shown(timeline.decode(start))}, since {shown(column.name)} runs from {first} to "
            f"{last}. Both samples need rows.",
        )
    _warn_of_gaps(column, gaps, notices)
    return flags


def _latest(
    table: Table, timeline: Timeline, share: float, roles: Roles, notices: list[Notice]
) -> Flags:
    """Take the latest rows. Those whose outcome is not yet known do not count toward the share."""
    counts = ~np.isnan(timeline.times)
    for target in (roles.parse(table.column(name)) for name in roles.targets):
        counts &= ~(target.where(Kind.GAP) if target.count(Kind.WORD) else target.where(*GAPS))
    if not counts.any():
        raise Problem("empty_table", "No row has both a target and a time. Send some that do.")
    flags = _from_on(timeline, latest_cut(timeline.times[counts], share), notices)
    _warn_of_share(flags[counts], share, "rows of one time stay together", notices)
    return flags


def _drawn(
    table: Table, share: float, options: VersionOptions, roles: Roles, notices: list[Notice]
) -> Flags:
    whole, groups = learn_dataset(table, roles, implied_task(options, roles)), None
    if options.group is not None:
        groups = read_groups(Parsed(table.column(options.group).take(whole.rows)))
    drawn = draw_share(whole.dataset, share, options.seed, groups)
    if drawn.all() or not drawn.any():
        units = counted(len(drawn), "row") if groups is None else counted(groups.max() + 1, "group")
        raise Problem(
            "too_few_rows",
            f"holdout: a share of {share:g} of {units} leaves no row to "
            f"{'train on' if drawn.any() else 'hold out'}. Change it, or send more rows.",
        )
    why = "groups and copies stay together, and each class keeps a row to train on"
    _warn_of_share(drawn, share, why, notices)
    flags = np.zeros(len(table), np.bool_)
    flags[whole.rows[drawn]] = True
    return flags


def _at_levels(parsed: Parsed, levels: list[Label], notices: list[Notice]) -> Flags:
    column, (texts, codes) = parsed.column, parsed.texts
    flags = np.zeros(len(column), np.bool_)
    for level in levels:
        found = ~np.isnan(parsed.levels(Names([cell_text(level)], level_key))[0])
        kind, value = read_cell(level)
        if kind in DATES:  # However the file spells it, or holds it.
            found |= parsed.where(*DATES) & (parsed.values == value)
        if not cell_text(level) or not found.any():
            raise Problem(
                "invalid_option",
                f"holdout: no row has {shown(level)} in {shown(column.name)}. Its levels are "
                f"{listed(sorted(set(texts) - {''}), 10) or 'none'}.",
            )
        flags |= found
    if flags.all():
        detail = f"holdout: every row has {listed(levels)}, so none is left to train on."
        raise Problem("too_few_rows", detail)
    _warn_of_gaps(column, np.array([not text for text in texts])[codes], notices)
    return flags


def _warn_of_gaps(column: Column, gaps: Flags, notices: list[Notice]) -> None:
    if gaps.any():
        rows = counted(gaps.sum(), "row")
        message = f"{shown(column.name)} is empty in {rows}, and such a row is not held out."
        notices.append(column.notice("holdout_gaps", message, gaps))


def _warn_of_share(flags: Flags, share: float, why: str, notices: list[Notice]) -> None:
    if abs(flags.sum() - share * len(flags)) > max(_FAR_FROM_SHARE * share * len(flags), 1):
        message = f"The holdout has {flags.mean():.1%} of the rows, not {share:.1%}, since {why}."
        notices.append(Notice(code="holdout_share", message=message))
