"""/what-if and /regions: rows that are merely tried."""

import statistics
from collections import Counter

import numpy as np
import pytest

from tests.loans import loans
from tests.server import App, checked, codes, rows_of

TABLE = loans(400)


def grid_rows(answer):
    across, up = answer["across"], answer["up"]
    return [
        answer["held"] | {across["feature"]: x, up["feature"]: y}
        for y in up["values"]
        for x in across["values"]
    ]


def test_a_tried_row_gets_the_explanation_of_a_real_one(api):
    api.train(TABLE, max_depth=4, favourable="good")
    wish = {"include": ["contributions", "reasons", "counterfactuals"], "fixed": ["record"]}
    for row in TABLE[:12]:
        assert api.post("/what-if", row=row, **wish)["explanation"] == api.explain(row, **wish)
    assert "absent" not in api.post("/what-if", row={}, fails="missing_feature")["detail"]
    api.post("/what-if", TABLE[:2], fails="invalid_body")
    in_url = api.http.post("/what-if", params={"model": api.model, "row": "{}"})
    checked(in_url, "invalid_option")


@pytest.mark.parametrize("seed", range(4))
def test_a_typical_row_has_the_medians_and_the_commonest_levels(api, seed):
    random, size = np.random.default_rng(seed), 200 + seed
    columns = {
        "skewed": np.exp(3 * random.normal(size=size)).tolist(),
        "mostly_0": (random.integers(1, 99, size) * (random.random(size) < 0.3 * seed)).tolist(),
        "gappy": [None if each % 3 else each for each in random.integers(0, 99, size).tolist()],
        "day": [f"2024-03-{each:02}T08:00:00+02:00" for each in random.integers(1, 29, size)],
        "kind": random.choice(["a", "b", "c"], size, p=[0.2, 0.2, 0.6]).tolist(),
    }
    api.train(rows_of(**columns, y=random.random(size).tolist()), keep_data=False, max_depth=6)
    row = api.post("/what-if")["row"]
    for name in ("skewed", "mostly_0", "gappy"):
        assert row[name] == statistics.median_low(n for n in columns[name] if n is not None), name
    assert row["day"] == statistics.median_low(columns["day"])[:10] + "T06:00:00Z"
    assert row["kind"] == Counter(columns["kind"]).most_common(1)[0][0]


def test_it_says_how_each_cell_was_read(api):
    lines = [f"{n},{n % 7}5;{n % 3},25;{1 + n % 28}/2/2024;{n > 20}" for n in range(40)]
    api.train("\n".join(["size;unused;day;y", *lines]), max_depth=1)
    row = {"size": "1,868", "unused": "2,500", "day": "3/2/2024", "note": "1,5"}
    read = {"size": 1.868, "unused": 2.5, "day": "2024-02-03", "note": "1,5"}
    assert api.post("/what-if", row=row)["row"] == read
    assert api.post("/what-if", row={"size": "1.868"}, decimal=".")["row"] == {"size": 1.868}
    assert api.post("/what-if", row={"size": 3, "day": "soon"})["row"]["day"] == "soon"


@pytest.mark.parametrize("options", [{"max_depth": 5}, {"kind": "forest", "n_estimators": 4}])
def test_each_cell_of_the_regions_is_what_its_row_is_predicted(api, options):
    api.train(TABLE, cutoff={"bad": 0.3}, **options)
    for across, up, row in [("income", "record", None), ("region", "ticket", TABLE[3])]:
        answer = api.post("/regions", across=across, up=up, row=row)
        wanted = api.predict(grid_rows(answer))
        for part in ("predictions", "probabilities", "leaf_ids"):
            assert answer.get(part) == wanted.get(part)
    assert answer["held"] == {name: TABLE[3][name] for name in ("income", "record")}
    api.post("/regions", across="income", up="income", fails="conflicting_options")
    api.post("/regions", across="income", up="incme", fails="unknown_column")


def test_an_axis_gives_its_room_to_where_the_rows_are(api):
    random = np.random.default_rng(0)
    size, kind = np.rint(np.exp(5 + 2 * random.normal(size=2000))), random.integers(0, 50, 2000)
    columns = {"size": size.tolist(), "kind": [f"k{each}" for each in kind], "flat": [7] * 2000}
    api.train(rows_of(**columns, few=(kind % 4).tolist(), y=(kind % 5).tolist()), task="regression")
    answer = api.post("/regions", across="size", up="kind")
    cells, (low, high) = np.array(answer["across"]["values"]), np.quantile(size, [0.1, 0.9])
    assert (high - low) / np.ptp(size) < 0.05 < 0.7 < np.mean((cells >= low) & (cells <= high))
    assert (cells[0], cells[-1], answer["across"]["scale"]) == (size.min(), size.max(), "deciles")
    outcomes = [int(level[1:]) % 5 for level in answer["up"]["values"]]
    assert outcomes in (sorted(outcomes), sorted(outcomes, reverse=True))
    assert (len(outcomes), codes(answer)) == (40, {"levels_left_out"})
    answer = api.post("/regions", across="few", up="flat")
    assert (answer["across"]["values"], answer["up"]["values"]) == ([0, 1, 2, 3], [7])


def test_nothing_tried_is_recorded_and_only_an_auditor_may_try(tmp_path):
    keys = "ops:admin:running,app:predict:scoring"
    with App(tmp_path, record="always", keys=keys) as server:
        server.http.headers["Authorization"] = "Bearer running"
        (api := server.api("loans")).train(TABLE, max_depth=2)
        api.post("/what-if", row=TABLE[0])
        api.post("/regions", across="income", up="record")
        api.predict(TABLE[:1])
        assert len(api.post("/decisions/search")["decisions"]) == 1
        server.http.headers["Authorization"] = "Bearer scoring"
        api.post("/what-if", row=TABLE[0], fails="forbidden")
        api.post("/regions", across="income", up="record", fails="forbidden")


@pytest.mark.parametrize(
    "values",
    [
        [-1e300, 0, 1e300],
        [1e-300, 2e-300, 9e-300],
        [1e18, 1e18 + 256, 1e18 + 512],
        [0.1, 0.3, 0.7],
        ["1999-12-31", "2024-02-29", "2024-03-01"],
        ["2024-01-01T00:00:01", "2024-01-01T00:00:02.5", "2024-01-01T23:00:00"],
    ],
    ids=str,
)
def test_any_range_gives_an_axis_within_it(api, values):
    api.train(rows_of(x=values, z=[0, 0, 1], y=["a", "b", "a"]))
    answer = api.post("/regions", across="x", up="z")
    cells = answer["across"]["values"]
    assert (cells, 1 < len(cells) < 100) == (sorted(set(cells)), True)
    assert answer["across"]["ticks"]
    wanted = api.predict(grid_rows(answer), strict=["outside_training_range"])
    assert answer["predictions"] == wanted["predictions"]
