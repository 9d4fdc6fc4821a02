"""Users' text in files that qstead writes: safe in a spreadsheet, and read back exactly."""

import json
import re
from contextlib import suppress

from service.formats.sheet import Coded, Column, Sheet, parsed, tidy
from service.schemas.labels import label

_FORMULA = re.compile(r"[=@]|[-+](?!\d+(\.\d+)?\Z)")


def guarded(text: str) -> str:
    """A cell that no spreadsheet runs, and that `unguarded` turns back into this very text."""
    cell = f"'{text}" if _FORMULA.match(text) else text
    survives = "\r" not in cell and tidy(cell) == cell and unguarded(cell) == text
    return cell if survives else json.dumps(text)


def unguarded(cell: str) -> str:
    if cell.startswith("'") and _FORMULA.match(cell, 1):
        return cell[1:]
    if cell.startswith('"'):
        with suppress(ValueError):
            return str(json.loads(cell))
    return cell


def exact_labels(sheet: Sheet, column: Column) -> Coded:
    """Exactly as they were written, spaces and all."""
    read = parsed if column.is_json else unguarded
    return sheet.convert(sheet.cells(column), column, lambda cell: label(read(cell)))
