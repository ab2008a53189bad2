"""Is waiting charged to the right code and ranks, and is the gain what the fixed program gains?

Records faults.c with each fault, and runs it again with that fault put right. What FOLDER holds
already is not run again, so its runs can be recorded on one machine and scored on another.
Run from bench/: python3 -m waiting FOLDER [--ranks N]. Needs Open MPI, and a core for each rank.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import LAGLINE, Word, output_of, report_of
from observer.common import build, open_mpi

from waiting.cases import CASES, FAULTS, HEALTHY, STEP_US, Case, Expected

TARGET_ERROR = 0.15


@dataclass
class Bench:
    lagline: Path
    folder: Path
    ranks: int
    seconds: float

    def run(self, case: Case, name: str = "") -> tuple[Path, float]:
        """The run, and the seconds that the program says it took."""
        run = self.folder / (name or case.name)
        timing = self.folder / f"{run.name}.seconds"
        if not timing.exists():
            program = self.folder / "faults"
            if not program.exists():
                build(self.folder, Path(__file__).with_name("faults.c"), open_mpi("mpicc"))
            launcher: list[Word] = [
                open_mpi("mpirun"),
                "--bind-to",
                "none",
                "--oversubscribe",
                "-n",
            ]
            words: list[Word] = [
                int(self.seconds * 1e6 / case.step_us),
                case.step_us,
                *case.faults,
                *case.habits,
            ]
            record: list[Word] = [self.lagline, "run", "-q", "-o", run, "--"]
            timing.write_text(
                output_of(self.folder, *record, *launcher, self.ranks, program, *words)
            )
        return run, float(timing.read_text())

    def losses(self, run: Path) -> tuple[list[Any], Any]:
        report = report_of(self.lagline, run)
        losses = report["incidents"] + report["findings"]
        return sorted(losses, key=lambda loss: -float(loss["lost_s"])), report

    def faults_of(self, loss: Any, expected: Expected, start_up_s: float) -> list[str]:
        """What is wrong with a line, apart from its seconds."""
        where = loss["where"]
        functions = [where.get("function"), *(each["function"] for each in where.get("stack", []))]
        ranks = expected.ranks(self.ranks)
        wrong = {
            "kind": kind_of(loss) not in expected.kinds,
            "code": expected.caller not in functions,
            "ranks": loss["ranks"] != ranks if ranks else len(loss["ranks"]) < 2,
        }
        if expected.onset is not None:
            onset_s = start_up_s + expected.onset * self.seconds
            wrong["onset"] = abs(loss.get("start_s", -9) - onset_s) > 0.1 + 0.15 * self.seconds
        return [what for what, is_wrong in wrong.items() if is_wrong]

    def score(self, case: Case) -> bool:
        run, took_s = self.run(case)
        gains_s = {fault: took_s - self.run(case.without(fault))[1] for fault in case.faults}
        losses, report = self.losses(run)
        lines = losses[: len(gains_s)]
        passed = True
        for fault, gain_s in gains_s.items():
            verdicts = [
                (self.faults_of(line, FAULTS[fault], report["account"]["start-up"]), line)
                for line in lines
            ]
            wrong, line = min(verdicts, key=lambda each: len(each[0]), default=(["missed"], None))
            said_s = line["lost_s"] if line else 0
            error = said_s / gain_s - 1
            wrong += ["seconds"] * (abs(error) > TARGET_ERROR)
            passed = passed and not wrong
            unexplained_s = report["account"]["unexplained-waiting"]
            verdict = "wrong: " + ", ".join(wrong) if wrong else "right"
            print(
                f"{case.name:26} {fault:11} {gain_s:6.2f} {said_s:6.2f} {error:+6.0%}"
                f" {unexplained_s:6.2f}  {kind_of(line) if line else '':11} {verdict}",
                flush=True,
            )
        return passed

    def is_quiet(self, number: int) -> bool:
        run, _ = self.run(HEALTHY[number % len(HEALTHY)], f"healthy-{number}")
        losses, _ = self.losses(run)
        for loss in losses:
            print(f"{run.name}: {kind_of(loss)} {loss['lost_s']:.2f} s: {loss['evidence']}")
        return not losses


def kind_of(loss: Any) -> str:
    return str(loss.get("kind") or loss["cause"])


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    parser.add_argument("--lagline", type=lambda path: Path(path).resolve(), default=LAGLINE)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument(
        "--seconds", type=float, default=1000 * STEP_US / 1e6, help="of a healthy run"
    )
    parser.add_argument("--healthy", type=int, default=20, help="how many healthy runs")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(options.lagline, options.folder, options.ranks, options.seconds)
    print(f"{'run':26} {'fault':11} {'gained':>6} {'said':>6} {'error':>6} {'unexpl':>6}")
    right = [bench.score(case) for case in CASES]
    quiet = [bench.is_quiet(number) for number in range(options.healthy)]
    print(
        f"{sum(right)} of {len(right)} runs right; {sum(quiet)} of {len(quiet)} healthy runs quiet"
    )
    return 0 if all(right + quiet) else 1


if __name__ == "__main__":
    sys.exit(main())
