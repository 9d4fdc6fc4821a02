"""A Sugeno rule base in MATLAB's `.fis` format, as the settings of an `fql` agent.

An agent has a rule for every combination of sets, and averages them by the product of their
memberships. A file is accepted only if that gives the outputs that its author saw.
"""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from service.errors import Invalid, TooLarge, quoted
from service.learning.features import fuzzy
from service.schemas import limits

FIS_BYTES = 2**20

_METHODS = {
    "Type": "sugeno",
    "NumOutputs": "1",
    "AndMethod": "prod",
    "ImpMethod": "prod",
    "AggMethod": "sum",
    "DefuzzMethod": "wtaver",
}
_CORNERS = {"trimf": 3, "trapmf": 4}
_FUNCTION = re.compile(r"'(.+)'\s*:\s*'(\w+)'\s*,\s*(\[[^\]]*\])")
_RULE = re.compile(r"([^,()]+),([^,()]+)\(([^()]+)\)\s*:\s*([12])")
_ROUNDING = 2e-3  # MATLAB writes corners to four digits.


class _Line(NamedTuple):
    number: int
    text: str

    def fault(self, detail: str) -> Invalid:
        return Invalid(detail, f"line {self.number}")

    def numbers(self, count: int, text: str | None = None) -> list[float]:
        text = self.text if text is None else text
        try:
            numbers = [float(word) for word in text.strip("[]").replace(",", " ").split()]
        except ValueError:
            numbers = []
        if len(numbers) != count or not all(abs(number) <= 1e100 for number in numbers):
            raise self.fault(f"{quoted(text.strip())} must be {count} finite number(s)")
        return numbers


@dataclass
class _Section:
    name: str
    lines: list[_Line] = field(default_factory=list)
    settings: dict[str, _Line] = field(default_factory=dict)

    def __getitem__(self, key: str) -> _Line:
        if key.lower() not in self.settings:
            raise Invalid(f"has no {key}; add it", f"[{self.name}]")
        return self.settings[key.lower()]

    def word(self, key: str) -> str:
        return self[key].text.strip("'\" ")

    def count(self, key: str, found: int, limit: int) -> int:
        if self[key].numbers(1) != [found]:
            raise self[key].fault(f"{key} is {quoted(self[key].text)}, but the file has {found}")
        if not 1 <= found <= limit:
            raise self[key].fault(f"{key} must be from 1 to {limit:,}")
        return found

    def functions(self, limit: int) -> Iterator[tuple[_Line, str, str, str]]:
        """Each membership function's line, name, kind and parameters."""
        found = sum(key.startswith("mf") for key in self.settings)
        for i in range(self.count("NumMFs", found, limit)):
            line = self[f"MF{i + 1}"]
            if not (match := _FUNCTION.fullmatch(line.text)):
                raise line.fault("is not a type-1 set, such as MF1='low':'trimf',[0 0 5]")
            yield line, match[1], match[2].lower(), match[3]


class _Input(NamedTuple):
    name: str
    low: float
    high: float
    sets: dict[str, list[float]]
    adds_up: bool  # whether the memberships always add up to 1


def read_fis(data: bytes) -> dict[str, Any]:
    """The agent's `inputs`, `actions`, `rules` and `inference`."""
    if len(data) > FIS_BYTES:
        raise TooLarge(f"a .fis file may have up to {FIS_BYTES:,} bytes")
    sections = _sections(data)

    def section(name: str) -> _Section:
        if name.lower() not in sections:
            raise Invalid(f"has no [{name}] section; send a whole .fis file", "body")
        return sections[name.lower()]

    system = section("System")
    count = system.count("NumInputs", sum(n.startswith("input") for n in sections), limits.INPUTS)
    for key, supported in _METHODS.items():
        word = system.word(key)
        if word.lower() != supported and not (key == "AndMethod" and count == 1):
            raise system[key].fault(f"{key} {quoted(word)} is not supported, only {supported!r}")

    inputs = [_input(section(f"Input{i + 1}")) for i in range(count)]
    if len({item.name for item in inputs}) < count:
        raise Invalid("two inputs have one name; rename one", "body")
    outputs = _outputs(section("Output1"), count)
    lines = section("Rules").lines
    system.count("NumRules", len(lines), limits.EXPERT_RULES)
    return {
        "inputs": [
            {"name": name, "low": low, "high": high}
            | {"sets": [{"name": key, "points": points} for key, points in sets.items()]}
            for name, low, high, sets, _ in inputs
        ],
        "actions": sorted(set(outputs)),
        "rules": _rules(lines, inputs, outputs),
        "inference": "blend",
    }


def _sections(data: bytes) -> dict[str, _Section]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid("is not UTF-8 text; save the .fis file as UTF-8", "body") from None
    sections: dict[str, _Section] = {}
    section = None
    for line in itertools.starmap(_Line, enumerate(map(str.strip, text.splitlines()), 1)):
        if not line.text or line.text[0] in "%#":
            continue
        if match := re.fullmatch(r"\[(.*)\]", line.text):
            name = match[1].strip().lower()
            if not re.fullmatch(r"system|rules|(in|out)put\d+", name) or name in sections:
                raise line.fault(f"the section {quoted(line.text)} is unknown or repeated")
            section = sections[name] = _Section(match[1].strip())
        elif section is None:
            raise line.fault(f"{quoted(line.text)} is no part of a .fis file; begin with [System]")
        elif section.name.lower() == "rules":
            section.lines.append(line)
        else:
            key, equals, value = map(str.strip, line.text.partition("="))
            if not equals or key.lower() in section.settings:
                raise line.fault(f"{quoted(line.text)} must be Key=value, with each key once")
            section.settings[key.lower()] = _Line(line.number, value)
    return sections


def _input(section: _Section) -> _Input:
    low, high = section["Range"].numbers(2)
    if low >= high:
        raise section["Range"].fault("Range must go from low to high")
    sets: dict[str, list[float]] = {}
    for line, name, kind, parameters in section.functions(limits.SETS):
        if kind not in _CORNERS:
            raise line.fault(f"the shape {quoted(kind)} is not supported; use trimf or trapmf")
        if name in sets:
            raise line.fault(f"two sets are named {quoted(name)}; rename one")
        sets[_name(line, name)] = line.numbers(_CORNERS[kind], parameters)
        if sets[name] != sorted(sets[name]):
            raise line.fault(f"the corners of {quoted(name)} must go from left to right")

    corners = fuzzy.trapezoids(sets.values())
    edges = np.unique(np.clip([low, high, *corners.ravel()], low, high))
    wide = np.diff(edges) > _ROUNDING * np.diff(edges).max()
    x = (edges[:-1] + np.diff(edges) * [[1 / 3], [2 / 3]])[:, wide].reshape(-1, 1)
    _, b, c, _ = corners.T
    degree = fuzzy.memberships(corners, x[:, 0])
    beyond = ((b == b.min()) & (x < b)) | ((c == c.max()) & (x > c))
    held = beyond & (degree < 1 - _ROUNDING) & (degree.sum(1, keepdims=True) > degree + _ROUNDING)
    if held.any():
        name = list(sets)[np.nonzero(held)[1][0]]
        detail = f"the outermost set {quoted(name)} falls beyond its peak where another set fires"
        raise Invalid(f"{detail}; an agent holds it at 1, so make it a shoulder", section.name)
    adds_up = np.allclose(degree.sum(axis=1), 1, atol=_ROUNDING)
    return _Input(_name(section["Name"], section.word("Name")), low, high, sets, adds_up)


def _name(line: _Line, name: str) -> str:
    if not (0 < len(name) <= 200 and name.isprintable()):
        raise line.fault("a name must have 1 to 200 printable characters")
    return name


def _outputs(section: _Section, inputs: int) -> list[float]:
    outputs = []
    for line, name, kind, parameters in section.functions(limits.ACTIONS):
        *slopes, constant = line.numbers(inputs + 1, parameters) if kind == "linear" else [0.0]
        if kind == "constant":
            [constant] = line.numbers(1, parameters)
        elif kind != "linear" or any(slopes):
            raise line.fault(f"the output {quoted(name)} is {kind}; only constant is supported")
        outputs.append(int(constant) if constant.is_integer() else constant)
    return outputs


def _rules(lines: list[_Line], inputs: list[_Input], outputs: list[float]) -> list[dict[str, Any]]:
    shape = [len(item.sets) for item in inputs]
    if math.prod(shape) > limits.RULES:
        raise Invalid(f"the sets make more than {limits.RULES:,} rules; use fewer", "body")
    parsed = [_indices(line, [*shape, len(outputs)]) for line in lines]
    used = np.any(parsed, axis=0)
    covered_by = np.zeros(shape, np.int64)
    rules = []
    for line, (*indices, output) in zip(lines, parsed, strict=True):
        places, when = [], {}
        for item, index, matters in zip(inputs, indices, used, strict=False):
            if index <= 0 and matters and not item.adds_up:
                raise line.fault(
                    f"{'NOT' if index else '0 (any)'} is supported only for an input whose "
                    f"memberships add up to 1; name a set of {quoted(item.name)} in each rule"
                )
            others = [i for i in range(len(item.sets)) if i != -index - 1]
            places.append([index - 1] if index > 0 else others)
            names = [name for i, name in enumerate(item.sets) if i in places[-1]] if index else []
            if names:
                when[item.name] = names[0] if len(names) == 1 else names
        if not all(places):
            raise line.fault("the rule can never fire; remove it")
        if earlier := covered_by[np.ix_(*places)].max():
            detail = f"the rule overlaps that on line {earlier}, which is not supported"
            raise line.fault(f"{detail}; give each combination of sets one rule")
        covered_by[np.ix_(*places)] = line.number
        rules.append({"if": when, "then": outputs[output - 1]})
    if not covered_by.all():
        gap = zip(inputs, np.argwhere(covered_by == 0)[0], strict=True)
        condition = " AND ".join(f"{item.name} is {list(item.sets)[i]}" for item, i in gap)
        raise Invalid(f"no rule covers {condition}; give each combination of sets one", "[Rules]")
    return rules


def _indices(line: _Line, sizes: list[int]) -> list[int]:
    """A rule's set for each input, then its output. They count from 1; 0 is any, −i is NOT."""
    if not (match := _RULE.fullmatch(line.text)):
        raise line.fault(f"{quoted(line.text)} is not a rule by numbers, such as 1 2, 1 (1) : 1")
    indices = line.numbers(len(sizes) - 1, match[1]) + line.numbers(1, match[2])
    if line.numbers(1, match[3]) != [1]:
        raise line.fault(f"the rule weight {quoted(match[3])} is not supported, only 1")
    if match[4] == "2" and np.count_nonzero(indices[:-1]) > 1:
        raise line.fault("OR is not supported; write an AND rule for each combination of sets")
    for index, size in zip(indices, sizes, strict=True):
        if not index.is_integer():
            raise line.fault(f"the hedge in {index:g} is not supported; use whole numbers")
        if abs(index) > size:
            raise line.fault(f"there is no set or output {index:g}; they go from 1 to {size}")
    if indices[-1] < 1:
        raise line.fault("a rule with no output, or a negated one, is not supported")
    return [int(index) for index in indices]
