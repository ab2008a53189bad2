"""What the summary leads with."""

import re

import pytest
from simulator import simulate
from support import ROOT, execute, lagline, mpirun
from waste.losses import WASTEFUL, record_habit


def summary_lines(run, *words):
    simulate(run, "samples=1", *words)
    return lagline("report", run, "--summary").stdout.splitlines()


def test_where_nothing_is_wasted_it_says_so_and_names_the_phases(run):
    lines = summary_lines(run)
    assert "no waste and no disturbance found" in lines[0]
    assert lines[1].startswith("  time: advance")


def test_the_phases_stand_above_a_trifle(run):
    lines = summary_lines(run, "hog=1:3:4:0.3")
    assert lines[1].startswith("  time: advance") and any("preempted" in line for line in lines)


def test_a_large_loss_stands_above_the_phases(run):
    lines = summary_lines(run, "hog=1:3:7:0.5")
    assert "preempted" in lines[3] and any(line.startswith("  time: ") for line in lines[4:])


@pytest.mark.parametrize(
    "habit, what",
    [
        ("brief-threads", "for threads too brief to sample"),
        ("brief-processes", "for processes that were not sampled"),
        ("pipe", "on pipes, sockets or other programs"),
    ],
)
def test_waiting_that_cannot_be_judged_is_no_all_clear(run, habit, what):
    result, document = record_habit(run, WASTEFUL, habit)
    text = " ".join(result.stderr.split())
    assert "no waste" not in text
    # On a busy machine, the time that others took leads the summary.
    lost_s = sum(loss["lost_s"] for loss in document["incidents"] + document["findings"])
    if lost_s < 0.1 * document["wall_s"]:
        said = re.search(rf"of which (\S+) s is waiting {what}", text)
        assert said and 1 < float(said[1]) < document["wall_s"] + 0.1, text


def test_workers_that_mostly_wait_for_input_are_no_all_clear(run):
    assert "no waste" not in record_habit(run, WASTEFUL, "slow-input")[0].stderr


def test_a_rare_phase_is_not_counted_by_the_frequent_calls_around_it(run, tmp_path):
    source = ROOT / "tests" / "waste" / "rare_phase.c"
    execute("mpicc.openmpi", "-O1", "-g", "-o", tmp_path / "rare", source)
    result, document = record_habit(run, *mpirun(1), tmp_path / "rare")
    assert "time: solve" in result.stderr and "solve in each" not in result.stderr
    gaps = max(document["edges"], key=lambda edge: edge["count"])
    # The true figure is 140 times the mean.
    assert gaps["stddev_s"] is None or gaps["stddev_s"] > gaps["time_s"] / gaps["count"]
