"""All waiting has a culprit, in simulated jobs whose true gain is known."""

import pytest
from pytest import approx
from simulator import simulate, simulated_report
from support import lagline

WIDTHS = ["ranks=2", "ranks=14"]
MEETINGS = ["pattern=collective", "pattern=halo"]


@pytest.fixture
def job(tmp_path):
    return lambda *words: simulated_report(tmp_path / "run", "seconds=5", *words)


@pytest.fixture
def wall_s(tmp_path):
    """Of another job, such as the same with a fault put right."""
    runs = (tmp_path / f"other-{number}" for number in range(9))
    return lambda *words: simulate(next(runs), "seconds=5", *words)["wall_s"]


def only_finding(document, kind):
    assert document["incidents"] == []
    (finding,) = document["findings"]
    assert finding["kind"] == kind and finding["at_most_s"] >= finding["lost_s"]
    assert document["account"]["unexplained-waiting"] < 0.02 * document["wall_s"]
    return finding


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("meeting", MEETINGS)
@pytest.mark.parametrize("asleep", [0, 1])
def test_stalls_on_random_ranks(job, width, meeting, asleep):
    document = job(width, meeting, "stall-share=0.04", f"stalls-sleep={asleep}")
    finding = only_finding(document, "stragglers")
    assert finding["lost_s"] == approx(document["truth"]["lost_s"], rel=0.15)
    assert finding["in_turn"] and "start_s" not in finding
    assert ("asleep" in finding["evidence"]) == bool(asleep)
    assert document["efficiency"]["load_balance"] > 0.93


@pytest.mark.parametrize("width", WIDTHS)
def test_stalls_in_code_that_otherwise_takes_no_time(job, width):
    document = job(width, "pattern=collective", "stall-share=0.04", "label=solve")
    finding = only_finding(document, "stragglers")
    assert finding["lost_s"] == approx(document["truth"]["lost_s"], rel=0.15)
    assert (finding["where"]["after"], finding["where"]["before"]) == ("MPI_Allreduce", "solve")


@pytest.mark.parametrize("width", WIDTHS)
def test_extra_work_that_rotates(job, width):
    document = job(width, "pattern=collective", "rotating=0.6", "label=solve")
    finding = only_finding(document, "stragglers")
    assert finding["lost_s"] == approx(document["truth"]["lost_s"], rel=0.05)
    assert finding["where"]["label"] == "solve" and "MPI_Allreduce" in finding["evidence"]


@pytest.mark.parametrize(
    "words",
    ["ranks=2", "ranks=14", "ranks=6 step=0.0002", "ranks=6 skew=0.001", "ranks=6 step=0.1"],
)
def test_work_that_varies_gains_what_even_work_does(job, wall_s, words):
    words = ["pattern=collective", *words.split()]
    document = job(*words, "jitter=0.5")
    gain_s = document["wall_s"] - wall_s(*words, "jitter=0")
    assert only_finding(document, "stragglers")["lost_s"] == approx(gain_s, rel=0.15)


@pytest.mark.parametrize("ranks", [2, 8])
def test_a_serial_section(job, ranks):
    document = job(f"ranks={ranks}", "serial=0.002")
    finding = only_finding(document, "imbalance")
    assert finding["ranks"] == [0] and "serial section" in finding["evidence"]
    assert finding["where"]["before"] == "MPI_Bcast"
    assert (finding["lost_s"], finding["at_most_s"]) == approx((2 - 2 / ranks, 2), rel=0.05)


@pytest.mark.parametrize("ranks, serial_s", [(2, 0.15), (4, 0.4)])
def test_a_serial_section_that_leaves_the_others_next_to_no_work(job, ranks, serial_s):
    document = job(f"ranks={ranks}", f"serial={serial_s}")
    finding = only_finding(document, "imbalance")
    assert finding["ranks"] == [0] and "serial section" in finding["evidence"]
    assert finding["lost_s"] == approx((1 - 1 / ranks) * document["wall_s"], rel=0.1)


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("snapshots", [0, 1])
def test_a_rank_that_turns_slow_has_its_onset(job, width, snapshots):
    document = job(width, "pattern=collective", f"snapshots={snapshots}", "work=1:2:99:0.6")
    (finding,) = document["findings"]
    assert (finding["kind"], finding["ranks"]) == ("imbalance", [1])
    assert (finding["start_s"], finding["end_s"]) == approx((2, document["wall_s"]), abs=0.2)
    assert finding["lost_s"] == approx(document["truth"]["lost_s"], rel=0.1)


@pytest.mark.parametrize("fault, kind", [("late=2", "imbalance"), ("before-init=2", "start-up")])
def test_a_slow_start(job, fault, kind):
    finding = only_finding(job(fault), kind)
    assert finding["ranks"] == [1] and finding["lost_s"] == approx(2, rel=0.05)
    assert (finding["start_s"], finding["end_s"]) == approx((0, 2), abs=0.15)


def test_two_faults_in_the_same_code_each_get_their_own(job, wall_s):
    words, turns, stalls = ["ranks=8", "pattern=collective"], "work=3:2:99:0.6", "stall-share=0.03"
    document = job(*words, turns, stalls)
    found = {finding["kind"]: finding for finding in document["findings"]}
    assert found["imbalance"]["ranks"] == [3] and "usually takes" in found["stragglers"]["evidence"]
    for kind, other in (("imbalance", stalls), ("stragglers", turns)):
        gain_s = document["wall_s"] - wall_s(*words, other)
        assert found[kind]["lost_s"] == approx(gain_s, rel=0.15)


def test_a_hog_keeps_its_line_among_stalls(job):
    document = job("pattern=collective", "stall-share=0.03", "hog=1:2:4:0.5")
    assert [(found["cause"], found["ranks"]) for found in document["incidents"]] == [
        ("preempted", [1])
    ]
    (finding,) = document["findings"]
    lost_s = finding["lost_s"] + document["incidents"][0]["lost_s"]
    assert finding["kind"] == "stragglers" and lost_s == approx(
        document["truth"]["lost_s"], rel=0.1
    )


def test_a_pipelines_fill_is_dependency(job):
    # Eight batches through four stages take eleven steps.
    assert only_finding(job("pattern=stages"), "dependency")["lost_s"] == approx(
        5 * 3 / 8, rel=0.05
    )


@pytest.mark.parametrize(
    "uneven, even, kind",
    [
        ("work=3:0:99:0.5", "work=0-3:0:99:0.125", "imbalance"),
        ("jitter=0.8", "jitter=0", "stragglers"),
    ],
)
def test_uneven_stages_are_told_from_uneven_batches(job, wall_s, uneven, even, kind):
    document = job("pattern=stages", uneven)
    found = {finding["kind"]: finding["lost_s"] for finding in document["findings"]}
    assert set(found) == {"dependency", kind}
    assert found[kind] == approx(document["wall_s"] - wall_s("pattern=stages", even), rel=0.15)


def test_periodic_noise_on_ranks_in_turn_adds_up(job):
    document = job("pattern=collective", "noise=0:0.5:0.04", "noise=2:0.47:0.04")
    lost_s = sum(finding["lost_s"] for finding in document["findings"])
    assert lost_s == approx(document["truth"]["lost_s"], rel=0.15)
    assert {finding["kind"] for finding in document["findings"]} == {"periodic-noise"}


@pytest.mark.parametrize(
    "words",
    [
        "seed=1",
        "stall-share=0.04",
        "hog=1:2:4:0.5",
        "rotating=0.4",
        "before-init=1",
        "pattern=stages",
    ],
)
def test_the_account_adds_up_and_leaves_the_true_work(job, words):
    document = job(*words.split())
    assert sum(document["account"].values()) == approx(document["wall_s"])
    assert document["account"]["work"] == approx(5, rel=0.04)


def test_waiting_without_snapshots_is_owned_up_to(job, tmp_path):
    document = job("pattern=collective", "jitter=0.6", "snapshots=0")
    assert document["findings"] == []
    assert document["account"]["unexplained-waiting"] == approx(document["wall_s"] - 5.1, rel=0.1)
    screen = lagline("report", tmp_path / "run").stdout.split("Calls and regions")[0]
    assert "waiting with no known culprit" in screen and "load balance" not in screen


def test_equal_totals_are_no_all_clear(job, tmp_path):
    job("ranks=14", "pattern=collective", "jitter=0.5")
    screen = lagline("report", tmp_path / "run").stdout.split("Calls and regions")[0]
    assert "ranks in turn" in screen and "load balance" not in screen and "no dist" not in screen


def test_a_hang_is_not_put_right_by_its_incidents(job, tmp_path):
    job("hung-rank=2", "hog=1:1:2:0.5")
    assert "the last 3.0 s at a standstill" in lagline("report", tmp_path / "run").stdout
