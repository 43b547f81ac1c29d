"""Prints, for each heuristic, how held-out loss, size and counted work change without it."""

import argparse
import pkgutil
import sys
import time
from collections.abc import Iterator
from fnmatch import fnmatch
from functools import cache, partial
from importlib import import_module
from pathlib import Path

from benchmarks.ablation.study import Ablation, Measurement, Study, log_ratios
from benchmarks.harness import Options, markdown_table

_HEADINGS = ("Without", "Cases", "Runs changed", "Loss, %", "Size, %", "Work, %")


def studies() -> list[Study]:
    names = [each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)])]
    modules = [import_module(f"benchmarks.ablation.{name}") for name in names if name != "__main__"]
    return [study for module in modules for study in getattr(module, "STUDIES", ())]


def _lines(study: Study, ablations: list[Ablation], arguments: argparse.Namespace) -> Iterator[str]:
    cases = cache(partial(study.cases, Options(arguments.tables, quick=False)))
    baselines: dict[tuple[str, int], Measurement] = {}
    yield f"### {study.name}\n"
    yield markdown_table(_HEADINGS, [])
    for ablation in ablations:
        count = arguments.seeds or ablation.seeds or study.seeds
        runs = [
            (case, seed)
            for seed in range(arguments.first_seed, arguments.first_seed + count)
            for case in cases(seed)
            if any(fnmatch(case.name, pattern) for pattern in ablation.on)
        ]
        for case, seed in runs:
            if (case.name, seed) not in baselines:
                baselines[case.name, seed] = study.measure(case, seed)
        before = [baselines[case.name, seed] for case, seed in runs]
        with ablation.applied():
            after = [study.measure(*run) for run in runs]
        changed = sum(old != new for old, new in zip(before, after, strict=True))
        changes = [
            f"{100 * each.mean:+.1f} ± {100 * each.standard_error:.1f}"
            for each in log_ratios(before, after)
        ]
        where = ", ".join(f"`{pattern}`" for pattern in ablation.on)
        yield (
            "| " + " | ".join([ablation.name, where, f"{changed} of {len(runs)}", *changes]) + " |"
        )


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
        for line in _lines(study, chosen, arguments):
            print(line, flush=True)
        print(flush=True)
        print(f"{study.name} took {time.process_time() - began:.0f} CPU s", file=sys.stderr)


if __name__ == "__main__":
    main()
