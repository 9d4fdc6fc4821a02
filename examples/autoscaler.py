"""An autoscaler that learns on the job, beside a threshold rule and its own frozen expert rules.

Start `qstead serve`, then run this file. docs/control.md walks through it.
"""

import argparse
import itertools
import math
import random
import statistics
import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from service.client import Agent, Client, QsteadError
from service.client.shapes import Outcome, Settings

TICKS_A_DAY = 144  # a decision every ten minutes
HOURS_A_TICK = 24 / TICKS_A_DAY
REPORT_DELAY = 3  # ticks until the monitoring system has a tick's figures

CAPACITY = 100  # requests a second, for each replica
FEWEST, MOST = 2, 30  # replicas
IDLE_LATENCY, SLO = 40, 200  # milliseconds
PENALTY = 5  # A tick over the SLO costs as much as this many replica-hours.

ACTIONS = [-1, 0, 1, 2]  # replicas to add
TUNING_SEEDS = (1, 2, 3)  # the loads on which the threshold rule and SETTINGS are tuned

SETTINGS: Settings = {
    "actions": ACTIONS,
    "inputs": [
        {
            "name": "utilization",
            "sets": [
                {"name": "low", "points": [0, 0, 0.55, 0.65]},
                {"name": "fine", "points": [0.55, 0.65, 0.75]},
                {"name": "high", "points": [0.65, 0.75, 0.85]},
                {"name": "critical", "points": [0.75, 0.85, 2, 2]},
            ],
        },
        {"name": "hour", "low": 0, "high": 24, "sets": 9},
    ],
    "rules": [
        {"if": {"utilization": "low"}, "then": -1},
        {"if": {"utilization": "fine"}, "then": 0},
        {"if": {"utilization": "high"}, "then": 1},
        {"if": {"utilization": "critical"}, "then": 2},
    ],
    "gamma": 0.5,  # An action shows its worth within a few ticks.
    "epsilon": {"start": 0.1, "halves_after": 200, "per": "update"},  # Explore gently.
}


class Tick(NamedTuple):
    violated: bool
    replica_hours: float
    idle_hours: float

    @property
    def reward(self) -> float:
        """Busy replicas are left out: no action changes their cost, so it is only noise."""
        return -self.idle_hours - PENALTY * self.violated


class Service:
    """A queue under a daily load. A seed gives the same load whatever the controller does."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.ticks, self.replicas, self.drift = 0, 5, 0.0
        self.utilization = 0.6

    @property
    def state(self) -> dict[str, float]:
        return {"utilization": self.utilization, "hour": self.ticks % TICKS_A_DAY * HOURS_A_TICK}

    @property
    def allowed(self) -> list[int]:
        """The guard rails, for every controller: stay in bounds, and never shrink into the SLO."""
        load = self.utilization * self.replicas
        return [
            action
            for action in ACTIONS
            if FEWEST <= self.replicas + action <= MOST
            and (action >= 0 or latency(load / (self.replicas + action)) <= SLO)
        ]

    def advance(self, action: int) -> Tick:
        self.replicas += action
        self.ticks += 1
        self.drift = 0.9 * self.drift + self.random.gauss(0, 0.04)
        load = usual_load(self.state["hour"]) * math.exp(self.drift)
        self.utilization = load / (CAPACITY * self.replicas)
        hours = self.replicas * HOURS_A_TICK
        return Tick(latency(self.utilization) > SLO, hours, hours * (1 - self.utilization))


def usual_load(hour: float) -> float:
    """Requests a second: a quiet night, a rush at nine, and a long evening."""

    def peak(at: float, width: float) -> float:
        return math.exp(-(((hour - at + 12) % 24 - 12) ** 2) / (2 * width**2))

    return 300 + 800 * peak(9.5, 1.2) + 500 * peak(13.5, 2) + 900 * peak(19.5, 2)


def latency(utilization: float) -> float:
    return IDLE_LATENCY / (1 - utilization) if utilization < 1 else math.inf


Controller = Callable[[Service], Tick]  # It takes a service through one tick.


class Score(NamedTuple):
    violations: float  # the share of ticks
    cost: float  # replica-hours a day

    @property
    def total(self) -> float:
        return self.cost + PENALTY * self.violations * TICKS_A_DAY


def score(control: Controller, service: Service, days: int) -> Score:
    ticks = [control(service) for _ in range(days * TICKS_A_DAY)]
    violations = statistics.fmean(tick.violated for tick in ticks)
    return Score(violations, sum(tick.replica_hours for tick in ticks) / days)


@dataclass
class ThresholdRule:
    """Each threshold that the utilization is above moves the action one place up."""

    thresholds: tuple[float, ...]

    def __call__(self, service: Service) -> Tick:
        wish = ACTIONS[sum(service.utilization > one for one in self.thresholds)]
        return service.advance(min(service.allowed, key=lambda action: abs(action - wish)))


def best_threshold_rule(days: int) -> ThresholdRule:
    """A rival worth beating: the best on a grid, by the measure that all are judged by."""
    grid = [percent / 100 for percent in range(50, 90, 5)]
    rules = map(ThresholdRule, itertools.combinations_with_replacement(grid, len(ACTIONS) - 1))
    return min(
        rules, key=lambda rule: sum(score(rule, Service(seed), days).total for seed in TUNING_SEEDS)
    )


@dataclass
class Follower:
    """Asks an agent what to do, and tells it nothing."""

    agent: Agent

    def __call__(self, service: Service) -> Tick:
        decision = self.agent.decide(service.state, allowed_actions=service.allowed, explore=False)
        return service.advance(decision["action"])


class Learner:
    """Asks an agent what to do, and tells it what followed when the figures are in."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.unreported: deque[tuple[str, Outcome]] = deque()

    def __call__(self, service: Service) -> Tick:
        decision = self.agent.decide(service.state, allowed_actions=service.allowed)
        tick = service.advance(decision["action"])
        outcome: Outcome = {
            "reward": tick.reward,
            "next_state": service.state,
            "next_allowed_actions": service.allowed,
        }
        self.unreported.append((decision["id"], outcome))
        self.report(but=REPORT_DELAY)
        return tick

    def report(self, but: int = 0) -> None:
        while len(self.unreported) > but:
            decision_id, outcome = self.unreported.popleft()
            self.agent.report(decision_id, **outcome)


def compare(controllers: dict[str, Controller], periods: int, days: int, seed: int) -> None:
    """Each controls its own copy of the service."""
    services = {name: Service(seed) for name in controllers}
    print(f"{'days':7}{'controller':22}{'SLO violations':>15}{'cost':>8}{'total':>8}")
    for first in range(1, periods * days, days):
        period = f"{first}-{first + days - 1}"
        for name, control in controllers.items():
            got = score(control, services[name], days)
            print(f"{period:7}{name:22}{got.violations:15.1%}{got.cost:8.1f}{got.total:8.1f}")
        print(flush=True)
    print(f"Cost is replica-hours a day. The total adds {PENALTY} for each tick over the SLO.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the load and of exploring")
    parser.add_argument("--brief", action="store_true", help="two days, not three weeks")
    arguments = parser.parse_args()
    periods, days = (1, 2) if arguments.brief else (3, 7)

    with Client() as client:
        settings = SETTINGS | {"seed": arguments.seed}
        agent = client.create(client.free_name("autoscaler"), "fql", **settings)
        expert = agent.clone(client.free_name(f"{agent.name}-expert"))
        expert.change(frozen=True)
        learner = Learner(agent)
        controllers: dict[str, Controller] = {
            "threshold rule, tuned": best_threshold_rule(days),
            "expert rules, frozen": Follower(expert),
            "qstead, learning": learner,
        }
        compare(controllers, periods, days, arguments.seed)
        learner.report()

        print("\nWhere experience has most often overruled the expert:")
        changed = [rule for rule in agent.rules() if rule["action"] != rule["expert_action"]]
        for rule in sorted(changed, key=lambda rule: -rule["visits"])[:5]:
            print(f"  {rule['sentence']}, not {rule['expert_action']}")
        print(f"All of its rules: qstead rules {agent.name}")


if __name__ == "__main__":
    try:
        main()
    except QsteadError as error:
        sys.exit(f"Error: {error}")
