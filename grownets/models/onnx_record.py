"""The model that an ONNX export was written from, kept in the file's metadata.

A digest ties the record to the graph, so that an edit of either one shows.
"""

import hashlib
import json
from dataclasses import replace

import numpy as np
from onnx import ModelProto, helper

from grownets._util.errors import InputError
from grownets.models.model import Model
from grownets.models.model_file import AnyModel, from_document
from grownets.models.network import Network

_MODEL = "grownets.model"
_DIGEST = "grownets.digest"

# A link takes about 25 bytes as text, so a larger network would multiply its file's size.
_MAX_RECORDED_LINKS = 20_000


def record(proto: ModelProto, model: Model) -> None:
    """Add the model to the finished graph. Of a large network, all but the units is added."""
    if model.domain is not None:
        # The summary of the training rows is no part of what the graph computes.
        model = replace(model, domain=replace(model.domain, mixture=None))
    if isinstance(model, Network) and len(model.weight) > _MAX_RECORDED_LINKS:
        helper.set_model_props(proto, {_MODEL: _without_units(model).to_json()})
        return
    text = model.to_json()
    helper.set_model_props(proto, {_MODEL: text, _DIGEST: _digest(proto, text)})


def recorded(proto: ModelProto) -> tuple[AnyModel | None, bool]:
    """The recorded model, if it can be read, and whether the graph is known to compute it."""
    properties = {entry.key: entry.value for entry in proto.metadata_props}
    try:
        model = from_document(json.loads(properties[_MODEL]))
    except (KeyError, ValueError, RecursionError, InputError):
        return None, False
    return model, properties.get(_DIGEST) == _digest(proto, properties[_MODEL])


def _without_units(network: Network) -> Network:
    return replace(
        network,
        start=np.zeros(network.outputs + 1, np.int64),
        source=np.zeros(0, np.int64),
        weight=np.zeros(0),
        bias=np.zeros(network.outputs),
        activations=network.link.activations,
    )


def _digest(proto: ModelProto, text: str) -> str:
    """It covers what decides the outputs, and leaves out descriptions and inferred shapes."""
    graph = proto.graph
    digest = hashlib.sha256(text.encode())
    for messages in (
        proto.opset_import,
        proto.functions,
        graph.input,
        graph.output,
        graph.node,
        graph.initializer,
        graph.sparse_initializer,
    ):
        digest.update(len(messages).to_bytes(8))
        for message in messages:
            digest.update(hashlib.sha256(message.SerializeToString(deterministic=True)).digest())
    return digest.hexdigest()
