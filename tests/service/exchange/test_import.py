"""Each import is compared with its own library."""

import json

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, linear_model, tree

from espalier.store.store import Store
from espalier.tables.formats.json_rows import read_rows
from espalier_client import EspalierError
from tests.server import codes
from tests.service.exchange.probes import beside, drawn
from tests.service.exchange.test_export import assert_onnx_agrees

NUMBERS, LEVELS = ["z", "a", "m"], ["oak", "ash", "elm", "fir", "yew", "bay"]
TASKS = ["two classes", "three classes", "number", "count"]


def frame(random, edges=None, levels=None):
    """`m` has no gaps in training. Without `levels` there is no category."""
    usual = {"z": random.normal(size=300), "a": np.arange(-3.0, 4), "m": random.random(300) * 1e6}
    gaps = {"z": 0.1, "a": 0.1, "m": 0.1 if edges else 0}
    cells = {
        n: drawn(random, usual[n], beside(edges[n]) if edges else (), gaps[n]) for n in NUMBERS
    }
    table = pd.DataFrame(cells, dtype=float)
    return table.assign(wood=pd.Categorical(drawn(random, levels), levels)) if levels else table


def training(task, levels=None):
    table = frame(random := np.random.default_rng(1), levels=levels)
    score = (
        table.z.fillna(1)
        + table.a.fillna(-1) % 2
        + table.m / 1e6
        + random.normal(size=len(table)) / 2
    )
    score += table.wood.cat.codes % 3 if levels else 1
    outcomes = {
        "two classes": (score > 2).astype(int),
        "three classes": np.digitize(score, [1.5, 2.7]),
        "count": random.poisson(np.exp(score / 3)),
    }
    return table, outcomes.get(task, score)


def probes(pairs, levels=None):
    edges = {name: [cut for of, cut in pairs if of == name] for name in NUMBERS}
    return frame(np.random.default_rng(2), edges, levels)


def assert_agrees(client, api, rows, expected, tolerance):
    answer = client.predict(api.model, rows)
    found = np.array(answer.get("probabilities", answer["predictions"]))
    found = found[:, 1] if found.ndim > np.ndim(expected) else found
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    return answer


def assert_same_leaves(server, api, rows, leaves):
    """The API names only three leaves of an ensemble, so this asks the stored model."""
    version = Store(server.store).version(api.model, "latest")
    cells = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
    values = version.encoder.encode(read_rows(cells, list(map(str, rows.columns)))).values.T
    for router, ours, theirs in zip(
        version.model.routers, version.model.trees, np.transpose(leaves), strict=True
    ):
        pairs = set(zip(ours.ids[router.route(values)[0]].tolist(), theirs.tolist(), strict=True))
        assert len({ours - theirs for ours, theirs in pairs}) == 1  # The numbering may be shifted.


XGBOOST = dict(
    zip(
        TASKS,
        ["binary:logistic", "multi:softprob", "reg:squarederror", "count:poisson"],
        strict=True,
    )
)


def xgboost_of(task, table, outcome, **options):
    options |= {"objective": XGBOOST[task], "nthread": 1, "max_depth": 4, "max_cat_to_onehot": 2}
    options |= {"num_class": 3} if task == "three classes" else {}
    return xgboost.train(options, xgboost.DMatrix(table, outcome, enable_categorical=True), 8)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        *((t, {}) for t in TASKS),
        ("number", {"booster": "dart", "rate_drop": 0.4}),
        ("number", {"num_parallel_tree": 3, "subsample": 0.5, "gamma": 5}),
    ],
)
def test_xgboost(server, client, api, task, options):
    booster = xgboost_of(task, *training(task, LEVELS), **options)
    saved = bytes(booster.save_raw("json"))
    client.import_model(api.model, saved, format="xgboost")
    inner = json.loads(saved)["learner"]["gradient_booster"]
    trees = inner.get("gbtree", inner)["model"]["trees"]
    pairs = [
        ([*NUMBERS, ""][at], cut)
        for t in trees
        for at, cut in zip(t["split_indices"], t["split_conditions"], strict=True)
    ]
    rows = probes(pairs, LEVELS)
    matrix = xgboost.DMatrix(rows, enable_categorical=True)
    assert_agrees(client, api, rows, booster.predict(matrix), 2e-6)
    assert_same_leaves(server, api, rows, booster.predict(matrix, pred_leaf=True))
    if task == "number":
        theirs = booster.predict(matrix, pred_contribs=True)[:20]
        ours = [
            each["contributions"] for each in client.explain(api.model, rows[:20])["explanations"]
        ]
        ours = [[*(each["values"][name] for name in rows), each["base"]] for each in ours]
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_code_that_xgboost_never_saw_is_no_gap(client, api):
    random = np.random.default_rng(0)
    cells = np.array([drawn(random, range(5))], float).T
    kinds = {"feature_types": ["c"], "enable_categorical": True}
    outcome = np.nan_to_num(cells[:, 0] % 2, nan=1) + np.isnan(cells[:, 0])
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(cells, outcome, **kinds), 3)
    client.import_model(api.model, bytes(booster.save_raw("json")), format="xgboost")
    rows = [[0], [1], [4], [77], [None]]
    expected = booster.predict(xgboost.DMatrix(np.array(rows, float), **kinds))
    assert expected[-1] != expected[-2]
    answer = assert_agrees(client, api, rows, expected, 2e-6)
    assert codes(answer) == {"unseen_category"}
    assert_onnx_agrees(api, [{"x0": cell} for (cell,) in rows], answer)
    client.import_model(api.model, booster, missing_values=[77])
    answer = assert_agrees(client, api, rows, expected[[0, 1, 2, 4, 4]], 2e-6)
    assert_onnx_agrees(api, [{"x0": cell} for (cell,) in rows], answer)


LIGHTGBM = dict(zip(TASKS, ["binary", "multiclass", "regression", "poisson"], strict=True))


def lightgbm_of(task, table, outcome, **options):
    options |= {"objective": LIGHTGBM[task], "num_threads": 1, "verbose": -1, "num_leaves": 12}
    options |= {"num_class": 3} if task == "three classes" else {}
    return lightgbm.train(options, lightgbm.Dataset(table, outcome), 8)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        *((task, {}) for task in TASKS),
        ("two classes", {"sigmoid": 0.7, "use_missing": False}),
        ("number", {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5}),
        ("number", {"min_gain_to_split": 1e9}),
    ],
)
def test_lightgbm(server, client, api, task, options):
    booster = lightgbm_of(task, *training(task, LEVELS), **options)
    client.import_model(api.model, booster.model_to_string().encode(), format="lightgbm")
    nodes = booster.trees_to_dataframe().query("decision_type == '<='")
    rows = probes(list(zip(nodes.split_feature, nodes.threshold, strict=True)), [*LEVELS, "new"])
    known = rows.assign(wood=rows.wood.cat.remove_categories("new"))
    assert_agrees(client, api, rows, booster.predict(known), 1e-12)
    assert_same_leaves(server, api, rows, booster.predict(known, pred_leaf=True))


def test_lightgbm_with_codes_for_levels_and_no_names(client, api):
    table, outcome = training("number", LEVELS)
    table = table.assign(wood=table.wood.cat.codes.replace(-1, np.nan) * 7).to_numpy()
    data = lightgbm.Dataset(table, outcome, categorical_feature=[3])
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, data, 5)
    saved = booster.model_to_string().replace("\n", "\r\n").encode()
    client.import_model(api.model, saved, format="lightgbm")
    table[:50, 3] = [*range(-1, 49)]
    assert_agrees(client, api, table, booster.predict(table), 1e-12)


CATBOOST = dict(zip(TASKS, ["Logloss", "MultiClass", "RMSE", "Poisson"], strict=True))


def catboost_of(task, table, outcome, path, **options):
    options |= {"loss_function": CATBOOST[task], "iterations": 8, "depth": 4, "thread_count": 1}
    model = catboost.CatBoost(options | {"verbose": 0, "allow_writing_files": False})
    model.fit(table, outcome).save_model(path, "json")
    return model


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("gaps", ["Min", "Max"])
def test_catboost(server, client, api, task, gaps, tmp_path):
    table, outcome = training(task)
    outcome = np.array(["c", "a", "b"])[outcome] if "classes" in task else outcome
    model = catboost_of(task, table, outcome, path := tmp_path / "model.json", nan_mode=gaps)
    made = client.import_model(api.model, path, format="catboost")
    rows = probes([(NUMBERS[at], cut) for at, cuts in model.get_borders().items() for cut in cuts])
    scale = {"number": "RawFormulaVal", "count": "Exponent"}.get(task, "Probability")
    assert made["classes"] == (model.classes_.tolist() or None)
    assert_agrees(client, api, rows, model.predict(rows, scale), 1e-6 if task == "count" else 1e-12)
    leaves = model.calc_leaf_indexes(rows).astype(int)
    assert_same_leaves(
        server, api, rows, leaves.repeat(3 if task == "three classes" else 1, axis=1)
    )


@pytest.mark.parametrize(
    ("task", "estimator"),
    [
        ("three classes", tree.DecisionTreeClassifier()),
        ("number", tree.DecisionTreeRegressor(max_leaf_nodes=50)),
        ("two classes", ensemble.RandomForestClassifier(5, class_weight="balanced")),
        ("number", ensemble.ExtraTreesRegressor(5, max_depth=8)),
        ("two classes", ensemble.HistGradientBoostingClassifier(max_iter=8)),
        ("three classes", ensemble.HistGradientBoostingClassifier(max_iter=8)),
        ("count", ensemble.HistGradientBoostingRegressor(max_iter=8, loss="poisson")),
    ],
    ids=lambda each: each if isinstance(each, str) else type(each).__name__,
)
def test_scikit_learn(server, client, api, task, estimator):
    levels = LEVELS if (is_boosted := "Boosting" in type(estimator).__name__) else None
    table, outcome = training(task, levels)
    outcome = np.array(["c", "a", "b"])[outcome] if "classes" in task else outcome
    client.import_model(api.model, estimator.set_params(random_state=0).fit(table, outcome))
    if is_boosted:
        nodes = np.concatenate([each.nodes for turn in estimator._predictors for each in turn])
        pairs = zip(
            np.array(["", *NUMBERS])[nodes["feature_idx"]], nodes["num_threshold"], strict=True
        )
    else:
        trees = [each.tree_ for each in getattr(estimator, "estimators_", [estimator])]
        pairs = [
            (NUMBERS[at], cut)
            for t in trees
            for at, cut in zip(t.feature, t.threshold, strict=True)
        ]
    rows = probes(list(pairs), levels and [*levels, "new"])
    expected = getattr(estimator, "predict_proba", estimator.predict)(rows)
    answer = assert_agrees(client, api, rows, expected, 1e-12)
    if "classes" in task:
        assert answer["predictions"] == estimator.predict(rows).tolist()
    if "leaf_ids" in answer:
        assert answer["leaf_ids"] == estimator.apply(rows).tolist()
    elif not is_boosted:
        assert_same_leaves(server, api, rows, estimator.apply(rows))


def test_an_imported_tree_is_pruned_as_scikit_learn_prunes_it(client, api):
    table, outcome = training("two classes")
    fitted = tree.DecisionTreeClassifier(random_state=0, max_depth=6).fit(table, outcome)
    made = client.import_model(api.model, fitted, target="y")
    assert made["metrics"]["training"]["accuracy"] == pytest.approx(fitted.score(table, outcome))
    fitted.set_params(ccp_alpha=0.002).fit(table, outcome)
    assert client.prune(api.model, alpha=0.002)["leaves"] == fitted.get_n_leaves() < made["leaves"]
    assert_agrees(client, api, table, fitted.predict_proba(table), 1e-12)
    assert client.prune(api.model, table.assign(y=outcome))["pruning"]["chosen_by"] == "held_out"
    api.prune(fails="data_not_kept")
    row = {"z": 0, "a": 0, "m": 0}
    assert api.explain(row, include=["reasons"], favourable=1)["rule"].startswith("IF ")
    api.post(
        "/explain", [row], include=["counterfactuals"], favourable=1, fails="statistics_missing"
    )
    assert "imported from scikit-learn" in client.report(api.model, "latest")


def test_an_imported_model_is_served_like_any_other(client, api):
    table, outcome = training("two classes", LEVELS)
    booster = lightgbm_of("two classes", table, outcome)
    named = {"format": "lightgbm", "target": "status", "classes": ["good", "bad"]}
    made = client.import_model(api.model, booster.model_to_string().encode(), **named)
    assert (made["classes"], made["imported_from"]) == (["bad", "good"], "lightgbm")
    client.revise(api.model, cutoff={"bad": 0.4}, favourable="good")
    client.promote(api.model, 2)
    is_bad = booster.predict(table) >= 0.4
    answer = client.predict(api.model, table, record=True)
    assert answer["predictions"] == np.where(is_bad, "bad", "good").tolist()
    replayed = client.decision(answer["decisions"][is_bad.argmax()], include=["reasons"])
    assert replayed["matches"]
    assert replayed["explanation"]["reasons"]
    found = client.evaluate(api.model, table.assign(status=np.where(outcome, "bad", "good")))
    assert found["metrics"]["accuracy"] == pytest.approx((is_bad == outcome).mean())
    assert codes(found) == {"statistics_missing"}
    assert client.diff(api.model, 2)["options"]["cutoff"]["to"] == {"bad": 0.4}
    assert "holds no scores" in client.report(api.model, 2)
    api.get("cutoffs", fails="data_not_kept")
    copy = client.import_model(
        api.model, client.export(api.model, 2, format="espalier"), format="espalier"
    )
    assert copy["digest"] == client.version(api.model, 2)["digest"]


def refused(client, code, source, **options):
    with pytest.raises(EspalierError) as caught:
        client.import_model("never-stored", source, **options)
    assert caught.value.code == code, caught.value.detail
    assert caught.value.status in (422, None)
    return caught.value.detail


def test_what_cannot_be_reproduced_is_refused_by_name(client, tmp_path):
    (table, outcome), path = training("number"), tmp_path / "model.json"
    for name in ("zero_as_missing", "linear_tree"):
        saved = lightgbm_of("number", table, outcome, **{name: True}).model_to_string().encode()
        assert name in refused(client, "not_importable", saved, format="lightgbm")
    catboost_of("number", table.assign(a=table.a.map(str)), outcome, path, cat_features=["a"])
    assert "category statistics" in refused(client, "not_importable", path, format="catboost")
    linear = xgboost.train({"booster": "gblinear"}, xgboost.DMatrix(table, outcome), 1)
    assert "linear" in refused(
        client, "not_importable", bytes(linear.save_raw("json")), format="xgboost"
    )
    assert "Ridge" in refused(client, "not_importable", linear_model.Ridge())
    assert "fitted" in refused(client, "not_importable", tree.DecisionTreeRegressor())


def test_a_file_without_weights_predicts_but_has_no_contributions(client, api, tmp_path):
    table, outcome = training("number")
    model = catboost_of("number", table, outcome, path := tmp_path / "model.json")
    saved = json.loads(path.read_text())
    for each in saved["oblivious_trees"]:
        del each["leaf_weights"]
    client.import_model(api.model, json.dumps(saved).encode(), format="catboost")
    assert_agrees(client, api, table, model.predict(table), 1e-12)
    api.post("/explain", [{"z": 0, "a": 0, "m": 0}], fails="statistics_missing")


def test_a_damaged_file_is_a_422(client, api, tmp_path):
    table, outcome = training("number")
    catboost_of("number", table, outcome, path := tmp_path / "model.json")
    api.train([{"x": 1, "y": "a"}, {"x": 2, "y": "b"}])
    files = {
        "xgboost": bytes(xgboost_of("number", table, outcome).save_raw("json")),
        "lightgbm": lightgbm_of("number", table, outcome).model_to_string().encode(),
        "catboost": path.read_bytes(),
        "espalier": client.export(api.model, 1, format="espalier"),
    }
    for format, content in files.items():
        others = [each for each in files.values() if each is not content]
        for wrong in (b"", b"[" * 100_000, content[: len(content) // 2], content[:-40], *others):
            refused(client, "invalid_model", wrong, format=format)

    for field, value in [
        ("left_children", 0),
        ("right_children", 1),
        ("right_children", 10**6),
        ("right_children", -5),
        ("split_indices", 3),
        ("split_indices", -1),
        ("split_conditions", float("nan")),
        ("sum_hessian", -1),
    ]:
        saved = json.loads(files["xgboost"])
        saved["learner"]["gradient_booster"]["model"]["trees"][0][field][1] = value
        refused(client, "invalid_model", json.dumps(saved).encode(), format="xgboost")
    for old, new in [(b"left_child=", b"left_child=0 "), (b"split_feature=", b"split_feature=9")]:
        refused(client, "invalid_model", files["lightgbm"].replace(old, new, 1), format="lightgbm")
    for wrong in (b'_index":7', b'_index":-1'):
        changed = files["catboost"].replace(b'float_feature_index":0', b"float_feature" + wrong)
        refused(client, "invalid_model", changed, format="catboost")

    refused(client, "invalid_option", files["xgboost"], format="xgboost", features=["one"])
    refused(client, "invalid_option", files["xgboost"], format="xgboost", classes=["a", "b"])
    refused(client, "conflicting_options", files["espalier"], format="espalier", target="y")
    assert "format=lightgbm" in refused(client, "invalid_option", files["xgboost"])
    assert "never-stored" not in [each["model"] for each in client.models()["models"]]


def test_a_models_own_gaps_and_booleans_are_read_as_its_library_read_them(client, api):
    table, outcome = training("two classes")
    table = table.fillna(-999).assign(flag=table.z > 0.3).drop(columns="z")
    model = xgboost.XGBClassifier(n_estimators=8, missing=-999, n_jobs=1).fit(table, outcome)
    saved = bytes(model.get_booster().save_raw("json"))
    made = client.import_model(api.model, saved, format="xgboost", missing_values=[-999])
    assert "learning_rate" not in made["options"]
    assert_agrees(client, api, table, model.predict_proba(table)[:, 1], 1e-5)
    assert codes(client.predict(api.model, table, strict=True)) == {"statistics_missing"}
    with pytest.raises(EspalierError, match="swap"):
        client.import_model(api.model, saved, format="xgboost", classes=[1, 0])


def test_a_tree_with_scikit_learns_own_categories_is_refused(client):
    model = tree.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    model.is_categorical_ = np.array([True])  # As categorical_features leaves it, from 1.10.
    with pytest.raises(EspalierError, match="categorical_features"):
        client.import_model("refused", model)
