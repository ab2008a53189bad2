#!/usr/bin/env python3
"""What Lagline and torch.profiler add to PyTorch training, on a real GPU.

Identical runs differ by tens of percent, so a bare trainer and one under a tool take short turns on
the same cores. The tool "nothing" shows the method's own noise. "callbacks" is what CUPTI takes to
call an empty function around each launch, and "lagline-paused" what it costs to have it attached.
"""

import argparse
import contextlib
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

TURN_S = 0.08
# Lagline's budget for fast launches begins within this time.
WARM_UP_S = 3.0
# The flags of `lagline run`, or None to run without it.
TOOLS: dict[str, list[str] | None] = {
    "nothing": None,
    "callbacks": None,
    "lagline": [],
    "lagline-paused": ["--no-sampling"],
    "lagline-no-samples": ["--no-sampling"],
    "lagline-no-cuda": ["--no-cuda"],
    "lagline-time-all": ["--time-all-kernels"],
    "torch.profiler": None,
}


class Trainer:
    def __init__(self, lagline: Path, workload: str, tool: str, stack: contextlib.ExitStack):
        self.folder = stack.enter_context(tempfile.TemporaryDirectory())
        self.lagline = lagline
        flags = TOOLS[tool]
        recording = [] if flags is None else [str(lagline), "run", "-q", "-o", "run", *flags, "--"]
        script = str(Path(__file__).resolve().with_name("trainer.py"))
        self.process = stack.enter_context(
            subprocess.Popen(
                [*recording, sys.executable, script, workload, tool],
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        )
        self.observers: list[int] = []
        stack.callback(self.tell_observer, signal.SIGCONT)

    def tell_observer(self, number: int) -> None:
        for pid in self.observers:
            os.kill(pid, number)

    def await_start(self) -> None:
        self.take_turn(1)
        search = ["pgrep", "-f", f"lagline-observer {self.folder}/"]
        found = subprocess.run(search, capture_output=True, text=True).stdout
        self.observers = [int(pid) for pid in found.split()]
        self.tell_observer(signal.SIGSTOP)

    def take_turn(self, steps: int) -> float:
        """Returns the seconds of a step. Its observer takes nothing from another's turn."""
        self.tell_observer(signal.SIGCONT)
        print(steps, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline() if self.process.stdout else ""
        self.tell_observer(signal.SIGSTOP)
        if not answer:
            sys.exit("a trainer failed")
        return float(answer)

    def counted_text(self) -> str:
        """Turns halve the rate of launches, so on a slow host Lagline may time more of them."""
        run = Path(self.folder, "run")
        if not run.exists():
            return ""
        words = [str(self.lagline), "report", str(run), "--json"]
        kernels = json.loads(subprocess.run(words, capture_output=True).stdout).get("kernels", [])
        count, untimed = (sum(each[key] for each in kernels) for key in ("count", "untimed"))
        return f"  {untimed / count:.0%} of the kernels only counted" if count else ""


def measure(bare: Trainer, other: Trainer, pairs: int) -> list[tuple[float, float]]:
    """The seconds of a step in each, for each pair of turns."""
    steps = max(2, round(TURN_S / bare.take_turn(20)))
    results = []
    for pair in range(-round(WARM_UP_S / (2.5 * TURN_S)), pairs):
        order = (bare, other) if pair % 2 == 0 else (other, bare)
        seconds = {trainer: trainer.take_turn(steps) for trainer in order}
        results.append((seconds[bare], seconds[other]))
    return results[-pairs:]


def describe(results: list[tuple[float, float]]) -> str:
    added = [100 * (on / off - 1) for off, on in results]
    draw = random.Random(0)
    medians = sorted(statistics.median(draw.choices(added, k=len(added))) for _ in range(2000))
    step_ms = 1e3 * statistics.median(off for off, _ in results)
    return (
        f"{statistics.median(added):+5.1f}%  (95%: {medians[50]:+.1f} to {medians[-50]:+.1f};"
        f" mean {statistics.mean(added):+.1f})  step {step_ms:.2f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["launch-bound", "gpu-bound"])
    parser.add_argument("--lagline", type=lambda path: Path(path).resolve(), required=True)
    parser.add_argument("--pairs", type=int, default=60)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        bare, *others = trainers = [
            Trainer(options.lagline, options.workload, tool, stack)
            for tool in ["nothing", *options.tools]
        ]
        for trainer in trainers:
            trainer.await_start()
        for tool, other in zip(options.tools, others):
            results = measure(bare, other, options.pairs)
            figures = describe(results) + other.counted_text()
            print(f"{options.workload:<14}{tool:<20}{figures}", flush=True)


if __name__ == "__main__":
    main()
