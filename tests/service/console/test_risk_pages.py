"""Claims and survival, from the dropped file to the monitor, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.risks import CLAIMS, SURVIVAL, patients, policies

# What a page would say that took a rate for a plain number, or lacked a figure.
WRONG = re.compile(r"R²|\b[Mm]ean\b|undefined|NaN|\bnull\b|\[object")


def as_csv(rows):
    return "\n".join(
        ",".join(map(str, each)) for each in [rows[0], *map(dict.values, rows)]
    ).encode()


def test_an_event_that_could_be_read_either_way_is_asked_about(console, server, api):
    rows = [row | {"died": row["died"] + 1} for row in patients(260)]
    rows[-1]["died"] = 3  # Far below the rows that are shown.
    console.open(server)
    console.choose_file("trial.csv", as_csv(rows))
    console.field("Kind").select_option("forest")
    console.field("What to predict").select_option("Time to an event")
    expect(console.field("Kind")).to_have_value("tree")
    console.field("Target").select_option("days")
    console.field("Event column").select_option("died")
    expect(console(".events label")).to_have_text(["1", "2", "3"])
    assert not console("form:has(.events)").evaluate("(form) => form.checkValidity()")
    for value in "23":
        console.field(value).check()
    console.page.reload()
    expect(console.field("3")).to_be_checked()
    console("summary:text('More options')").click()
    console.field("Greatest depth").fill("2")
    console.train(api.model, "days")
    root, events = api.nodes()[0], sum(row["died"] > 1 for row in rows)
    assert root["events"] == events
    expect(console(".node").first).to_contain_text(f"{events} events in 260")

    console(".node").last.click()
    expect(
        console.plot(f"Survival of the training rows in node {console.node_ids()[-1]}")
    ).to_be_visible()
    expect(console(".survival .line")).to_have_count(2)
    console.says(f"and of all rows {root['median']:g}")


def test_claims_are_trained_with_their_exposure_and_explained_for_one(console, server, api):
    rows = policies(600)
    console.open(server)
    console.choose_file("cover.csv", as_csv(rows))
    console.field("What to predict").select_option("Claims with time at risk")
    console.field("Time at risk").select_option("years")
    console.train(api.model, "claims")
    claims, years = (sum(row[name] for row in rows) for name in ("claims", "years"))
    expect(console(".node").first).to_contain_text(f"{claims} in {years:.4g}")

    console.follow("Explain")
    row = {"age": 22, "area": "town", "noise": 0.5}
    console.paste(row | {"years": 0.5})
    (rate,) = api.predict([row])["predictions"]
    expect(console(".expected")).to_have_text(
        f"Expected claims, where years is 0.5: {rate / 2:.4g}"
    )
    console.field("years").fill("")
    console.press("Explain")
    console.says("The row has no years")


def test_survival_is_given_at_the_times_asked_and_replayed(console, server, api):
    api.train(patients(300), **SURVIVAL, max_depth=1)
    row = {"age": 80, "stage": "late", "noise": 0.5}
    ((share, _),) = api.predict([row], times=[100, 5000])["survival"]
    wanted = ["100", f"{share:.1%}", "5000", "Not known: past the last follow-up"]
    console.open(server, api.model, "explain")
    console.field("Survival at").fill("100; 5000")
    console.paste(row)
    expect(console(".outlook td")).to_have_text(wanted)
    console("summary:text('Record this decision')").click()
    console.press("Record")
    console(".done a").click()
    console.says("Replayed by the same version")
    expect(console(".outlook td")).to_have_text(wanted)


@pytest.mark.parametrize(
    ("made", "options", "figure", "score"),
    [
        (policies, CLAIMS, "rate", "Deviance explained"),
        (patients, SURVIVAL, "relative risk", "Concordance"),
    ],
    ids=["claims", "survival"],
)
def test_every_page_reads_as_a_risk(console, server, api, made, options, figure, score):
    for depth in (1, 2):
        api.train(made(400), **options, max_depth=depth, holdout=0.25, folds=2)
    later = [row | {"subject": f"s{at}"} for at, row in enumerate(made(60, seed=1))]
    api.predict(later, record=True, subject="subject")
    api.post("/outcomes", later)
    console.page.set_viewport_size({"width": 375, "height": 800})
    pages = {
        "tree": score,
        "rules": f"The highest {figure}",
        "prune": "Held-out deviance",
        "plots": "folds, this tree scores",
        "versions": "rules added",
        "challenger?rows=recorded&by=age&bands=2": "Ratio",
        "monitor": f"Predicted {figure}",
    }
    for tab, words in pages.items():
        console.open(server, api.model, tab)
        console.says(words)
        expect(console(".working")).to_have_count(0)
        assert not WRONG.search(console("main").text_content()), tab
        assert console.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), tab
