"""Calls that are too frequent to be timed keep exact counts, and marked estimates."""

from mpi.installations import on_each_mpi, scenario
from support import calls_of, lagline

pytestmark = on_each_mpi
ROUNDS, CALLS = 100, 100 * 50_000


def alone(folder, mpi, name, **options):
    return scenario(folder, mpi, "budget.c", name, **{"ranks": 1, "traced": False, **options})


def test_counts_stay_exact_and_only_frequent_calls_are_estimated(tmp_path, mpi):
    run = alone(tmp_path, mpi, "millions")
    run.expect(0, Comm_rank=(CALLS, 0), Wtime=(CALLS, 0), Comm_size=(ROUNDS, 0))
    calls = calls_of(run.report, 0)
    assert {name for name in calls if calls[name].get("estimated")} == {
        "MPI_Comm_rank",
        "MPI_Wtime",
    }
    assert calls["MPI_Comm_rank"]["time_s"] < calls["MPI_Wtime"]["time_s"] < run.report["wall_s"]
    assert run.report["steps"]["count"] == ROUNDS and run.report["threads"][0]["calls"] > 2 * CALLS
    (site,) = [row for row in run.report["sites"] if row["name"] == "MPI_Wtime"]
    assert site["count"] == CALLS and site["estimated"]
    (line, *_) = [
        row for row in lagline("report", run.run).stdout.splitlines() if "  MPI_Wtime" in row
    ]
    assert "~" in line


def test_a_pause_is_heeded_at_once(tmp_path, mpi):
    run = alone(tmp_path, mpi, "paused")
    run.expect(0, Comm_rank=(CALLS, 0))
    assert calls_of(run.report, 0)["MPI_Comm_rank"]["estimated"]


def test_counted_regions_heed_a_pause_and_their_time_is_no_part_of_it(tmp_path, mpi):
    run = alone(tmp_path, mpi, "paused-regions", prints=None)
    regions = calls_of(run.report, 0, "user")
    assert regions["brief"]["count"] == CALLS and regions["brief"]["estimated"]
    assert regions["all"]["time_s"] > 0.9 * float(run.result.stdout.split()[0])


def test_a_site_whose_calls_grow_long_is_timed_again(tmp_path, mpi):
    run = alone(tmp_path, mpi, "growing", prints=None)
    run.expect(0, Pack=(CALLS + 3000, 0))
    pack = calls_of(run.report, 0)["MPI_Pack"]
    assert pack["estimated"] and pack["time_s"] > 0.8 * float(run.result.stdout.split()[0])


def test_long_calls_that_recur_among_brief_ones_are_estimated_in_full(tmp_path, mpi):
    run = alone(tmp_path, mpi, "mixed", prints=None)
    assert calls_of(run.report, 0)["MPI_Pack"]["time_s"] > 0.5 * float(run.result.stdout.split()[0])


def test_a_counted_calls_callback_may_fork_and_jump(tmp_path, mpi):
    run = alone(tmp_path, mpi, "callbacks")
    run.expect(0, Comm_call_errhandler=(CALLS, 0), Barrier=(1, 0))
    calls = calls_of(run.report, 0)
    assert calls["MPI_Comm_call_errhandler"]["estimated"] and calls["MPI_Barrier"]["time_s"] > 0


def test_counted_calls_within_a_polling_loop(tmp_path, mpi):
    run = alone(tmp_path, mpi, "polling", prints=None)
    polls = int(run.result.stdout.split()[0])
    run.expect(0, Test=(polls, 0), Comm_rank=(polls, 0))
    assert calls_of(run.report, 0)["MPI_Comm_rank"]["estimated"]
