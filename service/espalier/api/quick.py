"""The quick path, for a request of one JSON row.

A caller sends the same text around a new row each time, so that text is read only once.
"""

import secrets
from functools import lru_cache

import msgspec
import orjson

from espalier.api.call import Call
from espalier.api.recording import Recording, settle_recording
from espalier.api.replies import Reply
from espalier.contract.options import ScoreOptions
from espalier.contract.problems import Problem
from espalier.decisions.records import Decided, decision_ids
from espalier.operations.scoring.one_row import OPTIONS, Question, answer_one
from espalier.tables.formats.json_rows import JsonRows
from espalier.tables.submission import JSON, Submission, parse
from espalier.telemetry.metrics import count_scored

_LONGEST_BODY, _LONGEST_QUESTION = 1 << 16, 1 << 13
_STAND_IN = b'["%b"]' % secrets.token_hex(16).encode()


async def answer_quickly(
    call: Call, submission: Submission, kind: type[ScoreOptions]
) -> Reply | None:
    """Answer in JSON, or return None with nothing done, for the general path to answer."""
    body, content_type, query = submission
    if not isinstance(body, bytes) or len(body) > _LONGEST_BODY:
        return None
    start, end = _only_row(body)
    if not end or len(query) + len(body) - (end - start) > _LONGEST_QUESTION:
        return None
    services = call.services
    question = _question(kind, body[:start], body[end:], content_type, query, services.records_all)
    if question is None:
        return None
    options = question.options
    recording = await Recording(call, options).start(body) if options.record else None
    reference = recording.reference if recording else options.version
    try:
        version, notices = await services.serving.find(options.model, reference)
    except Problem:  # The row is still unread, and a fault in it comes first.
        return None
    if (one := answer_one(version, question, msgspec.Raw(body[start:end]))) is None:
        return None
    answer = {**one.before, "warnings": notices}
    if one.ids:
        answer["ids"] = one.ids
    if recording:
        answer["decisions"] = ids = decision_ids(recording.batch, [0])
        recording.add(Decided(version, ids, [0], one.table.records(), [one.recorded], {}))
    if one.explanation:
        answer["explanations"] = [one.explanation]
    count_scored(version.name, version.number, 1, notices)
    if recording and not await recording.commit(version):
        return None
    return Reply(orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY), JSON)


def _only_row(body: bytes) -> tuple[int, int]:
    """Guess where a list of one row starts and ends. The end is 0 if there seems to be none."""
    start = body.find(b"[", body.find(b'"rows"'))
    end = body.find(b"}" if body[start + 1 : start + 2] == b"{" else b"]", start) + 2
    return start, end if 0 < start < end and body[end - 1 : end] == b"]" else 0


@lru_cache(maxsize=256)
def _question(
    kind: type[ScoreOptions],
    before: bytes,
    after: bytes,
    content_type: str,
    query: str,
    records_all: bool,
) -> Question | None:
    """Read the text around a guess at the rows, if it holds them and nothing unusual."""
    try:
        options, rows = parse(Submission(before + _STAND_IN + after, content_type, query), kind)
        options = settle_recording(options, records_all)
    except Problem:
        return None
    if isinstance(rows, JsonRows) and bytes(rows.text) == _STAND_IN:
        return Question(options, rows.columns) if options.model_fields_set <= OPTIONS else None
    return None
