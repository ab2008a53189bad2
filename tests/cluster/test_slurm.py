"""A real Slurm of one node."""

import pytest
from cluster.staging import exchange, in_slurm, summaries
from mpi.installations import MPICH, OPEN_MPI
from support import report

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
