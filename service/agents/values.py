"""What some rows of a table say: values, best actions, and rules as sentences."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from service.learning.acting import StateValues, state_values
from service.learning.experts import NO_ADVICE
from service.learning.jit import Floats
from service.learning.policy import VOTE, Policy
from service.learning.reward_scale import LARGEST
from service.learning.table import Table
from service.schemas.common import Json
from service.schemas.labels import label
from service.spec.agent_spec import AgentSpec
from service.storage.checkpoints import Excerpt

Rows = NDArray[np.integer[Any]]  # numbers of an agent's rows; -1 for a state that has none


class TableSlice(NamedTuple):
    spec: AgentSpec
    rows: Rows  # in order: which of the agent's rows the policy's table has
    policy: Policy

    @classmethod
    def of_excerpt(cls, spec: AgentSpec, excerpt: Excerpt, wanted: Rows) -> Self:
        rows, cells = np.unique(wanted), excerpt.cells
        q = np.full((len(rows), spec.columns), excerpt.initial_value, np.float64)
        visits = np.zeros(q.shape)
        at = rows.searchsorted(cells.state), cells.action
        q[at], visits[at] = cells.value, cells.visits
        return cls._of(spec, rows, Table(q, visits, excerpt.tried_only), excerpt.ceiling)

    @classmethod
    def of_policy(cls, spec: AgentSpec, whole: Policy, wanted: Rows) -> Self:
        rows, table = np.unique(wanted), whole.table
        part = Table(table.q[rows], table.visits[rows], table.tried_only)
        return cls._of(spec, rows, part, whole.advice.ceiling[0])

    @classmethod
    def _of(cls, spec: AgentSpec, rows: Rows, table: Table, ceiling: float) -> Self:
        if not spec.space.is_fuzzy:  # A table's untouched initial values are never recommended.
            table = table._replace(tried_only=True)
        return cls(spec, rows, spec.learner.policy(table, ceiling, rows))

    def at(self, rows: Rows, weights: Floats, policy: Policy | None = None) -> StateValues:
        """Of the states that touch these lines of `rows` with these `weights`."""
        positions = self.rows.searchsorted(rows).astype(np.uint32)
        found = state_values(policy or self.policy, positions, weights)
        if self.spec.space.is_fuzzy:  # After a fit, an untried action has only a stand-in.
            np.minimum(found.action_values, found.value[:, None], out=found.action_values)
        return found

    def values(
        self, states: Sequence[Any], rows: Rows, weights: Floats, version: int
    ) -> list[Json]:
        """A `Value` for each state."""
        spec, is_fuzzy = self.spec, self.spec.space.is_fuzzy
        found = (column.tolist() for column in self.at(rows, weights))
        results = []
        for state, value, best, amount, action_values, action_visits in zip(
            states, *found, strict=True
        ):
            visits = sum(action_visits, 0.0)
            has_best = not spec.predicts and (is_fuzzy or visits > 0)
            results.append(
                {
                    "state": state,
                    "value": value,
                    "visits": int(visits) if visits.is_integer() and not is_fuzzy else visits,
                    "action_values": self._by_action(action_values),
                    "best_action": spec.shown_action(best, amount) if has_best else None,
                    "version": version,
                }
            )
        return results

    def fired(self, rows: Rows, weights: Floats) -> list[Json]:
        """A `FiredRule` for each rule that one state touches, the strongest first."""
        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        rules, table = rows[order].tolist(), self.policy.table
        conditions, positions = self.spec.space.labels(rules), self.rows.searchsorted(rules)
        return [
            {
                "rule": rule,
                "condition": condition,
                "strength": float(strength),
                "action_values": self._by_action(table.q[position].tolist()),
                "visits": float(table.visits[position].sum()),
            }
            for rule, condition, strength, position in zip(
                rules, conditions, weights[order], positions, strict=True
            )
        ]

    def listed(self, texts: Sequence[str]) -> list[Json]:
        """A `TableRow` for each row, judged by itself."""
        alone = self.rows.reshape(-1, 1)
        found = self.at(alone, np.ones(alone.shape), self.policy._replace(inference=VOTE))
        results = []
        for i, (text, value, best, _, action_values, action_visits) in enumerate(
            zip(texts, *(column.tolist() for column in found), strict=True)
        ):
            visits = sum(action_visits, 0.0)
            has_best = not self.spec.predicts and (visits > 0 or self._advised(i) is not None)
            results.append(
                {
                    "state": text,
                    "value": value,
                    "visits": visits,
                    "action_values": self._by_action(action_values),
                    "action_visits": self._by_action(action_visits),
                    "best_action": self.spec.actions.declared[best] if has_best else None,
                }
            )
        return results

    def sentences(self, conditions: Sequence[str]) -> list[Json]:
        """A `RuleSentence` for each row."""
        declared = self.spec.actions.declared
        signed = any(not isinstance(action, str) and action < 0 for action in declared)
        return [
            {
                "rule": int(self.rows[i]),
                "sentence": f"IF {row['state']} THEN {self._conclusion(row, signed)}",
                "condition": row["state"],
                "action": row["best_action"],
                "expert_action": self._advised(i),
                "margin": _margin(row),
                "visits": row["visits"],
                "action_values": row["action_values"],
            }
            for i, row in enumerate(self.listed(conditions))
        ]

    def _conclusion(self, row: Json, signed: bool) -> str:
        if self.spec.predicts and row["visits"]:
            return f"the value is {row['value']:.4g}"
        if (action := row["best_action"]) is None:
            return "undecided"
        is_positive = not isinstance(action, str) and action > 0
        return f"+{label(action)}" if signed and is_positive else label(action)

    def _advised(self, position: int) -> Any:
        advice = self.policy.advice.actions
        if len(advice) and advice[position] != NO_ADVICE:
            return self.spec.actions.declared[advice[position]]
        return None

    def _by_action(self, numbers: Sequence[Any]) -> dict[str, Any]:
        if self.spec.predicts:
            return {}
        return dict(zip(self.spec.actions.labels, numbers, strict=True))


def _margin(row: Json) -> float | None:
    """How far the best action's value is above the best other's."""
    others = dict(row["action_values"])
    if row["best_action"] is None or len(others) < 2:
        return None
    own = others.pop(label(row["best_action"]))
    return float(min(max(own - max(others.values()), -LARGEST), LARGEST))
