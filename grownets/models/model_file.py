"""Reading the JSON that `Model.save` writes."""

import warnings
from typing import Any, get_args

import numpy as np
from pydantic import ValidationError

from grownets._util.envelope import first_problem
from grownets._util.errors import InputError
from grownets.models.formula import Formula
from grownets.models.model import MODEL_FILE, adapter
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial
from grownets.models.recurrent import Recurrent

AnyModel = Network | Polynomial | Formula | Recurrent
"""Every kind of model. A class that is added here can be loaded, under its `kind`."""

_KINDS: dict[str, type] = {model.kind: model for model in get_args(AnyModel)}


class DroppedBoundWarning(UserWarning):
    """A file's bound or its model was changed after the proof."""


def from_document(document: Any) -> AnyModel:
    """The model in a parsed model file."""
    content = MODEL_FILE.unwrap(document)
    kind = str(content.get("kind"))
    if kind not in _KINDS:
        raise InputError("the model file is damaged: its kind is missing or unknown")
    try:
        model: AnyModel = adapter(_KINDS[kind]).validate_python(content.get("model"))
    except ValidationError as error:
        raise InputError(f"the model file is damaged: {first_problem(error)}") from error
    if isinstance(model, Network):
        _check_scaling(model)
    if isinstance(model, Recurrent):
        _check_scaling(model.named_cell)
    stored = content["model"].get("error")
    if model.error is None and stored is not None and stored.get("proven") is not None:
        message = "the file's bound is dropped, because it or the model was changed after the proof"
        warnings.warn(message, DroppedBoundWarning, stacklevel=4)
    return model


def _check_scaling(network: Network) -> None:
    try:
        with np.errstate(all="ignore"):
            _ = network.folded
    except InputError as error:
        raise InputError("the model file is damaged: its scaled weights overflow") from error
