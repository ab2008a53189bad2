"""Regions that are too frequent to be timed keep exact counts, and marked estimates."""

from pathlib import Path

import pytest
from support import ROOT, calls_of, execute, lagline, record

ROUNDS, ALL = 100, 2_000_000


@pytest.fixture(name="brief", scope="module")
def build_brief(tmp_path_factory):
    program = tmp_path_factory.mktemp("brief") / "brief"
    source = Path(__file__).parent / "brief.cpp"
    execute("g++", "-std=c++20", "-O2", f"-I{ROOT}/include", source, "-o", program)
    return program


def record_tree(tmp_path, *command, **options):
    result, document = record(tmp_path / "run", *command, cwd=tmp_path, **options)
    tree = {"/".join(node["path"]): node for node in document["regions"]}
    return result.stdout.split(), document, tree


def test_nested_regions_keep_their_counts_and_shares(tmp_path, brief):
    _, document, tree = record_tree(tmp_path, brief, "nested")
    assert {path: (node["count"], "estimated" in node) for path, node in tree.items()} == {
        "step": (ROUNDS, False),
        "step/outer": (ALL, True),
        "step/outer/inner": (ALL, True),
    }
    step, outer, inner = tree["step"], tree["step/outer"], tree["step/outer/inner"]
    assert 0.5 * step["time_s"] < inner["time_s"] < outer["time_s"] <= step["time_s"]
    calls = calls_of(document, 0, "user")
    assert calls["inner"]["time_s"] == pytest.approx(inner["time_s"])
    assert calls["step"]["time_s"] == pytest.approx(step["time_s"], rel=0.05)
    assert document["steps"]["count"] == ROUNDS
    rows = [
        row for row in lagline("report", tmp_path / "run").stdout.splitlines() if " inner " in row
    ]
    assert sum("~" in row for row in rows) == 2


@pytest.mark.parametrize("habit", ["rarely-long", "grows"])
def test_the_long_ones_count_in_full(tmp_path, brief, habit):
    printed, _, tree = record_tree(tmp_path, brief, habit)
    lookup = tree["step/lookup"]
    assert lookup["count"] == ALL and lookup["estimated"]
    # They may go unnoticed for a few tenths of a second.
    assert float(printed[0]) - 0.4 < lookup["time_s"] <= tree["step"]["time_s"]


def test_the_timed_ones_do_not_fall_into_step_with_a_loop(tmp_path, brief):
    printed, _, tree = record_tree(tmp_path, brief, "in-step")
    assert tree["step/update"]["time_s"] == pytest.approx(float(printed[0]), rel=0.5)


def test_a_region_around_them_runs_to_the_exit(tmp_path, brief):
    _, document, _ = record_tree(tmp_path, brief, "exits")
    assert calls_of(document, 0, "user")["never ended"]["time_s"] > 0.55


def test_recording_goes_on_after_a_handler_jumps_out_of_one(tmp_path, brief):
    _, document, _ = record_tree(tmp_path, brief, "jumps")
    assert calls_of(document, 0, "user")["later"]["count"] == 20


def test_a_call_within_one_is_in_its_place_and_brings_no_earlier_time(tmp_path, brief):
    _, _, tree = record_tree(tmp_path, brief, "rarely-calls")
    assert tree["step/lookup"]["count"] == ALL and tree["step/lookup"]["estimated"]
    assert tree["step/lookup/write"]["count"] == 20
    assert tree["step/lookup"]["time_s"] < 0.4 * tree["step"]["time_s"]


def test_a_signal_handlers_calls_are_all_counted(tmp_path, brief):
    printed, document, tree = record_tree(tmp_path, brief, "interrupted")
    assert tree["step/lookup"]["count"] == ALL
    assert calls_of(document, 0, "io")["write"]["count"] == int(printed[1]) > 0


def test_a_child_may_be_forked_within_one(tmp_path, brief):
    printed, document, _ = record_tree(tmp_path, brief, "forks")
    assert len(printed) == 4 and document["complete"]
    assert calls_of(document, 0, "user")["lookup"]["count"] == ALL


def test_a_trace_times_them_all(tmp_path, brief):
    _, _, tree = record_tree(tmp_path, brief, "forks", flags=["--trace"])
    assert not any("estimated" in node for node in tree.values())
