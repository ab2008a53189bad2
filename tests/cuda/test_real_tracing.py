"""Exact counts on a real GPU."""

import json
import shutil
import sys

import pytest
from gpu_support import (
    TRAIN,
    counts_of,
    findings_of,
    kernel_of,
    labels_of,
    needs_gpu,
    needs_torch,
    program,
)
from support import execute, lagline, mpirun, record, source_of

pytestmark = needs_gpu

MIB = 1 << 20
SAXPY = "saxpy(float, float const*, float*)"
ITERATE = "iterate(float*, int)"


@pytest.mark.parametrize("name", ["workload", "workload_shared"])
def test_counts_with_each_runtime(tmp_path, name):
    result, document = record(tmp_path / "run", program(name), "counts")
    assert result.stdout == "result 1000\n"
    assert document["complete"]
    counts = counts_of(document)
    assert counts[SAXPY] == (1000, 0)
    assert counts[ITERATE] == (50, 0)
    assert counts["memcpy HtoD"] == counts["memset"] == (1, 4 * MIB)
    assert counts["memcpy DtoD"] == (1, 2 * MIB)
    assert counts["memcpy DtoH"] == (1, 4)
    assert counts["cudaLaunchKernel"] == (1050, 0)
    assert counts["cudaDeviceSynchronize"] == (50, 0)
    assert counts["cudaMalloc"] == (2, 8 * MIB)
    assert counts["cudaMemcpy"] == (2, 4 * MIB + 4)
    assert "cuLaunchKernel" not in counts
    assert counts_of(document, domain="nvtx") == {"step": (50, 0), "side": (50, 0)}

    saxpy = kernel_of(document, "saxpy")
    assert labels_of(saxpy) == {"step": 1000}
    assert labels_of(kernel_of(document, "iterate")) == {"side": 50}
    assert saxpy["library"] == str(program(name))
    assert (saxpy["jit"], saxpy["occupancy"], saxpy["block"]) == (False, 1, [256, 1, 1])
    assert saxpy["launched_at"]["file"].endswith("workload.cu")
    (device,) = document["devices"]
    assert sorted(stream["count"] for stream in device["streams"]) == [51, 1003]
    assert 0 < device["busy_s"] < device["span_s"] < document["wall_s"]
    assert not findings_of(document, "jit") + findings_of(document, "local-memory")


def test_graph_of_a_million_nodes(tmp_path):
    peaks = []
    for launches in (2000, 10000):
        result, document = record(tmp_path / str(launches), program("workload"), "graph", launches)
        assert float(result.stdout.split()[1]) == 100 * launches
        assert document["complete"]
        counts = counts_of(document)
        assert counts[SAXPY] == (100 * launches, 0)
        assert counts["memcpy DtoD"] == (launches, 4096 * launches)
        assert counts["cudaGraphLaunch"] == (launches, 0)
        assert labels_of(kernel_of(document, "saxpy")) == {"replay": 100 * launches}
        peaks.append(document["ranks"][0]["peak_rss_bytes"])
    assert peaks[1] < peaks[0] + 40 * MIB


def test_cublas(tmp_path):
    result, document = record(tmp_path / "run", program("blas"))
    assert result.stdout == "result 1024\n"
    (kernel,) = document["kernels"]
    assert kernel["count"] == 25
    assert "libcublas" in kernel["library"]
    assert counts_of(document)["memcpy DtoH"] == (1, 4 * MIB)


def test_driver_api(tmp_path):
    result, document = record(tmp_path / "run", program("driver"), env={"CUDA_CACHE_DISABLE": 1})
    assert result.stdout == "result 1920\n"
    counts = counts_of(document)
    assert counts["bump"] == counts["cuLaunchKernel"] == (30, 0)
    assert counts["cuMemAlloc"] == counts["memcpy DtoH"] == (1, 4)
    assert kernel_of(document, "bump")["launched_at"]["function"] == "main"
    assert findings_of(document, "jit")[0]["lost_s"] > 0


def test_ptx_only_program(tmp_path):
    _, document = record(
        tmp_path / "run", program("workload_ptx"), "counts", env={"CUDA_CACHE_DISABLE": 1}
    )
    assert kernel_of(document, "saxpy")["arch"] == "compute_75"
    (finding,) = findings_of(document, "jit")
    assert finding["lost_s"] > 0 and "-gencode" in finding["advice"]


def test_local_memory(tmp_path):
    _, document = record(tmp_path / "run", program("workload"), "local")
    assert kernel_of(document, "shuffle_locally")["local_bytes"] == 2048
    assert len(findings_of(document, "local-memory")) == 1


def test_threads(tmp_path):
    _, document = record(tmp_path / "run", program("workload"), "threads", 20000)
    assert counts_of(document)[ITERATE] == counts_of(document)["cudaLaunchKernel"] == (80000, 0)


def test_exit_while_threads_launch(tmp_path):
    _, document = record(tmp_path / "run", program("workload"), "abandon")
    assert counts_of(document)[ITERATE][0] > 0


def test_an_immediate_exit_loses_nothing(tmp_path):
    _, document = record(tmp_path / "run", program("workload"), "_exit", 5000)
    assert counts_of(document)[ITERATE] == (20000, 0)
    assert source_of(document, "cuda")["reason"] is None


def test_device_reset(tmp_path):
    _, document = record(tmp_path / "run", program("workload"), "phases", 1)
    assert kernel_of(document, "saxpy")["count"] == 10
    assert kernel_of(document, "saxpy")["untimed"] == 0


@pytest.mark.parametrize("flags", [[], ["--time-all-kernels"], ["--trace"]])
def test_launch_bound_counts_stay_exact(tmp_path, flags):
    arguments = ["steady", 1, 600000, 100, 500]
    _, document = record(tmp_path / "run", program("workload"), *arguments, flags=flags)
    kernel = kernel_of(document, "iterate")
    assert document["complete"] and kernel["count"] == 600001
    assert kernel["untimed"] == 0 or not flags


def test_the_gpu_is_witnessed_with_no_thread_of_ours(tmp_path):
    workload = (
        f"{program('workload')} steady 9000 20000 10 1000 & sleep 2; cat /proc/$!/task/*/comm"
    )
    result, document = record(tmp_path / "run", "sh", "-c", f"{workload}; wait")
    assert "workload" in result.stdout and "lagline" not in result.stdout
    assert source_of(document, "gpu-witness")["active"]
    (device,) = document["devices"]
    assert device["peak_memory_bytes"] > MIB
    assert device["host_while_starved"][0]["label"] == "prepare"
    samples = sum(row["samples"] for row in device["host_while_starved"])
    assert samples == pytest.approx(100 * device["starved_s"], rel=0.25)


@pytest.mark.skipif(not shutil.which("mpicxx"), reason="needs Open MPI")
def test_two_ranks_share_the_gpu(tmp_path):
    _, document = record(tmp_path / "run", *mpirun(2), program("ranks"), 100)
    for rank in (0, 1):
        assert counts_of(document, rank)["advance(double*)"] == (100 * (rank + 1), 0)
        assert counts_of(document, rank)["memcpy DtoH"] == (100, 800)
    assert len({device["uuid"] for device in document["devices"]}) == 1


@needs_torch
def test_pytorch_counts_equal_its_own_profiler(tmp_path):
    result, document = record(tmp_path / "run", *TRAIN, 40)
    expected = json.loads(execute(*TRAIN, 40, "profile").stdout)
    assert json.loads(record(tmp_path / "both", *TRAIN, 40, "profile")[0].stdout) == expected
    assert json.loads(result.stdout)["loss"] == expected["loss"]
    operations = expected["operations"]
    kernels = [count for name, count in operations.items() if not name.startswith("Mem")]
    assert sorted(kernel["count"] for kernel in document["kernels"]) == sorted(kernels)
    (device,) = document["devices"]
    copies = sum(count for name, count in operations.items() if name.startswith("Memcpy"))
    assert device["copies"]["count"] == copies
    parameters, batches, targets = 257 * 256 + 257 * 10, 40 * 64 * 256, 2 * 64
    assert counts_of(document)["memcpy HtoD"][1] == 4 * (parameters + batches + targets)
    assert any(labels_of(kernel).get("forward") == 40 for kernel in document["kernels"])


@needs_torch
def test_nccl_under_torchrun(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1"]
    _, document = record(
        tmp_path / "run", *torchrun, TRAIN[1], 20, "nccl", env={"NCCL_SOCKET_IFNAME": "lo"}
    )
    assert len(document["ranks"]) == 1
    rows = {row["operation"]: row for row in document["nccl"]}
    for operation in ("ncclAllReduce", "ncclSend", "ncclRecv"):
        assert (rows[operation]["count"], rows[operation]["bytes"]) == (20, 20 * 4 * 256 * 256)
        assert rows[operation]["communicator"]
    assert kernel_of(document, "ncclDevKernel")["communication"]
    assert document["devices"][0]["communication_s"] > 0


def test_doctor():
    name = execute("nvidia-smi", "--query-gpu=name", "--format=csv,noheader").stdout.split()[1]
    assert name in lagline("doctor").stdout
    assert "sm__inst_executed " in lagline("doctor", "--gpu-counters").stdout
