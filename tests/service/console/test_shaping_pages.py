"""The tree and its editor in Chromium. What the page shows must be what the server would make."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.loans import loans
from tests.server import Api, client, rows_of

PHONE = {"width": 375, "height": 700}
INCOME_FIRST = {"node": 0, "split": {"feature": "income", "threshold": 100}, "below": "grow"}


@pytest.fixture
def lender(console, server, api):
    api.train(loans(600), max_depth=3, holdout=0.3)
    console.open(server, api.model)
    return api


def box(console, node):
    return console(f".node[data-node='{node}']")


def pick(console, node, feature):
    box(console, node).click()
    console(f".candidates input[value={feature}]").check()
    expect(console(".cut")).to_contain_text(re.compile(f"{feature} (up to|is one of)"))


def candidates(api, node, *edits, **query):
    rounds = {"edits": json.dumps([[each] for each in edits])} if edits else {}
    return api.get(f"nodes/{node}/candidates", 1, **rounds, **query)


def shows(console, api, *edits):
    """Wait for the tree that these edits give, and return it."""
    made = api.post("/edit", version=1, edits=[[each] for each in edits], publish=False)
    expect(console(".draft")).to_contain_text(f"Draft, not published. {len(edits)} edit")
    expect(console(".draft .last")).to_have_text(made["edits"][-1]["text"])
    expect(console(".tree .tools .note")).to_contain_text(f"{made['leaves']} lea")
    nodes = {node["id"]: node for node in made["nodes"]}
    for node in console.node_ids():
        bad, rows = nodes[node]["counts"][0], nodes[node]["samples"]
        expect(box(console, node)).to_contain_text(f"{bad} of {rows} row")
    return made


def set_income_first(console):
    pick(console, 0, "income")
    console.field("income up to").fill("100")
    console.press("Set this split")


def test_a_tree_is_shaped_undone_reloaded_and_published(console, lender):
    pick(console, 0, "income")
    found = candidates(lender, 0)["candidates"]
    expect(console(".candidates label > span:first-of-type")).to_have_text(
        [f"{each['feature']} {each['left']['branch']}" for each in found]
    )
    gains = console(".candidates .number").all_inner_texts()
    assert list(map(float, gains)) == pytest.approx([each["gain"] for each in found], abs=1e-3)
    console.field("income up to").fill("100")
    console.field("Note").fill("Policy <b>7</b>")
    console.page.get_by_role("button", name="Set this split").dblclick()
    first = shows(console, lender, INCOME_FIRST)
    before, after = (each["metrics"]["holdout"]["auc"] for each in (lender.get(), first))
    change = f"{after - before:+.3f} on version 1".replace("-", "\u2212")
    expect(console(".headline div:has-text('AUC')")).to_contain_text(f"{after:.3f}")
    expect(console(".headline div:has-text('AUC') .change")).to_have_text([change])

    left, right = (first["nodes"][0][side] for side in ("left", "right"))
    box(console, left).click()
    console.press("Snip")
    snip = {"node": left, "snip": True}
    second = shows(console, lender, INCOME_FIRST, snip)
    expect(console(".headline div:has-text('Leaves') .change").first).to_have_text(
        f"\u2212{first['leaves'] - second['leaves']} by this edit"
    )
    console.press("Undo")
    shows(console, lender, INCOME_FIRST)
    console.page.reload()
    shows(console, lender, INCOME_FIRST)
    expect(console(".inspector h2")).to_contain_text(f"Node {left},")
    console.press("Redo")
    shows(console, lender, INCOME_FIRST, snip)
    expect(box(console, left)).to_contain_text("snipped by hand")

    # A node that only the draft has is searched on the draft's rows.
    pick(console, right, "region")
    (best,) = candidates(lender, right, INCOME_FIRST, snip, feature="region")["candidates"]
    expect(console(".sides")).to_contain_text(f"of {best['left']['samples']} rows")
    console.field("north").uncheck()
    console.field("south").check()
    console.field("Levels to grow").fill("1")
    console.press("Set this split")
    split = {"feature": "region", "levels": ["south"]}
    by_region = {"node": right, "split": split, "below": "grow", "max_depth": 1}
    last = shows(console, lender, INCOME_FIRST, snip, by_region)
    assert lender.get()["version"] == 1

    console.press("Publish…")
    console.field("Note for edit 2").fill("Too few to divide")
    console.field("Note for the version").fill("Income first")
    console.press("Publish")
    console.says("Published as version 2, with 3 edits")
    made = lender.get()
    assert (made["digest"], made["description"]) == (last["digest"], "Income first")
    expect(console(".edits q")).to_have_text(["Policy <b>7</b>", "Too few to divide"])
    assert sorted(console.node_ids(".node.edited")) == sorted([0, left, right])
    expect(console(".draft")).to_be_hidden()
    console.press(f"Show node {left}")
    expect(console(".inspector .edit")).to_contain_text("Too few to divide")
    console.follow("Rules")
    marked = sum(each["by_hand"] for each in lender.get("rules")["rules"])
    expect(console(".ranked .by-hand")).to_have_count(marked)


def test_a_cut_is_picked_along_its_gains_and_a_wrong_one_changes_nothing(console, lender):
    pick(console, 0, "income")
    cuts = candidates(lender, 0, feature="income")["cuts"]
    curve = console.plot("Gain along the cuts of income")
    points = curve.locator("polyline").get_attribute("points").split()
    x, y = np.array([point.split(",") for point in points], float).T
    assert np.corrcoef(-y, [each["gain"] for each in cuts])[0, 1] == pytest.approx(1)
    curve.click(position={"x": x[20], "y": 30})
    expect(console.field("income up to")).to_have_value(f"{cuts[20]['split']['threshold']:g}")
    console.field("Cut").press("ArrowRight")
    expect(console(".sides")).to_contain_text(f"of {cuts[21]['right']['samples']} rows")

    console.field("income up to").fill("99,5")
    console.press("Set this split")
    assert "a point before" in console.field("income up to").evaluate("(e) => e.validationMessage")
    console.refusals = {422}
    console.field("income up to").fill("1,500")
    console.press("Set this split")
    expect(console(".inspector .problem")).to_contain_text("Its rows run from")
    expect(console(".inspector .problem")).to_be_in_viewport()
    expect(console(".draft")).to_be_hidden()

    leaf = max((n for n in lender.nodes() if n["left"] is None), key=lambda n: n["samples"])
    box(console, leaf["id"]).click()
    console.press("Grow from here")  # It lies at the version's greatest depth.
    expect(console(".inspector .problem")).to_contain_text("Fill in “Levels to grow”")
    expect(console(".draft")).to_be_hidden()

    pick(console, 0, "income")
    console.field("Missing values").select_option("apart")
    console.field("Splits below").select_option("none")
    console.press("Set this split")
    apart = {"feature": "income", "threshold": None, "missing": "right"}
    shows(console, lender, {"node": 0, "split": apart, "below": "none"})
    console.press("Discard")
    console.answer("Discard")
    expect(console(".draft")).to_be_hidden()
    console.page.reload()
    expect(console(".node")).to_have_count(len(lender.nodes()))
    expect(console(".draft")).to_be_hidden()


def test_dates_times_and_ordered_levels_are_cut_as_they_are_written(console, server, api):
    n = np.arange(120)
    grades = ["low", "mid", "high"]
    rows = rows_of(
        day=[f"2024-{1 + each % 12:02}-15" for each in n],
        at=[f"{each % 23}:30" for each in n],
        grade=[grades[each // 7 % 3] for each in n],
        y=(n % 12 + n % 23 + n // 7 % 3).tolist(),
    )
    api.train(rows, max_depth=1, ordered={"grade": grades}, missing="surrogate")
    console.open(server, api.model)
    for feature, written, branch in [
        ("day", "2024-03-31", "≤ 2024-03-31"),
        ("at", "9:45", "≤ 9:45"),
        ("grade", "mid", "is low, mid"),
    ]:
        pick(console, 0, feature)
        control = console.field(f"{feature} up to")
        (control.select_option if feature == "grade" else control.fill)(written)
        console.press("Set this split")
        expect(console(".node").nth(1)).to_contain_text(f"{feature} {branch}")
    expect(console(".sides")).to_contain_text("is low, mid")


def test_a_publishing_whose_end_was_not_seen_is_not_done_again(console, lender):
    set_income_first(console)
    shows(console, lender, INCOME_FIRST)
    console.press("Publish…")
    console.field("Note for the version").fill("Income first")
    console.page.route("**/jobs/*", lambda route: None)  # No poll is ever answered.
    with console.page.expect_response("**/edit") as started:
        console.press("Publish")
    lender.outcome(started.value.json())
    address = console.page.url.replace("/latest/", "/1/")
    console.page.goto("about:blank")
    console.page.unroute_all(behavior="ignoreErrors")
    console.page.goto(address)
    console.says("The draft was published, as version 2")
    expect(console(".draft")).to_be_hidden()


def test_the_keyboard_alone_edits_on_a_phone(console, lender):
    def tab_to(target, key="Tab"):
        expect(target).to_be_attached()
        for _ in range(40):
            keys.press(key)
            if target.evaluate("(each) => each === document.activeElement"):
                return expect(target).to_be_in_viewport()
        raise AssertionError(f"{key} never reaches {target}")

    keys, root = console.page.keyboard, lender.nodes()[0]
    console.page.set_viewport_size(PHONE)
    tab_to(box(console, 0))
    keys.press("ArrowRight")
    node, panel = (each.bounding_box() for each in (box(console, root["left"]), console("aside")))
    assert 0 <= node["y"] < node["y"] + node["height"] <= panel["y"] < PHONE["height"]
    tab_to(console.page.get_by_role("button", name="Snip"))
    keys.press("Enter")
    shows(console, lender, snip := {"node": root["left"], "snip": True})
    expect(console(".headline")).to_be_in_viewport(ratio=1)
    keys.press("Control+z")
    console.says("Every edit is undone")
    keys.press("Control+Shift+z")
    shows(console, lender, snip)
    assert console.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    keys.press("Escape")
    assert console.node_ids(".node:focus") == [root["left"]]
    tab_to(console.page.get_by_role("button", name="Publish…"), "Shift+Tab")
    keys.press("Enter")
    keys.type("Simpler\n")
    console.says("Published as version 2")


def test_a_node_shows_its_true_rule_and_its_evidence_beside_the_tree(console, lender):
    ranked = lender.get("rules", **{"class": "bad"})["rules"]
    rule = next(each for each in ranked if "or missing" in each["rule"] and each["support"] > 20)
    console.follow("Rules")
    console.field("Rank by").select_option("bad")
    console.follow(f"Leaf {rule['leaf']}")
    expect(console(".node-rule")).to_have_text(rule["rule"])
    expect(console(".candidates input")).to_have_count(4)
    for line, each in zip((0, 1), (rule, rule["holdout"]), strict=True):
        low, high = each["interval"]
        expect(console(".evidence p").nth(line)).to_contain_text(
            f"{each['rate']:.1%} {low:.1%} to {high:.1%}"
        )
    for part in (".node[aria-selected=true]", ".node-rule", ".inspector footer"):
        expect(console(part)).to_be_in_viewport(ratio=0.99)
    with_gaps = [node["id"] for node in lender.nodes() if node["or_missing"]]
    assert sorted(console.node_ids(".node:has-text('missing')")) == sorted(with_gaps)

    console.follow("Prune")
    console(".node.leaf").first.click()
    expect(console(".node-rule")).to_be_in_viewport()
    console(".node").first.click()
    expect(console(".node-rule")).to_contain_text("If it were a leaf: ALWAYS")


def test_every_box_is_on_one_classes_scale_and_the_cutoff_is_stated(console, server, api):
    api.train(loans(600), max_depth=3)
    leaves = [node for node in api.nodes() if node["left"] is None]
    near = next(node for node in leaves if 0.05 < node["value"][0] < 0.5)
    cutoff = np.ceil(near["value"][0] * 1e5 + 1) / 1e5  # One place would round it up to this.
    api.post("/revise", cutoff={"bad": cutoff})
    console.open(server, api.model)
    expect(console(".decides")).to_have_text(f"A cutoff decides: bad from {100 * cutoff:g}% up.")
    console.field("Class shown").select_option("good")
    console.page.reload()
    expect(box(console, 0)).to_contain_text(f"{api.nodes()[0]['value'][1]:.1%} good")
    console.field("Class shown").select_option("bad")
    shades = []
    for node in sorted(api.nodes(), key=lambda node: node["value"][0]):
        shown = float(box(console, node["id"]).locator(".holds b").inner_text().rstrip("%"))
        assert shown == pytest.approx(100 * node["value"][0], abs=0.051)
        assert (shown >= 100 * cutoff) == (node["prediction"] == "bad")
        colour = box(console, node["id"]).evaluate("(e) => getComputedStyle(e).backgroundColor")
        shades.append(sum(map(int, re.findall(r"\d+", colour))))
    assert shades == sorted(shades, reverse=True) != sorted(shades)


def test_fit_fills_the_canvas_with_a_huge_tree(console, server, api):
    x, z, y = np.random.default_rng(0).random((3, 500)).tolist()
    api.train(rows_of(x=x, z=z, y=y), prune=False, keep_data=False)
    console.open(server, api.model)
    for _ in range(5):
        console.press("Unfold")
    console.press("Fit")
    assert console(".node").count() > 700
    drawn, canvas = (console(each).bounding_box() for each in (".extent", ".viewport"))
    for side in ("width", "height"):
        assert 0.85 * canvas[side] < drawn[side] <= canvas[side]
    assert console(".block:visible").count() == console(".node").count()
    box(console, 0).click()
    expect(box(console, 0).locator(".support")).to_be_visible()
    console.says("To edit the tree, train again")


def test_an_edit_says_who_made_it(console, tmp_path):
    with (
        console.app(tmp_path, keys="risk:admin:secret") as server,
        client(server.url, "secret") as http,
    ):
        api = Api(http, "loans")
        api.train(loans(200), max_depth=2)
        api.post("/edit", edits=[INCOME_FIRST])
        console.refusals = {401}
        console.open(server, "loans")
        console.field("Key").fill("secret")
        console.press("Continue")
        expect(console(".edits li")).to_contain_text("By risk · On version 1")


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
    console.paste('{"x": 0.5, "z": 0.5}')
    leaf = console(".node.leaf.lit")
    expect(leaf).to_have_attribute("data-node", str(api.explain({"x": 0.5, "z": 0.5})["leaf"]))
    expect(leaf).to_be_in_viewport()


def test_the_keyboard_alone_walks_the_tree_and_explains_a_row(console, server, penguins):
    keys, root = console.page.keyboard, penguins.nodes()[0]
    console.open(server, penguins.model)
    console.tab_to(console(".node").first)
    keys.press("Enter")
    expect(console(".node")).to_have_count(1)
    keys.press("ArrowRight")
    keys.press("ArrowRight")
    assert console.node_ids(".node:focus") == [root["left"]]
    expect(console(".details")).to_contain_text(penguins.nodes()[1]["rule"])
    console.tab_to(console.page.get_by_role("link", name="Explain"))
    keys.press("Enter")
    console.tab_to(console.field("flipper_length_mm"))
    keys.type("220\n")
    wanted = penguins.explain({"flipper_length_mm": 220}, absent="missing")
    expect(console(".rule")).to_have_text(wanted["rule"])
