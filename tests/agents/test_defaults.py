"""With nothing set, agents learn. The seeds are not those of the published results."""

import numpy as np
import pytest

from tests import control, tasks
from tests.servers import ok


@pytest.mark.parametrize("task", tasks.TUNED_ON + tasks.HELD_OUT, ids=lambda task: task.__name__)
def test_fuzzy_defaults_get_90_percent_of_the_way(task):
    assert np.median(control.scores(task, range(5))) >= 0.9


def test_the_scale_of_rewards_changes_no_decision():
    tables = []
    for scale in 2.0**-20, 2.0**20:
        learner = control.InProcess(control.design_for(tasks.Inventory, 0))
        control.train(learner, tasks.Inventory, 0, scale)
        tables.append(learner.agent.learner.table.q / scale)
    assert np.array_equal(*tables)


def test_decisions_over_http_learn_what_was_scored(api, monkeypatch):
    class OverHttp:
        def decide(self, state, explore):
            self.decision = agent.post("/decisions", state=state, explore=explore)
            return self.decision["action"]

        def report(self, **outcome):
            agent.post(f"/decisions/{self.decision['id']}/outcome", **outcome)

    monkeypatch.setattr(control, "TRANSITIONS", 200)
    design = control.design_for(tasks.Servo, 0)
    agent, local = api.agent(**design), control.InProcess(design)
    for learner in OverHttp(), local:
        control.train(learner, tasks.Servo, 0)
    stored = [list(row["action_values"].values()) for row in agent.rows()]
    assert stored == local.agent.learner.table.q.tolist()


@pytest.mark.parametrize(
    ("environment", "least"),
    [
        ("CartPole-v1", 497),
        ("MountainCar-v0", -110),
        ("Acrobot-v1", -100),
        ("Pendulum-v1", -400),
        ("MountainCarContinuous-v0", 90),
    ],
)
def test_fuzzy_presets(api, environment, least):
    agent = api.agent("fql", environment=environment)
    agent.run()
    assert agent.post("/evaluate", episodes=20)["mean_return"] >= least


@pytest.mark.parametrize(
    "environment",
    ["FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "Taxi-v4", "WindyGridworld-v0"],
)
def test_tabular_presets_come_within_one_percent(api, environment):
    agent = api.agent("q_learning", environment=environment)
    agent.run()
    gap = agent.get("/gap")
    assert gap["policy_value"] == pytest.approx(gap["optimal_value"], rel=0.01)
    ok(api.delete(agent.path))


@pytest.mark.parametrize(
    ("environment", "values"),
    [
        ("Commute-v0", {"side_road": 3, "highway": 5}),
        ("RandomWalk-v0", {state: i / 6 for i, state in enumerate("ABCDE", 1)}),
    ],
)
def test_td0_converges(api, environment, values):
    agent = api.agent("td0", environment=environment)
    agent.run()
    assert {state: agent.value(state)["value"] for state in values} == pytest.approx(
        values, abs=0.05
    )
