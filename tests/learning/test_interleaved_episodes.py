"""Episodes that take turns get the credit that they would get one after another."""

import numpy as np
import pytest
from pytest import approx

from service.learning import learner_spec, open_episodes
from service.spec import batches
from service.spec.batches import SentColumns
from tests.in_process import new_agent, teach
from tests.learning.cells import action_values
from tests.samples import SQUARE, wander
from tests.turns import BY_REPLAY, BY_TRACES, first_steps, last_steps

CHAINS, LENGTH = 5, 8


def chain_values(interleaved, seed, steps_afterwards=0):
    """The value at the start of each chain. Only its last step earns anything, a reward of 1."""
    states = CHAINS * LENGTH
    inputs = [{"name": "x", "low": 0, "high": states, "sets": states + 1}]  # a rule for each
    options = {"gamma": 1, "alpha": 0.5, "trace_decay": 0.8, "seed": seed}
    agent = new_agent(algorithm="fql", actions=[0], inputs=inputs, **options)
    order = sorted(range(states), key=lambda x: x % LENGTH) if interleaved else range(states)
    for x in order:
        ends = x % LENGTH == LENGTH - 1
        step = {"state": [x], "action": 0, "reward": int(ends), "next_state": [x + 1]}
        teach(agent, step | {"episode": x // LENGTH, "terminated": ends})
    for _ in range(steps_afterwards):
        teach(agent, {"state": [states], "action": 0, "reward": 0, "terminated": True})
    return [action_values(agent, [x])[0] for x in range(0, states, LENGTH)]


def test_interleaved_chains_keep_their_lambda_returns_under_replay():
    in_sequence, interleaved = (
        np.mean([chain_values(interleaved, seed) for seed in range(10)], axis=0)
        for interleaved in (False, True)
    )
    # The first chain has 32 transitions after its reward in sequence, and only 4 when interleaved.
    assert in_sequence[0] == approx(1, abs=0.001)
    assert interleaved[0] > 0.93
    assert interleaved.mean() > 0.85 * in_sequence.mean()


@pytest.mark.parametrize("interleaved", [False, True])
def test_a_few_more_transitions_complete_every_chain(interleaved):
    for seed in range(3):
        assert chain_values(interleaved, seed, steps_afterwards=16) == approx([1] * 5, abs=0.02)


def credit_after_turns(options, count):
    agent = new_agent(**options)
    for columns in first_steps(range(count)), last_steps(range(count)):
        sent = SentColumns(columns, SentColumns.of_rows([]).locate)
        agent.learn(batches.checked(agent.spec, sent))
    assert agent.learner.open_episodes.count == 0
    return agent.learner.table.q[[agent.rows[f"first{i}"] for i in range(count)], 0]


def test_100_000_episodes_all_get_their_credit_by_traces():
    options, credit = BY_TRACES
    assert np.unique(credit_after_turns(options, 100_000)).tolist() == approx([credit])


def test_five_times_what_the_memory_holds_all_get_their_credit_by_replay(monkeypatch):
    monkeypatch.setattr(learner_spec, "MEMORY", 400)
    options, credit = BY_REPLAY
    assert np.unique(credit_after_turns(options, 2_000)).tolist() == approx([credit])


@pytest.fixture
def room_for_600(monkeypatch):
    """With about as many episodes in a group as at the real limit."""
    monkeypatch.setattr(open_episodes, "MOST", 600)
    monkeypatch.setattr(open_episodes, "GROUPS", 164)


@pytest.mark.parametrize(("options", "credit"), [BY_TRACES, BY_REPLAY])
def test_past_the_limit_credit_is_lost_gradually(room_for_600, options, credit):
    credited = {
        count: np.isclose(credit_after_turns(options, count), credit).sum()
        for count in (600, 601, 660, 1_200)
    }
    assert credited[600] == 600
    assert all(590 <= number <= 600 for number in credited.values())


def credited_of_longer_episodes(count):
    agent = new_agent(**BY_TRACES[0])
    for turn in range(3):
        last = {"reward": int(turn == 2), "terminated": turn == 2}
        moves = (
            {"episode": i, "state": [i, turn], "next_state": [i, turn + 1]} for i in range(count)
        )
        teach(agent, *(move | last for move in moves))
    return sum(action_values(agent, [i, 0]) > [0] for i in range(count))


def test_longer_episodes_lose_more_past_the_limit_but_not_all_at_once(room_for_600):
    """One that was displaced comes back, and displaces another of its group."""
    credited = [credited_of_longer_episodes(count) for count in (600, 606, 660, 750)]
    assert credited[0] == 600
    assert np.all(np.array(credited[1:]) >= [570, 400, 200])


@pytest.mark.parametrize("replay", [0, 20])
@pytest.mark.parametrize("room", [2, 100])
def test_the_split_into_requests_changes_no_bit(monkeypatch, replay, room):
    monkeypatch.setattr(learner_spec, "MEMORY", 32)
    monkeypatch.setattr(open_episodes, "MOST", room)
    monkeypatch.setattr(open_episodes, "GROUPS", 4)
    steps, tables = wander(400, vectors=True), []
    for size in 400, 7, 1:
        agent = new_agent(algorithm="fql", actions=[0, 1, 2], inputs=SQUARE, replay=replay)
        for start in range(0, len(steps), size):
            teach(agent, *steps[start : start + size])
        tables.append(agent.learner.table.q.tolist())
    assert tables[0] == tables[1] == tables[2]
