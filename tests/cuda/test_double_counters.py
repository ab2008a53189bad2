"""Counter windows and refusals, on the test double. It counts a launch's threads."""

import re

import pytest
from gpu_support import SCRIPT, counters_of, double, kernel_of, record_script
from support import lagline, record, source_of

# In each step saxpy has 1 block and scale 100.
STEP = "push step launch _ZN3ops5saxpyEPf 10 1 launch _Z5scaleILi128EEvPf 10 100 pop sync"
STEPS = f"repeat 3 {STEP} end profiler 1 repeat 2 {STEP} end profiler 0 {STEP} profiler 1 {STEP}"


def count(run, flags, script=STEPS, settings="", names="inst_executed"):
    return record_script(run, script, settings, ["--counters", names, *flags.split()])


@pytest.mark.parametrize(
    "flags, blocks",
    [
        ("", 707),
        ("--counters-from kernel:scale@2", 605),
        ("--counters-from kernel:ops::saxpy@2 --counters-to kernel:saxpy@4", 203),
        ("--counters-to call:cuCtxSynchronize@2", 202),
        ("--counters-from range:step@3 --counters-to range:step@3", 101),
        ("--counters-from profiler", 303),
        ("--counters-kernel saxpy", 7),
        ("--counters-kernel scale --counters-from range:step@6", 200),
        ("--counters-from 0s --counters-to 1h", 707),
    ],
)
def test_windows(tmp_path, flags, blocks):
    document = count(tmp_path / "run", flags)
    assert counters_of(document) == {"inst_executed": 32 * blocks}
    assert [kernel["count"] for kernel in document["kernels"]] == [7, 7]
    assert source_of(document, "gpu-counters")["active"]


def test_kernels_outside_the_window_are_timed(tmp_path):
    document = count(tmp_path / "run", "--counters-kernel saxpy")
    assert kernel_of(document, "ops::saxpy")["time_s"] is None
    assert kernel_of(document, "void scale")["untimed"] == 0


FELLOWS = (
    "nccl ncclAllReduce 3 171 8 0 device 0 launch _Z13ncclDevKernelv 1 1 kernel-waits 1"
    " device 1 launch _Z13ncclDevKernelv 1 1 kernel-waits 0 end"
)
BOTH = "launch a 1 1 device 1 launch a 1 1"


@pytest.mark.parametrize(
    "flags, script, blocks, lacks",
    [
        ("", f"{BOTH} {FELLOWS} {FELLOWS}", {0: 3, 1: 3}, None),
        ("", f"launch a 1 1 {FELLOWS}", {0: 2}, 1),
        ("--counters-from kernel:ncclDevKernel@2", f"{BOTH} {FELLOWS}", {}, 1),
        ("--counters-to kernel:ncclDevKernel@2", f"{BOTH} {FELLOWS} {FELLOWS}", {}, 0),
        ("--counters-kernel ncclDevKernel", f"{BOTH} {FELLOWS}", {}, 0),
    ],
    ids=["whole", "late-gpu", "from", "to", "chosen"],
)
def test_several_gpus_under_nccl_are_never_waited_for(tmp_path, flags, script, blocks, lacks):
    document = count(tmp_path / "run", flags, script)
    assert {row["device"]: row["value"] / 32 for row in document["counters"]} == blocks
    reason = source_of(document, "gpu-counters")["reason"]
    assert not reason if lacks is None else f"GPU {lacks} lacks the time from NCCL's" in reason


def test_spellings_and_devices(tmp_path):
    names = ["sm__inst_executed", "cuda:::dram__bytes:stat=sum:device=1", "dram_bytes:device=0"]
    script = "launch a 1 1 device 1 launch a 1 2"
    document = count(tmp_path / "run", "", script, names=",".join(names))
    assert {(row["name"], row["device"]): row["value"] for row in document["counters"]} == {
        (names[0], 0): 32,
        (names[0], 1): 64,
        (names[1], 1): 64,
        (names[2], 0): 32,
    }


@pytest.mark.parametrize(
    "flags, settings, names, reason",
    [
        ("", "counter-error=35", "inst_executed", "NVreg_RestrictProfilingToAdminUsers"),
        ("", "counter-error=26", "inst_executed", "another process holds"),
        ("", "subscriber=1", "inst_executed", "another profiler"),
        ("", "nan=1", "inst_executed", "gave no value"),
        ("", "", "inst_executed:device=1", "no kernel was launched on the devices"),
        ("--counters-from kernel:saxpy@9", "", "inst_executed", "saxpy occurred 7 times"),
        ("--counters-from 1h", "", "inst_executed", "no kernel was launched after"),
        ("--counters-kernel axpy", "", "inst_executed", "no kernel that --counters-kernel"),
        ("--counters-kernel saxpy", "", "dram__bytes.max", "cannot be added up over 7"),
    ],
)
def test_no_value_is_never_zero(tmp_path, flags, settings, names, reason):
    document = count(tmp_path / "run", flags, settings=settings, names=names)
    assert counters_of(document) == {}
    assert reason in source_of(document, "gpu-counters")["reason"]


def test_processes_on_one_gpu_agree_on_an_owner(tmp_path):
    # The first starts the second while it holds the counters.
    second = f"RANK=1 {SCRIPT} launch a 1 2 sync"
    script = ["launch", "a", "1", "1", "sync", "system", second]
    env = {**double(), "RANK": 0, "WORLD_SIZE": 2}
    flags = ["--counters", "inst_executed"]
    _, document = record(tmp_path / "run", SCRIPT, *script, flags=flags, env=env)
    assert [(row["rank"], row["value"]) for row in document["counters"]] == [(0, 32)]
    assert [device["counters_rank"] for device in document["devices"]] == [0, 0]
    assert "only rank 0 counted" in source_of(document, "gpu-counters")["reason"]


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--counters sm__inst_exected", "did you mean sm__inst_executed.sum?"),
        ("--counters dram__bytes.maximum", "did you mean dram__bytes.max?"),
        ("--counters cuda:::inst_exec", "did you mean inst_executed?"),
        (
            "--counters inst_executed,sm__alone,dram_bytes",
            "run with --counters inst_executed,dram_bytes and then --counters sm__alone",
        ),
        ("--counters inst_executed:device=x", ":device=N"),
        ("--counters cuda:::", "not a GPU counter's name"),
        ("--counters-from 2s", "name one"),
        ("--counters inst_executed --counters-from saxpy", "kernel:NAME@N"),
        ("--counters inst_executed --counters-to kernel:saxpy@0", "N from 1"),
        ("--counters inst_executed --counters-to call:gettimeofday", "not a CUDA call"),
        (
            "--counters inst_executed --counters-from profiler --counters-to 1s",
            "drop --counters-to",
        ),
    ],
)
def test_refusals(tmp_path, flags, message):
    result = lagline(
        "run", "-o", tmp_path / "run", *flags.split(), "echo", "ran", env=double(), status=None
    )
    assert result.returncode != 0 and result.stdout == ""
    assert message in result.stderr and result.stderr.count("\n") == 1
    assert not (tmp_path / "run").exists()


def test_doctor():
    assert "sm__alone" in lagline("doctor", "--gpu-counters", env=double()).stdout
    doctor = lagline("doctor", env=double("counter-error=26")).stdout
    assert "another process holds" in " ".join(doctor.split())


def test_short_names_are_in_real_cupti(tmp_path):
    listing = lagline("doctor", "--gpu-chip", "GH100", status=None)
    if "CUPTI" in listing.stderr or "too old" in listing.stderr:
        pytest.skip("needs CUPTI of CUDA 12.6 or later")
    short_names = re.findall(r"^  (\w+) +\w+__\w+\.sum ", listing.stdout, re.MULTILINE)
    assert "dram_bytes" in short_names
    flags = ["--gpu-chip", "GH100", "--counters", ",".join(short_names)]
    result = lagline("run", "-o", tmp_path / "run", *flags, "true", status=None)
    assert "and then --counters" in result.stderr
    flags[-1] = "inst_executed,dram_bytes"
    lagline("run", "-o", tmp_path / "run", *flags, "true")
