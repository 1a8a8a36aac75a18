"""Prune: what is previewed is what is saved."""

from playwright.sync_api import expect

from tests.loans import loans


def recall_of(version):
    return f"{version['metrics']['validation']['recall']['bad']:.1%}"


def test_every_cutoff_shows_the_recall_that_saving_it_gives(console, server, api):
    first = api.train(loans(600), max_depth=3, folds=5)
    console.open(server, api.model, "prune")
    reading = console("fieldset .reading")
    expect(reading).to_contain_text(f"catches {recall_of(first)} of")
    console.field("Cutoffs that differ").press("Home")
    for stop in api.get("cutoffs")["cutoffs"][::-1]:
        shown = float(console.field("Cutoff").input_value())
        made = api.post("/revise", cutoff={"bad": shown}, publish=False)
        assert shown == stop["cutoff"]
        expect(reading).to_contain_text(f"catches {recall_of(made)} of")
        console.field("Cutoffs that differ").press("ArrowRight")
    console.field("Cutoff").fill("7")
    console.says("A cutoff is a number from 0 to 1")
    console.field("Cutoff").fill("0.215")
    console.page.reload()
    expect(reading).to_contain_text("From 0.215 up")
    previewed = reading.inner_text()
    console.press("Save this cutoff as a version")
    console.says("Saved as version 2")
    assert f"catches {recall_of(api.get())} of" in previewed
    console.says(f"bad from its cutoff of 0.215 up, and so catches {recall_of(api.get())}")


def test_a_previewed_size_says_that_it_is_one_and_what_the_cutoff_will_catch(console, server, api):
    first = api.train(loans(600), max_depth=4, folds=5, cutoff={"bad": 0.45})
    console.open(server, api.model, "prune")
    console.says("Every size keeps the cutoff of 0.45 for bad")
    for key in ("Home", "ArrowRight"):
        console.field("Tree size").press(key)
    console.page.reload()
    expect(console(".showing")).to_contain_text("Only a preview of 2 leaves. Export")
    expect(console(".node.leaf")).to_have_count(2)
    expect(console.field("Cutoff")).to_be_disabled()
    console.press("Back to that")
    expect(console(".node.leaf")).to_have_count(first["leaves"])
    expect(console.field("Cutoff")).to_be_enabled()

    for key in ("Home", "ArrowRight"):
        console.field("Tree size").press(key)
    expect(console(".size-scores th").last).to_have_text("2 leaves")
    previewed = console(".size-scores tr:has-text('Recall of bad') .number").all_inner_texts()
    console.press("Save this size as a version")
    console.says("with 2 leaves. It keeps the cutoff of 0.45")
    assert previewed == [recall_of(first), recall_of(api.get())]


def test_a_snipped_tree_is_shown_as_it_is_saved(console, server, api):
    api.train(loans(600), max_depth=3)
    api.prune(nodes=[1])
    console.open(server, api.model, "prune")
    expect(console.field("Tree size")).to_be_visible()
    assert sorted(console.node_ids()) == sorted(node["id"] for node in api.nodes())
    expect(console(".showing")).to_contain_text("version 2 as it is saved")


def test_splits_set_by_hand_outlast_the_smallest_size_and_are_marked_on_a_path(
    console, server, api
):
    api.train(loans(600), max_depth=3, folds=3)
    api.post("/edit", edits=[{"node": 1, "split": {"feature": "ticket", "threshold": 0.5}}])
    console.open(server, api.model, "prune")
    console.says("Splits that were set by hand are kept")
    console.field("Tree size").press("Home")
    expect(console(".node.leaf")).to_have_count(3)
    console.press("Save this size as a version")
    console.says("with 3 leaves")
    console.follow("Explain")
    console.field("Paste a row").fill("income: 30\nticket: 0.2\nrecord: no")
    console.press("Read it")
    expect(console(".path li:has(.badge)")).to_contain_text("ticket is 0.2")
