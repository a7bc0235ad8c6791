"""Values of 32 floating-point lanes for Numba kernels, and the decorators that compile them.

LLVM maps the lanes onto the widest registers at hand. Each lane follows IEEE rules, so
results do not depend on the register width, as they would under `fastmath`. Lanes take
`+ - * /` with lanes or a number. Given only numbers, a lane-wise function gives a number, so one
formula serves both. These functions exist only inside compiled code.
"""

import operator
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    overload,
    register_model,
    type_callable,
)

from dendroflow.core.kernel_cache import KernelCache

LANES = 32

_CHOSEN_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = get_host_cpu_features() if _CHOSEN_FEATURES is None else _CHOSEN_FEATURES
PART_LANES = LANES if "+avx512f" in _FEATURES.split(",") else 8
"""So many float64 lanes of four sums, with their operands, fit in AVX-512, AVX2 or NEON."""
PART_SINGLES = min(2 * PART_LANES, LANES)

# Kernels work on arrays that the caller allocates. Without Numba's allocator they count no
# references, which costs more than a small tile does, and they compile faster.
_compile: Any = partial(njit, nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
routine: Any = _compile(no_cpython_wrapper=True)
"""Compiles a function that only compiled code may call."""
inlined: Any = _compile(no_cpython_wrapper=True, forceinline=True)
"""A routine too short to be worth a call, which copies every field of a named tuple."""
_intrinsic: Any = intrinsic  # Callers pass no typing context, whatever the signature says.

_INT32 = ir.IntType(32)
_THIS_MODULE = sys._getframe().f_code  # Kernels use its operators without naming them.


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles a function that Python calls, and keeps it on disk."""
    compiled = _compile(function)
    compiled._cache = KernelCache(compiled, _THIS_MODULE)
    return compiled


def specialised(variants: dict[type, Any]) -> Callable[[Any], Any]:
    """Replaces a routine by a variant wherever an argument is a named tuple of that class.

    The compiler chooses, so a kernel neither compiles nor tests for variants that it does not use.
    """

    def decorate(default: Any) -> Any:
        routines = [default, *variants.values()]

        def compiled_only(*arguments: Any) -> None:
            raise TypeError(f"only compiled code may call {routines[0]}")  # Puts them in the key.

        def choose(*arguments: Any) -> Any:
            classes = (getattr(each, "instance_class", None) for each in arguments)
            return next((variants[each] for each in classes if each in variants), default).py_func

        options: Any = dict(default.targetoptions)
        del options["nopython"]
        overload(compiled_only, jit_options=options, strict=False)(choose)
        return compiled_only

    return decorate


class _LanesType(types.Type):
    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(name=f"Lanes({count} x {element})")

    @property
    def vector(self) -> Any:
        element = ir.DoubleType() if self.element == types.float64 else ir.FloatType()
        return ir.VectorType(element, self.count)


_lanes = _LanesType(types.float64, LANES)
_part = _LanesType(types.float64, PART_LANES)
_singles = _LanesType(types.float32, PART_SINGLES)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.vector)


def _kind_of(operands: Any, otherwise: Any = _lanes) -> Any:
    return next((each for each in operands if isinstance(each, _LanesType)), otherwise)


def _as_vector(context: Any, builder: Any, kind: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == kind:
        return value
    number = context.cast(builder, value, numba_type, kind.element)
    first = builder.insert_element(kind.vector(ir.Undefined), number, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, kind.count)(None))


def _operation(result: Any, emit: Callable[..., Any], *operands: Any) -> tuple[Any, Any]:
    """The signature and code of an operation on numbers and lanes of one kind.

    A `result` of lanes stands for that kind, unless all operands are numbers.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _kind_of([*signature.args, signature.return_type])
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, kind, *pair) for pair in pairs))

    is_lanes = isinstance(result, _LanesType)
    return (_kind_of(operands, result) if is_lanes else result)(*operands), generate


def _lane_wise(result: Any, emit: Callable[..., Any], *operands: Any) -> tuple[Any, Any]:
    """Without a `result`, it is of the operands' kind, and a number if they all are."""
    if kind := result or _kind_of(operands, None):
        return _operation(kind, emit, *operands)
    signature = types.float64(*[types.float64] * len(operands))
    return signature, lambda _, builder, __, values: emit(builder, *values)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = values[0].type
        is_vector = isinstance(kind, ir.VectorType)
        suffix = f"v{kind.count}{kind.element.intrinsic_name}" if is_vector else kind.intrinsic_name
        shape, symbol = ir.FunctionType(kind, [kind] * len(values)), f"llvm.{name}.{suffix}"
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, symbol), values)

    return emit


def _unary(emit: Callable[..., Any], result: Any = None) -> Any:
    return intrinsic(lambda _, a: _lane_wise(result, emit, a))


def _binary(emit: Callable[..., Any], result: Any = None) -> Any:
    return intrinsic(lambda _, a, b: _lane_wise(result, emit, a, b))


def _bitwise(emit: Callable[..., Any]) -> Any:
    """An operation on the bits of two float64 values, read as integers."""

    def on_floats(builder: Any, a: Any, b: Any) -> Any:
        words = ir.IntType(64)
        if isinstance(a.type, ir.VectorType):
            words = ir.VectorType(words, a.type.count)
        return builder.bitcast(emit(builder, *(builder.bitcast(x, words) for x in (a, b))), a.type)

    return _binary(on_floats)


def _least(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _greatest(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _bits_below(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(a.type.count))
    return builder.zext(bits, ir.IntType(64))


def _fold(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        while (half := vector.type.count // 2) > 0:
            picks = (ir.VectorType(_INT32, half)(list(range(at, at + half))) for at in (0, half))
            vector = combine(builder, *(builder.shuffle_vector(vector, vector, p) for p in picks))
        return builder.extract_element(vector, _INT32(0))

    return _unary(emit, types.float64)


splat = _unary(lambda _, a: a, _lanes)
splat_part = _unary(lambda _, a: a, _part)
splat_singles = _unary(lambda _, a: a, _singles)
sqrt = _unary(_llvm("sqrt"))
absolute = _unary(_llvm("fabs"))
minimum = _binary(_least)
maximum = _binary(_greatest)
below = _binary(_bits_below, types.int64)
"""A bit mask of the lanes where a < b."""
total = _fold(ir.IRBuilder.fadd)
smallest = _fold(_least)
largest = _fold(_greatest)
bits_xor = _bitwise(ir.IRBuilder.xor)
bits_or = _bitwise(ir.IRBuilder.or_)
add_set_bits = _bitwise(lambda builder, a, b: builder.add(a, _llvm("ctpop")(builder, b)))
"""a plus the number of bits set in b, for an a from 2⁵² on, whose last bit is worth 1."""


@_intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """a * b + c, rounded once where the processor has FMA, and twice elsewhere."""
    return _lane_wise(None, _llvm("fmuladd"), a, b, c)


@_intrinsic
def where_below(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> tuple[Any, Any]:
    """`then` in the lanes where a < b, and `otherwise` in the rest."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _lane_wise(None, emit, a, b, then, otherwise)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [values[1]])


def _loader(kind_for: Callable[[Any], Any]) -> Any:
    def typed(_: Any, array: Any, offset: Any) -> tuple[Any, Any] | None:
        kind = kind_for(array.dtype)
        stored = _LanesType(array.dtype, kind.count).vector

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, signature, values)
            address = builder.bitcast(address, stored.as_pointer())
            loaded = builder.load(address, align=array.dtype.bitwidth // 8, typ=stored)
            return builder.fpext(loaded, kind.vector)

        is_flat = isinstance(array.dtype, types.Float) and array.layout == "C"
        return (kind(array, types.intp), generate) if is_flat else None

    return _intrinsic(typed)


load = _loader(lambda _: _lanes)
"""The 32 values from a flat offset into a C-ordered array, in float64. Bounds are not checked."""
load_part = _loader(lambda element: _part if element == types.float64 else _singles)


@_intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> tuple[Any, Any] | None:
    """The reverse of `load`, into float64."""
    wide = _LanesType(types.float64, value.count).vector

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), wide.as_pointer())
        builder.store(builder.fpext(values[2], wide), address, align=8)

    is_flat = array.dtype == types.float64 and array.layout == "C"
    return (types.void(array, types.intp, value), generate) if is_flat else None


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
        return lambda a, b: _kind_of((a, b), None)

    _, generate = _operation(_lanes, emit)
    for operands in (_LanesType,) * 2, (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(symbol, *operands)(generate)


for _name, _emit in {
    "add": ir.IRBuilder.fadd,
    "sub": ir.IRBuilder.fsub,
    "mul": ir.IRBuilder.fmul,
    "truediv": ir.IRBuilder.fdiv,
}.items():
    _define(getattr(operator, _name), _emit)
    _define(getattr(operator, f"i{_name}"), _emit)
