"""The update rules in plain Python, written to be checked by eye and sharing no code."""

from collections import defaultdict
from functools import partial

from tests.reference_features import features
from tests.reference_replay import FOR_REPLAY, FOR_THE_COIN, Memory, uniform

OFF_POLICY = "q_learning", "double_q", "fql"


class Table:
    def __init__(self, initial_value):
        self.q, self.visits = defaultdict(lambda: initial_value), defaultdict(float)

    def value(self, phi, action):
        """Q(s, a) = Σ φ_j q[j, a]"""
        return sum(weight * self.q[row, action] for row, weight in phi.items())


class Reference:
    def __init__(self, config, memory_size=20_000):
        """`config` is what the server shows of an agent."""
        self.config, self.algorithm = config, config["algorithm"]
        self.actions = [None] if self.algorithm == "td0" else config["actions"]
        self.initial_value = 0 if config["initial_value"] == "auto" else config["initial_value"]
        count = 2 if self.algorithm == "double_q" else 1
        self.tables = [Table(self.initial_value) for _ in range(count)]
        self.memory = Memory(memory_size)
        self.open_episodes = {}  # each one's last transition, and its trace or its tail in memory
        self.rewards = {"mid-episode": [], "final": []}
        self.counts = {"update": 0, "episode": 0}

    def value(self, state, action):
        return self.mean_value(features(self.config["inputs"], state), action)

    def learn(self, transition):
        """Gives δ."""
        step = self.with_features(transition)
        if self.config["initial_value"] == "auto":
            self.revise_initial_value(step)

        last, carried = self.open_episodes.pop(step["episode"], (None, None))
        if self.config["replay"]:
            carried = self.memory.bring_back(carried)
        if last and last["next_state"] != step["state"]:
            last = carried = None
        if self.config["replay"]:
            carried = self.memory.remember(step, tail=carried or [])
            error = self.replay()
        else:
            carried = self.trace(step, last, carried)
            self.count_visit(step, self.counts["update"])
            _, error = self.update(step, self.counts["update"], eligible=carried)

        self.counts["update"] += 1
        if step["terminated"] or step["truncated"]:
            self.counts["episode"] += 1
        elif self.config["trace_decay"]:
            self.open_episodes[step["episode"]] = step, carried
        return error

    def with_features(self, transition):
        predicts, inputs = self.algorithm == "td0", self.config["inputs"]
        action = None if predicts else transition["action"]
        allowed = self.actions if predicts else transition["next_allowed_actions"]
        phi = features(inputs, transition["state"])
        return transition | {
            "action": action,
            "allowed": [one for one in self.actions if one in allowed],
            "phi": phi,
            "next_phi": features(inputs, transition["next_state"]),
            "cells": {(row, action): weight for row, weight in phi.items()},
        }

    def update(self, step, number, eligible, later_return=None):
        """q ← q + α δ z. Gives the target and δ."""
        table, judge = self.tables_for(number)
        ahead = 0 if step["terminated"] else self.next_value(step, table, judge)
        if later_return is not None:  # Peng's Q(λ)
            decay = self.config["trace_decay"]
            ahead = (1 - decay) * ahead + decay * later_return
        target = step["reward"] + self.config["gamma"] * ahead
        error = target - table.value(step["phi"], step["action"])
        for cell, z in eligible.items():
            if table is not judge and table.visits[cell] < z:  # The other table visited it.
                table.visits[cell] = 1
            table.q[cell] += self.rate("alpha", table.visits[cell]) * error * z
        return target, error

    def next_value(self, step, table, judge):
        """All that the algorithms differ in."""
        phi, allowed = step["next_phi"], step["allowed"]
        q = {action: table.value(phi, action) for action in allowed}
        match self.algorithm:
            case "td0":
                return q[None]
            case "q_learning":
                return max(q.values())
            case "sarsa":
                return table.value(phi, step["next_action"])
            case "expected_sarsa":
                visits = sum(phi[j] * table.visits[j, a] for j in phi for a in self.actions)
                epsilon = self.rate("epsilon", visits)
                return (1 - epsilon) * max(q.values()) + epsilon * sum(q.values()) / len(q)
            case "double_q":
                return judge.value(phi, max(q, key=q.get))
            case "fql":
                return self.greedy_value(phi, allowed)

    def greedy_value(self, phi, allowed):
        """Rules that vote share one best action. Otherwise each has its own."""
        if self.config["inference"] in ("strongest", "blend"):
            return sum(phi[j] * max(self.mean_value({j: 1}, a) for a in allowed) for j in phi)
        return max(self.mean_value(phi, action) for action in allowed)

    def mean_value(self, phi, action):
        return sum(table.value(phi, action) for table in self.tables) / len(self.tables)

    def tables_for(self, number):
        """The table that learns a transition, and the one that judges. double_q tosses a coin."""
        first, last = self.tables[0], self.tables[-1]
        if first is not last and uniform(self.config["seed"], FOR_THE_COIN, number, 0) < 0.5:
            return last, first
        return first, last

    def count_visit(self, step, number):
        table, _ = self.tables_for(number)
        for cell, weight in step["cells"].items():
            table.visits[cell] += weight

    def rate(self, name, visits):
        rate = self.config[name]
        if rate == "1/n":
            return 1 / visits if visits else 1
        if not isinstance(rate, dict):
            return rate
        n = visits if rate["per"] == "visit" else self.counts[rate["per"]]
        halving = rate["halves_after"] / (rate["halves_after"] + n) if rate["halves_after"] else 1
        return rate["end"] + (rate["start"] - rate["end"]) * rate["decay"] ** n * halving

    def trace(self, step, last, trace):
        """z ← min(γ λ z + φ, 1). Faint traces are dropped."""
        if not last or (self.algorithm in OFF_POLICY and self.explores(step, last["allowed"])):
            trace = {}
        inputs, decay = self.config["inputs"], self.config["gamma"] * self.config["trace_decay"]
        faintest = 1e-6 if inputs and inputs[0]["sets"] else 1e-12
        trace = {cell: z * decay for cell, z in trace.items() if z * decay >= faintest}
        for cell, weight in step["cells"].items():
            trace[cell] = min(trace.get(cell, 0) + weight, 1)
        return trace

    def explores(self, step, allowed):
        """Which ends the trace, in Watkins's Q(λ)."""
        return self.mean_value(step["phi"], step["action"]) < self.greedy_value(
            step["phi"], allowed
        )

    def replay(self):
        """Learn the newest transition and `replay` others. Gives the newest one's δ."""
        self.count_visit(self.memory.steps[-1], len(self.memory.steps) - 1)
        random = partial(uniform, self.config["seed"], FOR_REPLAY, self.counts["update"])
        target, errors = None, []
        for number, leads_on in self.memory.sweeps(1 + self.config["replay"], random):
            step = self.memory.steps[number]
            target, error = self.update(step, number, step["cells"], target if leads_on else None)
            errors.append(error)
        return errors[0]

    def revise_initial_value(self, step):
        """While warming up, a new initial value restarts the table. Its visits stay."""
        if self.counts["update"] >= (100 if self.config["replay"] else 1):
            return
        self.rewards["final" if step["terminated"] else "mid-episode"].append(step["reward"])
        if (value := self.typical_value()) != self.initial_value:
            self.initial_value = value
            self.tables[0].q = defaultdict(lambda: value)

    def typical_value(self):
        """What a middling reward is worth, if it is received for ever."""
        rewards = self.rewards["mid-episode"] or self.rewards["final"]
        low, high = min(rewards), max(rewards)
        if not self.rewards["mid-episode"]:
            return (low + high) / 2 if low < high else 0
        middling = 0.8 * high if low == high < 0 else (low + high) / 2
        return middling / max(1 - self.config["gamma"], 0.001)
