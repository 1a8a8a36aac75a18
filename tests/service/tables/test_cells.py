import csv
import io

import pytest

from tests.server import PENGUINS, checked, codes, rows_of

RECORDS = list(csv.reader(io.StringIO(PENGUINS.decode())))


def as_csv(records, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(records)
    return text.getvalue()


def as_number(cell):
    return float(cell) if cell[:1].isdigit() else cell or None


@pytest.mark.parametrize(
    "table",
    [
        pytest.param(as_csv(RECORDS, delimiter=";"), id="semicolons"),
        pytest.param(as_csv(RECORDS, delimiter="\t"), id="tabs"),
        pytest.param(as_csv(RECORDS, lineterminator="\r"), id="carriage returns"),
        pytest.param(as_csv(RECORDS, quoting=csv.QUOTE_ALL), id="quotes"),
        pytest.param("\ufeff" + as_csv(RECORDS), id="byte order mark"),
        pytest.param(as_csv([[], *RECORDS[:9], [""] * 8, *RECORDS[9:], []]), id="empty rows"),
        pytest.param(as_csv([[*row, ""] for row in RECORDS]), id="an empty column"),
        pytest.param(as_csv([[f" {cell} " for cell in row] for row in RECORDS]), id="spaces"),
        pytest.param(as_csv([row[::-1] for row in RECORDS]), id="columns reversed"),
        pytest.param(
            [dict(zip(RECORDS[0], row, strict=True)) for row in RECORDS[1:]], id="JSON text"
        ),
        pytest.param(
            [dict(zip(RECORDS[0], map(as_number, row), strict=True)) for row in RECORDS[1:]],
            id="JSON numbers",
        ),
    ],
)
def test_one_table_gives_one_model_however_it_is_written(api, table):
    clean, expected = api.train(PENGUINS, target="species"), api.predict(PENGUINS)["predictions"]
    assert api.train(table, target="species")["digest"] == clean["digest"]
    assert api.predict(table)["predictions"] == expected
    assert api.prune(version=1)["digest"] == api.prune(version=2)["digest"]


def feature_of(api, cells, **options):
    version = api.train(rows_of(x=cells, y=("ab" * len(cells))[: len(cells)]), **options)
    return version["features"][0], codes(version)


def test_markers_are_gaps_among_numbers_and_levels_among_words(api):
    feature, warnings = feature_of(api, [1, "5", "NA", "n/a", "NaN", "null", "?", "-", "", None])
    assert (feature["type"], feature["range"], warnings) == ("number", [1, 5], set())
    feature, warnings = feature_of(api, ["NA", "EU"])
    assert (feature["levels"], warnings) == (["EU", "NA"], {"na_as_level"})


def test_a_stray_word_among_numbers_is_named_with_its_line(api):
    table = "x,y\n\n" + "".join(f"{n * 2},{'ab'[n % 2]}\n" for n in range(20)) + "unknown,a\n"
    problem = api.train(table, fails="invalid_cell")
    assert all(word in problem["detail"] for word in ('"unknown"', "categorical", "missing_values"))
    assert [(e["row"], e["line"], e["column"]) for e in problem["errors"]] == [(20, 23, "x")]
    assert api.train(table, categorical="x")["features"][0]["type"] == "category"
    assert api.train(table, missing_values="unknown")["features"][0]["type"] == "number"
    assert api.explain({"x": "unknown"})["path"][0]["observed"] is None


def test_a_declared_sentinel_is_a_gap_in_its_column_alone(api):
    rows = rows_of(x=[1, 2, -999, -999.0], z=[-999, 0, -999, 0], y="aabb")
    version = api.train(rows, missing_values={"x": [-999]})
    assert [feature["range"] for feature in version["features"]] == [[1, 2], [-999, 0]]
    assert api.predictions(x=[-999, "-999.0", -998]) == list("bba")


@pytest.mark.parametrize(
    ("cells", "kind", "warning"),
    [
        ([1, 2, "many", "few"], "category", "mixed_column"),
        ([310, "0310", 5], "category", "leading_zeros"),
        ([10**20 + 12345, 10**20 + 12346], "number", "inexact_integers"),
        (["oak", "Oak"], "category", "similar_levels"),
        ([3, 1, 2, 4], "number", "sequence_column"),
        ([2**60 + 1, 2**60 + 2, 5], "number", "inexact_integers"),
    ],
)
def test_what_was_assumed_is_said(api, cells, kind, warning):
    feature, warnings = feature_of(api, cells)
    assert feature["type"] == kind
    assert warning in warnings


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        ([1, "inf"], "invalid_cell"),
        ([1, "1e999"], "invalid_cell"),
        ([1, [2]], "invalid_cell"),
        (["1,500", "2,250", "3"], "ambiguous_spelling"),
        (["03/04/2025", "05/06/2025"], "ambiguous_spelling"),
        ([None, ""], "no_features"),
    ],
)
def test_what_cannot_be_read_safely_is_refused_and_nothing_is_stored(api, cells, code):
    api.train(rows_of(x=cells, y="aba"[: len(cells)]), fails=code)
    api.get(fails="model_not_found")


def test_ids_are_left_out_unless_named(api):
    rows = rows_of(id=[f"c{n}" for n in range(50)], x=[0, 5] * 25, y="abababaabb" * 5)
    version = api.train(rows)
    assert (version["options"]["features"], codes(version)) == (["x"], {"id_column"})
    assert api.train(rows, features=["id"])["options"]["features"] == ["id"]


def test_dates_are_ordered_and_shown_as_dates(api):
    version = api.train(rows_of(d=["2024-01-01", "2024-03-08", "NA"], y="abb"))
    assert version["features"][0]["range"] == ["2024-01-01", "2024-03-08"]
    assert api.rules()[0] == "IF d <= 2024-02-03 THEN y = a"
    moments = ["2024-02-03", "2024-02-04", "2024-02-03T01:00+02:00", "2024-02-03 00:00:01"]
    assert api.predictions(d=moments) == list("abab")
    assert api.explain({"d": "2024-01-05"})["path"][0]["text"].endswith("on or before 2024-02-03")
    for cell in (20240203, "31/02/2024", "2024-02-30"):
        api.predict([{"d": cell}], fails="invalid_cell")
    api.train(rows_of(d=["2024-01-01T10:00:00", "2024-01-01T10:00:04"], y="ab"))
    assert api.nodes()[0]["threshold"] == "2024-01-01T10:00:02"


@pytest.mark.parametrize(
    ("table", "options", "classes"),
    [
        ("x,y\n1,10\n2,9\n3,NA\n", {}, [9, 10]),
        ("x,y\n1,TRUE\n2,false\n", {}, [False, True]),
        ("x,y\n1,01\n2,1\n", {}, ["01", "1"]),
        ("x,y\n1,1.50\n2,2.5\n", {"task": "classification"}, [1.5, 2.5]),
        ("x,y\n1,1.50\n2,2.5\n", {}, None),
        ("x,y\n1,1\n2,2\n", {"criterion": "squared_error"}, None),
        (rows_of(x=[1, 2], y=["1", "0"]), {}, ["0", "1"]),
        (rows_of(x=[1, 2], y=["true", "false"]), {}, ["false", "true"]),
        (rows_of(x=[1, 2], y=[2**60 + 1, 2**60 + 2]), {}, [2**60 + 1, 2**60 + 2]),
        (rows_of(x=range(21), y=range(21)), {}, None),
    ],
)
def test_labels_come_back_as_they_went_in(api, table, options, classes):
    version = api.train(table, **options)
    assert repr(version["classes"]) == repr(classes)
    assert version["task"] == ("classification" if classes else "regression")
    assert version["leaves"] > 1


def test_rows_without_a_target_are_dropped_aloud(api):
    version = api.train(rows_of(x=[1, 5, 9], y=["a", None, "b"]))
    assert (version["rows"], version["warnings"][0]["rows"]) == (2, [1])


def test_a_row_of_no_weight_has_no_effect_at_all(api):
    rows = rows_of(x=[1, 9], c="ss", w=[1, 2], y="ab")
    weightless = {"x": 2, "c": "t", "w": 0, "y": "z"}
    with_it, without = api.train([*rows, weightless], weight="w"), api.train(rows, weight="w")
    assert (with_it["digest"], with_it["features"]) == (without["digest"], without["features"])
    assert api.prune(version=1, alpha=0)["leaves"] == 2
    for weight in (-1, None):
        api.train([*rows, weightless | {"w": weight}], weight="w", fails="invalid_weight")


def test_names_match_loosely_only_where_one_fits_and_row_by_row(api):
    api.train(rows_of(Age=[1, 9], y="ab"))
    assert api.predict([{" age ": 1}, {"Age": 9, "age": 1}, {"AGE": "9"}])["predictions"] == list(
        "abb"
    )
    api.predict([{"age": 1, "AGE": 9}], fails="missing_feature")
    api.train(rows_of(Age=[1, 9], age=[0, 0], y="ab"))
    api.predict([{"age": 9}], fails="missing_feature")


def test_absent_keys_are_accepted_only_on_request(api):
    version = api.train([{"x": 1, "y": "a"}, {"x": 5, "y": "b"}, {"y": "b"}])
    assert "absent_keys" in codes(version)
    assert api.predict([{"x": 1}, {}], fails="missing_feature")["errors"][0]["row"] == 1
    assert api.predict([{}], absent="missing")["predictions"] == ["b"]
    assert api.predict([{}, {"x": None}], absent="zero")["predictions"] == ["a", "b"]


def test_strict_turns_warnings_into_refusals(api):
    api.train(rows_of(x=[1, 1, 9, 9], c="stst", y="abba"))
    odd_number, odd_level = [{"x": 10, "c": "s"}], [{"x": 1, "c": "u"}]
    assert codes(api.predict(odd_number, strict=["unseen_category"])) == {"outside_training_range"}
    api.predict(odd_number, strict=True, fails="outside_training_range")
    api.post("/revise", strict=["unseen_category"])
    api.predict(odd_level, strict=False, fails="unseen_category")
    assert api.predict(odd_level, version=1)["version"] == 1


def test_arrays_need_names_unless_their_order_cannot_change(api):
    api.train([[1, 0, "a"], [9, 0, "b"]], columns=["z", "c", "y"])
    assert api.predict([[0, 9]], columns=["c", "z"])["predictions"] == ["b"]
    assert api.predict([[9, 0]], version=1)["predictions"] == ["b"]
    api.predict([[9, 0]], fails="columns_required")
    api.predict([[9]], version=1, fails="ragged_row")
    assert api.train([[1, "a"], [9, "b"]], target=-1)["target"] == "x1"
    assert api.predict([[9]])["predictions"] == ["b"]
    assert api.prune(alpha=0)["leaves"] == 2


def test_no_rows_give_empty_lists_but_a_header_is_still_checked(api):
    api.train(rows_of(x=[1, 9], c="st", y="ab"))
    for table in ([], "x,c\n"):
        answer = api.predict(table)
        assert answer["predictions"] == answer["probabilities"] == answer["leaf_ids"] == []
        assert api.post("/explain", table)["explanations"] == []
    assert "--data-binary" in api.predict("x,c1,s9,t", fails="missing_feature")["detail"]


@pytest.mark.parametrize(
    ("table", "code", "line"),
    [
        ("x,y\n1,a\n2\n", "ragged_row", 3),
        ('x,y\n1,"a\nb"\n2,b,c\n', "ragged_row", 4),
        ('x,y\n1,"a\n2,b\n', "invalid_csv", 2),
        ("x,x,y\n1,2,a\n", "duplicate_column", None),
        ("x,y\n1,a\n".encode("utf-16-le"), "invalid_encoding", None),
        ("x,y\n", "empty_table", None),
        ("", "empty_table", None),
    ],
)
def test_a_broken_file_is_refused_by_its_cause(api, table, code, line):
    errors = api.train(table, fails=code)["errors"]
    assert [error["line"] for error in errors] == ([line] if line else [])


def test_a_file_may_name_its_encoding_and_hold_inch_marks(api):
    response = api.http.post(
        "/train",
        params={"model": api.model, "target": "y"},
        content='x,y\n5" nail,café\nscrew,tea\n'.encode("cp1252"),
        headers={"Content-Type": "text/csv; charset=windows-1252"},
    )
    version = checked(response)
    assert (version["classes"], version["features"][0]["levels"]) == (
        ["café", "tea"],
        ['5" nail', "screw"],
    )


def test_a_line_of_empty_cells_is_never_skipped_in_silence(api):
    api.train(rows_of(a=[1, 9], b=[0, 0], y="ab"))
    assert codes(api.predict("a,b\n1,0\n,\n")) == {"empty_rows"}
    assert codes(api.predict("a,b\n1,0\n\n")) == set()
    assert codes(api.predict("c,d\n1,0\n", absent="missing")) == {"absent_keys"}


def test_a_header_may_hold_other_separators_and_line_ends(api):
    assert api.train('"a\nb";c;y\n1;2;a\n5;2;b\n')["options"]["features"] == ["a\nb", "c"]
    url, tabs = f"/train?model={api.model}&target=y", {"Content-Type": "text/tab-separated-values"}
    assert (
        checked(api.http.post(url, content="a, b, c\ty\n1\tp\n5\tq\n", headers=tabs))["leaves"] == 2
    )
    odd = {"Content-Type": "text/csv; charset=utf-7"}
    checked(api.http.post(url, content="x,y\n+2AA-,a\n", headers=odd), "invalid_encoding")
    assert "--data-binary" in api.predict("a,b1,0,0", fails="duplicate_column")["detail"]


def test_declared_gaps_match_as_levels_do(api):
    cells = ["-999", "-999.0", "Unknown", "s"]
    feature, _ = feature_of(api, cells, categorical=["x"], missing_values=[-999, "unknown"])
    assert feature["levels"] == ["s"]


def test_a_code_that_json_has_rounded_is_no_level(api):
    api.train(rows_of(x=[10**20 + 12345, 5], y="ab"), categorical=["x"], fails="invalid_cell")


def test_the_advice_for_sparse_rows_follows_the_training(api):
    api.train([{"x": 5, "y": "a"}, {"y": "b"}], absent="zero")
    assert 'absent to "zero"' in api.predict([{}], fails="missing_feature")["detail"]
