"""Journalled transitions as an agent with perhaps other settings can learn them."""

from typing import Any

import numpy as np

from service.errors import Invalid
from service.learning import masks
from service.learning.jit import Bools
from service.learning.transition_arrays import NO_ACTION
from service.learning.transitions import Transitions
from service.spec.agent_spec import AgentSpec


def adapted(transitions: Transitions, spec: AgentSpec, picks_after: int) -> Transitions:
    """Raises if they lack what the agent needs. See `Provenance` for `picks_after`."""
    if spec.predicts:
        action = np.zeros_like(transitions.action)
        return transitions.with_columns(
            action=action, next_action=action, next_forbidden=None, picks=None, amount=None
        )

    def refuse(rows: Bools, problem: str, field: str) -> None:
        if rows.any():
            version = transitions.column("version")[rows.argmax()]
            subject = f"the experience of version {version}" if version else "the log"
            raise Invalid(f"{subject} {problem}", field)

    refuse(transitions.action == NO_ACTION, "has no actions: td0 keeps none", "settings.algorithm")
    if spec.algorithm.needs_next_action:
        lacking = (transitions.next_action == NO_ACTION) & ~transitions.terminated
        refuse(lacking, "lacks the `next_action` that sarsa needs", "settings.algorithm")

    changes: dict[str, Any] = {}
    has_picks = np.zeros(len(transitions), np.bool_)
    if transitions.picks is not None:
        picks = transitions.picks[:, : spec.learner.picks].copy()
        if picks.shape[1] == spec.learner.picks > 0:
            has_picks = (transitions.column("version") > picks_after) & (picks >= 0).all(axis=1)
        picks[~has_picks] = NO_ACTION
        changes["picks"] = picks if has_picks.any() else None
    if transitions.amount is not None:
        problem = "has blended actions, which only a replay by the same rules can learn"
        refuse(~np.isnan(transitions.amount) & ~has_picks, problem, "method")
    if transitions.next_forbidden is not None:
        width = spec.learner.mask_bytes
        changes["next_forbidden"] = masks.widened(transitions.next_forbidden, width)
    return transitions.with_columns(**changes)
