"""Confidence intervals for a policy's value, and for the difference between two."""

from typing import NamedTuple

import numpy as np

from service.learning.evidence.evaluation import Evaluation
from service.learning.evidence.log import Log
from service.learning.evidence.noise import pooled_variance
from service.learning.jit import Floats


class Interval(NamedTuple):
    value: float
    low: float
    high: float


class Uncertain(NamedTuple):
    """An estimate, with the sources of its error."""

    value: float
    influence: Floats  # for each unit: what one repeat of it adds to the value
    unseen: Floats  # for each transition: the standard deviation that its cell has yet to show
    shared: float  # the variance that comes of folds being each other's training data
    rivals: float  # the actions whose luck might have been mistaken for the policy's value
    stranded: float  # how far the states that are never left might move the value
    untried: float  # and the actions that were never logged

    def minus(self, other: "Uncertain") -> "Uncertain":
        return Uncertain(
            self.value - other.value,
            self.influence - other.influence,
            self.unseen - other.unseen,
            self.shared + other.shared,
            self.rivals + other.rivals,
            abs(self.stranded - other.stranded),
            self.untried + other.untried,
        )

    def interval(self, log: Log, confidence: float) -> Interval:
        """Student's interval, with fewer degrees of freedom if a few units make the variance."""
        from scipy.special import stdtrit

        scale = max(np.abs(self.influence).max(), np.abs(self.unseen).max()) or 1.0
        squares, repeats = (self.influence / scale) ** 2, log.units.repeats
        variance = repeats @ squares + log.weight @ (self.unseen / scale) ** 2
        kurtosis = repeats @ squares**2
        freedom = max(2 * variance**2 / kurtosis, 2) if kurtosis > 0 else np.inf
        tails = (1 - confidence) / 2 / np.array([1 + self.rivals, 1])  # Bonferroni's correction
        errors = -stdtrit(freedom, tails) * np.sqrt(scale**2 * variance + self.shared)
        below, above = np.hypot(errors, self.stranded + self.untried) + 1e-8 * abs(self.value)
        return Interval(self.value, float(self.value - below), float(self.value + above))


def uncertainty(
    log: Log, found: Evaluation, untried_steps: float, fixed: bool, unsettled: Floats | None = None
) -> Uncertain:
    """`fixed` says that the weights undo any luck in how often each action was logged.

    `unsettled` is for a cross-fitted policy: the share by which each transition's variance is
    raised, because its luck also sways the policies of the other folds.
    """
    cell, weight, error = log.cell, log.weight, found.td_error
    visits = np.bincount(cell, weight)
    logged = np.flatnonzero(visits)
    divisor = np.where(visits > 0, visits, 1)
    advantage = np.bincount(cell, weight * error) / divisor
    centred = error - advantage[cell]
    scatter = np.bincount(cell, weight * centred**2).astype(np.float64)
    shown = scatter / divisor + (0 if fixed else advantage**2)
    freedom = np.maximum(visits[logged] - 1, 0)
    expected = np.zeros_like(shown)
    expected[logged] = pooled_variance(scatter[logged], freedom, logged // log.actions)
    unseen = np.sqrt(np.maximum(expected - shown, 0))

    units = log.units
    moved = found.leverage * (centred if fixed else error)
    moved[units.first_rows] += found.start_influence
    known = found.values[~found.unknown]
    spread = max(np.ptp(known), np.abs(known).max()) / 2 if len(known) else 0.0
    differences = advantage[logged] ** 2 - expected[logged] / visits[logged]
    return Uncertain(
        found.value,
        influence=np.bincount(units.of_row, moved).astype(np.float64),
        unseen=found.leverage * unseen[cell],
        shared=0.0
        if unsettled is None
        else float(weight * unsettled @ (found.leverage**2 * expected[cell])),
        rivals=0.0 if unsettled is None else _rivals(log, found),
        stranded=float(np.abs(found.occupancy[found.unknown]).sum() * spread),
        untried=untried_steps * float(np.sqrt(max(differences.mean(), 0))),
    )


def _rivals(log: Log, found: Evaluation) -> float:
    """An action may be lucky in all folds at once. That matters if few states make the estimate."""
    share = np.where(found.unknown, 0, found.occupancy**2 / np.maximum(log.visits, 1))
    others = np.maximum(np.count_nonzero(log.action_visits, axis=1) - 1, 0)
    return float(others @ (share / (share.sum() or 1)) ** 2)
