"""Names that stand for a version, and the record of how they moved."""

from collections.abc import Callable, Iterator
from typing import Any

from espalier.contract.answers import Action
from espalier.contract.options import AliasOptions, MoveOptions
from espalier.contract.problems import Notice, Problem, did_you_mean, listed, shown
from espalier.operations.training.inheritance import dropped
from espalier.store.history import CHAMPION, LATEST, History
from espalier.store.log import Event
from espalier.store.store import Store
from espalier.store.version import LoadedVersion

_SHOWN = ("action", "time", "caller", "from", "to", "note")


def describe(store: Store, model: str, alias: str) -> dict[str, Any]:
    history = store.existing(model)
    if alias not in history.aliases():
        raise _unknown(history, alias)
    return _described(history, alias, history.moves(alias))


def move(
    store: Store, model: str, alias: str, options: MoveOptions, caller: str | None
) -> dict[str, Any]:
    if alias == LATEST:
        raise Problem("invalid_option", '"latest" always means the newest version. Choose a name.')
    number = store.existing(model).locate(options.version)["version"]
    return _change(store, model, alias, options, caller, "move", lambda _: number)


def roll_back(
    store: Store, model: str, alias: str, options: AliasOptions, caller: str | None
) -> dict[str, Any]:
    """Undo the last move that is not yet undone, so that twice goes back two moves."""

    def earlier(history: History) -> int:
        if not (moves := history.moves(alias)):
            raise _unknown(history, alias)
        if (number := _stood_before(moves)) is None or history.find(number) is None:
            reason = f"version {number} has been deleted" if number else "it has no earlier version"
            detail = f"{shown(alias)} cannot go back, since {reason}. Move it to a version instead."
            raise Problem("cannot_roll_back", detail)
        return number

    return _change(store, model, alias, options, caller, "rollback", earlier)


def _stood_before(moves: list[Event]) -> int | None:
    """Return where the alias stood before the last move that has not been undone."""
    trail: list[int] = []
    for each in moves:
        if each["action"] == "rollback":
            trail.pop()
        elif each["from"]:
            trail.append(each["from"])
    return trail[-1] if trail else None


def remove(store: Store, model: str, alias: str, options: AliasOptions, caller: str | None) -> None:
    def require_alias(history: History) -> None:
        if alias not in history.aliases():
            raise _unknown(history, alias)

    _change(store, model, alias, options, caller, "remove", require_alias)


def _change(
    store: Store,
    model: str,
    alias: str,
    options: AliasOptions,
    caller: str | None,
    action: Action,
    destination: Callable[[History], int | None],
) -> dict[str, Any]:
    """Send the alias to the version that `destination` gives, or remove it if that is None."""
    history, notices, before = store.existing(model), list[Notice](), list[Event]()
    checked: dict[int, LoadedVersion] = {}

    def event() -> Event | None:
        before[:] = history.moves(alias)
        now = before[-1]["to"] if before else None
        if "expected" in options.model_fields_set and options.expected != now:
            raise Problem(
                "alias_moved",
                f"{shown(alias)} is at {shown(now)}, not at {shown(options.expected)} as "
                "expected. Read it again before you move it.",
            )
        if (to := destination(history)) is not None:
            published = history.locate(to)
            if to not in checked:  # From the store itself, as every other replica will have to.
                checked[to] = store.load(model, published, afresh=True)
            notices[:] = _differences(store, history, alias, checked[to])
        if to == now and action == "move":
            return None
        moved = {"action": action, "caller": caller, "from": now, "to": to, "note": options.note}
        return {"event": "alias", "alias": alias, **moved}

    if options.publish:
        made = history.append(event)
        answer = _described(history, alias, [*before, made] if made else before)
    else:
        intended = event()
        answer = _described(history, alias, before)
        if intended:
            answer["version"] = intended["to"]
    return answer | {"warnings": notices}


def _differences(
    store: Store, history: History, alias: str, new: LoadedVersion
) -> Iterator[Notice]:
    """Warn of what would break the callers of the version that the alias is leaving."""
    # Before there is a champion, its callers get the latest version.
    if (leaving := history.find(None if alias == CHAMPION else alias)) is None:
        return
    try:
        old = store.load(history.model, leaving)
    except Problem:  # A damaged version is a good reason to move.
        return
    if lost := list(dropped(old.options, new.options)):
        message = f"Version {new.number} lacks version {old.number}'s {' and '.join(lost)}."
        yield Notice(code="policy_dropped", message=message)
    had = {each["name"]: each["type"] for each in old.facts.features if each["required"]}
    for name, kind in ((f["name"], f["type"]) for f in new.facts.features if f["required"]):
        if had.get(name) != kind:
            message = (
                f"Version {new.number} requires the {kind} {shown(name)}, and version "
                f"{old.number} did not. Rows without it will be refused."
            )
            yield Notice(code="newly_required", message=message, column=name)
    if changed := old.facts.outcomes_unlike(new.facts):
        message = f"Versions {old.number} and {new.number} differ in {listed(changed)}."
        yield Notice(code="different_outcomes", message=message)


def _described(history: History, alias: str, moves: list[Event]) -> dict[str, Any]:
    entries = [{name: each[name] for name in _SHOWN} for each in moves]
    before = _stood_before(moves)
    return {
        "model": history.model,
        "alias": alias,
        "version": moves[-1]["to"] if moves else None,
        "history": entries,
        "previous": before if before and history.find(before) else None,
    }


def _unknown(history: History, alias: str) -> Problem:
    hint = did_you_mean(alias, history.aliases()) or " PUT it to make it."
    return Problem("alias_not_found", f"{shown(history.model)} has no alias {shown(alias)}.{hint}")
