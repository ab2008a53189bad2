"""What do stacks add to a real program? Wall times differ by far more, so this counts CPU time.

The observer's side is its CPU time with samples less that without. The program's side is what
`sample_cost` measures for a stack over a bare address. These programs' stacks need no wake-up.
Usage: python3 -m samples.overhead [PROGRAM...], from bench/.
"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import Word, output_of, report_of, size_of

from samples.programs import parse_options, prepare

TARGET = 0.003
TARGET_MB_AN_HOUR = 30


def observe(lagline: Path, folder: Path, *words: Word) -> tuple[Any, int]:
    """Returns the report and the run's bytes."""
    run = folder / "run"
    # The report counts the observer's time only on the job's own cores, so it gets no other.
    one_core: list[Word] = ["taskset", "-c", min(os.sched_getaffinity(0))]
    output_of(folder, *one_core, lagline, "run", "-q", "-o", run, *words)
    report, size = report_of(lagline, run), size_of(run)
    shutil.rmtree(run)
    return report, size


def main() -> int:
    options = parse_options(__doc__, seconds=20)
    costs = output_of(Path.cwd(), options.lagline.parents[1] / "bench/samples/sample_cost")
    print(costs, end="")
    bare, stack, _ = (float(share) / 100 for share in re.findall(r"([\d.]+)% of", costs))
    interrupts = stack - bare
    met = []
    for name in options.names:
        with tempfile.TemporaryDirectory() as place:
            command = prepare(name, Path(place), options)
            bare_run, bare_size = observe(
                options.lagline, Path(place), "--no-sampling", "--", *command
            )
            report, size = observe(options.lagline, Path(place), "--", *command)
        # Looks go by the wall clock and samples by the program's time, which differ on a busy host.
        looks = bare_run["overhead"]["helper_s"] / bare_run["wall_s"]
        added_s = report["overhead"]["helper_s"] - looks * report["wall_s"]
        observer = added_s / report["sampling"]["time_s"]
        mb_an_hour = size / report["wall_s"] * 3600 / 1e6
        met.append(observer + interrupts <= TARGET and mb_an_hour <= TARGET_MB_AN_HOUR)
        print(
            f"{name}: {1e6 * added_s / report['sampling']['samples']:.0f} us a sample in the"
            f" observer, {observer:.2%} beside its {looks:.2%} without samples;"
            f" stacks add {observer + interrupts:.2%}, target {TARGET:.1%};"
            f" {mb_an_hour:.0f} MB an hour, target {TARGET_MB_AN_HOUR},"
            f" and {bare_size / bare_run['wall_s'] * 3600 / 1e6:.0f} without samples"
        )
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
