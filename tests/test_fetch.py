import gzip
import hashlib
import json
import runpy
from pathlib import Path

SCRIPT = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/fetch.py"))


def test_only_files_with_the_pinned_checksum_are_kept(tmp_path):
    mirror = tmp_path / "mirror"
    mirror.mkdir()
    (mirror / "a b.onnx.gz").write_bytes(gzip.compress(b"right"))
    (mirror / "changed").write_bytes(b"wrong")
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "mine").write_bytes(b"edited")
    pinned = {"sha256": hashlib.sha256(b"right").hexdigest()}
    files = {
        "networks/good.onnx": pinned | {"source": "a b.onnx.gz", "box": [[0, 1]]},
        "changed": pinned | {"source": "changed"},
        "gone": pinned | {"source": "gone"},
        "mine": pinned | {"source": "a b.onnx.gz"},
    }
    failures = SCRIPT["fetch"](folder, files, mirror.as_uri())
    assert [line.split(":")[0] for line in failures] == ["changed", "gone", "mine"]
    assert sorted(path.name for path in folder.iterdir()) == ["mine", "networks"]
    assert (folder / "mine").read_bytes() == b"edited"
    assert (folder / "networks/good.onnx").read_bytes() == b"right"
    assert json.loads((folder / "networks/boxes.json").read_text()) == {"good": [[0, 1]]}
