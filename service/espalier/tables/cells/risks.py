"""Outcomes that come with time at risk: claims with their exposure, and times with their event.

Both become rates that weigh as much as their exposure, which is all that the engine needs.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from espalier.contract.problems import Notices, Problem, counted, listed, shown
from espalier.tables.cells.cells import GAPS, Kind, cell_text, level_key
from espalier.tables.cells.parsing import Parsed
from espalier.tables.cells.table import Column
from espalier_engine.data.baseline import Baseline
from espalier_engine.data.schema import Event, Label, Target
from espalier_engine.runtime.arrays import Flags, Floats, Ints

_LEAST, _MOST = 1e-15, 1e15  # Of an exposure, or a time, that is not 0.
_FLAGS = ({"1", "true", "yes", "y"}, {"0", "false", "no", "n"})
_WORDS = ({"event", "dead", "died", "death", "deceased"}, {"censored", "alive", "living"})
_NAMES_THE_OPPOSITE = re.compile("(?<!li)cens|alive|living|surviv|free", re.IGNORECASE).search


class Outcomes(NamedTuple):
    """The rows of a table that have an outcome, and what a dataset holds of it."""

    rows: Ints
    targets: Floats
    weights: Floats
    exposure: Floats | None = None
    times: Floats | None = None

    def only(self, kept: Flags) -> "Outcomes":
        return Outcomes(self.rows[kept], self.targets[:, kept].copy(), self.weights[kept])

    def over(self, exposure: Floats, counts: Floats) -> "Outcomes":
        return Outcomes(self.rows, (counts / exposure)[None], self.weights * exposure, exposure)


def require_counts(column: Column, counts: Floats) -> None:
    if (counts < 0).any():
        remedy = "poisson is for counts and rates. Correct it, or list it in missing_values."
        raise column.problem("invalid_target", counts < 0, "is negative", remedy)


def read_exposure(parsed: Parsed, notices: Notices) -> Floats:
    """Each row's time at risk, or NaN for a gap."""
    remedy = f"An exposure is a time at risk: 0, or from {_LEAST:g} to {_MOST:g}."
    exposure = parsed.numbers(notices, remedy)
    _require_duration(parsed.column, exposure, "invalid_exposure", remedy)
    return exposure


def exposure_of(counts: Floats, claims: Column, parsed: Parsed, notices: Notices) -> Floats:
    """Read the exposure that each of these counts needs."""
    exposure, column = read_exposure(parsed, notices), parsed.column
    require_counts(claims, counts)
    if (gaps := np.isnan(exposure)).any():
        remedy = "Give every row its time at risk, or leave out the rows that lack it."
        raise column.problem("invalid_exposure", gaps, "is no exposure", remedy)
    if (unexposed := (exposure == 0) & (counts > 0)).any():
        complaint = f"is no time at risk, yet the row has {shown(claims.name)} above 0"
        remedy = "Give the time for which it was covered, or leave the row out."
        raise column.problem("invalid_exposure", unexposed, complaint, remedy)
    return exposure


def with_exposure(found: Outcomes, claims: Column, parsed: Parsed, notices: Notices) -> Outcomes:
    """Divide claims by their exposure. Both columns hold just the rows that were found."""
    counts, column = found.targets[0], parsed.column
    exposure = exposure_of(counts, claims, parsed, notices)
    if not (is_exposed := exposure > 0).any():
        raise Problem("empty_table", f"No row has {shown(column.name)} above 0. Send some that do.")
    if not is_exposed.all():
        message = f"Left out {counted((~is_exposed).sum(), 'row')} with no time at risk."
        notices.append(column.notice("no_exposure", message, ~is_exposed))
    return found.only(is_exposed).over(exposure[is_exposed], counts[is_exposed])


def learn_event(parsed: Parsed, stated: Sequence[Label] | None) -> Event:
    """Settle which of a column's values mean the event. Any others mean censoring."""
    column, (keys, codes) = parsed.column, _keys(parsed)
    found = set(keys) - {""}
    if stated is not None:
        ended = {level_key(cell_text(each)) for each in stated}
        if strays := sorted(ended - found):
            detail = (
                f"event: no row has {listed(strays)} in {shown(column.name)}. Its values are "
                f"{listed(sorted(found), 10) or 'none'}."
            )
            raise Problem("invalid_option", detail)
        return Event(column.name, tuple(sorted(ended)), tuple(sorted(found - ended)))
    known = [_WORDS] if _NAMES_THE_OPPOSITE(column.name) else [_WORDS, _FLAGS]
    ended, censored = (set().union(*each) for each in zip(*known, strict=True))
    if doubtful := found - ended - censored:
        where = np.array([key in doubtful for key in keys])[codes]
        remedy = (
            f"Its values are {listed(sorted(found), 10)}. Say which mean the event, as in "
            f'event: {{"column": {shown(column.name)}, "levels": […]}}.'
        )
        raise column.problem("ambiguous_event", where, "could be an event or a censoring", remedy)
    return Event(column.name, tuple(sorted(ended)), tuple(sorted(censored)))


def read_events(parsed: Parsed, event: Event) -> Floats:
    """1 for each row that ended in the event, 0 for one that was censored, and NaN for a gap."""
    keys, codes = _keys(parsed)
    meanings = {"": np.nan} | dict.fromkeys(event.censored, 0.0) | dict.fromkeys(event.ended, 1.0)
    if (unknown := np.array([key not in meanings for key in keys], np.bool_)[codes]).any():
        remedy = (
            f"In training, {listed(event.ended, 3)} meant the event, and "
            f"{listed(event.censored, 3) or 'nothing'} meant censoring. Use those."
        )
        raise parsed.column.problem("ambiguous_event", unknown, "is not a known value", remedy)
    return np.array([meanings.get(key) for key in keys], np.float64)[codes]


def require_times(column: Column, times: Floats) -> None:
    remedy = "A time is how long the row was followed: 0 or more, from its own start."
    _require_duration(column, times, "invalid_target", remedy)


def with_events(
    found: Outcomes, target: Target, times: Column, parsed: Parsed, notices: Notices
) -> tuple[Target, Outcomes]:
    """Set times against the target's baseline, which is learned from them if it has none."""
    assert target.event
    require_times(times, found.targets[0])
    events, column = read_events(parsed, target.event), parsed.column
    if (gaps := np.isnan(events)).all():
        raise Problem("empty_table", f"No row has {shown(column.name)}. Send some that do.")
    if gaps.any():
        message = f"Left out {counted(gaps.sum(), 'row')} with no {shown(column.name)}."
        notices.append(column.notice("missing_target", message, gaps))
    found, has_event = found.only(~gaps), events[~gaps] == 1
    (followed,) = found.targets
    if (baseline := target.baseline) is None:
        if not (has_event.any() and followed.any()):
            lacking = "a time above 0" if has_event.any() else "an event"
            detail = f"No row has {lacking}, so there is no risk to learn. Check target and event."
            raise Problem("invalid_target", detail)
        baseline = Baseline.of(followed, has_event, found.weights)
    rates = found.over(baseline.exposure(followed, has_event), has_event * 1.0)
    return replace(target, baseline=baseline), rates._replace(times=followed)


def _keys(parsed: Parsed) -> tuple[list[str], Ints]:
    """Each distinct cell as it is matched, where NA and its like are gaps."""
    (texts, codes), is_gap = parsed.texts, parsed.where(*GAPS)
    gaps = set(codes[is_gap].tolist()) if parsed.count(Kind.MARKER) else ()
    return ["" if at in gaps else level_key(text) for at, text in enumerate(texts)], codes


def _require_duration(column: Column, numbers: Floats, code: str, remedy: str) -> None:
    if (numbers < 0).any():
        raise column.problem(code, numbers < 0, "is negative", remedy)
    if (is_extreme := (numbers > _MOST) | ((numbers > 0) & (numbers < _LEAST))).any():
        raise column.problem(code, is_extreme, "is too large or too small", "Change its unit.")
