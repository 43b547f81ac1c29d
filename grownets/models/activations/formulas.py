"""The small language that the catalogue's formulas are written in, and its one interpreter.

A formula is Python syntax: assignments, each followed by a semicolon, and then an expression. It
has the variables `z` and `slope`, float constants, `+ - * / > ==`, `a if test else b`, and calls.
Each exporter supplies the operations in its own terms. Only SymPy has `**`.
"""

import ast
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

Operations = Mapping[str, Callable[..., Any]]
"""By name: `number`, `where`, each function, and each operator as the `operator` module has it.

An optional `assign(name, value)` returns what later uses of the name stand for.
"""

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Pow: "pow",
    ast.USub: "neg",
    ast.Gt: "gt",
    ast.Eq: "eq",
}
# For targets that lack these functions. Small results then keep fewer digits.
_IDENTITIES = {"expm1": "exp(z) - 1.0", "log1p": "log(1.0 + z)"}


def interpret(formula: str, operations: Operations, **variables: Any) -> Any:
    """Apply `operations` to the variables as the formula says, and return the result."""

    def apply(name: str, *operands: ast.expr) -> Any:
        values = [evaluate(operand) for operand in operands]
        if name not in operations and name in _IDENTITIES:
            return interpret(_IDENTITIES[name], operations, z=values[0])
        return operations[name](*values)

    def evaluate(node: ast.AST) -> Any:
        match node:
            case ast.Name(name):
                return variables[name]
            case ast.Constant(float(number)):
                return operations["number"](number)
            case ast.UnaryOp(ast.USub(), ast.Constant(float(number))):
                return operations["number"](-number)
            case ast.UnaryOp(operator, operand):
                return apply(_OPERATORS[type(operator)], operand)
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                return apply(_OPERATORS[type(operator)], left, right)
            case ast.IfExp(test, if_true, if_false):
                return apply("where", test, if_true, if_false)
            case ast.Call(ast.Name(name), operands):
                return apply(name, *operands)
        raise SyntaxError(f"a formula cannot contain {ast.unparse(node)}")

    *assignments, result = _parsed(formula)
    for assignment in assignments:
        name = assignment.targets[0].id
        value = evaluate(assignment.value)
        variables[name] = operations["assign"](name, value) if "assign" in operations else value
    return evaluate(result.value)


@cache
def _parsed(formula: str) -> list[Any]:
    return ast.parse(formula).body
