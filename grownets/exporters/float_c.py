"""A model as C in float or double: the source file, and a header for it."""

import numpy as np

from grownets._util.digits import round_to_digits
from grownets._util.errors import InputError
from grownets.exporters import c_interface
from grownets.exporters.body import body, outside_tests
from grownets.exporters.bounds import float_rounding
from grownets.exporters.braces import C
from grownets.exporters.c_interface import USAGE, CFiles, CFunction, Macros, commented, named
from grownets.exporters.float32 import TOLERANCE, checked
from grownets.exporters.header import header
from grownets.exporters.language import indented, wrapped
from grownets.exporters.precision import Precision
from grownets.exporters.sampling import checked_box, sample
from grownets.exporters.stateful import state_usage, step_body
from grownets.models.model import Model
from grownets.models.recurrent import Recurrent, refuse_recurrent

# Enough to find each output's range, which the self-test's allowance is a fraction of.
_RANGE_ROWS = 256
# Far above the rounding of doubles, and far below what a damaged constant would change.
_DOUBLE_ALLOWANCE = 1e-8


def float_files(model: Model, stem: str, precision: Precision, test_vectors: int) -> CFiles:
    c = C(stem, precision)
    single = None
    rounding = None
    parameters = f"const {c.real} x[], {c.real} y[]"
    usage = [c.name + USAGE]
    macros = Macros(c.name)
    if isinstance(model, Recurrent):
        tables, statements = step_body(model, c)
        if not model.states:
            statements.insert(0, "(void)state;")
        parameters += f", {c.real} state[]"
        usage = [c.name + USAGE.replace("(x, y)", "(x, y, state)"), state_usage(model)]
        macros.define("STATES", model.states)
    else:
        single = checked(model, ".c") if precision.is_single else None
        written = model if single is None else single.model
        tables, statements = body(written, c)
        rounding = float_rounding(model, written, precision)
    tests = outside_tests(model, c)
    if tests:
        statements = [*wrapped(f"const int outside = {' | '.join(tests)};"), *statements]
    if not any("x[" in line for line in statements):
        statements.insert(0, "(void)x;")
    statements.append("return outside;" if tests else "return 0;")
    signature = f"int {c.name}({parameters})"
    code = c.source([f"{signature};", "", f"{signature} {{", *indented(tables + statements), "}"])
    extras = []
    if model.target.decision is not None:
        extras.append(c_interface.action_function(c.real, model.outputs, model.target.decision))
    if test_vectors:
        extras.append(_self_test(model, c, test_vectors))
    code += named([line for each in extras for line in ("", *each.definition[:-1])] + [""], c.name)
    main = CFunction(c_interface.PURPOSE, f"int @({parameters})", [])
    macros.describe(model, rounding, _input_facts(model, c), [{}] * model.outputs)
    interface = c_interface.header_file(c.name, macros, c_interface.declarations([main, *extras]))
    comment = commented(header(model, usage, rounding, single))
    guard = "" if rounding is None else _fast_math_guard(model, c.name)
    return CFiles(comment + guard + code, comment + interface)


def _fast_math_guard(model: Model, name: str) -> str:
    allowed = f"{name.upper()}_ALLOW_FAST_MATH"
    test = "defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(_M_FP_FAST)"
    if c_interface.takes_nan(model):
        test += f" \\\n    || {c_interface.ASSUMES_NO_NAN}"
    return (
        f"#if {test}\n"
        f"#ifndef {allowed}\n"
        f'#error "Fast math voids the proven bound. Turn it off, or define {allowed}."\n'
        "#endif\n#endif\n\n"
    )


def _input_facts(model: Model, c: C) -> list[dict[str, object]]:
    facts: list[dict[str, object]] = [{} for _ in range(model.inputs)]
    for at, column in enumerate(model.encoding.columns):
        if model.domain is not None and column.levels is None:
            edges = {"LOW": model.domain.box.low[at], "HIGH": model.domain.box.high[at]}
            facts[at] = {key: f"({c.number(c.precision.edge(edges[key]))})" for key in edges}
    return facts


def _self_test(model: Model, c: C, count: int) -> CFunction:
    """The expected outputs are the model's. The code may differ by its rounding."""
    refuse_recurrent("a set of test vectors", model)
    box = checked_box(model)
    # C has no literal for NaN without math.h.
    x = sample(model, box, max(count, _RANGE_ROWS))
    x = np.where(np.isnan(x), box.low, x).astype(c.precision.kind).astype(np.float64)
    with np.errstate(all="ignore"):
        y = model(x)
    is_usable = (np.abs(y) <= c.precision.largest).all(axis=1)
    x = x[is_usable]
    y = y[is_usable]
    if not len(y):
        raise InputError("the model has no finite outputs to make test vectors from")
    spread = np.ones(model.outputs) if model.gives_probabilities else np.ptp(y, axis=0)
    allowed = spread * (TOLERANCE if c.precision.is_single else _DOUBLE_ALLOWANCE)
    allowed += 16 * float(np.finfo(c.precision.kind).eps) * np.abs(y).max(axis=0)
    given, expected = (
        [list(map(c.number, row)) for row in each[:count].tolist()] for each in (x, y)
    )
    limits = [c.number(round_to_digits(each, 2)) for each in allowed]
    return c_interface.self_test_function(c.real, given, expected, limits)
