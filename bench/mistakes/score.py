"""Holds the reports of a pair's jobs against what the pair expects and what its fix gained."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from harness import report_of

from mistakes.pair import Pair
from mistakes.record import Run

GAIN_TOLERANCE = 0.2
# A fixed job's losses count from this share of its wall time up.
QUIET_SHARE = 0.03
MACHINE_KINDS = ("slow-core", "preempted", "noise", "periodic-noise")


@dataclass(frozen=True)
class Loss:
    """An incident or a finding."""

    kind: str
    lost_s: float
    # Its place: the function named, then the stack from the innermost frame.
    functions: tuple[str, ...]


@dataclass(frozen=True)
class Score:
    pair: Pair
    slow_s: float
    fixed_s: float
    # Of the slow job's report, unless that has no line.
    first: Loss | None
    # The fixed job's losses that are large enough to count.
    remaining: list[Loss]

    @property
    def gain_s(self) -> float:
        return self.slow_s - self.fixed_s

    @property
    def checks(self) -> dict[str, bool]:
        first, places = self.first, self.pair.places
        if first is None:
            return {"cause": False, "place": False, "gain": False}
        is_placed = any(place in function for place in places for function in first.functions)
        return {
            "cause": first.kind in self.pair.kinds,
            "place": is_placed or not places,
            "gain": abs(first.lost_s - self.gain_s) <= GAIN_TOLERANCE * self.gain_s,
        }

    @property
    def is_right(self) -> bool:
        return all(self.checks.values())

    @property
    def false_alarms(self) -> list[Loss]:
        excused = (*MACHINE_KINDS, *self.pair.left)
        return [loss for loss in self.remaining if loss.kind not in excused]

    @property
    def machine_losses(self) -> list[Loss]:
        return [loss for loss in self.remaining if loss.kind in MACHINE_KINDS]


def loss_of(row: Any) -> Loss:
    where = row.get("where") or {}
    frames = [where, *(where.get("stack") or [])]
    return Loss(
        kind=row.get("kind") or row["cause"],
        lost_s=row.get("lost_s") or 0.0,
        functions=tuple(frame["function"] for frame in frames if frame.get("function")),
    )


def losses_of(lagline: Path, run: Run) -> list[Loss]:
    """Largest first."""
    report = report_of(lagline, run.folder)
    losses = map(loss_of, report["incidents"] + report["findings"])
    return sorted(losses, key=lambda loss: -loss.lost_s)


def median_run(runs: list[Run]) -> Run:
    """Of an even number, the faster of the middle two."""
    return sorted(runs, key=lambda run: run.wall_s)[(len(runs) - 1) // 2]


def score(lagline: Path, pair: Pair, slow: list[Run], fixed: list[Run]) -> Score:
    typical = median_run(fixed)
    least_s = QUIET_SHARE * typical.wall_s
    return Score(
        pair,
        slow_s=median(run.wall_s for run in slow),
        fixed_s=median(run.wall_s for run in fixed),
        first=next(iter(losses_of(lagline, median_run(slow))), None),
        remaining=[loss for loss in losses_of(lagline, typical) if loss.lost_s > least_s],
    )
