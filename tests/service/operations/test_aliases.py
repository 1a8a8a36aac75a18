from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server import checked, codes, rows_of


@pytest.fixture
def three(api):
    for n in (1, 2, 3):
        api.train(rows_of(x=[0, 9], y=[f"v{n}", "other"]))
    return api


def test_the_champion_answers_by_default_and_pruning_takes_the_latest(three):
    assert codes(three.predict([{"x": 0}])) == {"no_champion"}
    three.promote(1)
    three.promote("latest", name="Challenger")
    answer = three.predict([{"x": 0}])
    assert (answer["version"], answer["predictions"], answer["warnings"]) == (1, ["v1"], [])
    assert three.predict([{"x": 0}], version="CHALLENGER")["version"] == 3
    assert three.get(version="challenger")["version"] == 3
    assert three.prune(alpha=0)["parent"] == 3
    assert three.post("/revise", strict=True)["parent"] == 1
    assert checked(three.http.get(f"/models/{three.model}"))["aliases"] == {
        "challenger": 3,
        "champion": 1,
    }
    assert (
        '"champion"' in three.predict([], version="champoin", fails="version_not_found")["detail"]
    )


def test_of_many_moves_that_expect_one_place_exactly_one_wins(three):
    three.promote(1, expected=None)
    three.promote(2, expected=None, fails="alias_moved")
    path = f"/models/{three.model}/aliases/champion"
    with ThreadPoolExecutor(12) as pool:
        moves = pool.map(
            lambda n: three.http.put(path, json={"version": 2 + n % 2, "expected": 1}), range(12)
        )
        assert sorted(each.status_code for each in moves) == [200] + [409] * 11
    assert len(three.alias()["history"]) == 2


def test_rolling_back_twice_goes_back_two_moves(three):
    three.alias("POST", fails="alias_not_found")
    for version in (1, 2, 2, 3):
        three.promote(version, note=f"to {version}")
    three.alias("POST", expected=2, fails="alias_moved")
    assert [three.alias("POST")["version"] for _ in range(2)] == [2, 1]
    three.alias("POST", fails="cannot_roll_back")
    assert [(m["action"], m["from"], m["to"], m["note"]) for m in three.alias()["history"]] == [
        ("move", None, 1, "to 1"),
        ("move", 1, 2, "to 2"),
        ("move", 2, 3, "to 3"),
        ("rollback", 3, 2, None),
        ("rollback", 2, 1, None),
    ]


def test_a_removed_champion_does_not_fall_through_to_the_latest(three):
    three.promote(2)
    three.alias("DELETE")
    three.predict([{"x": 0}], fails="version_not_found")
    three.alias(fails="alias_not_found")
    three.alias("DELETE", fails="alias_not_found")
    assert three.alias("POST")["version"] == 2


def test_a_version_cannot_be_deleted_under_an_alias(three):
    versions = f"/models/{three.model}/versions"
    three.promote(1)
    checked(three.http.delete(f"{versions}/1"), "version_in_use")
    three.promote(2)
    checked(three.http.delete(f"{versions}/1"))
    assert "deleted" in three.alias("POST", fails="cannot_roll_back")["detail"]
    three.promote(1, fails="version_not_found")
    for name in ("latest", "7"):
        three.promote(2, name=name, fails="invalid_option")


def test_a_move_warns_of_what_would_break_callers(api):
    api.train(rows_of(x=[0, 9], y="ab"))
    api.train(rows_of(z=[0, 9], y="ac"))
    # Until there is a champion, callers get the latest.
    assert api.promote(2, publish=False)["warnings"] == []
    assert api.promote(1)["warnings"][0]["column"] == "x"
    foreseen = api.promote(2, publish=False)
    assert (foreseen["version"], api.alias()["version"], len(foreseen["history"])) == (2, 1, 1)
    assert (warnings := api.promote(2)["warnings"]) == foreseen["warnings"]
    assert [(each["code"], each.get("column")) for each in warnings] == [
        ("newly_required", "z"),
        ("different_outcomes", None),
    ]


def test_an_alias_says_where_a_rollback_would_take_it(three):
    assert [three.promote(number)["previous"] for number in (1, 2, 3)] == [None, 1, 2]
    assert (three.alias("POST", publish=False)["version"], three.alias()["version"]) == (2, 3)
    three.alias("DELETE", publish=False)
    assert three.alias("POST")["previous"] == 1
    three.http.delete(f"/models/{three.model}/versions/1").raise_for_status()
    assert three.alias()["previous"] is None
    three.alias("POST", publish=False, fails="cannot_roll_back")


def test_a_move_checks_the_stored_file_even_of_a_loaded_version(own_server):
    api = own_server.api("m")
    api.train(rows_of(x=[0, 9], y="ab"))
    api.predictions(x=[0])
    (file,) = (own_server.store / "versions").iterdir()
    api.train(rows_of(x=[0, 9], y="ba"))
    api.promote(2)
    file.write_bytes(b"damaged")
    api.promote(1, fails="damaged_version")
    assert api.predictions(x=[0]) == ["b"]
