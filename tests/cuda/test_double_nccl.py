"""The forms that NCCL's calls take in other versions and on other hardware, on the test double.

`nccl FUNCTION N WORD... BODY end` is a call whose payload has N words.
"""

import pytest
from gpu_support import SCRIPT, counts_of, double, record_script
from hangs import ABORT
from support import record

KERNEL = "launch _Z13ncclDevKernelv 1000 1"


def rows_of(document):
    keys = "operation", "communicator", "count", "bytes"
    return sorted(tuple(row[key] for key in keys) for row in document["nccl"])


def test_nccl_is_communication(tmp_path):
    script = "repeat 20 launch k 1000 1 all-reduce 171 4096 3000 all-reduce 172 8 1000 sync end"
    document = record_script(tmp_path / "run", script)
    assert counts_of(document, domain="nccl") == {
        "ncclAllReduce": (40, 20 * 4104),
        "ncclDevKernel()": (40, 0),
    }
    rows = [(row["communicator"], row["count"], row["bytes"]) for row in document["nccl"]]
    assert rows == [("000000ab", 20, 20 * 4096), ("000000ac", 20, 160)]
    assert document["devices"][0]["communication_s"] == pytest.approx(0.08, rel=0.02)


@pytest.mark.parametrize(
    "work, each_s",
    [
        ("launch _Z33ncclSymDevKernel_AllReduce_AGxLL 1000 1", 1e-3),
        ("launch _Z30ncclSymkDevKernel_AllGather_LL 1000 1", 1e-3),
        ("launch _Z42ncclKernel_AllGather_RING_LL_Sum_int8_t 1000 1", 1e-3),
        ("copy 20000000 copy 20000000", 2e-3),
    ],
    ids=["symmetric-2.27", "symmetric-2.28", "before-2.19", "copy-engine"],
)
def test_each_form_of_a_collective_is_communication(tmp_path, work, each_s):
    script = (
        f"repeat 20 launch k 1000 1 copy 20000000 nccl ncclAllGather 2 171 64 {work} end sync end"
    )
    document = record_script(tmp_path / "run", script)
    assert rows_of(document) == [("ncclAllGather", "000000ab", 20, 20 * 64)]
    assert document["devices"][0]["communication_s"] == pytest.approx(20 * each_s, rel=0.02)
    assert document["nccl"][0]["under_way_s"] >= 20 * each_s * 0.98


def test_a_put_has_its_bytes(tmp_path):
    """NCCL's NcclNvtxParamsPut: the communicator, the bytes, and the peer with a context."""
    document = record_script(tmp_path / "run", "repeat 10 nccl ncclPutSignal 3 171 4096 1 end end")
    assert counts_of(document, domain="nccl") == {"ncclPutSignal": (10, 40960)}


def test_one_kernel_carries_a_group(tmp_path):
    group = "nccl ncclGroupStart 0 end nccl ncclSend 3 171 8 1 end nccl ncclRecv 3 171 16 1 end"
    script = f"repeat 10 {group} nccl ncclGroupEnd 0 {KERNEL} end sync end"
    document = record_script(tmp_path / "run", script)
    assert rows_of(document) == [
        ("ncclRecv", "000000ab", 10, 160),
        ("ncclSend", "000000ab", 10, 80),
    ]
    waited_s = {row["operation"]: row["waited_s"] for row in document["nccl"]}
    assert waited_s == {"ncclRecv": pytest.approx(0.01, rel=0.05), "ncclSend": None}


@pytest.mark.parametrize(
    "call, row",
    [
        ("ncclAllReduce 2 4096 0", ("ncclAllReduce", None, 10, 40960)),
        ("ncclAllGather 1 4096", ("ncclAllGather", None, 10, 40960)),
        ("ncclAllReduce 0", ("ncclAllReduce", None, 10, 0)),
        ("ncclAllReduce 6 171 4096 0 1 2 3", ("ncclAllReduce", "000000ab", 10, 40960)),
    ],
    ids=["no-id", "no-id-short", "no-payload", "longer"],
)
def test_other_versions_give_what_they_have(tmp_path, call, row):
    document = record_script(tmp_path / "run", f"repeat 10 nccl {call} {KERNEL} end sync end")
    assert document["complete"] and rows_of(document) == [row]
    (note,) = [note for note in document["notes"] if "NCCL" in note]
    assert ("2.27" if row[1] else "2.25.1") in note


def test_an_unknown_operation_is_still_no_work(tmp_path):
    script = f"repeat 10 launch k 1000 1 nccl ncclNovelty 2 171 8 {KERNEL} end sync end"
    document = record_script(tmp_path / "run", script)
    assert counts_of(document, domain="nccl")["ncclNovelty"] == (10, 0)
    assert document["devices"][0]["communication_s"] == pytest.approx(0.01, rel=0.02)


def test_without_its_ranges_the_kernels_tell(tmp_path):
    script = "repeat 10 launch _Z39ncclDevKernel_ReduceScatter_Sum_f32_RING 1000 1 sync end"
    document = record_script(tmp_path / "run", script, flags=["--no-nvtx"])
    assert rows_of(document) == [("ncclReduceScatter", None, 10, 0)]


def test_ranks_that_never_get_their_communicator_wait_for_no_kernel(tmp_path):
    script = f"WORLD_SIZE=2 {SCRIPT} work k 1 nccl ncclCommInitRankConfig 0 sleep-ms 30000 end"
    both = f"RANK=0 {script} & RANK=1 {script}; wait"
    result, document = record(
        tmp_path / "run", "sh", "-c", both, flags=ABORT, env=double(), status=124
    )
    assert (document["hang"]["kind"], document["hang"]["culprits"]) == ("unknown", [])
    assert "ranks 0-1 are in ncclCommInitRankConfig" in result.stderr


def test_a_collective_that_is_queued_behind_an_unmatched_one_is_a_deadlock(tmp_path):
    def rank(number, extra):
        steps = f"repeat 20 all-reduce 171 8 10 end all-reduce 172 8 10 sync {extra}"
        last = "all-reduce 172 8 1000000000 sync"
        return f"RANK={number} WORLD_SIZE=2 {SCRIPT} device {number} {steps} {last}"

    both = f"{rank(0, 'all-reduce 171 8 10')} & {rank(1, '')}; wait"
    result, document = record(
        tmp_path / "run", "sh", "-c", both, flags=ABORT, env=double(), status=124
    )
    assert (document["hang"]["kind"], document["hang"]["culprits"]) == ("deadlock", [0, 1])
    assert "rank 1 is 1 collective behind" in result.stderr
