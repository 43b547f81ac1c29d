import numpy as np
import pandas as pd
import pytest

import grownets as gn
from grownets.data.readers.grid import Reading
from grownets.data.readers.sheet import open_sheet

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "site": np.repeat(["N", "S", "E", "W"], 10),
        "a": RNG.uniform(1, 90, 40).round(1),
        "y": RNG.normal(1, 4, 40).round(2),
    }
)


def summary(label, rows, figure="sum"):
    return pd.DataFrame([{"site": label, **rows[["a", "y"]].agg(figure).round(2)}])


def by_site(label, figure="sum", above=False):
    parts = []
    for site, rows in DATA.groupby("site", sort=False):
        pair = [rows, summary(label.format(site), rows, figure)]
        parts += pair[::-1] if above else pair
    return parts


SUBTOTALS = by_site("{} Total")
LAYOUTS = {
    "Excel's subtotals": [*SUBTOTALS, summary("Grand Total", DATA)],
    "subtotals in German": [*by_site("{} Ergebnis"), summary("Gesamtergebnis", DATA)],
    "subtotals under one name": [*by_site("Subtotal"), summary("Total", DATA)],
    "subtotals under one German name": by_site("Zwischensumme"),
    "subtotals without a name": by_site(""),
    "subtotals above": [summary("Alle", DATA), *by_site("{} gesamt", above=True)],
    "nested subtotals": [
        *SUBTOTALS[:4],
        summary("Total of region", DATA[:20]),
        *SUBTOTALS[4:],
        summary("Total of region", DATA[20:]),
    ],
    "means of groups": by_site("{} Average", "mean"),
    "a total on top": [summary("Total", DATA), DATA],
    "a total among the rows": [DATA[:15], summary("World", DATA), DATA[15:]],
    "a mean in German": [DATA, summary("Mittelwert", DATA, "mean")],
    "a sum and a mean in French": [DATA, summary("Somme", DATA), summary("Moyenne", DATA, "mean")],
    "extremes": [DATA, summary("Min", DATA, "min"), summary("Max", DATA, "max")],
    "a deviation in German": [DATA, summary("Mittel", DATA, "mean"), summary("Abw.", DATA, "std")],
    "sums of one column": [
        each if len(each) > 1 else each[["site", "y"]] for each in by_site("{} Summe")
    ],
    "a mean and a deviation": [summary("Mean", DATA, "mean"), summary("SD", DATA, "std"), DATA],
}


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_summary_rows_are_left_out(tmp_path, layout, form):
    pd.concat(LAYOUTS[layout]).to_csv(tmp_path / "t.csv", index=False, **form)
    problem = gn.read_table(tmp_path / "t.csv", "y")
    assert problem.y.tolist() == DATA.y.tolist() and "totals or means" in problem.notes[0]


def test_a_total_can_be_named_in_a_column_of_numbers(tmp_path):
    frame = pd.concat(SUBTOTALS).replace({"site": {"^N": "2021", "^S": "2022"}}, regex=True)
    frame[:22].to_csv(tmp_path / "t.csv", index=False)
    assert gn.read_table(tmp_path / "t.csv", "y").y.tolist() == DATA.y[:20].tolist()


def test_no_row_of_data_is_taken_for_a_summary(tmp_path):
    rng = np.random.default_rng(1)
    labels = ["Good", "Average", "Poor", "Total", "N", "", "Max", "rare"]
    for _ in range(150):
        rows, columns = rng.choice([8, 30, 300]), rng.integers(1, 5)
        numbers = rng.choice([rng.normal, rng.poisson, rng.lognormal])(size=(rows, columns))
        frame = pd.DataFrame(numbers.round(rng.integers(3))).add_prefix("c")
        frame["kind"] = np.resize(rng.choice(labels, rows // 2), rows)
        frame["y"] = np.resize(["p", "q"], rows)
        frame.to_csv(tmp_path / "t.csv", index=False)
        assert len(open_sheet(tmp_path / "t.csv", ["y"], Reading())) == rows, frame


def rows_read(tmp_path, frame):
    frame.to_csv(tmp_path / "t.csv", index=False)
    return len(gn.read_table(tmp_path / "t.csv", frame.columns[-1], task="regression"))


@pytest.mark.parametrize(
    "figures", [["mean"], ["sum"], ["mean", "sum"], ["sum", "mean"], ["mean", "std"]]
)
def test_summaries_without_a_label_are_left_out(tmp_path, figures):
    frame = pd.DataFrame(np.random.default_rng(2).normal(0, 9, (50, 3)).round(2)).add_prefix("c")
    assert rows_read(tmp_path, pd.concat([frame, frame.agg(figures).round(2)])) == 50


def test_a_total_in_the_last_of_many_columns_is_left_out(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(2).uniform(1, 9, (30, 14)).round(2)).add_prefix("c")
    assert rows_read(tmp_path, pd.concat([frame, frame.iloc[:, -2:].agg(["sum"]).round(2)])) == 30


def test_a_doubling_series_and_a_centre_point_are_data(tmp_path):
    dose = 2.0 ** np.arange(12)
    for response in (np.log1p(dose).round(3), 3 * dose):
        assert rows_read(tmp_path, pd.DataFrame({"dose": dose, "y": response})) == 12
    corners = [(a, b) for a in (10.25, 30.25) for b in (1.125, 5.125)] * 2
    design = pd.DataFrame([*corners, (20.25, 3.125)], columns=["a", "b"])
    assert rows_read(tmp_path, design.assign(y=design.a + 2 * design.b)) == 9


def test_a_parquet_file_loses_its_total_and_a_frame_is_refused(tmp_path):
    frame = pd.concat([DATA, summary("Total", DATA)], ignore_index=True)
    frame.to_parquet(tmp_path / "t.parquet")
    assert gn.read_table(tmp_path / "t.parquet", "y").y.tolist() == DATA.y.tolist()
    with pytest.raises(gn.InputError, match="row 40 holds the totals"):
        gn.Problem(frame[["site", "a"]], frame.y)
    numbers = DATA[["a", "y"]].copy()
    numbers.loc["Total"] = numbers.sum()
    with pytest.raises(gn.InputError, match="row Total holds the totals"):
        gn.Problem(numbers[["a"]], numbers.y)
