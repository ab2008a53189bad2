"""Programs that use Kokkos's profiling interface badly or to excess."""

import sys

import pytest
from kokkos.built import SCENARIOS, needs_kokkos, notes_of, tree_of
from support import calls_of, lagline, record

pytestmark = needs_kokkos


@pytest.mark.parametrize(
    "scenario, note, kernels",
    [
        ("missing-pops", "never popped", 100),
        ("extra-pop", "no region open", 1),
        ("foreign-pop", "another thread", 1),
    ],
)
def test_unbalanced_regions_get_a_note(tmp_path, scenario, note, kernels):
    _, document = record(tmp_path / "run", SCENARIOS, scenario)
    assert note in notes_of(document)
    assert calls_of(document, 0, "kokkos")["inner"]["count"] == kernels
    timed = [node for path, node in tree_of(document).items() if path[-1] == "inner"]
    assert sum(node["count"] for node in timed) == kernels


def test_unknown_and_zero_byte_frees_get_a_note(tmp_path):
    _, document = record(tmp_path / "run", SCENARIOS, "odd-frees")
    assert "had not announced" in notes_of(document) and "zero bytes" in notes_of(document)
    [space] = [row for row in document["memory"] if row["space"] == "Odd"]
    assert (space["peak_bytes"], space["bytes"][-1], space["never_freed"]) == (100, 0, [])


def test_a_million_labels_take_no_more_room_than_ten_thousand(tmp_path):
    _, some = record(tmp_path / "some", SCENARIOS, "some-labels")
    _, many = record(tmp_path / "many", SCENARIOS, "million-labels")
    calls = calls_of(many, 0, "kokkos")
    kernels = [name for name in calls if name.startswith("label ") or name == "(other)"]
    assert sum(calls[name]["count"] for name in kernels) == 1_000_000
    assert "more distinct labels" in notes_of(many)
    assert many["ranks"][0]["peak_rss_bytes"] < some["ranks"][0]["peak_rss_bytes"] + 4_000_000
    assert sum(row["allocations"] for row in many["memory"]) >= 1_000_000
    assert many["complete"]


@pytest.mark.parametrize("scenario, blocks", [("some", 20_000), ("too-many", 250_000)])
def test_every_free_finds_its_allocation(tmp_path, scenario, blocks):
    _, document = record(tmp_path / "run", SCENARIOS, f"{scenario}-allocations")
    [space] = [row for row in document["memory"] if row["space"] == "Host"]
    [view] = [view for view in space["at_peak"] if view["label"] == "block"]
    assert view["count"] + space["untracked"] == blocks
    assert space["never_freed"] == []
    assert "had not announced" not in notes_of(document)
    assert ("lower bound" in notes_of(document)) == (scenario == "too-many")


def test_labels_stay_text(tmp_path):
    _, document = record(tmp_path / "run", SCENARIOS, "odd-labels")
    assert "\033[31m<b>\ufffd=1+1" in calls_of(document, 0, "kokkos")
    text = lagline("report", tmp_path / "run").stdout
    assert "<b>" in text and "\033" not in text


def test_a_forked_child_keeps_books_of_its_own(tmp_path):
    _, document = record(tmp_path / "run", SCENARIOS, "fork")
    rows = [row for row in document["calls"] if row["domain"] == "kokkos"]
    counts = [row["count"] for row in rows if row["name"] == "in parent"]
    assert counts == [1]
    views = [[view["label"] for view in row["at_peak"]] for row in document["memory"]]
    assert sum("before" in labels for labels in views) == 1


def test_a_program_that_finds_the_hooks_by_name_may_call_them(tmp_path):
    program = """
import ctypes
hooks = ctypes.CDLL(None)
for start in (False, True):
    if start:
        hooks.kokkosp_init_library(0, 0, 0, None)
    hooks.kokkosp_end_parallel_for(ctypes.c_uint64(12345))
    hooks.kokkosp_begin_parallel_for(None, 0, None)
    hooks.kokkosp_push_profile_region(None)
    hooks.kokkosp_stop_profile_section(99999)
    hooks.kokkosp_end_deep_copy()
    hooks.kokkosp_finalize_library()
print("alive")
"""
    result, _ = record(tmp_path / "run", sys.executable, "-c", program)
    assert result.stdout == "alive\n"
