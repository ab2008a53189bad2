"""Python's frames in the results of real runs."""

import sys

import pytest
from harm.subjects import built
from python.interpreters import PROGRAMS, UNREADABLE, each_python
from run.subjects import UNPRIVILEGED
from samples.stacks import Stacks, record_stacks
from support import LAGLINE, execute, lagline, mpirun, record, report, source_of

CASES = PROGRAMS / "cases.py"
RANKS = PROGRAMS / "ranks.py"


def line_of(program, comment):
    lines = program.read_text().splitlines()
    return 1 + next(index for index, line in enumerate(lines) if line.endswith(f"# {comment}"))


def place_of(where):
    return where["function"], where["file"], where["line"]


def near(seconds):
    return pytest.approx(seconds, rel=0.35)


@each_python
def test_python_and_native_frames_stand_in_order(run, python):
    _, document, stacks = record_stacks(run, python, CASES, "phases", under=UNPRIVILEGED)
    assert source_of(document, "python")["active"]
    for work in "add", "pack", "sort", "in_kernel":
        assert stacks.time_s("phases", "repeat", work, start="<module>") == near(0.4), work
    assert stacks.time_s("in_kernel", end="(kernel)") > 0.25
    assert stacks.time_s("phases", "nap", end="(asleep: timer)") == near(0.4)
    assert stacks.callers_of("add") == {"repeat", "compare"}

    # A native frame is only ever beneath the function that called it.
    deflating = [stack for stack in stacks.times_s if "deflate" in stack]
    assert deflating and all("pack" in stack for stack in deflating)
    sorting = [stack for stack in stacks.times_s if "qsort_r" in stack and "compare" in stack]
    assert sorting
    assert all(s.index("sort") < s.index("qsort_r") < s.index("compare") for s in sorting)

    add = next(row for row in document["functions"] if row["function"] == "add")
    assert place_of(add) == ("add", str(CASES), line_of(CASES, "add"))
    assert add["total_s"] == near(0.8)


def test_python_is_sampled_where_perf_is_refused(run):
    words = ["run", "-o", run, "--sample-rate", 400, "--", sys.executable, CASES, "phases"]
    lagline_without_perf = [built("wrapper.c"), "refuse-perf"]
    execute(*lagline_without_perf, LAGLINE, *words)
    stacks = Stacks(run)
    assert not source_of(report(run), "sampling")["active"]
    assert stacks.time_s("phases", "repeat", "pack") > 0.2
    assert stacks.time_s("phases", "nap", end="(asleep: timer)") > 0.2


@each_python
def test_two_busy_threads_take_turns_with_the_gil(run, python):
    threads = record_stacks(run, python, CASES, "contend")[1]["python_threads"]
    assert len(threads) == 3 and threads[0]["awaits_gil_s"] < 0.2
    for thread in threads[1:]:
        assert thread["holds_gil_s"] == near(0.6) and thread["awaits_gil_s"] > 0.25


@each_python
def test_collecting_and_importing_have_their_seconds(run, python):
    (thread,) = record_stacks(run, python, CASES, "housekeeping")[1]["python_threads"]
    assert thread["gc_s"] == near(0.8) and thread["import_s"] == near(0.45)
    assert thread["awaits_gil_s"] == 0


def test_a_spoilt_state_is_dropped_and_counted(run):
    _, document, stacks = record_stacks(run, sys.executable, CASES, "spoil")
    assert document["sampling"]["dropped"] > 20
    assert stacks.time_s("add") == 0 and stacks.time_s("spoil", "repeat", "pack") > 0.2


@pytest.mark.parametrize(
    "case, disabled, reason", [("shield", "", "may not be read"), ("contend", "python", "off")]
)
def test_without_its_frames_the_reason_is_given(run, case, disabled, reason):
    under = ["env", f"LAGLINE_DISABLE={disabled}", *UNPRIVILEGED]
    _, document, stacks = record_stacks(run, sys.executable, CASES, case, under=under)
    source = source_of(document, "python")
    assert not source["active"] and reason in source["reason"]
    assert stacks.time_s("add") == 0


@pytest.mark.parametrize("python", UNREADABLE)
def test_an_unknown_interpreter_has_native_frames_and_a_reason(run, python):
    busy = "import os\nwhile os.times()[0] < 0.5: sum(range(10000))"
    _, document, stacks = record_stacks(run, python, "-c", busy)
    source = source_of(document, "python")
    assert not source["active"] and "can" in source["reason"]
    assert stacks.time_s() > 0.3 and stacks.time_s("<module>") == 0


def test_a_program_that_loads_python_keeps_its_own_callers(run, tmp_path):
    library = f"libpython3.{sys.version_info.minor}.so.1.0"
    execute("cc", "-g", PROGRAMS / "embeds.c", "-o", tmp_path / "embeds", "-ldl")
    stacks = record_stacks(run, tmp_path / "embeds", library)[2]
    assert stacks.time_s("main", "run_script", "<module>", "script") > 0.2


def test_imbalance_and_its_call_name_their_python_lines(run):
    document = record_stacks(run, *mpirun(2), sys.executable, RANKS, "uneven")[1]
    (finding,) = [each for each in document["findings"] if each["kind"] == "imbalance"]
    assert place_of(finding["where"]) == ("apply_boundary", str(RANKS), line_of(RANKS, "boundary"))
    site = next(site for site in document["sites"] if site["name"] == "MPI_Allreduce")
    assert [frame["function"] for frame in site["path"]] == ["residual", "uneven", "<module>"]
    assert site["path"][0]["line"] == line_of(RANKS, "reduction")
    assert document["edges"][0]["where"]["function"] == "apply_boundary"


def test_lines_that_share_a_native_site_are_told_apart(run):
    spinning = [*mpirun(2), "--mca", "mpi_yield_when_idle", 0]
    document = record_stacks(run, *spinning, sys.executable, RANKS, "two_barriers")[1]
    times_s = {
        row["line"]: row["time_s"] for row in document["python_calls"] if "Barrier" in row["name"]
    }
    assert times_s[line_of(RANKS, "long wait")] > times_s[line_of(RANKS, "short wait")] > 0.1
    site = next(site for site in document["sites"] if site["name"] == "MPI_Barrier")
    assert site["path"][0]["module"] != "python"


def test_stopped_ranks_stand_at_python_lines(run):
    document = record(run, *mpirun(2), sys.executable, RANKS, "hang", status=None)[1]
    waiting, stuck = (rank["where"] for rank in document["ranks"])
    assert place_of(waiting) == ("residual", str(RANKS), line_of(RANKS, "reduction"))
    assert place_of(stuck) == ("never_ends", str(RANKS), line_of(RANKS, "stuck"))
    assert [frame["function"] for frame in stuck["stack"]][-3:] == [
        "never_ends",
        "hang",
        "<module>",
    ]
    assert f"never_ends:{stuck['line']}" in lagline("report", run).stdout
