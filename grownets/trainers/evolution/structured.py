"""The structured genetic algorithm (Dasgupta and McGregor 1992)."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from grownets._util.errors import check_count, check_number
from grownets.trainers.evolution.phenotype import Frame, Neurons
from grownets.trainers.evolution.truncation import TruncationTrainer, tournament

# For each weight. They give steps of at most a sixteenth, and far finer ones near zero.
BITS = 8
# One link of this weight saturates a tanh unit.
_MAX_WEIGHT = 4.0
# The inputs that a first unit has, on average. A dense start costs 7% in loss (docs/ablation.md).
_INITIAL_LINKS = 4


def _weights() -> dict[str, float]:
    """Gray codes, so that one flip always reaches the next weight. Small weights lie closer."""
    levels = {step ^ (step >> 1): (2 * step + 1) / 2**BITS - 1 for step in range(2**BITS)}
    return {f"{code:0{BITS}b}": _MAX_WEIGHT * x * abs(x) for code, x in levels.items()}


WEIGHTS = _weights()


class Chromosome(NamedTuple):
    """Two levels of bits. Each unit has a run of genes: its bias, then one for each sender."""

    switches: str
    """One bit for each gene."""
    weights: str
    """`BITS` bits for each gene, which are inherited whether or not it is switched on."""


@dataclass(frozen=True, kw_only=True)
class StructuredGa(TruncationTrainer[Chromosome]):
    """The structured genetic algorithm: bits switch the links of a fixed matrix on and off.

    Parameters
    ----------
    population, generations : int
        The genomes in a generation, and the most generations.
    patience : int
        Stop after this many generations without a gain on the validation rows or episodes.
    stagnation : int
        Restart from a random population after this many generations without a lower loss.
    activation : str
        The activation of the hidden units.
    minimize_size : bool
        Make size a second objective: rank genomes by their Pareto front of fitness and size.
    units : int
        Hidden units in the matrix.
    crossover : float
        The probability that a child has two parents.
    switch_flips, weight_flips : float
        The mean numbers of flips among a child's switches, and among its expressed weights' bits.

    References
    ----------
    Dasgupta and McGregor (1992), Designing application-specific neural networks using the
    structured genetic algorithm.

    Examples
    --------
    >>> result = gn.train(gn.load_problem("xor"), gn.StructuredGa(), seed=0)
    >>> result.solved
    True
    """

    genome = Chromosome

    units: int = 4
    crossover: float = 0.5
    switch_flips: float = 2.0
    weight_flips: float = 3.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("units", self.units, 0, 100)
        check_number("crossover", self.crossover, 0, 1)
        for name in ("switch_flips", "weight_flips"):
            check_number(name, getattr(self, name), 0, 100)

    def spawn(self, frame: Frame, rng: Random) -> Chromosome:
        # Each input's link is rarer in a wide table, where most would only add noise.
        from_input = min(0.75, _INITIAL_LINKS / frame.inputs)
        switches = "".join(
            "1" if rng.random() < (from_input if 0 < gene <= frame.inputs else 0.5) else "0"
            for genes in self._runs(frame)
            for gene in range(genes)
        )
        bits = BITS * len(switches)
        return Chromosome(switches, f"{rng.getrandbits(bits):0{bits}b}")

    def breed(
        self, parents: Sequence[Chromosome], index: int, frame: Frame, rng: Random
    ) -> Chromosome:
        child = tournament(parents, rng)
        if rng.random() < self.crossover:
            child = crossed(child, tournament(parents, rng), rng)
        switches, weights = child
        on = switches.count("1")
        # As many links go as come, however sparse the matrix is.
        rates = {"1": 0.5 / max(on, 1), "0": 0.5 / max(len(switches) - on, 1)}
        switches = _flipped(switches, {b: self.switch_flips * r for b, r in rates.items()}, rng)
        rate = self.weight_flips / (BITS * max(on, 1))
        return Chromosome(switches, _flipped(weights, {"0": rate, "1": rate}, rng))

    def develop(self, genome: Chromosome, frame: Frame) -> Neurons:
        neurons: Neurons = {}
        first = 0
        for node, genes in enumerate(self._runs(frame), frame.inputs):
            links = {}
            gene = genome.switches.find("1", first, first + genes)
            while gene >= 0:
                links[gene - first - 1] = WEIGHTS[genome.weights[gene * BITS : (gene + 1) * BITS]]
                gene = genome.switches.find("1", gene + 1, first + genes)
            neurons[node] = links.pop(-1, 0.0), links
            first += genes
        return neurons

    def is_sound(self, genome: Chromosome, frame: Frame) -> bool:
        genes = sum(self._runs(frame))
        lengths = len(genome.switches), len(genome.weights)
        return lengths == (genes, BITS * genes) and set("".join(genome)) <= {"0", "1"}

    def _runs(self, frame: Frame) -> list[int]:
        """Each unit's number of genes: it may be fed by all inputs and earlier hidden units."""
        units = range(self.units + frame.outputs)
        return [1 + frame.inputs + min(unit, self.units) for unit in units]


def crossed(mother: Chromosome, father: Chromosome, rng: Random) -> Chromosome:
    """Two-point crossover. Both levels are cut alike, so a switch stays with its weight."""
    first, end = sorted(rng.choices(range(len(mother.weights) + 1), k=2))
    low = first // BITS
    high = end // BITS
    return Chromosome(
        mother.switches[:low] + father.switches[low:high] + mother.switches[high:],
        mother.weights[:first] + father.weights[first:end] + mother.weights[end:],
    )


def _flipped(bits: str, rates: dict[str, float], rng: Random) -> str:
    """Each bit flipped at the rate for its value. It skips ahead, as flips are rare."""
    max_rate = max(rates.values())
    if not max_rate:
        return bits
    result = bytearray(bits, "ascii")
    at = rng.expovariate(max_rate)
    while at < len(bits):
        if rng.random() * max_rate < rates[bits[int(at)]]:
            result[int(at)] ^= 1
        at += rng.expovariate(max_rate)
    return result.decode()
