import numpy as np
import pandas as pd
import pytest

import grownets as gn

RANKS = np.random.default_rng(0).permutation(30)
DAYS = pd.Timestamp("2023-11-05") + pd.to_timedelta(RANKS * 100, "D")


def read(tmp_path, options=None, **columns):
    frame = pd.DataFrame(columns)
    frame["a"], frame["y"] = np.arange(len(frame)) % 4, np.sin(np.arange(len(frame)))
    frame.to_csv(tmp_path / "t.csv", index=False)
    return gn.read_table(tmp_path / "t.csv", "y", **(options or {}))


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%S+01:00", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y %I:%M %p"),
        *("%d.%m.%Y %H:%M", "%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%b-%y", "%Y-%m", "%m/%Y"),
        *("%G-W%V", "%d%b%Y:%H:%M:%S", "%a %b %d %H:%M:%S %Y"),
    ],
)
def test_a_date_column_is_the_order_and_no_input(tmp_path, form):
    problem = read(tmp_path, day=DAYS.strftime(form))
    assert problem.time.tolist() == RANKS.tolist()
    assert [column.name for column in problem.columns] == ["a"]


def test_day_and_month_must_be_clear_only_where_the_order_depends_on_it(tmp_path):
    assert read(tmp_path, day=["01/02/2024", "01/01/2024", "01/03/2024"]).time.tolist() == [1, 0, 2]
    days = ["01/02/2024", "02/01/2024", "03/03/2024"]
    with pytest.raises(gn.InputError, match=r"line 2.*the day or the month first"):
        read(tmp_path, day=days)
    assert read(tmp_path, {"split": "shuffled"}, day=days).split == "shuffled"


def test_a_date_and_a_time_of_day_are_read_together(tmp_path):
    days, clock = ["2024-01-02", "2024-01-01", "2024-01-01"], ["9:00 AM", "1:00 PM", "12:30 AM"]
    assert read(tmp_path, day=days, clock=clock).time.tolist() == [2, 1, 0]


def test_times_that_could_be_durations_are_refused(tmp_path):
    assert read(tmp_path, clock=["9:00", "10:30", "11:00"]).time.tolist() == [0, 1, 2]
    with pytest.raises(gn.InputError, match="a time of day or a duration"):
        read(tmp_path, lap=["1:23", "0:59", "1:40"])


def test_of_several_dates_the_sorted_or_the_named_one_is_the_order(tmp_path):
    assert read(tmp_path, born=DAYS, seen=DAYS.sort_values()).time.tolist() == list(range(30))
    with pytest.raises(gn.InputError, match=r"several date columns.*time="):
        read(tmp_path, born=DAYS, seen=DAYS[::-1])
    problem = read(tmp_path, {"time": "run"}, born=DAYS[::-1], run=RANKS * 1.5)
    assert problem.time.tolist() == RANKS.tolist() and len(problem.columns) == 1


@pytest.mark.parametrize(
    "days", [DAYS, DAYS.date, DAYS.tz_localize("UTC"), DAYS.to_period("D"), DAYS.astype(str)]
)
def test_a_frames_dates_are_the_order(days):
    problem = gn.Problem(pd.DataFrame({"day": days, "a": RANKS % 4}), np.sin(RANKS))
    assert problem.time.tolist() == RANKS.tolist() and len(problem.columns) == 1


def test_a_frames_index_can_be_the_order():
    problem = gn.Problem(pd.DataFrame({"a": RANKS % 4}, index=DAYS), np.sin(RANKS))
    assert problem.time.tolist() == RANKS.tolist()
