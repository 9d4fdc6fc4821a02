"""Small finite MDPs: the commute, and three from Sutton and Barto's chapter 6."""

from itertools import pairwise

from service.environments.finite import Finite
from service.schemas.environments import MdpOutcome

WIND = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)
WINDY_LAYOUT = ["F" * 10] * 3 + ["SFFFFFFGFF"] + ["F" * 10] * 3


def commute() -> Finite:
    side_road = MdpOutcome(state="side_road", reward=-2, reward_std=1, next_state="highway")
    highway = MdpOutcome(state="highway", reward=5, reward_std=1, terminated=True)
    return Finite.of([side_road, highway], {"side_road": 1})


def random_walk() -> Finite:
    """Example 6.2."""
    line = ["left", "A", "B", "C", "D", "E", "right"]
    moves = [*pairwise(line[1:]), *pairwise(reversed(line[:-1]))]
    outcomes = [
        MdpOutcome(
            state=state,
            probability=0.5,
            reward=int(following == "right"),
            next_state=following,
            terminated=following in ("left", "right"),
        )
        for state, following in moves
    ]
    return Finite.of(outcomes, {"C": 1}, line[1:-1])


def windy_gridworld() -> Finite:
    """Example 6.5. The states count along the rows, from the top left."""
    squares, height, width = "".join(WINDY_LAYOUT), len(WINDY_LAYOUT), len(WIND)
    moves = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}
    outcomes = []
    for state in (i for i, square in enumerate(squares) if square != "G"):
        row, column = divmod(state, width)
        for action, (down, right) in moves.items():
            to_row = min(max(row + down - WIND[column], 0), height - 1)
            following = to_row * width + min(max(column + right, 0), width - 1)
            ends = squares[following] == "G"
            outcomes.append(
                MdpOutcome(
                    state=state, action=action, reward=-1, next_state=following, terminated=ends
                )
            )
    return Finite.of(outcomes, {str(squares.index("S")): 1}, range(len(squares)))


def maximization_bias() -> Finite:
    """Example 6.7. Going left loses 0.1 on average, but some action in B always looks lucky.

    The book gives B "many" actions; here it has ten.
    """
    outcomes = [
        MdpOutcome(state="A", action="left", next_state="B"),
        MdpOutcome(state="A", action="right", terminated=True),
    ]
    outcomes += [
        MdpOutcome(state="B", action=f"bet_{i}", reward=-0.1, reward_std=1, terminated=True)
        for i in range(10)
    ]
    return Finite.of(outcomes, {"A": 1})
