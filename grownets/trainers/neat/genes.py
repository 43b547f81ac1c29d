"""neat-python's genes, made in one step and never changed."""

from struct import Struct

from neat.genes import DefaultConnectionGene, DefaultNodeGene

from grownets.importers.neat_activations import NEAT_ACTIVATIONS

# Each gene also holds itself as a row of floats, from which kernels' arrays are quick to join.
_PACK_LINK, _PACK_NODE = Struct("4d").pack, Struct("3d").pack
_ACTIVATION_NUMBERS = {name: number for number, name in enumerate(NEAT_ACTIVATIONS)}


class LinkGene(DefaultConnectionGene):  # type: ignore[misc]
    def __init__(self, key: tuple[int, int], weight: float, enabled: bool = True) -> None:
        self.key, self.weight, self.enabled = key, weight, enabled
        self.packed = _PACK_LINK(key[0], key[1], weight, enabled)

    @property
    def innovation(self) -> tuple[int, int]:
        """No node's number is used twice, so a link's ends mark its history."""
        return self.key


class NodeGene(DefaultNodeGene):  # type: ignore[misc]
    response, aggregation, time_constant = 1.0, "sum", 1.0

    def __init__(self, key: int, bias: float = 0.0, activation: str = "identity") -> None:
        self.key, self.bias, self.activation = key, bias, activation
        self.packed = _PACK_NODE(key, bias, _ACTIVATION_NUMBERS[activation])
