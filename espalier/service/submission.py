"""One request's options and table, from its body and its query string."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl

import orjson
from pydantic import TypeAdapter, ValidationError

from espalier.service.examples import EXAMPLES
from espalier.service.options import NAME_PATTERN, Options
from espalier.service.problems import Fault, Problem, did_you_mean, listed, shown
from espalier.service.tables.json_rows import read_rows
from espalier.service.tables.table import Table

Chosen = TypeVar("Chosen", bound=Options)

JSON = "application/json"
FILE_TYPES = ("text/csv", "text/tab-separated-values")
_TABLE_FIELDS: dict[str, TypeAdapter[Any]] = {
    "rows": TypeAdapter(list[Any]),
    "columns": TypeAdapter(list[str]),
    "dataset": TypeAdapter(str),
}


class Submission(NamedTuple):
    body: bytes
    content_type: str
    query: str


# A table, the id of a stored one, or neither.
TableSource = Table | str | None


def parse(submission: Submission, kind: type[Chosen]) -> tuple[Chosen, TableSource]:
    media_type, *parameters = (part.strip() for part in submission.content_type.lower().split(";"))
    is_file = media_type in FILE_TYPES
    if not is_file and media_type != JSON and submission.body:
        raise Problem(
            "unsupported_media_type",
            f"The body's Content-Type is {shown(media_type) if media_type else 'missing'}. Send "
            "'Content-Type: application/json' with JSON, or 'Content-Type: text/csv' with a file.",
        )
    fields = {} if is_file else _read_object(submission.body, kind)
    for name, value in _read_query(submission.query, kind).items():
        if fields.setdefault(name, value) != value:
            raise Problem(
                "conflicting_options",
                f"{name} is {shown(fields[name])} in the body and {shown(value)} in the query "
                "string. Give it once.",
            )
    rows, columns, dataset = (fields.pop(name, None) for name in _TABLE_FIELDS)
    options = _validate(fields, kind)
    if is_file + (rows is not None) + (dataset is not None) > 1:
        raise Problem("conflicting_options", "Give one table: rows, a dataset or a file.")
    if rows is not None:
        return options, read_rows(rows, columns)
    if columns is not None:
        raise Problem("conflicting_options", "columns names the cells of rows that are arrays.")
    if is_file:
        # polars takes a while to import, and a server that is sent only JSON never needs it.
        from espalier.service.tables.delimited import SEPARATORS, read_delimited

        charset = dict(part.partition("=")[::2] for part in parameters).get("charset", "utf-8")
        separators = SEPARATORS if media_type == "text/csv" else "\t"
        return options, read_delimited(submission.body, charset.strip('"'), separators)
    if not isinstance(dataset, str | None):
        raise Problem("invalid_option", f"dataset is {shown(dataset)}. Give a dataset's id.")
    return options, dataset


def example_of(kind: type[Options]) -> str:
    return f"A body that works: {orjson.dumps(EXAMPLES[kind]).decode()}"


def _read_object(body: bytes, kind: type[Options]) -> dict[str, Any]:
    try:
        fields = orjson.loads(body.removeprefix(b"\xef\xbb\xbf") or b"{}")
    except orjson.JSONDecodeError as error:
        raise Problem(
            "invalid_json",
            f"The body is not JSON: {error}. JSON has no NaN or Infinity: send null for a gap.",
        ) from None
    if not isinstance(fields, dict):
        raise Problem("invalid_body", f"The body must be a JSON object. {example_of(kind)}")
    return fields


def _read_query(query: str, kind: type[Options]) -> dict[str, Any]:
    texts: defaultdict[str, list[str]] = defaultdict(list)
    for name, text in parse_qsl(query, keep_blank_values=True):
        texts[name].append(text)
    return {name: _typed(given, _adapters(kind).get(name)) for name, given in texts.items()}


@cache
def _adapters(kind: type[Options]) -> dict[str, TypeAdapter[Any]]:
    return _TABLE_FIELDS | {
        name: TypeAdapter(field.annotation or Any) for name, field in kind.model_fields.items()
    }


def _typed(texts: list[str], adapter: TypeAdapter[Any] | None) -> Any:
    """A query string holds only text, so take the first reading that has the option's type."""
    readings = list(_readings(texts))
    for reading in readings:
        try:
            if adapter is not None:
                adapter.validate_python(reading, strict=True)
        except ValidationError:
            continue
        return reading
    return readings[0]


def _readings(texts: list[str]) -> Iterator[Any]:
    decoded = [_as_json(text) for text in texts]
    if len(set(texts)) == 1:
        yield from (decoded[0], texts[0])
    yield from (texts, decoded)


def _as_json(text: str) -> Any:
    try:
        return orjson.loads(text.lower() if text.lower() in ("true", "false") else text)
    except orjson.JSONDecodeError:
        return text


def _validate(fields: dict[str, Any], kind: type[Chosen]) -> Chosen:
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
