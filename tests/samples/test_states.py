"""Sleep, the kernel and spinning are told from a program's own work."""

import pytest
from run.subjects import UNPRIVILEGED
from samples.stacks import STACKED, record_stacks
from support import ONE_CORE, calls_of


@pytest.mark.parametrize("disabled", ["", "switches"], ids=["timed", "no switches"])
def test_each_sleep_has_its_kind_and_its_stack(run, disabled):
    under = ["env", f"LAGLINE_DISABLE={disabled}", *UNPRIVILEGED]
    stacks = record_stacks(run, STACKED, "sleep", under=under)[2]
    kinds = {f"on_{kind}": kind for kind in ("timer", "pipe", "child", "lock", "condition")}
    for function, kind in {**kinds, "with_varying_frame": "timer"}.items():
        time_s = stacks.time_s("sleep_in_turn", function, start="main", end=f"(asleep: {kind})")
        assert 0.25 < time_s < 0.7, function


def test_a_sleep_between_two_reads_is_no_computation(run):
    _, document, stacks = record_stacks(run, STACKED, "reads", rate=59)
    assert stacks.time_s("between_reads", "sleep", end="(asleep: timer)") == pytest.approx(
        2, abs=0.2
    )
    assert sum(row["time_s"] for row in document["functions"]) < 0.1


def test_naps_that_no_sample_meets_are_not_given_to_a_timed_wait(run):
    _, document, stacks = record_stacks(run, STACKED, "naps", rate=59)
    timed_s = calls_of(document, 0, "thread")["pthread_join"]["time_s"]
    assert 0 < stacks.time_s("pthread_join", end="(asleep: condition)") <= 1.001 * timed_s


@pytest.mark.parametrize("under", [[], UNPRIVILEGED], ids=["as is", "unprivileged"])
def test_the_kernels_time_is_not_the_programs(run, under):
    _, document, stacks = record_stacks(run, STACKED, "kernel", under=under)
    assert stacks.time_s(end="(kernel)") == pytest.approx(0.5, abs=0.12)
    assert sum(row["time_s"] for row in document["functions"]) == pytest.approx(0.25, abs=0.12)


@pytest.mark.parametrize("under", [[], ONE_CORE], ids=["as is", "on one core"])
def test_threads_that_only_sleep_or_spin_stay_out(run, under):
    _, document, stacks = record_stacks(run, STACKED, "idle", under=under)
    assert stacks.time_s("idle_threads", "leaf") == pytest.approx(0.8, abs=0.1)
    assert stacks.time_s("only_idle") == 0 and stacks.time_s("only_spin") < 0.05
    assert document["functions"][0]["share"] > 0.9
    spinner = max(document["threads"], key=lambda thread: thread["sync_s"] - thread["blocked_s"])
    assert spinner["thread"] != 0 and spinner["sync_s"] > 2 * spinner["compute_s"]
