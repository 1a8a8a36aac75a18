"""Walking a tree that rpart grew beside ours, through the API."""

import csv
import io
from collections import Counter

import numpy as np


def compare(api, reference, table):
    """Count what agrees, what is a tie or a known fault of rpart's, and what is other."""
    rows, cycle = list(csv.DictReader(io.StringIO(table))), reference["weight_cycle"]
    rows = [row | {"_weight": cycle[index % len(cycle)]} for index, row in enumerate(rows)]
    api.train(rows, weight="_weight", **_options(reference))
    ours, theirs = (
        {node["id"]: node for node in nodes} for nodes in (api.nodes(), reference["nodes"])
    )
    tally, same_leaves, waiting = Counter(), {}, [(ours[0], theirs[1])]
    while waiting:
        node, other = waiting.pop()
        if node["samples"] != other["n"]:
            tally["other rows"] += 1
        elif other["leaf"]:
            same_leaves[other["id"]] = node
        elif (flipped := _is_flipped(node, other["primary"])) is None:
            tally["tied splits" if _is_tied(node, other) else "other splits"] += 1
        else:
            tally["same splits"] += 1
            tally[_compare_surrogates(node, other, flipped, max(cycle))] += 1
            children = [ours[node["left"]], ours[node["right"]]][:: -1 if flipped else 1]
            waiting += zip(
                children, (theirs[2 * other["id"]], theirs[2 * other["id"] + 1]), strict=True
            )
    if snipped := [node["id"] for node in same_leaves.values() if node["left"] is not None]:
        api.prune(nodes=snipped)
    expected = [each for each in reference["predictions"] if each["node"] in same_leaves]
    found = api.predict([rows[each["row"]] for each in expected])
    for index, each in enumerate(expected):
        prediction = found["predictions"][index]
        if "probabilities" in each:
            is_same = str(prediction) == each["value"] and np.allclose(
                found["probabilities"][index], each["probabilities"]
            )
        else:
            is_same = np.isclose(prediction, each["value"])
        tally["same predictions" if is_same else "other predictions"] += 1
    return tally


def _options(reference):
    control, parameters = reference["control"], reference.get("parms") or {}
    options = {
        "target": reference["target"],
        "task": reference["task"],
        "categorical": list(reference["levels"]),
        "features": reference["features"],
        "missing": "surrogate",
        "surrogate_style": ("total", "shared")[control["surrogatestyle"]],
        "category_penalty": 0,
        "min_samples_split": control["minsplit"],
        "min_samples_leaf": control["minbucket"],
    }
    if parameters.get("split") == "information":
        options["criterion"] = "entropy"
    if np.max(parameters.get("loss", 0)) > 1:
        classes = reference["classes"]
        costs = [dict(zip(classes, row, strict=True)) for row in parameters["loss"]]
        options["loss"] = dict(zip(classes, costs, strict=True))
    return options


def _is_flipped(split, other):
    """Whether our left is rpart's right. None if the splits are not the same."""
    if split["feature"] != other["feature"]:
        return None
    if "threshold" in other:
        threshold = split.get("threshold", split.get("value"))
        flipped = (other["below_goes"] == "right") != (split.get("operator") == ">")
        return flipped if np.isclose(threshold, other["threshold"], rtol=1e-12) else None
    left = set(split.get("levels", split.get("value")))
    on_our_left = left & {*other["left_categories"], *other["right_categories"]}
    sides = [set(other["left_categories"]), set(other["right_categories"])]
    return bool(sides.index(on_our_left)) if on_our_left in sides else None


def _is_tied(node, other):
    best = other["primary"]["improvement"]
    rivals = [each for each in other["competitors"] if np.isclose(each["improvement"], best)]
    return any(_is_flipped(node, rival) is not None for rival in rivals)


def _rests_on_one_row(surrogate, one_row):
    agreement, adjusted = surrogate["agreement"], surrogate["adjusted_agreement"]
    return "threshold" not in surrogate and adjusted * (1 - agreement) < one_row * (1 - adjusted)


def _compare_surrogates(node, other, flipped, heaviest):
    """Instead of two rows each way, rpart asks a category for two rows that it gets wrong."""
    ours, theirs, one_row = node["surrogates"], other["surrogates"], 1.1 * heaviest / node["weight"]
    our_names, their_names = ({each["feature"] for each in found} for found in (ours, theirs))
    kept = [
        each
        for each in ours
        if each["feature"] in their_names
        or each["operator"] != "in"
        or each["agreement"] < 1 - one_row
    ]
    sound = [
        each
        for each in theirs
        if each["feature"] in our_names or not _rests_on_one_row(each, one_row)
    ]
    is_affected = len(kept) < len(ours) or len(sound) < len(theirs)
    agreements = [[each["agreement"] for each in found] for found in (kept, sound)]
    if is_affected:
        agreements = [each[: min(len(kept), len(sound))] for each in agreements]
    if len(agreements[0]) != len(agreements[1]) or not np.allclose(*agreements):
        return "other surrogates"
    if is_affected:
        return "surrogates changed by rpart's two-row fault"
    is_same = all(
        _is_flipped(mine, its) == flipped
        and np.isclose(mine["adjusted_agreement"], its["adjusted_agreement"])
        for mine, its in zip(kept, theirs, strict=True)
    )
    return "same surrogates" if is_same else "tied surrogates"
