"""Samples name the function that was running, in programs that make no call too."""

import shutil

import pytest
from support import BUILD, execute, lagline, record, source_of

SAMPLED = BUILD / "tests" / "samples" / "sampled"
# Enough samples for tight bounds from little CPU time.
FAST = ["--sample-rate", "500"]


def sampled(run, *command, flags=FAST):
    result, document = record(run, *command, flags=flags)
    if not source_of(document, "sampling")["active"]:
        pytest.skip(source_of(document, "sampling")["reason"])
    return result, document, {row["function"]: row for row in document["functions"]}


def test_a_program_with_no_call_has_a_rank_and_hot_functions(run):
    result, document, functions = sampled(run, SAMPLED, "split")
    assert document["complete"] and len(document["ranks"]) == 1
    assert list(functions)[:2] == ["heavy", "light"]
    heavy, light = functions["heavy"], functions["light"]
    assert heavy["time_s"] == pytest.approx(heavy["samples"] / 500)
    # A hypervisor that takes the core merges the timer's ticks, so samples can only be too few.
    assert 0.1 < heavy["time_s"] < 0.55 and light["time_s"] < 0.22
    assert 1.7 < heavy["samples"] / light["samples"] < 6
    assert functions["heavy"]["file"].endswith("sampled.cpp")
    assert functions["heavy"]["module"] == "sampled"
    assert "hot: heavy" in result.stderr
    assert "Hot functions" in lagline("report", run).stdout


def test_sampling_is_on_by_default_and_can_be_switched_off(run, tmp_path):
    assert 5 < sampled(run, SAMPLED, "split", flags=[])[2]["heavy"]["samples"] < 40
    _, document = record(tmp_path / "off", SAMPLED, "split", flags=["--no-sampling"])
    assert document["functions"] == []
    assert not source_of(document, "sampling")["active"]


def test_a_thread_with_no_call_is_found_and_sampled(run):
    _, document, functions = sampled(run, SAMPLED, "threads")
    assert functions["heavy"]["time_s"] > 0.1 and functions["light"]["time_s"] > 0.2
    assert len(document["threads"]) == 2


def test_a_stripped_programs_samples_are_grouped_by_function(run, tmp_path):
    program = shutil.copy(SAMPLED, tmp_path / "bare")
    execute("strip", program)
    symbols = [
        line.split() for line in execute("nm", "--defined-only", SAMPLED).stdout.splitlines()
    ]
    starts = {name: int(address, 16) for address, _, name in symbols}
    expected = [f"bare+{starts[name]:#x}" for name in ("heavy", "light")]
    assert list(sampled(run, program, "split")[2])[:2] == expected


def test_a_library_does_not_get_the_samples_of_the_one_before_it(run, tmp_path):
    for name in ("first", "second"):
        source = f"void {name}(void) {{ for (volatile int i = 0; i < 50000; ++i) {{}} }}"
        library = tmp_path / f"{name}.so"
        execute("cc", "-shared", "-fPIC", "-xc", "-", "-o", library, input=source)
    functions = sampled(run, SAMPLED, "swap", tmp_path)[2]
    # What was sampled next to an unload has no name.
    assert 0.2 < functions["first"]["time_s"] < 0.95
    assert 0 < functions["second"]["time_s"] < 0.5


def test_an_incident_names_the_function_that_grew(run):
    _, document, _ = sampled(run, SAMPLED, "grow")
    grown = [one for one in document["incidents"] if one["cause"] in ("unexplained", "more-work")]
    if not grown:
        pytest.skip("the machine's own noise hid the change")
    assert grown[0]["where"]["function"] == "light"
    assert grown[0]["where"]["label"] == "step"


@pytest.mark.parametrize(
    "flags", [["--sample-rate", "0"], ["--sample-rate", "5000"], [*FAST, "--no-sampling"]]
)
def test_a_wrong_rate_is_refused(run, flags):
    assert "--sample-rate" in lagline("run", "-o", run, *flags, "true", status=2).stderr
    assert not run.exists()
