"""The options of editing a tree, and of asking what splits a node could have."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, WrapValidator
from pydantic_core import PydanticCustomError

from espalier.contract.options import (
    Count,
    Description,
    Folds,
    NodeId,
    OfTable,
    OfVersion,
    Options,
    Publishing,
    Text,
)
from espalier.contract.training_options import Holdout
from espalier_engine.data.schema import Label

MAX_EDITS = 200

Below = Literal["keep", "grow", "none"]


class AskedSplit(Options):
    feature: str
    """With neither a threshold nor levels, its best cut is taken."""
    threshold: float | str | None = None
    """Values up to this go left: a number, a date or an ordered level. null sends all left."""
    levels: list[Label] | None = None
    """The levels of a category that go left."""
    missing: Literal["left", "right"] | None = None
    """Where gaps go. By default where they gain most, or else with the larger side."""


class AskedGrowth(Options):
    max_depth: Count | None = None
    """So many more levels. By default the version's own options decide the size."""


class AskedEdit(Options):
    node: NodeId
    split: AskedSplit | None = None
    below: Below | None = None
    """What lies beneath the split: keep (the default) and refit it, grow it again, or none."""
    max_depth: Count | None = None
    """With below grow, so many levels beneath the split."""
    grow: AskedGrowth | None = None
    snip: Literal[True] | None = None
    note: Text | None = None


def _as_rounds(given: Any, check: Callable[[Any], Any]) -> Any:
    """Complain of the one edit that is wrong, and not of each form that the whole is not."""
    is_rounds = isinstance(given, list) and any(isinstance(each, list) for each in given)
    try:
        return check(given)
    except ValidationError as error:
        faults = [
            e for e in error.errors() if str(e["loc"][0]).startswith("list[list") == is_rounds
        ]
    place, cause = faults[0]["loc"][1:], faults[0]["msg"].removeprefix("Input ").lower()
    if faults[0]["type"] == "extra_forbidden":
        cause = "there is no such field"
    elif faults[0]["type"] == "model_type":
        cause = "should be an object"
    elif place and place[-1] in ("str", "float"):  # The first type that a cut may have.
        place, cause = (
            place[:-1],
            f"should be {'a level' if 'levels' in place else 'a number or text'}",
        )
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
    raise PydanticCustomError("edits", "At edits{fault}", {"fault": f"{where}: {cause}"})


Edits = Annotated[list[AskedEdit] | list[list[AskedEdit]], WrapValidator(_as_rounds)]


class WithEdits(Options):
    edits: Edits = Field(default_factory=list[AskedEdit])
    """Each has a node, and split, grow or snip. Of several lists, each edits the last's tree."""

    @property
    def rounds(self) -> list[list[AskedEdit]]:
        flat = [each for each in self.edits if isinstance(each, AskedEdit)]
        return [flat] if flat else [each for each in self.edits if isinstance(each, list) and each]


class EditOptions(WithEdits, OfTable, Publishing):
    version: Count | str | None = None
    """A number, an alias, or "latest", which is the default."""
    folds: Folds | None = None
    """Folds of cross-validation. By default as in training. 0 skips them."""
    holdout: Holdout = None
    """The rows of a table that you give to set aside, as in /train. By default as in training."""
    description: Description | None = None
    """Free text. By default the parent's."""


class CandidateOptions(WithEdits, OfVersion):
    node: NodeId
    feature: str | None = None
