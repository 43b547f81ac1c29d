"""The distance between a model and the one that it came from."""

from dataclasses import dataclass, field, replace
from typing import Literal

from grownets._util.arrays import STORED
from grownets._util.digests import digest
from grownets.models.box import Box

Decision = Literal["max", "min"]


@dataclass(frozen=True)
class Error:
    """How far a model is from its source: |source(x) − model(x)|, the largest output's.

    `prove` returns one, and a model that was made to a tolerance carries one as `error`.

    Parameters
    ----------
    seen : float
        The worst error found at any point tried.
    proven : float, optional
        A bound that holds everywhere in `box`.
    met : bool, optional
        Whether the tolerance was proven; None if none was asked for.
    by_output : tuple of Error
        `seen`, `proven`, `met`, `tolerance` and `worst_input` for each output alone.
    box : Box, optional
        The inputs that the bound covers.
    tolerance : float, optional
        What was asked for, in the outputs' units: the largest, if it differs between them.
    subject : str, optional
        The `fingerprint` of the model that was measured. Any other model drops this error.
    worst_input : tuple, optional
        The row at which `seen` was found, with None for a missing value.
    decision : {"max", "min"}, optional
        If set, the figures are the regret: how much worse than its best the source scores the
        action that the model chooses. `by_output` is then empty.
    margin : float, optional
        The regret also covers each action that the model scores within this of its best.
    source : str, optional
        The `fingerprint` of the model that it was proven against.
    digest : str, optional
        A digest of all the other fields. A model drops an error in which one has been changed.

    Examples
    --------
    >>> error = gn.Error(seen=0.008, proven=0.01)
    >>> error.seen <= error.proven
    True
    """

    __pydantic_config__ = STORED

    seen: float
    proven: float | None = None
    met: bool | None = None
    by_output: "tuple[Error, ...]" = ()
    box: Box | None = field(default=None, repr=False)
    tolerance: float | None = None
    subject: str | None = field(default=None, repr=False, compare=False)
    worst_input: tuple[float | None, ...] | None = field(default=None, repr=False)
    decision: Decision | None = None
    margin: float | None = None
    source: str | None = field(default=None, repr=False, compare=False)
    digest: str | None = field(default=None, repr=False, compare=False)


def with_digest(error: Error) -> Error:
    return replace(error, digest=_digest(error))


def is_intact(error: Error) -> bool:
    """Whether it matches its digest. An error that names no source needs none."""
    return error.digest == _digest(error) or (error.digest is None and error.source is None)


def _digest(error: Error) -> str:
    figures = [error.seen, error.proven, error.met, error.tolerance, error.margin]
    figures += error.worst_input or ()
    if error.box is not None:
        figures += [*error.box.low, *error.box.high]
    # A tool that rewrites the JSON may turn 1.0 into 1, or -0.0 into 0.
    numbers = [None if figure is None else float(figure) + 0.0 for figure in figures]
    parts = [_digest(each) for each in error.by_output]
    return digest(numbers, parts, error.decision, error.subject, error.source)
