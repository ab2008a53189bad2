"""Recording a program and reading its stacks back."""

import pytest
from support import BUILD, LAGLINE, execute, lagline, report, source_of

STACKED = BUILD / "tests" / "samples" / "stacked"
CUT = "(callers unknown)"


class Stacks:
    """A run's folded stacks, in seconds."""

    def __init__(self, run, *flags):
        text = lagline("export", run, "--format", "folded", "-o", "-", *flags).stdout
        lines = [line.rsplit(" ", 1) for line in text.splitlines()]
        self.times_s = {tuple(stack.split(";")): int(us) / 1e6 for stack, us in lines}

    def time_s(self, *frames, start=None, end=None):
        """Of the stacks in which these frames follow each other directly."""
        part = ";" + ";".join(frames) + ";" if frames else ""
        return sum(
            time_s
            for stack, time_s in self.times_s.items()
            if part in ";" + ";".join(stack) + ";"
            and start in (None, stack[0])
            and end in (None, stack[-1])
        )

    def callers_of(self, function):
        pairs = (pair for stack in self.times_s for pair in zip(stack, stack[1:]))
        return {caller for caller, callee in pairs if callee == function}


def record_stacks(run, *command, under=(), rate=400, flags=()):
    words = ["run", "-o", run, "--sample-rate", rate, *flags, "--", *command]
    result = execute(*under, LAGLINE, *words)
    document = report(run)
    if not source_of(document, "sampling")["active"]:
        pytest.skip(source_of(document, "sampling")["reason"])
    return result, document, Stacks(run)
