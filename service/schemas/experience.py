"""An agent's journal: narrowing it, learning it again, and what it says of rewards."""

from datetime import datetime
from typing import Annotated, Literal, get_args

from pydantic import AwareDatetime, Field, StrictBool

from service.schemas.agents import AgentOptions, PolicySpec
from service.schemas.common import Model, Name, Number, Whole, examples
from service.schemas.imports import Method, TableFormat

# Where a transition came from. The journal stores a position in this list, so add only at its end.
# The first stands wherever none is stored.
Source = Literal["batch", "import", "agent", "explore", "baseline", "override"]
SOURCES: tuple[Source, ...] = get_args(Source)

Version = Annotated[int, Field(ge=0, lt=2**53)]


class Span(Model):
    """Some of the journal. All four ends are included, and each may be left out."""

    from_version: Version | None = None
    to_version: Version | None = None
    since: AwareDatetime | None = None
    """A time with its zone, such as 2027-01-03T00:00:00Z."""
    until: AwareDatetime | None = None


class ExperienceQuery(Span):
    format: TableFormat = "json"


class RewardsQuery(Span):
    points: Annotated[int, Field(ge=1, le=10_000)] = 100
    """The most points to give for each source."""


class Relearn(Model):
    model_config = examples({"without": [{"from_version": 1, "to_version": 1}]})

    without: list[Span] = Field(default_factory=list, max_length=1_000)
    """Experience to leave out."""
    settings: AgentOptions = Field(default_factory=AgentOptions)
    """Settings to change. The others stay as they are."""
    name: Name | None = None
    """Make a new agent, and leave this one untouched."""
    method: Method | None = None
    """`fit` or `replay` everything, logs and live experience alike. Left out, as it was learned."""
    snapshot: Name | None = None
    """Start from this snapshot, and learn only what came after it."""
    partial: StrictBool = False
    """Go ahead though the journal lacks some of what the agent has learned."""


class MeanReward(Model):
    count: Whole
    mean: float | None
    """Null if it is too large for a 64-bit number."""
    standard_error: float | None
    """Null for a single reward."""
    low: float | None
    """With `high`, a 95% interval."""
    high: float | None


class RewardPoint(MeanReward):
    from_version: Whole
    to_version: Whole
    since: datetime
    until: datetime


class SourceRewards(MeanReward):
    """All of one source's rewards, and the same in stretches."""

    source: Source
    points: list[RewardPoint]


class Interval(Model):
    value: float
    low: float | None
    """Null, with `high`, where the error cannot be estimated."""
    high: float | None


Verdict = Literal["better", "worse", "unclear"]


class RolloutResult(Model):
    """The total reward of an episode, in the two groups into which `rollout` drew them."""

    share: float
    """The latest `rollout` in the span. Only the episodes drawn at that share are compared."""
    agent: MeanReward
    """With its exploring, and the baseline's actions in states that it knew nothing about."""
    baseline: MeanReward
    gain: Interval
    verdict: Verdict


class Rewards(Model):
    version: Whole
    sources: list[SourceRewards]
    rollout: RolloutResult | None
    """Null until a `rollout` between 0 and 1 has given outcomes in both groups."""
    pending_decisions: Whole
    expired_decisions: Whole
    """In the agent's whole life."""
    trimmed_through: Whole
    """The journal lacks live experience up to this version; 0 if it has lost none."""


class EstimateRequest(Span):
    model_config = examples({"policy": "best", "confidence": 0.95})

    policy: Literal["best", "logged"] | PolicySpec = "best"
    """`best` is the agent's own `best_action`."""
    confidence: Annotated[Number, Field(ge=0.5, le=0.9999)] = 0.95


class Estimate(Interval):
    """The discounted return from where episodes begin; with no episodes, from any logged state."""

    logged: Interval
    gain: Interval
    verdict: Verdict
    reason: str | None
    """Why the verdict is `unclear`."""
    support: float
    """The share of the policy's choices for which the journal has evidence."""
    episodes: Whole
    confidence: float
    gamma: float
    version: Whole
