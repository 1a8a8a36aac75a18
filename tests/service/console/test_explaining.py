"""Explain and Decisions: what is on screen is what is recorded."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.loans import loans
from tests.server import rows_of

POOR = {"income": 40, "record": "yes", "ticket": 0.5, "region": "north"}
RICH = POOR | {"income": 180, "record": "no"}


@pytest.fixture
def lender(api, console, server):
    api.train(loans(400), max_depth=2)
    console.open(server, api.model, "explain")
    return api


def answers(console, outcome):
    expect(console(".verdict b")).to_have_text(outcome)


def recorded(api):
    found = api.post("/decisions/search")["decisions"]
    return [
        (each["subject"], each["row"]["income"], each["answer"]["prediction"]) for each in found
    ]


def test_only_a_real_row_whose_outcome_is_on_screen_is_recorded(console, lender):
    def is_refused(why):
        console.says(why)
        console.field("Subject").press("Enter")

    console("summary:text('Record this decision')").click()
    is_refused("Explain a row first")
    console.press("Explain")
    is_refused("Every field is empty")
    console.press("Use a typical row")
    is_refused("has made-up values")
    console.field("Favourable outcome").select_option("good")
    console.paste(POOR)
    console(".counterfactuals button").first.click()
    answers(console, "good")
    console.page.reload()
    console("summary:text('Record this decision')").click()
    is_refused("has made-up values")
    console.press("Undo it")
    answers(console, "bad")
    console.field("income").fill("180")
    console.field("record").fill("no")
    expect(console(".verdict, .node.lit")).to_have_count(0)
    is_refused("Explain a row first")
    console.press("Explain")
    answers(console, "good")
    console.press("Record")
    console.says("Recorded as")
    assert recorded(lender) == [(None, 180, "good")]


def test_a_decision_is_recorded_once_and_leaves_nothing_to_the_next(console, lender):
    def lose_reply(route):
        route.fetch()
        route.fulfill(status=502)

    console.paste(POOR)
    answers(console, "bad")
    console("summary:text('Record this decision')").click()
    console.field("Subject").fill("A-1")
    console.refusals = {502}
    console.page.route("**/explain", lose_reply, times=1)
    console.press("Record")
    console.says("Try again")
    console.page.reload()
    answers(console, "bad")
    console.page.get_by_role("button", name="Record", exact=True).dblclick()
    console.says("Recorded as")
    console.page.reload()
    answers(console, "bad")
    console.says("Recorded as")
    console.field("Subject").press("Enter")
    assert "A-1" not in console.page.url

    console.paste(RICH)
    answers(console, "good")
    expect(console.field("Subject")).to_have_value("")
    expect(console("main")).not_to_contain_text("Recorded as")
    console.field("Subject").fill("A-2")
    console.press("Record")
    console.says("Recorded as")
    console.field("Favourable outcome").select_option("bad")
    console(".counterfactuals button").first.click()
    answers(console, "bad")
    console.field("income").fill("30")
    expect(console.field("Subject")).to_have_value("")
    console.press("Explain")
    expect(console(".verdict")).to_be_visible()
    console.paste("1,2")
    expect(console(".problem")).to_contain_text("2 cells")
    expect(console(".verdict, .node.lit")).to_have_count(0)
    expect(console.field("income")).to_have_value("")
    assert recorded(lender) == [("A-1", 40, "bad"), ("A-2", 180, "good")]


def test_every_shape_of_paste_is_read_whole_or_refused(console, lender):
    for text, incomes in [
        ("id\tincome\trecord\n1\t41\tyes\n2\t181\tno\n3\t\tno", ["41", "181", ""]),
        ("42,yes,0.5,north\n182,no,0.5,south", ["42", "182"]),
        (json.dumps([POOR, RICH]), ["40", "180"]),
        ("Field\tValue\nIncome\t43\nrecord\tyes\nticket", ["43"]),
        ("income\t44\t184\nrecord\tyes\tno", ["44", "184"]),
        ("income: 45\nrecord: yes", ["45"]),
    ]:
        console.paste(text)
        for at, income in enumerate(incomes):
            if at:
                console.field("Pasted row").select_option(f"Row {at + 1} of {len(incomes)}")
            expect(console.field("income")).to_have_value(income)
            expect(console(".verdict")).to_be_visible()
        expect(console("select option:text('Row ')")).to_have_count(
            len(incomes) * (len(incomes) > 1)
        )
    for text, why in [
        ("income,record,ticket,region", "only names"),
        ("income,record\n1,yes\n2", "line 3 has 1 cell"),
        ("income: 1\nincome: 2", "named twice"),
    ]:
        console.paste(text)
        expect(console(".problem")).to_contain_text(why)


def test_a_typed_number_means_what_the_page_means_by_it(console, server, api):
    lines = [f"{1 + n % 3},{n}5;{100 * n};{n % 3 + n // 20}" for n in range(1, 50)]
    api.train("\n".join(["ratio;amount;y", *lines]), task="regression")
    console.open(server, api.model, "explain")
    console.field("ratio").fill("1.868")
    console.field("amount").fill("1,500")
    console.press("Explain")
    expect(console(".path")).to_contain_text("ratio is 1.868")
    expect(console.field("amount")).to_have_value("1500")
    console.paste("ratio;amount\n2,125;2.500")  # As the file spells them.
    expect(console(".path")).to_contain_text("ratio is 2.125")
    expect(console.field("ratio")).to_have_value("2.125")

    console.refusals = {422}
    console.field("amount").fill("lots")
    console.press("Explain")
    expect(console.field("amount")).to_have_attribute("aria-invalid", "true")
    expect(console(".problem")).to_contain_text("leave it empty")
    expect(console("main")).not_to_contain_text("row 0")


def test_a_cutoff_is_stated_and_the_contributions_add_up(console, server, api):
    cells = np.random.default_rng(0).random((12, 300))
    y = np.where(cells.sum(axis=0) > 6.5, "bad", "good").tolist()
    table = rows_of(**{f"x{at}": each.tolist() for at, each in enumerate(cells)}, y=y)
    api.train(table, kind="forest", n_estimators=9, min_samples_leaf=9, cutoff={"bad": 0.015})
    console.open(server, api.model, "explain")
    console.press("Use a typical row")
    wanted = api.post("/what-if")["explanation"]
    assert wanted["probabilities"][0] < 0.5
    answers(console, "bad")
    expect(console(".why")).to_contain_text("reaches this version's cutoff of 0.015")
    expect(console(".bars .label").last).to_have_text("The other 4")
    parts = console(".bars .number").all_inner_texts()
    total = sum(float(each.replace("\N{MINUS SIGN}", "-").strip("%")) for each in parts)
    moved = wanted["contributions"]["output"] - wanted["contributions"]["base"]
    assert total == pytest.approx(100 * moved, abs=0.05 * len(parts))


def test_a_row_and_its_wish_outlast_a_reload_and_another_tab(console, lender):
    console.paste(POOR)
    console.field("Favourable outcome").select_option("good")
    console("summary:text('What cannot be changed')").click()
    console.field("Keep record fixed").check()
    found = lender.explain(POOR, include=["counterfactuals"], favourable="good", fixed=["record"])
    wanted = [each["text"] for each in found["counterfactuals"]] or ["No allowed change"]
    console.page.reload()
    for _ in range(2):
        expect(console.field("Keep record fixed")).to_be_checked()
        expect(console.field("income")).to_have_value("40")
        expect(console(".counterfactuals")).to_contain_text(wanted[0])
        console.follow("Tree")
        console.follow("Explain")


def test_decisions_are_listed_newest_first_replayed_for_any_wish_and_erased(console, server, api):
    api.train(loans(400), max_depth=2)
    who = f"case {api.model}"
    for row in (RICH, POOR, POOR):
        api.predict([row | {"case": who}], record=True, subject="case")
    console.page.set_viewport_size({"width": 375, "height": 700})
    console.page.goto(f"{server.url}/#/decisions")
    console.field("Subject").fill(who)
    console.field("Model").fill(api.model)
    console.press("Search")
    console.page.reload()
    expect(console.field("Model")).to_have_value(api.model)
    expect(console("tbody b")).to_have_text(["bad", "bad", "good"])
    assert console("tbody td").last.evaluate("(cell) => cell.getBoundingClientRect().right") <= 375
    assert "case" not in console.page.url.replace(api.model, "")

    console("tbody a").first.click()
    console.says("Choose the favourable outcome")
    console.field("Favourable outcome").select_option("good")
    wanted = api.explain(POOR, include=["reasons"], favourable="good")["reasons"]
    expect(console(".reasons li")).to_have_text([each["text"] for each in wanted])
    console.says("not a record of what the caller was told")
    console.press("Erase this decision")
    console.answer("Erase for good")
    console.says("Its row and answer were erased")
    console.page.go_back()
    console.press("Erase this subject's decisions")
    console.answer("Erase for good")
    console.says("Erased 2 decisions")
    assert all(each["erased"] for each in api.post("/decisions/search")["decisions"])


def test_a_server_that_records_everything_gets_only_what_record_sends(console, tmp_path):
    with console.app(tmp_path, record="always") as server:
        (api := server.api("loans")).train(loans(400), max_depth=2, keep_data=False)
        console.open(server, "loans", "plots")
        expect(console(".region").first).to_be_visible()
        console.follow("Explain")
        console.press("Use a typical row")
        console.says("Made up from the median")
        console.paste(POOR)
        answers(console, "bad")
        console("summary:text('Record this decision')").click()
        console.press("Record")
        console.says("Recorded as")
        assert recorded(api) == [(None, 40, "bad")]
