"""How a tool is attached to a program, and how its own output is read back."""

import json
import resource
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from harness import ENVIRONMENT, Word
from table.rows import Kind, Workload

MODES = ("profile", "cheapest", "trace")
TIMEOUT_S = 300
# Each peer runs as the table says. `make bench MPIP=...` would give mpiP a path for its options.
SETTINGS = ("MPIP", "CALI_", "EZTRACE_", "KOKKOS_")
CLEAN = {name: value for name, value in ENVIRONMENT.items() if not name.startswith(SETTINGS)}


class Failed(Exception):
    """A run gives no figure that can be trusted. The text says why."""


def execute(folder: Path, *command: Word) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    try:
        result = subprocess.run(
            words,
            cwd=folder,
            env=CLEAN,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise Failed(f"{Path(words[0]).name} did not end in {TIMEOUT_S} s") from None
    if result.returncode != 0:
        said = next((line for line in result.stderr.splitlines() if line.strip(" -")), "")
        raise Failed(f"{Path(words[0]).name} ended with {result.returncode}: {said}")
    return result


def cpu_s_of(folder: Path, *command: Word) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    execute(folder, *command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@dataclass
class Attachment:
    # Before the launcher.
    outer: list[Word] = field(default_factory=list)
    # For the program alone.
    variables: dict[str, Word] = field(default_factory=dict)
    # After the launcher.
    inner: list[Word] = field(default_factory=list)
    # After the program's own.
    arguments: list[Word] = field(default_factory=list)


class Tool:
    """One mode of one profiler. This one is the bare program."""

    column = "bare"
    mode = "profile"
    domains: tuple[str, ...] = ("mpi", "kokkos", "io", "threads")
    # Whether it is run for the rows that are not compared.
    runs_every_row = True
    version = ""
    # How it is run, for the table's legend.
    legend = ""

    def attach(self, workload: Workload) -> Attachment:
        return Attachment()

    def counts(self, folder: Path, printed: str, domain: str) -> Counter[str] | None:
        """The calls of all ranks by name, as the tool gives them."""
        return None

    def name_for(self, call: str) -> str:
        return call

    def analysis(self, folder: Path) -> list[Word]:
        """The command that reads a trace."""
        return []


class Lagline(Tool):
    def __init__(self, program: Path, column: str, mode: str) -> None:
        self.program, self.column, self.mode = program, column, mode
        self.runs_every_row = mode == "profile"
        self.flags = ["--trace"] if mode == "trace" else []
        self.version = execute(Path.cwd(), program, "--version").stdout.split()[-1]
        self.legend = " ".join(["`lagline run", *self.flags]) + "`"

    def clock(self) -> str:
        lines = execute(Path.cwd(), self.program, "doctor").stdout.splitlines()
        trusted = any(line.split()[:2] == ["yes", "cpu-timer"] for line in lines)
        return "cpu-timer" if trusted else "monotonic"

    def attach(self, workload: Workload) -> Attachment:
        # The summary is part of what a user waits for.
        quiet = [] if workload.kind is Kind.START else ["-q"]
        flags = [*self.flags, *quiet, "--skip", "stopwatch", "-o", "run"]
        return Attachment(outer=[self.program, "run", *flags, "--"])

    def counts(self, folder: Path, printed: str, domain: str) -> Counter[str]:
        report = json.loads(execute(folder, *self.analysis(folder)).stdout)
        if not report["complete"]:
            raise Failed("its run is incomplete")
        counts: Counter[str] = Counter()
        for row in report["calls"]:
            counts[row["name"]] += row["count"]
        return counts

    def analysis(self, folder: Path) -> list[Word]:
        return [self.program, "report", "run", "--json"]
