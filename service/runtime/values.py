"""What some rows of a table say: values, best actions, and rules as sentences."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from service.learning import kernels
from service.learning.core import VOTE, Table
from service.learning.features import FUZZY
from service.learning.jit import Floats
from service.learning.scale import LARGEST
from service.schemas.labels import label
from service.spec.agent_spec import AgentSpec
from service.storage.checkpoints import Excerpt

Json = dict[str, Any]
Touched = NDArray[np.integer[Any]]  # row numbers; -1 for a state that has no row


class Rows(NamedTuple):
    spec: AgentSpec
    numbers: Touched  # in order: which rows of the agent's table these are
    table: Table

    @classmethod
    def of(cls, spec: AgentSpec, excerpt: Excerpt, touched: Touched) -> Self:
        numbers, cells = np.unique(touched), excerpt.cells
        q = np.full((len(numbers), spec.columns), excerpt.initial_value, np.float64)
        visits = np.zeros(q.shape)
        at = numbers.searchsorted(cells.state), cells.action
        q[at], visits[at] = cells.value, cells.visits
        table = spec.table(q, visits, excerpt.ceiling, excerpt.tried_only, numbers)
        return cls(spec, numbers, table)

    @classmethod
    def within(cls, spec: AgentSpec, table: Table, touched: Touched) -> Self:
        numbers = np.unique(touched)
        part = spec.table(
            table.q[numbers], table.visits[numbers], table.ceiling[0], table.tried_only, numbers
        )
        return cls(spec, numbers, part)

    def values(
        self, states: Sequence[Any], touched: Touched, weights: Floats, version: int
    ) -> list[Json]:
        """A `Value` for each state, from its line of `touched` rows and their `weights`."""
        spec, kind = self.spec, self.spec.space.kind
        places = self.numbers.searchsorted(touched).astype(np.uint32)
        lines = kernels.appraise(self.table, kind, places, weights)
        chooses, fuzzy = not spec.predicts, kind == FUZZY
        return [
            {
                "state": state,
                "value": value,
                "visits": visits if fuzzy or visits % 1 else int(visits),
                "action_values": self._by_action(q),
                "best_action": spec.action(best) if chooses and (fuzzy or visits) else None,
                "version": version,
            }
            for state, (value, visits, best, *q) in zip(states, lines.tolist(), strict=True)
        ]

    def _by_action(self, numbers: Sequence[float]) -> dict[str, float]:
        if self.spec.predicts:
            return {}
        return dict(zip(self.spec.actions.labels, numbers, strict=True))

    def fired(self, touched: Touched, weights: Floats) -> list[Json]:
        """A `FiredRule` for each rule that one state touches, the strongest first."""
        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        rules, places = touched[order].tolist(), self.numbers.searchsorted(touched[order])
        return [
            {
                "rule": rule,
                "condition": condition,
                "strength": float(strength),
                "action_values": self._by_action(self.table.q[place].tolist()),
                "visits": float(self.table.visits[place].sum()),
            }
            for rule, condition, strength, place in zip(
                rules, self.spec.space.labels(rules), weights[order], places, strict=True
            )
        ]

    def listed(self, texts: Sequence[str]) -> list[Json]:
        """A `TableRow` for each row, judged by itself."""
        spec, table = self.spec, self.table._replace(inference=VOTE)
        places = np.arange(len(texts), dtype=np.uint32).reshape(-1, 1)
        lines = kernels.appraise(table, spec.space.kind, places, np.ones(places.shape))
        advised = table.advice >= 0 if len(table.advice) else np.zeros(len(texts), bool)
        decided = ((lines[:, 1] > 0) | advised) & (not spec.predicts)
        return [
            {
                "state": text,
                "value": value,
                "visits": visits,
                "action_values": self._by_action(q),
                "action_visits": self._by_action(table.visits[i].tolist()),
                "best_action": spec.actions.declared[int(best)] if decided[i] else None,
            }
            for i, (text, (value, visits, best, *q)) in enumerate(
                zip(texts, lines.tolist(), strict=True)
            )
        ]

    def sentences(self, conditions: Sequence[str]) -> list[Json]:
        """A `RuleSentence` for each row."""
        declared, advice = self.spec.actions.declared, self.table.advice
        signed = any(not isinstance(action, str) and action < 0 for action in declared)
        sentences = []
        for i, row in enumerate(self.listed(conditions)):
            action, others = row["best_action"], dict(row["action_values"])
            then, margin = "undecided", None
            if action is not None:
                then = label(action)
                own = others.pop(then)
                if others:
                    margin = min(max(own - max(others.values()), -LARGEST), LARGEST)
                then = f"+{then}" if signed and not isinstance(action, str) and action > 0 else then
            sentences.append(
                {
                    "rule": int(self.numbers[i]),
                    "sentence": f"IF {row['state']} THEN {then}",
                    "condition": row["state"],
                    "action": action,
                    "expert_action": declared[advice[i]]
                    if len(advice) and advice[i] >= 0
                    else None,
                    "margin": margin,
                    "visits": row["visits"],
                    "action_values": row["action_values"],
                }
            )
        return sentences
