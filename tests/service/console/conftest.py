import contextlib
import json
import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.programs import program
from tests.server import PENGUINS, App

_PATIENCE = 120_000
# Chromium logs every answer that is not a success.
_REFUSAL = re.compile(r"Failed to load resource: the server responded with a status of (\d+)")
_IS_TAKEN = re.compile(r"/models/[^/]+\?limit=")  # The question whether a name is in use.


class Console:
    """A page, driven by the names that a reader sees. `refusals` are the statuses it may meet.

    Among them, 0 stands for a request that a test cuts off.
    """

    def __init__(self, page):
        self.page, self.faults, self.refusals, self.urls = page, [], set(), []
        page.set_default_timeout(_PATIENCE)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", self._hear)
        page.on("request", lambda request: self.urls.append(request.url))
        page.add_init_script(
            "addEventListener('securitypolicyviolation', (e) => console.error(e.violatedDirective))"
        )

    def _hear(self, message):
        refusal = _REFUSAL.match(message.text)
        if "net::ERR_" in message.text and 0 in self.refusals:
            return
        if refusal and refusal[1] == "404" and _IS_TAKEN.search(message.location["url"]):
            return
        if message.type == "error" and not (refusal and int(refusal[1]) in self.refusals):
            self.faults.append(message.text)

    @contextlib.contextmanager
    def served_by(self, server):
        """A server that outlasts the pages, which would report whatever its stop cuts off."""
        with server as running:
            yield running
            self.page.context.close()

    def app(self, store, **settings):
        return self.served_by(App(store, **settings))

    def open(self, server, model=None, tab="tree"):
        self.page.goto(f"{server.url}/#/models/{model}/latest/{tab}" if model else server.url)

    def __call__(self, selector):
        return self.page.locator(selector)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def plot(self, name):
        return self.page.get_by_role("img", name=name)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def answer(self, name):
        """Press a button of the question that is being asked."""
        self("dialog").get_by_role("button", name=name, exact=True).click()

    def tab_to(self, target):
        expect(target).to_be_visible()
        for _ in range(120):
            self.page.keyboard.press("Tab")
            if target.evaluate("(each) => each === document.activeElement"):
                return
        raise AssertionError(f"Tab never reaches {target}")

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).click()

    def says(self, words):
        expect(self("main")).to_contain_text(words)

    def choose_file(self, name, content):
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        self(".drop input").set_input_files(file)

    def paste(self, row):
        self.field("Paste a row").fill(row if isinstance(row, str) else json.dumps(row))
        self.press("Read it")

    def train(self, model, target):
        self.field("Target").select_option(target)
        self.field("Model name").fill(model)
        self.press("Train")
        self.says("Version 1 is trained")

    def node_ids(self, selector=".node"):
        return self(selector).evaluate_all("(all) => all.map((each) => Number(each.dataset.node))")


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop in this thread, which must not outlast these tests."""
    chromium = program("chromium")
    expect.set_options(timeout=_PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def console(browser):
    """Any script error, or breach of the content security policy, fails the test."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        yield (driven := Console(context.new_page()))
    assert driven.faults == []


@pytest.fixture
def own_server(console, tmp_path):
    with console.app(tmp_path / "store") as running:
        yield running


@pytest.fixture
def penguins(api):
    api.train(PENGUINS, target="species", prune=True, folds=5)
    return api
