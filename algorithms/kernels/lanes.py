"""`Lanes`: a numba type that holds one number for each sample of a tile.

Kernels do arithmetic on lanes as they would on one sample, and LLVM turns it into the CPU's vector
instructions. Nothing is left to the auto-vectoriser, so speed does not depend on the data's shape
and no sum is reordered. A scalar that meets lanes takes their precision.

A tile is several registers wide, which gives the CPU as many independent chains of work.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from fuzzsweep.algorithms.kernels.compiler import CPU_FEATURES, inline

Lanes: TypeAlias = Any
Array: TypeAlias = NDArray[Any]
Emitter: TypeAlias = Callable[..., Any]

REGISTER_BYTES = 64 if "+avx512f" in CPU_FEATURES else 32 if "+avx2" in CPU_FEATURES else 16
REGISTERS = 4 if REGISTER_BYTES == 32 else 8  # AVX2 has only 16, and a kernel holds two tiles
TILE_BYTES = REGISTERS * REGISTER_BYTES


@inline
def aligned_zeros(shape: tuple[int, ...], like: Array) -> Array:
    """Zeros of `like`'s type that start on a cache line; straddling one halves a load's speed."""
    size = 1
    for length in shape:
        size *= length
    room = np.zeros(size + 64 // like.itemsize, like.dtype)
    skip = (64 - np.int64(room.ctypes.data) % 64) // like.itemsize
    return room[skip : skip + size].reshape(shape)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype} x {count})")


def _count(dtype: Any, width: int) -> int:
    """How many numbers of this type fit in `width` bytes."""
    return int(width * 8 // dtype.bitwidth)


def _model(manager: Any, lanes: _LanesType) -> Any:
    element = manager.lookup(lanes.dtype).get_value_type()
    return models.PrimitiveModel(manager, lanes, ir.VectorType(element, lanes.count))


register_model(_LanesType)(_model)


def _intrinsic(definition: Emitter) -> Callable[..., Any]:
    return cast(Emitter, intrinsic(definition))


def _pick(builder: Any, vector: Any, positions: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(positions)), positions)
    return builder.shuffle_vector(vector, vector, mask)


def _split(builder: Any, vector: Any, parts: int) -> list[Any]:
    size = vector.type.count // parts
    return [_pick(builder, vector, list(range(i * size, (i + 1) * size))) for i in range(parts)]


def _splat(builder: Any, scalar: Any, count: int) -> Any:
    single = ir.Constant(ir.VectorType(scalar.type, 1), ir.Undefined)
    return _pick(builder, builder.insert_element(single, scalar, ir.IntType(32)(0)), [0] * count)


def _llvm(name: str) -> Emitter:
    def emit(builder: Any, *vectors: Any) -> Any:
        kind = vectors[0].type
        signature = ir.FunctionType(kind, [kind] * len(vectors))
        full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(builder.module, signature, full_name)
        return builder.call(function, vectors)

    return emit


# Memory. `index` addresses every axis of a C-ordered array but the last, which holds the lanes.


def _row(context: Any, builder: Any, signature: Any, values: Any, count: int) -> Any:
    kind, index_kind = signature.args[:2]
    if isinstance(index_kind, types.BaseTuple):
        index = zip(cgutils.unpack_tuple(builder, values[1]), index_kind, strict=True)
    else:
        index = zip([values[1]], [index_kind], strict=True)
    position = [context.cast(builder, i, of, types.intp) for i, of in index]
    position.append(context.get_constant(types.intp, 0))
    if kind.layout != "C" or kind.ndim != len(position):
        raise TypeError(f"cannot address lanes in {kind} with {index_kind}")
    array = context.make_array(kind)(context, builder, values[0])
    first = cgutils.get_item_pointer(context, builder, kind, array, position)
    vector = ir.VectorType(context.get_data_type(kind.dtype), count)
    return builder.bitcast(first, vector.as_pointer())


def _loading(width: int) -> Callable[..., Lanes]:
    def load(typing: Any, array: Any, index: Any) -> Any:
        lanes = _LanesType(array.dtype, _count(array.dtype, width))

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_row(context, builder, signature, values, lanes.count), align=1)

        return lanes(array, index), emit

    return _intrinsic(load)


load = _loading(TILE_BYTES)  # `array[index]` as lanes
load_register = _loading(REGISTER_BYTES)  # the same, for work that is too narrow to fill a tile


@_intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`array[index] = lanes`; an array of integers takes their whole part."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row, vector = _row(context, builder, signature, values, lanes.count), values[2]
        if isinstance(array.dtype, types.Integer):
            vector = builder.fptosi(vector, ir.VectorType(ir.IntType(32), lanes.count))
        builder.store(vector, row, align=1)

    return types.void(array, index, lanes), emit


@_intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the cache. An index beyond the array does no harm."""
    count, word = _count(array.dtype, TILE_BYTES), ir.IntType(32)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row = builder.bitcast(_row(context, builder, signature, values, count), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for line in range(0, TILE_BYTES, 64):  # for reading, into every level, as data
            builder.call(function, [builder.gep(row, [word(line)]), word(0), word(3), word(1)])

    return types.void(array, index), emit


def _filling(width: int) -> Callable[..., Lanes]:
    def fill(typing: Any, array: Any, value: Any) -> Any:
        lanes = _LanesType(array.dtype, _count(array.dtype, width))

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            scalar = context.cast(builder, values[1], value, lanes.dtype)
            return _splat(builder, scalar, lanes.count)

        return lanes(array, value), emit

    return _intrinsic(fill)


fill = _filling(TILE_BYTES)  # lanes of `array`'s precision that all hold `value`
fill_register = _filling(REGISTER_BYTES)


@_intrinsic
def is_single(typing: Any, lanes: Any) -> Any:
    """Whether lanes, or an array, are float32: a constant, so the other branch is dropped."""
    answer = lanes.dtype == types.float32
    return types.boolean(lanes), lambda context, *_: context.get_constant(types.boolean, answer)


# Sums over samples. They gather in one register's width, and are added across it only when drained.


@inline
def accumulators(shape: tuple[int, ...], like: Array) -> Array:
    """Room for an array of running sums, for `accumulate` and `drain`."""
    return aligned_zeros(shape + (REGISTER_BYTES // like.itemsize,), like)  # noqa: RUF005


@_intrinsic
def accumulate(typing: Any, sums: Any, index: Any, left: Any, right: Any) -> Any:
    """Add the sum of `left * right` to the running sum at `index`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row = _row(context, builder, signature, values, left.count // REGISTERS)
        pairs = list(zip(*(_split(builder, v, REGISTERS) for v in values[2:]), strict=True))
        chains = [builder.fmul(*pairs.pop()), builder.load(row, align=1)]
        for i, pair in enumerate(pairs, start=1):
            chains[i % 2] = _llvm("fmuladd")(builder, *pair, chains[i % 2])
        builder.store(builder.fadd(*chains), row, align=1)

    return types.void(sums, index, left, right), emit


def _folded(builder: Any, vector: Any, count: int) -> Any:
    while vector.type.count > count:
        vector = builder.fadd(*_split(builder, vector, 2))
    return vector


def _sum_across(builder: Any, vector: Any) -> Any:
    # The last additions round the most. In float32 they would decide when a fit of one tile stops.
    vector = _folded(builder, vector, 32)
    doubles = builder.fpext(vector, ir.VectorType(ir.DoubleType(), vector.type.count))
    return builder.extract_element(_folded(builder, doubles, 1), ir.IntType(32)(0))


@_intrinsic
def drain(typing: Any, sums: Any, index: Any) -> Any:
    """The running sum at `index` as a float64; it starts again from zero."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = _row(context, builder, signature, values, _count(sums.dtype, REGISTER_BYTES))
        vector = builder.load(row, align=1)
        builder.store(ir.Constant(vector.type, None), row, align=1)
        return _sum_across(builder, vector)

    return types.float64(sums, index), emit


@_intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, as a float64."""
    return types.float64(lanes), lambda _, builder, __, values: _sum_across(builder, values[0])


# Arithmetic, lane by lane.


def _lanewise(function: Any, arity: int, emit: Emitter, *, mask: bool = False) -> None:
    def numbers(kinds: Any) -> _LanesType | None:
        found = (k for k in kinds if isinstance(k, _LanesType) and k.dtype != types.boolean)
        return next(found, None)

    def result(*kinds: Any) -> _LanesType | None:
        lanes = numbers(kinds)
        return _LanesType(types.boolean, lanes.count) if lanes and mask else lanes

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = cast(_LanesType, numbers(signature.args))
        vectors = (
            value
            if isinstance(kind, _LanesType)
            else _splat(builder, context.cast(builder, value, kind, lanes.dtype), lanes.count)
            for kind, value in zip(signature.args, values, strict=True)
        )
        return emit(builder, *vectors)

    # numba reads a typer's signature, so it needs one with the right number of arguments.
    typers = (lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c))
    type_callable(function)(lambda _: typers[arity - 1])
    for scalars in np.ndindex((2,) * arity):
        if not all(scalars):
            lower_builtin(function, *(types.Number if s else _LanesType for s in scalars))(lower)


def _operation(arity: int, emit: Emitter) -> Callable[..., Lanes]:
    def operation(*lanes: Lanes) -> Lanes:
        raise TypeError("lanes exist only inside kernels")

    _lanewise(operation, arity, emit)
    return operation


def _arithmetic(instruction: str) -> Emitter:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))


def _comparison(sign: str) -> Emitter:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _bits(builder: Any, vector: Any) -> tuple[Any, Any, Any]:
    """The lanes' bits, with their format's number of fraction bits and its exponent's bias."""
    width, fraction, bias = (
        (32, 23, 127) if vector.type.element == ir.FloatType() else (64, 52, 1023)
    )
    kind = ir.VectorType(ir.IntType(width), vector.type.count)
    return builder.bitcast(vector, kind), kind([fraction] * kind.count), kind([bias] * kind.count)


def _exponent(builder: Any, vector: Any) -> Any:
    bits, fraction, bias = _bits(builder, vector)
    exponent = builder.sub(builder.lshr(bits, fraction), bias)
    narrow = builder.trunc(exponent, ir.VectorType(ir.IntType(32), vector.type.count))
    return builder.sitofp(narrow, vector.type)


def _two_to(builder: Any, vector: Any) -> Any:
    # Adding 1.5 * 2**fraction leaves a small whole number in the lowest bits.
    shifter = 1.5 * 2.0 ** (23 if vector.type.element == ir.FloatType() else 52)
    shifted = builder.fadd(vector, vector.type([shifter] * vector.type.count))
    bits, fraction, bias = _bits(builder, shifted)
    return builder.bitcast(builder.shl(builder.add(bits, bias), fraction), vector.type)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _lanewise(getattr(operator, _name), 2, _arithmetic(_instruction))
    _lanewise(getattr(operator, f"i{_name}"), 2, _arithmetic(_instruction))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _lanewise(getattr(operator, _name), 2, _comparison(_sign), mask=True)
_lanewise(operator.neg, 1, lambda builder, a: builder.fneg(a))
_lanewise(abs, 1, _llvm("fabs"))


sqrt = _operation(1, _llvm("sqrt"))
rint = _operation(1, _llvm("rint"))
where = _operation(3, lambda builder, mask, a, b: builder.select(mask, a, b))
minimum = _operation(2, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = _operation(2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
binary_exponent = _operation(1, _exponent)  # floor(log2(x)) for normal x > 0
two_to = _operation(1, _two_to)  # 2**n for whole n within the format's range
