"""The activations' formulas as source code, for languages with C's operator precedence."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from grownets.models.activations.catalogue import EXPORTED_FUNCTIONS
from grownets.models.activations.formulas import interpret

_CONDITIONAL, _COMPARISON, _SUM, _PRODUCT, _NEGATION, _ATOM = range(6)
_INFIX = {
    "gt": (">", _COMPARISON),
    "eq": ("==", _COMPARISON),
    "add": ("+", _SUM),
    "sub": ("-", _SUM),
    "mul": ("*", _PRODUCT),
    "truediv": ("/", _PRODUCT),
}


class _ActivationCode(NamedTuple):
    text: str
    precedence: int = _ATOM

    def operand(self, precedence: int) -> str:
        return self.text if self.precedence >= precedence else f"({self.text})"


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

    def assign(name: str, value: _ActivationCode) -> _ActivationCode:
        statements.append(f"{name} = {value.text}")
        return _ActivationCode(name)

    def where(test: _ActivationCode, yes: _ActivationCode, no: _ActivationCode) -> _ActivationCode:
        text = conditional.format(test=test.text, yes=yes.operand(_COMPARISON), no=no.text)
        return _ActivationCode(text, _CONDITIONAL)

    operations: dict[str, Callable[..., _ActivationCode]] = {
        "number": lambda number: _ActivationCode(repr(number)),
        "neg": lambda value: _ActivationCode("-" + value.operand(_ATOM), _NEGATION),
        "assign": assign,
        "where": where,
        # Unlike C's fmax and fmin, these pass on a NaN in their first argument.
        "max": lambda a, b: where(_infix(*_INFIX["gt"], b, a), b, a),
        "min": lambda a, b: where(_infix(*_INFIX["gt"], a, b), b, a),
    }
    operations |= {name: partial(_infix, *operator) for name, operator in _INFIX.items()}
    operations |= {name: partial(_call, template) for name, template in library.items()}
    result = interpret(formula, operations, z=_ActivationCode("z"), slope=_ActivationCode("slope"))
    return "; ".join([*statements, result.text])


def _infix(
    symbol: str, precedence: int, left: _ActivationCode, right: _ActivationCode
) -> _ActivationCode:
    return _ActivationCode(
        f"{left.operand(precedence)} {symbol} {right.operand(precedence + 1)}", precedence
    )


def _call(template: str, *arguments: _ActivationCode) -> _ActivationCode:
    return _ActivationCode(template.format(", ".join(argument.text for argument in arguments)))
