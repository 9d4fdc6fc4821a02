"""The linear system of a Markov chain's values, solved to rounding at any size.

Factorising is quick on a chain or a grid, and fills in on a tangle. Iterating is quick on a
tangle, and crawls along a chain. So a large system is iterated first, and helped by ever more
complete factors only if that stalls.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from service.learning.jit import Floats

Sparse: TypeAlias = Any  # a scipy.sparse.csr_array; SciPy is slow to import, so it is loaded late

SMALL = 500  # states; even a dense factor of this size takes milliseconds
ROUNDING = 8 * np.finfo(np.float64).eps


def chain_values(moves: Sparse, reward: Floats, guess: Floats) -> Floats:
    """Solve v = reward + moves @ v. Discounting or ending must drain every state in time."""
    from scipy import sparse
    from scipy.sparse import linalg

    scale = np.abs(reward).max(initial=0.0)
    if scale == 0:
        return np.zeros_like(reward)
    scale = np.ldexp(1.0, np.frexp(scale)[1] - 1)  # A power of two divides without rounding.
    system = sparse.eye_array(len(reward), format="csr") - moves
    reward, values = reward / scale, guess / scale
    if len(reward) > SMALL:
        for helper in _preconditioners(system):
            values, settled = _refine(system, reward, values, helper)
            if settled:
                return np.asarray(values * scale)
    factors = linalg.splu(system.tocsc())
    values = factors.solve(reward)
    return np.asarray((values + factors.solve(reward - system @ values)) * scale)


def _preconditioners(system: Sparse) -> Iterator[Any]:
    from scipy import sparse
    from scipy.sparse import linalg

    yield None
    # Rows with a few entries are the corridors that slow the iteration. They factorise cheaply.
    thin = np.diff(system.indptr) <= 3
    corridors = sparse.diags_array(thin * 1.0) @ system
    corridors += sparse.diags_array(~thin * system.diagonal())
    for matrix, fill in ((corridors, 3), (system, 20)):
        factors = linalg.spilu(
            matrix.tocsc(), drop_tol=1e-6, fill_factor=fill, diag_pivot_thresh=0, panel_size=1
        )
        yield linalg.LinearOperator(system.shape, factors.solve, dtype=np.float64)


def _refine(system: Sparse, reward: Floats, values: Floats, helper: Any) -> tuple[Floats, bool]:
    """Correct the values while that helps. Says whether only rounding error is left."""
    from scipy.sparse import linalg

    # BiCGSTAB breaks down on a right side that is mostly zeros, so it starts off a rough guess.
    rough = np.random.default_rng(0).random(len(reward)) * 1e-3
    residual = reward - system @ values
    error = np.abs(residual).max()
    while error > ROUNDING * (1 + np.abs(values).max()):
        with np.errstate(all="ignore"):
            step, _ = linalg.bicgstab(
                system, residual / error, rough, rtol=1e-8, maxiter=60, M=helper
            )
            closer = values + step * error
            residual = reward - system @ closer
        left = np.abs(residual).max()
        if not left < error / 30:
            # A state with many successors sums many roundings.
            return values, bool(error < 100 * ROUNDING * (1 + np.abs(values).max()))
        values, error = closer, left
    return values, True
