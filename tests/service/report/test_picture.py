"""What a picture or a sentence prints is true: it is read back here, and applied to the rows."""

import json
import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.loans import loans
from tests.programs import program
from tests.server import PENGUINS, checked, rows_of

_TEST = re.compile(r"(\w+) (≤|<=|>|is not|is one of|is) (.*?)( \(or (?:is )?missing\))?")


def awkward(rows=400):
    """Years, clocks, dates, large and tiny numbers, many levels, and gaps."""
    random = np.random.default_rng(0)
    draws = random.random((6, rows))
    year, seconds, day, price, dose, place = draws
    table = rows_of(
        year=(1950 + 60 * year).round().tolist(),
        at=[f"{s // 3600}:{s // 60 % 60:02}" for s in (seconds * 1440).astype(int) * 60],
        on=[str(np.datetime64("2024-01-01") + int(400 * each)) for each in day],
        price=(1e6 * price).round(2).tolist(),
        dose=(dose * 5e-5).round(9).tolist(),
        place=[f"Upper_Street_{int(20 * each)}" for each in place],
        y=((draws > 0.5).sum(axis=0) + random.normal(size=rows) * 0.5 > 3.5).astype(int).tolist(),
    )
    for row in table[::9]:
        row[random.choice(["year", "at", "price", "place"])] = None
    return table


TABLE = awkward()


def comparable(cell):
    if not isinstance(cell, str) or re.fullmatch(r"\d{4}-\d\d-\d\d", cell):
        return cell
    if ":" in cell:
        return sum(float(part) * 60 ** (2 - at) for at, part in enumerate(cell.split(":")))
    return float(cell.replace(",", ""))


def meets(row, printed, lists=None):
    name, operator, bound, or_missing = _TEST.fullmatch(printed).groups()
    if bound in ("missing", "present"):
        return (row[name] is None) == (bound == "missing")
    if row[name] is None:
        return bool(or_missing)
    if operator.startswith("is"):
        levels = (lists or {}).get(bound, bound).split(", ")
        return (row[name] in levels) != (operator == "is not")
    return (comparable(row[name]) > comparable(bound)) == (operator == ">")


def exported(api, format="svg", **query):
    path = f"/models/{api.model}/versions/latest/export"
    return api.http.get(path, params={"format": format} | query)


def words(element):
    return " ".join("".join(each.itertext()) for each in element.iterfind(".//{*}text"))


class Picture:
    def __init__(self, api, **query):
        root = ElementTree.fromstring(exported(api, **query).text)
        groups = {kind: root.findall(f"{{*}}g[@class='{kind}']") for kind in ("node", "column")}
        self.boxes = {int(g.findtext("{*}title").split()[1][:-1]): g for g in groups["node"]}
        self.columns, self.legend = groups["column"], words(root.find("{*}g[@class='legend']"))

    def cells(self, column):
        """A column's texts, by the id that is printed in the same row."""
        ids, own = (
            {cell.get("transform"): words(cell) for cell in self.columns[at].findall("{*}g")}
            for at in (0, column)
        )
        return {int(ids[row]): text for row, text in own.items()}


def test_each_box_holds_the_rows_that_its_printed_tests_select(api):
    api.train(TABLE, max_leaf_nodes=40, category_penalty=0, cutoff={"1": 0.215})
    picture, rows, tests = Picture(api), {0: TABLE}, []
    lists = {
        f"in list {n}": t for n, t in re.findall(r"List (\d+): (.*?)(?= List|$)", picture.legend)
    }
    parents = {n[side]: n["id"] for n in api.nodes() for side in ("left", "right")}
    for node, box in picture.boxes.items():
        test, rate, events, count = re.fullmatch(
            r"(.*) ([\d.]+)% \(?([\d,]+) of ([\d,]+)\)?", words(box)
        ).groups()
        if node:
            rows[node] = [row for row in rows[parents[node]] if meets(row, test, lists)]
            tests.append(test)
        assert (int(events), int(count)) == (sum(r["y"] for r in rows[node]), len(rows[node]))
        assert float(rate) == pytest.approx(100 * int(events) / int(count), abs=0.0501)
    for form in (
        r"year . \d{4}\b",
        r"at . \d+:\d\d",
        r"price . \d+,\d{3}",
        r"dose . 0\.0000",
        "list",
    ):
        assert re.search(form, " ".join(tests)), form
    for leaf, prediction in picture.cells(-1).items():
        assert set(api.predict(rows[leaf])["predictions"]) == {int(prediction)}
    assert "Rate of y = 1" in picture.legend
    assert "y = 1 is predicted from 21.5% up" in picture.legend


def test_each_printed_rule_selects_its_leafs_rows_and_no_others(api):
    api.train(TABLE, max_leaf_nodes=40)
    leaves = api.predict(TABLE)["leaf_ids"]
    path = f"/models/{api.model}/versions/1/rules"
    text = api.http.get(path, headers={"Accept": "text/plain"}).text
    form = r"IF (.*) THEN y = \d\n  Leaf (\d+) .*: (\d+) in class 0, (\d+) in class 1"
    printed = re.findall(form, text)
    assert len(printed) == 40
    for tests, leaf, *counts in printed:
        met = [all(meets(row, test) for test in tests.split(" AND ")) for row in TABLE]
        assert met == [each == int(leaf) for each in leaves]
        outcomes = [row["y"] for row, is_met in zip(TABLE, met, strict=True) if is_met]
        assert np.bincount(outcomes, minlength=2).tolist() == list(map(int, counts))


def test_graphviz_shows_the_same_rates_and_its_edges_are_true(api):
    api.train(TABLE, max_leaf_nodes=12, cutoff={"1": 0.3})
    source = exported(api, "dot").content
    graph = json.loads(subprocess.check_output([program("dot"), "-Tjson"], input=source))
    rows = {0: TABLE}
    for edge in sorted(graph["edges"], key=lambda each: each["head"]):
        own = rows[edge["head"]] = [r for r in rows[edge["tail"]] if meets(r, edge["label"])]
        assert (
            f"({sum(r['y'] for r in own)} of {len(own)})" in graph["objects"][edge["head"]]["label"]
        )
    assert len(rows) == 23
    assert "from 30% up" in graph["label"].replace("\\n", " ")


def test_a_rounded_prediction_says_so_and_json_keeps_it_whole(api):
    api.train(rows_of(x=[1, 1, 1, 2], y=[7647, 7648, 7648.7, 0.25]), max_depth=1)
    assert api.rules() == ["IF x <= 1.5 THEN y ≈ 7648", "IF x > 1.5 THEN y = 0.25"]
    assert api.get("rules")["rules"][0]["prediction"] == pytest.approx(7647.9, abs=1e-9)
    assert words(Picture(api).boxes[1]) == "x ≤ 1.5 7648 (3 rows)"


def test_a_higher_rate_is_darker_even_in_grey_and_its_text_stays_legible(api):
    def light(colour):
        channels = np.array(list(bytes.fromhex(colour[1:]))) / 255
        return ((channels + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722]

    api.train(loans(900), min_samples_leaf=30, max_depth=6)
    boxes, shades = Picture(api).boxes, []
    for node in sorted(api.nodes(), key=lambda each: each["value"][0]):
        box = boxes[node["id"]]
        shades.append(light(box.find("{*}rect").get("fill")))
        dim, bright = sorted([shades[-1], light(box.get("fill"))])
        assert (bright + 0.05) / (dim + 0.05) > 4.4
    assert shades == sorted(shades, reverse=True)
    assert shades[0] > 5 * shades[-1]


@pytest.mark.parametrize(
    ("options", "turn"),
    [
        ({"class_weight": {"bad": 3}}, "above 50%"),
        ({"loss": {"bad": {"good": 4}}}, "above about 20.0%"),
        ({"shrinkage": 50, "cutoff": {"bad": 0.4}}, "from 40% up"),
    ],
    ids=str,
)
def test_the_bars_cross_the_line_just_where_the_prediction_turns(api, options, turn):
    api.train(loans(600), max_leaf_nodes=12, favourable="good", **options)
    picture = Picture(api)
    line = float(re.match(r"M([\d.]+)", picture.columns[1].find("{*}path[@class]").get("d"))[1])
    bars = [each.get("d") for each in picture.columns[1].findall("{*}g/{*}path")]
    crossing = [float(re.search(r"H([\d.]+)", each)[1]) > line for each in bars]
    assert crossing == [each == "bad" for each in picture.cells(-1).values()]
    assert len(set(crossing)) == 2
    assert f"y = bad is predicted {turn}" in picture.legend


def test_a_share_is_never_rounded_onto_the_cutoff(api):
    table = rows_of(x=[0] * 3 + [1] * 3, y="abbaab")
    api.train(table, max_depth=1, cutoff={"a": 0.3333})
    assert "33.333%" in words(Picture(api).boxes[1])


def test_another_class_can_be_followed(api):
    api.train(PENGUINS, target="species", max_depth=2)
    assert words(Picture(api).boxes[0]) == "All rows 19.8% 68 of 344"
    picture = Picture(api, **{"class": "gentoo"})
    assert words(picture.boxes[0]) == "All rows 36.0% 124 of 344"
    assert "Rate of species = Gentoo" in picture.legend
    checked(exported(api, **{"class": "emu"}), "unknown_class")
    checked(exported(api, "python", **{"class": "Gentoo"}), "conflicting_options")


def test_what_was_done_by_hand_is_marked_and_listed(api):
    api.train(loans(400), max_depth=3, favourable="good")
    split = {"node": 1, "split": {"feature": "income", "threshold": 50}, "note": "<b>Policy</b>"}
    made = api.post("/edit", edits=[split, {"node": 2, "snip": True}])
    boxes = Picture(api).boxes
    assert [node for node, box in boxes.items() if box.find("{*}path") is not None] == [1, 2]
    assert re.findall(r"S\w+ by hand", exported(api, "dot").text) == [
        "Split by hand",
        "Snipped by hand",
    ]
    page = api.http.get(f"/models/{api.model}/versions/2/report").text
    for part in ("2 edits by hand", made["edits"][1]["text"], "&lt;b&gt;Policy", "shaped by hand"):
        assert part in page


def test_an_edited_trees_report_claims_nothing_that_may_be_untrue(api):
    api.train(loans(400), prune=True, folds=3, holdout=0.25)
    api.post("/edit", edits=[{"node": 0, "split": {"feature": "income", "threshold": 50}}])
    page = api.http.get(f"/models/{api.model}/versions/2/report").text
    assert "made from version 1" in page
    assert "unless edits were chosen by watching them" in page
    assert "has not been pruned" not in page


@pytest.mark.parametrize("y", [[5.5] * 4, [1e-30, 0, 0, 2e-30], [-1e30, 1e30, 3, 4.5], "aaaa"])
def test_a_lone_leaf_and_extreme_numbers_are_drawn(api, y):
    leaves = api.train(rows_of(x=range(4), y=y))["leaves"]
    assert len(Picture(api).boxes) == 2 * leaves - 1
    assert not re.search(r"\b(nan|inf)\b", exported(api).text)
