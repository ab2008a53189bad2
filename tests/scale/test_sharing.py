"""`lagline report` under a launcher: the ranks share the work, and the result is the same."""

import json
import re
import shutil
from pathlib import Path

import pytest
from kokkos.built import WITH_MPI, needs_kokkos, needs_mpi
from simulator import simulate
from support import BUILD, LAGLINE, ONE_CORE, ROOT, execute, lagline, mpirun, record

on_each_mpi = pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
# On a busy machine ranks start far apart.
PATIENT = {"LAGLINE_PEER_WAIT_S": 30}
HASTY = {"LAGLINE_PEER_WAIT_S": 0.2}
RANK = "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"
GPU_RUNS = ROOT / "tests" / "cuda" / "runs"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharing") / "run"
    words = "ranks=24 ranks-per-host=4 seconds=3 step=0.02 label=solve write-every=5 trace=1"
    simulate(folder, *words.split(), "hog=9:1:2:0.5", "skew=0.01")
    return folder


@pytest.fixture(scope="module")
def summary(run):
    return lagline("report", run, "--summary").stdout


def expect_shared_and_equal(launcher, *arguments):
    shared = execute(*launcher, LAGLINE, "report", *arguments, "--timing", env=PATIENT)
    elsewhere = re.findall(r"(\d+) of them on other ranks", shared.stderr)
    assert sum(map(int, elsewhere)) > 0, shared.stderr
    assert shared.stdout == lagline("report", *arguments).stdout
    return shared.stdout


def test_the_program_needs_no_mpi():
    assert "mpi" not in execute("ldd", LAGLINE).stdout


def test_one_core_gives_the_same_as_all(run):
    alone = execute(*ONE_CORE, LAGLINE, "report", run, "--json").stdout
    assert alone == lagline("report", run, "--json").stdout


@pytest.mark.parametrize("mpi, ranks", [("openmpi", 3), ("mpich", 2)])
def test_a_simulated_run(run, mpi, ranks):
    document = json.loads(expect_shared_and_equal(mpirun(ranks, mpi), run, "--json"))
    assert document["incidents"][0]["ranks"] == [9]
    assert document["wait_chains"]


def test_a_page_is_written_once(run, tmp_path):
    execute(*mpirun(2), LAGLINE, "report", run, "--html", tmp_path / "shared.html", env=PATIENT)
    lagline("report", run, "--html", tmp_path / "alone.html")
    assert (tmp_path / "shared.html").read_bytes() == (tmp_path / "alone.html").read_bytes()


def test_a_real_run_with_every_cpu_domain(tmp_path):
    source, program = Path(__file__).parent / "all_domains.c", tmp_path / "all_domains"
    flags = ["-O1", "-g1", "-fopenmp", "-pthread", f"-I{ROOT}/include"]
    execute("mpicc.openmpi", *flags, source, "-o", program)
    options = {"flags": ["--trace"], "cwd": tmp_path, "env": {"OMP_WAIT_POLICY": "passive"}}
    _, document = record(tmp_path / "run", *mpirun(2), program, **options)
    assert {call["domain"] for call in document["calls"]} >= {
        "mpi",
        "user",
        "io",
        "thread",
        "openmp",
    }
    expect_shared_and_equal(mpirun(3), tmp_path / "run", "--json")


@needs_kokkos
@needs_mpi
def test_a_real_kokkos_run(tmp_path):
    _, document = record(tmp_path / "run", *mpirun(2), WITH_MPI, "before")
    assert document["regions"]
    expect_shared_and_equal(mpirun(2, "mpich"), tmp_path / "run", "--json")


@pytest.mark.parametrize("name", ["victim", "pytorch", "counts-with-counters"])
def test_real_gpu_runs(name):
    expect_shared_and_equal(mpirun(2, "mpich"), GPU_RUNS / name, "--json")


def test_many_runs_with_damage_and_a_hang(run, tmp_path):
    damaged = shutil.copytree(run, tmp_path / "damaged")
    first, second = sorted(damaged.glob("*.process"))[:2]
    first.write_bytes(b"")
    second.write_bytes(second.read_bytes()[:-2000])
    simulate(tmp_path / "hung", "ranks=6", "seconds=1", "hung-rank=2")
    runs = [run, damaged, tmp_path / "hung", tmp_path / "absent"]
    assert "skipped" in expect_shared_and_equal(mpirun(2), *runs)
    assert "1 of 24 process files cannot be read" in expect_shared_and_equal(mpirun(2), damaged)


def with_faulty_rank(mpi, fault, *arguments, **options):
    command = [LAGLINE, "report", *arguments]
    preload = f"LD_PRELOAD={BUILD}/tests/scale/libfailing_reader.so"
    faulty = ["-n", 1, "env", preload, f"READER_FAULT={fault}", *command]
    return execute(*mpirun(1, mpi), *command, ":", *faulty, **options)


def test_what_a_rank_cannot_read_is_read_by_rank_0(run, summary):
    result = with_faulty_rank("openmpi", "blind", run, "--summary", "--timing", env=PATIENT)
    assert result.stdout == summary
    assert " 0 of them on other ranks" in result.stderr


def test_a_rank_that_stalls_does_not_hold_up_the_report(run, summary):
    wait = {"LAGLINE_PEER_WAIT_S": 2}
    result = with_faulty_rank("openmpi", "stall", run, "--summary", env=wait, status=None)
    assert result.stdout.startswith(summary)


@on_each_mpi
def test_a_rank_that_dies_ends_the_job(run, mpi):
    result = with_faulty_rank(mpi, "die", run, "--summary", env=PATIENT, status=None)
    assert result.returncode != 0


def test_an_error_is_given_once(tmp_path):
    result = execute(*mpirun(2, "mpich"), LAGLINE, "report", tmp_path / "no", env=PATIENT, status=1)
    assert result.stderr.count("does not exist") == 1


@on_each_mpi
def test_one_rank_alone_does_not_wait_for_the_others(run, summary, mpi):
    script = f'if [ {RANK} = 1 ]; then "$0" report "$1" --summary; fi'
    result = execute(*mpirun(2, mpi), "sh", "-c", script, LAGLINE, run, env=HASTY)
    assert result.stdout == summary
    assert "only 1 of the 2 ranks" in result.stderr


def test_ranks_that_ask_for_different_things_each_get_theirs(run, summary):
    script = f'"$0" report "$1" --summary $([ {RANK} = 1 ] && echo --all)'
    result = execute(*mpirun(2, "mpich"), "sh", "-c", script, LAGLINE, run, env=HASTY)
    assert result.stdout == 2 * summary


@on_each_mpi
def test_a_script_that_reports_twice_on_all_ranks(run, summary, mpi):
    script = '"$0" report "$1" --summary && "$0" report "$1" --summary'
    result = execute(*mpirun(2, mpi), "sh", "-c", script, LAGLINE, run, env=PATIENT)
    assert result.stdout == 2 * summary


def test_a_batch_script_is_no_launch(run, summary):
    batch = {"SLURM_JOB_ID": 7, "SLURM_PROCID": 0, "SLURM_NTASKS": 64, "SLURM_GTIDS": 0}
    result = lagline("report", run, "--summary", env=batch)
    assert (result.stdout, result.stderr) == (summary, "")


def test_a_script_with_one_rank_on_each_host_works_alone(run, summary):
    step = {"SLURM_STEP_ID": 0, "SLURM_PROCID": 2, "SLURM_NTASKS": 4, "SLURM_GTIDS": 2}
    result = execute("sh", "-c", '"$0" report "$1" --summary; true', LAGLINE, run, env=step)
    assert result.stdout == summary
    assert "works alone" in result.stderr


@pytest.mark.parametrize("library", ["/no/such/libmpi.so", "libm.so.6", "libmpi.so.40"])
def test_without_a_fitting_mpi_rank_0_does_the_work(run, summary, library):
    chosen = {**PATIENT, "LAGLINE_MPI_LIBRARY": library}
    result = execute(*mpirun(2, "mpich"), LAGLINE, "report", run, "--summary", env=chosen)
    assert result.stdout == summary
    assert result.stderr.count("rank 0 does all the work") == 1


def test_no_mpi_makes_each_rank_report(run, summary):
    result = execute(*mpirun(2, "mpich"), LAGLINE, "report", run, "--summary", "--no-mpi")
    assert (result.stdout, result.stderr) == (2 * summary, "")


def test_under_slurm(run, summary):
    script = """
        for interface in pmix pmi2 none; do
          srun --mpi=$interface -n 2 "$0" report "$1" --summary --timing || exit 1
        done"""
    stage = ROOT / "scripts" / "stage-slurm"
    result = execute(stage, "sh", "-c", script, LAGLINE, run, env=PATIENT, status=None)
    if result.returncode == 77:
        pytest.skip(result.stderr)
    assert (result.returncode, result.stdout) == (0, 3 * summary), result.stderr
    elsewhere = re.findall(r"(\d+) of them on other ranks", result.stderr)
    assert [count != "0" for count in elsewhere] == [True, True, False], result.stderr
    assert "--mpi=pmix" in result.stderr
