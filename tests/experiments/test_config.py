import copy
import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import grownets as gn
from grownets.cli.sources import Experiment
from grownets.experiments.config import read_config

CONFIGS = Path(__file__).parents[2] / "configs"
XOR = '\n[[problems]]\nsource = "xor"\n'


def test_problems_grids_and_paths(tmp_path, line):
    (folder := tmp_path / "study").mkdir()
    frame = line.frame().assign(y=line.y, site=[f"s{row % 6}" for row in range(60)])
    frame.to_csv(tmp_path / "line.csv", index=False)
    frame[:9].to_csv(folder / "later.csv", index=False)
    header = "bool_in=0 real_in=1 bool_out=0 real_out=1 training_examples=20"
    header += " validation_examples=5 test_examples=5"
    rows = (f"{row % 7} {row % 7 * 2}" for row in range(30))
    (folder / "fixed.dt").write_text("\n".join([*header.split(), *rows]))
    (folder / "study.toml").write_text(
        """
        methods = ["backprop"]
        yardsticks = "linear"
        forms = ["network"]
        folds = 2
        settings.backprop.epochs = 5
        grid.backprop = { hidden = [[1], [2]], direct = [false, true] }
        problems = [
            { source = "../line.csv", target = "y", group = "site" },
            { source="../line.csv", target="y", ignore="site", test="later.csv", name="t" },
            { source = "fixed.dt" },
        ]
        """
    )
    comparison = gn.run_experiment(folder / "study.toml", jobs=1)
    table = comparison.table
    assert table.groupby("problem").runs.first().to_dict() == {"line": 2, "t": 1, "fixed": 1}
    assert len(table) == 15 and table.settings.nunique() == 5 and table.score.notna().all()
    wanted = "hidden=(2,), direct=True, epochs=5"
    assert comparison.model("backprop", problem="t", settings=wanted).domain.rows == 60
    assert "keep each group whole" in comparison.notes[0]


def test_the_command_line_outranks_the_config(tmp_path):
    (path := tmp_path / "a.toml").write_text(f"seed = 3\ngrid.cascade.pool = [2, 3]{XOR}")
    with pytest.raises(gn.InputError, match=r"--set cascade\.pool=VALUE"):
        Experiment.open(str(path), {}, None).trainers(["cascade"])
    experiment = Experiment.open(str(path), {}, ["cascade.pool=5"], seed=4)
    assert (experiment.trainers(["cascade"]), experiment.config.seed) == ([gn.Cascade(pool=5)], 4)
    assert Experiment.open(str(path), {}, None).trainers(["neat"]) == [gn.Neat()]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_limt = 3" + XOR, "Did you mean 'time_limit'"),
        (XOR + 'targte = "y"', "Did you mean 'target'"),
        (XOR + "folds = 3", "move it to the top"),
        ('group = "site"' + XOR, r"put it under a \[\[problems"),
        ("cascade.pool = 2" + XOR, r"under \[settings.cascade\]"),
        ('problems = ["xor", "gone.csv"]', r"a.toml, problem 2 \(gone.csv\): cannot read"),
        ('[problems]\nsource = "concrete"\ngroup = "mix"', r"\(concrete\): unknown column 'mix'"),
        ("grid.cascde.pool = [1]" + XOR, "Did you mean 'cascade'"),
        ("grid.cascade.pol = [1]" + XOR, "Did you mean 'pool'"),
        ("grid.cascade.pool = 1" + XOR, "grid.cascade.pool: Input should be a valid list"),
        ("grid.cascade.pool = [1]\nsettings.cascade.pool = 2" + XOR, "in both"),
        ('methods = ["neat"]\nsettings.cascade.pool = 2' + XOR, "not being run"),
        ('settings.cascade.pool = "many"' + XOR, "pool must be a whole number"),
        ("".join(f"grid.cascade.k{key} = {[*range(99)]}\n" for key in range(99)) + XOR, "1,000"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("#" * (2**20 + 1), "larger than the limit"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(gn.InputError, match=message):
        gn.run_experiment(tmp_path / "a.toml")


def test_a_config_is_utf_8_with_or_without_a_mark(tmp_path):
    (path := tmp_path / "a.toml").write_text(f"{XOR}name = 'é'", "utf-8-sig")
    assert read_config(path)[0].problems[0].name == "é"
    path.write_text(XOR, "utf-16")
    with pytest.raises(gn.InputError, match="not in UTF-8"):
        read_config(path)


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.toml")), ids=lambda path: path.name)
def test_the_shipped_configs_are_sound(path):
    config, _ = read_config(path)
    assert config.trainers(config.method_names())
    assert all(each.open(CONFIGS).columns for each in config.problems)


class Planned(Exception):
    """The config got as far as its first run."""


SOUND = {
    **{"methods": ["cascade", "backprop"], "forms": ["flat"], "yardsticks": ["linear"]},
    **{"folds": 2, "repeats": 1, "seed": 0, "parameters": 9, "time_limit": 1.5, "retries": 1},
    "settings": {
        "cascade": {"activation": "tanh", "decay": 0.1},
        "backprop": {"optimizer": "auto"},
    },
    "grid": {"backprop": {"hidden": [[2], [3, 3]], "activation": ["tanh"]}},
    "problems": [
        {"source": "xor", "name": "a"},
        {"source": "t.csv", "target": "y", "test": "t.csv", "encoding": "utf-8", "missing": ["-"]},
    ],
}
VALUES = st.recursive(
    st.sampled_from([0, -1, 3, 2**70, 0.5, float("inf"), float("nan"), True, "", "all", "\0", "."])
    | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=3,
)


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def test_a_mutated_config_is_planned_or_refused(tmp_path, monkeypatch):
    def stop(*_):
        raise Planned

    def run(document, cut=slice(0)):
        text = "\n".join(f"{key} = {toml(each)}" for key, each in document.items())
        content = bytearray(text.encode())
        del content[cut]
        (tmp_path / "a.toml").write_bytes(content)
        gn.run_experiment(tmp_path / "a.toml")

    @settings(max_examples=150)
    @given(st.randoms(use_true_random=True), VALUES)
    def mutate(random, value):
        document, cut = copy.deepcopy(SOUND), slice(0)
        holder, key = random.choice(list(places(document)))
        if (kind := random.random()) < 0.8:
            holder[key] = value
        elif kind < 0.9:
            del holder[key]
        else:
            cut = slice(at := random.randrange(400), at + 2)
        with suppress(Planned, gn.InputError):
            run(document, cut)

    monkeypatch.setattr("grownets.experiments.comparing.complete", stop)
    (tmp_path / "t.csv").write_text("x,y\n0.5,1.5\n0.1,2.5\n0.7,0.5\n")
    with pytest.raises(Planned):
        run(SOUND)
    mutate()
