"""The integer model's function in C. As in `c_interface`, @ stands for its name.

Every product has an operand of at least 32 bits, so the width of `int` never matters. No negative
number is shifted, so nothing is left to the compiler.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np

from grownets.exporters.c_interface import PURPOSE, CFunction, for_loop, if_else, matrix, vector
from grownets.exporters.integer.design import IntegerModel
from grownets.exporters.integer.graph import Fork, InputNode, ProductNode
from grownets.exporters.integer.quantising import IntegerGraph, IntegerSum
from grownets.exporters.integer.tables import FunctionTable
from grownets.exporters.language import MAX_TERMS, indented, plus, wrapped
from grownets.exporters.layout import MAX_UNROLLED_LINKS, index_bytes, is_smaller_dense
from grownets.models.encoding import MISSING

# A loop over fewer links is longer than their statements.
_MIN_LOOPED_LINKS = 16


def _index_array(name: str, items: Sequence[int]) -> list[str]:
    return vector(f"uint{8 * index_bytes(max(items))}_t", name, items)


class IntegerSource:
    """`function` is the model's function, and `support` the tables and helpers before it."""

    def __init__(self, code: IntegerModel) -> None:
        self._code = code
        self._bits, sum_bits = code.arithmetic
        self._word = f"int{self._bits}_t"
        self._product_type = f"int{2 * self._bits}_t"
        self._sum_type = f"int{sum_bits}_t"
        self._widening = 2 ** (self._bits - code.bits)
        self._tables: dict[FunctionTable, str] = {}
        self._arrays: list[str] = []
        self._loops = 0
        self._called: set[str] = set()
        columns = code.model.encoding.columns
        self._numbers = [at for at, column in enumerate(columns) if column.levels is None]
        links = [len(each.sources) for piece in code.pieces for each in piece.sums.values()]
        is_long = sum(links) > MAX_UNROLLED_LINKS and code.model.kind == "network"
        self._is_looped = isinstance(code.tree, int) and (is_long or max(links) > MAX_TERMS)
        signature = f"int @(const int{code.bits}_t x[], int{code.bits}_t y[])"
        self.function = CFunction(PURPOSE, signature, self._body())
        self.support = [*self._helpers(), *self._arrays]

    def _body(self) -> list[str]:
        code = self._code
        if self._is_looped:
            lines = self._looped(code.pieces[0])
        else:
            names = {column: f"x{column}" for column in self._numbers}
            lines = [f"const int32_t {names[at]} = {self._clamped(at)};" for at in self._numbers]
            lines += self._outside(names) + self._pieces(code.tree)
        unused = [] if any("x[" in line for line in lines) else ["(void)x;"]
        return [*unused, *lines, "return outside;"]

    def _clamped(self, column: int, cell: object = None) -> str:
        if not self._code.inputs[column].limit:
            return "0"
        self._called.add("clamp")
        return f"@_clamp(x[{column if cell is None else cell}])"

    def _outside(self, clamped: Mapping[int, str]) -> list[str]:
        tests = []
        box = self._code.box
        for at, column in enumerate(self._code.model.encoding.columns):
            if column.levels is None:
                tests.append(f"({clamped[at]} != x[{at}])")
                continue
            known = column.levels_within(box.low[at], box.high[at])
            if MISSING in column.seen:
                known.append(MISSING)
            tests.append(f"({' && '.join(f'x[{at}] != {level}' for level in known) or 1})")
        return wrapped(f"const int outside = {' | '.join(tests) or 0};")

    def _pieces(self, tree: Fork | int) -> list[str]:
        if isinstance(tree, int):
            return self._unrolled(self._code.pieces[tree])
        test = f"x{tree.column} <= {tree.last}"
        if tree.level is not None:
            test = f"x[{tree.column}] != {tree.level}"
        return if_else(test, self._pieces(tree.below), self._pieces(tree.above))

    def _unrolled(self, piece: IntegerGraph) -> list[str]:
        lines: list[str] = []
        names: dict[int, str] = {}
        count = 0
        for at in piece.needed():
            node = piece.graph.nodes[at]
            if isinstance(node, InputNode) and node.level is None and self._widening == 1:
                names[at] = f"x{node.column}"
            elif at >= piece.graph.first_output:
                lines += self._output(piece, at, names)
            else:
                count += 1
                names[at] = f"t{count}"
                lines += wrapped(f"const int32_t t{count} = {self._value(piece, at, names)};")
        return lines

    def _output(self, piece: IntegerGraph, at: int, names: Mapping[int, str]) -> list[str]:
        cast = "(int16_t)" if self._code.bits == 16 else ""
        return wrapped(
            f"y[{at - piece.graph.first_output}] = {cast}{self._value(piece, at, names)};"
        )

    def _value(self, piece: IntegerGraph, at: int, names: Mapping[int, str]) -> str:
        node = piece.graph.nodes[at]
        if isinstance(node, InputNode) and node.level is None:
            cell = (
                f"v[{self._numbers.index(node.column)}]" if self._is_looped else f"x{node.column}"
            )
            return f"{cell} * {self._widening}"
        if isinstance(node, InputNode):
            return f"(x[{node.column}] == {node.level} ? {self._code.arithmetic.limit} : 0)"
        if isinstance(node, ProductNode):
            self._called.add("multiply")
            return f"@_multiply({names[node.left]}, {names[node.right]})"
        unit = piece.sums[at]
        is_wide = self._sum_type != self._product_type
        total = f"INT64_C({abs(unit.bias)})" if is_wide else str(abs(unit.bias))
        total = f"-{total}" if unit.bias < 0 else total
        # A named value is an int32_t already, but one in the array may have 16 bits.
        cast = f"({self._product_type})" if self._bits == 32 or self._is_looped else ""
        for weight, source in zip(unit.weights.tolist(), unit.sources.tolist(), strict=True):
            total += f" {'-' if weight < 0 else '+'} {abs(weight)} * {cast}{names[source]}"
        return self._finished(unit, total, unit.shift)

    def _finished(self, unit: IntegerSum, total: str, shift: object) -> str:
        helper = "saturate" if unit.net.limit == self._code.arithmetic.limit else "saturate_output"
        self._called.add(helper)
        value = f"@_{helper}({total}, {shift})"
        table = unit.table
        if table is None:
            return value
        self._called |= {"look_up", "multiply"}
        if table not in self._tables:
            name = f"@_{table.function.name}_{len(self._tables) + 1}"
            self._tables[table] = name
            low, high = (table.argument.offset + side * table.argument.radius for side in (-1, 1))
            self._arrays += [f"// {table.function.name}, from {low:.6g} to {high:.6g}."]
            items = [list(map(str, row)) for row in table.coefficients.tolist()]
            self._arrays += [*matrix(self._word, name, items), ""]
        return f"@_look_up({self._tables[table]}, {table.index_bits}, {value})"

    def _looped(self, piece: IntegerGraph) -> list[str]:
        """v holds the number columns, and then the other nodes in order."""
        graph = piece.graph
        places: dict[int, int] = {}
        computed: list[int] = []
        for at in piece.needed():
            node = graph.nodes[at]
            if isinstance(node, InputNode) and node.level is None and self._widening == 1:
                places[at] = self._numbers.index(node.column)
            else:
                places[at] = len(self._numbers) + len(computed)
                computed.append(at)
        names = {at: f"v[{place}]" for at, place in places.items()}
        lines = [f"{self._word} v[{len(self._numbers) + len(computed)}];", *self._read_into_array()]
        for run, is_dense in self._runs(piece, computed, places):
            units = [piece.sums[at] for at in run if at in piece.sums]
            if sum(len(unit.sources) for unit in units) >= _MIN_LOOPED_LINKS:
                lines += self._layer(units, places[run[0]], places, is_dense)
                continue
            for at in run:
                lines += wrapped(f"{names[at]} = {self._stored(self._value(piece, at, names))};")
        cast = "" if self._code.bits == self._bits else "(int16_t)"
        outputs = enumerate(range(graph.first_output, len(graph.nodes)))
        return lines + [f"y[{index}] = {cast}{names[at]};" for index, at in outputs]

    def _stored(self, value: str) -> str:
        return f"(int16_t){value}" if self._bits == 16 else value

    def _read_into_array(self) -> list[str]:
        inputs = self._code.inputs
        if len(self._numbers) == len(inputs) > 0 and all(each.limit for each in inputs):
            body = [f"v[i] = {self._stored(self._clamped(0, 'i'))};", "outside |= v[i] != x[i];"]
            return ["int outside = 0;", *for_loop("size_t", "i", 0, len(inputs), body)]
        names = {column: f"v[{place}]" for place, column in enumerate(self._numbers)}
        lines = [f"{names[column]} = {self._stored(self._clamped(column))};" for column in names]
        return lines + self._outside(names)

    def _runs(
        self, piece: IntegerGraph, nodes: Sequence[int], places: Mapping[int, int]
    ) -> Iterator[tuple[list[int], bool]]:
        """Each layer that takes fewer bytes as a matrix, and between them runs of other nodes."""

        def kind(at: int) -> object:
            unit = piece.sums.get(at)
            return None if unit is None else (unit.table, unit.net.limit)

        def is_dense(layer: list[int]) -> bool:
            read = [places[source] for at in layer for source in piece.reads(at)]
            if layer[0] not in piece.sums or len(read) < _MIN_LOOPED_LINKS:
                return False
            return is_smaller_dense(len(layer), np.array(read), self._bits // 8)

        stages = groupby(nodes, lambda at: (piece.graph.stages[at], kind(at)))
        layers = [list(group) for _, group in stages]
        for (dense, _), group in groupby(layers, lambda layer: (is_dense(layer), kind(layer[0]))):
            if dense:
                yield from ((layer, True) for layer in group)
            else:
                yield [at for layer in group for at in layer], False

    def _layer(
        self, units: Sequence[IntegerSum], first: int, places: Mapping[int, int], is_dense: bool
    ) -> list[str]:
        self._loops += 1
        bias, shift, weight, start, source = (
            f"@_{name}_{self._loops}" for name in ("bias", "shift", "weight", "start", "source")
        )
        senders = [[places[at] for at in unit.sources.tolist()] for unit in units]
        read = [place for row in senders for place in row]
        arrays = vector(self._sum_type, bias, [unit.bias for unit in units])
        arrays += vector("uint8_t", shift, [unit.shift for unit in units])
        if is_dense:
            weights = np.zeros((len(units), max(read) + 1 - min(read)), dtype=np.int64)
            for row, unit, columns in zip(weights, units, senders, strict=True):
                row[np.array(columns, dtype=np.int64) - min(read)] = unit.weights
            arrays += matrix(self._word, weight, weights.astype(str).tolist())
            term = f"({self._product_type}){weight}[i][k] * v[{plus(min(read), 'k')}]"
            inner = for_loop("size_t", "k", 0, weights.shape[1], [f"sum += {term};"])
        else:
            arrays += vector(
                self._word, weight, [w for unit in units for w in unit.weights.tolist()]
            )
            arrays += _index_array(start, np.cumsum([0, *map(len, senders)]).tolist())
            arrays += _index_array(source, read)
            term = f"({self._product_type}){weight}[k] * v[{source}[k]]"
            inner = for_loop("size_t", "k", f"{start}[i]", f"{start}[i + 1]", [f"sum += {term};"])
        value = self._stored(self._finished(units[0], "sum", f"{shift}[i]"))
        self._arrays += [*arrays, ""]
        body = [f"{self._sum_type} sum = {bias}[i];", *inner]
        return for_loop(
            "size_t", "i", 0, len(units), body + wrapped(f"v[{plus(first, 'i')}] = {value};")
        )

    def _helpers(self) -> list[str]:
        code = self._code
        edge = max((each.limit for each in code.inputs), default=0)
        body = [f"return q < -{edge} ? -{edge} : q > {edge} ? {edge} : q;"]
        terms = max((table.coefficients.shape[1] for table in self._tables), default=1)
        helpers = {
            "clamp": CFunction("An input, kept to the domain.", "int32_t @_clamp(int32_t q)", body),
            "saturate": self._saturation("saturate", code.arithmetic.limit),
            "saturate_output": self._saturation("saturate_output", code.outputs[0].limit),
            "multiply": self._multiplication(),
            "look_up": _look_up(self._bits, terms),
        }
        lines = []
        for name, (comment, signature, body) in helpers.items():
            if name in self._called:
                lines += [f"// {comment}", f"static inline {signature} {{"]
                lines += [*indented(body), "}", ""]
        return lines

    def _saturation(self, name: str, limit: int) -> CFunction:
        value = f"sum - {limit}" if self._sum_type == "int32_t" else f"(int32_t)(sum - {limit})"
        body = [
            "if (sum < 0) {",
            f"    return -{limit};",
            "}",
            "sum >>= shift;",
            f"return sum > {2 * limit} ? {limit} : {value};",
        ]
        comment = (
            f"A sum as a value from -{limit} to {limit}. For a ReLU, the lower end is its zero."
        )
        return CFunction(comment, f"int32_t @_{name}({self._sum_type} sum, int shift)", body)

    def _multiplication(self) -> CFunction:
        shift = self._bits - 1
        product = "a * b" if self._bits == 16 else "(int64_t)a * b"
        result = f"p < 0 ? ~(~p >> {shift}) : p >> {shift}"
        body = [f"const {self._product_type} p = {product};"]
        body.append(f"return {result};" if self._bits == 16 else f"return (int32_t)({result});")
        comment = (
            f"The Q{shift} product, rounded down. Compilers make one arithmetic shift of this."
        )
        return CFunction(comment, "int32_t @_multiply(int32_t a, int32_t b)", body)


def _look_up(bits: int, terms: int) -> CFunction:
    half = 2 ** (bits - 1)
    horner = f"row[{terms - 1}]"
    for power in reversed(range(terms - 1)):
        horner = f"row[{power}] + @_multiply({horner}, t)"
    wide = f"int{2 * bits}_t"
    body = [
        f"const uint32_t place = (uint32_t)(({wide})q + {half});",
        f"const int{bits}_t *row = table[place >> ({bits} - bits)];",
        f"const int32_t t = (int32_t)(({wide})((place << bits) & {2 * half - 1:#x}u) - {half});",
        f"return {horner};",
    ]
    comment = "The top bits of q pick a polynomial from the table, and the rest are its variable."
    signature = f"int32_t @_look_up(const int{bits}_t table[][{terms}], int bits, int32_t q)"
    return CFunction(comment, signature, body)
