"""A vector register as a numba type.

With a handful of states, the loops of an HMM are too short for the compiler to vectorise and too
thin for BLAS. Kernels written with these few operations keep their sums in registers instead, and
LLVM maps them to whatever the processor has. `+ - * /` work between vectors and with scalars.

A vector of frames fills one register. A vector of states is a *line*: eight float64 on every
processor, which LLVM spreads over as many registers as that takes.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, extending, njit, types
from numba.core import cgutils, codegen
from numba.extending import models, overload, register_model

# numba files its compiled code under the target's features. A width that followed the host would
# let nodes that share a cache run each other's code.
_CHOSEN = vars(config)["CPU_FEATURES"]
_FEATURES = codegen.get_host_cpu_features() if _CHOSEN is None else _CHOSEN
BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16
LINE = 8  # float64 in a cache line

kernel: Callable[[Callable[..., Any]], Any] = njit(nogil=True, cache=True, error_model="numpy")
inlined: Callable[[Callable[..., Any]], Any] = njit(forceinline=True, error_model="numpy")
# An intrinsic is called without its first argument, which a type checker cannot know.
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic


@kernel
def aligned(rows: int, columns: int, like: np.ndarray) -> np.ndarray:
    """An empty array that starts on a cache line: a vector that straddles two costs double."""
    memory = np.empty(rows * columns + 16, like.dtype)
    start = (64 - np.int64(memory.ctypes.data % 64)) % 64 // like.itemsize
    return memory[start : start + rows * columns].reshape((rows, columns))


def padded(table: np.ndarray) -> np.ndarray:
    """A float64 copy with zero columns added, so that each row is a whole number of lines."""
    wide = aligned(len(table), -(-table.shape[1] // LINE) * LINE, np.empty(0))
    wide[:, : table.shape[1]], wide[:, table.shape[1] :] = table, 0
    return wide


class Vector(types.Type):
    """float32 or float64 side by side; by default one register's worth."""

    def __init__(self, dtype: Any, lanes: int | None = None) -> None:
        self.dtype = dtype
        self.bits = dtype.bitwidth
        self.lanes = lanes or 8 * BYTES // self.bits
        super().__init__(f"Vector({dtype}, {self.lanes})")

    @property
    def machine(self) -> Any:
        return ir.VectorType(ir.FloatType() if self.bits == 32 else ir.DoubleType(), self.lanes)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.machine)


def _address(context: Any, builder: Any, kind: Any, arguments: Any) -> Any:
    array = context.make_array(kind)(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, kind, array, arguments[1:3])


def _pointer(context: Any, builder: Any, kind: Any, arguments: Any, vector: Vector) -> Any:
    return builder.bitcast(_address(context, builder, kind, arguments), vector.machine.as_pointer())


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    empty = ir.Constant(vector.machine, None)
    scalar = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return _shuffle(builder, first, empty, [0] * vector.lanes)


@intrinsic
def lanes(_: Any, array: Any) -> Any:
    """How many of `array`'s items make a vector."""
    count = Vector(array.dtype).lanes
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def is_single(_: Any, array: Any) -> Any:
    """Whether `array` is float32, as a constant."""
    single = array.dtype == types.float32
    return types.boolean(array), lambda context, *_: context.get_constant(types.boolean, single)


@intrinsic
def zeros(_: Any, array: Any) -> Any:
    """A vector of zeros of `array`'s type."""
    vector = Vector(array.dtype)
    return vector(array), lambda *_: ir.Constant(vector.machine, None)


@intrinsic
def zero_line(_: Any) -> Any:
    vector = Vector(types.float64, LINE)
    return vector(), lambda *_: ir.Constant(vector.machine, None)


def _loader(count: int | None) -> Any:
    def loader(_: Any, array: Any, row: Any, column: Any) -> Any:
        vector = Vector(array.dtype, count)

        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return builder.load(_pointer(context, builder, array, arguments, vector), align=4)

        return vector(array, types.intp, types.intp), generate

    return intrinsic(loader)


# What starts at `array[row, column]`. Bounds are not checked.
load, load_line = _loader(None), _loader(LINE)


@intrinsic
def converted(_: Any, vector: Any, array: Any) -> Any:
    """`vector` in `array`'s type."""
    result = Vector(array.dtype, vector.lanes)

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        change = builder.fpext if result.bits > vector.bits else builder.fptrunc
        return change(arguments[0], result.machine)

    return result(vector, array), generate


@intrinsic
def item(_: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column]`, without the test for negative indices that slows an inner loop."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments))

    return array.dtype(array, types.intp, types.intp), generate


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write `vector` from `array[row, column]` on. Bounds are not checked."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[3], _pointer(context, builder, array, arguments, vector), align=4)

    assert vector.dtype == array.dtype
    return types.void(array, types.intp, types.intp, vector), generate


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(first, second, mask)


def _interleave(builder: Any, rows: list, unit: int, span: int) -> list:
    """Transpose the squares of `unit` lanes a cell that lie within each `span` of lanes."""
    size, half = rows[0].type.count, len(rows) // 2
    low = [
        lane // span * span + lane % span // (2 * unit) * unit + lane % unit
        + size * (lane // unit % 2)
        for lane in range(size)
    ]  # fmt: skip
    high = [lane + span // 2 for lane in low]
    for _ in range(half.bit_length()):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [_shuffle(builder, *pair, order) for pair in pairs for order in (low, high)]
    return rows


@intrinsic
def load_across(_: Any, array: Any, rows: Any, first: Any, column: Any, count: Any) -> Any:
    """A square tile, transposed: vector j holds `array[rows[first:], column + j]`.

    Only `count` columns are read, and the vectors past them are zero.
    """
    vector = Vector(array.dtype)
    size, index, group = vector.lanes, ir.IntType(64), 128 // vector.bits

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        limit = builder.insert_element(ir.VectorType(index, size)(None), arguments[4], index(0))
        wanted = builder.icmp_signed(
            "<", limit.type(list(range(size))), _shuffle(builder, limit, limit, [0] * size)
        )
        numbers, tile = context.make_array(rows)(context, builder, arguments[1]).data, []
        for lane in range(size):
            row = builder.load(builder.gep(numbers, [builder.add(arguments[2], index(lane))]))
            place = _pointer(context, builder, array, [arguments[0], row, arguments[3]], vector)
            operands = [place, ir.IntType(32)(4), wanted, vector.machine(None)]
            kind = ir.FunctionType(vector.machine, [each.type for each in operands])
            name = f"llvm.masked.load.v{size}f{vector.bits}.p0"
            masked_load = cgutils.get_or_insert_function(builder.module, kind, name)
            tile.append(builder.call(masked_load, operands))
        # Shuffles are cheap within 128 bits, and of whole 128 bits, so the two are done apart.
        for start in range(0, size, group):
            tile[start : start + group] = _interleave(builder, tile[start:][:group], 1, group)
        for start in range(group):
            tile[start::group] = _interleave(builder, tile[start::group], group, size)
        return context.make_tuple(builder, signature.return_type, tile)

    result = types.UniTuple(vector, size)
    return result(array, rows, types.intp, types.intp, types.intp), generate


def _fold(builder: Any, value: Any, instruction: Any, count: int) -> Any:
    """Combine a vector's two halves until `count` lanes are left."""
    while (half := value.type.count // 2) >= count:
        parts = (list(range(start, start + half)) for start in (0, half))
        value = instruction(builder, *(_shuffle(builder, value, value, part) for part in parts))
    return value


def _reduction(instruction: Any) -> Any:
    def reduction(_: Any, vector: Any) -> Any:
        def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
            folded = _fold(builder, arguments[0], instruction, 1)
            return builder.extract_element(folded, ir.IntType(32)(0))

        return vector.dtype(vector), generate

    return intrinsic(reduction)


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


total, largest = _reduction(ir.IRBuilder.fadd), _reduction(_larger)  # of the lanes


@intrinsic
def add_totals(_: Any, array: Any, row: Any, column: Any, vectors: Any) -> Any:
    """Add each of `vectors`' totals to float64 `array[row, column:]`, for the price of two."""
    count = len(vectors)
    sums = Vector(array.dtype, count)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        parts, size = cgutils.unpack_tuple(builder, arguments[3]), vectors.dtype.lanes
        group = min(size, count)
        totals = []
        for start in range(0, count, group):
            rows = _interleave(builder, parts[start : start + group], 1, group)
            totals.append(_fold(builder, reduce(builder.fadd, rows), ir.IRBuilder.fadd, group))
        joined = _shuffle(builder, totals[0], totals[-1], list(range(count)))
        place = _pointer(context, builder, array, arguments, sums)
        wide = builder.fpext(joined, sums.machine)
        builder.store(builder.fadd(builder.load(place, align=4), wide), place, align=4)

    return types.void(array, types.intp, types.intp, vectors), generate


def _binary(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    def operation(_: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, Vector) else right

        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            first = _spread(context, builder, arguments[0], left, vector)
            return instruction(
                builder, first, _spread(context, builder, arguments[1], right, vector)
            )

        return vector(left, right), generate

    return intrinsic(operation)


def _define(name: str, *operators: Any) -> None:
    operation = _binary(lambda builder, *pair: getattr(builder, name)(*pair, flags=["contract"]))

    def choose(left, right):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: operation(left, right)
        return None

    for each in operators:
        overload(each, jit_options={"forceinline": True})(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)
maximum = _binary(_larger)


@intrinsic
def _split(_: Any, vector: Any) -> Any:
    """Positive values as a mantissa between sqrt(1/2) and sqrt(2), and a power of two."""
    integers = ir.VectorType(ir.IntType(vector.bits), vector.lanes)
    shift = ir.Constant(integers, np.finfo(f"float{vector.bits}").nmant)
    low = np.array(0.5**0.5, f"float{vector.bits}").view(f"int{vector.bits}").item()

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], integers)
        power = builder.ashr(builder.sub(bits, ir.Constant(integers, low)), shift)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(power, shift)), vector.machine)
        parts = [mantissa, builder.sitofp(power, vector.machine)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(vector, 2)(vector), generate


@intrinsic
def _whole_power(_: Any, vector: Any) -> Any:
    """The nearest integers, and two to their power."""
    integers = ir.VectorType(ir.IntType(vector.bits), vector.lanes)
    details = np.finfo(f"float{vector.bits}")
    # Adding this rounds to an integer, and leaves it, biased as an exponent, in the low bits.
    rounder = ir.Constant(vector.machine, 1.5 * 2.0**details.nmant + details.maxexp - 1)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shifted = builder.fadd(arguments[0], rounder)
        bits = builder.shl(builder.bitcast(shifted, integers), ir.Constant(integers, details.nmant))
        parts = [builder.fsub(shifted, rounder), builder.bitcast(bits, vector.machine)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(vector, 2)(vector), generate


_LOG_SERIES = tuple(2 / order for order in range(19, 0, -2))
_EXP_SERIES = tuple(1 / np.prod(np.arange(1.0, order + 1)) for order in range(12, -1, -1))
_LN2 = float(np.log(2))


@inlined
def log(value: Any, single: bool) -> Any:
    """The natural logarithm of positive values; `single` stops the series at float32 precision."""
    mantissa, power = _split(value)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    first = 6 if single else 0
    series = ratio * ratio * _LOG_SERIES[first] + _LOG_SERIES[first + 1]
    for index in range(first + 2, len(_LOG_SERIES)):
        series = series * (ratio * ratio) + _LOG_SERIES[index]
    return series * ratio + power * _LN2


@inlined
def exp(value: Any, single: bool) -> Any:
    """The exponential of values whose result neither overflows nor underflows."""
    whole, power = _whole_power(value * (1 / _LN2))
    rest = value - whole * _LN2
    first = 6 if single else 0
    series = rest * _EXP_SERIES[first] + _EXP_SERIES[first + 1]
    for index in range(first + 2, len(_EXP_SERIES)):
        series = series * rest + _EXP_SERIES[index]
    return series * power
