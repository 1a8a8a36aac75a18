"""Small tables of the kinds that tree libraries get wrong."""

import pytest

from tests.server import checked, codes, rows_of


def test_xor_is_learned_though_its_first_split_gains_nothing(api):
    version = api.train(rows_of(p=[0, 0, 1, 1], q=[0, 1, 0, 1], y="abba"))
    assert version["leaves"] == 4
    assert api.predictions(p=[0, 0, 1, 1], q=[0, 1, 0, 1]) == list("abba")


def test_values_are_not_rounded_to_float32(api):
    api.train(rows_of(x=[1, 2], y="ab"))
    assert api.predictions(x=[1.5, 1.50000001]) == ["a", "b"]


@pytest.mark.parametrize(
    ("low", "high", "printed"),
    [
        (1790000001, 1790000003, "1790000002"),
        (2e-9, 6e-9, "4e-09"),
        (1.2e308, 1.6e308, "1.4e+308"),
        (0.1231, 0.1233, "0.1232"),
    ],
)
def test_the_printed_threshold_is_the_threshold_at_any_scale(api, low, high, printed):
    api.train(rows_of(x=[low, high], y="ab"))
    assert api.nodes()[0]["threshold"] == float(printed)
    assert api.rules() == [f"IF x <= {printed} THEN y = a", f"IF x > {printed} THEN y = b"]
    quarter = (high - low) / 4
    assert api.predictions(x=[low, low + quarter, high - quarter, high]) == list("aabb")


def test_a_large_offset_does_not_drown_the_target(api):
    api.train(rows_of(x=[1, 2, 3, 4], y=[1e9 + 1, 1e9 + 1, 1e9 + 3, 1e9 + 3]), task="regression")
    assert api.nodes()[0]["threshold"] == 2.5
    assert [node["impurity"] for node in api.nodes()] == [1, 0, 0]


def test_missing_can_be_the_signal(api):
    api.train(rows_of(x=[1, 2, None, None], y="aabb"))
    assert api.rules() == ["IF x is present THEN y = a", "IF x is missing THEN y = b"]
    assert api.predictions(x=[None, 1e30]) == ["b", "a"]
    assert api.nodes()[0]["threshold"] is None


def test_a_first_gap_follows_the_majority_and_is_never_zero(api):
    api.train(rows_of(x=[1, 7, 8, 9], y="abbb"))
    explanation = api.explain({"x": None})
    assert (explanation["prediction"], explanation["path"][0]["via"]) == ("b", "majority")
    assert explanation["rule"] == "IF x > 4 (or missing) THEN y = b"
    assert api.explain({"x": 8})["rule"] == "IF x > 4 THEN y = b"


def test_gaps_are_counted_where_they_go(api):
    api.train(rows_of(x=[1, 2, 8, None], y=[4, 4, 10, 4]), task="regression")
    root, left, right = api.nodes()
    assert (root["threshold"], root["impurity"], root["missing"]) == (5, 6.75, "left")
    assert [(leaf["samples"], leaf["value"]) for leaf in (left, right)] == [(3, 4), (1, 10)]
    assert api.explain({"x": None})["path"][0]["via"] == "missing"


def test_a_tie_goes_to_the_first_name_in_any_column_order(api):
    first = api.train(rows_of(p=[0, 1], q=[0, 1], y="ab"))
    second = api.train(rows_of(y="ab", q=[0, 1], p=[0, 1]))
    assert first["digest"] == second["digest"]
    assert api.nodes()[0]["feature"] == "p"


def path_of(api, cost):
    steps = api.get("pruning", cost=cost)["path"]
    return [(step["alpha"], step["leaves"], step["total_cost"]) for step in steps]


def test_equal_alphas_are_one_step(api):
    api.train(rows_of(x=[1, 2, 3, 4], y=[0, 2, 10, 12]), task="regression")
    assert path_of(api, "impurity") == [(0, 4, 0), (0.5, 2, 1), (25, 1, 26)]
    assert [api.prune(alpha=alpha, folds=0)["leaves"] for alpha in (0.49, 0.5, 25)] == [4, 2, 1]


def test_rounding_earns_no_split_and_no_negative_alpha(api):
    assert api.train(rows_of(x=[1, 1, 2, 2, 3, 3], y=[0.1, 1.1] * 3))["leaves"] == 1
    assert path_of(api, "impurity") == [(0, 1, pytest.approx(0.25))]


def test_the_two_costs_differ(api):
    api.train(rows_of(x=[0, 0, 0, 0, 1, 1, 1], y="aaaaaab"))
    assert [step[:2] for step in path_of(api, "impurity")] == [(0, 2), (pytest.approx(8 / 147), 1)]
    assert path_of(api, "error") == [(0, 1, pytest.approx(1 / 7))]


def test_one_class_is_one_leaf(api):
    rows = rows_of(x=[3, 9], y=["ok", "ok"])
    version = api.train(rows)
    assert (version["leaves"], version["features"][0]["importance"]) == (1, 0)
    explanation = api.explain({"x": 4})
    assert (explanation["probabilities"], explanation["path"]) == ([1], [])
    assert "2 rows" in api.train(rows, folds=5, fails="too_few_rows")["detail"]
    assert "too_few_rows" in codes(api.post("/train", rows, target="y"))


def test_a_rule_names_only_levels_that_can_reach_it(api):
    api.train(rows_of(c="sml", y=[0, 10, 100]), task="regression")
    explanation = api.explain({"c": "m"})
    assert [condition["value"] for condition in explanation["conditions"]] == [["m"]]
    assert explanation["rule"] == "IF c is m THEN y = 10"


def test_keys_match_by_name_and_a_misspelling_is_no_gap(api):
    api.train(rows_of(age=[20, 60], debt=[90, 90], y="ab"))
    rows = [{"debt": 90, "age": 20}, {"age": 20, "debt": 90}]
    assert api.predict(rows)["predictions"] == ["a", "a"]
    detail = api.predict([{"agee": 20, "debt": 90}], fails="missing_feature")["detail"]
    assert 'no "age". It has "agee"' in detail


def test_an_unseen_level_disturbs_no_other_row(api):
    api.train(rows_of(c=["elm", "oak", "oak"], y=[1, 7, 7]), task="regression")
    alone, beside = api.predict(rows_of(c=["oak", "Oak"])), api.predict(rows_of(c=["ash", "oak"]))
    assert (alone["predictions"], alone["warnings"]) == ([7, 7], [])
    assert (beside["predictions"], codes(beside)) == ([7, 7], {"unseen_category"})
    assert beside["warnings"][0]["rows"] == [0]


def test_digit_strings_keep_their_zeros(api):
    assert api.train(rows_of(c=["007", "7"], y="ab"))["features"][0]["levels"] == ["007", "7"]
    assert api.predictions(c=["007", "7", 7, 7.0]) == list("abbb")


def test_boolean_labels_stay_boolean(api):
    api.train(rows_of(x=[1, 5, 6], y=[False, True, True]))
    assert api.predictions(x=[6])[0] is True
    api.train(rows_of(x=[1, 5, 6], y=[False, True, 1]), fails="invalid_target")


def test_a_tree_three_thousand_deep_stores_prunes_explains_and_lists(api):
    version = api.train(rows_of(x=range(3000), y="ab" * 1500))
    assert (version["leaves"], version["depth"]) == (3000, 2999)
    assert (len(api.nodes()), len(api.rules())) == (5999, 3000)
    explanation = api.explain({"x": 2999})
    assert (len(explanation["path"]), explanation["rule"]) == (2999, "IF x > 2998.5 THEN y = b")
    assert api.prune(folds=2)["leaves"] < 3000


@pytest.mark.parametrize(
    ("token", "code"),
    [("1e999", "invalid_json"), ("NaN", "invalid_json"), ("true", "invalid_cell")],
)
def test_what_is_not_a_number_is_a_problem(api, token, code):
    api.train(rows_of(x=[1, 2], y="ab"))
    body = f'{{"model": "{api.model}", "rows": [{{"x": {token}}}]}}'
    response = api.http.post("/predict", content=body, headers={"Content-Type": "application/json"})
    assert 400 <= checked(response, code)["status"] < 500


def test_the_latest_of_ten_versions_is_ten(api):
    for _ in range(10):
        api.train(rows_of(x=[1, 2], y="ab"))
    assert api.get()["version"] == api.predict([{"x": 1}])["version"] == 10
