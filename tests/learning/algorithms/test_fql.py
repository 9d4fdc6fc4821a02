"""Fuzzy Q-learning, on numbers that can be checked on paper. α is 0.5 and γ is 0.9.

            action −1   action 1    φ(0.25)   φ(0.5)
x is low        4           2         0.75      0.5
x is high       0          10         0.25      0.5
"""

import numpy as np
import pytest
from pytest import approx

from service.spec import batches
from service.spec.batches import SentColumns
from tests.in_process import teach
from tests.learning.cells import LOW_AND_HIGH, agent_with, cells_of

STEP = {"state": [0.25], "action": -1, "reward": 1, "next_state": [0.5]}
NO_MASK = np.empty(0, np.uint8)


def new_agent(inference, inputs=LOW_AND_HIGH):
    options = {"algorithm": "fql", "actions": [-1, 1], "inference": inference, "inputs": inputs}
    return agent_with({0: [4, 2], 1: [0, 10]}, **options)


def table(agent):
    return cells_of(agent, 0) + cells_of(agent, 1)


def test_a_vote_takes_the_best_weighted_sum():
    # Q(0.25, −1) = 0.75 · 4 = 3, and Q(0.25, 1) = 0.75 · 2 + 0.25 · 10 = 4
    choice, _, _ = new_agent("vote").decide([0.25], NO_MASK, explore=False)
    assert choice.action == 1


def test_the_strongest_rule_has_its_own_pick_taken():
    choice, _, picks = new_agent("strongest").decide([0.25], NO_MASK, explore=False)
    assert (choice.action, picks.tolist()) == (0, [0, 1])


def test_a_blend_weighs_the_picks():
    choice, _, picks = new_agent("blend").decide([0.25], NO_MASK, explore=False)
    assert (choice.amount, picks.tolist()) == (0.75 * -1 + 0.25 * 1, [0, 1])


def test_one_update_when_the_rules_vote():
    agent = new_agent("vote")
    # V(0.5) = max(0.5 · 4 + 0.5 · 0, 0.5 · 2 + 0.5 · 10) = 6, so δ = 1 + 0.9 · 6 − 3 = 3.4
    assert teach(agent, STEP) == approx([3.4])
    # 4 + 0.5 · 3.4 · 0.75 = 5.275, and 0 + 0.5 · 3.4 · 0.25 = 0.425
    assert table(agent) == approx([5.275, 2, 0.425, 10])
    assert agent.learner.table.visits.tolist() == [[0.75, 0], [0.25, 0]]


@pytest.mark.parametrize("inference", ["strongest", "blend"])
def test_each_rule_learns_for_its_own_pick(inference):
    agent = new_agent(inference)
    transition = batches.checked(agent.spec, SentColumns.of_rows([STEP]))
    transition.picks = np.array([[0, 1]], np.int16)
    # V(0.5) = 0.5 · 4 + 0.5 · 10 = 7. The picks are worth 0.75 · 4 + 0.25 · 10 = 5.5,
    # so δ = 1 + 0.9 · 7 − 5.5 = 1.8
    assert agent.learn(transition).tolist() == approx([1.8])
    # 4 + 0.5 · 1.8 · 0.75 = 4.675, and 10 + 0.5 · 1.8 · 0.25 = 10.225
    assert table(agent) == approx([4.675, 2, 0, 10.225])


@pytest.mark.parametrize("inference", ["strongest", "blend"])
def test_every_rule_learns_for_an_action_that_a_client_supplies(inference):
    agent = new_agent(inference)
    # δ = 1 + 0.9 · 7 − 3 = 4.3
    assert teach(agent, STEP) == approx([4.3])
    # 4 + 0.5 · 4.3 · 0.75 = 5.6125, and 0 + 0.5 · 4.3 · 0.25 = 0.5375
    assert table(agent) == approx([5.6125, 2, 0.5375, 10])


@pytest.mark.parametrize("inference", ["vote", "strongest", "blend"])
def test_on_bins_it_is_q_learning(inference):
    agent = new_agent(inference, inputs=[{"name": "x", "low": 0, "high": 1, "bins": 2}])
    # 0.25 is in the first bin and 0.5 in the second. δ = 1 + 0.9 · 10 − 4 = 6, and 4 + 3 = 7
    assert teach(agent, STEP) == [6]
    assert table(agent) == [7, 2, 0, 10]
