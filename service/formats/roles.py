"""Which column of a log plays which part, and what the options say of its states."""

import re
from collections.abc import Sequence
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from service.errors import Invalid, quoted
from service.formats.sheet import Column, Sheet, tidy
from service.schemas.common import Moderate, State
from service.schemas.imports import LogOptions
from service.schemas.labels import label
from service.spec.agent_spec import AgentSpec

Roles = dict[str, list[Column]]

_SEVERAL = ("state", "next_state", "episode", "order_by")
_SINGLE = ("action", "reward", "cost", "next_action", "probability", "terminated", "truncated")
_BASIC = ("state", "action", "reward", "episode")  # Their columns may play other parts too.
_NEXT_STATE_NAMES = ("sp", "s'", "s2", "s_next", "next_s", "next", "new_state", "next_obs")


def expected_names(options: LogOptions, spec: AgentSpec) -> list[str]:
    given = [getattr(options, role) or role for role in _SEVERAL + _SINGLE]
    return [*given, *",".join(given).split(","), *spec.space.names]


def assign(sheet: Sheet, options: LogOptions, spec: AgentSpec) -> Roles:
    """Only the parts that some column plays. Raises unless they make whole transitions."""
    if sum(map(bool, (options.reward, options.cost, options.rewards))) > 1:
        raise Invalid("give only one of reward, cost and rewards", "reward")
    if spec.space.names and (options.terminal or options.rewards):
        detail = (
            "names states, which an agent with inputs has not; use columns for ends and rewards"
        )
        raise Invalid(detail, "terminal" if options.terminal else "rewards")

    unused = {"action", "probability"} if spec.predicts else set()
    unused |= set() if spec.algorithm.needs_next_action else {"next_action"}
    roles = {
        role: _named(sheet, text, role)
        for role in _SEVERAL + _SINGLE
        if role not in unused and (text := getattr(options, role))
    }
    if options.rewards or options.cost:
        unused.add("reward")
    if options.rewards or options.reward or sheet.find("reward"):
        unused.add("cost")
    taken = {column for columns in roles.values() for column in columns}
    for role in _SEVERAL + _SINGLE:
        if role not in roles.keys() | unused:
            columns = _by_default(sheet, role, spec.space.names)
            if columns and (role in _BASIC or taken.isdisjoint(columns)):
                roles[role] = columns
    _check(sheet, roles, options, spec)
    return roles


def _named(sheet: Sheet, text: str, role: str) -> list[Column]:
    names = text.split(",") if role in _SEVERAL and not sheet.find(text) else [text]
    if len(names) > 32:
        raise Invalid("names more than 32 columns", role)
    for name in names:
        if not sheet.find(name):
            raise sheet.lacks(f"there is no column {quoted(name)}", role)
    return _found(sheet, names)


def _found(sheet: Sheet, names: Sequence[str]) -> list[Column]:
    """All of them, or none."""
    columns = [column for name in names if (column := sheet.find(name))]
    return columns if len(columns) == len(names) else []


def _by_default(sheet: Sheet, role: str, inputs: list[str]) -> list[Column]:
    prefix = {"state": "", "next_state": "next_"}.get(role)
    by_input = [] if prefix is None else _found(sheet, [prefix + name for name in inputs])
    return by_input or _found(sheet, [role])


def _check(sheet: Sheet, roles: Roles, options: LogOptions, spec: AgentSpec) -> None:
    for role in ["state"] + ["action"] * (not spec.predicts):
        if role not in roles:
            raise sheet.lacks(f"say which column has it, as {role}=NAME", role)
    if not (options.rewards or roles.keys() & {"reward", "cost"}):
        raise sheet.lacks("add reward=COLUMN, cost=COLUMN or rewards=STATE:1", "reward")
    if not (options.continuing or roles.keys() & {"episode", "next_state", "terminated"}):
        mends = "episode=COLUMN or next_state=COLUMN, or continuing=true for one endless sequence"
        raise sheet.lacks(f"nothing says what follows a row; add {mends}", "episode")

    spare = set(sheet.columns).difference(*roles.values())
    if sheet.find("done") in spare and not (options.terminal or "terminated" in roles):
        raise Invalid(
            "the column 'done' does not say how an episode ended; add terminated=done if "
            "nothing more could be earned, or truncated=done if it was cut short",
            "terminated",
        )
    if "next_state" not in roles and not (options.continuing or "episode" in roles):
        for column in spare.intersection(map(sheet.find, _NEXT_STATE_NAMES)):
            detail = f"add next_state={column.name}, or continuing=true to use the next row's state"
            raise Invalid(detail, "next_state")

    inputs = spec.space.names
    for role in "state", "next_state":
        if inputs and len(roles.get(role, inputs)) not in (1, len(inputs)):
            raise Invalid(f"name a column for each of the inputs {inputs}, in that order", role)
    if not inputs and len(roles.get("next_state", roles["state"])) != len(roles["state"]):
        raise Invalid("must name as many columns as `state` does", "next_state")


def terminal_states(text: str | None) -> set[str]:
    if not text or not text.lstrip().startswith("["):
        return set(filter(None, map(tidy, (text or "").split(","))))
    try:
        return {label(state, "terminal") for state in TypeAdapter(list[State]).validate_json(text)}
    except ValidationError:
        raise Invalid("must be like paid,churned or a JSON array of states", "terminal") from None


def state_rewards(text: str) -> dict[str, float]:
    adapter = TypeAdapter(dict[str, Moderate])
    with suppress(ValueError):
        if text.lstrip().startswith("{"):
            return adapter.validate_json(text)
        pairs = [re.split(r"[:=](?=[^:=]*$)", pair) for pair in text.split(",")]
        return adapter.validate_python({tidy(state): float(reward) for state, reward in pairs})
    raise Invalid("must be like paid:1,churned:-5 or a JSON object of numbers", "rewards")
