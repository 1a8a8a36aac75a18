"""The console writes numbers as the server does, and drawn text stays within its box."""

import pytest
from playwright.sync_api import expect

from espalier_engine.explanation.numbers import clock_text, exact_text
from tests.loans import loans

NUMBERS = [1976.5, 150000.0, -12345.678, 7647.9047619047615, 0.00001, 0.1 + 0.2, -0.0]
SECONDS = [65700.0, 65730.0, 93630.0, -5400.0, 30.5, 86400.0]


def written(console, name, values):
    script = """async ([name, values]) => {
      const format = await import("/console/kit/format.js");
      return values.map((value) => format[name](value));
    }"""
    return console.page.evaluate(script, [name, values])


def test_thresholds_are_exact_and_figures_are_brief(console, server):
    console.open(server)
    assert written(console, "exact", NUMBERS) == [exact_text(each, True) for each in NUMBERS]
    assert written(console, "clock", SECONDS) == list(map(clock_text, SECONDS))
    figures = written(console, "figure", [1976, 7647.9047619047615, 180921.2, 0.0006446])
    assert figures == ["1976", "7648", "180,921", "0.00064"]
    chances = written(console, "chance", [0, 0.0004, 0.0006, 0.9994, 0.9997, 1])
    assert chances == ["0.0%", "<0.1%", "0.1%", "99.9%", ">99.9%", "100.0%"]


@pytest.mark.parametrize("name", ["Years_With_The_Current_Employer_As_Declared", "W" * 40])
def test_no_text_of_a_drawing_is_cut_off_or_lies_over_another(console, api, name):
    outcomes = {"bad": "Defaulted within twenty-four months", "good": "Repaid"}
    table = [{name: r["income"], "r": r["record"], "y": outcomes[r["y"]]} for r in loans(400)]
    api.train(table, max_leaf_nodes=9, class_weight="balanced")
    console.page.set_content(api.http.get(f"/models/{api.model}/versions/1/export?format=svg").text)
    faults = console.page.evaluate("""() => {
      const frame = (element) => element.getBoundingClientRect();
      const texts = [...document.querySelectorAll("text")];
      return texts.filter((text) => {
        const own = frame(text);
        const around = frame((text.closest(".node") ?? text.ownerSVGElement).querySelector("rect"));
        const crosses = (other) => own.left < other.right && other.left < own.right
          && own.top + 3 < other.bottom && other.top + 3 < own.bottom;
        return own.left < around.left || own.right > around.right || own.bottom > around.bottom
          || texts.some((other) => other !== text && crosses(frame(other)));
      }).map((text) => text.textContent);
    }""")
    assert (console(".node").count(), faults) == (17, [])


def test_a_column_of_numbers_can_be_given_a_step(console, server, api):
    lines = [f"{n * 7},{'ab'[n % 2]},{'bad' if n < 19 else 'good'}" for n in range(60)]
    console.open(server)
    console.choose_file("loans.csv", "\n".join(["income,home,status", *lines]).encode())
    console.field("Step of income").fill("25")
    expect(console.field("Step of home")).to_be_hidden()
    console.train(api.model, "status")
    assert api.get()["options"]["steps"] == {"income": 25}
    assert api.nodes()[0]["threshold"] == 125
