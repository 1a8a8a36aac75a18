"""One model's events: its versions, whose numbers never return, and the moves of its aliases."""

from collections import defaultdict
from itertools import chain
from operator import itemgetter

from espalier.contract.problems import Problem, did_you_mean, listed, shown
from espalier.store.files import Files
from espalier.store.log import Event, Log

Reference = int | str | None

CHAMPION = "champion"
LATEST = "latest"


class History(Log):
    def __init__(self, files: Files, model: str) -> None:
        super().__init__(files, f"models/{model}", shown(model))
        self.model, self.last_number = model, 0
        self._versions: dict[int, Event] = {}  # The publish event of each version still there.
        self._deleted: dict[int, Event] = {}
        self._moves: defaultdict[str, list[Event]] = defaultdict(list)
        self._numbers: dict[str, int] = {}  # By file.

    def versions(self) -> list[Event]:
        """Return the events that published the versions still there, oldest first."""
        with self._lock:
            return list(self._versions.values())

    def deleted_versions(self) -> list[Event]:
        with self._lock:
            return list(self._deleted.values())

    def count(self) -> int:
        return len(self._versions)

    def aliases(self) -> dict[str, int]:
        with self._lock:
            standing = {alias: moves[-1]["to"] for alias, moves in sorted(self._moves.items())}
        return {alias: number for alias, number in standing.items() if number}

    def moves(self, alias: str) -> list[Event]:
        with self._lock:
            return list(self._moves.get(alias, ()))

    def every_move(self) -> list[Event]:
        with self._lock:
            return sorted(chain.from_iterable(self._moves.values()), key=itemgetter("time"))

    def had_champion(self) -> bool:
        return CHAMPION in self._moves

    def find(self, reference: Reference) -> Event | None:
        """Return the event that published the version meant, or None."""
        if reference is None:
            reference = CHAMPION if CHAMPION in self._moves else LATEST
        with self._lock:
            if isinstance(reference, int):
                return self._versions.get(reference)
            if (name := reference.lower()) == LATEST:
                return self._versions.get(next(reversed(self._versions), 0))
            if moves := self._moves.get(name):
                return self._versions.get(moves[-1]["to"])
            is_number = name.isascii() and name.isdigit() and name[0] != "0" and len(name) <= 10
            return self._versions.get(int(name)) if is_number else None

    def locate(self, reference: Reference) -> Event:
        """Return the event that published the version meant, or raise."""
        if event := self.find(reference):
            return event
        choices = [LATEST, *self.aliases(), *(each["version"] for each in self.versions()[::-1])]
        wanted = CHAMPION if reference is None else reference
        hint = did_you_mean(str(wanted), self.aliases()) or f" Ask for {listed(choices, 10)}."
        detail = f"{shown(self.model)} has no version {shown(wanted)}.{hint}"
        raise Problem("version_not_found", detail)

    def publish_event(self, number: int) -> Event:
        """Return the event that published a version, even if it has since been deleted."""
        return self._deleted.get(number) or self.locate(number)

    def alias_in(self, reference: Reference) -> str | None:
        """Return the alias that a reference names, if it names one."""
        name = CHAMPION if reference is None else str(reference).lower()
        return name if name in self._moves else None

    def is_live(self, file: str) -> bool | None:
        """Whether the version in this file is still there. None if it was never published."""
        return self._numbers[file] in self._versions if file in self._numbers else None

    def _update(self, event: Event) -> None:
        if event["event"] == "publish":
            self.last_number = number = event["version"]
            self._versions[number], self._numbers[event["file"]] = event, number
        elif event["event"] == "delete":
            for number in event.get("versions") or [event["version"]]:  # Format 1 has one.
                self._deleted[number] = self._versions.pop(number)
        else:
            self._moves[event["alias"]].append(event)
