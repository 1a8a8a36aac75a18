"""Claims and survival in the picture and the report, read back and set against the rows."""

import re
import subprocess

import numpy as np
import pytest
from scipy import stats

from tests.programs import program
from tests.risks import CLAIMS, SURVIVAL, patients, policies
from tests.service.report.test_picture import Picture, exported, words
from tests.service.report.test_report import Page, ranged

# Nobody under 46 dies.
PATIENTS = [row | {"died": row["died"] * (row["age"] > 45)} for row in patients(300)]
POLICIES = policies(1500)


def by_leaf(api, rows):
    leaves = api.predict(rows)["leaf_ids"]
    return {
        leaf: [r for r, at in zip(rows, leaves, strict=True) if at == leaf] for leaf in {*leaves}
    }


def kaplan_meier(rows):
    days, died = np.array([[row["days"], row["died"]] for row in rows]).T
    return stats.ecdf(stats.CensoredData.right_censored(days, died == 0)).sf


def points(path):
    return np.array(re.findall(r"[ML](\S+) ([-\d.]+)", path.get("d")), float)


def test_a_rate_is_drawn_with_its_claims_its_exposure_and_its_exact_interval(api):
    api.train(POLICIES, **CLAIMS, max_leaf_nodes=4)
    picture, places = Picture(api), {}
    assert "claims per years" in picture.legend
    for leaf, rows in by_leaf(api, POLICIES).items():
        claims, years = (sum(row[name] for row in rows) for name in ("claims", "years"))
        printed = re.search(r"(\S+) \((\S+) / (\S+)\)$", words(picture.boxes[leaf])).groups()
        ends = stats.chi2.ppf([0.025, 0.975], [2 * claims, 2 * claims + 2]) / (2 * years)
        printed += tuple(picture.cells(1)[leaf].split(" to "))
        assert [*map(float, printed)] == pytest.approx([claims / years, claims, years, *ends], 6e-3)
        places[picture.cells(1)[leaf]] = np.log(ends)
    drawn, logarithms = [], []
    for cell in picture.columns[1].findall("{*}g"):
        drawn += re.match(r"M(\S+) 0H([\d.]+)", cell.find("{*}path").get("d")).groups()
        logarithms += [*places[words(cell)]]
    assert np.corrcoef(np.array(drawn, float), logarithms)[0, 1] > 0.9999


def test_each_leaf_is_drawn_with_its_own_curve_on_shared_axes(api):
    api.train(PATIENTS, **SURVIVAL, max_leaf_nodes=4)
    picture, leaves = Picture(api), by_leaf(api, PATIENTS)
    ticks = [each for each in picture.columns[2].findall("{*}text") if each.get("x")]
    days_per_pixel = float(ticks[-1].text) / float(ticks[-1].get("x"))
    cells = picture.columns[2].findall("{*}g")
    for leaf, cell in zip(picture.cells(0), cells, strict=True):
        rows, (x, y) = leaves[leaf], points(cell.find("{*}path[@class='curve']")).T
        half = -y[0]
        days, shares = x * days_per_pixel, (half - y) / (2 * half)
        curve, last = kaplan_meier(rows), max(row["days"] for row in rows)
        assert days[-1] == pytest.approx(last, abs=1)
        is_wide = days[1::2] - days[::2] > 2
        middles = (days[::2] + days[1::2])[is_wide] / 2
        assert shares[::2][is_wide] == pytest.approx(curve.evaluate(middles), abs=0.002)
        events = sum(row["died"] for row in rows)
        assert words(picture.boxes[leaf]).endswith(f"({events} of {len(rows)})")
        assert (picture.cells(3)[leaf] == "not reached") == (curve.evaluate(last) > 0.5)
    assert any(re.search(r" 0 \(0 of \d+\)$", words(box)) for box in picture.boxes.values())
    assert "nan" not in exported(api).text


def test_graphviz_gets_the_figures_in_words(api):
    api.train(PATIENTS, **SURVIVAL, max_leaf_nodes=4)
    source = exported(api, "dot").text
    drawn = subprocess.run(
        [program("dot"), "-Tsvg"], input=source, capture_output=True, text=True, check=True
    )
    for node in api.nodes():
        median = "not reached" if node["median"] is None else f"{node['median']:g}"
        box = re.search(rf"^  {node['id']} \[.*", source, re.MULTILINE)[0]
        assert f"({node['events']} of {node['samples']})" in box
        assert f"Median: {median}" in box
    assert "Relative risk" in drawn.stdout


def test_the_report_charts_the_largest_leaves_with_their_numbers_at_risk(api):
    made = api.train(PATIENTS, **SURVIVAL, max_leaf_nodes=8, folds=2)
    page, leaves = Page(api), by_leaf(api, PATIENTS)
    chart = page.section("Survival by leaf")
    assert "the 6 largest of 8 leaves" in chart
    times = [int(each) for each in re.search(r"100% ([\d ]+) days", chart)[1].split()]
    listed = {
        int(leaf): counts.split() for leaf, counts in re.findall(r"Leaf (\d+) ([\d ]+)", chart)
    }
    assert sorted(len(leaves[leaf]) for leaf in listed) == sorted(map(len, leaves.values()))[2:]
    for leaf, counts in listed.items():
        assert counts == [str(sum(row["days"] >= time for row in leaves[leaf])) for time in times]
    assert f"Concordance {made['metrics']['training']['concordance']:.3f}" in page.section("Perf")
    assert not re.search(r"R²|\b[Mm]ean\b|\bnan\b|None", page.text)


def test_the_report_reads_claims_as_rates_and_a_lower_deviance_as_better(api):
    options = CLAIMS | {"holdout": 0.4, "protected": ["noise"]}
    api.train(POLICIES, **options, features=["area"], max_depth=1)
    api.promote(1)
    held_out = api.train(POLICIES, **options, max_leaf_nodes=4)["metrics"]["holdout"]
    page = Page(api)
    assert "predicts claims per years" in page.section("Summary")
    assert ranged(held_out["gini"], held_out["intervals"]["gini"]) in page.section("Performance")
    verdicts = page.section("Against the champion")
    assert re.search(r"Deviance [\d. to]+ −[−\d. to]+ better", verdicts), verdicts
    assert re.search(r"Gini index [-\d. to]+ \+[+\d. to]+ better", verdicts), verdicts
    for rule in api.get("rules")["rules"]:
        assert f"{rule['support']} {rule['claims']} " in page.section("Rules")
    assert not re.search(r"R²|\b[Mm]ean\b|\bnan\b|None", page.text)
