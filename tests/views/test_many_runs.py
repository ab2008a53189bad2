"""What a run knows of how it was made, `lagline list`, and studies of scaling."""

import ctypes
import json
import os
import re
import shutil
import sys

import pytest
from simulator import simulate
from support import ROOT, execute, lagline, mpirun, record, report
from views import CPUS, HOSTILE, build_ring, record_team

KEPT = {"OMP_NUM_THREADS": "3", "NCCL_ALGO": "Ring", "OMP_WAIT_POLICY": "passive"}
SECRETS = {
    "HF_TOKEN": "hush-1",
    "NCCL_AUTH_TOKEN": "hush-2",
    "UCX_IB_PKEY": "hush-3",
    "PYTORCH_DB_password": "hush-4",
    "PYTORCH_MIRROR": "https://hush-5",
    "NCCL_COMM_ID": "hush-6",
}


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    return build_ring(tmp_path_factory.mktemp("ring") / "ring")


def stored_text(run):
    """All that the run holds, unpacked."""
    zstd, room = ctypes.CDLL("libzstd.so.1"), ctypes.create_string_buffer(1 << 22)
    text = b""
    for file in run.iterdir():
        text += (data := file.read_bytes())
        for found in re.finditer(rb"\x28\xb5\x2f\xfd", data):
            rest = data[found.start() :]
            size = zstd.ZSTD_findFrameCompressedSize(rest, ctypes.c_size_t(len(rest)))
            sizes = ctypes.c_size_t(len(room)), ctypes.c_size_t(max(size, 0))
            text += room[: max(0, zstd.ZSTD_decompress(room, sizes[0], rest, sizes[1]))]
    return text.decode(errors="replace")


def test_a_run_knows_how_it_was_made_and_holds_no_secret(tmp_path, ring):
    env = {**KEPT, **SECRETS, "PBS_JOBID": "77.head"}
    command = [*mpirun(2), ring, "60hush-7"]
    setup = record(tmp_path / "run", *command, flags=["--label", "a <b> c"], env=env)[1]["setup"]
    assert (setup["label"], setup["job_id"], setup["arguments"]) == ("a <b> c", "77.head", None)
    variables = {row["name"]: row["values"] for row in setup["variables"]}
    assert {name: variables[name][0] for name in KEPT} == KEPT
    assert variables["PYTORCH_MIRROR"] == ["(withheld)"]
    assert setup["threads"] == 1 and len(setup["cpu_models"]) == 1 and setup["cpus_per_rank"]
    build_id = execute("readelf", "-n", ring).stdout.split("Build ID: ")[1].split()[0]
    assert {"path": str(ring), "build_id": build_id} in setup["libraries"]
    text = stored_text(tmp_path / "run")
    assert "NCCL_ALGO=Ring" in text and "hush" not in text

    flags = ["--keep-args"]
    setup = record(tmp_path / "kept", *command, flags=flags)[1]["setup"]
    assert setup["arguments"] == ["60hush-7"] and setup["label"] is None
    found = json.loads(lagline("diff", tmp_path / "run", tmp_path / "kept", "--json").stdout)
    assert {"name": "NCCL_ALGO", "before": "Ring", "after": None} in found["differences"]
    assert not {"arguments", "label", "ring"} & {row["name"] for row in found["differences"]}


def test_a_rebuild_is_a_difference_and_an_unknown_fact_is_none(tmp_path, ring):
    record(tmp_path / "first", *mpirun(1), ring, 40, env=KEPT)
    record(tmp_path / "second", *mpirun(1), build_ring(tmp_path / "ring", "-O2"), 40, env=KEPT)
    simulate(tmp_path / "bare", "ranks=1", "seconds=1")

    def names(other):
        found = json.loads(lagline("diff", tmp_path / "first", tmp_path / other, "--json").stdout)
        return {row["name"] for row in found["differences"]}

    assert "ring" in names("second")
    assert not set(KEPT) & (names("second") | names("bare"))


@pytest.mark.parametrize("label", ["two\nlines", "a\tb", "x" * 201])
def test_a_label_is_one_short_line(tmp_path, label):
    result = lagline("run", "--label", label, "-o", tmp_path / "run", "--", "true", status=2)
    assert "one line" in result.stderr and not (tmp_path / "run").exists()


def test_runs_are_listed_oldest_first_and_the_newest_is_reported(tmp_path, ring):
    for command in ["list", "report"]:
        assert "no run in this folder" in lagline(command, cwd=tmp_path, status=1).stderr
    assert "cannot list" in lagline("list", tmp_path / "none", status=1).stderr
    simulate(tmp_path / "hung", "hung-rank=2")
    simulate(tmp_path / "whole", "ranks=8")
    lagline("pack", tmp_path / "whole", "-o", tmp_path / "whole.tar")
    shutil.rmtree(tmp_path / "whole")
    (tmp_path / "notes.txt").write_text("no run")
    (tmp_path / "newer").mkdir()
    (tmp_path / "newer" / "lagline-run.txt").write_text("lagline-run 99\n")
    (tmp_path / "cut.lagline").write_bytes((tmp_path / "whole.tar").read_bytes()[:100])
    for name in ["newer", "cut.lagline"]:
        os.utime(tmp_path / name, (1, 1))
    document = record(tmp_path / "a", *mpirun(2), ring, 20, flags=["--label", HOSTILE])[1]

    runs = json.loads(lagline("list", "--json", cwd=tmp_path).stdout)["runs"]
    assert [(run["run"], run["state"], run["rank_count"]) for run in runs] == [
        ("cut.lagline", "unreadable", None),
        ("newer", "unreadable", None),
        ("hung", "incomplete", 4),
        ("whole.tar", "complete", 8),
        ("a", "complete", 2),
    ]
    assert runs[4]["wall_s"] == pytest.approx(document["wall_s"], abs=0.01)
    assert runs[3]["wall_s"] == pytest.approx(report(tmp_path / "whole.tar")["wall_s"], abs=0.01)
    assert "<img src=x" in runs[4]["label"]
    text = lagline("list", cwd=tmp_path).stdout
    assert "\x1b" not in text and "use a newer Lagline" in " ".join(text.split())
    newest = lagline("report", "--json", cwd=tmp_path)
    assert json.loads(newest.stdout)["program"] == "ring" and "here is a\n" in newest.stderr
    os.utime(tmp_path / "newer", (4e9, 4e9))
    assert "use a newer Lagline" in lagline("report", cwd=tmp_path, status=1).stderr


def study(*words):
    return json.loads(lagline("report", *words, "--json").stdout)["scaling"]


def test_strong_and_weak_scaling_follow_from_the_times(tmp_path):
    runs = [tmp_path / str(ranks) for ranks in [2, 4, 8]]
    for run, seconds in zip(runs, [8, 5, 4]):
        simulate(run, f"ranks={run.name}", f"seconds={seconds}")
    walls = [report(run)["wall_s"] for run in runs]
    (strong,), (weak,) = study(*reversed(runs)), study(*runs, "--weak")
    assert [point["cores"] for point in strong["points"]] == [2, 4, 8]
    for growth, wall_s, of_strong, of_weak in zip(
        [1, 2, 4], walls, strong["points"], weak["points"]
    ):
        assert of_strong["speed_up"] == pytest.approx(walls[0] / wall_s)
        assert of_strong["efficiency"] == pytest.approx(walls[0] / wall_s / growth)
        assert of_weak["efficiency"] == pytest.approx(walls[0] / wall_s)
        parts = [of_strong[f"{key}_s"] for key in ["start_and_end", "work", "transfer", "losses"]]
        assert sum(parts) == pytest.approx(wall_s)

    for file in runs[2].glob("*.process"):
        os.truncate(file, file.stat().st_size // 2)
    assert [point["cores"] for point in study(*runs)[0]["points"]] == [2, 4]
    assert "but not for scaling: 1 run" in lagline("report", *runs).stdout
    assert "two or more" in lagline("report", runs[0], "--weak", status=2).stderr


def test_serial_code_and_the_waiting_for_it_stop_the_scaling(tmp_path, ring):
    program = tmp_path / "amdahl"
    execute("mpicc.openmpi", "-O1", "-g", "-o", program, ROOT / "tests" / "views" / "amdahl.c")
    spin = {"OMPI_MCA_mpi_yield_when_idle": "0"}
    for ranks in [1, 2]:
        document = record(tmp_path / str(ranks), *mpirun(ranks), program, env=spin)[1]
        assert document["account"]["start-up"] > 0 and document["account"]["finish"] > 0
    (found,) = study(tmp_path / "1", tmp_path / "2")
    waits = [row for row in found["limits"] if row["frames"][-1] == "MPI_Bcast"]
    assert waits[0]["is_waiting"] and waits[0]["change_s"] > 0.2
    assert found["points"][1]["losses_s"] > 0.2 and found["points"][1]["largest_loss"]

    record(tmp_path / "other", *mpirun(2), ring, 20)
    assert study(tmp_path / "1", tmp_path / "other") == []
    assert "no scaling is shown" in lagline("report", tmp_path / "1", tmp_path / "other").stdout
    result = lagline("report", tmp_path / "1", tmp_path / "other", "--weak", status=1)
    assert "one program" in result.stderr


def test_threads_that_follow_each_other_are_one_core(tmp_path):
    script = """import sys, threading, time
def work():
    while time.thread_time() < 0.5: pass
for _ in range(int(sys.argv[1])):
    thread = threading.Thread(target=work); thread.start(); thread.join()"""
    for threads in ["1", "3"]:
        record(tmp_path / threads, sys.executable, "-c", script, threads)
    assert study(tmp_path / "1", tmp_path / "3") == []


def test_threads_count_beside_one_that_has_a_serial_part(tmp_path):
    script = """import hashlib, sys, threading, time
def work(seconds):
    while time.thread_time() < seconds: hashlib.sha1(bytes(1 << 20))
count = int(sys.argv[1])
others = [threading.Thread(target=work, args=[1.2 / count]) for _ in range(count - 1)]
for thread in others: thread.start()
work(1.2 / count + 1.2)"""
    cpus = ",".join(map(str, CPUS))
    for threads in ["1", "4"]:
        record(tmp_path / threads, "taskset", "-c", cpus, sys.executable, "-c", script, threads)
    (found,) = study(tmp_path / "1", tmp_path / "4")
    assert [point["cores"] for point in found["points"]] == [1, 2]


def test_scripts_are_told_apart_and_threads_count_only_with_cores(tmp_path):
    work = "import time\nwhile time.thread_time() < 0.5: pass\n"
    for name, ranks in [("a", 1), ("a", 2), ("b", 2)]:
        (tmp_path / f"{name}.py").write_text(work)
        record(tmp_path / f"{name}{ranks}", *mpirun(ranks), sys.executable, tmp_path / f"{name}.py")
    assert [each["program"] for each in study(tmp_path / "a1", tmp_path / "a2")] == ["a.py"]
    assert study(tmp_path / "a1", tmp_path / "b2") == []

    for threads in [1, 6]:
        record_team(tmp_path / str(threads), threads, 500)
    (found,) = study(tmp_path / "1", tmp_path / "6")
    assert [point["cores"] for point in found["points"]] == [1, 2]
