"""Which formulas the search may return, and what it charges for those that are hard to read."""

from collections.abc import Collection
from dataclasses import dataclass

from grownets._util.errors import check_choice
from grownets.deconstruction.formulas.fitting import Tape
from grownets.models.terms import COS, FACTOR_FUNCTIONS, SIN

FUNCTIONS = ("power", *FACTOR_FUNCTIONS[1:])
"""What `functions` may list. Sums, products, ratios and whole powers are always allowed."""

# Levels beyond the second have a price. Beyond this many, no gain makes a formula readable.
_MAX_DEPTH = 4
# Each price is a rise in the logarithm of the loss, so 0.1 asks for about 10% less error. Most
# formulas have many rivals that fit about as well, so even a small price changes what is found.
DEPTH_PRICES = (0.0, 0.0, 0.004, 0.12, 0.4)
# Waves can mimic any curve, or noise, and a reader takes one as a claim that something repeats.
# That is seldom so in a long formula, where the price rises.
_WAVE_PRICE = 0.06
# Enough to settle a tie in favour of plain arithmetic.
_FUNCTION_PRICE = 0.002
_AWKWARD_PRICE = 0.012
# A term of this length fits on a line. Each further symbol has a price, which only settles ties:
# five times as much cost about 5% in error at 30 symbols.
PLAIN_TERM = 10
LONG_TERM_PRICE = 0.001
SYMBOLS_A_PARAMETER = 2.5
"""What formulas of real tables usually have."""
# About what a parameter gains in a formula of medium size.
_PARAMETER_PRICE = 0.01


@dataclass(frozen=True)
class Grammar:
    codes: frozenset[int]
    real_powers: bool
    spares_parameters: bool = False
    """Whether the budget is of parameters, so that other symbols should take their place."""

    @classmethod
    def of(cls, functions: Collection[str] | None, spares_parameters: bool = False) -> "Grammar":
        names = FUNCTIONS if functions is None else functions
        for name in names:
            check_choice("functions", name, FUNCTIONS)
        codes = frozenset(FACTOR_FUNCTIONS.index(name) for name in names if name != "power")
        return cls(codes, "power" in names, spares_parameters)

    def bias(self, tape: Tape) -> float:
        """A price for parameters, which is about 0 for a formula with the usual share of them."""
        if not self.spares_parameters:
            return 0.0
        return _PARAMETER_PRICE * (tape.parameters - tape.symbols / SYMBOLS_A_PARAMETER)

    def allows(self, tape: Tape) -> bool:
        if tape.depth > _MAX_DEPTH or not self.codes.issuperset(tape.functions):
            return False
        return self.real_powers or not (tape.exponents or tape.has_roots)


def price(tape: Tape) -> float:
    """How much lower the logarithm of the loss must be, to make up for the formula's form."""
    total = DEPTH_PRICES[tape.depth] + _AWKWARD_PRICE * tape.awkward
    for symbols in tape.term_symbols:
        if symbols > PLAIN_TERM:
            total += LONG_TERM_PRICE * (symbols - PLAIN_TERM)
    for function in tape.functions:
        is_wave = function in (SIN, COS)
        total += _WAVE_PRICE * max(tape.symbols / 10, 1) if is_wave else _FUNCTION_PRICE
    return total
