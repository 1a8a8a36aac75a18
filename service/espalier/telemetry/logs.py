"""JSON logs that never hold a cell's value, and the problem that each exception becomes."""

import errno
import logging
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson

from espalier.contract.problems import Problem
from espalier_engine.runtime.errors import (
    InfeasibleError,
    OneTreeOnlyError,
    ScorecardOnlyError,
    TooFewRowsError,
)

log = logging.getLogger("espalier")


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def note(message: str, level: int = logging.INFO, **fields: Any) -> None:
    """Log a message, with these fields beside it."""
    log.log(level, message, extra={"fields": fields})


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in ("espalier", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.INFO)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, Any] = {"time": timestamp(), "level": record.levelname.lower()}
        entry |= {"message": record.getMessage().strip(), **getattr(record, "fields", {})}
        if record.exc_info and (error := record.exc_info[1]):
            # Not the exception's message, which may quote a cell.
            entry["exception"] = type(error).__name__
            entry["traceback"] = [
                f"{frame.filename}:{frame.lineno} in {frame.name}"
                for frame in traceback.extract_tb(error.__traceback__)
            ]
        return orjson.dumps(entry, default=str).decode()


def problem_of(error: BaseException, request_id: str) -> Problem:
    """Return the problem to tell a caller for an exception, and log any that is unexpected."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, InfeasibleError):
        return Problem("unworkable", str(error))
    if isinstance(error, TooFewRowsError):
        return Problem("too_few_rows", str(error))
    if isinstance(error, OneTreeOnlyError):
        return Problem(
            "one_tree_only",
            "This version is an ensemble or a scorecard, and pruning, edits, rules and nodes apply "
            "to one tree only. Counterfactuals, and exports as Python or SQL, need one tree or a "
            'scorecard. Use a version of kind "tree".',
        )
    if isinstance(error, ScorecardOnlyError):
        detail = 'This version has no card of points. Train one with kind "scorecard".'
        return Problem("scorecard_only", detail)
    if isinstance(error, MemoryError):
        detail = "The work ran out of memory. Send fewer rows, or allow more memory."
        return Problem("out_of_memory", detail)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Problem(
            "store_full",
            "The disk of the store, or of the temporary folder, is full. Free some space, and "
            "send the request again.",
        )
    if isinstance(error, OSError):
        return Problem(
            "store_unavailable",
            f"The store failed: {error.strerror}. Check that the server can reach and write it.",
        )
    log.error("Unexpected failure", exc_info=error, extra={"fields": {"request_id": request_id}})
    return Problem("internal_error", f"The server failed. Its log has request {request_id}.")
