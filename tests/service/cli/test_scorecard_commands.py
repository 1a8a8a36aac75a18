import csv
import io
import json

import pandas as pd

from tests.loans import loans


def test_a_scorecard_from_training_to_its_export(run, api, name, tmp_path):
    pd.DataFrame(rows := loans(300)).to_csv(file := tmp_path / "loans.csv", index=False)
    train = "train", file, "--target", "y", "--model", name, "--kind", "scorecard"
    train += "--favourable", "good", "--max-splits", 4, "--max-depth", 1
    assert "600,50,20" in run(*train, "--points", "600,50", exits=2).output
    trained, card = run(*train, "--points", "600,50,20").stdout, api.get("scorecard")
    assert f"a scorecard of {len(card['terms'])} terms" in trained
    assert api.get()["options"]["points"] == {"score": 600, "odds": 50, "double": 20}

    assert json.loads(run("scorecard", name, "--json").stdout) == card
    printed = [each.strip() for each in run("scorecard", name).stdout.splitlines()]
    lines = [f"{e['points']}  {e['text']}" for term in card["terms"] for e in term["lines"]]
    assert {f"{card['base']}  Base", *lines} <= set(printed)

    scores = api.predict(rows)["scores"]
    table = csv.DictReader(io.StringIO(run("predict", name, file).stdout))
    assert [int(row["score"]) for row in table] == scores
    explained = run("explain", name, file, "--row", 0).stdout
    assert f"Score {scores[0]}, from a base of {card['base']}" in explained

    run("export", name, "--format", "sql", "--score", "-o", "card.sql")
    path, query = f"/models/{name}/versions/1/export", {"format": "sql", "output": "score"}
    assert (tmp_path / "card.sql").read_text() == api.http.get(path, params=query).text
    run("export", name, "--format", "sql", "--score", "--leaf", exits=2)

    run("train", file, "--target", "y", "--model", name, "--max-depth", 1)
    assert "scorecard_only" in run("scorecard", name, exits=3).stderr
