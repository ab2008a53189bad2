"""Slurm looks at time limits twice a minute. This waits for that, asleep, beside other tests."""

from cluster.staging import exchange, in_slurm
from mpi.installations import OPEN_MPI
from support import calls_of, report


def test_a_job_killed_at_its_time_limit_is_reported(tmp_path):
    step = f"srun --mpi=pmix lagline run -o run -- {exchange(OPEN_MPI)} sleep 5"
    in_slurm(
        tmp_path,
        f"""sbatch -n 2 --time 10 -o log --wrap '{step}'
        until [ "$(grep -sc ^clock log)" = 4 ]; do sleep 0.2; done
        scontrol update JobId=1 EndTime=now+2
        while [ -n "$(squeue --noheader)" ]; do sleep 0.5; done
        test -z "$(ls /dev/shm | grep lagline)" """,
    )
    assert "DUE TO TIME LIMIT" in (tmp_path / "log").read_text()
    document = report(tmp_path / "run")
    assert not document["complete"]
    assert [rank["ended"] for rank in document["ranks"]] == 2 * ["signal 15 (SIGTERM)"]
    assert [calls_of(document, rank)["MPI_Waitall"]["count"] for rank in (0, 1)] == [5, 5]
