#!/usr/bin/env python3
"""Measures what Lagline, and any other Kokkos tools, add to an empty kernel."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET_NS = 60


def kernel_ns(command: list[str], variables: dict[str, str]) -> tuple[float, float]:
    """With one short label, and with 50 long ones in turn."""
    with tempfile.TemporaryDirectory() as folder:
        output = subprocess.run(
            command, env=os.environ | variables, cwd=folder, capture_output=True, check=True
        ).stdout
    one, many = re.findall(rb"kernel_ns (\S+) (\S+)", output)[0]
    return float(one), float(many)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--program", type=Path, help="empty_kernels, built with another Kokkos")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("tools", nargs="*", type=Path, help="Kokkos tools to measure as well")
    options = parser.parse_args()

    build = options.build.resolve()
    program = str((options.program or build / "bench/kokkos/kokkos_empty_kernels").resolve())
    ways: dict[str, tuple[list[str], dict[str, str]]] = {
        "no tool": ([program], {}),
        "lagline": ([str(build / "bin/lagline"), "run", "-q", "--", program], {}),
    }
    for tool in options.tools:
        path = str(tool.resolve())
        ways[tool.name] = [program], {"KOKKOS_TOOLS_LIBS": path, "KOKKOS_PROFILE_LIBRARY": path}

    rounds = [{name: kernel_ns(*way) for name, way in ways.items()} for _ in range(options.rounds)]
    best = {name: [min(times[name][i] for times in rounds) for i in (0, 1)] for name in ways}
    added = {name: [ns - bare for ns, bare in zip(best[name], best["no tool"])] for name in ways}
    print(f"{'ns per kernel':28}{'1 label':>10}{'added':>10}{'50 labels':>12}{'added':>10}")
    for name, (one, many) in best.items():
        print(f"{name:28}{one:10.1f}{added[name][0]:10.1f}{many:12.1f}{added[name][1]:10.1f}")
    met = max(added["lagline"]) <= TARGET_NS
    print(f"target: at most {TARGET_NS} ns added; {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
