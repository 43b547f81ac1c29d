"""`find_formula` against Operon, a leading tool for symbolic regression.

Tables: the mean R² on the held-out quarter of 5 random splits of at most 3,000 rows. A tool's
formula for a budget is the one on its front that fits the training rows best within it. Symbols
are numbers other than ±1, mentions of a column, function calls and powers. Operon's are counted
after SymPy has folded its constants, and the division of each column by its mean size is not
charged. A formula that is undefined on a row, or scores below 0, counts as 0. Phoneme has two
classes, and is scored by accuracy at 10 parameters; Operon fits the 0/1 labels. Time is processor
time for one fit, with the teacher's training and without compiling. The search was developed on
other random splits of these tables, on these laws, and on synthetic tables.

A teacher is trained only for tables of under about 700 rows, so most of those runs have none. To
show it, concrete and airfoil are also learnt from 250 rows and scored on the rest, at 30 symbols.

Concrete: the mean R² over 5 shuffled folds, of the best formula of at most 35 parameters.

Laws: 50 of the Feynman equations (Udrescu and Tegmark 2020), each from 1,000 rows with noise of 1%
of its root mean square. A formula recovers a law if it has an R² above 0.9999 against the
noise-free law on new rows, and at most three symbols more.

Operon has the objectives R² and length, a population of 500, 5 steps of its optimizer, a length of
at most 40, 1,000 generations or 5e8 / (rows + 200) evaluations, and one thread. It may use
+, -, *, /, exp, log, sqrt, square and tanh; for the laws, cos takes the place of tanh.
"""

import json
import time
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import sympy
from joblib import Parallel, delayed
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold

import grownets as gn
from benchmarks.harness import Missing, Options, markdown_table
from grownets._util.threads import single_threaded

TITLE = "Formulas"

_TABLES = ("concrete", "airfoil", "yacht", "energy", "power_plant")
_BUDGETS = (15, 30)
_FEW_ROWS = 250


class Found(NamedTuple):
    """A formula of either tool."""

    symbols: int
    parameters: int
    predict: Callable[[np.ndarray], np.ndarray]
    is_chosen: bool = False


Tool = Callable[..., tuple[list[Found], float]]
"""From rows, targets and a seed to a front and the processor time that it took."""


def run(options: Options) -> str:
    folder = options.outside("data/tables")
    laws = json.loads(options.outside("data/laws.json").read_text("utf-8"))
    try:
        import pyoperon  # noqa: F401
    except ImportError as error:
        raise Missing("this needs pyoperon, which the bench extra installs") from error
    ours = {"grownets": _grownets, "grownets, no teacher": partial(_grownets, teacher=False)}
    tools = ours | {"Operon": _operon}
    parts = [
        _tables(folder, tools, options),
        _small_budgets(folder, tools, options),
        _laws(laws[::10] if options.quick else laws),
    ]
    return "\n\n".join(parts)


def _in_parallel(function: Callable[..., object], jobs: Iterable[tuple]) -> list:
    """Each job runs on one thread, in a process that has loaded the kernels."""
    return Parallel(-1)(delayed(_run_job)(function, job) for job in jobs)


def _run_job(function: Callable[..., object], job: tuple) -> object:
    with single_threaded():
        _warm_up()
        return function(*job)


@cache
def _warm_up() -> None:
    gn.find_formula(gn.load_problem("concrete"))


def _grownets(
    x: np.ndarray, y: np.ndarray, seed: int, **options: object
) -> tuple[list[Found], float]:
    began = time.process_time()
    found = gn.find_formula(gn.Problem(x, y), seed=seed, **options)
    seconds = time.process_time() - began
    front = [
        Found(each.symbols, each.parameters, lambda x, f=each: f(x)[:, 0], each is found.formula)
        for each in found.front
    ]
    return front, seconds


def _operon(
    x: np.ndarray, y: np.ndarray, seed: int, last: str = "tanh"
) -> tuple[list[Found], float]:
    from pyoperon.sklearn import SymbolicRegressor

    scales = np.abs(x).mean(axis=0)
    began = time.process_time()
    model = SymbolicRegressor(
        allowed_symbols=f"add,sub,mul,div,exp,log,sqrt,square,{last},constant,variable",
        objectives=["r2", "length"],
        population_size=500,
        pool_size=500,
        optimizer_iterations=5,
        max_length=40,
        generations=1000,
        max_evaluations=int(5e8 / (len(y) + 200)),
        n_threads=1,
        random_state=seed,
    ).fit(x / scales, y.astype(float))
    seconds = time.process_time() - began
    found = []
    for entry in model.pareto_front_:
        expression = sympy.sympify(model.get_model_string(entry["tree"], 12).replace("^", "**"))
        found.append(
            Found(
                _symbols(expression),
                _numbers(expression),
                lambda x, tree=entry["tree"]: model.evaluate_model(
                    tree, np.asfortranarray(x / scales)
                ),
            )
        )
    return found, seconds


def _numbers(expression: sympy.Expr) -> int:
    if expression.is_number:
        return int(abs(float(abs(expression)) - 1) > 1e-9 and expression != 0)
    if expression.is_Pow and expression.exp.is_number:
        return _numbers(expression.base)
    if expression.is_Add or expression.is_Mul:
        constant = expression.func(*(part for part in expression.args if part.is_number))
        others = [part for part in expression.args if not part.is_number]
        return _numbers(constant) + sum(map(_numbers, others))
    return sum(map(_numbers, expression.args))


def _symbols(expression: sympy.Expr) -> int:
    """As `Formula.symbols` counts them: a power and its exponent are one."""
    parts = [part for part in sympy.preorder_traversal(expression) if not part.is_number]
    powers = sum(bool(part.is_Pow and part.exp != -1) for part in parts)
    return _numbers(expression) + powers + sum(part.is_Symbol or part.is_Function for part in parts)


def _table(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    if name == "concrete":
        problem = gn.load_problem(name)
        return np.array(problem.x), np.array(problem.targets[:, 0])
    frame = pd.read_csv(folder / f"{name}.csv")
    y = frame.iloc[:, -1]
    return frame.iloc[:, :-1].to_numpy(float), (y == "nasal" if name == "phoneme" else y).to_numpy()


def _split(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    order = np.random.default_rng(seed).permutation(rows)[:3000]
    return order[: len(order) * 3 // 4], order[len(order) * 3 // 4 :]


def _score(found: Found, x: np.ndarray, y: np.ndarray) -> float:
    with np.errstate(all="ignore"):
        outputs = found.predict(x)
    if y.dtype == bool:
        return float(np.mean((outputs > 0.5) == y))
    return max(r2_score(y, outputs), 0.0) if np.isfinite(outputs).all() else 0.0


def _held_out(
    front: list[Found], x: np.ndarray, y: np.ndarray, training: np.ndarray, test: np.ndarray
) -> float:
    """The test score of the formula that fits the training rows best."""
    best = max(front, key=lambda found: _score(found, x[training], y[training].astype(float)))
    return _score(best, x[test], y[test])


def _table_run(tool: Tool, x: np.ndarray, y: np.ndarray, seed: int) -> list[float]:
    training, test = _split(len(y), seed)
    front, seconds = tool(x[training], y[training], seed)
    within = [[each for each in front if each.symbols <= most] for most in _BUDGETS]
    return [*(_held_out(each, x, y, training, test) for each in within), seconds]


def _tables(folder: Path, tools: dict[str, Tool], options: Options) -> str:
    jobs = [
        (tool, *_table(folder, name), seed)
        for name, tool, seed in product(_TABLES, tools.values(), options.seeds(5))
    ]
    runs = np.array(_in_parallel(_table_run, jobs))
    results = runs.reshape(len(_TABLES), len(tools), -1, len(_BUDGETS) + 1).mean(axis=2)
    rows = [
        [name, *(f"{small:.3f} / {large:.3f}, {seconds:.1f} s" for small, large, seconds in cells)]
        for name, cells in zip((*_TABLES, "mean"), (*results, results.mean(axis=0)), strict=True)
    ]
    return markdown_table(["R² at 15 / 30 symbols, and time", *tools], rows)


def _budget_run(tool: Tool, x: np.ndarray, y: np.ndarray, seed: int, most: int) -> float:
    """Phoneme has the splits of the other tables, and concrete has folds."""
    folds = list(KFold(5, shuffle=True, random_state=0).split(x))
    training, test = _split(len(y), seed) if y.dtype == bool else folds[seed]
    budget = {} if tool is _operon else {"parameters": most}
    front, _ = tool(x[training], y[training], seed, **budget)
    return _held_out([each for each in front if each.parameters <= most], x, y, training, test)


def _few_rows_run(tool: Tool, x: np.ndarray, y: np.ndarray, seed: int) -> float:
    training, test = np.split(np.random.default_rng(seed).permutation(len(y)), [_FEW_ROWS])
    front, _ = tool(x[training], y[training], seed)
    return _held_out([each for each in front if each.symbols <= _BUDGETS[-1]], x, y, training, test)


def _small_budgets(folder: Path, tools: dict[str, Tool], options: Options) -> str:
    rows = []
    for name, most, measure in (("concrete", 35, "R² over 5 folds"), ("phoneme", 10, "accuracy")):
        x, y = _table(folder, name)
        jobs = [(tool, x, y, seed, most) for tool in tools.values() for seed in options.seeds(5)]
        scores = np.reshape(_in_parallel(_budget_run, jobs), (len(tools), -1)).mean(axis=1)
        rows.append([f"{name}, {measure} at {most} parameters", *(f"{s:.3f}" for s in scores)])
    for name in ("concrete", "airfoil"):
        x, y = _table(folder, name)
        jobs = [(tool, x, y, seed) for tool in tools.values() for seed in options.seeds(5)]
        scores = np.reshape(_in_parallel(_few_rows_run, jobs), (len(tools), -1)).mean(axis=1)
        rows.append([f"{name}, R² from {_FEW_ROWS} rows", *(f"{s:.3f}" for s in scores)])
    return markdown_table(["Work", *tools], rows)


def _law_run(tool: Tool, law: dict) -> tuple[bool, bool, float]:
    """Whether any formula recovers the law, whether the chosen one does, and the time."""
    columns = {name: sympy.Symbol(name) for name in law["box"]}
    expression = sympy.sympify(law["formula"], locals=columns)
    rng = np.random.default_rng(0)
    x = rng.uniform(*np.transpose(list(law["box"].values())), (3000, len(columns)))
    y = sympy.lambdify(list(columns.values()), expression)(*x.T)
    noisy = y[:1000] + rng.normal(0, 0.01 * np.sqrt(np.mean(y**2)), 1000)
    front, seconds = tool(x[:1000], noisy, 0)
    most = _symbols(expression) + 3
    short = [each for each in front if each.symbols <= most]
    recovered = [each for each in short if _score(each, x[1000:], y[1000:]) > 0.9999]
    return bool(recovered), any(each.is_chosen for each in recovered), seconds


def _laws(laws: list[dict]) -> str:
    tools = {"grownets": _grownets, "Operon": partial(_operon, last="cos")}
    runs = np.reshape(_in_parallel(_law_run, product(tools.values(), laws)), (len(tools), -1, 3))
    missed = [law["name"] for law, run in zip(laws, runs[0], strict=True) if not run[1]]
    rows = [
        ["recovered by a formula on the front", *runs[:, :, 0].sum(axis=1).astype(int)],
        ["recovered by the chosen formula", len(laws) - len(missed), ""],
        ["time for a law", *(f"{each:.1f} s" for each in runs[:, :, 2].mean(axis=1))],
    ]
    table = markdown_table([f"{len(laws)} laws", *tools], rows)
    return f"{table}\n\nThe chosen formula misses: {', '.join(missed) or 'none'}."
