"""The quick path, for a request of one JSON row.

A caller sends the same text around a new row each time, so that text is read only once.
"""

import re
import secrets
from functools import lru_cache
from typing import cast
from weakref import WeakKeyDictionary

from espalier.api.call import Call
from espalier.api.recording import Recording, settle_recording
from espalier.contract.options import ScoreOptions
from espalier.contract.problems import Problem
from espalier.decisions.records import Recorder, decision_ids
from espalier.operations.scoring.one_row import QUICK_OPTIONS, Scorer
from espalier.store.serving import Found
from espalier.store.version import LoadedVersion
from espalier.tables.formats.json_rows import JsonRows
from espalier.tables.formats.required_features import Columns
from espalier.tables.submission import Submission, parse
from espalier.telemetry.metrics import count_scored

_LONGEST_BODY, _LONGEST_QUESTION = 1 << 15, 1 << 13
_ONLY_ROW = re.compile(rb'"rows": ?(\[(?:\{[^}]*+\}|\[[^\]]*+\])\])').match
_STAND_IN = b'["%b"]' % secrets.token_hex(16).encode()


class _NotQuickError(Exception):
    """Raised and not returned, since after a wrong guess a cache would keep part of a row."""


class _Question:
    """All that a request says apart from its row."""

    def __init__(self, options: ScoreOptions, columns: Columns) -> None:
        self.options, self._columns = options, columns
        self._ready = WeakKeyDictionary[LoadedVersion, tuple[Scorer, Recorder]]()

    def answer(self, rows: bytes, found: Found, recording: Recording | None = None) -> bytes | None:
        (version, notices), decision = found, None
        scorer, recorder = self._ready.get(version) or self._make_ready(version)
        if recording:
            (decision,) = decision_ids(recording.batch, [0])
        if not (scorer.can_answer and (scored := scorer.answer(version, rows, notices, decision))):
            return None
        answer, entry = scored
        if recording and decision:
            row = scorer.as_object(rows)
            recording.add([recorder.record(recording.origin(), decision, 0, row, entry)])
        count_scored(version.name, version.number, 1, notices)
        return answer

    def _make_ready(self, version: LoadedVersion) -> tuple[Scorer, Recorder]:
        ready = Scorer(version, self.options, self._columns), Recorder(version, self.options)
        return self._ready.setdefault(version, ready)


async def answer_quickly(call: Call, body: bytes, kind: type[ScoreOptions]) -> bytes | None:
    """Answer in JSON, or return None with nothing stored, for the general path to answer."""
    try:
        question, rows = _split(call, body, kind)
        options = question.options
        recording = await Recording(call, options).start(body) if options.record else None
        reference = recording.reference if recording else options.version
        found = await call.services.serving.find(options.model, reference)
    except (Problem, _NotQuickError):  # The row is still unread, and a fault in it comes first.
        return None
    answer = question.answer(rows, found, recording)
    return None if answer and recording and not await recording.commit(found[0]) else answer


def answer_without_waiting(call: Call, body: bytes, kind: type[ScoreOptions]) -> bytes | None:
    """Likewise, unless there is a record to write or a version to look for."""
    try:
        question, rows = _split(call, body, kind)
    except (Problem, _NotQuickError):
        return None
    if (options := question.options).record:
        return None
    found = call.services.serving.at_hand(options.model, options.version)
    return question.answer(rows, found) if found else None


def _split(call: Call, body: bytes, kind: type[ScoreOptions]) -> tuple[_Question, bytes]:
    """Guess where the rows are. That holds if the rest reads as a question, and they as one row."""
    found = len(body) <= _LONGEST_BODY and _ONLY_ROW(body, body.find(b'"rows"'))
    if not found or len(call.query) + len(body) - len(rows := found[1]) > _LONGEST_QUESTION:
        raise _NotQuickError
    around = body[: found.start(1)], body[found.end() :]
    return _question(kind, around, call.content_type, call.query, call.services.records_all), rows


@lru_cache(maxsize=256)
def _question(
    kind: type[ScoreOptions],
    around: tuple[bytes, bytes],
    content_type: str,
    query: str,
    records_all: bool,
) -> _Question:
    """Read the text around a guess at the rows."""
    options, rows = parse(Submission(_STAND_IN.join(around), content_type, query), kind)
    is_right = isinstance(rows, JsonRows) and bytes(rows.text) == _STAND_IN
    if not (is_right and options.model_fields_set <= QUICK_OPTIONS):
        raise _NotQuickError
    return _Question(settle_recording(options, records_all), cast(JsonRows, rows).columns)
