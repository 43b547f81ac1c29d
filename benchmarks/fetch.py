"""Download the outside data and networks that some tests and benchmarks read.

    python -m benchmarks.fetch ../shared

`outside_files.json` pins each file to a commit of a public repository, with its SHA-256.
"""

import argparse
import gzip
import hashlib
import json
import sys
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

from grownets._util.files import write_atomically

MANIFEST = Path(__file__).with_name("outside_files.json")
GITHUB = "https://raw.githubusercontent.com"


def fetch(folder: Path, files: dict[str, dict], mirror: str = GITHUB) -> list[str]:
    """Fill the folder, and return a line for each file that failed. It replaces no file."""
    failures = []
    boxes: dict[Path, dict] = {}
    for name, entry in files.items():
        path = folder / name
        try:
            content = path.read_bytes() if path.exists() else _download(mirror, entry["source"])
        except (OSError, EOFError) as error:
            failures.append(f"{name}: {error}")
            continue
        if hashlib.sha256(content).hexdigest() != entry["sha256"]:
            failures.append(f"{name}: its checksum is not the pinned one")
            continue
        if not path.exists():
            write_atomically(path, content)
        if "box" in entry:
            boxes.setdefault(path.with_name("boxes.json"), {})[path.stem] = entry["box"]
    for path, found in boxes.items():
        known = json.loads(path.read_text("utf-8")) if path.exists() else {}
        if found.keys() - known.keys():
            write_atomically(path, json.dumps(found | known))
    return failures


def _download(mirror: str, source: str) -> bytes:
    with urlopen(f"{mirror}/{quote(source)}", timeout=60) as response:
        content = response.read()
    return gzip.decompress(content) if source.endswith(".gz") else content


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the tests look in ../shared")
    parser.add_argument("--mirror", default=GITHUB, help="a URL above OWNER/REPOSITORY/COMMIT/PATH")
    arguments = parser.parse_args()
    files = json.loads(MANIFEST.read_text("utf-8"))
    failures = fetch(arguments.folder, files, arguments.mirror)
    print(*failures, f"{len(files) - len(failures)} of {len(files)} files are in place", sep="\n")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
