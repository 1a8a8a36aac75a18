"""Reading a whole store, to find what is damaged before a request does."""

from collections import Counter
from collections.abc import Iterator

from espalier.contract.problems import Problem
from espalier.store.datasets import Holds
from espalier.store.files import checksum
from espalier.store.history import History
from espalier.store.log import Log, intact_copies
from espalier.store.store import Store

_RESTORE = "Restore it from a backup."


def faults_in(store: Store, tally: Counter[str]) -> Iterator[str]:
    """Yield a message for each damaged file, and count in `tally` what was read."""
    unread = set(store.files.list("versions"))
    for model in store.names():
        history = History(store.files, model)
        yield from _event_faults(store, history, tally)
        try:
            history.catch_up()
        except Problem as problem:
            if problem.code != "damaged_history":
                yield problem.detail
        for event in history.versions():
            tally["version"] += 1
            unread.discard(event["file"])
            try:
                store.read(model, event, with_grown=True)
            except Problem as problem:
                if not problem.code.endswith("not_found"):  # Deleted meanwhile.
                    yield problem.detail
    for dataset in store.files.list("holds"):
        yield from _event_faults(store, Holds(store.files, dataset), Counter())
    for noun, folder, names in (
        ("dataset", "datasets", store.files.list("datasets")),
        ("unused file", "versions", sorted(unread)),
    ):
        for name in names:
            if (stored := store.files.read(f"{folder}/{name}")) is not None:
                tally[noun] += 1
                if checksum(stored) != name.partition(".")[0]:
                    yield f"{folder}/{name} fails its checksum. {_RESTORE}"


def _event_faults(store: Store, log: Log, tally: Counter[str]) -> Iterator[str]:
    names = store.files.list(log.folder)
    for number in range(1, sum(name.isdigit() for name in names) + 1):
        tally["event"] += 1
        if (stored := store.files.read(key := log.key(number))) is None:
            yield f"{key} is missing, which hides the events after it. {_RESTORE}"
        elif not (copies := intact_copies(stored)):
            yield f"{key} fails its checksum, so its log cannot be read. {_RESTORE}"
        elif len(copies) == 1:
            yield f"{key} has one damaged copy. The other still serves. {_RESTORE}"
