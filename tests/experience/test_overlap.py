"""Telling shared rows from rows that are equal by chance."""

import numpy as np
import pytest

from service.experience import overlap

KINDS = [6, 400, 40_000, 2**40]  # of row, from clicks in a few states to continuous rewards


def log(rng, kinds, rows):
    return rng.integers(kinds, size=rows).astype(np.uint64)


@pytest.mark.parametrize("kinds", KINDS)
@pytest.mark.parametrize("their_rows", [20, 300, 3_000, 30_000])
def test_independent_logs_share_nothing(kinds, their_rows):
    rng = np.random.default_rng(kinds + their_rows)
    for _ in range(10):
        assert not overlap.shared(log(rng, kinds, 3_000), log(rng, kinds, their_rows)).any()


@pytest.mark.parametrize("kinds", KINDS)
def test_a_common_stretch_is_found_exactly(kinds):
    rows = log(np.random.default_rng(0), kinds, 3_000)
    assert np.flatnonzero(overlap.shared(rows[:2_000], rows[1_500:])).tolist() == [
        *range(1_500, 2_000)
    ]


@pytest.mark.parametrize("kinds", KINDS[1:])
def test_shuffled_rows_are_noticed(kinds):
    rng = np.random.default_rng(1)
    rows = log(rng, kinds, 3_000)
    assert overlap.shared(rows, rng.permutation(rows)[:2_700]).all()
