"""A job is shown truly and done once, whatever happens to the page or the network."""

import threading

import pytest
from playwright.sync_api import expect

from espalier_engine.training import train as engine
from tests.server import PENGUINS, wait_until


@pytest.fixture
def gate(monkeypatch):
    """A training waits until this is set. The shared server's jobs run in this process."""
    opened, train = threading.Event(), engine.train

    def waiting(*arguments, **options):
        assert opened.wait(180)
        return train(*arguments, **options)

    monkeypatch.setattr(engine, "train", waiting)
    yield opened
    opened.set()


@pytest.fixture
def form(console, server, api):
    console.refusals = {0, 502}
    console.open(server)
    console.choose_file("birds.csv", PENGUINS)
    console.field("Target").select_option("species")
    console.field("Model name").fill(api.model)
    console.field("Prune by cross-validation").uncheck()
    return console


def jobs_of(api):
    return [job for job in api.http.get("/jobs").json()["jobs"] if job["model"] == api.model]


def lose_the_next_reply(console, pattern):
    def lose(route):
        route.fetch(post_data=PENGUINS)  # Chromium does not show a file's bytes to a route.
        route.abort()

    console.page.route(pattern, lose, times=1)


def training(console):
    return console.page.get_by_role("progressbar", name="Training")


def test_a_job_outlasts_a_reload_and_another_page(form, api, gate):
    with form.page.expect_request("**/jobs/*"):
        form.press("Train")
    form.page.reload()
    expect(training(form)).to_be_visible()
    form.follow("Decisions")
    form.says("Find a decision")
    expect(training(form)).to_be_visible()
    gate.set()
    form.says(f"Training is done: version 1 of {api.model}")
    form.follow("Open it")
    expect(form("h1")).to_have_text(api.model)
    expect(form("main")).not_to_contain_text("Training is done")


def test_a_job_whose_form_is_drawn_again_moves_to_the_top_of_the_page(form, api, gate):
    with form.page.expect_request("**/jobs/*"):
        form.press("Train")
    form("summary:text('How the file is read')").click()
    form.press("Read again")
    expect(form(".jobs progress")).to_have_count(1)
    gate.set()
    form.says(f"Training is done: version 1 of {api.model}")


def test_a_training_can_be_cancelled_and_started_again(form, api, gate):
    with form.page.expect_request("**/jobs/*"):
        form.press("Train")
    form.press("Cancel")
    form.says("Cancelled")
    api.get(fails="model_not_found")
    gate.set()
    form.press("Start again")
    form.says("Version 1 is trained")


def test_failed_polls_do_not_lose_a_job(form, gate):
    form.page.route("**/jobs/*", lambda route: route.abort(), times=1)
    form.page.route("**/jobs/*", lambda route: route.fulfill(status=502, body="Bad"), times=2)
    form.press("Train")
    form.says("Still asking")
    expect(form("main")).not_to_contain_text("Still asking")
    expect(training(form)).to_be_visible()
    gate.set()
    form.says("Version 1 is trained")


def test_a_failed_cancel_says_so_and_the_next_one_works_after_a_reload(form, api, gate):
    def lose_cancels(route):
        route.abort() if route.request.method == "DELETE" else route.continue_()

    with form.page.expect_request("**/jobs/*"):
        form.press("Train")
    form.page.route("**/jobs/*", lose_cancels)
    form.press("Cancel")
    form.says("It could not be cancelled")
    assert not jobs_of(api)[0]["ended"]
    form.page.unroute("**/jobs/*")
    form.page.reload()
    expect(form.field("Target")).to_be_visible()
    form.press("Cancel")
    form.says("Training was cancelled")
    assert [job["state"] for job in jobs_of(api)] == ["cancelled"]
    api.get(fails="model_not_found")


@pytest.mark.parametrize("again", ["Try again", "Train"])
def test_a_lost_reply_and_another_try_make_one_version(form, api, again):
    lose_the_next_reply(form, "**/train?*")
    form.page.get_by_role("button", name="Train", exact=True).dblclick()
    form.says("The server did not answer")
    wait_until(lambda: jobs_of(api)[0]["ended"])
    form.press(again)
    form.says("Version 1 is trained")
    assert len(jobs_of(api)) == 1


def test_a_job_whose_reply_was_lost_is_found_after_a_reload(form, api):
    form.page.route("**/train?*", lambda route: route.abort(), times=1)
    form.press("Train")
    form.says("The server did not answer")
    form.page.reload()
    form.says("the server has no record of it")
    lose_the_next_reply(form, "**/train?*")
    form.press("Train")
    form.says("The server did not answer")
    form.page.reload()
    form.says(f"Training is done: version 1 of {api.model}")
