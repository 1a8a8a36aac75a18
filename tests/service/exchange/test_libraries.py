"""What a library's file leaves out, or says in another way in another release."""

import json

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost
from sklearn import ensemble, tree

from tests.server import codes
from tests.service.exchange.releases import GRADES, SAVED
from tests.service.exchange.test_export import assert_onnx_agrees
from tests.service.exchange.test_import import (
    LEVELS,
    assert_agrees,
    catboost_of,
    lightgbm_of,
    refused,
    training,
    xgboost_of,
)


@pytest.mark.parametrize(
    ("task", "options"),
    [("two classes", {}), ("three classes", {"num_parallel_tree": 2, "subsample": 0.7})],
)
def test_xgboost_keeps_the_rounds_of_whatever_saved_it(client, api, task, options, tmp_path):
    (table, outcome), path = training(task), tmp_path / "model.json"
    model = xgboost.XGBClassifier(early_stopping_rounds=3, learning_rate=0.8, n_jobs=1, **options)
    model.fit(table[:300], outcome[:300], eval_set=[(table, outcome)], verbose=False)
    booster = model.get_booster()
    assert model.best_iteration + 1 < booster.num_boosted_rounds()
    for saver, expected in [
        (model, model.predict_proba(table)),
        (booster, booster.predict(xgboost.DMatrix(table))),
    ]:
        saver.save_model(path)
        for source, stated in [(saver, {}), (path, {"format": "xgboost"})]:
            made = client.import_model(api.model, source, **stated)
            assert ("all_rounds" in codes(made)) == (saver is booster)
            assert_agrees(client, api, table, expected, 1e-5)


def test_xgboost_that_ran_to_its_last_round_gets_no_warning(client, api):
    data, options = xgboost.DMatrix(*training("number")), {"num_parallel_tree": 3, "nthread": 1}
    stopping = {"evals": [(data, "own")], "early_stopping_rounds": 2, "verbose_eval": False}
    made = client.import_model(api.model, xgboost.train(options, data, 2, **stopping))
    assert (made["trees"], codes(made)) == (6, {"assumed_gaps"})


@pytest.mark.parametrize(
    ("missing", "kind"), [(-999, float), (-9.9, "f4"), (float(np.float32(-9.9)), float)]
)
def test_missing_is_taken_from_an_xgboost_estimator(client, api, missing, kind):
    table, outcome = training("number")
    table = table.fillna(round(float(missing), 1)).astype(kind)
    model = xgboost.XGBRegressor(n_estimators=8, missing=missing, n_jobs=1).fit(table, outcome)
    assert codes(client.import_model(api.model, model)) == set()
    assert_agrees(client, api, table, model.predict(table), 1e-5)


def test_an_xgboost_file_says_which_gaps_were_assumed(client, api):
    table, outcome = training("number")
    saved = bytes(xgboost_of("number", table, outcome).save_raw("json"))
    for stated, words in [([], "Only null will"), ([-999], "Only null and -999 will")]:
        made = client.import_model(api.model, saved, format="xgboost", missing_values=stated)
        assert [each["message"].startswith(words) for each in made["warnings"]] == [True]
    unnamed = xgboost.XGBRegressor(n_estimators=1, n_jobs=1).fit(table.to_numpy(), outcome)
    assert codes(client.import_model(api.model, unnamed)) == {"assumed_gaps"}


def test_xgboost_compares_missing_with_a_categorys_code_and_not_its_level(client, api):
    table, outcome = training("number", [3, 2, 1, 0, 5])
    model = xgboost.XGBRegressor(n_estimators=8, missing=1, enable_categorical=True, n_jobs=1)
    client.import_model(api.model, model.fit(table, outcome))
    assert_agrees(client, api, table, model.predict(table), 1e-5)


def test_xgboost_keeps_its_first_probability_away_from_zero(client, api):
    table, outcome = training("two classes")
    model = xgboost.XGBClassifier(n_estimators=20, base_score=1e-8, min_child_weight=0, n_jobs=1)
    client.import_model(api.model, model.fit(table, outcome))
    assert_agrees(client, api, table, model.predict_proba(table), 1e-4)


@pytest.mark.parametrize("release", ["1.7.6", "3.0.5", "3.3.0", "3.4.1"])
def test_other_releases_of_xgboost(client, api, release):
    kept = json.loads((SAVED / f"xgboost-{release}.json").read_text())
    assert '"weight_drop": [0.' in json.dumps(kept)
    saved, options = json.dumps(kept["file"]).encode(), {"format": "xgboost"}
    if release < "3.1":
        assert "Give levels" in refused(client, "not_importable", saved, **options)
        options["levels"] = {"grade": GRADES}
    client.import_model(api.model, saved, missing_values=[-999] * (release > "2"), **options)
    assert_agrees(client, api, kept["rows"], kept["predictions"], 1e-5)


def test_levels_stand_in_for_those_that_xgboost_lost(client, api):
    table, outcome = training("number", names := ["chêne", "frêne", "orme", "if"])
    booster = xgboost_of("number", table, outcome)
    expected = booster.predict(xgboost.DMatrix(table, enable_categorical=True))
    assert "Give levels" in refused(client, "not_importable", booster)
    client.import_model(api.model, booster, levels={"wood": table.wood.cat.categories})
    assert_agrees(client, api, table, expected, 1e-5)
    for wrong in ({"wod": names}, {"wood": names[:1]}, {"wood": names, "z": names}):
        refused(client, "invalid_option", booster, levels=wrong)
    sound = xgboost_of("number", *training("number", LEVELS))
    refused(client, "invalid_option", sound, levels={"wood": LEVELS[::-1]})

    coded = table.assign(wood=table.wood.cat.codes.replace(-1, np.nan))
    kinds = {"feature_types": [*"qqqc"], "enable_categorical": True}
    booster = xgboost.train({"nthread": 1}, data := xgboost.DMatrix(coded, outcome, **kinds), 3)
    client.import_model(api.model, booster, levels={"wood": []})
    assert_agrees(client, api, coded, booster.predict(data), 1e-5)


def with_categories(grades, branches, ordered=False, **options):
    """A LightGBM model of a pandas category and a column of whole numbers."""
    random = np.random.default_rng(0)
    grade = pd.Categorical(random.choice([*grades, None], 400), grades, ordered)
    table = pd.DataFrame({"grade": grade, "branch": random.choice(branches, 400)})
    data = lightgbm.Dataset(table, grade.codes % 3 + table.branch % 2 * 3, **options)
    return table, lightgbm.train({"verbose": -1, "num_threads": 1}, data, 5)


@pytest.mark.parametrize("grades", [[10, 20, 30], ["low", "mid", "high"]], ids=str)
@pytest.mark.parametrize("branches", [[0, 1, 2], [0, 1], [1, 4, 9]], ids=str)
def test_lightgbms_levels_go_to_their_own_column(client, api, grades, branches):
    table, booster = with_categories(grades, branches, categorical_feature=["branch"])
    assert "Give levels" in refused(client, "not_importable", booster)
    refused(client, "invalid_option", booster, levels={"grade": grades[::-1]})
    client.import_model(api.model, booster, levels={"grade": grades})
    assert_agrees(client, api, table, booster.predict(table), 1e-12)


def test_an_ordered_category_of_lightgbm_is_served_like_any_other(client, api):
    table, booster = with_categories(grades := ["low", "mid", "high"], [0, 1], ordered=True)
    assert "ordered" in refused(client, "not_importable", booster)
    client.import_model(api.model, booster, features=["g", "b"], levels={"g": grades})
    rows = table.set_axis(["g", "b"], axis=1)
    assert_agrees(client, api, rows, booster.predict(table), 1e-12)
    rows = [{"g": each, "b": 1} for each in [*grades, "new", None]]
    assert_onnx_agrees(api, rows, api.predict(rows))
    assert api.explain(rows[2])["contributions"]["values"]["g"] > 0


@pytest.mark.parametrize("grades", [["no", "yes"], ["a", "b", "c"], [0, 1]], ids=str)
def test_a_flag_beside_a_category_leaves_no_doubt(client, api, grades):
    table, booster = with_categories(grades, [0, 1])
    client.import_model(api.model, booster)
    assert_agrees(client, api, table, booster.predict(table), 1e-12)


def test_estimators_that_stopped_early_keep_their_labels_and_rounds(client, api):
    table, outcome = training("three classes")
    labels = np.array([7, 1, 2])[outcome]
    first, rest = (table[:300], labels[:300]), (table[300:], labels[300:])
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    for model, fitting in [
        (lightgbm.LGBMClassifier(verbose=-1, n_jobs=1), {"eval_X": rest[0], "eval_y": rest[1]}),
        (catboost.CatBoostClassifier(**quiet), {"eval_set": rest}),
    ]:
        assert "fitted" in refused(client, "not_importable", model)
        model.set_params(n_estimators=50, learning_rate=0.8, early_stopping_rounds=3)
        made = client.import_model(api.model, model.fit(*first, **fitting))
        assert made["trees"] < 3 * 45
        answer = assert_agrees(client, api, table, model.predict_proba(table), 1e-12)
        assert answer["predictions"] == model.predict(table).ravel().tolist()


@pytest.mark.parametrize("declared", [{"classes_count": 6}, {"class_names": [4, 9, 0, 2]}], ids=str)
def test_catboost_classes_that_had_no_rows_shift_no_label(client, api, declared, tmp_path):
    table, outcome = training("three classes")
    model = catboost_of("three classes", table, 2 * outcome, tmp_path / "model.json", **declared)
    assert client.import_model(api.model, model)["classes"] == [0, 2, 4]
    wanted = model.predict(table, "Class").ravel().tolist()
    assert client.predict(api.model, table)["predictions"] == wanted


@pytest.mark.parametrize(
    "model", [tree.DecisionTreeClassifier(), ensemble.RandomForestClassifier(3)]
)
def test_counts_in_a_scikit_learn_tree_become_shares(client, api, model):
    table, outcome = training("three classes")
    expected = model.set_params(max_depth=3).fit(table, outcome).predict_proba(table)
    for each in getattr(model, "estimators_", [model]):  # As 1.3 holds them.
        each.tree_.value[:] *= each.tree_.weighted_n_node_samples[:, None, None]
    client.import_model(api.model, model)
    assert_agrees(client, api, table, expected, 1e-12)


def test_an_unknown_release_or_field_is_refused(client, tmp_path, monkeypatch):
    table, outcome = training("number")
    catboost_of("number", table, outcome, path := tmp_path / "model.json")
    files = {
        "xgboost": bytes(xgboost_of("number", table, outcome).save_raw("json")).decode(),
        "catboost": path.read_text(),
        "lightgbm": lightgbm_of("number", table, outcome).model_to_string(),
    }
    neighbours = {
        "xgboost": "learner attributes base_score model tree_info num_trees parents num_nodes enc",
        "catboost": "model_info leaf_values border has_nans",
    }
    changes = [
        (format, f'"{name}":', f'"novel":1,"{name}":')
        for format, names in neighbours.items()
        for name in names.split()
    ]
    changes += [("lightgbm", each, f"novel=1\n{each}") for each in ("label_index", "shrinkage")]
    changes += [
        ("lightgbm", "objective=regression", "objective=regression novel:1"),
        ("lightgbm", "version=v4", "version=novel"),
        ("catboost", "FloatFeature", "novel"),
        ("catboost", "AsFalse", "novel"),
    ]
    for format, old, new in changes:
        changed = files[format].replace(old, new, 1).encode()
        assert "novel" in refused(client, "not_importable", changed, format=format), old
    newer = json.dumps(json.loads(files["xgboost"]) | {"version": [3, 99, 0]}).encode()
    assert "XGBoost 3.99" in refused(client, "not_importable", newer, format="xgboost")
    fitted = tree.DecisionTreeRegressor(max_depth=1).fit(table, outcome)
    refused(client, "conflicting_options", fitted, levels={"z": [1]})
    monkeypatch.setattr(sklearn, "__version__", "2.0.0")
    assert "scikit-learn 2.0.0" in refused(client, "not_importable", fitted)
