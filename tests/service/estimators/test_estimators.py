import pickle
import re
import subprocess
import sys
import warnings
from dataclasses import fields
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from espalier import EspalierWarning, TreeClassifier, TreeRegressor
from espalier.contract.options import OfFile
from espalier.contract.training_options import VersionOptions
from espalier_engine.training import study
from tests.loans import loans
from tests.risks import patients, policies
from tests.server import ROOT

# A row of weight 2 is one row to the folds that prune, and its two copies are two.
EXCEPTIONS = {f"check_sample_weight_equivalence_on_{each}_data" for each in ("dense", "sparse")}


@pytest.fixture
def quietly():
    with warnings.catch_warnings(action="ignore", category=EspalierWarning):
        yield


def applications(rows=300, seed=0):
    """Text, a date, a flag and gaps of three kinds, on an index of its own."""
    frame = pd.DataFrame(loans(rows, seed)).set_axis(np.arange(rows)[::-1] + 1000)
    days = np.random.default_rng(seed).integers(0, 900, rows)
    frame["opened"] = pd.Timestamp("2022-01-01") + pd.to_timedelta(days, "D")
    frame["is_new"] = days > 600
    frame.loc[frame.index[::17], ["opened", "region"]] = None
    frame.loc[days < 200, "y"] = "bad"
    return frame.drop(columns="y"), frame["y"]


@pytest.mark.parametrize("kind", [TreeClassifier, TreeRegressor])
def test_they_pass_the_checks_of_scikit_learn_but_for_weights_as_copies(kind):
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(kind(), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 45
    assert {name: error for name, error in failed.items() if name not in EXCEPTIONS} == {}


def test_without_folds_a_weight_is_so_many_copies(quietly):
    X, y = applications()
    weights = np.random.default_rng(0).integers(0, 4, len(X))
    weighed = TreeClassifier(max_depth=3).fit(X, y, weights)
    copied = clone(weighed).fit(X.loc[X.index.repeat(weights)], y.repeat(weights))
    assert weighed.predict_proba(X) == pytest.approx(copied.predict_proba(X))


def test_the_parameters_are_the_options_of_train_with_their_defaults():
    ours = {f.name: f.default for kind in (TreeClassifier, TreeRegressor) for f in fields(kind)}
    of_requests = {*OfFile.model_fields, "target", "task", "absent", "keep_data"}
    assert ours.keys() - {"n_jobs"} == VersionOptions.model_fields.keys() - of_requests
    for name, default in ours.items():
        assert default is None or default == VersionOptions.model_fields[name].default


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_leaf_nodes": 8, "n_jobs": 2},
        {"max_depth": 4, "shrinkage": "auto", "class_weight": {"bad": 2}},
        {"holdout": 0.2, "cutoff": {"bad": 0.3}, "protected": ["region"], "prune": False},
        {"kind": "scorecard", "favourable": "good", "monotonic": {"income": "increasing"}},
        {"kind": "forest", "n_estimators": 5, "seed": 3},
        {"kind": "boosting", "n_estimators": 20, "early_stopping": True},
    ],
)
def test_a_published_estimator_is_the_model_that_train_makes(client, name, quietly, options):
    (X, y), (new, _) = applications(), applications(40, seed=1)
    fitted = TreeClassifier(**options).fit(X, y)
    asked = {option: value for option, value in options.items() if option != "n_jobs"}
    trained = client.train(f"{name}-twin", X.assign(y=y), target="y", **asked)
    assert fitted.publish(client, name)["digest"] == trained["digest"] == fitted.version_["digest"]
    served = client.predict(name, new)
    assert fitted.predict(new).tolist() == served["predictions"]
    assert fitted.predict_proba(new).tolist() == served["probabilities"]


@pytest.mark.parametrize(
    ("rows", "target", "options", "skill"),
    [
        (policies(1500), "claims", {"exposure": "years"}, "deviance_explained"),
        (patients(400), "days", {"event": "died"}, "concordance"),
    ],
    ids=["claims", "survival"],
)
def test_risks_are_fitted_and_scored_as_the_server_does(
    client, name, quietly, rows, target, options, skill
):
    frame = pd.DataFrame(rows)
    early, late = frame[::2], frame[1::2]
    fitted = TreeRegressor(**options).fit(early.drop(columns=target), early[target])
    assert (
        fitted.version_["digest"] == client.train(name, early, target=target, **options)["digest"]
    )
    judged = client.evaluate(name, late)["metrics"][skill]
    assert fitted.score(late.drop(columns=target), late[target]) == pytest.approx(judged)
    features = late.drop(columns=[target, *options.values()])
    assert fitted.predict(features).tolist() == client.predict(name, late)["predictions"]


@pytest.mark.parametrize("how", [{"rule": "one_se"}, {"max_leaf_nodes": 3}, None])
def test_pruning_gives_the_servers_tree(client, name, quietly, how):
    (X, y), held_out = applications(), applications(200, seed=2)
    fitted = TreeClassifier(prune=False).fit(X, y)
    grown = client.train(name, X.assign(y=y), target="y", prune=False)
    X.loc[:, "ticket"] = 0.0  # The estimator has its own copy.
    if how is None:
        ours, theirs = (
            fitted.prune(*held_out),
            client.prune(name, held_out[0].assign(y=held_out[1])),
        )
    else:
        ours, theirs = fitted.prune(**how), client.prune(name, **how)
    assert ours is fitted
    assert fitted.publish(client, f"{name}-own")["digest"] == theirs["digest"] != grown["digest"]
    assert fitted.get_params()["prune"] is False


def test_folds_run_only_where_they_choose_something(monkeypatch, quietly):
    dealt, make_folds = [], study.make_folds
    monkeypatch.setattr(study, "make_folds", lambda *a: dealt.append(a[1]) or make_folds(*a))
    X, y = applications()
    for options, has_folds in [
        ({"max_depth": 2}, False),
        ({"kind": "boosting", "n_estimators": 2}, False),
        ({"max_depth": 2, "folds": 3}, True),
        ({}, True),
    ]:
        dealt.clear()
        version = TreeClassifier(**options).fit(X, y).version_
        assert any(dealt) == has_folds == (version["metrics"]["validation"] is not None)


def test_on_numbers_they_grow_the_trees_of_scikit_learn():
    random = np.random.default_rng(0)
    X = random.random((500, 4)).astype(np.float32)
    y = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(0, 0.1, 500)
    for ours, theirs, target in [
        (TreeRegressor, DecisionTreeRegressor, y),
        (TreeRegressor, DecisionTreeRegressor, np.c_[y, X[:, 3] + y]),
        (TreeClassifier, DecisionTreeClassifier, (y > 0.8).astype(np.int8)),
    ]:
        one, other = (each(max_depth=3).fit(X, target) for each in (ours, theirs))
        assert one.predict(X) == pytest.approx(other.predict(X))
        assert one.feature_importances_ == pytest.approx(other.feature_importances_)


def test_they_work_in_a_pipeline_and_a_search(quietly):
    X, y = applications()
    grid = {"max_leaf_nodes": np.array([1, 6]), "prune": [False, True]}
    search = GridSearchCV(TreeClassifier(), grid, scoring="roc_auc", cv=2).fit(X, y)
    assert search.best_params_["max_leaf_nodes"] == 6
    assert len(search.best_estimator_.prune(max_leaf_nodes=2).rules()) == 2
    one_hot = make_column_transformer((OneHotEncoder(), ["record", "region"]), sparse_threshold=1)
    scores = cross_val_score(
        make_pipeline(one_hot, TreeClassifier()), X, y, cv=2, scoring="roc_auc"
    )
    assert scores.min() > 0.55


def test_a_pickle_holds_the_model_and_no_training_row(quietly):
    X, y = applications()
    X["note"] = [f"private {at}" for at in range(len(X))]
    fitted = TreeClassifier(prune=True).fit(X, y)
    stored = pickle.dumps(fitted)
    assert b"private" not in stored
    loaded = pickle.loads(stored)
    assert loaded.version_ == fitted.version_
    assert loaded.get_params() == fitted.get_params()
    assert loaded.explain(X).equals(fitted.explain(X))
    with pytest.raises(ValueError, match="a pickle or a copy does not hold"):
        loaded.prune(rule="one_se")
    assert len(loaded.prune(max_leaf_nodes=2).rules()) == 2


def test_columns_are_found_by_name_in_any_kind_of_frame(quietly):
    X, y = applications()
    fitted = TreeClassifier(max_depth=3).fit(X, y)
    shuffled = X[X.columns[::-1]].assign(unread=[[]] * len(X))
    for same in (shuffled, X.convert_dtypes(), X.to_numpy(), polars.from_pandas(X)):
        assert (fitted.predict_proba(same) == fitted.predict_proba(X)).all()
    for same in (X.convert_dtypes(), X.astype(object), polars.from_pandas(X)):
        assert clone(fitted).fit(same, y).version_["digest"] == fitted.version_["digest"]
    with pytest.raises(ValueError, match=r'no column "income".*Did you mean "incme"'):
        fitted.predict(X.rename(columns={"income": "incme"}))


def test_a_categorical_is_a_category_in_any_order_that_it_has(quietly):
    code = pd.Series(np.arange(120) % 6)
    X = pd.DataFrame({"code": code.astype("category"), "band": pd.cut(code, 3)})
    fitted = TreeClassifier(max_depth=1).fit(X, code % 2)
    assert fitted.score(X, code % 2) == 1
    assert [(each["type"], each["ordered"]) for each in fitted.version_["features"]] == [
        ("category", False),
        ("category", True),
    ]


@pytest.mark.parametrize(
    "labels",
    [[True, False], [2.0, -1.0], ["10", "9"], [" b", "a"], ["Yes", "yes"], ["True", "False"]],
)
def test_predictions_are_spelled_as_y_was(quietly, labels):
    X, y = np.arange(40)[:, None], np.repeat(labels, 20)
    options = {"categorical": ["y"]} if "yes" in labels else {}
    fitted = TreeClassifier(max_depth=1, **options).fit(X, y)
    assert fitted.predict(X).tolist() == y.tolist()
    assert fitted.classes_.tolist() == sorted(labels)
    assert fitted.classes_[fitted.predict_proba(X).argmax(axis=1)].tolist() == y.tolist()


def test_the_servers_warnings_and_refusals_reach_the_caller():
    X, y = applications()
    with pytest.warns(EspalierWarning, match=r"Left out 1 row.*\(missing_target\)") as heard:
        fitted = TreeClassifier(max_depth=3).fit(X, y.mask(y.index == 1000))
    assert heard[0].filename == __file__
    with pytest.warns(EspalierWarning, match='never saw "perhaps"'):
        fitted.predict(X.assign(record="perhaps"))
    for options, words in [
        ({"max_depth": 0}, "max_depth is 0"),
        ({"learning_rate": 0.5}, 'only for kind "boosting"'),
        ({"ignore": ["incme"]}, 'Did you mean "income"'),
    ]:
        with pytest.raises(ValueError, match=words):
            TreeClassifier(**options).fit(X, y)
    with pytest.raises(ValueError, match="one class"):
        TreeClassifier().fit(X, y.mask(y.index < 1100, y + " "))
    with pytest.raises(ValueError, match="another order"):
        TreeClassifier().fit(X, y.sort_index())


def test_explanations_lie_on_the_index_and_agree_with_the_rules(quietly):
    X, y = applications()
    fitted = TreeClassifier(max_leaf_nodes=5, favourable="good").fit(X, y)
    explained, rules = fitted.explain(X, include=["reasons"]), fitted.rules().set_index("leaf")
    assert explained.index.equals(X.index)
    assert explained["prediction"].tolist() == fitted.predict(X).tolist()
    assert explained["leaf_id"].value_counts().to_dict() == rules["support"].to_dict()
    assert (rules["probability_bad"][explained["leaf_id"]] == fitted.predict_proba(X)[:, 0]).all()
    assert explained["reason_1"][explained["prediction"] == "bad"].notna().all()


def test_they_draw_themselves_and_a_name_stays_text(quietly):
    X, y = applications()
    X = X.rename(columns={"income": "<b>income"})
    tree = TreeClassifier(max_leaf_nodes=4)
    assert "<svg" not in tree._repr_mimebundle_()["text/html"]
    drawn = ElementTree.fromstring(tree.fit(X, y)._repr_mimebundle_()["text/html"])
    assert len(drawn.findall("g[@class='node']")) == 7
    assert "<b>income" in "".join(drawn.itertext())
    card = TreeClassifier(kind="scorecard").fit(X, y)
    assert card._repr_html_().count("<tr>") == len(card.rules())
    assert "&lt;b&gt;income" in card._repr_html_()
    forest = TreeClassifier(kind="forest", n_estimators=2).fit(X, y)
    assert "n_estimators" in forest._repr_html_()


def test_the_server_starts_without_scikit_learn_and_the_estimators_say_what_they_need():
    code = "import sys; sys.modules['sklearn'] = None; import espalier; espalier.TreeClassifier"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[sklearn]"' in done.stderr.splitlines()[-1]


def test_the_pages_examples_print_what_they_show(server, name, capsys, monkeypatch, quietly):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    page = (ROOT / "docs/estimators.md").read_text()
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.S))
    exec(code.replace("http://127.0.0.1:8000", server.url).replace('"penguins"', repr(name)), {})
    assert capsys.readouterr().out == "".join(re.findall(r"```text\n(.*?)```", page, re.S))
