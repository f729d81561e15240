"""Numba's compiler, with its cache wherever one can be kept."""

import contextlib
import functools
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache


def compiler(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    def compile_function(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(no_cfunc_wrapper=True, **options)(function)  # No C code calls a kernel.
        with contextlib.suppress(RuntimeError):  # There is no folder that can be written.
            compiled._cache = _Cache(function)
        return compiled

    return compile_function


class _Cache(FunctionCache):
    """Numba's own watches only a kernel's file, though what it calls in the files beside it is compiled in."""

    def _index_key(self, *arguments: Any) -> Any:
        return super()._index_key(*arguments), _sources(Path(self._py_func.__code__.co_filename).parent)

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except (EOFError, pickle.UnpicklingError):
            return self.flush()


@functools.cache
def _sources(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()
