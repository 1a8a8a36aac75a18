"""From a dropped file to a version, in Chromium."""

import io

import numpy as np
import openpyxl
from playwright.sync_api import expect

from tests.server import PENGUINS


def loans():
    random = np.random.default_rng(0)
    lines = ["loan,income,age,home,written_off,status"]
    for n in range(120):
        bad, income, home = random.integers(2), random.integers(20, 200), random.choice(["a", "b"])
        age = "old" if n == 1 else random.integers(18, 80)
        lines.append(f"L-{n},{income},{age},{home},{bad},{'bad' if bad else 'good'}")
    return "\n".join(lines).encode()


def column(console, name):
    return console(f".columns tr:has(b:text-is('{name}'))")


def beside(console, label):
    return console.field(label).locator("xpath=following-sibling::*[@class='remedy']")


def chosen_type(console, name):
    return console.field(f"Type of {name}").locator("option:checked")


def stored(server):
    return [each["dataset"] for each in server.http.get("/datasets").json()["datasets"]]


def test_the_columns_show_what_training_will_use_after_each_choice(console, server, api):
    console.open(server)
    console.choose_file("loans.csv", loans())
    expect(column(console, "loan")).to_contain_text("L-0 · L-1 · L-2")
    expect(console.field("Use loan")).not_to_be_checked()
    expect(column(console, "age")).to_contain_text('line 3: "old" is not a number')
    expect(column(console, "age")).to_contain_text("list them in “Also means missing”")
    expect(chosen_type(console, "age")).to_have_text("Unclear")
    console.says("Training would refuse age.")

    console.press("age")
    console.page.keyboard.type("old")
    expect(chosen_type(console, "age")).to_have_text("Number")
    expect(console(".remedy")).to_have_count(0)
    console.field("Target").select_option("status")
    console.says("will predict one of 2 classes")
    expect(column(console, "written_off")).to_contain_text("of a decision, untick it.")
    console.field("Use written_off").uncheck()
    expect(column(console, "written_off").locator(".remark")).to_have_count(0)
    console.field("Use loan").check()
    expect(column(console, "loan")).to_contain_text("(120 levels)")
    expect(console.field("Use loan")).to_be_checked()

    console.train(api.model, "status")
    types = {each["name"]: each["type"] for each in api.get()["features"]}
    assert types == {"loan": "category", "income": "number", "age": "number", "home": "category"}


def test_the_file_and_the_choices_are_kept_for_another_try(console, server, api):
    def is_as_it_was_left():
        expect(console.field("Target")).to_have_value("sex")
        expect(console.field("Use year")).not_to_be_checked()
        expect(console.field("Protect island")).to_be_checked()
        expect(console.field("Greatest depth")).to_have_value("2")
        expect(console.field("Per cent held out")).to_have_value("30")
        expect(console.field("Model name")).to_have_value(api.model)
        expect(column(console, "sex")).to_contain_text("(2 classes)")

    console.open(server)
    console.choose_file("birds.csv", PENGUINS)
    console.field("Target").select_option("sex")
    console.field("Missing values of sex").fill("NA")
    console.field("Use year").uncheck()
    console.field("Protect island").check()
    console.field("Model name").fill(api.model)
    console.field("Hold out").select_option("share")
    console.field("Per cent held out").fill("30")
    console("summary:text('More options')").click()
    console.field("Greatest depth").fill("2")
    console("summary:text('How the file is read')").click()
    console.press("Read again")
    is_as_it_was_left()
    console.page.reload()
    is_as_it_was_left()
    console.press("Train")
    console.says("Version 1 is trained")
    console.page.reload()
    console.page.go_back()
    is_as_it_was_left()
    console.field("Greatest depth").fill("1")
    console.press("Train")
    console.says("Version 2 is trained")
    assert api.get("diff", against=1)["options"] == {"max_depth": {"from": 2, "to": 1}}
    assert api.get(version=1)["dataset"] == api.get()["dataset"]

    console.follow("Models")
    console.choose_file("loans.csv", loans())
    expect(console.field("Model name")).to_have_value("loans")


def test_a_dropped_file_stays_in_its_tab_alone_and_can_be_forgotten(console, own_server):
    def kept_by(page):
        return page.evaluate(
            "async () => [sessionStorage, localStorage, await indexedDB.databases(),"
            " await caches.keys(), document.cookie].map((each) => each.length)"
        )

    console.open(own_server)
    console.choose_file("loans.csv", loans())
    console.field("Target").select_option("status")
    console.says("will predict one of")
    console.says("This tab keeps the file and your choices until it closes")
    assert kept_by(console.page) == [2, 0, 0, 0, 0]
    files = [each for each in own_server.store.rglob("*") if each.is_file()]
    assert files
    assert not any(b"L-3" in each.read_bytes() for each in files)
    other = console.page.context.new_page()
    other.goto(own_server.url)
    expect(other.locator(".drop")).to_contain_text("Drop a file here")
    console.press("Forget them now")
    expect(console(".drop")).to_contain_text("Drop a file here")
    assert kept_by(console.page) == [0, 0, 0, 0, 0]


def test_a_file_too_large_to_keep_is_asked_for_again(console, server, tmp_path):
    cells = np.random.default_rng(0).bytes(3_000_000).hex()
    lines = [f"{n % 7},{cells[n * 6000 :][:6000]},{n % 2}" for n in range(1000)]
    (file := tmp_path / "large.csv").write_text("\n".join(["x,text,y", *lines]))
    console.open(server)
    console(".drop input").set_input_files(file)
    console.says("only until a reload")
    console.field("Target").select_option("y")
    console.page.reload()
    console.says("Choose large.csv again")
    console(".drop input").set_input_files(file)
    expect(console.field("Target")).to_have_value("y")
    console.says("will predict one of")

    console.refusals = {0}
    file.write_text("x,y\n1,2")
    console.press("Train")
    console.says("large.csv has changed or moved since you chose it")


def test_training_has_the_apis_defaults_and_stores_only_what_it_uses(console, own_server):
    console.open(own_server)
    console.choose_file("birds.csv", PENGUINS)
    console.field("Use year").uncheck()
    console("summary:text('More options')").click()
    for depth, is_pruned in (("3", False), ("", True)):
        console.field("Greatest depth").fill(depth)
        expect(console.field("Prune by cross-validation")).to_be_checked(checked=is_pruned)
    console.field("Class weights").select_option("balanced")
    assert stored(own_server) == []
    console.train("birds", "sex")
    api, (dataset,) = own_server.api("birds"), stored(own_server)
    twin = api.post("/train", PENGUINS, target="sex", ignore="year", class_weight="balanced")
    assert (api.get(version=1)["digest"], twin["dataset"]) == (twin["digest"], dataset)


def test_a_taken_name_is_asked_about_first(console, server, api):
    console.open(server)
    console.choose_file("birds.csv", PENGUINS)
    console.field("Target").select_option("island")
    api.train(PENGUINS, target="species")  # After the page was drawn.
    console.field("Model name").fill(api.model.upper())
    console.press("Train")
    for words in ("predicts species", "predicts island instead", "callers get the new one at once"):
        expect(console("dialog")).to_contain_text(words)
    console.page.keyboard.press("Enter")  # A second one, pressed unread.
    expect(console.field("Model name")).to_be_focused()
    assert api.get()["version"] == 1
    console.press("Train")
    console.answer("Add a version to it")
    console.says("Version 2 is trained")

    api.post("/edit", edits=[{"node": 0, "snip": True}])  # Which that answer did not cover.
    console.page.go_back()
    console.press("Train")
    expect(console("dialog")).to_contain_text("Version 3 has 1 edit by hand, which the new one")


def test_a_mistake_is_answered_in_the_screens_words_beside_its_control(console, server, api):
    def says_plainly(words):
        expect(console(".problem").first).to_contain_text(words)
        for jargon in ("_", "curl", "BadZip", "valid ", "body"):
            expect(console(".problem").first).not_to_contain_text(jargon)

    book = openpyxl.Workbook()
    book.active.append(["a", "b"])
    book.create_sheet("Sales").append(["c", "d"])
    book.save(workbook := io.BytesIO())
    console.refusals = {422}
    console.open(server)
    console.choose_file("broken.xlsx", b"PK, and then nothing")
    says_plainly("Save it as .xlsx")
    console.choose_file("names.csv", b"a,b\n")
    says_plainly("The table has no rows.")
    console.choose_file("two.xlsx", workbook.getvalue())
    expect(beside(console, "Sheet")).to_have_text("Name one in “Sheet”.")
    console.choose_file("ragged.csv", b"a,b,c\n1,2,3\n4,5,6,7,8\n1,2,3\n")
    says_plainly("set “Line of the column names, or 0” or “Separator”")
    expect(beside(console, "Separator")).to_be_visible()

    console.choose_file("loans.csv", loans() + b"\nL-120,50,old,a,0,good")
    console.field("Target").select_option("status")
    console.field("Model name").fill(api.model)
    console.press("Train")
    says_plainly('In "age", line 3')
    expect(console(".problem li")).to_have_text(['Line 122: "old" is not a number.'])
    expect(console.field("Missing values of age")).to_be_focused()
    console.page.keyboard.type("old")
    expect(beside(console, "Missing values of age")).to_have_count(0)
    console("summary:text('More options')").click()
    console.field("Fewest rows in a leaf, or a share").fill("1.5")
    console("summary:text('More options')").click()
    console.press("Train")
    says_plainly("“Fewest rows in a leaf, or a share” is 1.5. It should be a whole number or less")
    expect(beside(console, "Fewest rows in a leaf, or a share")).to_be_visible()


def test_the_keyboard_alone_trains_on_a_phone_where_nothing_is_cut_off(console, server, api):
    keys = console.page.keyboard
    console.page.set_viewport_size({"width": 375, "height": 700})
    console.open(server)
    console.choose_file("birds.csv", PENGUINS)
    console.tab_to(console.field("Use year"))
    keys.press("Space")
    edges = "(all) => all.map((each) => each.getBoundingClientRect().right)"
    assert max(console("main :is(select, input, td)").evaluate_all(edges)) <= 375
    console.tab_to(console.field("Target"))
    keys.type("species")
    console.tab_to(console.field("Model name"))
    keys.type(f"{api.model}\n")
    console.says("Version 1 is trained")
    assert (api.get()["target"], api.get()["options"]["ignore"]) == ("species", ["year"])


def test_a_workbook_is_asked_for_its_sheet_and_its_spellings(console, server, api):
    book = openpyxl.Workbook()
    book.active.append(["Note", "Date"])
    sheet = book.create_sheet("Sales")
    sheet.append(["day", "size", "grade", "price"])
    for n in range(60):
        month, grade = 1 + n % 12, ("low", "high")[n % 2]
        sheet.append([f"0{1 + n % 7}/{month:02}/2024", n, grade, 10.5 * (month > 6) + n / 100])
    book.save(file := io.BytesIO())
    console.open(server)
    console.choose_file("sales.pdf", b"%PDF")
    console.says("sales.pdf cannot be read")
    console.refusals = {422}
    console.choose_file("sales.xlsx", file.getvalue())
    console.says('The workbook has the sheets "Sheet", "Sales"')
    console.field("Sheet").fill("Sales")
    console.press("Read again")
    console.says("Set “Order of dates” to “Day, month, year” for 2024-")
    console.field("Order of dates").select_option("dmy")
    console.field("Type of grade").select_option("ordered")
    console.field("Levels in order of grade").fill("low; high")
    console.train(api.model, "price")
    day, _, grade = api.get()["features"]
    assert (day["range"][0], grade["levels"]) == ("2024-01-01", ["low", "high"])

    console.follow("Explain")
    console.field("Favourable outcome").select_option("high")
    console.field("Value to reach").fill("10")
    console.paste("09/02/2024\t5\tlow\t0")  # As in the file, with its target.
    expect(console(".counterfactuals li").first).to_contain_text("If day were 2024-0")
    console.field("day").fill("soon")
    console.press("Explain")
    expect(console(".problem")).to_contain_text("soon")
    assert console.node_ids(".node.lit") == []
    console.follow("Plots")
    expect(console.plot("price over day")).to_contain_text("2024-")
