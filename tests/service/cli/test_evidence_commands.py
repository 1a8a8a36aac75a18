"""The commands of evidence and monitoring. What they print must be the API's own figures."""

import json

import pandas as pd
import pytest

from tests.loans import loans
from tests.server import App, espalier


def saved(rows, name="rows.csv"):
    pd.DataFrame(rows).to_csv(name, index=False)
    return name


def words(done):
    return " ".join(done.stdout.split())


def ranged(value, interval, form=".3f"):
    return f"{value:{form}} [{interval[0]:{form}}, {interval[1]:{form}}]"


@pytest.mark.parametrize(
    ("flags", "holdout"),
    [
        (["0.25"], 0.25),
        (["25%"], 0.25),
        (["year", "--from", 2023], {"column": "year", "from": "2023"}),
        (["year", "--level", 2020], {"column": "year", "levels": ["2020"]}),
    ],
)
def test_training_holds_rows_out_and_says_how_it_did_on_them(run, client, name, flags, holdout):
    file = saved([row | {"year": 2020 + at % 4} for at, row in enumerate(loans(400))])
    flags = ["--target", "y", "--protected", "region", "--max-depth", 2, "--holdout", *flags]
    done, made = run("train", file, "--model", name, *flags), client.version(name, 1)
    assert (made["options"]["holdout"], made["options"]["protected"]) == (holdout, ["region"])
    scores = made["metrics"]["holdout"]
    assert ranged(scores["auc"], scores["intervals"]["auc"]) in done.stdout
    assert "Held out 100 rows" in done.stdout


def test_flags_that_cannot_be_meant_are_refused_before_any_work(run, name):
    train = ("train", file := saved(loans(20)), "--model", name, "--target", "y")
    for arguments, complaint in [
        ((*train, "--holdout", "region"), "is not a share"),
        ((*train, "--from", "2024"), "need --holdout"),
        ((*train, "--holdout", "region", "--from", 1, "--level", "a"), "not both"),
        (("revise", name, "--cutoff", "0.3"), "bad=0.3"),
        (("revise", name, "--clear", "kind"), "give one of"),
        (("revise", name, "--clear", "cutoff", "--cutoff", "bad=0.3"), "given and cleared"),
        (("evaluate", name), "one of a FILE"),
        (("evaluate", name, file, "--decisions"), "one of a FILE"),
        (("evaluate", name, file, "--since", "2025-01-01"), "among --decisions"),
        (("evaluate", name, file, "--bands", 2, "--cut", 5), "not both"),
    ]:
        assert complaint in run(*arguments, exits=2, COLUMNS="200").stderr
    run("monitor", name, exits=4)


def test_a_revision_sets_and_clears_policy(run, client, name):
    client.train(name, loans(200), target="y", max_depth=2, favourable="good")
    done = run("revise", name, "--cutoff", "bad=0.3", "--fixed", "record")
    assert "bad from a probability of 0.3; good is favourable; fixed: record" in done.stdout
    made = json.loads(run("revise", name, "--clear", "cutoff", "--json").stdout)
    assert (made["version"], made["options"]["cutoff"]) == (3, None)
    assert made["options"]["fixed"] == ["record"]


def test_rules_are_ranked_and_have_sql_only_if_asked(run, client, name):
    client.train(name, loans(400), target="y", max_depth=2, holdout=0.3)
    rules = client.rules(name, 1, class_="bad", dialect="mysql")["rules"]
    printed = run("rules", name, "--class", "bad").stdout
    assert [each for each in printed.splitlines() if "THEN" in each] == [r["rule"] for r in rules]
    assert "WHERE" not in printed
    assert rules[0]["where"] in run("rules", name, "--class", "bad", "--dialect", "mysql").stdout
    run("rules", name, "--class", "worse", exits=3)


def test_an_evaluation_shows_differences_swaps_and_ratios(run, client, name):
    client.train(name, loans(600), target="y", max_depth=1)
    client.train(name, loans(600), target="y", max_depth=3, cutoff={"bad": 0.3})
    command = ("evaluate", name, saved(loans(500, 1)), "--version", 2, "--against", 1)
    command += ("--by", "income", "--cut", 100, "--reference", "100 and over")
    found, printed = json.loads(run(*command, "--json").stdout), words(run(*command))
    gap, swap = found["comparison"]["differences"]["auc"], found["comparison"]["swaps"][0]
    assert ranged(gap["difference"], gap["interval"], "+.3f") in printed
    bad = ranged(swap["observed"]["bad"], swap["interval"]["bad"], ".1%")
    assert f"good bad {swap['rows']} {swap['share']:.1%} {swap['outcomes']} {bad}" in printed
    (low,) = (each for each in found["groups"] if each["group"] == "under 100")
    ratio = low["ratios"]["observed"]["good"]
    assert f"{low['observed'][1]:.1%} {ranged(ratio['ratio'], ratio['interval'], '.2f')}" in printed
    unlabelled = saved(pd.DataFrame(loans(50, 1)).drop(columns="y"))
    done = run("evaluate", name, unlabelled, "--against", 1, "--by", "region")
    assert "(unlabelled)" in done.stderr
    assert "Predicted bad" in done.stdout


def test_outcomes_reach_the_monitor_and_a_challenger(run, client, name):
    client.train(name, loans(1000), target="y", max_depth=2, holdout=0.3)
    assert "(no_decisions)" in run("monitor", name).stderr
    rows = pd.DataFrame(loans(400, 1, raise_=60)).rename_axis("who").reset_index()
    run("predict", name, saved(rows), "--record", "--subject", "who")
    assert "No outcomes are known yet" in run("monitor", name).stdout
    file = saved(pd.concat([rows[:300], rows[:1].assign(who=-1)]))
    run("outcomes", name, file, exits=3)
    done = run("outcomes", name, file, "--subject", "who")
    assert "300 outcomes matched a decision, and 1 did not." in done.stdout
    assert "(unmatched_outcomes)" in done.stderr

    (period,) = json.loads(run("monitor", name, "--json").stdout)["periods"]
    printed = words(run("monitor", name, "--class", "good"))
    observed = ranged(period["observed"]["good"], period["intervals"]["good"], ".1%")
    auc = ranged(period["metrics"]["auc"], period["metrics"]["intervals"]["auc"])
    assert (
        f"{period['start'][:7]} 1 300 {period['expected']['good']:.1%} {observed} {auc}" in printed
    )
    assert f"{period['coverage']['bad']:.0%} of bad" in printed
    assert period["alerts"][0]["message"] in printed
    run("monitor", name, "--class", "worse", exits=2)
    assert "400 rows" in run("evaluate", name, "--decisions", "--since", "2020-01-01").stdout
    assert "300 rows" in run("evaluate", name, "--holdout").stdout
    run("evaluate", name, "--decisions", "--until", "2020-01-01", exits=3)


@pytest.mark.parametrize("target", ["ticket", ["y", "record"], ["ticket", "income"]])
def test_each_view_takes_a_regression_and_several_targets(run, client, name, target):
    for depth in (1, 2):
        client.train(name, loans(300), target=target, max_depth=depth, holdout=0.3)
    ids = client.predict(name, rows := loans(200, 1), version=1, record=True)["decisions"]
    run("outcomes", name, saved(pd.DataFrame(rows).fillna(99).assign(decision=ids)))
    (period,) = client.monitor(name)["periods"]
    is_number = "mean" in period["observed"]
    observed = (
        f"{period['observed']['mean']:.3f}" if is_number else f"{period['observed']['bad']:.1%}"
    )
    assert observed in run("monitor", name, *([] if is_number else ["--class", "bad"])).stdout
    printed = run("evaluate", name, "--decisions", "--against", 1, "--by", "region").stdout
    for expected in (
        "Difference",
        "decided differently",
        "Observed mean" if is_number else "Observed bad",
    ):
        assert expected in printed


def test_the_log_of_a_local_store_is_monitored_without_a_server(tmp_path):
    rows = [row | {"subject": at} for at, row in enumerate(loans(60))]
    with App(store := tmp_path / "store") as server:
        server.api("m").train(rows, max_depth=1)
        server.api("m").predict(rows, record=True, subject="subject")
    file = saved(rows, tmp_path / "rows.csv")
    assert "60 outcomes matched" in espalier("outcomes", "m", file, "--store", store).stdout
    (period,) = json.loads(espalier("monitor", "m", "--json", "--store", store).stdout)["periods"]
    assert (period["decisions"], period["outcomes"]) == (60, 60)
