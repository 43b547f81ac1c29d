"""Keeping some of a model's outputs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from grownets._util.errors import InputError, check_choice
from grownets.models.box import Box
from grownets.models.model_file import AnyModel
from grownets.models.network import Network
from grownets.models.recurrent import refuse_recurrent
from grownets.models.surgery import without_dead_units
from grownets.models.target import Target


def checked_outputs(outputs: object) -> list[str]:
    """The caller's `outputs` as a list of distinct names."""
    if isinstance(outputs, str) or not isinstance(outputs, Iterable):
        outputs = [outputs]
    names = list(outputs)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"outputs must be one or more names, not {names!r}")
    if len(set(names)) < len(names):
        raise InputError(f"outputs names an output twice: {names!r}")
    return list(map(str, names))


def with_outputs(model: AnyModel, names: Sequence[str] | None) -> AnyModel:
    """The model with the named outputs alone, less the units that only feed others."""
    if names is None or tuple(names) == model.target.names:
        return model
    for name in names:
        check_choice("output", name, model.target.names)
    refuse_recurrent("choosing outputs", model)
    if not isinstance(model, Network) or model.softmax:
        kind = "softmax" if isinstance(model, Network) else model.kind
        raise InputError(f"the outputs of a {kind} cannot be taken apart")
    kept = [model.target.names.index(name) for name in names]
    units = model.units
    ends = [units[model.hidden_units + index] for index in kept]
    wired = Network.from_units(model.features, units[: model.hidden_units] + ends, len(kept))
    domain = model.domain
    if domain is not None and domain.outputs is not None:
        domain = replace(domain, outputs=Box(domain.outputs.low[kept], domain.outputs.high[kept]))
    return replace(
        without_dead_units(wired),
        encoding=model.encoding,
        target=Target(tuple(names)),
        domain=domain,
        noise=None if model.noise is None else tuple(model.noise[index] for index in kept),
    )
