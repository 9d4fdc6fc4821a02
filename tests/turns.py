"""Many two-step episodes that take turns. Each has its own states, and ends in a reward of 1."""

_TD = {"algorithm": "td0", "alpha": 0.5, "gamma": 1, "trace_decay": 0.8}

# An agent's settings, and the value of a first state that got its credit.
BY_TRACES = _TD, 0.5 * 0.8
BY_REPLAY = _TD | {"replay": 1}, 0.5 * (0.2 * 0.5 + 0.8 * 1)


def first_steps(episodes):
    return {
        "episode": list(episodes),
        "state": [f"first{i}" for i in episodes],
        "reward": [0] * len(episodes),
        "next_state": [f"last{i}" for i in episodes],
    }


def last_steps(episodes):
    return {
        "episode": list(episodes),
        "state": [f"last{i}" for i in episodes],
        "reward": [1] * len(episodes),
        "terminated": [True] * len(episodes),
    }
