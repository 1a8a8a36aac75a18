"""Our trees beside those that rpart grew on the public tables, node by node."""

import json
import tempfile
from pathlib import Path

from benchmarks.timing import row, table
from tests.engine.rpart.comparison import compare
from tests.server import Server


def run(folder: Path | None) -> None:
    references = sorted((folder.parent / "reference" / "rpart").glob("*.json")) if folder else []
    if folder is None or not references:
        print("\nAgreement with rpart was not measured: it needs its fits beside --tables.")
        return
    table("Agreement with rpart", "Fit", "Found")
    with tempfile.TemporaryDirectory() as store, Server(Path(store)) as server:
        for path in references:
            reference = json.loads(path.read_text())
            tally = compare(
                server.api(path.stem), reference, (folder / reference["file"]).read_text()
            )
            row(path.stem, ", ".join(f"{count} {name}" for name, count in sorted(tally.items())))
