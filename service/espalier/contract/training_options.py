"""The options of the operations that store something: a version, or a dataset."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, GetJsonSchemaHandler, ValidationError, WrapValidator
from pydantic_core import PydanticCustomError
from typing_extensions import TypedDict

from espalier.contract.options import (
    LARGEST,
    Absent,
    Count,
    Description,
    Folds,
    NodeId,
    OfFile,
    OfModel,
    OfTable,
    OfVersion,
    Options,
    Publishing,
    Seed,
    Share,
    Size,
    Strict,
    Text,
)
from espalier_engine.data.schema import Label, Task
from espalier_engine.growth.options import (
    MAX_BINS,
    CriterionName,
    MissingName,
    SearchName,
    Splitter,
    SurrogateStyle,
)
from espalier_engine.metrics.losses import Metric
from espalier_engine.pruning.curve import Rule
from espalier_engine.pruning.path import CostName
from espalier_engine.trees.thresholds import ThresholdStyle

Kind = Literal["tree", "forest", "extra_trees", "boosting", "scorecard"]

MAX_TARGETS, MAX_SPLITS = 100, 255


@dataclass(frozen=True)
class Applies:
    """Where a training option has an effect. Anywhere else it is refused."""

    kinds: tuple[Kind, ...] = get_args(Kind)
    needs: tuple[str, str | bool] | None = None  # Another option, and the value that it must have.
    one_target: bool = False
    boosting_default: str | int | None = None
    scorecard_default: str | int | None = None

    def __get_pydantic_json_schema__(self, core: Any, handler: GetJsonSchemaHandler) -> Any:
        """Declare it in OpenAPI, where the console reads it."""
        return handler(core) | {"x-applies": vars(self)}


_TREE, _BOOSTING = Applies(("tree",)), Applies(("boosting",))
_ENSEMBLES, _SCORECARD = Applies(("forest", "extra_trees", "boosting")), Applies(("scorecard",))
_SIZED_TREES: tuple[Kind, ...] = ("tree", *_ENSEMBLES.kinds)
_ONE_TARGET = Applies(one_target=True)
_STOPPING = Applies(needs=("early_stopping", True))
_SURROGATES = Applies(needs=("missing", "surrogate"))
_SEARCHED: tuple[Kind, ...] = ("tree", "forest", "boosting", "scorecard")  # Extra trees draw.


HoldoutFrom = TypedDict("HoldoutFrom", {"column": str, "from": str | int | float})


class ColumnLevels(TypedDict):
    column: str
    levels: Annotated[list[Label], Field(min_length=1, max_length=1000)]


class PointScale(TypedDict):
    """`score` stands for `odds` to 1 on the favourable class, and `double` more for twice that."""

    score: Annotated[float, Field(ge=-1e6, le=1e6)]
    odds: Annotated[float, Field(ge=1e-6, le=1e6)]
    double: Annotated[float, Field(ge=1, le=1e6)]


def _one_of(wanted: str) -> WrapValidator:
    """Complain once, and not for each of the forms that an option is not."""

    def validate(given: Any, check: Callable[[Any], Any]) -> Any:
        try:
            return check(given)
        except ValidationError:
            raise PydanticCustomError("form", f"Input should be {wanted}") from None

    return WrapValidator(validate)


Holdout = Annotated[
    Share | HoldoutFrom | ColumnLevels | None,
    _one_of("a share between 0 and 1, or a column with either from or a list of levels"),
]
EventColumn = Annotated[
    str | ColumnLevels | None, _one_of("a column's name, or a column with a list of levels")
]


class Policy(Options):
    cutoff: Annotated[dict[str, Annotated[float, Field(ge=0, le=1)]] | None, _ONE_TARGET] = None
    """Of two classes, predict this one from this probability up, as in {"bad": 0.1}."""
    favourable: Annotated[Label | None, _ONE_TARGET] = None
    """The outcome that the subject wants: a class, or "high" or "low"."""
    reason_codes: Annotated[
        dict[str, dict[Literal["code", "text", "missing"], Text]] | None, _ONE_TARGET
    ] = {}
    """Reasons in your words: {"Income": {"code": "R01", "text": "…", "missing": "…"}}."""
    strict: Strict | None = False
    """The warnings that refuse a scoring request instead, as in ["unseen_category"], or true."""
    fixed: Annotated[list[str] | None, _ONE_TARGET] = []
    """Features that no counterfactual may change."""


POLICY = tuple(Policy.model_fields)


class VersionOptions(OfTable, Policy):
    """How a version was trained. One that was stored before an option existed has its default."""

    target: str | int | Annotated[list[str | int], Field(min_length=1, max_length=MAX_TARGETS)]
    """The column to predict, by name or position, where -1 is the last. A list gives several."""
    task: Task | None = None
    """By default, classification for text, booleans and integers of at most 20 values."""
    exposure: Annotated[str | None, _ONE_TARGET] = None
    """The column of time at risk. The target is then a count, and the model predicts its rate."""
    event: Annotated[EventColumn, Applies(("tree",), one_target=True)] = None
    """For survival: the column that is 1 for an event, or a column and the levels that are."""
    features: list[str] | None = None
    """The columns to use. By default all that have no other role, but for ids and empty ones."""
    ignore: list[str] = []
    """Columns to leave out."""
    protected: list[str] = []
    """Columns that are never features, and by which the report compares outcomes."""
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
    class_weight: Annotated[
        Literal["balanced"] | dict[str, Annotated[float, Field(ge=1e-9, le=1e9)]] | None,
        _ONE_TARGET,
    ] = None
    """"balanced", or a weight for each class, as in {"bad": 3}. Classes left out weigh 1."""
    loss: Annotated[
        dict[str, dict[str, Annotated[float, Field(ge=0, le=1e9)]]] | None, _ONE_TARGET
    ] = None
    """The cost of each mistake by actual class, as in {"bad": {"good": 5}}. The rest cost 1."""
    kind: Kind = "tree"
    """One readable tree, a scorecard that adds up a few small ones, or an ensemble of many."""
    max_splits: Annotated[int, Field(ge=1, le=MAX_SPLITS), _SCORECARD] = 31
    """The most splits in a whole scorecard. Cross-validation chooses how many."""
    points: Annotated[PointScale | None, _SCORECARD] = None
    """Whole points, as in {"score": 600, "odds": 50, "double": 20}. It needs favourable."""
    n_estimators: Annotated[int, Field(ge=1, le=10_000), _ENSEMBLES] = 100
    """The trees of a forest, or the rounds of boosting."""
    max_features: Annotated[
        Literal["sqrt", "log2"] | Count | Annotated[float, Field(gt=0, le=1)] | None, _ENSEMBLES
    ] = None
    """How many features each node of an ensemble draws: a number, or a share such as 0.5."""
    learning_rate: Annotated[float, Field(gt=0, le=1), _BOOSTING] = 0.1
    """The part of each boosted tree's step that is taken."""
    l2_regularization: Annotated[float, Field(ge=0, le=1e12), _BOOSTING] = 1.0
    """Pulls each boosted leaf toward 0."""
    subsample: Annotated[float, Field(gt=0, le=1), _BOOSTING] = 1.0
    """The share of the rows that each round of boosting draws."""
    early_stopping: Annotated[bool, _BOOSTING] = False
    """Set some rows aside, and keep the rounds up to the one that does best on them."""
    validation_fraction: Annotated[float, Field(ge=0.01, le=0.5), _STOPPING] = 0.1
    """The share of the rows that early stopping sets aside."""
    n_iter_no_change: Annotated[Count, _STOPPING] = 10
    """Early stopping gives up after this many rounds with no gain."""
    criterion: CriterionName | None = None
    """By default gini for classes (log_loss in boosting), poisson for rates, else squared_error."""
    scale_targets: bool | None = None
    """Weigh several numbers alike, each by its standard deviation. By default true if pruned."""
    splitter: Annotated[
        Splitter, Applies(_SEARCHED, boosting_default="histogram", scorecard_default="histogram")
    ] = "exact"
    """histogram cuts only between quantile bins, which is quicker on large tables."""
    max_bins: Annotated[
        int,
        Field(ge=2, le=MAX_BINS),
        Applies(needs=("splitter", "histogram"), scorecard_default=64),
    ] = MAX_BINS
    """The most bins for each feature, with the histogram splitter."""
    search: Annotated[SearchName, _TREE] = "greedy"
    """lookahead chooses each split by the subtree that it leads to. It needs a limit on size."""
    missing: Annotated[MissingName, _TREE] = "learn"
    """learn tries gaps on both sides of each split. surrogate places them by other features."""
    max_surrogates: Annotated[int, Field(ge=0, le=100), _SURROGATES] = 5
    """The most surrogates for each split."""
    surrogate_style: Annotated[SurrogateStyle, _SURROGATES] = "total"
    """total counts a surrogate's own gaps against it. shared judges it on rows that have both."""
    monotonic: Annotated[dict[str, Literal["increasing", "decreasing"]], _ONE_TARGET] = {}
    """How the value, or the probability of favourable, must move as a feature rises."""
    shrinkage: Annotated[Annotated[float, Field(ge=0, le=1e12)] | Literal["auto"] | None, _TREE] = (
        None
    )
    """Pulls values toward their ancestors', as if by so many rows. By default "auto" if pruned."""
    max_depth: Annotated[Count | None, Applies(scorecard_default=3)] = None
    """The most splits from the root to a leaf, or in a scorecard the most features in a line."""
    max_leaf_nodes: Annotated[Count | None, Applies(_SIZED_TREES, boosting_default=31)] = None
    """The most leaves. The tree then grows best first."""
    min_samples_split: Annotated[int, Field(ge=2, le=LARGEST)] | Share = 2
    """The fewest rows in a node that may be split, or a share of all rows, such as 0.05."""
    min_samples_leaf: Annotated[
        Count | Share, Applies(boosting_default=20, scorecard_default=10)
    ] = 1
    """The fewest rows in a leaf, or a share of all rows, such as 0.01."""
    min_impurity_decrease: Annotated[Size, Applies(_SIZED_TREES)] = 0.0
    """The least fall in impurity, times the node's share of the weight, that earns a split."""
    ccp_alpha: Annotated[Size, Applies(("tree", "forest", "extra_trees"))] = 0.0
    """Prune at this price for a leaf, in units of impurity."""
    category_penalty: Annotated[float, Field(ge=0, le=1e6)] = 2.0
    """Offsets the luck of a category with over 10 levels. 0 is textbook CART."""
    thresholds: Annotated[ThresholdStyle, Applies(_SEARCHED)] = "midpoint"
    """round takes the number with the fewest digits that cuts the training rows the same way."""
    steps: dict[str, Annotated[float, Field(ge=1e-12, le=1e12)]] = {}
    """Cut a feature only at multiples of its step, as in {"age": 5, "Income": 1000}."""
    folds: Folds = 5
    """Folds of cross-validation: by default 10 where they prune. 0 skips them."""
    group: str | None = None
    """Rows that are equal in this column share a fold."""
    time: str | None = None
    """The column that says when each row happened. Each fold is then tested on later rows."""
    holdout: Holdout = None
    """Rows only to test on: 0.2, {"column": …, "from": …} or {"column": …, "levels": […]}."""
    seed: Seed = 0
    """Decides how rows are dealt into folds and a holdout, and an ensemble's draws."""
    prune: Annotated[bool | None, _TREE] = None
    """Prune one tree by cross-validation. By default true, unless you limit its size yourself."""
    keep_data: bool = True
    """Keep the columns that the version uses, for as long as it lasts, for /prune."""
    description: Description | None = None
    """Free text."""

    @property
    def event_column(self) -> str | None:
        return self.event["column"] if isinstance(self.event, dict) else self.event

    @property
    def other_columns(self) -> list[str]:
        """The columns that have a role besides those of feature and target."""
        by = self.holdout["column"] if isinstance(self.holdout, dict) else None
        named = [self.weight, self.exposure, self.event_column, self.group, self.time, by]
        named += self.protected
        return [name for name in named if name is not None]


class TrainOptions(VersionOptions, Publishing):
    """Policy that is left out is inherited from the version that callers get. null clears it."""


class InspectOptions(VersionOptions):
    """Those of /train, less `model` and `publish`. Only those that bear on reading count."""

    target: str | int | Annotated[list[str | int], Field(max_length=MAX_TARGETS)] = []
    """As in /train. Without it, each column is read from all the rows, and no leak is sought."""


APPLIES = {
    name: each
    for name, field in VersionOptions.model_fields.items()
    for each in field.metadata
    if isinstance(each, Applies)
}


class PruneOptions(OfTable, Publishing):
    version: Count | str | None = None
    """A number, an alias, or "latest", which is the default."""
    alpha: Size | None = None
    """Take the best subtree at this price for a leaf."""
    max_leaf_nodes: Count | None = None
    """Take the largest subtree on the path that has at most this many leaves."""
    nodes: Annotated[list[NodeId], Field(min_length=1)] | None = None
    """Make leaves of these nodes of the named version itself."""
    rule: Rule = "min"
    """one_se takes the smallest tree within one standard error of the best."""
    cost: CostName = "impurity"
    """What alpha is traded against. error is the share of rows misclassified."""
    metric: Metric | None = None
    """How held-out rows are scored. By default brier, squared or absolute error, or deviance."""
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
