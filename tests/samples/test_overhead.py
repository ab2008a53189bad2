"""Each report estimates what recording cost, and says what it cannot see."""

import pytest
from support import BUILD, ROOT, lagline, mpirun, record, report, source_of

SAMPLED = BUILD / "tests" / "samples" / "sampled"
PARTS = ("calls_s", "sampling_s", "helper_s", "start_s")


def test_the_parts_add_up(run):
    """How near they come to the true cost is for bench/programs/overhead.py to tell."""
    _, document = record(run, SAMPLED, "marks", flags=["--sample-rate", "500"])
    overhead = document["overhead"]
    assert overhead["calls_s"] > 0
    assert overhead["time_s"] == pytest.approx(sum(overhead[part] for part in PARTS), rel=1e-3)
    assert overhead["share"] == pytest.approx(overhead["time_s"] / document["wall_s"], rel=1e-3)
    assert overhead["left_out"] == [] and overhead["reason"] is None


def test_without_samples_the_calls_are_counted_up(run):
    _, document = record(run, SAMPLED, "marks", flags=["--no-sampling"])
    overhead = document["overhead"]
    assert overhead["sampling_s"] == 0
    assert 1e-9 < overhead["calls_s"] / document["calls"][0]["count"] < 1e-5


def test_sampling_costs_an_interrupt_for_each_sample(run):
    _, document = record(run, SAMPLED, "split", flags=["--sample-rate", "500"])
    if not source_of(document, "sampling")["active"]:
        pytest.skip(source_of(document, "sampling")["reason"])
    samples = sum(row["samples"] for row in document["functions"])
    # A trial is dropped if a pause in it is as long as its period, 150 µs.
    assert 1e-7 < document["overhead"]["sampling_s"] / samples < 2e-4


def test_a_program_with_no_call_pays_only_for_the_witnesses(run):
    result, document = record(run, SAMPLED, "split")
    overhead = document["overhead"]
    assert overhead["calls_s"] < 0.01 and overhead["helper_s"] >= 0 and overhead["start_s"] > 0
    assert "overhead " in result.stderr
    assert "to observe" in " ".join(lagline("report", run).stdout.split())


def test_a_cost_that_cannot_be_seen_leaves_the_estimate_out(run):
    result, document = record(run, SAMPLED, "split", flags=["--counters", "page-faults"])
    if not source_of(document, "counter page-faults")["active"]:
        pytest.skip(source_of(document, "counter page-faults")["reason"])
    overhead = document["overhead"]
    assert "--counters" in overhead["left_out"][0] and "--counters" in overhead["reason"]
    assert overhead["share"] is None and overhead["time_s"] is None and overhead["start_s"] > 0
    assert "overhead" not in result.stderr


def test_ranks_that_may_wait_for_each_other_get_parts_and_no_total(run):
    result, document = record(run, *mpirun(2), SAMPLED, "split")
    overhead = document["overhead"]
    assert overhead["share"] is None and "each other's pauses" in overhead["reason"]
    assert "overhead" not in result.stderr
    assert "to observe" in " ".join(lagline("report", run).stdout.split())


def test_a_run_that_holds_no_cost_has_no_estimate():
    run = min((ROOT / "tests" / "format" / "stored" / "format-1").glob("*/lagline-run.txt")).parent
    overhead = report(run)["overhead"]
    assert overhead["share"] is None and overhead["reason"]
    assert all(overhead[part] is None for part in PARTS)
