"""Sutton and Barto's figure 6.5: Q-learning is fooled by noise, and Double Q-learning is not.

From the state A, going right ends the episode with nothing. Going left leads to ten bets that each
lose 0.1 on average, so left is a mistake. But the largest of ten noisy estimates is usually above
0, and Q-learning takes that maximum for the truth.

Start `qstead serve`, then run this file. It deletes its experiments when it has read them.
"""

import argparse
import secrets
import statistics
import sys

from service.client import Client, QsteadError

ALGORITHMS = ("q_learning", "double_q")
SETTINGS = {"environment": "MaximizationBias-v0", "alpha": 0.1, "epsilon": 0.1, "gamma": 1}
EPISODES = 300
SEEDS_PER_EXPERIMENT = 250  # An experiment holds at most 500 runs.


def share_going_left(client: Client, seeds: range) -> dict[str, list[float]]:
    """For each algorithm and each episode, the share of the seeds that went left."""
    lefts = {algorithm: [0] * EPISODES for algorithm in ALGORITHMS}
    for first in range(0, len(seeds), SEEDS_PER_EXPERIMENT):
        name = f"bias-{secrets.token_hex(4)}"
        experiment = {
            "name": name,
            "base": SETTINGS,
            "variants": {algorithm: {"algorithm": algorithm} for algorithm in ALGORITHMS},
            "seeds": seeds[first : first + SEEDS_PER_EXPERIMENT],
            "episodes": EPISODES,
        }
        client.request("POST", "/experiments", experiment)
        try:
            for variant in client.request("GET", f"/experiments/{name}")["variants"]:
                for run in variant["runs"]:
                    for i, left in enumerate(went_left(client, run["id"])):
                        lefts[variant["name"]][i] += left
        finally:
            client.request("DELETE", f"/experiments/{name}")
    return {name: [count / len(seeds) for count in counts] for name, counts in lefts.items()}


def went_left(client: Client, run_id: str) -> list[bool]:
    """For each of a run's episodes. Going right takes one step, and going left two."""
    run = client.wait(run_id)
    if run["status"] != "succeeded":
        raise QsteadError(f"the run of {run['agent']} is {run['status']}")
    return [episode["steps"] == 2 for episode in client.agent(run["agent"]).episodes()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100, help="runs of each algorithm")
    seeds = range(parser.parse_args().seeds)
    if not seeds:
        parser.error("--seeds must be 1 or more")

    with Client() as client:
        shares = share_going_left(client, seeds)
    print("Episodes that go left. Exploring alone accounts for 5%.")
    print(f"{'episodes':<10}" + "".join(f"{algorithm:>12}" for algorithm in ALGORITHMS))
    for first in range(0, EPISODES, 25):
        means = [statistics.fmean(shares[name][first : first + 25]) for name in ALGORITHMS]
        stretch = f"{first + 1}-{first + 25}"
        print(f"{stretch:<10}" + "".join(f"{mean:>12.0%}" for mean in means))


if __name__ == "__main__":
    try:
        main()
    except QsteadError as error:
        sys.exit(f"Error: {error}")
