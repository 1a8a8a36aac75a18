"""Contributions, reasons and counterfactuals."""

import pytest

from tests.loans import loans
from tests.server import PENGUINS, codes, rows_of

ALL = ["contributions", "reasons", "counterfactuals"]
POOR = {"income": 50, "record": "yes"}


@pytest.fixture
def lender(api):
    api.train(loans(3000), features=["income", "record"], max_leaf_nodes=4)
    return api


def reasons(api, row, **options):
    return [each["feature"] for each in api.explain(row, include=["reasons"], **options)["reasons"]]


def test_reasons_point_away_from_whichever_class_is_favourable(lender):
    rich = {"income": 150, "record": "no"}
    assert reasons(lender, POOR, favourable="good") == ["income", "record"]
    assert reasons(lender, POOR | {"record": "no"}, favourable="good") == ["income"]
    assert reasons(lender, rich, favourable="bad") == ["income", "record"]
    assert reasons(lender, rich, favourable="good") == reasons(lender, POOR, favourable="bad") == []
    assert reasons(lender, POOR, favourable="good", max_reasons=1) == ["income"]


def test_reasons_of_a_regression_follow_high_or_low(api):
    api.train(rows_of(a=[0, 0, 1, 1], b=[0, 1, 0, 1], y=[0.5, 1.5, 10.5, 11.5]))
    row = {"a": 0, "b": 1}
    assert (reasons(api, row, favourable="high"), reasons(api, row, favourable="low")) == (
        ["a"],
        ["b"],
    )
    assert reasons(api, row, favourable="high", desired=[1, None]) == []
    assert reasons(api, row, favourable="high", desired=[0, 1]) == ["b"]
    asked = {"include": ["counterfactuals"], "favourable": "high"}
    api.post("/explain", [row], **asked, fails="desired_required")
    (found,) = api.explain(row, **asked, desired=[10, 11])["counterfactuals"]
    assert (found["changes"], found["prediction"]) == ({"a": 1, "b": 0}, 10.5)


def test_reasons_take_the_users_words_and_word_a_gap_as_a_gap(api):
    wording = {" X": {"code": "R01", "text": "Too low"}}
    api.train(rows_of(x=[1, None, 8, 9], y="bbgg"), favourable="g")

    def said(x):
        (reason,) = api.explain({"x": x}, include=["reasons"])["reasons"]
        return reason["code"], reason["text"]

    assert said(2) == (None, "x is 2, at most 4.5")
    api.post("/revise", reason_codes=wording)
    assert [said(2), said(None)] == [("R01", "Too low"), (None, "x is missing")]
    api.post("/revise", reason_codes={"x": {"missing": "Not given"}})
    api.prune(alpha=0, folds=0)
    assert said(None) == (None, "Not given")
    api.post("/revise", reason_codes={"z": {}}, fails="unknown_column")
    api.post("/revise", reason_codes={"x": {"txt": "a"}}, fails="invalid_option")


def test_a_surrogate_that_decides_is_the_reason(api):
    table = rows_of(x=[1, 2, 3, 4, 8, 9], z=[10, 20, 30, 95, 80, 90], y="aaaabb")
    api.train(table, missing="surrogate", favourable="b")
    found = api.explain({"x": None, "z": 15}, include=ALL)
    assert [each["text"] for each in found["reasons"]] == ["z is 15, at most 55"]
    assert [each["changes"] for each in found["counterfactuals"]] == [{"x": 7}, {"z": 56}]


@pytest.mark.parametrize("options", [{}, {"missing": "surrogate", "shrinkage": 5}])
def test_every_account_of_a_real_table_holds(api, options):
    version = api.train(PENGUINS, target="sex", missing_values="NA", favourable="male", **options)
    names, *lines = (line.split(",") for line in PENGUINS.decode().splitlines())
    rows = [dict(zip(names, line, strict=True)) for line in lines]
    found = api.post("/explain", rows, include=ALL, fixed=["species"])["explanations"]
    changed, claims = [], []
    for row, each in zip(rows, found, strict=True):
        shapley = each["contributions"]
        assert shapley["output"] == each["probabilities"][version["classes"].index("male")]
        assert shapley["base"] + sum(shapley["values"].values()) == pytest.approx(shapley["output"])
        on_path = {step.get("surrogate", step)["feature"] for step in each["path"]}
        assert all(r["feature"] in on_path and r["contribution"] < 0 for r in each["reasons"])
        assert bool(each["counterfactuals"]) == (each["prediction"] == "female")
        for other in each["counterfactuals"]:
            changes = other["changes"]
            assert "species" not in changes
            assert isinstance(changes.get("body_mass_g", 0), int)
            assert round(bill := changes.get("bill_depth_mm", 0), 1) == bill
            changed.append(row | changes)
            claims.append(other["leaf"])
    scored = api.predict(changed)
    assert (scored["leaf_ids"], set(scored["predictions"])) == (claims, {"male"})


@pytest.mark.parametrize(
    ("cells", "suggested"),
    [
        (["2025-01-01", "2025-01-10"], "2025-01-06"),
        ([0.01, 0.58], 0.3),
        ([1.2e308, 1.6e308], pytest.approx(1.4e308, rel=1e-5)),
        ([2e-19, 6e-19], pytest.approx(4e-19, rel=1e-5)),
        ([1, 3], 3),
    ],
)
def test_a_counterfactual_is_a_value_that_a_person_could_have(api, cells, suggested):
    api.train(rows_of(x=cells, y="ab"), favourable="b")
    (found,) = api.explain({"x": cells[0]}, include=["counterfactuals"])["counterfactuals"]
    assert found["changes"] == {"x": suggested}
    assert api.predict([found["changes"]])["predictions"] == ["b"]


def test_a_counterfactual_is_never_a_gap_and_its_absence_is_said(api):
    api.train(rows_of(x=[0, 100], y="ab"), favourable="b", missing_values=[51])
    assert api.explain({"x": 0}, include=ALL)["counterfactuals"][0]["changes"] == {"x": 52}
    answer = api.post("/explain", [{"x": 100}, {"x": 0}], include=ALL, fixed=["x"])
    assert [(each["code"], each["rows"]) for each in answer["warnings"]] == [
        ("no_counterfactual", [1])
    ]
    api.train(rows_of(x=[1, 2, None], y="aab"), favourable="b")
    assert "no_counterfactual" in codes(api.post("/explain", [{"x": 1}], include=ALL))


def test_options_that_cannot_work_are_refused(lender):
    for options, code in [
        ({"include": ["reasons"]}, "favourable_required"),
        ({"include": ["counterfactuals"]}, "favourable_required"),
        ({"include": ALL, "favourable": "fine"}, "unknown_class"),
        ({"include": ALL, "favourable": "good", "fixed": ["incom"]}, "unknown_column"),
        ({"include": ALL, "favourable": "good", "desired": [0, 1]}, "conflicting_options"),
        ({"fixed": ["income"]}, "conflicting_options"),
        ({"include": ["shap"]}, "invalid_option"),
    ]:
        lender.post("/explain", [POOR], **options, fails=code)
    assert lender.explain(POOR, include=["contributions"])["contributions"]["class"] == "bad"
    assert lender.post("/explain", [], include=ALL, favourable="good")["explanations"] == []


def test_several_targets_each_have_contributions(api):
    api.train(rows_of(x=[1, 2], y="ab", z="dc"), target=["y", "z"])
    found = api.explain({"x": 1}, include=["contributions"])["contributions"]
    assert [(each["class"], each["values"]) for each in found] == [
        ("a", {"x": 0.5}),
        ("d", {"x": 0.5}),
    ]
    api.post("/explain", [{"x": 1}], include=["reasons"], fails="conflicting_options")


def test_the_text_has_the_accounts(lender):
    body = {"model": lender.model, "rows": [POOR], "include": ALL, "favourable": "good"}
    text = lender.http.post("/explain", json=body, headers={"Accept": "text/plain"}).text
    assert "Reason 2: record is yes" in text
    assert "If income were 90 rather than 50, then y = good" in text
