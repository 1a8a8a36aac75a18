"""The quick path, for a request of one JSON row.

A caller sends the same text around a new row each time, so that text is read only once.
"""

import re
import secrets
from functools import lru_cache

from espalier.api.call import Call
from espalier.api.recording import Recording, settle_recording
from espalier.contract.options import ScoreOptions
from espalier.contract.problems import Problem
from espalier.decisions.records import Decided, decision_ids
from espalier.operations.scoring.one_row import OPTIONS, Question
from espalier.tables.formats.json_rows import JsonRows
from espalier.tables.submission import Submission, parse
from espalier.telemetry.metrics import count_scored

_LONGEST_BODY, _LONGEST_QUESTION = 1 << 15, 1 << 13
_ONLY_ROW = re.compile(rb'"rows": ?(\[(?:\{[^}]*+\}|\[[^\]]*+\])\])').search
_STAND_IN = b'["%b"]' % secrets.token_hex(16).encode()


async def answer_quickly(call: Call, body: bytes, kind: type[ScoreOptions]) -> bytes | None:
    """Answer in JSON, or return None with nothing stored, for the general path to answer."""
    # A guess, which holds if the text around it reads as a question and that in it as a row.
    found = _ONLY_ROW(body, 0, _LONGEST_BODY)
    services, (start, end) = call.services, found.span(1) if found else (0, 0)
    if not end or len(call.query) + len(body) - (end - start) > _LONGEST_QUESTION:
        return None
    around = body[:start], body[end:]
    question = _question(kind, around, call.content_type, call.query, services.records_all)
    if question is None:
        return None
    options, recording, decision = question.options, None, None
    if options.record:
        recording = await Recording(call, options).start(body)
        (decision,) = decision_ids(recording.batch, [0])
    try:
        reference = recording.reference if recording else options.version
        version, notices = await services.serving.find(options.model, reference)
    except Problem:  # The row is still unread, and a fault in it comes first.
        return None
    scored = question.scorer(version).answer(version, body[start:end], notices, decision)
    if scored is None:
        return None
    answer, row, entry = scored
    if recording and decision:
        recording.add(Decided(version, [decision], [0], [row], [entry], {}))
    count_scored(version.name, version.number, 1, notices)
    return answer if recording is None or await recording.commit(version) else None


@lru_cache(maxsize=256)
def _question(
    kind: type[ScoreOptions],
    around: tuple[bytes, bytes],
    content_type: str,
    query: str,
    records_all: bool,
) -> Question | None:
    """Read the text around a guess at the rows, if it holds them and nothing unusual."""
    try:
        options, rows = parse(Submission(_STAND_IN.join(around), content_type, query), kind)
        options = settle_recording(options, records_all)
    except Problem:
        return None
    if isinstance(rows, JsonRows) and bytes(rows.text) == _STAND_IN:
        return Question(options, rows.columns) if options.model_fields_set <= OPTIONS else None
    return None
