"""Holds the first line for faulty training jobs against what the fixed jobs gain.

Usage: python3 -m training LAGLINE FOLDER [NAME...], from bench/. It uses a GPU and NCCL where
PyTorch has one, and otherwise Gloo. Jobs that FOLDER already holds are only scored again.
"""

import sys
from fnmatch import fnmatch
from pathlib import Path

from training.cases import CASES, Case
from training.jobs import field_of, losses_of, output_of, report_of

LARGEST_ERROR = 0.2


def score(case: Case, lagline: str, folder: Path) -> bool:
    runs = [folder / f"{case.ranks}-{job.replace(' ', '-')}" for job in (case.faulty, case.fixed)]
    faulty_s, fixed_s = (
        float(field_of(output_of(job, case.ranks, run, lagline), "loop_s"))
        for job, run in zip((case.faulty, case.fixed), runs)
    )
    losses, after = (losses_of(report_of(lagline, run)) for run in runs)
    if not losses:
        print(f"WRONG {case.name:14} nothing was found; the fix gains {faulty_s - fixed_s:.2f} s")
        return False
    first = losses[0]
    why, function = first.get("cause", first.get("kind")), first["where"]["function"] or ""
    gain_s = first["at_most_s" if case.removes else "lost_s"]
    error = gain_s / (faulty_s - fixed_s) - 1
    is_right = (
        why == case.why
        and (not case.functions or function.split(".")[-1] in case.functions)
        and (case.culprit is None or first["ranks"] == [case.culprit])
        and abs(error) <= LARGEST_ERROR
    )
    left = [f"{each.get('cause', each.get('kind'))} {each['lost_s']:.2f}" for each in after]
    print(
        f"{'right' if is_right else 'WRONG'} {case.name:14} {why:10} {function:20} "
        f"{first['ranks']} {gain_s:.2f} s against {faulty_s - fixed_s:.2f} ({error:+.0%}); "
        f"fixed: {', '.join(left) or 'quiet'}",
        flush=True,
    )
    return is_right


def main() -> int:
    lagline, folder, patterns = sys.argv[1], Path(sys.argv[2]), sys.argv[3:] or ["*"]
    folder.mkdir(parents=True, exist_ok=True)
    chosen = [case for case in CASES if any(fnmatch(case.name, each) for each in patterns)]
    right = sum(score(case, lagline, folder) for case in chosen)
    print(f"{right} of {len(chosen)} are right")
    return 0 if right == len(chosen) else 1


sys.exit(main())
