"""Does Lagline stay exact and small over 100 million calls?

Usage: python3 -m mpi.soak [MPI...], from bench/. Exits with 1 if a bound is broken.
"""

import sys
import tempfile
from pathlib import Path

from harness import MPIS, Word, mpi_calls, mpirun, output_of, parse_arguments, report_of, size_of
from table.build import build

EACH = 25_000_000
MOST_ADDED_MB = 8


def soak(lagline: Path, folder: Path, mpi: str) -> bool:
    run = folder / f"run-{mpi}"
    command = [*mpirun(mpi, 1), build("stopwatch", folder), build(mpi, folder), "soak"]
    record: list[Word] = [lagline, "run", "--skip", "stopwatch", "-o", run, "--"]
    bare_bytes = int(output_of(folder, *command, 1_000_000).split()[-1])
    added_mb = (int(output_of(folder, *record, *command, EACH).split()[-1]) - bare_bytes) / 1e6
    report = report_of(lagline, run)

    # The four sites move 1, 2, 3 and 4 doubles.
    moved = EACH * 20
    wanted = {"MPI_Irecv": 0, "MPI_Send": moved, "MPI_Wait": moved, "MPI_Allreduce": moved}
    found = {row["name"]: (row["count"], row["bytes"]) for row in mpi_calls(report)}
    wrong = sum(found.get(name) != (EACH, size) for name, size in wanted.items())
    wrong += [(row["count"], row["bytes"]) for row in report["messages"]] != [(EACH, moved)]
    size_kb = size_of(run) / 1000
    print(f"{mpi}: {wrong} wrong totals, {added_mb:.1f} MB more memory, a run of {size_kb:.0f} KB")
    return bool(wrong == 0 and added_mb <= MOST_ADDED_MB and size_kb <= 100 + 20 * report["wall_s"])


def main() -> int:
    lagline, mpis = parse_arguments(__doc__, list(MPIS))
    with tempfile.TemporaryDirectory() as folder:
        return 0 if all([soak(lagline, Path(folder), mpi) for mpi in mpis]) else 1


if __name__ == "__main__":
    sys.exit(main())
