"""Whatever a small log holds, fits and estimates give finite answers or refuse it."""

from contextlib import suppress

import numpy as np
import pytest

from service.learning.evidence.estimate import estimate_learned
from service.learning.evidence.learners import rule_learner, table_learner
from service.learning.evidence.rules import cautious_rules
from service.learning.evidence.table import cautious_table
from service.learning.masks import pack
from service.learning.planning.solver import Unsolvable
from tests.learning.evidence.logs import transitions, triangles

RULES = triangles(4)


def odd_log(seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice([1, 3, 12, 80])
    state, reached = rng.integers(6, size=(2, rows), dtype=np.int32)
    ended = rng.random(rows) < rng.choice([0, 0.2, 1])
    reward = rng.integers(-1, rng.integers(1, 3), rows) * rng.choice([0, 1e-100, 1, 1e100])
    action = rng.choice(3, rows, p=[0.8, 0.15, 0.05])
    log = transitions(state, action, reward, np.where(ended, state, reached), ended)
    optional = {
        "weight": rng.choice([0.25, 1, 2.5, 1e6], rows),
        "episode": rng.integers(-1, 4, rows, dtype=np.int32),
        "probability": rng.choice([np.nan, 0.01, 1], rows),
        "next_forbidden": pack(rng.random((rows, 3)) < 0.6),
    }
    given = {name: column for name, column in optional.items() if rng.random() < 0.4}
    return log.with_columns(**given), rng.choice([0, 0.9, 1])


def check(cells, estimate):
    assert np.isfinite([cells.value, cells.penalty]).all() and (cells.penalty >= 0).all()
    assert not np.isinf(cells.standard_error).any()
    for interval in estimate[:3]:
        assert np.isfinite(interval.value) and interval.low <= interval.value <= interval.high
    assert 0 <= estimate.support <= 1


@pytest.mark.parametrize("seed", range(40))
def test_a_table(seed):
    log, gamma = odd_log(seed)
    with suppress(Unsolvable):
        estimate = estimate_learned(log, 6, 3, gamma, table_learner(6, 3, gamma))
        check(cautious_table(log, 6, 3, gamma), estimate)


@pytest.mark.parametrize("seed", range(20))
def test_fuzzy_rules(seed):
    log, gamma = odd_log(seed)
    log = log.with_columns(state=log.state[:, None] / 5, next_state=log.next_state[:, None] / 5)
    with suppress(Unsolvable):
        estimate = estimate_learned(log, RULES, 3, gamma, rule_learner(RULES, 3, gamma))
        check(cautious_rules(log, RULES, 3, gamma).cells, estimate)
