"""The text, JSON and DOT reports: their shape, and that names from the program stay text."""

import json
import os
import re
import shutil
import subprocess
import sys
import unicodedata

import pytest
from pytest import approx
from simulator import simulate
from support import LAGLINE, ROOT, execute, lagline, record, report, source_of
from views import on_terminal, read_until

HOSTILE = os.fsdecode(b'a\x1b[2Jb"\\N&lt;</script>\xff\xc2\x9b\n{}' + "漢".encode() * 60)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "my run"
    faults = ["hog=1:3:5:0.5", "slow-core=4-7:7:9:0.4", "noise=2:0.5:0.02"]
    simulate(folder, "ranks=12", "ranks-per-host=4", "phases=20", "trace=1", *faults)
    return folder


@pytest.fixture(scope="module")
def hostile_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "hostile"
    simulate(folder, f"label={HOSTILE}", "trace=1", "hog=1:3:5:0.5", "work=2:0:99:0.3")
    return folder


def columns(line):
    return sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in line)


def test_the_summary_gives_the_verdict_and_the_next_command(run):
    lines = lagline("report", run, "--summary").stdout.splitlines()
    assert lines[0].startswith("lagline: 12.") and "on 12 ranks; about 10." in lines[0]
    rows = [line.split() for line in lines]
    assert rows[3][2:] == "3.0 - 5.0 s rank 1 (node00) preempted advance".split()
    assert any(row[2:9] == "7.0 - 9.0 s host node01 slow-core".split() for row in rows)
    assert lines[-1] == f"  next: lagline report '{run}'"
    assert len(lines) <= 24


def test_the_ranks_are_never_cut_to_make_room_for_their_hosts():
    text = lagline("report", ROOT / "tests/cluster/runs/slow-link", "--summary").stdout
    assert " ranks 0-1,3 " in text and " on node[1-2,4]\n" in text


def test_text_agrees_with_json(run):
    document = report(run)
    text = lagline("report", run).stdout
    assert f"coverage {document['coverage']:.0%}" in text
    assert f"parallel efficiency {document['efficiency']['parallel']:.2f}" in text
    assert all(found["advice"] in " ".join(text.split()) for found in document["incidents"])


def test_all_shows_every_row(run):
    assert "and 4 more" in lagline("report", run).stdout
    assert "more\n" not in lagline("report", run, "--all").stdout


@pytest.mark.parametrize("which", ["run", "hostile_run"])
def test_text_fits_80_columns_and_steers_no_terminal(request, which):
    command = [LAGLINE, "report", request.getfixturevalue(which), "--all"]
    text = subprocess.run(command, capture_output=True, check=True).stdout.decode()
    assert max(map(columns, text.splitlines())) <= 80
    assert {letter for letter in text if unicodedata.category(letter) == "Cc"} == {"\n"}


def test_a_long_kernel_keeps_the_telling_part_of_its_name():
    text = lagline("report", ROOT / "tests/cuda/runs/pytorch").stdout.split("GPU kernels")[1]
    for name in ["sgemm_largek_lds64 ", "multi_tensor_apply_kernel<", "Kernel2<cutlass"]:
        assert f"us  {name}" in text
    assert "simt_sgemm_64x64_8x5_tn_align1>" in text


def test_json_keeps_a_label_as_written(hostile_run):
    output = subprocess.run([LAGLINE, "report", hostile_run, "--json"], capture_output=True).stdout
    assert b"</script>" not in output and b"\x1b" not in output
    label = json.loads(output.decode())["incidents"][0]["where"]["label"]
    assert label == os.fsencode(HOSTILE).decode(errors="replace")


def test_colour_only_on_a_terminal_without_no_color(run):
    for value, coloured in [("", True), ("1", False)]:
        process, terminal = on_terminal("report", run, "--summary", env={"NO_COLOR": value})
        assert ("\x1b[" in read_until(terminal, "next: ")) == coloured
        assert process.wait() == 0


def test_a_hang_shows_who_waits_for_whom(tmp_path):
    simulate(tmp_path / "run", "ranks=6", "pattern=collective", "hung-rank=3")
    text = " ".join(lagline("report", tmp_path / "run", "--summary").stdout.split())
    assert "incomplete: ranks 0-5: signal 9 (SIGKILL)" in text
    assert "3 after MPI_Allreduce 3.0 s 0-2,4-5 in MPI_Allreduce 3.0 s 3 advance:50" in text
    assert "the waiting leads back to rank 3" in text


@pytest.mark.parametrize(
    "words, verdict",
    [
        ("seconds=2", "no disturbance found"),
        ("seconds=0.05", "too short to judge"),
        ("step=1", "too little repeats to judge its speed"),
    ],
)
def test_a_clean_bill_needs_something_to_judge(tmp_path, words, verdict):
    simulate(tmp_path / "run", words)
    assert lagline("report", tmp_path / "run").stdout.splitlines()[0].endswith(verdict)


def test_a_run_with_no_process_says_what_to_try(tmp_path):
    simulate(tmp_path / "run", "ranks=1", "missing-rank=0")
    assert "lagline doctor" in " ".join(lagline("report", tmp_path / "run").stdout.split())
    document = report(tmp_path / "run")
    assert (document["ranks"], document["coverage"], document["incidents"]) == ([], None, [])


def test_a_program_that_sleeps_is_not_said_to_compute(tmp_path):
    result, document = record(tmp_path / "run", "sleep", "1.5")
    asleep = int(re.search(r"asleep (\d+)%", result.stderr)[1]) / 100
    time = document["time"]
    assert time["asleep_s"] > 1.2
    assert asleep == approx(time["asleep_s"] / sum(time.values()), abs=0.011)


@pytest.mark.parametrize("disabled", ["", "switches"])
def test_sleep_between_two_calls_is_not_computation(tmp_path, monkeypatch, disabled):
    monkeypatch.setenv("LAGLINE_DISABLE", disabled)
    script = "import time; open(__file__).read(); time.sleep(2); open(__file__).read()"
    (tmp_path / "nap.py").write_text(script)
    _, document = record(tmp_path / "run", sys.executable, tmp_path / "nap.py")
    assert 1.8 < document["time"]["asleep_s"] < document["wall_s"]
    assert document["time"]["compute_s"] < document["wall_s"] - 1.8


def test_a_pipeline_has_programs_and_a_stripped_one_stands_by_its_name(tmp_path):
    source = """#include <time.h>
        int main() { while (clock() < 300000) for (volatile int i = 0; i < 999999; ++i); }"""
    for name in ["first", "second"]:
        execute("cc", "-s", "-xc", "-", "-o", tmp_path / name, input=source)
    pipeline, flags = ["sh", "-c", "./first | ./second"], ["--sample-rate", "1000"]
    _, document = record(tmp_path / "run", *pipeline, flags=flags, cwd=tmp_path)
    text = lagline("report", tmp_path / "run").stdout
    assert " on 2 processes" in text and "load balance" not in text
    assert re.search(r"rank +program .*\n +0 +(first|second) ", text)
    if source_of(document, "sampling")["active"]:
        assert re.search(r"time: code in (first|second) \d+%, code in ", text)
        assert "the file is stripped" in text


def test_absent_cpu_counters_are_noted_only_on_request(tmp_path):
    record(tmp_path / "run", "true", flags=["--no-cpu-counters"])
    assert "pmu" not in lagline("report", tmp_path / "run").stdout
    assert "pmu is off: switched off" in lagline("report", tmp_path / "run", "--all").stdout


@pytest.mark.parametrize(
    "words, status, remedy",
    [
        (["report"], 1, "no run in this folder"),
        (["report", "nowhere"], 1, "does not exist"),
        (["report", ".", "--json", "--summary"], 2, "give one"),
        (["run", "--counters", "cycels", "true"], 2, "did you mean cycles?"),
        (["run", "OMP_NUM_THREADS=2", "true"], 127, "write `env` before it"),
        (["run", "mpirun -n 2 lmp"], 127, "drop the quotes"),
        (["graph", "."], 1, "not a run"),
        (["graph", ".", "--by", "line"], 2, "function, site or path"),
        (["graph", ".", "--top", "1"], 2, "2 or more"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, words, status, remedy):
    result = lagline(*words, status=status, cwd=tmp_path)
    assert remedy in result.stderr and result.stderr.count("\n") == 1 and result.stdout == ""


def graph(run, *words):
    return json.loads(lagline("graph", run, "--json", *words).stdout)


def test_graph_by_function_joins_sites(tmp_path):
    simulate(tmp_path / "run", "ranks=2", "pattern=collective", "phases=3", "jitter=0.3")
    assert len(graph(tmp_path / "run", "--by", "site")["vertices"]) == 6
    document = graph(tmp_path / "run", "--by", "function")
    names = [vertex["name"] for vertex in document["vertices"]]
    edges = {(names[edge["from"]], names[edge["to"]]): edge for edge in document["edges"]}
    assert {ends: edge["count"] for ends, edge in edges.items()} == {
        ("MPI_Init", "MPI_Wtime"): 2,
        ("MPI_Wtime", "MPI_Wtime"): 8000,
        ("MPI_Wtime", "MPI_Allreduce"): 4000,
        ("MPI_Allreduce", "MPI_Wtime"): 3998,
        ("MPI_Allreduce", "MPI_Finalize"): 2,
    }
    loop = edges["MPI_Wtime", "MPI_Wtime"]
    # Uniform within 30% of 1.25 ms.
    assert (loop["time_s"], loop["stddev_s"]) == approx((10, 0.375e-3 / 3**0.5), rel=0.05)


def test_a_cut_graph_accounts_for_what_it_leaves_out(run):
    whole, cut = graph(run), graph(run, "--top", "6")
    assert (len(cut["vertices"]), cut["left_out_vertices"]) == (6, len(whole["vertices"]) - 6)
    kept_s = sum(part["time_s"] for part in cut["vertices"] + cut["edges"])
    assert kept_s + cut["left_out_s"] == approx(whole["time_s"])
    assert "style=dashed" in lagline("graph", run).stdout


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_reads_a_label_as_text(hostile_run):
    drawn = execute("dot", "-Tjson", input=lagline("graph", hostile_run).stdout)
    assert drawn.stderr == ""
    vertices = json.loads(drawn.stdout)["objects"]
    texts = [step.get("text", "") for vertex in vertices for step in vertex["_ldraw_"]]
    assert any(text.startswith('a\\x1b[2Jb"\\N&l') for text in texts)
