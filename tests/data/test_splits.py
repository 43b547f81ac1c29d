import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.datasets import load_iris, load_wine, make_moons

import grownets as gn
from grownets.data.splits import assign_folds, describe_split, validation_rows

N = 300
T = np.arange(N)


def noise(rng, columns=None):
    return rng.normal(size=N if columns is None else (N, columns))


def walk(rng, columns=None):
    return noise(rng, columns).cumsum(axis=0)


def autoregressive(rng, columns=None, memory=0.8):
    return lfilter([1], [1, -memory], noise(rng, columns), axis=0)


def seasonal(rng, period):
    return np.sin(2 * np.pi * T / period + rng.uniform(0, 6)) + 0.3 * noise(rng)


def beside(*columns):
    return np.column_stack(columns)


def panel(rng, interleaved):
    values = rng.normal(size=(6, 50, 4)).cumsum(axis=1) + 5 * rng.normal(size=(6, 1, 4))
    values[..., 0] = np.arange(6)[:, None]
    rows = (values.swapaxes(0, 1) if interleaved else values).reshape(N, 4)
    return rows[:, :3], rows[:, 3]


def above_median(values):
    return values > np.median(values)


def sorted_by(rng, *keys):
    size = rng.lognormal(size=N)
    table = pd.DataFrame({"kind": rng.integers(3, size=N), "size": size, "other": noise(rng)})
    table["mass"] = size**3 * rng.lognormal(table["kind"], 0.1)
    table["y"] = np.log(table["mass"]) + 0.1 * noise(rng)
    table = table.sort_values(list(keys))
    return table.drop(columns="y"), table["y"]


def curve(rng, *others):
    x = np.sort(rng.uniform(-3, 3, N))
    return beside(x, *(other(x) for other in others)), np.sin(2 * x) + 0.1 * noise(rng)


def grid(rng, *sizes, jitter=0.0, snake=False):
    x = np.array(list(itertools.product(*map(range, sizes))), dtype=float)
    if snake:
        x[:, 1] = np.where(x[:, 0] % 2, x[:, 1].max() - x[:, 1], x[:, 1])
    x += jitter * rng.normal(size=x.shape)
    return x, np.sin(x / 5).sum(axis=1) + 0.05 * rng.normal(size=len(x))


SERIES = {
    "walks": lambda r: (walk(r, 4), walk(r)),
    "one walk": lambda r: (walk(r, 1), walk(r)),
    "short walks": lambda r: (walk(r, 3)[:50], walk(r)[:50]),
    "one walk among noise": lambda r: (beside(noise(r, 8), walk(r)), walk(r)),
    "noisy walks": lambda r: (walk(r, 3) + 3 * noise(r, 3), walk(r) + 3 * noise(r)),
    "rounded walks": lambda r: ((walk(r, 3) / 3).round(), walk(r)),
    "smooth walks": lambda r: (walk(r, 3).cumsum(axis=0), walk(r).cumsum()),
    "walks with gaps": lambda r: (np.where(noise(r, 3) > 0.5, np.nan, walk(r, 3)), walk(r)),
    "prices": lambda r: (np.exp(walk(r, 3) / 5), np.exp(walk(r) / 5)),
    "growth": lambda r: (beside(T, walk(r, 2) + T[:, None] / 3), walk(r) + T),
    "a counter": lambda r: (beside(T, walk(r, 2)), walk(r)),
    "a calendar": lambda r: (beside(T // 72, T % 24, walk(r, 2)), walk(r)),
    "a counter among noise": lambda r: (beside(T, noise(r, 2)), walk(r)),
    "only a calendar": lambda r: (beside(T // 72, T % 24), walk(r)),
    "meter readings": lambda r: (r.gamma(2, size=(N, 3)).cumsum(axis=0), walk(r)),
    "steady growth": lambda r: (walk(r, 3) / 5 + T[:, None], walk(r) + T / 2),
    "only meters": lambda r: (r.gamma(2, size=(N, 2)).cumsum(axis=0), r.gamma(2, size=N).cumsum()),
    "slow sensors": lambda r: (walk(r, 3)[T // 10], walk(r)),
    "a running total": lambda r: (walk(r, 3), r.uniform(size=N).cumsum()),
    "autoregressive": lambda r: (autoregressive(r, 3), autoregressive(r)),
    "seasonal": lambda r: (beside(seasonal(r, 24), seasonal(r, 100)), seasonal(r, 50)),
    "trends": lambda r: (T[:, None] / 50 + noise(r, 2), T / 50 + noise(r)),
    "stacked panel": lambda r: panel(r, interleaved=False),
    "interleaved panel": lambda r: panel(r, interleaved=True),
    "classes": lambda r: (walk(r, 3), above_median(autoregressive(r, memory=0.95))),
    "two targets": lambda r: (walk(r, 3), beside(noise(r), walk(r))),
    "doubled rows": lambda r: (walk(r, 3).repeat(2, axis=0), walk(r).repeat(2)),
}
TABLES = {
    "noise": lambda r: (noise(r, 30), noise(r)),
    "few rows": lambda r: (noise(r, 30)[:20], noise(r)[:20]),
    "only the inputs drift": lambda r: (walk(r, 3), noise(r)),
    "only the target drifts": lambda r: (noise(r, 3), walk(r)),
    "copies side by side": lambda r: (noise(r, 3).repeat(4, axis=0), noise(r).repeat(4)),
    "a curve": curve,
    "a curve with noise beside it": lambda r: curve(r, lambda x: noise(r)),
    "a curve with derived columns": lambda r: curve(r, np.square, np.sin, np.exp, np.abs),
    "a curve with related columns": lambda r: curve(r, lambda x: x**2 + 0.1 * noise(r)),
    "sorted by the target": lambda r: sorted_by(r, "y"),
    "sorted by an input": lambda r: sorted_by(r, "size"),
    "sorted by a kind": lambda r: sorted_by(r, "kind"),
    "sorted by a kind and an input": lambda r: sorted_by(r, "kind", "size"),
    "sorted by a kind and the target": lambda r: sorted_by(r, "kind", "y"),
    "moons": lambda r: make_moons(N, shuffle=False, noise=0.05, random_state=0),
    "a grid": lambda r: grid(r, 20, 25),
    "a grid of three": lambda r: grid(r, 4, 12, 15),
    "a measured grid": lambda r: grid(r, 20, 25, jitter=0.02),
    "a grid scanned to and fro": lambda r: grid(r, 20, 25, snake=True),
}


def splits_of(make, seeds=range(3)):
    tables = [make(np.random.default_rng(seed)) for seed in seeds]
    return [gn.Problem(x[::way], y[::way]).split for x, y in tables for way in (1, -1)]


@pytest.mark.parametrize("kind", SERIES)
def test_a_series_is_ordered(kind):
    assert set(splits_of(SERIES[kind])) == {"ordered"}


@pytest.mark.parametrize("kind", TABLES)
def test_a_sorted_or_designed_table_is_shuffled(kind):
    assert set(splits_of(TABLES[kind])) == {"shuffled"}


def test_public_tables_are_shuffled(penguins):
    for load in (load_iris, load_wine):
        assert gn.Problem(*load(return_X_y=True), "classification").split == "shuffled"
    assert penguins.split == gn.load_problem("concrete").split == "shuffled"


@pytest.mark.parametrize("name", ["airfoil", "energy", "yacht", "power_plant"])
def test_designed_experiments_are_shuffled(shared, name):
    table = pd.read_csv(shared / f"data/tables/{name}.csv")
    assert gn.Problem(table.iloc[:, :-1], table.iloc[:, -1]).split == "shuffled"


def folds_of(problem, folds=5):
    return assign_folds(problem, folds, np.random.default_rng(0))


def stay_together(units, problem):
    parts = pd.DataFrame({"fold": folds_of(problem), "held": validation_rows(problem, 0)})
    return parts["held"].any() and (parts.groupby(units).nunique() == 1).all(axis=None)


@pytest.mark.parametrize(
    "spell", [lambda days: days.day_of_year, lambda days: days, pd.Index.astype]
)
def test_blocks_follow_the_time_and_keep_each_time_whole(spell):
    rng = np.random.default_rng(0)
    day = rng.permutation(N) // 5
    days = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(day, "D")
    time = days.astype(str) if spell is pd.Index.astype else spell(days)
    problem = gn.Problem(noise(rng, 2), noise(rng), time=time)
    assert (folds_of(problem) == day // 12).all()
    assert (validation_rows(problem, 3) == (day >= 50)).all()
    later = problem.subset(day >= 30)
    assert (validation_rows(later, 0) == (day[day >= 30] >= 55)).all()


@pytest.mark.parametrize("time", [T // 100, np.maximum(T, 290), np.minimum(T, 6)])
def test_no_block_is_empty(time):
    rng = np.random.default_rng(0)
    folds = folds_of(gn.Problem(noise(rng, 2), noise(rng), time=time))
    assert set(folds) == set(range(5)) and (np.diff(folds) >= 0).all()


def test_split_overrules_and_is_described():
    rng = np.random.default_rng(0)
    x, y = walk(rng, 2), walk(rng)
    assert "drift" in describe_split(gn.Problem(x, y))
    assert describe_split(gn.Problem(x, y, time=T, split="shuffled")) == "shuffled, as asked"
    assert (folds_of(gn.Problem(noise(rng, 2), y, split="ordered")) == T // 60).all()
    for options, cause in [
        ({"split": "random"}, "split"),
        ({"time": T[1:]}, "shape"),
        ({"time": ["May", "June"] * 150}, "dates"),
        ({"time": np.where(T == 7, np.nan, rng.permutation(N))}, "missing in 1 row"),
    ]:
        with pytest.raises(gn.InputError, match=cause):
            gn.Problem(x, y, **options)


def test_the_validation_block_holds_a_class_that_stops_early():
    labels = (T % 10 == 0) & (T < 200)
    problem = gn.Problem(noise(np.random.default_rng(0), 2), labels, time=T)
    assert (validation_rows(problem, 0) == (T // 50 == 3)).all()


@pytest.mark.parametrize("options", [{}, {"time": T}, {"groups": T // 2}])
@pytest.mark.parametrize(
    "make",
    [
        lambda r: (noise(r, 4), noise(r)),
        lambda r: (noise(r, 1), noise(r) > 0),
        lambda r: (noise(r, 3).round(1), noise(r) > 0),
        lambda r: (noise(r, 2) > 0, noise(r)),
        lambda r: (noise(r, 12) > 0, noise(r) > 0),
        lambda r: (np.where(noise(r, 4) > 1, np.nan, noise(r, 4)), noise(r)),
    ],
)
def test_copies_stay_together(make, options):
    x, y = make(np.random.default_rng(0))
    original = T % 100
    assert stay_together(original, gn.Problem(x[original], y[original], **options))


def test_groups_stay_whole_in_time():
    rng = np.random.default_rng(0)
    problem = gn.Problem(noise(rng, 2), noise(rng), time=T % 30, groups=T // 30)
    assert stay_together(T // 30, problem) and set(np.bincount(folds_of(problem))) == {60}


def test_natural_repeats_are_shuffled():
    rng = np.random.default_rng(0)
    levels, bits = rng.integers(3, size=(N, 3)), noise(rng, 8) > 0
    blank = noise(rng, 3) * (T % 3 > 0)[:, None]
    for x, y in [
        (levels, np.sin(levels @ [1, 3, 9])),
        (levels, noise(rng) > 0),
        (bits, bits.sum(axis=1) > 4),
        (rng.integers(18, 70, N), noise(rng) > 0),
        (blank, blank[:, 0] > 0),
    ]:
        assert gn.Problem(x, y).copies is None


def test_too_few_distinct_rows_are_refused():
    x = noise(np.random.default_rng(0), 4)[T[:16] % 4]
    with pytest.raises(gn.InputError, match="4 distinct rows, too few for 5 folds"):
        gn.compare(gn.Problem(x, x[:, 0]), [], jobs=1)


def test_noise_earns_no_score():
    rng = np.random.default_rng(0)
    copied = gn.Problem(noise(rng, 4)[T % 60], noise(rng)[T % 60])
    for problem, note in [(copied, "copies"), (gn.Problem(walk(rng, 4), walk(rng)), "blocks")]:
        comparison = gn.compare(problem, [], yardsticks="boosting", folds=3, jobs=1)
        assert comparison.table.score[0] < 0.1 and note in comparison.notes[0]
