"""Numbers and dates as people write them, and what each convention makes of such a cell."""

import calendar
import re
from collections.abc import Iterable
from typing import NamedTuple

from espalier.contract.options import DateOrder, Mark

MARKS, DATE_ORDERS = frozenset(".,"), frozenset(["dmy", "mdy", "ymd"])
POINT_OR_THOUSANDS = r"^\s*[+-]?[1-9][0-9]{0,2}\.[0-9]{3}\s*$"  # 1.234

has_three_places = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}").fullmatch  # Either mark reads these.

_SPACES = " '\u2019\u00a0\u202f"
_FORMATTED = re.compile(
    rf"(?P<sign>[-−+(]?)[$€£¥]?\s?(?P<inner>-?)(?P<digits>[0-9.,{_SPACES}]*[0-9])"
    r"(?P<exponent>[eE][-+]?[0-9]{1,3})?\s?(?P<unit>[%$€£¥]?)(?P<close>\)?)"
)
_DIGITS = {
    mark: re.compile(
        rf"(?P<whole>0?|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?P<gap>[{other}{_SPACES}])"
        rf"(?:[0-9]{{2,3}}(?P=gap))*[0-9]{{3}})(?:[{mark}](?P<fraction>[0-9]+))?"
    )
    for mark, other in (".,", ",.")
}
_MONTHS = {
    name.lower(): number
    for number, full in enumerate(calendar.month_name)
    for name in (full, full[:3], full[:4])
    if number
}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"([0-9]{1,4}(?![0-9])|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/]|\.? ?)"
    r"([0-9]{1,2}(?![0-9])|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:[-/]|[.,]? ?)([0-9]{1,4})"
    r"(?:(?:t|,? +)([0-9]{1,2})(:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?) ?([ap]m)?"
    r" ?(z|utc|[-+][0-9]{2}:?[0-9]{2})?)?"
)
_LAST_YEAR = 2029  # As spreadsheets read two digits.
_LONGEST = 60


class Told(NamedTuple):
    """The decimal mark and the date order that a request states."""

    decimal: Mark | None = None
    date_order: DateOrder | None = None

    def of(self, conventions: Iterable[str]) -> str | None:
        return self.date_order if MARKS.isdisjoint(conventions) else self.decimal


def readings(text: str) -> dict[str, str]:
    """The plain spelling that each convention gives the text, if it can read it at all."""
    if len(text) > _LONGEST:
        return {}
    return _as_number(text) or _as_date(text.lower())


def proven_by(texts: Iterable[str]) -> set[str]:
    """The conventions that some text needs, since their rivals cannot read it."""
    found = (readings(text).keys() - {"ymd"} for text in texts if not has_three_places(text))
    return {convention for each in found if len(each) == 1 for convention in each}


def _as_number(text: str) -> dict[str, str]:
    if not (parts := _FORMATTED.fullmatch(text)) or (parts["sign"] == "(") != bool(parts["close"]):
        return {}
    sign = "-" if parts["sign"] in ("-", "−", "(") or parts["inner"] else ""
    power = int((parts["exponent"] or "e0")[1:]) - 2 * (parts["unit"] == "%")
    found = {}
    for mark, pattern in _DIGITS.items():
        if digits := pattern.fullmatch(parts["digits"]):
            whole = digits["whole"].replace(digits["gap"] or " ", "") or "0"
            fraction = f".{digits['fraction']}" if digits["fraction"] else ""
            found[mark] = f"{sign}{whole}{fraction}{f'e{power}' if power else ''}"
    return found


def _as_date(text: str) -> dict[str, str]:
    if not (match := _DATE.fullmatch(text)):
        return {}
    *parts, hour, rest, half, zone = match.groups()
    is_numeric = all(part.isdigit() for part in parts)
    if is_numeric and not re.match(r"[^0-9]*[0-9]+([-/.]) ?[0-9]+\1 ?[0-9]", text):
        return {}
    time = ""
    if hour:
        hours = int(hour) % 12 + 12 * (half == "pm") if half and int(hour) <= 12 else int(hour)
        time = f"T{hours:02}{rest}{(zone or '').replace('utc', 'z').upper()}"
    found = {order: _day(dict(zip(order, parts, strict=True))) for order in DATE_ORDERS}
    days = {order: day + time for order, day in found.items() if day}
    if not is_numeric or len(parts[0]) == 4:  # A month's name or a leading year is no one's habit.
        usual = days.get("dmy") or days.get("mdy") or days.get("ymd")
        return dict.fromkeys(DATE_ORDERS, usual) | days if usual else {}
    return days


def _day(parts: dict[str, str]) -> str | None:
    year, month, day = parts["y"], parts["m"], parts["d"]
    if not (year.isdigit() and len(year) in (2, 4) and day.isdigit() and len(day) <= 2):
        return None
    years = int(year) if len(year) == 4 else _LAST_YEAR - (_LAST_YEAR - int(year)) % 100
    months = int(month) if month.isdigit() else _MONTHS.get(month, 0)
    if years and 1 <= months <= 12 and 1 <= int(day) <= calendar.monthrange(years, months)[1]:
        return f"{years:04}-{months:02}-{int(day):02}"
    return None
