"""Writes outcomes as one HTML page, and a CSV file for each."""

import base64
import csv
import os
import platform
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import edakit as ek
from edakit.base.storage import writing_text
from edakit.reproduce.cells import LEVEL, Cell
from edakit.reproduce.items import ITEMS, Outcome, Run, tally

_COLUMNS = "row", "column", "printed", "ours", "test", "p", "verdict", "reason"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }
th, td { padding: 0.15em 0.7em; border-bottom: 1px solid #ddd; text-align: left; vertical-align: top }
h2 { margin-top: 2em } img { max-width: 100% } pre { overflow: auto } summary { cursor: pointer }
.differs { background: #fde3df }
"""


def write_csv(folder: Path, outcome: Outcome, run: Run) -> None:
    """Write an item's cells. One that stopped early ends with a row that says why."""
    rows = [_fields(cell) for cell in outcome.cells]
    if outcome.stop:
        rows.append(("",) * (len(_COLUMNS) - 2) + outcome.stop)
    setting = _setting(run)
    with writing_text(folder / f"{outcome.name}.csv") as file:
        csv.writer(file).writerows([(*_COLUMNS, *setting), *((*row, *setting.values()) for row in rows)])


def write_html(path: Path, outcomes: Sequence[Outcome], run: Run) -> None:
    """Write a page that needs no other file."""
    overview = (
        f'<tr><td><a href="#{escape(own.name)}">{escape(own.name)}</a>'
        + _tags("td", [own.title, own.verdict, f"{own.seconds:.1f}"])
        for own in outcomes
    )
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>edakit reproduce</title>',
        f"<style>{_STYLE}</style>",
        f"<h1>{run.pick('A full', 'A quick')} rerun of tables and figures of the two papers</h1>",
        _tags("p", summary(outcomes, run)),
        _tags("p", [_SOURCES, "; ".join(f"{key}: {value}" for key, value in _setting(run).items())]),
        f"<table><tr>{_tags('th', ['item', 'subject', 'cells', 'seconds'])}",
        *overview,
        "</table>",
        *map(_section, outcomes),
    ]
    with writing_text(path) as file:
        file.write("\n".join(parts))


_SOURCES = (
    "Items are from Robin Höns's thesis, or, if so named, from the paper by Santana, Larrañaga and Lozano. "
    "Figures are compared with what the text says of them, not with the printed pictures."
)
_QUICK = (
    "This was a quick run. It leaves out cells, and with so few runs its statistical tests detect little."
)


def summary(outcomes: Sequence[Outcome], run: Run) -> list[str]:
    """Say what became of all items and all cells, a sentence or two at a time."""
    stops = Counter(outcome.stop[0] for outcome in outcomes if outcome.stop)
    fates = {
        "ran to the end": len(outcomes) - stops.total(),
        "skipped for lack of data": stops["skipped"],
        "failed": stops["failed"],
        "not run": len(ITEMS.keys() - {outcome.name for outcome in outcomes}),
    }
    cells = [cell for outcome in outcomes for cell in outcome.cells]
    return [
        f"Of {len(cells)} cells, {tally(cells)}." if cells else "No cell was compared.",
        f"Of {sum(fates.values())} items, {', '.join(f'{n} {fate}' for fate, n in fates.items() if n)}.",
        *([_QUICK] if run.quick else []),
        chance(outcomes),
    ]


def chance(outcomes: Sequence[Outcome]) -> str:
    """Say how many of the statistical tests would fail by chance."""
    p = [cell.p for outcome in outcomes for cell in outcome.cells if cell.p is not None]
    if not p:
        return "No cell had a statistical test."
    strict = LEVEL / len(p)
    n_differing, n_strictly = (sum(own < level for own in p) or "none" for level in (LEVEL, strict))
    return (
        f"Of {len(p)} statistical tests, {n_differing} differ at "
        f"p < {LEVEL}; chance alone would give up to about {LEVEL * len(p):.1f}. "
        f"After Bonferroni's correction (p < {strict:.1g}), {n_strictly} differ."
    )


def _section(outcome: Outcome) -> str:
    name = escape(outcome.name)
    parts = [
        f'<h2 id="{name}">{name}: {escape(outcome.title)}</h2>',
        _tags("p", [outcome.verdict, *outcome.notes]),
    ]
    if outcome.error:
        parts.append(_tags("pre", [outcome.error]))
    for picture in outcome.figures:
        parts.append(f'<img alt="{name}" src="data:image/png;base64,{base64.b64encode(picture).decode()}">')
    if len(outcome.cells) <= 12:
        parts.append(_table(outcome.cells))
    else:
        parts.append(_table([cell for cell in outcome.cells if cell.verdict == "differs"]))
        parts.append(
            f"<details><summary>All {len(outcome.cells)} cells</summary>{_table(outcome.cells)}</details>"
        )
    return "\n".join(parts)


def _table(cells: Sequence[Cell]) -> str:
    rows = [f'<tr class="{cell.verdict}">{_tags("td", _fields(cell))}' for cell in cells]
    return "\n".join([f"<table><tr>{_tags('th', _COLUMNS)}", *rows, "</table>"]) if rows else ""


def _tags(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _fields(cell: Cell) -> tuple[str, ...]:
    p = "" if cell.p is None else f"{cell.p:.2g}"
    unknown = "not known" + ("; may be chance" if (cell.p or 0) > LEVEL**2 else "")
    reason = (cell.reason or unknown) if cell.verdict == "differs" else ""
    return str(cell.row), str(cell.column), cell.printed, cell.ours, cell.test, p, cell.verdict, reason


def _setting(run: Run) -> dict[str, str]:
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, {ek.SIMD_LEVEL}"
    return {
        "seed": str(run.seed),
        "runs": run.pick("full", "quick"),
        "version": ek.__version__,
        "machine": f"{machine}, Python {platform.python_version()}",
    }
