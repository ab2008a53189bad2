"""What is the program's own doing raises no alarm, and what holds all along is said once."""

import pytest
from pytest import approx
from simulator import simulated_report

HABITS = [
    "seed=1",
    "jitter=0.9",
    "growth=1.5",
    "work=0-3:5:99:1",
    "work=0-3:0:4:1",
    "work=2:5:99:0.6",
    "work=2:0:99:0.4",
    "work=1:0:0.8:2",
    "page-faults=0-3:0:0.8:1",
    "heavy-every=7",
    "heavy-every=60",
    "heavy-every=50 heavy-rank=1",
    "heavy-every=12 heavy-rank=1 step=0.06",
    "write-every=100",
    "sleep=0-3:0:99:0.5",
]


@pytest.mark.parametrize("pattern", ["halo", "collective", "pipeline", "workers"])
@pytest.mark.parametrize("habit", HABITS)
def test_nothing_but_the_program_is_blamed(tmp_path, pattern, habit):
    document = simulated_report(tmp_path / "run", f"pattern={pattern}", *habit.split())
    assert [found for found in document["incidents"] if found["cause"] != "more-work"] == []
    # Ranks do wait in turn for work that varies, and for a heavy step that passes down a pipeline.
    in_turn = habit.startswith("jitter") or (pattern, habit[:5]) == ("pipeline", "heavy")
    kinds = {finding["kind"] for finding in document["findings"]}
    assert kinds <= {"imbalance", "warm-up", *(["stragglers"] if in_turn else [])}


def test_a_steady_job_gets_no_line_at_all(tmp_path):
    document = simulated_report(tmp_path / "run", "ranks=16", "phases=5")
    assert (document["incidents"], document["findings"]) == ([], [])


def test_steady_imbalance_has_its_cost_and_code(tmp_path):
    document = simulated_report(tmp_path / "run", "label=solve", "work=2:0:99:0.4")
    (finding,) = document["findings"]
    assert (finding["kind"], finding["ranks"]) == ("imbalance", [2])
    # 14 s of work against a mean of 11 s.
    assert finding["lost_s"] == approx(3, rel=0.05)
    assert finding["where"]["label"] == "solve" and finding["advice"]
    assert document["incidents"] == []


@pytest.mark.parametrize("period", [0.25, 0.5, 1.3])
def test_periodic_noise_is_reported_once(tmp_path, period):
    document = simulated_report(tmp_path / "run", f"noise=1:{period}:0.04")
    (finding,) = document["findings"]
    assert (finding["kind"], finding["ranks"]) == ("periodic-noise", [1])
    assert finding["period_s"] == approx(period, rel=0.05)
    assert finding["lost_s"] == approx(document["truth"]["lost_s"], rel=0.15)
    assert document["incidents"] == []


def test_periodic_noise_does_not_hide_a_hog(tmp_path):
    document = simulated_report(tmp_path / "run", "noise=1:0.7:0.03", "hog=1:4:6:0.4")
    assert [finding["kind"] for finding in document["findings"]] == ["periodic-noise"]
    assert [found["cause"] for found in document["incidents"]] == ["preempted"]
