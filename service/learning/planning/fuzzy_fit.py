"""Fitted fuzzy Q-iteration: the rule values at which the fuzzy TD update comes to rest.

    Σ_i φ_j(x_i) · δ_i = 0    for each rule j, over the logged transitions i with each action

Averaging the targets under each rule turns the rules into a finite MDP, whose solution always
exists but is blurred. Starting there, least-squares policy iteration (Lagoudakis and Parr, 2003)
solves the equation itself. It may fail to settle, so each rule keeps some pull toward its
neighbours, which is raised until it does.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from service.learning.checkpoint import Cells
from service.learning.features import FeatureMap
from service.learning.jit import Floats, Ints
from service.learning.planning.linear import Sparse
from service.learning.planning.mdp import Mdp
from service.learning.planning.solver import solve
from service.learning.transitions import Transitions

WEIGHTS = 32_000_000  # transitions × the rules that fire at once, or × the actions
PRODUCTS = 1_000_000_000  # transitions × the square of the rules that fire at once
PULLS = (1.0, 30.0, 1_000.0)  # a pull fades once a cell has seen that many transitions
ROUNDS = 25
SETTLED = 1e-3  # the largest mean δ in a cell, as a share of the spread of the values
FACTORISED = 2_000  # cells


class TooManyTransitions(Exception):
    def __init__(self, most: int) -> None:
        self.most = most


class FuzzyFit(NamedTuple):
    cells: Cells  # all of them; one never logged has the lowest value of its rule, or of all
    blurred: bool


def fit_rules(
    transitions: Transitions, features: FeatureMap, actions: int, gamma: float, votes: bool
) -> FuzzyFit:
    """If the rules vote, the next action is their joint choice; otherwise each has its own."""
    most = min(WEIGHTS // max(features.firing, actions), PRODUCTS // features.firing**2)
    if len(transitions.reward) > most:
        raise TooManyTransitions(most)
    # Sums are taken in one order, whatever that of the rows.
    keys = [
        transitions.terminated,
        transitions.reward,
        *transitions.next_state.T,
        *transitions.state.T,
        transitions.action,
    ]
    problem = _Problem(transitions.take(np.lexsort(keys)), features, actions, gamma, votes)
    averaged = problem.averaged()
    for pull in PULLS:
        if (values := problem.least_squares(averaged, pull)) is not None:
            return FuzzyFit(problem.cells(values), blurred=pull > PULLS[0])
    return FuzzyFit(problem.cells(averaged), blurred=True)


def _lines(columns: NDArray[np.integer], weights: Floats, width: int) -> Sparse:
    """A matrix with these weights in each line."""
    from scipy import sparse

    starts = np.arange(0, weights.size + 1, weights.shape[1], dtype=np.int32)
    entries = weights.ravel(), columns.ravel().astype(np.int32), starts
    return sparse.csr_array(entries, shape=(len(weights), width))


class _Problem:
    """Its values are those of the cells that were logged, in order."""

    def __init__(
        self,
        transitions: Transitions,
        features: FeatureMap,
        actions: int,
        gamma: float,
        votes: bool,
    ):
        self.gamma, self.votes = gamma, votes
        rules, weights = features.fire(transitions.state)
        weights[weights < 1e-12] = 0  # Rounding at a set's foot is no experience.
        cells = rules.astype(np.int64) * actions + transitions.action[:, None]
        visits = np.bincount(cells.ravel(), weights.ravel(), features.rows * actions)
        self.visits = visits.reshape(features.rows, actions).astype(np.float64)
        self.logged = self.visits > 0
        self.support = visits[visits > 0]
        here = _lines(cells, weights, len(visits))[:, visits > 0]

        # Cells × transitions: it averages anything over the transitions that a cell saw.
        self.mean = (here.T / self.support[:, None]).tocsr()
        self.reward, self.ending = (
            self.mean @ transitions.reward,
            self.mean @ transitions.terminated,
        )
        self.overlap = (self.mean @ here).tocoo()
        self.next_rules, self.next_weights = features.fire(transitions.next_state)
        self.next_weights[transitions.terminated] = 0
        self.there = _lines(self.next_rules, self.next_weights, features.rows)
        self.untried_there = self.there @ self.logged == 0

    def averaged(self) -> Floats:
        moves = (self.mean @ self.there).tocoo()
        cell = np.concatenate([moves.row, np.arange(len(self.reward))])
        rule, action = np.nonzero(self.logged)
        mdp = Mdp.of(
            np.zeros(len(self.logged)),
            self.logged.shape[1],
            state=rule[cell],
            action=action[cell],
            probability=np.concatenate([moves.data, self.ending]),
            next_state=np.concatenate([moves.col, rule]),
            reward=self.reward[cell],
            terminated=np.arange(len(cell)) >= moves.nnz,
        )
        return solve(mdp, self.gamma).action_values[self.logged]

    def cells(self, values: Floats) -> Cells:
        rule, action = np.indices(self.visits.shape).reshape(2, -1)
        return Cells(rule, action, values[self.stand_ins(values)].ravel(), self.visits.ravel())

    def _table(self, values: Floats, unlogged: float) -> Floats:
        table = np.full(self.logged.shape, unlogged)
        table[self.logged] = values
        return table

    def stand_ins(self, values: Floats) -> Ints:
        """Rules × actions: the logged cell whose value each cell has."""
        own = np.cumsum(self.logged).reshape(self.logged.shape) - 1
        lowest = own[np.arange(len(own)), self._table(values, np.inf).argmin(axis=1)]
        lowest = np.where(self.logged.any(axis=1), lowest, values.argmin())
        return np.where(self.logged, own, lowest[:, None])

    def greedy_moves(self, values: Floats) -> Sparse:
        """Cells × cells: where the value of the best next action is read."""
        source = self.stand_ins(values)
        if self.votes:
            scores = np.where(self.untried_there, -np.inf, self.there @ values[source])
            action = scores.argmax(axis=1)[:, None]
        else:
            action = self._table(values, -np.inf).argmax(axis=1)[self.next_rules]
        return self.mean @ _lines(source[self.next_rules, action], self.next_weights, len(values))

    @np.errstate(all="ignore")
    def least_squares(self, start: Floats, pull: float) -> Floats | None:
        """None if it does not settle on values of about the size of those at the start."""
        from scipy import sparse

        one, other = self.overlap.coords
        support = np.minimum(self.support[one], self.support[other])
        shared = self.overlap.copy()
        shared.data *= 1 - (pull / (support + pull)) ** 2
        estimate = (shared + sparse.diags_array(1 - shared.sum(axis=1))).tocsr()

        size = np.abs(start).max()
        spread = max(np.ptp(start), np.ptp(self.reward), 1e-6 * size)
        values, best, least = start, None, SETTLED * spread
        for _ in range(ROUNDS):
            system = estimate - self.gamma * self.greedy_moves(values)
            error = np.abs(system @ values - self.reward).max()
            if error <= least and np.abs(values).max() <= 4 * size:
                best, least = values, error
            if error <= 1e-10 * spread or not np.isfinite(error):
                break
            values = _solved(system, self.reward, values)
        return best


def _solved(system: Sparse, reward: Floats, guess: Floats) -> Floats:
    from scipy.sparse import linalg

    if len(reward) > FACTORISED:
        return np.asarray(linalg.bicgstab(system, reward, guess, rtol=1e-12, maxiter=500)[0])
    try:
        return np.asarray(linalg.splu(system.tocsc()).solve(reward))
    except RuntimeError:  # It is singular.
        return np.full_like(reward, np.nan)
