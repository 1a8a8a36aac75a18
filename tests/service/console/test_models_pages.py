"""The lists of models and versions, and what can be done from them, in Chromium."""

from playwright.sync_api import expect

from tests.server import PENGUINS, rows_of


def line(console, link):
    return console("tr").filter(has=console.page.get_by_role("link", name=link, exact=True))


def test_versions_can_be_told_apart_and_a_cutoff_is_stated(console, server, api):
    first = api.train(PENGUINS, target="sex", missing_values="NA", max_depth=2, folds=3)
    api.post("/revise", cutoff={"female": 0.215}, description="For the committee")
    api.post("/edit", edits=[{"node": 1, "snip": True}])
    api.train(PENGUINS, target="sex", missing_values="NA", kind="boosting", n_estimators=6)
    console.open(server)
    for words in ("sex", "Version 4: Boosting", api.get()["created"][:10]):
        expect(line(console, api.model)).to_contain_text(words)

    console.page.goto(f"{server.url}/#/models/{api.model}/2/versions")
    expect(console(".facts b")).to_have_text("It says female from a probability of 0.215 up.")
    labels = console.field("Version").locator("option").all_text_contents()
    assert len({label.split(" · ", 1)[1] for label in labels}) == 4
    expect(line(console, "Version 1")).to_contain_text(f"AUC {first['scores']['auc']:.3f}")
    for words in ("female from 0.215", "For the committee", "from version 1"):
        expect(line(console, "Version 2")).to_contain_text(words)
    expect(line(console, "Version 3")).to_contain_text("1 edit by hand")

    console.field("To").select_option("3")
    console.says(api.get(version=3)["edits"][0]["text"])
    console.field("To").select_option("4")
    console.page.reload()
    options = console("details:has-text('Options that differ')")
    expect(options.locator("tr:has-text('Kind') td")).to_have_text(["Kind", "One tree", "Boosting"])
    expect(options).not_to_contain_text("Trees")
    assert "n_estimators" not in api.get("diff", against=1)["options"]

    console.page.set_viewport_size({"width": 375, "height": 700})
    edges = "(all) => all.map((each) => each.getBoundingClientRect().right)"
    assert max(console("main :is(select, button, td)").evaluate_all(edges)) <= 375
    console.field("Version").focus()
    for number in (1, 2):  # The list keeps the keys, though each one draws a page.
        console.page.keyboard.press("ArrowDown" if number == 1 else "ArrowUp")
        expect(console(".facts b")).to_have_count(number - 1)
        expect(console.field("Version")).to_have_value(str(number))
        expect(console.field("Version")).to_be_focused()


def test_a_move_shows_its_destination_and_its_warnings_first(console, server, api):
    api.train(rows_of(x=[0, 9], y="ab"))
    api.train(rows_of(w=[0, 0, 9, 9], z=[0, 9, 0, 9], y="aaab"))
    api.promote(1)
    console.open(server, api.model, "versions")
    console.press("Promote version 2")
    expect(console("dialog")).to_contain_text("version 2 at once, in place of version 1")
    expect(console("dialog .warning")).to_contain_text('needs "w", "z", which')
    expect(console("button:has-text('Roll back')")).to_have_count(0)
    console.answer("Cancel")
    assert len(api.alias()["history"]) == 1

    console.press("Promote version 2")
    expect(console("dialog")).to_contain_text("sign the note")
    console.field("Note").fill("Reviewed")
    console.answer("Promote")
    expect(console(".done")).to_have_text("Version 2 is now the champion.")
    console("summary:text('History of the champion')").click()
    expect(console("tr:has-text('Reviewed')")).to_contain_text("Not known")
    console.says("ESPALIER_KEYS")

    console.press("Roll back to version 1")
    expect(console("dialog .warning")).to_contain_text('requires the number "x"')
    assert api.alias()["version"] == 2
    console.answer("Roll back")
    console.says("Version 1 is now the champion")
    expect(console.field("Promote version 2")).to_be_visible()
    expect(console("button:has-text('Roll back')")).to_have_count(0)


def test_a_move_names_the_edits_that_callers_would_lose(console, server, api):
    api.train(rows_of(x=[0, 0, 9, 9], z=[0, 9, 0, 9], y="aaab"))
    (edit,) = api.post("/edit", edits=[{"node": 0, "snip": True}])["edits"]
    api.post("/revise", description="With the same edit")
    console.open(server, api.model, "versions")
    lost = f"Version 1 lacks 1 edit by hand that version 3 has. {edit['text']}."
    for number, warnings in [(1, [lost]), (2, [])]:
        console.press(f"Promote version {number}")
        expect(console("dialog")).to_contain_text(f"version {number} at once")
        expect(console("dialog .warning:has-text('by hand')")).to_have_text(warnings)
        console.answer("Cancel")


def test_versions_and_models_are_deleted_after_a_question(console, server, api):
    for _ in range(2):
        api.train(rows_of(x=[0, 9], y="ab"))
    api.promote(1)
    console.refusals = {409}
    console.open(server, api.model, "versions")
    console.press("Delete version 2")
    console.answer("Cancel")
    assert api.get()["version"] == 2
    console.press("Delete version 2")
    console.answer("Delete for good")
    console.says("Deleted version 2")
    expect(console.field("Version")).to_have_value("1")
    assert api.get()["version"] == 1

    console.press(f"Delete the model {api.model}")
    console.answer("Delete for good")
    console.says("First remove that alias")
    console.press("Remove champion")
    console.answer("Remove")
    console.says("are refused until you promote one")
    console.follow("Models")
    expect(line(console, api.model)).to_be_visible()
    console.press(f"Delete the model {api.model}")
    console.answer("Delete for good")
    console.says(f"Deleted the model {api.model}")
    api.get(fails="model_not_found")


def test_an_export_does_not_wait_for_the_report_and_can_be_imported(console, server, penguins):
    reports = []
    console.page.route("**/report", lambda route: reports.append(route))
    console.open(server, penguins.model)
    console.press("Download report")
    console.field("Export as").select_option("espalier")
    with console.page.expect_download() as export:
        console.press("Export")
    with console.page.expect_download() as report:
        reports[0].continue_()
    assert penguins.get()["digest"] in report.value.path().read_text()

    console.follow("Models")
    console("summary:text('Import a model that you have')").click()
    console.field("Saved by").select_option("espalier")
    console.field("Publish as").fill(penguins.model)
    console.page.reload()
    console.field("Saved model").set_input_files(export.value.path())
    console.press("Import")
    expect(console("dialog")).to_contain_text("predicts species")
    console.answer("Add a version to it")
    console.says("Version 2 is imported")
    assert penguins.get(version=2)["digest"] == penguins.get(version=1)["digest"]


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
