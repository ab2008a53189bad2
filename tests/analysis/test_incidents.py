"""Incidents in simulated jobs, whose true cost is known."""

import itertools
import random

import pytest
from pytest import approx
from simulator import simulated_report
from support import lagline

PATTERNS = ["halo", "collective", "pipeline", "workers", "apart"]
CAUSES = {
    "hog": "preempted",
    "steal": "preempted",
    "throttle": "preempted",
    "sleep": "blocked",
    "slow-core": "slow-core",
    "page-faults": "page-faults",
    "bytes": "more-work",
    "work": "unexplained",
}


@pytest.fixture
def job(tmp_path):
    return lambda *words: simulated_report(tmp_path / "run", *words)


def only_incident(document):
    assert len(document["incidents"]) == 1, document["incidents"]
    return document["incidents"][0]


def window(incident):
    return incident["start_s"], incident["end_s"]


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("fault", CAUSES)
def test_cause_culprit_window_and_cost(job, pattern, fault):
    document = job(f"pattern={pattern}", f"{fault}=2:3.03:5.57:0.5")
    incident = only_incident(document)
    assert (incident["cause"], incident["ranks"]) == (CAUSES[fault], [2])
    assert window(incident) == approx((3.03, 5.57), abs=0.12)
    assert incident["lost_s"] == approx(document["truth"]["lost_s"], rel=0.1)
    assert sum(incident["breakdown"].values()) == approx(incident["lost_s"])
    assert incident["victims"] == ([0] if pattern == "workers" else [0, 1, 3])
    assert incident["where"]["function"] == "advance"
    assert incident["evidence"] and incident["advice"]
    assert document["findings"] == []


@pytest.mark.parametrize(
    "fault, words", [("hog", "hog (pid 4242)"), ("steal", "steal"), ("throttle", "throttled")]
)
def test_evidence_names_the_kind_of_preemption(job, fault, words):
    assert words in only_incident(job(f"{fault}=1:3:5:0.4"))["evidence"]


@pytest.mark.parametrize("fault", ["hog", "sleep"])
def test_without_timed_switches(job, fault):
    document = job("exact=0", f"{fault}=1:3:5:0.5")
    incident = only_incident(document)
    assert (incident["cause"], incident["ranks"]) == (CAUSES[fault], [1])
    assert incident["lost_s"] == approx(document["truth"]["lost_s"], rel=0.1)


def test_no_cause_without_a_witness(job):
    assert only_incident(job("witnesses=0", "hog=1:3:5:0.5"))["cause"] == "unexplained"


def test_regression_finds_the_cost_of_a_fault(job):
    assert "each cost about 1.0 us" in only_incident(job("page-faults=1:3:5:0.5"))["evidence"]


def test_breakdown_holds_what_the_witness_does_not_explain(job):
    incident = only_incident(job("sleep=1:3:6:0.4", "work=1:3:6:0.3"))
    assert incident["cause"] == "blocked"
    assert incident["breakdown"] == approx({"blocked": 1.2, "unexplained": 0.42}, rel=0.1)


def test_a_rank_with_slack_costs_nothing(job):
    document = job("work=0:0:99:1.5", "hog=2:3:6:0.5")
    assert document["incidents"] == []


def test_slack_is_taken_off_the_cost(tmp_path):
    steady = simulated_report(tmp_path / "a", "pattern=collective", "work=0:0:99:0.5")
    both = simulated_report(
        tmp_path / "b", "pattern=collective", "work=0:0:99:0.5", "hog=2:3:7:0.5"
    )
    true_cost = both["truth"]["wall_s"] - steady["truth"]["wall_s"]
    assert only_incident(both)["lost_s"] == approx(true_cost, rel=0.1)
    assert only_incident(both)["excess_s"] == approx(2, rel=0.05)


def test_ranks_of_one_host_are_one_incident_and_not_a_sum(job):
    document = job("ranks=8", "ranks-per-host=4", "hog=4-7:3:5:0.5")
    incident = only_incident(document)
    assert (incident["hosts"], incident["whole_hosts"]) == (["node01"], True)
    assert (incident["ranks"], incident["victims"]) == ([4, 5, 6, 7], [0, 1, 2, 3])
    assert incident["lost_s"] == approx(document["truth"]["lost_s"], rel=0.1)


@pytest.mark.parametrize("second", ["hog=3:4:7:0.5", "slow-core=3:4:7:0.5", "sleep=1:4:7:0.25"])
def test_overlapping_incidents_stay_apart_and_share_the_loss(job, second):
    document = job("pattern=collective", "hog=1:2:5:0.5", second)
    first, other = sorted(document["incidents"], key=window)
    assert (first["ranks"], first["cause"]) == ([1], "preempted")
    assert (other["ranks"], other["cause"]) == (
        [int(second.split("=")[1][0])],
        CAUSES[second.split("=")[0]],
    )
    assert window(first) == approx((2, 5), abs=0.2) and window(other) == approx((4, 7), abs=0.2)
    assert first["lost_s"] + other["lost_s"] == approx(document["truth"]["lost_s"], rel=0.1)


def test_a_wandering_core_does_not_change_the_cost_of_a_hog(job):
    document = job("ranks=2", "hog=1:3:5:0.5", "slow-core=0:2:6:0.15", "slow-core=1:4:8:0.12")
    top = document["incidents"][0]
    assert (top["cause"], top["ranks"], top["victims"]) == ("preempted", [1], [0])
    assert top["lost_s"] == approx(1, rel=0.05)


@pytest.mark.parametrize("fault", ["hog", "slow-core", "sleep"])
def test_slow_all_along_with_a_witness_is_an_incident(job, fault):
    document = job(f"{fault}=2:0:99:0.3")
    incident = only_incident(document)
    assert (incident["cause"], incident["ranks"]) == (CAUSES[fault], [2])
    assert incident["lost_s"] == approx(document["truth"]["lost_s"], rel=0.1)
    assert incident["victims"] == [0, 1, 3] and document["findings"] == []


def test_a_worker_that_is_slow_all_along_costs_its_part_of_the_throughput(job):
    document = job("pattern=workers", "hog=2:0:99:0.5")
    assert only_incident(document)["lost_s"] == approx(document["truth"]["lost_s"], rel=0.1)


def test_more_work_on_all_ranks(job):
    document = job("work=0-3:3:6:0.5")
    incident = only_incident(document)
    assert (incident["cause"], incident["ranks"]) == ("more-work", [0, 1, 2, 3])
    assert document["undisturbed_s"] == document["wall_s"]


@pytest.mark.parametrize("skew", [0, 0.002])
@pytest.mark.parametrize("pattern", ["halo", "pipeline"])
def test_a_slow_link(job, pattern, skew):
    document = job("ranks=6", f"pattern={pattern}", f"skew={skew}", "link=5:3:6:60")
    incident = only_incident(document)
    assert (incident["cause"], incident["ranks"]) == ("network", [4, 5])
    assert incident["lost_s"] == approx(document["truth"]["lost_s"], rel=0.15)
    assert window(incident) == approx((3, 6), abs=0.25)


@pytest.mark.parametrize("pattern", ["halo", "pipeline"])
def test_a_link_that_stalls_in_a_call_with_no_sample_is_no_all_clear(job, tmp_path, pattern):
    document = job("ranks=6", f"pattern={pattern}", "link=3:3:6:100000")
    lost_s = document["truth"]["lost_s"]
    assert document["account"]["unexplained-waiting"] == approx(lost_s, rel=0.1)
    assert "waiting with no known culprit" in lagline("report", tmp_path / "run").stdout


def test_a_slow_link_where_only_the_first_sends_are_waited_for(job):
    document = job("ranks=6", "eager=1", "link=3:3:6:60")
    incident = only_incident(document)
    assert incident["cause"] == "network" and 3 in incident["ranks"]
    assert incident["lost_s"] == approx(document["truth"]["lost_s"], rel=0.15)


@pytest.mark.parametrize("pattern", ["halo", "pipeline", "collective"])
def test_a_slow_link_with_no_sampled_transfer_is_no_all_clear(job, tmp_path, pattern):
    document = job("ranks=6", f"pattern={pattern}", "transfers=0", "link=3:3:6:300")
    lost_s = document["truth"]["lost_s"]
    assert document["account"]["unexplained-waiting"] == approx(lost_s, rel=0.15)
    assert not document["findings"]
    assert "waiting with no known culprit" in lagline("report", tmp_path / "run").stdout


def test_slow_collectives(job):
    document = job("pattern=collective", "link=1:3:6:60")
    incident = only_incident(document)
    assert incident["cause"] == "network" and len(incident["ranks"]) == len(document["ranks"])
    assert "any member's link" in incident["evidence"]


def test_a_slow_disk(job):
    document = job("write-every=80", "disk=1:3:7:20")
    incident = only_incident(document)
    assert (incident["cause"], incident["ranks"]) == ("io", [1])
    assert incident["where"]["call"] == "write"
    assert incident["lost_s"] == approx(document["truth"]["lost_s"], rel=0.1)


def test_where_names_the_region(job):
    assert only_incident(job("label=solve", "hog=1:3:5:0.5"))["where"]["label"] == "solve"


@pytest.mark.parametrize("step, seconds", [(0.4, 20), (0.2, 2000)])
def test_long_steps_and_long_runs(job, step, seconds):
    document = job("ranks=2", f"step={step}", f"seconds={seconds}", "slow-core=1:6:14:0.5")
    incident = only_incident(document)
    assert (incident["cause"], incident["ranks"]) == ("slow-core", [1])
    assert incident["lost_s"] == approx(document["truth"]["lost_s"], rel=0.15)


@pytest.mark.parametrize("trace", [0, 1])
def test_one_slow_rank_in_a_chain_of_256(job, trace):
    document = job("ranks=256", "seconds=6", "step=0.01", f"trace={trace}", "hog=97:1:3:0.5")
    incident = only_incident(document)
    assert incident["ranks"] == [97] and len(incident["victims"]) >= 250
    assert incident["lost_s"] == approx(document["truth"]["lost_s"], rel=0.1)
    assert ("wait_chains" in document) == bool(trace)
    if trace:
        first, second = document["wait_chains"][:2]
        assert (first["rank"], first["where"]["function"]) == (97, "advance")
        assert len(first["victims"]) == 255 and first["length"] >= 158
        assert first["indirect_s"] > 20 * (second["direct_s"] + second["indirect_s"])


@pytest.mark.parametrize("fault, label", [("sleep", "blocked"), ("work", "imbalance")])
def test_one_ranks_long_early_spell_is_no_warm_up(job, fault, label):
    document = job("seconds=20", f"{fault}=1:0:4:0.5")
    (loss,) = document["incidents"] + document["findings"]
    assert (loss.get("cause") or loss["kind"], loss["ranks"]) == (label, [1])
    assert window(loss) == approx((0, 4), abs=0.3)
    assert loss["lost_s"] == approx(document["truth"]["lost_s"], rel=0.1)


def test_a_slow_start_of_all_ranks_is_warm_up(job):
    document = job("seconds=20", "page-faults=0-3:0:3:0.5")
    assert [finding["kind"] for finding in document["findings"]] == ["warm-up"]


def test_a_sleep_within_a_ranks_slack_is_not_blamed(job):
    document = job(
        "swing=2", "step=0.4", "pattern=collective", "work=1-3:0:99:1", "sleep=0:3:9:0.4"
    )
    assert document["incidents"] == []


def test_spells_beyond_a_thousand_keep_their_seconds(job):
    chance = random.Random(1)
    hogs = []
    for rank, turn in itertools.product(range(128), range(32)):
        start_s = 1 + 4 * turn + 2.5 * chance.random()
        hogs.append(f"hog={rank}:{start_s}:{start_s + chance.uniform(0.7, 1.1)}:0.9")
    document = job(
        "ranks=128", "ranks-per-host=1", "seconds=24", "step=0.02", "pattern=collective", *hogs
    )
    lost_s = sum(loss["lost_s"] for loss in document["incidents"] + document["findings"])
    assert lost_s == approx(document["truth"]["lost_s"], rel=0.15)
    assert any("1,000 largest" in note for note in document["notes"])


def test_coverage_is_only_what_slices_show(job):
    assert job("phases=7", "rows=4")["coverage"] == approx(0.5, abs=0.05)
