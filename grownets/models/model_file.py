"""Reading the JSON that `Model.save` writes."""

from typing import Any, get_args

import numpy as np
from pydantic import ValidationError

from grownets._util.errors import InputError
from grownets.models.model import FORMAT, VERSION, adapter
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial

AnyModel = Network | Polynomial
"""Every kind of model. A class that is added here can be loaded, under its `kind`."""

_KINDS: dict[str, type] = {model.kind: model for model in get_args(AnyModel)}
_MAX_STEPS_SHOWN = 8


def from_document(document: Any) -> AnyModel:
    """The model in a parsed model file."""
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError("it is not a grownets model file")
    version, kind = document.get("version"), str(document.get("kind"))
    if isinstance(version, int) and version > VERSION:
        raise InputError(f"it has format version {version}: upgrade grownets to open it")
    if version != VERSION or kind not in _KINDS:
        raise InputError("the model file is damaged: its version or kind is missing or unknown")
    try:
        model: AnyModel = adapter(_KINDS[kind]).validate_python(document.get("model"))
    except ValidationError as error:
        raise InputError(f"the model file is damaged: {first_problem(error)}") from error
    if isinstance(model, Network):
        _check_scaling(model)
    return model


def _check_scaling(network: Network) -> None:
    try:
        with np.errstate(all="ignore"):
            _ = network.folded
    except InputError as error:
        raise InputError("the model file is damaged: its scaled weights overflow") from error


def first_problem(error: ValidationError) -> str:
    # Where a field has several possible kinds, each kind that it is not complains too.
    problems = error.errors()
    problem = next((each for each in problems if each["type"] == "value_error"), problems[0])
    place = ".".join(map(str, problem["loc"][:_MAX_STEPS_SHOWN]))
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
