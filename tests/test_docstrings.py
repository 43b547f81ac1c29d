"""Every public function and class has a numpydoc docstring that fits it, and its example runs."""

import ast
import doctest
import inspect
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import grownets as gn
from grownets.reports import analysis as figures

PUBLIC = {name: getattr(gn, name) for name in gn.__all__}
CALLED = [
    name
    for name, each in PUBLIC.items()
    if not (inspect.isclass(each) and issubclass(each, Exception))
]


def sections(docstring):
    """The text under each heading, and the summary under the empty one."""
    summary, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(docstring), flags=re.M)
    return {"": summary, **dict(zip(rest[::2], rest[1::2], strict=True))}


def entries(section):
    """The names that a section describes. An entry without a description does not count."""
    headers = re.findall(r"^([\w*]+(?:, [\w*]+)*)(?: :.*)?\n    +\S", section, re.M)
    return [name.strip("*") for header in headers for name in header.split(", ")]


def faults(item):
    # A dataclass without a docstring is given its signature as one, which has no sections.
    found = sections(item.__doc__ or "")
    wanted = [name for name in inspect.signature(item).parameters if not name.startswith("_")]
    described = entries(found.get("Parameters", ""))
    if inspect.isclass(item):
        # A result that users never construct describes its fields as attributes.
        described += [name for name in entries(found.get("Attributes", "")) if name in wanted]
    yield from (f"{name} is not described" for name in wanted if name not in described)
    yield from (f"{name} is no parameter" for name in described if name not in wanted)
    if not found[""].strip().endswith("."):
        yield "no summary"
    returns = inspect.signature(item).return_annotation not in (None, "None")
    if returns and not inspect.isclass(item) and "Returns" not in found:
        yield "no Returns section"
    if ">>> " not in found.get("Examples", ""):
        yield "no example"


@pytest.mark.parametrize("name", CALLED)
def test_the_docstring_matches_the_signature(name):
    assert list(faults(PUBLIC[name])) == []


@pytest.mark.parametrize("name", figures.__all__)
def test_the_docstring_of_a_figure_matches_its_signature(name):
    assert list(faults(getattr(figures, name))) == []


def test_a_docstring_that_does_not_match_is_found():
    def scale(x, factor) -> float:
        """Scale.

        Parameters
        ----------
        x, by : float
            Two numbers.
        factor : float
        """

    assert list(faults(scale)) == [
        "factor is not described",
        "by is no parameter",
        "no Returns section",
        "no example",
    ]


def test_a_line_of_a_description_is_no_entry():
    section = "x, *rest : float\n    Lengths, widths, or heights\n    in metres.\n"
    assert entries(section) == ["x", "rest"]


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_run(name, tmp_path, monkeypatch, short_search, no_workers):
    """Those of the methods of a class too. They may assume the imports of `gn` and `np`."""
    monkeypatch.chdir(tmp_path)
    assert PUBLIC[name].__doc__
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    for test in doctest.DocTestFinder().find(PUBLIC[name], name, globs={"gn": gn, "np": np}):
        assert runner.run(test).failed == 0


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for path in Path(gn.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(f"{path.parent.name}/{path.name}")
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
