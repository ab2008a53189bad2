"""What do jobs of short processes, short threads or many call paths cost?

Times the whole of `lagline run`, with its summary, against the job alone, in interleaved rounds.
Run from bench/: python3 -m observer.short [--lagline PATH] [PART]...
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import ROOT, Word

from observer.common import build, parser_for, verdict

PROGRAMS = ROOT / "tests/harm/programs"
TARGET_RATIO = 1.3
TARGET_EXTRA_S = 0.05
SIZES = {"forks": 1000, "make": 1000, "threads": 10_000, "paths": 50_000, "pools": 400}
# About 10 microseconds of computation before each call, so that the job alone lasts half a second.
WORK_PER_PATH = 15_000


def command_of(part: str, size: int, crowds: Path) -> list[Word]:
    if part == "make":
        targets = " ".join(f"t{number}" for number in range(size))
        makefile = crowds.with_name("Makefile")
        makefile.write_text(f"all: {targets}\n{targets}:\n\t@{crowds} read\n")
        return ["make", "-s"]
    if part == "pools":
        return [sys.executable, PROGRAMS / "pools.py", size]
    return [crowds, part, size, *([WORK_PER_PATH] if part == "paths" else [])]


def wall_s(folder: Path, command: list[Word]) -> float:
    words = [str(word) for word in command]
    start = time.perf_counter()
    result = subprocess.run(words, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    if result.returncode != 0:
        raise SystemExit(f"{' '.join(words)} ended with {result.returncode}:\n{result.stderr!r}")
    return time.perf_counter() - start


def measure(lagline: Path, folder: Path, name: str, command: list[Word], rounds: int) -> bool:
    run = folder / "run"
    alone: list[float] = []
    recorded: list[float] = []
    ways: list[tuple[list[float], list[Word]]] = [
        (alone, command),
        (recorded, [lagline, "run", "-o", run, "--", *command]),
    ]
    for number in range(rounds):
        shutil.rmtree(run, ignore_errors=True)
        for times, words in ways[:: -1 if number % 2 else 1]:
            times.append(wall_s(folder, words))
    alone_s, recorded_s = statistics.median(alone), statistics.median(recorded)
    target_s = TARGET_RATIO * alone_s + TARGET_EXTRA_S
    print(
        f"{name:14} {alone_s:7.3f} {recorded_s:9.3f} {min(recorded):7.3f} -{max(recorded):6.3f}"
        f" {recorded_s / alone_s:6.2f} {len(list(run.glob('*.process'))):6} {target_s:7.3f}"
        f"  {verdict(recorded_s <= target_s)}",
        flush=True,
    )
    return recorded_s <= target_s


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of: {', '.join(SIZES)}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1, help="multiplies each job's size")
    options = parser.parse_args()
    for part in set(options.parts) - set(SIZES):
        parser.error(f"no part '{part}'; choose from {', '.join(SIZES)}")
    print(
        f"Seconds, medians of {options.rounds} rounds."
        f" Target: {TARGET_RATIO} times alone, plus {TARGET_EXTRA_S} s.\n"
        f"{'job':14} {'alone':>7} {'recorded':>9} {'its range':>15}  ratio  files  target"
    )
    met = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        crowds = build(folder, PROGRAMS / "crowds.c")
        for part in options.parts or SIZES:
            if part == "make" and not shutil.which("make"):
                print("make is not installed")
                continue
            size = max(1, round(SIZES[part] * options.scale))
            command = command_of(part, size, crowds)
            met.append(measure(options.lagline, folder, f"{size} {part}", command, options.rounds))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
