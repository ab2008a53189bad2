"""The table of costs runs, and gives a figure only for a tool that recorded the calls."""

import json
import shutil
import sys

import pytest
from support import LAGLINE, ROOT, execute


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    cache = tmp_path_factory.mktemp("programs")

    def run(*arguments, **options):
        common = ["--lagline", LAGLINE, "--cache", cache, "--quick", "--repeats", 1]
        command = [sys.executable, "-B", "-m", "table", *common, *arguments]
        return execute(*command, cwd=ROOT / "bench", **options)

    return run


needs_mpi = pytest.mark.skipif(not shutil.which("mpicxx.openmpi"), reason="needs Open MPI")


@needs_mpi
def test_each_figure_has_its_calls_checked(table):
    result = table("--only", "mpi.nonblocking", "--tools", "lagline", "trace", "mpip", "--json")
    (row,) = json.loads(result.stdout)["rows"]
    cells = {(cell["tool"], cell["mode"]): cell for cell in row["cells"]}
    for mode in ("profile", "trace"):
        assert cells["Lagline", mode]["calls_checked"] == 3 * 31 * 1000
    assert len(row["floor"]["runs"]) == 2
    assert "MPIP=PREFIX" in cells["mpiP", "profile"]["unavailable"]


@needs_mpi
def test_a_tool_that_records_nothing_does_not_look_free(table, tmp_path):
    execute("gcc", "-shared", "-x", "c", "/dev/null", "-o", tmp_path / "libmpiP.so")
    arguments = ["--only", "mpi.allreduce", "--tools", "lagline", "mpip", "--mpip", tmp_path]
    text = table(*arguments, env={"LAGLINE_DISABLE": "mpi"}, status=1).stdout
    assert text.count("FAILED") == 3
    assert "Lagline: it counted 0 of 31,000 calls of MPI_Allreduce" in text
    assert "mpiP: it wrote 0 files named *.mpiP, so it was not attached" in text


@pytest.mark.parametrize(
    "option, said",
    [
        ("--mpip", "MPIP: {} holds no libmpiP.so"),
        ("--caliper", "CALIPER: {} holds no libcaliper.so"),
        ("--lagline", "{} is not a program"),
        ("--only", "there is no row '{}'"),
    ],
)
def test_bad_usage_is_one_clear_line(table, tmp_path, option, said):
    (line,) = table(option, tmp_path, status=2).stderr.splitlines()
    assert said.format(tmp_path) in line
