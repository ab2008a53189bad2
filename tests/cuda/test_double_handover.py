"""A program's own CUPTI tool wins, on the test double."""

import shutil

import pytest
from gpu_support import DOUBLE, SCRIPT, counters_of, counts_of, double, kernel_of
from handovers import STOP, check_gap, on_each_tool, output_of, script_of
from support import calls_of, execute, lagline, record, source_of


def run_tool(tmp_path, script, flags=()):
    result, document = record(tmp_path / "run", SCRIPT, *script.split(), flags=flags, env=double())
    return result.stdout, document


@on_each_tool
@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize("route", ["", f"open-tool {DOUBLE} "], ids=["linked", "dlsym"])
def test_the_tool_sees_what_it_sees_alone(tmp_path, tool, early, route):
    script = route + script_of(tool, early)
    output, document = run_tool(tmp_path, script)
    assert output == execute(SCRIPT, *script.split()).stdout == output_of(tool)
    check_gap(document, before=0 if early else 10)


def test_a_tool_with_its_own_copy_of_cupti_is_served_by_the_one_in_use(tmp_path):
    copy = shutil.copy(DOUBLE, tmp_path / "libcupti.so.12")
    output, document = run_tool(tmp_path, f"open-tool {copy} {script_of('jax')}")
    assert output == output_of("jax")
    check_gap(document)


@pytest.mark.parametrize("route", ["", f"open-tool {DOUBLE} "], ids=["linked", "dlsym"])
def test_with_no_cuda_the_tool_has_cupti_to_itself(tmp_path, route):
    output, document = run_tool(tmp_path, route + script_of("jax"), ["--no-cuda"])
    assert output == output_of("jax") and document["complete"]


def test_the_gap_is_neither_idle_nor_an_incident(tmp_path):
    steps = "repeat 600 launch k 1000 1 sync end"
    tool = f"subscribe clock trace repeat 1000 launch k 1000 1 sync end {STOP}"
    output, document = run_tool(tmp_path, f"push all {steps} {tool} {steps} pop")
    assert output == "1000 kernels, 0 launches, 0 wrong\ndone\n"
    (device,) = document["devices"]
    assert device["kernels"]["count"] == 1200
    assert device["busy_s"] == pytest.approx(1.2, rel=0.02)
    assert device["unseen_s"] >= device["handed_over_s"] * 0.999 >= 0.99
    assert device["busy_s"] + device["idle_s"] + device["unseen_s"] == pytest.approx(
        device["span_s"]
    )
    # A busy machine may give incidents of its own, with a witness.
    unexplained = [each for each in document["incidents"] if each["cause"] == "unexplained"]
    assert sum(each["lost_s"] for each in unexplained) < 0.5
    assert calls_of(document, 0, "nvtx")["all"]["time_s"] >= device["span_s"] * 0.99
    text = " ".join(lagline("report", tmp_path / "run").stdout.split())
    assert "incomplete: the program's own profiler had CUPTI on rank 0" in text
    assert "GPU: at least 1,200 kernels" in text


@pytest.mark.parametrize("kernel_us", [1, 40])
def test_a_brief_gap_is_not_as_idle_as_the_time_around_it(tmp_path, kernel_us):
    starved = f"repeat 1000 launch k {kernel_us} 1 spin-us 200 end sync"
    tool = f"subscribe clock trace repeat 1000 launch k 1000 1 spin-us 1000 end sync {STOP}"
    _, document = run_tool(tmp_path, f"{starved} {tool} {starved}")
    (device,) = document["devices"]
    charged_s = sum(row["time_s"] for row in document["gpu_idle"] if row["cause"] != "preempted")
    assert 0 < charged_s < device["starved_s"] + 0.3


def test_work_between_profiles_is_counted(tmp_path):
    profile = f"clock trace work during 20 {STOP} work between 5"
    _, document = run_tool(tmp_path, f"work between 5 subscribe repeat 3 {profile} end")
    assert counts_of(document)["between"] == counts_of(document)["cuLaunchKernel"] == (20, 0)
    assert "in 3 stretches" in source_of(document, "cuda")["reason"]


@pytest.mark.parametrize("tool", ["", f"subscribe trace work during 20 {STOP}"])
def test_a_pause_holds_across_a_handover(tmp_path, tool):
    script = f"work before 10 pause 1 {tool} work during 5 pause 0 work after 30"
    output, document = run_tool(tmp_path, script)
    assert output == ("20 kernels, 0 launches, 0 wrong\n" if tool else "") + "done\n"
    assert counts_of(document)["cuLaunchKernel"] == (40, 0)
    assert {kernel["name"]: kernel["count"] for kernel in document["kernels"]} == {
        "before": 10,
        "after": 30,
    }


def test_kernels_under_way_at_the_handover_stay_ours(tmp_path):
    script = f"launch long 300000 1 trace work during 20 {STOP} work after 1"
    output, document = run_tool(tmp_path, script)
    assert output == "20 kernels, 0 launches, 0 wrong\ndone\n"
    assert kernel_of(document, "long")["count"] == 1


def test_a_launch_that_straddles_the_handover_does_not_reach_the_tool(tmp_path):
    """A real CUPTI times it by the clock that it had when the call began."""
    script = f"work before 1 launch-across late clock trace end work during 20 {STOP}"
    output, _ = run_tool(tmp_path, script)
    assert output == "20 kernels, 0 launches, 0 wrong\ndone\n"


@pytest.mark.parametrize("end", ["", "_exit"])
def test_a_tool_that_keeps_cupti_to_the_end(tmp_path, end):
    _, document = run_tool(tmp_path, f"work before 10 trace work during 20 sleep-ms 500 {end}")
    assert counts_of(document)["before"] == (10, 0) and "during" not in counts_of(document)
    assert "did not give it back" in source_of(document, "cuda")["reason"]
    assert 0.45 < document["devices"][0]["handed_over_s"] < document["wall_s"]


def test_a_tool_that_only_subscribes_before_cuda_starts_leaves_no_gap(tmp_path):
    _, document = run_tool(tmp_path, "subscribe init work before 10")
    assert document["complete"] and counts_of(document)["before"] == (10, 0)
    assert document["devices"][0]["handed_over_s"] == 0
    assert "partial" not in kernel_of(document, "before")


def test_a_second_subscriber_is_refused_as_it_is_alone(tmp_path):
    command = [SCRIPT, "subscribe", "subscribe"]
    result, _ = record(tmp_path / "run", *command, env=double(), status=1)
    assert result.stdout == execute(*command, status=1).stdout == "cuptiSubscribe failed with 39\n"


def test_handovers_while_another_thread_launches(tmp_path):
    profile = "subscribe hear trace sleep-ms 2 unsubscribe untrace flush sleep-ms 2"
    script = f"forever-in-thread launch k 1 1 sleep-ms 0 end repeat 100 {profile} end"
    output, document = run_tool(tmp_path, script)
    assert output == "done\n" and document["ranks"][0]["ended"] == "exit 0"


def test_counters_end_at_the_handover_and_say_so(tmp_path):
    flags = ["--counters", "inst_executed"]
    output, document = run_tool(tmp_path, script_of("pytorch"), flags)
    assert output == output_of("pytorch")
    assert list(counters_of(document).values()) == [10 * 32]
    assert "own profiler took CUPTI" in source_of(document, "gpu-counters")["reason"]
    assert kernel_of(document, "after")["untimed"] == 0


@pytest.mark.parametrize("name", ["ncu", "nsys", "compute-sanitizer"])
def test_a_tool_that_injects_itself_finds_the_way_free(tmp_path, name):
    tool = shutil.copy("/bin/sh", tmp_path / name)
    command = f"env | grep INJECTION64_PATH=; {SCRIPT} work k 1 sleep-ms 1500"
    result, document = record(tmp_path / "run", tool, "-c", command, env=double())
    assert result.stdout == "done\n" and document["devices"] == []
    source = source_of(document, "cuda")
    assert not source["active"] and f"left to {name}" in source["reason"]


LOOKS_UP = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int atoi(const char* text) { return 1 + ((int (*)(const char*))dlsym(RTLD_NEXT, "atoi"))(text); }
void look_up(void) {
  const char* names[] = {"cuptiSubscribe", "cuptiGetVersion", "cupt", "look_up", "puts"};
  for (int i = 0; i < 5; ++i) {
    void* found = dlsym(RTLD_DEFAULT, names[i]);
    printf("%s %d %d\n", names[i], found != NULL, dlerror() != NULL);
  }
  printf("%d\n", ((int (*)(const char*))dlsym(RTLD_NEXT, "atoi"))("41"));
}
"""


def test_dlsym_answers_each_caller_as_it_does_alone(tmp_path):
    library = tmp_path / "looks_up.so"
    execute("cc", "-shared", "-fPIC", "-xc", "-", "-o", library, "-ldl", input=LOOKS_UP)
    command = ["/usr/bin/python3", "-c", f"import ctypes; ctypes.CDLL('{library}').look_up()"]
    expected = "cuptiSubscribe 0 1\ncuptiGetVersion 0 1\ncupt 0 1\nlook_up 1 0\nputs 1 0\n41\n"
    result = lagline("run", "-o", tmp_path / "run", *command)
    assert result.stdout == execute(*command).stdout == expected
