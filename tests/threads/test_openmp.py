"""Parallel regions under GCC's runtime and under LLVM's."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from support import calls_of, execute, lagline, mpirun, record, source_of
from threads import PASSIVE, PROGRAMS, built, counts_of, unharmed

JOIN = "omp implicit barrier"


def library(name):
    if shutil.which("clang") is None:
        pytest.skip("clang is not installed")
    path = execute("clang", f"-print-file-name={name}").stdout.strip()
    return Path(path).resolve()


def region_in(document, function):
    (region,) = (row for row in document["parallel_regions"] if function in row["name"])
    return region


def check_counts(document):
    counts = counts_of(document, "openmp")
    assert (counts["omp fork"], counts[JOIN], counts["omp barrier"]) == (25, 25, 25 * 3 * 3)
    region = region_in(document, "three_barriers")
    assert counts[region["name"]] == region["count"] == 25
    assert len(region["threads"]) == 3
    assert source_of(document, "openmp")["active"]


def test_regions_and_barriers_are_counted_exactly(run, compiler):
    document = unharmed(run, built(compiler, "teams.c"), "counts")
    check_counts(document)
    assert "pthread_cond_wait" not in counts_of(document, "thread")
    assert "three_barriers" in lagline("report", run).stdout


def test_a_program_that_binds_at_load(run):
    check_counts(unharmed(run, built("gcc", "teams.c", "-fno-plt", "-Wl,-z,now"), "counts"))


def test_llvms_runtime_under_gccs_code_counts_once(run):
    env = {"LD_PRELOAD": library("libomp.so.5")}
    check_counts(unharmed(run, built("gcc", "teams.c"), "counts", env=env))


@pytest.mark.parametrize("scenario, regions", [("loops", 7), ("cancel", 1), ("recursion", 1)])
def test_constructs_work_as_before(run, compiler, scenario, regions):
    env = {"OMP_CANCELLATION": "true"}
    document = unharmed(run, built(compiler, "teams.c"), scenario, env=env)
    assert counts_of(document, "openmp")[JOIN] == regions


def test_a_fork_before_and_within_a_region(run, compiler):
    program = built(compiler, "teams.c")
    result, _ = record(run, program, "forks", env=PASSIVE)
    assert result.stdout == execute(program, "forks", env=PASSIVE).stdout


def test_tasks_in_a_barrier_are_work(run, compiler):
    region = region_in(unharmed(run, built(compiler, "teams.c"), "tasks"), "tasks")
    assert region["count"] == 1
    assert sum(thread["work_s"] for thread in region["threads"]) >= 0.195


def test_a_taskwait_with_dependences(run, compiler):
    document = unharmed(run, built(compiler, "teams.c"), "depend")
    assert counts_of(document, "openmp")["omp taskwait"] >= 7


def test_each_threads_share(run, compiler):
    region = region_in(unharmed(run, built(compiler, "teams.c"), "uneven"), "uneven")
    first, second = region["threads"]
    assert first["work_s"] >= 0.099 and second["work_s"] >= 0.299
    for thread in region["threads"]:
        assert thread["work_s"] + thread["wait_s"] == pytest.approx(region["time_s"], rel=0.01)


def test_a_regions_time_includes_the_start_of_its_team(run, compiler):
    document = unharmed(run, built(compiler, "teams.c"), "uneven")
    region, calls = region_in(document, "uneven"), calls_of(document, 0, "openmp")
    # These are often equal, so they are added as the whole nanoseconds that were recorded.
    whole, inside, fork = (
        round(row["time_s"] * 1e9) for row in (region, calls[region["name"]], calls["omp fork"])
    )
    assert fork > 0 and whole >= inside + fork
    assert region["time_s"] >= max(thread["work_s"] for thread in region["threads"])


def test_nested_teams_do_not_use_up_the_threads(run, compiler):
    document = unharmed(run, built(compiler, "teams.c"), "nested")
    assert counts_of(document, "openmp")[JOIN] >= 400 * 3
    assert len(document["threads"]) < 100


def test_a_team_of_one_is_under_the_budget(run, compiler):
    document = unharmed(run, built(compiler, "teams.c"), "alone")
    region, calls = region_in(document, "brief_region"), calls_of(document, 0, "openmp")
    assert region["estimated"] and calls[region["name"]]["estimated"]
    assert region["count"] == 1_000_000 and len(region["threads"]) == 2
    assert {calls[name]["count"] for name in (region["name"], "omp fork", JOIN)} == {1_000_000}
    assert calls["omp barrier"]["count"] == 5 and calls["omp idle"]["count"] >= 4
    # The long one is known to have lasted since the observer's next look, at most 0.1 s later.
    assert region["time_s"] >= 0.35


@pytest.mark.parametrize("flags", [[], ["--trace"]])
def test_one_thread_by_default_is_spared_unless_traced(run, compiler, flags):
    program, env = built(compiler, "teams.c"), {"OMP_NUM_THREADS": 1}
    document = unharmed(run, program, "by-default", flags=flags, env=env)
    region = region_in(document, "by_default")
    # Those that were timed at first are no count of the steps.
    assert "steps" not in document or document["steps"]["count"] == 1_500_000
    assert region["count"] == 1_500_000 and "by_default" in region["where"]["function"]
    assert region.get("estimated", False) == (not flags)
    row = r"by_default\S* +openmp +1,500,000 +\S+ m?s +([\d.]+)%"
    share = re.search(row, lagline("report", run).stdout)
    rank, own_s = document["ranks"][0], calls_of(document, 0, "openmp")[region["name"]]["time_s"]
    whole_s = rank["compute_s"] + rank["asleep_s"] + rank["sync_s"] + rank["io_s"]
    assert float(share[1]) == pytest.approx(100 * own_s / whole_s, abs=0.1)


def test_no_openmp(run, compiler):
    document = unharmed(run, built(compiler, "teams.c"), "counts", flags=["--no-openmp"])
    assert counts_of(document, "openmp") == {}
    assert "--no-openmp" in source_of(document, "openmp")["reason"]


@pytest.mark.parametrize("how", ["named", "library", "executable"])
def test_another_tool_keeps_the_tool_interface(run, how):
    tool = built("clang", "tool.c", "-shared", "-fPIC")
    flags = {"named": (), "library": (tool,), "executable": (PROGRAMS / "tool.c",)}
    env = {**PASSIVE, "OMP_TOOL_LIBRARIES": tool if how == "named" else ""}
    result, document = record(run, built("clang", "teams.c", *flags[how]), "counts", env=env)
    assert "the tool saw 25 regions" in result.stdout
    source = source_of(document, "openmp")
    assert not source["active"] and "another tool" in source["reason"]


def wheel(folder, letter, *flags):
    """A library with a libgomp of its own under another name, as auditwheel makes them."""
    name = f"libgom{letter}.so.1"
    system = Path(execute("gcc", "-print-file-name=libgomp.so.1").stdout.strip())
    plugin = built("gcc", "plugin.c", "-shared", "-fPIC", "-Wl,-rpath,$ORIGIN", *flags)
    for source, target in ((system, name), (plugin, f"{letter}.so")):
        (folder / target).write_bytes(source.read_bytes().replace(b"libgomp.so.1", name.encode()))
    return folder / f"{letter}.so"


# The second library's runtime becomes global after the first has been bound to its own.
TWO_LIBRARIES = """
import ctypes, os, sys
first = ctypes.CDLL(sys.argv[1])
second = ctypes.CDLL(sys.argv[2], getattr(os, sys.argv[3]))
for _ in range(5):
    print(first.team_numbers(second.mark_all), second.team_numbers(first.mark_all))
    first.mark_all(), second.mark_all()
print(first.marks_made(), second.marks_made())
"""


@pytest.mark.parametrize("scope", ["RTLD_LOCAL", "RTLD_GLOBAL"])
def test_each_library_keeps_its_own_runtime(run, tmp_path, scope):
    first, second = wheel(tmp_path, "a"), wheel(tmp_path, "b", "-Wl,-Bsymbolic")
    document = unharmed(run, sys.executable, "-c", TWO_LIBRARIES, first, second, scope)
    assert counts_of(document, "openmp")[JOIN] == 10


def test_gccs_and_llvms_runtime_in_one_process(run, tmp_path):
    first, second = wheel(tmp_path, "a"), built("clang", "plugin.c", "-shared", "-fPIC")
    document = unharmed(run, sys.executable, "-c", TWO_LIBRARIES, first, second, "RTLD_LOCAL")
    assert counts_of(document, "openmp")[JOIN] == 10


def test_regions_in_a_librarys_constructor(run, tmp_path):
    script = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).marks_made())"
    document = unharmed(run, sys.executable, "-c", script, wheel(tmp_path, "a", "-DAT_LOAD"))
    assert counts_of(document, "openmp")[JOIN] == 2


def test_a_program_that_looks_for_a_runtime_and_has_none(run):
    script = """
import ctypes
body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(print)
ctypes.CDLL(None).GOMP_parallel(body, ctypes.c_void_p(7), 4, 0)"""
    assert lagline("run", "-o", run, "--", sys.executable, "-c", script).stdout == "7\n"


def test_mpi_within_regions_and_tasks(run):
    document = unharmed(run, *mpirun(2), built("mpicc.openmpi", "hybrid.c"))
    for rank in (0, 1):
        mpi = calls_of(document, rank)
        assert mpi["MPI_Allreduce"]["count"] == mpi["MPI_Barrier"]["count"] == 20
        assert mpi["MPI_Barrier"]["time_s"] > 0
        assert calls_of(document, rank, "openmp")[JOIN]["count"] == 20
        assert calls_of(document, rank, "thread") == {}


def test_a_trace_shows_the_regions_by_name(run, tmp_path):
    record(run, built("gcc", "teams.c"), "counts", flags=["--trace"], env=PASSIVE)
    lagline("export", run, "--format", "perfetto", "-o", tmp_path / "trace")
    assert b"parallel three_barriers" in (tmp_path / "trace").read_bytes()
