"""An agent's states: open-ended labels, a grid of bins, or a base of fuzzy rules."""

import json
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from service.errors import Invalid, quoted
from service.learning.features import FeatureMap, bins, fuzzy
from service.learning.features.grid import BINS, FUZZY
from service.learning.jit import Floats
from service.schemas import limits
from service.schemas.agents import FuzzySet, Input
from service.schemas.labels import label
from service.spec.columns import Location, vectors

_WORDS = {
    1: "any",
    2: "low high",
    3: "low medium high",
    4: "very_low low high very_high",
    5: "very_low low medium high very_high",
    6: "lowest very_low low high very_high highest",
    7: "lowest very_low low medium high very_high highest",
    8: "lowest very_low low rather_low rather_high high very_high highest",
    9: "lowest very_low low rather_low medium rather_high high very_high highest",
}


def even_sets(low: float, high: float, count: int) -> list[FuzzySet]:
    """Evenly spaced triangles, the outer ones peaking at the ends."""
    peaks = np.linspace(low, high, count).tolist()
    names = _WORDS.get(count, "").split() or [f"about_{peak:.4g}" for peak in peaks]
    if len(set(names)) < count:
        names = [f"about_{peak!r}" for peak in peaks]
    feet = [low, *peaks, high]
    return [FuzzySet(name=name, points=feet[i : i + 3]) for i, name in enumerate(names)]


class StateSpace:
    """Checks inputs when it is made. With none, states are labels."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.names = [item.name for item in inputs]
        self.sets = [item.sets for item in inputs if isinstance(item.sets, list)]
        self.is_labelled, self.is_fuzzy = not inputs, bool(self.sets)
        self.features = _feature_map(inputs, self.is_fuzzy)
        if not self.is_fuzzy:
            return
        rules, firing = self.features.rows, self.features.firing
        if rules > limits.RULES:
            raise Invalid(f"make {rules:,} rules; the limit is {limits.RULES:,}", "inputs")
        if firing > limits.FIRING:
            detail = f"let {firing:,} rules fire at once; the limit is {limits.FIRING:,}"
            raise Invalid(detail, "inputs")
        self._check_text()

    def _check_text(self) -> None:
        longest = (max(map(str.encode, clauses), key=len) for clauses in self._clauses)
        most = min(limits.LABEL_BYTES, limits.RULE_TEXT // self.features.rows)
        if (size := len(b" AND ".join(longest))) > most:
            detail = f"make a rule's condition {size:,} bytes long, and the limit here is {most:,}"
            raise Invalid(f"{detail}; shorten the names", "inputs")

    def check(self, state: object, field: str) -> None:
        if self.is_labelled:
            label(state, field)
        else:
            self._point(state, field)

    def points(self, states: Sequence[Any], location: Location) -> Floats:
        """States × inputs."""
        if (points := vectors(states, len(self.names))) is not None:
            return points
        return np.array([self._point(one, location.of(i)) for i, one in enumerate(states)])

    def _point(self, state: object, field: str) -> list[float]:
        if isinstance(state, dict):
            if missing := [name for name in self.names if name not in state]:
                raise Invalid(f"lacks the input {quoted(missing[0])}", field)
            if len(state) > len(self.names):
                unknown = next(name for name in state if name not in self.names)
                raise Invalid(f"{quoted(unknown)} is not one of the inputs {self.names}", field)
            state = [state[name] for name in self.names]
        elif len(self.names) == 1 and isinstance(state, int | float):
            state = [state]
        elif len(self.names) == 1 and isinstance(state, str):  # as a URL or a command line gives it
            with suppress(ValueError):
                state = [float(state)]
        if not isinstance(state, list) or len(state) != len(self.names):
            raise Invalid(f"must be an array or object of the numbers {self.names}", field)
        for name, number in zip(self.names, state, strict=True):
            if not (isinstance(number, int | float) and abs(number) <= sys.float_info.max):
                raise Invalid(f"{name} is {quoted(number)}; send a finite number", field)
        return [float(number) for number in state]

    def labels(self, rows: Iterable[int]) -> list[str]:
        """The text of rows: a rule's condition, or a cell's bin numbers, as in [3,0]."""
        places = np.transpose(
            np.unravel_index(np.fromiter(rows, np.int64), self.features.shape)
        ).tolist()
        if not self.is_fuzzy:
            return [f"[{','.join(map(str, place))}]" for place in places]
        return [" AND ".join(map(list.__getitem__, self._clauses, place)) for place in places]

    def row(self, text: str) -> int | None:
        """The row that has this text, if any."""
        if self.is_fuzzy:
            return self._rules.get(text)
        with suppress(ValueError, TypeError, OverflowError, RecursionError):
            return int(np.ravel_multi_index(json.loads(text), self.features.shape))
        return None

    @cached_property
    def _clauses(self) -> list[list[str]]:
        return [
            [f"{name} is {one.name}" for one in sets]
            for name, sets in zip(self.names, self.sets, strict=True)
        ]

    @cached_property
    def _rules(self) -> dict[str, int]:
        return {text: row for row, text in enumerate(self.labels(range(self.features.rows)))}


def _feature_map(inputs: Sequence[Input], is_fuzzy: bool) -> FeatureMap:
    if not inputs:
        return FeatureMap()
    ranges, cuts = [], []
    for i, item in enumerate(inputs):
        assert item.low is not None and item.high is not None
        ranges.append((item.low, item.high))
        if isinstance(item.sets, list):
            cuts.append(_trapezoids(item.name, item.sets, *ranges[i], f"inputs[{i}].sets"))
        else:
            cuts.append(bins.equal_bins(*ranges[i], item.bins or 1))
    return FeatureMap(FUZZY if is_fuzzy else BINS, ranges, cuts)


def _trapezoids(name: str, sets: list[FuzzySet], low: float, high: float, field: str) -> Floats:
    """Each set's four corners."""
    for i, one in enumerate(sets):
        if one.points != sorted(one.points):
            raise Invalid(f"{one.points} must go from left to right", f"{field}[{i}].points")
    if len({one.name for one in sets}) < len(sets):
        raise Invalid("two sets have one name; rename one", field)
    corners = fuzzy.with_shoulders(fuzzy.trapezoids(one.points for one in sets), low, high)

    points, covering = fuzzy.coverage(corners)
    gaps = points[(covering == 0) & (points >= low) & (points <= high)]
    if len(gaps):
        detail = f"no set of {quoted(name)} covers {np.median(gaps[:3]):g}; close the gap"
        raise Invalid(detail, field)
    return corners
