"""One request's options and table, from its body and its query string."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Generic, NamedTuple, cast

import msgspec

from espalier.contract.examples import example_of
from espalier.contract.options import OfTable, Options
from espalier.contract.parsing import Chosen, read_query, validate
from espalier.contract.problems import Problem, listed, shown
from espalier.tables.cells.spellings import Told
from espalier.tables.cells.table import Table
from espalier.tables.formats.files import FILE_TYPES, FileOptions, read_file
from espalier.tables.formats.json_rows import UnreadRows, check_columns, invalid_json, read_json

JSON = "application/json"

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
    """Return a request's options, and its table or where to find it."""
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
    if body and media_type_of(content_type) == JSON:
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
    """Tell the table the decimal mark and the date order that the options state."""
    if options.decimal or options.date_order:
        table.told = Told(options.decimal, options.date_order)
    return table
