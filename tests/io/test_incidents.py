"""A disk that is slow for a while gives the cause `io` and the file."""

import json
import re
from pathlib import Path

import pytest
from mpi.installations import COMPILERS, OPEN_MPI
from support import execute, lagline, report

RUNS = Path(__file__).parent / "runs"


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


def beyond_quickest_s(times):
    """What the checkpoints lost by the program's own clock, to the real disk and pauses too."""
    return sum(end_s - start_s - 0.01 for start_s, end_s in times)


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
    start_s, end_s = times[slow.start][1], times[slow[-1]][0]
    spell = [found for found in incidents if found["start_s"] < end_s and found["end_s"] > start_s]
    excess_s = sum(found["excess_s"] for found in spell)
    lost_s = beyond_quickest_s(times) + subject.files["progress.log"]["time_s"]
    assert 0.7 * 0.19 * len(slow) < excess_s < 1.1 * lost_s
    assert min(found["start_s"] for found in spell) < start_s
    assert max(found["end_s"] for found in spell) > end_s
    incident = spell[0]
    assert incident["where"]["function"] in ("write_checkpoint", "main")
    assert f"{subject.folder}/{name}" in incident["evidence"]
    assert (
        "progress.log" not in incident["evidence"] or subject.files["progress.log"]["time_s"] > 0.05
    )
    # Files with random names share no pattern that could stand for them.
    if naming != "temporary":
        assert re.search(r" io +state(-#)?\.chk", lagline("report", subject.run).stdout)


def test_a_steady_disk_loses_no_more_than_the_program_saw(subject):
    incidents, times = record_checkpoints(subject, 20, "numbered", range(0))
    lost_s = beyond_quickest_s(times) + subject.files["progress.log"]["time_s"]
    assert sum(found["excess_s"] for found in incidents) <= 1.1 * lost_s
    assert len(subject.files) == 21 and subject.files["state-007.chk"]["sync_s"] >= 0.01


def test_on_a_quiet_machine_only_the_spell_is_an_incident():
    """The steady disk and the first slow spell above, as recorded on one."""
    assert report(RUNS / "steady")["incidents"] == []
    (incident,) = report(RUNS / "slow-spell")["incidents"]
    assert incident["cause"] == "io" and "progress.log" not in incident["evidence"]
    assert incident["excess_s"] == pytest.approx(0.19 * 6, rel=0.05)


def test_a_log_line_does_not_cut_the_computation_between_mpi_calls(subject):
    program = subject.root / "program"
    execute(OPEN_MPI.cc, "-o", program, subject.programs / "logging.c", env=COMPILERS)
    subject.record(*OPEN_MPI.launch(1), program)
    graph = json.loads(lagline("graph", subject.run, "--json", "--by", "function").stdout)
    names = {vertex["id"]: vertex["name"] for vertex in graph["vertices"]}
    counts = {(names[edge["from"]], names[edge["to"]]): edge["count"] for edge in graph["edges"]}
    # A write that is slow, or preempted, does cut its step.
    assert counts["MPI_Barrier", "MPI_Barrier"] >= 139 - int(subject.result.stdout)
    assert subject.files["log"]["write_calls"] == 20
