"""The options of each operation. The OpenAPI page is written from these."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from espalier.engine.diagnostics.losses import Metric
from espalier.engine.ensembles.options import EnsembleKind
from espalier.engine.growth.options import (
    MAX_BINS,
    CriterionName,
    MissingName,
    SearchName,
    Splitter,
    SurrogateStyle,
    ThresholdStyle,
)
from espalier.engine.pruning.curve import Rule
from espalier.engine.pruning.path import CostName
from espalier.engine.schema import Label, Task
from espalier.service.tables.spellings import DateOrder, Mark, Told
from espalier.service.tables.table import Absent, Table

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
ALIAS_PATTERN = r"^[A-Za-z][A-Za-z0-9._-]{0,63}$"
MAX_FOLDS = 100
MAX_TARGETS = 100
_LARGEST = 2**31 - 1

StrictCode = Literal["unseen_category", "outside_training_range", "unexpected_missing"]
Strict = bool | list[StrictCode]
ModelName = Annotated[
    str,
    Field(pattern=NAME_PATTERN, description="The model's name, folded to lower case."),
    AfterValidator(str.lower),
]
Count = Annotated[int, Field(ge=1, le=_LARGEST)]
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
        use_attribute_docstrings=True,
        defer_build=True,
    )

    def given(self, *names: str) -> list[str]:
        """Those of these options that the caller set."""
        return [n for n in names if n in self.model_fields_set and getattr(self, n) is not None]


class OfFile(Options):
    encoding: Annotated[str, Field(max_length=40)] | None = None
    """Of a text file. By default what a byte order mark says, or UTF-8, or else Windows-1252."""
    separator: Annotated[str, Field(pattern=r'^[^"\r\n ]$')] | None = None
    """Of a CSV file. By default whichever fits: comma, semicolon, tab or bar."""
    header_line: Count | None = None
    """The line of the columns' names, counted from 1. By default the first below any title."""
    sheet: str | int | None = None
    """Of a workbook that has several: its name, or its place counted from 1."""


class OfTable(OfFile):
    decimal: Mark | None = None
    """The decimal mark of numbers that are text, which settles what 1,234 and 1.234 are."""
    date_order: DateOrder | None = None
    """The order of day, month and year, which settles what 03/04/2025 is."""

    def spelled(self, table: Table) -> Table:
        if self.decimal or self.date_order:
            table.told = Told(self.decimal, self.date_order)
        return table


class OfModel(Options):
    model: ModelName


class Publishing(OfModel):
    publish: bool = True
    """false stores nothing, and answers with the version that would be made, and its nodes."""


class Policy(Options):
    cutoff: dict[str, Annotated[float, Field(ge=0, le=1)]] | None = None
    """Of two classes, predict this one from this probability up, as in {"bad": 0.1}."""
    favourable: Label | None = None
    """The outcome that the subject wants: a class, or "high" or "low"."""
    reason_codes: dict[str, dict[Literal["code", "text", "missing"], Text]] | None = {}
    """Reasons in your words: {"Income": {"code": "R01", "text": "…", "missing": "…"}}."""
    strict: Strict | None = False
    """The warnings that refuse a scoring request instead, as in ["unseen_category"], or true."""
    fixed: list[str] | None = []
    """Features that no counterfactual may change."""


POLICY = tuple(Policy.model_fields)


class TrainOptions(OfTable, Policy, Publishing):
    """Policy that is left out is inherited from the version that callers get. null clears it."""

    target: str | int | Annotated[list[str | int], Field(min_length=1, max_length=MAX_TARGETS)]
    """The column to predict, by name or position, where -1 is the last. A list gives several."""
    task: Task | None = None
    """By default, classification for text, booleans and integers of at most 20 values."""
    features: list[str] | None = None
    """The columns to use. By default all but target, weight, group, time, ids and empty ones."""
    ignore: list[str] = []
    """Columns to leave out."""
    categorical: list[str] = []
    """Columns to read as categories, whatever they hold."""
    ordered: dict[str, Annotated[list[Label], Field(min_length=2)]] = {}
    """Categories whose levels have an order, from the lowest, as in {"grade": ["low", "high"]}."""
    missing_values: list[Label] | dict[str, list[Label]] = []
    """Further cells that mean a gap, in every column or by column. Scoring reads them so too."""
    absent: Absent | None = None
    """What a key that a row lacks stands for. By default a gap, with a warning."""
    weight: str | None = None
    """The column of row weights."""
    class_weight: (
        Literal["balanced"] | dict[str, Annotated[float, Field(ge=1e-9, le=1e9)]] | None
    ) = None
    """"balanced", or a weight for each class, as in {"bad": 3}. Classes left out weigh 1."""
    loss: dict[str, dict[str, Annotated[float, Field(ge=0, le=1e9)]]] | None = None
    """The cost of each mistake by actual class, as in {"bad": {"good": 5}}. The rest cost 1."""
    kind: Literal["tree"] | EnsembleKind = "tree"
    """One readable tree, or an ensemble of many."""
    n_estimators: Annotated[int, Field(ge=1, le=10_000)] = 100
    """The trees of a forest, or the rounds of boosting."""
    max_features: Literal["sqrt", "log2"] | Count | Annotated[float, Field(gt=0, le=1)] | None = (
        None
    )
    """How many features each node of an ensemble draws: a number, or a share such as 0.5."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The part of each boosted tree's step that is taken."""
    l2_regularization: Annotated[float, Field(ge=0, le=1e12)] = 1.0
    """Pulls each boosted leaf toward 0."""
    subsample: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of the rows that each round of boosting draws."""
    early_stopping: bool = False
    """Set some rows aside, and keep the rounds up to the one that does best on them."""
    validation_fraction: Annotated[float, Field(ge=0.01, le=0.5)] = 0.1
    """The share of the rows that early stopping sets aside."""
    n_iter_no_change: Count = 10
    """Early stopping gives up after this many rounds with no gain."""
    criterion: CriterionName | None = None
    """By default gini for classes (log_loss in boosting), and squared_error for numbers."""
    scale_targets: bool | None = None
    """Weigh several numbers alike, each by its standard deviation. By default true if pruned."""
    splitter: Splitter = "exact"
    """histogram cuts only between quantile bins, which is quicker on large tables."""
    max_bins: Annotated[int, Field(ge=2, le=MAX_BINS)] = MAX_BINS
    """The most bins for each feature, with the histogram splitter."""
    search: SearchName = "greedy"
    """lookahead chooses each split by the subtree that it leads to. It needs a limit on size."""
    missing: MissingName = "learn"
    """learn tries gaps on both sides of each split. surrogate places them by other features."""
    max_surrogates: Annotated[int, Field(ge=0, le=100)] = 5
    """The most surrogates for each split."""
    surrogate_style: SurrogateStyle = "total"
    """total counts a surrogate's own gaps against it. shared judges it on rows that have both."""
    monotonic: dict[str, Literal["increasing", "decreasing"]] = {}
    """How the value, or the probability of favourable, must move as a feature rises."""
    shrinkage: Annotated[float, Field(ge=0, le=1e12)] | Literal["auto"] | None = None
    """Pulls values toward their ancestors', as if by so many rows. By default "auto" if pruned."""
    max_depth: Count | None = None
    """The most splits from the root to a leaf."""
    max_leaf_nodes: Count | None = None
    """The most leaves. The tree then grows best first."""
    min_samples_split: Annotated[int, Field(ge=2, le=_LARGEST)] | Share = 2
    """The fewest rows in a node that may be split, or a share of all rows, such as 0.05."""
    min_samples_leaf: Count | Share = 1
    """The fewest rows in a leaf, or a share of all rows, such as 0.01."""
    min_impurity_decrease: Size = 0.0
    """The least fall in impurity, times the node's share of the weight, that earns a split."""
    ccp_alpha: Size = 0.0
    """Prune at this price for a leaf, in units of impurity."""
    category_penalty: Annotated[float, Field(ge=0, le=1e6)] = 2.0
    """Offsets the luck of a category with over 10 levels. 0 is textbook CART."""
    thresholds: ThresholdStyle = "midpoint"
    """round takes the number with the fewest digits that cuts the training rows the same way."""
    folds: Folds = 5
    """Folds of cross-validation: by default 10 where they prune. 0 skips them."""
    group: str | None = None
    """Rows that are equal in this column share a fold."""
    time: str | None = None
    """The column that says when each row happened. Each fold is then tested on later rows."""
    seed: Seed = 0
    """Decides how rows are dealt into folds, and an ensemble's draws."""
    prune: bool | None = None
    """Prune one tree by cross-validation. By default true, unless you limit its size yourself."""
    keep_data: bool = True
    """Keep the columns that the version uses, for as long as it lasts, for /prune."""
    description: Description | None = None
    """Free text."""

    def stored(self) -> dict[str, Any]:
        """As a version holds them."""
        return self.model_dump(exclude=set(Publishing.model_fields))


class OfVersion(OfModel):
    version: Count | str | None = None
    """A number, "latest" or an alias. By default champion, or the latest if there never was one."""


class PruneOptions(OfTable, Publishing):
    version: Count | str | None = None
    """A number, an alias, or "latest", which is the default."""
    alpha: Size | None = None
    """Take the best subtree at this price for a leaf."""
    max_leaf_nodes: Count | None = None
    """Take the largest subtree on the path that has at most this many leaves."""
    nodes: Annotated[list[Annotated[int, Field(ge=0, le=_LARGEST)]], Field(min_length=1)] | None = (
        None
    )
    """Make leaves of these nodes of the named version itself."""
    rule: Rule = "min"
    """one_se takes the smallest tree within one standard error of the best."""
    cost: CostName = "impurity"
    """What alpha is traded against. error is the share of rows misclassified."""
    metric: Metric | None = None
    """How held-out rows are scored. By default brier, or squared or absolute error."""
    folds: Folds = 10
    """Folds of cross-validation. Beside alpha or max_leaf_nodes, 0 skips it."""
    group: str | None = None
    """Rows that are equal in this column share a fold. By default as in training."""
    seed: Seed | None = None
    """By default as in training."""
    absent: Absent | None = None
    """What a key that a held-out row lacks stands for. By default it is refused."""
    description: Description | None = None
    """Free text. By default the parent's."""


class ReviseOptions(OfVersion, Policy, Publishing):
    """Policy that is left out stays as it is. null clears it."""

    description: Description | None = None
    """Free text. By default the parent's."""


class ScoreOptions(OfTable, OfVersion):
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

    @property
    def id_columns(self) -> list[str]:
        return [self.id] if isinstance(self.id, str) else self.id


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
    """For a regression, the favourable values, as [low, high]. null leaves an end open."""


ONLY_WITH = {
    "max_reasons": {"reasons"},
    "fixed": {"counterfactuals"},
    "max_counterfactuals": {"counterfactuals"},
    "desired": {"reasons", "counterfactuals"},
    "favourable": {"contributions", "reasons", "counterfactuals"},
}


class ExplainOptions(Inclusions, ScoreOptions):
    pass


class DatasetOptions(OfFile):
    """A table is stored as it is. Training says how its columns are to be read."""

    publish: bool = True
    """false stores nothing, and only describes the table."""


class ImportOptions(OfModel):
    format: Literal["xgboost", "lightgbm", "catboost", "scikit-learn", "espalier"]
    """What wrote the file. scikit-learn is for espalier_client, which converts the live object."""
    target: Text = "target"
    """The name of what the model predicts, by which /evaluate finds it in a table."""
    classes: list[Label] | None = None
    """Each class's label, in the library's order. By default the file's, or else 0, 1 and so on."""
    features: list[str] | None = None
    """Each feature's name, in the library's order. By default the file's, or x0, x1 and so on."""
    missing_values: list[float] = []
    """Numbers that the library took for gaps, which its file does not say: XGBoost's missing."""
    levels: dict[str, list[Label]] = {}
    """Each pandas category's levels in order, where XGBoost's or LightGBM's file leaves doubt."""
    description: Description | None = None
    """Free text."""


class AliasOptions(Options):
    expected: Count | None = None
    """Refuse unless the alias stands at this version. null means that it must not exist."""
    note: Annotated[str, Field(max_length=1000)] | None = None
    """Why, for the alias's history."""


class MoveOptions(AliasOptions):
    version: Count | str
    """A number, "latest" or another alias."""
