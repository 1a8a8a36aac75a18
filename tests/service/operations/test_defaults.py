"""What a request gets when it says nothing."""

import numpy as np
import pytest

from tests.loans import loans
from tests.server import PENGUINS, checked, codes, rows_of
from tests.tables import ARROW, arrow_bytes

TABLE, NEW = loans(800), loans(2000, seed=1)
POLICY = {
    "cutoff": {"bad": 0.2},
    "favourable": "good",
    "reason_codes": {"income": {"code": "R1", "text": "Income too low"}},
    "strict": ["unseen_category"],
    "fixed": ["region"],
}


def train(api, table=TABLE, **options):
    return api.post("/train", table, **{"target": "y"} | options)


def policy_of(version):
    return {name: version["options"][name] for name in POLICY}


def test_the_default_tree_is_pruned_and_shrunk_and_beats_the_base_rate(api):
    version = train(api)
    assert (version["options"]["prune"], version["options"]["shrinkage"]) == (True, "auto")
    assert version["pruning"]["chosen_by"] == "cross_validation"
    assert version["metrics"]["validation"]["method"] == "10-fold"
    shares = np.array(api.predict(NEW)["probabilities"])[:, 0]
    is_bad = np.array([row["y"] == "bad" for row in NEW])
    assert ((shares - is_bad) ** 2).mean() < 0.7 * is_bad.var()
    assert 0 < shares.min() < shares.max() < 1
    assert api.prune()["digest"] == train(api, prune=True)["digest"] == version["digest"]
    whole = train(api, prune=False)
    assert (whole["pruning"], whole["shrinkage"]) == (None, 0)
    assert whole["metrics"]["validation"]["method"] == "5-fold"
    assert api.prune(version=1, alpha=0, folds=0)["leaves"] == whole["leaves"] > 100


def test_noise_gives_about_the_base_rate(api):
    random = np.random.default_rng(0)
    table = rows_of(**{name: random.random(1400).tolist() for name in "abcy"})
    train(api, table[:400])
    assert api.post("/evaluate", table[400:])["metrics"]["r2"] > -0.02


@pytest.mark.parametrize(
    "options",
    [
        {"max_depth": 9},
        {"max_leaf_nodes": 40},
        {"ccp_alpha": 0},
        {"min_impurity_decrease": 1e-4},
        {"folds": 0},
        {"kind": "forest", "n_estimators": 2},
    ],
    ids=str,
)
def test_a_tree_that_the_request_sizes_is_left_as_it_is(api, options):
    version = train(api, **options)
    assert (version["pruning"], version["shrinkage"]) == (None, 0)
    again = {name: v for name, v in version["options"].items() if name != "folds"} | options
    assert train(api, **again)["digest"] == version["digest"]


def test_too_few_rows_or_groups_are_not_pruned(api):
    version = train(api, TABLE[:19])
    assert (version["pruning"], "too_few_rows" in codes(version)) == (None, True)
    assert train(api, TABLE[:20])["pruning"]
    assert train(api, [row | {"g": 1} for row in TABLE], group="g")["pruning"] is None
    assert train(api, group="region")["metrics"]["validation"]["method"] == "2-fold"


def test_boosting_splits_a_small_table(api):
    table = rows_of(x=range(30), y="a" * 15 + "b" * 15)
    assert train(api, table, kind="boosting", folds=0)["metrics"]["training"]["accuracy"] == 1


def test_a_size_may_be_a_share_of_the_rows(api):
    for name, share, rows in (("min_samples_leaf", 0.07, 56), ("min_samples_split", 0.3, 240)):
        version = api.train(TABLE, **{name: share})
        assert version["options"][name] == share
        assert version["digest"] == api.train(TABLE, **{name: rows})["digest"]
    api.train(TABLE, min_samples_leaf=1.5, fails="invalid_option")


def test_a_new_version_inherits_the_policy_that_callers_get(api):
    api.train(TABLE, max_depth=3, **POLICY)
    declined = api.predict(NEW)["predictions"].count("bad")
    second = api.train(TABLE, max_depth=3)
    assert (policy_of(second), codes(second)) == (POLICY, {"policy_inherited"})
    assert api.predict(NEW)["predictions"].count("bad") == declined
    cleared = api.train(TABLE, max_depth=3, **dict.fromkeys(POLICY))
    assert not any(policy_of(cleared).values())
    assert api.predict(NEW)["predictions"].count("bad") < declined
    api.promote(2)
    third = api.train(TABLE, kind="forest", n_estimators=2, cutoff={"bad": 0.4})
    assert policy_of(third) == POLICY | {"cutoff": {"bad": 0.4}}


def test_policy_that_cannot_apply_is_dropped_by_name(api):
    api.train(TABLE, max_depth=3, **POLICY)
    api.promote(1)

    def dropped(version):
        (message,) = (w["message"] for w in version["warnings"] if w["code"] == "policy_dropped")
        return {name for name in POLICY if name in message}

    assert dropped(api.train(TABLE, loss={"bad": {"good": 4}})) == {"cutoff"}
    assert dropped(api.train(TABLE, ignore=["income", "region"])) == {"reason_codes", "fixed"}
    assert dropped(api.train(TABLE, favourable="bad")) == {"reason_codes"}
    other = api.train(TABLE, target="record")
    assert (dropped(other), "different_outcomes" in codes(other)) == (set(POLICY), True)
    assert not any(policy_of(other).values())


def test_every_way_of_making_a_version_names_the_guards_that_it_drops(api):
    def dropped(version):
        return [w["message"] for w in version["warnings"] if w["code"] == "policy_dropped"]

    api.train(TABLE, max_depth=3)
    plain = api.http.get(f"/models/{api.model}/versions/1/export?format=espalier").content
    guards = {"loss": {"bad": {"good": 5}}, "monotonic": {"income": "increasing"}}
    api.promote(api.train(TABLE, max_depth=3, favourable="good", **guards)["version"])
    imported = api.http.post(f"/import?model={api.model}&format=espalier", content=plain).json()
    for version in (api.train(TABLE), api.prune(version=1), imported):
        assert "monotonic and loss of version 2" in dropped(version)[0]
    assert dropped(api.train(TABLE, loss=None, monotonic={})) == dropped(api.prune(version=2)) == []


def test_an_inherited_cutoff_means_the_same_risk_under_other_class_weights(api):
    api.train(TABLE, max_depth=2, class_weight={"bad": 4}, cutoff={"bad": 0.5})
    before = api.predict(NEW)["predictions"]
    assert api.train(TABLE, max_depth=2)["options"]["cutoff"] == {"bad": 0.2}
    assert api.predict(NEW)["predictions"].count("bad") == pytest.approx(before.count("bad"), 0.1)


def test_a_pruned_tree_serves_several_numbers_whatever_their_units(api):
    a, b, *noise = np.random.default_rng(0).normal(size=(4, 500))
    cost, rate = 5000 * (a > 0) + 1000 * noise[0], 0.2 * (b > 0) + 0.01 * noise[1]
    table = rows_of(a=a.tolist(), b=b.tolist(), cost=cost.tolist(), rate=rate.tolist())
    version = train(api, table, target=["cost", "rate"])
    assert min(version["scores"][name]["r2"] for name in ("cost", "rate")) > 0.8
    assert api.predictions(a=[1], b=[1]) == [pytest.approx([5000, 0.2], 0.1)]
    assert api.prune()["digest"] == version["digest"]
    unscaled = train(api, table, target=["cost", "rate"], scale_targets=False)
    assert unscaled["scores"]["rate"]["r2"] < 0.5


def test_a_feed_that_had_the_odd_gap_is_still_seen_to_break(api):
    api.train([TABLE[0] | {"record": None}, *TABLE[1:]], max_depth=2)
    rows = [row | {"record": None} for row in TABLE[:20]]
    assert (codes(api.predict(rows)), codes(api.predict(rows[:19]))) == (
        {"unexpected_missing"},
        set(),
    )
    api.predict(rows, strict=True, fails="unexpected_missing")


def test_a_move_says_what_policy_and_constraints_it_drops(api):
    api.train(TABLE, max_depth=3, monotonic={"income": "increasing"}, **POLICY)
    api.train(TABLE, max_depth=3, cutoff=None)
    assert "policy_dropped" not in codes(api.promote(1))
    (warning,) = (w for w in api.promote(2)["warnings"] if w["code"] == "policy_dropped")
    assert warning["message"] == "Version 2 lacks version 1's cutoff and monotonic."


def test_a_preview_is_the_version_that_would_be_made_and_stores_nothing(own_server):
    api = own_server.api("m")

    def files():
        return {each for each in own_server.store.rglob("*") if "sqlite" not in each.name}

    for route, body in (
        ("/train", {"target": "y", "rows": TABLE}),
        ("/prune", {"max_leaf_nodes": 3}),
        ("/revise", {"cutoff": {"bad": 0.1}}),
    ):
        before = files()
        response = api.http.post(route, json=body | {"model": "m", "publish": False})
        preview = response.json()
        assert (response.status_code, preview["version"], files()) == (200, None, before)
        made = api.post(route, **body)
        assert (preview["digest"], preview["metrics"]) == (made["digest"], made["metrics"])
        assert preview["nodes"] == api.nodes()
    before = files()
    described = checked(api.http.post("/datasets", json={"rows": NEW, "publish": False}))
    assert (described["dataset"], described["rows"], files()) == (None, 2000, before)


def test_the_list_of_versions_has_descriptions_and_scores(api):
    first = train(api, description="First")
    api.train(PENGUINS, target="body_mass_g")
    one, two = checked(api.http.get(f"/models/{api.model}"))["versions"]
    assert (one["description"], one["scores"]["method"]) == ("First", "10-fold")
    assert one["scores"]["auc"] == first["metrics"]["validation"]["auc"]
    assert (two["scores"]["method"], set(two["scores"])) == (
        "training rows",
        {"method", "r2", "rmse", "mae"},
    )


@pytest.fixture
def complete(api):
    """A model of two features that had no gaps, where `kind` matters only if `rate` is high."""
    rates = list(range(1, 41))
    kinds, outcomes = "ab" * 20, ["bad" if rate > 20 and rate % 2 else "good" for rate in rates]
    api.train(rows_of(rate=rates, kind=kinds, y=outcomes), max_depth=2)
    return api


@pytest.mark.parametrize(
    ("name", "gap"), [("rate", None), ("rate", "N/A"), ("rate", ""), ("kind", None), ("kind", " ")]
)
def test_a_broken_feed_counts_as_an_absent_column(complete, name, gap):
    rows = [{"rate": 30, "kind": "a", "y": "bad"} | {name: gap}] * 20
    for route in ("/predict", "/explain", "/evaluate", "/prune"):
        assert name in complete.post(route, rows, fails="missing_feature")["detail"]
    assert "absent_keys" in codes(complete.predict(rows, absent="missing"))
    assert codes(complete.predict(rows[:19])) == {"unexpected_missing"}


def test_a_broken_feed_is_caught_in_every_format_and_replays_as_it_was_read(complete):
    complete.predict("rate,kind\n" + ",a\n" * 20, fails="missing_feature")
    body = arrow_bytes({"rate": [np.nan] * 20, "kind": ["a"] * 20})
    sent = complete.http.post(f"/predict?model={complete.model}", content=body, headers=ARROW)
    checked(sent, "missing_feature")
    answer = complete.predict([{"rate": None, "kind": "a"}] * 20, absent="zero", record=True)
    assert answer["leaf_ids"][0] == complete.predict([{"rate": 0, "kind": "a"}])["leaf_ids"][0]
    replay = checked(complete.http.get(f"/decisions/{answer['decisions'][0]}"))
    observed = {step["feature"]: step["observed"] for step in replay["explanation"]["path"]}
    assert (replay["matches"], observed["rate"]) == (True, 0)


def test_a_gap_is_unexpected_only_where_a_split_meets_it_and_training_had_none(complete):
    first, second = (
        step["feature"] for step in complete.explain({"rate": 31, "kind": "a"})["path"]
    )
    safe = {"rate": 2, "kind": "b"} | {second: None}
    rows = [safe, {"rate": 31, "kind": "a"} | {first: None}]
    (warning,) = (w for w in complete.predict(rows)["warnings"] if w["column"] == first)
    assert (warning["code"], warning["rows"]) == ("unexpected_missing", [1])
    assert complete.predict([safe], strict=True)["warnings"] == []
    for strict in (True, ["unexpected_missing"]):
        problem = complete.predict(rows, strict=strict, fails="unexpected_missing")
        assert problem["errors"][0]["row"] == 1
    assert codes(complete.predict([{"rate": 31, "kind": "z"}])) == {"unseen_category"}
    counter = f'espalier_warnings_total{{code="unexpected_missing",model="{complete.model}"}}'
    assert counter in complete.http.get("/metrics").text
    complete.train(TABLE, kind="forest", n_estimators=5)
    rows = [TABLE[0] | {"income": None}, TABLE[0] | {"record": None}]
    gaps = [w for w in complete.predict(rows)["warnings"] if w["code"] == "unexpected_missing"]
    assert [(each["column"], each["rows"]) for each in gaps] == [("record", [1])]
