"""Journeys through several of the console's pages, in Chromium."""

import json

from playwright.sync_api import expect

from tests.server import PENGUINS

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
    console.paste("\t".join(BIRD) + "\n" + "\t".join(map(str, BIRD.values())))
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
    console.paste(json.dumps(row))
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
        ("Versions", None, "Its own value for each row"),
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
