"""Measures the time and memory of `lagline report` on simulated runs of growing size.

Usage: python3 bench/analysis/scale.py FOLDER [--build BUILD] [--cases NAME...] [--launcher WORDS]
Runs that are already in FOLDER are not simulated again. All of them take 12 GB of disk.
Exits with 1 if a target is missed.
"""

import argparse
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

SLOW_RANK = 97
# 242 call paths, of which 60 have a row in every slice. `run_shape` holds this against a real run.
LAMMPS = "phases=57 setup-sites=181 samples=1 spots=1000 step=0.05 ranks-per-host=64"
# Each host's clock is this much ahead of the one before, and gains 2 ppm on it.
SKEW_S = 0.01
CLOCKS = f"skew={SKEW_S} drift=2e-6"
SLOWED = f"{LAMMPS} {CLOCKS} hog={SLOW_RANK}:20:30:0.5"
BRIEF_S = (601, 603)
BRIEF = (
    f"ranks=4096 ranks-per-host=64 step=2 pattern=collective {CLOCKS}"
    f" hog={SLOW_RANK}:{BRIEF_S[0]}:{BRIEF_S[1]}:0.5"
)
TRACED = f"trace=1 ranks-per-host=64 seconds=5 {CLOCKS}"
CASES = {
    "410x60": f"{SLOWED} ranks=410 seconds=60",
    "4096x60": f"{SLOWED} ranks=4096 seconds=60",
    "410x600": f"{SLOWED} ranks=410 seconds=600",
    # An hour, in which one rank loses half its core for 2 s. Its steps are long, to save disk.
    "4096x900": f"{BRIEF} seconds=900",
    "4096x3600": f"{BRIEF} seconds=3600",
    # 8,000 calls a second, as LAMMPS makes: three calls with four transfers, then five with none.
    "trace-mixed": f"{TRACED} ranks=256 step=0.001 phases=5",
    # Nothing but communication, which is the most work for an event.
    "trace-halo": f"{TRACED} ranks=64 step=0.0001",
    "trace-pipeline": f"{TRACED} ranks=64 step=0.0001 pattern=pipeline seconds=10",
    "trace-collective": f"{TRACED} ranks=64 step=0.00005 pattern=collective",
    # Every message goes to another host, so all traces are read once more to set the clocks.
    "trace-hosts": f"{TRACED} ranks=64 step=0.0001 ranks-per-host=1",
}

MOST_SECONDS = 30
MOST_BYTES = 700e6
MOST_GROWTH = 12
LEAST_EVENTS_PER_CPU_SECOND = 10e6


@dataclass
class Measurement:
    wall_s: float
    cpu_s: float
    peak_bytes: int
    events: int
    culprits: list[list[int]]
    windows_s: list[tuple[float, float]]
    clocks_hold: bool
    stages: str


def clocks_hold(output: Path) -> bool:
    """Whether each host's offset was found within its stated error, and no order is reversed."""
    with output.open() as lines:
        text = "".join(itertools.dropwhile(lambda line: '"clocks": [' not in line, lines))
    clocks, _ = json.JSONDecoder().raw_decode(text.split('"clocks": ')[1])
    for number, clock in enumerate(clocks):
        if clock["error_s"] is None:
            return False
        found_s = clock["offset_s"] - clocks[0]["offset_s"]
        if abs(found_s - SKEW_S * number) > clock["error_s"] + 1e-8:
            return False
    return '"clock_violations": 0' in text


def measure(command: list[str], output: Path) -> Measurement:
    began = time.monotonic()
    with output.open("wb") as out:
        job = subprocess.Popen(command, stdout=out, stderr=subprocess.PIPE, text=True)
        assert job.stderr is not None
        stages = job.stderr.read()
        _, status, usage = os.wait4(job.pid, 0)
    wall_s = time.monotonic() - began
    if status != 0:
        sys.exit(f"{shlex.join(command)} failed:\n{stages}")
    events = re.search(r"replayed (\d+) events", stages)
    # Parsing all of it would swell this process, and a child's peak memory starts from that.
    with output.open() as text:
        incidents, _ = json.JSONDecoder().raw_decode(text.read(1 << 22).split('"incidents": ')[1])
    return Measurement(
        wall_s=wall_s,
        cpu_s=usage.ru_utime + usage.ru_stime,
        peak_bytes=usage.ru_maxrss * 1024,
        events=int(events[1]) if events else 0,
        culprits=[incident["ranks"] for incident in incidents],
        windows_s=[(incident["start_s"], incident["end_s"]) for incident in incidents],
        clocks_hold=clocks_hold(output),
        stages=stages,
    )


def misses_of(results: dict[str, Measurement]) -> list[str]:
    misses = []
    for name, result in results.items():
        if not result.clocks_hold:
            misses.append(f"{name}: the clocks are set wrongly")
        if name.startswith("trace"):
            if result.events / result.cpu_s < LEAST_EVENTS_PER_CPU_SECOND:
                misses.append(f"{name}: too few events a second")
        elif result.culprits != [[SLOW_RANK]]:
            misses.append(f"{name}: the culprits are {result.culprits}")
        elif CASES[name].startswith(BRIEF):
            print(f"{name}: the hog of {BRIEF_S} s is placed at {result.windows_s[0]}")
            if any(abs(found - true) > 2 for found, true in zip(result.windows_s[0], BRIEF_S)):
                misses.append(f"{name}: the hog is misplaced")
    large = results.get("4096x60")
    if large and (large.wall_s > MOST_SECONDS or large.peak_bytes > MOST_BYTES):
        misses.append("4096x60: too slow or too large")
    for name in ("4096x60", "410x600"):
        if name in results and "410x60" in results:
            growth = results[name].wall_s / results["410x60"].wall_s
            print(f"{name} takes {growth:.1f} times as long as 410x60")
            if growth > MOST_GROWTH:
                misses.append(f"{name}: grows too fast")
    return misses


def simulate(simulator: Path, words: str, run: Path) -> None:
    """Each core writes a part of the ranks."""
    count = len(os.sched_getaffinity(0))
    parts = [run.with_suffix(f".{os.getpid()}-{number}") for number in range(count)]
    jobs = [
        subprocess.Popen(
            [simulator, part, *words.split(), f"part={number}", f"parts={count}"],
            stdout=subprocess.DEVNULL,
        )
        for number, part in enumerate(parts)
    ]
    if any([job.wait() for job in jobs]):
        sys.exit(f"the simulation of {run.name} failed")
    for part in parts[1:]:
        for file in part.glob("*.process"):
            file.rename(parts[0] / file.name)
        shutil.rmtree(part)
    parts[0].rename(run)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--launcher", default="", help="such as 'mpirun -n 2' or 'taskset -c 0'")
    options = parser.parse_args()
    results = {}
    for name in options.cases:
        run = options.folder / name
        if not run.exists():
            simulate(options.build / "tests/simulate", CASES[name], run)
        report = [str(options.build / "bin/lagline"), "report", str(run), "--json", "--timing"]
        result = measure([*shlex.split(options.launcher), *report], run.with_suffix(".json"))
        rate = f", {result.events / result.cpu_s / 1e6:.1f} million events a CPU second"
        print(
            f"{name}: {result.wall_s:.2f} s, {result.cpu_s:.2f} s of CPU, "
            f"{result.peak_bytes / 1e6:.0f} MB{rate if result.events else ''}\n{result.stages}",
            flush=True,
        )
        results[name] = result
    misses = misses_of(results)
    for miss in misses:
        print(f"missed: {miss}")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
