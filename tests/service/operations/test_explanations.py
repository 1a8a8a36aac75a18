import operator
import random
import re

import pytest

from tests.server import rows_of

LEVELS = ["elm", "oak", "ash", "yew", "fir, red", "missing"]
COMPARE = {"<=": operator.le, ">": operator.gt, "in": lambda value, levels: value in levels}


def holds(condition, value):
    if value is None:
        return condition["or_missing"]
    if condition["operator"] in ("is_missing", "is_present"):
        return condition["operator"] == "is_present"
    return COMPARE[condition["operator"]](value, condition["value"])


def random_rows(dice, count, levels, gap_rate):
    makers = {
        "amount": lambda: round(dice.gauss(0, 3), dice.randrange(3)),
        "count": lambda: dice.randrange(8) / 2,
        "opened": lambda: f"2024-{dice.randint(1, 12):02}-{dice.randint(1, 28):02}",
        "tree": lambda: dice.choice(levels),
        "flag": lambda: dice.choice(["true", "false"]),
    }
    return [
        {name: None if dice.random() < gap_rate(name) else make() for name, make in makers.items()}
        for _ in range(count)
    ]


@pytest.mark.parametrize("seed", range(6))
def test_exactly_one_rule_holds_and_it_is_the_one_explained_and_predicted(api, seed):
    dice = random.Random(seed)
    rates = {name: dice.choice([0, 0.3]) for name in ("amount", "count", "opened", "tree", "flag")}
    training = random_rows(dice, 150, LEVELS, rates.get)
    outcome = (lambda: dice.choice("abc")) if seed % 2 else dice.random
    style = ("midpoint", "round")[seed % 3 == 0]
    api.train([row | {"y": outcome()} for row in training], thresholds=style)
    if seed > 3:
        api.prune(max_leaf_nodes=25, folds=0)
    rules = api.get("rules")["rules"]
    rows = random_rows(dice, 300, [*LEVELS, "palm"], lambda _: 0.2)
    on_thresholds = [node for node in api.nodes() if node.get("threshold") is not None]
    rows += [dice.choice(rows) | {node["feature"]: node["threshold"]} for node in on_thresholds]
    predicted, explained = api.predict(rows), api.post("/explain", rows)["explanations"]
    for index, (row, explanation) in enumerate(zip(rows, explained, strict=True)):
        read = {name: None if value == "palm" else value for name, value in row.items()}
        (rule,) = [r for r in rules if all(holds(c, read[c["feature"]]) for c in r["conditions"])]
        assert rule["conditions"] == explanation["conditions"]
        assert rule["leaf"] == explanation["leaf"] == predicted["leaf_ids"][index]
        assert rule["prediction"] == explanation["prediction"] == predicted["predictions"][index]
        for step in explanation["path"]:
            assert step["observed"] == read[step["feature"]]
            assert (step["via"] == "value") == (step["observed"] is not None)
            assert holds(step | {"or_missing": True}, step["observed"])
        texts = explanation["rule"].removeprefix("IF ").partition(" THEN ")[0].split(" AND ")
        for condition, text in zip(rule["conditions"], texts, strict=True):
            if read[condition["feature"]] is None:
                assert text.endswith(("(or missing)", " is missing"))
            if isinstance(condition["value"], float):
                assert float(re.search(r"(<=|>) (\S+)", text)[2]) == condition["value"]


@pytest.mark.parametrize("seed", range(4))
def test_with_surrogates_a_rows_rule_is_true_of_it_and_implies_its_leaf(api, seed):
    dice = random.Random(seed)
    training = [
        row | {"y": dice.choice("abc")} for row in random_rows(dice, 200, LEVELS, lambda _: 0.1)
    ]
    ordered = {"tree": LEVELS} if seed % 2 else {}
    api.train(training, missing="surrogate", ordered=ordered, max_leaf_nodes=30)
    rules, rows = api.get("rules")["rules"], random_rows(dice, 300, LEVELS, lambda _: 0.25)
    leaves, explained = api.predict(rows)["leaf_ids"], api.post("/explain", rows)["explanations"]

    def meets(row, rule):
        return all(holds(each, row[each["feature"]]) for each in rule["conditions"])

    for row, leaf, explanation in zip(rows, leaves, explained, strict=True):
        assert meets(row, explanation)
        assert {
            other for each, other in zip(rows, leaves, strict=True) if meets(each, explanation)
        } == {leaf}
        if None not in row.values():
            assert [rule["leaf"] for rule in rules if meets(row, rule)] == [leaf]
        for step in explanation["path"]:
            assert (step["via"] == "surrogate") == ("surrogate" in step)
            if surrogate := step.get("surrogate"):
                assert surrogate["observed"] == row[surrogate["feature"]]
                assert holds(surrogate, surrogate["observed"])
    assert {step["via"] for each in explained for step in each["path"]} == {
        "value",
        "surrogate",
        "majority",
    }


def test_an_explanation_has_the_contracts_shape(api):
    income = [80, 90, None, 113, 120, 50, 60, 70, 200, 210, 220]
    api.train(
        rows_of(Records=["yes"] * 5 + ["no"] * 6, Income=income, y=["bad"] * 3 + ["good"] * 8)
    )
    assert api.explain({"Records": "yes", "Income": 80}) == {
        "prediction": "bad",
        "probabilities": [1, 0],
        "leaf": 3,
        "support": 3,
        "by_hand": False,
        "counts": [3, 0],
        "path": [
            {
                "node": 0,
                "feature": "Records",
                "operator": "in",
                "value": ["yes"],
                "observed": "yes",
                "via": "value",
                "by_hand": False,
                "text": "Records is yes",
            },
            {
                "node": 1,
                "feature": "Income",
                "operator": "<=",
                "value": 101.5,
                "observed": 80,
                "via": "value",
                "by_hand": False,
                "text": "Income is 80, at most 101.5",
            },
        ],
        "conditions": [
            {"feature": "Records", "operator": "in", "value": ["yes"], "or_missing": False},
            {"feature": "Income", "operator": "<=", "value": 101.5, "or_missing": True},
        ],
        "rule": "IF Records is yes AND Income <= 101.5 (or missing) THEN y = bad",
    }


def test_an_unseen_level_is_named_in_its_step(api):
    api.train(rows_of(c=["elm", "oak", "oak"], y="abb"))
    (step,) = api.explain({"c": "ash"})["path"]
    assert (step["observed"], step["unseen"], step["via"]) == (None, "ash", "majority")
    assert step["text"].startswith("c is ash, which training never saw")


def test_text_that_could_pass_for_part_of_a_rule_is_quoted(api):
    api.train([{"a\nb": "x AND z > 1", "y": "no THEN"}, {"a\nb": "missing", "y": "ok"}])
    assert sorted(api.rules()) == [
        'IF "a\\nb" is "missing" THEN y = ok',
        'IF "a\\nb" is "x AND z > 1" THEN y = "no THEN"',
    ]


def test_people_can_ask_for_plain_text(api):
    api.train(rows_of(x=[1, 7, 8], y="abb"))
    plain, body = {"Accept": "text/plain"}, {"model": api.model, "rows": [{"x": 7}]}
    assert api.http.post("/explain", json=body, headers=plain).text.splitlines()[2:] == [
        "Row 0: y = b",
        "  x is 7, above 4",
        "  Rule: IF x > 4 THEN y = b",
        "  Leaf 2 holds 2 training rows: 0 a, 2 b",
    ]
    assert (
        "\nIF x <= 4 THEN y = a\n"
        in api.http.get(f"/models/{api.model}/versions/1/rules", headers=plain).text
    )
    for accept in ("application/json, text/plain, */*", "text/plain;q=0.5, application/json"):
        assert (
            api.http.post("/explain", json=body, headers={"Accept": accept}).json()["version"] == 1
        )


def test_predictions_come_as_csv_whose_labels_stay_text(api):
    api.train(rows_of(x=[1, 2], y=["=1+1", "b"]))
    body = {"model": api.model, "rows": [{"x": 1}, {"x": 9}]}
    response = api.http.post("/predict", json=body, headers={"Accept": "text/csv"})
    assert response.text.splitlines() == [
        "prediction,probability_=1+1,probability_b,leaf_id",
        "'=1+1,1.0,0.0,1",
        "b,0.0,1.0,2",
    ]
    assert response.headers["Espalier-Warnings"] == "outside_training_range"
