"""A table as people really save it gives the clean one's model, or a message that says why not."""

import csv
import io
import json
import random
import unicodedata
from datetime import date, timedelta

import openpyxl
import pandas as pd
import pytest

from espalier.tables.cells.spellings import readings
from tests.server import codes, rows_of
from tests.service.tables.saving import LINES, PARQUET, XLSX, as_parquet, as_workbook, send

NAMES = ["day", "income", "ratio", "city", "y"]
_dice = random.Random(0)
ROWS = [
    [
        date(2024, 1, 1) + timedelta(_dice.randrange(400)),
        _dice.randrange(500, 90_000),
        _dice.randrange(1, 300) / 100,
        _dice.choice(["Zürich", "São Paulo", "Oslo"]),
        _dice.choice([1000, 2000]),
    ]
    for _ in range(80)
]


def text(separator=",", day="%Y-%m-%d", number=str, end="\n", above=(), pad=(), edit=str):
    writer = csv.writer(file := io.StringIO(), delimiter=separator, lineterminator=end)
    spelled = [
        [d.strftime(day), number(i), number(r), edit(c), number(y)] for d, i, r, c, y in ROWS
    ]
    writer.writerows([*above, *([*pad, *row, *pad] for row in [NAMES, *spelled])])
    return file.getvalue()


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def workbook(above=(), **other_sheets):
    book = openpyxl.Workbook()
    for row in [*above, NAMES, *ROWS]:
        book.active.append(row)
    for name, rows in other_sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


SAVED = {
    "german": (text(";", "%d.%m.%Y", german, "\r\n").encode("cp1252"), "text/csv"),
    "american": (text(",", "%m/%d/%y", "${:,}".format).encode("utf-8-sig"), "text/csv"),
    "french": (text(";", "%d/%m/%Y", lambda n: german(n).replace(".", "\u202f")), "text/csv"),
    "unicode text": (text("\t", "%d-%b-%y").encode("utf-16"), "text/csv"),
    "old mac": (text(day="%B %d, %Y", end="\r"), "text/csv"),
    "title": (text(above=[["Loans, by day"], [], ["Exported", "2025-01-01"]]), "text/csv"),
    "padded": (text(";", above=[["", "Loans"] + [""] * 5, [""] * 7], pad=[""]), "text/csv"),
    "two headers": (text(above=[["When", "", "", "Who", ""]]), "text/csv"),
    "sep line": ("sep=|\n" + text("|"), "text/csv"),
    "spaces": (text(edit=lambda c: f" {c.replace(' ', chr(160))}  ") + "\n,,,,\n", "text/csv"),
    "trailing commas": (text(end=",\n").replace(",\n", "\n", 1), "text/csv"),
    "decomposed": (unicodedata.normalize("NFD", text("\t")), "text/tab-separated-values"),
    "xlsx": (workbook([["Loans"], []], notes=[]), XLSX),
    "parquet": (
        as_parquet(pd.DataFrame(ROWS, columns=NAMES, index=[7, 3] * 40), row_group_size=30),
        PARQUET,
    ),
    "lines": (
        "\n\n".join(json.dumps(dict(zip(NAMES, r, strict=True)), default=str) for r in ROWS),
        LINES,
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_saved_file_trains_prunes_and_scores_as_the_clean_one(api, way):
    clean, saved = send(api, "/train", text()), send(api, "/train", *SAVED[way])
    assert [saved[name] for name in ("digest", "features", "classes", "rows")] == [
        clean[name] for name in ("digest", "features", "classes", "rows")
    ]
    assert api.prune(version=2)["digest"] == api.prune(version=1)["digest"]
    expected = send(api, "/predict", text(), version=1)["leaf_ids"]
    assert send(api, "/predict", *SAVED[way], version=2)["leaf_ids"] == expected
    assert send(api, "/evaluate", *SAVED[way], version=2)["metrics"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("cell", "plain"),
    [
        ("1.234.567,8", "1234567.8"),
        ("12,34,567.5", "1234567.5"),
        ("1'234.50", "1234.50"),
        ("0,125", "0.125"),
        ("(45)", "-45"),
        ("−1,5 €", "-1.5"),
        ("12,5 %", "12.5e-2"),
        ("1,5E+03", "1.5e3"),
        ("Thu, April 3rd, 2025 12:05 AM", "2025-04-03T00:05"),
        ("2025/4/3 2:30:00 pm UTC", "2025-04-03T14:30:00+00:00"),
        ("2020-03-01 10:00 EST", "2020-03-01T10:00-05:00"),
        ("May 2025", "2025-05-01"),
        ("2019Q4", "2019-10-01"),
        ("１２．５", "12.5"),  # noqa: RUF001
        ("13.01.55", "1955-01-13"),
        ("03SEPT2025", "2025-09-03"),
        *(
            (word, None)
            for word in ("1,2,3", "12 34", "31/02/2025", "1.2.3", "1234-05", "10²", "20250403x")
        ),
    ],
)
def test_a_spelling_with_one_meaning(cell, plain):
    found = {each for name, each in readings(cell.strip()).items() if name != "ymd"}
    assert found == ({plain} if plain else set())


def test_what_is_ambiguous_names_the_option_that_settles_it(api):
    def ranges(body, **options):
        return send(api, "/train", body, **options)["features"][0]["range"]

    days, numbers = "x;y\n03/04/2025;a\n05/06/2025;b\n", "x;y\n1,234;a\n2,500;b\n"
    assert "date_order" in send(api, "/train", days, fails="ambiguous_spelling")["detail"]
    assert ranges(days, date_order="mdy") == ["2025-03-04", "2025-05-06"]
    assert ranges(days + "13/06/2025;b\n") == ["2025-04-03", "2025-06-13"]
    send(api, "/train", days + "13/06/2025;b\n06/13/2025;b\n", fails="ambiguous_spelling")
    assert "decimal" in send(api, "/train", numbers, fails="ambiguous_spelling")["detail"]
    assert (ranges(numbers, decimal=","), ranges(numbers, decimal=".")) == (
        [1.234, 2.5],
        [1234, 2500],
    )
    assert api.prune()["rows"] == 2
    assert ranges("x;z;y\n1.234;0,5;a\n2.500;1;b\n") == [1234, 2500]
    assert ranges("x,z,y\n1.234,0.5,a\n2.500,1,b\n") == [1.234, 2.5]
    send(api, "/train", 'x,z,y\n1.234,"1,2",a\n2.500,1,b\n', fails="ambiguous_spelling")


def test_scoring_follows_an_option_or_the_training_or_its_own_column(api):
    def observed(*cells, **options):
        found = api.post("/explain", rows_of(x=cells), **options)
        return [each["path"][0]["observed"] for each in found["explanations"]]

    api.train(rows_of(x=["2025-01-01", "2025-12-31"], y="ab"))
    assert observed("25/12/2025", "4 March 2025") == ["2025-12-25", "2025-03-04"]
    assert observed("25/12/2025", "03/04/2025") == ["2025-12-25", "2025-04-03"]
    api.predict(rows_of(x=["03/04/2025"]), fails="ambiguous_spelling")
    assert observed("03/04/2025", date_order="mdy") == ["2025-03-04"]
    assert "local_spelling" in codes(api.train(rows_of(x=["01/01/2025", "31/12/2025"], y="ab")))
    assert observed("03/04/2025") == ["2025-04-03"]
    api.predict(rows_of(x=["12/25/2025", "03/04/2025"]), fails="ambiguous_spelling")

    api.train("x;y\n0,5;a\n5.000;b\n", missing_values="none")
    assert observed("1.234", 1.234, "1,234") == [1234, 1.234, 1.234]
    api.predict("x,z\n1.234,0\n", fails="ambiguous_spelling")
    (id_,) = api.predict("x,z\n1.234,0\n", decimal=".", record=True)["decisions"]
    assert api.http.get(f"/decisions/{id_}").json()["explanation"]["path"][0]["observed"] == 1.234
    api.train(rows_of(x=[0.5, 5000], y="ab"))
    assert (
        api.post("/explain", "x;z\n1.234;0,5\n")["explanations"][0]["path"][0]["observed"] == 1.234
    )
    assert observed("8,541.22", "7,153") == [8541.22, 7153]
    api.predict(rows_of(x=["1,234"]), fails="ambiguous_spelling")


def test_a_workbook_says_which_sheet_and_which_line(api):
    body = workbook(
        more=[["x", "y"], [1, "a"], [], [2, "b"], ["=1+1", "b"]],
        small=[["x", "y"], [1, "a"], [], [2, "b"]],
    )
    assert "more" in send(api, "/train", body, XLSX, fails="several_sheets")["detail"]
    assert send(api, "/train", body, XLSX, sheet=1)["rows"] == 80
    assert "A5" in send(api, "/train", body, XLSX, sheet="More", fails="invalid_cell")["detail"]
    assert "empty_rows" in codes(send(api, "/train", body, XLSX, sheet="small"))
    send(api, "/train", body, XLSX, sheet="other", fails="invalid_option")
    wrong = workbook(w=[["x"], [1], [], ["lots"]])
    assert (
        send(api, "/predict", wrong, XLSX, sheet="w", fails="invalid_cell")["errors"][0]["line"]
        == 4
    )
    send(api, "/train", body, fails="unsupported_media_type")
    send(api, "/train", text(), sheet=1, fails="conflicting_options")
    api.train(rows_of(x=[1], y="a"), separator=";", fails="conflicting_options")


def test_a_stray_cell_far_away_is_a_remark(api):
    body = as_workbook([NAMES, *ROWS], lambda sheet: sheet.cell(50_000, 16_384, 1))
    version = send(api, "/train", body, XLSX)
    assert (version["rows"], "remarks" in codes(version)) == (80, True)


@pytest.mark.parametrize(
    ("body", "options", "rows", "warnings"),
    [
        (",y\n0,a\n1,b\n", {}, 2, set()),
        ("x,,y,\na,b,c,d\ne,f,g,h\n", {}, 2, set()),
        ("Loans\nx,y\n1,a\nTotal,b\n", {"categorical": "x"}, 2, {"skipped_title", "total_row"}),
        ("a,b\n2020,y\n1,a\n5,b\n", {"header_line": 2}, 2, set()),
        ("x:y\n1:a\n5:b\n", {"separator": ":"}, 2, set()),
        ("x,y\n1,д\n5,ж\n".encode("cp1251"), {"encoding": "cp1251"}, 2, set()),
        ("x,y\n1,é\n5,ü\n".encode("cp1252"), {}, 2, {"assumed_encoding"}),
    ],
)
def test_no_row_is_dropped_without_a_word(api, body, options, rows, warnings):
    answer = send(api, "/train", body, **options)
    assert (answer["rows"], codes(answer)) == (rows, warnings)
