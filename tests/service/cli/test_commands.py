import json
import os
import pty
import re
import signal
import subprocess
import sys

import polars as pl
import pytest
from openpyxl import load_workbook

from tests.server import ESPALIER, ROOT, App, _with, espalier, rows_of

PENGUINS = ROOT / "examples" / "penguins.csv"
ROWS = rows_of(x=[1, 2, 3, 4], y=["a", "a", "=b", "=b"])


def test_help_imports_nothing_heavy():
    code = "import sys, espalier.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"httpx", "numpy", "numba", "pydantic", "fastapi", "polars"} & set(loaded)


def test_the_pages_examples_run(server, name, tmp_path):
    page = (ROOT / "docs/commands.md").read_text()
    page = re.sub(r"(?<= )penguins\b", name, page).replace(
        "--target s", f"--model {name} --target s"
    )
    script, shown = re.findall(r"```\w+\n(.*?)```", page, re.S)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = f"{ESPALIER.parent}{os.pathsep}{os.environ['PATH']}"
    environment = _with({"PATH": path, "ESPALIER_URL": server.url, "no_proxy": "127.0.0.1"})
    done = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    for expected in (shown, "THEN species = Gentoo", "Reason 1:", "is version 1. Before"):
        assert expected in done.stdout
    assert "</html>" in (tmp_path / f"{name}-2.html").read_text()
    assert len(pl.read_csv(tmp_path / "predictions.csv")) == 344


def test_without_a_url_it_uses_the_store_itself(tmp_path):
    store = tmp_path / "store"
    assert (espalier("models", "--store", store).returncode, store.exists()) == (4, False)
    for_a_server = {"ESPALIER_HOST": "0.0.0.0", "ESPALIER_PORT": "tcp://espalier"}
    done = espalier(
        "train", PENGUINS, "--target", "sex", "--store", store, "--json", **for_a_server
    )
    assert json.loads(done.stdout)["model"] == "penguins"
    assert "(missing_target)" in done.stderr
    assert all(line.startswith("Warning: ") for line in done.stderr.splitlines())
    done = espalier("predict", "penguins", PENGUINS, "--chunk-rows", 100, ESPALIER_STORE=str(store))
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 345)


def test_a_terminal_shows_progress_and_ctrl_c_publishes_nothing(tmp_path):
    rows = "".join(f"{n},{n * n % 9973}\n" for n in range(100_000))
    (path := tmp_path / "slow.csv").write_text(f"x,y\n{rows}")
    command = [
        ESPALIER,
        "train",
        path,
        "--target",
        "y",
        "--folds",
        "100",
        "--store",
        tmp_path / "s",
    ]
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stderr=theirs, env=_with({"TERM": "xterm"})) as process:
        os.close(theirs)
        screen = b""
        while not re.search(b"queued|running|reading|growing|validating", screen):
            screen += os.read(ours, 1 << 16)
        process.send_signal(signal.SIGINT)
        while b"published nothing" not in screen:
            screen += os.read(ours, 1 << 16)
    os.close(ours)
    assert (process.returncode, b"Traceback" in screen) == (130, False)
    assert not list((tmp_path / "s").glob("versions/*"))


def test_ids_stay_as_written_and_no_cell_is_a_formula(run, client, name, tmp_path):
    client.train(name, ROWS, target="y", folds=0)
    (tmp_path / "in.csv").write_text("ID,x\n007,1\n\n1.50,4\n=A1,2\n-5,3\n")
    ids = ["007", "1.50", "=A1", "-5"]
    for output in ("o.csv", "o.jsonl", "o.parquet", "o.xlsx"):
        done = run("predict", name, "in.csv", "--id", "id", "-o", output, "--chunk-rows", 3)
        assert "(empty_rows)" in done.stderr
    assert (tmp_path / "o.csv").read_text().splitlines() == [
        "ID,prediction,probability_=b,probability_a,leaf_id",
        *("007,a,0.0,1.0,1", "1.50,'=b,1.0,0.0,2", "'=A1,a,0.0,1.0,1", "-5,'=b,1.0,0.0,2"),
    ]
    assert list(pl.read_ndjson("o.jsonl")["ID"]) == list(pl.read_parquet("o.parquet")["ID"]) == ids
    cells = load_workbook("o.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(each, "s") for each in ids]
    printed = run("predict", name, "in.csv").stdout
    assert [line.split(",")[0] for line in printed.splitlines()] == ["line", "2", "4", "5", "6"]
    explained = run("explain", name, "in.csv", "--id", "ID", "--row", "1.50").stdout
    assert re.findall("^ID .*", explained, re.M) == ["ID 1.50: =b"]


def test_several_targets_get_their_own_columns(run, name):
    run("train", PENGUINS, "--model", name, "--target", "species", "--target", "island")
    header = run("predict", name, PENGUINS).stdout.splitlines()[0].split(",")
    assert {"prediction_species", "probability_island_Dream"} < set(header)
    assert "Leaf" in run("rules", name).stdout
    assert "species, island" in run("models", name).stdout


def test_an_ensemble_is_trained_scored_and_explained_but_has_no_rules(run, client, name):
    options = ("--target", "sex", "--kind", "boosting", "--trees", 4, "--missing-value", "NA")
    assert "boosting with 4 trees" in run("train", PENGUINS, "--model", name, *options).stdout
    table = pl.read_csv(run("predict", name, PENGUINS, "--chunk-rows", 200).stdout.encode())
    assert table.columns == ["line", "prediction", "probability_female", "probability_male"]
    assert list(table["prediction"]) == client.predict(name, PENGUINS)["predictions"]
    explained = run("explain", name, PENGUINS, "--row", 0).stdout
    assert len(re.findall(r"^  Tree \d", explained, re.M)) == 3
    assert "as log odds, from" in explained
    assert "None decides alone" in " ".join(explained.split())
    assert "boosting" in run("models", name).stdout
    for command in ("rules", "prune"):
        assert "This version is an ensemble" in run(command, name, exits=3).stderr


def test_a_refusal_leaves_the_files_as_they_were(run, client, name, tmp_path):
    client.train(name, ROWS, target="y", folds=0)
    files = {"in.csv": "x\n1\n2\n3\noops\n", "out.csv": "earlier"}
    for file, text in files.items():
        (tmp_path / file).write_text(text)
    done = run("predict", name, "in.csv", "-o", "out.csv", "--chunk-rows", 2, "--json", exits=3)
    assert "line 5" in done.stderr
    assert json.loads(done.stdout)["code"] == "invalid_cell"
    run("predict", name, "in.csv", "-o", tmp_path / "in.csv", exits=2)
    run("predict", name, "in.csv", "-o", "nowhere/out.csv", exits=2)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_each_mistake_has_its_exit_code(run, client, name, monkeypatch):
    client.train(name, ROWS, target="y", folds=0)
    train = ("train", PENGUINS, "--model", name, "--target")
    run("train", "absent.csv", "--target", "y", exits=2)
    run(*train, "sex", "--set", "loss={", exits=2)
    run("models", "--url", "http://127.0.0.1", "--store", "here", exits=2)
    run("explain", name, PENGUINS, "--row", 344, exits=2)
    assert 'Did you mean "species"' in run(*train, "specis", exits=3).stderr
    assert "max_depth" in run(*train, "sex", "--set", "max_dept=2", exits=3).stderr
    run("predict", name, PENGUINS, "--id", "ring", exits=3)
    run("rules", "nobody", exits=4)
    run("promote", name, 1, "--expected", 5, exits=5)


def test_the_key_comes_from_the_environment(run, tmp_path, monkeypatch):
    monkeypatch.setattr("espalier_client._sender.sleep", lambda _: None)
    with App(tmp_path / "store", keys=f"ops:audit:{'s' * 32}") as guarded:
        assert "ESPALIER_KEY" in run("models", "--url", guarded.url, exits=6).stderr
        run("models", "--url", guarded.url, ESPALIER_KEY="s" * 32)
    run("models", "--url", guarded.url, exits=7)


def test_a_version_is_exported_and_imported(run, api, client, tmp_path):
    trained = api.train(ROWS)
    run("export", api.model, "--format", "python")
    exec((tmp_path / f"{api.model}-1.py").read_text(), module := {})
    assert module["predict"]({"x": 4})["prediction"] == "=b"
    run("export", api.model, "--format", "espalier", "-o", "saved")
    run("import", "saved", "--format", "espalier", "--model", api.model)
    assert client.version(api.model, 2)["digest"] == trained["digest"]
    assert "not a sound xgboost" in run("import", "saved", "--format", "xgboost", exits=3).stderr


def test_a_removed_champion_is_refused_as_scoring_is(run, client, name):
    client.train(name, ROWS, target="y")
    client.promote(name, 1)
    client.delete_alias(name, alias="champion")
    for command in (["rules"], ["report"], ["export", "--format", "python"]):
        assert "champion" in run(*command, name, exits=4).output
    run("rules", name, "--version", "latest")


@pytest.mark.parametrize("chunking", [[], ["--chunk-rows", 2]])
def test_a_recorded_row_is_erased_by_its_id(run, client, name, tmp_path, chunking):
    client.train(name, ROWS, target="y")
    (tmp_path / "t.csv").write_text("who,x\n" + "".join(f"{name}{at},{at}\n" for at in range(5)))
    run("predict", name, "t.csv", "--id", "who", "--record", *chunking)
    run("explain", name, "t.csv", "--id", "who", "--record", "--row", f"{name}3")
    assert client.erase(f"{name}3")["erased"] == 2


def test_a_broken_feed_is_refused_in_chunks_of_any_size(run, client, name, tmp_path):
    client.train(name, ROWS, target="y")
    (tmp_path / "t.csv").write_text("who,x\n" + "a,\n" * 25)
    assert "missing_feature" in run("predict", name, "t.csv", "--chunk-rows", 3, exits=3).output


def test_training_prunes_unless_told_not_to_and_can_be_tried_and_deleted(run, client, name):
    def trained(*flags):
        command = "train", PENGUINS, "--model", name, "--target", "sex", "--json", *flags
        return json.loads(run(*command).stdout)

    assert (trained("--dry-run")["version"], trained("--no-prune")["pruning"]) == (None, None)
    assert trained("--min-samples-leaf", 0.05)["pruning"]["chosen_by"] == "cross_validation"
    assert "not published" in run("prune", name, "--dry-run").stdout
    run("delete", name, exits=2)
    run("delete", name, "--version", 1)
    assert [each["version"] for each in client.model(name)["versions"]] == [2]
    run("delete", name, "--all")
    run("models", name, exits=4)


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        (["train"], "--target species --no-prune --set prune=true"),
        (["explain", "m"], "--id island --set id=sex"),
        (["explain", "m"], "--row 1 --set only=2"),
        (["evaluate", "m"], "--by year --cut 2008 --set bands=2"),
    ],
)
def test_an_option_is_not_given_both_by_its_flag_and_by_set(run, command, flags):
    assert "given twice" in run(*command, PENGUINS, *flags.split(), exits=2).output
