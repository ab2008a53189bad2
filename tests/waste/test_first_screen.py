"""What the summary leads with."""

from simulator import simulate
from support import lagline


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
