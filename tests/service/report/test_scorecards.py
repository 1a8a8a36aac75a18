"""A scorecard's report, and what a tree's says of one."""

import re

import pytest

from tests.loans import loans
from tests.risks import CLAIMS, policies
from tests.server import rows_of
from tests.service.report.test_report import Page

POINTS = {"score": 600, "odds": 50, "double": 20}
NASTY = "<script>alert(1)</script>"


def test_the_report_has_the_whole_card_and_calls_it_nothing_else(api):
    rows = [row | {NASTY: row.pop("record")} for row in loans(500)]
    options = {"favourable": "good", "points": POINTS, "max_splits": 4, "holdout": 0.2, "folds": 3}
    api.train(rows, kind="scorecard", **options)
    page, card = Page(api), api.get("scorecard")
    lines = [line for term in card["terms"] for line in term["lines"]]
    facts = [f"{each['text']} {each['points']} {each['support']}" for each in lines]
    facts += [f"Start from {card['base']} ", card["scale"]["text"], NASTY]
    assert [each for each in facts if each not in page.section("The card")] == []
    assert "script" not in page.tags
    assert f"scorecard of {len(card['terms'])} term" in page.section("Summary")
    assert "Score, at most" in page.section("Calibration and cutoffs")
    assert "this scorecard scores" in page.section("The price of being readable")
    words = page.text[page.text.index("Summary") :]
    assert re.findall(r"\b(?:tree|[Ll]eaf|[Ll]eaves|ensemble)\b", words) == []


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (policies(600), CLAIMS | {"folds": 0, "max_splits": 2}, "natural logarithm"),
        (rows_of(x=[1] * 40, y=[0.5, 1.5] * 20), {}, "has no splits"),
    ],
)
def test_a_card_of_rates_or_of_no_splits_has_a_report(api, table, options, words):
    api.train(table, kind="scorecard", keep_data=False, **options)
    assert words in Page(api).section("The card")


def test_a_trees_report_says_what_a_scorecard_and_boosting_would_score(api):
    api.train(loans(400), max_depth=1)
    found = {e["kind"]: e["validation"]["auc"] for e in api.post("/diagnose")["alternatives"]}
    said = Page(api).section("The price of being readable")
    assert f"this tree scores {found['tree']:.3f} (AUC)" in said
    assert f"fits on a page, would score {found['scorecard']:.3f}" in said
    assert f"read whole, would score {found['boosting']:.3f}" in said
