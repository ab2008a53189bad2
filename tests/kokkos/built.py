"""The Kokkos programs and tools that the build made."""

import os
import re
from pathlib import Path

import pytest
from support import BUILD

FOLDER = BUILD / "tests" / "kokkos"
SCENARIOS = Path(os.environ.get("LAGLINE_KOKKOS_SCENARIOS", FOLDER / "kokkos_scenarios"))
WITH_MPI = FOLDER / "kokkos_with_mpi"
FULL, BRIEF, FILTER = (FOLDER / f"libkokkos_{name}_tool.so" for name in ("full", "brief", "filter"))

needs_kokkos = pytest.mark.skipif(not SCENARIOS.exists(), reason="no Kokkos was found")
needs_mpi = pytest.mark.skipif(not WITH_MPI.exists(), reason="no MPI was found")


def counts_of(tool, output):
    """What one of the tools printed, summed over ranks."""
    counts = {}
    for what, count in re.findall(rf"^{tool}: (.*) = (\d+)$", output, re.MULTILINE):
        counts[what] = counts.get(what, 0) + int(count)
    return counts


def tree_of(document):
    return {tuple(node["path"]): node for node in document["regions"]}


def notes_of(document):
    return "\n".join(document["notes"])
