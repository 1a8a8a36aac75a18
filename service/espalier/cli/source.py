"""A file to score, read as the server would read it, from which any rows can be sent alone."""

import csv
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from espalier.cli.local import refused_settings
from espalier.contract.limits import limits
from espalier.contract.options import OfTable
from espalier.contract.parsing import validate
from espalier.contract.problems import Problem
from espalier.tables.cells.cells import GAPS, names_a_subject
from espalier.tables.cells.reading import Reading
from espalier.tables.formats.files import FORMATS, FileOptions, read_file
from espalier.tables.submission import file_options
from espalier_client import EspalierError
from espalier_client._bodies import media_type_by_suffix

_PLACE = re.compile(r"(?<=, )(?:line|row) \d+(?=[: ])|^Row \d+")


class Source:
    def __init__(self, path: Path, options: dict[str, Any]) -> None:
        self.path, media_type = path, media_type_by_suffix(path)
        self.format = FORMATS[media_type]
        with refused_settings():
            limits()
        with _as_client_errors():
            how = validate({n: v for n, v in options.items() if n in OfTable.model_fields}, OfTable)
            self.table = read_file(path.read_bytes(), media_type, file_options(how))

    def __len__(self) -> int:
        return len(self.table)

    def identifiers(self, names: Sequence[str]) -> dict[str, list[Any]]:
        """These columns as they were written, or else each row's place in the file."""
        if not names:
            lines = self.table.lines
            return {"row": list(range(len(self)))} if lines is None else {"line": lines.tolist()}
        with _as_client_errors():
            found = [self.table.resolve(name, "--id") for name in names]
            return {name: self.table.column(name).values() for name in found}

    def has_empty_column(self) -> bool:
        for name in self.table.names:
            with suppress(Problem):  # A column that cannot be read is not empty.
                if Reading(self.table.column(name)).where(*GAPS).all():
                    return True
        return False

    def require_subjects(self, column: str) -> None:
        with _as_client_errors():
            found = self.table.column(self.table.resolve(column, "subject"))
            if (lacking := np.array([not names_a_subject(cell) for cell in found.values()])).any():
                raise found.problem("invalid_cell", lacking, "names no subject", "Fill it in.")

    def ask_about(self, rows: Sequence[int], ask: Callable[..., Any], options: Any) -> Any:
        """Call `ask` on only these rows. Errors and warnings count rows as the whole file does."""
        options = {name: v for name, v in options.items() if name not in FileOptions._fields}
        with tempfile.TemporaryDirectory(prefix="espalier-") as folder, _as_client_errors():
            part, reading = self._write(rows, Path(folder))
            try:
                answer = ask(part, **options, **reading)
            except EspalierError as error:
                raise self._relocated(error, rows) from None
        for notice in answer["warnings"]:
            if "rows" in notice:
                notice["rows"] = [rows[row] for row in notice["rows"]]
        return answer

    def _write(self, rows: Sequence[int], folder: Path) -> tuple[Path, dict[str, Any]]:
        """Write these rows in a format that holds them exactly, and give the options to read it."""
        # JSON would make a gap of Arrow's infinity.
        if self.format in ("CSV", "TSV"):
            return self._write_text(rows, folder / "part.csv")
        if self.format in ("Arrow", "Parquet"):
            import pyarrow as pa

            path = folder / "part.arrows"
            with pa.ipc.new_stream(str(path), self._arrow.schema) as writer:
                for run in np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1):
                    writer.write(self._arrow.slice(run[0], len(run)))  # Not every type can `take`.
            return path, {}
        (path := folder / "part.jsonl").write_bytes(b"\n".join(self._records[row] for row in rows))
        return path, {"encoding": "utf-8"}

    def _write_text(self, rows: Sequence[int], path: Path) -> tuple[Path, dict[str, Any]]:
        # Commas between cells speak for a decimal point, so they are used just where that holds.
        separator, chosen = "," if "." in self.table.proven else "\t", np.array(rows)
        columns = [self.table.column(name).take(chosen).values() for name in self.table.names]
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL)
            writer.writerow(self.table.names)
            writer.writerows(zip(*columns, strict=True))
        return path, {"separator": separator, "header_line": 1, "encoding": "utf-8"}

    @cached_property
    def _records(self) -> list[bytes]:
        return self.table.records()

    @cached_property
    def _arrow(self) -> Any:
        import pyarrow as pa

        return pa.ipc.open_stream(self.table.to_bytes()).read_all()

    def _relocated(self, error: EspalierError, rows: Sequence[int]) -> EspalierError:
        faults = [fault.copy() for fault in error.errors]
        placed, lines, detail = [f for f in faults if "row" in f], self.table.lines, error.detail
        for fault in placed:
            fault["row"] = rows[fault["row"]]
            if lines is not None:
                fault["line"] = int(lines[fault["row"]])
        if placed:
            row = placed[0]["row"]
            place = f"row {row}" if lines is None else f"line {lines[row]}"
            detail = _PLACE.sub(lambda m: place if m.start() else f"Row {row}", detail, count=1)
        return EspalierError(error.code, detail, error.status, faults, error.request_id)


@contextmanager
def _as_client_errors() -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        raise EspalierError(problem.code, problem.detail, problem.status, problem.errors) from None
