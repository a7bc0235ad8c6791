"""A value of 32 float64 lanes for Numba kernels, and the decorators that compile them.

LLVM maps the lanes onto the widest registers at hand. Each lane follows IEEE rules, so
results do not depend on the register width, as they would under `fastmath`. Lanes take
`+ - * /` with lanes or a number. These functions exist only inside compiled code.
"""

import operator
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from dendroflow.core.kernel_cache import KernelCache

LANES = 32

# Kernels work on arrays that the caller allocates. Without Numba's allocator they count no
# references, which costs more than a small tile does, and they compile faster.
_compile: Any = partial(njit, nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
routine: Any = _compile(no_cpython_wrapper=True)
"""Compiles a function that only compiled code may call."""
inlined: Any = _compile(no_cpython_wrapper=True, forceinline=True)
"""A routine too short to be worth a call, which copies every field of a named tuple."""
_intrinsic: Any = intrinsic  # Callers pass no typing context, whatever the signature says.

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INT32 = ir.IntType(32)
_THIS_MODULE = sys._getframe().f_code  # Kernels use its operators without naming them.


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles a function that Python calls, and keeps it on disk."""
    compiled = _compile(function)
    compiled._cache = KernelCache(compiled, _THIS_MODULE)
    return compiled


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _lanes:
        return value
    number = context.cast(builder, value, numba_type, types.float64)
    first = builder.insert_element(_VECTOR(ir.Undefined), number, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, LANES)(None))


def _operation(result: Any, emit: Callable[..., Any], *operands: Any) -> tuple[Any, Any]:
    """The signature and code of an operation whose operands are lanes or numbers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    return result(*operands), generate


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        shape = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v{LANES}f64")
        return builder.call(function, vectors)

    return emit


def _unary(emit: Callable[..., Any], result: Any = _lanes) -> Any:
    return intrinsic(lambda _, a: _operation(result, emit, a))


def _binary(emit: Callable[..., Any], result: Any = _lanes) -> Any:
    return intrinsic(lambda _, a, b: _operation(result, emit, a, b))


def _least(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _greatest(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _bits_below(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


def _fold(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        while (half := vector.type.count // 2) > 0:
            picks = (ir.VectorType(_INT32, half)(list(range(at, at + half))) for at in (0, half))
            vector = combine(builder, *(builder.shuffle_vector(vector, vector, p) for p in picks))
        return builder.extract_element(vector, _INT32(0))

    return _unary(emit, types.float64)


splat = _unary(lambda _, a: a)
sqrt = _unary(_llvm("sqrt"))
absolute = _unary(_llvm("fabs"))
minimum = _binary(_least)
maximum = _binary(_greatest)
below = _binary(_bits_below, types.int64)
"""A bit mask of the lanes where a < b."""
total = _fold(ir.IRBuilder.fadd)
smallest = _fold(_least)
largest = _fold(_greatest)


@_intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """a * b + c, rounded once where the processor has FMA, and twice elsewhere."""
    return _operation(_lanes, _llvm("fmuladd"), a, b, c)


@_intrinsic
def where_below(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> tuple[Any, Any]:
    """`then` in the lanes where a < b, and `otherwise` in the rest."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _operation(_lanes, emit, a, b, then, otherwise)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _VECTOR.as_pointer())


def _is_flat(array: Any) -> bool:
    return bool(array.dtype == types.float64 and array.layout == "C")


@_intrinsic
def load(_: Any, array: Any, offset: Any) -> tuple[Any, Any] | None:
    """The 32 values from a flat offset into a C-ordered array. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8, typ=_VECTOR)

    return (_lanes(array, types.intp), generate) if _is_flat(array) else None


@_intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> tuple[Any, Any] | None:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return (types.void(array, types.intp, _lanes), generate) if _is_flat(array) else None


@_intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> tuple[Any, Any]:
    """Asks for a flat offset to be brought into the cache. Harmless past the array's end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(2), _INT32(1)])  # Read, level 2, data.

    return types.void(array, types.intp), generate


@_intrinsic
def first_lane(_: Any, mask: Any) -> tuple[Any, Any]:
    """The lowest set bit of a mask from `below`. `mask &= mask - 1` clears it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


def _define(symbol: Any, emit: Callable[..., Any]) -> None:
    @type_callable(symbol)
    def infer(context: Any) -> Callable[..., Any]:
        return lambda a, b: _lanes if _lanes in (a, b) else None

    _, generate = _operation(_lanes, emit)
    for operands in (_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes):
        lower_builtin(symbol, *operands)(generate)


for _name, _emit in {
    "add": ir.IRBuilder.fadd,
    "sub": ir.IRBuilder.fsub,
    "mul": ir.IRBuilder.fmul,
    "truediv": ir.IRBuilder.fdiv,
}.items():
    _define(getattr(operator, _name), _emit)
    _define(getattr(operator, f"i{_name}"), _emit)
