"""Q-learning, on numbers that can be checked on paper. α is 0.5 and γ is 0.9."""

from pytest import approx

from tests.in_process import teach
from tests.learning.cells import agent_with, cells_of

STEP = {"state": "a", "action": "left", "reward": 1, "next_state": "b"}


def new_agent(**options):
    q = {"a": [2, 3], "b": [5, 10]}
    return agent_with(q, algorithm="q_learning", actions=["left", "right"], **options)


def test_one_update():
    agent = new_agent()
    # δ = 1 + 0.9 · max(5, 10) − 2 = 8, and Q(a, left) = 2 + 0.5 · 8 = 6
    assert teach(agent, STEP) == [8]
    assert (cells_of(agent, "a"), cells_of(agent, "b")) == ([6, 3], [5, 10])


def test_the_maximum_is_over_the_allowed_actions():
    agent = new_agent()
    # δ = 1 + 0.9 · 5 − 2 = 3.5, and Q(a, left) = 2 + 0.5 · 3.5 = 3.75
    assert teach(agent, STEP | {"next_allowed_actions": ["left"]}) == [3.5]
    assert cells_of(agent, "a") == [3.75, 3]


def test_a_trace_goes_on_through_a_greedy_action():
    agent = new_agent(trace_decay=0.5)
    teach(agent, STEP, {"state": "b", "action": "right", "reward": 14, "terminated": True})
    # The second δ = 14 − 10 = 4, so Q(a, left) = 6 + 0.5 · 4 · (0.9 · 0.5) = 6.9
    assert cells_of(agent, "a") == approx([6.9, 3])


def test_exploring_ends_the_trace():
    agent = new_agent(trace_decay=0.5)
    teach(agent, STEP, {"state": "b", "action": "left", "reward": 9, "terminated": True})
    assert (cells_of(agent, "a"), cells_of(agent, "b")) == ([6, 3], [7, 10])


def test_replay_carries_the_lambda_return_back():
    agent = new_agent(trace_decay=0.5, replay=1)
    teach(agent, STEP)
    # Its target is 10. It is learned, and then replayed: Q(a, left) goes from 2 to 6, and to 8.
    assert cells_of(agent, "a") == [8, 3]
    teach(agent, {"state": "b", "action": "right", "reward": 14, "terminated": True})
    # Q(b, right) = 12. The first step's λ-return is 1 + 0.9 · (0.5 · 12 + 0.5 · 14) = 12.7,
    # so Q(a, left) = 8 + 0.5 · (12.7 − 8) = 10.35
    assert cells_of(agent, "a") + cells_of(agent, "b") == approx([10.35, 3, 5, 12])
