"""How kernels are compiled, and the processor instructions that numba does not offer."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

LANES = 8

# Without the runtime (_nrt) arrays carry no reference counts, which would cost more than the
# arithmetic on small nodes.
OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
kernel = register_jitable(**OPTIONS)
inlined = register_jitable(**OPTIONS, forceinline=True)

# numba renews its cache only when an entry point's own file changes. The entry points close over
# this digest, which makes a change to any kernel renew it.
SOURCE_DIGEST = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


@intrinsic
def count_bits(_context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _c, builder, _s, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(_context: Any, word: Any) -> Any:
    def generate(_c: Any, builder: Any, _s: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.uint64), generate


def _vector_at(context: Any, builder: Any, kind: Any, matrix: Any, row: Any, lane: Any) -> Any:
    array = context.make_array(kind)(context, builder, matrix)
    cell = cgutils.get_item_pointer(context, builder, kind, array, [row, lane])
    return builder.bitcast(cell, _VECTOR.as_pointer())


def _keep_extreme(comparison: str) -> Callable[..., None]:
    """Build `f(into, row, source, source_row, lane)`, which updates eight lanes of a row."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        into, row, source, source_row, lane = args
        target = _vector_at(context, builder, signature.args[0], into, row, lane)
        origin = _vector_at(context, builder, signature.args[2], source, source_row, lane)
        old, new = builder.load(target, align=4), builder.load(origin, align=4)
        kept = builder.select(builder.fcmp_ordered(comparison, new, old), new, old)
        builder.store(kept, target, align=4)
        return context.get_dummy_value()

    def declare(_context: Any, into: Any, row: Any, source: Any, source_row: Any, lane: Any) -> Any:
        return types.void(into, types.int64, source, types.int64, types.int64), generate

    return intrinsic(declare)


keep_lower = _keep_extreme("<")
keep_higher = _keep_extreme(">")


@intrinsic
def weighted_span(_context: Any, low: Any, high: Any, row: Any, weights: Any, lane: Any) -> Any:
    """The sum over eight lanes of (high[row] - low[row]) * weights[0]."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def load(position: int, row: Any) -> Any:
            kind, matrix = signature.args[position], args[position]
            return builder.load(_vector_at(context, builder, kind, matrix, row, args[4]), align=4)

        spans = builder.fsub(load(1, args[2]), load(0, args[2]))
        sums = builder.fmul(spans, load(3, ir.IntType(64)(0)))
        for distance in (4, 2, 1):
            partners = ir.VectorType(ir.IntType(32), LANES)([i ^ distance for i in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(low, high, types.int64, weights, types.int64), generate
