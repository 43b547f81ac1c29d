"""Which formulas the search may return, and what it charges for those that are hard to read."""

from collections.abc import Collection
from dataclasses import dataclass

from grownets._util.errors import check_choice
from grownets._util.jit import brief_kernel
from grownets.deconstruction.formulas.trees import PRODUCT, Tree, count_divisors, is_bracket
from grownets.models.terms import COS, FACTOR_FUNCTIONS, GAUSS, IDENTITY, SIN

FUNCTIONS = ("power", *FACTOR_FUNCTIONS[1:])
"""What `functions` may list. Sums, products, ratios and whole powers are always allowed."""
WAVES = 1 << SIN | 1 << COS

# Levels beyond the second have a price. Beyond this many, no gain makes a formula readable.
_MAX_DEPTH = 4
# Each price is a rise in the logarithm of the loss, so 0.1 asks for about 10% less error. Most
# formulas have many rivals that fit about as well, so even a small price changes what is found.
_DEPTH_PRICES = (0.0, 0.0, 0.004, 0.12, 0.4, 9.0)
# Waves can mimic any curve, or noise, and a reader takes one as a claim that something repeats.
# That is seldom so in a long formula, where the price rises.
_WAVE_PRICE = 0.06
# Enough to settle a tie in favour of plain arithmetic.
_FUNCTION_PRICE = 0.002
# For a fraction inside a denominator; and for each unit that a power is above 4.
_FRACTION_PRICE = 0.012
_HIGH_POWER_PRICE = 0.0084
# A term of this length fits on a line. Each further symbol has a price, which only settles ties:
# five times as much cost about 5% in error at 30 symbols.
PLAIN_TERM = 10
LONG_TERM_PRICE = 0.001
SYMBOLS_A_PARAMETER = 2.5
"""What formulas of real tables usually have."""
# The last of n parameters gains about twice this over n. At that full price, long formulas ran out
# of symbols before they had used their parameters.
_PARAMETER_PRICE = 0.05
# Below so many, a higher price would only crowd out the forms that the short ones grow from.
_FEW = 10


@dataclass(frozen=True)
class Grammar:
    functions: int
    """A bit for each of `FUNCTIONS` that is allowed."""
    prices_parameters: bool = False
    """Under a budget of parameters, other symbols should take their place."""

    @classmethod
    def of(cls, functions: Collection[str] | None, prices_parameters: bool = False) -> "Grammar":
        names = FUNCTIONS if functions is None else functions
        for name in names:
            check_choice("functions", name, FUNCTIONS)
        return cls(sum({1 << FUNCTIONS.index(name) for name in names}), prices_parameters)

    def bias(self, parameters: int, symbols: int) -> float:
        """A price for parameters, which is about 0 for a formula with the usual share of them.

        It does not depend on the budget, so a larger budget only continues the same search.
        """
        usual = symbols / SYMBOLS_A_PARAMETER
        return self.prices_parameters * _PARAMETER_PRICE * (parameters - usual) / max(usual, _FEW)

    def allows(self, depth: int, functions: int) -> bool:
        return depth <= _MAX_DEPTH and not functions & ~self.functions


@brief_kernel
def depth_price(depth: int) -> float:
    return _DEPTH_PRICES[min(depth, _MAX_DEPTH + 1)]


@brief_kernel
def assess_form(tree: Tree) -> tuple[int, int, float, bool]:
    """Fill in the levels of a tree whose symbols are counted, and return four things.

    They are its depth in brackets as it is printed; a bit for each of `FUNCTIONS` that it uses;
    how much lower the logarithm of its loss must be, to make up for its form; and whether a
    divisor holds an even power of a bracket, as in 1/(1 + (x - 2)^2).
    """
    depth = 0
    functions = 0
    price = 0.0
    has_peak = False
    tree[0].level = 0
    for at in range(1, len(tree)):
        node = tree[at]
        parent = tree[node.parent]
        node.level = parent.level
        if node.function == PRODUCT:
            if node.parent == 0:
                price += LONG_TERM_PRICE * max(node.symbols - PLAIN_TERM, 0)
            continue
        # Two or more divisors share a bracket.
        node.level += node.value < 0 and count_divisors(tree, node.parent) > 1
        if node.children:
            # As in log(2*x), which nobody has to take apart.
            is_plain = node.end == at + 3 and tree[at + 2].value == 1 and node.children == 1
            node.level += (not is_plain) + (node.function == GAUSS)
        depth = max(depth, node.level)
        owner = tree[parent.parent]
        if is_bracket(tree, parent.parent) and owner.value < 0 and owner.children > 1:
            price += _FRACTION_PRICE * (node.value < 0)
            has_peak = has_peak or (node.children > 0 and node.value % 2 == 0)
        price += _HIGH_POWER_PRICE * max(abs(node.value) - 4, 0)
        functions |= node.value % 1 != 0
        if node.function != IDENTITY:
            functions |= 1 << node.function
            is_wave = node.function == SIN or node.function == COS
            price += _WAVE_PRICE * max(tree[0].symbols / 10, 1) if is_wave else _FUNCTION_PRICE
    return depth, functions, price + depth_price(depth), has_peak
