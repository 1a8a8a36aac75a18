"""The options of the operations that account for a model or for past decisions."""

from typing import Annotated

from pydantic import Field

from espalier.engine.diagnostics.losses import Metric
from espalier.service.options import MAX_FOLDS, Count, ModelName, OfTable, OfVersion, Options, Seed
from espalier.service.tables.table import Absent

Subject = Annotated[str, Field(min_length=1)] | int


class _Shuffling(OfVersion):
    metric: Metric | None = None
    """The loss that shuffling raises. By default brier, or squared or absolute error."""
    repeats: Annotated[int, Field(ge=2, le=100)] = 5
    """How often each feature is shuffled."""
    seed: Seed = 0
    """Decides the shuffles, and any folds and resamples."""


class EvaluateOptions(OfTable, _Shuffling):
    by: str | None = None
    """A column whose groups are each given their own figures."""
    absent: Absent | None = None
    """What a key that a row lacks stands for. By default it is refused."""


class DiagnoseOptions(_Shuffling):
    folds: Annotated[int, Field(ge=2, le=MAX_FOLDS)] = 5
    """Folds of cross-validation."""
    resamples: Annotated[int, Field(ge=2, le=1000)] = 40
    """How often the top of the tree is grown again, each time on half of the rows."""
    compare: bool = True
    """For one tree, also fit a forest and boosting on the same folds, which takes longer."""


class DiffOptions(OfVersion):
    against: Count | str | None = None


class CutoffOptions(OfVersion):
    label: str | None = None
    recall: float | None = None


class SearchOptions(Options):
    model: ModelName | None = None
    """Only this model's decisions."""
    version: Count | None = None
    """Only those of this version of the model, by number."""
    subject: Subject | None = None
    """Only those about this person or case."""
    since: str | None = None
    """From this date or time, in ISO 8601. UTC unless it has an offset."""
    until: str | None = None
    """Up to this time, or to the end of this date."""
    after: Annotated[str, Field(pattern="^[0-9a-f]{32}$")] | None = None
    """The previous page's next."""
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    """The most on a page. CSV has every decision, unless this is given."""


class EraseOptions(Options):
    subject: Subject
    """The person or case whose rows and answers are to be erased."""
    model: ModelName | None = None
    """Only from this model's decisions. By default from all."""
