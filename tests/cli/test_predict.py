import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import grownets as gn


@pytest.fixture
def predict(command, penguin_network):
    penguin_network.save("birds.json")

    def run(content, *options):
        Path("rows.txt").write_text(content, "utf-8")
        return command("predict", "birds.json", "rows.txt", *options)

    return run


def test_columns_match_in_any_order_and_case_and_every_row_is_answered(predict):
    finished = predict(
        "Field notes\n\n"
        "YEAR;Sex;note;body_mass_g;Flipper Length mm;bill_depth_mm;bill_length_mm;island\n"
        "2007;MALE;hi;3.750;181;18,7;39,1;torgersen\n"
        "\n"
        "NA;NA;;NA;NA;NA;NA;NA\n"
        "2008;female;;5000;215;14;46;Atlantis\n"
    )
    rows = pd.read_csv(io.StringIO(finished.out))
    assert rows.prediction[[0, 2]].tolist() == ["Adelie", "Gentoo"]
    assert rows.outside.tolist() == [False, True, True] and "2 of 3 rows" in finished.err


def test_a_label_that_the_model_lacks_counts_as_missed(predict, penguins):
    rows = penguins.frame().head(2).assign(species=["ADELIE", "Emperor"])
    assert "accuracy 0.5000" in predict(rows.to_csv()).err


def test_a_file_without_a_header_is_refused(predict):
    finished = predict("Dream,39.1,18.7,181,3750,male,2007\nDream,39.5,17.4,186,3800,male,2007\n")
    assert finished.status == 2 and "no header" in finished.err


def test_labels_stay_text_in_a_spreadsheet(command):
    labels = np.array(["=1+1", "-1"] * 2)
    gn.train(gn.Problem([[0], [1]] * 2, labels, "classification"), "backprop").network.save(
        "m.json"
    )
    Path("rows.csv").write_text("x1\n0\n1\n")
    assert command("predict", "m.json", "rows.csv").out == "prediction\n'=1+1\n-1\n"


def test_one_column_of_decimal_commas(command):
    gn.Network.from_layers([[[2.0]]], None, ["identity"]).save("m.json")
    Path("rows.csv").write_text("x1\n0,25\n1,5\n")
    assert command("predict", "m.json", "rows.csv").out == "prediction\n0.5\n3.0\n"


@pytest.mark.parametrize(
    ("trained", "typed"),
    [
        (["01", "K"], ["1", "K"]),
        (["1.0", "K"], ["01", "K"]),
        (["1", "2"], ["01", "2.0"]),
        (["TRUE", "FALSE"], ["1", "0"]),
        (["1", "0"], ["True", "False"]),
        ([True, False], ["TRUE", "FALSE"]),
    ],
)
def test_a_label_is_known_however_another_program_spells_it(command, trained, typed):
    labels = ["a"] if isinstance(trained[0], str) else []
    frame = pd.DataFrame({"a": trained * 2})
    problem = gn.Problem(frame, trained * 2, "classification", categorical=labels)
    gn.train(problem, "backprop").network.save("m.json")
    Path("rows.csv").write_text("a,y\n" + "".join(f"{cell},{cell}\n" for cell in typed))
    finished = command("predict", "m.json", "rows.csv")
    assert finished.out.split() == ["prediction", *map(str, trained)]
    assert "accuracy 1.0000" in finished.err


@pytest.mark.parametrize(
    ("content", "doses"),
    [
        ('dose\n10\n""\n30\n', [10, "missing", 30]),
        ("dose\n10\n\n30\n\n", [10, "missing", 30]),
        ('dose\n""\n30\n""\n', ["missing", 30, "missing"]),
        ("dose,note\n10,a\n,\n30,b\n,\n", [10, "missing", 30, "missing"]),
        ("dose\n0\n10\n20\n30\n40\n100\n", [0, 10, 20, 30, 40, 100]),
        ("site,dose\nN,10\n#N,5\nS,30\nTotal,40\n", [10, None, 30, None]),
    ],
)
def test_each_row_of_the_table_gets_a_row(command, content, doses):
    dose = np.linspace(0, 100, 21)
    gn.train(gn.Problem(pd.DataFrame({"dose": dose}), 2 * dose), "cascade").network.save("m.json")
    Path("rows.csv").write_text(content)
    found = pd.read_csv(io.StringIO(command("predict", "m.json", "rows.csv").out)).prediction
    expected = np.array([50 if each == "missing" else each for each in doses], float)
    np.testing.assert_allclose(found, 2 * expected, atol=0.5)


def test_unnamed_inputs_take_a_table_only_if_it_has_just_as_many_columns(command):
    gn.Network.from_layers([[[1.0], [10.0]]], None, ["identity"]).save("m.json")
    for content in ("1,2\n3,4\n", "mass,speed\n1,2\n3,4\n", "x2,x1\n2,1\n4,3\n"):
        Path("rows.csv").write_text(content)
        assert command("predict", "m.json", "rows.csv").out.split()[1:] == ["21.0", "43.0"]
    for content in ("7,1,2\n8,3,4\n", "id,mass,speed\n7,1,2\n8,3,4\n", "x2,mass\n2,1\n"):
        Path("rows.csv").write_text(content)
        assert command("predict", "m.json", "rows.csv").status == 2


def test_the_commands_and_configs_take_the_reading_options(command):
    rows = "".join(f"{n * 7 % 20},{n}:{n * 7 % 20 * 2},5\n" for n in range(20))
    Path("rows.txt").write_text("1:2\n" + rows)
    Path("c.toml").write_text('[[problems]]\nsource = "rows.txt"\nsep = ":"\ndecimal = ","\n')
    options = ("--skip-rows", "1", "--no-header")
    trained = command("train", "c.toml", "--target", "x2", "--out", "m", *options)
    assert "20 rows" in trained.out + trained.err
    options += ("--sep", ":", "--decimal", ",")
    assert len(command("predict", "m", "rows.txt", *options).out.split()) == 21
    assert command("deconstruct", "m", "--data", "rows.txt", *options).status == 0
