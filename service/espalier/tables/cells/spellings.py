"""Numbers, dates and clocks as people write them, and what each convention makes of such a cell."""

import calendar
import re
import unicodedata
from typing import NamedTuple

from espalier.contract.options import DateOrder, Mark

MARKS, DATE_ORDERS = frozenset(".,"), frozenset(["dmy", "mdy", "ymd"])
LAST_YEAR = 2029  # As spreadsheets read two digits.

_LONGEST = 60
_OTHER_WIDTHS = re.compile("[\u2000-\u200a\u202f\u3000\uff01-\uff5e]")
_FORMATTED = re.compile(
    r"(?P<sign>[-−+(]?)[$€£¥]?\s?(?P<inner>-?)(?P<digits>[0-9., '\u2019]*[0-9])"
    r"(?P<exponent>[eE][-+]?[0-9]{1,3})?\s?(?P<unit>[%$€£¥]?)(?P<close>\)?)"
)
_DIGITS = {
    mark: re.compile(
        rf"(?P<whole>0?|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?P<gap>[{other} '\u2019])"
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
# Hours from UTC. CST is North America's, as in e-mail.
_ZONES = {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONES |= {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2}
_ZONES |= {"eest": 3, "msk": 3, "sgt": 8, "hkt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"([0-9]{1,4}(?![0-9])|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/年]|\.? ?)"
    r"([0-9]{1,2}(?![0-9])|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:[-/月]|[.,]? ?)([0-9]{1,4})日?"
    r"(?:(?:[t:]|,? +)([0-9]{1,2})(:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?) ?([ap]m)?"
    r" ?(?:(?:utc|gmt)?([-+][0-9]{2}(?::?[0-9]{2})?)|([a-z]{1,5}))?)?"
)
_YEAR, _PART = r"(?P<y>(?:1[89]|2[01])[0-9]{2})", r"(?P<m>[0-9]{2}|[a-z]{3,9}|q[1-4])"
_PERIODS = [
    re.compile(each).fullmatch
    for each in (
        rf"{_YEAR}(?:[-/ m]|(?=q)){_PART}",
        rf"{_PART}[-/ ]{_YEAR}",
        r"(?P<m>[a-z]{3})-(?P<y>[0-9]{2})",
    )
]
_SECONDS = r"[0-9]{1,12}(?:\.[0-9]+)?"
_CLOCK = re.compile(
    r"(?:(?P<days>-?[0-9]{1,6}) days?(?:,? \+?|$))?"
    r"(?:(?P<minus>-)?(?P<hours>[0-9]{1,6}):(?P<minutes>[0-5][0-9])"
    r"(?::(?P<seconds>[0-5][0-9](?:\.[0-9]+)?))?\s?(?P<half>[ap]m)?)?",
    re.I,
)
_ISO_DURATION = re.compile(
    r"(?P<minus>-)?P(?:(?P<days>[0-9]{1,6})D)?T(?=.)(?:(?P<hours>[0-9]{1,6})H)?"
    rf"(?:(?P<minutes>[0-9]{{1,6}})M)?(?:(?P<seconds>{_SECONDS})S)?(?P<half>)"
)


class Told(NamedTuple):
    """What a request states of its table's spelling."""

    decimal: Mark | None = None
    date_order: DateOrder | None = None
    last_year: int | None = None


def readings(text: str, last_year: int | None = None) -> dict[str, str]:
    """The plain spelling that each convention gives the text, if it can read it at all."""
    if len(text) > _LONGEST:
        return {}
    if not text.isascii():
        text = _OTHER_WIDTHS.sub(lambda each: unicodedata.normalize("NFKC", each[0]), text)
    return _as_number(text) or _as_date(text.lower(), last_year or LAST_YEAR)


def is_date_reading(plain: str) -> bool:
    """Whether one of `readings` is a date, and not a number."""
    return plain[4:5] == plain[7:8] == "-"


def seconds_in(text: str) -> float | None:
    """The seconds of a duration, or of a time of day since midnight."""
    if not (parts := _CLOCK.fullmatch(text) or _ISO_DURATION.fullmatch(text)):
        return None
    days, minutes, seconds = (float(parts[each] or 0) for each in ("days", "minutes", "seconds"))
    clock = 3600 * _hours(parts["hours"] or "0", parts["half"]) + 60 * minutes + seconds
    return (86_400 * days + clock) * (-1 if parts["minus"] else 1)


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


def _as_date(text: str, last_year: int) -> dict[str, str]:
    if period := next(filter(None, (match(text) for match in _PERIODS)), None):
        month = str(3 * int(period["m"][1]) - 2) if re.match(r"q\d", period["m"]) else period["m"]
        first = _day({"y": period["y"], "m": month, "d": "1"}, last_year)
        return dict.fromkeys(DATE_ORDERS, first) if first else {}
    if not (match := _DATE.fullmatch(text)):
        return {}
    *parts, hour, rest, half, offset, zone = match.groups()
    is_numeric = all(part.isdigit() for part in parts)
    if is_numeric and not re.match(r"[^0-9]*[0-9]+(([-/.]) ?[0-9]+\2 ?[0-9]|年)", text):
        return {}
    if zone:  # An unknown one stays, and so makes the cell no date.
        offset = f"{_ZONES[zone]:+03}:00" if zone in _ZONES else f" {zone}"
    time = f"T{_hours(hour, half):02}{rest}{offset or ''}" if hour else ""
    found = {order: _day(dict(zip(order, parts, strict=True)), last_year) for order in DATE_ORDERS}
    days = {order: day + time for order, day in found.items() if day}
    if not is_numeric or len(parts[0]) == 4:  # A month's name or a leading year is no one's habit.
        usual = days.get("dmy") or days.get("mdy") or days.get("ymd")
        return dict.fromkeys(DATE_ORDERS, usual) | days if usual else {}
    return days


def _hours(hour: str, half: str | None) -> int:
    return int(hour) % 12 + 12 * (half.lower() == "pm") if half and int(hour) <= 12 else int(hour)


def _day(parts: dict[str, str], last_year: int) -> str | None:
    year, month, day = parts["y"], parts["m"], parts["d"]
    if not (year.isdigit() and len(year) in (2, 4) and day.isdigit() and len(day) <= 2):
        return None
    years = int(year) if len(year) == 4 else last_year - (last_year - int(year)) % 100
    months = int(month) if month.isdigit() else _MONTHS.get(month, 0)
    if years and 1 <= months <= 12 and 1 <= int(day) <= calendar.monthrange(years, months)[1]:
        return f"{years:04}-{months:02}-{int(day):02}"
    return None
