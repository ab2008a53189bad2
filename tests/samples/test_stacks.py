"""Each sample has its true callers, or says that it has none."""

import shutil

import pytest
from run.subjects import UNPRIVILEGED
from samples.stacks import CUT, STACKED, record_stacks
from support import execute, mpirun

FORTRAN = """
module steps
contains
  recursive subroutine kernel(seconds)
    real :: seconds, start, now
    real(8), volatile :: work(40000)
    call cpu_time(start)
    work = 1
    do
      work = sqrt(work + 1)
      call cpu_time(now)
      if (now > start + seconds) exit
    end do
  end subroutine
  recursive subroutine solve(n)
    real(8), volatile :: automatic(n)
    automatic(1) = 0
    call kernel(0.01)
    automatic(n) = 0
  end subroutine
end module
program huge
  use steps
  do i = 1, 60
    call solve(50000 + i)
  end do
end program
"""


def stacks_of(run, mode, **options):
    return record_stacks(run, STACKED, mode, **options)[2]


@pytest.mark.parametrize("under", [[], UNPRIVILEGED], ids=["as is", "unprivileged"])
def test_a_function_has_the_callers_that_called_it(run, under):
    stacks = stacks_of(run, "callers", under=under)
    assert stacks.time_s("two_callers", "often", "leaf", start="main") == pytest.approx(
        0.6, abs=0.1
    )
    assert stacks.time_s("two_callers", "seldom", "folded_in", "leaf") == pytest.approx(
        0.2, abs=0.1
    )
    assert stacks.callers_of("leaf") == {"often", "folded_in"}


def test_huge_frames_get_their_own_callers_or_none(run):
    stacks = stacks_of(run, "huge")
    assert stacks.callers_of("huge_frame") <= {"huge_caller", CUT}
    assert stacks.callers_of("other_huge_frame") <= {"other_huge_caller", CUT}
    assert stacks.time_s("huge_frames", "huge_caller", "huge_frame", start="main") > 0.3
    assert stacks.time_s("huge_frames", "other_huge_caller", start="main") > 0.2


@pytest.mark.skipif(not shutil.which("gfortran"), reason="needs gfortran")
def test_fortran_arrays_on_the_stack_do_not_cut_it(run, tmp_path):
    (tmp_path / "huge.f90").write_text(FORTRAN)
    flags = ["-O2", "-fno-inline", "-fstack-arrays"]
    execute("gfortran", *flags, "huge.f90", "-o", "huge", cwd=tmp_path)
    stacks = record_stacks(run, tmp_path / "huge")[2]
    assert stacks.time_s("MAIN__", "steps::solve", "steps::kernel", start="main") > 0.3
    assert stacks.callers_of("steps::kernel") <= {"steps::solve", CUT}


def test_a_recursion_stands_once_and_a_very_long_stack_says_that_it_is_cut(run):
    stacks = stacks_of(run, "recursion")
    assert stacks.time_s("recurse", "descend", "leaf", start="main") > 0.1
    assert stacks.time_s("ping", "leaf", start=CUT) == pytest.approx(0.3, abs=0.08)
    assert stacks.time_s("ping", start="main") == 0


def test_signal_handlers_and_the_vdso_are_walked_through(run):
    stacks = stacks_of(run, "unusual")
    for function in ("on_own_stack", "on_other_stack"):
        handled = [time_s for s, time_s in stacks.times_s.items() if {function, "handler"} < set(s)]
        assert sum(handled) > 0.15
    assert stacks.time_s("unusual_frames", "read_clock", start="main") == pytest.approx(
        0.3, abs=0.08
    )


def test_a_garbled_stack_is_cut_and_gets_no_caller_of_another(run):
    result, document, stacks = record_stacks(run, STACKED, "garbled")
    assert "garbled done" in result.stdout and document["complete"]
    assert stacks.time_s(CUT, "garble", "leaf") == pytest.approx(0.4, abs=0.1)
    assert stacks.callers_of("garble") <= {CUT, "garbled"}


def test_a_program_that_was_stripped_and_removed_keeps_its_callers(run, tmp_path):
    program = shutil.copy(STACKED, tmp_path / "bare")
    execute("strip", program)
    symbols = execute("nm", "--defined-only", STACKED).stdout.splitlines()
    starts = {name: int(address, 16) for address, _, name in map(str.split, symbols)}
    script = 'exec 9<"$0"; rm "$0"; exec /proc/self/fd/9 callers'
    stacks = record_stacks(run, "sh", "-c", script, program)[2]
    path = [f"bare+{starts[name]:#x}" for name in ("two_callers", "often", "leaf")]
    assert stacks.time_s(*path) > 0.4


@pytest.mark.parametrize("mode, rate", [("teams", 400), ("uneven-teams", 100)])
def test_a_workers_stack_hangs_under_the_code_that_started_its_work(run, mode, rate):
    stacks = stacks_of(run, mode, rate=rate)
    for phase, cpu_s in [("first_phase", 0.8), ("second_phase", 0.4)]:
        working = [t for stack, t in stacks.times_s.items() if {phase, "leaf"} < set(stack)]
        assert sum(working) == pytest.approx(cpu_s, abs=0.15)
    assert stacks.time_s("leaf", start="main") == pytest.approx(stacks.time_s("leaf"))


@pytest.mark.skipif(not shutil.which("mpicc.openmpi"), reason="needs Open MPI")
def test_an_intercepted_call_stands_by_its_name_and_lagline_stays_out(run, tmp_path):
    source = """#include <mpi.h>
        #include <unistd.h>
        int main() {
          int rank;
          MPI_Init(0, 0);
          MPI_Comm_rank(MPI_COMM_WORLD, &rank);
          if (rank == 0) usleep(500000);
          MPI_Barrier(MPI_COMM_WORLD);
          return MPI_Finalize();
        }"""
    execute("mpicc.openmpi", "-xc", "-", "-o", tmp_path / "late", input=source)
    stacks = record_stacks(run, *mpirun(2), tmp_path / "late")[2]
    assert stacks.time_s("main", "MPI_Barrier") > 0
    # Built without optimisation, its frame hangs on the frame pointer.
    assert stacks.time_s("main", "usleep", start="main", end="(asleep: timer)") > 0.3
    assert not any("lagline" in frame for stack in stacks.times_s for frame in stack)
