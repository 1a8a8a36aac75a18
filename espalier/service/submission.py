"""One request's options and table, from its body and its query string."""

import re
from collections import defaultdict
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, Generic, NamedTuple, TypeVar, cast
from urllib.parse import parse_qsl, urlencode

import msgspec
import orjson
from pydantic import TypeAdapter, ValidationError

from espalier.service.examples import EXAMPLES
from espalier.service.options import NAME_PATTERN, ImportOptions, Inclusions, Options
from espalier.service.problems import Fault, Problem, did_you_mean, listed, shown
from espalier.service.tables.formats import FILE_TYPES, FileOptions, read_file
from espalier.service.tables.json_rows import UnreadRows, check_columns, invalid_json, read_json
from espalier.service.tables.table import Table

Chosen = TypeVar("Chosen", bound=Options)

JSON = "application/json"

_TABLE_FIELDS: dict[str, TypeAdapter[Any]] = {
    "rows": TypeAdapter(list[Any]),
    "columns": TypeAdapter(list[str]),
    "dataset": TypeAdapter(str),
}
_SHORT = 2000
_ROWS_BEGIN = re.compile(rb'"rows": ?(?=\[)').search
_CHARSET = re.compile(r'; *charset="?([^";]+)', re.I).search
_NULL = msgspec.Raw(b"null")
_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Submission(NamedTuple):
    body: bytes
    content_type: str
    query: str


class _Stated(NamedTuple, Generic[Chosen]):
    options: Chosen
    columns: tuple[str, ...] | None
    dataset: str | None


# A table, the text of one, the id of a stored one, or none.
TableSource = Table | UnreadRows | str | None


@lru_cache(maxsize=64)
def media_type_of(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def require_known_type(content_type: str) -> None:
    if (media_type := media_type_of(content_type)) != JSON and media_type not in FILE_TYPES:
        raise Problem(
            "unsupported_media_type",
            f"The body's Content-Type is {shown(media_type) if media_type else 'missing'}. Send "
            "'Content-Type: application/json' with JSON, or 'Content-Type: text/csv' with a file. "
            f"The other types are {listed(FILE_TYPES[1:], 10)}.",
        )


def parse(submission: Submission, kind: type[Chosen]) -> tuple[Chosen, TableSource]:
    (options, columns, dataset), rows = _read(submission, kind)
    is_file = (media_type := media_type_of(submission.content_type)) in FILE_TYPES
    if is_file + (rows is not None) + (dataset is not None) > 1:
        raise Problem("conflicting_options", "Give one table: rows, a dataset or a file.")
    if not is_file and not options.model_fields_set.isdisjoint(FileOptions._fields):
        file_options(options).require_fit(None)
    if rows is not None:
        return options, UnreadRows(rows, columns)
    if columns is not None:
        raise Problem("conflicting_options", "columns names the cells of rows that are arrays.")
    if not is_file:
        return options, dataset
    how, charset = file_options(options), _CHARSET(submission.content_type)
    if charset and not how.encoding and media_type.startswith("text/"):
        how = how._replace(encoding=charset[1])
    return options, read_file(submission.body, media_type, how)


def file_options(options: Options) -> FileOptions:
    return FileOptions._make(getattr(options, name, None) for name in FileOptions._fields)


def options_of(submission: Submission, kind: type[Chosen]) -> Chosen:
    """For a file this needs no body."""
    return _read(submission, kind)[0].options


def options_alone(submission: Submission, kind: type[Chosen]) -> Chosen:
    options, table = parse(submission, kind)
    if table is not None:
        raise Problem("invalid_body", f"This route takes no table. {example_of(kind)}")
    return options


def example_of(kind: type[Options]) -> str:
    if kind in (ImportOptions, Inclusions):  # Their routes take no JSON.
        return f"A query that works: {urlencode(EXAMPLES[kind], doseq=True)}"
    return f"A body that works: {orjson.dumps(EXAMPLES[kind]).decode()}"


def _read(submission: Submission, kind: type[Chosen]) -> tuple[_Stated[Chosen], msgspec.Raw | None]:
    body, content_type, query = submission
    text, rows = b"{}", _NULL
    if body and media_type_of(content_type) == JSON:
        fields = _split_object(body.removeprefix(b"\xef\xbb\xbf"), kind)
        rows = fields.pop("rows", _NULL)
        text = msgspec.json.encode(fields)
    elif body:
        require_known_type(content_type)
    # A caller sends the same options again and again, and only the rows change.
    read = _remembered if len(text) + len(query) < _SHORT else _read_options
    return cast("_Stated[Chosen]", read(text, query, kind)), None if rows == _NULL else rows


def _split_object(body: bytes, kind: type[Options]) -> dict[str, msgspec.Raw]:
    try:
        if len(body) > _SHORT and body.endswith((b"}]}", b"]]}")) and (fields := _rows_last(body)):
            return fields
        return _split(body)
    except msgspec.ValidationError:
        detail = f"The body must be a JSON object. {example_of(kind)}"
        raise Problem("invalid_body", detail) from None
    except (ValueError, RecursionError) as error:
        raise invalid_json(error) from None


def _rows_last(body: bytes) -> dict[str, msgspec.Raw] | None:
    """No option ends as rows do, so their end needs no search. Reading them checks them."""
    if match := _ROWS_BEGIN(body, 0, _SHORT):
        with suppress(ValueError, RecursionError):
            fields = _split(body[: match.end()] + b"0}")
            if fields.get("rows") == msgspec.Raw(b"0"):
                return fields | {"rows": msgspec.Raw(memoryview(body)[match.end() : -1])}
    return None


def _read_options(text: bytes, query: str, kind: type[Options]) -> _Stated[Options]:
    fields = read_json(text)
    for name, value in _read_query(query, kind).items():
        if name == "rows":
            raise Problem("invalid_option", "rows belong in the body, since gateways log URLs.")
        if fields.setdefault(name, value) != value:
            raise Problem(
                "conflicting_options",
                f"{name} is {shown(fields[name])} in the body and {shown(value)} in the query "
                "string. Give it once.",
            )
    columns, dataset = fields.pop("columns", None), fields.pop("dataset", None)
    options = validate(fields, kind)
    if not isinstance(dataset, str | None):
        raise Problem("invalid_option", f"dataset is {shown(dataset)}. Give a dataset's id.")
    return _Stated(options, check_columns(columns), dataset)


_remembered = lru_cache(maxsize=256)(_read_options)


def _read_query(query: str, kind: type[Options]) -> dict[str, Any]:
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
    """A query string holds only text, so take the first reading that has the option's type."""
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
