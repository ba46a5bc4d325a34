"""Box arithmetic on eight columns at a time, which numba does not find in loops this short.

`bounds[box]` has three rows with a lane for each column: the lowest coordinate, the highest, and
a 32-bit set of the coordinates seen. Past 32, categories share bits, which only blurs the search.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from pipeline.anonymize.kernels.compiling import intrinsic

LANES = 8
LOW, HIGH, SEEN = range(3)
PER_SPAN, PER_CATEGORY = range(2)

_INDEX = ir.IntType(64)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_WORDS = ir.VectorType(ir.IntType(32), LANES)
# Adding this to a whole float32 leaves the number itself in the low bits.
_EXPOSE_LOW_BITS = float(2**23)


class _Arguments:
    """An intrinsic's arguments, as pairs of an array and an index into its first dimension."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self.context, self.builder, self.kinds, self.args = context, builder, signature.args, args
        self.lane = _INDEX(0)

    def load(self, pair: int, *row: int, kind: Any = _FLOATS) -> Any:
        return self.builder.load(self._address(pair, row, kind), align=4)

    def store(self, row: int, vector: Any) -> None:
        self.builder.store(vector, self._address(0, (row,), vector.type), align=4)

    def each_vector(self, step: Callable[["_Arguments"], None]) -> None:
        """The first vector stands outside the loop, since most tables have no second."""
        step(self)
        lanes = self.builder.extract_value(self._array(0).shape, 2)
        more = self.builder.icmp_signed(">", lanes, _INDEX(LANES))
        with (
            self.builder.if_then(more, likely=False),
            cgutils.for_range_slice(self.builder, _INDEX(LANES), lanes, _INDEX(LANES)) as loop,
        ):
            self.lane = loop[0]
            step(self)

    def _array(self, pair: int) -> Any:
        proxy = self.context.make_array(self.kinds[2 * pair])
        return proxy(self.context, self.builder, self.args[2 * pair])

    def _address(self, pair: int, row: tuple[int, ...], kind: Any) -> Any:
        indices = [self.args[2 * pair + 1], *map(_INDEX, row), self.lane]
        cell = cgutils.get_item_pointer(
            self.context, self.builder, self.kinds[2 * pair], self._array(pair), indices
        )
        return self.builder.bitcast(cell, kind.as_pointer())


def _for_all_lanes(step: Callable[[_Arguments], None]) -> Callable[..., Any]:
    def generate(context: Any, *call: Any) -> Any:
        _Arguments(context, *call).each_vector(step)
        return context.get_dummy_value()

    return generate


def _widen(arguments: _Arguments, low: Any, high: Any, seen: Any) -> None:
    builder = arguments.builder
    for row, comparison, new in ((LOW, "<", low), (HIGH, ">", high)):
        old = arguments.load(0, row)
        arguments.store(row, builder.select(builder.fcmp_ordered(comparison, new, old), new, old))
    arguments.store(SEEN, builder.or_(arguments.load(0, SEEN, kind=_WORDS), seen))


@intrinsic
def reset(_context: Any, bounds: Any, box: Any) -> Any:
    def step(arguments: _Arguments) -> None:
        arguments.store(LOW, _FLOATS([float("inf")] * LANES))
        arguments.store(HIGH, _FLOATS([float("-inf")] * LANES))
        arguments.store(SEEN, _WORDS([0] * LANES))

    return types.void(bounds, types.int64), _for_all_lanes(step)


@intrinsic
def widen_to_point(_context: Any, bounds: Any, box: Any, coordinates: Any, point: Any) -> Any:
    def step(arguments: _Arguments) -> None:
        builder, values = arguments.builder, arguments.load(1)
        whole = builder.bitcast(builder.fadd(values, _FLOATS([_EXPOSE_LOW_BITS] * LANES)), _WORDS)
        bits = builder.shl(_WORDS([1] * LANES), builder.and_(whole, _WORDS([31] * LANES)))
        _widen(arguments, values, values, bits)

    return types.void(bounds, types.int64, coordinates, types.int64), _for_all_lanes(step)


@intrinsic
def widen_to_box(_context: Any, bounds: Any, box: Any, others: Any, other: Any) -> Any:
    def step(arguments: _Arguments) -> None:
        low, high = arguments.load(1, LOW), arguments.load(1, HIGH)
        _widen(arguments, low, high, arguments.load(1, SEEN, kind=_WORDS))

    return types.void(bounds, types.int64, others, types.int64), _for_all_lanes(step)


@intrinsic
def weigh(_context: Any, bounds: Any, box: Any, weights: Any, choice: Any) -> Any:
    """Sum each column's span and its categories less one, both weighted by `weights[choice]`."""

    def generate(context: Any, builder: Any, *call: Any) -> Any:
        total = cgutils.alloca_once(builder, _FLOATS)
        builder.store(_FLOATS([0.0] * LANES), total)
        popcount = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_WORDS, [_WORDS]), f"llvm.ctpop.v{LANES}i32"
        )

        def step(arguments: _Arguments) -> None:
            spans = builder.fsub(arguments.load(0, HIGH), arguments.load(0, LOW))
            seen = builder.call(popcount, [arguments.load(0, SEEN, kind=_WORDS)])
            others = builder.sitofp(builder.sub(seen, _WORDS([1] * LANES)), _FLOATS)
            for amounts, row in ((spans, PER_SPAN), (others, PER_CATEGORY)):
                weighted = builder.fmul(amounts, arguments.load(1, row))
                builder.store(builder.fadd(builder.load(total), weighted), total)

        _Arguments(context, builder, *call).each_vector(step)
        sums = builder.load(total)
        for distance in (4, 2, 1):
            partners = _WORDS([lane ^ distance for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, _INDEX(0))

    return types.float32(bounds, types.int64, weights, types.int64), generate


@intrinsic
def lowest_bit(_context: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.uint64), generate
