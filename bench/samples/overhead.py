"""What do stacks add to a real program? Wall times differ by far more, so this counts CPU time.

The observer's side is its CPU time with samples less that without. The program's side is what
`sample_cost` measures for a stack over a bare address, at worst, when the observer is woken too.
Usage: python3 -m samples.overhead [PROGRAM...], from bench/.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from harness import Word, output_of, report_of, size_of

from samples.programs import parse_options, prepare

TARGET = 0.003
TARGET_MB_AN_HOUR = 30


def observe(lagline: Path, folder: Path, *words: Word) -> tuple[float, float]:
    """Returns the observer's CPU time and the run's bytes, both per second of the program's."""
    run = folder / "run"
    output_of(folder, lagline, "run", "-q", "-o", run, *words)
    report = report_of(lagline, run)
    size = size_of(run)
    shutil.rmtree(run)
    return report["overhead"]["helper_s"] / report["wall_s"], size / report["wall_s"]


def main() -> int:
    options = parse_options(__doc__, seconds=20)
    costs = output_of(Path.cwd(), options.lagline.parents[1] / "bench/samples/sample_cost")
    print(costs, end="")
    bare, *others = (float(share) / 100 for share in re.findall(r"([\d.]+)% of", costs))
    interrupts = max(others) - bare
    met = []
    for name in options.names:
        with tempfile.TemporaryDirectory() as place:
            command = prepare(name, Path(place), options)
            without, _ = observe(options.lagline, Path(place), "--no-sampling", "--", *command)
            sampled, rate = observe(options.lagline, Path(place), "--", *command)
        added, mb_an_hour = sampled - without + interrupts, rate * 3600 / 1e6
        met.append(added <= TARGET and mb_an_hour <= TARGET_MB_AN_HOUR)
        print(
            f"{name}: the observer takes {sampled:.3%}, and {without:.3%} without samples;"
            f" stacks add {added:.2%}, target {TARGET:.1%};"
            f" {mb_an_hour:.0f} MB an hour, target {TARGET_MB_AN_HOUR}"
        )
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
