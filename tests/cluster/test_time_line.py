"""Four hosts whose clocks really differ and drift."""

import re
from collections import defaultdict
from pathlib import Path

import pytest
from cluster.staging import exchange, on_hosts, on_nodes, placement, summaries
from mpi.installations import OPEN_MPI
from pytest import approx
from simulator import simulate
from support import execute, lagline, report

CLOCKS = ["true", "+2.5 x1.002", "-3600 x0.999", "-0.04 x1.0005"]
DRIFTS_PPM = [0, 2000, -1000, 500]
STEPS = 600
RUNS = Path(__file__).parent / "runs"
LAUNCH = on_nodes(OPEN_MPI, 1, 2, 3, 4)


def check_against_true_clocks(document, output, most_error_s=0.1):
    """Each rank read its clock against the kernel's before its first step and after its last."""
    readings = defaultdict(list)
    for rank, true_s, ahead_s in re.findall(r"^clock (\d) (\S+) (\S+)", output, re.MULTILINE):
        readings[int(rank)].append(
            ((float(true_s) - document["start_unix_s"]) % 1e6, float(ahead_s))
        )
    assert placement(document) == [(rank, f"node{rank + 1}") for rank in range(4)]
    assert document["complete"] and document["clock_violations"] == 0 < document["clock_checks"]
    assert document["wall_s"] < 600
    for rank, clock in enumerate(document["clocks"]):
        (first_s, first_ahead_s), (last_s, last_ahead_s) = readings[rank]
        drift = (last_ahead_s - first_ahead_s) / (last_s - first_s)
        assert 1e6 * drift == approx(DRIFTS_PPM[rank], abs=20)
        middle_s = (first_s + last_s) / 2
        found_s = clock["offset_s"] + 1e-6 * clock["drift_ppm"] * middle_s
        assert found_s == approx((first_ahead_s + last_ahead_s) / 2, abs=clock["error_s"] + 2e-5)
        assert clock["error_s"] < most_error_s


def flights_ns(archive):
    """Of all messages in an exported trace, sampled or not."""
    times = defaultdict(lambda: ([], []))
    pattern = r"^MPI_I?(SEND|RECV) +(\d+) +(\d+) +(?:Receiver|Sender): (\d+)"
    for kind, location, time, peer in re.findall(
        pattern, execute("otf2-print", archive).stdout, re.M
    ):
        rank = int(location) & 0xFFFF
        pair = (rank, int(peer)) if kind == "SEND" else (int(peer), rank)
        times[pair][kind == "RECV"].append(int(time))
    return [
        got - sent
        for sends, receives in times.values()
        for sent, got in zip(sends, receives, strict=True)
    ]


def slow_the_last_link(folder, pattern, flags=""):
    return on_hosts(
        folder,
        f"""lagline run -o run {flags} -- {LAUNCH} {exchange(OPEN_MPI)} {pattern} {STEPS} 16000 |
        while read -r line; do
            echo "$line"
            case $line in
            "third 1") (
                ssh node4 tc qdisc add dev eth0 root tbf rate 700kbit burst 4k latency 2s
                echo slow $(date +%s.%N)
                sleep 3
                ssh node4 tc qdisc change dev eth0 root tbf rate 10gbit burst 1m latency 2s
                echo fast $(date +%s.%N)) </dev/null ;;
            esac
        done""",
        CLOCKS,
    )


def test_a_slow_link_is_found_where_the_ranks_poll(tmp_path):
    slow_the_last_link(tmp_path, "polled")
    incidents = report(tmp_path / "run")["incidents"]
    incident = next(each for each in incidents if each["cause"] == "network")
    assert incident["hosts"] == ["node3", "node4"]


def test_quick_messages_from_before_it_slowed_do_not_clear_a_link():
    """The run above. A busy core had slowed a few transfers a second before the link did."""
    incident = report(RUNS / "slow-link-after-noise")["incidents"][0]
    assert (incident["cause"], incident["hosts"]) == ("network", ["node3", "node4"])


def test_one_time_line_and_a_slow_link(tmp_path):
    result = slow_the_last_link(tmp_path, "halo", "--trace")
    document = report(tmp_path / "run")
    assert summaries(result.stderr) == 1 and "clocks: 4 hosts aligned to within" in result.stderr
    # If the estimate is split into pieces, one of them may have only the slow link's messages.
    check_against_true_clocks(document, result.stdout, most_error_s=2)

    window = [
        float(time) - document["start_unix_s"]
        for time in re.findall(r"^(?:slow|fast) (\S+)", result.stdout, re.M)
    ]
    # A pause of the whole machine splits the spell.
    spell = [
        each
        for each in document["incidents"]
        if each["cause"] == "network" and each["start_s"] < window[1] and each["end_s"] > window[0]
    ]
    assert spell[0]["hosts"] == ["node3", "node4"]
    found = [min(each["start_s"] for each in spell), max(each["end_s"] for each in spell)]
    assert found == approx(window, abs=1)

    lagline("export", tmp_path / "run", "--format", "otf2", "-o", tmp_path / "otf2")
    flights = flights_ns(next((tmp_path / "otf2").glob("*.otf2")))
    assert len(flights) == 6 * STEPS and min(flights) >= 0
    # The third rank waited for the link, and the first two for a rank that was late because of it.
    late_s = [
        state["late_sender_s"] + state["late_receiver_s"] for state in document["wait_states"]
    ]
    assert min(late_s[:2]) > 1 and document["wait_states"][2]["transfer_s"] > 0.5


def test_without_a_pause_the_slow_link_is_one_incident():
    """The run above, as recorded on a quiet machine. Its link was slow for 3 s."""
    incidents = report(RUNS / "slow-link")["incidents"]
    (incident,) = [each for each in incidents if each["cause"] == "network"]
    assert incident["hosts"] == ["node3", "node4"]
    assert incident["end_s"] - incident["start_s"] == approx(3, abs=0.3)


def test_a_slow_link_between_idle_cores_is_charged_once():
    """bench/cluster/slow_link.py's polled ring under MPICH. By its traffic, node4 lost 1.75 s."""
    document = report(RUNS / "slow-link-polled")
    (incident,) = document["incidents"]
    assert incident["cause"] == "network" and "node4" in incident["hosts"]
    assert incident["lost_s"] == approx(1.75, rel=0.1)
    assert not document["findings"]


@pytest.mark.parametrize("pattern", ["halo", "collective"])
def test_many_hosts_of_which_one_is_always_late(tmp_path, pattern):
    words = ["ranks=96", "ranks-per-host=4", "seconds=0.5", "skew=0.25", "work=8-11:0:9:0.5"]
    simulate(tmp_path / "run", f"pattern={pattern}", *words)
    clocks = report(tmp_path / "run")["clocks"]
    for host, clock in enumerate(clocks):
        assert clock["offset_s"] == approx(0.25 * host, abs=min(clock["error_s"] + 1e-9, 5e-4))
    assert len(clocks) == 24


@pytest.mark.parametrize("pattern", ["reduce", "ring"])
def test_the_first_tier_is_enough_without_messages_both_ways(tmp_path, pattern):
    launch = f"lagline run -o run -- {LAUNCH} {exchange(OPEN_MPI)} {pattern} 200"
    result = on_hosts(tmp_path, launch, CLOCKS)
    check_against_true_clocks(report(tmp_path / "run"), result.stdout)
