import datetime as dt
import pickle
import re
import subprocess
import sys
import typing
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import espalier_client
from espalier.contract import editing, monitoring, options, training_options
from espalier_client import Client, EspalierError, _answers, _options
from tests.server import ROOT, imports_of, rows_of

PENGUINS = ROOT / "examples" / "penguins.csv"
ROWS = rows_of(x=[1, 2, 3, 4], y=["a", "a", "b", "b"])


def test_the_public_names_are_these():
    assert espalier_client.__all__ == [
        *("Alias", "Candidates", "CardExplanation", "Client", "Dataset", "Decision"),
        "EnsembleExplanation",
        *("EspalierError", "EspalierWarning", "Evaluation", "Explanation", "Explanations"),
        *("Fault", "Inspection"),
        *("Job", "Model", "Models"),
        *(
            "Monitor",
            "Notice",
            "Outcomes",
            "Predictions",
            "Rule",
            "Rules",
            "Scorecard",
            "Table",
            "Version",
        ),
    ]


def test_it_imports_only_httpx_until_a_frame_is_asked_for():
    assert imports_of("client") == {"httpx", "espalier_client", "pandas", "pyarrow"}
    without = "import sys; sys.modules.update(pandas=None, pyarrow=None, numpy=None)"
    subprocess.run([sys.executable, "-c", f"{without}; import espalier_client"], check=True)


def test_the_answers_types_follow_the_openapi_schema(server):
    schemas = server.http.get("/openapi.json").json()["components"]["schemas"]
    wider = {"Alias": "MovedAlias", "Decision": "Replay"}
    kinds = {n: k for n, k in vars(_answers).items() if typing.is_typeddict(k)}
    del kinds["Heading"], kinds["_Summary"], kinds["_Leaf"], kinds["_Ranking"]
    for name, kind in (kinds | {"Fault": espalier_client.Fault}).items():
        fields = schemas[wider.get(name, name)]["properties"].keys()
        assert kind.__annotations__.keys() == fields - {"next"}, name
        assert kind.__required_keys__ == set(schemas[name]["required"]) - {"next"}, name


def test_the_options_types_follow_the_servers():
    theirs = vars(options) | vars(training_options) | vars(monitoring) | vars(editing)
    theirs["PredictOptions"] = options.ScoreOptions
    apart = {"model", "target", "after", "limit", "dataset", "columns", "progress"}
    for name, kind in vars(_options).items():
        if typing.is_typeddict(kind) and not name.startswith(("_", "Job", "Export")):
            ours = kind.__annotations__.keys() - apart - {"idempotency_key"}
            assert ours == theirs[name].model_fields.keys() - apart, name


def test_every_route_has_a_method(server, client, name):
    asked, jobs = set(), []
    client._sender.http.event_hooks["request"] = [lambda r: asked.add(f"{r.method} {r.url.path}")]
    stored = client.store_dataset(PENGUINS)["dataset"]
    assert stored in client.datasets()
    assert client.inspect(PENGUINS)["task"] is None
    assert client.inspect(dataset=stored, target="sex")["task"] == "classification"
    assert client.dataset(stored)["rows"] == 344
    policy = {"missing_values": ["NA"], "favourable": "male", "progress": jobs.append}
    first = client.train(name, dataset=stored, target="sex", max_depth=3, **policy)
    assert (jobs[-1]["state"], client.wait(jobs[0]["id"])) == ("done", first)
    assert jobs[0]["id"] in (job["id"] for job in client.jobs(state="done"))
    with pytest.raises(EspalierError, match="job_ended"):
        client.cancel(jobs[0]["id"])
    assert client.prune(name, nodes=[1, 2])["leaves"] == 2
    assert client.revise(name, favourable=None)["options"]["favourable"] is None
    best = client.candidates(name, 1, 0)["candidates"][1]["split"]
    edits = [{"node": np.int64(0), "split": best, "below": "none"}]
    root, left, _ = client.edit(name, version=1, edits=edits, publish=False)["nodes"]
    assert (root["feature"], root["by_hand"]) == (best["feature"], True)
    found = client.candidates(name, 1, left["id"], feature="bill_depth_mm", edits=edits)
    assert (found["samples"], found["cuts"][0]["feature"]) == (left["samples"], "bill_depth_mm")
    assert b"Rate of sex = male" in client.export(name, 1, format="svg", class_="male")
    assert client.version(name, 1) == first
    assert len(client.tree(name, 2)["nodes"]) == 3
    assert len(client.rules(name, "latest")["rules"]) == 2
    assert client.rules(name, 2, class_="male", dialect="mysql")["rules"][0]["lift"] > 1
    assert client.pruning(name, 1, cost="error")["cost"] == "error"
    assert client.cutoffs(name, 1, class_="male")["class"] == "male"
    assert client.what_if(name, version=1)["row"]["island"] == "Biscoe"
    assert len(client.regions(name, across="island", up="species")["predictions"]) == 9
    assert client.diff(name, 3, against=1)["against"] == 1
    assert client.evaluate(name, PENGUINS, by="island")["rows"] == 344
    assert client.diagnose(name, resamples=2, compare=False)["resamples"] == 2
    assert "</html>" in client.report(name, 1)
    client.train(f"{name}-card", ROWS, target="y", kind="scorecard", max_splits=1, folds=0)
    assert len(client.scorecard(f"{name}-card", 1)["terms"]) <= 1
    client.delete_model(f"{name}-card")

    copy = client.import_model(
        f"{name}-2", client.export(name, 2, format="espalier"), format="espalier"
    )
    assert copy["digest"] == client.version(name, 2)["digest"]

    client.promote(name, 1, expected=None)
    with pytest.raises(EspalierError, match="alias_moved"):
        client.promote(name, 2, expected=None)
    client.promote(name, 2)
    assert client.rollback(name)["version"] == client.alias(name)["version"] == 1
    (listed,) = (each for each in client.models()["models"] if each["model"] == name)
    assert (listed["latest"], listed["aliases"]) == (3, {"champion": 1})

    table = pd.concat([pd.read_csv(PENGUINS)] * 3).assign(ring=name)
    ids = client.predict(name, table, record=True, subject="ring")["decisions"]
    assert [each["id"] for each in client.decisions(model=name, since=dt.date(2020, 1, 1))] == ids
    assert "reasons" in client.decision(ids[0], include=["reasons"])["explanation"]
    assert client.outcomes(name, [{"decision": ids[0], "sex": "male"}])["matched"] == 1
    assert client.decision(ids[0])["outcomes"][0]["outcome"] == "male"
    since = dt.datetime.now(dt.UTC) - dt.timedelta(hours=1)
    (period,) = client.monitor(name, period="day", since=since)["periods"]
    assert (period["decisions"], period["outcomes"]) == (1032, 1)
    assert client.monitor(name, until=dt.date(2020, 1, 1))["periods"] == []
    assert client.evaluate(name, decisions={"since": since}, against=2)["rows"] == 1032
    assert [each["id"] for each in client.decisions(model=name, order="newest")] == ids[::-1]
    assert client.erase(decision=ids[0])["erased"] == 1
    assert client.erase(name)["erased"] == 1031
    assert client.explain(name, table[:1])["explanations"][0]["rule"].startswith("IF ")

    client.delete_alias(name, alias="champion")
    client.delete_version(name, 3)
    assert [each["version"] for each in client.model(name)["versions"]] == [1, 2]
    client.delete_dataset(stored)
    client.delete_model(name)
    assert client.is_live()
    assert client.is_ready()
    assert "espalier_rows_total" in client.metrics()
    for path, methods in server.http.get("/openapi.json").json()["paths"].items():
        for method in () if path.startswith("/v2") else methods:
            route = re.compile(f"{method.upper()} {re.sub('{.*?}', '[^/]+', path)}")
            assert any(map(route.fullmatch, asked)), route


def test_an_ensembles_decision_is_replayed_with_an_open_end(client, name):
    rows = rows_of(x=[1, 9] * 9, y=[0.5, 10.5] * 9)
    made = client.train(name, rows, target="y", kind="forest", n_estimators=3, favourable="high")
    (decision,) = client.predict(name, [{"x": 1}], record=True)["decisions"]
    short, enough = (
        client.decision(decision, include=["reasons"], desired=[low, None])["explanation"]
        for low in (5, 0)
    )
    assert (made["trees"], short["reasons"][0]["text"], enough["reasons"]) == (3, "x is 1", [])


def received(client, name, table):
    client.train(name, ROWS, target="y", folds=0)
    client.predict(name, table, record=True)
    rows = [each["row"] for each in client.decisions(model=name)]
    return {column: [row[column] for row in rows] for column in rows[0]}


def test_a_pandas_frame_arrives_without_loss(client, name):
    frame = pd.DataFrame(
        {
            "x": [0.1, np.nan],
            2024: pd.array([2**62 + 1, None], "Int64"),
            "huge": [10**30 + 1, np.uint64(2**64 - 1)],
            "when": pd.to_datetime(["2025-04-03 14:30:00.000001", None], utc=True),
            "grade": pd.Categorical([None, "007"]),
            "band": pd.cut([1, 9], [0, 5]),
            "flag": pd.array([True, None], "boolean"),
        }
    )
    assert received(client, name, frame) == {
        "x": [0.1, None],
        "2024": [2**62 + 1, None],
        "huge": [str(10**30 + 1), 2**64 - 1],
        "when": ["2025-04-03T14:30:00.000001+00:00", None],
        "grade": [None, "007"],
        "band": ["(0, 5]", None],
        "flag": [True, None],
    }


def test_a_polars_frame_arrives_without_loss(client, name):
    columns = {"x": [float("nan"), None], "day": [dt.date(2025, 4, 3), None]}
    columns |= {
        "price": [Decimal("1.234"), None],
        "grade": pl.Series(["a", None], dtype=pl.Categorical),
    }
    assert received(client, name, pl.DataFrame(columns)) == {
        "x": [None, None],
        "day": ["2025-04-03", None],
        "price": [1.234, None],
        "grade": ["a", None],
    }


def test_numpy_scalars_arrive_without_loss(client, name):
    when = np.array(["2025-04-03", "NaT"], "datetime64[ns]")
    rows = rows_of(x=np.float32([0.5, np.nan]), flag=np.array([True, False]), when=when)
    expected = {"x": [0.5, None], "flag": [True, False], "when": ["2025-04-03T00:00:00", None]}
    assert received(client, name, rows) == expected


@pytest.mark.parametrize("make", [list, pd.DataFrame, pl.DataFrame])
def test_infinity_is_an_error_and_never_a_gap(client, make):
    with pytest.raises(EspalierError) as caught:
        client.predict("any", make(rows_of(x=[1.0, -np.inf])))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.code, error.errors[0]["row"], error.errors[0]["column"]) == (
        "invalid_cell",
        1,
        "x",
    )


def test_options_beside_a_file_keep_their_types(client, name, tmp_path):
    (path := tmp_path / "T.CSV").write_text("0;1;x\na;1,5;1\nb;2,5;2\n")
    told = {"separator": ";", "decimal": ",", "folds": np.int64(0), "description": "null"}
    made = client.train(name, path, target="1", ignore=["0"], **told)
    assert (made["target"], made["task"], made["description"]) == ("1", "regression", "null")
    assert client.train(name, str(path), target=["0"], **told)["target"] == ["0"]


def test_errors_carry_the_problem(client, name):
    with pytest.raises(EspalierError) as caught:
        client.train(name, ROWS, target="yy")
    assert (caught.value.code, caught.value.status) == ("unknown_column", 422)
    with pytest.raises(EspalierError) as caught:
        client.version(name, 1)
    assert (caught.value.code, bool(caught.value.request_id)) == ("model_not_found", True)
    with pytest.raises(EspalierError, match="invalid_body"):
        client.predict(name, {"x": [1]})
    with pytest.raises(EspalierError, match="unsupported_media_type"):
        client.predict(name, "loans.pdf")
    with pytest.raises(EspalierError, match="invalid_option"):
        Client("localhost:8000")


def test_ctrl_c_cancels_the_job(client, name):
    def interrupt(job):
        seen.append(job["id"])
        raise KeyboardInterrupt

    seen, noise = [], np.random.default_rng(0).random((20_000, 4))
    with pytest.raises(KeyboardInterrupt):
        client.train(name, noise, target=-1, folds=100, progress=interrupt)
    assert client.job(seen[0])["state"] == "cancelled"
    with pytest.raises(EspalierError, match="model_not_found"):
        client.model(name)


def test_the_pages_example_prints_what_it_shows(server, client, name, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    code, shown = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/client.md").read_text(), re.S)
    exec(code.replace("http://127.0.0.1:8000", server.url).replace('"penguins"', repr(name)), {})
    assert capsys.readouterr().out == shown


def test_rows_that_have_names_are_never_scored_by_position(client, name):
    frame = pd.DataFrame({"a": [1, 2, 1, 2], "b": [2, 1, 1, 2], "y": list("pqpq")})
    client.train(name, frame, target="y", folds=0)
    swapped = frame[["b", "a"]]
    for rows in ([row for _, row in swapped.iterrows()], swapped.itertuples(index=False)):
        assert client.predict(name, rows, version=1)["predictions"] == list("pqpq")
    with pytest.raises(EspalierError, match="its own columns"):
        client.predict(name, swapped, columns=["a", "b"])
