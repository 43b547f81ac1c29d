"""The example of docs/writing-a-trainer.md, installed and used as its reader would."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def block(language):
    page = (ROOT / "docs" / "writing-a-trainer.md").read_text("utf-8")
    return re.search(f"```{language}\n(.*?)```", page, re.S)[1]


def python(*arguments, folder, path=()):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [*path, ROOT]))}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_example_installs_as_a_package_and_runs_through_compare(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    source.mkdir()
    (source / "climber.py").write_text(block("python"), "utf-8")
    (source / "pyproject.toml").write_text(block("toml"), "utf-8")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    python("-m", "pip", "install", *offline, "--target", site, ".", folder=source)

    command = shlex.split(re.search(r"\$ (grownets .*)", block("console"))[1])
    command += ["--json", "--forms", "network", "--yardsticks", "constant", "--jobs", "1"]
    rows = json.loads(python("-m", *command, folder=tmp_path, path=[site]))
    own = {row["form"]: row for row in rows if row["method"] == "climber"}
    assert "generations" in own["network"]["settings"]
    assert own["network"]["score"] > 0.85
    assert not any(row["failed"] for row in rows)
