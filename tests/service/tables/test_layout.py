"""A table among titles, totals, notes and quirks gives the clean table's model, or a reason."""

import io
import random
import re
import zipfile
from datetime import date

import pandas as pd
import pytest

from tests.server import codes
from tests.service.tables.saving import (
    CSV,
    FEATHER,
    TSV,
    XLSX,
    as_csv,
    as_workbook,
    response_to,
    send,
    written,
)

_dice = random.Random(1)
NAMES = ["region", "age", "income", "y"]
ROWS = [
    [region, _dice.randrange(18, 80), _dice.randrange(900, 9000) / 4, _dice.choice("ab")]
    for region in ("east", "north", "west")
    for _ in range(20)
]
CLEAN = [NAMES, *ROWS]


def total(label, rows=ROWS, age=True):
    return [label, sum(r[1] for r in rows) if age else "", sum(r[2] for r in rows), ""]


def with_subtotals(label, grand=()):
    parts = [ROWS[start : start + 20] for start in (0, 20, 40)]
    return [NAMES, *(row for part in parts for row in [*part, total(label, part)]), *grand]


def with_remarks(*gap):
    remarks = {0: "See the memo", 4: "check this", 30: "paid late"} if gap else {4: "check this"}
    return [[*row, *gap, remarks.get(at, "")] for at, row in enumerate(CLEAN)]


CLUTTERED = {
    "a total": ([*CLEAN, total("Total")], {"total_row": [62]}),
    "a total of one column": ([*CLEAN, total("TOTAL:", age=False)], {"total_row": [62]}),
    "a total without a label": ([*CLEAN, total("")], {"total_row": [62]}),
    "a total in another language": ([*CLEAN, total("合計", age=False)], {"total_row": [62]}),
    "a subtotal": ([*CLEAN[:21], total("east Total", ROWS[:20]), *ROWS[20:]], {"total_row": [22]}),
    "subtotals": (with_subtotals("", [total("")]), {"total_row": [22, 43, 64, 65]}),
    "a total and notes": (
        [*CLEAN, total("Sum"), [], ["Source: the ledger", "2025"], ["Unaudited"]],
        {"total_row": [62], "note_row": [64, 65]},
    ),
    "a total and a mean": (
        [*CLEAN, total("Total"), ["Mean", *(round(each / 60, 2) for each in total("")[1:3]), ""]],
        {"total_row": [62, 63]},
    ),
    "a rule below the names": ([NAMES, ["------", "---", "------", "-"], *ROWS], {}),
    "details above": ([["Report", "Sales", "2025"], [], *CLEAN], {"skipped_title": None}),
    "a note": ([*CLEAN, ["Amounts are in euros", "", "", ""]], {"note_row": [62]}),
    "a note set apart": ([*CLEAN, [], ["Confidential"]], {"note_row": [63]}),
    "two files": ([*CLEAN[:30], NAMES, *CLEAN[30:]], {"repeated_header": [31]}),
    "two files in two cases": (
        [*CLEAN[:30], ["\ufeffRegion", "Age", "Income", "Y"], *CLEAN[30:]],
        {"repeated_header": [31]},
    ),
    "remarks": (with_remarks(), {"remarks": None}),
    "remarks set apart": (with_remarks(""), {"remarks": None}),
    "pandas' index": (
        [["", *NAMES], *([n % 7, *r] for n, r in enumerate(ROWS))],
        {"id_column": None},
    ),
}
WRITERS = {CSV: as_csv, XLSX: as_workbook}


@pytest.mark.parametrize("media_type", WRITERS, ids=["csv", "xlsx"])
@pytest.mark.parametrize("way", CLUTTERED)
def test_what_is_no_row_is_left_out_and_listed(api, way, media_type):
    (records, listed), clean = CLUTTERED[way], send(api, "/train", as_csv(CLEAN))
    expected, body = send(api, "/predict", as_csv(CLEAN))["leaf_ids"], WRITERS[media_type](records)
    version = send(api, "/train", body, media_type)
    assert (version["digest"], version["features"]) == (clean["digest"], clean["features"])
    assert {each["code"]: each.get("lines") for each in version["warnings"]} == listed
    assert send(api, "/predict", body, media_type)["leaf_ids"] == expected


def test_an_option_keeps_every_line(api):
    body = as_csv([*CLEAN, [*total("Total")[:3], "a"]])
    assert [send(api, "/train", body, keep_all=each)["rows"] for each in (False, True)] == [60, 61]


def test_a_total_with_local_amounts_is_found(api):
    def german(cell):
        return cell if isinstance(cell, str) else f"{cell:,}".translate(str.maketrans(",.", ".,"))

    body = as_csv([map(german, row) for row in [*CLEAN, total("")]], ";")
    assert send(api, "/train", body)["digest"] == send(api, "/train", as_csv(CLEAN))["digest"]


@pytest.mark.parametrize(
    "lines",
    [
        "Partial,500,x Partial,500,x Total_loss,1000,x Total_loss,9000, Total_loss,123, No,5,x",
        "Crest,20,x Other,30,x Colgate_Total,50,x",
        "Ann,100,x Bob,70,x lump_sum,77,",
        "Ann,100,x Bob,70,x Mary_Jo_Smith,,",
        "Ann,100,x Bob,70,x Mary_Jo_van_Smith,3000,",
        "Ann,20,x Bob,30,x  Cy,, Di,, Ed,,",
    ],
)
def test_rows_that_resemble_totals_or_notes_stay(api, lines):
    send(api, "/train", "x,y\n1,a\n9000,b\n")
    body = "name,x,note\n" + lines.replace(" ", "\n").replace("_", " ")
    assert len(send(api, "/predict", body)["predictions"]) == len(lines.split())


def test_a_sparse_column_beyond_a_spacer_is_no_remark_if_it_is_used(api):
    rows = [[n, "", n % 5 if n % 3 == 0 else "", "ab"[n % 2] if n < 12 else ""] for n in range(30)]
    version = send(api, "/train", as_csv([["x", "", "z", "y"], *rows]))
    assert version["options"]["features"] == ["x", "z"]


@pytest.mark.parametrize("seed", range(3))
def test_rows_that_add_up_by_chance_stay(api, seed):
    dice, draws = random.Random(seed), [[0, 0, 0, 1, 2], [-2, -1, 1, 2], [1, 2, 3, 5, 8]][seed]
    rows = [[*dice.choices(draws, k=2), dice.choice(["Total", "Partial"])] for _ in range(3000)]
    version = send(api, "/train", as_csv([["p", "q", "y"], *rows]), max_depth=1)
    assert (version["rows"], codes(version)) == (3000, set())


@pytest.mark.parametrize(
    ("records", "code", "words"),
    [
        ([*CLEAN, ["Total", 5, 7, ""]], "ambiguous_total", ["Line 62", "keep_all"]),
        ([NAMES, total("Total"), *ROWS], "ambiguous_total", ["Line 2", "below"]),
        ([NAMES, ["region", "years", "", "y"], *ROWS], "ambiguous_header", ["Line 2"]),
        ([["x", "y"], [1, 200, "a"], [2, 500, "b"], [4, 100, "b"]], "ragged_row", ["quote"]),
        ([["y", "x"], ["a", 1, 200], ["b", 2, 500]], "ragged_row", ["quote"]),
        ([["X1", "X2", "X3", "Y"], *CLEAN], "ambiguous_header", ["header_line=2"]),
        ([NAMES, ["", "years", "EUR", ""], *ROWS], "ambiguous_header", ["Line 2", "units"]),
        ([*CLEAN, NAMES[::-1], ROWS[0][::-1]], "ambiguous_header", ["Line 62", "order"]),
        ([*CLEAN, ROWS[0][:2]], "ragged_row", ["Line 62"]),
        ([*CLEAN[:9], [*ROWS[0], "more"], *CLEAN[9:]], "ragged_row", ["Line 10"]),
        ([["X1", "X2"], ["age", "y"], *(r[1::2] for r in ROWS)], "unknown_column", ["header_line"]),
    ],
)
def test_what_could_mean_two_things_names_its_line_and_remedy(api, records, code, words):
    detail = send(api, "/train", as_csv(records), fails=code)["detail"]
    assert all(word in detail for word in words), detail


@pytest.mark.parametrize("columns", [slice(4), slice(1, 3), slice(0, 4, 3)])
def test_a_file_without_a_header_loses_no_row(api, columns):
    body = as_csv(row[columns] for row in ROWS)
    assert (
        "header_line=0" in send(api, "/train", body, target=-1, fails="ambiguous_header")["detail"]
    )
    version = send(api, "/train", body, target=-1, header_line=0)
    assert (version["rows"], version["features"][0]["name"]) == (60, "x0")
    features = as_csv(row[columns][:-1] for row in ROWS)
    answers = [send(api, "/predict", each, header_line=0)["leaf_ids"] for each in (body, features)]
    assert answers[0] == answers[1]
    assert len(answers[0]) == 60


@pytest.mark.parametrize("names", [[0, 1, 2, 3], ["region", 2019, 2020, "result"]])
def test_positions_and_years_are_names(api, names):
    assert send(api, "/train", as_csv([names, *ROWS]), target=-1)["rows"] == 60


@pytest.mark.parametrize("options", [{}, {"separator": " "}])
def test_spaces_part_cells(api, options):
    body = "".join(f"  {a:<8}{b:>4} {c:>10}   {d} \n" for a, b, c, d in CLEAN)
    assert (
        send(api, "/train", body, **options)["digest"]
        == send(api, "/train", as_csv(CLEAN))["digest"]
    )


def test_row_names_and_indexes_are_no_features_but_may_be_ids(api):
    digest = send(api, "/train", as_csv(CLEAN))["digest"]
    of_r = as_csv([NAMES, *([at + 1, *row] for at, row in enumerate(ROWS))], " ")
    assert send(api, "/train", of_r)["digest"] == digest
    assert send(api, "/predict", of_r, id="column 1")["ids"]["column 1"][:2] == ["1", "2"]
    frame = pd.DataFrame(ROWS, columns=NAMES, index=[n * n for n in range(60)])
    for each in (frame, frame.rename_axis("key")):
        assert send(api, "/train", written(each.to_feather), FEATHER)["digest"] == digest


def test_stray_quotes_swallow_no_rows(api):
    lines = ["\t".join(map(str, row)) for row in CLEAN]
    lines[10], lines[40] = f'"Heavy {lines[10]}', lines[40].replace("\t", ' 12"\t', 1)
    problem = send(api, "/train", "\n".join(lines), TSV, fails="invalid_csv")
    assert [fault["line"] for fault in problem["errors"]] == [11, 41]
    address = [["1 High St\nLeeds, UK", *row[1:]] for row in ROWS]
    assert send(api, "/train", as_csv([NAMES, *address]))["rows"] == 60


def test_a_csv_answer_lines_up_with_its_file(api):
    send(api, "/train", as_csv(CLEAN))
    body = as_csv([NAMES, ROWS[0], [], ROWS[1], [""] * 4, NAMES, ROWS[2], []])
    lines = response_to(api, "/predict", body, accept=CSV, id="age").text.splitlines()
    ages = [line.split(",")[0] for line in lines]
    assert ages == ["age", str(ROWS[0][1]), "", str(ROWS[1][1]), "", "", str(ROWS[2][1])]
    assert send(api, "/predict", body, numbered=True)["ids"] == {"line": [2, 4, 7]}


def test_merged_cells_fill_their_rows_but_a_title_stays_one(api):
    def merge(sheet):
        for cells in ("A1:D1", "A3:A22", "A23:A42", "A43:A62"):
            sheet.merge_cells(cells)

    version = send(api, "/train", as_workbook([["Loans"], *CLEAN], merge), XLSX)
    assert version["digest"] == send(api, "/train", as_csv(CLEAN))["digest"]


def edited(body, edit):
    with (
        zipfile.ZipFile(io.BytesIO(body)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, edit(old.read(name).decode()))
    return file.getvalue()


def test_a_cell_is_what_its_format_shows(api):
    def set_formats(sheet):
        for row in (2, 3):
            sheet.cell(row, 1).number_format = "00000"

    body = as_workbook([["zip", "day", "y"], [501, 45000, "a"], [90210, 45002, "b"]], set_formats)
    assert send(api, "/train", body, XLSX)["features"][0]["levels"] == ["00501", "90210"]
    dated = as_workbook([["day", "y"], [date(2023, 3, 15), "a"], [date(2023, 3, 17), "b"]])
    dated = edited(dated, lambda xml: xml.replace('<xf numFmtId="164"', '<xf numFmtId="31"'))
    assert send(api, "/train", dated, XLSX)["features"][0]["range"] == ["2023-03-15", "2023-03-17"]


def test_other_programs_workbooks(api):
    def add_notes(sheet):
        notes = sheet.parent.create_sheet("About", 0)
        for row in [["column", "meaning"], *([name, "Text"] for name in NAMES)]:
            notes.append(row)

    digest = send(api, "/train", as_csv(CLEAN))["digest"]
    noted = as_workbook(CLEAN, add_notes)
    assert send(api, "/train", noted, XLSX)["digest"] == digest
    assert len(send(api, "/predict", noted, XLSX)["predictions"]) == 60
    usual = r"http://schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006/"
    strict = edited(noted, lambda xml: re.sub(usual, r"http://purl.oclc.org/ooxml/\1/", xml))
    assert send(api, "/train", strict, XLSX)["digest"] == digest
    formula = as_workbook([*CLEAN, ["east", "=20+1", 5, "a"]])
    for value in ("<v/>", "<v>0</v>"):
        body = edited(formula, lambda xml, v=value: re.sub("</f>.*?</c>", f"</f>{v}</c>", xml))
        assert "B62" in send(api, "/train", body, XLSX, fails="invalid_cell")["detail"]
    body = edited(formula, lambda xml: re.sub("</f>.*?</c>", "</f><v>21</v></c>", xml))
    assert send(api, "/train", body, XLSX)["rows"] == 61
