"""Jobs that stand still in part, and must not be ended."""

import os
import shutil
import subprocess
import sys
import time

import pytest
from hangs import ABORT, HEADLINE, built, first_report, launcher, recorded, started
from support import execute, lagline, mpirun, report


@pytest.mark.parametrize(
    "mode, objection",
    [
        ("threads", "rank 1 is computing on threads that come and go"),
        ("download", "rank 1 may be reading or writing"),
        ("download-aside", "rank 1 may be reading or writing"),
        ("child", "rank 1 is waiting for a child process"),
    ],
)
def test_work_that_no_lasting_thread_shows(run, mode, objection):
    log = execute(*recorded(run, *ABORT), *mpirun(2), built("stuck"), mode).stderr
    assert f"the job is not ended: {objection}" in log


def test_a_rank_that_computes_in_tiny_parallel_regions(run):
    command = [*recorded(run, *ABORT), *mpirun(2), built("stuck"), "tiny-regions"]
    assert "leads back to rank 1" in first_report(execute(*command).stderr)


def test_a_team_that_shares_one_core_and_spins_nearly_all_the_time(run):
    """Each region lasts until the scheduler turns to the other thread."""
    core = min(os.sched_getaffinity(0))
    env = {"OMP_PLACES": f"{{{core}}}", "OMP_PROC_BIND": "true", "OMP_WAIT_POLICY": "active"}
    launch = [*mpirun(2), "--bind-to", "none", built("stuck"), "tiny-regions-for-long"]
    log = execute(*recorded(run, *ABORT), *launch, env=env).stderr
    assert "the job is not ended: rank 1 is computing" in log


# It computes for 9 s, and then writes a line.
PRODUCER = "timeout 9 sha1sum /dev/zero; echo"


@pytest.mark.parametrize("start", ["{} &", "( {} &);"], ids=["child", "orphan"])
def test_a_tool_that_works_beside_the_ranks(run, tmp_path, start):
    os.mkfifo(fifo := tmp_path / "input")
    launch = " ".join([*mpirun(2), str(built("stuck")), "input"])
    script = f"{start.format(f'({PRODUCER}) >{fifo}')} {launch}"
    log = execute(*recorded(run, *ABORT), "sh", "-c", script, env={"INPUT": fifo}).stderr
    assert "the job is not ended: its process" in log


@pytest.mark.parametrize("pastime", ["compute", "compute-aside", "download"])
def test_a_launcher_that_works(run, tmp_path, pastime):
    os.mkfifo(fifo := tmp_path / "input")
    command = [*launcher(pastime), *mpirun(2), built("stuck"), "input"]
    log = execute(*recorded(run, *ABORT), *command, env={"INPUT": fifo}).stderr
    assert "the job is not ended: its process" in log


def test_a_program_behind_a_tool_that_works_is_no_hang(run):
    script = f"({PRODUCER}) | {sys.executable} -c 'open(\"/dev/stdin\").read()'"
    assert HEADLINE not in execute(*recorded(run, *ABORT), "sh", "-c", script).stderr


def test_a_rank_that_is_not_recorded(run, tmp_path):
    shutil.copy(built("stuck"), tmp_path / "unseen")
    ranks = [built("stuck"), "compute", ":", "-n", "1", tmp_path / "unseen", "compute"]
    log = execute(*recorded(run, *ABORT, "--skip", "unseen"), *mpirun(1), *ranks).stderr
    assert "the job is not ended: rank 1 left no record" in log


def test_another_launch_that_computes(run):
    launch = " ".join([*mpirun(2), str(built("stuck"))])
    script = f"{launch} compute & other=$!; sleep 1; {launch} pipe & wait $other; kill $!; wait"
    log = execute(*recorded(run, *ABORT), "sh", "-c", script).stderr
    assert "stuck on a pipe" in first_report(log) and "of another launch is computing" in log


def test_another_launch_that_worked_until_it_ended(run):
    """The script may be about to give the waiting launch what it lacks."""
    launch = " ".join([*mpirun(2), str(built("stuck"))])
    script = f"{launch} compute & sleep 1; {launch} pipe"
    execute(*recorded(run, *ABORT), "sh", "-c", script, status=124)
    ends_s = sorted(rank["start_s"] + rank["wall_s"] for rank in report(run)["ranks"])
    assert ends_s[2] - ends_s[1] >= 2


def test_a_rank_that_worked_until_it_went(run):
    """The others may be about to go on. Here the launcher sees only a script that lives on."""
    script = f"{built('stuck')} late-kill; sleep 200"
    execute(*recorded(run, *ABORT), *mpirun(2), "sh", "-c", script, status=124)
    ends_s = [rank["start_s"] + rank["wall_s"] for rank in report(run)["ranks"]]
    assert ends_s[0] - ends_s[1] >= 2


def test_a_prompt_behind_the_launcher(run):
    command = [*recorded(run, *ABORT), *mpirun(2), built("stuck"), "prompt"]
    with started(*command, stdin=subprocess.PIPE) as job:
        job.stdout.readline()
        time.sleep(7)
        assert HEADLINE not in job.communicate("\n")[1] and job.wait() == 0


def test_a_message_that_is_yet_to_come_is_no_mismatch(run):
    log = execute(
        *recorded(run, "--hang-after", "3"), *mpirun(2), built("stuck"), "later-tag"
    ).stderr
    assert "leads back to rank 1" in first_report(log) and "tag" not in first_report(log)


def test_a_file_system_that_shows_one_ranks_writes_late(run, tmp_path):
    """The copy has one rank's file as it was 5 s before the other's."""
    late = tmp_path / "late"
    with started(*recorded(run), *mpirun(2), built("stuck"), "go-on") as job:
        job.stdout.readline()
        time.sleep(2)
        shutil.copytree(run, late)
        time.sleep(5)
        shutil.copy(min(run.glob("*.process")), late)
    assert len(report(late)["ranks"]) == 2 and "hang" not in report(late)
    assert "standstill" not in lagline("report", "--summary", late).stdout
