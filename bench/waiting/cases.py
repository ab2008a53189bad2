"""The faults of faults.c, and what Lagline should say of each."""

from dataclasses import dataclass
from typing import Callable

STEP_US = 4000
SHORT_STEP_US = 40


@dataclass(frozen=True)
class Expected:
    fault: str
    kinds: tuple[str, ...]
    # The function of faults.c that holds the late code, or calls it.
    caller: str
    # Given the number of ranks: the late ones, or None if they take turns.
    ranks: Callable[[int], list[int] | None] = lambda _: None
    # The advice is to share the extra work, and not to take it out.
    is_shared: bool = False
    # When it begins, as a share of the healthy run's steps.
    onset: float | None = None


FAULTS = {
    each.fault: each
    for each in (
        Expected("stalls", ("stragglers",), "forces"),
        Expected("sleeps", ("sleep",), "energy"),
        Expected("rotating", ("stragglers",), "forces"),
        Expected("random", ("stragglers",), "forces", is_shared=True),
        Expected("serial", ("imbalance",), "output", lambda _: [0], is_shared=True),
        Expected("heavy", ("imbalance",), "forces", lambda ranks: [ranks - 1], is_shared=True),
        Expected("turns-slow", ("imbalance",), "forces", lambda ranks: [ranks // 2], onset=0.4),
        Expected("slow-start", ("imbalance", "warm-up"), "read_mesh", lambda _: [1], onset=0),
    )
}


@dataclass(frozen=True)
class Case:
    faults: tuple[str, ...]
    # Words that change the program but are no faults.
    habits: tuple[str, ...] = ()
    step_us: int = STEP_US

    @property
    def name(self) -> str:
        short = ["short-steps"] if self.step_us == SHORT_STEP_US else []
        return "+".join([*self.faults, *self.habits, *short]) or "healthy"

    def without(self, fault: str) -> "Case":
        """The same program once the advice on one of its faults has been followed."""
        if FAULTS[fault].is_shared:
            return Case(self.faults, (*self.habits, f"shared-{fault}"), self.step_us)
        return Case(tuple(each for each in self.faults if each != fault), self.habits, self.step_us)


CASES = [
    *(Case((fault,)) for fault in FAULTS),
    Case(("stalls", "turns-slow")),
    Case(("sleeps", "serial")),
    Case(("stalls",), ("polls",)),
    Case(("rotating",), ("rebuilds",)),
    Case(("random",), step_us=SHORT_STEP_US),
    Case(("heavy",), step_us=SHORT_STEP_US),
]
HEALTHY = [Case(()), Case((), ("rebuilds",)), Case((), ("polls",)), Case((), ("loose",))]
