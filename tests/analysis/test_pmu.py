"""What a CPU's counters add, on simulated records."""

import pytest
from pytest import approx
from simulator import simulated_report


@pytest.fixture
def job(tmp_path):
    return lambda *words: simulated_report(tmp_path / "run", "pmu=1", *words)


@pytest.mark.parametrize("pattern", ["halo", "collective", "workers"])
@pytest.mark.parametrize(
    "fault, cause, words",
    [
        ("work=2:3:6:0.6", "more-work", "more instructions"),
        # This much stays within one class.
        ("work=2:3:6:0.16", "more-work", "more instructions"),
        ("memory=2:3:6:0.5", "memory", "stalled for more cycles"),
        ("clock=2:3:6:0.5", "slow-core", "clock ran slower"),
        ("sibling=2:3:6:0.5", "slow-core", "same instructions took more cycles"),
    ],
)
def test_counters_name_what_the_other_witnesses_miss(job, pattern, fault, cause, words):
    document = job(f"pattern={pattern}", "step=0.0043", fault)
    (incident,) = document["incidents"]
    assert (incident["cause"], incident["ranks"]) == (cause, [2])
    assert incident["lost_s"] == approx(document["truth"]["lost_s"], rel=0.1)
    assert words in incident["evidence"]


def test_without_stalls_a_fit_gives_the_cost_of_a_miss(job):
    (incident,) = job("stalls=0", "memory=2:3:6:0.5")["incidents"]
    assert incident["cause"] == "memory" and "missed the cache" in incident["evidence"]


def test_without_stalls_more_cycles_are_not_put_down_to_the_core(job):
    assert [found["cause"] for found in job("stalls=0", "sibling=2:3:6:0.5")["incidents"]] == [
        "unexplained"
    ]


def test_memory_on_all_ranks_is_not_more_work(job):
    (incident,) = job("ranks-per-host=4", "memory=0-3:3:6:0.5")["incidents"]
    assert (incident["cause"], incident["whole_hosts"]) == ("memory", True)


def test_instruction_counts_make_classes_of_uneven_work(tmp_path):
    uncounted = simulated_report(tmp_path / "a", "pattern=apart", "jitter=0.9")
    counted = simulated_report(tmp_path / "b", "pattern=apart", "jitter=0.9", "pmu=1")
    assert uncounted["coverage"] < 0.1 and counted["coverage"] > 0.9


@pytest.mark.parametrize(
    "habit",
    ["jitter=0.9", "growth=1.5", "swing=2", "heavy-every=60 heavy-rank=1", "work=2:0:99:0.4"],
)
def test_the_programs_own_habits_raise_no_alarm(job, habit):
    assert job(*habit.split())["incidents"] == []
