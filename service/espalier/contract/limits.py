"""How much one request may ask for."""

from functools import cache

from pydantic import ByteSize, Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from espalier.contract.problems import Problem


class Limits(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ESPALIER_", env_ignore_empty=True)

    max_json_bytes: ByteSize = Field(default=ByteSize(64 << 20), gt=0)
    max_file_bytes: ByteSize = Field(default=ByteSize(1 << 30), gt=0)
    max_columns: int = Field(default=10_000, gt=0)
    max_sparse_columns: int = Field(default=100_000, gt=0)
    max_classes: int = Field(default=1_000, gt=0)
    max_cells: int = Field(default=250_000_000, gt=0)
    max_explained_rows: int = Field(default=10_000, gt=0)
    max_explained_steps: int = Field(default=1_000_000, gt=0)
    max_explained_nodes: int = Field(default=200_000_000, gt=0)
    max_recorded_rows: int = Field(default=100_000, gt=0)
    max_recorded_bytes: ByteSize = Field(default=ByteSize(128 << 20), gt=0)
    max_judged_decisions: int = Field(default=500_000, gt=0)
    max_answer_bytes: ByteSize = Field(default=ByteSize(1 << 30), gt=0)
    max_tensor_cells: int = Field(default=4_000_000, gt=0)


@cache
def limits() -> Limits:
    return Limits()


def stated(name: str) -> str:
    """Word a limit for a message, with the setting that changes it."""
    return f"the limit is {getattr(limits(), name):,} (ESPALIER_{name.upper()})"


def check_cells(rows: int, width: int, holder: str = "The table", sparse: int = 0) -> None:
    """Refuse too many cells: `width` in each row, and `sparse` more in sparse columns."""
    if rows * max(width, 1) + sparse > limits().max_cells:
        more = f" and {sparse:,} more in sparse columns" if sparse else ""
        raise Problem(
            "too_many_cells",
            f"{holder} reaches {rows:,} rows of {width:,} cells{more}, and on cells in all "
            f"{stated('max_cells')}. Send fewer rows or columns.",
        )


def check_rows(rows: int, verb: str, limit: str) -> None:
    if rows > getattr(limits(), limit):
        detail = (
            f"There are {rows:,} rows or more to {verb}, and {stated(limit)}. Send fewer at a time."
        )
        raise Problem("too_many_rows", detail)


def check_unpacked(size: int) -> None:
    if size > limits().max_file_bytes:
        raise Problem(
            "body_too_large",
            f"The table unpacks to {size:,} bytes or more, and {stated('max_file_bytes')}. Send "
            "fewer rows at a time.",
        )


def check_recorded(size: int) -> None:
    _check_size(size, "The records would take", "bytes", "max_recorded_bytes")


def check_answer(size: int) -> None:
    _check_size(size, "The answer would take", "bytes", "max_answer_bytes")


def check_tensor_cells(cells: int) -> None:
    _check_size(cells, "The tensors would hold", "values", "max_tensor_cells")


def _check_size(size: int, subject: str, unit: str, limit: str) -> None:
    if size > getattr(limits(), limit):
        detail = (
            f"{subject} {size:,} {unit} or more, and {stated(limit)}. Send fewer rows at a time."
        )
        raise Problem("too_many_cells", detail)
