"""A scorecard, from the training form to paper, in Chromium."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.loans import loans
from tests.server import rows_of

POINTS = {"score": 600, "odds": 50, "double": 20}
CARD = {"kind": "scorecard", "favourable": "good", "points": POINTS, "folds": 3}
# What a page would say that took a card for something else, or lacked a figure.
WRONG = re.compile(r"[Ee]nsemble|\b[Tt]rees\b|\b[Ll]ea(f|ves)\b|undefined|NaN|\bnull\b|\[object")


def every_line(card):
    return [line for term in card["terms"] for line in term["lines"]]


def houses(rows=1500):
    """Prices that depend on long lists of long names, which make a card's longest lines."""
    random = np.random.default_rng(0)
    district, sizes = random.integers(0, 28, rows), random.uniform(0, 3000, (12, rows))
    premium = random.normal(size=28)[district]
    price = 1e5 + 20 * sizes.sum(axis=0) + 25 * premium * sizes[0]
    columns = {f"Floor_area_of_part_{at}": each.round(1).tolist() for at, each in enumerate(sizes)}
    names = [f"Northern_Heights_{each}" for each in district]
    return rows_of(Neighbourhood=names, **columns, y=price.tolist())


def pages(page, paper):
    return len(re.findall(rb"/Type /Page\b", page.pdf(format=paper)))


def test_the_form_trains_a_card_that_is_shown_and_downloaded(console, server, api):
    rows = loans(400)
    lines = [rows[0], *([each or "" for each in row.values()] for row in rows)]
    console.open(server)
    console.choose_file("loans.csv", "\n".join(",".join(map(str, e)) for e in lines).encode())
    expect(console.field("Most splits")).to_be_hidden()
    console.field("Kind").select_option("scorecard")
    expect(console.field("Most features in a line")).to_have_attribute("placeholder", "3")
    console.field("Most splits").fill("5")
    console.field("Scale to whole points").check()
    console.field("Points to double the odds").fill("40")
    console.field("Target").select_option("y")
    assert not console("form:has(.points-choice)").evaluate("(form) => form.checkValidity()")
    console.field("Favourable outcome").fill("good")
    console.train(api.model, "y")

    options, card = api.get()["options"], api.get("scorecard")
    assert (options["max_splits"], options["points"]) == (5, POINTS | {"double": 40})
    expect(console(".base b")).to_have_text(str(card["base"]))
    expect(console(".term td:first-child")).to_have_text([e["text"] for e in every_line(card)])
    points = np.array([each["points"] for each in every_line(card)])
    expect(console(".term .points")).to_have_text(list(map(str, points)))
    widths = console(".term i").evaluate_all("(all) => all.map((e) => parseFloat(e.style.width))")
    assert widths == pytest.approx(100 * points / points.max(), abs=0.01)
    console.says("odds of 50 to 1 on good")
    for label, kind in [("Download text", "text/plain"), ("Download CSV", "text/csv")]:
        with console.page.expect_download() as download:
            console.press(label)
        path = f"/models/{api.model}/versions/1/scorecard"
        assert (
            download.value.path().read_bytes()
            == api.http.get(path, headers={"Accept": kind}).content
        )


def test_a_row_lights_its_lines_and_every_page_reads_right(console, server, api):
    api.train(loans(500, seed=1), max_splits=1, **CARD)
    api.train(loans(500), max_splits=4, **CARD)
    row = {"income": 40, "record": "yes", "ticket": 0.5, "region": "north"}
    found = api.explain(row, include=["reasons", "counterfactuals"])
    console.page.set_viewport_size({"width": 375, "height": 700})
    console.open(server, api.model, "explain")
    console.paste(row)
    expect(console(".held td:first-child")).to_contain_text([e["text"] for e in found["lines"]])
    score, *parts = map(int, re.findall(r"\d+", console(".sum").inner_text()))
    assert score == sum(parts) == api.predict([row])["scores"][0]
    assert found["reasons"]
    expect(console(".lost")).to_have_text(
        [f"Points lost: {e['points_lost']}" for e in found["reasons"]]
    )
    console(".counterfactuals button").first.click()
    expect(console(".verdict b")).to_have_text("good")
    expect(console(".sum b")).to_have_text(str(found["counterfactuals"][0]["score"]))

    [decision] = api.predict([row], record=True)["decisions"]
    for tab, words in [
        ("Card", "Exactly one line of each term holds"),
        ("Cutoff", "Those are the scores of"),
        ("Plots", "Boosting, which nobody can read whole, would score"),
        ("Versions", "lines added"),
        ("Challenger", "Against"),
        ("Monitor", "Largest PSI"),
        ("Explain", "The lines that hold"),
    ]:
        console.follow(tab)
        console.says(words)
        assert not WRONG.search(console("main").inner_text()), tab
        assert console.page.evaluate("document.documentElement.scrollWidth") <= 375, tab
    formats = console.field("Export as").locator("option").all_inner_texts()
    assert {"Python", "SQL, Standard", "ONNX"} <= set(formats)
    assert "SVG drawing" not in formats

    console.page.goto(f"{server.url}/#/decisions/{decision}")
    expect(console(".sum b")).to_have_text(str(score))
    assert not WRONG.search(console("main").inner_text())


@pytest.mark.parametrize("table", ["loans", "houses"])
def test_a_card_of_31_splits_prints_on_one_page(console, server, api, table):
    rows, options = (houses(), {"kind": "scorecard"}) if table == "houses" else (loans(1500), CARD)
    api.train(rows, **options | {"folds": 0, "keep_data": False})
    card = api.get("scorecard")
    assert len(every_line(card)) - len(card["terms"]) >= 28  # Equal lines may have been joined.
    console.open(server, api.model)
    expect(console(".term")).to_have_count(len(card["terms"]))
    assert [pages(console.page, paper) for paper in ("A4", "Letter")] == [1, 1]
    expect(console(".paper")).to_have_count(0)

    # Of the report, the card is left with what comes just before and after it.
    report = api.http.get(f"/models/{api.model}/versions/1/report").text
    others = "body > :not(header, .card, .card + h2) { display: none; }"
    console.page.goto("about:blank")
    console.page.set_content(report.replace("</style>", f"{others}</style>", 1))
    assert [pages(console.page, paper) for paper in ("A4", "Letter")] == [3, 3]
