"""TD(0), on numbers that can be checked on paper. α is 0.5 and γ is 0.9."""

from pytest import approx

from tests.in_process import teach
from tests.learning.cells import LOW_AND_HIGH, agent_with, cells_of

STEP = {"state": "a", "reward": 1, "next_state": "b"}


def test_one_update():
    agent = agent_with({"a": [2], "b": [10]}, algorithm="td0")
    # δ = 1 + 0.9 · 10 − 2 = 8, and V(a) = 2 + 0.5 · 8 = 6
    assert teach(agent, STEP) == [8]
    assert (cells_of(agent, "a"), cells_of(agent, "b")) == ([6], [10])


def test_nothing_follows_a_terminal_step():
    agent = agent_with({"a": [2], "b": [10]}, algorithm="td0")
    # δ = 1 − 2 = −1, and V(a) = 2 − 0.5 = 1.5
    assert teach(agent, STEP | {"terminated": True}) == [-1]
    assert cells_of(agent, "a") == [1.5]


def test_a_truncated_step_still_counts_the_next_state():
    agent = agent_with({"a": [2], "b": [10]}, algorithm="td0")
    assert teach(agent, STEP | {"truncated": True}) == [8]


def test_a_trace_passes_the_error_back():
    agent = agent_with({}, algorithm="td0", trace_decay=0.5)
    teach(agent, STEP | {"reward": 0}, {"state": "b", "reward": 10, "terminated": True})
    # δ = 10, so V(b) = 0.5 · 10 = 5. The trace of a is 0.9 · 0.5, so V(a) = 0.5 · 10 · 0.45 = 2.25
    assert cells_of(agent, "a") + cells_of(agent, "b") == approx([2.25, 5])


def test_one_update_on_fuzzy_sets():
    agent = agent_with({0: [4], 1: [8]}, algorithm="td0", inputs=LOW_AND_HIGH)
    # V(0.25) = 0.75 · 4 + 0.25 · 8 = 5, and V(0.5) = 6, so δ = 1 + 0.9 · 6 − 5 = 1.4
    assert teach(agent, {"state": [0.25], "reward": 1, "next_state": [0.5]}) == approx([1.4])
    # 4 + 0.5 · 1.4 · 0.75 = 4.525, and 8 + 0.5 · 1.4 · 0.25 = 8.175
    assert cells_of(agent, 0) + cells_of(agent, 1) == approx([4.525, 8.175])
