"""What Lagline and other profilers cost, in one table. docs/overhead.md describes the method.

Run it as `make bench`, or from bench/ as `python3 -m table`. It needs two idle cores.
It exits with 1 if a tool failed, or did not record every call.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path

from harness import LAGLINE, ROOT
from table.build import Unavailable
from table.markdown import Table
from table.measure import Bench, Effort
from table.peers import BadUsage, Caliper, EZTrace, KokkosTools, MpiP, Missing
from table.results import OURS, row_json
from table.rows import ROWS, Row
from table.tool import MODES, Failed, Lagline, Tool

FULL = Effort(repeats=5, rounds=101, soak_calls=1_000_000)
QUICK = Effort(repeats=3, rounds=31, soak_calls=100_000)
COLUMNS = ("lagline", "trace", "eztrace", "mpip", "caliper", "kokkos-tools")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bench/table", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("--lagline", type=Path, default=LAGLINE, help="the program, from an optimised build")
    add("--against", type=Path, metavar="LAGLINE", help="another build, for a column of its own")
    for peer in ("mpip", "caliper", "kokkos-tools"):
        add(f"--{peer}", type=Path, metavar="PREFIX", help="where that tool is installed")
    add("--kokkos", type=Path, metavar="PREFIX", help="a Kokkos to use instead of Debian's")
    add("--only", nargs="+", metavar="ROW", help="rows, groups of them such as io, or patterns")
    add("--tools", nargs="+", choices=COLUMNS, default=COLUMNS, help="beside the bare program")
    add("--list", action="store_true", help="name the rows")
    add("--quick", action="store_true", help="fewer and shorter runs")
    add("--repeats", type=int, metavar="N", help="runs for each figure")
    add("--json", action="store_true", help="print the figures and every run's value as JSON")
    add("--cache", type=Path, default=ROOT / "build/bench-table", help="for compiled programs")
    return parser


def choose_rows(patterns: list[str] | None) -> list[Row]:
    def matches(row: Row, pattern: str) -> bool:
        return fnmatchcase(row.key, pattern) or row.key.startswith(f"{pattern}.")

    for pattern in patterns or []:
        if not any(matches(row, pattern) for row in ROWS):
            raise BadUsage(f"there is no row '{pattern}'; --list names them")
    return [row for row in ROWS if any(matches(row, pattern) for pattern in patterns or ["*"])]


def laglines(program: Path, column: str, wanted: list[str]) -> list[Tool]:
    if not (program.is_file() and os.access(program, os.X_OK)):
        raise BadUsage(f"{program} is not a program; run `make`, or give the path of `lagline`")
    modes = [mode for name, mode in (("lagline", "profile"), ("trace", "trace")) if name in wanted]
    return [Lagline(program.resolve(), column, mode) for mode in modes]


def peers(options: argparse.Namespace) -> list[Tool]:
    tools: list[Tool] = []

    def add(kind: type[Tool], make: Callable[[Path], list[Tool]]) -> None:
        name = kind.column.lower()
        if name not in options.tools:
            return
        variable = name.upper().replace("-", "_")
        path = getattr(options, variable.lower(), Path())
        try:
            if path is None:
                raise Unavailable(f"not given; use `make bench {variable}=PREFIX`")
            tools.extend(make(path))
        except Unavailable as error:
            tools.append(Missing(kind, str(error)))
        except BadUsage as error:
            raise BadUsage(f"{variable}: {error}") from None

    add(EZTrace, lambda _: [EZTrace()])
    add(MpiP, lambda path: [MpiP(path, mode) for mode in MODES[:2]])
    add(Caliper, lambda path: [Caliper(path, mode, options.cache.resolve()) for mode in MODES])
    add(KokkosTools, lambda path: [KokkosTools(path, mode) for mode in MODES[:2]])
    return tools


def describe_system(kokkos: Path | None, clock: str) -> list[str]:
    def first(pattern: str, text: str, name: str = "") -> list[str]:
        return [f"{name}{found}" for found in re.findall(pattern, text, re.MULTILINE)[:1]]

    def version(program: str, name: str) -> list[str]:
        try:
            said = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
        except FileNotFoundError:
            return []
        return first(r"\d+\.\d+\.\d+", said, f"{name} ")

    header = (
        kokkos / "include" if kokkos else Path("/usr/include/trilinos")
    ) / "KokkosCore_config.h"
    numbers = first(r"KOKKOS_VERSION (\d+)", header.read_text()) if header.exists() else []
    return [
        *first(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text()),
        f"{len(os.sched_getaffinity(0))} cores",
        f"Linux {platform.release()}",
        *version("g++", "GCC"),
        *version("clang++", "Clang"),
        *version("mpirun.openmpi", "Open MPI"),
        *version("mpirun.mpich", "MPICH"),
        *(f"Kokkos {int(n[:-4])}.{int(n[-4:-2])}.{int(n[-2:])}" for n in numbers),
        f"clock: {clock}",
    ]


def main() -> int:
    options = make_parser().parse_args()
    if options.list:
        print("\n".join(f"{row.key:28}{row.title}" for row in ROWS))
        return 0
    try:
        rows = choose_rows(options.only)
        if options.repeats is not None and options.repeats < 1:
            raise BadUsage("--repeats must be at least 1")
        if options.kokkos and not (options.kokkos / "include/Kokkos_Core.hpp").exists():
            raise BadUsage(f"KOKKOS: {options.kokkos} holds no include/Kokkos_Core.hpp")
        tools = [Tool(), *laglines(options.lagline, OURS, options.tools)]
        tools += laglines(options.against, "other build", options.tools) if options.against else []
        tools += peers(options)
        clock = Lagline(options.lagline.resolve(), OURS, MODES[0]).clock()
    except (BadUsage, Failed) as error:
        print(f"bench/table: {error}", file=sys.stderr)
        return 2

    usual = QUICK if options.quick else FULL
    effort = Effort(options.repeats or usual.repeats, usual.rounds, usual.soak_calls)
    kokkos = options.kokkos and options.kokkos.resolve()
    cells = Bench(effort, options.cache.resolve(), kokkos, clock).measure(rows, tools)
    document = {
        "system": describe_system(kokkos, clock),
        "tools": [
            {"tool": tool.column, "mode": tool.mode, "version": tool.version, "legend": tool.legend}
            for tool in tools[1:]
        ],
        "rows": [row_json(row, tools, cells, effort) for row in rows],
    }
    print(json.dumps(document, indent=1) if options.json else Table(document).text())
    return 1 if any(cell.failed for cell in cells.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
