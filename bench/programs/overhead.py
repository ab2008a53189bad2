"""Measures what Lagline and its peers add to whole runs of real programs.

Usage: python3 -m programs.overhead [PROGRAM...], from bench/. In each round, a bare job and one
for each tool take turns on the same cores. The tool `nothing` shows the method's own noise.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from harness import LAGLINE, Word, mpirun, report_of

from programs.tools import PEERS, TOOLS, takes_turns, words_before_program
from programs.turns import Job, race
from programs.workloads import WORKLOADS, Workload


@dataclass
class Figures:
    """One value for each round, as a share of the bare job's time."""

    whole: list[float] = field(default_factory=list)
    loop: list[float] = field(default_factory=list)
    estimate: list[float] = field(default_factory=list)


def mean_with_interval(values: list[float]) -> str:
    """The mean and its 95% interval, by Student's t."""
    if not values:
        return ""
    freedom = len(values) - 1
    quantile = 1.96 + 2.4 / freedom + 3 / freedom**2
    half_width = quantile * statistics.stdev(values) / len(values) ** 0.5
    return f"{statistics.mean(values):+.2%} ± {half_width:.2%}"


def loop_s(job: Job, marks: tuple[str, str]) -> float:
    return job.time_of(marks[1]) - job.time_of(marks[0])


def run_round(
    workload: Workload,
    given: Path,
    program: list[Word],
    tools: list[str],
    options: argparse.Namespace,
    figures: dict[str, Figures],
) -> float:
    """`given` holds the input. Adds to the figures, and returns the bare job's seconds."""
    ranks = options.ranks if workload.uses_mpi else 1
    # One core for all jobs, since a machine's cores differ.
    launcher: list[Word] = ["taskset", "-c", max(os.sched_getaffinity(0))]
    if workload.uses_mpi:
        launcher = [*mpirun("openmpi", ranks), "--use-hwthread-cpus", "--bind-to", "hwthread"]
    with tempfile.TemporaryDirectory() as scratch:
        jobs = {
            tool: Job(
                shutil.copytree(given, Path(scratch, str(place))),
                words_before_program(tool, options.lagline, launcher) + program,
                ranks,
            )
            for place, tool in enumerate(tools)
        }
        race(list(jobs.values()), workload.takes_turns and all(map(takes_turns, tools)))
        bare = jobs.pop("bare")
        for tool, job in jobs.items():
            own = figures[tool]
            own.whole.append(job.time_s / bare.time_s - 1)
            if workload.loop:
                own.loop.append(loop_s(job, workload.loop) / loop_s(bare, workload.loop) - 1)
            if tool == "lagline":
                report = report_of(options.lagline, job.folder / "run")
                if not report["complete"] or len(report["ranks"]) != ranks:
                    raise SystemExit("Lagline did not record the whole job")
                if report["overhead"]["time_s"] is not None:
                    own.estimate.append(report["overhead"]["time_s"] / bare.time_s)
            shares = " ".join(f"{each[-1]:+.2%}" for each in vars(own).values() if each)
            print(f"{tool}: {bare.time_s:.3f} s {shares}", file=sys.stderr)
    return bare.time_s


def measure(name: str, options: argparse.Namespace) -> None:
    workload = WORKLOADS[name]
    figures = {}
    for tool in options.tools:
        if tool in PEERS and name not in PEERS[tool].programs:
            continue
        if tool in PEERS and not shutil.which(str(PEERS[tool].words[0])):
            print(f"| {name} | | {tool} | n/a: it is not on PATH | | |")
        else:
            figures[tool] = Figures()
    tools = ["bare", *figures]
    bare_s = []
    with tempfile.TemporaryDirectory() as given:
        program = workload.prepare(Path(given), options.ranks, options.seconds)
        for _ in range(options.rounds):
            bare_s.append(run_round(workload, Path(given), program, tools, options, figures))
            tools.append(tools.pop(0))
    for tool, own in figures.items():
        cells = [
            name,
            f"{statistics.median(bare_s):.1f} s",
            tool,
            mean_with_interval(own.whole),
            mean_with_interval(own.loop),
            f"{statistics.median(own.estimate):.2%}" if own.estimate else "",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=", ".join(WORKLOADS))
    parser.add_argument("--lagline", type=lambda path: Path(path).resolve(), default=LAGLINE)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--seconds", type=float, default=5, help="of each job, roughly")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=["lagline"])
    options = parser.parse_args()
    if options.rounds < 4:
        parser.error("it takes at least 4 rounds")
    for name in options.programs or WORKLOADS:
        if name not in WORKLOADS or shutil.which(WORKLOADS[name].needs) is None:
            parser.error(f"'{name}' is not an installed one of {', '.join(WORKLOADS)}")
    print("| program | bare | tool | whole run | its main loop | the report's estimate |")
    print("|---|---|---|---|---|---|")
    for name in options.programs or WORKLOADS:
        measure(name, options)


if __name__ == "__main__":
    main()
