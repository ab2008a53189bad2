"""Tells against_py_spy.py that the loop begins, and what it took."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path


def timed(loop: Callable[[int], None]) -> None:
    """Runs as many steps as the first argument says, and reports to the folder in the second."""
    folder = Path(sys.argv[2])
    (folder / f"{os.getpid()}.ready").touch()
    while not (folder / "go").exists():
        time.sleep(0.01)
    wall, cpu = time.perf_counter(), time.thread_time()
    loop(int(sys.argv[1]))
    seconds = f"{time.perf_counter() - wall} {time.thread_time() - cpu}"
    (folder / f"{os.getpid()}.seconds").write_text(seconds)
