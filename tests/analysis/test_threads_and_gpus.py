"""Waiting for a rank's threads and GPU, in simulated jobs whose true gain is known."""

import pytest
from pytest import approx
from simulator import simulate, simulated_report
from support import lagline

TEAMS = ["pattern=collective", "threads=4", "seconds=5"]


@pytest.fixture
def job(tmp_path):
    return lambda *words: simulated_report(tmp_path / "run", *words)


def only_loss(document):
    (loss,) = document["incidents"] + document["findings"]
    assert document["account"]["unexplained-waiting"] < 0.02 * document["wall_s"]
    return loss


@pytest.mark.parametrize("words", [["ranks=1", *TEAMS], TEAMS, ["gpu=1"]])
def test_a_healthy_job_is_quiet(job, words):
    document = job(*words)
    assert document["incidents"] == document["findings"] == []


@pytest.mark.parametrize("ranks", [1, 4])
def test_one_thread_of_each_rank_has_more_work(job, ranks):
    document = job(*TEAMS, f"ranks={ranks}", "uneven-threads=0.8")
    finding = only_loss(document)
    assert (finding["kind"], finding["threads"]) == ("thread-imbalance", [1])
    assert finding["ranks"] == list(range(ranks))
    # With the work shared, all four threads have a quarter of the extra.
    assert finding["lost_s"] == approx(0.75 * document["truth"]["lost_s"], rel=0.1)


def test_one_thread_of_one_rank_has_more_work(job):
    document = job(*TEAMS, "uneven-threads=0.8", "uneven-rank=2")
    extra_s = document["truth"]["lost_s"]
    # Shared among its threads, a quarter of the extra is left, which the ranks can share in turn.
    assert [(loss["kind"], loss["ranks"], loss["lost_s"]) for loss in document["findings"]] == [
        ("thread-imbalance", [2], approx(extra_s * 3 / 4, rel=0.1)),
        ("imbalance", [2], approx(extra_s * 3 / 16, rel=0.1)),
    ]


def test_the_first_screen_names_the_rank_whose_threads_are_uneven(tmp_path):
    simulate(tmp_path / "run", *TEAMS, "uneven-threads=0.4", "uneven-rank=2")
    text = " ".join(lagline("report", tmp_path / "run", "--summary").stdout.split())
    assert "rank 2 thread 1 thread-imbalance" in text and "on rank 2, thread 1 spends" in text


def test_uneven_threads_on_a_rank_with_slack_cost_nothing(job):
    words = ["uneven-threads=0.4", "uneven-rank=2", "heavy-every=10", "heavy-rank=0"]
    document = job(*TEAMS, "pattern=apart", *words)
    assert [(loss["kind"], loss["ranks"]) for loss in document["findings"]] == [("imbalance", [0])]


def test_a_serial_section_within_each_rank(job):
    document = job(*TEAMS, "lone-thread=0.002")
    finding = only_loss(document)
    assert finding["threads"] == [0] and "a serial section" in finding["evidence"]
    assert finding["lost_s"] == approx(0.75 * document["truth"]["lost_s"], rel=0.1)


def test_waiting_for_other_ranks_is_no_serial_section(job):
    document = job(*TEAMS, "rotating=0.6")
    assert only_loss(document)["kind"] == "stragglers"


@pytest.mark.parametrize("ranks", [1, 4])
def test_threads_that_stall_in_turn_count_once(job, ranks):
    document = job(*TEAMS, f"ranks={ranks}", "stall-share=0.05")
    finding = only_loss(document)
    assert finding["kind"] == "stragglers"
    assert finding["lost_s"] == approx(document["truth"]["lost_s"], rel=0.15)


@pytest.mark.parametrize("ranks", [1, 4])
def test_a_worker_thread_that_turns_slow_and_stays_so(job, ranks):
    document = job(*TEAMS, f"ranks={ranks}", "faulty-thread=2", "work=0:2:99:0.5")
    loss = only_loss(document)
    assert loss["ranks"] == [0] and loss["start_s"] == approx(2, abs=0.3)
    assert loss["lost_s"] == approx(document["truth"]["lost_s"], rel=0.15)


@pytest.mark.parametrize("fault", ["hog=1:1:3:0.5", "slow-core=1:1:3:0.5", "work=1:2:3:0.9"])
def test_a_worker_threads_incident_is_no_imbalance_besides(job, fault):
    document = job(*TEAMS, "faulty-thread=2", fault)
    assert only_loss(document)["lost_s"] == approx(document["truth"]["lost_s"], rel=0.15)
    assert [thread["thread"] for thread in document["incidents"][0]["threads"]] == [2]


def test_a_slow_core_does_not_slow_the_wait_for_a_gpu(job):
    document = job("gpu=1", "pattern=collective", "slow-core=1:2:6:0.5")
    assert document["incidents"] == document["findings"] == []


@pytest.mark.parametrize("end_s", [6, 99])
def test_a_gpu_that_turns_slow(job, end_s):
    document = job("gpu=1", "pattern=collective", f"slow-gpu=1:4:{end_s}:0.5")
    loss = only_loss(document)
    assert loss["ranks"] == [1] and loss["start_s"] == approx(4, abs=0.3)
    assert loss.get("lanes") == ["GPU 0"] or "for its GPU" in loss["evidence"]
    assert loss["lost_s"] == approx(document["truth"]["lost_s"], rel=0.15)


def test_a_gpu_that_is_slow_all_along_counts_once(job):
    document = job("gpu=1", "pattern=collective", "slow-gpu=1:0:99:0.5")
    finding = only_loss(document)
    assert (finding["kind"], finding["ranks"]) == ("slow-gpu", [1])
    assert finding["lost_s"] == approx(document["truth"]["lost_s"], rel=0.15)
