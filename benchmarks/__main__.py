"""Runs benchmarks and prints their sections of docs/benchmarks.md."""

import argparse
import inspect
import pkgutil
import re
import sys
import time
from importlib import import_module
from pathlib import Path
from types import ModuleType

from benchmarks.harness import Missing, Options

_FOLDER = Path(__file__).parent
_PAGE = _FOLDER.parent / "docs" / "benchmarks.md"


def _benchmarks(names: list[str]) -> dict[str, ModuleType]:
    found = [each.name for each in pkgutil.iter_modules([str(_FOLDER)]) if each.name != "__main__"]
    if unknown := set(names) - set(found):
        sys.exit(
            f"no such benchmark: {', '.join(unknown)}. Choose from: {', '.join(_benchmarks([]))}"
        )
    modules = {name: import_module(f"benchmarks.{name}") for name in names or found}
    return {name: module for name, module in modules.items() if hasattr(module, "TITLE")}


def _write(name: str, section: str) -> None:
    """Replace the benchmark's section of the page, or add it at the end."""
    block, page = f"<!-- {name} -->\n{section}\n<!-- /{name} -->", _PAGE.read_text("utf-8")
    page, found = re.subn(f"<!-- {name} -->.*<!-- /{name} -->", lambda _: block, page, flags=re.S)
    _PAGE.write_text(page if found else f"{page}\n{block}\n", "utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help="the benchmarks to run; by default all")
    parser.add_argument("--shared", type=Path, help="the folder of outside data and networks")
    parser.add_argument("--older", type=Path, help="a checkout of an earlier commit")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="few seeds, to see that all runs")
    mode.add_argument("--write", action="store_true", help="update docs/benchmarks.md")
    mode.add_argument("--only", nargs="+", default=(), metavar="CASE", help="just these cases")
    arguments = parser.parse_args()
    options = Options(arguments.shared, arguments.quick, tuple(arguments.only), arguments.older)
    status = 0
    for name, module in _benchmarks(arguments.names).items():
        began = time.monotonic()
        try:
            tables = module.run(options)
        except Missing as missing:
            print(f"{name} did not run: {missing}", file=sys.stderr)
            status = 1
            continue
        method = f"`python -m benchmarks {name}`\n\n{inspect.getdoc(module)}"
        section = f"## {module.TITLE}\n\n{method}\n\n{tables.strip()}"
        print(section, end="\n\n", flush=True)
        print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
        if arguments.write:
            _write(name, section)
    return status


if __name__ == "__main__":
    sys.exit(main())
