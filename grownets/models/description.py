"""What the modules that `Model` itself imports, such as the printers, may read from a model."""

from typing import Protocol

from grownets.models.box import Box
from grownets.models.domain import Domain
from grownets.models.encoding import Encoding
from grownets.models.expression import Cases, Equations
from grownets.models.link import Link
from grownets.models.program import Program
from grownets.models.target import Target


class ModelDescription(Protocol):
    """Every `Model` has these members, and documents them."""

    @property
    def encoding(self) -> Encoding: ...

    @property
    def target(self) -> Target: ...

    @property
    def domain(self) -> Domain | None: ...

    @property
    def link(self) -> Link: ...

    @property
    def gives_probabilities(self) -> bool: ...

    @property
    def equations(self) -> Equations | Cases: ...

    @property
    def program(self) -> Program: ...

    @property
    def used_features(self) -> list[int]: ...

    @property
    def input_clamp(self) -> Box | None: ...

    @property
    def output_clamp(self) -> Box | None: ...
