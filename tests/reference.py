"""The update rules in plain Python, written to be checked by eye and sharing no code."""

import itertools
import math
from collections import defaultdict


def membership(points, x, leftmost, rightmost):
    a, b, c, d = *points[:2], *points[-2:]
    if b <= x <= c or (leftmost and x < b) or (rightmost and x > c):
        return 1
    return (x - a) / (b - a) if a < x < b else (d - x) / (d - c) if c < x < d else 0


class Reference:
    def __init__(self, config):
        """`config` is what the server shows of an agent. Its α and ε must be plain."""
        self.config, self.actions = (
            config,
            [None] if config["algorithm"] == "td0" else config["actions"],
        )
        self.q = defaultdict(lambda: config["initial_value"])
        self.visits = defaultdict(float)
        self.episodes = {}

    def features(self, state):
        if not self.config["inputs"]:
            return {state: 1}
        degrees = []
        for item, x in zip(self.config["inputs"], state, strict=True):
            x, last = min(max(x, item["low"]), item["high"]), len(item["sets"]) - 1
            degrees.append(
                [membership(s["points"], x, i == 0, i == last) for i, s in enumerate(item["sets"])]
            )
        rules = itertools.product(*(range(len(of_input)) for of_input in degrees))
        strength = {
            rule: math.prod(d[i] for d, i in zip(degrees, rule, strict=True)) for rule in rules
        }
        return {rule: value / sum(strength.values()) for rule, value in strength.items() if value}

    def value(self, state, action):
        return sum(phi * self.q[row, action] for row, phi in self.features(state).items())

    def best(self, state, allowed):
        if self.config["inference"] == "strongest":
            features = self.features(state).items()
            return sum(phi * max(self.q[row, a] for a in allowed) for row, phi in features)
        return max(self.value(state, action) for action in allowed)

    def ahead(self, step, allowed):
        algorithm, epsilon, state = (
            self.config["algorithm"],
            self.config["epsilon"],
            step["next_state"],
        )
        if algorithm == "sarsa":
            return self.value(state, step["next_action"])
        if algorithm == "expected_sarsa":
            mean = sum(self.value(state, action) for action in allowed) / len(allowed)
            return (1 - epsilon) * self.best(state, allowed) + epsilon * mean
        return self.best(state, allowed)

    def learn(self, step):
        config, state = self.config, step["state"]
        predicts = config["algorithm"] == "td0"
        action, allowed = (
            (None, [None]) if predicts else (step["action"], step["next_allowed_actions"])
        )
        ahead = 0 if step["terminated"] else self.ahead(step, allowed)
        error = step["reward"] + config["gamma"] * ahead - self.value(state, action)

        was_at, was_allowed, trace = self.episodes.pop(step["episode"], (None, None, {}))
        greedy = config["algorithm"] in ("q_learning", "fql")
        if was_at != state or (
            greedy and self.value(state, action) < self.best(state, was_allowed)
        ):
            trace = {}
        trace = {cell: e * config["gamma"] * config["trace_decay"] for cell, e in trace.items()}
        for row, phi in self.features(state).items():
            self.visits[row, action] += phi
            trace[row, action] = min(trace.get((row, action), 0) + phi, 1)
        for cell, e in trace.items():
            alpha = 1 / self.visits[cell] if config["alpha"] == "1/n" else config["alpha"]
            self.q[cell] += alpha * error * e
        if not (step["terminated"] or step["truncated"]):
            self.episodes[step["episode"]] = step["next_state"], allowed, trace
