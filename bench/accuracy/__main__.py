"""The accuracy benchmark. docs/accuracy.md describes it.

Usage: python3 -m accuracy FOLDER, from bench/.
"""

import argparse
import time
from pathlib import Path

from accuracy.plan import make_plan
from accuracy.record import record_case
from accuracy.score import judge, print_mistakes, print_table


def main() -> None:
    parser = argparse.ArgumentParser(prog="accuracy", description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the runs; those in it are not run again")
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--ranks", type=int, default=2, help="needs a core for each")
    parser.add_argument("--seconds", type=float, default=1e9, help="start no run after this long")
    parser.add_argument("--programs", nargs="+", help="only these programs")
    parser.add_argument("--mistakes", action="store_true", help="list each miss and false find")
    options = parser.parse_args()
    folder, build = options.folder.resolve(), options.build.resolve()
    cases = make_plan(options.seed, options.ranks)
    cases = [case for case in cases if not options.programs or case.program in options.programs]

    deadline = time.monotonic() + options.seconds
    done = []
    for case in cases:
        if not (folder / case.name / "case.json").exists():
            if time.monotonic() >= deadline:
                continue
            record_case(case, folder / case.name, build)
        done.append(folder / case.name)
    outcomes = [judge(run, build / "bin/lagline") for run in sorted(done)]
    if options.mistakes:
        print_mistakes(outcomes)
    print_table(outcomes)
    if len(done) < len(cases):
        print(f"{len(cases) - len(done)} runs are left; run this again to go on")


main()
