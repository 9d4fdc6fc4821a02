"""An agent's settings, checked and turned into what the compiled code takes."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from service.errors import Invalid, quoted
from service.learning import core
from service.learning.core import MASK_BITS, Layout, Method, Rate, Table
from service.learning.features import FUZZY
from service.learning.jit import Bools, Floats, Ints
from service.schemas import limits
from service.schemas.agents import Alpha, Config, Epsilon, ExpertRule, Schedule
from service.schemas.labels import label
from service.spec.columns import labels
from service.spec.state_space import StateSpace

_TARGETS = {"sarsa": core.SAMPLED, "expected_sarsa": core.EXPECTED}
_INFERENCES = {"strongest": core.STRONGEST, "blend": core.BLEND}
_COUNTS = {"episode": core.PER_EPISODE, "update": core.PER_UPDATE, "visit": core.PER_VISIT}


class Actions:
    """Declared actions, known by their text."""

    def __init__(self, declared: Sequence[Any]) -> None:
        self.declared = list(declared)
        self.index: dict[str, int] = {}
        for i, action in enumerate(declared):
            if isinstance(action, bool) or not isinstance(action, str | int | float):
                raise Invalid("must be a string or a number", f"actions[{i}]")
            if self.index.setdefault(label(action, f"actions[{i}]"), i) != i:
                raise Invalid(f"{quoted(action)} is listed twice", f"actions[{i}]")
        self.labels = list(self.index)

    def find(self, action: object, field: str) -> int:
        if action is None or (found := self.index.get(label(action, field))) is None:
            problem = "is missing" if action is None else f"{quoted(action)} is unknown"
            raise Invalid(f"{problem}; the actions are {quoted(self.declared)}", field)
        return found

    def find_all(self, actions: Sequence[Any], field: str) -> Ints:
        """`field` has `{}` where an action's index goes."""
        texts, positions = labels(actions, field)
        for i, text in enumerate(texts):
            if text not in self.index:
                self.find(text, field.format(np.argmax(positions == i)))
        return np.array([self.index[text] for text in texts], np.int64).take(positions)


class AgentSpec:
    """What stays the same while an agent learns. Making one checks that the settings fit."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.space = StateSpace(config.inputs or [])
        self.actions = Actions(config.actions or [])
        self.predicts = config.algorithm == "td0"  # Its table has one column, for no action.
        self.columns = 1 if self.predicts else len(self.actions.labels)
        if (cells := self.space.rows * self.columns) > limits.CELLS:
            raise Invalid(f"make {cells:,} cells; the limit is {limits.CELLS:,}", "inputs")

        self.inference = _INFERENCES.get(config.inference or "", core.VOTE)
        self.amounts = self._amounts()
        self.advice = self._advice(config.rules or [])
        self.mask_size = -(-self.columns // MASK_BITS)
        next_state = core.STATE + self.space.size
        picks = next_state + self.space.size + self.mask_size
        width = picks + (0 if self.inference == core.VOTE else self.space.firing)
        self.layout = Layout(next_state, picks - self.mask_size, picks, width)
        self.method = Method(
            target=_TARGETS.get(config.algorithm, core.MAXIMUM),
            alpha=_rate(config.alpha),
            epsilon=_rate(config.epsilon),
            gamma=config.gamma,
            trace_decay=config.trace_decay,
            trace_floor=1e-6 if self.space.kind == FUZZY else 1e-12,
            replay=config.replay,
            seed=config.seed,
        )

    @cached_property
    def footprint(self) -> int:
        """About how many bytes it takes, a posted MDP included."""
        return 4_000 + 12 * len(self.config.model_dump_json()) + self.advice.nbytes

    @property
    def initial_value(self) -> float:
        """Before any reward is seen."""
        return 0.0 if self.config.initial_value == "auto" else self.config.initial_value

    def check_room(self, states: int) -> None:
        if states * self.columns > limits.CELLS:
            detail = f"would take the table past its limit of {limits.CELLS:,} states × actions"
            raise Invalid(detail, "state")

    def table(
        self, q: Floats, visits: Floats, ceiling: float, tried_only: bool, rows: Any = None
    ) -> Table:
        """The whole table or, given `rows`, just those."""
        advice = self.advice[rows] if rows is not None and len(self.advice) else self.advice
        highest = np.array([ceiling], np.float64)
        return Table(q, visits, advice, self.amounts, highest, self.inference, tried_only)

    def masks(self, allowed: Bools) -> Floats:
        """Lines of allowed actions, as the bits of the forbidden ones."""
        forbidden = np.zeros((len(allowed), self.mask_size * MASK_BITS), np.bool_)
        if not self.predicts:
            forbidden[:, : self.columns] = ~allowed
        return np.packbits(forbidden, axis=1, bitorder="little").view("<u4").astype(np.float64)

    def mask(self, allowed: Sequence[Any] | None, field: str) -> list[int]:
        """The same for a client's list of actions. None allows them all."""
        if allowed is None:
            return [0] * self.mask_size
        if not allowed:
            raise Invalid("is empty; allow at least one action", field)
        bits = (1 << self.columns) - 1
        for action in allowed:
            bits &= ~(1 << self.actions.find(action, field))
        return [(bits >> (i * MASK_BITS)) % 2**MASK_BITS for i in range(self.mask_size)]

    def action(self, choice: float) -> Any:
        """What the compiled code chose, as a client knows it."""
        return choice if self.inference == core.BLEND else self.actions.declared[int(choice)]

    def _amounts(self) -> Floats:
        if self.inference != core.BLEND:
            return np.empty(0)
        if any(isinstance(action, str) or abs(action) > 1e100 for action in self.actions.declared):
            raise Invalid("must be numbers, within ±1e100, for `blend` to average", "actions")
        return np.array(self.actions.declared, np.float64)

    def _advice(self, rules: list[ExpertRule]) -> Ints:
        """Each row's expert action. The rule that names more inputs wins, or else the first."""
        if not rules:
            return np.empty(0, np.int64)
        sets = {
            name: {fuzzy.name: i for i, fuzzy in enumerate(of_input)}
            for name, of_input in zip(self.space.names, self.space.sets, strict=True)
        }
        advice, covered = np.full(self.space.shape, -1), 0
        for i, rule in sorted(enumerate(rules), key=lambda pair: (len(pair[1].when), -pair[0])):
            places = {name: list(known.values()) for name, known in sets.items()}
            for name, named in rule.when.items():
                if name not in sets:
                    detail = f"{quoted(name)} is not one of the inputs {list(sets)}"
                    raise Invalid(detail, f"rules[{i}].if")
                wanted = {named} if isinstance(named, str) else set(named)
                if unknown := wanted - sets[name].keys():
                    detail = f"{quoted(min(unknown))} is not one of its sets {list(sets[name])}"
                    raise Invalid(detail, f"rules[{i}].if.{name}")
                places[name] = [sets[name][one] for one in wanted]
            if (covered := covered + math.prod(map(len, places.values()))) > limits.ADVISED:
                detail = f"together cover over {limits.ADVISED:,} fuzzy rules; name more inputs"
                raise Invalid(detail, "rules")
            advice[np.ix_(*places.values())] = self.actions.find(rule.then, f"rules[{i}].then")
        return advice.ravel()


def _rate(rate: Alpha | Epsilon) -> Rate:
    if isinstance(rate, str):
        return Rate(1.0, 0.0, 1.0, scale=1.0, offset=0.0, per=core.PER_VISIT)
    if not isinstance(rate, Schedule):
        rate = Schedule(start=rate, per="update")
    half = float(rate.halves_after or 0)
    return Rate(
        float(rate.start), float(rate.end), float(rate.decay), half, half, _COUNTS[rate.per]
    )
