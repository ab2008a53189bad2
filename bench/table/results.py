"""From the runs' values to the table's figures, as JSON."""

import statistics
from typing import Any

from table.measure import Cell, Cells, Effort
from table.rows import SECTIONS, Row
from table.tool import MODES, Tool

Json = dict[str, Any]
OURS = "Lagline"


def figure_of(values: list[float]) -> Json:
    """The spread is half the distance between the quartiles, and null for a single run."""
    spread = None
    if len(values) > 1:
        low, _, high = statistics.quantiles(values, method="inclusive")
        spread = (high - low) / 2
    return {"value": statistics.median(values), "spread": spread, "runs": values}


def ratio_of(figure: Json, base: Json | None) -> float | None:
    """There is none where either side is lost in its spread."""
    if base is None or "value" not in base:
        return None
    if any(side["value"] <= 2 * (side["spread"] or 0) for side in (figure, base)):
        return None
    return float(figure["value"] / base["value"])


def cell_json(tool: Tool, cell: Cell) -> Json:
    place = {"tool": tool.column, "mode": tool.mode}
    if cell.reason:
        return {**place, "unavailable": cell.reason, "failed": cell.failed}
    return {**place, **figure_of(cell.values), "calls_checked": cell.calls}


def row_json(row: Row, tools: list[Tool], cells: Cells, effort: Effort) -> Json:
    mine = {tool: cells[row, tool] for tool in tools if (row, tool) in cells}
    # A slow tool leaves the caches cold for the bursts beside its own.
    floors = [ns for tool, cell in mine.items() if tool.runs_every_row for ns in cell.floors]
    floor = figure_of(floors) if floors else None
    found = [cell_json(tool, cell) for tool, cell in mine.items()]
    ours = {cell["mode"]: cell for cell in found if cell["tool"] == OURS}
    for cell in found:
        if "value" in cell and cell["tool"] != Tool.column:
            like = ours.get(cell["mode"], ours.get(MODES[0]))
            cell["over_floor"] = ratio_of(cell, floor)
            cell["over_lagline"] = ratio_of(cell, like)
    section = next(title for title, rows in SECTIONS.items() if row in rows)
    return {
        "row": row.key,
        "section": section.format(calls=effort.soak_calls),
        "title": row.title,
        "unit": row.unit,
        "added": not row.absolute,
        "target": row.target,
        "floor": floor,
        "cells": found,
    }
