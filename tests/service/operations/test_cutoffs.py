"""A cutoff has one set of held-out figures, wherever they are given."""

import re

import pytest

from tests.loans import loans

KINDS = {
    "pruned": {},
    "deep": {"max_depth": 6},
    "weighted": {"max_depth": 4, "class_weight": "balanced"},
    "stump": {"max_depth": 1, "features": ["region"]},
    "forest": {"kind": "forest", "n_estimators": 8, "min_samples_leaf": 9},
}


def stored(version, label):
    scores = version["metrics"]["validation"]
    return pytest.approx((scores["recall"][label], scores["precision"][label]))


def listed(entry):
    return (entry["recall"], entry["precision"]) if entry else (0, None)


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(KINDS)))
def test_the_table_and_the_version_give_the_same_figures(api, seed, kind):
    first = api.post("/train", loans(500, seed), target="y", **KINDS[kind])
    for label in ("bad", "good"):
        table = api.get("cutoffs", **{"class": label})
        now = table["in_force"]
        assert listed(now) == stored(first, label)
        if now:  # It changes no prediction.
            same = api.post("/revise", cutoff={label: now["cutoff"]}, publish=False)
            assert listed(now) == stored(same, label)
        recalls = [each["recall"] for each in table["cutoffs"]]
        assert recalls == sorted(recalls)
        for cutoff in (0.03, 0.215, 0.5, 0.777, 1):
            chosen = api.get("cutoffs", cutoff=cutoff, **{"class": label})["chosen"]
            made = api.post("/revise", cutoff={label: cutoff}, publish=False)
            assert listed(chosen) == stored(made, label), cutoff
    made = api.post("/revise", cutoff={"bad": 0.215})
    for label in ("bad", "good"):
        assert listed(api.get("cutoffs", **{"class": label})["in_force"]) == stored(made, label)
    api.get("cutoffs", cutoff=0.2, recall=0.5, fails="conflicting_options")


def test_the_decision_of_a_loss_matrix_is_in_the_table_too(api):
    made = api.train(loans(500), folds=5, max_depth=5, loss={"bad": {"good": 4}})
    now = api.get("cutoffs", **{"class": "bad"})["in_force"]
    assert (listed(now), now["cutoff"] < 0.4) == (stored(made, "bad"), True)


def test_a_cutoff_that_the_report_prints_gives_the_figures_beside_it(api):
    api.train(loans(500), kind="boosting", n_estimators=8, folds=3)
    page = api.http.get(f"/models/{api.model}/versions/1/report").text
    cell = r'<td class="number">([\d.]+)'
    printed = re.findall(
        rf"<tr>{cell}</td>{cell}%</td>{cell}%</td>{cell}%", page.split(">Cutoff<")[1]
    )
    assert len(printed) > 2
    for cutoff, recall, *_ in printed:
        made = api.post("/revise", cutoff={"bad": float(cutoff)}, publish=False)
        assert f"{100 * made['metrics']['validation']['recall']['bad']:.1f}" == recall
