"""Does the first line name a job's own mistake, its place, and what the fix gains?

Records pairs of a slow job and its fix on two cores. The slow job's first line must have the
expected cause and place, and a gain within 20% of the measured one. The fixed job must have no
loss above 3% of its time, other than the machine's and those that the pair declares.

What FOLDER holds already is not run again, so its runs can be scored again with another build.
Run from bench/: python3 -m mistakes FOLDER. A round takes about two minutes.

Needs Debian's gcc, libopenmpi-dev, lammps, gromacs, quantum-espresso-data, python3-mpi4py,
python3-numpy, python3-sympy and python3-torch, and conda-forge's qe: give its pw.x with --pw.
"""

import argparse
import shutil
import sys
from pathlib import Path

from observer.common import parser_for

from mistakes import catalogue, written_last
from mistakes.record import Recorder, keep_to_cores
from mistakes.score import MACHINE_KINDS, Loss, Score, score

CATALOGUES = {"pairs": catalogue.PAIRS, "pairs written last": written_last.PAIRS}
HEADING = (
    f"{'pair':20} {'slow':>5} {'fixed':>5} {'gained':>6} {'said':>5}  {'expected':16} "
    f"{'first line':16} {'wrong':16} where"
)


def program_path(name: str) -> str:
    """Jobs start in another folder."""
    return str(Path(name).absolute()) if "/" in name else shutil.which(name) or name


def parse_options() -> argparse.Namespace:
    names = [pair.name for pairs in CATALOGUES.values() for pair in pairs]
    assert len(set(names)) == len(names), "two pairs would share a folder"
    parser = parser_for(__doc__)
    parser.add_argument("folder", metavar="FOLDER", type=lambda path: Path(path).resolve())
    parser.add_argument(
        "--pairs", nargs="+", choices=names, default=names, metavar="NAME", help="of: %(choices)s"
    )
    parser.add_argument("--rounds", type=int, default=1, metavar="N", help="runs of each job")
    parser.add_argument("--pw", type=program_path, default="pw.x", metavar="PATH")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def place_of(loss: Loss) -> str:
    return loss.functions[0][:60] if loss.functions else "-"


def print_score(result: Score) -> None:
    pair, first = result.pair, result.first or Loss("-", 0.0, ())
    wrong = ",".join(check for check, is_met in result.checks.items() if not is_met)
    print(
        f"{pair.name:20} {result.slow_s:5.2f} {result.fixed_s:5.2f} {result.gain_s:6.2f}"
        f" {first.lost_s:5.2f}  {','.join(pair.kinds):16} {first.kind:16} {wrong or '-':16}"
        f" {place_of(first)}"
    )
    for loss in result.remaining:
        if loss.kind in MACHINE_KINDS:
            verdict = "the machine's"
        elif loss.kind in pair.left:
            verdict = f"truly left: {pair.left[loss.kind]}"
        else:
            verdict = "FALSE ALARM"
        print(f"    fixed job: {loss.kind} {loss.lost_s:.2f} s in {place_of(loss)}; {verdict}")
    sys.stdout.flush()


def print_totals(title: str, scores: list[Score]) -> None:
    checks = ", ".join(
        f"{check} {sum(each.checks[check] for each in scores)}" for check in scores[0].checks
    )
    print(
        f"{sum(each.is_right for each in scores)} of {len(scores)} {title} right ({checks});"
        f" {sum(not each.false_alarms for each in scores)} fixed jobs quiet;"
        f" {sum(bool(each.machine_losses) for each in scores)} with losses to the machine"
    )


def main() -> int:
    options = parse_options()
    keep_to_cores()
    recorder = Recorder(options.lagline, options.folder, options.pw)
    scores: dict[str, list[Score]] = {}
    print(HEADING, flush=True)
    for title, pairs in CATALOGUES.items():
        for pair in pairs:
            if pair.name in options.pairs:
                result = score(options.lagline, pair, *recorder.record(pair, options.rounds))
                print_score(result)
                scores.setdefault(title, []).append(result)
    for title, results in scores.items():
        print_totals(title, results)
    passed = (each.is_right and not each.false_alarms for part in scores.values() for each in part)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
