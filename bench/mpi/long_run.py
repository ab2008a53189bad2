"""Does a rank stay flat, and its record small, over a long run at the full call rate?

Usage: python3 -m mpi.long_run [LAGLINE [SECONDS]], from bench/.
The job is ended by SIGTERM, as a scheduler would. Exits with 1 if a bound is broken.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import ENVIRONMENT, LAGLINE, mpi_calls, mpirun, report_of, size_of
from table.build import build

SETTLE_S = 10
MOST_GROWTH_KB = 1024


def usage_of(pid: int) -> tuple[int, int]:
    """Resident kilobytes, and descriptors in all of the process's tables."""
    process = Path("/proc") / str(pid)
    resident_kb = int((process / "status").read_text().split("VmRSS:")[1].split()[0])
    return resident_kb, len(list(process.glob("task/*/fd/*")))


def main() -> int:
    lagline = Path(sys.argv[1] if len(sys.argv) > 1 else LAGLINE).resolve()
    seconds = float(sys.argv[2]) if len(sys.argv) > 2 else 1200
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder) / "run"
        program = build("openmpi", Path(folder))
        words = [lagline, "run", "-q", "-o", run, *mpirun("openmpi", 1), program, "soak", 10**15]
        with subprocess.Popen([str(word) for word in words], env=ENVIRONMENT) as job:
            time.sleep(SETTLE_S)
            pid = report_of(lagline, run)["ranks"][0]["pid"]
            first_kb, first_descriptors = usage_of(pid)
            time.sleep(seconds - SETTLE_S)
            last_kb, last_descriptors = usage_of(pid)
            job.terminate()
        report = report_of(lagline, run)
        size_kb = size_of(run) / 1000

    calls = sum(row["count"] for row in mpi_calls(report))
    print(f"{calls:,} calls in {report['wall_s']:.0f} s")
    print(f"memory from {first_kb} to {last_kb} KB")
    print(f"descriptors from {first_descriptors} to {last_descriptors}")
    print(f"the run takes {size_kb:.0f} KB, {size_kb / report['wall_s']:.1f} KB a second")
    flat = last_kb - first_kb <= MOST_GROWTH_KB and last_descriptors <= first_descriptors
    return 0 if flat and size_kb <= 100 + 20 * report["wall_s"] else 1


if __name__ == "__main__":
    sys.exit(main())
