"""The witnesses agree with the program's own clocks, however busy the machine is."""

import json

import pytest
from run.subjects import DISTURBED
from support import execute, record, source_of

MODES = pytest.mark.parametrize("disabled", ["", "switches", "cpu-timer"])


def witnessed(run, mode, disabled):
    result, document = record(run, DISTURBED, mode, env={"LAGLINE_DISABLE": disabled})
    if not source_of(document, "switches")["active"]:
        pytest.skip("this kernel has neither perf events nor scheduler statistics")
    dump = execute(DISTURBED.parent.parent / "format" / "dump_run", run, "--witnesses").stdout
    return result, document, [json.loads(line) for line in dump.splitlines()]


def total(witnesses, field):
    return sum(witness[field] for witness in witnesses)


@MODES
def test_preemption(run, disabled):
    result, document, witnesses = witnessed(run, "hog", disabled)
    off_core_s, queued_s = (float(word) for word in result.stdout.split()[:2])
    seen_s = total(witnesses, "preempted_ns") / 1e9
    # The witnesses also cover the program's start and end; its own clocks also count steal.
    assert (
        max(queued_s * 0.7 - total(witnesses, "steal_ns") / 1e9, 0.1)
        < seen_s
        < off_core_s * 1.2 + 0.2
    )
    assert any(witness["competitor_pid"] for witness in witnesses)
    assert total(witnesses, "probes") > 50
    assert document["ranks"][0]["preempted_s"] == pytest.approx(seen_s, rel=0.05)


@MODES
def test_sleep(run, disabled):
    _, document, witnesses = witnessed(run, "sleep", disabled)
    blocked_s = total(witnesses, "blocked_ns") / 1e9
    assert 0.45 - total(witnesses, "steal_ns") / 1e9 < blocked_s < document["wall_s"]
    (nap,) = [row for row in document["calls"] if row["name"] == "nap"]
    assert 0.5 <= nap["time_s"] < document["wall_s"] - 0.15


def test_page_faults_and_memory(run):
    _, document, witnesses = witnessed(run, "faults", "")
    assert 20000 <= total(witnesses, "minor_faults") < 21000
    assert document["ranks"][0]["peak_rss_bytes"] > 20000 * 4096
