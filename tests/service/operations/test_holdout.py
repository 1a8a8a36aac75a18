"""Held-out rows shape nothing, and score every version that is made from theirs."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from espalier.operations.training.table import held_out_cells, kept_table
from espalier.store.store import Store
from tests.loans import loans
from tests.server import checked, codes, rows_of

BY_SAMPLE = {"column": "sample", "levels": ["test"]}
KINDS = {
    "pruned": {"folds": 3, "class_weight": "balanced", "min_samples_leaf": 0.02},
    "binned": {"splitter": "histogram", "max_bins": 8, "max_depth": 4, "missing": "surrogate"},
    "forest": {"kind": "forest", "n_estimators": 4, "folds": 2},
    "extra_trees": {"kind": "extra_trees", "n_estimators": 3},
    "boosting": {"kind": "boosting", "n_estimators": 5, "early_stopping": True},
    "number": {"target": "ticket", "max_depth": 3},
    "several": {"target": ["y", "region"], "max_depth": 3},
}


def sampled(training, held_out):
    """Both samples in one table, with the held-out rows spread among the others."""
    rows = [row | {"sample": "train"} for row in training]
    for at, row in enumerate(held_out):
        rows.insert(2 * at, row | {"sample": "test"})
    return rows


def as_csv(rows):
    return pd.DataFrame(rows, dtype=object).to_csv(index=False)


def held_out_places(server, api):
    store = Store(server.store)
    return held_out_cells(store, store.version(api.model, "latest")).numbers.tolist()


def flat(scores):
    return pd.json_normalize(scores).iloc[0].drop(["method", "optimistic"], errors="ignore")


def assert_scores_these(api, made, rows):
    found = flat(made["metrics"]["holdout"])
    wanted = flat(api.post("/evaluate", rows, version=made["version"], repeats=2)["metrics"])
    assert len(wanted) >= 3
    for name, figure in wanted.items():
        np.testing.assert_allclose(np.array(found[name], float), np.array(figure, float))


def warning(answer, code):
    return next(each for each in answer["warnings"] if each["code"] == code)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("as_sent", [list, as_csv])
def test_a_version_is_the_one_that_the_other_rows_alone_give(server, api, kind, as_sent):
    options, training = KINDS[kind], loans(90)
    odd = [
        row | {"record": "spent"} if row["record"] == "yes" else row for row in loans(60, 1, 500)
    ]
    holdout = BY_SAMPLE if as_sent is list else json.dumps(BY_SAMPLE)
    made = api.train(as_sent(sampled(training, odd)), holdout=holdout, **options)
    alone = (other := server.api(f"{api.model}.alone")).train(as_sent(training), **options)
    assert made["options"] == alone["options"] | {"holdout": BY_SAMPLE}
    assert made["metrics"] == alone["metrics"] | {"holdout": made["metrics"]["holdout"]}
    for name in ("digest", "features", "classes", "rows", "pruning", "shrinkage"):
        assert made[name] == alone[name], name
    store = Store(server.store)
    ours, theirs = (store.version(each.model, 1) for each in (api, other))
    assert ours.model.schema == theirs.model.schema
    assert ours.training.profiles == theirs.training.profiles
    np.testing.assert_array_equal(*(kept_table(store, v).dataset.values for v in (ours, theirs)))
    assert codes(made) == codes(alone) | {"unseen_category"}
    assert made["samples"] == {
        "training": {"rows": 90, "from": None, "until": None},
        "holdout": {"rows": 60, "from": None, "until": None},
    }
    assert made["scores"]["method"] == "holdout"
    assert api.get() == made
    assert_scores_these(api, made, odd)


def test_the_scores_are_scikit_learns_with_weights(api):
    training, later = (
        [row | {"w": 1 + at % 4} for at, row in enumerate(loans(200, seed))] for seed in (0, 1)
    )
    made = api.train(sampled(training, later), holdout=BY_SAMPLE, weight="w", max_depth=3)
    answer, frame, found = api.predict(later), pd.DataFrame(later), made["metrics"]["holdout"]
    good, weights = np.array(answer["probabilities"])[:, 1], {"sample_weight": frame.w}
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(frame.y, good, **weights))
    right = metrics.accuracy_score(frame.y, answer["predictions"], **weights)
    assert found["accuracy"] == pytest.approx(right) == made["scores"]["accuracy"]
    assert found["intervals"]["auc"][0] < found["auc"] < found["intervals"]["auc"][1]


def test_a_key_that_only_held_out_rows_have_is_no_feature(api):
    later = [row | {"sample": "test", "extra": 1} for row in loans(20, 1)]
    made = api.train([*later, *loans(50)], holdout=BY_SAMPLE)
    assert made["digest"] == api.train(loans(50))["digest"]
    assert codes(made) == {"holdout_gaps"}


@pytest.mark.parametrize(
    ("cell", "code"), [({"income": "lots"}, "invalid_cell"), ({"y": "fraud"}, "unknown_class")]
)
def test_a_held_out_cell_that_cannot_be_scored_is_refused_by_its_place(api, cell, code):
    rows = sampled(loans(50), loans(30, 1))
    rows[40] |= cell
    problem = api.train(rows, holdout=BY_SAMPLE, fails=code)
    assert "held-out" in problem["detail"]
    assert "row 40" in problem["detail"]
    problem = api.train(as_csv(rows), holdout=json.dumps(BY_SAMPLE), fails=code)
    assert "line 42" in problem["detail"]
    assert problem["errors"][0]["row"] == 40


def test_rows_without_a_target_are_reported_for_each_sample(api):
    rows = sampled(loans(50), loans(30, 1))
    rows[4]["y"] = rows[7]["y"] = None
    made = api.train(rows, holdout=BY_SAMPLE)
    assert warning(made, "unlabelled_holdout")["rows"] == [4]
    assert warning(made, "missing_target")["rows"] == [7]
    assert [each["rows"] for each in made["samples"].values()] == [49, 29]


def test_a_share_is_stratified_and_seeded_and_leaves_each_class_to_training(server, api):
    rows = loans(400)
    rows[5]["y"] = "fraud"
    made, places = api.train(rows, holdout=0.25), held_out_places(server, api)
    whole = pd.DataFrame(rows).y
    assert len(places) == 100
    assert 5 not in places
    assert (whole[places].value_counts() - whole.value_counts() / 4).dropna().abs().max() < 1
    assert_scores_these(api, made, [rows[at] for at in places])
    rest = [row for at, row in enumerate(rows) if at not in places]
    assert api.train(rest)["digest"] == api.train(rows, holdout=0.25)["digest"] == made["digest"]
    api.train(rows, holdout=0.25, seed=1)
    assert held_out_places(server, api) != places
    api.train(rows, target="ticket", holdout=0.25, max_depth=1)
    deciles = pd.qcut(pd.DataFrame(rows).ticket, 10, labels=False)
    assert set(deciles[held_out_places(server, api)].value_counts()) == {10}


def test_a_share_keeps_groups_and_copies_whole_and_they_widen_its_intervals(server, api):
    rows = [row | {"who": at // 2} for at, row in enumerate(loans(200))]
    rows += [row | {"who": 1000 + at} for at, row in enumerate(rows[:60])]
    for options, tied in (({"ignore": ["who"]}, ["ticket"]), ({"group": "who"}, ["ticket", "who"])):
        made = api.train(rows, holdout=0.3, max_depth=2, **options)
        frame = pd.DataFrame(rows).assign(out=False)
        frame.loc[held_out_places(server, api), "out"] = True
        assert all(frame.groupby(name).out.nunique().max() == 1 for name in tied)
        assert abs(frame.out.sum() - 78) <= 2
        assert not codes(made) & {"shared_groups", "not_held_out"}
    later = [row | {"who": at} for at, row in enumerate(loans(25, 1))] * 4
    rows = sampled([row | {"who": -1} for row in loans(100)], later)
    widths = [
        np.ptp(api.train(rows, holdout=BY_SAMPLE, **each)["metrics"]["holdout"]["intervals"]["auc"])
        for each in ({"ignore": ["who"]}, {"group": "who"})
    ]
    assert widths[1] > 1.5 * widths[0]


def dated(form="%Y-%m-%d"):
    days = pd.date_range("2024-05-02", periods=100).strftime(form)
    return [row | {"opened": day} for row, day in zip(loans(100), days, strict=True)]


def test_with_time_a_share_is_the_latest_of_the_rows_that_have_an_outcome(server, api):
    rows = [row | {"who": at % 7} for at, row in enumerate(dated())]
    rows[80:] = [row | {"y": None} for row in rows[80:]]
    made = api.train(rows[::-1], holdout=0.25, time="Opened", group="who")
    assert made["samples"] == {
        "training": {"rows": 60, "from": "2024-05-02", "until": "2024-06-30"},
        "holdout": {"rows": 20, "from": "2024-07-01", "until": "2024-07-20"},
    }
    assert warning(made, "shared_groups")["count"] == 20
    years = [row | {"year": 2020 + at // 50} for at, row in enumerate(loans(100))]
    made = api.train(years, holdout=0.1, time="year")
    assert made["samples"]["holdout"] == {"rows": 50, "from": 2021, "until": 2021}
    assert "holdout_share" in codes(made)
    assert api.train(years, time="year")["samples"] == {
        "training": {"rows": 100, "from": 2020, "until": 2021},
        "holdout": None,
    }


@pytest.mark.parametrize(
    ("form", "start"),
    [
        ("%Y-%m-%d", "2024-07-01"),
        ("%Y-%m-%d", "2024-07"),
        ("%Y-%m-%d", "1 July 2024"),
        ("%d/%m/%Y", "01/07/2024"),
        ("%m/%d/%Y", "07/01/2024"),
        ("%d.%m.%Y", "2024-07-01"),
        ("%Y%m%d", 20240701),
        ("%Y-%m-%dT%H:%M+02:00", "2024-07-01T00:00+02:00"),
    ],
)
def test_from_is_read_as_its_column_is(api, form, start):
    made = api.train(dated(form), holdout={"column": "Opened", "from": start})
    assert [each["rows"] for each in made["samples"].values()] == [60, 40]
    assert made["options"]["holdout"] == {"column": "opened", "from": start}
    assert "opened" not in made["options"]["features"]


def test_the_holdouts_column_is_a_feature_when_named_and_its_gaps_are_trained_on(api):
    rows = dated()
    rows[99]["opened"] = None
    holdout = {"column": "opened", "from": "2024-07-01"}
    made = api.train(rows, holdout=holdout, features=["opened"])
    assert made["features"][0]["range"] == ["2024-05-02", "2024-06-30"]
    assert (made["rows"], warning(made, "holdout_gaps")["rows"]) == (61, [99])


@pytest.mark.parametrize(
    ("cells", "level"),
    [
        (["TEST", " test", "a"], "Test"),
        ([1, 1.0, 0], "1"),
        (["yes", "TRUE", "no"], True),
        (["2024-07-01 00:00:00", "1 July 2024", "2024-06-01"], "2024-07-01"),
    ],
)
def test_levels_match_as_they_do_in_scoring(api, cells, level):
    rows = [row | {"s": cells[at % 3]} for at, row in enumerate(loans(30))]
    assert api.train(rows, holdout={"column": "s", "levels": [level]})["rows"] == 10


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"holdout": 1}, "invalid_option", "holdout is 1"),
        ({"holdout": {"column": "opened"}}, "invalid_option", "either from or"),
        ({"holdout": {"column": "region", "from": 1, "levels": [1]}}, "invalid_option", "0.2"),
        ({"holdout": 0.001}, "too_few_rows", "no row to hold out"),
        ({"holdout": {"column": "opend", "from": 1}}, "unknown_column", '"opened"'),
        ({"holdout": {"column": "opened", "from": "2031"}}, "too_few_rows", "2024-08-09"),
        ({"holdout": {"column": "opened", "from": 2024}}, "too_few_rows", "no row is before"),
        ({"holdout": {"column": "opened", "from": "July"}}, "invalid_option", "holds dates"),
        ({"holdout": {"column": "opened", "from": "01/07/2024"}}, "invalid_option", "2025-04-03"),
        ({"holdout": {"column": "income", "from": "2024-01-01"}}, "invalid_option", "numbers"),
        ({"holdout": {"column": "zoned", "from": "2024-07-01"}}, "invalid_option", "offset"),
        ({"holdout": {"column": "region", "from": 1}}, "invalid_cell", "row 0"),
        ({"holdout": {"column": "region", "levels": ["north", "est"]}}, "invalid_option", "south"),
        ({"holdout": {"column": "record", "levels": ["yes", "no"]}}, "too_few_rows", "every row"),
        ({"holdout": {"column": "y", "levels": ["bad"]}}, "conflicting_options", "target"),
        ({"protected": ["Y"]}, "conflicting_options", "target and protected"),
        ({"protected": ["ticket"], "weight": "ticket"}, "conflicting_options", "weight"),
        ({"protected": ["region"], "features": ["region"]}, "conflicting_options", "features"),
        ({"protected": ["sex"]}, "unknown_column", "protected"),
    ],
)
def test_what_cannot_be_meant_is_refused(api, options, code, words):
    rows = [row | {"zoned": f"{row['opened']}T00:00+02:00"} for row in dated()]
    assert words in api.train(rows, fails=code, **options)["detail"]


def test_protected_columns_are_kept_and_are_no_features(server, api):
    made = api.train(loans(80), protected=["Record"], holdout=0.25, ignore=["region"])
    assert made["options"]["features"] == ["income", "ticket"]
    store = Store(server.store)
    kept = held_out_cells(store, store.version(api.model, 1))
    assert list(kept.names) == ["income", "record", "ticket", "y"]
    assert "protected" in warning(api.train(loans(80)), "policy_dropped")["message"]


@pytest.mark.parametrize("keep_data", [True, False])
def test_every_version_that_is_made_from_it_has_its_own_scores(server, api, keep_data):
    later, rising = loans(150, 1), {"favourable": "good", "monotonic": {"income": "increasing"}}
    rows = sampled(loans(300), later)
    first = api.train(rows, holdout=BY_SAMPLE, keep_data=keep_data, shrinkage=5, **rising)
    made = [
        api.prune(max_leaf_nodes=9),
        api.post("/revise", cutoff={"bad": 0.1}, version=2),
        api.prune(nodes=[next(n["id"] for n in api.nodes()[1:] if n["left"])]),
        api.prune(alpha=1),
        api.prune(loans(100, 2)),
        *([api.prune(folds=3, rule="one_se")] if keep_data else []),
    ]
    for each in made:
        assert each["samples"] == first["samples"]
        assert_scores_these(api, each, later)
    assert len({str(each["metrics"]["holdout"]) for each in made}) >= 5
    preview = api.prune(version=1, max_leaf_nodes=9, publish=False)
    assert preview["metrics"]["holdout"] == made[0]["metrics"]["holdout"]
    assert made[4]["metrics"]["holdout"]["optimistic"] == (not keep_data)
    assert ("holdout_used" in codes(made[4])) == (not keep_data)
    revised = api.post("/revise", cutoff=None, version=6)
    assert revised["metrics"]["holdout"]["optimistic"] == (not keep_data)
    assert not api.prune(alpha=0.01)["metrics"]["holdout"]["optimistic"]
    copy = server.api(f"{api.model}.copy")
    imported = checked(imported_as(server, copy.model, archive_of(server, api)))
    assert (imported["metrics"], imported["samples"]) == (first["metrics"], first["samples"])
    assert copy.prune(max_leaf_nodes=9)["metrics"]["holdout"] == made[0]["metrics"]["holdout"]


def archive_of(server, api):
    return server.http.get(f"/models/{api.model}/versions/1/export?format=espalier").content


def imported_as(server, model, archive):
    return server.http.post(f"/import?model={model}&format=espalier", content=archive)


def test_an_ensembles_holdout_follows_a_new_cutoff(api):
    rows, later = loans(150), loans(80, 1)
    options = {"kind": "boosting", "n_estimators": 5, "keep_data": False}
    first = api.train(sampled(rows, later), holdout=BY_SAMPLE, **options)
    made = api.post("/revise", cutoff={"bad": 0.3})
    assert made["scores"]["accuracy"] != first["scores"]["accuracy"]
    assert_scores_these(api, made, later)


@pytest.mark.parametrize("part", ["nodes", "groups", "targets", "weights"])
def test_an_archive_whose_holdout_is_damaged_is_refused(server, api, part):
    api.train([row | {"who": at} for at, row in enumerate(loans(60))], holdout=0.3, group="who")
    arrays = dict(np.load(io.BytesIO(archive_of(server, api))))
    arrays[f"holdout.{part}"] -= 1000
    np.savez(damaged := io.BytesIO(), **arrays)
    checked(imported_as(server, api.model, damaged.getvalue()), "invalid_model")


def test_pruning_diagnosis_cutoffs_and_the_diff_see_only_the_training_rows(server, api):
    training, other = loans(150), server.api(f"{api.model}.alone")
    api.train(rows := sampled(training, loans(100, 1)), holdout=BY_SAMPLE)
    other.train(training)
    found = []
    for each in (api, other):
        unvalidated, pruned = each.get("cutoffs"), each.prune(folds=3)
        diagnosis = each.post("/diagnose", folds=2, resamples=2, compare=False)
        answers = unvalidated, each.get("cutoffs"), diagnosis
        found.append([pruned["digest"], pruned["pruning"], *(a | {"model": 0} for a in answers)])
    assert found[0] == found[1]
    ours, theirs = (each.get("diff")["outcomes"] for each in (api, other))
    places = [at for at, row in enumerate(rows) if row["sample"] == "train"]
    assert ours["rows"] == 150
    assert ours["changed"] == theirs["changed"] > 0
    assert ours["changes"][0]["rows"] == [places[at] for at in theirs["changes"][0]["rows"]]


def test_the_holdout_cannot_choose_the_tree_and_is_no_overlap(api):
    later, fresh = loans(100, 1), loans(80, 2)
    made = api.train(sampled(loans(150), later), holdout=BY_SAMPLE)
    mixed = api.prune(later + fresh)
    assert warning(mixed, "holdout_left_out")["count"] == 100
    assert mixed["pruning"] == api.prune(fresh)["pruning"]
    assert api.prune(later)["pruning"]["chosen_by"] == "cross_validation"
    overlap = api.post("/evaluate", dataset=made["dataset"], version=1)["overlap"]
    assert (overlap["training_rows"], overlap["new_rows"]) == (150, 100)
    assert overlap["new_metrics"]["auc"] == pytest.approx(made["scores"]["auc"])


def test_the_samples_are_told_apart_in_a_table_whose_rows_are_all_common(api):
    random = np.random.default_rng(0)
    rows = rows_of(**{name: random.choice(["p", "q"], 200).tolist() for name in "aby"})
    made = api.train(rows, holdout=0.25)
    assert api.post("/evaluate", rows)["overlap"]["training_rows"] == made["rows"] == 150
    assert {"holdout_left_out", "not_held_out"} <= codes(api.prune(rows))


def test_a_held_out_copy_of_a_training_row_is_reported(api):
    rows = sampled(loans(100), [*loans(100)[:3], *loans(20, 1)])
    assert warning(api.train(rows, holdout=BY_SAMPLE), "not_held_out")["rows"] == [0, 2, 4]
