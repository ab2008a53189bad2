"""What really happened in a recorded case, from the program's own clocks and never from Lagline."""

import json
import statistics
from dataclasses import dataclass
from pathlib import Path

from accuracy.plan import Case

Rows = list[tuple[float, ...]]
Window = tuple[float, float]


def read_logs(folder: Path, prefix: str) -> dict[int, Rows]:
    return {
        int(path.suffix[1:]): [tuple(map(float, line.split())) for line in path.open()]
        for path in folder.glob(f"{prefix}.*")
    }


def within(rows: Rows, window: Window) -> Rows:
    return [row for row in rows if window[0] <= row[0] < window[1]]


@dataclass
class Truth:
    case: Case
    folder: Path
    # Unix times.
    window: Window
    # By rank: (time, CPU time, time taken), and (time, units of work, their CPU time).
    clocks: dict[int, Rows]
    steps: dict[int, Rows]

    @staticmethod
    def load(folder: Path) -> "Truth":
        saved = json.loads((folder / "case.json").read_text())
        logs = read_logs(folder, "clocks"), read_logs(folder, "steps")
        start, end = saved["window"]
        return Truth(Case(**saved["case"]), folder, (start, end), *logs)

    def culprits(self) -> list[int]:
        if self.case.kind not in ("work", "link"):
            return [self.case.rank]
        first = int(self.case.program == "workers")
        return list(range(first, first + self.case.ranks))

    def cost_s(self) -> float:
        """The time that was taken from the job. Workers share what one of them loses."""
        if self.case.kind == "work":
            return self.case.length_s * self.case.share
        if self.case.kind == "link":
            return self.lost_steps_s()
        if self.case.kind == "hog":
            taken_s = float((self.folder / "hog").read_text())
        else:
            taken_s = self.clocks[self.case.rank][-1][2]
        return taken_s / self.case.ranks if self.case.program == "workers" else taken_s

    def lost_steps_s(self) -> float:
        times = [row[0] for row in self.steps[0]]
        inside = len(within(self.steps[0], self.window))
        quiet_rate = (len(times) - inside) / (times[-1] - times[0] - self.case.length_s)
        return self.case.length_s - inside / quiet_rate

    def off_core_s(self, rank: int, window: Window) -> float:
        rows = within(self.clocks[rank], window)
        return (rows[-1][0] - rows[0][0]) - (rows[-1][1] - rows[0][1]) if rows else 0

    def slow_work_s(self, rank: int, window: Window) -> float:
        """CPU time beyond the quickest rank's lower quartile for the same units of work."""
        logs = [rows for rows in self.steps.values() if len(rows) > 1]
        if not logs:
            return 0
        quiet = min(
            statistics.quantiles([cpu / units for _, units, cpu in rows])[0] for rows in logs
        )
        return sum(cpu - units * quiet for _, units, cpu in within(self.steps[rank], window))

    def interfered(self, cause: str, ranks: list[int], window: Window, lost_s: float) -> bool:
        """Whether the clocks show that the machine itself took at least half of a reported loss."""
        off_core = cause in ("preempted", "blocked")
        # A clock that the disturbance itself moved proves nothing about the machine.
        moved = self.case.kind in (("hog", "sleep") if off_core else ("faults", "spin"))
        if moved and window[0] < self.window[1] and self.window[0] < window[1]:
            ranks = [rank for rank in ranks if rank not in self.culprits()]
        if off_core:
            return any(self.off_core_s(rank, window) >= lost_s / 2 for rank in ranks)
        if cause in ("slow-core", "unexplained", "more-work"):
            return any(self.slow_work_s(rank, window) >= lost_s / 2 for rank in ranks)
        return False
