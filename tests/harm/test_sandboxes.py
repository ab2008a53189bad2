"""A program that sandboxes itself is left alone from then on, and what it did before is kept."""

import platform

import pytest
from harm.subjects import built, file_of, same_as_alone
from run.subjects import counts

CASES = [
    ("strict-prctl", "work"),
    ("strict-syscall", "work"),
    ("prctl", "work"),
    ("syscall", "work"),
    ("syscall-prctl", "work"),
    ("all-threads", "work"),
    ("prctl", "fork"),
    ("prctl", "exec"),
    # Nothing tells the recorder of these. The first only repeats a call; the second makes new
    # ones and runs the exit handlers, once the observer has had time to notice.
    ("assembly", "leave"),
    ("assembly", "work"),
    pytest.param(
        "no-tsc",
        "work",
        marks=pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has a TSC"),
    ),
]


@pytest.mark.parametrize("how, then", CASES)
def test_a_sandbox(run, how, then):
    document = same_as_alone(run, built("sandbox.c"), how, then)
    assert file_of(document, "before")["write_bytes"] == 50
    assert counts(document)["outside"] == 10
    second_writer = then == "fork" or how == "all-threads"
    written = 50 if then == "leave" else 250 if second_writer else 150
    assert (run.parent / "after").stat().st_size == written
