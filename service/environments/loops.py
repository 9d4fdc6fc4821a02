"""Playing episodes: a finite MDP in the compiled loop, and the rest through Gymnasium."""

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from service.environments.catalog import Environment
from service.environments.finite import Finite
from service.learning import kernels, rng
from service.learning.jit import Bools, Floats, direct
from service.learning.kernels import Game, Scoreboard
from service.learning.learner import Diverged, Learner
from service.schemas.labels import label
from service.schemas.runs import Step

LEARN = -1  # as a seed: learn, with the agent's own seed. Any other evaluates.

Policy = Callable[[Any, Bools], Floats]  # td0's: a state and its allowed actions → probabilities
Tape = list[dict[str, Any]]  # the fields of a `Step` each


class Player(Protocol):
    learner: Learner

    def row_of(self, text: str) -> int: ...


class Loop(Protocol):
    actions: list[float]  # With the seed, these bring back the episode under way.

    def play(
        self, board: Scoreboard, finished: int, steps: int, tape: Tape | None, seed: int
    ) -> int:
        """As `kernels.play`."""


def open_loop(
    environment: Environment, player: Player, policy: Policy | None, actions: list[float]
) -> Loop:
    if environment.finite:
        return FiniteLoop(environment.finite, environment.max_steps, player, policy)
    return GymnasiumLoop(environment, player, policy, actions)


def policy_table(finite: Finite, policy: Policy) -> Floats:
    table = np.zeros(finite.mdp.allowed.shape)
    for state in np.flatnonzero(finite.mdp.allowed.any(axis=1)):
        table[state] = policy(finite.states[state], finite.mdp.allowed[state])
    return table


def _cumulative(probabilities: Floats) -> Floats:
    sums = np.cumsum(probabilities, axis=-1)
    return np.divide(sums, sums[..., -1:], out=np.ones_like(sums), where=sums[..., -1:] > 0)


class FiniteLoop:
    """The agent's first rows are the MDP's states, in order."""

    def __init__(self, finite: Finite, max_steps: int, player: Player, policy: Policy | None):
        self.actions: list[float] = []
        self.finite, self.learner = finite, player.learner
        allowed = finite.mdp.allowed
        masks = self.learner.spec.masks(allowed | ~allowed.any(axis=1, keepdims=True))
        behaviour = _cumulative(policy_table(finite, policy)) if policy else np.empty((0, 0))
        self.game = Game(finite.mdp, _cumulative(finite.mdp.start), masks, behaviour, max_steps)

    def play(
        self, board: Scoreboard, finished: int, steps: int, tape: Tape | None, seed: int
    ) -> int:
        lines = np.zeros((0 if tape is None else steps, len(Step.model_fields)))
        finished, sound = kernels.play(
            self.learner.box, self.game, board, finished, steps, lines, seed
        )
        if not sound:
            raise Diverged
        if tape is not None:
            states, actions = self.finite.states, self.finite.actions
            for state, action, reward, following, *rest in lines.tolist():
                moved = states[int(state)], actions[int(action)], reward, states[int(following)]
                tape.append(_step(*moved, *rest))
        return finished


class GymnasiumLoop:
    def __init__(
        self, environment: Environment, player: Player, policy: Policy | None, actions: list[float]
    ) -> None:
        self.env, self.max_steps = environment.make(), environment.max_steps
        self.player, self.policy, self.actions = player, policy, actions
        self.learner, self.spec = player.learner, player.learner.spec
        self.seen: tuple[Any, dict[str, Any]] | None = None  # The last observation, and its info.

        layout, now = self.spec.layout, self.learner.core.now
        self.labelled = not environment.inputs
        shape = (1,) if self.labelled else self.env.observation_space.shape or ()
        self.next_state = now[layout.next_state : layout.forbidden].reshape(shape)
        self.forbidden, self._masked = now[layout.forbidden : layout.picks], False
        discrete = dict(enumerate(environment.actions)).__getitem__
        self._action: Callable[[Any], Any] = self._amount if environment.bounds else discrete
        self._advance = direct(kernels.advance, self.learner.box, 0.0, True, True, True)

    def play(
        self, board: Scoreboard, finished: int, steps: int, tape: Tape | None, seed: int
    ) -> int:
        while steps > 0:
            allowance = self.max_steps if tape is None else steps
            taken, ended = self._play_episode(allowance, tape, seed)
            steps -= taken
            if ended:
                self.seen, self.actions = None, []
                finished += 1
                if kernels.end_episode(self.learner.box, board, finished - 1):
                    break
        return finished

    def _play_episode(self, steps: int, tape: Tape | None, seed: int) -> tuple[int, bool]:
        """The steps taken, and whether the episode ended."""
        observation, info = self.seen or self._reset(seed)
        learner, actions, learning = self.learner, self.actions, seed == LEARN
        step, advance, act = self.env.step, self._advance, self._action
        self._masked = True  # A decision may have left its own mask there.
        self._arrive(observation, info)
        choice = kernels.act(learner.box, learning)
        for taken in range(1, steps + 1):
            if self.policy:
                choice = self._follow(self.policy, observation, info, seed)
            state = None if tape is None else plain(observation)
            actions.append(choice)
            observation, reward, terminated, truncated, info = step(act(choice))
            truncated = truncated or len(actions) >= self.max_steps
            self._arrive(observation, info)
            error, choice = advance(learner.box, float(reward), terminated, truncated, learning)
            if not math.isfinite(error):
                raise Diverged
            if tape is not None:
                moved = state, self.spec.action(actions[-1]), float(reward), plain(observation)
                tape.append(_step(*moved, terminated, truncated, error))
            if terminated or truncated:
                return taken, True
        self.seen = observation, info
        return steps, False

    def _reset(self, seed: int) -> tuple[Any, dict[str, Any]]:
        played = int(self.learner.tally["played"])
        if seed == LEARN:
            seed = int(rng.draw(self.spec.method.seed, rng.WORLD, played, 0) * 2**53)
        else:
            seed += played
        observation, info = self.env.reset(seed=seed)
        for choice in self.actions:
            observation, _, _, _, info = self.env.step(self._action(choice))
        return observation, info

    def _amount(self, choice: float) -> Any:
        return np.array([self.spec.action(choice)], np.float32)

    def _arrive(self, observation: Any, info: dict[str, Any]) -> None:
        if self.labelled:
            observation = self.player.row_of(label(plain(observation)))
        self.next_state[...] = observation
        if info or self._masked:
            self.forbidden[:] = self.spec.masks(self._allowed(info)[None])[0]
            self._masked = bool(info)

    def _allowed(self, info: dict[str, Any]) -> Bools:
        allowed = np.asarray(info.get("action_mask", ()), np.bool_)
        return allowed if allowed.any() else np.ones(len(self.spec.actions.labels), np.bool_)

    def _follow(self, policy: Policy, observation: Any, info: dict[str, Any], seed: int) -> float:
        seed = self.spec.method.seed if seed == LEARN else seed
        draw = rng.draw(seed, rng.STEP, int(self.learner.tally["played"]), len(self.actions))
        cumulative = _cumulative(policy(plain(observation), self._allowed(info)))
        return float(np.searchsorted(cumulative, draw, side="right"))


def plain(observation: Any) -> Any:
    """An observation as JSON's own types."""
    if isinstance(observation, np.ndarray):
        return observation.ravel().tolist()
    if isinstance(observation, tuple | list):
        return [plain(part) for part in observation]
    if isinstance(observation, dict):
        return {name: plain(part) for name, part in observation.items()}
    return observation.item() if isinstance(observation, np.generic) else observation


def _step(
    state: Any,
    action: Any,
    reward: float,
    following: Any,
    terminated: Any,
    truncated: Any,
    error: float,
) -> dict[str, Any]:
    return {
        "state": state,
        "action": action,
        "reward": reward,
        "next_state": following,
        "terminated": bool(terminated),
        "truncated": bool(truncated),
        "td_error": error,
    }
