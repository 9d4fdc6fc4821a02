"""The compiled loops that Python calls: learn a batch, decide, read, and play episodes."""

from typing import NamedTuple

import numpy as np

from service.learning import rng
from service.learning.core import (
    ACTION,
    NEXT_ACTION,
    PICKED,
    REWARD,
    SAMPLED,
    STATE,
    TERMINATED,
    TRUNCATED,
    VOTE,
    Box,
    Core,
    Table,
)
from service.learning.features import FUZZY, Firing, fire
from service.learning.jit import Floats, Ints, RowNumbers, inner, kernel
from service.learning.mdp import Mdp
from service.learning.policy import EXPLOIT, choose, epsilon_in, rank, weighted
from service.learning.step import learn


class Scoreboard(NamedTuple):
    """The episodes that a loop has finished, and when it should stop."""

    returns: Floats
    steps: Ints
    target: float  # for the mean of the last `window` returns; NaN for none
    window: int


class Game(NamedTuple):
    """A finite MDP, ready to be played."""

    mdp: Mdp
    starts: Floats  # the cumulative probability of starting in each state
    forbidden: Floats  # each state's mask
    policy: Floats  # td0: each state's cumulative action probabilities; else empty
    max_steps: int


@kernel
def learn_batch(box: Box, transitions: Floats, errors: Floats) -> None:
    core = box.core
    for i in range(len(transitions)):
        errors[i] = learn(core, transitions[i])


@kernel
def decide(box: Box, number: int, explore: bool) -> tuple[float, float]:
    """Choose in the next state of `now`, which becomes its state. See `choose`."""
    core = box.core
    key = rng.key_of(core.method.seed, rng.DECISION, number)
    return _act(core, key if explore else EXPLOIT, -1)


@inner
def _choose_next(core: Core, key: int) -> tuple[float, float]:
    now, layout = core.now, core.layout
    there = fire(core.grid, now[layout.next_state :], core.there)
    table = _when_exploiting(core.table, core.grid.kind, key == EXPLOIT)
    forbidden, picks = now[layout.forbidden :], now[layout.picks :]
    return choose(table, there, forbidden, epsilon_in(core, there), key, picks, core.scores)


@inner
def _when_exploiting(table: Table, kind: int, exploiting: bool) -> Table:
    """A plain table's untouched initial values may lure a learner, but are never recommended."""
    tried_only = table.tried_only or (exploiting and kind != FUZZY)
    q, visits, advice, amounts, ceiling, inference, _ = table
    return Table(q, visits, advice, amounts, ceiling, inference, tried_only)


@inner
def _act(core: Core, key: int, promised: int) -> tuple[float, float]:
    """Begin a new transition where `now` ended, with the `promised` action or else a chosen one."""
    now, next_state = core.now, core.layout.next_state
    action, probability = (float(promised), 1.0) if promised >= 0 else _choose_next(core, key)
    now[ACTION] = action if core.table.inference == VOTE else PICKED
    for i in range(next_state - STATE):
        now[STATE + i] = now[next_state + i]
    return action, probability


@inner
def _step_key(core: Core, ahead: int) -> int:
    return rng.key_of(core.method.seed, rng.STEP, core.tallies[0]["updates"] + ahead)


@kernel
def act(box: Box, learning: bool) -> float:
    """Choose in an environment, whose observation is the next state of `now`."""
    return _act_in_episode(box.core, learning)


@inner
def _act_in_episode(core: Core, learning: bool) -> float:
    key = _step_key(core, 0) if learning else EXPLOIT
    return _act(core, key, core.tallies[0]["promised_action"])[0]


@kernel
def advance(
    box: Box, reward: float, terminated: bool, truncated: bool, learning: bool
) -> tuple[float, float]:
    """Finish the transition `now`, and `act` again. Gives δ and the action."""
    core = box.core
    return _observe(core, reward, terminated, truncated, learning), _act_in_episode(core, learning)


@inner
def _observe(core: Core, reward: float, terminated: bool, truncated: bool, learning: bool) -> float:
    now, tally = core.now, core.tallies[0]
    tally["steps"] += 1
    tally["total_reward"] += reward
    for i in range(core.layout.next_state, core.layout.forbidden):
        if not np.isfinite(now[i] + reward):
            return np.nan
    if not learning:
        return 0.0
    now[REWARD], now[TERMINATED], now[TRUNCATED] = reward, terminated, truncated
    if core.method.target == SAMPLED and not terminated:
        now[NEXT_ACTION] = tally["promised_action"] = int(_choose_next(core, _step_key(core, 1))[0])
    return learn(core, now)


@kernel
def end_episode(box: Box, board: Scoreboard, finished: int) -> bool:
    """Write the episode on the board after the `finished` ones. Gives whether to stop."""
    return _end_episode(box.core, board, finished)


@inner
def _end_episode(core: Core, board: Scoreboard, finished: int) -> bool:
    tally = core.tallies[0]
    board.returns[finished], board.steps[finished] = tally["total_reward"], tally["steps"]
    tally["played"] += 1
    tally["steps"], tally["total_reward"], tally["promised_action"] = 0, 0.0, -1
    return finished + 1 == len(board.returns) or _has_reached(board, finished + 1)


@inner
def _has_reached(board: Scoreboard, finished: int) -> bool:
    if np.isnan(board.target) or finished < board.window:
        return False
    total = 0.0
    for i in range(finished - board.window, finished):
        total += board.returns[i]
    return total / board.window >= board.target


@kernel
def has_reached(board: Scoreboard, finished: int) -> bool:
    return _has_reached(board, finished)


@kernel
def play(
    box: Box, game: Game, board: Scoreboard, finished: int, steps: int, tape: Floats, seed: int
) -> tuple[int, bool]:
    """Play a finite MDP, from where the last call stopped. With a `seed` ≥ 0, greedily.

    With a `tape`, take exactly `steps`, and record each: state, action, reward, next state,
    terminated, truncated and δ. With none, go on past `steps` to the episode's end. Gives the
    episodes now on the board, and whether every δ was finite.
    """
    core, mdp, learning = box.core, game.mdp, seed < 0
    tally = core.tallies[0]
    purpose, seed = (rng.WORLD, core.method.seed) if learning else (rng.EVALUATION, seed)
    taken = 0
    while taken < steps or (tally["steps"] > 0 and not len(tape)):
        key, draw = rng.key_of(seed, purpose, tally["played"]), 1 + 4 * tally["steps"]
        if tally["steps"] == 0:
            tally["position"] = _sample(game.starts, rng.uniform(key, 0))
        state = tally["position"]
        _arrive(core, game, state)
        action = int(_act_in_episode(core, learning))
        if len(game.policy):
            action = _sample(game.policy[state], rng.uniform(key, draw))

        pair = state * mdp.allowed.shape[1] + action
        outcome, left = mdp.first[pair], rng.uniform(key, draw + 1)
        while outcome + 1 < mdp.first[pair + 1] and left >= mdp.probability[outcome]:
            left -= mdp.probability[outcome]
            outcome += 1
        reward = mdp.reward[outcome]
        if mdp.reward_std[outcome] > 0:
            reward += mdp.reward_std[outcome] * rng.normal(key, draw + 2)
        tally["position"], terminated = mdp.next_state[outcome], mdp.terminated[outcome]
        truncated = tally["steps"] + 1 >= game.max_steps

        _arrive(core, game, tally["position"])
        error = _observe(core, reward, terminated, truncated, learning)
        if not np.isfinite(error):
            return finished, False
        if len(tape):
            line = tape[taken]
            line[0], line[1], line[2], line[3] = state, action, reward, tally["position"]
            line[4], line[5], line[6] = terminated, truncated, error
        taken += 1
        if terminated or truncated:
            finished += 1
            if _end_episode(core, board, finished - 1):
                break
    return finished, True


@inner
def _arrive(core: Core, game: Game, state: int) -> None:
    core.now[core.layout.next_state] = state
    for i in range(game.forbidden.shape[1]):
        core.now[core.layout.forbidden + i] = game.forbidden[state, i]


@inner
def _sample(cumulative: Floats, draw: float) -> int:
    """The first entry above `draw`. The last entry is 1."""
    low, high = 0, len(cumulative) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if cumulative[middle] > draw else (middle + 1, high)
    return low


@kernel
def appraise(table: Table, kind: int, rows: RowNumbers, weights: Floats) -> Floats:
    """A line for each state: its value, its visits, its best action, then each action's value."""
    actions = table.q.shape[1]
    lines = np.zeros((len(rows), 3 + actions))
    forbidden, picks, scores = np.zeros(actions), np.zeros(rows.shape[1]), np.zeros(actions)
    for i in range(len(rows)):
        _appraise(table, kind, Firing(rows[i], weights[i]), forbidden, picks, scores, lines[i])
    return lines


@inner
def _appraise(
    table: Table,
    kind: int,
    padded: Firing,
    forbidden: Floats,
    picks: Floats,
    scores: Floats,
    line: Floats,
) -> None:
    count = len(padded.rows)
    while padded.weights[count - 1] == 0:
        count -= 1
    at = Firing(padded.rows[:count], padded.weights[:count])
    table = _when_exploiting(table, kind, True)
    line[0] = rank(table, at, forbidden, scores)
    line[2] = choose(table, at, forbidden, 0.0, EXPLOIT, picks, scores)[0]
    for action in range(len(scores)):
        line[1] += weighted(table.visits, at, action)
        line[3 + action] = weighted(table.q, at, action)
        if kind == FUZZY:  # After a fit, an untried action has only a stand-in, which may not win.
            line[3 + action] = min(line[3 + action], line[0])
