"""Lets a finished run grow again in another folder, as its job wrote it."""

import re
import shutil
import struct
import time
from pathlib import Path

# Of a block's header: the packed size, and the monotonic clock when it was written.
HEADER = struct.Struct("<8xI28xq")


def start_unix_s(run: Path) -> float:
    return int(re.findall(r"start-unix-ns (\d+)", (run / "lagline-run.txt").read_text())[0]) / 1e9


class GrowingFile:
    def __init__(self, source: Path, target: Path) -> None:
        self.content, self.target, self.written = source.read_bytes(), target, 0
        self.first_ns = HEADER.unpack_from(self.content)[1]

    def grow_to(self, seconds: float) -> None:
        start = end = self.written
        while end < len(self.content):
            size, written_ns = HEADER.unpack_from(self.content, end)
            if written_ns - self.first_ns > 1e9 * seconds:
                break
            end += HEADER.size + size
        if end > start:
            with self.target.open("ab") as file:
                file.write(self.content[start:end])
        self.written = end


class Replay:
    def __init__(self, source: Path, target: Path) -> None:
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("*.process"))
        self.run = target
        self.files = [GrowingFile(path, target / path.name) for path in source.glob("*.process")]

    def grow_to(self, seconds: float) -> None:
        for file in self.files:
            file.grow_to(seconds)

    def clock_at(self, seconds: float) -> list[str]:
        """A launcher under which the clock stands still at that second of the run."""
        date = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(start_unix_s(self.run) + seconds))
        return ["env", "TZ=UTC", "faketime", "-m", "--exclude-monotonic", "-f", date]
