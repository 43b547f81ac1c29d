"""Prints, for each heuristic, how held-out loss, size and counted work change without it."""

import argparse
import pkgutil
import sys
import time
from collections.abc import Iterator
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.ablation.study import Ablation, Study, log_ratios
from benchmarks.harness import Options, markdown_table

_HEADINGS = ("Without", "Runs changed", "Loss, %", "Size, %", "Work, %", "Most harmed: loss, %")


def studies() -> list[Study]:
    names = [each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)])]
    modules = [import_module(f"benchmarks.ablation.{name}") for name in names if name != "__main__"]
    return [study for module in modules for study in getattr(module, "STUDIES", ())]


def _lines(
    study: Study, ablations: list[Ablation], seeds: range, options: Options
) -> Iterator[str]:
    runs = [(case, seed) for seed in seeds for case in study.cases(options, seed)]
    before = [study.measure(*run) for run in runs]
    loss, size, work = np.exp(np.log(before).mean(axis=0))
    yield f"### {study.name}\n"
    yield f"{len(runs)} runs. Geometric means: loss {loss:.4f}, size {size:.1f}, work {work:.3g}.\n"
    yield markdown_table(_HEADINGS, [])
    for ablation in ablations:
        with ablation.applied():
            after = [study.measure(*run) for run in runs]
        changed = sum(old != new for old, new in zip(before, after, strict=True))
        changes = [
            f"{100 * each.mean:+.1f} ± {100 * each.standard_error:.1f}"
            for each in log_ratios(before, after)
        ]
        losses = pd.Series(100 * np.log(np.divide(after, before)[:, 0]))
        by_case = losses.groupby([case.name for case, _ in runs]).mean()
        worst = f"{by_case.idxmax()} {by_case.max():+.0f}" if by_case.max() >= 0.5 else ""
        yield "| " + " | ".join([ablation.name, str(changed), *changes, worst]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ablation", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="STUDY or STUDY/ABLATION, with wildcards")
    parser.add_argument("--tables", type=Path, help="a folder of CSV files with the target last")
    parser.add_argument("--seeds", type=int, help="how many; by default each study's own number")
    parser.add_argument("--first-seed", type=int, default=0, help="to repeat on fresh draws")
    arguments = parser.parse_args()
    patterns = [each if "/" in each else f"{each}/*" for each in arguments.patterns or ["*"]]
    for study in studies():
        chosen = [
            ablation
            for ablation in study.ablations
            if any(fnmatch(f"{study.name}/{ablation.name}", pattern) for pattern in patterns)
        ]
        if not chosen:
            continue
        began = time.process_time()
        seeds = range(arguments.first_seed, arguments.first_seed + (arguments.seeds or study.seeds))
        for line in _lines(study, chosen, seeds, Options(arguments.tables, quick=False)):
            print(line, flush=True)
        print(flush=True)
        print(f"{study.name} took {time.process_time() - began:.0f} CPU s", file=sys.stderr)


if __name__ == "__main__":
    main()
