"""Multiplying a sparse row by the weights of several classes at once.

A feature's weights for a group of classes are adjacent in memory, one in each *lane*, so a single
vector instruction handles them all. Numba does not vectorise such a short loop, so the two
operations are written as intrinsics.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from aldaemon.learning.arrays import Floats

LANES = 16  # one cache line of weights


def lanes_for(classes: int) -> tuple[int, ...]:
    """Return a tuple with an entry for each lane. Numba treats its length as a constant."""
    return (0,) * (1 if classes == 1 else LANES)


def lane_groups(classes: int) -> list[slice]:
    """Split the classes evenly into as few groups as will hold them."""
    groups = -(-classes // LANES)
    edges = [classes * number // groups for number in range(groups + 1)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def zero_weights(classes: int, columns: int) -> Floats:
    """Return zeros of shape [group, column, lane], aligned to cache lines. The bias comes last."""
    shape = (len(lane_groups(classes)), columns + 1, len(lanes_for(classes)))
    size = shape[0] * shape[1] * shape[2]
    room = np.zeros(size + LANES, np.float32)
    start = -room.ctypes.data % (4 * LANES) // 4
    return room[start : start + size].reshape(shape)


def _loop_over_row(context: Any, builder: Any, signature: Any, arguments: Any, step: Any) -> Any:
    """Call `step(address of the feature's weights, its value in every lane)` for each entry."""
    weights, indices, values = (
        context.make_array(signature.args[at])(context, builder, arguments[at]).data
        for at in range(3)
    )
    lanes = _vector(signature)
    everywhere = ir.Constant(ir.VectorType(ir.IntType(32), lanes.count), None)
    start, stop = arguments[3], arguments[4]
    with cgutils.for_range(builder, stop, start=start) as loop:
        column = builder.zext(builder.load(builder.gep(indices, [loop.index])), start.type)
        first = builder.gep(weights, [builder.mul(column, start.type(lanes.count))])
        value = builder.load(builder.gep(values, [loop.index]))
        spread = builder.insert_element(lanes(None), value, ir.IntType(32)(0))
        step(
            builder.bitcast(first, lanes.as_pointer()),
            builder.shuffle_vector(spread, spread, everywhere),
        )
    return context.get_dummy_value()


def _vector(signature: Any) -> Any:
    return ir.VectorType(ir.FloatType(), len(signature.args[6]))


def _lanes_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[5])(context, builder, arguments[5]).data
    return builder.bitcast(data, _vector(signature).as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def dot_row(
    _: Any, weights: Any, indices: Any, values: Any, start: Any, stop: Any, out: Any, lanes: Any
) -> Any:
    """out[:] = the sum of values[e] * weights[indices[e]] for e in range(start, stop)."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = cgutils.alloca_once_value(builder, _vector(signature)(None))

        def step(address: Any, value: Any) -> None:
            product = builder.fmul(builder.load(address, align=4), value)
            builder.store(builder.fadd(builder.load(total), product), total)

        nothing = _loop_over_row(context, builder, signature, arguments, step)
        builder.store(builder.load(total), _lanes_at(context, builder, signature, arguments), 4)
        return nothing

    return types.void(weights, indices, values, types.int64, types.int64, out, lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_row(
    _: Any, weights: Any, indices: Any, values: Any, start: Any, stop: Any, scale: Any, lanes: Any
) -> Any:
    """weights[indices[e]] += values[e] * scale for e in range(start, stop)."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scales = builder.load(_lanes_at(context, builder, signature, arguments), align=4)

        def step(address: Any, value: Any) -> None:
            moved = builder.fadd(builder.load(address, align=4), builder.fmul(scales, value))
            builder.store(moved, address, 4)

        return _loop_over_row(context, builder, signature, arguments, step)

    return types.void(weights, indices, values, types.int64, types.int64, scale, lanes), generate
