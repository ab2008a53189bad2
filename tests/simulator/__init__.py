"""Simulated runs for the end-to-end tests. job.h lists the words that describe a job."""

import json

from support import BUILD, execute, report


def simulate(run, *words):
    """Writes a run; returns when the job ended and what its faults truly cost."""
    return json.loads(execute(BUILD / "tests" / "simulate", run, *words).stdout)


def simulated_report(run, *words):
    """The report of a simulated job, with the truth under the key `truth`."""
    truth = simulate(run, *words)
    return {**report(run), "truth": truth}
