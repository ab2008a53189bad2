"""Lagline as Kokkos's tool: what it reports of a well-behaved program."""

import json
import os
import subprocess
import sys
import time
from collections import Counter

import pytest
from kokkos.built import SCENARIOS, WITH_MPI, needs_kokkos, needs_mpi, notes_of, tree_of
from support import (
    GUEST,
    LAGLINE,
    TIMEOUT_S,
    calls_of,
    environment,
    execute,
    lagline,
    mpirun,
    record,
    report,
    source_of,
)

pytestmark = needs_kokkos

COUNTS = {
    "axpy": 30,
    "dot": 10,
    "prefix": 1,
    "end of step": 10,
    "step": 10,
    "norm": 10,
    "first": 10,
    "second": 10,
    "checkpoint": 2,
}
MB = 1_000_000


def counts_in(document):
    return {name: calls_of(document, 0, "kokkos")[name]["count"] for name in COUNTS}


@pytest.fixture(scope="module")
def every_hook(tmp_path_factory):
    run = tmp_path_factory.mktemp("kokkos") / "run"
    result, document = record(run, SCENARIOS, "every-hook", flags=["-q"])
    return run, result, document


def test_counts_are_exact_and_the_output_is_unchanged(every_hook):
    _, result, document = every_hook
    alone = execute(SCENARIOS, "every-hook")
    assert (result.stdout, result.stderr) == (alone.stdout, alone.stderr)
    assert counts_in(document) == COUNTS
    assert document["complete"] and source_of(document, "kokkos")["active"]
    assert "Kokkos" not in notes_of(document)


def test_labels_have_their_kinds_and_metadata_is_kept(every_hook):
    document = every_hook[2]
    kinds = {label["name"]: label["kinds"] for label in document["kokkos_labels"]}
    assert [kinds[name] for name in ("axpy", "dot", "prefix", "end of step")] == [
        ["parallel_for"],
        ["parallel_reduce"],
        ["parallel_scan"],
        ["fence"],
    ]
    assert [kinds[name] for name in ("step", "first", "checkpoint")] == [
        ["region"],
        ["section"],
        ["event"],
    ]
    assert {"key": "mesh", "value": "coarse", "ranks": [0]} in document["kokkos_metadata"]


def test_the_region_tree_adds_up(every_hook):
    document = every_hook[2]
    tree = tree_of(document)
    assert tree["step", "axpy"]["count"] == 30 and tree["step", "axpy"]["kind"] == "kernel"
    assert tree["step", "norm", "dot"]["count"] == 10
    assert tree["step", "norm"]["exclusive_s"] >= 0.02
    for path, node in tree.items():
        below_s = sum(other["time_s"] for at, other in tree.items() if at[:-1] == path)
        assert node["time_s"] == pytest.approx(node["exclusive_s"] + below_s, rel=1e-4)
    calls = calls_of(document, 0, "kokkos")
    assert calls["step"]["time_s"] == pytest.approx(tree[("step",)]["time_s"], rel=1e-4)
    assert calls["first"]["time_s"] >= calls["step"]["time_s"]


def test_deep_copies_are_summed_by_pair_of_spaces(every_hook):
    copies = {copy["from"] == "Scalar": copy for copy in every_hook[2]["deep_copies"]}
    assert (copies[True]["count"], copies[True]["bytes"]) == (1, MB)
    copy = copies[False]
    assert (copy["to"], copy["count"], copy["bytes"]) == ("Host", 5, 5 * MB)
    assert copy["bytes_per_s"] == pytest.approx(5 * MB / copy["time_s"], rel=1e-4)


def test_the_text_has_every_section(every_hook):
    text = lagline("report", every_hook[0]).stdout
    for words in ("Kokkos: ", "Region tree", "\n      dot ", "Deep copies", "alive at the peak"):
        assert words in text
    assert "never freed" not in text
    assert max(len(line) for line in text.splitlines() if str(every_hook[0]) not in line) <= 80


def fullest_space(document):
    return max(document["memory"], key=lambda space: space["peak_bytes"])


def test_memory_has_its_curve_its_peak_and_its_leaks(tmp_path):
    _, document = record(tmp_path / "run", SCENARIOS, "memory")
    space = fullest_space(document)
    views = {view["label"]: (view["count"], view["bytes"]) for view in space["at_peak"]}
    assert sum(size for _, size in views.values()) == space["peak_bytes"] == max(space["bytes"])
    own = {label: use for label, use in views.items() if not label.startswith("Kokkos::")}
    assert own == {"pair": (2, 4 * MB), "work": (1, 3 * MB), "base": (1, MB)}
    assert space["never_freed"] == [{"label": "lost", "count": 1, "bytes": 2 * MB}]

    assert space["times_s"] == sorted(space["times_s"])
    assert space["times_s"][space["bytes"].index(space["peak_bytes"])] == space["peak_s"]
    levels = iter(size // MB for size in space["bytes"])
    assert all(level in levels for level in (1, 8, 1, 5, 2))
    assert "Views never freed" in lagline("report", tmp_path / "run").stdout


def test_a_killed_rank_has_a_peak_but_no_leaks(tmp_path):
    _, document = record(tmp_path / "run", SCENARIOS, "killed", status=-9)
    assert fullest_space(document)["peak_bytes"] // MB == 8
    assert fullest_space(document)["never_freed"] is None


def test_work_on_an_untraced_device_is_not_given_its_launch_time(tmp_path):
    _, document = record(tmp_path / "run", SCENARIOS, "untraced-device")
    kernel = calls_of(document, 0, "kokkos")["remote"]
    assert (kernel["count"], kernel["time_s"]) == (1, None)
    [copy] = document["deep_copies"]
    assert (copy["from"], copy["to"], copy["bytes"]) == ("Host", "HIP", 1000)
    assert copy["bytes_per_s"] is None
    assert "not traced" in notes_of(document)


def test_the_library_works_alone(tmp_path):
    execute(SCENARIOS, "every-hook", env=as_only_tool(GUEST), cwd=tmp_path)
    [run] = tmp_path.iterdir()
    assert counts_in(report(run)) == COUNTS


def as_only_tool(library):
    return {"KOKKOS_TOOLS_LIBS": library, "KOKKOS_PROFILE_LIBRARY": library}


def test_no_kokkos_leaves_it_alone(tmp_path):
    run = tmp_path / "run"
    lagline("run", "-o", run, "--no-kokkos", "--", SCENARIOS, "every-hook")
    document = json.loads(lagline("report", run, "--json").stdout)
    assert calls_of(document, 0, "kokkos") == {} and document["memory"] == []


@needs_mpi
def test_the_report_is_the_same_whenever_kokkos_is_finalised(tmp_path):
    shapes = []
    for when in ("before", "after", "never"):
        _, document = record(tmp_path / when, *mpirun(2), WITH_MPI, when)
        tree = tree_of(document)
        assert document["complete"]
        assert tree["step", "halo", "MPI_Send"]["count"] == 40
        assert tree["step", "halo", "MPI_Send"]["bytes"] == 320
        in_mpi_s = sum(node["time_s"] for node in tree.values() if node["domain"] == "mpi")
        assert tree[("step",)]["mpi_s"] == pytest.approx(in_mpi_s, rel=1e-4)
        counts = {path: node["count"] for path, node in tree.items() if path[0] == "step"}
        memory = [
            (row["rank"], row["peak_bytes"], row["never_freed"]) for row in document["memory"]
        ]
        shapes.append((counts, memory, [note for note in document["notes"] if "Kokkos" in note]))
    assert shapes[0] == shapes[1] == shapes[2]


def test_a_hog_is_placed_in_the_kernel_that_it_slowed(tmp_path):
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    command = [LAGLINE, "run", "-q", "-o", tmp_path / "run", "--", *pinned, SCENARIOS, "phases"]
    variables = environment({"OMP_NUM_THREADS": 1})
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables, text=True) as job:
        assert job.stdout.readline() == "solving\n"
        start = time.time()
        # Each takes its CPU time from the core, however long it has to wait for that.
        spin = "import time\nwhile time.process_time() < 0.3: pass"
        for hog in [subprocess.Popen([*pinned, sys.executable, "-c", spin]) for _ in range(4)]:
            hog.wait()
        end = time.time()
        assert job.wait(TIMEOUT_S) == 0

    document = report(tmp_path / "run")
    start_s, end_s = (instant - document["start_unix_s"] for instant in (start, end))
    # On a busy machine there are others too, and this one may come in parts.
    incident = max(
        (found for found in document["incidents"] if found["cause"] == "preempted"),
        key=lambda found: min(found["end_s"], end_s) - max(found["start_s"], start_s),
    )
    assert incident["start_s"] < end_s and incident["end_s"] > start_s
    assert incident["where"]["label"] == "solve"
    assert not incident["where"]["function"].startswith("Kokkos::")
    edges = [edge for edge in document["edges"] if edge["where"]["label"] == "solve"]
    # OpenMP's fork and barrier cut a kernel in three.
    assert sum(edge["count"] for edge in edges) in (1200, 3600)


def test_labels_that_begin_alike_stay_apart(tmp_path):
    _, document = record(tmp_path / "run", SCENARIOS, "similar-labels")
    labels = ["smooth"[: 4 + i * i % 3 + i // 300] for i in range(600)]
    paths = Counter((label if i % 4 == 0 else "outer", label) for i, label in enumerate(labels))
    tree = tree_of(document)
    assert {path: node["count"] for path, node in tree.items() if len(path) == 2} == paths


def test_kernels_too_frequent_to_time_keep_their_counts(tmp_path):
    _, document = record(tmp_path / "run", SCENARIOS, "brief-kernels")
    tree = tree_of(document)
    for path in [("element",), ("element", "assemble")]:
        assert tree[path]["count"] == 1_000_000 and tree[path]["estimated"]
    assert calls_of(document, 0, "kokkos")["assemble"]["count"] == 1_000_000
    assert tree[("done",)]["count"] == 1 and "estimated" not in tree[("done",)]
