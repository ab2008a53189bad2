"""A real Slurm of one node."""

import shlex
import sys

import pytest
from cluster.staging import exchange, in_slurm, summaries
from mpi.installations import MPICH, OPEN_MPI
from support import LAGLINE, report, source_of

PLUGINS = {OPEN_MPI: "pmix", MPICH: "pmi2"}


def world(document):
    pairs = [(row["from"], row["to"], row["count"]) for row in document["messages"]]
    return [rank["rank"] for rank in document["ranks"]], pairs, document["complete"]


WHOLE = ([0, 1], [(0, 1, 5), (1, 0, 5)], True)


@pytest.mark.parametrize("mpi", PLUGINS, ids=lambda mpi: mpi.name)
def test_each_step_records_a_world_of_two(tmp_path, mpi):
    step = f"srun -n 2 --mpi={PLUGINS[mpi]} lagline run -- {exchange(mpi)} halo 5"
    result = in_slurm(tmp_path, f"salloc -n 2 sh -c '{step} && {step}'")
    assert [world(report(run)) for run in tmp_path.glob("lagline-job-*")] == 2 * [WHOLE]
    assert summaries(result.stderr) == 2


def test_before_an_srun_that_is_told_to_pass_on_nothing(tmp_path):
    words = f"-n 2 --mpi=pmi2 --export=NONE /usr/bin/env UCX_TLS=self,sm {exchange(MPICH)} halo 5"
    result = in_slurm(
        tmp_path,
        f"""lagline run -o run -- srun {words} >/dev/null
        MINE=1 SLURM_EXPORT_ENV=NONE lagline run --trace -- \
            srun -l /bin/sh -c 'echo $LAGLINE_TRACE ${{MINE-unset}} $0' --export=argument
        mkdir there && cp /bin/echo there/only-there
        lagline run -- srun --chdir=there -n1 ./only-there --export=argument""",
    )
    assert world(report(tmp_path / "run")) == WHOLE
    assert result.stdout == "0: 1 unset --export=argument\n--export=argument\n"


def test_each_step_takes_the_folder_and_so_does_a_requeued_job(tmp_path):
    # Slurm holds a requeued job back for minutes, so the script sets the count that it would.
    step = "srun -n 2 lagline run -q -o run-%j -- sleep 0.1"
    script = f"echo $SLURM_JOB_ID && {step} && {step} && SLURM_RESTART_COUNT=1 {step}"
    result = in_slurm(tmp_path, f"salloc -n 2 sh -c '{script}'")
    name = f"run-{result.stdout.strip()}"
    assert [line for line in result.stderr.splitlines() if line.startswith("lagline")] == [
        f"lagline: the earlier run in {name} is now {name}.old-{number}" for number in (1, 2)
    ]
    for step_id, run in enumerate([f"{name}.old-1", f"{name}.old-2", name]):
        assert f".{step_id}:" in (tmp_path / run / "lagline-run.txt").read_text()
        ranks = report(tmp_path / run)["ranks"]
        assert [(rank["step"], rank["rank"]) for rank in ranks] == [(0, 0), (0, 1)]


@pytest.mark.parametrize("tasks", [1, 2])
def test_two_commands_typed_into_one_step_are_two_runs(tmp_path, tasks):
    typed = "lagline run -- sleep 0.1\nlagline run -- dd if=/dev/null\nexit\n"
    terminal = f"import pty; pty.spawn('srun -n {tasks} --pty bash --norc'.split())"
    script = f'(printf %s {shlex.quote(typed)}; sleep 100) | {sys.executable} -c "{terminal}" &'
    result = in_slurm(tmp_path, script + "\nwhile kill -0 $! 2>/dev/null; do sleep 0.2; done")
    documents = [report(run) for run in sorted(tmp_path.glob("lagline-*"))]
    assert [(each["program"], each["complete"]) for each in documents] == [
        ("dd", True),
        ("sleep", True),
    ]
    assert summaries(result.stdout) == 2


@pytest.mark.parametrize("flags", ["", "-o run"])
def test_two_commands_of_a_tasks_script_are_two_runs(tmp_path, flags):
    script = f"lagline run {flags} -- sleep 0.1; lagline run {flags} -- dd if=/dev/null"
    result = in_slurm(tmp_path, f"srun -n 2 sh -c '{script}'")
    documents = [report(manifest.parent) for manifest in tmp_path.glob("*/lagline-run.txt")]
    found = sorted((each["program"], len(each["ranks"])) for each in documents)
    assert found == [("dd", 2), ("sleep", 2)] and summaries(result.stderr) == 2


def test_a_shared_memory_that_goes_with_the_job(tmp_path):
    """The job sees nothing of /tmp, so it works in /run, with a copy of Lagline."""
    step = "srun -n 2 --mpi=pmi2 ./exchange sleep 5"
    script = f"""mkdir /run/work && cp {exchange(MPICH)} /run/work/exchange && cd /run/work
        cp -r {LAGLINE.parents[1]}/{{bin,lib}} . && PATH=/run/work/bin:$PATH
        sbatch -n 2 -o log --wrap 'UCX_TLS=self,sm lagline run -o run -- {step}'
        rest() {{ sleep $1; ((SECONDS < 90)) || {{ squeue; tail log /run/stage/*.log; exit 1; }}; }}
        until [ "$(grep -sc ^clock log)" = 4 ]; do rest 0.05; done
        scancel 1
        while [ -n "$(squeue --noheader)" ]; do rest 0.2; done
        cp -r run {tmp_path}"""
    in_slurm(tmp_path, script, STAGE_JOB_CONTAINER=1)
    document = report(tmp_path / "run")
    assert world(document)[:2] == WHOLE[:2]
    assert "Slurm removes this /dev/shm with the job" in source_of(document, "salvage")["reason"]
