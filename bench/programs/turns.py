"""Runs several jobs on the same cores, in turns, and charges each the time of its own turns.

Identical runs differ by 10% and more on a shared machine. In turns, whatever slows the machine
slows all jobs alike.
"""

import os
import select
import signal
import subprocess
import time
from pathlib import Path

from harness import ENVIRONMENT, Word

# The observer looks at the wall clock's tenths, and at once if it has missed one. Turns that begin
# just before a tenth so have one look each, as a tenth of a job alone has.
TURN_S = 0.1
LEAD_S = 0.01
# Each rank stops itself just before it becomes the program.
HELD: list[Word] = ["sh", "-c", 'echo $$ >> ranks; kill -STOP $$; exec "$@"', "sh"]


def is_stopped(pid: int) -> bool:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"


class Job:
    """A job whose ranks run only when they are given a turn. Its command must have HELD in it."""

    def __init__(self, folder: Path, command: list[Word], ranks: int) -> None:
        self.folder = folder
        self.rank_count = ranks
        self.time_s = 0.0
        # What it printed, each piece with the job's own time at which that came.
        self.output: list[tuple[float, bytes]] = []
        self.ranks: list[int] = []
        self.observers: list[int] = []
        self.pipe, writing_end = os.pipe()
        self.launcher = subprocess.Popen(
            [str(word) for word in command],
            cwd=folder,
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=writing_end,
            stderr=writing_end,
        )
        os.close(writing_end)

    def await_ranks(self) -> None:
        listing = self.folder / "ranks"
        pids: list[int] = []
        while len(pids) < self.rank_count or not all(map(is_stopped, pids)):
            if self.launcher.poll() is not None:
                self.finish()
            time.sleep(0.01)
            pids = [int(word) for word in listing.read_text().split()] if listing.exists() else []
        self.ranks = [os.pidfd_open(pid) for pid in pids]
        pattern = f"lagline-observer {self.folder.resolve()}/"
        found = subprocess.run(["pgrep", "-f", pattern], capture_output=True, text=True).stdout
        self.observers = [os.pidfd_open(int(pid)) for pid in found.split()]
        self.send(signal.SIGSTOP)

    def send(self, number: int) -> None:
        # With no rank left, the observer must go on to its end.
        for process in self.ranks + self.observers if self.ranks else []:
            try:
                signal.pidfd_send_signal(process, number)
            except ProcessLookupError:
                pass

    def take_turn(self, longest_s: float) -> None:
        start = time.monotonic()
        self.send(signal.SIGCONT)
        while self.ranks and (left_s := start + longest_s - time.monotonic()) > 0:
            for ready in select.select([self.pipe, *self.ranks], [], [], left_s)[0]:
                if ready == self.pipe:
                    own_s = self.time_s + time.monotonic() - start
                    self.output.append((own_s, os.read(self.pipe, 1 << 16)))
                else:
                    self.ranks.remove(ready)
                    os.close(ready)
        self.send(signal.SIGSTOP)
        self.time_s += time.monotonic() - start
        # What a tool does after the job must not fall into another's turn.
        if not self.ranks:
            self.finish()

    def finish(self) -> None:
        while piece := os.read(self.pipe, 1 << 16):
            self.output.append((self.time_s, piece))
        if self.launcher.wait() != 0:
            text = b"".join(piece for _, piece in self.output).decode(errors="replace")
            raise SystemExit(f"the job failed:\n{text}")

    def time_of(self, text: str) -> float:
        """When it printed this first."""
        printed = b""
        for own_s, piece in self.output:
            printed += piece
            if text.encode() in printed:
                return own_s
        raise SystemExit(f"the job never printed '{text}'")

    def end(self) -> None:
        self.send(signal.SIGKILL)
        self.launcher.terminate()
        self.launcher.wait()
        for descriptor in [self.pipe, *self.ranks, *self.observers]:
            os.close(descriptor)


def race(jobs: list[Job], in_turns: bool) -> None:
    """Without turns, each job runs to its end before the next begins."""
    try:
        for job in jobs:
            job.await_ranks()
        while running := [job for job in jobs if job.ranks]:
            for job in running:
                job.take_turn(time_to_next_turn_s() if in_turns else 3600)
    finally:
        for job in jobs:
            job.end()


def time_to_next_turn_s() -> float:
    left_s = TURN_S - (time.time() + LEAD_S) % TURN_S
    return left_s if left_s > TURN_S / 2 else left_s + TURN_S
