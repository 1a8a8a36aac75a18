"""The options of a scorecard."""

from tests.loans import loans
from tests.risks import CLAIMS, policies
from tests.server import PENGUINS

TABLE, CARD = loans(600), {"kind": "scorecard", "folds": 3}
POINTS = {"points": {"score": 600, "odds": 50, "double": 20}, "favourable": "good"}


def test_a_card_has_defaults_of_its_own_that_can_be_sent_back(api):
    made = api.train(TABLE, **CARD, **POINTS)
    options = made["options"]
    assert (options["max_splits"], options["max_depth"], options["min_samples_leaf"]) == (31, 3, 10)
    assert made["leaves"] - made["trees"] <= 31
    assert (made["metrics"]["validation"]["optimistic"], made["scores"]["auc"] > 0.8) == (
        True,
        True,
    )
    assert api.post("/train", TABLE, **options)["digest"] == made["digest"] == api.get()["digest"]


def test_rates_sparse_rows_and_a_constant_target_make_cards(api):
    assert api.train(policies(1500), **CARD, **CLAIMS)["scores"]["gini"] > 0.2
    dense = [
        {"k": 5 * (at % 9 == 0), "x": at % 7, "y": at % 7 + 9.5 * (at % 9 == 0)}
        for at in range(400)
    ]
    sparse = [{name: cell for name, cell in row.items() if cell or name != "k"} for row in dense]
    assert len({api.train(each, absent="zero", **CARD)["digest"] for each in (dense, sparse)}) == 1
    assert api.train([row | {"y": 2.5} for row in dense], **CARD)["leaves"] == 1
    assert api.predict([{}])["predictions"] == [2.5]


def test_what_a_card_cannot_do_is_refused_by_name(api):
    for options, words in [
        ({"points": POINTS["points"]}, "odds of favourable, so give that too"),
        (POINTS | {"target": "ticket", "favourable": "high"}, "needs two classes"),
        ({"max_leaf_nodes": 8}, "max_leaf_nodes is only for"),
        ({"splitter": "exact"}, "Leave splitter out"),
        ({"target": ["y", "record"]}, "one target"),
        ({"kind": "tree", "max_splits": 9}, 'only for kind "scorecard"'),
    ]:
        assert words in api.train(TABLE, fails="conflicting_options", **CARD | options)["detail"]
    refused = api.train(PENGUINS, target="species", fails="invalid_target", **CARD)
    assert "two classes or a number" in refused["detail"]
    api.train(TABLE, **CARD, **POINTS)
    api.post("/revise", favourable="bad", fails="conflicting_options")
