import bz2
import csv
import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import grownets as gn
from grownets.data.tables import read_like

PENGUINS = Path(gn.__file__).parent / "data/bundled/penguins.csv"
ROWS = [
    [cell.replace("Dream", "Drëam µ") for cell in row]
    for row in csv.reader(PENGUINS.read_text().splitlines())
]


def text(rows=ROWS, separator=",", ending="\n", **options):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator=ending, **options).writerows(rows)
    return out.getvalue()


def cells(change, columns=range(8)):
    body = [
        [change(cell) if at in columns else cell for at, cell in enumerate(row)] for row in ROWS[1:]
    ]
    return [ROWS[0], *body]


def workbook(rows):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([float(cell) if cell[:1].isdigit() else cell for cell in row])
    book.save(out)
    return out.getvalue()


def read(tmp_path, content, target="y", **options):
    (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
    return gn.read_table(tmp_path / "table", target, **options)


def grouped(mark):
    return lambda cell: cell if cell == "NA" else f"{cell[0]}{mark}{cell[1:]}"


def statistic(name):
    return pd.read_csv(PENGUINS).iloc[:, 2:6].agg(name).round(2).tolist()


COMMAS = cells(lambda cell: cell.replace(".", ","))
FORMS = {
    "tabs": lambda: text(separator="\t"),
    "semicolons": lambda: text(separator=";"),
    "bars": lambda: text(separator="|"),
    "spaces": lambda: text(separator=" "),
    "aligned": lambda: "".join(
        "".join(f"{chr(34) + c + chr(34):>22}" for c in row) + " \n" for row in ROWS
    ),
    "spaces with blank gaps": lambda: text(cells(lambda cell: cell.replace("NA", "")), " "),
    "decimal commas": lambda: text(COMMAS, ";"),
    "decimal commas and tabs": lambda: text(COMMAS, "\t"),
    "decimal commas and spaces": lambda: text(COMMAS, " "),
    "quoted decimal commas": lambda: text(COMMAS),
    "thousands": lambda: text(cells(grouped(","), [5])),
    "thousands with points": lambda: text(
        [ROWS[0], *([*row[:5], grouped(".")(row[5]), *row[6:]] for row in COMMAS[1:])], ";"
    ),
    "thousands with spaces": lambda: text(cells(grouped("\u00a0"), [5])),
    "a separator hint": lambda: "sep=;\n" + text(separator=";"),
    "a byte order mark": lambda: text().encode("utf-8-sig"),
    "UTF-16": lambda: text(separator="\t", ending="\r\n").encode("utf-16"),
    "Windows-1252": lambda: text(ending="\r\n").encode("cp1252"),
    "old Mac line ends": lambda: text(ending="\r"),
    "all quoted": lambda: text(quoting=csv.QUOTE_ALL),
    "titles": lambda: "Penguins, 2007 to 2009\nExported:,today,,,,,,\n\n" + text(),
    "empty rows": lambda: text([*ROWS[:9], [], [""] * 8, *ROWS[9:], [], [" "]]),
    "empty columns": lambda: text([["", *row, "", ""] for row in ROWS]),
    "trailing separators": lambda: text([ROWS[0], *([*row, ""] for row in ROWS[1:])]),
    "stray spaces": lambda: text([[f" {cell}  " for cell in row] for row in ROWS]),
    "a row number": lambda: text([[at or "", *row] for at, row in enumerate(ROWS)]),
    "totals": lambda: text([*ROWS, ["Total", "", "1", "1", "1", "1", "", "1"]]),
    "unnamed sums": lambda: text([*ROWS, ["", "", *statistic("sum"), "", ""]]),
    "rows of statistics": lambda: text(
        [*ROWS, *([name, "", *statistic(name.lower()), "", ""] for name in ("Mean", "Std", "Max"))]
    ),
    "remarks below": lambda: text() + "\nSource: Palmer Station\nAll lengths in mm\n",
    "an instrument's preamble": lambda: "Gain: 5, rev 2\n" * 150 + text(separator="\t"),
    "double spacing": lambda: text(ending="\r\r\n"),
    "a long title and spaces": lambda: "the species of it " * 5 + "\n" + text(separator=" "),
    "a title that names the target": lambda: "a,b,c,d,species\n" + text(),
    "R's write.table": lambda: text(
        [ROWS[0], *([at, *row] for at, row in enumerate(ROWS[1:], 1))], " ", quoting=csv.QUOTE_ALL
    ),
    "NumPy's savetxt": lambda: "# " + text(separator=" "),
    "a pandas index that restarts": lambda: text(
        [["", *ROWS[0]], *([at % 100, *row] for at, row in enumerate(ROWS[1:]))]
    ),
    "mixed case": lambda: text(
        [*ROWS[:50], *cells(str.upper, [0, 6])[50:80], *cells(str.lower, [0])[80:90], *ROWS[90:]]
    ),
    "gzip": lambda: gzip.compress(text().encode()),
    "Parquet": lambda: pd.read_csv(io.StringIO(text())).set_index("island").to_parquet(),
    "units": lambda: text([ROWS[0], ["", "", "mm", "mm", "mm", "g", "", "a"], *ROWS[1:]]),
    "rows commented out": lambda: (
        text(ROWS[:1]) + "#" + text(ROWS[1:9:7]).replace("\n", "\n# ", 1) + text(ROWS[1:])
    ),
    "comments": lambda: text(ROWS[:40]) + "# new scale, from here\n#2\n" + text(ROWS[40:]),
    "xlsx": lambda: workbook(ROWS),
    "xlsx with titles": lambda: workbook([["Penguins"], [], *ROWS]),
} | {
    f"missing as {gap!r}": lambda gap=gap: text(cells(lambda cell: cell.replace("NA", gap)))
    for gap in ("", "N/A", "#N/A", "NaN", "?")
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_problem(tmp_path, form):
    expected = pd.read_csv(io.StringIO(text()))
    problem = read(tmp_path, FORMS[form](), "Species")
    assert problem.y.tolist() == expected.pop("species").tolist()
    pd.testing.assert_frame_equal(problem.frame(), expected, check_dtype=False, check_exact=True)


@pytest.mark.parametrize(
    ("cell", "value"),
    [("12.5%", 0.125), ("$1,200.50", 1200.5), ("(3.5)", -3.5), ("−2", -2), ("1.5E-3", 0.0015)],
)
def test_dressed_numbers(tmp_path, cell, value):
    assert read(tmp_path, f'a,y\n"{cell}",p\n0.5,q\n').x[0, 0] == value


def test_options_choose_the_columns(tmp_path):
    content = "a,b,c,g,y\n1,10,5,p,0.5\n2,9,6,p,0.7\n3,10.0,7,q,0.9\n4,9,8,q,\n"
    problem = read(tmp_path, content, ignore=["C"], categorical=["b"], group="g")
    assert [each.levels for each in problem.columns] == [None, ("9", "10")]
    assert (problem.x.tolist(), problem.groups.tolist()) == ([[1, 1], [2, 0], [3, 1]], [0, 0, 1])
    assert problem.notes == ("left out 1 row without a target",)


def test_another_encoding_and_other_missing_values(tmp_path):
    content = "a,b,y\n-999.0,NA,да\n2,EU,нет\n3,-,да\n".encode("cp1251")
    problem = read(tmp_path, content, encoding="cp1251", missing=["-999", "-"])
    assert problem.target.classes == ("да", "нет") and problem.columns[1].levels == ("EU", "NA")
    assert np.isnan(problem.x).tolist() == [[True, False], [False, False], [False, True]]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ("None Mild None", ("Mild", "None")),
        ("male Male MALE female male", ("female", "male")),
        ("male male. male female", ("female", "male")),
        ("AA Aa aa", ("AA", "Aa", "aa")),
        ("AABB Aabb aabb", ("AABB", "Aabb", "aabb")),
        ("Yes no No yes Yes", ("No", "Yes")),
        ("Co CO Ni", ("CO", "Co", "Ni")),
        ("UK uk UK US", ("UK", "US")),
        ("AB Ab aB ab", ("AB", "Ab", "aB", "ab")),
        ("cat NA dog", ("cat", "dog")),
    ],
)
def test_labels(tmp_path, labels, classes):
    rows = [["a", "y"], *enumerate(labels.split())]
    assert read(tmp_path, text(rows)).target.classes == classes


def test_na_among_codes_is_settled_by_missing(tmp_path):
    content = "a,y\n1,EU\n2,NA\n3,AS\n"
    assert read(tmp_path, content, missing="").target.classes == ("AS", "EU", "NA")
    assert read(tmp_path, content, missing="NA").target.classes == ("AS", "EU")


def test_a_gap_in_a_text_input_is_a_level(tmp_path):
    problem = read(tmp_path, "a,y\n" + "p,1.5\nq,2.5\n,9.5\n" * 10)
    network = gn.train(problem, "backprop").network
    assert network.predict(pd.DataFrame({"a": [None, "p"]})) == pytest.approx([9.5, 1.5], abs=0.05)


def test_useless_columns_are_left_out_and_named(tmp_path):
    header = ["item", "customer_id", "code", "site", "comment", "year", "size", "y"]
    rows = [
        [i + 1, i * i + 70, f"K{i}x", "Oslo", f"it was no {i} here", 1990 + i, i % 7, i / 3]
        for i in range(30)
    ]
    problem = read(tmp_path, text([header, *rows]))
    assert [each.name for each in problem.columns] == ["year", "size"]
    assert problem.notes == (
        "not used: item (a row number; keep= uses it)",
        "not used: customer_id, code (an identifier)",
        "not used: site (constant)",
        "not used: comment (free text)",
    )
    assert read(tmp_path, text([header, *rows]), keep="item").columns[0].name == "item"


@pytest.mark.parametrize(
    ("name", "values", "used"),
    [
        ("voltage", range(20, 50), True),
        ("dose", range(1, 31), True),
        ("Gap (mm)", range(30), True),
        ("NO", [n * n for n in range(30)], True),
        ("obs", range(1001, 1031), False),
        ("Sample number", [n * n for n in range(30)], False),
        ("patient_id", [n // 3 for n in range(90)], False),
        ("id", range(4), False),
        ("ticket", [f"PC {n}" if n % 3 == 0 else 500 + n for n in range(90)], False),
    ],
)
def test_measurements_are_told_from_identifiers(tmp_path, name, values, used):
    rows = [[value, at % 3, at / 7] for at, value in enumerate(values)]
    problem = read(tmp_path, text([[name, "b", "y"], *rows]))
    assert [each.name for each in problem.columns] == [name] * used + ["b"]


def test_a_count_is_used_if_nothing_else_can_be(tmp_path):
    rows = [[n + 1, n, "Oslo", n / 3] for n in range(9)]
    problem = read(tmp_path, text([["id", "coats", "site", "y"], *rows]))
    assert [each.name for each in problem.columns] == ["coats"]


@pytest.mark.parametrize("label", ["Average", "Total", "N"])
def test_a_last_row_whose_label_names_a_statistic_is_data(tmp_path, label):
    rows = [["Good", 7, 1.5], ["Poor", 3, 2.5]] * 3
    problem = read(tmp_path, text([["kind", "a", "y"], *rows, [label, 4, 2.25]]))
    assert (len(problem), problem.notes) == (7, ())


def test_a_name_can_hold_a_comma(tmp_path):
    content = "a;b;c;mass, kg;y\n1;2;3;4;p\n5;6;7;8;q\n"
    problem = read(tmp_path, content, ignore=["Mass, kg", "a, b"])
    assert [each.name for each in problem.columns] == ["c"]


def test_text_cells_in_a_workbook_show_their_own_decimal_mark(tmp_path):
    rows = [["+3,750", "+3.750", "-0,5", "1.234", label] for label in "pq"]
    problem = read(tmp_path, workbook([[*"abcdy"], *rows]), keep="a,b,c,d")
    assert problem.x[0].tolist() == [3.75, 3750, -0.5, 1.234]


def test_error_cells_in_a_workbook_are_read_as_in_its_csv(tmp_path):
    rows = [["a", "y"], ["1", "p"], ["2", "q"], ["#N/A", "p"]]
    assert np.isnan(read(tmp_path, workbook(rows)).x[2, 0])
    with pytest.raises(gn.InputError, match="line 5, column 'a': '#DIV/0!' is not a number"):
        read(tmp_path, workbook([*rows, ["#DIV/0!", "q"]]))


def test_a_target_with_decimal_commas_is_read_as_one_with_points(tmp_path):
    content = "a;y\n1;2,0\n2;10,0\n3;-9,0\n4;1,0\n"
    problem = read(tmp_path, content, task="classification", missing="-9")
    assert problem.y.tolist() == [2, 10, 1] and problem.target.classes == (1, 2, 10)


def test_a_stray_word_among_numbered_classes_is_no_class(tmp_path):
    content = "a,y\n1,1\n2,2\n3,3\n4,tow\n"
    with pytest.raises(gn.InputError, match="line 5, column 'y': 'tow' is not a number"):
        read(tmp_path, content, task="classification")
    assert read(tmp_path, content, categorical="y").target.classes == ("1", "2", "3", "tow")


def test_several_targets_are_numbers(tmp_path):
    with pytest.raises(gn.InputError, match="line 2, column 'y': 'p' is not a number"):
        read(tmp_path, "a,b,y\n1,2,p\n3,4,q\n", ["b", "y"])


def test_columns_without_a_header_are_numbered_by_place(tmp_path):
    problem = read(tmp_path, "".join(f"{n},,{n % 4},{n / 3}\n" for n in range(1, 9)), "x4")
    assert [each.name for each in problem.columns] == ["x3"]


def test_padding_after_commas_is_no_separator(tmp_path):
    problem = read(tmp_path, "Three word title\na, b, y\n1, 2, p\n3, 4, q\n")
    assert problem.frame().to_dict("list") == {"a": [1, 3], "b": [2, 4]}


def test_a_file_without_a_header_keeps_its_first_row(tmp_path):
    problem = read(tmp_path, text(ROWS[1:]), "x1")
    assert len(problem) == 344 and "no header" in problem.notes[0]
    assert len(read(tmp_path, "u,p\nv,q\nu,q\nv,p\nu,p\n", "x2")) == 5
    assert len(read(tmp_path, "1.5,,,q\n2,3,4,p\n3,5,1,q\n", "x4")) == 3
    assert len(read(tmp_path, "u,p,\n" + "u,p,s\nv,q,t\n" * 3, "x1")) == 7
    with pytest.raises(gn.InputError, match="no header"):
        read(tmp_path, text(ROWS[1:]), "Adelie")


def test_numbers_can_be_column_names(tmp_path):
    problem = read(tmp_path, "400,410,420,y\n" + "0.1,0.5,0.2,p\n0.3,0.2,0.4,q\n" * 3)
    assert [each.name for each in problem.columns] == ["400", "410", "420"]
    assert read(tmp_path, "0,1\n5,1.5\n3,2.5\n", 1).x.tolist() == [[5], [3]]
    assert read(tmp_path, "2020,2010,y\n1,5,p\n3,2,q\n").x.tolist() == [[1, 5], [3, 2]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,y\n1,p\n\n2,q\noops,p\n4,q\n", "line 5, column 'a': 'oops' is not a number"),
        ("a,y\n1,1.5\n2,None\n3,2.5\n", "line 3, column 'y': 'None' is not a number"),
        ("a,y\n1,p\n-inf,q\n3,p\n", "line 3, column 'a': '-inf' is infinite"),
        ("a,y\n1,p\n1e999,q\n3,p\n", "line 3, column 'a': '1e999' is infinite"),
        ('a,y\n"3,750",p\n950,q\n', "could be 3750 or 3.75"),
        ("a;y\n3.750;p\n950;q\n", "could be 3.75 or 3750"),
        ("a;y\n1,5;p\n2,5;q\n3.5;p\n", "line 4.*another decimal mark"),
        ("a,a,y\n1,2,p\n3,4,q\n", "more than one column is named 'a'"),
        ("a,y\n1,p\n2,q,3\n3,p\n", "line 3 has 3 cells, but line 1 has 2"),
        ("a,b,y\n1,2,p\n2,q\n3,4,p\n", "line 3 has 2 cells"),
        ('a,b,y\n1,2,p\n3,4,"q\n5,6,p\n', "line 3 opens a quote"),
        ("a,y\n1,EU\n2,NA\n3,AS\n", "line 3.*could be a missing value, or a class"),
        ("a,y\n1,2024-01-31\n2,2024-02-01\n", "column 'y'.*is a date"),
        ("a,y\n" + "".join(f"{n} kg,p\n" for n in range(30)), "number with a unit"),
        ("a,y\n7,p\n" + "".join(f"USD {n}.5,p\n" for n in range(30)), "line 3.*with a unit"),
        ("d,y\nJan-24,p\nFeb-24,q\n", "no column to use as an input"),
        ("a,y\n" + "".join(f"<1,p\n<1,q\n{n}.5,p\n" for n in range(6)), "'<1' is not a number"),
        ("a,y\n1,5,2,5\n2,5,3,5\n", "line 2 has 4 cells, but line 1 has 2"),
        ("a,y\n1,eu\n2,NA\n3,as\n", "could be a missing value, or a class"),
        ("a,y\n12%,p\n15,q\n", "line 3.*lacks the %"),
        ("a,y\nu,p\nv,q\na,y\nu,q\n", "line 4 repeats the header"),
        ("a b\n0.5 2 3\n1.5 4 5\n", "line 2 has 3 cells"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "old xls"),
        ("a,yy\n1,p\n2,q\n", "Did you mean 'yy'"),
        ("a\ty\n3.750\tp\n1.950\tq\n", "could be 3.75 or 3750.*decimal="),
        ("a,y\n3.750,p\n950,q\n", "could be 3.75 or 3750"),
        ("a,y\n1,p\n2,#REF!\n3,q\n", "line 3.*a spreadsheet's error"),
        ("a,y\nu,p\nv,q\nA,Y\nu,q\n", "line 4 repeats the header"),
        ("Data: a y\n0.5 2.5\n1.5 4.5\n", "skip_rows="),
        ("3 2 1\n0 1\n1\n1 0\n1\n", "FANN training file without the 3 rows"),
        ("% Runs\n@RELATION runs\n@data\n1,2\n", "ARFF"),
        ('[{"a": 1, "y": 2}]', "JSON"),
        ("1 1:0.5 2:3 4:1\n0 1:2 2:1 3:1\n", "LIBSVM"),
        (bz2.compress(b"a,y"), "bzip2"),
        (gzip.compress(b"a,y\n1,2\n", mtime=0)[:-9], "not a sound gzip"),
        (b"PAR1\0 cut short", "not a sound Parquet"),
        ('a,y\n1,p\n# a pipe, "bad\n2,q\n3,p\n', "line 3 opens a quote"),
        ("a,y\n0,p\n5 mg,q\n0,p\n5 mg,q\n0,q\n5 mg,p\n", "line 3.*with a unit"),
        ("a,y\n", "no rows"),
        ("", "empty"),
        (b"\x89PNG\0\0\0\rIHDR" * 9, "cannot read"),
        (b"PK\x03\x04 cut short", "not a sound xlsx"),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    with pytest.raises(gn.InputError, match=message):
        read(tmp_path, content)


CELLS = ["", "1", "2", "0", "3,750", "2.5", "9%", "NA", "y", "a", "Total", "Mean", "#", "# a", '"']


@settings(max_examples=200)
@given(
    rows=st.lists(st.lists(st.sampled_from(CELLS), min_size=2, max_size=3), max_size=8),
    separator=st.sampled_from(",; \t"),
    target=st.sampled_from(["y", "x2"]),
)
def test_any_jumble_of_cells_is_read_or_refused(tmp_path_factory, rows, separator, target):
    content = "".join(separator.join(row) + "\n" for row in rows)
    try:
        problem = read(tmp_path_factory.getbasetemp(), content, target)
    except gn.InputError:
        return
    assert 1 <= len(problem) <= len(rows) and np.isfinite(problem.targets).all()


def test_a_zip_of_other_files_is_named(tmp_path):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("table.csv", text())
    with pytest.raises(gn.InputError, match="no xlsx workbook"):
        read(tmp_path, out.getvalue())


def test_a_test_file_is_read_as_the_training_file_was(tmp_path):
    problem = read(tmp_path, "a,b,y\n1,01,cat\n2,K,dog\n", categorical="b")
    (tmp_path / "test.csv").write_text("Y;B;A\nDOG;01;2,5\n;K;1\ncat;new;3\n")
    joined = read_like(tmp_path / "test.csv", problem)
    assert joined.x[2:].tolist() == [[2.5, 0], [3, -1]] and joined.parts.tolist() == [0, 0, 2, 2]
    assert joined.y.tolist() == ["cat", "dog", "dog", "cat"]


def test_a_word_of_a_columns_name_is_enough_for_a_suggestion(tmp_path):
    (tmp_path / "mixes.csv").write_text("cement,compressive_strength\n1,2.5\n3,4.5\n")
    with pytest.raises(gn.InputError, match="Did you mean 'compressive_strength'"):
        gn.read_table(tmp_path / "mixes.csv", "strenght")


@pytest.mark.parametrize("target", ["a", "y"])
@pytest.mark.parametrize("levels", [3, 40])
@pytest.mark.parametrize(
    "form", ["USD {}", "R${}", "{} sq ft", "{}mg", "{} €/m²", "kr. {}", "{}°C", "{}h 30m", "{}k"]
)
def test_numbers_with_a_unit_are_refused(tmp_path, form, levels, target):
    rows = [[form.format(5 + n % levels), n % 7, n / 3] for n in range(40)]
    with pytest.raises(gn.InputError, match=r"line 2, column 'a'.*number with a unit"):
        read(tmp_path, text([["a", "b", "y"], *rows]), target)


@pytest.mark.parametrize(
    "labels",
    [
        "2WD|4WD",
        "1st class|2nd class",
        "1 low|2 high",
        "Group 1|Group 2",
        "#1|#2|none",
        "#f00|blue|red",
    ],
)
def test_labels_can_hold_digits(tmp_path, labels):
    rows = [[label, n / 3] for n, label in enumerate(labels.split("|") * 9)]
    assert read(tmp_path, text([["a", "y"], *rows])).columns[0].levels == tuple(labels.split("|"))


@pytest.mark.parametrize(
    ("content", "options", "x"),
    [
        ("a\ty\n1.250\tp\n2.500\tq\n", {"decimal": ","}, [[1250], [2500]]),
        ("a;y\n1.250;p\n950;q\n", {"decimal": "."}, [[1.25], [950]]),
        ("a:y\n1:p\n2:q\n", {"sep": ":"}, [[1], [2]]),
        ("a  b\ty\n1  2\tp\n3  4\tq\n", {"sep": "space"}, [[1, 2], [3, 4]]),
        ('7,"8\n1,2\na,y\n3,p\n4,q\n', {"skip_rows": 2}, [[3], [4]]),
        ("10,20\n1,2.5\n3,4.5\n", {"header": True, "target": "20"}, [[1], [3]]),
        ("0,1\n5,2.5\n3,4.5\n", {"header": False, "target": "x2"}, [[0], [5], [3]]),
        ("8 2 1\n" + "0 1\n1\n3 4\n0\n" * 4, {"target": "x3"}, [[0, 1], [3, 4]] * 4),
        ("2 2 1\n0 1 1\n3 4 0\n", {"target": "x3"}, [[2, 2], [0, 1], [3, 4]]),
    ],
)
def test_options_overrule_the_reader(tmp_path, content, options, x):
    assert read(tmp_path, content, **options).x.tolist() == x


def test_a_surveys_second_and_third_header_are_skipped(tmp_path):
    content = "a,b,y\nWhere?,Size?,Bought?\nQ1,Q2,Q3\n" + "N,small,yes\nS,large,no\n" * 4
    problem = read(tmp_path, content)
    assert len(problem) == 8 and problem.notes == (
        "skipped the units or second header on lines 2, 3",
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["µ", "Ø", "°C", "Größe", "m²", "€", "É", "½", "ñ", "§1±"])
def test_short_names_are_decoded(tmp_path, name, encoding):
    problem = read(tmp_path, f"{name},y\n1.5,2.5\n2.5,3.5\n4,1\n".encode(encoding))
    assert problem.columns[0].name == name


@pytest.mark.parametrize("form", ["{}x", "{}×", "approx. {}", "ca. {}", "~{}", "about {}"])
@pytest.mark.parametrize("distinct", [4, 12, 60])
def test_numbers_with_an_affix_are_refused(tmp_path, form, distinct):
    rows = [[form.format(n % distinct + 2), n % 7, n / 8] for n in range(max(12, distinct))]
    with pytest.raises(gn.InputError, match=r"line 2, column 'a'.*number with a unit"):
        read(tmp_path, text([["a", "b", "y"], *rows]))


def test_a_reworded_header_among_labels_is_refused(tmp_path):
    rows = [["red", "big", "yes"], ["blue", "small", "no"], ["red", "small", "no"]] * 5
    content = text([["colour", "size", "y"], *rows, ["Farbe", "Größe", "Klasse"], *rows])
    with pytest.raises(gn.InputError, match="line 17 looks like a second header"):
        read(tmp_path, content)
    assert len(read(tmp_path, content.replace("Klasse", "no"))) == 31


@pytest.mark.parametrize("cell", ["oops", "inf", "1e999", "True", "1_0", "0x1F", "1,5"])
def test_a_fault_far_down_a_column_is_named(tmp_path, cell):
    rows = [[n / 4, n % 7 + 0.5] for n in range(900)]
    rows[700][0] = cell
    with pytest.raises(gn.InputError, match=f"line 702, column 'a': '{cell}'"):
        read(tmp_path, text([["a", "y"], *rows], ";"))


def test_numbers_are_read_to_the_last_bit(tmp_path):
    values = np.random.default_rng(0).lognormal(0, 20, (500, 2))
    assert (read(tmp_path, text([["a", "y"], *values.tolist()])).x[:, 0] == values[:, 0]).all()


def test_codes_that_are_equal_as_numbers_stay_apart(tmp_path):
    problem = read(tmp_path, "a,y\n1.1,0.5\n1.10,0.7\n1.2,0.1\n", categorical="a")
    assert problem.columns[0].levels == ("1.1", "1.10", "1.2")


@pytest.mark.parametrize("form", ["'{}", '="{}"', "{}.50-", "CHF {}.-", "{}+", "({}+2j)"])
def test_marked_numbers_are_not_dropped_as_identifiers(tmp_path, form):
    rows = [[form.format(7 * n), n % 7, n / 8] for n in range(40)]
    with pytest.raises(gn.InputError, match=r"line 2, column 'a'.*a unit or a mark"):
        read(tmp_path, text([["a", "b", "y"], *rows]))


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL])
@pytest.mark.parametrize("label", ["a,b", 'a "b"', '"', ",", "é;"])
def test_quoted_cells_are_read_as_they_were_written(tmp_path, label, quoting):
    rows = [["a", "b", "y"], [label, 1.5, 1.25], ["z", "NA", 2.5], [label, 3.5, 4]]
    frame = read(tmp_path, text(rows, quoting=quoting)).frame().fillna(0)
    assert frame.to_dict("list") == {"a": [label, "z", label], "b": [1.5, 0, 3.5]}


def test_a_column_may_be_named_without_its_unit_if_only_one_fits(tmp_path):
    path = tmp_path / "crop.csv"
    path.write_text(
        "Rain (mm),Rain (in),pH [-],Yield (t/ha)\n254,10,6.5,3.1\n508,20,7.1,4.2\n127,5,6,2.5\n"
    )
    problem = gn.read_table(path, "yield", ignore="ph")
    assert problem.y.tolist() == [3.1, 4.2, 2.5]
    assert list(problem.frame()) == ["Rain (mm)", "Rain (in)"]
    with pytest.raises(gn.InputError, match="unknown column 'rain'"):
        gn.read_table(path, "rain")
