"""A command's client, whether remote or local, and how its failures end the command."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from espalier.cli import terminal
from espalier.cli.local import private_server

if TYPE_CHECKING:
    from espalier_client import Client, EspalierError

FAILED, USAGE, REFUSED, NOT_FOUND, CONFLICT, DENIED, UNAVAILABLE = range(1, 8)
INTERRUPTED = 130

_BY_STATUS: dict[int | None, int] = {
    **dict.fromkeys([None, 400, 413, 415, 422], REFUSED),
    **dict.fromkeys([429, 502, 503, 504], UNAVAILABLE),
    401: DENIED,
    403: DENIED,
    404: NOT_FOUND,
    409: CONFLICT,
}
_BY_CODE = {"unreachable": UNAVAILABLE, "outcome_unknown": FAILED, "unusable_file": USAGE}


@contextmanager
def connected(
    url: str | None, store: str | None, may_create: bool = False, is_unlimited: bool = False
) -> Iterator["Client"]:
    """Give a client of the server at `url`, or else of a private server on the store.

    `is_unlimited` is for scoring a file of any size, during which the server is silent.
    """
    from httpx import HTTPTransport

    from espalier_client import Client

    if url is not None and store is not None:
        raise typer.BadParameter("give --url or --store, not both.")
    if url is None and store is None:
        url = os.environ.get("ESPALIER_URL") or None
    if url is not None:
        with Client(
            url, key=os.environ.get("ESPALIER_KEY"), timeout=3600 if is_unlimited else 300
        ) as client:
            yield client
        return
    with (
        private_server(store, may_create, is_unlimited) as path,
        HTTPTransport(uds=path) as transport,
    ):
        yield Client("http://localhost", transport=transport, timeout=None, retries=0)


@contextmanager
def reported(as_json: bool) -> Iterator[None]:
    """Turn a failure or an interruption into a message and an exit code."""
    from espalier_client import EspalierError

    try:
        yield
    except KeyboardInterrupt as interrupt:
        terminal.say(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", ())]))
        raise typer.Exit(INTERRUPTED) from None
    except BrokenPipeError:  # A reader such as head has had enough, and typer ends quietly.
        raise
    except OSError as error:
        detail = f"Cannot use {error.filename or 'a file'}: {error.strerror or error}."
        raise _exit_for(EspalierError("unusable_file", detail), as_json) from None
    except EspalierError as error:
        raise _exit_for(error, as_json) from None


def _exit_for(error: "EspalierError", as_json: bool) -> typer.Exit:
    remedy = " The command reads it from ESPALIER_KEY." if error.status == 401 else ""
    if error.code == "ambiguous_event" and '"levels"' in error.detail:
        remedy = " The command takes each as --event-level."
    terminal.say(f"{error.detail}{remedy} ({error.code})", "Error", "bold red")
    for line in _fault_lines(error.errors[1:]):
        terminal.say(f"  {line}")
    if as_json:
        terminal.print_json({n: getattr(error, n) for n in ("code", "status", "detail", "errors")})
    return typer.Exit(_BY_CODE.get(error.code) or _BY_STATUS.get(error.status, FAILED))


def _fault_lines(faults: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """Word each fault once, after all the places that have it."""
    places = defaultdict[tuple[str, str], list[str]](list)
    for fault in faults:
        kind = next((name for name in ("line", "option", "row") if name in fault), "")
        places[kind, fault["message"]].append(str(fault.get(kind)))
    for (kind, message), own in places.items():
        yield f"{kind}{'s' * (len(own) > 1)} {', '.join(own)}: {message}" if kind else message
