"""A scorecard's explanations: the lines that hold, the points lost, and what would win them."""

from collections.abc import Callable
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from espalier.operations.scoring.card import cutoff_ticks, features_of, lines_of
from espalier.operations.scoring.outputs import Entry, written
from espalier.operations.scoring.reasons import Included, check_work
from espalier.operations.scoring.score import row_answers
from espalier.store.version import LoadedVersion
from espalier_engine.explanation.card_search import CardCounterfactual, CardSearch
from espalier_engine.explanation.points_lost import Loss, losses_of
from espalier_engine.model.decision import Answers


class _Line(NamedTuple):
    entry: Entry
    tested: list[int]  # The features of its conditions.
    losses: dict[int, list[Loss]]  # By the sign of the points that are favourable. So is `lost`.
    lost: dict[int, float]


class _Cause(NamedTuple):
    """Why a row lost points, in one term or several. All but `ticks` is of the chief term."""

    term: int
    chief: Loss
    fact: Entry  # The chief loss as a reason, without the user's words.
    ticks: list[float]


def _term(version: LoadedVersion, term: int) -> dict[int, _Line]:
    """What all the rows share that take each of a term's lines, by its leaf."""
    card, found = version.model.card, {}
    features, losses = features_of(card, term), {s: losses_of(card, term, s) for s in (1, -1)}
    places = {each.name: index for index, each in enumerate(card.schema.features)}
    for place, (leaf, line) in enumerate(lines_of(card, term).items()):
        tested = list(dict.fromkeys(places[each["feature"]] for each in line["conditions"]))
        entry = {"features": features, "line": place, **line}
        entry["conditions"] = written(line["conditions"])
        own = {sign: each[leaf] for sign, each in losses.items()}
        ticks = np.array([sum(loss.ticks for loss in each) for each in own.values()], np.float64)
        lost = dict(zip(own, card.written(ticks).tolist(), strict=True))
        found[leaf] = _Line(entry, tested, own, lost)
    return found


class CardIncluded(Included):
    def entries(self) -> list[Entry]:
        """Each row's answer, with the line of each term that holds."""
        routed, card = self._routed, self._model.card
        check_work(routed.run.rows * len(card.terms), "steps")
        entries = row_answers(routed.version, routed.answers, routed.leaves, routed.values)
        base = card.written(np.array(card.base_ticks)).item()
        for row, (entry, lines) in enumerate(zip(entries, self._lines, strict=True)):
            values, sign = self._values(row), self._sign(row)
            entry["base"] = base
            entry["lines"] = [self._held(row, line, values, sign) for line in lines]
        return entries

    @cached_property
    def _lines(self) -> list[list[_Line]]:
        """[row, term]"""
        version, card = self._routed.version, self._model.card
        terms = {
            each: version.remembered(_term, each, len(card.trees[each])) for each in card.terms
        }
        leaves = card.lines(self._rows).T.tolist()
        return [[lines[own[term]] for term, lines in terms.items()] for own in leaves]

    def _held(self, row: int, line: _Line, values: dict[int, float], sign: int) -> Entry:
        features, met = self._schema.features, self._routed.encoded.unseen
        observed = {features[f].name: features[f].decode(values[f]) for f in line.tested}
        entry = line.entry | {"observed": observed, "points_lost": line.lost.get(sign)}
        if met and (unseen := {name: met[name, row] for name in observed if (name, row) in met}):
            entry["unseen"] = unseen
        return entry

    def _sign(self, row: int) -> int:
        """1 if more points are better for this row, -1 if fewer are, and 0 if that is not known."""
        if self._favourable is None:
            return 0
        if classes := self._schema.target.classes:
            return 1 if self._favourable == classes[self._model.card.scaling.slope > 0] else -1
        if self._options.desired is None or self._is_favourable[row]:
            return 1 if self._favourable == "high" else -1
        return -1 if self._is_too_high(row) else 1

    def _reasons_of(self, row: int) -> list[Entry]:
        """The terms that lost the most. Those that lost by the same facts are one reason."""
        sign, values, reasons = self._sign(row), self._values(row), list[Entry]()
        by_facts: dict[str, _Cause] = {}
        for term, line in sorted(enumerate(self._lines[row]), key=lambda each: -each[1].lost[sign]):
            if not (losses := line.losses[sign]):
                break
            facts = [self._reason(row, f, side, values[f], is_plain=True) for f, _, side in losses]
            text = "; ".join(each["text"] for each in facts)
            cause = by_facts.setdefault(text, _Cause(term, losses[0], facts[0], []))
            cause.ticks.extend(loss.ticks for loss in losses)
        causes = sorted(by_facts.items(), key=lambda each: -sum(each[1].ticks))
        for text, (term, chief, fact, ticks) in causes[: self._options.max_reasons]:
            reason = self._reason(row, chief.feature, chief.side, values[chief.feature])
            if reason["text"] == fact["text"]:
                reason["text"] = text
            elif any(reason["text"] == earlier["text"] for earlier in reasons):
                reason = fact | {"text": text}  # The user's words are said only once.
            lost = self._model.card.written(np.array(sum(ticks))).item()
            reasons.append({"term": term, **reason, "points_lost": lost})
        return reasons

    def _searcher(self, fixed: list[int]) -> Callable[[int], list[Entry] | None]:
        card, training = self._model.card, self._routed.version.training
        wanted, one_hot = self._wanted(), training.one_hot
        search = CardSearch(card, training.profiles, wanted, fixed, self._count, one_hot)

        def nearest(row: int) -> list[Entry] | None:
            own = search.of(self._with_flags(row))
            found = list(islice(own, self._options.max_counterfactuals))
            if found or own.is_exact:
                return [self._scored(row, each) for each in found]
            cause = "the search for a counterfactual ended early with none, though one may exist"
            self._warn([row], code="search_cut_short", cause=cause)
            return None

        return nearest

    def _wanted(self) -> range:
        """The ticks of the scores that are favourable."""
        card, _ = self._model.card, self._is_favourable  # Which refuses unusable options.
        if (desired := self._options.desired) is None:
            cutoff = cutoff_ticks(card)
            favourable = self._schema.target.classes.index(self._favourable)
            is_high = favourable == (card.scaling.slope > 0)
            return range(cutoff, card.span.stop) if is_high else range(card.span.start, cutoff)
        low, high = desired
        return range(
            card.least_ticks(lambda value: low is None or value.item() >= low),
            card.least_ticks(lambda value: high is not None and value.item() > high),
        )

    def _scored(self, row: int, found: CardCounterfactual) -> Entry:
        card, ticks = self._model.card, np.array([found.ticks])
        answers = Answers(card.schema, card.decision, card.values_at(card.scaling.points(ticks)))
        entry = self._counterfactual(row, found.changes, found.distance, answers.predictions[0])
        return entry | {"score": card.written(ticks).item(), "exact": found.is_exact}
