"""A digest of everything that a kernel's machine code is compiled from.

It reads the code and constants in memory, as the compiler does. Source files would not do: they
may have changed since the import, and Python itself trusts a file's size and time.
"""

import hashlib
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import config, types
from numba.core.dispatcher import Dispatcher

_VERSIONS = sys.version, numba.__version__, llvmlite.__version__, np.__version__
_COVERED_BY_VERSIONS = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}
_TUPLE_TYPES = types.Tuple, types.UniTuple, types.NamedTuple, types.NamedUniTuple
_SETTINGS = "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE"


def kernel_key(*inputs: Any) -> str:
    """Covers the inputs, all that they call or read, and the compiler."""
    settings = [getattr(config, name, None) for name in _SETTINGS]
    facts = list(_facts((_VERSIONS, settings, inputs), set()))
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _facts(value: Any, seen: set[FunctionType]) -> Iterator[Any]:
    """Plain values that describe `value` alike in every process."""
    if isinstance(value, tuple | list):
        yield getattr(value, "_fields", ()), len(value)
        for each in value:
            yield from _facts(each, seen)
    elif isinstance(value, Dispatcher):
        yield from _facts((sorted(value.targetoptions.items()), value.py_func), seen)
    elif isinstance(value, FunctionType):
        yield value.__module__, value.__qualname__
        if value not in seen and _is_ours(value.__module__):
            seen.add(value)
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            read = list(_read_from(value.__globals__, _names(value.__code__)))
            yield from _facts((value.__code__, value.__defaults__, cells, read), seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames
        yield from _facts(value.co_consts, seen)
    elif isinstance(value, _TUPLE_TYPES):  # Its own name leaves a named tuple's fields out.
        yield from _facts((getattr(value, "instance_class", None), value.types), seen)
    elif hasattr(value, "__wrapped__"):  # An intrinsic.
        yield from _facts(value.__wrapped__, seen)
    else:
        yield _constant(value)


def _constant(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype.descr, value.shape, value.tobytes()
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    return repr(value), getattr(value, "_fields", ()), getattr(value, "_field_defaults", ())


def _names(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]


def _read_from(namespace: dict[str, Any], names: list[str]) -> Iterator[tuple[str, Any]]:
    """The values that these names may stand for, also as in `module.name`."""
    for name in filter(namespace.__contains__, names):
        yield name, (value := namespace[name])
        if isinstance(value, ModuleType) and _is_ours(value.__name__):
            yield from _read_from(vars(value), [each for each in names if each != name])


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] not in _COVERED_BY_VERSIONS
