"""A scorecard is judged, compared and monitored as any other version is."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from espalier_engine.diagnostics import alternatives as sampling
from tests.loans import loans
from tests.risks import CLAIMS, policies
from tests.server import checked, codes, rows_of

ROWS, LATER = loans(600), loans(300, seed=1)
SCALE = {"score": 600, "odds": 50, "double": 20}
CARD = {"kind": "scorecard", "favourable": "good", "points": SCALE, "max_splits": 6}
QUICK = {"folds": 2, "resamples": 2, "repeats": 2}


def alternatives(api):
    return {each["kind"]: each for each in api.post("/diagnose", **QUICK)["alternatives"]}


@pytest.mark.parametrize(
    ("rows", "options", "score"),
    [
        (ROWS, {}, "brier"),
        ([row | {"y": row["ticket"] + (row["y"] == "bad")} for row in ROWS], {}, "r2"),
        (policies(900), CLAIMS, "deviance"),
    ],
    ids=["classes", "a number", "a rate"],
)
def test_a_tree_is_set_beside_the_scorecard_that_training_would_make(api, rows, options, score):
    api.train(rows, max_depth=1, **options)
    found = alternatives(api)
    assert list(found) == ["tree", "forest", "boosting", "scorecard"]
    alone = api.train(rows, kind="scorecard", folds=2, **options)["metrics"]["validation"]
    assert found["scorecard"]["validation"][score] == pytest.approx(alone[score])
    of_card = alternatives(api)
    assert (list(of_card), of_card["boosting"]) == (["scorecard", "boosting"], found["boosting"])


def test_three_classes_have_no_scorecard(api):
    api.train(rows_of(x=range(30), y="abc" * 10), max_depth=1)
    assert list(alternatives(api)) == ["tree", "forest", "boosting"]


def test_of_a_large_table_the_card_learns_from_the_ensembles_sample(api, monkeypatch):
    api.train(ROWS, max_depth=1)
    monkeypatch.setattr(sampling, "_MOST_CELLS", 1)
    tree, card, forest, _ = alternatives(api).values()
    assert card["rows"] == forest["rows"] < tree["rows"]
    assert card["validation"]["auc"] > tree["validation"]["auc"] + 0.03


@pytest.mark.parametrize("options", [CARD, CARD | {"points": None}], ids=["points", "log odds"])
@pytest.mark.parametrize("label", ["bad", "good"])
def test_the_score_at_a_cutoff_parts_the_rows_as_the_cutoff_does(api, options, label):
    api.train(ROWS, **options, folds=3)
    served, found = api.predict(ROWS), api.get("cutoffs", **{"class": label})
    way = {"at_least": 1, "at_most": -1}[found["flagged_scores"]]
    scores = way * np.array(served["scores"])
    shares = np.array(served["probabilities"])[:, served["classes"].index(label)]
    assert len({each["score"] for each in found["cutoffs"]}) > 4
    for each in found["cutoffs"]:
        is_flagged = shares >= each["cutoff"]
        if each["score"] is None:
            assert len(set(is_flagged)) == 1
        else:
            assert np.array_equal(scores >= way * each["score"], is_flagged)
    is_flagged = np.array(served["predictions"]) == label
    assert np.array_equal(scores >= way * found["in_force"]["score"], is_flagged)

    middle = sorted(set(served["scores"]))[2]
    chosen = api.get("cutoffs", score=middle, **{"class": label})["chosen"]
    assert chosen["score"] == middle
    api.post("/revise", cutoff={label: chosen["cutoff"]})
    is_flagged = np.array(api.predict(ROWS)["predictions"]) == label
    assert np.array_equal(scores >= way * middle, is_flagged)


def test_a_score_chooses_a_cutoff_only_where_it_can(api):
    api.train(ROWS, **CARD)
    assert api.get("cutoffs", score=500.5)["chosen"]["score"] == 500
    api.get("cutoffs", score=500, recall=0.5, fails="conflicting_options")
    api.get("cutoffs", score=1e8, fails="invalid_option")
    api.train(ROWS, max_depth=1)
    api.get("cutoffs", score=500, fails="scorecard_only")


def test_the_diff_turns_one_card_into_the_other(api):
    def points(lines):
        return {line["text"]: line["points"] for line in lines}

    api.train(ROWS, **CARD | {"max_splits": 2}, max_depth=1)
    api.train(ROWS, **CARD | {"max_splits": 4}, max_depth=1)
    old, new = (api.get("scorecard", version) for version in (1, 2))
    before, after = (points(e for term in c["terms"] for e in term["lines"]) for c in (old, new))
    diff = api.get("diff", against=1)
    card = diff["card"]
    assert (diff["rules"], diff["options"]) == (None, {"max_splits": {"from": 2, "to": 4}})
    assert card["base"] == {"from": old["base"], "to": new["base"]}
    assert points(card["added"]) == {text: after[text] for text in after.keys() - before} != {}
    assert points(card["removed"]) == {text: before[text] for text in before.keys() - after}
    moved = {text for text in before.keys() & after if before[text] != after[text]}
    for side, lines in (("from", before), ("to", after)):
        assert points(each[side] for each in card["changed"]) == {t: lines[t] for t in moved}
    assert card["unchanged"] == len(before.keys() & after) - len(moved)
    assert api.get("diff", 1, against=2)["card"]["removed"] == card["added"]
    assert "different_scales" not in codes(diff)

    api.train(ROWS, **CARD | {"max_splits": 4, "points": SCALE | {"double": 40}}, max_depth=1)
    rescaled = api.get("diff", against=2)
    assert "different_scales" in codes(rescaled)
    assert (rescaled["card"]["added"], bool(rescaled["card"]["changed"])) == ([], True)


def test_a_card_is_compared_with_a_tree_by_its_rows(api):
    api.train(ROWS, max_depth=1, favourable="good")
    api.train(ROWS, **CARD, cutoff={"bad": 0.2})

    def changed(rows):
        old, new = (api.predict(rows, version=each)["predictions"] for each in (1, 2))
        return sum(a != b for a, b in zip(old, new, strict=True))

    diff = api.get("diff", against=1)
    assert (diff["rules"], diff["card"]) == (None, None)
    assert diff["outcomes"]["changed"] == changed(ROWS) > 0
    assert api.post("/evaluate", LATER, against=1)["comparison"]["changed"] == changed(LATER) > 0


def test_a_cards_holdout_and_outcomes_are_scored_as_it_was_served(api):
    rows = [row | {"part": part} for part, some in (("a", ROWS), ("b", LATER)) for row in some]
    made = api.train(rows, **CARD, holdout={"column": "part", "levels": ["b"]})
    served = api.predict(LATER, record=True)
    auc = pytest.approx(roc_auc_score([row["y"] == "good" for row in LATER], served["scores"]))
    assert made["metrics"]["holdout"]["auc"] == auc
    assert api.post("/evaluate", holdout=True)["metrics"]["auc"] == auc
    pairs = zip(served["decisions"], LATER, strict=True)
    outcomes = [{"decision": each, "y": row["y"]} for each, row in pairs]
    assert api.post("/outcomes", outcomes)["matched"] == len(LATER)
    (period,) = checked(api.http.get(f"/models/{api.model}/monitor"))["periods"]
    assert period["metrics"]["auc"] == auc
    assert period["predicted"]["bad"] == served["predictions"].count("bad") / len(LATER)
    assert api.post("/evaluate", decisions={})["metrics"]["auc"] == auc
