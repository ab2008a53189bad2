"""The ways in which a program's own CUPTI tool comes and goes, for the double and for a GPU."""

import pytest
from gpu_support import counts_of
from support import source_of

DURING = "work during 20"
STOP = "untrace flush print"

# Each tool's script, and what it prints for each time it traces.
TOOLS = {
    "pytorch": ("subscribe" + f" clock trace {DURING} {STOP}" * 3, ["20 kernels, 0 launches"] * 3),
    "pytorch-teardown": (
        f" subscribe clock trace {DURING} {STOP} teardown sync" * 3,
        ["20 kernels, 0 launches"] * 3,
    ),
    "jax": (
        f" subscribe hear trace {DURING} unsubscribe {STOP} finalize" * 2,
        ["20 kernels, 20 launches"] * 2,
    ),
    "only-callbacks": (f"subscribe hear {DURING} unsubscribe print", ["0 kernels, 20 launches"]),
    "stays-subscribed": (
        "subscribe" + f" hear {DURING} unhear print" * 2,
        ["0 kernels, 20 launches"] * 2,
    ),
    "only-activity": (f"trace {DURING} {STOP}", ["20 kernels, 0 launches"]),
    "late-flush": (f"trace {DURING} untrace {DURING} flush print", ["20 kernels, 0 launches"]),
}

on_each_tool = pytest.mark.parametrize("tool", TOOLS)


def script_of(tool, early=False):
    steps = TOOLS[tool][0]
    if early:
        return steps.replace(DURING, f"init {DURING}", 1) + " work after 30"
    return f"work before 10 {steps} work after 30"


def output_of(tool):
    return "".join(f"{line}, 0 wrong\n" for line in TOOLS[tool][1]) + "done\n"


def check_gap(document, before=10):
    """All that ran outside the tool's time is counted and timed, and the gap is owned up to."""
    counts = counts_of(document)
    assert (counts.get("before", (0, 0))[0], counts["after"][0]) == (before, 30)
    assert "during" not in counts
    assert all(kernel["untimed"] == 0 and kernel["partial"] for kernel in document["kernels"])
    (device,) = document["devices"]
    assert 0 < device["handed_over_s"] < document["wall_s"]
    assert 0 < device["busy_s"] <= device["span_s"] < document["wall_s"]
    source = source_of(document, "cuda")
    assert source["active"] and "own profiler had CUPTI" in source["reason"]
    assert "did not give it back" not in source["reason"] and not document["complete"]
