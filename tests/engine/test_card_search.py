from dataclasses import replace
from itertools import islice, product

import numpy as np
import pytest

from espalier_engine.data.profile import OneHot, profiles_of
from espalier_engine.explanation import card_search
from espalier_engine.explanation.card_search import CardSearch
from espalier_engine.explanation.points_lost import losses_of
from espalier_engine.growth.grower import grow
from espalier_engine.growth.options import GrowthOptions
from espalier_engine.model.scorecard import Scorecard
from espalier_engine.routing.combiner import Combination
from tests.tables import make_dataset

TENTHS, WHOLE, LEVELS, GRADES, FLAGS = 0, 1, 2, 3, [4, 5, 6]
POSSIBLE = [np.arange(6) / 10, np.arange(-2.0, 3), np.arange(4.0), np.arange(3.0), np.arange(3.0)]


def with_flags(units):
    """Rows whose last cell says which flag is set, as rows with the flags."""
    return np.hstack([units[:, :-1], np.eye(3)[units[:, -1].astype(int)]])


def random_card(random):
    units = np.transpose([random.permutation(np.resize(values, 90)) for values in POSSIBLE])
    units[:, :-1][random.random((90, 4)) < 0.15] = np.nan
    table, trees = with_flags(units), []
    while len(trees) < 6 or len({f for tree in trees for f in tree.features}) < 7:
        dataset = make_dataset(table, random.random(90), levels={LEVELS: 4, GRADES: 3})
        features = [
            replace(each, low=np.nanmin(values), high=np.nanmax(values), ordered=place == GRADES)
            for place, (each, values) in enumerate(
                zip(dataset.schema.features, table.T, strict=True)
            )
        ]
        dataset = replace(dataset, schema=replace(dataset.schema, features=tuple(features)))
        tree = grow(dataset, GrowthOptions(max_depth=int(random.integers(1, 4))))
        trees.append(replace(tree, value=random.integers(0, 30, (len(tree), 1)).astype(float)))
    card = Scorecard(dataset.schema, tuple(trees), combination=Combination("identity", (100.0,)))
    return card, dataset, units


def brute_force(card, row, wanted, fixed, spreads):
    """Every counterfactual as (changes, distance), in order, less those that add to another."""
    choices = [
        [now] + [each for each in values if each != now and unit not in fixed]
        for unit, (now, values) in enumerate(zip(row, POSSIBLE, strict=True))
    ]
    rows = np.array(list(product(*choices)))
    rows = rows[np.isin(card.scores(with_flags(rows)), wanted)]
    changed = ~((rows == row) | np.isnan(rows))
    distances = np.nan_to_num(np.abs(rows - row) / spreads, nan=1.0)
    distances[:, [LEVELS, -1]] = 1
    distances, found = (distances * changed).sum(axis=1), []
    for at in np.lexsort((distances, changed.sum(axis=1))):
        if not any((changed[at] >= earlier).all() for earlier, _ in found):
            found.append((changed[at], distances[at]))
    return [(int(units.sum()), distance) for units, distance in found]


def cases(seed):
    card, dataset, units = random_card(random := np.random.default_rng(seed))
    scores = card.scores(with_flags(units))
    low, middle, high = np.quantile(scores, [0.03, 0.5, 0.97]).astype(int).tolist()
    wanted = [range(high, card.span.stop), range(card.span.start, low), range(middle, middle + 2)]
    wanted, fixed = wanted[seed % 3], set(random.choice(4, seed // 3 % 3).tolist())
    search = CardSearch(card, profiles_of(dataset), wanted, fixed, one_hot=[OneHot(FLAGS, True)])
    spreads = np.nanstd(units, axis=0)
    for own in islice(units[~np.isin(scores, wanted)], 8):
        row = with_flags(own[None])[0]
        found = list(searched := search.of(dict(enumerate(row.tolist()))))
        for each in found:
            changed = row.copy()
            changed[list(each.changes)] = list(each.changes.values())
            assert card.scores(changed[None])[0] == each.ticks
            assert int(each.ticks) in wanted
            assert fixed.isdisjoint(each.changes)
            assert changed[FLAGS].sum() == 1
        sizes = [len({min(f, FLAGS[0]) for f in each.changes}) for each in found]
        yield searched, found, sizes, brute_force(card, own, wanted, fixed, spreads)


@pytest.mark.parametrize("seed", range(18))
def test_the_search_finds_just_what_brute_force_does(seed):
    for searched, found, sizes, expected in cases(seed):
        assert searched.is_exact
        assert all(each.is_exact for each in found)
        assert sizes == [size for size, _ in expected]
        assert [each.distance for each in found] == pytest.approx([far for _, far in expected])


def test_a_search_that_is_cut_short_still_finds_changes_that_work_and_says_so(monkeypatch):
    monkeypatch.setattr(card_search, "MOST_STEPS", 5)
    inexact = 0
    for seed in range(6):
        for _, found, sizes, expected in cases(seed):
            assert bool(found) == bool(expected)
            inexact += sum(not each.is_exact for each in found)
            if found and found[0].is_exact:
                assert (sizes[0], found[0].distance) == pytest.approx(expected[0])
    assert inexact > 20


@pytest.mark.parametrize("sign", [1, -1])
def test_a_lines_losses_add_up_to_its_distance_from_the_best_and_are_true_of_its_rows(sign):
    card, _, units = random_card(np.random.default_rng(0))
    rows = with_flags(units)
    for term, leaves in enumerate(card.lines(rows)):
        losses, ticks = losses_of(card, term, sign), sign * card.ticks[term]
        for row, leaf in zip(rows, leaves, strict=True):
            assert sum(each.ticks for each in losses[leaf]) == ticks[leaves].max() - ticks[leaf]
            assert all(each.side.holds(row[each.feature]) for each in losses[leaf])
