"""`grownets compare concrete` is run as a command, on all cores, from this checkout and from the
older one that `--older` names. Each has its own empty kernel cache, so its first run compiles, as
after installing. The older commit had every form but `formula`. Each time is of one run.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import Missing, Options, markdown_table

TITLE = "A whole comparison"

_OLDER_FORMS = "--forms=network,flat,taylor,polynomial"


def _seconds(checkout: Path, cache: Path, *options: str) -> float:
    cache.mkdir(exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if "NUMBA_CACHE" not in name}
    environment |= {"PYTHONPATH": str(checkout.resolve()), "NUMBA_CACHE_DIR": str(cache)}
    call = [sys.executable, "-m", "grownets", "compare", "concrete", *options]
    began = time.perf_counter()
    subprocess.run(call, cwd=cache, env=environment, capture_output=True, check=True)
    return time.perf_counter() - began


def run(options: Options) -> str:
    if options.older is None or not (options.older / "grownets").is_dir():
        raise Missing("this needs --older FOLDER, a checkout of commit 79b0f46")
    quicker = ["--methods=cascade", "--folds=2"] if options.quick else []
    with tempfile.TemporaryDirectory() as folder:
        older = options.older, Path(folder, "older")
        ours = Path(__file__).parents[1], Path(folder, "ours")
        their_first, our_first = (_seconds(*each, *quicker) for each in (older, ours))
        their_later, our_later = (_seconds(*each, *quicker) for each in (older, ours))
        without_formula = _seconds(*ours, _OLDER_FORMS, *quicker)
    times = {
        "Kernels compiled, without `formula`": (without_formula, their_later),
        "Kernels compiled, all forms": (our_later, their_later),
        "First run, all forms": (our_first, their_first),
    }
    rows = [
        [name, f"{new:.1f} s", f"{old:.1f} s", f"{new / old:.2f}"]
        for name, (new, old) in times.items()
    ]
    return markdown_table(["Run", "Now", "Commit 79b0f46", "Ratio"], rows)
