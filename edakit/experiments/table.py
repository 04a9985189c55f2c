"""Rows of figures, for the screen, pandas and spreadsheets."""

import csv
import math
from dataclasses import dataclass
from typing import Any

from edakit.base import optional
from edakit.base.storage import PathLike, writing_text


@dataclass(frozen=True, repr=False)
class Table:
    """`rows` are dicts with the same keys. NaN stands for a figure that is not defined."""

    rows: list[dict[str, Any]]

    def __repr__(self) -> str:
        columns = []
        for name in self.rows[0] if self.rows else ():
            cells = [name, *(_show(row[name]) for row in self.rows)]
            justify = str.ljust if isinstance(self.rows[0][name], str) else str.rjust
            columns.append([justify(cell, max(map(len, cells))) for cell in cells])
        return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))

    def to_pandas(self) -> Any:
        """Return a DataFrame."""
        return optional.require("pandas", "to_pandas").DataFrame(self.rows)

    def to_csv(self, path: PathLike) -> None:
        """Write UTF-8 with all digits. Text that a spreadsheet would run as a formula gets an apostrophe."""
        with writing_text(path) as file:
            writer = csv.writer(file)
            writer.writerows(map(_as_text, row) for row in [*self.rows[:1], *map(dict.values, self.rows)])


def _show(value: Any) -> str:
    if isinstance(value, float):
        return "-" if math.isnan(value) else f"{value:.6g}"
    return str(value) if str(value).isprintable() else repr(value)


def _as_text(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return "" if isinstance(value, float) and math.isnan(value) else value
