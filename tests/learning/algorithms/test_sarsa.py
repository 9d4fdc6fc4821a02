"""SARSA, on numbers that can be checked on paper. α is 0.5 and γ is 0.9."""

from pytest import approx

from tests.in_process import teach
from tests.learning.cells import LOW_AND_HIGH, agent_with, cells_of

SARSA = {"algorithm": "sarsa", "actions": ["left", "right"]}
STEP = {"state": "a", "action": "left", "reward": 1, "next_state": "b", "next_action": "left"}


def test_one_update_follows_the_next_action_though_it_is_not_the_best():
    agent = agent_with({"a": [2, 3], "b": [5, 10]}, **SARSA)
    # δ = 1 + 0.9 · 5 − 2 = 3.5, and Q(a, left) = 2 + 0.5 · 3.5 = 3.75
    assert teach(agent, STEP) == [3.5]
    assert (cells_of(agent, "a"), cells_of(agent, "b")) == ([3.75, 3], [5, 10])


def test_a_trace_goes_on_through_exploring():
    agent = agent_with({"a": [2, 3], "b": [5, 10]}, **SARSA, trace_decay=0.5)
    teach(agent, STEP, {"state": "b", "action": "left", "reward": 9, "terminated": True})
    # The second δ = 9 − 5 = 4, so Q(a, left) = 3.75 + 0.5 · 4 · (0.9 · 0.5) = 4.65
    assert cells_of(agent, "a") == approx([4.65, 3])


def test_one_update_on_fuzzy_sets():
    agent = agent_with({0: [4, 10], 1: [8, 20]}, **SARSA, inputs=LOW_AND_HIGH)
    # Q(0.25, left) = 0.75 · 4 + 0.25 · 8 = 5, and Q(0.5, left) = 6, so δ = 1 + 0.9 · 6 − 5 = 1.4
    assert teach(agent, STEP | {"state": [0.25], "next_state": [0.5]}) == approx([1.4])
    # 4 + 0.5 · 1.4 · 0.75 = 4.525, and 8 + 0.5 · 1.4 · 0.25 = 8.175
    assert cells_of(agent, 0) + cells_of(agent, 1) == approx([4.525, 10, 8.175, 20])
