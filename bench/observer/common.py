"""What the observer's benchmarks share. They need no build of the tests."""

import argparse
import os
import shutil
from contextlib import suppress
from pathlib import Path

from harness import LAGLINE, ROOT, output_of

HERE = Path(__file__).resolve().parent


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--lagline", type=lambda path: Path(path).resolve(), default=LAGLINE)
    return parser


def open_mpi(tool: str) -> str:
    """Debian has a name for each MPI's tools; elsewhere there is only the plain one."""
    return shutil.which(f"{tool}.openmpi") or tool


def build(folder: Path, source: Path, compiler: str = "cc") -> Path:
    program = folder / source.stem
    flags = ["-O1", "-g", "-pthread", f"-I{ROOT}/include"]
    output_of(folder, compiler, *flags, "-o", program, source, "-ldl")
    return program


def observer_of(run: Path) -> Path | None:
    """The folder in /proc of the observer that writes this run."""
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            program, *words = os.fsdecode(file.read_bytes()).split("\0")
            if program.endswith("lagline-observer") and words[:1] == [str(run)]:
                return file.parent
    return None


def cpu_s(process: Path) -> float:
    """Of its living threads, to the nanosecond, which /proc/PID/stat is not."""
    return sum(int(file.read_text().split()[0]) for file in process.glob("task/*/schedstat")) / 1e9


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"
