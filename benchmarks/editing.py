"""Each step of editing the credit table's tree in the console, from the click to the screen."""

import shutil
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Locator, Page, sync_playwright

from benchmarks.public_tables import load_tables
from benchmarks.timing import row, table
from tests.server import Server

ROUNDS = 9
TREES = {
    "defaults": {},
    "holdout": {"holdout": 0.25},
    "8 leaves": {"max_leaf_nodes": 8},
}
# Timed in the page, so the driver's own delays do not count. A step is over once no request is
# waited for, and the browser has drawn the frame that shows it.
_WATCH = """() => {
    window.step = new Promise((resolve) => addEventListener("click", ({ timeStamp }) => {
        const look = () => document.querySelector(".working, [aria-busy]")
            ? requestAnimationFrame(look)
            : setTimeout(() => resolve(performance.now() - timeStamp));
        requestAnimationFrame(look);
    }, { capture: true, once: true }));
}"""


def run(tables: Path | None) -> None:
    if tables is None or (chromium := shutil.which("chromium")) is None:
        return
    (credit,) = (each for each in load_tables(tables) if each.name == "credit_data")
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with (
        tempfile.TemporaryDirectory() as store,
        Server(Path(store)) as server,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=chromium)
        for name, options in TREES.items():
            api = server.api(name.replace(" ", "-"))
            api.post("/train", credit.frame.to_csv(index=False), target=credit.target, **options)
            for _ in range(ROUNDS):
                with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
                    page = context.new_page()
                    page.goto(f"{server.url}/#/models/{api.model}/1/tree")
                    for step, control in _steps(page):
                        times[step][name].append(_milliseconds(page, control))
    table(f"Editing, from click to screen: median (slowest) of {ROUNDS}", "Step", *TREES)
    for step, by_tree in times.items():
        row(step, *(f"{statistics.median(ms):.0f} ms ({max(ms):.0f})" for ms in by_tree.values()))


def _steps(page: Page) -> Iterator[tuple[str, Locator]]:
    """Name each step of one edit after another, with what to click. They build on each other."""

    def button(name: str) -> Locator:
        return page.get_by_role("button", name=name, exact=True)

    def child(nth: int) -> Locator:
        return page.locator(".node[aria-level='2']").nth(nth)

    yield "Choose the root", page.locator(".node").first
    yield "Choose a feature", page.locator(".candidates input[value=Income]")
    page.get_by_label("Income up to").fill("100")
    yield "Set a split, and grow both sides", button("Set this split")
    yield "Choose a node of the draft", child(0)
    yield "Snip", button("Snip")
    page.get_by_label("Levels to grow").fill("2")
    yield "Grow two levels", button("Grow from here")
    _milliseconds(page, child(1))
    _milliseconds(page, page.locator(".candidates input:not(:checked)").first)
    page.get_by_label("Splits below").select_option("keep")
    yield "Set a split, and keep the rest", button("Set this split")
    page.get_by_text("4 edits").wait_for()
    yield "Undo", button("Undo")
    yield "Redo", button("Redo")


def _milliseconds(page: Page, control: Locator) -> float:
    control.wait_for()
    page.wait_for_timeout(300)  # As a person would, and so that the last step is quite over.
    page.evaluate(_WATCH)
    control.click()
    taken: float = page.evaluate("() => window.step")
    assert not page.locator(".problem").count(), page.locator(".problem").inner_text()
    return taken
