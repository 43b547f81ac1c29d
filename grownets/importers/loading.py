"""Opening a model file."""

import json
from collections.abc import Sequence
from pathlib import Path

from grownets._util.errors import InputError
from grownets._util.files import PathLike, read_bytes
from grownets.importers.neat import from_neat_json, is_neat_json
from grownets.importers.outputs import checked_outputs, with_outputs
from grownets.models.model_file import AnyModel, from_document
from grownets.models.network import Network
from grownets.models.recurrent import Recurrent

# A file is parsed in memory, where it takes several times its size.
MAX_BYTES = 256 * 2**20


def load(path: PathLike, outputs: Sequence[str] | None = None) -> AnyModel:
    """Open a grownets model file, an ONNX file or neat-python's JSON export.

    Parameters
    ----------
    path : str or Path
        The file.
    outputs : sequence of str, optional
        The names of the outputs to keep, in order. Whatever only feeds the others is dropped.
        In an ONNX file, any value of the graph may be named.

    Returns
    -------
    Network, Formula, Polynomial or Recurrent
        The model in the file.

    Examples
    --------
    >>> gn.Network.from_layers([[[1.0, 2.0]]], None, ["tanh"]).save("model.json")
    >>> gn.load("model.json", outputs=["y2"])
    <Network: 1 input, 1 output, 1 parameter>
    """
    names = None if outputs is None else checked_outputs(outputs)
    content = read_bytes(path, MAX_BYTES)
    try:
        return _parse(content, Path(path), names)
    except InputError as error:
        raise InputError(f"cannot open {path}: {error}") from error


def _parse(content: bytes, path: Path, outputs: Sequence[str] | None) -> AnyModel:
    if content.startswith((b"\x80", b"PK\x03\x04", b"\x89HDF")):
        raise InputError(
            "it is a pickle or a framework's own archive, which grownets never loads: "
            "save the network as ONNX, or as neat-python's JSON"
        )
    # An ONNX file opens with the tag of its first field.
    if content.startswith(b"\x08") or path.suffix.lower() == ".onnx":
        from grownets.importers.onnx.own_exports import read_onnx_file

        return read_onnx_file(content, path.parent, outputs)
    try:
        document = json.loads(content)
    except RecursionError as error:
        raise InputError("its brackets are nested too deeply") from error
    except ValueError as error:
        raise InputError(f"it is damaged, or not JSON ({error})") from error
    model = from_neat_json(document) if is_neat_json(document) else from_document(document)
    return with_outputs(model, outputs)


def load_network(path: PathLike, outputs: Sequence[str] | None = None) -> Network:
    model = load(path, outputs)
    if isinstance(model, Recurrent):
        raise InputError(f"{path} holds a recurrent network, and this needs a feed-forward one")
    if not isinstance(model, Network):
        raise InputError(f"{path} holds a {model.kind}, and this needs a network")
    return model
