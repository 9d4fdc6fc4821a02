"""Action masks, as a bit for each forbidden action."""

import numpy as np
import pytest

from service.learning import masks
from tests.in_process import teach
from tests.learning.cells import agent_with

SIZES = [1, 7, 8, 9, 32, 33, 64, 100]


def test_the_bits_of_a_mask():
    assert masks.pack(np.array([True, False, True])).tolist() == [0b1111_1010]


@pytest.mark.parametrize("actions", SIZES)
def test_a_mask_unpacks_to_what_was_packed(actions):
    allowed = np.random.default_rng(0).random((20, actions)) < 0.5
    assert masks.unpack(masks.pack(allowed), actions).tolist() == allowed.tolist()


@pytest.mark.parametrize("actions", SIZES)
def test_allowing_every_action_differs_from_giving_no_mask(actions):
    assert masks.is_given(masks.pack(np.ones(actions, np.bool_)))
    assert not masks.is_given(np.zeros(masks.mask_bytes(actions), np.uint8))


def test_only_a_mask_that_was_given_forbids_actions_added_since():
    given, absent = masks.pack(np.array([True, False, True])), np.zeros(1, np.uint8)
    wider = masks.widened(np.array([given, absent]), masks.mask_bytes(10))
    assert masks.unpack(wider, 10).tolist() == [[True, False, True] + [False] * 7, [True] * 10]


@pytest.mark.parametrize("best_allowed", [0, 7, 8, 31, 32, 69])
def test_a_target_heeds_a_mask_over_many_actions(best_allowed):
    actions = list(range(70))
    agent = agent_with({"b": actions}, algorithm="q_learning", actions=actions, gamma=1)
    step = {"state": "a", "action": 0, "reward": 0, "next_state": "b"}
    assert teach(agent, step | {"next_allowed_actions": actions[: best_allowed + 1]}) == [
        best_allowed
    ]
