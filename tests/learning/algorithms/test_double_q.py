"""Double Q-learning, on numbers that can be checked on paper. α is 0.5 and γ is 0.9."""

from pytest import approx

from tests.in_process import new_agent, teach
from tests.learning.cells import agent_with, cells_of
from tests.reference_replay import FOR_THE_COIN, uniform
from tests.samples import SQUARE, wander

STEP = {"state": "a", "action": "left", "reward": 1, "next_state": "b"}
# The two tables disagree about which action is best in b.
FIRST, SECOND = [[2, 0], [10, 4]], [[4, 0], [0, 20]]


def seed_whose_coin_picks(table):
    return next(s for s in range(99) if (uniform(s, FOR_THE_COIN, 0, 0) < 0.5) == (table == "q2"))


def updated(table, step):
    """δ, Q₁(a, left), Q₂(a, left), and what the agent reports of it."""
    options = {"actions": ["left", "right"], "seed": seed_whose_coin_picks(table)}
    agent = agent_with({"a": [3, 0], "b": [5, 12]}, algorithm="double_q", **options)
    _, _, q1, _, q2, _ = agent.learner.state.arrays
    q1[:2], q2[:2] = FIRST, SECOND
    [td_error] = teach(agent, step)
    return td_error, q1[0, 0], q2[0, 0], cells_of(agent, "a")[0]


def test_the_first_table_picks_and_the_second_judges():
    # Q₁ picks left, which Q₂ values at 0. δ = 1 + 0.9 · 0 − 2 = −1, and Q₁ = 2 − 0.5 = 1.5
    assert updated("q1", STEP) == (-1, 1.5, 4, (1.5 + 4) / 2)


def test_the_second_table_picks_and_the_first_judges():
    # Q₂ picks right, which Q₁ values at 4. δ = 1 + 0.9 · 4 − 4 = 0.6, and Q₂ = 4 + 0.3 = 4.3
    assert updated("q2", STEP) == approx((0.6, 2, 4.3, (2 + 4.3) / 2))


def test_it_picks_among_the_allowed_actions():
    # Q₁ must pick right, which Q₂ values at 20. δ = 1 + 18 − 2 = 17, and Q₁ = 2 + 8.5 = 10.5
    assert updated("q1", STEP | {"next_allowed_actions": ["right"]}) == (17, 10.5, 4, 7.25)


def test_a_trace_with_alpha_1_over_n_keeps_fuzzy_values_within_reach():
    inputs = [item | {"sets": 4} for item in SQUARE]
    options = {"actions": [0, 1, 2], "alpha": "1/n", "trace_decay": 0.9, "gamma": 0.9}
    for seed in range(10):
        agent = new_agent(algorithm="double_q", inputs=inputs, **options)
        teach(agent, *wander(500, seed, vectors=True))
        assert abs(agent.learner.table.q).max() < 2 / (1 - 0.9)  # No reward is above 2.
