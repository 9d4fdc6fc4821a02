"""Playing a finite MDP from its transition table, in compiled code."""

from typing import NamedTuple

from service.learning import rng
from service.learning.episode_loop import Loop, act, advance, is_running
from service.learning.jit import Floats, inner, uncounted_kernel
from service.learning.masks import Masks
from service.learning.planning.mdp import Mdp
from service.learning.state import LearnerState


class FiniteEnv(NamedTuple):
    """The MDP's states are the first rows of the agent's table, in order."""

    mdp: Mdp
    starts: Floats  # the cumulative probability of starting in each state
    forbidden: Masks  # in each state
    policy: Floats  # for td0, each state's cumulative action probabilities; otherwise empty


@uncounted_kernel
def play(learner: LearnerState, loop: Loop, env: FiniteEnv, seed: int) -> None:
    """Go on from where the last call stopped."""
    counters, mdp = learner.counters[0], env.mdp
    purpose = rng.WORLD if loop.is_learning else rng.EVALUATION
    while is_running(learner, loop):
        key = rng.key_of(seed, purpose, counters["played"])
        draw = 1 + 4 * counters["episode_steps"]  # A step has four random numbers.
        if counters["episode_steps"] == 0:
            counters["episode_state"] = _sample(env.starts, rng.uniform(key, 0))
        state = counters["episode_state"]
        _observe(loop, env, state)

        action = int(act(learner, loop))
        if len(env.policy):
            action = _sample(env.policy[state], rng.uniform(key, draw))

        outcome = _outcome(mdp, state, action, rng.uniform(key, draw + 1))
        reward = mdp.reward[outcome]
        if mdp.reward_std[outcome] > 0:
            reward += mdp.reward_std[outcome] * rng.normal(key, draw + 2)
        counters["episode_state"] = mdp.next_state[outcome]
        _observe(loop, env, mdp.next_state[outcome])
        advance(learner, loop, float(action), reward, mdp.terminated[outcome], False)


@inner
def _observe(loop: Loop, env: FiniteEnv, state: int) -> None:
    loop.current.next_state[0, 0] = state
    for k in range(env.forbidden.shape[1]):
        loop.current.next_forbidden[0, k] = env.forbidden[state, k]


@inner
def _outcome(mdp: Mdp, state: int, action: int, chance: float) -> int:
    pair = state * mdp.allowed.shape[1] + action
    outcome: int = mdp.first[pair]
    while outcome + 1 < mdp.first[pair + 1] and chance >= mdp.probability[outcome]:
        chance -= mdp.probability[outcome]
        outcome += 1
    return outcome


@inner
def _sample(cumulative: Floats, chance: float) -> int:
    """The first entry above `chance`. The last entry is 1."""
    low, high = 0, len(cumulative) - 1
    while low < high:
        middle = (low + high) // 2
        if cumulative[middle] > chance:
            high = middle
        else:
            low = middle + 1
    return low
