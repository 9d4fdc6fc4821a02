"""How the reward curve and a rollout's result are put into words."""

import pytest

from service.cli.rewards import rollout_sentence

ARM = {"count": 40, "mean": 2.0}


@pytest.mark.parametrize(
    ("verdict", "low", "words"),
    [
        ("better", 0.5, "does better than the baseline: it earns 2 an episode over 40 episodes"),
        ("worse", -3, "does worse"),
        ("unclear", None, "a gain of 1."),
    ],
)
def test_a_rollout_is_one_sentence(verdict, low, words):
    gain = {"value": 1.0, "low": low, "high": low and 1.5}
    assert words in rollout_sentence(
        {"agent": ARM, "baseline": ARM, "gain": gain, "verdict": verdict}
    )
