"""/evaluate's intervals, its groups with their ratios, and one version against another."""

import numpy as np
import pytest
from pydantic import TypeAdapter
from scipy import stats
from sklearn import metrics

from espalier.contract.audit_answers import Evaluation
from tests.loans import loans
from tests.server import PENGUINS, Api, App, client, codes, rows_of

TRAINING, LATER = loans(1500), loans(800, seed=1)


def column(rows, name):
    return np.array([row[name] for row in rows])


def wilson(flags):
    return pytest.approx(stats.binomtest(flags.sum(), len(flags)).proportion_ci(method="wilson"))


def width(interval):
    return interval[1] - interval[0]


def test_coverage_is_the_share_of_each_prediction_whose_outcome_is_known(api):
    api.train(TRAINING, max_depth=2)
    is_bad = np.equal(api.predict(LATER)["predictions"], "bad")
    is_known = ~is_bad | (np.arange(800) % 4 == 0)
    later = [
        row | ({} if known else {"y": None}) for row, known in zip(LATER, is_known, strict=True)
    ]
    answer = api.post("/evaluate", later)
    assert answer["coverage"] == {"bad": pytest.approx(is_known[is_bad].mean()), "good": 1}
    is_right = is_bad == (column(LATER, "y") == "bad")
    assert answer["metrics"]["intervals"]["accuracy"] == wilson(is_right[is_known])
    assert api.post("/evaluate", [r | {"y": None} for r in LATER])["coverage"]["good"] == 0
    api.train(TRAINING, target="ticket", max_depth=2)
    later = [row | {"ticket": None} for row in LATER[:200]] + LATER[200:]
    assert api.post("/evaluate", later)["coverage"] == {"all": 0.75}


def test_a_customers_copies_narrow_no_interval_of_the_answer(api):
    training = [row | {"who": i} for i, row in enumerate(TRAINING)]
    for feature in ("record", "income"):
        api.train(training, group="who", max_depth=1, features=[feature])
    once = [row | {"who": f"c{i}"} for i, row in enumerate(LATER)]

    def widths(rows):
        answer = api.post("/evaluate", rows, by="region", against=1, reference="south")
        north, comparison = answer["groups"][0], answer["comparison"]
        intervals = [
            answer["metrics"]["intervals"]["auc"],
            answer["overlap"]["new_metrics"]["intervals"]["brier"],
            answer["by_leaf"][0]["interval"][0],
            north["intervals"]["predicted"][0],
            north["intervals"]["recall"]["bad"],
            north["metrics"]["intervals"]["log_loss"],
            north["ratios"]["observed"]["bad"]["interval"],
            comparison["differences"]["auc"]["interval"],
            comparison["metrics"]["intervals"]["accuracy"],
            comparison["swaps"][0]["interval"]["bad"],
        ]
        return np.array(list(map(width, intervals))), "ungrouped" in codes(answer)

    single, _ = widths(once)
    assert widths(once * 4) == (pytest.approx(single, rel=0.02), False)
    assert widths(LATER * 4) == (pytest.approx(single / 2, rel=0.05), True)
    alone = once[:1] + [row | {"who": None} for row in once[1:]]
    assert widths(alone) == (pytest.approx(single), False)


def test_ratios_are_to_the_largest_group_or_to_the_one_named(api):
    api.train(TRAINING, max_depth=1)
    answer = api.post("/evaluate", LATER, by="record")
    is_bad, was_bad = (
        np.equal(api.predict(LATER)["predictions"], "bad"),
        column(LATER, "y") == "bad",
    )
    has, ratios = column(LATER, "record") == "yes", answer["groups"][1]["ratios"]
    assert answer["reference"] == "no"
    for found, flags, among in [
        (ratios["predicted"]["good"], ~is_bad, True),
        (ratios["observed"]["bad"], was_bad, True),
        (ratios["error_rate"], is_bad != was_bad, True),
        (ratios["miss_rate"]["bad"], ~is_bad, was_bad),
    ]:
        own, others = flags[has & among], flags[~has & among]
        risk = stats.contingency.relative_risk(own.sum(), len(own), others.sum(), len(others))
        assert found["ratio"] == pytest.approx(risk.relative_risk)
        assert found["interval"] == pytest.approx(risk.confidence_interval(), rel=0.02)
    turned = api.post("/evaluate", LATER, by="record", reference="Yes")
    low, high = ratios["observed"]["bad"]["interval"]
    assert turned["groups"][0]["ratios"]["observed"]["bad"]["interval"] == pytest.approx(
        [1 / high, 1 / low]
    )
    assert turned["groups"][1]["ratios"]["error_rate"] == {"ratio": 1, "interval": [1, 1]}
    problem = api.post("/evaluate", LATER, by="record", reference="yse", fails="invalid_option")
    assert '"yes"' in problem["detail"]
    api.post("/evaluate", LATER, reference="yes", fails="conflicting_options")


def test_bands_cut_a_number_or_a_date(api):
    api.train(TRAINING, max_depth=2, missing_values={"income": [-1]})
    later = [r | {"on": f"2025-0{1 + i % 4}-15", "kids": i // 790} for i, r in enumerate(LATER)]
    later[0]["income"] = -1

    def sizes(by, bands, **options):
        groups = api.post("/evaluate", later, by=by, bands=bands, **options)["groups"]
        return [(each["group"], each["rows"]) for each in groups]

    incomes = np.array([row["income"] for row in later[1:] if row["income"]])
    counts = np.histogram(incomes, [0, 50, 120, 999])[0]
    assert sizes("income", [120, 50], reference="under 50") == [
        (None, 800 - len(incomes)),
        *zip(["under 50", "50 to under 120", "120 and over"], counts, strict=True),
    ]
    assert [rows for _, rows in sizes("ticket", 4)] == [200] * 4
    assert sizes("kids", 4) == [("under 1", 790), ("1 and over", 10)]
    assert sizes("on", ["2025-02-15"]) == [
        ("before 2025-02-15", 200),
        ("2025-02-15 and later", 600),
    ]
    api.post("/evaluate", later, by="on", bands=[3], fails="invalid_option")
    api.post("/evaluate", later, by="region", bands=2, fails="invalid_cell")
    api.post("/evaluate", later, bands=2, fails="conflicting_options")


def test_a_challenger_is_compared_row_by_row(api):
    api.train(TRAINING, max_depth=2, features=["record", "region"])
    api.promote(1)
    api.train(TRAINING, kind="forest", n_estimators=5, max_depth=3, features=["income"])
    later = [row | {"y": None} for row in LATER[:100]] + LATER[100:]
    answer = api.post("/evaluate", later, version=2, against="champion")
    found, actual = answer["comparison"], column(later, "y")
    old, new = (api.predict(later, version=number) for number in (1, 2))
    was, now = np.array(old["predictions"]), np.array(new["predictions"])
    assert (found["against"], found["changed"]) == (1, (was != now).sum())
    assert found["metrics"] == api.post("/evaluate", later, version=1)["metrics"]
    good = [np.array(each["probabilities"])[100:, 1] for each in (new, old)]
    is_good = actual[100:] == "good"
    aucs = [metrics.roc_auc_score(is_good, each) for each in good]
    assert found["differences"]["auc"]["difference"] == pytest.approx(aucs[0] - aucs[1])
    paired = stats.ttest_rel(*((each - is_good) ** 2 for each in good)).confidence_interval()
    assert found["differences"]["brier"]["interval"] == pytest.approx(paired, abs=1e-4)
    assert len(found["swaps"]) == 2
    for swap in found["swaps"]:
        places = np.flatnonzero((was == swap["from"]) & (now == swap["to"]))
        went_bad = actual[places[places >= 100]] == "bad"
        assert (swap["places"], swap["share"]) == (places.tolist(), len(places) / 800)
        assert (swap["rows"], swap["outcomes"]) == (len(places), len(went_bad))
        assert swap["observed"]["bad"] == pytest.approx(went_bad.mean())
        assert swap["interval"]["bad"] == wilson(went_bad)
    assert "against_not_held_out" not in codes(answer)
    unlabelled = api.post("/evaluate", later[:100], version=2, against=1)["comparison"]
    assert (unlabelled["differences"], unlabelled["swaps"][0]["observed"]) == (None, None)
    same = api.post("/evaluate", LATER, version=1, against=1)["comparison"]
    assert (same["swaps"], same["differences"]["auc"]["interval"]) == ([], [0, 0])
    lacking = [{"income": 50, "y": "bad"}]
    problem = api.post("/evaluate", lacking, version=2, against=1, fails="missing_feature")
    assert "Version 1" in problem["detail"]


def test_a_regressions_swaps_go_up_and_down(api):
    for depth in (1, 3):
        api.train(TRAINING, target="ticket", max_depth=depth, min_samples_leaf=50)
    swaps = api.post("/evaluate", LATER, against=1)["comparison"]["swaps"]
    old, new = (np.array(api.predict(LATER, version=n)["predictions"]) for n in (1, 2))
    up = next(each for each in swaps if each["direction"] == "up")
    assert sorted(each["direction"] for each in swaps) == ["down", "up"]
    assert [up["from"], up["to"], up["observed"]["mean"]] == pytest.approx(
        [each[new > old].mean() for each in (old, new, column(LATER, "ticket"))]
    )


def test_a_comparison_that_would_mislead_is_refused_or_warned_of(api):
    api.train(LATER, max_depth=2)
    api.train(TRAINING, max_depth=2)
    assert codes(api.post("/evaluate", LATER, against=1)) >= {"against_not_held_out"}
    api.train(rows_of(income=[1, 2, 3], y=["bad", "good", "ugly"]))
    problem = api.post("/evaluate", LATER, version=2, against=3, fails="different_outcomes")
    assert "ugly" in problem["detail"]
    api.post("/evaluate", LATER, against=9, fails="version_not_found")


def test_a_trainer_compares_only_versions_of_their_own(tmp_path):
    secrets = {name: name * 32 for name in "abc"}
    keys = "a:train:{a},b:train:{b},c:audit:{c}".format(**secrets)
    with App(tmp_path, keys=keys) as server, client(server.url) as http:

        def as_(name):
            http.headers["Authorization"] = f"Bearer {secrets[name]}"
            return Api(http, "loans")

        for name in "abb":
            as_(name).train(TRAINING, max_depth=2)
        assert as_("b").post("/evaluate", LATER, version=3, against=2)["comparison"]
        as_("b").post("/evaluate", LATER, version=3, against=1, fails="forbidden")
        as_("b").post("/evaluate", LATER, version=1, against=3, fails="forbidden")
        assert as_("c").post("/evaluate", LATER, version=3, against=1)["comparison"]


@pytest.mark.parametrize(
    "options",
    [
        {"target": "species", "weight": "year"},
        {"target": ["species", "sex"], "group": "island"},
        {"target": ["body_mass_g", "year"], "task": "regression"},
        {"target": "body_mass_g", "criterion": "poisson"},
    ],
    ids=str,
)
def test_every_kind_of_answer_has_the_declared_shape(api, options):
    for depth in (1, 3):
        api.train(PENGUINS, missing_values="NA", max_depth=depth, **options)
    answer = api.post("/evaluate", PENGUINS, by="bill_length_mm", bands=[40, 45], against=1)
    assert TypeAdapter(Evaluation).validate_python(answer, strict=True) == answer
    assert [each["rows"] for each in answer["groups"]] == [2, 100, 76, 166]
