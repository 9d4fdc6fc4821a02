"""The example experiment shows what Sutton and Barto's figure 6.5 shows."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers import PATIENCE, environment, ok

EXAMPLE = Path(__file__).parents[2] / "examples" / "maximization_bias.py"


def test_going_left_is_a_mistake(keyed_server):
    solved = ok(keyed_server.api.get("/environments/MaximizationBias-v0/optimal?gamma=1"))
    a, b = solved["states"]
    assert a["action_values"] == pytest.approx({"left": -0.1, "right": 0})
    assert list(b["action_values"].values()) == pytest.approx([-0.1] * 10)


def test_q_learning_is_fooled_and_double_q_is_not(keyed_server):
    env = environment(url=keyed_server.url, api_key=keyed_server.settings["api_key"])
    command = [sys.executable, EXAMPLE, "--seeds=30"]
    out = subprocess.check_output(command, env=env, text=True, timeout=PATIENCE)
    rows = re.findall(r"^(\d+-\d+) +(\d+)% +(\d+)%$", out, re.M)
    q_learning = {episodes: int(share) for episodes, share, _ in rows}
    double_q = {episodes: int(share) for episodes, _, share in rows}

    assert q_learning["26-50"] > 70
    assert double_q["26-50"] < 35
    assert max(double_q.values()) <= 50
    assert q_learning["276-300"] < 25
    assert 2 < double_q["276-300"] < 12
    names = [one["name"] for one in keyed_server.api.items("/experiments")]
    assert not any(name.startswith("bias-") for name in names)
