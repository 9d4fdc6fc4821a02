"""How the numerics are compiled, and the array types that they pass around."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_folder() -> str:
    """A folder for each state of the sources: numba misses changes to a callee's file."""
    here = Path(__file__).parent
    sources = b"".join(path.read_bytes() for path in sorted(here.glob("*.py")))
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or here / "__pycache__")
    return str(root / hashlib.sha256(sources).hexdigest()[:16])


numba.config.CACHE_DIR = _cache_folder()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and checks no index."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # With no writable folder, each start compiles anew.
        compiled.enable_caching()
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """Compile a function that only compiled code calls. It must not allocate or return arrays.

    That lets numba drop reference counting, which otherwise costs more than the update itself.
    """
    compiled = numba.njit(
        _nrt=False, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
    )
    return cast(Function, compiled(function))
