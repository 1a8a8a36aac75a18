"""A published model, with what is known of its training."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from espalier.engine.diagnostics.metrics import ClassScores
from espalier.engine.errors import OneTreeOnlyError
from espalier.engine.model import Model
from espalier.engine.profile import Profile
from espalier.engine.pruning.curve import Curve
from espalier.engine.pruning.path import Cost, CostName, cost_of
from espalier.service.tables.encoding import Encoder

_KNOWN_OF_IMPORTS = (
    *("kind", "target", "task", "features", "missing_values", "description"),
    *("cutoff", "favourable", "reason_codes", "strict"),
)


@dataclass(frozen=True)
class Training:
    """What later requests need to know of the training, beyond its options."""

    positional: bool  # The rows were arrays without names.
    class_weights: list[float]
    one_row: float  # The weight that shrinkage counts as one row.
    profiles: list[Profile]  # One for each feature, unless another library did the training.
    rows: int | None
    library: str | None = None  # That other library.


@dataclass(frozen=True, eq=False)
class Version:
    model: Model
    facts: dict[str, Any]  # As the API shows them, less the model's name and the number.
    training: Training
    curve: Curve | None = None  # Held-out error along the grown tree's pruning path.
    held_out: ClassScores | None = None  # For two classes, to score any cutoff without the rows.
    fitted: ClassScores | None = None  # Likewise in training, where no leaves hold that.
    name: str = field(default="", kw_only=True)
    number: int = field(default=0, kw_only=True)

    @property
    def options(self) -> dict[str, Any]:
        options: dict[str, Any] = self.facts["options"]
        return options

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.model.schema, self.model.features.tolist())

    @cached_property
    def heading(self) -> dict[str, Any]:
        """How every answer about this version begins."""
        named, classes = {"model": self.name, "version": self.number}, self.facts["classes"]
        return named | ({"classes": classes} if classes else {})

    @cached_property
    def cells_per_row(self) -> int:
        """What scoring one row takes, and gives."""
        return len(self.model.features) + self.model.schema.width

    @cached_property
    def work_per_row(self) -> int:
        """Roughly, in cells, by which a request is judged too long for the event loop."""
        return self.cells_per_row + (len(self.model.trees) - 1) * 5

    def pruning_cost(self, name: CostName | None = None) -> Cost:
        """By default the one that pruned this version."""
        if self.model.combination:
            raise OneTreeOnlyError
        own = (self.facts["pruning"] or {}).get("cost")
        return cost_of(name or own or "impurity", self.model.schema, self.model.decision.loss)

    def made_ready(self) -> Self:
        """Compile now what the first request would otherwise wait for."""
        model = self.model
        _ = self.encoder, model.combiner if model.combination else (model.router, model.predictions)
        return self

    def described(self) -> dict[str, Any]:
        facts = self.facts
        if self.training.library:  # The rest are Espalier's defaults, and not how it was trained.
            facts = facts | {"options": {name: self.options[name] for name in _KNOWN_OF_IMPORTS}}
        return {"model": self.name, "version": self.number, **facts}
