"""What an explanation may include beyond the path: contributions, reasons and counterfactuals."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from espalier.contract.limits import limits, stated
from espalier.contract.options import ONLY_WITH, Inclusions
from espalier.contract.problems import MAX_LISTED, Notice, Problem, counted
from espalier.operations.scoring.outputs import Entry, as_entries, by_output
from espalier.operations.scoring.policy import find_features, settle_favourable
from espalier.operations.scoring.score import Routed
from espalier.tables.cells.encoding import Encoder
from espalier_engine.data.schema import label_text
from espalier_engine.explanation.conditions import Range, path_to
from espalier_engine.explanation.contributions import Shapley, contributions
from espalier_engine.explanation.counterfactuals import Search
from espalier_engine.explanation.wording import (
    change_text,
    fact_text,
    outcome_text,
    predicted_name,
    quoted,
)
from espalier_engine.runtime.arrays import Flags, Floats, Ints
from espalier_engine.runtime.errors import OneTreeOnlyError

_NEGLIGIBLE = 1e-12  # Of the values at hand. A contribution below this is rounding.
_CLEARLY = (0.25, 0.75)  # Among the deciles, where a value is low and where it is high.


class Included:
    """Computes the parts that `include` names, each by the method of that name."""

    def __init__(self, routed: Routed, options: Inclusions) -> None:
        for name in options.given(*ONLY_WITH):
            if ONLY_WITH[name].isdisjoint(options.include):
                wanted = " or ".join(sorted(ONLY_WITH[name]))
                detail = f"{name} has no effect unless include has {wanted}."
                raise Problem("conflicting_options", detail)
        self._routed, self._options, self._model = routed, options, routed.version.model
        is_searchable = self._model.has_leaves or self._model.has_points
        if not is_searchable and "counterfactuals" in options.include:
            raise OneTreeOnlyError
        self._schema, self._rows = self._model.schema, routed.encoded.values.T
        given = options.favourable
        if self._schema.several and (given is not None or set(options.include) - {"contributions"}):
            detail = "A list of targets has no favourable outcome. Include only contributions."
            raise Problem("conflicting_options", detail)
        given = routed.version.options.favourable if given is None else given
        self._favourable = settle_favourable(given, self._schema.targets[0])
        nodes = 2 * routed.version.facts.leaves * len(self._schema.targets)
        check_work(routed.run.rows * nodes, "nodes")

    def add_to(self, entries: list[Entry]) -> None:
        for name in sorted(set(self._options.include)):
            for entry, part in zip(entries, getattr(self, name)(), strict=True):
                entry[name] = part

    def contributions(self) -> list[Any]:
        schema, found = self._schema, []
        check_work(self._routed.run.rows * len(schema.features) * len(schema.targets), "steps")
        names = [each.name for each in schema.features]
        for target, part, (outputs, shapley) in zip(
            schema.targets, schema.outputs, self.shapley, strict=True
        ):
            every = np.zeros((len(self._rows), len(names)))
            every[:, self._model.features] = shapley.values
            labels = target.labels[outputs - part.start] if target.classes else [None] * len(every)
            columns: dict[str, Any] = {
                "class": labels,
                "scale": [self._model.scale] * len(every),
                "base": shapley.base.tolist(),
                "output": shapley.output.tolist(),
                "values": [dict(zip(names, row, strict=True)) for row in every.tolist()],
            }
            found.append(as_entries(columns))
        return [by_output(schema, each) for each in zip(*found, strict=True)]

    def reasons(self) -> list[list[Entry]]:
        return self._for_each_adverse_row(
            self._reasons_of,
            "no_reasons",
            "no feature that was consulted counts against the subject, so the outcome is owed to "
            "the starting value and the policy",
        )

    def counterfactuals(self) -> list[list[Entry]]:
        if not self._schema.has_classes and self._options.desired is None:
            name = predicted_name(self._schema.target)
            detail = (
                f"Counterfactuals need desired: the favourable range of {name}, as [low, high]."
            )
            raise Problem("desired_required", detail)
        version = self._routed.version
        names = [*self._options.fixed, *(version.options.fixed or ())]
        fixed = find_features(names, self._schema, "fixed")
        if not version.training.profiles:
            raise _no_statistics("Counterfactuals need each feature's training range and spread")
        return self._for_each_adverse_row(
            self._searcher(fixed),
            "no_counterfactual",
            "no change to the features that may change gives the wanted outcome",
        )

    def _searcher(self, fixed: list[int]) -> Callable[[int], list[Entry] | None]:
        """Return what finds a row's counterfactuals."""
        model, training, wanted = self._model, self._routed.version.training, self._is_favourable
        search = Search(model, training.profiles, wanted, fixed, self._count, training.one_hot)

        def nearest(row: int) -> list[Entry]:
            found = islice(search.nearest(self._with_flags(row)), self._options.max_counterfactuals)
            return [
                self._counterfactual(row, changes, distance, model.at_nodes.predictions[leaf])
                | {"leaf": int(model.tree.ids[leaf])}
                for changes, leaf, distance in found
            ]

        return nearest

    def _count(self, steps: int = 1) -> None:
        work = self._routed.run.work
        work["opened"] = work.get("opened", 0) + steps
        check_work(work["opened"], "steps")

    @cached_property
    def shapley(self) -> list[tuple[Ints, Shapley]]:
        """For each target, the entry of the value that is explained, and its Shapley values."""
        model, leaves, found = self._model, self._routed.leaves, []
        if not all(tree.statistics.weight[0] for tree in model.trees):
            raise _no_statistics("Contributions and reasons need the training weight of each leaf")
        for output, target in enumerate(self._schema.targets):
            entries = np.full(len(leaves), self._schema.outputs[output].start)
            if target.classes and self._favourable is None:
                entries += self._routed.answers.decided[output][leaves]
            elif target.classes:
                entries += target.classes.index(self._favourable)
            found.append((entries, contributions(model, self._rows, entries)))
        return found

    @cached_property
    def _is_favourable(self) -> Flags:
        """Whether each answer is favourable. Without `desired`, no number is."""
        classes, desired = self._schema.target.classes, self._options.desired
        if self._favourable is None:
            ends = "" if classes else f': "low" or "high" {predicted_name(self._schema.target)}'
            raise Problem(
                "favourable_required",
                "Reasons and counterfactuals need favourable, the outcome that the subject wants"
                f"{ends}. Give it here, or set it with /revise.",
            )
        if classes and desired is not None:
            raise Problem("conflicting_options", "desired is for a regression. Leave it out.")
        if classes:
            return np.asarray(self._routed.answers.decided[0] == classes.index(self._favourable))
        value = self._routed.answers.value[:, 0]
        if desired is None:
            return np.zeros(len(value), np.bool_)
        low = -np.inf if desired[0] is None else desired[0]
        high = np.inf if desired[1] is None else desired[1]
        if low > high:
            raise Problem("invalid_option", "desired is [low, high]. Give the lower end first.")
        return (value >= low) & (value <= high)

    def _for_each_adverse_row(
        self, entries_of: Callable[[int], list[Entry] | None], code: str, cause: str
    ) -> list[list[Entry]]:
        """Warn of the rows that have no entries. None is for one that is warned of already."""
        is_adverse = (~self._is_favourable[self._routed.leaves]).tolist()
        found = [entries_of(row) if adverse else [] for row, adverse in enumerate(is_adverse)]
        if rows := [row for row, adverse in enumerate(is_adverse) if adverse and found[row] == []]:
            self._warn(rows, code, cause)
        return [each or [] for each in found]

    def _warn(self, rows: list[int], code: str, cause: str) -> None:
        first = self._routed.table.numbers[rows[:MAX_LISTED]].tolist()
        notice = Notice(code=code, message="", rows=first, count=len(rows))
        self._routed.notices.tally(notice, lambda count: f"In {counted(count, 'row')}, {cause}.")

    def _values(self, row: int) -> dict[int, float]:
        features = self._model.features.tolist()
        return dict(zip(features, self._rows[row].tolist(), strict=True))

    def _with_flags(self, row: int) -> dict[int, float]:
        flags = {index: float(cells[row]) for index, cells in self._flags.items()}
        return flags | self._values(row)

    @cached_property
    def _flags(self) -> dict[int, Floats]:
        """The other flags of each one-hot set that the tree consults, where they were sent."""
        required, table, found = set(self._model.features.tolist()), self._routed.table, {}
        sets = (set(each.features) for each in self._routed.version.training.one_hot)
        for index in set().union(*(each for each in sets if each & required)) - required:
            with suppress(Problem):  # It is not required, so it may hold anything.
                found[index] = Encoder(self._schema, [index]).encode(table, "missing").values[0]
        return found

    def _reasons_of(self, row: int) -> list[Entry]:
        values, found = self._values(row), self.shapley[0][1]
        shapley, region = dict(zip(values, found.values[row].tolist(), strict=True)), None
        if self._model.has_leaves:
            leaf = int(self._routed.leaves[row])
            steps, region = path_to(leaf, self._model.tree, self._schema, values)
            on_path = {step.surrogate[0] if step.surrogate else step.feature for step in steps}
            shapley = {feature: shapley[feature] for feature in sorted(on_path)}
        harm = {f: each * (1 if self._is_too_high(row) else -1) for f, each in shapley.items()}
        least = _NEGLIGIBLE * (abs(found.base[row]) + abs(found.output[row]))
        adverse = sorted((f for f in harm if harm[f] > least), key=lambda f: -harm[f])
        return [
            self._reason(row, f, region[f] if region else None, values[f])
            | {"contribution": shapley[f]}
            for f in adverse[: self._options.max_reasons]
        ]

    def _is_too_high(self, row: int) -> bool:
        if (desired := self._options.desired) is None:
            return not self._schema.has_classes and self._favourable == "low"
        return desired[1] is not None and bool(self._routed.values[row, 0] > desired[1])

    def _reason(
        self, row: int, index: int, allowed: Range | None, value: float, is_plain: bool = False
    ) -> Entry:
        """Word one reason. Where the user's text is untrue, both it and its code are left out."""
        feature = self._schema.features[index]
        policy = self._routed.version.options
        is_as_meant = policy.favourable in (None, self._favourable) and not is_plain
        own = (policy.reason_codes or {}).get(feature.name, {}) if is_as_meant else {}
        if (observed := feature.decode(value)) is not None:
            fact = fact_text(feature, allowed.conditions(feature) if allowed else [], observed)
            is_true = "text" in own and not self._is_against_trend(row, index, allowed, value)
            words = own["text"] if is_true else None
        elif unseen := self._routed.encoded.unseen.get((feature.name, row)):
            fact = f"{quoted(feature.name)} is {quoted(unseen)}, which training never saw"
            words = None
        else:
            fact, words = f"{quoted(feature.name)} is missing", own.get("missing")
        code = own.get("code") if words or "text" not in own else None
        return {"feature": feature.name, "observed": observed, "code": code, "text": words or fact}

    def _is_against_trend(self, row: int, index: int, allowed: Range | None, value: float) -> bool:
        """Whether this value is high where it is mostly low ones that count against a subject.

        Or the reverse. Words such as "too low" were written for the usual case.
        """
        feature, profiles = self._schema.features[index], self._routed.version.training.profiles
        # On a card, even a constrained feature's best value may lose points, to a gap.
        is_constrained = feature.name in self._routed.version.options.monotonic
        if feature.takes_subsets or (is_constrained and not self._model.has_points):
            return False
        is_low_adverse = (self._trends[index] > 0) != self._is_too_high(row)
        if allowed and allowed.levels is not None:
            return (len(feature.levels) - 1 if is_low_adverse else 0) in allowed.levels
        if allowed:
            return bool(np.isinf(allowed.up_to if is_low_adverse else allowed.above))
        if not (profiles and profiles[index].edges):
            return False
        low, high = np.quantile(profiles[index].edges, _CLEARLY)
        return bool(value > high if is_low_adverse else value < low)

    @cached_property
    def _trends(self) -> Floats:
        classes = self._schema.target.classes
        return self._model.prevailing_trends(classes.index(self._favourable) if classes else 0)

    def _counterfactual(
        self, row: int, to: dict[int, float], distance: float, predicted: np.ndarray
    ) -> Entry:
        values, changes, phrases = self._with_flags(row), dict[str, Any](), []
        for index, value in sorted(to.items()):
            feature = self._schema.features[index]
            old = feature.decode(values.get(index, np.nan))
            old = self._routed.encoded.unseen.get((feature.name, row), old)
            new = feature.decode(value)
            is_whole = isinstance(new, float) and len(label_text(new)) < 16 and new.is_integer()
            changes[feature.name] = int(value) if is_whole else new
            phrases.append(change_text(feature, old, new))
        predictions = predicted.tolist()
        return {
            "changes": changes,
            "distance": distance,
            "prediction": predictions[0],
            "text": f"If {' and '.join(phrases)}, then {outcome_text(self._schema, predictions)}",
        }


def _no_statistics(need: str) -> Problem:
    detail = f"{need}, which the imported file lacks. Do without them, or train the model here."
    return Problem("statistics_missing", detail)


def check_work(amount: int, unit: str) -> None:
    if amount > getattr(limits(), limit := f"max_explained_{unit}"):
        raise Problem(
            "too_many_rows",
            f"What is included takes {amount:,} {unit} or more, and {stated(limit)}. Explain "
            "fewer rows at a time, or prune the tree.",
        )
