"""The tree, the callers, the tables and the exports all show the same stacks."""

import gzip
import json
import re

import pytest
from samples.stacks import STACKED, Stacks, record_stacks
from support import ROOT, lagline, record, report
from views import perfetto


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    run = tmp_path_factory.mktemp("stacks") / "run"
    return run, *record_stacks(run, STACKED, "callers")


def tree_of(run, *flags):
    return json.loads(lagline("report", run, "--json", *flags).stdout)["tree"]


def test_the_first_screen_names_phases_and_functions_have_totals(recorded):
    _, result, document, stacks = recorded
    assert re.search(r"time: often \d\d%, seldom \d\d%", result.stderr)
    functions = {row["function"]: row for row in document["functions"]}
    for name in ("main", "often", "folded_in", "leaf"):
        assert functions[name]["total_s"] == pytest.approx(stacks.time_s(name), abs=0.001)
    assert functions["often"]["time_s"] < 0.01 < functions["often"]["total_s"]
    assert document["sampling"]["time_s"] == pytest.approx(stacks.time_s(), abs=0.001)
    assert sum(document["sampling"]["states"].values()) == pytest.approx(stacks.time_s(), abs=0.001)


def test_time_by_library_and_by_line(recorded):
    run, _, document, _ = recorded
    assert document["libraries"][0]["module"] == "stacked"
    assert sum(row["share"] for row in document["libraries"]) == pytest.approx(1, abs=0.001)
    line = document["lines"][0]
    source = (ROOT / "tests/samples/stacked.cpp").read_text().splitlines()
    assert "sink = sink + i" in source[line["line"] - 1] and line["share"] > 0.8
    assert f"stacked.cpp:{line['line']}" in lagline("report", run).stdout


def test_the_tree_goes_from_the_top_down(recorded):
    run, _, _, stacks = recorded
    text = lagline("report", run, "--tree").stdout
    assert re.search(r" main:\d+\n(.*\n)*.*> two_callers:\d+\n.*\+ often:\d+\n.*> leaf:", text)
    assert max(map(len, text.splitlines())) <= 80
    rows = tree_of(run, "--tree")
    assert sum(row["self_s"] for row in rows) == pytest.approx(stacks.time_s(), abs=0.001)


def test_the_callers_of_a_function(recorded):
    run, _, _, stacks = recorded
    rows = tree_of(run, "--callers", "leaf")
    assert rows[0]["function"] == "leaf" and rows[0]["depth"] == 0
    callers = {row["function"]: row["total_s"] for row in rows if row["depth"] == 1}
    expected = {name: stacks.time_s(name, "leaf") for name in ("often", "folded_in")}
    assert callers == pytest.approx(expected, abs=0.001)
    assert "> seldom:" in lagline("report", run, "--callers", "olded").stdout


@pytest.mark.parametrize(
    "flags, status, remedy",
    [
        (["--callers", "nobody\x1b"], 1, r"'nobody\x1b'; `lagline report --tree`"),
        (["--tree", "--callers", "leaf"], 2, "give one"),
        (["--tree", "--summary"], 2, "as text or with --json"),
        (["--idle-threads"], 2, "--tree"),
    ],
)
def test_a_bad_request_gets_one_line(recorded, flags, status, remedy):
    result = lagline("report", recorded[0], *flags, status=status)
    assert remedy in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


def test_a_run_without_samples_says_so(run):
    record(run, "true", flags=["--no-sampling"])
    assert "no samples" in lagline("report", run, "--tree", status=1).stderr
    assert "no samples" in lagline("export", run, "--format=pprof", "-o", "-", status=1).stderr


def test_pprof_has_the_stacks_with_their_lines(recorded, tmp_path):
    run, _, _, stacks = recorded
    lagline("export", run, "--format", "pprof", "-o", tmp_path / "out")
    profile = perfetto.message(gzip.decompress((tmp_path / "out").read_bytes()))

    def numbers(packed, at=0):
        while at < len(packed):
            number, at = perfetto.varint(packed, at)
            yield number

    names = {f[1][0]: profile[6][f[2][0]].decode() for f in map(perfetto.message, profile[5])}
    lines = {at[1][0]: perfetto.message(at[4][0]) for at in map(perfetto.message, profile[4])}
    times_s = dict.fromkeys(stacks.times_s, 0)
    for sample in map(perfetto.message, profile[2]):
        stack = [names[lines[number][1][0]] for number in numbers(sample[1][0])]
        times_s[tuple(reversed(stack))] += list(numbers(sample[2][0]))[1] / 1e9
    assert times_s == pytest.approx(stacks.times_s, abs=1e-5) and profile[6][0] == b""
    assert all(line[2][0] > 0 for line in lines.values() if names[line[1][0]] == "often")


def test_perfetto_has_the_stacks_in_time_order(recorded, tmp_path):
    lagline("export", recorded[0], "--format", "perfetto", "-o", tmp_path / "out")
    slices = [one for one in perfetto.read(tmp_path / "out")[0] if "samples" in one.track]
    outer = [one for one in slices if one.name == "two_callers"]
    inner = [one for one in slices if one.name == "often"]
    assert len(inner) > 20
    for one in inner:
        assert any(each.begin_ns <= one.begin_ns <= one.end_ns <= each.end_ns for each in outer)


def test_idle_threads_are_shown_on_request(run):
    document = record_stacks(run, STACKED, "idle")[1]
    stacks = Stacks(run, "--idle-threads")
    assert stacks.time_s("only_idle", start="(idle threads)", end="(asleep: condition)") > 0.5
    assert stacks.time_s("only_spin", start="(idle threads)", end="(spinning)") > 0.1
    assert document["sampling"]["idle_s"] == pytest.approx(
        stacks.time_s("(idle threads)"), abs=0.01
    )
    assert "only_idle" in lagline("report", run, "--tree", "--idle-threads").stdout
    assert "only_idle" not in lagline("report", run, "--tree", "--all").stdout


def test_an_old_runs_samples_get_no_caller():
    runs = sorted(
        path for path in (ROOT / "tests/format/stored/format-1").iterdir() if path.is_dir()
    )
    sampled = [
        (run, report(run)) for run in runs if "functions" in run.with_suffix(".json").read_text()
    ]
    assert sampled
    for run, document in sampled:
        on_paths = {frame["function"] for site in document["sites"] for frame in site["path"]}
        for row in document["functions"]:
            assert row["total_s"] is None
            assert row["function"] in on_paths or Stacks(run).callers_of(row["function"]) == set()
        assert "record it again" in lagline("report", run, "--tree", status=1).stderr
