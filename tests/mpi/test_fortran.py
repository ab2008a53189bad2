"""One program in C and in each of Fortran's bindings."""

import json

import pytest
from mpi.installations import PROGRAMS, Recorded, on_each_mpi

pytestmark = on_each_mpi

ONCE = """Init Comm_rank Wtime Comm_split Comm_set_name Comm_get_name Comm_free Get_address
          Type_create_hindexed Type_commit Type_free Comm_get_attr Finalize"""
CALLS = {
    **dict.fromkeys(ONCE.split(), (1, 0)),
    "Allreduce": (3, 24),
    "Alltoallv": (1, 16),
    "Alltoallw": (1, 16),
    "Gatherv": (1, 8),
    "Send": (7, 48),
    "Recv": (1, 12),
    "Irecv": (6, 0),
    "Waitany": (1, 8),
    "Waitsome": (1, 8),
    "Wait": (2, 8),
    "Waitall": (1, 12),
    "Barrier": (3, 0),
    "Iprobe": (1000, 0),
    "Bcast": (1, 4),
}


def run_same(folder, mpi, *build):
    run = Recorded(folder, *mpi.launch(), mpi.build(*build), flags=["--trace"])
    assert run.calls(0) == run.calls(1) == CALLS
    assert run.messages == {(0, 1): (7, 48), (1, 0): (7, 48)}
    run.expect_matched(messages=14, collectives=10)
    return run


def test_c(tmp_path, mpi):
    run_same(tmp_path, mpi, "same.c")


@pytest.mark.parametrize("binding", ["MPIF_H", "USE_MPI", "USE_MPI_F08"])
def test_fortran_has_the_same_calls_at_the_users_lines(tmp_path, mpi, binding):
    flags = [f"-D{binding}", "-fallow-argument-mismatch", "-ffree-line-length-none"]
    run = run_same(tmp_path, mpi, "same.F90", *flags)
    lines = (PROGRAMS / "same.F90").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if text.endswith("! the site"))
    sites = [site for site in run.report["sites"] if site["name"] == "MPI_Allreduce"]
    places = {(site["path"][0]["file"].split("/")[-1], site["path"][0]["line"]) for site in sites}
    assert places == {("same.F90", line)}, json.dumps(sites)
