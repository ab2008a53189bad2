"""The analysis of runs that were recorded on an NVIDIA H200, from the programs in programs/.

A true cost is how much longer the program's loop took than with no disturbance.
"""

import pytest
from gpu_support import HERE, counts_of, kernel_of, labels_of
from support import lagline, report

RUNS = HERE / "runs"


def test_counts():
    """workload counts"""
    document = report(RUNS / "counts")
    assert counts_of(document)["memcpy HtoD"] == (1, 4 << 20)
    saxpy = kernel_of(document, "saxpy")
    assert labels_of(saxpy) == {"step": 1000}
    assert saxpy["launched_at"]["function"] == "(anonymous namespace)::counts"
    assert saxpy["occupancy"] == 1
    assert saxpy["library"] is None and "gone or has changed" in saxpy["library_unknown"]


def test_diff_does_not_take_an_untimed_kernel_for_gone():
    """workload counts, once with --counters"""
    text = lagline("diff", RUNS / "counts", RUNS / "counts-with-counters").stdout
    assert "saxpy" not in text
    assert "only one run read counters" in " ".join(text.split())


@pytest.mark.parametrize("kernels, true_cost_s", [("short", 1.075), ("long", 1.079)])
def test_a_neighbour_for_two_seconds(kernels, true_cost_s):
    """bench/cuda/variance.py"""
    assert report(RUNS / f"{kernels}-kernels-quiet")["incidents"] == []
    (incident,) = report(RUNS / f"{kernels}-kernels-shared")["incidents"]
    assert incident["cause"] == "gpu-shared"
    assert incident["lost_s"] == pytest.approx(true_cost_s, rel=0.05)
    assert incident["end_s"] - incident["start_s"] == pytest.approx(2, abs=0.3)
    assert incident["where"]["label"] == "iterate(float*, int)"


def test_a_slow_gpu_is_the_culprit():
    """ranks 8000 1: only rank 1 uses the GPU, and a neighbour takes it for a second."""
    (incident,) = report(RUNS / "victim")["incidents"]
    assert (incident["cause"], incident["ranks"], incident["victims"]) == ("gpu-shared", [1], [0])
    assert incident["lost_s"] == pytest.approx(0.92, rel=0.15)


def test_a_starved_gpu_is_blamed_on_the_host():
    """workload steady 9000 30000 10 1000, with a busy loop on its core for 1.5 s."""
    document = report(RUNS / "starved")
    assert [incident["cause"] for incident in document["incidents"]] == ["preempted"]
    assert document["devices"][0]["host_while_starved"][0]["label"] == "prepare"


def test_one_of_two_ranks_owns_the_counters():
    """ranks 100, with --counters inst_executed"""
    document = report(RUNS / "owner")
    assert [(row["rank"], row["device"]) for row in document["counters"]] == [(1, 0)]
    assert "its counters were read by rank 1" in lagline("report", RUNS / "owner").stdout


def test_pytorch():
    """train.py 40"""
    document = report(RUNS / "pytorch")
    assert sum(kernel["count"] for kernel in document["kernels"]) == 800
    assert counts_of(document, domain="nvtx")["forward"] == (40, 0)
