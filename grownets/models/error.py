"""The distance between a model and the network that it came from."""

from dataclasses import dataclass, field

from grownets._util.arrays import STORED
from grownets.models.box import Box


@dataclass(frozen=True)
class Error:
    """How far a formula is from its network: |network(x) − formula(x)|, the largest output's.

    `prove` returns one, and a formula that was made to a tolerance carries one as `error`.

    Parameters
    ----------
    seen : float
        The worst error found at any point tried.
    proven : float, optional
        A bound that holds everywhere in `box`.
    met : bool, optional
        Whether the tolerance was proven; None if none was asked for.
    by_output : tuple of Error
        `seen`, `proven`, `met` and `tolerance` for each output alone.
    box : Box, optional
        The inputs that the bound covers.
    tolerance : float, optional
        What was asked for, in the outputs' units: the largest, if it differs between them.
    subject : str, optional
        The `fingerprint` of the formula that was proven. Any other formula drops this error.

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
