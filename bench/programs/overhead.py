"""Measures what Lagline and its peers add to whole runs of real programs.

Usage: python3 -m programs.overhead [PROGRAM...], from bench/. In each round, a bare job and one
under each tool take turns on the same cores. The tool `nothing` shows the method's own noise.
"""

import argparse
import os
import random
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import LAGLINE, Word, mpirun, report_of

from programs.tools import PEERS, TOOLS, takes_turns, words_before_program
from programs.turns import Job, race
from programs.workloads import WORKLOADS, Workload


@dataclass
class Figures:
    """One value for each round."""

    bare_s: list[float] = field(default_factory=list)
    # What the tool added, as a share of the bare job's.
    whole: list[float] = field(default_factory=list)
    loop: list[float] = field(default_factory=list)
    # The `overhead` of Lagline's report.
    own: list[dict[str, Any]] = field(default_factory=list)


def mean_with_interval(values: list[float]) -> str:
    """The mean and its 95% interval, by Student's t."""
    if not values:
        return ""
    freedom = len(values) - 1
    quantile = 1.96 + 2.4 / freedom + 3 / freedom**2
    half_width = quantile * statistics.stdev(values) / len(values) ** 0.5
    return f"{statistics.mean(values):+.2%} ± {half_width:.2%}"


def launcher_of(ranks: int) -> list[Word]:
    return [*mpirun("openmpi", ranks), "--use-hwthread-cpus", "--bind-to", "hwthread"]


def loop_s(job: Job, marks: tuple[str, str]) -> float:
    return job.time_of(marks[1]) - job.time_of(marks[0])


def add_round(workload: Workload, bare: Job, job: Job, figures: Figures) -> str:
    """Returns the round's figures as text."""
    figures.bare_s.append(bare.time_s)
    figures.whole.append(job.time_s / bare.time_s - 1)
    if workload.loop:
        figures.loop.append(loop_s(job, workload.loop) / loop_s(bare, workload.loop) - 1)
    shares = " ".join(f"{each[-1]:+.2%}" for each in (figures.whole, figures.loop) if each)
    return f"{bare.time_s:.3f} s {shares}"


def own_estimate(lagline: Path, job: Job) -> dict[str, Any]:
    report = report_of(lagline, job.folder / "run")
    if not report["complete"] or len(report["ranks"]) != job.rank_count:
        raise SystemExit("Lagline did not record the whole job")
    overhead: dict[str, Any] = report["overhead"]
    return overhead


def run_round(
    workload: Workload,
    given: Path,
    program: list[Word],
    options: argparse.Namespace,
    figures: dict[str, Figures],
) -> None:
    """Races a bare job with one under each tool of `figures`. `given` holds the input."""
    ranks = options.ranks if workload.uses_mpi else 1
    # One core for all jobs, since a machine's cores differ.
    launcher: list[Word] = ["taskset", "-c", max(os.sched_getaffinity(0))]
    if workload.uses_mpi:
        launcher = launcher_of(ranks)
    with tempfile.TemporaryDirectory() as scratch:
        bare, *others = jobs = [
            Job(
                shutil.copytree(given, Path(scratch, str(number))),
                words_before_program(tool, options.lagline, launcher) + program,
                ranks,
            )
            for number, tool in enumerate(["nothing", *figures])
        ]
        in_turns = workload.takes_turns and all(map(takes_turns, figures))
        race(random.sample(jobs, len(jobs)), in_turns)
        for (tool, own), job in zip(figures.items(), others):
            print(f"{tool}: {add_round(workload, bare, job, own)}", file=sys.stderr, flush=True)
            if tool == "lagline":
                own.own.append(own_estimate(options.lagline, job))


def estimate_text(figures: Figures) -> str:
    """The total if most reports give one, and its parts."""
    if not figures.own:
        return ""

    def share(key: str) -> str:
        known_s = [each[key] for each in figures.own if each[key] is not None]
        if 2 * len(known_s) <= len(figures.own):
            return "left out"
        return f"{statistics.median(known_s) / statistics.median(figures.bare_s):.2%}"

    parts = ", ".join(f"{part} {share(part + '_s')}" for part in ("calls", "sampling", "helper"))
    return f"{share('time_s')} ({parts})"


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
    with tempfile.TemporaryDirectory() as given:
        program = workload.prepare(Path(given), options.ranks, options.seconds)
        for _ in range(options.rounds):
            for in_turns in (True, False):
                group = {
                    tool: own for tool, own in figures.items() if takes_turns(tool) == in_turns
                }
                if group:
                    run_round(workload, Path(given), program, options, group)
    for tool, own in figures.items():
        cells = [
            name,
            f"{statistics.median(own.bare_s):.1f} s",
            tool,
            mean_with_interval(own.whole),
            mean_with_interval(own.loop),
            estimate_text(own),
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
