"""/evaluate on a version's own holdout, and the groups of `by`."""

from tests.loans import loans
from tests.server import Api, App, client, codes

HOLDOUT = {"column": "sample", "levels": ["test"]}
ROWS = [row | {"sample": "train" if at % 3 else "test"} for at, row in enumerate(loans(900))]


def test_the_holdout_is_judged_as_its_rows_would_be(api):
    options = {"holdout": HOLDOUT, "protected": ["region"]}
    api.train(ROWS, max_depth=1, **options)
    api.train(ROWS, max_depth=4, cutoff={"bad": 0.2}, **options)
    pruned = api.prune(max_leaf_nodes=4)
    found = api.post("/evaluate", holdout=True, against=1, by="region")
    sent = api.post("/evaluate", ROWS[::3], against=1, by="region")
    assert found["metrics"]["auc"] == pruned["metrics"]["holdout"]["auc"]
    assert sent["comparison"]["swaps"]
    for swap in sent["comparison"]["swaps"]:  # Its places are in the table that was trained on.
        swap["places"] = [3 * each for each in swap["places"]]
    for part in ("rows", "metrics", "groups", "comparison", "drift"):
        assert found[part] == sent[part]


def test_a_holdout_that_cannot_be_judged_says_why(api):
    api.train(ROWS, ignore=["sample"], max_depth=6)
    api.post("/evaluate", holdout=True, fails="too_few_rows")
    api.train(ROWS[3:], holdout=HOLDOUT, keep_data=False)
    api.post("/evaluate", holdout=True, fails="data_not_kept")
    api.train(ROWS, holdout=HOLDOUT, features=["income"])
    api.post("/evaluate", holdout=True, against=1, fails="missing_feature")
    api.post("/evaluate", ROWS, holdout=True, fails="conflicting_options")
    api.post("/evaluate", decisions={}, holdout=True, fails="conflicting_options")


def test_a_holdout_is_for_its_trainer_and_for_auditors(tmp_path):
    scopes = {"a": "train", "b": "train", "c": "audit"}
    with App(tmp_path, keys=",".join(f"{n}:{s}:{n * 32}" for n, s in scopes.items())) as server:
        for name, fails in (("a", None), ("b", "forbidden"), ("c", None)):
            with client(server.url, name * 32) as http:
                if name == "a":
                    Api(http, "m").train(ROWS, holdout=HOLDOUT, max_depth=1)
                Api(http, "m").post("/evaluate", holdout=True, fails=fails)


def test_groups_have_the_gaps_of_training_and_numbers_are_in_order(api):
    api.train(loans(200), missing_values=["?"], max_depth=2)
    terms = ["12", "6", "?", "open", "Open"]
    rows = [row | {"term": terms[at % 5]} for at, row in enumerate(loans(100, 1))]
    found = api.post("/evaluate", rows, by="term")
    assert [each["group"] for each in found["groups"]] == [None, "6", "12", "Open", "open"]
    assert "similar_levels" in codes(found)
