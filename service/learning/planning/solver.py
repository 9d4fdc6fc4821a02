"""Exact values of a finite MDP, by policy iteration (Sutton and Barto, section 4.3).

A *pair* is an allowed state and action. At γ = 1 an episode need not end: going round for ever
is worth 0 if it pays nothing, and has no finite value otherwise.
"""

from typing import NamedTuple, Self

import numpy as np

from service.learning.jit import Bools, Floats, Ints
from service.learning.planning.linear import Sparse, chain_values
from service.learning.planning.mdp import Mdp


class Solution(NamedTuple):
    values: Floats  # 0 for a state with no allowed action
    action_values: Floats  # nan where the action is not allowed
    policy: Ints  # -1 for a state with no allowed action


class Unsolvable(Exception):
    """No finite solution exists. `reason` completes a sentence that begins with the state."""

    def __init__(self, state: int, reason: str) -> None:
        super().__init__(f"state {state} {reason}")
        self.state = state
        self.reason = reason


NEVER_ENDS = "never reaches the end of an episode, so at gamma 1 its rewards add up for ever"
GAINS_FOR_EVER = "can reach a loop that gains reward on every round, without limit at gamma 1"
OVERFLOWS = "has a value too large for a 64-bit number"


class _Pairs(NamedTuple):
    """The pairs in order of state, then action."""

    state: Ints
    action: Ints
    reward: Floats  # expected
    ends: Bools  # whether the episode may end here
    moves: Sparse  # pairs × states: the probability of going on from each state

    @classmethod
    def of(cls, mdp: Mdp) -> Self:
        from scipy import sparse

        state, action = np.nonzero(mdp.allowed)
        allowed = mdp.allowed.ravel()
        cell = np.repeat(np.arange(allowed.size), np.diff(mdp.first))
        pair = (np.cumsum(allowed) - 1)[cell]
        possible = allowed[cell] & (mdp.probability > 0)
        goes_on = possible & ~mdp.terminated & np.asarray(mdp.allowed.any(axis=1))[mdp.next_state]
        paid = (mdp.probability * mdp.reward)[possible]
        return cls(
            state,
            action,
            reward=np.bincount(pair[possible], paid, len(state)).astype(np.float64),
            ends=np.bincount(pair[possible & ~goes_on], minlength=len(state)) > 0,
            moves=sparse.csr_array(
                (mdp.probability[goes_on], (pair[goes_on], mdp.next_state[goes_on])),
                shape=(len(state), len(mdp.allowed)),
            ),
        )

    @property
    def states(self) -> int:
        return int(self.moves.shape[1])

    def having(self, marked: Bools) -> Bools:
        """The states that have a marked pair."""
        return np.bincount(self.state[marked], minlength=self.states) > 0

    def chain(self, weight: Floats | Bools) -> Sparse:
        """States × states: the moves of each state's pairs, mixed by weight."""
        from scipy import sparse

        used = np.flatnonzero(weight)
        mix = (weight[used].astype(np.float64), (self.state[used], used))
        return sparse.csr_array(mix, shape=self.moves.shape[::-1]) @ self.moves

    def highest(self, score: Floats) -> Floats:
        """For each pair, the highest score in its state."""
        top = np.full(self.states, -np.inf)
        np.maximum.at(top, self.state, score)
        return top[self.state]

    def first(self, marked: Bools) -> Bools:
        """Each state's first marked pair."""
        index = np.flatnonzero(marked)
        chosen = np.zeros_like(marked)
        chosen[index[np.diff(self.state[index], prepend=-1) > 0]] = True
        return chosen

    def switch(self, policy: Bools, to: Bools) -> Bools:
        """The policy, but for the states in which `to` marks a pair."""
        return np.where(self.having(to)[self.state], self.first(to), policy)


@np.errstate(over="ignore", invalid="ignore")
def solve(mdp: Mdp, gamma: float) -> Solution:
    """The optimal values. Ties go to the first action, or at γ = 1 toward the episode's end."""
    pairs = _Pairs.of(mdp)
    idle = _idle_pairs(pairs) if gamma == 1 else np.zeros_like(pairs.ends)
    policy = _first_policy(pairs, idle, gamma)
    values = np.zeros(pairs.states)
    tried = set()
    while True:
        values = _evaluate(pairs, policy, gamma, values)
        if not np.isfinite(values).all():
            looping = gamma == 1 and not np.isinf(values).any()
            state = int(np.argmin(np.isfinite(values)))
            raise Unsolvable(state, GAINS_FOR_EVER if looping else OVERFLOWS)
        q = pairs.reward + gamma * (pairs.moves @ values)
        top = pairs.highest(q)
        noise = 1e-12 * np.abs(top) + 1e-14 * np.abs(values).max(initial=0.0)
        best = q >= top - noise
        better = (q == top) & pairs.having(policy & ~best)[pairs.state]
        if not better.any():
            better = idle & (top < -noise)  # Idling for ever beats paying to end.
        tried.add(hash(policy.tobytes()))
        improved = pairs.switch(policy, better)
        if hash(improved.tobytes()) in tried:  # Unchanged, or sent in a circle by rounding.
            break
        policy = improved

    if gamma == 1:
        best = _toward(pairs, best, pairs.ends)
    policy = pairs.switch(policy, best)
    action_values = np.full(mdp.allowed.shape, np.nan)
    action_values[mdp.allowed] = q
    actions = np.full(pairs.states, -1)
    actions[pairs.state[policy]] = pairs.action[policy]
    values[pairs.state] = top
    return Solution(values, action_values, actions)


@np.errstate(over="ignore", invalid="ignore")
def policy_values(mdp: Mdp, probabilities: Floats, gamma: float) -> Floats:
    """The values of a policy, states × actions; nan for a state with no finite value."""
    pairs = _Pairs.of(mdp)
    values = _evaluate(pairs, probabilities[mdp.allowed], gamma, np.zeros(pairs.states))
    return np.where(np.isfinite(values), values, np.nan)


def _evaluate(pairs: _Pairs, weight: Floats | Bools, gamma: float, guess: Floats) -> Floats:
    chain = pairs.chain(weight)
    reward = np.bincount(pairs.state, weight * pairs.reward, pairs.states).astype(np.float64)
    if gamma < 1:
        return chain_values(gamma * chain, reward, guess)
    pays = np.isfinite(_distance(chain, reward != 0))
    drains = np.isfinite(_distance(chain, ~pays | pairs.having(pairs.ends & (weight > 0))))
    endless = np.isfinite(_distance(chain, ~drains))
    live = pays & ~endless
    values = np.where(endless, np.nan, 0.0)
    values[live] = chain_values(chain[live][:, live], reward[live], guess[live])
    return values


def _first_policy(pairs: _Pairs, idle: Bools, gamma: float) -> Bools:
    """A policy with finite values. Heading for the end also saves rounds in a long maze."""
    everything = np.ones_like(idle)
    to_end = _toward(pairs, everything, pairs.ends)
    if gamma < 1:
        return pairs.switch(pairs.first(pairs.reward == pairs.highest(pairs.reward)), to_end)
    stranded = ~pairs.having(to_end)[pairs.state]
    policy = pairs.switch(to_end, _toward(pairs, stranded, idle))
    lost = ~pairs.having(policy)[pairs.state]
    if lost.any():
        raise Unsolvable(int(pairs.state[lost][0]), NEVER_ENDS)
    return policy


def _distance(chain: Sparse, goals: Bools) -> Floats:
    """The fewest moves from each state to a goal; infinite where there is no way."""
    from scipy.sparse.csgraph import dijkstra

    if goals.all() or not goals.any():
        return np.where(goals, 0.0, np.inf)
    sources = np.flatnonzero(goals)
    return np.asarray(dijkstra(chain.T, indices=sources, unweighted=True, min_only=True))


def _toward(pairs: _Pairs, usable: Bools, goals: Bools) -> Bools:
    """For each state that has a way to a goal by usable pairs, the most direct of them."""
    goals = goals & usable
    distance = _distance(pairs.chain(usable), pairs.having(goals))
    pair = np.repeat(np.arange(len(usable)), np.diff(pairs.moves.indptr))
    closer = distance[pairs.moves.indices] < distance[pairs.state[pair]]
    advances = goals | (usable & (np.bincount(pair[closer], minlength=len(usable)) > 0))
    score = np.where(advances, -(pairs.moves @ np.minimum(distance + 1, pairs.states)), -np.inf)
    return pairs.first(advances & (score == pairs.highest(score)))


def _idle_pairs(pairs: _Pairs) -> Bools:
    """The pairs with which one can go on for ever, and never pay or earn anything."""
    idle: Bools = (pairs.reward == 0) & ~pairs.ends
    options = np.bincount(pairs.state[idle], minlength=pairs.states)
    idle &= pairs.moves @ (options == 0) == 0
    left = np.bincount(pairs.state[idle], minlength=pairs.states)
    # Strike out each pair that may lead to a state with none left. Whole-array passes would
    # need one pass for each state of a corridor.
    exhausted = np.flatnonzero((left == 0) & (options > 0)).tolist()
    into = pairs.moves.tocsc()
    starts, sources = into.indptr.data, into.indices.data
    is_idle, state_of, count = idle.data, np.ascontiguousarray(pairs.state).data, left.data
    while exhausted:
        state = exhausted.pop()
        for pair in sources[starts[state] : starts[state + 1]]:
            if is_idle[pair]:
                is_idle[pair] = False
                count[state_of[pair]] -= 1
                if count[state_of[pair]] == 0:
                    exhausted.append(state_of[pair])
    return idle
