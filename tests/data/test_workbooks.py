import re
import zipfile
from datetime import datetime, timedelta

import openpyxl
import pandas as pd
import pytest

import grownets as gn


def read(tmp_path, rows, merged=(), **options):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    return gn.read_table(tmp_path / "t.xlsx", "y", **options)


def test_a_merged_cell_fills_its_range_but_a_merged_title_is_no_row(tmp_path):
    rows = [["Runs"], ["a", "b", "y"], [1.5, 2, "p"], [None, 3, "q"], [7, None, "p"]]
    problem = read(tmp_path, rows, ["A1:C1", "A3:A4", "A5:B5"])
    assert problem.x.tolist() == [[1.5, 2], [1.5, 3], [7, 7]]


def test_a_formula_without_a_value_is_refused_unless_its_column_is_ignored(tmp_path):
    rows = [["a", "b", "y"], [1, "=A2*2", "p"], [2, "=A3*2", "q"]]
    with pytest.raises(gn.InputError, match=r"line 2, column 'b'.*without a stored value"):
        read(tmp_path, rows)
    assert read(tmp_path, rows, ignore="b").x.tolist() == [[1], [2]]


@pytest.mark.parametrize(("stored", "is_read"), [(b"<v>6</v>", True), (b"<v>0</v>", False)])
def test_a_formulas_stored_value_is_read_unless_it_is_a_placeholder(tmp_path, stored, is_read):
    read(tmp_path, [["a", "b", "y"], [1, 5, "p"], [3, "=A3*2", "q"]], ignore="b")
    path = tmp_path / "stored.xlsx"
    with zipfile.ZipFile(tmp_path / "t.xlsx") as book, zipfile.ZipFile(path, "w") as copy:
        for name in book.namelist():
            copy.writestr(name, re.sub(rb"<v ?/>|<v></v>", stored, book.read(name)))
    if is_read:
        assert gn.read_table(path, "y").x.tolist() == [[1, 5], [3, 6]]
    else:
        with pytest.raises(gn.InputError, match="without a stored value"):
            gn.read_table(path, "y")


def test_a_duration_is_refused_unless_it_orders_the_rows(tmp_path):
    rows = [["a", "t", "y"], [1, timedelta(hours=30), "p"], [2, timedelta(minutes=5), "q"]]
    with pytest.raises(gn.InputError, match=r"column 't'.*is a duration"):
        read(tmp_path, rows)
    assert read(tmp_path, rows, time="t").time.tolist() == [1, 0]


def test_dates_order_the_rows(tmp_path):
    dates = [datetime(2024, 2, 1), datetime(2024, 1, 2, 8), datetime(2024, 1, 2)]
    rows = [["d", "a", "y"], *zip(dates, [1, 2, 4], "pqp", strict=True)]
    assert read(tmp_path, rows).time.tolist() == [2, 1, 0]


def test_a_decimal_comma_is_for_text_cells(tmp_path):
    rows = [["a", "y"], [1.125, "p"], ["1.125", "q"]]
    assert read(tmp_path, rows, decimal=",").x.tolist() == [[1.125], [1125]]


def test_a_sheet_is_chosen_by_name_or_position(tmp_path):
    path = tmp_path / "t.xlsx"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"field": ["a", "b"]}).to_excel(book, sheet_name="Read me")
        pd.DataFrame({"a": [3, 5], "y": ["p", "q"]}).to_excel(book, sheet_name="Data", index=False)
    with pytest.raises(gn.InputError, match=r"'Read me'; sheet=.*'Data'"):
        gn.read_table(path, "y")
    for sheet in ("data", 1):
        assert gn.read_table(path, "y", sheet=sheet).x.tolist() == [[3], [5]]
