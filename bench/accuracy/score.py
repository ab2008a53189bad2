"""Holds Lagline's reports against the ground truth, and prints the table."""

import json
import statistics
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from accuracy.plan import CAUSES, HELD_OUT, TUNING
from accuracy.truth import Truth, Window

Incident = dict[str, Any]
LEAST_OVERLAP = 0.5
LEAST_ALARM = 0.02


@dataclass
class Outcome:
    truth: Truth
    coverage: float
    # The incident that is the disturbance, and the others.
    found: Incident | None = None
    false: list[Incident] = field(default_factory=list)
    slow_core: list[Incident] = field(default_factory=list)
    confirmed: list[Incident] = field(default_factory=list)
    alarmed: bool = False

    def is_right(self, incident: Incident) -> bool:
        """Whether it names the disturbance's cause and culprits."""
        right = CAUSES[self.truth.case.kind], self.truth.culprits()
        return (incident["cause"], incident["ranks"]) == right

    def cost_error(self) -> float:
        assert self.found is not None
        return float(abs(self.found["lost_s"] / self.truth.cost_s() - 1))


def overlap(a: Window, b: Window) -> float:
    return max(0, min(a[1], b[1]) - max(a[0], b[0])) / (max(a[1], b[1]) - min(a[0], b[0]))


def judge(folder: Path, lagline: Path) -> Outcome:
    truth = Truth.load(folder)
    report = json.loads(subprocess.check_output([lagline, "report", folder / "run", "--json"]))
    outcome = Outcome(truth, report["coverage"])

    def window(incident: Incident) -> Window:
        start = report["start_unix_s"]
        return start + incident["start_s"], start + incident["end_s"]

    for incident in report["incidents"]:
        cause = incident["cause"]
        matches = truth.case.kind and overlap(window(incident), truth.window) >= LEAST_OVERLAP
        real = truth.interfered(cause, incident["ranks"], window(incident), incident["lost_s"])
        if matches and outcome.found is None and not real:
            outcome.found = incident
        elif cause == "slow-core":
            outcome.slow_core.append(incident)
        elif real:
            outcome.confirmed.append(incident)
        elif cause != "more-work" or truth.case.habit == "steady":
            outcome.false.append(incident)
    blamed_s = sum(found["lost_s"] for found in outcome.false if found["cause"] != "more-work")
    outcome.alarmed = blamed_s > LEAST_ALARM * report["wall_s"]
    return outcome


def share(part: int, whole: int) -> str:
    return f"{part / whole:.2f}" if whole else "-"


def table_row(title: str, outcomes: list[Outcome]) -> list[str]:
    disturbed = [outcome for outcome in outcomes if outcome.truth.case.kind]
    healthy = [outcome for outcome in outcomes if not outcome.truth.case.kind]
    hits = [(outcome, outcome.found) for outcome in disturbed if outcome.found]
    errors = [outcome.cost_error() for outcome, _ in hits]
    return [
        title,
        str(len(disturbed)),
        share(len(hits), len(hits) + sum(len(outcome.false) for outcome in disturbed)),
        share(len(hits), len(disturbed)),
        share(sum(found["ranks"] == o.truth.culprits() for o, found in hits), len(hits)),
        share(sum(found["cause"] == CAUSES[o.truth.case.kind] for o, found in hits), len(hits)),
        f"{statistics.median(errors):.1%}" if errors else "-",
        str(len(healthy)),
        str(sum(outcome.alarmed for outcome in healthy)),
        str(sum(len(outcome.slow_core) for outcome in outcomes)),
        str(sum(len(outcome.confirmed) for outcome in outcomes)),
        f"{statistics.median(o.coverage for o in healthy):.0%}" if healthy else "-",
    ]


def print_table(outcomes: list[Outcome]) -> None:
    titles = "program,disturbed,precision,recall,culprit,cause,cost error"
    rows = [f"{titles},undisturbed,false alarms,slow-core,machine,coverage".split(",")]
    groups: dict[str, tuple[str, ...]] = {program: (program,) for program in TUNING + HELD_OUT}
    totals = {"tuning": TUNING, "held out": HELD_OUT, "all": TUNING + HELD_OUT}
    for title, programs in {**groups, **totals}.items():
        chosen = [outcome for outcome in outcomes if outcome.truth.case.program in programs]
        if chosen:
            rows.append(table_row(title, chosen))
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    rows.insert(1, ["-" * width for width in widths])
    for row in rows:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |")


def print_mistakes(outcomes: list[Outcome]) -> None:
    def brief(incident: Incident) -> str:
        return "{cause} {ranks} {start_s:.1f}-{end_s:.1f} s, lost {lost_s:.2f} s".format(**incident)

    for outcome in outcomes:
        case, found = outcome.truth.case, outcome.found
        lines = [f"false: {brief(incident)}" for incident in outcome.false]
        if case.kind and found is None:
            # The machine may have done the same to the same ranks at the same time.
            hidden = [
                brief(incident) for incident in outcome.confirmed if outcome.is_right(incident)
            ]
            lines.append(f"missed; counted as the machine's: {hidden[0]}" if hidden else "missed")
        elif found and (not outcome.is_right(found) or outcome.cost_error() > 0.2):
            lines.append(f"found: {brief(found)}")
        what = case.habit
        if case.kind:
            what = (
                f"{case.kind} {outcome.truth.culprits()} +{case.strength:.0%} {case.start_s:.1f}-"
                f"{case.start_s + case.length_s:.1f} s, cost {outcome.truth.cost_s():.2f} s"
            )
        for line in lines:
            print(f"{case.name} ({what}) {line}")
