"""The commands that edit a tree. Their flags must make the edits that the API would."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

from tests.loans import loans

ROWS = pd.DataFrame(loans(400))


@pytest.fixture
def trained(run, name):
    ROWS.to_csv("loans.csv", index=False)
    run("train", "loans.csv", "--model", name, "--target", "y", "--max-depth", 2, "--folds", 0)
    return name


def lines(done):
    return [" ".join(each.split()) for each in done.stdout.splitlines()]


@pytest.mark.parametrize(
    ("flags", "edit"),
    [
        ("--snip", {"snip": True}),
        ("--grow --max-depth 2", {"grow": {"max_depth": 2}}),
        ("--split ticket", {"split": {"feature": "ticket"}}),
        ("--split region --level north", {"split": {"feature": "region", "levels": ["north"]}}),
        (
            "--split income --at 50 --missing left --below grow --max-depth 1",
            {
                "split": {"feature": "income", "threshold": 50, "missing": "left"},
                "below": "grow",
                "max_depth": 1,
            },
        ),
        (
            "--split income --gaps-apart",
            {"split": {"feature": "income", "threshold": None, "missing": "right"}},
        ),
    ],
)
def test_the_flags_make_the_edit(run, client, trained, flags, edit):
    expected = client.edit(trained, edits=[{"node": 0} | edit], publish=False)
    done = run("edit", trained, "--node", 0, *flags.split(), "--note", "Agreed")
    assert client.version(trained, 2)["digest"] == expected["digest"]
    assert f"Edited on version 1: {expected['edits'][0]['text']} (Agreed)" in done.stdout


def test_a_dry_run_prints_the_tree_that_it_would_publish(run, client, trained):
    split = {"feature": "income", "threshold": 100, "missing": "right"}
    Path("edits.json").write_text(json.dumps([{"node": 0, "split": split, "below": "none"}]))
    preview = lines(run("edit", trained, "--edits", "edits.json", "--dry-run"))
    assert len(client.model(trained)["versions"]) == 1
    run("edit", trained, "loans.csv", "--edits", "edits.json")
    assert (printed := lines(run("tree", trained))[-3:]) == preview[-3:]
    assert printed[0].endswith("split by hand")
    label = ROWS.y.value_counts().idxmin()
    low, high = ROWS[ROWS.income <= 100], ROWS[~(ROWS.income <= 100)]
    assert f"income ≤ 100 {len(low)} {(low.y == label).mean():.1%}" in printed[1]
    assert f"income > 100 (or missing) {len(high)} {(high.y == label).mean():.1%}" in printed[2]


def test_candidates_are_listed_best_first_or_along_one_feature(run, client, trained):
    best = client.candidates(trained, 1, 0)["candidates"]
    printed = lines(run("candidates", trained))[3:-1]
    assert [each.split()[0] for each in printed] == [each["feature"] for each in best]
    cuts = re.findall(
        r"ticket ≤ (\S+) +\S+ +(\d+)", run("candidates", trained, "--feature", "ticket").stdout
    )
    assert len(cuts) > 50
    assert [int(rows) for _, rows in cuts] == [(ROWS.ticket <= float(at)).sum() for at, _ in cuts]


def test_flags_that_make_no_edit_are_refused(run, trained):
    for flags, complaint in [
        ("--snip", "needs --node"),
        ("--node 0 --snip --grow", "one of --split"),
        ("--node 0 --snip --at 3", "need --split"),
        ("--node 0 --split income --at 3 --gaps-apart", "one of --at"),
        ("--node 0 --split income --max-depth 3", "needs --grow"),
        ("--node 0 --snip --edits loans.csv", "not both"),
        ("--edits loans.csv", "is not JSON"),
        ("--edits nowhere.json", "unusable_file"),
    ]:
        assert complaint in run("edit", trained, *flags.split(), exits=2, COLUMNS="200").output
    assert "unknown_node" in run("edit", trained, "--node", 99, "--snip", exits=3).output


def test_training_takes_steps(run, client, trained):
    train = ("train", "loans.csv", "--model", trained, "--target", "y", "--max-depth", 1)
    run(*train, "--step", "income=25", "--step", "ticket=0.1")
    assert client.version(trained, 2)["options"]["steps"] == {"income": 25, "ticket": 0.1}
    assert "age=5" in run(*train, "--step", "25", exits=2, COLUMNS="200").output


@pytest.mark.parametrize("command", ["tree", "candidates"])
def test_rates_that_leave_out_the_weights_say_so(run, client, trained, command):
    assert "weights" not in run(command, trained).stdout
    weighted = ROWS.assign(w=1 + 9 * (ROWS.y == "good"))
    client.train(trained, weighted, target="y", weight="w", max_depth=1, folds=0)
    assert "count each row once" in run(command, trained).stdout
