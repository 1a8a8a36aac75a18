"""What a caller is told of any exception."""

import errno

from espalier.engine.errors import OneTreeOnlyError, UnworkableError
from espalier.service.logs import log
from espalier.service.problems import Problem


def problem_of(error: BaseException, request_id: str) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, UnworkableError):
        return Problem("unworkable", str(error))
    if isinstance(error, OneTreeOnlyError):
        return Problem(
            "one_tree_only",
            "This version is an ensemble. Pruning, rules, nodes, counterfactuals and every export "
            'but onnx and espalier apply to one tree only. Use a version of kind "tree".',
        )
    if isinstance(error, MemoryError):
        return Problem(
            "out_of_memory", "The work ran out of memory. Send fewer rows, or allow more memory."
        )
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
