#!/usr/bin/env python3
"""Does Lagline name the cause and the file when other writers slow a checkpointing program's disk?

Runs the tests' checkpointing program in a folder on the disk, with and without three processes
that write and sync 256 MiB over and over for a while. Needs a build with the tests.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

COMPUTE_S = 4.0
CHECKPOINT_KB = 8192
WRITERS = 3


def write_for_a_while(path: Path, start_unix_s: float, end_unix_s: float) -> None:
    block = bytes(16 << 20)
    time.sleep(max(0.0, start_unix_s - time.time()))
    while time.time() < end_unix_s:
        with path.open("wb") as file:
            for _ in range(16):
                file.write(block)
            os.fsync(file.fileno())


def record(build: Path, folder: Path, count: int, disturbed: bool) -> tuple[Any, list[float]]:
    """Returns the report, and each checkpoint's seconds as the program timed them."""
    now = time.time()
    writers = [
        multiprocessing.Process(
            target=write_for_a_while, args=(folder / f"other-{number}", now + 1.5, now + 3.5)
        )
        for number in range(WRITERS if disturbed else 0)
    ]
    for writer in writers:
        writer.start()
    program = [build / "tests/io/io_checkpoints", count, 1000 * COMPUTE_S / count, CHECKPOINT_KB]
    lagline = str(build / "bin/lagline")
    command = [lagline, "run", "-q", "-o", "run", "--", *map(str, program), "numbered"]
    lines = subprocess.check_output(command, cwd=folder, text=True).splitlines()
    for writer in writers:
        writer.join()
    report = json.loads(subprocess.check_output([lagline, "report", "run", "--json"], cwd=folder))
    return report, [float(end) - float(start) for start, end in map(str.split, lines)]


def describe(report: Any, times_s: list[float]) -> str:
    usual_s = statistics.median(sorted(times_s)[: len(times_s) // 2])
    excess_s = sum(time_s - usual_s for time_s in times_s if time_s > 2 * usual_s)
    found = [incident for incident in report["incidents"] if incident["cause"] == "io"]
    named = bool(found) and "/state-" in found[0]["evidence"]
    return (
        f"usual {usual_s * 1000:4.0f} ms, worst {max(times_s) * 1000:4.0f} ms, "
        f"slow ones lost {excess_s:.2f} s; {len(found)} io incidents, "
        f"{sum(incident['lost_s'] for incident in found):.2f} s{', file named' if named else ''}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--folder", type=Path, default=Path.cwd(), help="on the disk to slow")
    parser.add_argument("--checkpoints", type=int, nargs="+", default=[10, 30])
    parser.add_argument("--runs", type=int, default=2)
    arguments = parser.parse_args()
    for count in arguments.checkpoints:
        for disturbed in [False, True] * arguments.runs:
            os.sync()
            with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
                result = record(arguments.build.resolve(), Path(folder), count, disturbed)
            print(
                f"{count:3} checkpoints, {'slowed' if disturbed else 'quiet '}:", describe(*result)
            )


if __name__ == "__main__":
    main()
