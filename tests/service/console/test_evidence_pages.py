"""The pages of evidence and monitoring in Chromium. Each must show the API's own figures."""

import csv
import io

import pandas as pd
import pytest
from playwright.sync_api import expect

from espalier.database.ids import id_at
from tests.loans import loans
from tests.server import checked


def as_csv(rows):
    return pd.DataFrame(rows).to_csv(index=False).encode()


def attach(console, label, rows):
    file = {"name": "rows.csv", "mimeType": "text/csv", "buffer": as_csv(rows)}
    console.field(label).set_input_files(file)


def column(console, table, place):
    return console(f"{table} tbody td:nth-child({place})")


def ranged(value, interval, form):
    return f"{value:{form}} {interval[0]:{form}} to {interval[1]:{form}}".replace("-", "\u2212")


def fits_a_phone(console):
    console.page.set_viewport_size({"width": 360, "height": 700})
    console.page.wait_for_function(
        "() => document.documentElement.scrollWidth <= 360", timeout=5000
    )
    for cut_off in console(".scrolls").evaluate_all(
        "(all) => all.map((each) => each.scrollWidth - each.clientWidth)"
    ):
        assert cut_off <= 1


@pytest.fixture
def record(api, monkeypatch):
    """Record rows as of a day, and return them with their ids and predictions."""

    def decide(day, rows, **options):
        at = id_at(pd.Timestamp(day).value)
        monkeypatch.setattr("espalier.decisions.records.id_at", lambda _: at)
        answer = api.predict(rows, record=True, **options)
        return pd.DataFrame(rows).assign(ref=answer["decisions"], said=answer["predictions"])

    return decide


@pytest.mark.parametrize(
    ("way", "fields", "holdout"),
    [
        ("share", {"Per cent held out": "30"}, 0.3),
        ("from", {"First held out": "2024-10-01"}, {"column": "opened", "from": "2024-10-01"}),
        ("levels", {"Values held out": "b; c"}, {"column": "part", "levels": ["b", "c"]}),
    ],
)
def test_training_holds_rows_out_and_protects_a_column(console, server, api, way, fields, holdout):
    rows = [
        row | {"opened": f"2024-{1 + at % 12:02}-15", "part": "aaabc"[at % 5]}
        for at, row in enumerate(loans(400))
    ]
    console.open(server)
    console.choose_file("loans.csv", as_csv(rows))
    console.field("Protect region").check()
    console.field("Hold out").select_option(way)
    if way == "levels":
        console.field("By the column").select_option("part")
    for label, text in fields.items():
        console.field(label).fill(text)
    console.train(api.model, "y")
    made = api.get()
    assert (made["options"]["holdout"], made["options"]["protected"]) == (holdout, ["region"])
    scores = made["metrics"]["holdout"]
    shown = ranged(scores["auc"], scores["intervals"]["auc"], ".3f")
    expect(console(".headline")).to_contain_text(shown)
    console.says(f"on the holdout, with 95% intervals: {made['samples']['holdout']['rows']} rows")
    expect(console(".scores tr:has-text('AUC') td").last).to_have_text(shown)


def test_rules_are_ranked_by_a_class_that_a_reload_keeps(console, server, api):
    api.train(loans(600), max_depth=2, holdout=0.3)
    console.open(server, api.model, "rules")
    console.field("Rank by").select_option("good")
    console.field("SQL").select_option("mysql")
    console.page.reload()
    rules = api.get("rules", dialect="mysql", **{"class": "good"})["rules"]
    expect(column(console, ".ranked", 2)).to_have_text([r["rule"] + r["where"] for r in rules])
    for place, figures in ((4, rules), (8, [rule["holdout"] for rule in rules])):
        rates = [ranged(each["rate"], each["interval"], ".1%") for each in figures]
        expect(column(console, ".ranked", place)).to_have_text(rates)
    with console.page.expect_download() as download:
        console.press("Download CSV")
    saved = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert [line["where"] for line in saved] == [rule["where"] for rule in rules]
    fits_a_phone(console)


def test_the_monitor_takes_outcomes_and_shows_each_period(console, server, api, record):
    api.train(loans(1000), max_depth=2, holdout=0.3, favourable="good")
    console.open(server, api.model, "monitor")
    console.says("No decisions of this model are recorded yet")
    days = {"2025-01-10": 0, "2025-02-10": 0, "2025-04-10": 60}
    decided = pd.concat(record(day, loans(300, n, days[day])) for n, day in enumerate(days, 1))
    console.press("Show")
    console.says("No outcomes are known for these decisions yet")
    expect(console(".alert").first).to_contain_text("2025-04, version 1")

    attach(console, "File of outcomes", known := decided.query("said == 'good'")[["ref", "y"]])
    console.press("Add outcomes")
    expect(console(".problem")).to_contain_text('no "decision" or "subject"')
    console.field("Match by").select_option("decision")
    console.field("That column").fill("ref")
    console.press("Add outcomes")
    console.says(f"{len(known)} outcomes matched a decision, and 0 did not")
    periods = checked(api.http.get(f"/models/{api.model}/monitor"))["periods"][::-1]
    observed = [ranged(p["observed"]["bad"], p["intervals"]["bad"], ".1%") for p in periods]
    expect(column(console, ".periods", 8)).to_have_text(observed)
    expect(column(console, ".periods", 5)).to_have_text(["0% of bad 100% of good"] * 3)
    expect(console.plot("Volume").locator("rect")).to_have_count(6)
    expect(console.plot("AUC against the baseline").locator(".whisker")).to_have_count(3)
    # March has no decisions, so no line crosses it.
    expect(console.plot("Predicted shares").locator("polyline")).to_have_count(2 * 2)
    expect(console.plot("Drift").locator(".ring")).to_have_count(1)
    low, high = (
        console.plot("Predicted shares").locator(f"circle:has-text('{month}'):has-text('bad')")
        for month in ("2025-04", "2025-01")
    )
    assert low.bounding_box()["y"] > high.bounding_box()["y"]
    fits_a_phone(console)

    console.field("Period").select_option("week")
    console.field("From (UTC)").fill("2025-02-01")
    console.field("Score").select_option("accuracy")
    console.page.reload()
    expect(column(console, ".periods", 1)).to_have_text(["2025-04-07", "2025-02-10"])
    expect(console.plot("Accuracy against the baseline")).to_be_visible()
    console.field("To (UTC)").fill("2025-02-02")
    console.press("Show")
    console.says("Widen the dates")
    console.page.goto(f"{server.url}/#/decisions/{known.ref.iloc[0]}")
    console.says(f"The outcome was {known.y.iloc[0]}, as sent")

    api.train(loans(50), target="ticket")
    console.open(server, api.model, "monitor")
    console.says("Versions that predict something else are left out")


def test_a_challenger_is_compared_on_a_file_and_on_the_log(console, server, api, record):
    api.train(loans(1000), max_depth=1, protected=["region"])
    console.open(server, api.model, "challenger")
    console.says("This is the only version")
    api.promote(1)
    api.train(loans(1000), max_depth=3, protected=["region"], cutoff={"bad": 0.3})
    console.page.reload()
    console.says("Version 2 is the challenger")
    attach(console, "File of rows", rows := loans(800, 1))
    console.field("Groups by column").fill("region")
    console.press("Compare")
    found = api.post("/evaluate", rows, version=2, against=1, by="region")
    gap = found["comparison"]["differences"]["auc"]
    cells = console(".scores tr:has-text('AUC') td")
    expect(cells.nth(3)).to_have_text(ranged(gap["difference"], gap["interval"], "+.3f"))
    expect(cells.nth(4)).to_have_text("Better")
    swaps = found["comparison"]["swaps"]
    expect(column(console, ".swaps", 1)).to_have_text([each["from"] for each in swaps])
    expect(column(console, ".swaps", 4)).to_have_text([str(each["outcomes"]) for each in swaps])
    (other,) = (each for each in found["groups"] if each["group"] != found["reference"])
    console.field("Class").select_option("good")
    ratio = other["ratios"]["predicted"]["good"]
    expect(console(f".groups tr:has-text('{other['group']}')")).to_contain_text(
        ranged(ratio["ratio"], ratio["interval"], ".2f")
    )
    fits_a_phone(console)
    console.page.reload()
    console.says("cannot keep a file")

    record("2025-01-10", loans(50, 2))
    decided = record("2025-02-10", loans(300, 3)).query("said == 'good'")
    api.post("/outcomes", decided[["ref", "y"]].to_dict("records"), decision="ref")
    console.field("Rows").select_option("recorded")
    console.field("From (UTC)").fill("2025-02-01")
    console.field("Groups by column").fill("income")
    console.field("Cut a number or date at").fill("60; 120")
    console.press("Compare")
    console.page.reload()
    options = {"against": 1, "by": "income", "bands": [60, 120]}
    found = api.post("/evaluate", version=2, decisions={"since": "2025-02-01"}, **options)
    expect(console(".headline")).to_contain_text(f"300Rows{found['comparison']['changed']}Decided")
    expect(column(console, ".groups", 2)).to_have_text([str(g["rows"]) for g in found["groups"]])


@pytest.mark.parametrize("target", ["ticket", ["y", "record"], ["ticket", "income"]])
def test_each_page_takes_a_regression_and_several_targets(console, server, api, record, target):
    for depth in (1, 2):
        api.train(loans(300), target=target, max_depth=depth, holdout=0.3)
    decided = record("2025-01-10", loans(200, 1), version=1).fillna(99)
    api.post("/outcomes", decided.drop(columns="said").to_dict("records"), decision="ref")
    console.open(server, api.model, "rules")
    expect(console(".ranked tbody tr")).to_have_count(api.get()["leaves"])
    console.follow("Monitor")
    expect(console(".plot svg")).to_have_count(6)
    console.follow("Challenger")
    console.field("Rows").select_option("recorded")
    console.field("Groups by column").fill("region")
    console.press("Compare")
    expect(console(".groups tbody tr")).to_have_count(2)
    expect(console(".groups tbody .range").nth(6)).to_be_visible()
    expect(column(console, ".scores", 4).first).to_contain_text(" to ")
    if target == "ticket":
        swaps = api.post("/evaluate", version=2, against=1, decisions={})["comparison"]["swaps"]
        ways = [{"up": "Higher", "down": "Lower"}[each["direction"]] for each in swaps]
        expect(column(console, ".swaps", 1)).to_have_text(ways)
        means = list(map(float, column(console, ".swaps", 3).all_inner_texts()))
        assert means == pytest.approx([each["to"] for each in swaps], abs=1e-3)
    fits_a_phone(console)


def test_rules_are_sorted_and_tiny_leaves_marked_or_hidden(console, server, api):
    api.train(loans(600), max_depth=4, holdout=0.3)
    rules = api.get("rules", **{"class": "bad"})["rules"]
    console.page.goto(f"{server.url}/#/models/{api.model}/1/rules?class=bad")
    large = [rule for rule in rules if rule["support"] >= 20]
    assert 1 < len(large) < len(rules)
    console.field("Mark leaves under (rows)").fill("20")
    expect(console(".ranked .few")).to_have_count(len(rules) - len(large))
    console.field("Hide them").check()
    for order, key in [
        ("holdout", lambda rule: -rule["holdout"]["rate"]),
        ("sure", lambda rule: -rule["interval"][0]),
        ("rows", lambda rule: -rule["support"]),
    ]:
        console.field("Sort by").select_option(order)
        console.page.reload()
        wanted = [rule["rule"] for rule in sorted(large, key=key)]
        expect(column(console, ".ranked", 2)).to_have_text(wanted)
    console.says(f"Hidden: {len(rules) - len(large)} leaves with under 20 training rows")
    expect(console(".ranked")).not_to_contain_text("Caught so far")
