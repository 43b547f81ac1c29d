import json
import os
import re
import subprocess
import sys

import past_limits
import pytest


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    finished = subprocess.run(
        [sys.executable, past_limits.__file__],
        cwd=tmp_path_factory.mktemp("limits"),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    return {name: rest for name, *rest in map(json.loads, finished.stdout.splitlines())}


CAUSES = {
    "table bytes": "big.csv is larger than the limit of 1024 MiB",
    "table columns": "the table is beyond the limit of 20,000 columns",
    "workbook extent": "far.xlsx: the table is beyond the limit of .* 100,000,000 cells",
    "workbook unpacked": "unpacks to more than the limit of 1024 MiB",
    "levels": "'x1' has more than the limit of 1,000 levels",
    "classes": "5,000 classes, and the limit is 200",
    "inputs": "27,000 inputs, .* the limit of 20,000 inputs",
    "large numbers": r"'x1' is of size 1e\+200, and the limit",
    "small numbers": "'y' is of size 2e-200, and the limit",
    "parity bits": "bits of parity-N must be between 2 and 16,",
    "layer width": "width must be between 1 and 10000,",
    "layer weights": "800,030,000 weights; the limit is 2,000,000",
    "cascade units": "^max_units must be between 0 and 10000,",
    "population": "^population must be between 4 and 100000,",
    "NEAT's weights": "^150 members of 262,144 weights each are beyond the limit of 20,000,000",
    "CMA-ES's weights": "^100,000 members of 1,025 weights each are beyond the limit",
    "quadratic inputs": "^a quadratic policy takes at most 100 inputs",
    "evolved inputs": "^inputs must be between 1 and 1024,",
    "recurrent units": "^memory must be between 0 and 256,",
    "evolution bytes": "run.json is larger than the limit of 1024 MiB",
    "VNN-LIB bytes": "big.vnnlib is larger than the limit of 32 MiB",
    "exact points": "takes at most 100 points",
    "test vectors": "^test_vectors must be between 0 and 10000,",
    "integer parameters": "^integer C takes at most 500,000 parameters",
    "integer sum": "one of its sums is beyond the limit of 10,000 terms",
    "averaged terms": "degree 30 in 50 variables has .* terms, too many",
    "flat units": "^units must be between 0 and 1000,",
    "degree": "^degree must be between 0 and 64,",
    "series terms": "degree 30 in 50 variables has .* terms, too many",
    "terms": "^terms must be between 1 and 2000,",
    "repeats": "^repeats must be between 1 and 1000000,",
    "model bytes": "big.json is larger than the limit of 256 MiB",
    "ONNX bytes": "big.onnx is larger than the limit of 256 MiB",
    "degree in a file": "polynomial's degree must be between 0 and 64",
    "nested pieces": "splits are nested beyond the limit of 64",
    "nested JSON": "brackets are nested too deeply",
    "config bytes": "big.toml is larger than the limit of 1 MiB",
}


def test_input_past_each_limit_is_refused_for_that_limit_within_the_caps(refusals):
    """One test, so that parallel workers do not each run the script."""
    assert list(refusals) == list(past_limits.CASES) == list(CAUSES)
    wrong = {
        name: (kind, message)
        for name, (kind, message) in refusals.items()
        if kind != "InputError" or not re.search(CAUSES[name], message)
    }
    assert wrong == {}
