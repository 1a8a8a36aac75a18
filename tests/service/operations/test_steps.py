"""`steps` gives thresholds that can be used at a bedside or a desk."""

import pytest

from tests.loans import loans

TABLE = [row | {"on": f"2025-0{1 + at % 9}-01"} for at, row in enumerate(loans(300))]
STEPS = {"Income": 25, "ticket": 0.1}
MULTIPLES = {
    "income": set(range(25, 200, 25)),
    "ticket": {0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9},
}


@pytest.mark.parametrize(
    "options",
    [
        {"missing": "surrogate"},
        {"prune": True, "folds": 3, "shrinkage": 0},
        *({"kind": kind, "n_estimators": 2} for kind in ("forest", "extra_trees", "boosting")),
    ],
    ids=str,
)
def test_every_kind_cuts_only_at_the_multiples(api, options):
    made = api.train(TABLE, features=list(MULTIPLES), steps=STEPS, **options)
    assert made["options"]["steps"] == {"income": 25, "ticket": 0.1}
    explanations = api.post("/explain", TABLE)["explanations"]
    paths = [tree["path"] for each in explanations for tree in each.get("trees", [each])]
    cuts = {(s["feature"], s["value"]) for path in paths for s in path if s["value"] is not None}
    assert cuts
    assert [(name, cut) for name, cut in cuts if cut not in MULTIPLES[name]] == []


def test_a_step_needs_a_feature_of_numbers_and_multiples_that_can_be_written(api):
    def refusal(steps, code="conflicting_options"):
        return api.train(TABLE, steps=steps, ignore=["ticket"], fails=code)["detail"]

    assert '"region" is a category' in refusal({"region": 2})
    assert 'thresholds "round"' in refusal({"on": 7})
    assert '"ticket" is not a feature' in refusal({"ticket": 1})
    assert "income" in refusal({"incme": 5}, "unknown_column")
    assert "steps" in refusal({"income": 0}, "invalid_option")
    assert "one with fewer digits" in refusal({"income": 1 / 3}, "unworkable")
