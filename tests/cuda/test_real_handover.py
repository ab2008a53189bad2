"""A program's own CUPTI tool wins, on a real GPU."""

import importlib.util
import json
import re
import shutil
import sys

import pytest
from gpu_support import HERE, counts_of, kernel_of, needs_gpu, needs_torch, program
from handovers import check_gap, on_each_tool, output_of, script_of
from support import execute, record, source_of

pytestmark = needs_gpu

PROFILED = [sys.executable, HERE / "programs" / "profiled.py"]


@on_each_tool
@pytest.mark.parametrize("early", [False, True])
def test_a_tool_in_c(tmp_path, tool, early):
    result, document = record(
        tmp_path / "run", program("own_tool"), *script_of(tool, early).split()
    )
    assert result.stdout == output_of(tool)
    check_gap(document, before=0 if early else 10)


def test_handovers_while_another_thread_launches(tmp_path):
    profile = " subscribe hear trace sleep-ms 2 unsubscribe untrace flush sleep-ms 2" * 100
    script = f"work before 10 launch-aside {profile} sleep-ms 20 flush print work after 30"
    result, document = record(tmp_path / "run", program("own_tool"), *script.split())
    kernels, launches, wrong = map(int, re.findall(r"\d+", result.stdout))
    # It hears of launches from just before it traces them.
    assert wrong == 0 and 0 < 0.9 * kernels < launches
    assert document["devices"][0]["span_s"] < document["wall_s"]
    assert kernel_of(document, "after")["untimed"] == 0
    assert (counts_of(document)["before"], counts_of(document)["after"]) == ((10, 0), (30, 0))


def test_counters_end_at_the_handover(tmp_path):
    command = [program("own_tool"), *script_of("pytorch").split()]
    result, document = record(tmp_path / "run", *command, flags=["--counters", "inst_executed"])
    assert result.stdout == output_of("pytorch")
    assert "own profiler took CUPTI" in source_of(document, "gpu-counters")["reason"]


@pytest.mark.parametrize(
    "tool, says",
    [("ncu --metrics launch__grid_size", 'Profiling "before"'), ("compute-sanitizer", "0 errors")],
    ids=["ncu-counters", "sanitizer"],
)
def test_a_tool_that_injects_itself(tmp_path, tool, says):
    command = [*tool.split(), program("own_tool"), "work", "before", 1]
    if not shutil.which(command[0]) or says not in execute(*command, status=None).stdout:
        pytest.skip(f"needs a working {command[0]}")
    result, document = record(tmp_path / "run", *command)
    assert says in result.stdout
    assert f"left to {command[0]}" in source_of(document, "cuda")["reason"]


def launches_of(document, word):
    return sum(kernel["count"] for kernel in document["kernels"] if word in kernel["name"])


def compare_profiles(tmp_path, mode, env):
    """Returns the cosines in each profile, which must be as alone, and Lagline's report."""
    result, document = record(tmp_path / "run", *PROFILED, mode, env=env)
    profiles = json.loads(result.stdout)
    assert profiles == json.loads(execute(*PROFILED, mode, env=env).stdout)
    assert launches_of(document, "sin_" if mode != "jax" else "_sine") == (mode != "early") * 20
    assert launches_of(document, "tan_" if mode != "jax" else "_tan") == 30
    reason = source_of(document, "cuda")["reason"]
    assert "own profiler had CUPTI" in reason and "did not give it back" not in reason
    print(mode, env, [sum(each.values()) for each in profiles], reason)
    return [sum(n for name, n in each.items() if "cos" in name) for each in profiles], document


@needs_torch
@pytest.mark.parametrize("teardown", [0, 1])
@pytest.mark.parametrize(
    "mode, cosines",
    [("early", [10]), ("thrice", [10] * 3), ("schedule", [30] * 3), ("toggle", [20])],
)
def test_torch_profiler(tmp_path, mode, cosines, teardown):
    seen, document = compare_profiles(tmp_path, mode, {"TEARDOWN_CUPTI": teardown})
    assert seen == cosines
    if mode == "schedule" and not teardown:
        # Those of the steps in which the profiler waits.
        assert launches_of(document, "cos_") == 3 * 2 * 10


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="needs JAX")
def test_jax_profiler(tmp_path):
    seen, _ = compare_profiles(tmp_path, "jax", {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})
    assert seen == [10, 10]


@needs_torch
@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")
def test_proton_with_its_own_copy_of_cupti(tmp_path):
    seen, _ = compare_profiles(tmp_path, "proton", {})
    assert seen == [10, 10]
