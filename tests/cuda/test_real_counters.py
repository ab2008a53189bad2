"""Hardware counters on a real GPU, against Nsight Compute. They need the GPU to themselves."""

import csv
import shutil

import pytest
from gpu_support import TRAIN, counters_of, kernel_of, needs_gpu, needs_torch, program
from support import execute, lagline, mpirun, record, source_of

pytestmark = [needs_gpu, pytest.mark.skipif(not shutil.which("ncu"), reason="needs ncu")]

METRICS = {"inst_executed": "sm__inst_executed.sum", "dram_bytes": "dram__bytes.sum"}


def ncu(*command):
    """Each metric's value for each kernel, in the order of their launch."""
    options = ["--csv", "--print-units=base", "--clock-control=none", "--cache-control=none"]
    options.append("--disable-profiler-start-stop")
    output = execute("ncu", *options, "--metrics", ",".join(METRICS.values()), *command).stdout
    rows = list(csv.DictReader(line for line in output.splitlines() if line.startswith('"')))
    return {
        name: [
            int(row["Metric Value"].replace(",", ""))
            for row in rows
            if row["Metric Name"] == metric
        ]
        for name, metric in METRICS.items()
    }


@pytest.fixture(scope="module")
def phases():
    return ncu(program("workload"), "phases")


# The program launches saxpy and then iterate in each of ten steps.
WINDOWS = {
    "whole": ("", range(20)),
    "kernel": ("--counters-from kernel:saxpy@3 --counters-to kernel:iterate@7", range(4, 14)),
    "range": ("--counters-from range:step@2 --counters-to range:step@2", range(2, 4)),
    "call": ("--counters-from call:cudaStreamSynchronize@6", range(12, 20)),
    "profiler": ("--counters-from profiler", [4, 5, 6, 7, 14, 15]),
    "chosen": ("--counters-kernel saxpy", range(0, 20, 2)),
}


@pytest.mark.parametrize("window", WINDOWS)
def test_counters_equal_ncu(tmp_path, phases, window):
    flags, kernels = WINDOWS[window]
    flags = ["--counters", ",".join(METRICS), *flags.split()]
    result, document = record(tmp_path / "run", program("workload"), "phases", flags=flags)
    assert result.stdout == execute(program("workload"), "phases").stdout
    expected = {name: sum(values[i] for i in kernels) for name, values in phases.items()}
    counters = counters_of(document)
    print(window, counters, "ncu:", expected)
    assert counters["inst_executed"] == expected["inst_executed"]
    assert counters["dram_bytes"] == pytest.approx(expected["dram_bytes"], rel=0.03)
    assert [kernel["count"] for kernel in document["kernels"]] == [10, 10]
    assert sum(kernel["untimed"] for kernel in document["kernels"]) == len(kernels)


def test_papi_name_and_device_reset(tmp_path, phases):
    name = "cuda:::sm__inst_executed:stat=sum:device=0"
    _, document = record(
        tmp_path / "run", program("workload"), "phases", 1, flags=["--counters", name]
    )
    assert counters_of(document) == {name: sum(phases["inst_executed"])}


def test_graph(tmp_path):
    flags = ["--counters", "warps_launched"]
    _, document = record(tmp_path / "run", program("workload"), "graph", 50, flags=flags)
    assert counters_of(document)["warps_launched"] >= 5000
    assert "graphs" in source_of(document, "cuda")["reason"]


@pytest.mark.skipif(not shutil.which("mpicxx"), reason="needs Open MPI")
def test_ranks_agree_on_one_owner(tmp_path):
    flags = ["--counters", "blocks_launched"]
    _, document = record(tmp_path / "run", *mpirun(2), program("ranks"), 100, flags=flags)
    (counter,) = document["counters"]
    assert counter["value"] == 100 * (counter["rank"] + 1)
    assert [device["counters_rank"] for device in document["devices"]] == [counter["rank"]] * 2
    assert kernel_of(document, "advance")["count"] == 300


@needs_torch
def test_pytorch(tmp_path):
    window = ["--counters-from", "range:forward@11", "--counters-to", "range:forward@20"]
    _, document = record(
        tmp_path / "run", *TRAIN, 30, flags=["--counters", "inst_executed", *window]
    )
    assert counters_of(document)["inst_executed"] > 0
    assert not source_of(document, "gpu-counters")["reason"]


def test_unknown_metric(tmp_path):
    result = lagline(
        "run", "-o", tmp_path / "run", "--counters", "sm__inst_exected", "true", status=None
    )
    assert result.returncode != 0 and "did you mean sm__inst_executed.sum?" in result.stderr
