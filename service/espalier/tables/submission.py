"""One request's options and table, from its body and its query string."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Generic, NamedTuple, cast

import msgspec

from espalier.contract.examples import example_of
from espalier.contract.options import OfTable, Options
from espalier.contract.parsing import Chosen, read_query, validate
from espalier.contract.problems import Problem, shown
from espalier.tables.cells.spellings import Told
from espalier.tables.cells.table import Table
from espalier.tables.formats.files import ARROW_TYPES, FILE_TYPES, FORMATS, File, require_fit
from espalier.tables.formats.json_rows import (
    JsonRows,
    check_columns,
    invalid_json,
    read_json,
)
from espalier.tables.formats.source import ROW_BYTES, Body, FileOptions, Source, too_long

JSON = "application/json"

_SHORT = 2000
_ROWS_BEGIN = re.compile(rb'"rows": ?(?=\[)').search
_CHARSET = re.compile(r'; *charset="?([^";]+)', re.I).search
_COMPRESSED = b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18"  # How a frame of Zstandard or LZ4 begins.
_NULL = msgspec.Raw(b"null")
_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class _WithRows(msgspec.Struct):
    rows: msgspec.Raw = _NULL


_find_rows = msgspec.json.Decoder(_WithRows).decode


class Submission(NamedTuple):
    body: Body  # JSON is always in memory.
    content_type: str
    query: str


class _Stated(NamedTuple, Generic[Chosen]):
    options: Chosen
    columns: tuple[str, ...] | None
    dataset: str | None


TableSource = Source | str | None  # A table, the id of a stored one, or none.


@lru_cache(maxsize=64)
def media_type_of(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def require_known_type(content_type: str) -> None:
    if (media_type := media_type_of(content_type)) != JSON and media_type not in FILE_TYPES:
        raise Problem(
            "unsupported_media_type",
            f"The body's Content-Type is {shown(media_type) if media_type else 'missing'}. Send "
            "'Content-Type: application/json' with JSON, or 'Content-Type: text/csv' with a file. "
            + (
                "ARFF is not read: save it as CSV."
                if "arff" in media_type
                else f"The other types are {', '.join(FILE_TYPES[1:])}."
            ),
        )


def is_quick_to_read(submission: Submission, most: int) -> bool:
    """Whether a body is JSON or Arrow of at most so many bytes, even once it is unpacked."""
    body, media_type = submission.body, media_type_of(submission.content_type)
    if not isinstance(body, bytes) or len(body) > most:
        return False
    if media_type in ARROW_TYPES:
        return len(body) <= most // 4 and not any(start in body for start in _COMPRESSED)
    return media_type == JSON


def parse(submission: Submission, kind: type[Chosen]) -> tuple[Chosen, TableSource]:
    """Return a request's options, and its table or where to find it."""
    (options, columns, dataset), rows = _read(submission, kind)
    is_file = (media_type := media_type_of(submission.content_type)) in FILE_TYPES
    if is_file + (rows is not None) + (dataset is not None) > 1:
        raise Problem("conflicting_options", "Give one table: rows, a dataset or a file.")
    if not is_file and not options.model_fields_set.isdisjoint(FileOptions._fields):
        require_fit(_file_options(options), None)
    if rows is not None:
        return options, JsonRows(rows, columns)
    if columns is not None:
        raise Problem("conflicting_options", "columns names the cells of rows that are arrays.")
    if not is_file:
        return options, dataset
    how, charset = _file_options(options), _CHARSET(submission.content_type)
    require_fit(how, FORMATS[media_type])
    if charset and not how.encoding and media_type.startswith("text/"):
        how = how._replace(encoding=charset[1])
    return options, File(submission.body, FORMATS[media_type], how)


def _file_options(options: Options) -> FileOptions:
    return FileOptions._make(getattr(options, name, None) for name in FileOptions._fields)


def options_of(submission: Submission, kind: type[Chosen]) -> Chosen:
    """Return a request's options, without reading its table. For a file this needs no body."""
    return _read(submission, kind)[0].options


def options_alone(submission: Submission, kind: type[Chosen]) -> Chosen:
    """Return a request's options, and refuse any table."""
    options, table = parse(submission, kind)
    if table is not None:
        raise Problem("invalid_body", f"This route takes no table. {example_of(kind)}")
    return options


def _read(submission: Submission, kind: type[Chosen]) -> tuple[_Stated[Chosen], msgspec.Raw | None]:
    body, content_type, query = submission
    text, rows = b"{}", _NULL
    if body and isinstance(body, bytes) and media_type_of(content_type) == JSON:
        fields = _split_object(body.removeprefix(b"\xef\xbb\xbf"), kind)
        rows = fields.pop("rows", _NULL)
        text = msgspec.json.encode(fields)
    elif body:
        require_known_type(content_type)
    # A caller sends the same options again and again, and only the rows change.
    read = _read_options_cached if len(text) + len(query) < _SHORT else _read_options
    return cast("_Stated[Chosen]", read(text, query, kind)), None if rows == _NULL else rows


def _split_object(body: bytes, kind: type[Options]) -> dict[str, msgspec.Raw]:
    try:
        if len(body) > _SHORT and body.endswith((b"}]}", b"]]}")) and (fields := _rows_last(body)):
            return fields
        if len(body) > ROW_BYTES and len(body) - len(_find_rows(body).rows) > ROW_BYTES:
            raise too_long("Apart from its rows, the body")
        return _split(body)
    except msgspec.ValidationError:
        detail = f"The body must be a JSON object. {example_of(kind)}"
        raise Problem("invalid_body", detail) from None
    except (ValueError, RecursionError) as error:
        raise invalid_json(error) from None


def _rows_last(body: bytes) -> dict[str, msgspec.Raw] | None:
    """Split a body that ends in its rows, without scanning them, or return None."""
    # No option ends as rows do, and reading the rows later checks them.
    if match := _ROWS_BEGIN(body, 0, _SHORT):
        with suppress(ValueError, RecursionError):
            fields = _split(body[: match.end()] + b"0}")
            if fields.get("rows") == msgspec.Raw(b"0"):
                return fields | {"rows": msgspec.Raw(memoryview(body)[match.end() : -1])}
    return None


def _read_options(text: bytes, query: str, kind: type[Options]) -> _Stated[Options]:
    fields = read_json(text)
    for name, value in read_query(query, kind).items():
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


_read_options_cached = lru_cache(maxsize=256)(_read_options)


def with_spelling(table: Table, options: OfTable) -> Table:
    """Tell the table the spelling that the options state."""
    if options.decimal or options.date_order or options.last_year:
        table.told = Told(options.decimal, options.date_order, options.last_year)
    return table
