"""Options from a query string or from JSON, with errors that name the option and the remedy."""

from collections import defaultdict
from functools import cache
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import orjson
from pydantic import TypeAdapter, ValidationError

from espalier.contract.examples import example_of
from espalier.contract.options import NAME_PATTERN, Options
from espalier.contract.problems import Fault, Problem, did_you_mean, listed, shown

Chosen = TypeVar("Chosen", bound=Options)

_TABLE_FIELDS: dict[str, TypeAdapter[Any]] = {
    "rows": TypeAdapter(list[Any]),
    "columns": TypeAdapter(list[str]),
    "dataset": TypeAdapter(str),
}


def read_query(query: str, kind: type[Options]) -> dict[str, Any]:
    texts: defaultdict[str, list[str]] = defaultdict(list)
    for name, text in parse_qsl(query, keep_blank_values=True):
        texts[name].append(text)
    return {
        name: _typed(_readings(name, given), _adapters(kind).get(name))
        for name, given in texts.items()
    }


@cache
def _adapters(kind: type[Options]) -> dict[str, TypeAdapter[Any]]:
    return _TABLE_FIELDS | {
        name: TypeAdapter(field.annotation or Any) for name, field in kind.model_fields.items()
    }


def _typed(readings: list[Any], adapter: TypeAdapter[Any] | None) -> Any:
    """Return the first reading of a query parameter's text that has the option's type."""
    for reading in readings:
        try:
            if adapter is not None:
                adapter.validate_python(reading, strict=True)
        except ValidationError:
            continue
        return reading
    return readings[0]


def _readings(name: str, texts: list[str]) -> list[Any]:
    decoded = [_as_json(text) for text in texts]
    alone = [decoded[0], texts[0]] if len(set(texts)) == 1 else []
    # In a list, -1 is still a position and 0 a class, but elsewhere 1.50 keeps its spelling.
    return [*alone, decoded, texts] if name in ("target", "classes") else [*alone, texts, decoded]


def _as_json(text: str) -> Any:
    try:
        return orjson.loads(text.lower() if text.lower() in ("true", "false") else text)
    except orjson.JSONDecodeError:
        return text


def validate(fields: dict[str, Any], kind: type[Chosen]) -> Chosen:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        complaints: defaultdict[str, list[str]] = defaultdict(list)
        for detail in error.errors(include_url=False, include_input=False):
            complaints[str(detail["loc"][0])].append(detail["msg"])
    if unknown := [name for name in fields if name not in kind.model_fields]:
        hint = did_you_mean(unknown[0], _adapters(kind))
        raise Problem(
            "unknown_option",
            f"There is no option {listed(unknown)}.{hint or ' ' + example_of(kind)}",
            [Fault(option=name, message="No such option.") for name in unknown],
        )
    faults = [
        Fault(option=name, message=_complaint(name, fields, messages, kind))
        for name, messages in complaints.items()
    ]
    raise Problem("invalid_option", faults[0]["message"], faults)


def _complaint(name: str, fields: dict[str, Any], messages: list[str], kind: type[Options]) -> str:
    if name not in fields:
        return f"{name} is required, in the JSON body or in the query string. {example_of(kind)}"
    wanted = " or ".join(dict.fromkeys(text.removeprefix("Input should be ") for text in messages))
    if NAME_PATTERN in wanted:
        wanted = "1 to 64 letters, digits, '-', '_' or '.', starting with a letter or digit"
    if messages[0].startswith("Input should be ") or name == "model":
        wanted = f"It should be {wanted}"
    meaning = kind.model_fields[name].description or ""
    return f"{name} is {shown(fields[name])}. {wanted}. {meaning}".strip()
