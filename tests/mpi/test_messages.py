"""Point-to-point calls: true peers and bytes, and numbers that both sides agree on."""

import pytest
from mpi.installations import on_each_mpi, scenario

pytestmark = on_each_mpi
WORLD = (0, 1)


def test_wildcards_and_oversized_receives_get_the_true_peer_and_bytes(tmp_path, mpi):
    run = scenario(tmp_path, mpi, "messages.c", "wildcards")
    run.expect(0, Send=(2, 32), Ssend=(1, 28))
    run.expect(1, Recv=(2, 40), Irecv=(1, 0), Wait=(1, 20))
    assert run.messages == {(0, 1): (3, 60)}
    assert run.places(1, "Recv") == run.places(1, "Wait") == {(0, WORLD)}
    run.expect_matched(messages=3)
    assert run.report["complete"]


def test_null_peers_and_failed_or_cancelled_calls_move_nothing(tmp_path, mpi):
    run = scenario(tmp_path, mpi, "messages.c", "nothing_sent")
    run.expect(0, Send=(4, 0), Recv=(2, 0), Isend=(1, 0), Waitall=(1, 0), Wait=(2, 0))
    run.expect(0, Sendrecv_replace=(1, 0))
    assert run.messages == {}
    run.expect_matched(messages=0)


def test_numbers_stay_in_step_after_a_cancelled_and_a_truncated_receive(tmp_path, mpi):
    sides = scenario(tmp_path, mpi, "messages.c", "after_mishaps").transfers()
    assert [name[-1] for name in sides["receive"]] == [10, 30]
    assert [name[-1] for name in sides["send"] - sides["receive"]] == [20]


def test_persistent_requests_count_each_start(tmp_path, mpi):
    run = scenario(tmp_path, mpi, "messages.c", "persistent")
    run.expect(0, Send_init=(1, 0), Startall=(50, 2400), Waitall=(50, 2400))
    run.expect(0, Start=(100, 2400), Wait=(150, 2400))
    assert run.messages == {(0, 1): (100, 4800), (1, 0): (100, 4800)}
    run.expect_matched(messages=200)


def test_datatypes_may_be_freed_before_the_wait_and_their_handles_reused(tmp_path, mpi):
    run = scenario(tmp_path, mpi, "messages.c", "freed_types")
    run.expect(1, Isend=(20, 840), Waitall=(20, 840))


def test_ten_thousand_open_requests_are_exact_with_flat_memory(tmp_path, mpi):
    peaks = []
    for name, calls in (("many_requests", 20_000), ("many_requests_for_long", 600_000)):
        (tmp_path / name).mkdir()
        run = scenario(tmp_path / name, mpi, "messages.c", name, ranks=1, traced=False)
        run.expect(0, Irecv=(calls, 0), Waitall=(calls // 10_000, 4 * calls))
        assert run.messages == {(0, 0): (calls, 4 * calls)}
        peaks.append(run.report["ranks"][0]["peak_rss_bytes"])
    assert peaks[1] - peaks[0] < 3 << 20


def test_every_way_to_complete_gets_the_received_bytes(tmp_path, mpi):
    run = scenario(tmp_path, mpi, "messages.c", "completions")
    for name in ("Waitany", "Waitsome", "Testany", "Testsome", "Testall", "Test"):
        assert run.calls(0)[name][1] == 7, name
        assert (1, WORLD) in run.places(0, name)
    run.expect_matched(messages=36)


def test_the_poll_that_ends_a_long_loop_gets_the_received_bytes(tmp_path, mpi):
    run = scenario(tmp_path, mpi, "messages.c", "long_polls", ranks=1, traced=False)
    for name in ("Testany", "Testsome", "Testall"):
        count, received = run.calls(0)[name]
        assert count > 4 * 20_000 and received == 1 + 14 + 27 + 40, name


def test_polls_are_counted_exactly_and_matched_probes_followed(tmp_path, mpi):
    run = scenario(tmp_path, mpi, "messages.c", "probes")
    run.expect(0, Iprobe=(100_000, 0), Mprobe=(1, 0), Mrecv=(1, 11), Imrecv=(1, 0), Wait=(1, 13))
    assert run.places(0, "Probe") == run.places(0, "Mrecv") == {(1, WORLD)}
    run.expect_matched(messages=4)


def test_threads_in_mpi_at_once_are_exact(tmp_path, mpi):
    run = scenario(tmp_path, mpi, "messages.c", "threads", ranks=1)
    run.expect(0, Irecv=(8000, 0), Isend=(8000, 20_000), Waitall=(8000, 20_000))
    assert run.messages == {(0, 0): (8000, 20_000)}
    run.expect_matched(messages=8000)


def test_pcontrol_pauses_one_rank_and_its_requests_are_still_followed(tmp_path, mpi):
    run = scenario(tmp_path, mpi, "messages.c", "paused")
    run.expect(0, Sendrecv_replace=(1, 1), Irecv=None, Wait=(1, 100), Pcontrol=(2, 0))
    assert run.messages == {(0, 1): (2, 101), (1, 0): (3, 111)}
    sides = run.transfers()
    assert sorted(name[-1] for name in sides["send"] & sides["receive"]) == [1, 1, 100]


def test_large_counts_partitions_and_persistent_collectives(tmp_path, mpi):
    if mpi.version < 4:
        pytest.skip("needs MPI 4")
    run = scenario(tmp_path, mpi, "messages.c", "newer")
    run.expect(0, Startall=(1, 24), Waitall=(1, 24), Isendrecv=(1, 5), Sendrecv_c=(1, 7))
    run.expect(0, Bcast_c=(1, 5_000_000_000), Alltoallv_c=(1, 12), Start=(3, 12))
    assert run.messages[0, 1] == (3, 36)
