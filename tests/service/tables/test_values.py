"""Values as other programs write them, typed or as text."""

import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from espalier.tables.cells.arrays import array_of, read_at_once
from espalier.tables.cells.cells import Kind, read_cell
from tests.server import codes, rows_of
from tests.service.tables.saving import (
    CSV,
    PARQUET,
    XLSX,
    as_csv,
    as_parquet,
    as_workbook,
    send,
)


def table(cells, separator=",", y=None):
    labels = y or ["ab"[2 * at >= len(cells)] for at in range(len(cells))]
    return as_csv([["x", "y"], *zip(cells, labels, strict=True)], separator)


def feature(api, body, *media_type, **options):
    return send(api, "/train", body, *media_type, **options)["features"][0]


def observed(api, body, *media_type, **options):
    found = send(api, "/explain", body, *media_type, **options)["explanations"]
    return [each["path"][0]["observed"] for each in found]


def test_arrays_are_read_as_their_cells_are():
    dice, quick = random.Random(0), 0
    parts = ["0", "1", "7", "25", "234", "-", "-", ".", ".", "e", "+", " ", "9007199254740993"]
    moments = ["2024-02-29", "2023-02-29", "0000-01-01", "2024-01-01 10", "2024-01-01T10:00:01.5"]
    moments += ["2024-01-01T10:00Z", "2024-01-01T10:00-06:00", "2024-01-01T10:00+0000"]
    for _ in range(1500):
        texts = ["".join(dice.choices(parts, k=dice.randrange(5))) for _ in range(3)]
        cells = dice.choice([texts, dice.choices(moments, k=2), [*texts, 1.234, True, None, 2**63]])
        for cell, kind, value in zip(cells, *read_at_once(array_of(cells)), strict=True):
            if kind != Kind.WORD:
                quick += 1
                assert (kind, value) == pytest.approx(read_cell(cell), rel=0, abs=0, nan_ok=True), (
                    cell
                )
    assert quick > 2000


@pytest.mark.parametrize("cells", [["5.503", "850", "12.100", "40"], ["5.503", "12.100"]])
def test_thousands_in_a_semicolon_file_are_not_taken_for_fractions(api, cells):
    detail = send(api, "/train", body := table(cells, ";"), fails="ambiguous_spelling")["detail"]
    assert all(word in detail for word in ("5503", "5.503", "decimal"))
    assert feature(api, table(cells))["range"][0] == 5.503
    assert feature(api, table([40, 12100]))["range"] == [40, 12100]
    send(api, "/predict", body, fails="ambiguous_spelling")
    as_text = as_workbook([["x"], *([cell] for cell in cells)])
    send(api, "/predict", as_text, XLSX, fails="ambiguous_spelling")
    assert observed(api, body, decimal=",")[0] == 5503
    assert observed(api, table([*cells, "1.200,5"], ";"))[0] == 5503


@pytest.mark.parametrize("gap", [".", r"\N", "<NA>", "None", "NaT"])
def test_other_programs_gaps(api, gap):
    cells = [gap if at % 4 == 0 else at * 3 for at in range(40)]
    assert feature(api, table(cells)) == feature(api, table(["" if c == gap else c for c in cells]))


def test_a_databases_null_is_no_level(api):
    assert feature(api, table(["oak", r"\N", "elm", "elm"]))["levels"] == ["elm", "oak"]
    assert codes(send(api, "/predict", table([r"\N"]))) == set()


@pytest.mark.parametrize("word", ["<1.0", "#DIV/0!", "pending"])
def test_words_among_numbers_are_named_however_many(api, word):
    cells = [word if at % 3 == 2 else at + 0.5 for at in range(60)]
    for body in (table(cells), table(range(60), y=cells)):
        problem = send(api, "/train", body, fails="invalid_cell")
        assert (word in problem["detail"], problem["errors"][0]["line"]) == (True, 4)


def test_few_numbers_beside_words_are_levels_but_many_with_a_unit_are_not(api):
    assert feature(api, table(["1", "2", "3", "4+"] * 9))["type"] == "category"
    problem = send(api, "/train", table([f"{n} kg" for n in range(60)]), fails="invalid_cell")
    assert "unit" in problem["detail"]


def test_labels_stay_apart_as_they_are_written(api):
    def classes(labels, **options):
        return send(api, "/train", table(range(3), y=labels), task="classification", **options)

    assert classes(["1.1", "1.10", "1.2"])["classes"] == ["1.1", "1.10", "1.2"]
    assert classes(["1", "1.0", "２"])["classes"] == [1, 2]  # noqa: RUF001
    for odd in ("leave.", "LEAVE", "ｌｅａｖｅ"):  # noqa: RUF001
        detail = classes(["leave", odd, "leave"], fails="invalid_target")["detail"]
        assert all(word in detail for word in (f'"{odd}"', '"leave"', "line 3", "categorical"))
    assert classes(["a", "A", "A+"], categorical="y")["classes"] == ["A", "A+", "a"]


@pytest.mark.parametrize(
    ("cells", "ends"),
    [
        (["2019-12", "2020-02"], ["2019-12-01", "2020-02-01"]),
        (["Dec-19", "Q2 2020"], ["2019-12-01", "2020-04-01"]),
        (
            ["2020-03-01 10:00 EST", "2020-04-01 10:00 EDT"],
            ["2020-03-01T15:00:00", "2020-04-01T14:00:00"],
        ),
        (
            ["3/13/2020 9:05\u202fAM", "3/13/2020 1:00\u202fPM"],
            ["2020-03-13T09:05:00", "2020-03-13T13:00:00"],
        ),
        (["9:30", "18:15"], [34_200, 65_700]),
        (["12:05 AM", "1:00 pm"], [300, 46_800]),
        (["-1 days +23:00:00", "26:00:30"], [-3600, 93_630]),
        (["PT1M30S", "2 days"], [90, 172_800]),
    ],
)
def test_months_stamps_and_clocks_are_in_their_own_order(api, cells, ends):
    assert feature(api, table(cells))["range"] == ends
    assert observed(api, table(cells)) == ends


def test_a_clock_is_no_plain_number_and_an_unknown_zone_no_level(api):
    send(api, "/train", table([1, 90_000]))
    send(api, "/train", table(["23:10", "59:59", "1:02:03"]), fails="ambiguous_spelling")
    send(api, "/predict", table(["18:15"]), fails="invalid_cell")
    send(api, "/train", table([f"2020-03-0{n} 10:00 IST" for n in (1, 2)]), fails="invalid_cell")


@pytest.mark.parametrize("is_typed", [False, True])
def test_a_lost_offset_is_refused(api, is_typed):
    times = ["2024-01-01T10:00:00-06:00", "2024-01-01T14:00:00-06:00"]
    typed = as_parquet({"x": pa.array(map(datetime.fromisoformat, times)), "y": ["a", "b"]})
    sent = (typed, PARQUET) if is_typed else (table(times), CSV)
    send(api, "/train", *sent)
    bare = [each[:-6] for each in times]
    assert "-06:00" in api.predict(rows_of(x=bare), fails="ambiguous_spelling")["detail"]
    assert api.predictions(x=["2024-01-01T16:00Z", times[1]]) == ["a", "b"]
    assert api.prune(alpha=0, folds=0)["leaves"] == 2
    id_ = send(api, "/predict", *sent, record=True)["decisions"][1]
    assert api.http.get(f"/decisions/{id_}").json()["matches"]


def test_two_digit_years_that_straddle_the_century_ask(api):
    body = table(["13/01/29", "13/01/31"])
    detail = send(api, "/train", body, fails="ambiguous_spelling")["detail"]
    assert all(word in detail for word in ("1931", "2031", "last_year"))
    assert feature(api, body, last_year=2060)["range"] == ["2029-01-13", "2031-01-13"]
    assert observed(api, table(["13/01/40"])) == ["2040-01-13"]
    assert feature(api, table(["13/01/98", "13/01/03"]))["range"] == ["1998-01-13", "2003-01-13"]
    send(api, "/predict", body, fails="ambiguous_spelling")


def test_a_year_that_came_first_in_training_comes_first_in_scoring(api):
    send(api, "/train", table(["24/01/25", "25/12/24"]), date_order="ymd")
    assert observed(api, table(["25/11/24"])) == ["2025-11-24"]


def test_flags_are_one_however_they_are_written(api):
    api.train(rows_of(x=[True, False], y="ab"))
    answer = api.predict(rows_of(x=[1, 0, "1.0", "0", "TRUE", "f"]))
    assert (answer["predictions"], answer["warnings"]) == (list("ababab"), [])
    api.train(rows_of(x=[1, 0], y="ab"))
    assert api.predictions(x=[True, "false"]) == ["a", "b"]


@pytest.mark.parametrize(
    ("column", "options", "ends"),
    [
        *(
            (periods := pd.period_range("2020-04-08", periods=2, freq=each), {}, None)
            for each in "YQMWD"
        ),
        (
            pa.array([datetime(2020, 1, 1), datetime(9999, 12, 31)]),
            {"use_deprecated_int96_timestamps": True, "store_schema": False},
            ["2020-01-01", "9999-12-31"],
        ),
        (
            ["2020-01-01", "2020-01-05"],
            {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"},
            ["2020-01-01", "2020-01-05"],
        ),
        ([Decimal("1.234"), Decimal("5.678")], {}, [1.234, 5.678]),
        ([time(9, 30), time(18, 15)], {}, [34_200, 65_700]),
        ([timedelta(seconds=-1.5), timedelta(days=2)], {}, [-1.5, 172_800]),
        ([datetime(2020, 1, n, tzinfo=UTC) for n in (1, 5)], {}, ["2020-01-01", "2020-01-05"]),
    ],
)
def test_a_typed_value_passes_through_no_spelling(api, column, options, ends):
    columns = {"x": column, "y": ["a", "b"]}
    body = as_parquet(columns if ends else pd.DataFrame(columns), **options)
    ends = ends or [str(each.start_time.date()) for each in column]
    assert feature(api, body, PARQUET, decimal=",")["range"] == ends
    assert observed(api, body, PARQUET, decimal=",") == ends
    id_ = send(api, "/predict", body, PARQUET, record=True)["decisions"][1]
    assert api.http.get(f"/decisions/{id_}").json()["matches"]


def test_an_ordered_categorical_is_ordered(api):
    grades = pd.Categorical(["low", "top", "low"], ["low", "mid", "top"], ordered=True)
    body = as_parquet(pd.DataFrame({"x": grades, "y": list("aba")}))
    assert send(api, "/train", body, PARQUET)["options"]["ordered"] == {"x": ["low", "mid", "top"]}


@pytest.mark.parametrize(
    ("write", "media_type"),
    [
        (pyreadstat.write_dta, "application/x-stata-dta"),
        (pyreadstat.write_sav, "application/x-spss-sav"),
        (pyreadstat.write_xport, "application/x-sas-xport"),
    ],
)
def test_statistical_files_come_with_their_labels_and_gaps(api, tmp_path, write, media_type):
    days = [date(2024, 1, day) for day in (1, 2, 3, 4)]
    frame = pd.DataFrame(
        {"dose": [1.5, None, 3, 4], "sex": [1, 2, 2, 1], "day": days, "y": [*"abba"]}
    )
    has_labels = write is not pyreadstat.write_xport
    labels = {"variable_value_labels": {"sex": {1: "male", 2: "female"}}} if has_labels else {}
    write(frame, path := tmp_path / "table", **labels)
    body = path.read_bytes()
    clean = frame.assign(sex=["male", "female", "female", "male"]) if has_labels else frame
    expected = send(api, "/train", clean.to_csv(index=False))
    assert send(api, "/train", body, media_type)["features"] == expected["features"]
    assert media_type in send(api, "/predict", body, fails="unsupported_media_type")["detail"]
    send(api, "/predict", body[:100], media_type, fails="invalid_statistical_file")


def test_arff_is_refused_by_name(api):
    body = "% Weather\n\n@RELATION weather\n@attribute y {a,b}\n@data\na\n"
    assert "ARFF" in send(api, "/train", body, fails="unsupported_media_type")["detail"]
