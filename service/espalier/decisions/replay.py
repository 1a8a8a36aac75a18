"""A recorded row scored again, by the very version that answered it."""

from typing import Any

import sqlalchemy as sql

from espalier.contract.options import ONLY_WITH, ExplainOptions
from espalier.contract.parsing import validate
from espalier.contract.problems import Notice, Problem
from espalier.decisions.records import described, split_content
from espalier.operations.scoring.explain import explanations
from espalier.operations.scoring.score import route
from espalier.store.store import Store
from espalier.store.version import LoadedVersion
from espalier.tables.cells.table import Names
from espalier.tables.formats.json_rows import ObjectRows, read_json
from espalier.tables.submission import with_spelling

_READING = ("absent", "decimal", "date_order")
_OUTCOME = ("prediction", "probabilities", "leaf")


def replay(
    store: Store, record: sql.RowMapping, asked: dict[str, Any]
) -> tuple[dict[str, Any], LoadedVersion | None]:
    """The answer, and the version if it explained the row. `asked` adds to the first options."""
    entry: dict[str, Any] = described(record) | {
        "explanation": None,
        "matches": None,
        "warnings": [],
    }
    if record["erased"]:
        return entry, None
    was, model = entry["options"], record["model"]
    include = asked.get("include", was.get("include", []))
    given = {n: was[n] for n, uses in ONLY_WITH.items() if n in was and uses.intersection(include)}
    given |= {"include": include} | asked
    options = validate(
        given | {"model": model} | {name: was[name] for name in _READING}, ExplainOptions
    )
    try:
        version = store.load(model, store.history(model).once_published(record["version"]))
        row, emptied = read_json(split_content(record["content"])[2]), Names(was.get("emptied", ()))
        table = ObjectRows([{name: cell for name, cell in row.items() if not emptied.match(name)}])
        routed = route(version, with_spelling(table, options), options)
    except Problem as problem:
        message = f"The decision cannot be replayed. {problem.detail}"
        return entry | {
            "matches": False,
            "warnings": [Notice(code="replay_failed", message=message)],
        }, None
    (explanation,) = explanations(routed, options)["explanations"]
    differing = [name for name in _OUTCOME if explanation.get(name) != entry["answer"].get(name)]
    differing += ["digest"] * (version.model.digest() != record["digest"])
    if differing:
        message = (
            f"The replay differs from what was answered, in {' and '.join(differing)}. The answer "
            "is what the caller got. Check that this store and this database belong together."
        )
        routed.notices.append(Notice(code="replay_differs", message=message))
    return entry | {
        "explanation": explanation,
        "matches": not differing,
        "warnings": routed.notices,
    }, version
