"""Steps, found without annotation."""

import sys

import pytest
from support import ROOT, execute, lagline, mpirun, record, report
from training_support import PROGRAMS


@pytest.fixture(scope="module")
def solver(tmp_path_factory):
    program = tmp_path_factory.mktemp("steps") / "solver"
    execute("mpicc.openmpi", "-O1", "-g", "-fno-inline", "-o", program, PROGRAMS / "solver.c")
    return program


def test_lammps(tmp_path):
    lammps = ["lmp", "-in", ROOT / "bench" / "lammps" / "in.melt", "-var", "steps", "200"]
    _, document = record(tmp_path / "run", *mpirun(2), *lammps, "-log", "none", "-screen", "none")
    assert document["steps"]["count"] == pytest.approx(200, abs=1)


def test_a_stage_that_some_steps_leave_out_is_no_step():
    """LAMMPS's 200 steps on crowded cores, which made 361 exchanges seem to come evenly."""
    assert report(ROOT / "tests" / "training" / "runs" / "lammps-crowded")["steps"]["count"] == 200


def test_stages_are_no_steps_and_slow_steps_show_their_code(tmp_path, solver):
    result, document = record(tmp_path / "run", *mpirun(2), solver, 120, "remesh")
    steps = document["steps"]
    assert steps["count"] == 120 and "120 steps of" in result.stderr
    assert steps["median_s"] == pytest.approx(float(result.stdout), rel=0.2)
    assert steps["p99_s"] > 0.1 and steps["slow"]["extra_s"] > 1
    assert steps["slow"]["where"]["function"] == "remesh"
    assert "in those, remesh had" in " ".join(lagline("report", tmp_path / "run").stdout.split())


def test_steps_that_grow(tmp_path, solver):
    result, document = record(tmp_path / "run", *mpirun(2), solver, 60, "grow")
    steps = document["steps"]
    assert steps["count"] == 60 and steps["late_median_s"] > 2 * steps["early_median_s"]
    assert "and in the end" in " ".join(result.stderr.split())


def test_a_program_with_no_loop_has_no_steps(tmp_path):
    _, document = record(tmp_path / "run", sys.executable, "-c", "sum(range(30_000_000))")
    assert "steps" not in document


def test_waits_that_some_passes_need_are_no_steps(run):
    script = """import threading
for step in range(90):
    done = threading.Lock(); done.acquire()
    threading.Timer(0.02, done.release).start() if step % 3 == 0 else done.release()
    done.acquire()"""
    assert record(run, sys.executable, "-c", script)[1].get("steps") is None
