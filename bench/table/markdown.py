"""The table as Markdown that can also be read in a terminal."""

from table.results import OURS, Json
from table.tool import MODES, Tool

LEGEND = (
    "A figure is the median of its runs ± half the distance between their quartiles; + is what a "
    "tool adds to the bare program. The floor is two timer reads around the same call. In "
    "brackets is Lagline's ratio to the floor, and another tool's to Lagline, trace to trace; "
    "there is none where a figure is lost in its spread."
)


def digits_for(value: float) -> int:
    return sum(abs(value) < limit for limit in (100, 1, 0.1))


def figure_text(figure: Json, added: bool, ratio: float | None = None) -> str:
    digits = digits_for(max(abs(figure["value"]), figure["spread"] or 0))
    text = f"{figure['value']:{'+' if added else ''},.{digits}f}"
    if figure["spread"] is not None:
        text += f" ±{figure['spread']:,.{digits}f}"
    if ratio is not None:
        text += f" ({ratio:,.{sum(ratio < limit for limit in (20, 1))}f}×)"
    return text


class Table:
    def __init__(self, document: Json) -> None:
        self.document = document
        self.reasons: list[str] = []
        used = {cell["tool"] for row in document["rows"] for cell in row["cells"]}
        columns = dict.fromkeys(tool["tool"] for tool in document["tools"])
        self.columns = [name for name in columns if name in used]

    def cell_text(self, row: Json, cell: Json | None) -> str:
        if cell is None:
            return ""
        if "unavailable" in cell:
            reason = f"{cell['tool']}: {cell['unavailable']}"
            self.reasons += [reason] if reason not in self.reasons else []
            return f"{'FAILED' if cell['failed'] else 'n/a'} [{self.reasons.index(reason) + 1}]"
        ratio = cell.get("over_floor" if cell["tool"] == OURS else "over_lagline")
        return figure_text(cell, row["added"] and cell["tool"] != Tool.column, ratio)

    def lines_of(self, row: Json) -> list[list[str]]:
        title = row["title"] + ("" if row["unit"] in row["section"] else f", {row['unit']}")
        floor = figure_text(row["floor"], True) if row["floor"] else ""
        lines = []
        for mode in MODES:
            cells = {cell["tool"]: cell for cell in row["cells"] if cell["mode"] == mode}
            bare, *rest = (self.cell_text(row, cells.get(c)) for c in [Tool.column, *self.columns])
            if cells:
                lines.append([title, mode, bare, floor, *rest])
                title = floor = ""
        return lines

    def grid(self) -> list[str]:
        lines = [["", "mode", Tool.column, "floor", *self.columns]]
        section = ""
        for row in self.document["rows"]:
            if row["section"] != section:
                section = row["section"]
                lines.append([f"**{section}**"] + [""] * (len(lines[0]) - 1))
            lines += self.lines_of(row)
        widths = [max(map(len, column)) for column in zip(*lines)]
        lines.insert(1, ["-" * width for width in widths])
        return ["| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines]

    def tool_notes(self) -> list[str]:
        notes = []
        for column in self.columns:
            modes = [tool for tool in self.document["tools"] if tool["tool"] == column]
            legends = "; ".join(f"{t['mode']}: {t['legend']}" for t in modes if t["legend"])
            name = f"{column} {modes[0]['version']}".strip()
            notes += [f"- {name}. {legends}."] if legends else []
        return notes

    def missed_targets(self) -> list[str]:
        missed = [
            f"{row['row']} ({row['target']} {row['unit']})"
            for row in self.document["rows"]
            for cell in row["cells"]
            if (cell["tool"], cell["mode"]) == (OURS, MODES[0])
            and row["target"] is not None
            and cell.get("value", 0) > row["target"]
        ]
        return [f"- Over their targets: {', '.join(missed)}."] if missed else []

    def text(self) -> str:
        grid = self.grid()
        reasons = [f"- [{number}] {reason}." for number, reason in enumerate(self.reasons, 1)]
        system = "- " + "; ".join(self.document["system"]) + "."
        notes = [system, *self.tool_notes(), *reasons, *self.missed_targets()]
        return "\n".join([*grid, "", LEGEND, "", *notes])
