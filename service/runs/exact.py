"""Exact answers for finite environments, and how far an agent is from them."""

import numpy as np

from service.agents import lifecycle
from service.agents.policies import behaviour_of, greedy
from service.agents.values import TableSlice
from service.environments.catalog import Environment
from service.environments.finite import Finite
from service.environments.loops import policy_table
from service.errors import Invalid, quoted
from service.learning.jit import Bools
from service.learning.planning import solver
from service.learning.planning.mdp import Mdp
from service.runs.playing import copy_of, environment_of
from service.runtime.store import Store
from service.schemas.environments import Gap, Optimal, OptimalState
from service.schemas.labels import label


def _solved(environment: Environment, gamma: float) -> tuple[Finite, solver.Solution]:
    if not (finite := environment.finite):
        detail = f"{environment.entry.id} is not a finite MDP, so it has no exact solution here"
        raise Invalid(detail, "environment")
    try:
        return finite, solver.solve(finite.mdp, gamma)
    except solver.Unsolvable as error:
        detail = f"the state {quoted(finite.states[error.state])} {error.reason}; lower gamma"
        raise Invalid(detail, "gamma") from None


def optimal(environment: Environment, gamma: float) -> Optimal:
    finite, solution = _solved(environment, gamma)
    actions = list(map(label, finite.actions))
    states = [
        OptimalState(
            state=text,
            value=solution.values[i],
            action_values={
                actions[a]: solution.action_values[i, a]
                for a in np.flatnonzero(finite.mdp.allowed[i])
            },
            best_action=finite.actions[solution.policy[i]],
        )
        for i, text in enumerate(finite.labels)
        if solution.policy[i] >= 0
    ]
    return Optimal(gamma=gamma, start_value=finite.mdp.start @ solution.values, states=states)


def optimal_for(store: Store, name: str, gamma: float | None) -> Optimal:
    config = lifecycle.get(store, name)
    return optimal(environment_of(store, config), config.gamma if gamma is None else gamma)


def gap(store: Store, name: str) -> Gap:
    agent = copy_of(store, name)
    spec, gamma = agent.spec, agent.spec.config.gamma
    finite, best = _solved(environment_of(store, spec.config), gamma)
    policy = behaviour_of(spec, agent.policy_archive) or greedy(agent)
    values = solver.policy_values(finite.mdp, policy_table(finite, policy), gamma)

    starts = np.flatnonzero(finite.mdp.start)
    optimal_value, policy_value = (
        float(finite.mdp.start[starts] @ v[starts]) for v in (best.values, values)
    )
    rows = np.flatnonzero(_reachable(finite.mdp)).astype(np.uint32).reshape(-1, 1)
    table = TableSlice.of_policy(spec, agent.learner.state.policy, rows)
    learned = table.at(rows, np.ones(rows.shape)).value
    misses = learned - (values if spec.predicts else best.values)[rows[:, 0]]
    return Gap(
        version=agent.version,
        optimal_value=optimal_value,
        policy_value=_finite(policy_value),
        gap=_finite(optimal_value - policy_value),
        rms_error=_finite(np.hypot.reduce(misses) / np.sqrt(len(misses))),
    )


def _finite(number: float) -> float | None:
    return number if np.isfinite(number) else None


def _reachable(mdp: Mdp) -> Bools:
    """The states in which an episode can find itself."""
    from scipy import sparse
    from scipy.sparse.csgraph import dijkstra

    states, actions = mdp.allowed.shape
    source = np.repeat(np.arange(mdp.allowed.size), np.diff(mdp.first)) // actions
    goes_on = (mdp.probability > 0) & ~mdp.terminated
    moves = mdp.probability[goes_on], (source[goes_on], mdp.next_state[goes_on])
    graph, starts = sparse.csr_array(moves, shape=(states, states)), np.flatnonzero(mdp.start)
    return np.asarray(np.isfinite(dijkstra(graph, indices=starts, unweighted=True, min_only=True)))
