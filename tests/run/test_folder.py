"""Whatever -o holds, the job starts, nothing is lost, and one line says where the run went."""

import os
import re
import shlex
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from run.subjects import (
    HOSTILE,
    UNPRIVILEGED,
    contents,
    counts,
    kill_session,
    mappings_of,
    processes_of_session,
    started,
    wait_until,
    with_own_mounts,
)
from support import LAGLINE, TIMEOUT_S, execute, lagline, mpirun, report

RUN = f"{shlex.quote(str(LAGLINE))} run -q"
BESIDE = r"lagline: (\S+) (.+), so this run goes to (\S+-[0-9a-f]{8})\n"
ROUNDS = int(os.environ.get("LAGLINE_TEST_RACES", "6"))


def launch(output, label, before=(), **options):
    """Returns what Lagline said."""
    words = [LAGLINE, "run", "-q", "-o", output, HOSTILE, "label", label]
    result = execute(*before, *words, **options)
    assert set(result.stdout.splitlines()) == {"label done"}
    return result.stderr


def moved(run, aside):
    return f"lagline: the earlier run in {run} is now {aside}\n"


def labels(run):
    return counts(report(run))


@pytest.mark.parametrize("ending", ["", "/", "/.", "//"])
def test_an_ended_run_is_moved_aside(tmp_path, run, ending):
    assert launch(f"run{ending}", "first", cwd=tmp_path) == ""
    first = contents(run)
    assert launch(f"run{ending}", "second", cwd=tmp_path) == moved("run", "run.old-1")
    assert launch(run, "third") == moved(run, f"{run}.old-2")
    assert sorted(os.listdir(tmp_path)) == ["run", "run.old-1", "run.old-2"]
    assert contents(tmp_path / "run.old-1") == first
    assert (labels(f"{run}.old-2"), labels(run)) == ({"second": 1}, {"third": 1})
    assert report(run)["complete"]


def test_the_folder_stays_with_its_mode_and_the_users_files(run):
    launch(run, "first")
    run.chmod(0o710)
    for name in ("notes.txt", "classes.names"):
        (run / name).write_text("mine")
    before = run.stat()
    launch(run, "second")
    assert (run.stat().st_ino, run.stat().st_mode) == (before.st_ino, before.st_mode)
    assert os.stat(f"{run}.old-1").st_mode == before.st_mode
    assert [(run / name).read_text() for name in ("notes.txt", "classes.names")] == 2 * ["mine"]
    assert (labels(f"{run}.old-1"), labels(run)) == ({"first": 1}, {"second": 1})


def test_a_link_is_followed_even_if_its_folder_is_yet_to_be_made(tmp_path, run):
    run.symlink_to("scratch/real")
    assert launch("run", "first", cwd=tmp_path) == ""
    assert launch("run", "second", cwd=tmp_path) == moved("scratch/real", "scratch/real.old-1")
    assert run.is_symlink() and labels(run) == {"second": 1}
    assert labels(tmp_path / "scratch/real.old-1") == {"first": 1}


def test_nothing_is_written_above_the_working_directory(tmp_path, run):
    run.mkdir()
    launch(".", "first", cwd=run)
    assert launch(".", "second", cwd=run) == moved(".", "./lagline.old-1")
    assert (labels(run / "lagline.old-1"), labels(run)) == ({"first": 1}, {"second": 1})
    lagline("pack", run, "-o", run / "pack", "--remove")
    beside = re.fullmatch(BESIDE, launch(".", "third", cwd=run))[3]
    assert labels(run / beside) == {"third": 1} and os.listdir(tmp_path) == ["run"]


@pytest.mark.parametrize("mount", ["-t tmpfs none", "--bind real"])
def test_a_mount_point_keeps_the_earlier_run_on_its_disk(tmp_path, mount):
    job = f"{RUN} -o run {shlex.quote(str(HOSTILE))} label"
    script = f"mkdir run real; mount {mount} run; {job} first; {job} second; cp -r run copy"
    assert with_own_mounts(script, tmp_path).stderr == moved("run", "run/lagline.old-1")
    assert labels(tmp_path / "copy") == {"second": 1}
    assert labels(tmp_path / "copy/lagline.old-1") == {"first": 1}


def test_a_pack_is_moved_aside_too(tmp_path, run):
    launch(tmp_path / "folder", "first")
    lagline("pack", tmp_path / "folder", "-o", run, "--remove")
    assert launch(run, "second") == moved(run, f"{run}.old-1")
    assert (labels(f"{run}.old-1"), labels(run)) == ({"first": 1}, {"second": 1})


def test_other_files_are_left_alone_and_an_empty_folder_is_used(run):
    run.mkdir()
    thesis = run / "thesis.tex"
    thesis.write_text("precious")
    for output, why in [(run, "holds other files"), (thesis, "is a file")]:
        assert contents(run) == {"thesis.tex": b"precious"}
        said = re.fullmatch(BESIDE, launch(output, "beside"))
        assert said.group(1, 2) == (str(output), why) and labels(said[3]) == {"beside": 1}
    assert thesis.read_text() == "precious"
    (run / "empty").mkdir()
    assert launch(run / "empty", "inside") == "" and labels(run / "empty") == {"inside": 1}


@pytest.mark.parametrize("obstacle", ["read-only", "newer"])
def test_a_run_that_cannot_be_moved_is_left_alone(run, obstacle):
    launch(run, "first")
    manifest = run / "lagline-run.txt"
    if obstacle == "newer":
        manifest.write_text(re.sub(r"^lagline-run \d+", "lagline-run 99", manifest.read_text()))
    else:
        run.chmod(0o555)
    before = contents(run)
    beside = re.fullmatch(BESIDE, launch(run, "second", before=UNPRIVILEGED))[3]
    assert labels(beside) == {"second": 1}
    assert contents(run) == before and len(os.listdir(run.parent)) == 2


@pytest.mark.parametrize("before", [[], mpirun(2)], ids=["alone", "ranks"])
def test_a_run_in_use_is_left_alone_though_nothing_writes(run, before):
    idle = [*before, LAGLINE, "run", "-q", "-o", run, "sh", "-c", "echo ready; exec sleep 600"]
    with started(*idle) as job:
        job.stdout.readline()
        manifest = (run / "lagline-run.txt").read_text()
        said = re.fullmatch(BESIDE, launch(run, "second", before=mpirun(3)))
        assert said[2] == "is in use by another job" and labels(said[3]) == {"second": 3}
        assert (run / "lagline-run.txt").read_text() == manifest


def test_a_run_is_in_use_while_a_process_outlives_its_command(run):
    daemon = [sys.executable, "-c", "while True: pass"]
    script = f"{shlex.join(daemon)} >&- 2>&- & read line"
    with started(LAGLINE, "run", "-q", "-o", run, "sh", "-c", script, stdin=-1) as job:
        wait_until(lambda: any(run.glob("*.process")))
        print(file=job.stdin, flush=True)
        job.wait(TIMEOUT_S)
        assert re.fullmatch(BESIDE, launch(run, "second"))[2] == "is in use by another job"


@pytest.mark.parametrize("after_launcher", [False, True])
def test_a_killed_run_is_salvaged_and_moved(tmp_path, run, ending, after_launcher):
    words = [LAGLINE, "run", "-o", run]
    command = mpirun(2) + words if after_launcher else words + mpirun(2)
    env = {"TMPDIR": tmp_path, "OMPI_MCA_btl_vader_backing_directory": tmp_path}
    with started(*command, ending, "deadlock", env=env) as job:
        wait_until(lambda: "wait for each other" in lagline("report", run, status=None).stdout)
        os.killpg(job.pid, signal.SIGSTOP)
        kill_session(job.pid)
        wait_until(lambda: not processes_of_session(job.pid))
    assert launch(run, "second") == moved(run, f"{run}.old-1")
    assert mappings_of(run) == [] and labels(run) == {"second": 1}
    document = report(f"{run}.old-1")
    assert counts(document, "mpi")["MPI_Barrier"] == 2000
    assert [rank["stopped_in"] for rank in document["ranks"]] == ["MPI_Recv"] * 2


def at_second_file(name):
    """Signals a `lagline run` that moves a run. Its first rename looks for a mount point."""
    if execute("strace", "true", status=None).returncode != 0:
        pytest.skip("strace may not trace here")
    return ["strace", "-o", "/dev/null", "-e", f"inject=/^rename:signal={name}:when=3"]


def test_a_mover_that_stands_still_is_passed_over_and_then_does_no_harm(tmp_path, run):
    launch(run, "first", before=mpirun(3))
    first = contents(run)
    words = [LAGLINE, "run", "-q", "-o", run, HOSTILE, "label", "slow"]
    with started(*at_second_file("STOP"), *words) as slow:
        wait_until(lambda: len(list(tmp_path.glob("run.old-1/*"))) == 3)
        assert launch(run, "second") == moved(run, f"{run}.old-1")
        os.killpg(slow.pid, signal.SIGCONT)
        assert slow.communicate(timeout=TIMEOUT_S)[1] == moved(run, f"{run}.old-2")
    assert contents(tmp_path / "run.old-1") == first
    assert (labels(f"{run}.old-2"), labels(run)) == ({"second": 1}, {"slow": 1})


def test_a_move_that_was_killed_halfway_is_finished(tmp_path, run):
    launch(run, "first", before=mpirun(3))
    first = contents(run)
    execute(*at_second_file("KILL"), LAGLINE, "run", "-o", run, "true", status=-signal.SIGKILL)
    assert 1 < len(os.listdir(f"{run}.old-1")) < len(first)
    began = time.monotonic()
    assert launch(run, "second") == moved(run, f"{run}.old-1")
    assert time.monotonic() - began < 20, "a dead holder's lock was waited for"
    assert contents(tmp_path / "run.old-1") == first and labels(run) == {"second": 1}
    assert sorted(os.listdir(tmp_path)) == ["run", "run.old-1"]


def slurm_rank(job, rank, size):
    names = ["JOB_ID", "STEP_ID", "PROCID", "LOCALID", "NTASKS"]
    return {f"SLURM_{name}": value for name, value in zip(names, [job, 0, rank, rank, size])}


def torchrun_rank(job, rank, size):
    """On several hosts, every launch looks the same."""
    names = ["TORCHELASTIC_RUN_ID", "RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"]
    return dict(zip(names, ["none", rank, rank % 2, size, 2]))


def race(run, jobs, size, rank_of=slurm_rank):
    """Lets all ranks go at once, and none end before all have begun. Returns the lines said."""
    gates = [os.pipe(), os.pipe(), os.pipe()]
    (start, go), (begun, begin), (finish, release) = gates
    program = f"{shlex.quote(str(HOSTILE))} label job$0; echo >&{begin}; read <&{finish} || :"
    script = f'echo >&{begin}; read <&{start}; exec {RUN} -o "$0" bash -c "$1" "$2"'

    def one(job, rank):
        words = ["bash", "-c", script, run, program, job]
        return execute(*words, env=rank_of(job, rank, size), pass_fds=[start, begin, finish]).stderr

    with ThreadPoolExecutor(size * len(jobs)) as pool:
        ranks = [pool.submit(one, job, rank) for rank in range(size) for job in jobs]
        os.set_blocking(begun, False)
        with os.fdopen(begun, "rb", buffering=0) as arrivals:
            for gate in (go, release):
                for _ in ranks:
                    wait_until(lambda: arrivals.read(1) or any(rank.done() for rank in ranks))
                os.close(gate)
    for descriptor in (start, begin, finish):
        os.close(descriptor)
    return sorted(line + "\n" for rank in ranks for line in rank.result().splitlines())


@pytest.mark.parametrize("rank_of", [slurm_rank, torchrun_rank])
def test_racing_ranks_move_the_earlier_run_once(tmp_path, run, rank_of):
    assert race(run, [0], 32, rank_of) == []
    for job in range(1, ROUNDS + 1):
        earlier = contents(run)
        assert race(run, [job], 32, rank_of) == [moved(run, f"{run}.old-{job}")]
        assert contents(tmp_path / f"run.old-{job}") == earlier
        assert labels(run) == {f"job{job}": 32}
    assert len(os.listdir(tmp_path)) == ROUNDS + 1


def test_of_racing_jobs_one_takes_the_folder_and_each_stays_together(tmp_path, run):
    launch(run, "job0")
    for first in range(1, 4 * ROUNDS, 4):
        assert len(race(run, range(first, first + 4), 8)) == 4
        assert labels(run).keys() <= {f"job{job}" for job in range(first, first + 4)}
    found = sorted(list(labels(folder).items()) for folder in tmp_path.iterdir())
    assert found == sorted([(f"job{job}", 8 if job else 1)] for job in range(4 * ROUNDS + 1))


def test_torchruns_agents_share_the_folder_at_each_launch(tmp_path, run):
    torchrun = tmp_path / "torchrun"
    torchrun.write_text(f'#!/bin/sh\nexec {shlex.quote(str(HOSTILE))} label "$3"\n')
    torchrun.chmod(0o755)

    def agent(node, label):
        words = [torchrun, "--nnodes=2", f"--node-rank={node}", label]
        return lagline("run", "-q", "-o", run, *words).stderr

    assert [agent(0, "first"), agent(1, "first")] == ["", ""]
    assert [agent(1, "second"), agent(0, "second")] == [moved(run, f"{run}.old-1"), ""]
    assert (labels(f"{run}.old-1"), labels(run)) == ({"first": 2}, {"second": 2})
    os.utime(run / "job.names", (0, 0))
    assert agent(2, "on a new host") == moved(run, f"{run}.old-2")


def test_a_run_is_in_use_before_its_hosts_first_rank_has_come(run):
    script = f"{shlex.quote(str(HOSTILE))} label early; exec sleep 600"
    words = [LAGLINE, "run", "-q", "--only", HOSTILE.name, "-o", run, "sh", "-c", script]
    with started(*words, env=slurm_rank(7, 1, 2)):
        wait_until(
            lambda: any(run.glob("*.process")) and report(run)["ranks"][0]["ended"] == "exit 0"
        )
        said = re.fullmatch(BESIDE, launch(run, "other"))
        assert said and said[2] == "is in use by another job" and labels(run) == {"early": 1}


def test_a_late_rank_follows_its_job_though_the_folder_has_become_free(run):
    with started(LAGLINE, "run", "-q", "-o", run, "sh", "-c", "echo ready; exec sleep 600") as job:
        job.stdout.readline()
        beside = re.fullmatch(BESIDE, launch(run, "early", env=slurm_rank(7, 1, 2)))[3]
        job.terminate()
        job.wait(TIMEOUT_S)
    assert launch(run, "late", env=slurm_rank(7, 0, 2)) == ""
    assert labels(beside) == {"early": 1, "late": 1}


@pytest.mark.parametrize(
    "env, name",
    [
        ({"SLURM_JOB_ID": 4711}, "4711"),
        ({"PBS_JOBID": "12.head"}, "12.head"),
        ({"LSB_JOBID": 9}, "9"),
        ({"FLUX_JOB_ID": "f2x", "SLURM_JOB_ID": 1}, "f2x"),
        ({"JOB_ID": 5, "SGE_ROOT": "/sge"}, "5"),
        ({"JOB_ID": 5}, "[0-9a-f]{8}"),
    ],
)
def test_the_jobs_id_in_the_name(tmp_path, env, name):
    ranks = [*mpirun(2), "env", *(f"{variable}={value}" for variable, value in env.items())]
    assert launch("%j-100%%j-%x%", "only", before=ranks, cwd=tmp_path) == ""
    (run,) = tmp_path.iterdir()
    assert re.fullmatch(f"{name}-100%j-%x%", run.name) and labels(run) == {"only": 2}
