"""What is reported and ended, and what is left alone."""

import importlib.util
import os
import pty
import signal
import sys
import time

import pytest
from hangs import (
    ABORT,
    HEADLINE,
    PROGRAMS,
    aborted,
    await_line,
    built,
    first_report,
    launcher,
    place,
    recorded,
    started,
)
from support import execute, lagline, mpirun, report


@pytest.mark.parametrize("mode, doing", [("compute", "computing"), ("write", "reading or writing")])
def test_a_rank_at_work_is_reported_and_not_ended(run, mode, doing):
    log = execute(*recorded(run, *ABORT), *mpirun(2), built("stuck"), mode).stderr
    assert f"leads back to rank 1, which is {doing}" in first_report(log)
    assert f"{mode}_for (stuck.c:" in first_report(log)
    assert f"the job is not ended: rank 1 is {doing}" in log
    assert report(run)["complete"] and "hang" not in report(run)


def test_a_job_that_moves_again_says_so_and_its_run_remembers(run, tmp_path):
    script = f"{' '.join(mpirun(2))} {built('stuck')} nap; sleep 3"
    log = execute(*recorded(run, "--hang-after", "3"), "sh", "-c", script).stderr
    assert log.count(HEADLINE) == log.count("the job is making progress again") == 1
    assert "sleeping on a timer" in first_report(log)
    lagline("pack", run, "-o", tmp_path / "packed")
    assert "stood still once; see hang-1.txt" in lagline("report", tmp_path / "packed").stdout
    lagline("run", "-o", run, "--", "true")
    assert not (run / "hang-1.txt").exists() and (tmp_path / "run.old-1" / "hang-1.txt").exists()


@pytest.mark.parametrize("side", ["before", "after"])
def test_the_summary_follows_a_sigterm_to_the_launcher(run, side):
    parts = [recorded(run, "--hang-after", "3"), mpirun(2)]
    first, second = parts if side == "before" else parts[::-1]
    # A busy machine needs more than the second that mpirun leaves before it kills.
    patient = {"OMPI_MCA_odls_base_sigkill_timeout": 5}
    with started(*first, *second, built("stuck"), "recv", env=patient) as job:
        await_line(job, HEADLINE)
        job.send_signal(signal.SIGTERM)
        rest = job.stderr.read()
    assert rest.count("next: lagline report") == 1 and "at a standstill" in rest


def test_a_stopped_rank_is_no_hang(run):
    with started(*recorded(run, *ABORT), *mpirun(2), built("stuck"), "stop") as job:
        pid = int(job.stdout.readline().split()[0])
        time.sleep(7)
        assert "hang" not in report(run)
        os.kill(pid, signal.SIGCONT)
        assert HEADLINE not in job.stderr.read() and job.wait() == 0


def test_a_prompt_is_no_hang(run):
    ours, its = pty.openpty()
    script = "import os, threading as t\nt.Thread(target=t.Event().wait, daemon=True).start()\n"
    script += f"print(flush=True); os.read(os.open('{os.ttyname(its)}', os.O_RDONLY), 1)"
    with started(*recorded(run, *ABORT), sys.executable, "-c", script) as job:
        job.stdout.readline()
        time.sleep(7)
        os.write(ours, b"\n")
        assert HEADLINE not in job.stderr.read() and job.wait() == 0


def test_a_thread_that_only_sleeps_is_no_hang(run):
    log = execute(*recorded(run, *ABORT), sys.executable, PROGRAMS / "stuck.py", "patient").stderr
    assert HEADLINE not in log


def test_crossed_mutexes(run):
    text, _ = aborted(run, built("crossed"))
    assert "it is in a deadlock of its threads" in text
    for name in "transfer", "audit":
        assert f"waits in {name} {place('crossed.c', name)} for a lock that thread" in text


def test_a_later_step_of_a_script(run):
    script = f"{' '.join(mpirun(2))} {built('stuck')} none; {built('crossed')}; true"
    text, document = aborted(run, "sh", "-c", script)
    assert "the ranks have ended, and crossed (pid" in text and place("crossed.c", "audit") in text
    assert document["hang"]["process"].startswith("crossed (pid")
    assert document["hang"]["culprits"] == []


def test_a_thread_that_spins_in_openmps_barrier_does_no_work(run):
    spinning = ["env", "OMP_WAIT_POLICY=active", "GOMP_SPINCOUNT=infinite"]
    # With fewer cores than threads, libgomp hardly spins.
    unbound = [*mpirun(2), "--bind-to", "none"]
    text, _ = aborted(run, *spinning, *unbound, built("stuck"), "missed-barrier")
    assert "leads back to rank 1" in text


@pytest.mark.parametrize("policy", ["active", "passive"])
def test_the_limit_counts_from_the_last_work_before_openmps_barrier(run, policy):
    flags = ["--hang-after", 14, "--on-hang", "abort"]
    launch = [*mpirun(2), "--bind-to", "none", built("stuck"), "late-missed-barrier"]
    execute(*recorded(run, *flags), *launch, env={"OMP_WAIT_POLICY": policy}, status=124)
    # It computes for 7 to 8 s, and the watch may be a second early.
    assert report(run)["wall_s"] > 19.5


@pytest.mark.parametrize("ranks, mode", [(2, "recv"), (1, "pipe")])
def test_a_launcher_that_looks_in_often_does_no_work(run, ranks, mode):
    _, document = aborted(run, *launcher("look"), *mpirun(ranks), built("stuck"), mode)
    assert document["hang"]["culprits"] == list(range(ranks))


def test_a_child_that_rank_0_feeds_is_no_prompt(run):
    text, _ = aborted(run, *mpirun(2), built("stuck"), "popen")
    assert "leads back to rank 1, which is stuck on a pipe" in text


def test_crossed_python_locks(run):
    text, _ = aborted(run, sys.executable, PROGRAMS / "stuck.py", "locks")
    assert place("stuck.py", "acquire") in text


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
def test_the_waiting_is_followed_into_a_loader(run):
    text, _ = aborted(run, sys.executable, PROGRAMS / "stuck.py", "loader")
    assert "waiting for its data loader" in text and place("stuck.py", "loop") in text
    assert "is stuck on a pipe in" in text and place("stuck.py", "fetch") in text


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--hang-after", "-1"], "out of range"),
        (["--hang-after", "nan"], "--hang-after"),
        (["--on-hang", "kill"], "write report or abort"),
        (["--on-hang", "abort", "--hang-after", "0"], "never acts"),
    ],
)
def test_wrong_usage(run, flags, words):
    assert words in execute(*recorded(run, *flags), "true", status=2).stderr
    assert not run.exists()


def test_a_killed_rank_that_nobody_misses(run):
    """The launcher sees only a script that lives on."""
    loop = "while :; do sleep 1; done"
    script = f"{' '.join(mpirun(2))} sh -c '{built('stuck')} kill; {loop}'"
    text, document = aborted(run, "sh", "-c", script)
    assert "leads back to rank 1, which is gone" in text and document["hang"]["culprits"] == [1]
