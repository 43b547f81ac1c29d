"""`find_formula` against Operon, a leading tool for symbolic regression.

Tables: the mean R² on the held-out quarter of 5 random splits of at most 3,000 rows. A tool's
formula for a budget is the one on its front that fits the training rows best within it. Symbols
are numbers other than ±1, mentions of a column, function calls and powers. Operon's are counted
after SymPy has folded its constants, and the division of each column by its mean size is not
charged. A formula that is undefined on a row, or scores below 0, counts as 0. Phoneme has two
classes, and is scored by accuracy at 10 parameters; Operon fits the 0/1 labels. Time is processor
time for one fit, with the teacher's training and without compiling.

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
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import sympy
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold

import grownets as gn
from benchmarks.harness import Missing, Options, markdown_table
from grownets._util.threads import single_threaded

TITLE = "Formulas"

_TABLES = ("concrete", "airfoil", "yacht", "energy", "power_plant")
_BUDGETS = (15, 30)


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
    x, y = _table(folder, "concrete")
    with single_threaded():
        _grownets(x, y, 0)  # Compiles.
        parts = [
            _tables(folder, ours | {"Operon": _operon}, options),
            _small_budgets(folder, ours | {"Operon": _operon}, options),
            _laws(laws[::10] if options.quick else laws),
        ]
    return "\n\n".join(parts)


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


def _tables(folder: Path, tools: dict[str, Tool], options: Options) -> str:
    results = np.zeros((len(_TABLES), len(tools), len(_BUDGETS) + 1))
    for row, name in enumerate(_TABLES):
        x, y = _table(folder, name)
        for column, tool in enumerate(tools.values()):
            runs = []
            for seed in options.seeds(5):
                training, test = _split(len(y), seed)
                front, seconds = tool(x[training], y[training], seed)
                within = [[each for each in front if each.symbols <= most] for most in _BUDGETS]
                runs.append([*(_held_out(each, x, y, training, test) for each in within), seconds])
            results[row, column] = np.mean(runs, axis=0)
    rows = [
        [name, *(f"{small:.3f} / {large:.3f}, {seconds:.1f} s" for small, large, seconds in cells)]
        for name, cells in zip((*_TABLES, "mean"), (*results, results.mean(axis=0)), strict=True)
    ]
    return markdown_table(["R² at 15 / 30 symbols, and time", *tools], rows)


def _small_budgets(folder: Path, tools: dict[str, Tool], options: Options) -> str:
    rows = []
    for name, most in (("concrete", 35), ("phoneme", 10)):
        x, y = _table(folder, name)
        splits = [_split(len(y), seed) for seed in range(5)]
        if name == "concrete":
            splits = list(KFold(5, shuffle=True, random_state=0).split(x))
        cells = []
        for tool in tools.values():
            scores = []
            for seed in options.seeds(5):
                training, test = splits[seed]
                budget = {} if tool is _operon else {"parameters": most}
                front, _ = tool(x[training], y[training], seed, **budget)
                within = [each for each in front if each.parameters <= most]
                scores.append(_held_out(within, x, y, training, test))
            cells.append(f"{np.mean(scores):.3f}")
        measure = "R² over 5 folds" if name == "concrete" else "accuracy"
        rows.append([f"{name}, {measure} at {most} parameters", *cells])
    return markdown_table(["Work", *tools], rows)


def _laws(laws: list[dict]) -> str:
    tools = {"grownets": _grownets, "Operon": partial(_operon, last="cos")}
    on_front = dict.fromkeys(tools, 0)
    seconds = dict.fromkeys(tools, 0.0)
    missed = []
    for law in laws:
        columns = {name: sympy.Symbol(name) for name in law["box"]}
        expression = sympy.sympify(law["formula"], locals=columns)
        rng = np.random.default_rng(0)
        x = rng.uniform(*np.transpose(list(law["box"].values())), (3000, len(columns)))
        y = sympy.lambdify(list(columns.values()), expression)(*x.T)
        noisy = y[:1000] + rng.normal(0, 0.01 * np.sqrt(np.mean(y**2)), 1000)
        for name, tool in tools.items():
            front, spent = tool(x[:1000], noisy, 0)
            short = [each for each in front if each.symbols <= _symbols(expression) + 3]
            recovered = [each for each in short if _score(each, x[1000:], y[1000:]) > 0.9999]
            on_front[name] += bool(recovered)
            seconds[name] += spent / len(laws)
            if name == "grownets" and not any(each.is_chosen for each in recovered):
                missed.append(law["name"])
    rows = [
        ["recovered by a formula on the front", *on_front.values()],
        ["recovered by the chosen formula", len(laws) - len(missed), ""],
        ["time for a law", *(f"{each:.1f} s" for each in seconds.values())],
    ]
    table = markdown_table([f"{len(laws)} laws", *tools], rows)
    return f"{table}\n\nThe chosen formula misses: {', '.join(missed) or 'none'}."
