"""The quick path, for a request of one JSON row.

A caller sends the same text around a new row each time, so that text is read only once.
"""

import re
import secrets
from functools import lru_cache
from typing import cast

from espalier.api.call import Call
from espalier.api.recording import Recording, settle_recording
from espalier.contract.options import ScoreOptions
from espalier.contract.problems import Problem
from espalier.decisions.records import Decided, decision_ids
from espalier.operations.scoring.one_row import QUICK_OPTIONS, Question
from espalier.tables.formats.json_rows import JsonRows
from espalier.tables.submission import Submission, parse
from espalier.telemetry.metrics import count_scored

_LONGEST_BODY, _LONGEST_QUESTION = 1 << 15, 1 << 13
_ONLY_ROW = re.compile(rb'"rows": ?(\[(?:\{[^}]*+\}|\[[^\]]*+\])\])').match
_STAND_IN = b'["%b"]' % secrets.token_hex(16).encode()


class _NotQuickError(Exception):
    """Raised and not returned, since after a wrong guess a cache would keep part of a row."""


async def answer_quickly(call: Call, body: bytes, kind: type[ScoreOptions]) -> bytes | None:
    """Answer in JSON, or return None with nothing stored, for the general path to answer."""
    # A guess, which holds if the text around it reads as a question and that in it as a row.
    found = len(body) <= _LONGEST_BODY and _ONLY_ROW(body, body.find(b'"rows"'))
    if not found or len(call.query) + len(body) - len(rows := found[1]) > _LONGEST_QUESTION:
        return None
    services, around = call.services, (body[: found.start(1)], body[found.end() :])
    try:
        question = _question(kind, around, call.content_type, call.query, services.records_all)
        options = question.options
        recording = await Recording(call, options).start(body) if options.record else None
        reference = recording.reference if recording else options.version
        version, notices = await services.serving.find(options.model, reference)
    except (Problem, _NotQuickError):  # The row is still unread, and a fault in it comes first.
        return None
    scorer, decision = question.scorer(version), None
    if recording:
        (decision,) = decision_ids(recording.batch, [0])
    if not (scorer.can_answer and (scored := scorer.answer(version, rows, notices, decision))):
        return None
    answer, entry = scored
    if recording and decision:
        recording.add(Decided(version, [decision], [0], [scorer.as_object(rows)], [entry], {}))
    count_scored(version.name, version.number, 1, notices)
    return answer if recording is None or await recording.commit(version) else None


@lru_cache(maxsize=256)
def _question(
    kind: type[ScoreOptions],
    around: tuple[bytes, bytes],
    content_type: str,
    query: str,
    records_all: bool,
) -> Question:
    """Read the text around a guess at the rows."""
    options, rows = parse(Submission(_STAND_IN.join(around), content_type, query), kind)
    is_right = isinstance(rows, JsonRows) and bytes(rows.text) == _STAND_IN
    if not (is_right and options.model_fields_set <= QUICK_OPTIONS):
        raise _NotQuickError
    return Question(settle_recording(options, records_all), cast(JsonRows, rows).columns)
