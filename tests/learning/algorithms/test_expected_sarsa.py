"""Expected SARSA, on numbers that can be checked on paper. α is 0.5, γ is 0.9 and ε is 0.2."""

from pytest import approx

from tests.in_process import teach
from tests.learning.cells import LOW_AND_HIGH, agent_with, cells_of

OPTIONS = {"algorithm": "expected_sarsa", "actions": ["left", "right", "wait"], "epsilon": 0.2}
STEP = {"state": "a", "action": "left", "reward": 1, "next_state": "b"}


def test_one_update():
    agent = agent_with({"a": [2, 3, 4], "b": [5, 10, 0]}, **OPTIONS)
    # The best is 10 and the mean is 5, so the expectation is 0.8 · 10 + 0.2 · 5 = 9.
    # δ = 1 + 0.9 · 9 − 2 = 7.1, and Q(a, left) = 2 + 0.5 · 7.1 = 5.55
    assert teach(agent, STEP) == approx([7.1])
    assert cells_of(agent, "a") == approx([5.55, 3, 4])


def test_the_expectation_is_over_the_allowed_actions():
    agent = agent_with({"a": [2, 3, 4], "b": [5, 10, 0]}, **OPTIONS)
    # 0.8 · 5 + 0.2 · 2.5 = 4.5, so δ = 1 + 0.9 · 4.5 − 2 = 3.05
    assert teach(agent, STEP | {"next_allowed_actions": ["left", "wait"]}) == approx([3.05])


def test_one_update_on_fuzzy_sets():
    agent = agent_with({0: [4, 10, 0], 1: [8, 20, 0]}, **OPTIONS, inputs=LOW_AND_HIGH)
    # Q(0.5, ·) = 6, 15, 0, so the expectation is 0.8 · 15 + 0.2 · 7 = 13.4.
    # Q(0.25, left) = 0.75 · 4 + 0.25 · 8 = 5, so δ = 1 + 0.9 · 13.4 − 5 = 8.06
    assert teach(agent, STEP | {"state": [0.25], "next_state": [0.5]}) == approx([8.06])
    # 4 + 0.5 · 8.06 · 0.75 = 7.0225, and 8 + 0.5 · 8.06 · 0.25 = 9.0075
    assert cells_of(agent, 0) + cells_of(agent, 1) == approx([7.0225, 10, 0, 9.0075, 20, 0])
