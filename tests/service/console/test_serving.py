"""What the server does for the console, seen without a browser."""

import pytest

from tests.server import PENGUINS, checked


@pytest.mark.parametrize("path", ["/", "/console/main.js", "/console/drawing/drawing.css"])
def test_every_file_comes_under_a_strict_policy_and_can_be_cached(server, path):
    headers = server.http.get(path).headers
    policy = headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert headers["x-content-type-options"] == "nosniff"
    assert server.http.get(path, headers={"If-None-Match": headers["etag"]}).status_code == 304


@pytest.mark.parametrize("name", ["", "kit", "nothing.js", "..%2Freport/templates/report.css"])
def test_only_the_consoles_own_files_are_served(server, name):
    checked(server.http.get(f"/console/{name}"), "not_found")


@pytest.mark.parametrize("cost", ["impurity", "error"])
def test_a_preview_is_the_tree_that_pruning_would_publish(api, cost):
    api.train(PENGUINS, target="sex", missing_values="NA", shrinkage=5, prune=True, folds=3)
    path = api.get("pruning", cost=cost)["path"]
    steps = [path[0], path[len(path) // 2], path[-1]]
    previews = [api.get("tree", alpha=step["alpha"], cost=cost)["nodes"] for step in steps]
    assert api.get()["version"] == 1
    for step, preview in zip(steps, previews, strict=True):
        assert api.prune(alpha=step["alpha"], cost=cost, folds=0)["leaves"] == step["leaves"]
        assert api.nodes() == preview == api.get("tree", alpha=step["alpha"])["nodes"]


def test_a_preview_needs_a_sound_alpha(penguins):
    penguins.get("tree", cost="error", fails="conflicting_options")
    for alpha in (-1, "nan", "inf", "low"):
        penguins.get("tree", alpha=alpha, fails="invalid_option")
