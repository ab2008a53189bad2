"""What a program can be run under."""

from dataclasses import dataclass
from pathlib import Path

from harness import Word

from programs.turns import HELD

# Lagline's default, so that each sample is compared with one of the peer's.
RATE = 59
# Each leaves out one more source than the one above it: variables, and flags of `lagline run`.
PARTS: dict[str, tuple[str, list[Word]]] = {
    "lagline": ("", []),
    "less-samples": ("", ["--no-sampling"]),
    "less-probe": ("speed-probe", ["--no-sampling"]),
    "less-switches": ("speed-probe,switches", ["--no-sampling"]),
    "less-calls": ("speed-probe,switches", ["--no-sampling", "--no-mpi", "--no-io"]),
}


@dataclass(frozen=True)
class Peer:
    words: list[Word]
    # The programs for which it is meant.
    programs: tuple[str, ...]
    # It makes up for samples that it missed while it was stopped, so it cannot take turns.
    catches_up: bool = False


PEERS = {
    "perf": Peer(
        [
            "perf",
            "record",
            "-q",
            "-e",
            "cpu-clock",
            "-F",
            RATE,
            "--call-graph",
            "dwarf,16384",
            "--",
        ],
        ("lmp", "pw.x", "gmx", "hpcc", "lockstep"),
    ),
    "py-spy": Peer(["py-spy", "record", "-r", RATE, "-o", "profile", "--"], ("python",), True),
    "torch.profiler": Peer(["env", "TORCH_PROFILER=1"], ("training",)),
}
TOOLS = ["nothing", *PARTS, *PEERS]


def takes_turns(tool: str) -> bool:
    return tool not in PEERS or not PEERS[tool].catches_up


def recording_words(part: str, lagline: Path) -> list[Word]:
    disabled, flags = PARTS[part]
    return ["env", f"LAGLINE_DISABLE={disabled}", lagline, "run", "-q", "-o", "run", *flags, "--"]


def words_before_program(tool: str, lagline: Path, launcher: list[Word]) -> list[Word]:
    if tool in PARTS:
        return [*recording_words(tool, lagline), *launcher, *HELD]
    words: list[Word] = PEERS[tool].words if tool in PEERS else []
    return [*words, *launcher, *HELD] if takes_turns(tool) else [*HELD, *words, *launcher]
