"""Tables that are read without trouble, and are hard to learn from."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import grownets as gn

pytestmark = pytest.mark.usefixtures("short_search")


def scores(frame):
    frame.to_csv("table.csv", index=False)
    table = gn.compare(gn.read_table("table.csv", "y"), ["cascade"], folds=3, jobs=1).table
    assert not table.failed.any()
    return table.set_index(["method", "form"]).score


def predictions(command, frame):
    finished = command("train", "table.csv", "--target", "y", "--method", "cascade", "--out", "m")
    assert finished.status == 0, finished.err
    frame.to_csv("new.csv", index=False)
    finished = command("predict", "m", "new.csv")
    return pd.read_csv(io.StringIO(finished.out)), finished.err


def test_a_category_unseen_in_training(command):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.uniform(0, 10, 90), "site": ["north", "south"] * 45})
    frame["y"] = 100 + frame.a + 2 * (frame.site == "north") + rng.normal(0, 0.1, 90)
    frame.loc[0, "site"] = "east"
    found = scores(frame)
    assert min(found["cascade", "network"], found["cascade", "polynomial"]) > 0.95
    rows, notes = predictions(command, pd.DataFrame({"a": 5, "site": ["north", "west", None]}))
    assert rows.outside.tolist() == [False, True, True] and "domain, in site" in notes
    assert abs(rows.prediction[0] - 107) < 0.3 and rows.prediction.between(104.5, 107.5).all()
    finished = command("deconstruct", "m", "--data", "new.csv", "--terms", 2)
    assert "2 of 3 rows lie outside the model's domain, in site" in finished.err


def test_a_class_with_two_rows(command):
    y = np.array(["common"] * 30 + ["usual"] * 30 + ["rare"] * 2)
    a = np.repeat([0, 5, 15], [30, 30, 2]) + np.random.default_rng(0).normal(0, 0.5, 62)
    frame = pd.DataFrame({"a": a, "y": y})
    assert scores(frame)["cascade", "network"] > 0.95
    assert predictions(command, frame)[0].prediction.tolist() == y.tolist()


def test_more_columns_than_rows(command):
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=40)
    frame = pd.DataFrame(hidden[:, None] + rng.normal(0, 0.5, (40, 32))).add_prefix("band")
    frame["y"] = hidden
    found = scores(frame[:24])
    assert min(found["cascade", "network"], found["cascade", "polynomial"]) > 0.6
    assert np.corrcoef(predictions(command, frame[24:])[0].prediction, hidden[24:])[0, 1] > 0.9


def test_piped_output_is_plain(command, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm-256color")
    Path("rows.csv").write_text("x1,x2\n0,1\n")
    for arguments in (
        "compare xor --methods cascade --jobs 1",
        "train xor --method cascade --out m",
        "predict m rows.csv",
        "deconstruct m",
        "show m",
        "train --help",
        "train --wrong",
    ):
        _, out, err = command(*arguments.split())
        assert out + err and not {"\x1b", "\r"} & set(out + err), arguments
