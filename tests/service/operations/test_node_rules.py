"""Every node's rule, read as a person would and tried on the training rows."""

import re

import pandas as pd
import pytest

from tests.loans import loans


def holds(test, table):
    name, operator, bound, or_missing = re.fullmatch(
        r"(\w+) (<=|>|is) (.+?)( \(or missing\))?", test
    ).groups()
    cells = table[name]
    if operator != "is":
        number = float(bound.replace(",", ""))
        fits = cells <= number if operator == "<=" else cells > number
    elif bound in ("missing", "present"):
        fits = cells.isna() == (bound == "missing")
    else:
        fits = cells.isin(bound.removeprefix("one of ").split(", "))
    return fits | (cells.isna() & bool(or_missing))


@pytest.mark.parametrize("seed", range(3))
def test_each_nodes_rule_is_true_of_just_its_rows(api, seed):
    table = pd.DataFrame(rows := loans(400, seed))
    api.train(rows, max_depth=6)
    nodes = {node["id"]: node for node in api.nodes()}
    parents = {node[side]: node for node in nodes.values() for side in ("left", "right")}
    root, *others = nodes.values()
    assert root["rule"] == f"ALWAYS y = {root['prediction']}"
    for node in others:
        tests, outcome = node["rule"].removeprefix("IF ").split(" THEN ")
        fits = pd.concat([holds(each, table) for each in tests.split(" AND ")], axis=1).all(axis=1)
        assert (fits.sum(), outcome) == (node["samples"], f"y = {node['prediction']}")
        if table[fits][parents[node["id"]]["feature"]].isna().any():
            assert node["or_missing"]
        elif node["or_missing"]:
            assert re.search(r"income [^A]*missing", node["rule"])
    assert any(node["or_missing"] for node in others)
    assert all(nodes[each["leaf"]]["rule"] == each["rule"] for each in api.get("rules")["rules"])
