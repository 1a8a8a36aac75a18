"""The console in Chromium. Any script error or breach of the policy fails a test."""

import io
import json
import re

import numpy as np
import openpyxl
from playwright.sync_api import expect

from tests.programs import nginx
from tests.server import PENGUINS, Api, App, client, rows_of

BIRD = {
    "island": "Dream",
    "bill_length_mm": 49.5,
    "bill_depth_mm": 18.4,
    "flipper_length_mm": 197,
    "body_mass_g": 3700,
    "sex": "female",
}
DROP = """(zone, text) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "penguins.csv"));
    zone.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def paste(console, text):
    console.field("Paste a row").fill(text)
    console.press("Read it")


def test_a_file_becomes_a_pruned_tree_and_an_explained_decision(console, server, api):
    console.open(server)
    console(".drop").evaluate(DROP, PENGUINS.decode())
    console.says("344 rows and 8 columns")
    console.field("Use year").uncheck()
    console.field("Missing values of sex").fill("NA")
    console.field("Prune by cross-validation").uncheck()
    console.train(api.model, "species")
    features = {each["name"]: each for each in api.get()["features"]}
    assert set(features) == set(BIRD)
    assert features["sex"]["levels"] == ["female", "male"]
    expect(console(".node").first).to_contain_text("344 rows")

    console.follow("Prune")
    expect(console.plot("Pruning curve").locator(".band")).to_be_visible()
    for key, leaves in [("Home", 1), ("ArrowRight", 2), ("ArrowRight", 3)]:
        console.field("Tree size").press(key)
        expect(console(".node.leaf")).to_have_count(leaves)
    previewed = console.node_ids()
    console.press("Save this size as a version")
    console.says("Saved as version 2, with 3 leaves")
    assert sorted(previewed) == [node["id"] for node in api.nodes()]

    console.follow("Explain")
    console.field("Favourable outcome").select_option("Gentoo")
    paste(console, "\t".join(BIRD) + "\n" + "\t".join(map(str, BIRD.values())))
    wanted = api.explain(BIRD, include=["reasons", "counterfactuals"], favourable="Gentoo")
    expect(console(".rule")).to_have_text(wanted["rule"])
    expect(console(".reasons li")).to_have_text([each["text"] for each in wanted["reasons"]])
    expect(console(".counterfactuals")).to_contain_text(wanted["counterfactuals"][0]["text"])
    assert console.node_ids(".node.lit") == [*(s["node"] for s in wanted["path"]), wanted["leaf"]]
    console(".counterfactuals button").first.click()
    expect(console(".verdict b")).to_have_text("Gentoo")
    console.press("Undo it")
    expect(console(".rule")).to_have_text(wanted["rule"])

    console("summary:text('Record this decision')").click()
    console.field("Subject").fill(f"ring {api.model}")
    console.press("Record")
    console.says("Recorded as")
    console.follow("Decisions")
    console.says("Find a decision")
    console.field("Subject").fill("nobody")
    console.press("Search")
    console.says("No decisions match")
    console.field("Subject").fill(f"ring {api.model}")
    console.press("Search")
    console("tbody a").click()
    console.says("with the same outcome")
    expect(console(".node.leaf.lit")).to_have_attribute("data-node", str(wanted["leaf"]))
    assert all(url.startswith(server.url) for url in console.urls)


def test_a_cutoff_is_saved_compared_promoted_rolled_back_and_reported(console, server, api):
    api.train(PENGUINS, target="sex", missing_values="NA", prune=True, folds=5)
    console.open(server, api.model, "prune")
    console.field("Cutoff").fill("0.1")
    console.says(f"catches {api.get('cutoffs', cutoff=0.1)['chosen']['recall']:.1%} of those")
    console.press("Save this cutoff as a version")
    console.says("Saved as version 2")
    assert api.get()["options"]["cutoff"] == {"female": 0.1}

    console.follow("Versions")
    console.says(f"{api.get('diff')['outcomes']['changed']}of 344 rows change outcome")
    for number in (1, 2):
        console.press(f"Promote version {number}")
        console.answer("Promote")
        console.says(f"Version {number} is now the champion")
        assert api.alias()["version"] == number
    console.press("Roll back to version 1")
    console.answer("Roll back")
    console.says("Version 1 is now the champion")
    assert api.alias()["version"] == 1

    expect(console.field("Promote version 2")).to_be_visible()
    api.promote(2)  # Behind the page's back.
    console.refusals = {409}
    console.press("Promote version 2")
    expect(console(".problem")).to_contain_text("Reload to see where it stands")
    assert len(api.alias()["history"]) == 4

    with console.page.expect_download() as download:
        console.press("Download report")
    assert api.get()["digest"] in download.value.path().read_text()


def test_the_plots_show_the_diagnosis_and_the_regions(console, server, penguins):
    found = penguins.post("/diagnose")
    console.open(server, penguins.model, "plots")
    expect(console.plot("Depth curve").locator("circle")).to_have_count(len(found["depth_curve"]))
    importance, stability = console(".bars").all()
    expect(importance.locator(".label")).to_have_text([e["feature"] for e in found["importance"]])
    expect(stability.locator("li")).to_have_count(len(found["stability"]))
    expect(console(".alternatives tbody td:nth-child(2)")).to_have_text(
        [f"{each['validation']['accuracy']:.1%}" for each in found["alternatives"]]
    )
    console.field("Across").select_option("flipper_length_mm")
    console.field("Up").select_option("island")
    # Each row of cells runs from short flippers to long.
    patches = console.plot("species over flipper_length_mm and island").locator("rect")
    expect(patches.first).not_to_contain_text("Gentoo")
    expect(patches.filter(has_text="Gentoo").first).to_be_visible()


def test_boosting_is_trained_cut_off_explained_and_replayed(console, server, api):
    console.open(server)
    console.choose_file("penguins.csv", PENGUINS)
    console.field("Missing values of sex").fill("NA")
    console("summary:text('More options')").click()
    console.field("Missing values").select_option("surrogate")  # Which boosting would refuse.
    console.field("Kind").select_option("boosting")
    expect(console.field("Prune by cross-validation")).to_be_hidden()
    console.field("Trees").fill("6")
    console.field("Learning rate").fill("0.5")
    console.train(api.model, "sex")
    console.says("Boosting: what it relies on")
    assert (api.get()["trees"], api.get()["options"]["learning_rate"]) == (6, 0.5)

    console.follow("Cutoff")
    console.says("Pruning applies to one tree only")
    console.field("Cutoff").fill("0.2")
    console.press("Save this cutoff as a version")
    console.says("Saved as version 2")
    console.follow("Versions")
    console.says(f"{api.get('diff')['outcomes']['changed']}of")
    expect(console("details:has-text('change outcome') td").last).to_have_text("female")
    with console.page.expect_download() as download:
        console.press("Download report")
    assert "of 6 trees" in download.value.path().read_text()

    row = {name: BIRD.get(name) for name in (each["name"] for each in api.get()["features"])}
    wanted = api.explain(row, include=["reasons"], favourable="male")
    console.follow("Explain")
    console.field("Favourable outcome").select_option("male")
    paste(console, json.dumps(row))
    expect(console(".reasons li")).to_have_text([each["text"] for each in wanted["reasons"]])
    console.says("The log odds of male move")
    expect(console(".contributions")).not_to_contain_text("%")
    console("summary:text('Record this decision')").click()
    console.press("Record")
    console(".done a").click()
    console.says("with the same outcome")
    console.says(wanted["note"])
    steps = [step["text"] for tree in wanted["trees"] for step in tree["path"]]
    expect(console(".trees li")).to_have_text(steps)


def test_a_forest_of_numbers_is_plotted_and_compared_on_a_narrow_screen(console, server, api):
    api.train(PENGUINS, target="body_mass_g", max_depth=1)
    api.train(PENGUINS, target="body_mass_g", kind="forest", n_estimators=4)
    console.page.set_viewport_size({"width": 360, "height": 700})
    console.open(server, api.model)
    for tab, act, shown in [
        ("Overview", None, "Random forest: what it relies on"),
        ("Prune", None, "Pruning applies to one tree only"),
        ("Explain", "Use a typical row", "3 of the model's 4 trees"),
        ("Versions", None, "The ensemble's value"),
        ("Plots", None, "Where the other features are held"),
    ]:
        console.follow(tab)
        if act:
            console.press(act)
        console.says(shown)
        expect(console(".working")).to_have_count(0)
        assert console.page.evaluate("document.documentElement.scrollWidth") <= 360, tab
    ranked = [each["feature"] for each in api.post("/diagnose")["importance"]]
    expect(console(".bars .label")).to_have_text(ranked)
    fills = console(".region").evaluate_all("(all) => all.map((each) => each.getAttribute('fill'))")
    assert len(set(fills)) > 2


def test_names_and_cells_stay_text(console, server, api):
    name, level, label = "<img src=x onerror=alert(1)>", "</svg><script>x()</script>", "<b>no</b>"
    lines = [f"{level if n % 2 else 'plain'},{n},{label if n % 2 else 'yes'}" for n in range(40)]
    console.open(server)
    console.choose_file("<i>.csv", "\n".join([f"{name},__proto__,<u>y", *lines]).encode())
    console.field("Missing values of __proto__").fill("7")
    console.train(api.model, "<u>y")
    assert api.get()["options"]["missing_values"] == {"__proto__": ["7"]}
    leaf = console(".node.leaf").filter(has_text=f"predicts {label}")
    expect(leaf).to_contain_text(f'{name} is "{level}"')
    for tab, act in [("Explain", "Use a typical row"), ("Plots", None)]:
        console.follow(tab)
        if act:
            console.press(act)
        expect(console(".rule, .regions svg")).to_contain_text(name)
        assert console("main :is(img, script, u), main b b").count() == 0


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
    console.field("Order of dates").select_option("dmy")
    console.field("Type of grade").select_option("ordered")
    console.field("Levels in order of grade").fill("low; high")
    console.train(api.model, "price")
    day, _, grade = api.get()["features"]
    assert (day["range"][0], grade["levels"]) == ("2024-01-01", ["low", "high"])

    console.follow("Explain")
    console.field("Favourable outcome").select_option("high")
    console.field("Value to reach").fill("10")
    paste(console, "09/02/2024\t5\tlow\t0")  # As in the file, with its target.
    expect(console(".counterfactuals li").first).to_contain_text("If day were 2024-0")
    console.field("day").fill("soon")
    console.press("Explain")
    expect(console(".problem")).to_contain_text("soon")
    assert console.node_ids(".node.lit") == []
    console.follow("Plots")
    expect(console.plot("price over day")).to_contain_text("2024-")


def test_a_huge_tree_is_folded_and_still_shows_any_path(console, server, api):
    x, z, y = np.random.default_rng(0).random((3, 4000)).tolist()
    api.train(rows_of(x=x, z=z, y=[f"c{int(30 * each)}" for each in y]), keep_data=False)
    assert api.get()["leaves"] > 2000
    console.open(server, api.model)
    expect(console(".node")).to_have_count(23)
    console.press("Unfold")
    expect(console(".node")).to_have_count(47)
    boxes = [each.bounding_box() for each in console(".node").all()]
    assert not any(
        a is not b and a["x"] == b["x"] and abs(a["y"] - b["y"]) < a["height"]
        for a in boxes
        for b in boxes
    )
    console.press("Zoom in")
    assert console(".node").first.bounding_box()["width"] > boxes[0]["width"]
    console.follow("Explain")
    paste(console, '{"x": 0.5, "z": 0.5}')
    leaf = console(".node.leaf.lit")
    expect(leaf).to_have_attribute("data-node", str(api.explain({"x": 0.5, "z": 0.5})["leaf"]))
    expect(leaf).to_be_in_viewport()


def test_several_targets_and_a_table_not_kept_say_what_is_lacking(console, server, api):
    options = {"missing": "surrogate", "max_depth": 3, "keep_data": False}
    api.train(PENGUINS, target=["species", "island"], **options)
    console.open(server, api.model)
    console.field("Target shown").select_option("island")
    console(".node").first.click()
    expect(console(".details")).to_contain_text("Biscoe: 168")
    expect(console(".details")).to_contain_text("is placed by")
    console.follow("Prune")
    console.says("The training table was not kept")
    console.field("Tree size").press("Home")
    console.press("Save this size as a version")
    console.says("Saved as version 2, with 1 leaf")
    console.follow("Explain")
    console.press("Use a typical row")
    expect(console(".verdict")).to_have_count(2)
    console.says("no one favourable outcome")
    console.follow("Plots")
    console.says("need the training table")


def test_the_keyboard_alone_walks_the_tree_and_explains_a_row(console, server, penguins):
    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(40):
            keys.press("Tab")
            if target.evaluate("(each) => each === document.activeElement"):
                return
        raise AssertionError(f"Tab never reaches {target}")

    keys, root = console.page.keyboard, penguins.nodes()[0]
    console.open(server, penguins.model)
    tab_to(console(".node").first)
    keys.press("Enter")
    expect(console(".node")).to_have_count(1)
    keys.press("ArrowRight")
    keys.press("ArrowRight")
    assert console.node_ids(".node:focus") == [root["left"]]
    expect(console(".details")).to_contain_text(penguins.nodes()[1]["rule"])
    tab_to(console.page.get_by_role("link", name="Explain"))
    keys.press("Enter")
    tab_to(console.field("flipper_length_mm"))
    keys.type("220\n")
    wanted = penguins.explain({"flipper_length_mm": 220}, absent="missing")
    expect(console(".rule")).to_have_text(wanted["rule"])


def test_nothing_spills_off_a_narrow_screen(console, server, penguins):
    def fits(selector):
        expect(console(selector).first).to_be_visible()
        expect(console(".working")).to_have_count(0)
        assert console.page.evaluate("document.documentElement.scrollWidth") <= 360, selector

    console.page.set_viewport_size({"width": 360, "height": 700})
    console.open(server)
    console.choose_file("penguins.csv", PENGUINS)
    fits(".columns")
    console.open(server, penguins.model)
    fits(".node")
    for tab, shown in [("Prune", ".band"), ("Plots", ".bars"), ("Versions", "table")]:
        console.follow(tab)
        fits(shown)
    console.follow("Explain")
    console.press("Use a typical row")
    fits(".rule")


def test_it_asks_for_a_key_and_works_behind_a_prefix(console, tmp_path):
    def give(secret):
        console.field("Key").fill(secret)
        console.press("Continue")

    keys = {"keys": "reader:audit:reading,ops:admin:running"}
    with (
        App(tmp_path, prefix="/espalier", **keys) as server,
        client(server.url, "running") as admin,
    ):
        Api(admin, "birds").train(PENGUINS, target="species")
        console.refusals = {401, 403, 404}
        console.page.goto(f"{server.url}/espalier")
        give("wrong")
        expect(console("dialog")).to_contain_text("not accepted")
        give("reading")
        console.follow("birds")
        console.follow("Versions")
        console.press("Promote version 1")
        console.says("The key reader lacks the scope promote")
        console.press("Use another key")
        give("running")
        console.answer("Promote")
        console.says("Version 1 is now the champion")
        assert Api(admin, "birds").alias()["history"][0]["caller"] == "ops"
        console.page.goto(f"{server.url}/espalier#/models/nothing")
        expect(console(".problem")).to_contain_text("nothing")
        console.press("Forget key")
        expect(console("dialog")).to_contain_text("needs a key")
        inside = re.compile(rf"{server.url}/espalier\b(?!.*(reading|running))")
        assert all(map(inside.match, console.urls))


def test_it_works_behind_a_gateway_that_strips_a_prefix_unannounced(console, server, api):
    with nginx(server, server) as url:
        console.page.goto(f"{url}/espalier/")
        console.choose_file("penguins.csv", PENGUINS)
        console.train(api.model, "species")
        expect(console(".node").first).to_contain_text("344 rows")
        assert all(each.startswith(f"{url}/espalier/") for each in console.urls)
