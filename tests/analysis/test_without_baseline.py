"""Code that has no baseline in its own past: peers, direct witnesses and samples stand in."""

import pytest
from pytest import approx
from simulator import simulated_report

# Work that keeps changing, in many short steps and in a few long ones.
CHANGING = ["swing=2", "pattern=collective"]
RARE = ["swing=2", "step=0.4", "phases=3", "samples=1"]


@pytest.fixture
def job(tmp_path):
    return lambda *words: simulated_report(tmp_path / "run", *words)


def check(document, cause, ranks, window, cost_error):
    (incident,) = document["incidents"]
    assert (incident["cause"], incident["ranks"]) == (cause, ranks)
    assert (incident["start_s"], incident["end_s"]) == approx(window, abs=0.3)
    assert incident["lost_s"] == approx(document["truth"]["lost_s"], rel=cost_error)
    return incident


@pytest.mark.parametrize("program", [CHANGING, RARE])
@pytest.mark.parametrize("habit", ["seed=2", "work=1:0:99:0.4", "page-faults=0-3:4:6:0.5"])
def test_what_all_ranks_do_or_one_always_does_is_no_incident(job, program, habit):
    assert job(*program, habit)["incidents"] == []


@pytest.mark.parametrize("ranks", [2, 8])
@pytest.mark.parametrize(
    "fault, cause",
    [("work", "unexplained"), ("slow-core", "slow-core"), ("page-faults", "page-faults")],
)
def test_peers_give_changing_work_a_baseline(job, ranks, fault, cause):
    document = job(*CHANGING, f"ranks={ranks}", f"{fault}=1:4:7:0.5")
    check(document, cause, [1], (4, 7), 0.1)


@pytest.mark.parametrize(
    "fault, cause",
    [("page-faults", "page-faults"), ("paging", "page-faults"), ("sleep", "blocked")],
)
def test_direct_witnesses_in_rare_code(job, fault, cause):
    (incident,) = job(*RARE, f"{fault}=2:3:9:0.5")["incidents"]
    assert (incident["cause"], incident["ranks"]) == (cause, [2])


def test_samples_show_a_function_that_the_peers_do_not_run(job):
    incident = check(job(*RARE, "intruder=2:4:7:0.6"), "unexplained", [2], (4, 7), 0.25)
    assert "a function that its peers do not run" in incident["evidence"]


def test_a_function_that_all_ranks_run_is_the_programs(job):
    assert job(*RARE, "intruder=0-3:4:7:0.6")["incidents"] == []


def test_a_slow_core_in_rare_code_is_not_called_imbalance(job):
    document = job(*RARE, "slow-core=2:0:99:0.5")
    (finding,) = document["findings"]
    assert (finding["kind"], finding["ranks"]) == ("noise", [2]) and "probe" in finding["evidence"]
    assert finding["lost_s"] == approx(document["truth"]["lost_s"], rel=0.1)


@pytest.mark.parametrize(
    "fault, cause",
    [
        ("hog", "preempted"),
        ("steal", "preempted"),
        ("page-faults", "page-faults"),
        ("paging", "page-faults"),
    ],
)
def test_a_program_without_calls_gets_what_witnesses_show(job, fault, cause):
    check(job("pattern=silent", "ranks=1", f"{fault}=0:3:6:0.5"), cause, [0], (3, 6), 0.1)


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_program_without_calls_may_sleep(job, ranks):
    assert job("pattern=silent", f"ranks={ranks}", "sleep=0:3:6:0.9")["incidents"] == []


def test_the_first_touch_of_memory_that_stays_is_the_programs_own_work(job):
    document = job("pattern=silent", "ranks=1", "page-faults=0:3:6:0.5", "keeps-pages=1")
    assert document["incidents"] == []
