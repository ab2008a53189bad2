"""What fits within a limit, or on a small stack, still fits when it is recorded."""

import resource

import pytest
from harm.subjects import MB, after, built, compare, file_of, mpi_program, same_as_alone
from run.subjects import counts
from support import mpirun, report

# The limit, the program's words, and whether it leaves room to record.
LIMITS = [
    ("-s 1000000 -v 2000000", ["malloc", "1500"], True),
    ("-v 100000", ["malloc", "70"], False),
    ("-d 20000", ["threads"], False),
    ("-f 1", ["nothing"], False),
    ("-n 8", ["open"], True),
    ("-u 1", ["nothing"], True),
    ("-l 0", ["nothing"], True),
]
on_each_limit = pytest.mark.parametrize(
    "limit, words, has_room", LIMITS, ids=[limit for limit, _, _ in LIMITS]
)


@pytest.fixture
def program():
    return built("limits.c")


def hard_limit(name):
    value = resource.getrlimit(name)[1]
    return float("inf") if value == resource.RLIM_INFINITY else value


def ulimit(options):
    if "-s" in options and hard_limit(resource.RLIMIT_STACK) < 1000 * MB:
        pytest.skip("the stack has a hard limit")
    return after(f"ulimit {options}")


def assert_all_is_counted(run):
    document = report(run)
    assert file_of(document, "data")["write_bytes"] == 100
    assert document["complete"], document["problems"]


# Root is exempt from some limits.
@on_each_limit
def test_a_limit_within_the_job(user, program, limit, words, has_room):
    command = [*ulimit(limit), program, *words]
    compare(user.run, *command, under=user.under, lagline=user.lagline, may_warn=not has_room)
    if has_room:
        assert_all_is_counted(user.run)


@on_each_limit
def test_a_limit_on_lagline_too_never_stops_the_job(user, program, limit, words, has_room):
    under = [*user.under, *ulimit(limit)]
    output = compare(user.run, program, *words, under=under, lagline=user.lagline, may_warn=True)
    assert output.endswith(f"{words[0]} done\n")


def test_limits_lowered_at_run_time(user, program):
    compare(user.run, program, "setrlimit", under=user.under, lagline=user.lagline, may_warn=True)
    assert_all_is_counted(user.run)


@pytest.mark.parametrize("which", ["current", "future", "current+future"])
def test_mlockall_without_privileges(user, program, which):
    if hard_limit(resource.RLIMIT_MEMLOCK) < 8 * MB:
        pytest.skip("needs the usual 8 MB of locked memory")
    under = [*user.under, *ulimit("-l 8192")]
    compare(user.run, program, "mlockall", which, under=under, lagline=user.lagline)
    assert_all_is_counted(user.run)
    assert counts(report(user.run)) == {"locked": 10}


@pytest.mark.parametrize("mode", ["coroutine", "child", "fork", "exec", "thread"])
def test_files_and_waits_on_a_small_stack(run, mode):
    document = same_as_alone(run, built("stacks.c"), mode)
    data, stream = file_of(document, "data"), file_of(document, "stream")
    assert (data["write_bytes"], data["read_bytes"]) == (100 + 2 * MB, 40)
    assert stream["write_bytes"] == 70 and counts(document, "io")["fprintf"] == 10


def test_mpi_on_a_small_stack(run):
    found = counts(same_as_alone(run, *mpirun(1), mpi_program(), "coroutine"), "mpi")
    assert found["MPI_Allreduce"] == found["MPI_Barrier"] == 100
