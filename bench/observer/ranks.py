"""How much of its time does each busy rank lose to the observer?

The ranks measure that themselves (see pauses.c), alone and recorded, in interleaved rounds.
"paused" is all time taken from a rank, sampling interrupts included; "queued" is the part in which
another process had its CPU. With as many ranks as CPUs, the observer has none to itself.
Run from bench/: python3 -m observer.ranks [--lagline PATH]. Needs Open MPI.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import ENVIRONMENT, Word, report_of

from observer.common import HERE, build, cpu_s, observer_of, open_mpi, parser_for, verdict

TARGET = 0.003
WAYS: dict[str, list[str] | None] = {
    "alone": None,
    "--no-sampling": ["--no-sampling"],
    "default": [],
}


@dataclass
class Trial:
    paused: list[float]
    queued: list[float]
    observer_cores: float | None


def try_once(command: list[Word], run: Path, ranks: int) -> Trial:
    env = {**ENVIRONMENT, "OMPI_MCA_rmaps_base_oversubscribe": "1"}
    words = [str(word) for word in command]
    with subprocess.Popen(words, cwd=run.parent, env=env, stdout=subprocess.PIPE, text=True) as job:
        assert job.stdout is not None
        job.stdout.readline()
        observer = observer_of(run)
        start, before_s = time.monotonic(), cpu_s(observer) if observer else 0
        rows = [job.stdout.readline().split() for _ in range(ranks)]
        cores = (cpu_s(observer) - before_s) / (time.monotonic() - start) if observer else None
    if job.returncode != 0:
        raise SystemExit(f"{' '.join(words)} ended with {job.returncode}")
    return Trial([float(row[0]) for row in rows], [float(row[1]) for row in rows], cores)


def by_rank(rounds: list[list[float]]) -> list[float]:
    return [statistics.median(shares) for shares in zip(*rounds)]


def added(recorded: list[list[float]], alone: list[list[float]]) -> list[float]:
    return [mine - base for mine, base in zip(by_rank(recorded), by_rank(alone))]


def describe(way: str, trials: list[Trial], alone: list[Trial]) -> bool:
    paused = added([each.paused for each in trials], [each.paused for each in alone])
    queued = added([each.queued for each in trials], [each.queued for each in alone])
    cores = [each.observer_cores for each in trials if each.observer_cores is not None]
    usage = f"used {statistics.median(cores):.2%} of a CPU" if cores else "was not found"
    print(
        f"{way}: the observer {usage}\n"
        f"  paused, added: mean {statistics.mean(paused):.3%}, worst rank {max(paused):.3%};"
        f" target {TARGET:.1%} {verdict(max(paused) <= TARGET)}\n"
        f"  queued, added: mean {statistics.mean(queued):.3%}, worst rank {max(queued):.3%}\n"
        f"  paused, added, by rank (%): {' '.join(f'{100 * share:.2f}' for share in paused)}"
    )
    return max(paused) <= TARGET


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--ranks", type=int, default=14)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2, help="of each trial")
    options = parser.parse_args()
    cpus = len(os.sched_getaffinity(0))
    if options.ranks > cpus:
        parser.error(f"there are only {cpus} CPUs; give --ranks {cpus} or fewer")
    trials: dict[str, list[Trial]] = {way: [] for way in WAYS}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        program = build(folder, HERE / "pauses.c", open_mpi("mpicc"))
        launcher = [open_mpi("mpirun"), "--bind-to", "none", "-n", options.ranks]
        for number in range(options.rounds):
            for way, flags in list(WAYS.items())[:: -1 if number % 2 else 1]:
                run = folder / f"run-{number}-{way}"
                tool = [] if flags is None else [options.lagline, "run", "-q", "-o", run, *flags]
                command = [*tool, *launcher, program, options.seconds]
                trials[way].append(try_once(command, run, options.ranks))
        # A source that is off costs nothing, and would flatter the figures.
        for source in report_of(options.lagline, folder / "run-0-default")["sources"]:
            if source["name"] in ("observer", "sampling", "switches") and source["reason"]:
                print(f"{source['name']}: {source['reason']}")
    alone = trials.pop("alone")
    paused = by_rank([each.paused for each in alone])
    means = [statistics.mean(each.paused) for each in alone]
    print(
        f"{options.ranks} ranks on {cpus} CPUs, medians of {options.rounds} rounds\n"
        f"alone: paused {min(paused):.3%} to {max(paused):.3%} by rank,"
        f" {min(means):.3%} to {max(means):.3%} by round"
    )
    met = [describe(way, each, alone) for way, each in trials.items()]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
