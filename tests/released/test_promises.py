"""What a release offered keeps working, and what it stored still opens."""

import json
import shutil
from pathlib import Path

import pytest

from espalier.store.version import FORMAT
from tests.released import pinned
from tests.released.surface import surface
from tests.server import App, checked, espalier

HERE = Path(__file__).parent
WORDING = ("message", "detail", "text", "rule", "note", "where")


def test_the_surface_is_the_one_that_is_listed(server):
    listed = set((HERE / "surface.txt").read_text().splitlines())
    found = surface(server.http.get("/openapi.json").json())
    assert listed - found == set(), "Callers rely on these. A line may widen, and never narrow."
    assert found - listed == set(), "These would become promises. If so, add them to surface.txt."


def assert_still_says(now, then, place):
    """An answer may gain fields, and its sentences may be reworded."""
    if isinstance(then, dict):
        for name in then.keys() - WORDING:
            assert_still_says(now[name], then[name], f"{place}.{name}")
    elif isinstance(then, list):
        for at, pair in enumerate(zip(now, then, strict=True)):
            assert_still_says(*pair, f"{place}[{at}]")
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then), place


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_store_and_database_of_each_format_open_whole(number, tmp_path):
    store = shutil.copytree((folder := HERE / f"format-{number}") / "store", tmp_path / "store")
    assert "all sound" in espalier("verify", "--store", store).stdout
    with App(store) as server:
        for line in (folder / "answers.jsonl").read_text().splitlines():
            method, path, body, then = json.loads(line)
            assert_still_says(checked(server.http.request(method, path, json=body)), then, path)
        assert server.api("tree").prune(folds=3)["version"] == 5


def test_fresh_trainings_and_their_answers_are_as_pinned(server):
    assert_still_says(pinned.answers(server), json.loads(pinned.FILE.read_text()), "")
