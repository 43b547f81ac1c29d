"""Each command runs in a fresh process, on a small model of the concrete table.

The time is the least processor time of five runs. The floor is a process that only imports NumPy,
pydantic and typer. With GROWNETS_BASELINE set to a checkout of another version, that version runs
too, in turn with this one. It may lack formulas, so it is compared on the polynomial there.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import grownets as gn
from benchmarks.harness import Options, markdown_table

TITLE = "Showing and exporting a small model"

_FLOOR = ["-c", "import numpy, pydantic.main, typer"]
_MAKE = """
import grownets as gn
problem = gn.load_problem("concrete")
network = gn.train(problem, gn.Backprop(hidden=(4,))).network
network.save("network.json")
gn.deconstruct(network, domain=problem, terms=12).save("polynomial.json")
"""


def _seconds(arguments: list[str], checkout: Path, folder: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    call = [sys.executable, *arguments]
    subprocess.run(call, cwd=folder, env=environment, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _command(name: str, kind: str) -> list[str]:
    return [
        "-m",
        "grownets",
        name,
        f"{kind}.json",
        *(["m.c", "--force"] if name == "export" else []),
    ]


def run(options: Options) -> str:
    ours = Path(gn.__file__).parents[1]
    given = os.environ.get("GROWNETS_BASELINE")
    baseline = None if given is None else Path(given).absolute()
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _seconds(["-c", _MAKE], baseline or ours, folder)
        problem = gn.load_problem("concrete")
        gn.find_formula(problem, symbols=15).formula.save(folder / "formula.json")
        for command in ("show", "export"):
            for kind in ("network", "polynomial", "formula"):
                calls = [(_command(command, kind), ours), (_FLOOR, ours)]
                if baseline is not None:
                    calls.append(
                        (_command(command, kind.replace("formula", "polynomial")), baseline)
                    )
                runs = [[_seconds(*call, folder) for call in calls] for _ in options.seeds(5)]
                best, *others = map(min, zip(*runs, strict=True))
                rows.append([command, kind, f"{best:.2f}", *(f"{best / x:.2f}" for x in others)])
    ratios = ["Ratio to the floor", *([] if baseline is None else ["Ratio to the baseline"])]
    return markdown_table(["Command", "Model", "Seconds", *ratios], rows)
