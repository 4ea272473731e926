"""Sixteen float32 values as one machine vector, for Numba kernels.

Numba's loops do not reliably vectorise over candidates, and that is worth a factor of three in a search.
LLVM lowers these operations to whatever the processor has (AVX-512, AVX2, NEON).
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)
_FUSED = ("contract",)


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_LANES = LanesType()


def _operation(result: Any, *operands: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *values)` into a function for kernels. An operand of None is a float32 array."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data if operand is None else value
                for operand, kind, value in zip(operands, signature.args, values, strict=True)
            ]
            return emit(builder, *values)

        def typed(*given: Any) -> Any:
            return result(*(operand or kind for operand, kind in zip(operands, given, strict=True))), generate

        # Numba reads the number of operands from the parameter list.
        by_count = {
            1: lambda _, a: typed(a),
            2: lambda _, a, b: typed(a, b),
            3: lambda _, a, b, c: typed(a, b, c),
        }
        return intrinsic(by_count[len(operands)])

    return decorate


def _address(builder: Any, data: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), _FLOATS.as_pointer())


@_operation(_LANES, types.float32)
def splat(builder: Any, value: Any) -> Any:
    """The same value in every lane."""
    first = builder.insert_element(ir.Constant(_FLOATS, None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.Constant(_INTS, None))


@_operation(_LANES, None, types.intp)
def load(builder: Any, data: Any, offset: Any) -> Any:
    """Sixteen values from a contiguous array, at a flat offset."""
    return builder.load(_address(builder, data, offset), align=4)


@_operation(types.void, None, types.intp, _LANES)
def store(builder: Any, data: Any, offset: Any, lanes: Any) -> Any:
    builder.store(lanes, _address(builder, data, offset), align=4)


@_operation(_LANES, _LANES, _LANES)
def add(builder: Any, left: Any, right: Any) -> Any:
    return builder.fadd(left, right)


@_operation(_LANES, _LANES, _LANES, _LANES)
def add_squared_gap(builder: Any, total: Any, left: Any, right: Any) -> Any:
    """total + (left - right) ** 2"""
    gap = builder.fsub(left, right)
    return builder.fadd(total, builder.fmul(gap, gap, flags=_FUSED), flags=_FUSED)


@_operation(_LANES, _LANES, _LANES)
def within_limits(builder: Any, lanes: Any, limits: Any) -> Any:
    """Each value, or infinity where it is past its limit."""
    return builder.select(
        builder.fcmp_ordered("<=", lanes, limits), lanes, ir.Constant(_FLOATS, [math.inf] * LANES)
    )


@_operation(_LANES, _LANES, _LANES)
def multiply(builder: Any, left: Any, right: Any) -> Any:
    return builder.fmul(left, right)


@_operation(_LANES, _LANES, _LANES, _LANES)
def count_less(builder: Any, counts: Any, left: Any, right: Any) -> Any:
    """counts + (left < right)"""
    return builder.fadd(counts, builder.uitofp(builder.fcmp_ordered("<", left, right), _FLOATS))


@_operation(types.int64, _LANES, _LANES)
def bits_within(builder: Any, lanes: Any, limits: Any) -> Any:
    """A bit for each value that is not past its limit."""
    bits = builder.bitcast(builder.fcmp_ordered("<=", lanes, limits), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


@_operation(types.int64, types.int64)
def bit_count(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@_operation(types.int64, types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(0))


@_operation(types.int32, _LANES)
def least_key(builder: Any, lanes: Any) -> Any:
    """The bits of the least value, with its lane in the lowest four. Values must not be negative.

    Such floats order as their bits do, so one integer minimum finds both the value and its place.
    """
    bits = builder.and_(builder.bitcast(lanes, _INTS), ir.Constant(_INTS, [-LANES] * LANES))
    keys = builder.or_(bits, ir.Constant(_INTS, list(range(LANES))))
    name = f"llvm.vector.reduce.smin.v{LANES}i32"
    reduce = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_INT, [_INTS]), name)
    return builder.call(reduce, [keys])


@_operation(types.float32, types.int32)
def key_value(builder: Any, key: Any) -> Any:
    """The value in a key from `least_key`, to six digits."""
    return builder.bitcast(builder.and_(key, _INT(-LANES)), ir.FloatType())
