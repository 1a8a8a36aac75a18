"""The base of all options, and those of scoring and auditing. OpenAPI is written from these."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from espalier.contract.docstrings import field_docstrings
from espalier_engine.data.schema import Label
from espalier_engine.metrics.losses import Metric

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
ALIAS_PATTERN = r"^[A-Za-z][A-Za-z0-9._-]{0,63}$"
MAX_FOLDS = MAX_GROUPS = 100
LARGEST = 2**31 - 1

StrictCode = Literal["unseen_category", "outside_training_range", "unexpected_missing"]
Mark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
Year = Annotated[int, Field(ge=1100, le=9999)]
Absent = Literal["missing", "zero"]
Strict = bool | list[StrictCode]
ModelName = Annotated[
    str,
    Field(pattern=NAME_PATTERN, description="The model's name, folded to lower case."),
    AfterValidator(str.lower),
]
Count = Annotated[int, Field(ge=1, le=LARGEST)]
NodeId = Annotated[int, Field(ge=0, le=LARGEST)]
Share = Annotated[float, Field(gt=0, lt=1)]
Size = Annotated[float, Field(ge=0, le=1e300)]
Folds = Annotated[int, Field(ge=0, le=MAX_FOLDS)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Text = Annotated[str, Field(min_length=1, max_length=1000)]
Description = Annotated[str, Field(max_length=10_000)]
Inclusion = Literal["contributions", "reasons", "counterfactuals"]


class Options(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        for name, text in field_docstrings(cls).items():
            field = cls.model_fields[name]
            field.description = field.description or text

    def given(self, *names: str) -> list[str]:
        """Return those of these options that the caller set, to anything but null."""
        return [n for n in names if n in self.model_fields_set and getattr(self, n) is not None]

    def changed(self, **changes: Any) -> Self:
        """Return a copy with these values, which are not validated."""
        return self.model_copy(update=changes)


class OfFile(Options):
    encoding: Annotated[str, Field(max_length=40)] | None = None
    """Of a text file. By default what a byte order mark says, or UTF-8, or else Windows-1252."""
    separator: Annotated[str, Field(pattern=r'^[^"\r\n]$')] | None = None
    """Of a CSV file. By default whichever fits: comma, semicolon, tab, bar or spaces."""
    header_line: Annotated[int, Field(ge=0, le=1 << 20)] | None = None
    """The line of the columns' names, from 1, or 0 for none. By default the first below a title."""
    sheet: str | int | None = None
    """Of a workbook that has several: its name, or its place counted from 1."""
    keep_all: bool | None = None
    """Read totals, notes, remarks and repeated headers as part of the table."""


class OfTable(OfFile):
    decimal: Mark | None = None
    """The decimal mark of numbers that are text, which settles what 1,234 and 1.234 are."""
    date_order: DateOrder | None = None
    """The order of day, month and year, which settles what 03/04/2025 is."""
    last_year: Year | None = None
    """The latest year that two digits can mean, which settles what 31 is. By default 2029."""


class OfModel(Options):
    model: ModelName


class Publishing(OfModel):
    publish: bool = True
    """false stores nothing, and answers with the version that would be made, and its nodes."""


class OfVersion(OfModel):
    version: Count | str | None = None
    """A number, "latest" or an alias. By default champion, or the latest if there never was one."""


class _Timed(Options):
    times: Annotated[list[Size], Field(min_length=1, max_length=1000)] | None = None
    """When to give each row's survival, in the target's unit, as in [365, 730]."""


class ScoreOptions(_Timed, OfTable, OfVersion):
    absent: Absent | None = None
    """What a key that a row lacks stands for. By default it is refused."""
    strict: Strict = False
    """Further warnings that refuse this request, as in ["unseen_category"], or true for all."""
    record: bool = False
    """Store each row and its answer before answering, and give their ids as decisions."""
    subject: str | None = None
    """The column that names each row's person or case, by which decisions are found and erased."""
    id: str | Annotated[list[str], Field(max_length=100)] = []
    """Columns to give back beside each answer. One alone is also the subject, by default."""
    numbered: bool = False
    """Also give back, as an id, each row's line in its file, or else its row from 0."""

    @property
    def id_columns(self) -> list[str]:
        return [self.id] if isinstance(self.id, str) else self.id


OfScoring = TypeVar("OfScoring", bound=ScoreOptions)


class Inclusions(Options):
    include: list[Inclusion] = []
    """What to add to each explanation."""
    favourable: Label | None = None
    """The outcome that the subject wants. By default the version's."""
    max_reasons: Annotated[int, Field(ge=1, le=100)] = 4
    """The most reasons for each row."""
    max_counterfactuals: Annotated[int, Field(ge=1, le=20)] = 3
    """The most counterfactuals for each row. The nearest comes first."""
    fixed: list[str] = []
    """Features that no counterfactual may change, beyond the version's."""
    desired: Annotated[list[float | None], Field(min_length=2, max_length=2)] | None = None
    """Of a number, rate or risk, the favourable values: [low, high]. null leaves an end open."""


ONLY_WITH = {
    "max_reasons": {"reasons"},
    "fixed": {"counterfactuals"},
    "max_counterfactuals": {"counterfactuals"},
    "desired": {"reasons", "counterfactuals"},
    "favourable": {"contributions", "reasons", "counterfactuals"},
}


class ExplainOptions(Inclusions, ScoreOptions):
    only: Annotated[list[str | int], Field(min_length=1)] | None = None
    """Explain only the rows with these cells in the first id, or without one at these places."""


class AliasOptions(Options):
    expected: Count | None = None
    """Refuse unless the alias stands at this version. null means that it must not exist."""
    note: Annotated[str, Field(max_length=1000)] | None = None
    """Why, for the alias's history."""
    publish: bool = True
    """false changes nothing, and answers with the version and warnings that it would give."""


class MoveOptions(AliasOptions):
    version: Count | str
    """A number, "latest" or another alias."""


Subject = Annotated[str, Field(min_length=1)] | int
DecisionId = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]


class _Shuffling(OfVersion):
    metric: Metric | None = None
    """The loss that shuffling raises. By default brier, or squared or absolute error."""
    repeats: Annotated[int, Field(ge=2, le=100)] = 5
    """How often each feature is shuffled."""
    seed: Seed = 0
    """Decides the shuffles, and any folds and resamples."""


Bands = (
    Annotated[int, Field(ge=2, le=MAX_GROUPS)]
    | Annotated[list[float | str], Field(min_length=1, max_length=MAX_GROUPS - 1)]
)


class Span(TypedDict, total=False):
    since: str | None
    until: str | None


class EvaluateOptions(OfTable, _Shuffling):
    by: str | None = None
    """A column whose groups are each given their own figures."""
    bands: Bands | None = None
    """Cuts a number or a date in by: into so many bands of equal rows, or at a list of points."""
    reference: str | int | bool | None = None
    """The group that the others' ratios are to. By default the largest."""
    against: Count | str | None = None
    """Another version to compare with on the same rows: a number, "latest" or an alias."""
    decisions: Span | None = None
    """In place of a table, the recorded rows with their outcomes: {"since": …, "until": …}."""
    holdout: bool = False
    """In place of a table, the rows that the version's training held out."""
    absent: Absent | None = None
    """What a key that a row lacks stands for. By default it is refused."""


class DiagnoseOptions(_Shuffling):
    folds: Annotated[int, Field(ge=2, le=MAX_FOLDS)] = 5
    """Folds of cross-validation."""
    resamples: Annotated[int, Field(ge=2, le=1000)] = 40
    """How often the top of the tree is grown again, each time on half of the rows."""
    compare: bool = True
    """For a tree or a scorecard, also fit less readable kinds on its folds, which takes longer."""


class DiffOptions(OfVersion):
    against: Count | str | None = None


class CutoffOptions(OfVersion):
    label: str | None = None
    recall: float | None = None
    cutoff: float | None = None


class _OfRow(OfVersion):
    row: dict[str, Any] | None = None
    """One row's cells, by feature. By default a typical row: medians, and commonest levels."""
    decimal: Mark | None = None
    """The decimal mark of numbers that are text. By default training's."""
    date_order: DateOrder | None = None
    """The order of day, month and year. By default training's."""
    last_year: Year | None = None
    """The latest year that two digits can mean. By default training's."""


class WhatIfOptions(_Timed, Inclusions, _OfRow):
    pass


class RegionOptions(_OfRow):
    across: str
    """The feature that varies along each line of the grid."""
    up: str
    """The feature that varies from one line to the next."""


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
    order: Literal["oldest", "newest"] = "oldest"
    """Which decisions come first."""
    after: DecisionId | None = None
    """The previous page's next."""
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    """The most on a page. CSV has every decision, unless this is given."""


class EraseOptions(Options):
    subject: Subject | None = None
    """The person or case whose rows and answers are to be erased."""
    decision: DecisionId | None = None
    """In place of a subject, the id of one decision."""
    model: ModelName | None = None
    """Only from this model's decisions. By default from all."""
