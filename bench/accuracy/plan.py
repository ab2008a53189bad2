"""The benchmark's runs: which program, and what disturbs it. The same seed gives the same plan."""

import random
from dataclasses import dataclass

# Thresholds were chosen on the first three programs, and only reported on the others.
TUNING = ("halo", "workers", "hpcc")
HELD_OUT = ("collective", "pipeline", "lmp")
PATTERNS = ("halo", "workers", "collective", "pipeline")
HABITS = ("steady", "phase", "growth", "heavy", "imbalance", "warm-up")
CAUSES = {
    "hog": "preempted",
    "sleep": "blocked",
    "faults": "page-faults",
    "spin": "unexplained",
    "work": "more-work",
    "link": "network",
}
WORK_S = 3.4


@dataclass(frozen=True)
class Case:
    name: str
    program: str
    # Not counting the master of `workers`.
    ranks: int = 2
    habit: str = "steady"
    # A key of CAUSES, or empty for an undisturbed run.
    kind: str = ""
    rank: int = 0
    # From the command's start.
    start_s: float = 0
    length_s: float = 0
    # How much longer the work takes meanwhile: 0.2 is 20%.
    strength: float = 0

    @property
    def share(self) -> float:
        """The share of the rank's time that is taken."""
        return self.strength / (1 + self.strength)


def kinds_for(program: str) -> list[str]:
    kinds = ["hog", "sleep", "faults", "spin"]
    if program in PATTERNS:
        kinds.append("work")
    if program in ("halo", "collective", "pipeline"):
        kinds.append("link")
    return kinds


def disturbed_case(name: str, program: str, ranks: int, chance: random.Random) -> Case:
    length_s = chance.uniform(0.8, 1.8)
    return Case(
        name,
        program,
        ranks,
        kind=chance.choice(kinds_for(program)),
        rank=chance.randrange(ranks) + (program == "workers"),
        start_s=chance.uniform(1.0, WORK_S - length_s - 0.2),
        length_s=length_s,
        strength=chance.uniform(0.2, 1.0),
    )


def make_plan(seed: int, ranks: int) -> list[Case]:
    """108 disturbed runs and 60 undisturbed ones, mixed so that any start is a fair sample."""
    chance = random.Random(seed)
    cases = [
        disturbed_case(f"{program}-{number}", program, ranks, chance)
        for program in TUNING + HELD_OUT
        for number in range(18)
    ]
    cases += [
        Case(f"{program}-{habit}-{number}", program, ranks, habit)
        for program in PATTERNS
        for habit in HABITS
        for number in range(2)
    ]
    cases += [
        Case(f"{program}-steady-{number}", program, ranks)
        for program in ("lmp", "hpcc")
        for number in range(6)
    ]
    chance.shuffle(cases)
    return cases
