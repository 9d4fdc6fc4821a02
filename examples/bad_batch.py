"""Make an agent that has learned ten nightly batches, of which one is wrong.

A shop sends each customer an email or a coupon. The email earns more, but on the seventh night the
job forgets to subtract what a coupon costs. docs/journal.md finds that batch and undoes it.
"""

import random
import sys

from service.client import Client, QsteadError
from service.client.shapes import Transition

SALES = {"email": 5, "coupon": 24}  # on average, from one customer
COUPON_COST = 20
NIGHTS, CUSTOMERS, BAD_NIGHT = 10, 250, 7


def one_customer(rng: random.Random, coupon_cost: float) -> Transition:
    action = rng.choice(list(SALES))
    reward = rng.gauss(SALES[action], 3) - (coupon_cost if action == "coupon" else 0)
    return {"state": "regular", "action": action, "reward": round(reward, 2), "terminated": True}


def main() -> None:
    rng = random.Random(0)
    with Client() as client:
        agent = client.create(
            client.free_name("promo"), "q_learning", actions=[*SALES], alpha="1/n"
        )
        for night in range(1, NIGHTS + 1):
            cost = 0 if night == BAD_NIGHT else COUPON_COST
            agent.learn(one_customer(rng, cost) for _ in range(CUSTOMERS))
    print(f"{agent.name} has learned {NIGHTS} batches.")


if __name__ == "__main__":
    try:
        main()
    except QsteadError as error:
        sys.exit(f"Error: {error}")
