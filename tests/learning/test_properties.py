"""Seeded property tests: the learner against a plain-Python reference, and the labels."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.schemas.labels import label
from service.spec.columns import Location, labels
from tests.reference import Reference
from tests.samples import SQUARE, wander


@st.composite
def overlapping_sets(draw):
    """Trapezoids whose feet reach past their neighbours' shoulders, by any amount."""
    count = draw(st.integers(2, 4))
    shoulders = sorted(draw(st.sets(st.integers(0, 40), min_size=2 * count, max_size=2 * count)))
    corners = []
    for i in range(0, 2 * count, 2):
        left, right = shoulders[max(i - 1, 0)], shoulders[min(i + 2, 2 * count - 1)]
        feet = left - draw(st.integers(0, 20)), right + draw(st.integers(0, 20))
        corners.append([feet[0], *shoulders[i : i + 2], feet[1]])
    return [{"name": f"s{i}", "points": [x / 40 for x in c]} for i, c in enumerate(corners)]


@st.composite
def designs(draw):
    design = {
        "algorithm": draw(st.sampled_from(["fql", "td0", "q_learning", "sarsa", "expected_sarsa"])),
        "actions": [0, 1, 2],
        "alpha": draw(st.sampled_from([0.1, 0.5, "1/n"])),
        "epsilon": draw(st.sampled_from([0, 0.3])),
        "gamma": draw(st.sampled_from([0.9, 1, 0])),
        "trace_decay": draw(st.sampled_from([0, 0.7, 1])),
        "initial_value": draw(st.sampled_from([0, 2])),
        "replay": 0,
    }
    if design["algorithm"] == "fql":
        design["inference"] = draw(st.sampled_from(["vote", "strongest"]))
        cuts = st.integers(2, 4) | overlapping_sets()
        design["inputs"] = [item | {"sets": draw(cuts)} for item in SQUARE]
    return design


@settings(max_examples=120)
@given(design=designs(), seed=st.integers(0, 10**6), cut=st.integers(0, 80))
def test_the_learner_agrees_with_the_reference(api, design, seed, cut):
    agent, steps = api.agent(**design), wander(80, seed, vectors="inputs" in design)
    reference = Reference(agent.get())
    for step in steps:
        reference.learn(step)
    agent.learn(*steps[:cut])
    agent.learn(*steps[cut:])
    faint = (
        1e-4 if "inputs" in design and design["trace_decay"] else 1e-9
    )  # Faint traces are dropped.
    for found in agent.post("/query", states=[step["state"] for step in steps])["results"]:
        expected = [reference.value(found["state"], action) for action in reference.actions]
        values = list(found["action_values"].values()) or [found["value"]]
        assert values == pytest.approx(expected, abs=faint, rel=faint)


SCALARS = st.booleans() | st.integers(-3, 3) | st.floats(-3, 3) | st.text('01.a"', max_size=3)
STATES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text("ab"), inner), max_leaves=5
)


@given(st.lists(STATES, max_size=8))
def test_a_column_is_labelled_like_each_of_its_values(states):
    texts, positions = labels(states, Location("states"))
    assert [texts[i] for i in positions] == [label(state) for state in states]
    assert len(set(texts)) == len(texts)


@given(STATES.filter(lambda state: not isinstance(state, str)))
def test_a_label_reads_back_as_its_state(state):
    assert json.loads(label(state)) == state
    assert label(json.loads(label(state))) == label(state)
