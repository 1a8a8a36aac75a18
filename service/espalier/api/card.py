"""The answer of `/scorecard`, as JSON, text or CSV."""

import numpy as np
from fastapi import Response

from espalier.api.call import Call
from espalier.api.replies import CSV, TEXT, Reply, json_reply, preferred
from espalier.api.text import card_text, columns_csv
from espalier.operations.scoring.card import card_of
from espalier.operations.scoring.outputs import Entry
from espalier.store.version import LoadedVersion


def card_reply(call: Call, version: LoadedVersion) -> Response:
    card, form = card_of(version), preferred(call, "text/plain", "text/csv")
    if form == "text/plain":
        return Reply(card_text(card).encode(), TEXT)
    if form != "text/csv":
        return json_reply(card)
    headers = {"Espalier-Model": version.name, "Espalier-Version": str(version.number)}
    return Reply(_as_csv(card).encode(), CSV, headers=headers)


def _as_csv(card: Entry) -> str:
    """A row for the base, and then one for each line. Terms count from 1, as on paper."""
    rows = [(None, None, "Base", card["base"], None)] + [
        (place, ", ".join(term["features"]), line["text"], line["points"], line["support"])
        for place, term in enumerate(card["terms"], 1)
        for line in term["lines"]
    ]
    cells = (np.array(each, object) for each in zip(*rows, strict=True))
    names = ("term", "features", "line", "points", "support")
    return "".join(columns_csv(list(zip(names, cells, strict=True)), True, None))
