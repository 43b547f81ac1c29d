"""The examples in the docs run, their links lead somewhere, and the reference is whole."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from sklearn.metrics import r2_score

import grownets as gn
from grownets.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
README = PAGES[0].read_text("utf-8")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
pytestmark = pytest.mark.usefixtures("short_search")


def anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def numbers(text):
    return set(re.findall(r"(?<![\w.])\d+(?:[.,]\d+)*", text))


def examples(page):
    """Each Python block, and each grownets command in a shell block, in order."""
    for kind, body in re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M
    ):
        lines = body.replace("\\\n", " ").splitlines()
        commands = [line for line in lines if line.startswith("grownets ")]
        yield from ((kind, each) for each in ([body] if kind == "python" else commands))


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda page: page.stem)
def test_examples_run(page, command, short_cart_pole):
    shutil.copytree(ROOT / "configs", "configs")
    names = {"__name__": "__main__"}
    for kind, example in examples(page):
        if kind == "python":
            exec(compile(example, page.name, "exec"), names)
        else:
            finished = command(*shlex.split(example.split(" > ")[0], comments=True)[1:])
            assert finished.status == 0, (example, finished.err)


def test_the_readmes_console_blocks_run(command, concrete):
    """They name a user's files, so small ones stand in for those."""
    mixes = concrete.frame().iloc[:, :2].assign(strength=concrete.y)
    mixes.sample(9, random_state=0).to_excel("mixes.xlsx", index=False)
    weights = [[[0.5, 0.1], [-0.3, 0.4], [0.2, 0.6]], [[1.0], [-0.5]]]
    gn.export(gn.Network.from_layers(weights, None, ["tanh", "identity"]), "controller.onnx")
    lines = re.findall(r"^\$ grownets (.*)", README, re.M)
    assert lines
    for line in lines:
        # One quick method stands in for the default six, to keep the test short.
        quicker = ["--methods=backprop"] if line.startswith("compare") else []
        finished = command(*shlex.split(line), *quicker)
        assert finished.status == 0, (line, finished.err)
    assert Path("results/report.html").is_file() and Path("controller.c").is_file()


def test_the_readmes_figures_are_in_the_sections_of_the_benchmarks_that_it_links():
    page = (ROOT / "docs/benchmarks.md").read_text("utf-8")
    sections = {anchor(each.partition("\n")[0]): each for each in page.split("\n## ")}
    table = README.partition("## Measured")[2].partition("\n## ")[0]
    rows = [line for line in table.splitlines() if line.startswith("| ")][1:]
    assert rows
    for row in rows:
        (name,) = re.findall(r"benchmarks\.md#([\w-]+)", row)
        assert numbers(row) and numbers(row) <= numbers(sections[name]), row


def test_the_readmes_formula_fits_concrete_as_it_says(concrete):
    """A seed fixes the search on one machine only, so the text is evaluated, on all rows."""
    (text,) = re.findall(r"^compressive_strength = (.*?)```", README, re.S | re.M)
    (score,) = re.findall(r"held-out R² of (0\.\d+)", README)
    predicted = concrete.frame().eval(" ".join(text.split()).replace("^", "**"))
    assert r2_score(concrete.y, predicted) == pytest.approx(float(score), abs=0.02)


@each_page
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    for path, name in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if name:
            assert name in map(anchor, re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M))


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in README] == []


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [name for name in gn.__all__ if not re.search(rf"`{name}\b", reference)] == []


@pytest.mark.parametrize("name", [each.callback.__name__ for each in app.registered_commands])
def test_every_command_is_in_the_reference_and_has_an_example(name, command):
    assert f"grownets {name} " in (ROOT / "docs/reference.md").read_text("utf-8")
    assert re.search(rf"Examples?:\s+grownets {name} ", command(name, "--help").out)


@pytest.mark.parametrize("name", [each.callback.__name__ for each in app.registered_commands])
def test_the_synopsis_has_only_options_that_the_command_takes(name, command):
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    [synopsis] = re.findall(rf"^grownets {name} .*(?:\n +.*)*", reference, re.M)
    flag = re.compile(r"--[a-z-]+")
    assert set(flag.findall(synopsis)) <= set(flag.findall(command(name, "--help").out))
