import importlib
import json
import shutil
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from unruly import Unruly, wait_until

import grownets as gn
from grownets.experiments import keys

SAVED = Path(__file__).parent / "saved-results"


def test_a_rerun_does_only_what_is_missing(quick, line, script, tmp_path, pages, timeless):
    out = tmp_path / "out"
    first = quick(line, script.trainer, out=out)
    table = (out / "results.csv").read_bytes()
    assert quick(line, script.trainer, out=out, time_limit=99).reused == 4
    assert (len(script.runs), len(pages), (out / "results.csv").read_bytes()) == (4, 1, table)

    cut, gone, swapped, kept = sorted(out.glob("runs/*.json"))
    cut.write_bytes(cut.read_bytes()[:50])
    gone.unlink()
    shutil.copy(kept, swapped)
    assert gn.load_comparison(out).table.score.isna().all()
    mended = quick(line, script.trainer, out=out)
    assert (mended.reused, len(script.runs), timeless(mended)) == (1, 7, timeless(first))

    longer = quick(line, script.trainer, out=out, repeats=2, yardsticks="linear")
    assert (longer.reused, len(script.runs)) == (4, 10)
    assert timeless(longer) == timeless(quick(line, script.trainer, repeats=2, yardsticks="linear"))


def test_no_result_is_reused_after_a_change(quick, line, tmp_path, monkeypatch):
    def reused(problem=line, trainer=None, **options):
        return quick(problem, trainer or Unruly(), out=tmp_path, **options).reused

    x, y, nudged = line.x, line.y, line.x.copy()
    nudged[-1, -1] = np.nextafter(nudged[-1, -1], 9)
    assert (reused(), reused(gn.Problem(x, y, name="renamed"))) == (0, 4)
    for other in (
        gn.Problem(nudged, y),
        gn.Problem(x, y[::-1]),
        gn.Problem(pd.DataFrame(x, columns=["a", "b"]), y),
        gn.Problem(x, y, groups=np.arange(60) // 2),
        gn.Problem(x, y, split="ordered"),
        gn.Problem(x, y, time=-np.arange(60)),
        gn.Problem(x, y, parts=np.arange(60) % 3),
        gn.Problem(x, y, parts=np.arange(60) // 20),
    ):
        assert reused(other) == 0
    assert reused(trainer=Unruly(always="behave")) == 0
    assert reused(seed=1) == reused(parameters=50) == reused(forms=["network", "flat"]) == 0
    assert reused(folds=4) == 1  # The refit on all rows.
    monkeypatch.setattr(keys, "versions", lambda: {"numpy": "99"})
    assert reused() == 0
    monkeypatch.setattr(keys, "source_key", lambda: "edited")
    assert reused() == 0


def test_a_key_follows_a_users_code_and_settings_that_print_alike(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = "from unruly import Unruly\nclass Mine(Unruly):\n    rate = {}"
    (tmp_path / "my_trainer.py").write_text(source.format(1))
    mine = importlib.import_module("my_trainer").Mine()
    before = keys.trainer_key(mine)
    assert keys.trainer_key(replace(mine)) == before
    (tmp_path / "my_trainer.py").write_text(source.format(22))
    unloaded = keys.trainer_key(mine)
    reloaded = importlib.reload(importlib.import_module("my_trainer")).Mine()
    assert len({before, unloaded, keys.trainer_key(reloaded)}) == 3

    def closed_over(rate):
        @dataclass(frozen=True)
        class Local:
            def steps(self, job, rng, state=None):
                yield rate

        return Local()

    long, other = np.zeros(5000), np.eye(1, 5000, 2500)[0]
    assert repr(long) == repr(other)
    alike = (Unruly(always=long), Unruly(always=other), closed_over(1), closed_over(2))
    assert len(set(map(keys.trainer_key, alike))) == 4


@pytest.mark.parametrize("name", ["results.csv", "report.html", "experiment.json", "models/a.json"])
def test_other_peoples_files_are_not_overwritten(quick, line, script, tmp_path, name):
    theirs = tmp_path / "out" / name
    theirs.parent.mkdir(parents=True)
    theirs.write_text("a year's work")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(gn.InputError, match="grownets did not write it"):
        quick(line, script.trainer, out=tmp_path / "out")
    with pytest.raises(gn.InputError, match="is a file"):
        quick(line, script.trainer, out=theirs / "below")
    assert theirs.read_text() == "a year's work" and set(tmp_path.rglob("*")) == before
    assert quick(line, script.trainer, out=tmp_path / "out", force=True).table.score.notna().all()


def test_a_later_experiment_loses_nothing(quick, line, tmp_path):
    def contents(folder):
        files = [*folder.glob("*.*"), *folder.glob("models/*"), *folder.glob("runs/*.json")]
        return {path.relative_to(folder): path.read_bytes() for path in files}

    first = quick(line, [], yardsticks="linear", out=tmp_path)
    before = contents(tmp_path)
    namesake = gn.Problem(line.x, -line.y, name=line.name)
    quick(namesake, [], yardsticks="linear", out=tmp_path)
    assert contents(tmp_path / "earlier-1") == before
    assert gn.load_comparison(tmp_path / "earlier-1").records == first.records

    quick(namesake, Unruly(), yardsticks="linear", repeats=2, out=tmp_path)
    assert not (tmp_path / "earlier-2").exists()
    before = contents(tmp_path)
    quick(line, [], yardsticks="constant").save(tmp_path)
    assert before.keys() < contents(tmp_path).keys()
    assert gn.load_comparison(tmp_path / "earlier-2").table.score.notna().all()


def test_a_folder_from_format_1_survives_another_experiment(quick, line, tmp_path):
    out = shutil.copytree(SAVED, tmp_path / "out")
    quick(line, Unruly(), out=out)
    assert gn.load_comparison(out / "earlier-1").records == gn.load_comparison(SAVED).records


def test_a_second_command_waits_for_the_first(quick, line, script, tmp_path, caplog):
    second = []
    thread = threading.Thread(
        target=lambda: second.append(quick(line, script.trainer, out=tmp_path))
    )

    def midway(done, total):
        if done == 2 and thread.ident is None:
            thread.start()
            wait_until(lambda: "Waiting for another command" in caplog.text)

    first = quick(line, script.trainer, out=tmp_path, progress=midway)
    thread.join()
    assert second[0].records == first.records and len(script.runs) == 4


def test_save_leaves_what_out_does(quick, line, tmp_path):
    def names(folder):
        return sorted(path.relative_to(folder) for path in folder.rglob("*"))

    comparison = quick(line, Unruly())
    comparison.save(tmp_path / "saved")
    quick(line, Unruly(), out=tmp_path / "out")
    assert names(tmp_path / "saved") == names(tmp_path / "out")
    assert gn.load_comparison(tmp_path / "saved").records == comparison.records
    assert quick(line, Unruly(), out=tmp_path / "saved").reused == 4


def test_a_run_keeps_nothing_that_grows_with_the_rows(quick, tmp_path):
    sizes = []
    for rows in (2000, 40_000):
        x = np.random.default_rng(0).normal(size=(rows, 2))
        quick(gn.Problem(x, x[:, 0]), Unruly(), out=tmp_path / str(rows))
        sizes.append(sum(path.stat().st_size for path in tmp_path.glob(f"{rows}/runs/*")))
    assert sizes[1] < 1.1 * sizes[0]


def test_a_folder_from_format_1_opens():
    comparison, written = gn.load_comparison(SAVED), pd.read_csv(SAVED / "results.csv")
    assert np.allclose(comparison.table.score, written.score)
    model = gn.load(SAVED / written.model[written.recommended].item())
    assert comparison.best.to_json() == model.to_json()
    assert comparison.plan.design.max_loss_per_halving is None


def test_a_newer_folder_says_to_upgrade(quick, line, tmp_path):
    with pytest.raises(gn.InputError, match="not a grownets result folder"):
        gn.load_comparison(tmp_path)
    manifest = json.loads((SAVED / "experiment.json").read_text())
    (tmp_path / "experiment.json").write_text(json.dumps(manifest | {"plan": 3}))
    with pytest.raises(gn.InputError, match="damaged"):
        gn.load_comparison(tmp_path)
    (tmp_path / "experiment.json").write_text(json.dumps(manifest | {"version": 3}))
    with pytest.raises(gn.InputError, match="upgrade grownets"):
        gn.load_comparison(tmp_path)
    with pytest.raises(gn.InputError, match="upgrade grownets"):
        quick(line, Unruly(), out=tmp_path, force=True)
