import csv
import io
import re

import pandas as pd
import pytest

from tests.risks import patients, policies


@pytest.fixture
def saved(tmp_path):
    def save(rows):
        pd.DataFrame(rows).to_csv(path := tmp_path / "table.csv", index_label="id")
        return path

    return save


def test_claims_from_training_to_the_monitor(run, saved, api, name):
    file = saved(rows := policies(300))
    shape = "--max-depth", 1, "--ignore", "id", "--folds", 0, "--model", name
    trained = run("train", file, "--target", "claims", "--exposure", "years", *shape).stdout
    assert "Predicts claims per years from 300 rows" in trained
    explained = f"{api.get()['metrics']['training']['deviance_explained']:.3f}"
    assert re.search(rf"deviance_explained +{explained}", trained)
    assert f"deviance_explained {explained}" in run("models", name).stdout
    total = sum(row["claims"] for row in rows)
    assert re.search(
        rf"Claims +Exposure +Rate.*\n +0 +All rows +300 +{total} ", run("tree", name).stdout
    )
    printed = run("predict", name, file, "--id", "id", "--record").stdout
    found = [float(row["expected"]) for row in csv.DictReader(io.StringIO(printed))]
    assert found == api.predict(rows)["expected"]
    ranked = run("rules", name, "--class", "high").stdout
    assert "Ranked by the rate of claims" in ranked
    assert "100.0% of the rows, 100.0% of the exposure and 100.0% of the claims" in ranked
    groups = run("evaluate", name, file, "--by", "area").stdout
    assert re.search("Claims +Exposure +Predicted rate", groups)
    run("outcomes", name, file, "--subject", "id")
    assert re.search(rf"Observed rate.*\n.* 300 +{total} ", run("monitor", name).stdout)
    assert "times is for" in run("predict", name, file, "--times", 1, exits=3).stderr


def test_a_nodes_rate_is_its_claims_over_its_exposure_however_it_is_shrunk(run, api, name):
    api.train(policies(300), target="claims", exposure="years", max_depth=1, shrinkage=50, folds=0)
    claims, exposure, rate, predicted = map(float, run("tree", name).stdout.split()[-4:])
    assert rate == pytest.approx(claims / exposure, rel=2e-3)
    assert predicted != pytest.approx(rate, rel=0.01)


def test_survival_with_its_event_and_times(run, saved, api, name, tmp_path):
    file = saved(rows := [row | {"died": row["died"] + 1} for row in patients(100)])
    train = "train", file, "--target", "days", "--model", name, "--max-depth", 1, "--folds", 0
    refusal, further = run(*train, "--event", "died", exits=3).stderr.splitlines()
    assert "--event-level" in refusal
    lines = [str(at) for at, row in enumerate(rows, 2) if row["died"] == 2][1:20]
    assert further == f'  lines {", ".join(lines)}: "2" could be an event or a censoring.'
    run(*train, "--event-level", 2, exits=2)
    trained = run(*train, "--event", "died", "--event-level", 2).stdout
    assert "Predicts relative risk (time: days, event: died)" in trained
    assert "concordance" in trained
    events = sum(row["died"] == 2 for row in rows)
    assert re.search(
        rf"Events +Median +Risk.*\n +0 +All rows +100 +{events} ", run("tree", name).stdout
    )
    times, curves = ("--times", 100, "--times", 9999), api.predict(rows, times=[100])["survival"]
    run("predict", name, file, *times, "--output", output := tmp_path / "out.parquet")
    written = pd.read_parquet(output)
    assert written[["survival_100"]].to_numpy().tolist() == curves
    assert written["survival_9999"].isna().all()
    text = run("explain", name, file, "--row", 0, *times).stdout
    assert "Row 0: relative risk " in text
    assert f"Survival at 100: {curves[0][0]:.1%}\n  Survival at 9999: unknown" in text
