"""The activations' formulas as source code, for languages with C's operator precedence."""

from collections.abc import Callable, Mapping
from functools import partial

from grownets.exporters.language import ATOM, COMPARISON, CONDITIONAL, NEGATION, PRODUCT, SUM, Code
from grownets.models.activations.catalogue import EXPORTED_FUNCTIONS
from grownets.models.activations.formulas import interpret

_INFIX = {
    "gt": (">", COMPARISON),
    "eq": ("==", COMPARISON),
    "add": ("+", SUM),
    "sub": ("-", SUM),
    "mul": ("*", PRODUCT),
    "truediv": ("/", PRODUCT),
}


def activation_helpers(
    target: str, library: Mapping[str, str], conditional: str
) -> dict[str, tuple[str, str]]:
    """The parameters and the body of a helper function for each activation that needs one.

    A body is assignments and then the result, separated by semicolons. `library` has the language's
    code for each call, with {} for the arguments. `conditional` has the fields test, yes and no.
    """
    helpers = {}
    for function in EXPORTED_FUNCTIONS:
        body = _source(function.formula_for(target), library, conditional)
        if body != f"{function.name}(z)":
            helpers[function.name] = ("z, slope" if function.has_slope else "z", body)
    return helpers


def _source(formula: str, library: Mapping[str, str], conditional: str) -> str:
    statements = []

    def assign(name: str, value: Code) -> Code:
        statements.append(f"{name} = {value.text}")
        return Code(name)

    def where(test: Code, yes: Code, no: Code) -> Code:
        text = conditional.format(test=test.text, yes=yes.operand(COMPARISON), no=no.text)
        return Code(text, CONDITIONAL)

    operations: dict[str, Callable[..., Code]] = {
        "number": lambda number: Code(repr(number)),
        "neg": lambda value: Code("-" + value.operand(ATOM), NEGATION),
        "assign": assign,
        "where": where,
        # Unlike C's fmax and fmin, these pass on a NaN in their first argument.
        "max": lambda a, b: where(_infix(*_INFIX["gt"], b, a), b, a),
        "min": lambda a, b: where(_infix(*_INFIX["gt"], a, b), b, a),
    }
    operations |= {name: partial(_infix, *operator) for name, operator in _INFIX.items()}
    operations |= {name: partial(_call, template) for name, template in library.items()}
    result = interpret(formula, operations, z=Code("z"), slope=Code("slope"))
    return "; ".join([*statements, result.text])


def _infix(symbol: str, precedence: int, left: Code, right: Code) -> Code:
    return Code(f"{left.operand(precedence)} {symbol} {right.operand(precedence + 1)}", precedence)


def _call(template: str, *arguments: Code) -> Code:
    return Code(template.format(", ".join(argument.text for argument in arguments)))
