"""Training on claims with their exposure and on censored times: the columns, and later versions."""

import io

import pandas as pd
import pytest

from tests.risks import CLAIMS, SURVIVAL, patients, policies
from tests.server import codes

POLICIES, PATIENTS = policies(1500), patients(400)
BOTH = pytest.mark.parametrize(
    ("table", "options"), [(POLICIES, CLAIMS), (PATIENTS, SURVIVAL)], ids=["claims", "survival"]
)


def changed(table, at, **cells):
    return [*table[:at], table[at] | cells, *table[at + 1 :]]


def recoded(name, event, censored):
    return [
        {n: cell for n, cell in row.items() if n != "died"}
        | {name: event if row["died"] else censored}
        for row in PATIENTS
    ]


def figures(nodes):
    """What the rows of each node came to, whatever its id."""
    names = ("samples", "claims", "exposure", "events", "expected", "median", "curve")
    return [{name: node.get(name) for name in names} for node in nodes]


@BOTH
def test_the_default_tree_finds_the_causes_by_deviance(api, table, options):
    made = api.post("/train", table, **options)
    assert made["pruning"]["metric"] == "deviance"
    assert (made["options"]["criterion"], made["shrinkage"] > 0) == ("poisson", True)
    assert made["task"] == options.get("task", "regression")
    importance = {each["name"]: each["importance"] for each in made["features"]}
    assert len(importance) == 3
    assert max(importance, key=importance.get) == "age"
    assert made["scores"]["deviance_explained"] > 0.03
    assert ("concordance" in made["scores"]) != ("r2" in made["scores"])


@BOTH
def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_tree(api, table, options):
    expected, text = api.train(table, max_depth=2, **options), io.StringIO("An extract\n\n")
    text.seek(0, io.SEEK_END)
    pd.DataFrame(table).to_csv(text, sep=";", decimal=",", index=False)
    shouted = {name: each.upper() if name != "task" else each for name, each in options.items()}
    assert api.train(text.getvalue(), max_depth=2, **shouted)["digest"] == expected["digest"]


def test_each_clear_spelling_of_an_event_gives_the_same_tree(api):
    expected = api.train(PATIENTS, max_depth=2, **SURVIVAL)["digest"]
    for name, event, censored, stated in [
        ("status", True, False, "status"),
        ("status", "Yes", "no", "status"),
        ("status", "1.0", "0.0", "status"),
        ("alive_or_dead", "Dead", "Alive", "alive_or_dead"),
        ("status", 2, 1, {"column": "STATUS", "levels": ["2"]}),
        ("censored", 0, 1, {"column": "censored", "levels": [0]}),
    ]:
        made = api.train(recoded(name, event, censored), target="days", event=stated, max_depth=2)
        assert (made["digest"], made["task"]) == (expected, "survival")


@pytest.mark.parametrize(
    ("name", "event", "censored"),
    [("status", 2, 1), ("cens", 1, 0), ("survived", "no", "yes"), ("end", "relapse", "left")],
)
def test_an_event_that_could_be_read_either_way_round_is_refused(api, name, event, censored):
    table = recoded(name, event, censored)
    refused = api.train(table, target="days", event=name, fails="ambiguous_event")
    assert f'In "{name}", row {refused["errors"][0]["row"]}:' in refused["detail"]
    assert f'{{"column": "{name}", "levels"' in refused["detail"]


def test_a_later_table_must_spell_its_events_as_training_did(api):
    api.train(recoded("status", 2, 1), target="days", event={"column": "status", "levels": [2]})
    refused = api.prune(recoded("status", 1, 0), fails="ambiguous_event")
    assert '"2" meant the event, and "1" meant censoring' in refused["detail"]


def test_a_cell_that_cannot_be_right_is_refused_by_its_row(api):
    for table, options, cells, code, words in [
        (PATIENTS, SURVIVAL, {"days": -3}, "invalid_target", "-3 is negative. A time is"),
        (POLICIES, CLAIMS, {"claims": -1}, "invalid_target", "-1 is negative"),
        (POLICIES, CLAIMS, {"years": -0.5}, "invalid_exposure", "-0.5 is negative"),
        (POLICIES, CLAIMS, {"years": None}, "invalid_exposure", "is no exposure. Give every"),
        (POLICIES, CLAIMS, {"years": 0, "claims": 1}, "invalid_exposure", '"claims" above 0'),
        (POLICIES, CLAIMS, {"years": 1e-300}, "invalid_exposure", "too small"),
        (POLICIES, CLAIMS, {"years": "a while"}, "invalid_cell", "is not a number"),
    ]:
        # The rows before it that are left out must not shift its number.
        weighted = changed([row | {"w": 1} for row in table], 2, w=0)
        weighted = changed(changed(weighted, 4, **{options["target"]: None}), 7, **cells)
        refused = api.train(weighted, weight="w", fails=code, **options)
        assert (words in refused["detail"], refused["errors"][0]["row"]) == (True, 7), refused


def test_rows_that_say_nothing_are_left_out_with_a_warning(api):
    for table, options, cells, code in [
        (POLICIES, CLAIMS, {"years": 0, "claims": 0}, "no_exposure"),
        (PATIENTS, SURVIVAL, {"died": None}, "missing_target"),
        (PATIENTS, SURVIVAL, {"died": "NA"}, "missing_target"),
    ]:
        expected = api.train(table[:5] + table[6:], max_depth=2, **options)["digest"]
        made = api.train(changed(table, 5, **cells), max_depth=2, **options)
        (warning,) = (each for each in made["warnings"] if each["code"] == code)
        assert (made["digest"], warning["rows"]) == (expected, [5])


def test_options_that_cannot_go_with_a_risk_are_refused_by_name(api):
    for table, options, code, words in [
        (PATIENTS, {"target": "days", "task": "survival"}, "conflicting_options", "needs event"),
        (PATIENTS, SURVIVAL | {"kind": "forest"}, "conflicting_options", "event is only for"),
        (PATIENTS, SURVIVAL | {"task": "regression"}, "conflicting_options", "event for survival"),
        (PATIENTS, SURVIVAL | {"exposure": "noise"}, "conflicting_options", "exposure asks for"),
        (PATIENTS, SURVIVAL | {"event": "days"}, "conflicting_options", "both target and event"),
        (
            PATIENTS,
            SURVIVAL | {"event": {"column": "died", "levels": [2]}},
            "invalid_option",
            "no row has",
        ),
        (PATIENTS, SURVIVAL | {"class_weight": "balanced"}, "conflicting_options", "needs classes"),
        (
            [row | {"died": 0} for row in PATIENTS],
            SURVIVAL,
            "invalid_target",
            "No row has an event",
        ),
        (POLICIES, CLAIMS | {"criterion": "squared_error"}, "conflicting_options", "is poisson"),
        (
            POLICIES,
            CLAIMS | {"target": ["claims", "age"]},
            "conflicting_options",
            "list of targets",
        ),
        (POLICIES, CLAIMS | {"weight": "years"}, "conflicting_options", "both weight and exposure"),
        (POLICIES, CLAIMS | {"exposure": "yeers"}, "unknown_column", 'mean "years"'),
        ([row | {"claims": 0} for row in POLICIES], CLAIMS, "invalid_target", "0 in every row"),
    ]:
        assert words in api.train(table, fails=code, **options)["detail"]
    api.train(PATIENTS, **SURVIVAL)
    assert (
        "Try deviance" in api.prune(metric="squared_error", fails="conflicting_options")["detail"]
    )
    api.train(POLICIES, target="noise")
    api.prune(metric="deviance", fails="conflicting_options")


@BOTH
def test_a_pruned_tree_has_the_figures_of_its_rows_with_or_without_them(api, table, options):
    expected = api.train(table, max_leaf_nodes=2, publish=False, **options)
    for keep_data in (True, False):
        api.train(table, max_depth=3, keep_data=keep_data, **options)
        snips = [node["id"] for node in api.nodes()[1:3] if node["feature"]]
        training = api.prune(nodes=snips)["metrics"]["training"]
        assert figures(api.nodes()) == figures(expected["nodes"])
        for name in ("deviance", "deviance_explained", "gini"):
            assert training[name] == pytest.approx(expected["metrics"]["training"][name])


@BOTH
def test_an_edit_counts_the_rows_that_now_reach_each_node(api, table, options):
    api.train(table, max_depth=2, folds=3, holdout=0.2, **options)
    edits = [{"node": 0, "split": {"feature": "age", "threshold": 50}, "below": "none"}]
    assert api.post("/edit", edits=edits)["metrics"]["holdout"]["deviance"] > 0
    later = (patients if "event" in options else policies)(500, seed=1)
    made = api.post("/edit", later, holdout=None)
    assert made["metrics"]["validation"]["deviance"] > 0
    (root, left, _), young = api.nodes(), [row for row in later if row["age"] <= 50]
    (alone,) = api.train(young, max_leaf_nodes=1, publish=False, **options)["nodes"]
    assert figures([left | {"expected": 0}]) == figures([alone | {"expected": 0}])
    assert "events" not in root or root["value"] == pytest.approx(1)
    best = api.get("nodes/0/candidates")["candidates"][0]
    counted = "events" if "event" in options else "claims"
    assert best["left"][counted] + best["right"][counted] == root[counted]


def test_a_leaf_with_no_claims_is_warned_of_unless_it_is_shrunk(api):
    table = [row | {"claims": row["claims"] * (row["age"] < 60)} for row in POLICIES]
    assert "zero_rate" in codes(api.train(table, max_depth=2, **CLAIMS))
    assert "zero_rate" not in codes(api.train(table, max_depth=2, shrinkage=1, **CLAIMS))


def test_a_rate_and_a_plain_count_are_different_outcomes(api):
    api.train(POLICIES, target="claims", criterion="poisson", favourable="low", max_depth=1)
    made = api.train(POLICIES, max_depth=1, **CLAIMS)
    assert ("different_outcomes" in codes(made), made["options"]["favourable"]) == (True, None)
    assert "different_outcomes" in codes(api.get("diff", against=1))
