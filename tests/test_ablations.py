"""An ablation names the code that it switches off, so an edit of that code can break it."""

from importlib import import_module
from pathlib import Path


def test_every_ablation_finds_its_code(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    studies = import_module("benchmarks.ablation.__main__").studies()
    assert studies
    broken = {}
    for study in studies:
        for ablation in study.ablations:
            try:
                with ablation.applied():
                    pass
            except (AttributeError, ImportError, ValueError) as error:
                broken[study.name, ablation.name] = str(error)
    assert broken == {}
