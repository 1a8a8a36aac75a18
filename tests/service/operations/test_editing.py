"""`/edit` and a node's candidates."""

import json
import sqlite3

import pytest

from tests.loans import loans
from tests.server import PENGUINS, Api, App, checked, client, codes, rows_of

TABLE = loans(600)
AT_100 = {"node": 0, "split": {"feature": "income", "threshold": 100, "missing": "left"}}


def edit(api, *edits, table=None, **options):
    return api.post("/edit", table, edits=list(edits), **options)


def shape(nodes, node=None):
    """A subtree with no ids."""
    node = next(each for each in nodes if node in (None, each["id"]))
    own = [node.get(name) for name in ("feature", "threshold", "levels", "missing", "counts")]
    return own + [shape(nodes, node[side]) for side in ("left", "right") if node["feature"]]


def is_low(row):
    return row["income"] is None or row["income"] <= 100


@pytest.mark.parametrize(
    ("options", "beneath", "alone"),
    [
        ({"max_depth": 3}, {}, {"max_depth": 2}),
        ({"max_depth": 1}, {"max_depth": 3}, {"max_depth": 3}),
        ({"prune": False, "min_samples_leaf": 9}, {}, {"prune": False, "min_samples_leaf": 9}),
    ],
    ids=str,
)
def test_a_forced_split_grown_again_is_each_side_trained_alone(api, options, beneath, alone):
    api.train(TABLE, **options)
    nodes = edit(api, AT_100 | {"below": "grow"} | beneath, publish=False)["nodes"]
    for side, low in (("left", True), ("right", False)):
        rows = [row for row in TABLE if is_low(row) == low]
        assert shape(nodes, nodes[0][side]) == shape(
            api.train(rows, publish=False, **alone)["nodes"]
        )


@pytest.mark.parametrize("how", [{}, {"max_leaf_nodes": 6}])
def test_in_a_pruned_tree_each_side_is_pruned_at_the_same_price(api, how):
    api.train(TABLE, folds=5)
    alpha = api.prune(**how)["pruning"]["alpha"]
    before = api.nodes()
    assert shape(edit(api, {"node": 0, "grow": {}}, publish=False)["nodes"]) == shape(before)
    edit(api, {"node": 0, "snip": True})  # The price outlasts an edit.
    nodes = edit(api, AT_100 | {"below": "grow"}, publish=False)["nodes"]
    for side, low in (("left", True), ("right", False)):
        rows = [row for row in TABLE if is_low(row) == low]
        alone = api.train(rows, publish=False, ccp_alpha=alpha * len(TABLE) / len(rows))
        assert shape(nodes, nodes[0][side]) == shape(alone["nodes"])


def test_an_edit_reaches_every_account_of_the_tree(api):
    api.train(TABLE, max_depth=2, folds=3)
    made = edit(api, AT_100 | {"note": "Policy 4"}, description="By the committee")
    (listed,) = made["edits"]
    assert listed | {"time": None} == AT_100 | {
        "below": "keep",
        "text": "Split node 0 on income <= 100 (or missing), and kept the splits beneath",
        "note": "Policy 4",
        "caller": None,
        "time": None,
        "version": 1,
    }
    assert (made["parent"], made["description"], made) == (1, "By the committee", api.get())
    validation = made["metrics"]["validation"]
    assert (validation["method"], validation["optimistic"]) == ("3-fold", True)
    assert [node["id"] for node in api.nodes() if node["by_hand"]] == [0]
    assert api.nodes()[1]["samples"] == sum(map(is_low, TABLE))
    for row in ({"income": 100, "record": "no", "ticket": 0.5}, TABLE[0] | {"income": None}):
        first, *others = (explained := api.explain(row))["path"]
        assert (first["value"], first["by_hand"], explained["by_hand"]) == (100, True, True)
        assert not any(step["by_hand"] for step in others)
    assert all(rule["by_hand"] for rule in api.get("rules")["rules"])
    assert api.get("diff")["edits"] == {"added": [listed], "removed": []}
    assert api.get("diff", 1, against=2)["edits"] == {"added": [], "removed": [listed]}

    def exported(**query):
        return api.http.get(f"/models/{api.model}/versions/2/export", params=query)

    expected, python = api.predict(TABLE)["predictions"], {}
    exec(source := exported(format="python").text, python)
    assert [python["predict"](row)["prediction"] for row in TABLE] == expected
    assert "Nodes set by hand: 0" in source
    query = exported(format="sql", dialect="sqlite").text
    database, select = sqlite3.connect(":memory:"), ", ".join(f":{n} AS {n}" for n in TABLE[0])
    scored = [
        database.execute(f"SELECT {query} FROM (SELECT {select})", r).fetchone() for r in TABLE
    ]
    database.close()
    assert [each for (each,) in scored] == expected
    copy = {"model": f"{api.model}-copy", "format": "espalier"}
    imported = checked(
        api.http.post("/import", params=copy, content=exported(format="espalier").content)
    )
    assert (imported["edits"], imported["digest"]) == (made["edits"], made["digest"])


def test_edits_survive_pruning_and_revision_and_further_edits(api):
    api.train(TABLE, max_depth=4, folds=3, holdout=0.2)
    useless = {"node": 2, "split": {"feature": "region"}, "below": "grow", "max_depth": 2}
    made = edit(api, useless)
    for how in ({}, {"alpha": 1}, {"max_leaf_nodes": 3}, {"cost": "error", "rule": "one_se"}):
        assert api.prune(version=2, **how)["edits"] == made["edits"]
        assert [(n["id"], n["feature"]) for n in api.nodes() if n["by_hand"]] == [(2, "region")]
    assert "3 leaves" in api.prune(max_leaf_nodes=2, fails="unworkable")["detail"]
    assert api.get("pruning", 2)["path"][-1]["leaves"] == 3
    assert api.post("/revise", version=2, cutoff={"bad": 0.3})["edits"] == made["edits"]
    again = edit(api, {"node": 1, "snip": True})
    assert [each["version"] for each in again["edits"]] == [1, again["parent"]]
    assert again["options"]["cutoff"] == {"bad": 0.3}
    assert api.post("/diagnose", resamples=2)["pruning_curve"][-1]["leaves"] == 3
    assert api.get("cutoffs")["cutoffs"]


def test_the_holdout_is_scored_by_the_edited_tree(api):
    table = [row | {"sample": "test" if at % 4 else "fit"} for at, row in enumerate(TABLE)]
    api.train(table, max_depth=3, holdout={"column": "sample", "levels": ["test"]})
    for made in (edit(api, AT_100), api.prune(max_leaf_nodes=3, folds=0)):
        rows = [row for row in table if row["sample"] == "test"]
        judged = api.post("/evaluate", rows, version=made["version"])["metrics"]
        assert made["metrics"]["holdout"]["brier"] == pytest.approx(judged["brier"])
        assert made["rows"] == 150


def test_rounds_give_what_publishing_each_in_turn_gives(api):
    api.train(TABLE, max_depth=3, folds=4)
    rounds = [[AT_100], [{"node": 1, "grow": {"max_depth": 1}}]]
    new = max(node["id"] for node in edit(api, *rounds, publish=False)["nodes"])
    rounds += [[{"node": new, "split": {"feature": "region", "levels": ["North"]}}]]
    at_once = edit(api, *rounds, publish=False)
    assert api.get()["version"] == 1
    in_turn = [edit(api, *each) for each in rounds][-1]
    assert (at_once["nodes"], at_once["metrics"]) == (api.nodes(), in_turn["metrics"])
    drafted = api.get(f"nodes/{new}/candidates", 1, edits=json.dumps(rounds))
    assert drafted["candidates"] == api.get(f"nodes/{new}/candidates")["candidates"]


def test_a_candidate_is_what_the_edit_makes(api):
    api.train(PENGUINS, target="species", missing_values="NA", max_depth=2, class_weight="balanced")
    root, _, node = api.nodes()[:3]
    assert api.get("nodes/0/candidates")["candidates"][0]["feature"] == root["feature"]
    found = api.get("nodes/2/candidates")
    gains = [each["gain"] for each in found["candidates"]]
    assert (gains, found["samples"], found["cuts"]) == (sorted(gains)[::-1], node["samples"], None)
    cuts = [api.get("nodes/2/candidates", feature=name) for name in ("island", "bill_depth_mm")]
    for each in cuts:
        best = max(cut["gain"] for cut in each["cuts"])
        assert best == pytest.approx(each["candidates"][0]["gain"])
    for candidate in [*found["candidates"][:3], cuts[0]["cuts"][0], cuts[1]["cuts"][3]]:
        asked = {"node": 2, "split": candidate["split"], "below": "none"}
        nodes = {each["id"]: each for each in edit(api, asked, publish=False)["nodes"]}
        sides = [nodes[nodes[2][side]] for side in ("left", "right")]
        for side, made in zip(("left", "right"), sides, strict=True):
            assert candidate[side] == {name: made[name] for name in candidate[side]}
        within = sum(each["weight"] * each["impurity"] for each in sides) / node["weight"]
        assert candidate["gain"] == pytest.approx(node["impurity"] - within)


def test_dates_ordered_levels_and_gaps_can_be_cut(api):
    table = rows_of(
        on=[f"2025-0{1 + at % 6}-01" for at in range(60)],
        grade=["low", "mid", "high"] * 20,
        x=[None if at % 5 == 0 else at for at in range(60)],
        y=[at % 7 + 0.5 for at in range(60)],
    )
    api.train(table, max_depth=1, ordered={"grade": ["low", "mid", "high"]})
    for split, rows in [
        ({"feature": "on", "threshold": "2025-02-15"}, 20),
        ({"feature": "grade", "threshold": "mid"}, 40),
        ({"feature": "GRADE", "levels": ["low"]}, 20),
        ({"feature": "x", "threshold": None, "missing": "right"}, 48),
        ({"feature": "x", "threshold": "9", "missing": "right"}, 8),
    ]:
        assert edit(api, {"node": 0, "split": split}, publish=False)["nodes"][1]["samples"] == rows
    skipping = {"node": 0, "split": {"feature": "grade", "levels": ["low", "high"]}}
    assert "lowest levels" in edit(api, skipping, fails="invalid_edit")["detail"]
    edit(api, {"node": 0, "split": {"feature": "on", "threshold": "2025-02-15", "missing": "left"}})
    assert "where this model sends gaps" in api.explain({"on": None})["path"][0]["text"]


def test_a_table_and_no_edits_refits_the_leaves(api):
    api.train(TABLE, max_depth=3, min_samples_leaf=20, folds=3)
    before, later = api.nodes(), loans(2000, seed=1, raise_=10)
    leaves = [each["leaf"] for each in api.post("/explain", later)["explanations"]]
    made = edit(api, table=[{name.upper(): cell for name, cell in row.items()} for row in later])
    splits = ("id", "feature", "threshold", "levels")
    assert [[n.get(f) for f in splits] for n in api.nodes()] == [
        [n.get(f) for f in splits] for n in before
    ]
    for node in (each for each in api.nodes() if not each["feature"]):
        own = [row["y"] for row, leaf in zip(later, leaves, strict=True) if leaf == node["id"]]
        assert node["counts"] == [own.count("bad"), own.count("good")]
    assert (made["rows"], made["edits"], made["features"][0]["range"]) == (2000, [], [30, 209])
    assert edit(api, AT_100)["rows"] == 2000  # The new table is the one that is kept.
    few = edit(api, table=[row for row in later if row["record"] == "no"], version=1)
    assert "splits_dropped" in codes(few)
    assert (
        "region"
        in edit(api, table="income,record,ticket,y\n1,no,0,bad", fails="missing_feature")["detail"]
    )


def test_rows_that_chose_the_splits_are_not_new_after_a_refit(api):
    api.train(TABLE, max_depth=6, folds=3)

    def is_optimistic(rows, **options):
        return edit(api, table=rows, holdout=0.3, **options)["metrics"]["holdout"]["optimistic"]

    assert not is_optimistic(loans(600, seed=1))
    assert not is_optimistic(loans(600, seed=2), publish=False)
    assert is_optimistic(TABLE, publish=False)
    checked(api.http.delete(f"/models/{api.model}/versions/1"))
    assert is_optimistic(TABLE, publish=False)


def test_training_again_says_that_it_drops_the_edits(api):
    api.train(TABLE, max_depth=2, folds=0)
    assert "policy_dropped" not in codes(api.train(TABLE, max_depth=2, folds=0))
    edit(api, AT_100)
    assert "policy_dropped" in codes(api.train(TABLE, max_depth=2, folds=0))


def test_a_refit_on_one_class_says_so(api):
    api.train(TABLE, max_depth=2, folds=0)
    assert "constant_target" not in codes(edit(api, table=TABLE))
    assert "constant_target" in codes(edit(api, table=[r for r in TABLE if r["y"] == "good"]))


def test_a_key_that_may_not_read_a_tree_learns_nothing_from_a_refused_edit(tmp_path):
    with App(tmp_path, keys="a:train:secret-a,b:train:secret-b") as server:
        own, other = (
            Api(server.enter_context(client(server.url, f"secret-{name}")), "m") for name in "ab"
        )
        own.train(TABLE, max_depth=2, folds=0)
        beyond = {"node": 1, "split": {"feature": "income", "threshold": 1e6}}
        assert "rows run from" in edit(own, beyond, fails="invalid_edit")["detail"]
        edit(other, beyond, fails="forbidden")
        assert edit(other, table=TABLE)["version"] == 2


def test_a_table_that_was_not_kept_can_be_sent_again(api):
    options = {"max_depth": 3, "folds": 3, "holdout": 0.25}
    api.train(TABLE, **options)
    expected = edit(api, AT_100, publish=False)
    api.train(TABLE, keep_data=False, **options)
    edit(api, AT_100, fails="data_not_kept")
    made = edit(api, AT_100, table=TABLE)
    assert (made["digest"], made["metrics"], made["dataset"]) == (
        expected["digest"],
        expected["metrics"],
        None,
    )
    assert edit(api, table=TABLE[::-1])["metrics"]["holdout"]["optimistic"]
    assert "holdout" not in edit(api, table=TABLE, holdout=None)["metrics"]


def test_a_monotonic_tree_stays_so(api):
    api.train(
        TABLE,
        max_depth=3,
        monotonic={"income": "increasing", "ticket": "increasing"},
        favourable="good",
    )
    cuts = api.get("nodes/0/candidates", feature="ticket")["cuts"]
    falling = next(each for each in cuts if each["left"]["value"][1] > each["right"]["value"][1])
    refused = edit(api, {"node": 0, "split": falling["split"]}, fails="invalid_edit")
    assert 'share of "good" must rise with "ticket"' in refused["detail"]
    edit(api, {"node": 0, "split": {"feature": "region"}, "below": "grow", "max_depth": 4})
    for row in TABLE[:5]:
        rising = api.predict([row | {"income": each} for each in range(20, 200, 3)])[
            "probabilities"
        ]
        assert [good for _, good in rising] == sorted(good for _, good in rising)


def test_a_wrong_edit_says_what_to_change_and_stores_nothing(api):
    api.train(TABLE, max_depth=2)

    def split(**split):
        return {"node": 0, "split": {"feature": "income"} | split}

    for edits, code, words in [
        ([], "invalid_body", "Give some edits"),
        ([{"node": 99, "snip": True}], "unknown_node", "no node 99"),
        ([{"node": 3, "grow": {}}, {"node": 1, "snip": True}], "invalid_edit", "node 1 removes it"),
        ([AT_100, AT_100], "invalid_edit", "two edits"),
        ([{"node": 0}], "invalid_edit", "exactly one of"),
        ([{"node": 3, "snip": True}], "invalid_edit", "a leaf already"),
        ([AT_100 | {"max_depth": 2}], "invalid_edit", 'below "grow"'),
        ([AT_100 | {"below": "all"}], "invalid_option", "edits[0].below: should be 'keep'"),
        ([[AT_100], [{"node": 1, "snap": 1}]], "invalid_option", "edits[1][0].snap: there is no"),
        ([split(threshold=True)], "invalid_option", "threshold: should be a number or text"),
        ([[split(levels=["a", None])]], "invalid_option", "levels[1]: should be a level"),
        ([AT_100 | {"list[list": 1}], "invalid_option", "there is no such field"),
        ([split(threshold=500)], "invalid_edit", "run from 20 to 199"),
        ([split(threshold="1,500")], "invalid_edit", "Write it as 1500.5"),
        ([split(levels=["a"])], "invalid_edit", "a threshold or levels"),
        ([split(feature="incme")], "unknown_column", 'Did you mean "income"?'),
        ([split(feature="region", levels=["nort"])], "invalid_edit", 'Did you mean "north"?'),
        (
            [split(feature="region", levels=["north", "south"])],
            "invalid_edit",
            "all 600 rows one way",
        ),
        (
            [[split(feature="region") | {"node": 1}], [split(feature="region")]],
            "invalid_edit",
            "set by hand",
        ),
        ([[AT_100]] * 201, "invalid_edit", "the limit is 200"),
    ]:
        assert words in edit(api, *edits, fails=code)["detail"]
    api.get("nodes/99/candidates", fails="unknown_node")
    api.get("nodes/0/candidates", edits="[{", fails="invalid_option")
    assert api.get()["version"] == 1
    assert "nothing_grown" in codes(edit(api, {"node": 3, "grow": {}}))
    api.train(TABLE, kind="forest", n_estimators=2)
    edit(api, AT_100, fails="one_tree_only")


def test_sparse_rows_are_edited_as_dense_ones_are(api):
    dense = [
        {f"k{n}": at % 5 + 1 if at % (n + 11) == 0 else 0 for n in range(4)} | {"y": at % 3}
        for at in range(300)
    ]
    edits = [
        {"node": 0, "split": {"feature": "k3", "threshold": 2}},
        {"node": 1, "grow": {"max_depth": 2}},
    ]
    found = []
    for table in (dense, [{n: v for n, v in row.items() if v or n == "y"} for row in dense]):
        api.train(table, absent="zero", folds=3, prune=False)
        made = edit(api, *edits, publish=False)
        found.append(
            (made["nodes"], made["metrics"], api.get("nodes/1/candidates", feature="k2")["cuts"])
        )
    assert found[0] == found[1]
