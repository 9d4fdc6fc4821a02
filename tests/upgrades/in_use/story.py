"""What is done to the agents before and after an upgrade, through the public API only.

The fixtures record what a released version made of exactly this, so none of it may change.
"""

import random

from tests.servers import Agent, ok
from tests.upgrades.contents import contents

THREE, FORTY = [0, 1, 2], list(range(40))
SETS = [{"name": name, "low": 0, "high": 1, "sets": 3} for name in "xy"]
BINS = [{"name": name, "low": 0, "high": 1, "bins": 3} for name in "xy"]
RULES = [{"if": {"x": "high"}, "then": 1}]
POLE_INPUTS = [{"name": name, "sets": 2} for name in ("x", "v", "angle", "spin")]

# These learn from a client. Under replay their episodes come one after another.
TAUGHT = {
    "td_traces": {"algorithm": "td0", "trace_decay": 0.9, "alpha": "1/n"},
    "sarsa_traces": {"algorithm": "sarsa", "actions": THREE, "trace_decay": 0.8, "inputs": BINS},
    "wide_traces": {"algorithm": "q_learning", "actions": FORTY, "trace_decay": 0.8},
    "wide_replay": {
        "algorithm": "expected_sarsa",
        "actions": FORTY,
        "trace_decay": 0.6,
        "replay": 20,
        "initial_value": 1,
    },
    "fuzzy_traces": {"algorithm": "fql", "actions": THREE, "inputs": SETS, "replay": 0},
    "warming_up": {"algorithm": "fql", "actions": THREE, "inputs": SETS},
}
# These make decisions, and learn from their outcomes.
DECIDING = {
    "blend": {"algorithm": "fql", "inputs": SETS, "inference": "blend", "rules": RULES},
    "strongest": {"algorithm": "fql", "inputs": SETS, "inference": "strongest", "replay": 0},
    "tabular": {"algorithm": "q_learning", "trace_decay": 0.7, "epsilon": 0.4},
}
# These play on the server, and are left in mid-episode.
PLAYING = {
    "pole": {"algorithm": "fql", "environment": "CartPole-v1", "inputs": POLE_INPUTS},
    "cliff": {"algorithm": "sarsa", "environment": "CliffWalking-v1", "trace_decay": 0.5},
    "judge": {"algorithm": "td0", "environment": "CliffWalking-v1", "policy": {"agent": "cliff"}},
}


def place(rng, settings):
    if settings.get("inputs"):
        return [rng.randrange(-5, 106) / 100, rng.randrange(101) / 100]
    return f"s{rng.randrange(6)}"


def experience(name):
    """120 transitions. Some episodes are open after the first 60."""
    settings, rng = TAUGHT[name], random.Random(name)
    actions = settings.get("actions", THREE)
    replays = settings.get("replay", settings["algorithm"] == "fql")
    at, transitions = {}, []
    for i in range(120):
        episode = i // 25 if replays else rng.randrange(3)
        allowed = sorted({rng.choice(actions), rng.choice(actions[-2:])})
        state, action = at.pop(episode, None) or (place(rng, settings), rng.choice(actions))
        transition = {
            "episode": episode,
            "state": state,
            "action": action,
            "reward": rng.randrange(-10, 20 + i) / 10,
            "next_state": place(rng, settings),
            "next_action": rng.choice(allowed),
            "next_allowed_actions": allowed,
            "terminated": i % 25 == 24,
        }
        if not transition["terminated"]:
            at[episode] = transition["next_state"], transition["next_action"]
        transitions.append(transition)
    return transitions


def laps(start, end):
    """Round a ring of seven states. The reward drifts, so it matters which laps are remembered."""
    steps = range(start, end)
    return {
        "state": [i % 7 for i in steps],
        "action": [i % 2 for i in steps],
        "reward": [i // 1_000 for i in steps],
        "next_state": [(i + 1) % 7 for i in steps],
        "truncated": [i % 70 == 69 for i in steps],
    }


def log(episodes, seed):
    rng, lines = random.Random(seed), ["episode,state,action,reward"]
    for episode in episodes:
        for _ in range(4):
            lines.append(f"{episode},{rng.randrange(5) / 4},{rng.randrange(2)},{rng.randrange(9)}")
    return "\n".join(lines) + "\n"


def send_log(agent, episodes, seed, **params):
    sent = agent.api.post(f"{agent.path}/imports", content=log(episodes, seed), params=params)
    return {name: ok(sent)[name] for name in ("id", "applied", "duplicate", "known_episodes")}


def decide(agent, first, count):
    """The next steps of one episode. The last decision is left pending."""
    choices = []
    for i in range(first, first + count):
        state = place(random.Random(i), DECIDING[agent.name])
        decision = agent.post("/decisions", state=state, episode="visit")
        choices.append([decision["action"], decision["probability"]])
        if i < first + count - 1:
            report(agent, decision, i)
    return choices


def report(agent, decision, i):
    next_state = place(random.Random(i + 1), DECIDING[agent.name])
    outcome = {"reward": i % 5 - decision["action"], "next_state": next_state}
    return agent.post(f"/decisions/{decision['id']}/outcome", **outcome)["applied"]


def before_the_upgrade(api):
    for name, settings in TAUGHT.items():
        agent = api.agent(name=name, **settings)
        agent.learn(*experience(name)[:40])
        agent.post("/snapshots", name="early")
        agent.learn(*experience(name)[40:60])

    wrapped = api.agent("q_learning", "wrapped", actions=[0, 1], replay=20, trace_decay=0.5)
    wrapped.post("/transitions", columns=laps(0, 20_100))

    for name, settings in DECIDING.items():
        agent = api.agent(name=name, actions=[-1, 0, 1], **settings)
        decide(agent, 0, 12)
        agent.patch(frozen=True)  # So its pending decision never expires.

    for name, settings in PLAYING.items():
        api.agent(name=name, **settings).post("/step", steps=45)

    line = [{"name": "x", "low": 0, "high": 1, "sets": 3}]
    fitted = api.agent("q_learning", "fitted", actions=[0, 1], gamma=0.9)
    send_log(fitted, "abc", seed=1)
    send_log(fitted, "cd", seed=2)  # It supersedes episode c.
    for agent in (
        api.agent("q_learning", "fitted_then_online", actions=[0, 1], gamma=0.9),
        api.agent("fql", "fitted_rules", actions=[0, 1], inputs=line),
    ):
        send_log(agent, "abcde", seed=3)
        agent.learn({"state": 0.25, "action": 1, "reward": 3, "next_state": 0.5})
    replayed = api.agent("sarsa", "replayed", actions=[0, 1], trace_decay=0.5)
    send_log(replayed, "ab", seed=4, method="replay")
    replayed.post("/snapshots", name="early")
    send_log(replayed, "bc", seed=5, method="replay")


def after_the_upgrade(api):
    """Gives what the agents chose, and the tables that they reached."""
    reached = {}

    def note(agent, stage):
        shown = agent.get()
        reached[f"{agent.name}: {stage}"] = {
            "cells": agent.get("/table")["cells"],
            "played": agent.episodes(),
            **{name: shown[name] for name in ("updates", "episodes", "out_of_range")},
        }

    for name in TAUGHT:
        agent = Agent(api, name)
        agent.learn(*experience(name)[60:])
        note(agent, "went on")
        agent.post("/snapshots/early/restore")
        agent.learn(*experience(name)[40:70])
        note(agent, "went on from a snapshot")

    wrapped = Agent(api, "wrapped")
    wrapped.post("/transitions", columns=laps(20_100, 20_300))
    note(wrapped, "went on")

    for name in DECIDING:
        agent = Agent(api, name)
        agent.patch(frozen=False)
        pending = api.items(f"{agent.path}/decisions")  # An archive holds none.
        reached[f"{name}: applied"] = [report(agent, one, 11) for one in pending * 2]
        reached[f"{name}: chose"] = decide(agent, 12, 8)
        note(agent, "went on")

    for name in PLAYING:
        agent = Agent(api, name)
        agent.post("/step", steps=60)
        note(agent, "went on")

    fitted = Agent(api, "fitted")
    reached["fitted: imports"] = [send_log(fitted, "cd", seed=2), send_log(fitted, "ae", seed=6)]
    note(fitted, "fitted more")
    ok(api.delete(f"{fitted.path}/imports/{reached['fitted: imports'][0]['id']}"))
    note(fitted, "has the superseded episode back")

    for name in "fitted_then_online", "fitted_rules":
        agent = Agent(api, name)
        agent.learn({"state": 0.5, "action": 0, "reward": -2, "next_state": 0.25})
        note(agent, "went on")
        refusal = api.post(f"{agent.path}/imports", content=log("f", seed=7))
        reached[f"{name}: a fit over online learning"] = refusal.status_code
    agent = Agent(api, "fitted_then_online")
    send_log(agent, "f", seed=7, replace=True)
    note(agent, "fitted again")

    replayed = Agent(api, "replayed")
    reached["replayed: skips"] = send_log(replayed, "cd", seed=8, method="replay")
    note(replayed, "went on")
    replayed.post("/snapshots/early/restore")
    reached["replayed: again"] = send_log(replayed, "bc", seed=5, method="replay")
    note(replayed, "went on from a snapshot")
    return reached


def readings(server):
    """`contents`, with the tables, the TD errors and the decisions."""
    found = contents(server)
    for shown in server.api.items("/agents"):
        agent = Agent(server.api, shown["name"])
        found[f"{agent.name}/table"] = agent.get("/table")
        if not agent.name.startswith("fitted"):  # Version 0.1 showed zeros for a fit.
            found[f"{agent.name}/td-errors"] = agent.get("/td-errors")
        for status in "pending", "learned":
            decisions = server.api.items(f"{agent.path}/decisions", status=status)
            for decision in decisions:
                del decision["expires_at"]  # It moves while an agent is frozen.
            found[f"{agent.name}/{status}"] = decisions
    return found
