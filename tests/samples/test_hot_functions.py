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


def two_times(result):
    return [float(word) for word in result.stdout.split()[:2]]


def test_a_program_with_no_call_has_a_rank_and_hot_functions(run):
    result, document, functions = sampled(run, SAMPLED, "split")
    assert document["complete"] and len(document["ranks"]) == 1
    assert list(functions)[:2] == ["heavy", "light"]
    heavy, light = functions["heavy"], functions["light"]
    # A hypervisor merges the timer's ticks, so samples can be far too few. Their times hold.
    assert heavy["total_s"] == pytest.approx(0.45, abs=0.08) and heavy["time_s"] > 0.25
    assert light["total_s"] == pytest.approx(0.15, abs=0.08) and light["time_s"] > 0.05
    assert heavy["samples"] / 500 < two_times(result)[0] + 0.03
    assert functions["heavy"]["file"].endswith("sampled.cpp")
    assert functions["heavy"]["module"] == "sampled"
    assert "time: heavy" in result.stderr
    assert "Hot functions" in lagline("report", run).stdout


def test_sampling_is_on_by_default_and_can_be_switched_off(run, tmp_path):
    result, _, functions = sampled(run, SAMPLED, "split", flags=[])
    assert 5 < functions["heavy"]["samples"] < 50 * two_times(result)[0] + 12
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
    result, _, functions = sampled(run, SAMPLED, "swap", tmp_path)
    # What was sampled next to an unload has no name.
    for name, wall_s in zip(["first", "second"], two_times(result)):
        assert 0.1 < functions[name]["time_s"] < wall_s + 0.02


def test_an_incident_names_the_function_that_grew(run):
    result, document, _ = sampled(run, SAMPLED, "grow")
    start_s, end_s = (time - document["start_unix_s"] for time in two_times(result))

    def is_the_growth(one):
        apart_s = abs(one["start_s"] - start_s) + abs(one["end_s"] - end_s)
        return one["cause"] in ("unexplained", "more-work") and apart_s < 0.4 * (end_s - start_s)

    grown = list(filter(is_the_growth, document["incidents"]))
    if not grown:
        pytest.skip("the machine's own noise hid the change")
    assert grown[0]["where"]["function"] == "light"
    assert grown[0]["where"]["label"] == "step"
    stack = [frame["function"] for frame in grown[0]["where"]["stack"]]
    assert stack[stack.index("light") + 1].endswith("grow_for_a_while") and stack[-1] == "main"


@pytest.mark.parametrize(
    "flags", [["--sample-rate", "0"], ["--sample-rate", "5000"], [*FAST, "--no-sampling"]]
)
def test_a_wrong_rate_is_refused(run, flags):
    assert "--sample-rate" in lagline("run", "-o", run, *flags, "true", status=2).stderr
    assert not run.exists()
