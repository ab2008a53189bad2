"""`lagline export`: each format, read back by another reader, agrees with the report."""

import csv
import io
import os
import re
import shutil
import sqlite3
import subprocess
import time
from collections import Counter

import pytest
from simulator import simulate
from support import BUILD, LAGLINE, ROOT, execute, lagline, mpirun, record, report
from views import (
    HOSTILE,
    build_ring,
    on_terminal,
    perfetto,
    read_until,
    record_lammps,
    record_mixed,
)


@pytest.fixture(scope="module", params=["lammps", "ring"], name="traced")
def record_traced(request, tmp_path_factory):
    run = tmp_path_factory.mktemp("export") / "run"
    if request.param == "lammps":
        return run, record_lammps(run, "--trace")
    return run, record(run, *mpirun(3), build_ring(run.parent / "ring"), 20, flags=["--trace"])[1]


@pytest.fixture(scope="module", name="hogged")
def simulate_hogged(tmp_path_factory):
    run = tmp_path_factory.mktemp("export") / "run"
    simulate(run, "trace=1", "seconds=4", "step=0.02", "hog=1:1:2.5:0.5", f"label={HOSTILE}")
    return run


def export(run, kind, path, *flags, **options):
    return lagline("export", run, "--format", kind, "-o", path, *flags, **options)


def otf2_events(run, folder, *flags):
    result = export(run, "otf2", folder, *flags, status=None)
    if "this build has no OTF2" in result.stderr:
        pytest.skip("built without OTF2")
    assert (result.returncode, result.stderr) == (0, "")
    printed = execute("otf2-print", "--warnings-as-errors", "-A", folder / "traces.otf2")
    assert printed.stderr == "" and "INVALID" not in printed.stdout
    return printed.stdout.split("=== Events")[1]


def mpi_counts(document):
    rows = [row for row in document["calls"] if row["domain"] == "mpi"]
    return {(row["rank"], row["name"]): row["count"] for row in rows}


def timed(counts, document):
    """Queries such as MPI_Comm_rank are counted, but are no events."""
    assert {"MPI_Init", "MPI_Irecv", "MPI_Bcast", "MPI_Finalize"} <= {name for _, name in counts}
    return {key: count for key, count in mpi_counts(document).items() if key in counts}


def test_otf2_holds_the_reports_calls_and_messages(traced, tmp_path):
    run, document = traced
    events = otf2_events(run, tmp_path / "otf2")
    entered = re.findall(r'^ENTER +(\d+) +\d+ +Region: "(MPI_\w+)"', events, re.M)
    counts = Counter((int(rank), name) for rank, name in entered)
    assert counts == timed(counts, document)

    expected = {
        (row["from"], row["to"]): [row["count"], row["bytes"]] for row in document["messages"]
    }
    for kind in ["SEND", "RECV"]:
        pairs = {pair: [0, 0] for pair in expected}
        line = rf"^MPI_I?{kind} +(\d+) +\d+ +\w+: \d+ \(.*? <(\d+)>\).*Length: (\d+)"
        for own, peer, size in re.findall(line, events, re.M):
            pair = pairs[(int(own), int(peer)) if kind == "SEND" else (int(peer), int(own))]
            pair[:] = pair[0] + 1, pair[1] + int(size)
        assert pairs == expected
    for call, operation in [("MPI_Bcast", "BCAST"), ("MPI_Allreduce", "ALLREDUCE")]:
        calls = sum(count for (_, name), count in counts.items() if name == call)
        assert events.count(f"Operation: {operation},") == calls


def test_perfetto_draws_an_arrow_for_each_message(traced, tmp_path):
    run, document = traced
    export(run, "perfetto", tmp_path / "trace")
    slices, counters = perfetto.read(tmp_path / "trace")
    calls = [each for each in slices if each.name.startswith("MPI_") and "/thread" in each.track]
    counts = Counter((int(re.match(r"rank (\d+)", each.track)[1]), each.name) for each in calls)
    assert counts == timed(counts, document)
    starts = {flow: each for each in calls for flow in each.starts}
    ends = {flow: each for each in calls for flow in each.ends}
    assert starts.keys() == ends.keys()
    assert len(starts) == sum(row["count"] for row in document["messages"])
    assert all("send" in each.name.lower() for each in starts.values())
    assert all(starts[flow].begin_ns <= ends[flow].end_ns for flow in starts)
    assert max(counters["rank 0/resident memory"]) > 1


def test_perfetto_has_incidents_and_obeys_filters(hogged, tmp_path):
    export(hogged, "perfetto", tmp_path / "trace", "--ranks", "1,3", "--from", "1.5", "--to", "2")
    slices, counters = perfetto.read(tmp_path / "trace")
    assert {each.track for each in slices} == {"incidents", "rank 1/thread 0", "rank 3/thread 0"}
    assert all(1.5e9 <= each.begin_ns <= each.end_ns <= 2e9 for each in slices)
    assert [each.name for each in slices if each.track == "incidents"] == ["preempted: rank 1"]
    assert max(counters["rank 1/speed"]) < 70 < min(counters["rank 3/speed"])


def test_perfetto_has_a_track_for_each_counter(tmp_path):
    """tests/cuda's `workload counts`, recorded on an NVIDIA H200."""
    export(ROOT / "tests/views/runs/gpu-traced", "perfetto", tmp_path / "trace")
    slices, counters = perfetto.read(tmp_path / "trace")
    assert {"rank 0/GPU 0 stream 7", "rank 0/thread 0"} <= {each.track for each in slices}
    assert 0 < max(counters["rank 0/GPU 0 busy"]) <= 100
    assert max(counters["rank 0/thread 0 page faults"]) > 0
    assert "rank 0/thread 0 instructions" not in counters


def test_otf2_has_a_gpus_streams_in_a_group_of_their_own(tmp_path):
    otf2_events(ROOT / "tests/views/runs/gpu-traced", tmp_path / "otf2")
    definitions = execute("otf2-print", "-G", tmp_path / "otf2" / "traces.otf2").stdout
    assert re.search(r'Name: "rank 0 GPU 0".*Type: ACCELERATOR,.*Creator: "rank 0"', definitions)
    groups = re.findall(r'^LOCATION .*Type: (\w+),.*Group: "([^"]*)"', definitions, re.M)
    assert set(groups) == {("CPU_THREAD", "rank 0"), ("ACCELERATOR_STREAM", "rank 0 GPU 0")}


def test_long_work_shows_progress_only_on_a_terminal(hogged):
    """The export waits for its reader, which takes its time."""
    words = ["export", hogged, "--format", "perfetto", "-o", "-"]
    shown, terminal = on_terminal(*words, stdout=subprocess.PIPE)
    silent = subprocess.Popen([LAGLINE, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    starts = [process.stdout.raw.read(1) for process in (shown, silent)]
    time.sleep(1.1)
    output, errors = silent.communicate()
    assert (starts[0] + shown.communicate()[0], errors) == (starts[1] + output, b"")
    assert "\n" not in read_until(terminal, r"\rlagline: writing perfetto, +\d+%.*\r +\r$")


def test_a_file_is_replaced_only_by_a_finished_one(hogged, tmp_path):
    mine = tmp_path / "mine.csv"
    mine.write_text("mine")
    mine.chmod(0o640)
    export(hogged, "csv", mine, "--table", "incidnets", status=2)
    assert mine.read_text() == "mine" and list(tmp_path.iterdir()) == [mine]
    export(hogged, "csv", mine, "--table", "incidents")
    assert "preempted" in mine.read_text() and list(tmp_path.iterdir()) == [mine]
    assert mine.stat().st_mode & 0o777 == 0o640


def test_what_the_run_lacks_is_said(hogged, tmp_path):
    assert export(hogged, "perfetto", tmp_path / "trace").stderr == ""
    run = shutil.copytree(hogged, tmp_path / "run")
    os.truncate(file := min(run.glob("*.process")), file.stat().st_size // 2)
    assert "incomplete: rank 0" in export(run, "csv", "-").stderr
    assert "incomplete: rank 0" in lagline("graph", run).stderr

    flags = ["--trace", "--max-size", "1K"]
    record(tmp_path / "short", BUILD / "tests/samples/sampled", "marks", flags=flags)
    assert (
        "--max-size" in export(tmp_path / "short", "perfetto", "/dev/null", "--to", "0.01").stderr
    )


def test_a_part_of_a_run_is_valid_otf2(hogged, tmp_path):
    events = otf2_events(hogged, tmp_path / "otf2", "--ranks", "1-2", "--from", "1", "--to", "2")
    assert set(re.findall(r"^ENTER +(\d+)", events, re.M)) == {"1", "2"}
    assert events.count("\nENTER") == events.count("\nLEAVE")
    assert "exists already" in export(hogged, "otf2", tmp_path / "otf2", status=1).stderr


def test_sqlite_has_a_table_for_each_array(hogged, tmp_path):
    document = report(hogged)
    for _ in range(2):
        export(hogged, "sqlite", tmp_path / "db")
    query = sqlite3.connect(tmp_path / "db").execute
    for name, rows in document.items():
        if isinstance(rows, list):
            assert query(f'SELECT count(*) FROM "{name}"').fetchone() == (len(rows),)
    calls = [(row["rank"], row["name"], row["count"], row["time_s"]) for row in document["calls"]]
    assert query("SELECT rank, name, count, time_s FROM calls").fetchall() == calls
    assert query("SELECT cause, ranks, where_function FROM incidents").fetchall() == [
        ("preempted", "[1]", "advance")
    ]
    assert query("SELECT wall_s FROM run").fetchone() == (document["wall_s"],)
    for _, name, count, time_s in [row for row in calls if row[0] == 1]:
        sql = (
            "SELECT sum(count), sum(time_s) FROM events WHERE rank = 1 AND substr(name, 1, 13) = ?"
        )
        found = query(sql, [name[:13]]).fetchone()
        assert found == (count, pytest.approx(time_s, rel=0.01, abs=1e-4))


def test_an_empty_table_has_the_columns_of_a_full_one(hogged, tmp_path):
    tables = []
    for run in [hogged, ROOT / "tests/views/runs/gpu-traced"]:
        export(run, "sqlite", tmp_path / "db")
        query = sqlite3.connect(tmp_path / "db").execute
        tables.append(dict(query("SELECT name, sql FROM sqlite_master WHERE name != 'run'")))
    assert tables[0] == tables[1] and '"busy_s", -- With work under way' in tables[0]["devices"]


def test_csv_holds_no_formula_or_escape(hogged):
    text = export(hogged, "csv", "-").stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [int(row["count"]) for row in rows] == [row["count"] for row in report(hogged)["calls"]]
    assert "\x1b" not in text
    label = next(row["name"] for row in rows if row["domain"] != "mpi")
    assert label.startswith("'=1+1</script>") and ',"' in label
    assert ",preempted," in export(hogged, "csv", "-", "--table", "incidents").stdout


def test_folded_stacks_add_up_to_the_time(hogged):
    lines = [line.rsplit(" ", 1) for line in export(hogged, "folded", "-").stdout.splitlines()]
    total_s = sum(report(hogged)["time"].values())
    assert sum(int(time_us) for _, time_us in lines) == pytest.approx(1e6 * total_s, rel=0.001)
    assert "main;advance;MPI_Waitall" in dict(lines)
    assert max(stack.count(";") for stack, _ in lines) == 2


def test_samples_threads_and_files_reach_the_exports(tmp_path):
    run = tmp_path / "run"
    document = record_mixed(run)
    stacks = dict(line.rsplit(" ", 1) for line in export(run, "folded", "-").stdout.splitlines())
    for function in document["functions"][:2]:
        name = function["function"]
        time_us = sum(int(us) for stack, us in stacks.items() if stack.endswith(f";{name}"))
        assert name in ("pack", "relax") and 0.5 < time_us / function["time_s"] / 1e6 < 1.001
    assert any(stack.endswith("main;pack") for stack in stacks)

    export(run, "sqlite", tmp_path / "db")
    query = sqlite3.connect(tmp_path / "db").execute
    for name in ["functions", "files", "threads", "parallel_regions"]:
        rows = list(csv.DictReader(io.StringIO(export(run, "csv", "-", "--table", name).stdout)))
        assert query(f"SELECT count(*) FROM {name}").fetchone() == (len(rows),)
        assert len(rows) == len(document[name]) > 0
    assert query("SELECT write_bytes FROM files WHERE path LIKE '%out'").fetchall() == [(100_000,)]


@pytest.mark.parametrize(
    "words, status, remedy",
    [
        (["perfetto"], 1, "--trace"),
        (["otf2"], 1, "--trace"),
        (["csv", "--table", "events"], 1, "--trace"),
        (["xml"], 2, "perfetto, otf2"),
        (["csv", "--table", "nope"], 2, "calls"),
        (["csv", "--ranks", "3-1"], 2, "0-3,8"),
        (["csv", "--ranks", "99"], 1, "lagline report"),
        (["perfetto", "--from", "2", "--to", "1"], 2, "from < to"),
        (["folded", "--to", "1"], 2, "leave them out"),
    ],
)
def test_a_bad_request_gets_one_line_and_no_file(tmp_path, words, status, remedy):
    simulate(tmp_path / "run", "seconds=1")
    result = export(tmp_path / "run", words[0], tmp_path / "out", *words[1:], status=status)
    assert remedy in result.stderr and result.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()
