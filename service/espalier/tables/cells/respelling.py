"""Choosing the convention by which a column's doubtful cells are read.

Training may learn it from the column, or else from the table. Scoring never does: there, other
cells can only dispute the convention in force, which refuses a cell and never changes its value.
"""

from functools import cached_property
from typing import NamedTuple

from espalier.contract.problems import shown
from espalier.tables.cells.spellings import DATE_ORDERS, MARKS, readings
from espalier.tables.cells.table import Column

COLUMN_SAMPLE = 1000


class Trained(NamedTuple):
    spelling: str | None
    takes_booleans: bool = False  # As the numbers 1 and 0.


class Respelling:
    def __init__(self, column: Column, texts: list[str], trained: Trained | None) -> None:
        """Find the possible readings of `texts`, the column's cells that are not plain."""
        self._column, self._trained = column, trained
        self._readings = {text: found for text in texts if (found := readings(text))}
        self._in_force: dict[frozenset[str], str | None] = {}

    def plain(self, text: str) -> str | None:
        """Return the plain spelling: None if ambiguous, and the text itself if nothing reads it."""
        if (found := self._readings.get(text)) is None:
            return text
        family = DATE_ORDERS if MARKS.isdisjoint(found) else MARKS
        if (convention := self._told(family)) in found:
            return found[convention]
        # Two digits first are hardly ever a year, so that reading needs to be asked for.
        usual = {plain for name, plain in found.items() if name != "ymd"}
        if len(usual) == 1 and convention != "ymd":
            return usual.pop()
        return found.get(self.in_force(family) or "")

    def in_force(self, family: frozenset[str]) -> str | None:
        if family not in self._in_force:
            self._in_force[family] = self._told(family) or self._choose(family)
        return self._in_force[family]

    def remedy(self, text: str) -> str:
        found = self._readings[text]
        option = "date_order" if MARKS.isdisjoint(found) else "decimal"
        choices = " or ".join(f"{shown(name)} for {found[name]}" for name in sorted(found))
        other = "" if self._trained else " If the column holds codes, name it in categorical."
        return f"Set {option} to {choices}.{other}"

    def _told(self, family: frozenset[str]) -> str | None:
        return self._column.table.told.of(family)

    def _choose(self, family: frozenset[str]) -> str | None:
        seen = self._own & family or self._column.table.proven & family
        if self._trained is None:
            return next(iter(seen)) if len(seen) == 1 else None if seen else self._default(family)
        stored = self._trained.spelling if self._trained.spelling in family else None
        convention = stored or self._default(family)
        return convention if seen <= {convention} else None

    def _default(self, family: frozenset[str]) -> str | None:
        """Return the convention without evidence: a point for 1.234, but none for 1,234."""
        doubtful = (t for t, found in self._readings.items() if len(set(found.values())) > 1)
        if family == MARKS and not any("," in text for text in doubtful):
            return "."
        return None

    @cached_property
    def _own(self) -> set[str]:
        needed = (found.keys() - {"ymd"} for found in self._readings.values())
        proven = {convention for each in needed if len(each) == 1 for convention in each}
        return proven | self._column.proven(COLUMN_SAMPLE)
