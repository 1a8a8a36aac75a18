"""Plots: regions that can be read."""

import numpy as np
from playwright.sync_api import expect

from tests.server import rows_of


def test_regions_name_every_level_and_hold_the_rest_at_their_medians(console, server, api):
    random = np.random.default_rng(0)
    area, assets = np.rint(np.exp(6 + 2 * random.normal(size=(2, 601))))
    district = random.integers(0, 28, 601)
    levels = [f"District number {each}" for each in district]
    y = np.log(area * assets + 1) + district % 4
    table = rows_of(area=area.tolist(), assets=assets.tolist(), district=levels, y=y.tolist())
    api.train(table, kind="forest", n_estimators=3, keep_data=False)
    console.page.set_viewport_size({"width": 375, "height": 700})
    console.open(server, api.model, "plots")
    for across, up in [("district", "area"), ("area", "district")]:
        console.field("Across").select_option(across)
        console.field("Up").select_option(up)
        console.page.reload()
        labels = console.plot(f"y over {across} and {up}").locator("text")
        expect(labels.filter(has_text="District number")).to_have_count(28)
        expect(labels.filter(has_text="area (stretched)")).to_have_count(1)
        assert console.page.evaluate("document.documentElement.scrollWidth") <= 375
    expect(console(".regions td")).to_have_text(["assets", f"{np.median(assets):.0f}"])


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
