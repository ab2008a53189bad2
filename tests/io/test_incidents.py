"""A disk that is slow for a while gives the cause `io` and the file."""

import json
import re

import pytest
from mpi.installations import COMPILERS, OPEN_MPI
from support import execute, lagline


def record_checkpoints(subject, count, naming, slow):
    """Returns the `io` incidents, and the start and end of each checkpoint."""
    preload = f'LD_PRELOAD="$LD_PRELOAD:{subject.built}/libio_slow_disk.so" exec "$@"'
    program = [subject.built / "io_checkpoints", count, 1200 // count, 64, naming]
    window = {"SLOW_FROM": slow.start, "SLOW_TO": slow.stop}
    document = subject.record("sh", "-c", preload, "sh", *program, env=window)
    times = [
        [float(word) - document["start_unix_s"] for word in line.split()]
        for line in subject.result.stdout.splitlines()
    ]
    return [found for found in document["incidents"] if found["cause"] == "io"], times


@pytest.mark.parametrize(
    "count, naming, slow, name",
    [
        (30, "same", range(12, 18), "state.chk"),
        (10, "numbered", range(4, 7), "state-00"),
        (16, "temporary", range(8, 12), "state-"),
    ],
)
def test_a_slow_spell_is_found_with_its_file(subject, count, naming, slow, name):
    incidents, times = record_checkpoints(subject, count, naming, slow)
    incident = incidents[0]
    assert incident["excess_s"] == pytest.approx(0.19 * len(slow), rel=0.25)
    assert incident["start_s"] < times[slow.start][1] and incident["end_s"] > times[slow[-1]][0]
    assert incident["where"]["function"] in ("write_checkpoint", "main")
    assert f"{subject.folder}/{name}" in incident["evidence"]
    assert "progress.log" not in incident["evidence"]
    # Files with random names share no pattern that could stand for them.
    if naming != "temporary":
        assert re.search(r" io +state(-#)?\.chk", lagline("report", subject.run).stdout)


def test_a_steady_disk_gives_no_incident(subject):
    incidents, _ = record_checkpoints(subject, 20, "numbered", range(0))
    assert incidents == []
    assert len(subject.files) == 21 and subject.files["state-007.chk"]["sync_s"] >= 0.01


def test_a_log_line_does_not_cut_the_computation_between_mpi_calls(subject):
    program = subject.root / "program"
    execute(OPEN_MPI.cc, "-o", program, subject.programs / "logging.c", env=COMPILERS)
    subject.record(*OPEN_MPI.launch(1), program)
    graph = json.loads(lagline("graph", subject.run, "--json", "--by", "function").stdout)
    names = {vertex["id"]: vertex["name"] for vertex in graph["vertices"]}
    counts = {(names[edge["from"]], names[edge["to"]]): edge["count"] for edge in graph["edges"]}
    # A write that is slow, or preempted, does cut its step.
    assert counts["MPI_Barrier", "MPI_Barrier"] >= 130
    assert subject.files["log"]["write_calls"] == 20
