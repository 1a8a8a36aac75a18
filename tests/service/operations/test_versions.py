"""Training, pruning and revising."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from tests.server import checked, codes, rows_of


def loans(count, seed=0):
    random = np.random.default_rng(seed)
    income, home = random.normal(100, 30, count).round(), random.choice(["rent", "own"], count)
    risk = 0.05 + 0.3 * (income < 80) + 0.4 * (home == "rent") * (income < 100)
    return rows_of(
        income=income.tolist(),
        home=home.tolist(),
        noise=random.random(count).tolist(),
        y=np.where(random.random(count) < risk, "bad", "good").tolist(),
    )


def accuracy(api, rows, version):
    predicted = api.predict(rows, version=version)["predictions"]
    return np.mean([label == row["y"] for label, row in zip(predicted, rows, strict=True)])


def test_pruning_mends_an_overfit_tree(api):
    grown, pruned = api.train(loans(1500), folds=5, prune=False), api.prune()
    assert ("overfit" in codes(grown), "overfit" in codes(pruned)) == (True, False)
    assert (pruned["version"], pruned["parent"]) == (2, 1)
    assert pruned["leaves"] < 10 < grown["leaves"]
    fresh = loans(4000, seed=1)
    assert accuracy(api, fresh, 2) > accuracy(api, fresh, 1) + 0.04
    assert grown["metrics"]["validation"]["accuracy"] == pytest.approx(
        accuracy(api, fresh, 1), abs=0.03
    )
    validation, path = pruned["metrics"]["validation"], api.get("pruning")["path"]
    best = min(reversed(path), key=lambda step: step["error"])
    assert (best["leaves"], best["alpha"]) == (pruned["leaves"], pruned["pruning"]["alpha"])
    assert (validation["brier"], validation["optimistic"]) == (pytest.approx(best["error"]), True)
    assert "error" not in api.get("pruning", cost="error")["path"][0]


def test_every_way_of_asking_for_one_subtree_gives_it(api):
    rows = loans(600)
    api.train(rows)
    pruned = api.prune()
    alpha = pruned["pruning"]["alpha"]
    assert {
        api.prune(alpha=alpha)["digest"],
        api.prune(max_leaf_nodes=pruned["leaves"])["digest"],
        api.train(rows, ccp_alpha=alpha)["digest"],
        api.train(rows, prune=True, shrinkage=0)["digest"],
        api.post("/train", dataset=pruned["dataset"], target="y", shrinkage=0)["digest"],
    } == {pruned["digest"]}


def test_pruning_again_starts_from_the_grown_tree_and_keeps_node_ids(api):
    grown = api.train(loans(400), prune=True, keep_data=False)
    assert api.prune(max_leaf_nodes=1)["leaves"] == 1
    assert api.http.delete(f"/models/{api.model}/versions/1").status_code == 204
    assert api.prune(alpha=0)["leaves"] > grown["leaves"]
    whole = {node["id"]: node["counts"] for node in api.nodes()}
    api.prune(max_leaf_nodes=20)
    assert all(whole[node["id"]] == node["counts"] for node in api.nodes())
    assert api.nodes()[-1]["id"] > len(api.nodes())


def test_one_standard_error_chooses_no_larger_a_tree(api):
    api.train(loans(500, seed=3))
    for cost, metric in [("impurity", "log_loss"), ("error", "error")]:
        best = api.prune(cost=cost, metric=metric)["pruning"]
        chosen = api.prune(cost=cost, metric=metric, rule="one_se")
        bar = best["error"] + best["standard_error"]
        within = [step["leaves"] for step in api.get("pruning")["path"] if step["error"] <= bar]
        assert chosen["leaves"] == min(within)


def test_held_out_rows_choose_the_subtree_that_scores_best_on_them(api):
    api.train(loans(300), keep_data=False)
    held_out = loans(500, seed=2)
    api.prune(fails="data_not_kept")
    chosen = api.prune(held_out, metric="error")
    assert chosen["pruning"]["chosen_by"] == "held_out"
    versions = [api.prune(alpha=step["alpha"])["version"] for step in api.get("pruning")["path"]]
    best = max(accuracy(api, held_out, version) for version in versions)
    assert accuracy(api, held_out, 2) == best == chosen["metrics"]["validation"]["accuracy"]
    api.prune([held_out[0] | {"y": "fair"}], fails="unknown_class")


def test_snipping_cuts_the_named_version_itself(api):
    api.train(loans(400), max_depth=3)
    assert api.prune(nodes=[1])["pruning"]["chosen_by"] == "nodes"
    assert api.prune(nodes=[2])["leaves"] == 2
    api.prune(nodes=[1], fails="unknown_node")


def test_groups_keep_a_clients_rows_from_flattering_the_validation(api):
    rows = [
        row | {"client": f"c{n}", "visit": n + visit / 9}
        for n, row in enumerate(loans(300))
        for visit in range(4)
    ]
    dataset = checked(api.http.post("/datasets", json={"rows": rows}))["dataset"]
    options = {"dataset": dataset, "folds": 5, "prune": False}
    leaky = api.train(None, ignore=["client"], **options)["metrics"]["validation"]
    grouped = api.train(None, group="client", **options)
    assert grouped["metrics"]["validation"]["accuracy"] < 0.85 < 0.97 < leaky["accuracy"]
    assert api.prune(version=2)["leaves"] == api.prune(version=1, group="client")["leaves"] < 15
    assert api.prune(version=1)["leaves"] > 30


@pytest.mark.parametrize("class_weight", ["balanced", {"bad": 4}])
def test_class_weights_act_as_in_scikit_learn(api, class_weight):
    rows = loans(500)
    version = api.train(rows, features=["income"], class_weight=class_weight, max_depth=3)
    table, labels = [[row["income"]] for row in rows], [row["y"] for row in rows]
    peer = DecisionTreeClassifier(max_depth=3, class_weight=class_weight).fit(table, labels)
    np.testing.assert_allclose(api.predict(rows)["probabilities"], peer.predict_proba(table))
    assert "weighted_probabilities" in codes(version)
    assert version["metrics"]["training"]["accuracy"] == pytest.approx(peer.score(table, labels))


def test_a_cutoff_changes_predictions_rules_and_metrics_together(api):
    rows = rows_of(x=[0] * 20 + [1] * 20, y=["good"] * 38 + ["bad"] * 2)
    plain = api.train(rows, folds=2, prune=False)
    assert "never_predicts_class" in codes(plain)
    revised = api.post("/revise", cutoff={"bad": 0.1}, favourable="good")
    assert (revised["parent"], codes(revised)) == (1, set())
    assert api.predictions(x=[0, 1]) == ["good", "bad"]
    assert api.rules()[1].endswith("THEN y = bad")
    direct = api.train(rows, folds=2, prune=False, cutoff={"bad": 0.1})
    assert (direct["digest"], direct["metrics"]) == (revised["digest"], revised["metrics"])
    inherited = api.prune(version=2, alpha=0)["options"]
    assert (inherited["cutoff"], inherited["favourable"]) == ({"bad": 0.1}, "good")
    cleared = api.post("/revise", cutoff=None)
    assert (cleared["digest"], cleared["options"]["favourable"]) == (plain["digest"], "good")


def test_a_version_never_changes_and_its_number_never_returns(api):
    rows = rows_of(x=[1, 2], y="ab")
    first = api.train(rows, model=api.model.upper())
    assert codes(api.predict([{"x": 1}])) == set()
    api.train(rows)
    assert codes(api.predict([{"x": 1}])) == {"no_champion"}
    assert codes(api.predict([{"x": 1}], version="latest")) == set()
    assert api.get(version=1) == first
    url = f"/models/{api.model}/versions"
    checked(api.http.delete(f"{url}/latest"), "invalid_option")
    assert api.http.delete(f"{url}/2").status_code == 204
    checked(api.http.delete(f"{url}/2"), "version_not_found")
    api.predict([{"x": 1}], version=2, fails="version_not_found")
    assert api.predict([{"x": 1}])["version"] == 1
    api.http.delete(f"{url}/1")
    api.get(fails="model_not_found")
    assert api.train(rows)["version"] == 3


def test_long_lists_are_paged(api):
    for name in ("", "", "", "-b"):
        api.train(rows_of(x=[1, 2], y="ab"), model=api.model + name)
    first = api.http.get(f"/models/{api.model}", params={"limit": 2}).json()
    rest = api.http.get(f"/models/{api.model}", params={"after": first["next"]}).json()
    assert [each["version"] for each in first["versions"] + rest["versions"]] == [1, 2, 3]
    assert rest["next"] is None
    page = api.http.get("/models", params={"after": api.model[:-1], "limit": 1}).json()
    assert (page["models"][0]["latest"], page["next"]) == (3, api.model)


def test_the_training_rows_do_not_pass_for_held_out_ones(api):
    dataset = api.train(loans(50))["dataset"]
    assert "not_held_out" in codes(api.prune(dataset=dataset)) & codes(api.prune(loans(50)))


def test_a_versions_options_train_it_again(api):
    rows = loans(200)
    for options in ({"prune": True}, {"max_leaf_nodes": 1}, {"class_weight": "balanced"}):
        first = api.post("/train", rows, target="y", **options)
        again = api.post("/train", rows, **first["options"])
        assert (again["digest"], again["metrics"]) == (first["digest"], first["metrics"])


def test_each_branch_is_worded_by_the_server(api):
    api.train(rows_of(c=[*"abcde", None], y="pppqpq"), max_depth=1)
    assert [node["branch"] for node in api.nodes()] in (
        [None, "is not d", "is d"],
        [None, "is d", "is not d"],
    )
    api.train(rows_of(x=[1, 2], y="pq"))
    assert [node["branch"] for node in api.nodes()] == [None, "≤ 1.5", "> 1.5"]


def test_a_file_of_predictions_names_its_version_in_headers(api):
    api.train(rows_of(x=[1, 2], y="pq"))
    body = {"model": api.model, "rows": [{"x": 9}]}
    headers = api.http.post("/predict", json=body, headers={"Accept": "text/csv"}).headers
    said = [headers[f"Espalier-{name}"] for name in ("Model", "Version", "Warnings")]
    assert said == [api.model, "1", "outside_training_range"]


def test_held_out_rows_prune_a_tree_whose_times_were_never_read(api):
    days = [f"2025-01-{day:02}" for day in range(1, 9)]
    api.train(rows_of(day=days, at=[None, *range(7)], y="ppppqqqq"), time="at")
    assert api.prune(rows_of(day=["2024-01-01", "2026-01-01"], y="pq"))["leaves"] == 2
