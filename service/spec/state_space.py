"""An agent's states: open-ended labels, a grid of bins, or a base of fuzzy rules."""

import json
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from service.errors import Invalid, quoted
from service.learning.features import BINS, FUZZY, LABELS, Grid, fire_all
from service.learning.jit import Floats, Ints, RowNumbers
from service.schemas import limits
from service.schemas.agents import FuzzySet, Input
from service.spec.columns import vectors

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
    """Checks inputs when it is made. With none, states are labels and its grid is empty."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.names = [item.name for item in inputs]
        self.sets = [item.sets for item in inputs if isinstance(item.sets, list)]
        self.kind = FUZZY if self.sets else BINS if inputs else LABELS
        cuts = [
            _trapezoids(item, f"inputs[{i}].sets") if self.sets else _bins(item)
            for i, item in enumerate(inputs)
        ]
        self.shape = [len(corners) for corners in cuts]
        self.rows = math.prod(self.shape) if inputs else 0
        self.size = len(inputs) or 1  # the numbers that make a state
        self.firing = math.prod(_overlap(corners) for corners in cuts) if self.sets else 1
        if self.sets and self.rows > limits.RULES:
            raise Invalid(f"make {self.rows:,} rules; the limit is {limits.RULES:,}", "inputs")
        if self.firing > limits.FIRING:
            detail = f"let {self.firing:,} rules fire at once; the limit is {limits.FIRING:,}"
            raise Invalid(detail, "inputs")
        if self.sets:
            self._check_text()
        self.grid = Grid(
            self.kind,
            low=np.array([item.low for item in inputs], np.float64),
            high=np.array([item.high for item in inputs], np.float64),
            first=np.cumsum([0, *self.shape]),
            corners=np.concatenate([np.empty((0, 4)), *cuts]),
        )

    def _check_text(self) -> None:
        longest = (max(map(str.encode, clauses), key=len) for clauses in self._clauses)
        most = min(limits.LABEL_BYTES, limits.RULE_TEXT // self.rows)
        if (size := len(b" AND ".join(longest))) > most:
            detail = f"make a rule's condition {size:,} bytes long, and the limit here is {most:,}"
            raise Invalid(f"{detail}; shorten the names", "inputs")

    def points(self, states: Sequence[Any], field: str) -> Floats:
        """States as a line of numbers each. `field` has `{}` where a state's index goes."""
        if (points := vectors(states, self.size)) is not None:
            return points
        return np.array([self._point(one, field.format(i)) for i, one in enumerate(states)])

    def _point(self, state: object, field: str) -> list[float]:
        if isinstance(state, dict):
            if missing := [name for name in self.names if name not in state]:
                raise Invalid(f"lacks the input {quoted(missing[0])}", field)
            if len(state) > self.size:
                unknown = next(name for name in state if name not in self.names)
                raise Invalid(f"{quoted(unknown)} is not one of the inputs {self.names}", field)
            state = [state[name] for name in self.names]
        elif self.size == 1 and isinstance(state, int | float):
            state = [state]
        elif self.size == 1 and isinstance(state, str):  # as a URL or a command line gives it
            with suppress(ValueError):
                state = [float(state)]
        if not isinstance(state, list) or len(state) != self.size:
            raise Invalid(f"must be an array or object of the numbers {self.names}", field)
        for name, number in zip(self.names, state, strict=True):
            if not (isinstance(number, int | float) and abs(number) <= 1.7976931348623157e308):
                raise Invalid(f"{name} is {quoted(number)}; send a finite number", field)
        return [float(number) for number in state]

    def fire(self, points: Floats) -> tuple[RowNumbers, Floats]:
        """For each point, the rows that it touches and their weights, padded with weight 0."""
        rows = np.empty((len(points), self.firing), np.uint32)
        weights = np.empty(rows.shape)
        fire_all(self.grid, np.ascontiguousarray(points, np.float64), rows, weights)
        return rows, weights

    def labels(self, rows: Iterable[int]) -> list[str]:
        """The text of rows: a rule's condition, or a cell's bin numbers, as in [3,0]."""
        places = np.transpose(np.unravel_index(np.fromiter(rows, np.int64), self.shape)).tolist()
        if self.kind == BINS:
            return [f"[{','.join(map(str, place))}]" for place in places]
        return [" AND ".join(map(list.__getitem__, self._clauses, place)) for place in places]

    def row(self, label: str) -> int | None:
        """The row that has this text, if any."""
        if self.kind == FUZZY:
            return self._rules.get(label)
        with suppress(ValueError, TypeError, OverflowError, RecursionError):
            return int(np.ravel_multi_index(json.loads(label), self.shape))
        return None

    @cached_property
    def _clauses(self) -> list[list[str]]:
        return [
            [f"{name} is {fuzzy.name}" for fuzzy in sets]
            for name, sets in zip(self.names, self.sets, strict=True)
        ]

    @cached_property
    def _rules(self) -> dict[str, int]:
        return {text: row for row, text in enumerate(self.labels(range(self.rows)))}


def _bins(item: Input) -> Floats:
    assert item.low is not None and item.high is not None and item.bins
    edges = item.low + (item.high - item.low) * np.arange(item.bins + 1) / item.bins
    return np.column_stack([edges[:-1], edges[:-1], edges[1:], edges[1:]])


def _trapezoids(item: Input, field: str) -> Floats:
    """Each set's four corners. The outermost sets stay at 1 out to the ends of the range."""
    assert item.low is not None and item.high is not None and isinstance(item.sets, list)
    for i, fuzzy in enumerate(item.sets):
        if fuzzy.points != sorted(fuzzy.points):
            raise Invalid(f"{fuzzy.points} must go from left to right", f"{field}[{i}].points")
    if len({fuzzy.name for fuzzy in item.sets}) < len(item.sets):
        raise Invalid("two sets have one name; rename one", field)
    corners = np.array([[*fuzzy.points[:2], *fuzzy.points[-2:]] for fuzzy in item.sets])
    a, b, c, d = corners.T
    leftmost, rightmost = b == b.min(), c == c.max()
    a[leftmost] = b[leftmost] = min(item.low, b.min())
    c[rightmost] = d[rightmost] = max(item.high, c.max())

    points, covering = _coverage(corners)
    gaps = points[(covering == 0) & (points >= item.low) & (points <= item.high)]
    if len(gaps):
        detail = f"no set of {quoted(item.name)} covers {np.median(gaps[:3]):g}; close the gap"
        raise Invalid(detail, field)
    return corners


def _coverage(corners: Floats) -> tuple[Floats, Ints]:
    """Every corner and a point between each pair, with the number of sets that hold it."""
    edges = np.unique(corners)
    x = np.sort(np.concatenate([edges, edges[:-1] / 2 + edges[1:] / 2]))[:, None]
    a, b, c, d = corners.T
    return x[:, 0], (((a < x) & (x < d)) | ((b <= x) & (x <= c))).sum(axis=1)


def _overlap(corners: Floats) -> int:
    return int(_coverage(corners)[1].max())
