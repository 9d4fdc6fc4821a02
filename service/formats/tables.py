"""A table of values as CSV, JSON or Parquet, written so that it reads back unchanged."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, Any, NamedTuple

import numpy as np
import orjson

from service.errors import Invalid, TooLarge, quoted
from service.formats import cells
from service.formats.exact_text import exact_labels, guarded, unguarded
from service.formats.sandbox import literal, sandbox
from service.formats.sheet import Coded, Column, Sheet, open_sheet
from service.formats.sources import loose, unpacked
from service.learning.checkpoint import PENALTY, STANDARD_ERROR, Cells
from service.learning.jit import Floats
from service.schemas.imports import Decimal
from service.spec.agent_spec import AgentSpec

DOCUMENT_BYTES = 128 * 2**20

_FIELDS = ("state", "action", "value", "visits")
_FIT_FIELDS = (STANDARD_ERROR, PENALTY)  # These follow, for a table that holds a fit.
_TOTAL = r"(grand)?totals?:?|sum:?|all"
_PAGE = 20_000


class TableFile(NamedTuple):
    labels: list[str]
    cells: Cells  # in order; a state is a position among the labels
    tried_only: bool | None  # None if the file does not say


def _fields(values: TableFile) -> tuple[str, ...]:
    return _FIELDS + _FIT_FIELDS if PENALTY in values.cells.extra else _FIELDS


def _records(values: TableFile, states: list[str], actions: list[Any]) -> Iterator[tuple[Any, ...]]:
    cells = values.cells
    columns = [cells.state, cells.action, cells.value, cells.visits]
    if PENALTY in cells.extra:
        errors = cells.extra[STANDARD_ERROR]
        columns += np.where(np.isnan(errors), np.array(None), errors), cells.extra[PENALTY]
    for at in range(0, len(cells.state), _PAGE):
        state, action, *numbers = (column[at : at + _PAGE].tolist() for column in columns)
        texts = map(states.__getitem__, state), map(actions.__getitem__, action)
        yield from zip(*texts, *numbers, strict=True)


def _objects(values: TableFile, actions: list[Any]) -> Iterator[dict[str, Any]]:
    fields = _fields(values)
    for record in _records(values, values.labels, actions):
        yield dict(zip(fields, record, strict=True))


def _joined(items: Iterable[Any], separator: bytes) -> bytes:
    """As JSON. `join` would hold every piece at once, each in a buffer of kilobytes."""
    text = bytearray()
    for item in items:
        text += orjson.dumps(item) + separator
    return bytes(text.removesuffix(separator))


def write_json(values: TableFile, spec: AgentSpec, agent: str, version: int) -> bytes:
    declared = [orjson.Fragment(json.dumps(action)) for action in spec.actions.declared]
    listed = _joined(_objects(values, [None] if spec.predicts else declared), b",")
    about = {"agent": agent, "version": version, "tried_only": values.tried_only}
    return orjson.dumps(about | {"cells": orjson.Fragment(b"[%s]" % listed)})


def write_parquet(values: TableFile, spec: AgentSpec) -> bytes:
    actions: list[Any] = [None] if spec.predicts else spec.actions.labels
    types = dict.fromkeys(_fields(values), "DOUBLE") | {"state": "VARCHAR", "action": "VARCHAR"}
    with sandbox() as box:
        lines, table = box.folder / "cells.json", box.folder / "table.parquet"
        lines.write_bytes(_joined(_objects(values, actions), b"\n"))
        rows = f"read_json({literal(lines)}, format = 'newline_delimited', columns = {types})"
        box.run(f"COPY (FROM {rows}) TO {literal(table)} (FORMAT parquet)")
        return table.read_bytes()


def write_csv(values: TableFile, spec: AgentSpec, wide: bool) -> bytes:
    """Wide, it has a column for each action, no visits, and a blank where there is no cell."""
    states = list(map(guarded, values.labels))
    actions = [""] if spec.predicts else list(map(guarded, spec.actions.labels))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if wide:
        grid = np.full((len(states), spec.columns), None)
        grid[values.cells.state, values.cells.action] = values.cells.value
        writer.writerow(["state", *(["value"] if spec.predicts else actions)])
        used = np.unique(values.cells.state).tolist()
        writer.writerows([states[state], *grid[state]] for state in used)
    else:
        writer.writerow(_fields(values))
        writer.writerows(_records(values, states, actions))
    return text.getvalue().encode()


def read_table(upload: IO[bytes], spec: AgentSpec, decimal: Decimal | None) -> TableFile:
    """Long or wide, in any format. A cell with no count of visits gets 1, so that it is tried."""
    upload, tried_only = _document_as_lines(upload)
    expected = [*_FIELDS, *map(guarded, spec.actions.labels)]
    with open_sheet(upload, expected) as sheet:
        read = _read_long if _is_long(sheet, spec) else _read_wide
        states, found = read(sheet, spec, decimal)
    order = np.argsort(found.state * spec.columns + found.action)
    return TableFile(states, found.take(order), tried_only)


def _document_as_lines(upload: IO[bytes]) -> tuple[IO[bytes], bool | None]:
    """What `write_json` wrote, as JSON Lines. Any other file stays as it is."""
    chunks = unpacked(upload)
    data = bytearray(next(chunks, b""))
    if not re.match(rb'(\xef\xbb\xbf)?\s*\{[^[]*"cells"\s*:\s*\[', data):
        return upload, None
    for chunk in chunks:
        data += chunk
        if len(data) > DOCUMENT_BYTES:
            raise TooLarge(f"a JSON table may have {DOCUMENT_BYTES:,} bytes; use Parquet or CSV")
    try:
        document = orjson.loads(data.decode("utf-8-sig"))
        lines = _joined(document["cells"], b"\n")
    except (ValueError, LookupError, TypeError) as error:
        raise Invalid(f"is not a table as JSON ({error})", "body") from None
    if not isinstance(tried_only := document.get("tried_only"), bool | None):
        raise Invalid("must be true or false", "tried_only")
    return io.BytesIO(lines or ",".join(_FIELDS).encode()), tried_only


def _is_long(sheet: Sheet, spec: AgentSpec) -> bool:
    names = {loose(column.name) for column in sheet.columns}
    return names >= ({"value"} if spec.predicts else {"action", "value"})


def _read_long(sheet: Sheet, spec: AgentSpec, decimal: Decimal | None) -> tuple[list[str], Cells]:
    action, value, visits = map(sheet.find, _FIELDS[1:])
    state = _state_column(sheet, spec)
    if not (state and value):
        raise sheet.lacks("a long table needs a column `state`", "body")
    error, penalty = map(sheet.find, _FIT_FIELDS)
    sheet.load(filter(None, (state, action, value, visits, error, penalty)))
    states = _states(sheet, state, spec)

    actions = np.zeros(sheet.rows, np.int64)
    if action and not spec.predicts:
        actions += cells.action_numbers(sheet, action, exact_labels(sheet, action), spec.actions)
        sheet.refuse(actions < 0, action, "is empty; name the action")
    elif action:
        detail = "a td0 agent has one value for each state; leave the action {} out"
        sheet.refuse(sheet.cells(action).codes >= 0, action, detail)
    _refuse_repeats(sheet, state, states.codes.astype(np.int64) * spec.columns + actions)

    values = cells.numbers(sheet, value, decimal)
    sheet.refuse(np.isnan(values), value, "is empty; fill it in, or remove the row")
    if not visits:
        counts = _one_visit_each(sheet.rows, spec)
    else:
        counts = np.nan_to_num(cells.numbers(sheet, visits, decimal), nan=1)
        sheet.refuse((counts < 0) | (counts > 1e12), visits, "{} must be from 0 to 1e12")
    of_fit = _read_fit(sheet, error, penalty, decimal) if error and penalty else {}
    return states.values, Cells(states.codes.astype(np.int64), actions, values, counts, of_fit)


def _read_fit(
    sheet: Sheet, error: Column, penalty: Column, decimal: Decimal | None
) -> dict[str, Floats]:
    errors, penalties = (cells.numbers(sheet, column, decimal) for column in (error, penalty))
    sheet.refuse(errors < 0, error, "{} must be 0 or more, or empty")
    sheet.refuse(penalties < 0, penalty, "{} must be 0 or more")
    return {STANDARD_ERROR: errors, PENALTY: np.nan_to_num(penalties)}


def _read_wide(sheet: Sheet, spec: AgentSpec, decimal: Decimal | None) -> tuple[list[str], Cells]:
    state = _state_column(sheet, spec)
    others = [column for column in sheet.columns if column.name and column != state]
    if not state or not others or (spec.predicts and len(others) > 1):
        shapes = "`state`, `action` and `value`, or `state` and one for each action"
        raise sheet.lacks(f"a table has the columns {shapes}; for td0, `state` and `value`", "body")

    by_action: dict[int, Column] = {}
    for column in others:
        name, field = _heading(column), f"column {quoted(column.name)}"
        action = 0 if spec.predicts else cells.action_number(spec.actions, name, field)
        if by_action.setdefault(action, column) != column:
            raise Invalid("is the second for its action; remove one", field)
    sheet.load([state, *others])
    states = _states(sheet, state, spec)
    _refuse_repeats(sheet, state, states.codes)

    grid = np.column_stack([cells.numbers(sheet, column, decimal) for column in others])
    if sheet.rows > 1 and re.fullmatch(_TOTAL, loose(states.values[states.codes[-1]])):
        adds_up = np.allclose(np.nansum(grid[:-1], axis=0), np.nan_to_num(grid[-1]))
        is_sum = adds_up & (np.arange(sheet.rows) == sheet.rows - 1)
        sheet.refuse(is_sum, state, "{} adds up the rows above it; remove that row")
    row, at = np.nonzero(~np.isnan(grid))
    places = states.codes[row].astype(np.int64), np.array(list(by_action))[at]
    return states.values, Cells(*places, grid[row, at], _one_visit_each(len(row), spec))


def _one_visit_each(count: int, spec: AgentSpec) -> Floats:
    if spec.config.rules:
        detail = "has no `visits`, by which this agent weighs its values against its expert rules"
        raise Invalid(f"{detail}; load the long layout, or remove the rules first", "body")
    return np.ones(count)


def _state_column(sheet: Sheet, spec: AgentSpec) -> Column | None:
    """By its name, or else one that holds no values: pandas's index may have any name."""
    for name in "state", "condition":
        for column in sheet.columns:
            if loose(column.name) == name:
                return column

    def holds_values(column: Column) -> bool:
        with suppress(Invalid):
            return cells.action_number(spec.actions, _heading(column)) >= 0
        return loose(column.name) in _FIELDS

    # The index comes first in CSV, and last in Parquet.
    columns = sheet.columns[::-1]
    if sheet.source.format == "csv":
        columns = sheet.columns[:1] + [column for column in sheet.columns if not column.name]
    return next((column for column in columns if not holds_values(column)), None)


def _heading(column: Column) -> str:
    return column.name if column.is_json else unguarded(column.name)


def _states(sheet: Sheet, column: Column, spec: AgentSpec) -> Coded:
    """Bins and rules must be the agent's own, and are given its spelling."""
    states, space = exact_labels(sheet, column), spec.space
    sheet.refuse(states.codes < 0, column, "is empty; name the state")
    if space.is_labelled:
        return states

    def row(text: str) -> int:
        if (found := space.row(text)) is None:
            [last] = space.labels([space.features.rows - 1])
            raise Invalid(f"{quoted(text)} is no row of this agent, whose last is {quoted(last)}")
        return found

    rows = sheet.convert(states, column, row)
    return rows._replace(values=space.labels(rows.values))


def _refuse_repeats(sheet: Sheet, state: Column, keys: Any) -> None:
    repeated = np.ones(len(keys), np.bool_)
    repeated[np.unique(keys, return_index=True)[1]] = False
    sheet.refuse(repeated, state, "{} repeats an earlier row; keep one of them")
