"""A model's machine code for nutpie, kept between processes.

An entry is found by the model's structure, our source, the libraries' versions and the processor.
Even then it is used only if it gives the values that PyMC's own graph gives, at the present data.
"""

import contextlib
import ctypes
import dataclasses
import functools
import pickle
import platform
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numba.core import codegen, compiler, registry, serialize

from analytic.spec.arrays import Array
from pymc_models.running import cache

_LIBRARIES = ("pymc", "pytensor", "nutpie", "numba", "llvmlite", "numpy", "scipy")
_LIVE = (
    "compiled_logp_func",
    "compiled_expand_func",
    "initial_point_func",
    "logp_func",
    "expand_func",
)


class _Named(NamedTuple):
    """All that nutpie still needs of a `pm.Data`."""

    name: str


class _Callback:
    """All that nutpie needs of a Numba `cfunc`: its address."""

    def __init__(self, code: object, name: str, environments: list[Any]) -> None:
        # An engine of its own, since Numba's names for functions repeat from process to process.
        self._engine = codegen.JITCPUCodegen("blrcheck")
        self._library = self._engine.unserialize_library(code)
        self.address = self._library.get_pointer_to_function(name)
        self._environments = environments  # the code holds only their addresses
        for environment in environments:
            self._engine.set_env(environment.env_name, environment)

    @staticmethod
    def arguments(result: Any) -> tuple[object, str, list[Any]]:
        code = result.library.serialize_using_object_code()
        return code, result.fndesc.llvm_cfunc_wrapper_name, result._find_referenced_environments()


def compiled(structure: object, build: Callable[..., Any], is_right: Callable[[Any], bool]) -> Any:
    """From the cache, or else by `build`, which takes Numba's options and calls nutpie."""
    results, options = [], {}
    # This leans on the insides of Numba and nutpie. If those change, we only compile again.
    with contextlib.suppress(Exception):
        key = repr((structure, _surroundings())).encode()

        class Recording(compiler.Compiler):  # type: ignore[misc]
            def compile_extra(self, func: Any) -> Any:
                results.append(super().compile_extra(func))
                return results[-1]

        options["pipeline_class"] = Recording
        if (stored := cache.read(key)) and is_right(found := _loaded(stored)):
            return found
    found = build(**options)
    with contextlib.suppress(Exception):
        # Code that holds an address is of no use to another process.
        if not any(one.library.has_dynamic_globals for one in results):
            cache.write(key, _stored(found, *results))
    return found


def evaluate(model: Any, x: Array) -> Array:
    """The log density and then the reported values at x, by the very code that nutpie will call."""
    size, pointer = ctypes.c_uint64, ctypes.c_void_p
    density = ctypes.CFUNCTYPE(ctypes.c_int64, size, *[pointer] * 4)
    expand = ctypes.CFUNCTYPE(ctypes.c_int64, size, size, *[pointer] * 3)
    gradient, height, values = (np.full(n, np.nan) for n in (len(x), 1, model.n_expanded))
    at, *outputs, data = (a.ctypes.data for a in (x, gradient, height, values, model.user_data))
    density(model.compiled_logp_func.address)(len(x), at, *outputs[:2], data)
    expand(model.compiled_expand_func.address)(len(x), len(values), at, outputs[2], data)
    return np.append(height, values)


@functools.cache
def _surroundings() -> object:
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    processor = registry.cpu_target.target_context.codegen().magic_tuple()
    return sources, processor, platform.python_version(), *map(version, _LIBRARIES)


def _stored(model: Any, density: Any, expand: Any) -> bytes:
    """Without the user's numbers or the columns' names."""
    rest = dataclasses.replace(
        model,
        **dict.fromkeys(_LIVE),
        shared_data={key: np.zeros_like(value) for key, value in model.shared_data.items()},
        shared_var_keys={_Named(data.name): key for data, key in model.shared_var_keys.items()},
        _coords={name: pd.RangeIndex(len(labels)) for name, labels in model.coords.items()},
    )
    return bytes(serialize.dumps([rest, *map(_Callback.arguments, (density, expand))]))


def _loaded(stored: bytes) -> Any:
    registry.cpu_target.target_context.refresh()  # which installs the helpers that the code calls
    rest, *parts = pickle.loads(stored)
    density, expand = (_Callback(*part) for part in parts)
    return dataclasses.replace(rest, compiled_logp_func=density, compiled_expand_func=expand)
