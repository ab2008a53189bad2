"""The probe's sums, timeline and failure paths, on the test double."""

import pytest
from gpu_support import (
    DOUBLE,
    HERE,
    SCRIPT,
    counts_of,
    double,
    findings_of,
    gpu_incidents,
    kernel_of,
    labels_of,
    record_script,
)
from support import calls_of, execute, lagline, mpirun, record, report, source_of

STEPS = "copy 4096 repeat 30 push step launch _Z5saxpyPf 200 4 launch plain 100 8 sync pop end"


@pytest.mark.parametrize("flags", [[], ["--trace"]])
def test_counts_and_times(tmp_path, flags):
    document = record_script(
        tmp_path / "run", f"{STEPS} fork device 1 launch plain 100 8 sync", flags=flags
    )
    assert document["complete"] and len(document["ranks"]) == 1
    assert counts_of(document) == {
        "saxpy(float*)": (30, 0),
        "plain": (31, 0),
        "memcpy HtoD": (1, 4096),
        "cuMemcpyHtoD": (1, 4096),
        "cuLaunchKernel": (61, 0),
        "cuCtxSynchronize": (31, 0),
    }
    saxpy = kernel_of(document, "saxpy")
    assert saxpy["time_s"] == pytest.approx(30 * 200e-6, rel=0.02)
    assert labels_of(saxpy) == {"step": 30}
    assert "run_gpu_command" in saxpy["launched_at"]["function"]
    # 32 blocks of one warp each, out of 64 warps.
    assert (saxpy["registers"], saxpy["occupancy"], saxpy["library"]) == (64, 0.5, None)
    first, second = document["devices"]
    assert (first["kernels"]["count"], second["kernels"]["count"]) == (60, 1)
    assert first["busy_s"] == pytest.approx(30 * 300e-6, rel=0.02)
    assert first["busy_s"] + first["idle_s"] == pytest.approx(first["span_s"])
    text = lagline("report", tmp_path / "run").stdout
    assert "GPU: 61 kernels" in text and "saxpy(float*)" in text


def test_idle_time_goes_to_what_the_host_was_doing(tmp_path):
    script = "repeat 10 launch k 10000 1 sync push load sleep-ms 60 pop end launch k 1 1 sync"
    (device,) = record_script(tmp_path / "run", script)["devices"]
    assert device["starved_s"] >= 0.6 and device["queued_s"] < 0.01
    most = device["host_while_starved"][0]
    assert (most["label"], most["call"]) == ("load", None)
    # A host that wakes late from a `sync` starves the GPU too, so this is of the 0.6 s of sleep.
    assert 0.3 < most["time_s"] <= 1.001 * device["starved_s"]


def test_the_host_is_told_apart_in_and_after_its_calls(tmp_path):
    # Device 0 starves while the host waits for device 1, and again while it sleeps.
    step = "launch k 1 1 device 1 launch long 100000 1 sync device 0 sleep-ms 50"
    document = record_script(tmp_path / "run", f"repeat 10 {step} end launch k 1 1 sync")
    rows = document["devices"][0]["host_while_starved"]
    times = {(row["call"], row["after"]): row["time_s"] for row in rows}
    assert times["cuCtxSynchronize", None] > 0.9 and times[None, "cuCtxSynchronize"] > 0.4
    assert sum(row["samples"] for row in rows) == pytest.approx(
        100 * document["devices"][0]["starved_s"], rel=0.15
    )


def test_the_process_gains_no_thread_but_cuptis(tmp_path):
    script = "work k 100 sleep-ms 300 work k 100 threads"
    result, document = record(tmp_path / "run", SCRIPT, *script.split(), env=double())
    assert result.stdout.split() == ["cuda_script", "cupti", "done"]
    assert source_of(document, "gpu-witness")["active"]
    assert document["devices"][0]["peak_memory_bytes"] == 1 << 30


def test_a_stuck_nvml_holds_nothing_up(tmp_path):
    document = record_script(tmp_path / "run", f"{STEPS} sleep-ms 3000", "nvml-hangs=1")
    assert document["complete"] and counts_of(document)["plain"] == (30, 0)
    source = source_of(document, "gpu-witness")
    assert not source["active"] and "did not answer" in source["reason"]


def steps_with(world):
    steps = "repeat {} repeat 50 launch k 2000 1 end sync end"
    return (
        f"{steps.format(20)} world {world} {steps.format(10)} world 100 1980 0 -1 {steps.format(8)}"
    )


@pytest.mark.parametrize(
    "world, settings, cause, evidence",
    [
        ("200 990 64 -1", "", "gpu-throttled", "heat took the GPU's clock from 1980 down to 990"),
        ("200 1980 0 50", "", "gpu-shared", "pid 4000000"),
        ("200 990 64 -1", "nvml-error=9", "unexplained", ""),
        ("200 990 64 -1", "mig=1", "gpu-throttled", "from 1980 down to 990"),
        ("200 1980 0 -1", "mps=1", "unexplained", ""),
        ("200 1980 0 50", "mps=1", "gpu-shared", "pid 4000000"),
        ("200 1980 0 -1", "pid-shift=5000000", "unexplained", ""),
    ],
)
def test_only_a_witness_names_the_cause(tmp_path, world, settings, cause, evidence):
    document = record_script(tmp_path / "run", steps_with(world), settings)
    # A pause of the host splits the spell.
    spell = [each for each in document["incidents"] if each["where"]["label"] == "k"]
    assert spell[0]["cause"] == cause
    assert sum(each["lost_s"] for each in spell) == pytest.approx(1, rel=0.3)
    assert evidence in str(spell[0]["evidence"])
    assert source_of(document, "gpu-witness")["active"] == ("nvml-error" not in settings)


@pytest.mark.parametrize(
    "name, cause",
    [("throttled", "gpu-throttled"), ("shared", "gpu-shared"), ("no-nvml", "unexplained")],
)
def test_without_a_pause_the_spell_is_one_incident(name, cause):
    """The first three cases above, as recorded on a quiet machine."""
    (incident,) = report(HERE / "runs" / f"double-{name}")["incidents"]
    assert (incident["cause"], incident["where"]["label"]) == (cause, "k")
    assert incident["lost_s"] == pytest.approx(1, rel=0.05)


def test_in_a_container_the_jobs_other_rank_is_no_stranger(tmp_path):
    """NVML's pids are the host's there. Each rank's double shows it one other process."""
    env = {**double("pid-shift=5000000"), "DOUBLE_WORLD": tmp_path / "world"}
    script = steps_with("200 1980 0 50").split()
    _, document = record(tmp_path / "run", *mpirun(2), SCRIPT, *script, env=env)
    assert {each["advice"] for each in gpu_incidents(document)} == {
        "The job's own processes share this GPU. Give each a GPU of its own."
    }


@pytest.mark.parametrize("runtime", [12, 13])
def test_the_cupti_of_the_programs_own_cuda_is_taken(tmp_path, runtime):
    """Neither file is CUPTI, so the reason names the one that was opened."""
    (tmp_path / "lib").mkdir()
    for name in "libcupti.so.12", "libcupti.so.13", f"libcudart.so.{runtime}":
        execute("cc", "-shared", "-x", "c", "/dev/null", "-o", tmp_path / "lib" / name)
    env = {"LAGLINE_CUPTI": "", "LD_PRELOAD": tmp_path / "lib" / f"libcudart.so.{runtime}"}
    document = record_script(tmp_path / "run", "launch k 1 1", env=env)
    assert f"libcupti.so.{runtime} is not CUPTI" in source_of(document, "cuda")["reason"]


def test_a_witness_with_no_slowdown_is_no_incident(tmp_path):
    assert not gpu_incidents(record_script(tmp_path / "run", steps_with("100 990 4 50")))


def test_counts_stay_exact_if_fast_launches_are_sampled(tmp_path):
    script = "repeat 40 repeat 5000 launch short 2 1 spin-us 15 end launch long 300 1 end sync"
    document = record_script(tmp_path / "run", script)
    short, long = kernel_of(document, "short"), kernel_of(document, "long")
    assert (short["count"], long["count"]) == (200000, 40)
    assert short["time_s"] == pytest.approx(0.4, rel=0.02)
    assert long["time_s"] == pytest.approx(0.012, rel=0.02)
    assert calls_of(document, 0, "cuda")["short"].get("estimated", False) == (short["untimed"] > 0)


def test_no_stall_is_missed_while_fast_launches_are_sampled(tmp_path):
    launches = "launch k 12 1 spin-us 20 end"
    stalls = f"repeat 6 repeat 10000 {launches} sync sleep-ms 300 end"
    document = record_script(tmp_path / "run", f"repeat 150000 {launches} {stalls} work k 1")
    (device,) = document["devices"]
    rows = [row for row in device["host_while_starved"] if row["after"] == "cuCtxSynchronize"]
    assert sum(row["time_s"] for row in rows) >= 0.85 * 1.8
    assert sum(finding["lost_s"] for finding in findings_of(document, "sleep")) >= 0.8 * 1.8


def test_classes_are_bounded(tmp_path):
    document = record_script(tmp_path / "run", "launch-distinct 40000 sync")
    assert document["complete"] and counts_of(document)["shape"] == (40000, 0)


@pytest.mark.parametrize(
    "settings, env, reason",
    [
        ("", {"LAGLINE_CUDA_DRIVER": "/nonexistent/libcuda.so"}, "no CUDA driver"),
        ("driver-version=11080", {}, "only CUDA 11.8"),
        ("", {"LAGLINE_CUPTI": "/nonexistent/libcupti.so"}, "CUPTI could not be opened"),
        ("", {"LAGLINE_CUPTI": "libm.so.6"}, "is not CUPTI"),
        ("cupti-version=17", {}, "CUPTI version 17"),
        ("cupti-version=140000", {}, "CUPTI version 140000"),
        ("driver-version=12040", {}, "needs a driver for CUDA 13"),
        ("trace-error=35", {}, "does not permit this user to trace"),
    ],
)
def test_what_is_missing_gets_a_reason(tmp_path, settings, env, reason):
    source = source_of(record_script(tmp_path / "run", STEPS, settings, env=env), "cuda")
    assert not source["active"] and reason in source["reason"]
    doctor = lagline("doctor", env={**double(settings), **env}).stdout
    assert reason in " ".join(doctor.split())


def test_another_subscriber(tmp_path):
    document = record_script(tmp_path / "run", STEPS, "subscriber=1")
    assert "another profiler" in source_of(document, "cuda")["reason"]
    assert counts_of(document, domain="nvtx") == {"step": (30, 0)}


def test_doctor_with_no_gpu():
    assert "sees no GPU" in lagline("doctor", env=double("init-error=100")).stdout


def test_cuda_12_is_accepted(tmp_path):
    document = record_script(tmp_path / "run", STEPS, "driver-version=12040,cupti-version=22")
    assert counts_of(document)["plain"] == (30, 0)


def test_dropped_records_are_owned_up_to(tmp_path):
    document = record_script(tmp_path / "run", STEPS, "drop-every=5")
    assert not document["complete"] and "dropped" in source_of(document, "cuda")["reason"]


def test_zero_timestamps_are_estimated(tmp_path):
    document = record_script(tmp_path / "run", STEPS, "zero-times-every=2")
    saxpy = kernel_of(document, "saxpy")
    assert (saxpy["count"], saxpy["untimed"]) == (30, 15)
    assert saxpy["time_s"] == pytest.approx(30 * 200e-6, rel=0.02)
    assert calls_of(document, 0, "cuda")["saxpy(float*)"]["estimated"]


def test_exit_does_not_wait_for_a_kernel(tmp_path):
    document = record_script(tmp_path / "run", "launch endless 1000000000 1")
    assert calls_of(document, 0, "cuda")["endless"]["count"] == 1
    assert calls_of(document, 0, "cuda")["endless"]["time_s"] is None


def test_exit_while_a_thread_launches(tmp_path):
    document = record_script(tmp_path / "run", "forever-in-thread launch k 1 1 sleep-ms 0 end")
    assert document["ranks"][0]["ended"] == "exit 0"


@pytest.mark.parametrize("first", ["", "catch-faults"])
def test_an_immediate_exit_loses_nothing(tmp_path, first):
    document = record_script(tmp_path / "run", f"{first} repeat 100 work k 20 end _exit")
    assert counts_of(document)["k"] == (2000, 0) and source_of(document, "cuda")["reason"] is None


def test_a_stuck_driver_does_not_hold_an_immediate_exit(tmp_path):
    document = record_script(tmp_path / "run", "work k 20 launch last 1 1 _exit", "stuck=1")
    assert document["ranks"][0]["ended"] == "_exit 0"
    assert "did not answer at exit" in source_of(document, "cuda")["reason"]


def test_a_signal_handlers_exit_leaves_the_driver_alone(tmp_path):
    document = record_script(tmp_path / "run", f"{STEPS} sleep-ms 300 _exit-in-handler")
    assert not document["complete"] and "are missing" in source_of(document, "cuda")["reason"]


def test_a_burst_is_written_at_its_end(tmp_path):
    document = record_script(
        tmp_path / "run", "repeat 5 work k 20 end sleep-ms 300 _exit-in-handler"
    )
    assert counts_of(document)["k"] == (100, 0)


def test_full_buffers_are_written_with_no_further_call(tmp_path):
    document = record_script(
        tmp_path / "run", "repeat 2000 launch k 500 1 end sleep-ms 3000 _exit-in-handler"
    )
    # All but the last buffer, of at most 16 KB.
    assert 2000 - 150 < counts_of(document)["k"][0] <= 2000


def test_a_stuck_driver_does_not_keep_the_program_from_ending(tmp_path):
    document = record_script(tmp_path / "run", "work k 20 launch last 1 1", "stuck=1")
    assert document["ranks"][0]["ended"] == "exit 0" and counts_of(document)["k"] == (20, 0)
    assert "did not answer at exit" in source_of(document, "cuda")["reason"]
    assert not document["complete"]


def test_no_cuda(tmp_path):
    document = record_script(tmp_path / "run", STEPS, flags=["--no-cuda"])
    assert not counts_of(document) and not document["devices"]


def test_another_injected_tool_is_left_alone(tmp_path):
    env = {**double(), "CUDA_INJECTION64_PATH": DOUBLE}
    result = lagline("run", "-o", tmp_path / "run", "printenv", "CUDA_INJECTION64_PATH", env=env)
    assert result.stdout == f"{DOUBLE}\n" and "another tool" in result.stderr


def test_unmatched_pop(tmp_path):
    result, _ = record(tmp_path / "run", SCRIPT, *"pop push a pop".split(), env=double())
    assert result.stdout == "done\n"
    assert "had not pushed" in lagline("report", tmp_path / "run").stdout


def test_a_gpu_that_is_slow_all_along(tmp_path):
    def rank(number, world, nccl_us):
        steps = f"repeat 300 launch k 2000 1 all-reduce 1 8 {nccl_us} sync end"
        return f"RANK={number} WORLD_SIZE=2 {SCRIPT} device {number} world {world} {steps}"

    both = f"{rank(0, '100 1980 0 -1', 1000)} & {rank(1, '150 1320 4 -1', 10)}; wait"
    _, document = record(
        tmp_path / "run", "sh", "-c", both, env={**double(), "DOUBLE_WORLD": tmp_path / "world"}
    )
    (finding,) = findings_of(document, "slow-gpu")
    slow = max((0, 1), key=lambda number: calls_of(document, number, "cuda")["k"]["time_s"])
    assert finding["ranks"] == [slow] and "throttled" in finding["evidence"]
    assert finding["lost_s"] == pytest.approx(0.3, rel=0.1)
