"""Runs each workload under each tool in turn, and checks that the tool saw every call."""

import os
import random
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from harness import Word, mpirun, size_of
from table.build import Unavailable, build, need
from table.rows import SOAK_CALLS, Kind, Row, Workload
from table.tool import Failed, Tool, cpu_s_of, execute

# A program makes a few calls of its own around its cases.
MOST_OTHER_CALLS = 20
START_STEPS = 4


@dataclass(frozen=True)
class Effort:
    repeats: int
    rounds: int
    soak_calls: int

    def repeats_of(self, kind: Kind) -> int:
        longer = {Kind.START: 2 * self.repeats - 1, Kind.SOAK: (self.repeats + 1) // 2}
        return longer.get(kind, self.repeats)


@dataclass
class Cell:
    """One row under one tool: a value from each run, or why there is none."""

    values: list[float] = field(default_factory=list)
    # What two timer reads added in the same rounds.
    floors: list[float] = field(default_factory=list)
    # The calls that the tool was found to have recorded, in all runs.
    calls: int = 0
    reason: str = ""
    failed: bool = False


@dataclass
class Reading:
    # With the tool, or what the tool adds where the run itself can tell.
    value: float
    floor: float | None = None
    steps: int = 0


Cells = dict[tuple[Row, Tool], Cell]


def check_counts(tool: Tool, found: Counter[str], made: Counter[str]) -> None:
    wanted: Counter[str] = Counter()
    for call, count in made.items():
        wanted[tool.name_for(call)] += count
    for pattern, count in wanted.items():
        seen = sum(number for name, number in found.items() if fnmatchcase(name, pattern))
        if not count <= seen <= count + MOST_OTHER_CALLS:
            raise Failed(f"it counted {seen:,} of {count:,} calls of {pattern}")


@dataclass
class Bench:
    effort: Effort
    cache: Path
    kokkos: Path | None
    clock: str

    def steps_of(self, workload: Workload) -> int:
        if workload.kind is Kind.SOAK:
            return self.effort.soak_calls // len(SOAK_CALLS)
        return START_STEPS if workload.mpi else 1

    def command(self, workload: Workload, rows: list[Row], tool: Tool) -> list[Word]:
        cores = len(os.sched_getaffinity(0))
        if max(workload.ranks, workload.threads) > cores:
            raise Unavailable("it needs two cores")
        arguments: list[Word] = ["soak", self.steps_of(workload)]
        if workload.kind is Kind.CALLS:
            # Bursts of calls on files are short, and their times wander.
            rounds = self.effort.rounds * (2 if workload.domain == "io" else 1)
            arguments = [self.clock, rounds, *(row.case for row in rows)]
        launcher = mpirun(workload.mpi, workload.ranks) if workload.mpi else []
        if launcher:
            need(str(launcher[0]))
        attachment = tool.attach(workload)
        variables: dict[str, Word] = {"OMP_NUM_THREADS": workload.threads, **attachment.variables}
        if workload.domain == "threads":
            variables |= {"OMP_PROC_BIND": "true", "OMP_WAIT_POLICY": "active"}
        return [
            *attachment.outer,
            *launcher,
            build("stopwatch", self.cache),
            *(f"{name}={value}" for name, value in variables.items()),
            *attachment.inner,
            build(workload.program, self.cache, self.kokkos),
            *arguments,
            *attachment.arguments,
        ]

    def run(self, workload: Workload, rows: list[Row], tool: Tool) -> dict[Row, Reading]:
        command = self.command(workload, rows, tool)
        with tempfile.TemporaryDirectory(prefix="lagline-bench-") as name:
            folder = Path(name)
            began = time.perf_counter()
            printed = execute(folder, *command).stdout
            command_s = time.perf_counter() - began
            lines = {
                case: [float(word) for word in rest.split()]
                for case, rest in re.findall(r"@ ([a-z-]+) +([-\d. ]+)$", printed, re.MULTILINE)
            }
            made: Counter[str] = Counter()
            if workload.kind is Kind.CALLS:
                readings = {row: reading_of(row, lines, tool) for row in rows}
                for row, reading in readings.items():
                    made.update({call: each * reading.steps for call, each in row.calls.items()})
            else:
                steps = self.steps_of(workload)
                made.update({call: each * steps for call, each in rows[0].calls.items()})
                figures = process_figures(lines["process"], command_s)
                figures["size"] = size_of(folder) / made.total()
                if tool.mode == "trace" and any(row.case == "analysis" for row in rows):
                    cpu_s = cpu_s_of(folder, *tool.analysis(folder))
                    figures["analysis"] = made.total() / cpu_s / 1e6
                readings = {row: Reading(figures[row.case], steps=steps) for row in rows}
            found = tool.counts(folder, printed, workload.domain)
            if found is not None:
                check_counts(tool, found, made)
        return readings

    def measure(self, rows: list[Row], tools: list[Tool]) -> Cells:
        """The first tool is the bare program. Each workload's repeats are spread over the whole."""
        cells: Cells = defaultdict(Cell)
        workloads = list(dict.fromkeys(row.workload for row in rows))
        turns = [
            ((repeat + 0.5) / repeats, number)
            for number, workload in enumerate(workloads)
            for repeats in [self.effort.repeats_of(workload.kind)]
            for repeat in range(repeats)
        ]
        for done, (_, number) in enumerate(sorted(turns)):
            if sys.stderr.isatty():
                print(f"\r{100 * done // len(turns)}%\r", end="", file=sys.stderr, flush=True)
            self.take_turn([row for row in rows if row.workload == workloads[number]], tools, cells)
        return dict(cells)

    def take_turn(self, rows: list[Row], tools: list[Tool], cells: Cells) -> None:
        """One run of a workload under each tool, in random order."""
        readings: dict[Tool, dict[Row, Reading]] = {}
        for tool in random.sample(tools, len(tools)):
            its = [row for row in rows if applies(tool, row) and not cells[row, tool].reason]
            try:
                readings[tool] = self.run(rows[0].workload, its, tool) if its else {}
            except (Failed, Unavailable) as error:
                for row in its:
                    cells[row, tool] = Cell(reason=str(error), failed=isinstance(error, Failed))
        bare = readings.get(tools[0], {})
        for tool, its_readings in readings.items():
            for row, reading in its_readings.items():
                cell = cells[row, tool]
                if row.across_runs and tool is not tools[0]:
                    if row not in bare:
                        cells[row, tool] = Cell(reason="the bare program did not run")
                        continue
                    reading.value -= bare[row].value
                cell.values.append(reading.value)
                cell.floors += [] if reading.floor is None else [reading.floor]
                cell.calls += reading.steps * sum(row.calls.values()) * (tool is not tools[0])


def applies(tool: Tool, row: Row) -> bool:
    if row.case == "analysis" and tool.mode != "trace":
        return False
    if row.absolute and tool.column == Tool.column:
        return False
    return row.workload.domain in tool.domains and (row.compared or tool.runs_every_row)


def reading_of(row: Row, lines: dict[str, list[float]], tool: Tool) -> Reading:
    if row.case not in lines:
        raise Failed(f"the program printed nothing for {row.case}")
    steps, *times = lines[row.case]
    bare, *others = (ns / row.parts for ns in times)
    value = bare if row.across_runs or tool.column == Tool.column else others[0]
    return Reading(value, others[1] if len(others) > 1 else None, int(steps))


def process_figures(stopwatch: list[float], command_s: float) -> dict[str, float]:
    wall_ns, cpu_ns, peak_bytes = stopwatch
    return {
        "process": wall_ns / 1e6,
        "command": command_s * 1e3,
        "cpu": cpu_ns / 1e6,
        "memory": peak_bytes / 1e6,
    }
