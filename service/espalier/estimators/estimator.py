"""What a classifier and a regressor share: fitting, explaining, pruning and publishing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from espalier.contract.options import ExplainOptions, ScoreOptions
from espalier.contract.problems import did_you_mean, listed
from espalier.contract.training_options import PruneOptions, TrainOptions
from espalier.estimators import showing
from espalier.estimators.calls import (
    NAME,
    OwnWorkers,
    as_value_errors,
    checked,
    compile_kernels,
)
from espalier.estimators.parameters import Parameters, changed_options, without_idle_folds
from espalier.estimators.tables import Sent, column_of, table_of, unused_name
from espalier.operations.scoring.explain import explanation_columns
from espalier.operations.scoring.outputs import record_batch
from espalier.operations.scoring.score import Routed, route
from espalier.operations.training.prune import pruned, refuse_conflicts
from espalier.operations.training.table import as_kept
from espalier.operations.training.train import take_in, trained
from espalier.store.packing import pack, unpack
from espalier.store.version import LoadedVersion
from espalier.tables.cells.table import Table
from espalier.tables.submission import with_spelling
from espalier_client._errors import warn_of
from espalier_client._frames import on_index
from espalier_engine.runtime.threads import Progress, Threads

if TYPE_CHECKING:
    from espalier_client import Client, Version

_SPELLING = ("decimal", "date_order", "last_year")


@dataclass(frozen=True)
class Fitted:
    version: LoadedVersion
    columns: list[str]  # Of X in training.
    table: Table | None  # X and y, for pruning. A pickle leaves it out.
    scoring: ScoreOptions


class TreeEstimator(Parameters, BaseEstimator):
    _fitted: Fitted

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on X and y as /train would on a table of both."""
        compile_kernels()
        with as_value_errors():
            sent, stated = Sent(X), changed_options(self, self.get_params())
            columns = dict(zip(sent.names, sent.columns(range(sent.width)), strict=True))
            if typed := [n for n, each in columns.items() if _is_unordered_category(each)]:
                ordered = stated.get("ordered", ())
                typed = [name for name in typed if name not in ordered]
                stated["categorical"] = [*dict.fromkeys([*stated.get("categorical", ()), *typed])]
            targets = _targets(y, sent)
            stated["target"] = list(targets) if len(targets) > 1 else next(iter(targets))
            columns |= {name: self._target_column(each, name) for name, each in targets.items()}
            if sample_weight is not None:
                if "weight" in stated:
                    raise ValueError("weight and sample_weight each weigh the rows. Give one.")
                stated["weight"] = unused_name("sample_weight", list(columns))
                columns[stated["weight"]] = _weights(sample_weight, sent.rows)
            options = without_idle_folds(checked(stated | self._task(), TrainOptions))
            table = with_spelling(table_of(columns, sent.rows, sent.labels is not None), options)
            with self._threads() as threads:
                version = trained(NAME, take_in(table, options), OwnWorkers(threads, Progress()))
            self._learn_labels(version, list(targets.values()))
        self._fitted = Fitted(version, sent.names, table, _scoring_options(version))
        self.n_features_in_ = sent.width
        self.__dict__.pop("feature_names_in_", None)
        if sent.labels is not None and all(isinstance(each, str) for each in sent.labels):
            self.feature_names_in_ = np.array(sent.labels, object)
        warn_of(version.facts.warnings)
        return self

    def explain(self, X: Any, **options: Any) -> pd.DataFrame:
        """Return each row's prediction and rule, on the index of X. Options are /explain's."""
        with as_value_errors():
            usual = self._require_fit().scoring.model_dump(exclude_unset=True)
            chosen, sent = checked(usual | options, ExplainOptions), Sent(X)
            if unsuited := chosen.given("record", "subject", "id", "numbered", "only", "version"):
                raise ValueError(f"{unsuited[0]} is for a server's /explain. Leave it out.")
            routed = self._route(sent, chosen)
            frame = on_index(record_batch(explanation_columns(routed, chosen)), sent.index)
        warn_of(routed.notices)
        return frame

    def rules(self) -> pd.DataFrame:
        """Return the rule of each leaf, or each line of a scorecard."""
        with as_value_errors():
            return showing.rules_frame(self._require_fit().version)

    @property
    def prune(self) -> Callable[..., Self]:
        """Prune the grown tree in place, with /prune's options or by held-out X and y.

        `prune` is a parameter too. Assigning it sets that, and `get_params` reads it.
        """
        return self._prune

    @prune.setter
    def prune(self, parameter: bool | None) -> None:
        self._prune_parameter = parameter

    def publish(self, client: "Client", model: str, **options: Any) -> "Version":
        """Make this the next version of a server's model. No training row is sent."""
        content = pack(self._require_fit().version)
        return client.import_model(model, content, format="espalier", **options)

    @property
    def version_(self) -> dict[str, Any]:
        """What /train would answer: the digest, the scores, the warnings and the rest."""
        return showing.as_answered(self._require_fit().version.facts.as_answer())

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in impurity."""
        fitted = self._require_fit()
        shares = {each["name"]: each["importance"] for each in fitted.version.facts.features}
        return np.array([shares.get(name, 0.0) for name in fitted.columns])

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep=False), "prune": self._prune_parameter}

    def __getstate__(self) -> dict[str, Any]:
        """Hold the model in the store's format, which later releases read, and no training row."""
        state = {name: each for name, each in vars(self).items() if name != "_fitted"}
        if self.__sklearn_is_fitted__():
            state["_fitted"] = pack(self._fitted.version), self._fitted.columns
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_fitted" in state:
            content, columns = state["_fitted"]
            with as_value_errors():
                version = unpack(content, NAME, None, with_grown=True)
            self._fitted = Fitted(version, columns, None, _scoring_options(version))

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.multi_output = self.kind not in ("boosting", "scorecard")
        return tags

    @property
    def _repr_html_(self) -> Callable[[], str]:
        drawing = self.__sklearn_is_fitted__() and showing.as_html(self._fitted.version)
        return (lambda: drawing) if drawing else super()._repr_html_

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        drawing = self.__sklearn_is_fitted__() and showing.as_html(self._fitted.version)
        if drawing:
            return {"text/plain": repr(self), "text/html": drawing}
        return dict(super()._repr_mimebundle_(**options))

    def _task(self) -> dict[str, str]:
        raise NotImplementedError

    def _target_column(self, values: pd.Series, name: str) -> pa.Array:
        return column_of(values, name)

    def _learn_labels(self, version: LoadedVersion, targets: Sequence[pd.Series]) -> None:
        """Note how the model's classes were spelled in y."""

    def _require_fit(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted

    def _threads(self) -> Threads:
        return Threads(effective_n_jobs(self.n_jobs or 1))

    def _prune(self, X: Any = None, y: Any = None, **options: Any) -> Self:
        fitted = self._require_fit()
        with as_value_errors():
            sent = None if X is None and y is None else self._with_targets(X, y)
            refuse_conflicts(chosen := checked(options, PruneOptions), sent is not None)
            if not (fitted.table or sent or chosen.given("alpha", "max_leaf_nodes", "nodes")):
                raise ValueError(
                    "Cross-validation needs the training rows, which a pickle or a copy does not "
                    "hold. Give held-out X and y, alpha or max_leaf_nodes, or fit again."
                )
            whole = fitted.table and as_kept(fitted.table, fitted.version)
            with self._threads() as threads:
                workers = OwnWorkers(threads, Progress())
                version = pruned(fitted.version, whole, sent, chosen, workers)
        self._fitted = replace(fitted, version=version.with_facts(parent=None))
        warn_of(version.facts.warnings)
        return self

    def _predicted(self, X: Any) -> Routed:
        with as_value_errors():
            routed = self._route(Sent(X), self._require_fit().scoring)
        # Some held-out row always lies outside the range, and a tree takes it like the nearest.
        routed.notices[:] = [n for n in routed.notices if n["code"] != "outside_training_range"]
        return routed

    def _route(self, sent: Sent, options: ScoreOptions) -> Routed:
        version = self._fitted.version
        exposure = version.options.exposure if isinstance(options, ExplainOptions) else None
        names = version.feature_names if options.given("include") else version.need.names
        table = table_of(self._columns(sent, version.need.names, [*names, exposure]), sent.rows)
        return route(version, with_spelling(table, options), options)

    def _with_targets(self, X: Any, y: Any) -> Table:
        """Join other rows to their outcomes, under the names that training gave them."""
        version, sent = self._fitted.version, Sent(X)
        names = [target.name for target in version.model.schema.targets]
        columns = self._columns(sent, version.need.names, self._fitted.columns)
        if len(targets := _targets(y, sent).values()) != len(names):
            raise ValueError(f"y has {len(targets)} columns, and had {len(names)} in training.")
        columns |= {n: self._target_column(own, n) for n, own in zip(names, targets, strict=True)}
        if (weight := version.options.weight) is not None and weight not in self._fitted.columns:
            columns[weight] = pa.array(np.ones(sent.rows))
        return with_spelling(table_of(columns, sent.rows), version.options)

    def _columns(
        self, sent: Sent, required: Any, optional: Sequence[str | None]
    ) -> dict[str, pa.Array]:
        """Find columns by name if both this and training's X have names, and else by position."""
        fitted, names = self._fitted, sent.names
        if sent.labels is None or fitted.version.training.positional:
            names = fitted.columns
        if sent.width != len(names):
            raise ValueError(
                f"X has {sent.width} features, but {type(self).__name__} is expecting "
                f"{len(names)} features as input."
            )
        place = {name: at for at, name in enumerate(names)}
        if lacking := [name for name in required if name not in place]:
            hint = did_you_mean(lacking[0], place.keys() - set(fitted.columns))
            raise ValueError(f"X has no column {listed(lacking)}, which the model needs.{hint}")
        found = [name for name in dict.fromkeys([*required, *optional]) if name in place]
        return dict(zip(found, sent.columns(place[name] for name in found), strict=True))


def _scoring_options(version: LoadedVersion) -> ScoreOptions:
    """Read rows as training did. A column of nothing but gaps earns a warning, not a refusal."""
    spelling = version.options.model_dump(include={*version.options.given(*_SPELLING)})
    return ScoreOptions(model=NAME, absent="missing", **spelling)


def _is_unordered_category(column: pa.Array) -> bool:
    return bool(pa.types.is_dictionary(column.type) and not column.type.ordered)


def _targets(y: Any, sent: Sent) -> dict[str, pd.Series]:
    """Return each column of y, under a name that X does not use."""
    if y is None:
        raise ValueError("This requires y to be passed, but the target y is None.")
    if isinstance(y, pd.DataFrame):
        given = [each for _, each in y.items()]
    elif isinstance(y, pd.Series):
        given = [y]
    else:
        cells = np.asarray(y, object if isinstance(y, list) else None)
        if cells.ndim not in (1, 2):
            raise ValueError(f"y has the shape {cells.shape}. Give a column for each target.")
        name = getattr(y, "name", None)
        given = [pd.Series(each, name=name).infer_objects() for each in np.atleast_2d(cells.T)]
    if not given or len(given[0]) != sent.rows:
        raise ValueError(f"X has {sent.rows:,} rows and y has {len(y):,}. Give one for each.")
    if isinstance(y, pd.DataFrame | pd.Series) and _is_shuffled(y.index, sent.index):
        raise ValueError(
            "y has the index of X in another order, and rows are paired by position. Give "
            "y.loc[X.index], or y.to_numpy() if the positions are right."
        )
    targets: dict[str, pd.Series] = {}
    for place, each in enumerate(given):
        name = each.name if isinstance(each.name, str) else "y" + str(place) * (len(given) > 1)
        targets[unused_name(name, [*sent.names, *targets])] = each
    return targets


def _is_shuffled(one: pd.Index, other: pd.Index | None) -> bool:
    """Whether they hold the same labels in different orders. A reset index labels nothing."""
    if other is None or one.equals(other) or any(_is_reset(each) for each in (one, other)):
        return False
    return bool(one.is_unique and other.is_unique and one.isin(other).all())


def _is_reset(index: pd.Index) -> bool:
    return bool(index.equals(pd.RangeIndex(len(index))))


def _weights(sample_weight: Any, rows: int) -> pa.Array:
    weights = np.array(sample_weight, np.float64)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, and X has {rows:,} rows.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero. Give some rows a weight.")
    return pa.array(weights)
