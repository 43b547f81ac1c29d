"""Inputs past each stated limit. Run as a script, it prints what each one raises.

It first caps its own memory and processor time, so a refusal that follows the work kills it.
"""

import io
import json
import resource
import zipfile
from pathlib import Path

import numpy as np
import openpyxl

import grownets as gn

LINE = gn.Network.from_layers([[[1.0]]], None, ["tanh"])
BOX = gn.Box([0], [1])


def file(content, name="file"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def sparse_file(name):
    with Path(name).open("wb") as out:
        out.truncate(50 * 2**30)
    return name


def far_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "y", 1
    book.save("far.xlsx")
    return "far.xlsx"


def huge_when_unpacked():
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.getinfo("xl/workbook.xml").file_size = 2**31 - 1
    return file(out.getvalue())


def formula_file(change):
    document = json.loads(gn.taylor(LINE, 1).to_json())
    document["model"]["body"] = change(document["model"]["body"])
    return file(json.dumps(document))


def nested(piece, depth):
    body = piece
    for _ in range(depth):
        body = {"feature": 0, "threshold": 0.5, "below": body, "above": piece}
    return body


def labels(count):
    return np.array([f"level {at // 2}" for at in range(2 * count)], dtype=object)


def as_integers(inputs, outputs):
    network = gn.Network.from_layers([np.ones((inputs, outputs))], None, ["linear"])
    return gn.export(network, "wide.c", "int16", box=gn.Box([0] * inputs, [1] * inputs))


CASES = {
    "table bytes": lambda: gn.read_table(sparse_file("big.csv"), "y"),
    "table columns": lambda: gn.read_table(file(("y" + ",1" * 500_000 + "\n") * 2), "y"),
    "workbook extent": lambda: gn.read_table(far_cell(), "y"),
    "workbook unpacked": lambda: gn.read_table(huge_when_unpacked(), "y"),
    "levels": lambda: gn.Problem(labels(5000)[:, None], np.linspace(0, 1, 10_000)),
    "classes": lambda: gn.Problem(np.zeros((10_000, 1)), labels(5000)),
    "inputs": lambda: gn.Problem(np.tile(labels(900), (30, 1)).T, np.linspace(0, 1, 1800)),
    "large numbers": lambda: gn.Problem([[1.0], [-1e200]], [0, 1]),
    "small numbers": lambda: gn.Problem([[1], [2], [3]], [0, 1e-200, 2e-200]),
    "parity bits": lambda: gn.load_problem("parity-60"),
    "layer width": lambda: gn.Backprop(hidden=(10**9,)),
    "layer weights": lambda: gn.train(gn.load_problem("xor"), gn.Backprop(hidden=(10_000,) * 9)),
    "cascade units": lambda: gn.Cascade(max_units=10**9),
    "population": lambda: gn.Neat(population=10**9),
    "NEAT's weights": lambda: gn.Evolution(gn.Neat(), 1024, 256).ask(),
    "CMA-ES's weights": lambda: gn.Evolution(gn.Cma(population=100_000), 1024, 1).ask(),
    "quadratic inputs": lambda: gn.Evolution(gn.Cma(policy="quadratic"), 1024, 1).ask(),
    "evolved inputs": lambda: gn.Evolution("neat", 10**9, 1),
    "recurrent units": lambda: gn.Cma(memory=10**9),
    "evolution bytes": lambda: gn.Evolution.load(sparse_file("run.json")),
    "VNN-LIB bytes": lambda: gn.Box.from_vnnlib(sparse_file("big.vnnlib")),
    "exact points": lambda: gn.deconstruct(LINE, domain=BOX, tolerance=1, exact_at=[[0]] * 101),
    "test vectors": lambda: gn.export(LINE, "line.c", "int16", box=BOX, test_vectors=10**9),
    "integer parameters": lambda: as_integers(1000, 1000),
    "integer sum": lambda: as_integers(10_001, 1),
    "averaged terms": lambda: gn.taylor(
        gn.Network.from_layers([np.ones((50, 2)), np.ones((2, 1))], None, ["relu", "linear"]),
        30,
        average=True,
        domain=gn.Box([0] * 50, [1] * 50),
    ),
    "flat units": lambda: gn.flatten(LINE, units=10**9),
    "degree": lambda: gn.taylor(LINE, 10**6),
    "series terms": lambda: gn.taylor(
        gn.Network.from_layers([np.ones((50, 1))], None, ["tanh"]), 30
    ),
    "terms": lambda: gn.deconstruct(LINE, domain=BOX, terms=10**9),
    "repeats": lambda: gn.compare(gn.load_problem("xor"), repeats=10**9),
    "model bytes": lambda: gn.load(sparse_file("big.json")),
    "ONNX bytes": lambda: gn.load(sparse_file("big.onnx")),
    "degree in a file": lambda: gn.load(formula_file(lambda p: p | {"powers": [[0], [10**9]]})),
    "nested pieces": lambda: gn.load(formula_file(lambda piece: nested(piece, 200))),
    "nested JSON": lambda: gn.load(file("[" * 100_000)),
    "config bytes": lambda: gn.run_experiment(sparse_file("big.toml")),
}

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    for name, case in CASES.items():
        try:
            case()
        except Exception as error:
            print(json.dumps([name, type(error).__name__, str(error)[:300]]), flush=True)
