"""Do Lagline's Python frames agree with py-spy's, and what does each cost?

For the shares, both sample one and the same run. For the cost, each has runs of its own at its
default rate, taken in turns with runs that nothing watches.

Usage: python3 -m python.against_py_spy PREFIX..., from bench/. Each prefix is an environment:
  micromamba create -p PREFIX -c conda-forge python=3.12 numpy mpi4py openmpi 'pytorch=*=cpu*'
py-spy must be on PATH, and allowed to attach to a process.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness import ENVIRONMENT, LAGLINE, Word, output_of

# Each program's ranks, and its steps in about a second.
PROGRAMS = {"arrays": (1, 60), "ranks": (2, 150), "training": (1, 80)}
COMPARED = 20
ALLOWED_POINTS = 3
SHARES_RATE = 400


def run(
    folder: Path, prefix: Path, program: str, seconds: int, ours: list[Word], rate: int
) -> None:
    """`ours` stands before the command. py-spy samples at `rate`, unless that is 0."""
    ranks, steps = PROGRAMS[program]
    script = Path(__file__).with_name(f"{program}.py")
    launcher: list[Word] = [prefix / "bin/mpirun", "-n", ranks] if ranks > 1 else []
    command = [*ours, *launcher, prefix / "bin/python", "-B", script, steps * seconds, folder]
    environment = {**ENVIRONMENT, "MKL_NUM_THREADS": "1", "OMPI_MCA_btl": "self,sm"}
    job = subprocess.Popen([str(word) for word in command], env=environment)
    while len(list(folder.glob("*.ready"))) < ranks and job.poll() is None:
        time.sleep(0.05)
    spies = []
    for ready in folder.glob("*.ready") if rate else ():
        words = ["-p", ready.stem, "-r", str(rate), "-o", str(ready.with_suffix(".spy"))]
        # With no core to itself it falls behind its rate, and may stop the program for good.
        words += ["--nonblocking"] * (rate == SHARES_RATE or ranks > 1)
        spy = subprocess.Popen(
            ["py-spy", "record", "-f", "raw", *words],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert spy.stdout
        spy.stdout.readline()
        spies.append(spy)
    (folder / "go").touch()
    if job.wait() != 0:
        raise SystemExit(f"{script.name} failed under {prefix}")
    for spy in spies:
        spy.communicate()


def shares_of(folded: str) -> dict[str, float]:
    """Each function's percentage of the loop's time on a core, with its callees."""
    weights: Counter[str] = Counter()
    for line in folded.splitlines():
        stack, weight = line.rsplit(" ", 1)
        # py-spy leaves sleep out, and names a method without its class.
        names = [frame.split(" (")[0].split(".")[-1] for frame in stack.split(";")]
        if "loop" in names and "sleep" not in names[-1]:
            weights.update(dict.fromkeys(names[names.index("loop") :], int(weight)))
    return {name: 100 * weight / weights["loop"] for name, weight in weights.items()}


def compare_shares(options: argparse.Namespace, prefix: Path, program: str) -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        record = [options.lagline, "run", "-q", "-o", folder / "run", "--sample-rate", SHARES_RATE]
        run(folder, prefix, program, options.seconds, [*record, "--"], SHARES_RATE)
        output_of(folder, options.lagline, "export", "run", "--format", "folded", "-o", "folded")
        ours = shares_of((folder / "folded").read_text())
        theirs = shares_of("".join(file.read_text() for file in folder.glob("*.spy")))
    largest = sorted(theirs, key=lambda function: -theirs[function])[1 : COMPARED + 1]
    gaps = {function: abs(ours.get(function, 0) - theirs[function]) for function in largest}
    worst = max(gaps, key=lambda function: gaps[function])
    print(
        f"{prefix.name:8} {program:9} {len(gaps)} shares differ by at most {gaps[worst]:.1f} points"
        f" ({worst}: {ours.get(worst, 0):.1f}% and py-spy {theirs[worst]:.1f}%)",
        flush=True,
    )
    return gaps[worst] <= ALLOWED_POINTS


def compare_cost(options: argparse.Namespace, prefix: Path, program: str) -> bool:
    """Wall times drift by more than the cost, so the verdict is by the time off the core."""
    walls: dict[str, list[float]] = {"alone": [], "Lagline": [], "py-spy": []}
    off_core: dict[str, list[float]] = {tool: [] for tool in walls}
    for _ in range(options.rounds):
        for tool in walls:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                record = [options.lagline, "run", "-q", "-o", folder / "run", "--"]
                ours = record if tool == "Lagline" else []
                run(folder, prefix, program, 2, ours, 100 if tool == "py-spy" else 0)
                times = [file.read_text().split() for file in folder.glob("*.seconds")]
            walls[tool].append(max(float(wall) for wall, _ in times))
            off_core[tool].append(statistics.mean(1 - float(c) / float(w) for w, c in times))
    lost = {tool: 100 * (min(off_core[tool]) - min(off_core["alone"])) for tool in walls}
    line = f"{prefix.name:8} {program:9}"
    for tool in ("Lagline", "py-spy"):
        slower = statistics.median(a / b - 1 for a, b in zip(walls[tool], walls["alone"]))
        line += f" {tool} {lost[tool]:4.1f}% off the core, {100 * slower:+5.1f}% wall;"
    print(line.rstrip(";"), flush=True)
    return lost["Lagline"] <= lost["py-spy"]


def main() -> int:
    parts = {"shares": compare_shares, "cost": compare_cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="+", type=Path, metavar="PREFIX")
    parser.add_argument("--lagline", type=Path, default=LAGLINE)
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seconds", type=int, default=10, help="of each run for the shares")
    parser.add_argument("--rounds", type=int, default=3, help="of runs for the cost")
    options = parser.parse_args()
    held = [
        parts[part](options, prefix.resolve(), program)
        for part in options.parts
        for prefix in options.prefixes
        for program in options.programs
    ]
    print(f"{sum(held)} of {len(held)} hold")
    return 0 if all(held) else 1


if __name__ == "__main__":
    raise SystemExit(main())
