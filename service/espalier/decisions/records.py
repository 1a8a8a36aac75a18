"""A decision's record: made from a scored row, shown to callers, and replayed."""

import random
import time
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import msgspec
import orjson

from espalier.contract.options import ONLY_WITH, ExplainOptions, OfFile, ScoreOptions
from espalier.contract.parsing import validate
from espalier.contract.problems import Fault, Notice, Problem, did_you_mean, shown
from espalier.contract.text import forecast_in
from espalier.database.ids import id_at, time_text
from espalier.database.schema import subject_key
from espalier.decisions.log import Record
from espalier.operations.scoring.explain import explanations
from espalier.operations.scoring.outputs import written
from espalier.operations.scoring.policy import strict_codes
from espalier.operations.scoring.score import Routed, route, row_answers, with_forecasts
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier.tables.cells.cells import cell_text, is_rounded_integer
from espalier.tables.cells.table import Names
from espalier.tables.formats.json_rows import ObjectRows, read_json
from espalier.tables.submission import with_spelling

_HEADING = ("caller", "request_id", "model", "version", "alias", "digest")
_NOT_OPTIONS = {"model", "version", "record", "numbered", "only", "times", *OfFile.model_fields}
_CONTENT = ("subject", "options", "row", "answer")
_READING = ("absent", "decimal", "date_order", "last_year", "times")
_COMPARED = ("prediction", "probabilities", "leaf", "score")


class Origin(NamedTuple):
    caller: str | None
    request_id: str
    alias: str | None


def new_batch() -> str:
    """Return a new prefix for one request's decision ids, each of which ends in its row."""
    return id_at(time.time_ns()) + f"{random.getrandbits(32):08x}"


def decision_ids(batch: str, numbers: list[int]) -> list[str]:
    return [f"{batch}{number:08x}" for number in numbers]


class Recorder:
    """Makes the records of a version's answers under one set of options."""

    def __init__(self, version: LoadedVersion, options: ScoreOptions, **reading: Any) -> None:
        """Note the options, and in `reading` what a replay needs that only the table showed."""
        effective = {name: each for name, each in vars(options).items() if name not in _NOT_OPTIONS}
        effective["strict"] = sorted(strict_codes(options.strict, version.options.strict))
        reading["times"] = options.times
        self._stated = written(effective | {name: each for name, each in reading.items() if each})
        self._version = version.name, version.number
        self._digest, self._subject = version.facts.digest, options.subject

    def record(self, origin: Origin, id_: str, number: int, row: bytes, answer: Any) -> Record:
        """Make the record of one row, whose `number` is for any error to name."""
        subject = None if self._subject is None else _subject(read_json(row), self._subject, number)
        content = orjson.dumps((subject, self._stated, orjson.Fragment(row), answer))
        content = bytes(memoryview(content))  # orjson's own hold far more room than they fill.
        (caller, request_id, alias), key = origin, subject and subject_key(subject)
        return id_, caller, request_id, *self._version, alias, self._digest, key, content


def records_of(routed: Routed, options: ScoreOptions, origin: Origin) -> Iterator[Record]:
    version, table, encoded = routed.version, routed.table, routed.encoded
    emptied = [each.name for each in encoded.emptied if each.is_complete]
    recorder = Recorder(version, options, emptied=emptied, spellings=encoded.spellings)
    answers = routed.additions.get("explanations") or with_forecasts(
        row_answers(version, routed.answers, routed.leaves, routed.values), routed
    )
    ids, numbers = routed.additions["decisions"], table.numbers.tolist()
    return map(partial(recorder.record, origin), ids, numbers, table.records(), answers)


def described(record: dict[str, Any]) -> dict[str, Any]:
    """Return a record as callers see it."""
    entry = {"id": record["id"], "time": time_text(record["id"])}
    entry |= {name: record[name] for name in (*_HEADING, "erased", "erased_by")}
    entry["outcomes"] = [
        {"time": time_text(each.id), "caller": each.caller, "outcome": orjson.loads(each.outcome)}
        for each in record["outcomes"]
    ]
    if record["erased"]:
        return entry | dict.fromkeys(_CONTENT)
    subject, options, row, answer = _split_content(record["content"])
    entry |= {"subject": orjson.loads(subject), "options": orjson.loads(options)}
    return entry | {"row": orjson.Fragment(row), "answer": orjson.loads(answer)}


def _split_content(content: bytes) -> list[bytes]:
    """Split a record's content into JSON texts, so that the row keeps its digits and spelling."""
    return list(map(bytes, msgspec.json.decode(content, type=list[msgspec.Raw])))


def _subject(row: dict[str, Any], column: str, place: int) -> str:
    if (key := column if column in row else Names(row).match(column)) is None:
        detail = f"subject: row {place} has no {shown(column)}.{did_you_mean(column, row)}"
        raise Problem("unknown_column", detail, [Fault(row=place, column=column, message=detail)])
    text = "" if isinstance(cell := row[key], (list, dict)) else cell_text(cell)
    if not text or is_rounded_integer(cell):
        detail = f"In {shown(key)}, row {place}: {shown(cell)} names no subject. Send it as text."
        raise Problem("invalid_cell", detail, [Fault(row=place, column=key, message=detail)])
    return text


def replay(
    store: Store, record: dict[str, Any], asked: dict[str, Any]
) -> tuple[dict[str, Any], LoadedVersion | None]:
    """Explain a decision again, with `asked` added to its options. Also return the version used."""
    entry = described(record)
    entry |= {"explanation": None, "matches": None, "warnings": []}
    if record["erased"]:
        return entry, None
    was, model = entry["options"], record["model"]
    include = asked.get("include", was.get("include", []))
    given = {n: was[n] for n, uses in ONLY_WITH.items() if n in was and uses.intersection(include)}
    given |= {"include": include, **asked, "model": model}
    options = validate(given | {name: was.get(name) for name in _READING}, ExplainOptions)
    try:
        version = store.deciding_version(model, record["version"])
        row, emptied = (
            read_json(_split_content(record["content"])[2]),
            Names(was.get("emptied", ())),
        )
        table = ObjectRows([{name: cell for name, cell in row.items() if not emptied.match(name)}])
        table.settled = was.get("spellings", {})
        routed = route(version, with_spelling(table, options), options)
    except Problem as problem:
        message = f"The decision cannot be replayed. {problem.detail}"
        notice = Notice(code="replay_failed", message=message)
        return entry | {"matches": False, "warnings": [notice]}, None
    (explanation,) = explanations(routed, options)["explanations"]
    compared = (*_COMPARED, *forecast_in(entry["answer"]))
    differing = [name for name in compared if explanation.get(name) != entry["answer"].get(name)]
    differing += ["digest"] * (version.model.digest() != record["digest"])
    if differing:
        message = (
            f"The replay differs from what was answered, in {' and '.join(differing)}. The answer "
            "is what the caller got. Check that this store and this database belong together."
        )
        routed.notices.append(Notice(code="replay_differs", message=message))
    entry |= {"explanation": explanation, "matches": not differing, "warnings": routed.notices}
    return entry, version
