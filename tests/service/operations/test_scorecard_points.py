"""The card on paper is the model, and it accounts for each decision in points."""

import csv
import io
import json
import re
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from espalier_engine.explanation import card_search
from tests.loans import loans
from tests.server import checked, codes, rows_of

POINTS = {"score": 600, "odds": 50, "double": 20}
GRADES, HOMES = ["low", "fair", "high", "top"], ["own", "rent", "board", "=1+1", "is missing"]
POOR = {"income": 40, "record": "yes", "ticket": 0.5, "region": "north"}
KINDS = {
    "points": {"target": "y", "favourable": "good", "points": POINTS},
    "points for the first class": {"target": "y", "favourable": "bad", "points": POINTS},
    "log odds": {"target": "y", "favourable": "bad", "max_depth": 1},
    "a number": {"target": "loss", "favourable": "low"},
    "a large number": {"target": "price", "favourable": "high"},
    "a rate": {"target": "claims", "exposure": "years", "favourable": "low"},
}
OUTCOMES = {"y", "loss", "price", "claims", "years"}


def applicants(count, seed, homes=HOMES):
    random = np.random.default_rng(seed)
    income, debt = random.integers(20, 200, count), random.normal(0, 2, count).round(1)
    days, grade = random.integers(0, 40, count), random.integers(0, 4, count)
    home = random.integers(0, len(homes), count)
    risk = (110 - income) / 50 + debt * (days > 20) / 2 + (days - 20) / 15 - grade / 2 + home % 2

    def with_gaps(cells):
        return [None if random.random() < 0.1 else each for each in cells]

    return rows_of(
        income=with_gaps(income.tolist()),
        debt=debt.tolist() if seed == 0 else with_gaps(debt.tolist()),  # Training has no gaps.
        since=with_gaps([str(date(2020, 1, 1) + timedelta(int(each))) for each in days]),
        grade=with_gaps([GRADES[each] for each in grade]),
        home=with_gaps([homes[each] for each in home]),
        y=np.where(risk + random.logistic(0, 0.5, count) > 0, "bad", "good").tolist(),
        loss=(risk - 3 + random.normal(0, 0.3, count)).tolist(),
        price=(1e6 - 3e4 * risk).tolist(),
        claims=random.poisson(np.exp(risk / 2)).tolist(),
        years=[2] * count,
    )


TRAINING, LATER = applicants(800, 0), applicants(300, 1, [*HOMES, "boat"])


@pytest.fixture(scope="module", params=KINDS)
def card(request, server):
    api, options = server.api(f"card-{request.param.replace(' ', '-')}"), KINDS[request.param]
    ignore = sorted(OUTCOMES - {options["target"], options.get("exposure")})
    api.train(TRAINING, kind="scorecard", ordered={"grade": GRADES}, ignore=ignore, **options)
    return api


def printed(api, form="text/plain"):
    path = f"/models/{api.model}/versions/latest/scorecard"
    return api.http.get(path, headers={"Accept": form}).text


def answered(api, route, rows, form, **options):
    body = {"model": api.model, "rows": rows} | options
    response = api.http.post(route, json=body, headers={"Accept": form})
    assert response.is_success, response.text
    return response


def read_card(text):
    """The base, and each term's lines as (points, tests), from the printed page alone."""
    _, base, *terms, _ = text.split("\n\n")
    lines = [[line.split(None, 1) for line in term.splitlines()[1:]] for term in terms]
    return Decimal(base.split()[0]), [
        [(Decimal(points), tests.split(" AND ")) for points, tests in term] for term in lines
    ]


def holds(test, row):
    name, operator, bound = test.removesuffix(" (or missing)").split(" ", 2)
    if (cell := row[name]) in (None, "boat"):
        return bound == "missing" or test.endswith(" (or missing)")
    if operator == "is":
        levels = bound.removeprefix("one of ").split(", ")
        return bound == "present" or cell in [json.loads(x) if '"' in x else x for x in levels]
    if name != "since":
        cell, bound = Decimal(str(cell)), Decimal(bound)
    return (cell <= bound) == (operator == "<=")


def on_the_cuts(text):
    """Rows that lie exactly on each printed cut."""
    cuts = re.findall(r"(income|debt|since) <= ([-\d.]+)(?![\d.T-])", text)
    return [
        LATER[at] | {n: cut if n == "since" else float(cut)} for at, (n, cut) in enumerate(cuts)
    ]


def test_whoever_adds_up_the_printed_lines_gets_the_served_score(card):
    base, terms = read_card(text := printed(card))
    assert all(f"{name} " in text for name in ("income", "debt", "since", "grade", "home"))
    rows = LATER + on_the_cuts(text)
    served = json.loads(answered(card, "/predict", rows, "*/*").text, parse_float=Decimal)["scores"]
    explained = card.post("/explain", rows)["explanations"]
    for row, score, explanation in zip(rows, served, explained, strict=True):
        held = [[line for line in term if all(holds(t, row) for t in line[1])] for term in terms]
        assert list(map(len, held)) == [1] * len(terms), row
        assert base + sum(points for ((points, _),) in held) == score, row
        assert [(line["points"], line["text"]) for line in explanation["lines"]] == [
            (float(points), " AND ".join(tests)) for ((points, tests),) in held
        ]
        assert explanation["score"] == float(score)


def test_the_scale_turns_the_score_into_the_prediction(card):
    scale, answer = card.get("scorecard")["scale"], card.predict(LATER)
    scores = np.array(answer["scores"])
    if scale["class"] is None:
        figures = np.exp(scores) if scale["unit"] == "log_rate" else scores
        assert answer["predictions"] == pytest.approx(figures, rel=1e-14)
        return

    def probability(score):
        odds = 50 * 2 ** ((score - 600) / 20) if scale["unit"] == "points" else np.exp(score)
        return odds / (1 + odds)

    shares = np.array(answer["probabilities"])[:, answer["classes"].index(scale["class"])]
    assert shares == pytest.approx(probability(scores))
    assert [p == scale["class"] for p in answer["predictions"]] == list(scores >= scale["cutoff"])
    table = {each["score"]: each["probability"] for each in scale["table"]}
    assert table == pytest.approx({score: probability(score) for score in table})
    assert min(table) <= scores.min() < scores.max() <= max(table)


def wish_of(card):
    """The options that ask for the best third, and whether the wish is for more points."""
    version, scale = card.get(), card.get("scorecard")["scale"]
    if (favourable := version["options"]["favourable"]) not in ("low", "high"):
        return {}, favourable == scale["class"]
    low, high = np.quantile(card.predict(LATER)["predictions"], [0.3, 0.7]).tolist()
    return {"desired": [None, low] if favourable == "low" else [high, None]}, favourable == "high"


def test_the_reasons_are_the_terms_that_lost_most_against_their_best_line(card):
    (wish, wants_more), terms = wish_of(card), card.get("scorecard")["terms"]
    best = [(max if wants_more else min)(x["points"] for x in term["lines"]) for term in terms]
    found, few = (
        card.post("/explain", LATER[:60], include=["reasons"], **wish, **most)["explanations"]
        for most in ({"max_reasons": 100}, {})
    )
    assert [each["reasons"] for each in few] == [each["reasons"][:4] for each in found]
    for each in found:
        lost = [abs(most - line["points"]) for most, line in zip(best, each["lines"], strict=True)]
        assert [line["points_lost"] for line in each["lines"]] == pytest.approx(lost)
        if reasons := each["reasons"]:
            told = [reason["points_lost"] for reason in reasons]
            assert (told, sum(told)) == (sorted(told, reverse=True), pytest.approx(sum(lost)))
            assert all(0 < lost[r["term"]] <= r["points_lost"] + 1e-9 for r in reasons)
            assert len({reason["text"] for reason in reasons}) == len(reasons)
            assert all(r["feature"] in each["lines"][r["term"]]["observed"] for r in reasons)
    assert 10 < sum(bool(each["reasons"]) for each in found) < 60


def test_each_counterfactual_gives_the_wanted_outcome_and_the_score_that_it_names(card):
    (wish, _), rows = wish_of(card), LATER[:30]
    answer = card.post("/explain", rows, include=["counterfactuals"], fixed=["since"], **wish)
    pairs = zip(rows, answer["explanations"], strict=True)
    found = [(row | own["changes"], own) for row, each in pairs for own in each["counterfactuals"]]
    again = card.post("/explain", [row for row, _ in found], include=["reasons"], **wish)
    assert len(found) > 10
    assert "no_reasons" not in codes(again)
    for (_, own), then in zip(found, again["explanations"], strict=True):
        assert (then["score"], then["prediction"]) == (own["score"], own["prediction"])
        assert (then["reasons"], own["exact"], "since" in own["changes"]) == ([], True, False)


@pytest.fixture(scope="module")
def lender(server):
    words = {"income": {"code": "R1", "text": "Income too low"}, "record": {"code": "R2"}}
    options = {"favourable": "good", "points": POINTS, "reason_codes": words, "folds": 5}
    (api := server.api("card-lender")).train(loans(600), kind="scorecard", **options)
    return api


def test_the_score_is_in_every_form_of_answer_and_in_the_record(lender):
    (score, _) = lender.predict([POOR, POOR])["scores"]
    assert type(score) is int
    for _ in range(2):  # The second takes the quick path.
        answer = lender.predict([POOR], record=True)
        assert answer["scores"] == [score]
    replay = checked(lender.http.get(f"/decisions/{answer['decisions'][0]}"))
    assert (replay["matches"], replay["answer"]["score"]) == (True, score)
    assert replay["explanation"] == lender.explain(POOR)
    assert lender.post("/what-if", row=POOR)["explanation"] == lender.explain(POOR)
    log = lender.http.post(
        "/decisions/search", json={"model": lender.model}, headers={"Accept": "text/csv"}
    )
    tables = [log, *(answered(lender, at, [POOR], "text/csv") for at in ("/predict", "/explain"))]
    assert [next(csv.DictReader(io.StringIO(t.text)))["score"] for t in tables] == [str(score)] * 3
    arrow = answered(lender, "/predict", [POOR], "application/vnd.apache.arrow.stream")
    assert pa.ipc.open_stream(arrow.content).read_all()["score"].to_pylist() == [score]
    inputs = [
        {"name": n, "shape": [1], "datatype": kind, "data": [POOR[n]]}
        for n, kind in (("income", "FP64"), ("record", "BYTES"))
    ]
    inferred = checked(
        lender.http.post(f"/v2/models/{lender.model}/infer", json={"inputs": inputs})
    )
    assert {each["name"]: each["data"] for each in inferred["outputs"]}["scores"] == [score]


def test_an_explanation_gives_its_lines_reasons_and_remedies_as_text_and_as_a_table(lender):
    include = ["reasons", "counterfactuals", "contributions"]
    found = lender.explain(POOR, include=include)
    assert [(each["code"], each["text"]) for each in found["reasons"]] == [
        ("R1", "Income too low"),
        ("R2", "record is yes"),
    ]
    enough = found["counterfactuals"][0]["changes"]["income"]
    assert enough == pytest.approx(90, abs=3)  # The true cut, within a bin.
    lost, low = found["reasons"][0]["points_lost"], found["lines"][0]["text"]
    assert low.startswith("income <= 8")
    text = answered(lender, "/explain", [POOR], "text/plain", include=include).text
    assert f"  Score {found['score']}, from a base of {found['base']}:\n" in text
    assert f"    +0 {low} [income is 40; {lost} lost]\n" in text
    assert f"  Reason 1 (R1): Income too low [{lost} lost]\n" in text
    table = answered(lender, "/explain", [POOR], "text/csv", include=include).text
    (row,) = csv.DictReader(io.StringIO(table))
    wanted = {"line_1": low, "points_1": "0", "reason_points_lost_1": str(lost)}
    assert row.items() >= (wanted | {"counterfactual_exact_1": "true"}).items()
    line = lender.explain(POOR | {"record": "sealed"})["lines"][1]
    assert (line["observed"], line["unseen"]) == ({"record": None}, {"record": "sealed"})


def test_a_users_words_are_said_only_of_a_line_that_they_are_true_of(api):
    age = np.tile(np.arange(20, 80), 5)
    rows = rows_of(age=age.tolist(), y=(10.5 * (age >= 45) - 3 * (age >= 70)).tolist())
    words = {"age": {"code": "A", "text": "Too young"}}
    api.train(
        rows, kind="scorecard", max_depth=1, max_splits=3, favourable="high", reason_codes=words
    )
    young, old = (api.explain({"age": each}, include=["reasons"])["reasons"] for each in (30, 75))
    assert (young[0]["code"], young[0]["text"]) == ("A", "Too young")
    assert [(each["code"], each["text"]) for each in old] == [(None, "age is 75, above 69.5")]


def test_the_best_value_of_a_constrained_feature_is_not_called_too_low_for_losing_to_a_gap(api):
    rows = rows_of(pay=[1, 2, None] * 60, y=[0.5, 4.5, 9.5] * 60)
    options = {"monotonic": {"pay": "increasing"}, "reason_codes": {"pay": {"text": "Too low"}}}
    api.train(rows, kind="scorecard", favourable="high", **options)
    low, high = (api.explain({"pay": each}, include=["reasons"])["reasons"] for each in (1, 2))
    assert "Too low" not in [each["text"] for each in high]
    assert low[0]["points_lost"] > high[0]["points_lost"] > 0


def test_a_search_that_ends_early_does_not_claim_that_there_is_no_counterfactual(
    lender, monkeypatch
):
    options = {"include": ["counterfactuals"]}
    answer = lender.post("/explain", [POOR], fixed=["income", "record"], **options)
    assert codes(answer) == {"no_counterfactual"}
    monkeypatch.setattr(card_search, "MOST_STEPS", 0)
    assert (
        "(a smaller change may"
        in answered(lender, "/explain", [POOR], "text/plain", **options).text
    )
    monkeypatch.setattr(card_search, "_GREEDY_NODES", 0)
    assert codes(lender.post("/explain", [POOR], **options)) == {"search_cut_short"}


def test_the_table_has_the_cards_lines_and_runs_no_formula(api):
    rows = rows_of(**{"=cmd": ["a", "b"] * 50, "y": [-9.0, -5.0] * 50})
    api.train(rows, kind="scorecard")
    card, (base, *lines) = (
        api.get("scorecard"),
        csv.DictReader(io.StringIO(printed(api, "text/csv"))),
    )
    assert float(base["points"]) == card["base"] < 0
    assert {line["features"] for line in lines} == {"'=cmd"}
    assert [(line["line"], float(line["points"]), int(line["support"])) for line in lines] == [
        (line["text"], line["points"], 50) for line in card["terms"][0]["lines"]
    ]
    assert [line["points_lost"] for line in api.explain({"=cmd": "a"})["lines"]] == [None]


def test_a_card_with_no_splits_is_its_base_and_a_tree_has_no_card(api):
    api.train(rows_of(x=[1, 2] * 20, y=[3.5] * 40), kind="scorecard", favourable="high")
    assert read_card(printed(api)) == (3.5, [])
    answer = api.post(
        "/explain", [{"x": 1}], include=["reasons", "counterfactuals"], desired=[4, 5]
    )
    assert (answer["explanations"][0]["score"], answer["explanations"][0]["lines"]) == (3.5, [])
    assert codes(answer) == {"no_reasons", "no_counterfactual"}
    api.train(loans(50), model=(tree := f"{api.model}-tree"))
    checked(api.http.get(f"/models/{tree}/versions/1/scorecard"), "scorecard_only")
