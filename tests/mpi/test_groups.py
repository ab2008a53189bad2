"""Collectives, communicators, windows, files, sessions and callbacks."""

import pytest
from mpi.installations import Recorded, on_each_mpi, scenario

pytestmark = on_each_mpi
WORLD, REVERSED = (0, 1), (1, 0)
SEVERAL_PEERS = -2


def test_ignored_arguments_are_never_touched(tmp_path, mpi):
    run = scenario(tmp_path, mpi, "groups.c", "ignored_arguments")
    for rank, own_block in enumerate((4, 8)):
        run.expect(rank, Gather=(1, 12), Scatter=(1, 20), Allgather=(1, 28), Alltoall=(1, 24))
        run.expect(rank, **{name: (1, own_block) for name in ("Gatherv", "Scatterv", "Allgatherv")})
        run.expect(rank, Alltoallv=(1, 16), Alltoallw=(1, 16))
    run.expect_matched(messages=0, collectives=9)


def test_bytes_of_collectives(tmp_path, mpi):
    run = scenario(tmp_path, mpi, "groups.c", "collectives")
    for rank in WORLD:
        run.expect(rank, Bcast=(1, 12), Reduce=(1, 16), Scan=(1, 20), Alltoallv=(1, 12))
        run.expect(rank, Reduce_scatter=(1, 12), Reduce_scatter_block=(1, 24), Wait=(2, 0))
        run.expect(rank, Iallreduce=(1, 28), Neighbor_allgather=(1, 8), Ineighbor_alltoall=(1, 40))
        run.expect(rank, Neighbor_alltoallv=(1, 8 if rank == 0 else 0))
    assert run.messages == {}
    run.expect_matched(messages=0, collectives=7)


def test_every_kind_of_communicator_gives_world_ranks(tmp_path, mpi):
    run = scenario(tmp_path, mpi, "groups.c", "communicators")
    assert run.messages == {(0, 1): (7, 127)}
    assert run.places(0, "Isend") == {(1, WORLD), (1, REVERSED)}
    run.expect(0, Bcast=(1, 12), Gather=(1, 0))
    run.expect(1, Bcast=(1, 12), Gather=(1, 8), Wait=(8, 127))
    run.expect_matched(messages=7, collectives=8)


def test_a_communicator_made_out_of_sight_gives_world_ranks(tmp_path, mpi):
    run = scenario(tmp_path, mpi, "groups.c", "unseen_communicator")
    assert run.messages == {(0, 1): (1, 5)}
    assert run.places(1, "Wait") == {(0, REVERSED)}


def test_members_in_any_order_give_world_ranks(tmp_path, mpi):
    if mpi.abi != "kOpenMpiAbi":
        pytest.skip("MPICH is slow with more ranks than cores")
    run = scenario(tmp_path, mpi, "groups.c", "shuffled", ranks=4)
    order = (2, 0, 3, 1)
    for place, rank in enumerate(order):
        assert run.messages[rank, order[(place + 1) % 4]] == (2, 8)
        assert run.places(rank, "Sendrecv") == {(order[place - 1], order)}
        assert run.places(rank, "Waitall") == {(SEVERAL_PEERS, order)}
    run.expect_matched(messages=12)


def test_one_sided_calls_have_bytes_and_target(tmp_path, mpi):
    run = scenario(tmp_path, mpi, "groups.c", "windows")
    run.expect(0, Put=(2, 12), Accumulate=(1, 8), Rget=(1, 20), Get_accumulate=(1, 24))
    run.expect(0, Fetch_and_op=(1, 4), Wait=(1, 0))
    assert run.places(0, "Rget") == run.places(0, "Win_lock") == {(1, REVERSED)}
    assert run.messages == {}


@pytest.mark.parametrize("component", ["ompio", "^ompio"])
def test_file_calls_have_bytes_and_mpis_own_calls_are_left_out(tmp_path, mpi, component):
    if component != "ompio" and mpi.abi != "kOpenMpiAbi":
        pytest.skip("only Open MPI has two implementations")
    run = scenario(tmp_path, mpi, "groups.c", "files", env={"OMPI_MCA_io": component})
    calls = run.calls(0)
    # Open MPI's ROMIO reports a short read as complete.
    assert calls.pop("File_read") in ((1, 96), (1, 256) if component != "ompio" else None)
    once = ("Init_thread", "File_open", "Wait", "File_sync", "Barrier", "File_close", "Finalize")
    written = {"File_write_at_all": (1, 40), "File_iwrite_at": (1, 8)}
    assert calls == {**dict.fromkeys(once, (1, 0)), **written}


def test_calls_from_callbacks_are_counted(tmp_path, mpi):
    run = scenario(tmp_path, mpi, "groups.c", "callbacks")
    run.expect(0, Error_class=(1, 0), Send=(1, 0), Sendrecv_replace=(2, 24), Barrier=(2, 0))
    assert run.messages == {(0, 1): (2, 24), (1, 0): (2, 24)}


def test_an_exception_may_leave_a_call(tmp_path, mpi):
    program = mpi.build("throws.cpp", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX", "-lstdc++")
    run = Recorded(tmp_path, *mpi.launch(1), program)
    run.expect(0, Send=(3, 0), Iprobe=(3, 0), Barrier=(3, 0))


def test_a_session_needs_no_mpi_init(tmp_path, mpi):
    if "MPI_SESSION_NULL" not in mpi.macros:
        pytest.skip("needs sessions")
    run = Recorded(tmp_path, *mpi.launch(), mpi.build("session.c"), flags=["--trace"])
    run.expect(1, Init=None, Session_init=(1, 0), Sendrecv_replace=(1, 4))
    assert run.messages == {(0, 1): (1, 4), (1, 0): (1, 4)}
    run.expect_matched(messages=2)


def test_mpi_abort_keeps_its_status_and_is_named(tmp_path, mpi):
    run = scenario(tmp_path, mpi, "groups.c", "aborted", prints=None, status=None)
    # Hydra combines the code with those of the ranks that it kills.
    assert run.result.returncode == 7 or (mpi.abi != "kOpenMpiAbi" and run.result.returncode)
    assert not run.report["complete"]
    assert run.report["ranks"][1]["ended"] == "MPI_Abort 7"
