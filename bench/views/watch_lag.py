#!/usr/bin/env python3
"""How old is what `lagline watch` shows, just before it shows the next?

Usage: bench/views/watch_lag.py [--build FOLDER] [--seconds N] [RANKSxSECONDS]...
Without a size it follows LAMMPS on 2 ranks. With one, such as 64x600, it follows the end of a
simulated run that is written again in real time. Needs Debian's lammps and faketime.
"""

import argparse
import os
import re
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from diff_lammps import lammps_command

REPLAY = runpy.run_path(str(Path(__file__).parent.parent.parent / "tests/views/replay.py"))
TARGET_S = 2
# The slice that was open at a write is not in it.
SLICE_S = 0.1


def follow(name: str, command: list[str], start_unix_s: float, seconds: float) -> bool:
    """Whether watch stayed within the target, or said truly how far behind it was."""
    lags: list[tuple[float, float]] = []
    shown_s = said_s = None
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as watch:
        assert watch.stdout is not None
        end = None
        for line in watch.stdout:
            if said := re.search(r"up to ([\d.]+) s", line):
                said_s = float(said[1])
            if not (status := re.match(r"([\d.]+) s: \d+ of \d+ ranks running", line)):
                continue
            if shown_s is not None:
                lags.append((time.time() - start_unix_s - shown_s + SLICE_S, said_s or TARGET_S))
            shown_s, said_s = float(status[1]), said_s if said else None
            end = end or time.time() + seconds
            if time.time() > end:
                os.killpg(watch.pid, signal.SIGTERM)
                break
    worst_s, most_said_s = max(lag for lag, _ in lags), max(said for _, said in lags)
    claim = f"said up to {most_said_s:.1f} s" if most_said_s > TARGET_S else "gave no warning"
    print(f"{name}: at worst {worst_s:.2f} s behind in {len(lags)} looks; {claim}", flush=True)
    return worst_s <= most_said_s


def follow_lammps(build: Path, run: Path, seconds: float) -> bool:
    lagline = str(build / "bin/lagline")
    with subprocess.Popen([lagline, "run", "-q", "-o", run, "--", *lammps_command(10**6)]) as job:
        try:
            time.sleep(2)
            start_unix_s = REPLAY["start_unix_s"](run)
            return follow("LAMMPS", [lagline, "watch", str(run)], start_unix_s, seconds)
        finally:
            job.terminate()


def follow_replay(build: Path, folder: Path, size: str, seconds: float) -> bool:
    ranks, length_s = map(int, size.split("x"))
    job = [f"ranks={ranks}", "ranks-per-host=32", f"seconds={length_s + 3 * seconds}", "step=0.05"]
    subprocess.run([build / "tests/simulate", folder / size, *job], check=True, capture_output=True)
    replay = REPLAY["Replay"](folder / size, folder / f"{size}-again")
    replay.grow_to(length_s)
    start_unix_s = time.time() - length_s
    command = [*replay.clock_at(length_s), str(build / "bin/lagline"), "watch", str(replay.run)]
    done = threading.Event()

    def write() -> None:
        while not done.wait(0.05):
            replay.grow_to(time.time() - start_unix_s)

    threading.Thread(target=write).start()
    try:
        return follow(f"{ranks} ranks after {length_s} s", command, start_unix_s, seconds)
    finally:
        done.set()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("sizes", nargs="*")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        met = [
            follow_replay(options.build, folder, size, options.seconds) for size in options.sizes
        ]
        met = met or [follow_lammps(options.build, folder / "run", options.seconds)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
