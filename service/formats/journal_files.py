"""The journal as CSV, JSON or Parquet, written so that an import reads it back unchanged."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from service.errors import Invalid, quoted
from service.formats import cells
from service.formats.exact_text import exact_labels, guarded
from service.formats.sandbox import Sandbox, literal, sandbox
from service.formats.sheet import Coded, Column, Sheet, parsed
from service.formats.states import read_points
from service.learning import masks
from service.learning.jit import ActionNumbers, Bools
from service.learning.masks import Masks
from service.learning.transition_arrays import NO_ACTION
from service.learning.transitions import Transitions
from service.schemas.experience import SOURCES
from service.schemas.imports import TableFormat
from service.schemas.labels import label
from service.spec.agent_spec import AgentSpec

COLUMNS = (
    *("version", "time", "source", "decision", "episode"),
    *("state", "action", "reward", "next_state", "terminated", "truncated"),
    *("next_action", "next_allowed_actions", "probability", "weight", "rule_actions"),
)
READ = COLUMNS[COLUMNS.index("episode") :]  # An import gives the others anew.
ROWS_AT_ONCE = 100_000
CHUNK = 2**20
_COPY_OPTIONS = {
    "csv": "FORMAT csv, HEADER false",
    "json": "FORMAT json",
    "parquet": "FORMAT parquet",
}


def write(batches: Iterable[Transitions], spec: AgentSpec, kind: TableFormat) -> Iterator[bytes]:
    """JSON is an array with an object on each line."""
    with sandbox() as box:
        files = (
            _write_part(box, batch.take(slice(start, start + ROWS_AT_ONCE)), spec, kind)
            for batch in batches
            for start in range(0, len(batch), ROWS_AT_ONCE)
        )
        if kind == "parquet":
            yield from _as_one_parquet_file(box, files)
        elif kind == "csv":
            yield ",".join(COLUMNS).encode() + b"\n"
            yield from (file.read_bytes() for file in files)
        else:
            opening = b"[\n"
            for file in files:
                yield opening + file.read_bytes().rstrip(b"\n").replace(b"\n", b",\n")
                opening = b",\n"
            yield b"[]\n" if opening == b"[\n" else b"\n]\n"


def _as_one_parquet_file(box: Sandbox, files: Iterable[Path]) -> Iterator[bytes]:
    """Its index comes last, so it is finished on disk before any of it is sent."""
    parts = [file.rename(box.folder / f"{i}.parquet") for i, file in enumerate(files)]
    rows = f"FROM read_parquet([{', '.join(map(literal, parts))}])"
    if not parts:
        rows = f"SELECT {', '.join(f'NULL::VARCHAR AS {name}' for name in COLUMNS)} LIMIT 0"
    whole = box.folder / "whole"
    box.run(f"COPY ({rows}) TO {literal(whole)} (FORMAT parquet)")
    with whole.open("rb") as file:
        yield from iter(lambda: file.read(CHUNK), b"")


def _write_part(box: Sandbox, rows: Transitions, spec: AgentSpec, kind: TableFormat) -> Path:
    """DuckDB gets numbers, and looks each text up in one list by its position."""
    rows, texts = rows.compacted(), list[str]()
    numbers = {name: rows.column(name) for name in ("version", "time", "decision", "reward")}
    numbers |= {name: rows.column(name) for name in ("terminated", "truncated", "probability")}
    numbers["weight"] = rows.column("weight")
    shown = {
        "time": "make_timestamp(time)::TIMESTAMPTZ",
        "decision": "nullif(decision, 0)",
        "probability": "CASE WHEN NOT isnan(probability) THEN probability END",
    }
    if kind != "parquet":
        shown["time"] = "strftime(make_timestamp(time), '%Y-%m-%dT%H:%M:%S.%fZ')"

    def text(name: str, values: Iterable[str], codes: Any, as_json: bool = False) -> None:
        """A code of −1 is an empty cell. With `as_json`, the values are JSON already."""
        numbers[name] = np.where(codes < 0, 0, codes.astype(np.int64) + len(texts) + 1)
        texts.extend(map(guarded, values) if kind == "csv" and not as_json else values)
        shown[name] = f"getvariable('texts')[{name}]"
        if as_json and kind == "json":
            shown[name] += "::JSON"

    text("source", SOURCES, rows.column("source"))
    text("episode", rows.episode_ids, rows.column("episode"))
    for name, is_absent in (
        ("state", np.zeros(len(rows), np.bool_)),
        ("next_state", rows.terminated),
    ):
        states = getattr(rows, name)
        if rows.is_labelled:
            text(name, rows.labels, np.where(is_absent, -1, states))
        else:
            numbers |= {f"{name}_{i}": column for i, column in enumerate(states.T)}
            point = f"[{', '.join(f'{name}_{i}' for i in range(states.shape[1]))}]"
            shown[name] = f"CASE WHEN NOT terminated THEN {point} END" if name != "state" else point
    actions = spec.actions.declared
    if kind == "json":
        text("action", *_done(rows, map(json.dumps, actions)), as_json=True)
        text("next_action", map(json.dumps, actions), _next_actions(rows), as_json=True)
    else:
        text("action", *_done(rows, spec.actions.labels))
        text("next_action", spec.actions.labels, _next_actions(rows))
    text("next_allowed_actions", *_allowed_lists(rows, actions), as_json=True)
    text("rule_actions", *_pick_lists(rows, actions), as_json=True)

    listing, part = box.folder / "texts.json", box.folder / "part"
    listing.write_text(json.dumps({"texts": texts}), encoding="ascii")
    options = f"columns = {{texts: 'VARCHAR[]'}}, maximum_object_size = {listing.stat().st_size}"
    source = f"read_json({literal(listing)}, {options})"
    box.run(f"SET VARIABLE texts = (SELECT texts FROM {source})")
    box.connection.register("rows", {name: np.ascontiguousarray(c) for name, c in numbers.items()})
    selected = ", ".join(f'{shown.get(name, name)} AS "{name}"' for name in COLUMNS)
    box.run(f"COPY (SELECT {selected} FROM rows) TO {literal(part)} ({_COPY_OPTIONS[kind]})")
    return part


def _done(rows: Transitions, actions: Iterable[str]) -> tuple[list[str], Any]:
    """The action that was taken: a declared one, or a blend's amount."""
    texts, codes = list(actions), rows.action.astype(np.int64)
    blended = np.flatnonzero(~np.isnan(rows.column("amount")))
    codes[blended] = len(texts) + np.arange(len(blended))
    return texts + list(map(repr, rows.column("amount")[blended].tolist())), codes


def _next_actions(rows: Transitions) -> Any:
    return np.where(rows.terminated, NO_ACTION, rows.next_action)


def _allowed_lists(rows: Transitions, actions: list[Any]) -> tuple[list[str], Any]:
    if rows.next_forbidden is None:
        return [], np.full(len(rows), -1)
    forbidden = masks.widened(rows.next_forbidden, masks.mask_bytes(len(actions)))
    distinct, codes = np.unique(forbidden, axis=0, return_inverse=True)
    allowed = masks.unpack(distinct, len(actions))
    lists = [label([actions[i] for i in np.flatnonzero(one)]) for one in allowed]
    return lists, np.where(masks.is_given(forbidden), codes, -1)


def _pick_lists(rows: Transitions, actions: list[Any]) -> tuple[list[str], Any]:
    if rows.picks is None:
        return [], np.full(len(rows), -1)
    distinct, codes = np.unique(rows.picks, axis=0, return_inverse=True)
    lists = [json.dumps([actions[i] for i in picks if i >= 0]) for picks in distinct.tolist()]
    return lists, np.where(rows.picks[:, 0] >= 0, codes, -1)


def is_journal(sheet: Sheet) -> bool:
    return {column.name for column in sheet.columns} >= set(COLUMNS)


def read(sheet: Sheet, spec: AgentSpec) -> Transitions:
    """Each row is one transition, in the file's order. Nothing is inferred from its neighbours."""
    column = {one.name: one for one in sheet.columns}
    sheet.load(column[name] for name in READ)
    if not sheet.rows:
        raise Invalid("has a header but no rows", "body")
    terminated = cells.flags(sheet, column["terminated"])
    reward = cells.numbers(sheet, column["reward"], None)
    sheet.refuse(np.isnan(reward), column["reward"], "is empty; fill it in, or remove the row")
    weight = cells.numbers(sheet, column["weight"], None)
    sheet.refuse(
        np.nan_to_num(weight, nan=1) != 1, column["weight"], "{} must be 1; repeat the row"
    )
    probability = cells.numbers(sheet, column["probability"], None)
    is_improbable = (probability < 0) | (probability > 1)
    sheet.refuse(is_improbable, column["probability"], "{} must be from 0 to 1")

    labels, state, next_state = _states(sheet, column, terminated, spec)
    episodes = exact_labels(sheet, column["episode"])
    transitions = Transitions(
        state=state,
        action=np.zeros(sheet.rows, np.int16),
        reward=reward,
        next_state=next_state,
        next_action=np.full(sheet.rows, NO_ACTION, np.int16),
        terminated=terminated,
        truncated=cells.flags(sheet, column["truncated"]),
        episode=episodes.codes.astype(np.int32),
        probability=None if np.isnan(probability).all() else probability,
        labels=labels,
        episode_ids=episodes.values,
    )
    if not spec.predicts:
        _add_actions(sheet, column, spec, transitions)
    return transitions


def _states(
    sheet: Sheet, column: dict[str, Column], terminated: Bools, spec: AgentSpec
) -> tuple[list[str], Any, Any]:
    labels: list[str] = []
    if spec.space.is_labelled:
        here, there = (
            exact_labels(sheet, column["state"]),
            exact_labels(sheet, column["next_state"]),
        )
        sheet.refuse(here.codes < 0, column["state"], "is empty; fill it in, or remove the row")
        position = {text: i for i, text in enumerate(here.values)}
        positions = [position.setdefault(text, len(position)) for text in there.values]
        labels, state = list(position), here.codes.astype(np.int32)
        next_state, is_absent = there.lookup(positions, -1).astype(np.int32), there.codes < 0
    else:
        points = read_points(
            sheet, [column["state"]], [column["next_state"]], spec.space.names, None
        )
        assert points.lacks_there is not None
        state, next_state, is_absent = points.here, points.there, points.lacks_there
    detail = "is empty, though the episode did not terminate; fill it in"
    sheet.refuse(is_absent & ~terminated, column["next_state"], detail)
    next_state[terminated] = state[terminated]
    return labels, state, next_state


def _add_actions(
    sheet: Sheet, column: dict[str, Column], spec: AgentSpec, transitions: Transitions
) -> None:
    def numbers(name: str, texts: Coded) -> ActionNumbers:
        return np.asarray(cells.action_numbers(sheet, column[name], texts, spec.actions))

    actions, is_blend = exact_labels(sheet, column["action"]), np.zeros(sheet.rows, np.bool_)
    if spec.learner.picks:
        picks = _picks(sheet, column["rule_actions"], spec)
        transitions.picks = picks if (picks >= 0).any() else None
        if spec.blends and transitions.picks is not None:
            is_blend = picks[:, 0] >= 0
            amounts = cells.numbers(sheet, column["action"], None)
            transitions.amount = np.where(is_blend, amounts, np.nan)
            used = set(actions.codes[~is_blend].tolist())
            actions = actions.mapped(t if i in used else None for i, t in enumerate(actions.values))
    transitions.action = numbers("action", actions)
    if transitions.picks is not None:
        transitions.action[is_blend] = transitions.picks[is_blend, 0]
    sheet.refuse(transitions.action < 0, column["action"], "is empty; fill in the action")

    transitions.next_action = numbers("next_action", exact_labels(sheet, column["next_action"]))
    if spec.algorithm.needs_next_action:
        lacking = (transitions.next_action < 0) & ~transitions.terminated
        sheet.refuse(lacking, column["next_action"], "is empty, and sarsa needs it")
    transitions.next_forbidden = _masks(sheet, column["next_allowed_actions"], spec)


def _lists(sheet: Sheet, column: Column, convert: Callable[[list[Any]], bytes]) -> Coded:
    """A column of JSON arrays, which Parquet holds as text."""

    def read(cell: str) -> bytes:
        value = parsed(cell)
        value = parsed(value) if isinstance(value, str) else value
        if not isinstance(value, list):
            raise Invalid(f"{quoted(cell)} must be a JSON array of actions")
        return convert(value)

    return sheet.convert(sheet.cells(column), column, read)


def _masks(sheet: Sheet, column: Column, spec: AgentSpec) -> Masks | None:
    coded = _lists(sheet, column, lambda allowed: spec.mask(allowed, column.name).tobytes())
    if not coded.values:
        return None
    distinct = b"".join([*coded.values, bytes(spec.learner.mask_bytes)])
    return np.frombuffer(distinct, np.uint8).reshape(-1, spec.learner.mask_bytes)[coded.codes]


def _picks(sheet: Sheet, column: Column, spec: AgentSpec) -> ActionNumbers:
    width = spec.learner.picks

    def numbered(picks: list[Any]) -> bytes:
        if len(picks) != width:
            raise Invalid(f"has {len(picks)} rules' actions, and this agent fires {width} at once")
        return np.array([spec.actions.find(one, column.name) for one in picks], np.int16).tobytes()

    coded = _lists(sheet, column, numbered)
    distinct = b"".join([*coded.values, np.full(width, NO_ACTION, np.int16).tobytes()])
    return np.frombuffer(distinct, np.int16).reshape(-1, width)[coded.codes]
