"""A model as an integer source file, and a header that converts from and to real numbers."""

from collections.abc import Sequence

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError, keyword
from grownets.exporters import c_interface
from grownets.exporters.bounds import Rounding, errors_by_output
from grownets.exporters.c_interface import CFiles, Macros, commented, literal, named, upper_literal
from grownets.exporters.header import header
from grownets.exporters.identifiers import function_name
from grownets.exporters.integer.design import IntegerModel, design
from grownets.exporters.integer.emulation import run_integers, to_integers, to_reals
from grownets.exporters.integer.graph import Fork
from grownets.exporters.integer.source import IntegerSource
from grownets.exporters.language import indented, wrapped
from grownets.exporters.sampling import sample
from grownets.models import text
from grownets.models.box import Box, check_covers
from grownets.models.encoding import MISSING
from grownets.models.model import Model
from grownets.models.recurrent import refuse_recurrent

# So many take about half a minute to bound, and more than a megabyte of flash.
_MAX_PARAMETERS = 500_000
# Wider arithmetic is used where the proven rounding would exceed this much of an output's range.
_GOAL = 0.005
# A proof may leave almost none of its tolerance. Rounding always gets this fraction of it.
_MIN_SPARE = 0.02
# Code that is seen to be further from the model, as a fraction of a range, is refused.
_MAX_DIFFERENCE = 0.02
# Enough for the outputs' ranges, and under a second for a network of 100,000 links.
_ROWS = 2048
# Stands for a level that the model does not know. -1 is a missing value.
_UNKNOWN_LEVEL = -2


def integer_model(model: Model, bits: int, box: Box | None = None) -> tuple[IntegerModel, float]:
    """The model in integers, and the largest difference seen between the two."""
    refuse_recurrent("integer C", model)
    if model.parameters > _MAX_PARAMETERS:
        raise InputError(
            f"integer C takes at most {_MAX_PARAMETERS:,} parameters, and this model has "
            f"{model.parameters:,}: shrink it first, or export it as float32"
        )
    box = _box(model, box)
    x = sample(model, box, _ROWS)
    y = model(x)
    try:
        if not np.isfinite(y).all():
            raise InputError("it has no finite value at some inputs of the box")
        spreads = _spreads(model, y)
        is_chooser = model.target.decision is not None
        code = design(model, box, bits, _goals(model, spreads), shared=is_chooser)
        differences = np.abs(to_reals(code, run_integers(code, to_integers(code, x))) - y).max(0)
        worst = float((differences / spreads).max())
        if worst > _MAX_DIFFERENCE:
            raise InputError(f"rounding would move an output by {worst:.1%} of its range")
    except (InputError, OverflowError) as error:
        cause = error if isinstance(error, InputError) else "a value may overflow in the box"
        wider = "int32, " if bits == 16 else ""
        raise InputError(
            f"int{bits} cannot compute this model: {cause}. Try {wider}a smaller box, or float32"
        ) from error
    return code, float(differences.max())


def _spreads(model: Model, y: Floats) -> Floats:
    """What each output's error is a fraction of. It is infinite for a constant."""
    if model.gives_probabilities:
        return np.ones(model.outputs)
    spreads = np.ptp(y, axis=0)
    if model.target.decision is not None:
        spreads[:] = np.ptp(y)
    for at, activation in enumerate(model.link.activations):
        if activation.function.flat_tails:
            # A link that is saturated all over the box is judged by the size that it could have.
            spreads[at] = max(spreads[at], 1e-3 * abs(activation.scale))
    return np.where(spreads > 1e-12 * np.abs(y).max(axis=0), spreads, np.inf)


def _box(model: Model, box: Box | None) -> Box:
    if box is None and model.domain is not None:
        box = model.domain.box
    if box is None and model.error is not None:
        box = model.error.box
    if box is None:
        raise InputError(
            "integer C needs the range of each input, and this model has no domain: "
            f"give {keyword('box')}"
        )
    if not isinstance(box, Box):
        raise InputError(f"{keyword('box')} takes a Box, not a {type(box).__name__}")
    check_covers(box, model.inputs)
    return box


def _goals(model: Model, spreads: Floats) -> Floats:
    """The rounding allowed to each output: little of its range, and what its tolerance leaves."""
    goals = _GOAL * spreads
    error = model.error
    if error is not None and error.margin:
        return np.minimum(goals, error.margin / 2)
    if error is not None and error.met and error.decision is None:
        for at, each in enumerate(errors_by_output(model, error)):
            if each.tolerance is not None and each.proven is not None:
                spare = max(each.tolerance - each.proven, _MIN_SPARE * each.tolerance)
                goals[at] = min(goals[at], spare)
    return goals


def integer_files(model: Model, stem: str, bits: int, box: Box | None, test_vectors: int) -> CFiles:
    code, difference = integer_model(model, bits, box)
    name = function_name(stem)
    kind = f"int{bits}_t"
    source = IntegerSource(code)
    functions = [source.function]
    choice = model.target.decision
    if choice is not None:
        functions.append(c_interface.action_function(kind, model.outputs, choice))
    if test_vectors:
        x = to_integers(code, sample(model, code.box, test_vectors)[:test_vectors])
        cells = (each.astype(str).tolist() for each in (x, run_integers(code, x)))
        functions.append(c_interface.self_test_function(kind, *cells))
    lines = [*source.support, *(line for each in functions for line in each.definition)]
    includes = "#include <stdint.h>\n\n"
    if any("size_t" in line for line in lines):
        includes = "#include <stddef.h>\n" + includes
    rounding = integer_rounding(code)
    usage = [name + c_interface.USAGE]
    comment = commented(header(model, usage, rounding, notes=_notes(code, name, difference)))
    macros = Macros(name)
    names = macros.describe(model, rounding, _input_facts(code), _output_facts(code))
    conversion = _conversion(code, *names)
    if c_interface.takes_nan(model):
        reason = "// Fast math cannot see a missing value, so it leaves @_real undefined."
        conversion = [reason, f"#if !{c_interface.ASSUMES_NO_NAN}", *conversion, "#endif"]
    declared = [*c_interface.declarations(functions), "", *conversion]
    interface = c_interface.header_file(name, macros, declared, "stdint.h")
    return CFiles(comment + includes + named(lines, name), comment + interface)


def integer_rounding(code: IntegerModel) -> Rounding:
    covers = ["It includes the rounding of x and y to integers, and all of the arithmetic."]
    return Rounding(code.errors.tolist(), code.box, covers, is_integer=True)


def _notes(code: IntegerModel, name: str, difference: float) -> list[str]:
    columns = code.model.encoding.columns
    lines = ["", f"Each integer q stands for offset + scale * q. {name}_real converts both ways."]
    for letter, scalings in ("x", code.inputs), ("y", code.outputs):
        for at, (offset, scale, limit) in enumerate(scalings):
            if letter == "x" and columns[at].levels is not None:
                lines.append(f"x[{at}]  the level's index, or {MISSING} in place of NaN")
            else:
                scaling = f"scale {text.number(scale)}, offset {text.number(offset)}"
                lines.append(f"{letter}[{at}]  {scaling}, q from {-limit} to {limit}")
    if any(column.fill is not None for column in columns):
        lines.append("For a missing number, pass the header's _MISSING value for that input.")
    if isinstance(code.tree, Fork):
        lines.append(f"Beside a threshold between pieces, {name}_real rounds x to its own side.")
    bits, sum_bits = code.arithmetic
    return [
        *lines,
        "",
        f"Weights and values have {bits} bits, and sums {sum_bits}. No x can overflow them: values",
        "saturate, and the absolute terms of each sum fit in its type even at saturation.",
        f"Worst difference from the model (sampled): {difference:.2g}.",
    ]


def _input_facts(code: IntegerModel) -> list[dict[str, object]]:
    facts: list[dict[str, object]] = []
    for at, column in enumerate(code.model.encoding.columns):
        offset, scale, _ = code.inputs[at]
        numbers = {"SCALE": scale, "OFFSET": offset}
        if column.levels is None:
            numbers |= {"LOW": code.box.low[at], "HIGH": code.box.high[at]}
        facts.append({key: literal(value) for key, value in numbers.items()})
        if MISSING in column.seen:
            facts[-1]["MISSING"] = f"({MISSING})"
        elif column.fill is not None:
            facts[-1]["MISSING"] = f"({_filled(code, at, column.fill)})"
    return facts


def _filled(code: IntegerModel, column: int, fill: float) -> int:
    """The integer for a fill value, on that value's side of every threshold."""
    offset, scale, limit = code.inputs[column]
    q = round(min(max((fill - offset) / scale, -limit), limit))
    trees = [code.tree]
    for tree in trees:
        if isinstance(tree, Fork):
            trees += [tree.below, tree.above]
            if tree.column == column:
                q = min(q, tree.last) if fill <= tree.threshold else max(q, tree.last + 1)
    return q


def _output_facts(code: IntegerModel) -> list[dict[str, object]]:
    return [
        {"SCALE": literal(scale), "OFFSET": literal(offset), "ROUNDING_BOUND": upper_literal(bound)}
        for (offset, scale, _), bound in zip(code.outputs, code.errors, strict=True)
    ]


def _conversion(code: IntegerModel, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
    """The only floating point. It is inline, so it costs nothing unless it is called."""
    kind = f"int{code.bits}_t"
    body = [f"{kind} input[{max(len(inputs), 1)}];", f"{kind} result[{len(outputs)}];"]
    body.append("int outside = 0;")
    if not inputs:
        body += ["(void)x;", "input[0] = 0;"]
    cells = []
    for at, (column, macro) in enumerate(zip(code.model.encoding.columns, inputs, strict=True)):
        cell = f"x[{at}]"
        if column.levels is not None:
            cells.append(cell)
            body.append(f"input[{at}] = @_level({cell}, {len(column.levels)});")
            continue
        if column.fill is None:
            body += wrapped(f"outside |= !({cell} >= {macro}_LOW && {cell} <= {macro}_HIGH);")
        else:
            body += wrapped(f"outside |= {cell} < {macro}_LOW || {cell} > {macro}_HIGH;")
            cell = f"({cell} != {cell} ? {literal(column.fill)} : {cell})"
        cells.append(cell)
        steps = f"@_round(({cell} - {macro}_OFFSET) / {macro}_SCALE)"
        body += wrapped(f"input[{at}] = {steps if code.inputs[at].limit else 0};")
    body += [*_keep_sides(code.tree, cells), "outside |= @(input, result);"]
    for at, macro in enumerate(outputs):
        body += wrapped(f"y[{at}] = {macro}_OFFSET + {macro}_SCALE * result[{at}];")
    limit = max((each.limit for each in code.inputs), default=0)
    lines = [
        "// The nearest integer in the domain. NaN gives its lower end.",
        f"static inline {kind} @_round(double q) {{",
        f"    q = q > -{limit}.0 ? q : -{limit}.0;",
        f"    q = q < {limit}.0 ? q : {limit}.0;",
        f"    return ({kind})(q < 0.0 ? q - 0.5 : q + 0.5);",
        "}",
        "",
    ]
    if code.model.encoding.is_category.any():
        lines += [
            f"// A level's index, {MISSING} for NaN, or {_UNKNOWN_LEVEL} for any other number.",
            f"static inline {kind} @_level(double q, double levels) {{",
            f"    const int is_index = q >= 0.0 && q < levels && q == ({kind})q;",
            f"    return ({kind})(is_index ? q : q != q ? {MISSING}.0 : {_UNKNOWN_LEVEL}.0);",
            "}",
            "",
        ]
    return [
        *lines,
        "// The same in the model's own units: it converts x, calls @, and converts y back.",
        "static inline int @_real(const double x[], double y[]) {",
        *indented([*body, "return outside;"]),
        "}",
    ]


def _keep_sides(tree: Fork | int, cells: Sequence[str]) -> list[str]:
    """Pieces need not meet, so rounding must not carry an input across a threshold."""
    if isinstance(tree, int):
        return []
    below, above = _keep_sides(tree.below, cells), _keep_sides(tree.above, cells)
    q = f"input[{tree.column}]"
    last = tree.last
    if tree.level is None:
        test = f"{cells[tree.column]} <= {literal(tree.threshold)}"
        below = [f"if ({q} > {last}) {{ {q} = {last}; }}", *below]
        above = [f"if ({q} < {last + 1}) {{ {q} = {last + 1}; }}", *above]
    elif below or above:
        test = f"{q} != {tree.level}"
    else:
        return []
    return c_interface.if_else(test, below, above)
